//! `aggregate`: its keys, and its windows of a length without `by`.

mod code;
mod instructions;
mod model;
mod quantiles;
mod step;
mod summary;

pub use model::window_model;
pub use step::Windows;
pub use summary::{Aggregate, measure_key};

use qsc_core::Zone;

use super::prelude::*;
use super::{cycles, filter, groups, per_key, turns};
use crate::plan::entries;

pub const SYNTAX: Syntax = Syntax {
    key: "aggregate",
    companions: &["from", "window", "every", "zone", "by", "max_groups", "idle", "key_rate"],
    parse: |value, table, _| {
        let window = window(table)?;
        Ok(Arc::new(Declared { entries: entries::parse(value, "top = \"max(force)\"")?, window }))
    },
    inputs: from,
    schema: include_str!("schema.toml"),
};

#[derive(Debug)]
pub struct Declared {
    pub entries: Vec<Entry>,
    pub window: Window,
}

#[derive(Debug)]
pub enum Window {
    Time {
        length: Span,
        every: Span,
    },
    /// The tuples of each timestamp.
    Instant,
    /// All tuples of a key.
    Whole,
    Cycles {
        condition: Sql,
        longest: Span,
    },
    Turns(turns::Declared),
}

pub fn length(value: &Value) -> Result<Span> {
    let span = value.positive_span()?;
    let fits = Rate::per(span).period() == span;
    fits.then_some(span).ok_or_else(|| value.expected("at most ten years").fix("check its unit"))
}

fn window(table: &Table) -> Result<Window> {
    if table.get("by").is_some() && table.get("window").is_none() {
        table.refuse(&["every", "zone"], "an `aggregate` without a `window`")?;
        return Ok(Window::Whole);
    }
    let window = table.require("window", "\"1 s\"")?;
    if window.as_text() == Some("instant") {
        table.refuse(&["every", "zone"], "a window of one instant")?;
        return Ok(Window::Instant);
    }
    if !window.is_table() {
        let window = length(window)?;
        let every = table.optional("every", length)?.unwrap_or(window);
        return Ok(Window::Time { length: window, every });
    }
    if turns::is_meant(&window.table()?) {
        return turns::parse(window, table).map(Window::Turns);
    }
    table.refuse(&["every", "zone"], "a window that follows cycles")?;
    let fix =
        "or remove `window`, and end each key's cycle with a `punctuation` of its source or with `idle`";
    table.refuse(&["by"], "a window that follows cycles").map_err(|error| error.fix(fix))?;
    let cycle = window.table()?;
    cycle.only(&turns::KEYS)?;
    cycle.refuse(&["per_turn", "min"], "a window that follows cycles")?;
    let condition = cycle.require("while", "\"closed\"")?.sql()?;
    let longest = length(cycle.require("max", "\"5 min\"")?)?;
    Ok(Window::Cycles { condition, longest })
}

impl Declaration for Declared {
    fn throughput(&self) -> Throughput {
        match self.window {
            Window::Time { every, .. } => Throughput::Clocked(Rate::per(every)),
            Window::Instant | Window::Whole => Throughput::Share(1.into()),
            Window::Cycles { .. } => Throughput::Share(cycles::SHARE),
            Window::Turns(ref turns) => turns.throughput(),
        }
    }

    fn typed(&self, typing: &mut Typing) -> Result<Typed> {
        match self.window {
            Window::Time { length, every } if typing.is_keyed() => {
                groups::typed(typing, &self.entries, Some([length, every]))
            }
            Window::Instant => groups::typed(typing, &self.entries, None),
            Window::Turns(ref turns) => turns.aggregate(typing, &self.entries),
            Window::Whole => per_key::totals(typing, &self.entries),
            Window::Cycles { ref condition, longest } => {
                cycles::typed(typing, &self.entries, condition, longest)
            }
            Window::Time { length, every } => {
                typing.binder.warnings.extend(filter::after_where(typing));
                let windows = empty_windows(typing, [length, every])?;
                let is_tiled = is_tiled(&windows, typing.inputs[0], typing.query);
                (typing.binder.context, typing.binder.weighs_steps) = (Context::Window, !is_tiled);
                typing.binder.may_keep_values = true;
                let (aggregate, schema) = windows.of(&self.entries, Class::Step, &mut typing.binder)?;
                let timestamps =
                    if aggregate.zone.is_none() { Timestamps::Periodic } else { Timestamps::Own };
                Ok(Typed::new(aggregate, schema, Rate::per(every), timestamps))
            }
        }
    }
}

/// The zone whose clocks the windows follow, if that moves them.
fn zone(stream: &Stream, [window, every]: [Span; 2], input: NodeId, query: &Query) -> Result<Option<Zone>> {
    let zone = match &stream.zone {
        Some(asked) if query.nodes[input].epoch == Epoch::Relative => {
            let message = format!("`{}` has relative times, which lie in no zone", query.nodes[input].name);
            return Err(Diagnostic::error(&asked.at, message)
                .fix("remove `zone`, or give the source the date-time of its time 0 as its `offset`"));
        }
        Some(asked) => Some(asked.value).filter(|zone| zone.moves(every.0)),
        None => query.zone_of_sources(input, every, &stream.operator_at)?,
    };
    match zone {
        Some(zone) if !zone.is_fixed() && window.0 % every.0 != 0 => {
            let message = format!(
                "a window that follows the clocks of {} has to be a whole number of `every`",
                zone.name
            );
            Err(Diagnostic::error(&stream.operator_at, message)
                .fix("change `window`, or add zone = \"UTC\" for windows of a fixed length"))
        }
        _ => Ok(zone),
    }
}

/// Whether each tuple of `input` has the same time in one window. Weights then change nothing.
fn is_tiled(windows: &Aggregate, input: &Node, query: &Query) -> bool {
    let is_whole = |span: Span| input.rate.over(Rate::per(span)).is_integer();
    match windows.behind {
        Some(inner) => inner.zone.is_none_or(|zone| zone.is_fixed()),
        None => query.is_on_beat(input) && is_whole(windows.window) && is_whole(windows.every),
    }
}

/// The windows of the stream, with nothing to compute yet.
pub fn empty_windows(typing: &Typing, [window, every]: [Span; 2]) -> Result<Aggregate> {
    let zone = zone(typing.stream, [window, every], typing.ids[0], typing.query)?;
    let input = typing.inputs[0];
    // Windows that fit between two rows of others see the steps that these hold.
    let behind = input.facts.ends.filter(|ends| ends.every <= window || !input.schema.marks_gaps());
    Ok(Aggregate { zone, behind, ..Aggregate::new(window, every) })
}

impl Operator for Aggregate {
    fn facts(&self, draft: &Draft) -> Facts {
        // Windows of events have rows in any silence, and before the input covers them.
        let is_unbroken = !self.heeds_gaps(draft.inputs[0].schema.marks_gaps());
        Facts {
            name: "aggregate",
            marks: Marks::Ignores,
            silence: if is_unbroken { Vec::new() } else { draft.marking(Shows::AfterFirstRow) },
            leaves_gaps: false,
            yields: Yield::Gaps,
            mean_rate: MeanRate::Fixed,
            ends: Some(Ends { every: self.every, zone: self.zone, is_unbroken }),
            start_up: self.window + self.every,
            warm_ups: self.warm_ups(draft.warm_ups(0), is_unbroken),
            keys: Vec::new(),
            series: 1,
            keyed: None,
        }
    }

    fn exprs(&self) -> Vec<&Expr> {
        self.arguments().chain(&self.entries).collect()
    }

    fn quality(&self, inputs: &InputQualities) -> Quality {
        inputs.merged().windowed(self.reach()).filtered(self.exprs(), false)
    }

    fn contracts(&self, _: &Offers) -> Vec<Contract> {
        Vec::new()
    }

    fn lower(&self, builder: &mut Builder) -> Result<StepId> {
        let (mut aggregate, marks_gaps) = (self.clone(), builder.inputs[0].1.schema.marks_gaps());
        let from = builder.tracked(builder.first(), aggregate.arguments_mut());
        // After a leap of time, a continuous stream is in a gap, where no row is due.
        let ticks = !(builder.step(from).marks_gaps && builder.schema(from).has(Class::Continuous));
        let (inputs, planned_rate) = (vec![Port::windowed(from, self.behind.is_some())], builder.node.rate);
        let step = builder.summarising(from, Windows { aggregate, ticks });
        Ok(builder.finish(Step { part: "windows", inputs, marks_gaps, planned_rate, ..step }, None))
    }
}
