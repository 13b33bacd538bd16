//! The steps of the operators that keep state by key, and of the punctuations that free it.

use super::{Builder, Port, RowId, Step, StepId, Work, track};
use crate::expr::{Column, Expr, Schema, Type};
use crate::plan::Class;
use crate::query::{Groups, Job, Keying, Match, Node, Op, PerKey, Punctuation, Select, Template, Union};
use crate::units::Span;

/// A step that merges inputs has to know that an instant is over in one, before it goes on with another.
pub(super) const INSTANT: Span = Span(1);

/// The words of a punctuation's key: those of its points, and all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub points: usize,
    pub words: usize,
}

/// The punctuations of a stream by one template.
#[derive(Clone, Debug)]
pub struct Closings {
    pub step: StepId,
    /// On the columns of that stream.
    pub template: Option<Template>,
}

/// The words that a key of these columns takes in the runtime.
pub fn words(schema: &Schema, columns: impl IntoIterator<Item = usize>) -> usize {
    let of = |column: usize| match schema.0[column].ty {
        Type::I64 => 2,
        Type::Text(length) => length.div_ceil(8),
        Type::I16 | Type::I32 | Type::F32 | Type::F64 | Type::Bool => 1,
    };
    columns.into_iter().map(of).sum()
}

/// The places in `key` with those of the template first, so that what it closes is one range of a table.
fn led_by(key: &[usize], template: Option<&Template>) -> Vec<usize> {
    let mut places: Vec<usize> = (0..key.len()).collect();
    let rank = |column: usize| template.and_then(|template| template.columns().position(|own| own == column));
    places.sort_by_key(|&place| rank(key[place]).unwrap_or(usize::MAX));
    places
}

impl Builder<'_> {
    /// The punctuations of an input by one of its contracts.
    fn relied(&self, (port, contract): (usize, usize)) -> &Closings {
        &self.closings[&(self.node.inputs[port], contract)]
    }

    /// Those by which the node frees its state, on the columns of its first input.
    fn freeing(&self) -> Option<Closings> {
        Some(self.relied(self.terms.offered[self.terms.frees_by()?].inputs[0]).clone())
    }

    /// A step that runs `job` for each key of the node.
    pub(super) fn for_each_key(&self, from: StepId, part: &'static str, keying: &Keying, job: Job) -> Step {
        let closings = self.freeing();
        let places = led_by(&keying.columns, closings.as_ref().and_then(|own| own.template.as_ref()));
        let keying =
            Keying { columns: places.iter().map(|&place| keying.columns[place]).collect(), ..keying.clone() };
        let mut step =
            Step { marks_gaps: false, ..self.after(from, part, Work::PerKey(PerKey { keying, job })) };
        if let Some(closings) = closings {
            step.inputs = [from, closings.step].map(|from| Port { from, wait: INSTANT }).into();
        }
        step
    }

    pub(super) fn per_key(&mut self, from: StepId, PerKey { keying, job }: &PerKey) -> Step {
        let mut job = job.clone();
        let from = match &mut job {
            Job::Where(condition) => return self.filtered(from, Some(condition.clone()), false),
            Job::Select(select) => {
                *select = track::hoisted(select);
                from
            }
            Job::Alarm(alarm) => self.tracked(from, alarm.exprs_mut()),
            Job::Totals(own) => {
                self.tracked(from, own.measures.iter_mut().map(|measure| &mut measure.argument))
            }
        };
        let Step { work, inputs, .. } = self.for_each_key(from, "", keying, job);
        Step { inputs, ..self.summarising(from, work) }
    }

    pub(super) fn groups(&mut self, from: StepId, groups: &Groups) -> Step {
        let mut own = groups.clone();
        let from = self.tracked(from, own.aggregate.measures.iter_mut().map(|measure| &mut measure.argument));
        let wait = if own.is_instant { INSTANT } else { Span::ZERO };
        Step { inputs: vec![Port { from, wait }], ..self.summarising(from, Work::Groups(own)) }
    }

    fn converted(&mut self, from: StepId, select: Select, row: RowId) -> StepId {
        self.add(Step { row, marks_gaps: false, ..self.after(from, "converted", Work::Select(select)) })
    }

    /// Every input is converted, since its ring may carry other columns than the result needs.
    pub(super) fn union(&mut self, inputs: &[(StepId, &Node)], union: &Union) -> Step {
        let step = self.summarising(inputs[0].0, Work::Union);
        let port = |(&(from, _), select): (&(StepId, &Node), &Select)| Port {
            from: self.converted(from, select.clone(), step.row),
            wait: INSTANT,
        };
        Step { inputs: inputs.iter().zip(&union.conversions).map(port).collect(), ..step }
    }

    pub(super) fn matching(&mut self, inputs: &[(StepId, &Node)], own: &Match) -> Step {
        let (mut own, mut ports) = (Match { on: None, ..own.clone() }, Vec::new());
        let places = led_by(&own.windows[0].key, self.freeing().and_then(|own| own.template).as_ref());
        for (&(mut from, _), window) in inputs.iter().zip(&mut own.windows) {
            let mut schema = self.schema(from).clone();
            window
                .key
                .iter()
                .zip(&self.node.schema.0)
                .for_each(|(&column, key)| schema.0[column].ty = key.ty);
            if schema != *self.schema(from) {
                let cast =
                    |(index, column): (usize, &Column)| Expr::column(index, column).cast(schema.0[index].ty);
                let select = Select::of(self.schema(from).0.iter().enumerate().map(cast).collect());
                let row = self.row("widened", schema);
                from = self.converted(from, select, row);
            }
            window.key = places.iter().map(|&place| window.key[place]).collect();
            ports.push(from);
        }
        ports.extend(self.terms.frees_by().map(|contract| self.closed_by(contract, inputs[0].0)));
        let step = self.summarising(ports[0], Work::Match(own));
        Step { inputs: ports.into_iter().map(|from| Port { from, wait: INSTANT }).collect(), ..step }
    }

    fn punctuate(&mut self, from: StepId, mut own: Punctuation) -> StepId {
        let from = self.tracked(from, &mut own.when);
        let (schema, template) = (self.schema(from), &own.template);
        let shape = Shape {
            points: words(schema, template.points.clone()),
            words: words(schema, template.columns()),
        };
        // These columns only give it its size.
        let columns = (0..shape.words).map(|_| Type::F64).chain([Type::Bool]);
        let row =
            self.row("closing", Schema(columns.map(|ty| Column::new("word", ty, Class::Event)).collect()));
        self.add(Step { row, marks_gaps: false, ..self.after(from, "closings", Work::Punctuate(own, shape)) })
    }

    /// The step that gives the punctuations of one of the node's contracts. `result` gives its tuples.
    pub(super) fn closed_by(&mut self, index: usize, result: StepId) -> StepId {
        if let Some(known) = self.closings.get(&(self.id, index)) {
            return known.step;
        }
        let contract = &self.terms.offered[index];
        let mut steps: Vec<StepId> = contract.inputs.iter().map(|&input| self.relied(input).step).collect();
        steps.sort_unstable();
        steps.dedup();
        let most = match &self.node.op {
            Op::Union(Union { max_groups, .. }) | Op::Match(Match { max_groups, .. }) => *max_groups,
            _ => None,
        };
        let both = |a: StepId, b: StepId| {
            let step = self.after(a, "closings", Work::Both(most.unwrap_or(1)));
            self.add(Step { inputs: [a, b].map(|from| Port { from, wait: INSTANT }).into(), ..step })
        };
        let merged = steps.into_iter().reduce(both);
        let step = merged.unwrap_or_else(|| self.punctuate(result, self.node.scheme[index].clone()));
        self.closings.insert((self.id, index), Closings { step, template: contract.output.clone() });
        step
    }
}
