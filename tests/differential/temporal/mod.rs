//! Random temporal formulas in each operator that takes them, on steps, signals and events.

mod formula;
mod machine;
mod meaning;
mod requirement;
mod trace;

use std::collections::BTreeMap;
use std::path::Path;

use fastrand::Rng;
use serde_json::Value as Json;

use crate::compare::{excerpt, first_difference, is_close};
use crate::harness::{Folder, assert_same};
use crate::running::Running;
use crate::table::{self, Class, Column, Nanos, Row, SECOND, Type, Value};
use crate::{plan, rehearsal, seeds};
use formula::{Formula, Generator};
use machine::Machine;
use meaning::Truth;
use requirement::Requirement;
use trace::{FLAGS, KEY, PERIOD, SOURCES, Source, Trace};

const LOGS: u64 = 60;

#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    Keys,
    Sql,
}

enum Use {
    Select(Vec<Formula>, Spelling),
    /// A `select` by key.
    Keyed(Formula, Spelling),
    Where(Formula, Spelling),
    /// With its `on_null`.
    Alarm(Formula, &'static str),
    Require(Requirement),
    Machine(Machine),
}

struct Query {
    name: String,
    source: usize,
    usage: Use,
}

fn queries(rng: &mut Rng) -> Vec<Query> {
    let mut queries = Vec::new();
    for (source, about) in SOURCES.iter().enumerate() {
        for number in 0..14 {
            let unit = if about.is_clocked && rng.u32(..4) > 0 { PERIOD / SECOND } else { 1 };
            let (spelling, on_null) = ([Spelling::Keys, Spelling::Sql][rng.usize(..2)], rng.usize(..3));
            let generator = &mut Generator { rng, unit, looks_ahead: number != 4 };
            let usage = match number {
                0 => Use::Select((0..5).map(|_| generator.call(1)).collect(), Spelling::Keys),
                1 => Use::Select(vec![generator.formula(2), generator.formula(1)], spelling),
                2 => Use::Select(vec![generator.formula(3)], Spelling::Keys),
                3 => Use::Where(generator.formula(2), spelling),
                4 => Use::Keyed(generator.call(2), spelling),
                5 | 6 => Use::Alarm(generator.formula(number - 4), ["set", "clear", "hold"][on_null]),
                7 | 8 => Use::Require(Requirement::always(generator, number - 6)),
                9 | 10 => Use::Require(Requirement::triggered(generator)),
                11 => Use::Machine(Machine::toggling(generator)),
                _ => Use::Machine(Machine::cycling(generator, number == 12)),
            };
            queries.push(Query { name: format!("{}{number}", about.name), source, usage });
        }
    }
    // Few seeds have these: a heartbeat that may never begin, and edges on both sides of a `since` without an interval.
    let silence = Formula::Not(Formula::Temporal("once", vec![Formula::Flag(FLAGS[0])], Some(3)).into());
    let edges = Formula::Temporal("since", FLAGS.map(|flag| Formula::Edge("changed", flag)).into(), None);
    let rare =
        [("silence", Use::Alarm(silence, "clear")), ("edges", Use::Select(vec![edges], Spelling::Keys))];
    queries.extend(rare.map(|(name, usage)| Query { name: name.into(), source: 0, usage }));
    queries
}

fn truth(value: Option<Truth>) -> Value {
    value.unwrap().holds().map_or(Value::Null, Value::Bool)
}

/// A row for each tuple and marker.
fn selected(trace: &Trace, formulas: &[Formula]) -> Vec<Row> {
    let values = Vec::from_iter(formulas.iter().map(|formula| trace.values(formula)));
    let row = |now: usize, time| Row::tuple(time, values.iter().map(|values| truth(values[now])).collect());
    trace
        .seen()
        .filter(|(_, instant)| instant.is_given)
        .map(|(now, instant)| row(now, instant.time))
        .collect()
}

/// A row for each tuple. Each key's are a stream of their own, without gaps, in which nothing changes between them.
fn selected_by_key(source: &Source, rows: &[Row], formula: &Formula) -> Vec<Row> {
    let mut results = BTreeMap::new();
    for key in (0..3).map(Value::Integer) {
        let (places, own): (Vec<usize>, Vec<Row>) =
            rows.iter().cloned().enumerate().filter(|(_, row)| *row.cell(KEY) == key).unzip();
        let trace = Trace { is_dense: false, ..Trace::of(source, &own) };
        results.extend(places.into_iter().zip(selected(&trace, std::slice::from_ref(formula))));
    }
    results.into_values().collect()
}

/// An alarm follows its formula. For one interval from the start or a gap, it may wait before it is set.
fn check_alarm(trace: &Trace, formula: &Formula, on_null: &str, actual: &[Row]) -> Result<(), String> {
    let (values, mut allowed, mut since) = (trace.values(formula), BTreeMap::new(), None);
    let mut may_be = [true, false];
    for (now, instant) in trace.seen() {
        since = since.or(Some(instant.time)).filter(|_| instant.row.is_tuple());
        let is_warming = since.is_some_and(|since| instant.time < since + formula.longest() * SECOND);
        may_be = match (values[now].unwrap().holds(), on_null) {
            (Some(true), _) => [is_warming && may_be[0], true],
            (None, "set") => [false, true],
            (Some(false), _) | (None, "clear") => [true, false],
            (None, _) => may_be,
        };
        allowed.insert(instant.time, may_be);
    }
    if let Some(row) = actual.iter().find(|row| !allowed.contains_key(&row.time)) {
        return Err(format!("it changes at {row}"));
    }
    allowed.into_iter().try_for_each(|(time, may_be)| {
        let state = actual.iter().rfind(|row| row.time <= time).map(|row| row.cell(0).is_true());
        let is_right = state.is_some_and(|is_set| may_be[usize::from(is_set)]);
        is_right.then_some(()).ok_or(format!("it is {state:?} at {time}"))
    })
}

/// The last `count` columns of a sink's file, and its rows.
fn read(file: &str, count: usize) -> (Vec<Column>, Vec<Row>) {
    let column = |name: &str| {
        let kind = match name {
            "x" | "y" | "margin" | "age" => Type::F64,
            "k" | "rounds" => Type::I64,
            "state" => Type::Text,
            _ => Type::Bool,
        };
        Column { name: name.into(), kind, class: Class::Event }
    };
    let mut columns = Vec::from_iter(file.lines().next().unwrap().split(',').skip(1).map(column));
    let (mut rows, others) = (table::from_csv(&columns, file), columns.len() - count);
    rows.iter_mut().flat_map(|row| &mut row.cells).for_each(|cells| drop(cells.drain(..others)));
    (columns.split_off(others), rows)
}

fn compare(columns: &[Column], expected: &[Row], actual: &[Row]) -> Result<(), String> {
    let Some(at) = first_difference(columns, expected, actual) else { return Ok(()) };
    Err(format!("expected: {}\nactual:   {}", excerpt(expected, at), excerpt(actual, at)))
}

fn check_verdict(expected: &Json, actual: &Json) -> Result<(), String> {
    let is_same = |(key, value): (&String, &Json)| match (value.as_f64(), actual[key].as_f64()) {
        (Some(a), Some(b)) => is_close(1e-13, &Value::Float(a), &Value::Float(b)),
        _ => *value == actual[key],
    };
    let agrees = expected.as_object().unwrap().iter().all(is_same);
    agrees.then_some(()).ok_or(format!("expected: {expected}\nactual:   {actual}"))
}

impl Query {
    fn toml(&self) -> String {
        let (name, from) = (&self.name, SOURCES[self.source].name);
        let sql = |query: String| format!("[stream.{name}]\nsql = \"{query}\"\n");
        let keys = |keys: String| format!("[stream.{name}]\nfrom = '{from}'\n{keys}");
        let text = match &self.usage {
            Use::Select(formulas, Spelling::Keys) => keys(
                formulas
                    .iter()
                    .zip(0..)
                    .map(|(formula, n)| format!("select.f{n} = \"{formula}\"\n"))
                    .collect(),
            ),
            Use::Select(formulas, Spelling::Sql) => {
                let list = formulas.iter().zip(0..).map(|(formula, n)| format!("{formula} AS f{n}"));
                sql(format!("SELECT {} FROM {from}", Vec::from_iter(list).join(", ")))
            }
            Use::Keyed(formula, Spelling::Keys) => {
                keys(format!("by = 'k'\nmax_groups = 3\nselect.f = \"{formula}\"\n"))
            }
            Use::Keyed(formula, Spelling::Sql) => {
                sql(format!("SELECT {formula} OVER (PARTITION BY k) AS f FROM {from}")) + "max_groups = 3\n"
            }
            Use::Where(formula, Spelling::Keys) => keys(format!("where = \"{formula}\"\nclass = 'event'\n")),
            Use::Where(formula, Spelling::Sql) => {
                sql(format!("SELECT * FROM {from} WHERE {formula}")) + "class = 'event'\n"
            }
            Use::Alarm(formula, on_null) => {
                keys(format!("alarm = {{ set = \"{formula}\", on_null = '{on_null}' }}\n"))
            }
            Use::Require(requirement) => format!("[require.{name}]\nfrom = '{from}'\n{}", requirement.toml()),
            Use::Machine(machine) => keys(machine.toml()),
        };
        text + &plan::sink(name)
    }

    /// On a clock, a look ahead from between two tuples may take the last to hold for its period.
    fn check(&self, rows: &[Row], file: &str, report: &Json) -> Result<(), String> {
        let source = &SOURCES[self.source];
        match self.check_on(Trace::of(source, rows), rows, file, report) {
            Err(_) if source.is_clocked => {
                self.check_on(Trace::of(source, rows).prolonged(), rows, file, report)
            }
            result => result,
        }
    }

    fn check_on(&self, trace: Trace, rows: &[Row], file: &str, report: &Json) -> Result<(), String> {
        let (source, end) = (&SOURCES[self.source], trace.end);
        // A step holds for a period past the end, and so an alarm and a machine go on for that long.
        let up_to_end = |(columns, mut rows): (Vec<Column>, Vec<Row>)| {
            rows.retain(|row| row.time <= end || !trace.is_dense || row.time >= end + PERIOD);
            (columns, rows)
        };
        let (expected, (columns, actual)) = match &self.usage {
            Use::Select(formulas, _) => (selected(&trace, formulas), read(file, formulas.len())),
            Use::Keyed(formula, _) => (selected_by_key(source, rows, formula), read(file, 1)),
            Use::Where(formula, _) => {
                let tested = rows.iter().zip(selected(&trace, std::slice::from_ref(formula)));
                let kept = tested.filter(|(_, test)| test.cell(0).is_true()).map(|(row, _)| row.clone());
                (kept.collect(), read(file, 5))
            }
            Use::Alarm(formula, on_null) => {
                return check_alarm(&trace, formula, on_null, &up_to_end(read(file, 1)).1);
            }
            Use::Require(requirement) => {
                let (violations, verdict) = requirement.judge(&trace);
                check_verdict(&verdict, &report["requirements"][&self.name])?;
                (violations, read(file, 1))
            }
            Use::Machine(machine) => (machine.rows(&trace), up_to_end(read(file, 8))),
        };
        compare(&columns, &expected, &actual)
    }
}

/// Writes a log for each source, and returns their rows with the markers.
fn write_logs(folder: &Folder, rng: &mut Rng, end: Nanos) -> [Vec<Row>; 4] {
    SOURCES.map(|source| {
        let log = source.log(rng, end);
        folder.write(&format!("{}.in", source.name), table::to_csv(&source.columns(), &log));
        source.marked(&log)
    })
}

/// The file of each query, and the report.
fn results(folder: &Folder, queries: &[Query]) -> (Vec<String>, Json) {
    (queries.iter().map(|query| plan::take_output(folder, &query.name)).collect(), folder.report())
}

/// Wherever a hand-over falls, some interval is open.
fn hand_overs_change_nothing(folder: &Folder, executable: &Path, queries: &[Query], rng: &mut Rng) {
    write_logs(folder, rng, 4000 * PERIOD);
    folder.run(executable, "--replay --report report.json").exits(0);
    let (unbroken, log) = (results(folder, queries), folder.read("steps.in"));
    let mut running = Running::start(folder, executable, "--replay --input steps=-");
    // The first piece is more than a pipe holds, so the executable has started when it is written.
    let (first, rest) = log.as_bytes().split_at(66_000);
    running.feed(first);
    for piece in rest.chunks(rest.len() / 8) {
        running.hand_over(executable);
        running.feed(piece);
    }
    running.wait();
    let (files, report) = results(folder, queries);
    files.iter().zip(&unbroken.0).for_each(|(file, unbroken)| assert_same(file, unbroken));
    assert_eq!(report["requirements"], unbroken.1["requirements"]);
}

/// Returns the first fault of each query.
fn examine(seed: u64) -> String {
    let (rng, folder) = (&mut Rng::with_seed(seed), Folder::new());
    let queries = queries(rng);
    let text: String = SOURCES.iter().map(Source::toml).chain(queries.iter().map(Query::toml)).collect();
    let schedule = format!("[schedule]\nmicroperiods = {}\n", [1, 3][seed as usize % 2]);
    let executable = folder.build("temporal", &(text + &schedule), &[]);
    let (mut faults, mut verdicts) = (BTreeMap::new(), BTreeMap::<String, u32>::new());
    for number in 0..LOGS {
        // The short logs come first, since a failure shows its log.
        let logs = write_logs(&folder, rng, (2 + number * number / 60) as i64 * PERIOD);
        let [(files, report), (rehearsed, rehearsal)] = ["--replay", "--rehearse"].map(|mode| {
            folder.run(&executable, &[mode, "--report", "report.json"]).exits(0);
            results(&folder, &queries)
        });
        assert_eq!(report["requirements"], rehearsal["requirements"], "seed {seed}, log {number}");
        for (subject, details) in rehearsal::broken_bounds(&rehearsal) {
            faults.entry(subject).or_insert(details);
        }
        for ((query, file), rehearsed) in queries.iter().zip(&files).zip(&rehearsed) {
            let (rows, is_same) = (&logs[query.source], file == rehearsed);
            let same = is_same.then_some(()).ok_or("the rehearsal differs".into());
            if let Err(fault) = query.check(rows, file, &report).and(same) {
                let log = Vec::from_iter(rows.iter().map(Row::to_string)).join(" | ");
                faults.entry(query.toml()).or_insert(format!("{fault}\non {log}"));
            }
        }
        for result in report["requirements"].as_object().unwrap().values() {
            *verdicts.entry(result["verdict"].to_string()).or_default() += 1;
        }
    }
    assert!(verdicts.len() == 4, "seed {seed} has only {verdicts:?}");
    hand_overs_change_nothing(&folder, &executable, &queries, rng);
    faults.iter().map(|(subject, details)| format!("seed {seed}: {subject}{details}\n\n")).collect()
}

#[test]
fn temporal_formulas_mean_what_the_manual_says() {
    let faults: String = seeds(0..1).map(examine).inspect(|faults| print!("{faults}")).collect();
    assert!(faults.is_empty(), "the faults are shown above");
}
