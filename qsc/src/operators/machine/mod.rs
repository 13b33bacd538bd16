//! `machine`: its keys, its conditions and its columns.

mod chart;
mod step;

pub use chart::Chart;
pub use step::Stepping;

use super::prelude::*;
use super::select::Tracked;
use super::temporal::{Instants, has_instants_between};
use crate::expr::{Input, STATE, status_columns};
use crate::plan::entries;
use step::Rule;

pub const SYNTAX: Syntax = Syntax {
    key: "machine",
    companions: &["from"],
    parse,
    inputs: from,
    schema: include_str!("schema.toml"),
};

#[derive(Debug)]
pub struct Declared {
    pub chart: Chart,
    entries: Vec<Entry>,
}

fn parse(value: &Value, _: &Table, _: &Companions) -> Result<Arc<dyn Declaration>> {
    let table = value.table()?;
    table.only(&["initial", "states", "transitions", "select"])?;
    let entries = table.optional("select", |value| entries::parse(value, "held = \"elapsed()\""))?;
    Ok(Arc::new(Declared { chart: Chart::parse(&table)?, entries: entries.unwrap_or_default() }))
}

/// Whether `expr` reads one of the columns from `first` on.
fn reads_from(expr: &Expr, first: usize) -> bool {
    expr.contains(|kind| matches!(kind, &Kind::Column(column) if column >= first))
}

impl Declared {
    /// Over the input, whose columns are `width` many, and the status.
    fn rules(&self, binder: &mut Binder, width: usize) -> Result<Vec<Rule>> {
        let rule = |transition: &chart::Transition| {
            let when =
                transition.when.as_ref().map(|sql| Ok((binder.condition(sql)?, &sql.at))).transpose()?;
            let is_circular = |part: &Expr| part.as_stateful().is_some() && reads_from(part, width);
            if let Some((_, at)) = when.as_ref().filter(|(when, _)| when.walk().any(is_circular)) {
                return Err(error!(
                    at,
                    "in `when`, a function that remembers cannot read the machine's own state"
                )
                .fix("use `after`, elapsed() or entries('STATE') outside the function, or add a state"));
            }
            let (from, to, after) = (transition.from.clone(), transition.to, transition.after);
            Ok(Rule { from, to, when: when.map(|(when, _)| when), after })
        };
        self.chart.transitions.iter().map(rule).collect()
    }
}

impl Declaration for Declared {
    fn throughput(&self) -> Throughput {
        Throughput::Share(1.into())
    }

    fn typed(&self, typing: &mut Typing) -> Result<Typed> {
        let (input, states) =
            (typing.inputs[0], Vec::from_iter(self.chart.states.iter().map(|name| name.value.clone())));
        let (width, class) = (input.schema.0.len(), dominant_class(&input.schema));
        let status = status_columns(&states, if input.schema.marks_gaps() { class } else { Class::Event });
        if input.schema.0.iter().any(|column| column.name.eq_ignore_ascii_case(STATE)) {
            return Err(typing
                .error(format!("`{}` already has a column `{STATE}`, which this would add", input.name))
                .fix("rename it in a `select` before this"));
        }
        let seen = Schema([&input.schema.0[..], &status].concat());
        let binder = |is_regular: bool| {
            let mut binder =
                Binder::new(Input { schema: &seen, is_regular, ..typing.binder.input }, typing.globals);
            (binder.may_look_ahead, binder.precision) = (true, typing.binder.precision);
            binder.spacing = if is_regular == typing.binder.input.is_regular {
                typing.binder.spacing
            } else {
                binder.spacing
            };
            binder
        };
        let mut conditions = binder(typing.binder.input.is_regular);
        let rules = self.rules(&mut conditions, width)?;
        let intervals = rules.iter().flat_map(|rule| rule.when.iter().flat_map(Expr::intervals));
        let afters = rules.iter().map(|rule| rule.after).filter(|&after| after > Span::ZERO);
        let polls = rules.iter().any(|rule| rule.polls(width + 1)).then(|| input.rate.period());
        let polls = polls.filter(|_| !matches!(input.clock, Clock::Grid(_)));
        let edge = rules.iter().flat_map(|rule| &rule.when).any(Expr::times_an_edge).then_some(INSTANT);
        let is_timed = has_instants_between(
            (&input.schema, input.clock, input.rate),
            afters.chain(intervals).chain(polls).chain(edge),
        );
        let mut columns = binder(typing.binder.input.is_regular && !is_timed);
        let (mut entries, added) = columns.entries(&self.entries, class)?;
        let mut schema = Schema(seen.0[..=width].into());
        if let Some(entry) =
            self.entries.iter().find(|entry| schema.0.iter().any(|column| column.name == entry.name.value))
        {
            return Err(error!(&entry.name.at, "the machine has a column `{}` already", entry.name.value)
                .fix("give this one another name"));
        }
        let order = (entries.len()..).take(width + 1).chain(0..entries.len()).collect();
        entries.extend(schema.exprs());
        schema.0.extend(added.0);
        let warnings = [self.chart.warnings(), conditions.warnings, columns.warnings].concat();
        typing.binder.warnings.extend(warnings);
        let machine = Machine { states, rules, select: Select { entries, columns: order }, is_timed };
        Ok(Typed::new(
            machine,
            schema,
            input.rate,
            if is_timed { Timestamps::Own } else { Timestamps::On(input.clock) },
        ))
    }
}

/// Its expressions are over the columns of its input, and then those of its status.
#[derive(Clone, Debug)]
pub struct Machine {
    states: Vec<String>,
    rules: Vec<Rule>,
    select: Select,
    /// Whether a transition can fall due between tuples.
    is_timed: bool,
}

impl Operator for Machine {
    fn facts(&self, draft: &Draft) -> Facts {
        let (silence, ends) =
            (draft.marking(Shows::Always), draft.inputs[0].facts.ends.filter(|_| !self.is_timed));
        let yields = if self.is_timed { Yield::Values } else { Yield::Runs(1) };
        Facts { marks: Marks::Passes, silence, yields, ends, ..draft.picking("machine") }
    }

    fn exprs(&self) -> Vec<&Expr> {
        self.rules.iter().flat_map(|rule| &rule.when).chain(&self.select.entries).collect()
    }

    fn quality(&self, inputs: &InputQualities) -> Quality {
        inputs
            .merged()
            .filtered(self.rules.iter().flat_map(|rule| &rule.when), false)
            .filtered(&self.select.entries, true)
    }

    fn contracts(&self, offers: &Offers) -> Vec<Contract> {
        if self.is_timed { Vec::new() } else { offers.passing(0, Some) }
    }

    fn lower(&self, builder: &mut Builder) -> Result<StepId> {
        let (Self { states, mut rules, mut select, is_timed }, width) =
            (self.clone(), builder.schema(builder.first()).0.len());
        let shift = |expr: &mut Expr, from: usize, to: usize| {
            expr.each(&mut |part| {
                if let Kind::Column(column) = &mut part.kind {
                    *column = column.checked_sub(from).map_or(*column, |place| to + place);
                }
            })
        };
        // The status makes way for the columns of what the conditions remember.
        let aside = usize::MAX / 2;
        rules.iter_mut().flat_map(|rule| &mut rule.when).for_each(|when| shift(when, width, aside));
        let conditions = rules.iter_mut().flat_map(|rule| &mut rule.when);
        let Tracked { step: from, edges, given } =
            builder.tracked_at(Instants::All, builder.first(), conditions);
        let mut schema = builder.schema(from).clone();
        let (first, class) = (schema.0.len(), builder.node.schema.0[width].class);
        rules.iter_mut().flat_map(|rule| &mut rule.when).for_each(|when| shift(when, aside, first));
        select.entries.iter_mut().for_each(|entry| shift(entry, width, first));
        let status = status_columns(&states, class);
        let copied =
            Select::of(schema.exprs().chain(status.iter().map(|column| Expr::null(column.ty))).collect());
        schema.0.extend(status);
        let (row, period) = (builder.row("status", schema), is_timed.then(|| builder.node.rate.period()));
        let work = Stepping { states, rules, select: copied, first, edges, given, period };
        let step =
            builder.add(Step { row, clock: builder.node.clock, ..builder.after(from, "status", work) });
        builder.selected(step, &select)
    }
}
