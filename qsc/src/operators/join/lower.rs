//! The steps of a sync-join.

use super::{Align, Join, JoinMode, Merge, Part, Reading, Reconstruction, Role};
use crate::operators::filter;
use crate::operators::prelude::*;
use crate::operators::resample::design::{Kernel, Lowpass};
use crate::plan::Precision;

impl Builder<'_> {
    fn reconstruction(&mut self, reading: Reading, from: StepId, lead: Option<StepId>) -> Reconstruction {
        match reading {
            Reading::Step => Reconstruction::Hold { outlasts_input: true },
            Reading::InStep => {
                lead.into_iter().chain([from]).for_each(|step| self.rely_on_clock(step));
                Reconstruction::Hold { outlasts_input: false }
            }
            Reading::Aligned(Align::Hold) => Reconstruction::Hold { outlasts_input: false },
            Reading::Aligned(Align::Linear) => {
                Reconstruction::Interpolate { kernel: Kernel::Linear, exact_hits: true }
            }
            // Two logs of one rate often have the same timestamps, and then keep their values. For a
            // slower input, that would give lone rows where the filter reaches past the start.
            Reading::Aligned(Align::Resample) => Reconstruction::Interpolate {
                kernel: Kernel::Sinc(Lowpass::for_ratio(1.0).with_even_taps()),
                exact_hits: lead.is_some_and(|lead| self.step(lead).rate == self.step(from).rate),
            },
        }
    }

    /// The event columns of `from`, in the tuples that have any.
    fn events_apart(&mut self, from: StepId, schema: &Schema) -> StepId {
        let events = schema.0.iter().enumerate().filter(|(_, column)| column.class == Class::Event);
        let (exprs, columns): (Vec<Expr>, Vec<_>) =
            events.map(|(index, column)| (Expr::column(index, column), column.clone())).unzip();
        let any = exprs.iter().cloned().map(Expr::presence).reduce(Expr::or);
        let present =
            self.add(Step { marks_gaps: false, ..self.after(from, "present", filter::Filter(any)) });
        let row = self.row("events", Schema(columns));
        self.add(Step { row, ..self.after(present, "events", Select::of(exprs).plain()) })
    }

    pub fn join(&mut self, join: &Join, inputs: &[(StepId, &Node)]) -> Step {
        let lead = join.lead().map(|side| inputs[side].0);
        let (mut sides, mut columns): (Vec<(StepId, Part)>, Vec<_>) = Default::default();
        for (side, &(mut from, input)) in join.sides.iter().zip(inputs) {
            if side.interpolates() {
                from = self.as_floats(from, &input.schema, Precision::Double);
            }
            let part = match side.role {
                Role::Lead => Part::Lead,
                Role::Events => Part::Events { with_steps: input.schema.marks_gaps() },
                Role::Partner { reading, anchors } => {
                    Part::Partner { reading: self.reconstruction(reading, from, lead), anchors }
                }
            };
            let (joined, mut apart) = (sides.len(), 0..);
            sides.push((from, part));
            if side.has_events_apart {
                let events = self.events_apart(from, &self.schema(from).clone());
                sides.push((events, Part::Events { with_steps: false }));
            }
            columns.extend(input.schema.0.iter().enumerate().map(|(index, column)| match column.class {
                Class::Event if side.has_events_apart => (joined + 1, apart.next().unwrap_or(0)),
                _ => (joined, index),
            }));
        }
        let row = self.row("", join.joined.clone());
        let rate_of = |side: usize| inputs[side].1.planned_rate;
        let merged = self.merge(join.mode, sides, columns);
        let (rate, clock, marks_gaps) = (self.node.rate, self.node.clock, join.joined.marks_gaps());
        Step { row, rate, planned_rate: join.rate(rate_of), clock, marks_gaps, ..merged }
    }

    /// A join that, unless changed, gives a stream like its first input.
    pub fn merge(&self, mode: JoinMode, sides: Vec<(StepId, Part)>, columns: Vec<(usize, usize)>) -> Step {
        let with = |wanted: fn(&Part) -> bool| {
            sides.iter().filter(move |(_, part)| wanted(part)).map(|&(from, _)| self.step(from))
        };
        let periods: Vec<Span> = with(|part| matches!(part, Part::Events { .. }))
            .map(|events| events.rate.least_period())
            .collect();
        let pairing = periods.iter().copied().min().filter(|_| periods.len() > 1).unwrap_or_default();
        let lead = with(|part| matches!(part, Part::Lead)).next();
        let lead_reach = lead.filter(|_| !periods.is_empty()).map_or(Span::ZERO, Step::longest_step);
        let port = |&(from, ref part): &(StepId, Part)| match part {
            Part::Lead | Part::Events { .. } => Port::new(from, pairing.max(lead_reach)),
            Part::Partner { reading, .. } => reading.port(from, self.step(from)),
        };
        let inputs: Vec<Port> = sides.iter().map(port).collect();
        let parts = sides.into_iter().map(|(_, part)| part).collect();
        let work = Merge { mode, parts, columns, lead_reach, pairing };
        let like_the_first = self.after(inputs[0].from, "joined", work);
        Step { inputs, ..like_the_first }
    }
}
