//! Reads the tables of a plan, each by its operator or its connector.

mod kind;
mod require;
mod schema;
mod sink;
mod source;
mod statement;
mod stream;

pub use schema::schema;

use crate::connectors::{self, KINDS};
use crate::diagnostic::{Diagnostic, Result, error};
use crate::expr;
use crate::ir::{Plan, Sink};
use crate::plan::table::{self, Table, Value};
use crate::plan::{Companions, Globals, Name, limits, params, plant, settings};
use crate::sort::Sort;

/// The version of the plan format that this compiler reads.
const FORMAT: u64 = 1;

/// The names of the files that `text` needs.
pub fn companions(text: &str) -> Vec<String> {
    let Ok(document) = table::document(text) else { return Vec::new() };
    let root = Table::root(&document, text);
    let sections = ["source", "sink"].map(|key| root.table(key).unwrap_or(Table::empty(&(0..0))));
    let tables = sections.iter().flat_map(Table::values).filter_map(|value| value.table().ok());
    let named = tables.filter_map(|table| KINDS.iter().find_map(|kind| (kind.companion)(&table)));
    let functions = root.get("functions").and_then(Value::as_text);
    let streams = root.table("stream").unwrap_or(Table::empty(&(0..0)));
    let rules = streams.values().iter().filter_map(|value| value.table().ok()?.get("rules")?.as_text());
    let mut seen = std::collections::HashSet::new();
    named.chain(functions).chain(rules).filter(|name| seen.insert(*name)).map(Into::into).collect()
}

/// Reads a plan. Each table gives at most one error, so that one mistake does not hide another.
pub fn parse(text: &str, companions: &Companions) -> std::result::Result<Plan, Vec<Diagnostic>> {
    let document = table::document(text).map_err(|error| vec![error])?;
    let root = Table::root(&document, text);
    let mut errors = Vec::new();
    if let Err(error) = check_root(&root) {
        return Err(vec![error]);
    }
    let sources = section(&root, "source", |name, table| source::parse(name, table, companions), &mut errors);
    let (mut streams, mut statements) = (Vec::new(), Vec::new());
    let stream = |name, table: &Table| match table.get("sql") {
        Some(sql) => statement::parse(name, sql, table).map(|statement| statements.push(statement)),
        None => stream::parse(name, table, companions).map(|stream| streams.push(stream)),
    };
    section(&root, "stream", stream, &mut errors);
    let sinks = section(&root, "sink", |name, table| sink::parse(name, table, companions), &mut errors);
    let requirements = section(&root, "require", require::parse, &mut errors);
    let plants = section(&root, "plant", plant::parse, &mut errors);
    match (globals(&root, companions), settings::schedule(&root), settings::target(&root)) {
        (Ok(globals), Ok(schedule), Ok(target)) if errors.is_empty() => {
            let mut plan = Plan { globals, sources, streams, statements, sinks, plants, schedule, target };
            let added = requirements.into_iter().try_for_each(|each| require::add(&mut plan, each));
            added.and_then(|()| check_whole(&plan)).map_err(|error| vec![error])?;
            Ok(plan)
        }
        (globals, schedule, target) => {
            errors.extend([globals.err(), schedule.err(), target.err()].into_iter().flatten());
            errors.order_by_key(|error| error.at.start);
            Err(errors)
        }
    }
}

fn globals(root: &Table, companions: &Companions) -> Result<Globals> {
    let mut globals = Globals::parse(root, companions, expr::is_function)?;
    let mut keys = KINDS.iter().flat_map(|kind| kind.keys_with_params).chain(&["path"]);
    keys.try_for_each(|key| params::note_references(root, &mut globals.params, key))?;
    Ok(globals)
}

fn check_root(root: &Table) -> Result<()> {
    if let Some(format) = root.get("format")
        && format.count(1..=u64::MAX >> 1)? != FORMAT
    {
        return Err(
            error!(&format.at, "this qsc reads plans of format {FORMAT} only").fix("install a newer qsc")
        );
    }
    limits::check_tables(root)?;
    root.only(&[
        "format",
        "functions",
        "params",
        "source",
        "stream",
        "sink",
        "require",
        "plant",
        "schedule",
        "target",
    ])
}

/// The tables `[key.NAME]`.
fn section<T>(
    root: &Table,
    key: &str,
    mut parse: impl FnMut(Name, &Table) -> Result<T>,
    errors: &mut Vec<Diagnostic>,
) -> Vec<T> {
    let one = |value: &Value| {
        let table = value.table().map_err(|_| {
            error!(&value.key_at, "a {key} needs a name of its own")
                .fix(format!("write its keys under a heading such as [{key}.name]"))
        })?;
        parse(value.name()?, &table)
    };
    let mut results = match root.optional(key, Value::table) {
        Ok(all) => all.map_or_else(Vec::new, |all| all.values().iter().map(one).collect()),
        Err(error) => vec![Err(error)],
    };
    errors.extend(results.extract_if(.., |result| result.is_err()).filter_map(Result::err).take(10));
    results.into_iter().flatten().collect()
}

fn check_whole(plan: &Plan) -> Result<()> {
    if plan.sinks.is_empty() && plan.sources.iter().all(|source| source.retain.is_none()) {
        let names = plan.streams.iter().map(|stream| &stream.name);
        let last = names.chain(plan.statements.iter().map(|sql| &sql.name)).max_by_key(|name| name.at.start);
        let last = last.or(plan.sources.last().map(|source| &source.name));
        let (at, from) = last.map_or((0..0, "a source"), |name| (name.at.clone(), &name.value));
        return Err(error!(&at, "the plan has no sink, so it would give nothing")
            .fix(format!("add [sink.out] with from = \"{from}\", kind = \"csv\" and path = \"-\"")));
    }
    check_folders(plan)?;
    let costs = (plan.sources.iter().map(|source| &source.cost))
        .chain(plan.streams.iter().map(|stream| &stream.cost))
        .chain(plan.statements.iter().map(|statement| &statement.cost))
        .chain(plan.sinks.iter().map(|sink| &sink.cost));
    match costs.filter_map(|cost| cost.per_period.as_ref()).next() {
        Some(cost) if plan.schedule.microperiods.is_none() => {
            Err(error!(&cost.at, "a cost per period needs a period of a fixed size")
                .fix("set `microperiods` to a number in [schedule], or give `per_tuple` instead"))
        }
        _ => Ok(()),
    }
}

fn check_folders(plan: &Plan) -> Result<()> {
    let mut folders = std::collections::HashSet::new();
    let stores = plan.sinks.iter().filter_map(|sink| Some(&sink.store()?.archive));
    let mut paths = plan
        .sources
        .iter()
        .filter_map(|source| source.retain.as_ref())
        .chain(stores)
        .map(|archive| &archive.path);
    match paths.find(|path| !folders.insert(std::path::Path::new(".").join(&path.value))) {
        Some(path) => Err(error!(&path.at, "the folder `{}` is written twice", path.value)
            .fix("give each history and each store its own")),
        None => Ok(()),
    }
}

/// Gives each source with `retain` that reaches no sink one that discards, by which it is scheduled.
pub fn keep_running(mut plan: Plan) -> Plan {
    let mut read: Vec<&str> = plan.sinks.iter().map(|sink| sink.from.value.as_str()).collect();
    let mut unread: Vec<_> = plan.streams.iter().collect();
    while let Some(index) = unread.iter().rposition(|stream| read.contains(&stream.name.value.as_str())) {
        read.extend(unread.remove(index).inputs.iter().map(|input| input.value.as_str()));
    }
    let idle = plan.sources.iter().filter(|idle_source| {
        idle_source.retain.is_some() && !read.contains(&idle_source.name.value.as_str())
    });
    let discarding = |from: &Name| {
        let mut name = Name { value: format!("{}.history", from.value), at: from.at.clone() };
        while plan.sinks.iter().any(|sink| sink.name.value == name.value) {
            name.value.push('_');
        }
        connectors::discard::sink(name, from.clone())
    };
    let sinks: Vec<Sink> = idle.map(|source| discarding(&source.name)).collect();
    plan.sinks.extend(sinks);
    plan
}
