//! The step that makes rows of several inputs at one instant.

use super::model::JoinModel;
use super::{JoinMode, Reconstruction};
use crate::operators::prelude::*;

#[derive(Debug)]
pub struct Merge {
    pub mode: JoinMode,
    /// One for each input.
    pub parts: Vec<Part>,
    /// For each column of the result, an input and one of its columns.
    pub columns: Vec<(usize, usize)>,
    /// How far after a tuple of the lead an event still joins it.
    pub lead_reach: Span,
    /// How far apart events still pair, the end excluded.
    pub pairing: Span,
}

#[derive(Debug)]
pub enum Part {
    Lead,
    Events { with_steps: bool },
    Partner { reading: Reconstruction, anchors: bool },
}

impl Part {
    /// Whether its tuples call for rows.
    pub fn anchors(&self) -> bool {
        !matches!(self, Part::Partner { anchors: false, .. })
    }
}

variants!(JoinMode: Inner => "Inner", Outer => "Outer");

variants!(Part:
    Lead => "Lead", Events { with_steps => "with_steps" } => "Events",
    Partner { reading => "probe", anchors => "anchors" } => "Partner"
);

impl Merge {
    pub fn lead(&self) -> Option<usize> {
        self.parts.iter().position(|part| matches!(part, Part::Lead))
    }

    fn events(&self) -> impl Iterator<Item = usize> {
        (0..self.parts.len()).filter(|&port| matches!(self.parts[port], Part::Events { .. }))
    }

    fn reading(&self, port: usize) -> Option<&Reconstruction> {
        if let Part::Partner { reading, .. } = &self.parts[port] { Some(reading) } else { None }
    }

    /// The input at whose tuples its rows stand, if there is just one.
    fn followed(&self) -> Option<usize> {
        match self.events().count() {
            0 => self.lead(),
            count => self.events().next().filter(|_| count == 1 && self.mode == JoinMode::Inner),
        }
    }
}

impl Work for Merge {
    fn traits(&self, step: &Step) -> Traits {
        let keeps_clock = self.lead().or(Some(0));
        Traits { reads_ahead: true, keeps_clock, ..Traits::summarising(Pace::Bounded, step.reach()) }
    }

    fn identity(&self) -> Identity {
        let Self { mode, parts, columns: _, lead_reach: _, pairing: _ } = self;
        let keys = parts.iter().map(|part| match part {
            Part::Lead => "lead".into(),
            Part::Events { with_steps } => format!("events {with_steps}"),
            Part::Partner { reading, anchors } => format!("{} {anchors}", reading.state_key()),
        });
        let state = format!("join {} {}", *mode == JoinMode::Inner, key_list(keys));
        Identity::new(state, format!("{} {}", mode.encode(), parts.encode()))
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        Trim::combining(&self.columns, needed, inputs)
    }

    fn output(&self, site: &Site) -> Output {
        let is_outer = self.mode == JoinMode::Outer;
        // An inner row takes an event from each stream, at most the pairing later than its stamp.
        let paired = self.events().filter(|_| !is_outer).map(|port| site.density(port).widened(self.pairing));
        let anchored = site.ports().filter(|&port| self.parts[port].anchors()).map(|port| site.density(port));
        let envelope = paired.reduce(Envelope::or).or(anchored.reduce(Envelope::plus));
        let stutters = is_outer
            || site.ports().filter_map(|port| self.reading(port)).any(Reconstruction::has_exact_hits);
        let flow =
            self.followed().map_or(FlowModel::Share, |port| FlowModel::Follows { port, is_outer, stutters });
        Output::new(envelope.unwrap_or(site.step().on_its_clock()), flow)
    }

    fn state(&self, site: &Site) -> State {
        State::of(site.ports().filter_map(|port| Some(self.reading(port)?.bytes(site.given_row(port)))).sum())
    }

    fn cost(&self, site: &Site, _: &State) -> Estimate {
        let of_port =
            |port| self.reading(port).map_or((5.0, 15.0), |reading| reading.costs(site.given_row(port)));
        let (taking, giving): (Vec<f64>, Vec<f64>) = site.ports().map(of_port).unzip();
        // Any tuple may call for a row. One for which a reconstruction does more is far rarer than those.
        let deciding = 15.0 + site.writing() + giving.iter().sum::<f64>();
        let rates = || site.ports().map(|port| site.input(port).rate.hertz());
        let mean =
            taking.iter().zip(rates()).map(|(cost, rate)| cost * rate).sum::<f64>() / rates().sum::<f64>();
        let fixed = 2.0 * taking.iter().sum::<f64>();
        Estimate { fixed, ..Estimate::per_tuple(deciding + mean, Unmeasured::Nothing) }
    }

    fn instructions(&self, site: &Site, _: &State) -> Instructions {
        let of_port = |port| {
            let (row, tuples) = (site.given_row(port), usual(TAKING + site.given_row(port).copying()));
            self.reading(port)
                .map_or((tuples, usual(110.0 + row.copying())), |reading| reading.instructions(row))
        };
        let (taking, giving): (Vec<Count>, Vec<Count>) = site.ports().map(of_port).unzip();
        // A tuple of an input that sets the instants calls for a row. Each input takes its share of a turn's tuples.
        let deciding = giving.into_iter().sum::<Count>() + (230.0 + site.giving());
        let of_tuple =
            |port: usize| taking[port] + if self.parts[port].anchors() { deciding } else { Count::ZERO };
        let rate = |port: usize| site.input(port).rate.hertz();
        let mean: Count = site.ports().map(|port| of_tuple(port) * rate(port)).sum();
        let per_input = mean * site.ports().map(rate).sum::<f64>().recip();
        Instructions { per_turn: site.ports().map(of_tuple).sum(), per_input, per_output: Count::ZERO }
    }

    fn footprint(&self, site: &Site) -> Footprint {
        let side = |footprint: Footprint, port| match self.reading(port) {
            Some(reading) => reading.adding_to(footprint, site.given_row(port)),
            None => footprint,
        };
        site.ports().fold(Footprint::of(1400 * site.ports().len() as u64), side)
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let side = |(port, part): (usize, &Part)| {
            let constructor = match part {
                Part::Lead => quote!(Lead::new),
                Part::Events { with_steps: false } => quote!(Events::new),
                Part::Events { with_steps: true } => quote!(Events::with_steps),
                Part::Partner { anchors: false, .. } => quote!(Partner::new),
                Part::Partner { anchors: true, .. } => quote!(Partner::anchoring),
            };
            let input =
                self.reading(port).map_or(code.readers[port].clone(), |reading| reading.emit(code, port));
            quote!(ops::join::#constructor(#input))
        };
        let input = nested(self.parts.iter().enumerate().map(side));
        let mode = ident(&format!("{:?}", self.mode));
        let [lead, pairing] = [self.lead_reach, self.pairing].map(span);
        let reach = quote!(ops::join::Reach { lead: #lead, pairing: #pairing });
        let combine = code.combination(self.parts.len(), &self.columns);
        let operator = quote!(ops::join::Join::new(ops::join::Mode::#mode, #reach, #combine));
        Some(Stage { operator, input })
    }

    /// Without a declared `output`, it has the rate of one input.
    fn model(&self, setting: &mut Setting) -> Model {
        let has_its_rate = |&port: &usize| setting.input(port).planned_rate == setting.step().planned_rate;
        let port = setting.unless_declared(self.lead().or(setting.ports().find(has_its_rate)));
        let is_counted = setting.volume().is_some() || self.followed().is_none();
        setting.counted(JoinModel::of(setting, self), is_counted, port)
    }
}
