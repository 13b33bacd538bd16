//! What all outputs to devices share: `limits`, `safe`, `timeout` and `constant_delay`.

use super::prelude::*;
use crate::plan::Scaling;
use crate::sort::Sort;
use crate::units::{Fraction, significant};

pub const KEYS: &[&str] = &["columns", "timeout", "constant_delay"];

/// How closely a flag that changes at instants of its own, such as an alarm, is paced by default.
const FLAGS: Span = Span::millis(1);
/// The least silence after which a signal gives way to the safe value, unless the plan says.
const SILENCE: Span = Span::millis(100);

/// The outputs of a sink. `W` says where one is wired.
#[derive(Clone, Debug)]
pub struct Outputs<W> {
    pub all: Vec<Output<W>>,
    timeout: Option<Span>,
    /// Whether each value is kept back until its instant, if the plan says.
    constant_delay: Option<bool>,
}

#[derive(Clone, Debug)]
pub struct Output<W> {
    pub column: Name,
    pub wired: W,
    /// The device gets (value − `offset`) / `scale`.
    pub scaling: Scaling,
    pub limits: Option<At<[f64; 2]>>,
    /// A flag is 0 or 1.
    pub safe: At<f64>,
    is_safe_a_flag: bool,
}

/// What an output may be given, in its column's unit.
#[derive(Clone, Copy, Debug)]
pub struct Guard {
    pub column: usize,
    pub limits: [f64; 2],
    pub safe: f64,
    /// Whether it keeps its value through any silence.
    pub holds: bool,
}

fn limits(value: &Value) -> Result<[f64; 2]> {
    match value.list("numbers", Value::real)?[..] {
        [low, high] if low <= high => Ok([low, high]),
        _ => Err(value.expected("the least and the greatest value").fix("write limits = [0, 5]")),
    }
}

impl<W> Outputs<W> {
    /// Reads [`KEYS`]. A column has `keys` beside `limits` and `safe`, and `wire` reads those but `scale` and `offset`.
    /// `example` is a value for `columns`.
    pub fn parse(
        table: &Table,
        (keys, example): (&[&str], &str),
        wire: impl Fn(&Table, &Value) -> Result<W>,
    ) -> Result<Self> {
        let output = |value: &Value| {
            let table = value.table()?;
            table.only(&[keys, &["limits", "safe"]].concat())?;
            let wired = wire(&table, value)?;
            let safe = table.require("safe", "0, which it gets whenever the plan has no value for it")?;
            Ok(Output {
                column: value.name()?,
                wired,
                scaling: Scaling::parse(&table)?,
                limits: table.located("limits", limits)?,
                safe: At { value: safe.flag().map(f64::from).or_else(|_| safe.real())?, at: safe.at.clone() },
                is_safe_a_flag: safe.flag().is_ok(),
            })
        };
        let columns = table.require("columns", example)?;
        let all: Vec<_> = columns.table()?.members()?.iter().map(output).collect::<Result<_>>()?;
        if all.is_empty() {
            let fix = format!("add one, such as columns = {example}");
            return Err(columns.expected("at least one column").fix(fix));
        }
        Ok(Self {
            all,
            timeout: table.optional("timeout", Value::positive_span)?,
            constant_delay: table.optional("constant_delay", Value::flag)?,
        })
    }

    /// Each output with the number of its column in `input`, in that order, which is the runtime's.
    pub fn in_order(&self, input: &Node) -> Result<Vec<(usize, &Output<W>)>> {
        let numbered = self.all.iter().map(|output| Ok((output.column_in(input)?, output)));
        let mut numbered: Vec<_> = numbered.collect::<Result<_>>()?;
        numbered.order_by_key(|&(column, _)| column);
        Ok(numbered)
    }

    /// The guard of one of `in_order`, whose device takes the figures of `range`. A limit or a safe value beyond
    /// those is refused.
    pub fn guard(
        &self,
        input: &Node,
        (column, output): (usize, &Output<W>),
        range: [f64; 2],
        refusals: &mut Vec<Refusal>,
    ) -> Result<Guard> {
        let Output { column: Name { value: name, at }, scaling, limits, safe, .. } = output;
        let mut ends = range.map(|end| end * scaling.scale + scaling.offset);
        ends.order_by(f64::total_cmp);
        if ends.iter().any(|end| !end.is_finite()) {
            return Err(error!(at, "the `scale` of this output is too large")
                .fix("give the column's units for each unit of the device, such as a volt"));
        }
        let given = limits.iter().flat_map(|limits| limits.value.map(|value| ("a limit", value, &limits.at)));
        // A figure that is an end of the range may differ from it in its last digit.
        let tolerance = ends[1] * 1e-12 - ends[0] * 1e-12;
        for (what, value, at) in given.chain([("the safe value", safe.value, &safe.at)]) {
            let nearest = value.clamp(ends[0], ends[1]);
            if (value - nearest).abs() > tolerance.min(1e-3 * scaling.scale.abs()) {
                let [low, high] = ends.map(|end| significant(end, 6));
                let error = error!(at, "{what} of `{name}` is {value}, but its output gives {low} to {high}");
                let diagnostic = error.fix("keep within that, or check its `range`, `scale` and `offset`");
                refusals.push(Refusal { diagnostic, figures: (value, Some(nearest)) });
            }
        }
        let holds = self.timeout.is_none() && input.schema.0[column].class != Class::Continuous;
        Ok(Guard {
            column,
            limits: limits.as_ref().map_or(ends, |limits| limits.value),
            safe: safe.value,
            holds,
        })
    }

    /// The rate at whose instants the sink `node` writes, unless it writes batches.
    pub fn beat(&self, node: &Node, guards: &[Guard]) -> Option<Rate> {
        let is_flag = |guard: &Guard| {
            let column = &node.schema.0[guard.column];
            column.ty == Type::Bool && column.class == Class::Step
        };
        match self.constant_delay {
            Some(false) => None,
            // An alarm has the rate of its input, and seldom a row.
            None if matches!(node.clock, Clock::Own(_)) && guards.iter().all(is_flag) => {
                node.rate.times(Fraction::recip(&node.rate.over(Rate::per(FLAGS)).ceil())).or(Some(node.rate))
            }
            Some(true) | None => Some(node.rate),
        }
    }

    /// The same for one that sends only the latest row at `most`. Which that is needs no instant.
    pub fn beat_within(&self, node: &Node, guards: &[Guard], most: Rate) -> Option<Rate> {
        self.beat(node, guards).filter(|_| most >= node.rate || self.constant_delay.is_some())
    }

    /// The runtime's `Guards`. A value reaches what watches it `lag` after the sink's step.
    pub fn emit(&self, wiring: &Wiring, guards: &[Guard], lag: Span) -> TokenStream {
        let silence = (wiring.input(0).longest_step() * 2).max(SILENCE);
        let timeout = self.timeout.or(guards.iter().any(|guard| !guard.holds).then_some(silence));
        let driven = guards.iter().map(|&Guard { column, limits, safe, .. }| Driven { column, limits, safe });
        wiring
            .driven
            .set(Some((driven.collect(), timeout.filter(|_| guards.iter().all(|guard| !guard.holds)))));
        // A value is missed only once the next has had its time to come through.
        let [hold, expiry] = [wiring.hold, timeout.unwrap_or(Span::UNBOUNDED) + wiring.delay + lag].map(span);
        let guards = guards.iter().map(|&Guard { column, limits: [low, high], safe, holds }| {
            let (column, [low, high, safe]) = (number(column), [low, high, safe].map(|value| float(value, "")));
            quote!(qsc_host::output::Guard { column: #column, limits: [#low, #high], safe: #safe, holds: #holds })
        });
        quote!(qsc_host::output::Guards { outputs: &[#(#guards),*], hold: #hold, expiry: #expiry })
    }
}

impl<W> Output<W> {
    fn column_in(&self, input: &Node) -> Result<usize> {
        let (Name { value: name, at }, columns) = (&self.column, &input.schema.0);
        let column = columns.iter().position(|column| column.name == *name).ok_or_else(|| {
            let names = columns.iter().map(|column| column.name.as_str());
            error!(at, "`{}` has no column `{name}`", input.name).suggest(name, "its columns", names)
        })?;
        let is_switch =
            self.limits.is_none() && self.scaling == Scaling::NONE && [0.0, 1.0].contains(&self.safe.value);
        match columns[column].ty {
            Type::Text(_) => Err(error!(at, "`{name}` is text, which no output can give")
                .fix("name a number for an analog output, or a `bool` for a digital one")),
            Type::Bool if !is_switch => Err(error!(at, "`{name}` is a `bool`, which drives a digital line")
                .fix("give it safe = true or false, and no `limits`, `scale` or `offset`")),
            ty if ty != Type::Bool && self.is_safe_a_flag => {
                Err(error!(&self.safe.at, "`{name}` is a number, which drives an analog output")
                    .fix("give `safe` as a number; for a digital line, make the column a `bool`"))
            }
            _ => Ok(column),
        }
    }
}
