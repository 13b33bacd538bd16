//! Random plans, with the columns and the rate that `docs/reference/operators.md` gives each stream.

use fastrand::Rng;

use crate::expression::{Expression, Generator};
use crate::plan::{Join, Measure, Operator, Source, Stream};
use crate::table::{Class, Column, MILLISECOND, Nanos, Type};

const MAX_COLUMNS: usize = 10;
const FUNCTIONS: [&str; 21] = [
    "count",
    "first",
    "last",
    "min",
    "max",
    "sum",
    "mean",
    "avg",
    "peak",
    "rms",
    "crest",
    "stddev",
    "kurtosis",
    "median",
    "quantile_cont",
    "var_samp",
    "skewness",
    "arg_min",
    "arg_max",
    "corr",
    "regr_slope",
];

/// Columns, period and operator.
type Parts = (Vec<Column>, Nanos, Operator);

struct Builder<'a> {
    rng: &'a mut Rng,
    plan: Vec<Stream>,
}

pub fn plan(rng: &mut Rng, streams: usize) -> Vec<Stream> {
    let mut builder = Builder { rng, plan: Vec::new() };
    for class in [Class::Continuous, Class::Step, Class::Event] {
        for timestamped in [true, class == Class::Event || builder.rng.u8(..3) == 0] {
            let parts = builder.source(class, timestamped);
            builder.push(parts, false);
        }
    }
    for turn in 0..streams {
        let parts = loop {
            let from = builder.input();
            let parts = match turn % 12 {
                0 => Some(builder.filter(from)),
                1 | 7 => builder.aggregate(from, turn % 12 == 1),
                2 | 5 | 9 => builder.join(false),
                3 | 8 | 11 => builder.join(true),
                4 => Some(builder.select(from)),
                6 => builder.resample(from),
                _ if turn < 12 => Some(builder.sample(from)),
                _ => builder.aggregate(from, true),
            };
            if let Some(parts) = parts {
                break parts;
            }
        };
        let reclassified = builder.rng.u8(..8) == 0;
        builder.push(parts, reclassified);
    }
    let parts = builder.rainflow();
    builder.push(parts, false);
    builder.plan
}

fn as_events(mut columns: Vec<Column>) -> Vec<Column> {
    columns.iter_mut().for_each(|column| column.class = Class::Event);
    columns
}

impl Builder<'_> {
    fn push(&mut self, (columns, period, operator): Parts, reclassified: bool) {
        let columns = if reclassified { as_events(columns) } else { columns };
        self.plan.push(Stream {
            name: format!("s{}", self.plan.len()),
            columns,
            period,
            operator,
            reclassified,
        });
    }

    fn input(&mut self) -> usize {
        let among = if self.rng.u8(..3) == 0 { 6 } else { self.plan.len() };
        self.rng.usize(..among)
    }

    fn column(&self, index: usize, kind: Type, class: Class) -> Column {
        Column { name: format!("{}{}", char::from(b'a' + index as u8), self.plan.len()), kind, class }
    }

    fn span(&mut self, milliseconds: &[i64]) -> Nanos {
        milliseconds[self.rng.usize(..milliseconds.len())] * MILLISECOND
    }

    fn condition(&mut self, columns: &[Column]) -> Expression {
        Generator { rng: self.rng, columns }.comparison(0)
    }

    fn source(&mut self, class: Class, timestamped: bool) -> Parts {
        let period = self.span(&[4, 5, 5, 10, 10, 20, 25]);
        let float = [Type::F64, Type::F32][self.rng.usize(..2)];
        let first = self.column(0, float, class);
        let kind = Type::ALL[self.rng.usize(..7)];
        // Continuous integers change their type when they are interpolated, and are left to `tones`.
        let holds = class == Class::Continuous && !matches!(kind, Type::F32 | Type::F64);
        let second = self.column(1, kind, if holds { Class::Step } else { class });
        let mut source = Source { timestamped, offset: self.span(&[0, 0, 3, 40]), ..Source::default() };
        if timestamped {
            source.burst = self.rng.usize(2..10);
            source.disorder = self.span(&[0, 0, 10, 30]);
            source.max_gap = if class == Class::Continuous { period * self.rng.i64(0..3) * 3 } else { 0 };
        }
        (vec![first, second], period, Operator::Source(source))
    }

    fn filter(&mut self, from: usize) -> Parts {
        let columns = self.plan[from].columns.clone();
        let condition = self.condition(&columns);
        (columns, self.plan[from].period, Operator::Where { from, condition })
    }

    fn select(&mut self, from: usize) -> Parts {
        let input = self.plan[from].columns.clone();
        let picked: Vec<_> = (0..self.rng.u8(1..3)).map(|_| self.rng.usize(..input.len())).collect();
        let column =
            |(place, &index): (usize, &usize)| self.column(place, input[index].kind, input[index].class);
        let columns = picked.iter().enumerate().map(column).collect();
        let entries = picked.iter().map(|&index| Expression::column(&input, index)).collect();
        (columns, self.plan[from].period, Operator::Select { from, entries })
    }

    fn sample(&mut self, from: usize) -> Parts {
        let (keep, of) = [(1, 1), (1, 3), (2, 5), (4, 6), (5, 7)][self.rng.usize(..5)];
        let Stream { columns, period, .. } = &self.plan[from];
        (as_events(columns.clone()), period * of as i64 / keep as i64, Operator::Sample { from, keep, of })
    }

    fn resample(&mut self, from: usize) -> Option<Parts> {
        let (period, input) = (self.span(&[2, 5, 7, 10, 30]), &self.plan[from]);
        let suits = !input.has(Class::Event) && (!input.has(Class::Continuous) || self.rng.u8(..4) == 0);
        suits.then(|| (input.columns.clone(), period, Operator::Resample { from }))
    }

    /// Of a source that has gaps.
    fn rainflow(&mut self) -> Parts {
        let from = self.rng.usize(..4);
        let columns = ["range", "mean", "count"].map(|name| Column {
            name: name.into(),
            kind: Type::F64,
            class: Class::Event,
        });
        (columns.into(), self.plan[from].period, Operator::Rainflow { from, column: 0 })
    }

    fn aggregate(&mut self, from: usize, of_signal: bool) -> Option<Parts> {
        if self.plan[from].marks_gaps() != of_signal {
            return None;
        }
        let window = self.span(&[3, 10, 20, 35, 50, 100]);
        let every = if self.rng.u8(..3) == 0 { window } else { self.span(&[5, 7, 10, 20, 60]) };
        let input = self.plan[from].columns.clone();
        let (mut columns, mut measures) = (Vec::new(), Vec::new());
        while measures.len() < 8 {
            let function = FUNCTIONS[self.rng.usize(..FUNCTIONS.len())];
            let index = self.rng.usize(..input.len());
            let Column { kind, class, .. } = input[index];
            let is_pair = matches!(function, "arg_min" | "arg_max" | "corr" | "regr_slope");
            let other = is_pair.then(|| self.rng.usize(..input.len()));
            let kind = match function {
                "count" => Type::I64,
                "first" | "last" | "arg_min" | "arg_max" => kind,
                _ if !kind.is_number() || other.is_some_and(|other| !input[other].kind.is_number()) => {
                    continue;
                }
                "min" | "max" => kind,
                "peak" | "median" | "quantile_cont" if kind == Type::F32 => kind,
                "sum" if class == Class::Continuous => continue,
                "sum" if kind.is_integer() => Type::I64,
                _ => Type::F64,
            };
            let column = (function != "count" || self.rng.bool()).then_some(index);
            // A filter that reads the measured column alone leaves its class as it is.
            let filter =
                (self.rng.u8(..5) == 0).then(|| Generator { rng: self.rng, columns: &input }.bound(index));
            columns.push(self.column(measures.len(), kind, Class::Step));
            measures.push(Measure { function, column, other, filter });
        }
        Some((columns, every, Operator::Aggregate { from, window, measures }))
    }

    fn join(&mut self, outer: bool) -> Option<Parts> {
        let inputs: Vec<_> = (0..[2, 2, 2, 3, 3, 4][self.rng.usize(..6)]).map(|_| self.input()).collect();
        if (1..inputs.len()).any(|place| inputs[..place].contains(&inputs[place])) {
            return None;
        }
        let align = ["hold", "hold", "hold", "linear", "linear", "linear", "resample"][self.rng.usize(..7)];
        let mut join = Join { inputs, outer, align, on: None };
        let inputs: Vec<_> = join.inputs.iter().map(|&input| &self.plan[input]).collect();
        let events = inputs.iter().filter(|input| input.has(Class::Event)).map(|input| input.period).max();
        let (events, lead) = (events.filter(|_| !outer), join.lead(&self.plan));
        let fastest = inputs.iter().map(|input| input.period).min();
        let period = events.or(lead.map(|lead| inputs[lead].period)).or(fastest)?;
        let mut columns: Vec<Column> = Vec::new();
        for input in &inputs {
            for column in &input.columns {
                let owners =
                    inputs.iter().filter(|other| other.columns.iter().any(|it| it.name == column.name));
                let mut column = column.clone();
                if owners.count() > 1 {
                    column.name = format!("{}_{}", input.name, column.name);
                }
                if columns.len() == MAX_COLUMNS || columns.iter().any(|other| other.name == column.name) {
                    return None;
                }
                columns.push(column);
            }
        }
        let columns = if events.is_some() { as_events(columns) } else { columns };
        // Interpolated values may differ from the reference's in their last bits, which a condition could tell.
        join.on = (align == "hold" && self.rng.u8(..3) == 0).then(|| self.condition(&columns));
        Some((columns, period, Operator::Join(join)))
    }
}
