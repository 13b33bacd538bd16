//! Reading a signal off at any instant.

use std::collections::VecDeque;

use crate::operators::prelude::*;
use crate::operators::resample::design::Kernel;

#[derive(Clone, Debug)]
pub enum Reconstruction {
    Hold { outlasts_input: bool },
    Interpolate { kernel: Kernel, exact_hits: bool },
}

variants!(Kernel: Linear => "Linear", Sinc(lowpass) => "Sinc");

variants!(Reconstruction:
    Hold { outlasts_input => "outlasts_input" } => "Hold",
    Interpolate { kernel => "kernel", exact_hits => "exact_hits" } => "Interpolate"
);

impl Reconstruction {
    /// The port at which it reads `input`, as far past an instant as it has to.
    pub fn port(&self, from: StepId, input: &Step) -> Port {
        let Self::Interpolate { kernel, .. } = self else { return Port::new(from, Span::ZERO) };
        Port { window: Some(input.row), ..Port::new(from, input.longest_step() * (kernel.taps() / 2) as i64) }
    }

    /// Whether it gives the value of a sample at its very instant, though it lacks those around it.
    pub fn has_exact_hits(&self) -> bool {
        matches!(self, Self::Interpolate { exact_hits: true, .. })
    }

    pub fn state_key(&self) -> String {
        match self {
            Self::Hold { outlasts_input } => format!("hold {outlasts_input}"),
            Self::Interpolate { kernel, exact_hits } => format!("interpolate {} {exact_hits}", kernel.taps()),
        }
    }

    pub fn bytes(&self, row: &Row) -> Bytes {
        let Self::Interpolate { kernel, .. } = self else { return Bytes(0) };
        (row.bytes() + Bytes(8).times(kernel.terms() as u64)).times(kernel.taps() as u64)
    }

    /// Taking a sample in, and giving a value out.
    pub fn costs(&self, row: &Row) -> (f64, f64) {
        let Self::Interpolate { kernel, .. } = self else { return (5.0, 10.0) };
        let terms = (kernel.terms() * row.channels().len()) as f64;
        (20.0 + kernel.taps() as f64 * (2.0 + terms * 0.6), 25.0 + 3.0 * terms)
    }

    /// The same in instructions. A curve is fitted at most once for each sample.
    pub fn instructions(&self, row: &Row) -> (Count, Count) {
        let copying = row.copying();
        let Self::Interpolate { kernel, .. } = self else {
            return (usual(TAKING + 20.0 + copying), usual(70.0 + 2.0 * copying));
        };
        let (channels, terms) = (row.channels().len() as f64, kernel.terms() as f64);
        let product = if row.sample_type() == Type::F32 { soft::PRODUCT } else { soft::MULTIPLY + soft::ADD };
        let fitting = kernel.taps() as f64 * (16.0 + channels * (soft::WIDEN + terms * product));
        let placing = 2.0 * soft::FROM_INTEGER + soft::DIVIDE + 200.0 + 3.0 * copying;
        let giving = placing + channels * (soft::NARROW + terms * (product + 16.0));
        (usual(TAKING + 110.0 + 2.0 * copying + fitting), usual(giving))
    }

    /// `footprint` with its code and its weights.
    pub fn adding_to(&self, footprint: Footprint, row: &Row) -> Footprint {
        let Self::Interpolate { kernel, .. } = self else { return footprint };
        let code = footprint.code + Bytes(2000) + Bytes(600).times(row.channels().len() as u64);
        let constants = footprint.constants + Bytes(8).times((kernel.terms() * kernel.taps()) as u64);
        let curves = Bytes(8).times((kernel.terms() * row.channels().len()) as u64);
        Footprint { code, constants, kept: footprint.kept + curves, ..footprint }
    }

    pub fn emit(&self, code: &mut Code, port: usize) -> TokenStream {
        let (reader, kernel) = match self {
            Self::Hold { outlasts_input } => {
                let reader = &code.readers[port];
                let after_end = ident(if *outlasts_input { "Holds" } else { "Expires" });
                return quote!(ops::join::Hold::new(#reader, ops::join::AfterEnd::#after_end));
            }
            Self::Interpolate { kernel, .. } => (code.readers[port].clone(), kernel),
        };
        let about = "each sample's weight, as a polynomial in the fraction of a period";
        let weights = code.taps(&format!("kernel{port}"), about, &kernel.polynomials(), Type::F64, false);
        let row = code.names.row(code.circuit.given_row(code.step(), port));
        let why = "The samples around the instant.";
        let window = code.slab(&format!("window{port}"), quote!(Tuple<#row>), kernel.taps() as u64, why);
        let longest_step = span(code.input(port).rate.longest_step());
        let hits = self.has_exact_hits().then(|| quote!(.with_exact_hits()));
        quote!(ops::join::Interpolate::new(#reader, #weights, #window.take(Tuple::gap(Time::MIN)), #longest_step) #hits)
    }
}

/// In the simulator: what that takes from a ring, and what it waits for.
pub struct SignalModel {
    /// The samples that it needs on each side of an instant; 0 if it holds the latest.
    reach: usize,
    exact_hits: bool,
    longest_step: Span,
    /// The latest tuple at or before the instant, and those after it that have been taken.
    centre: Tuple,
    ahead: VecDeque<Tuple>,
    /// Samples without a gap, up to the newest.
    streak: usize,
    /// The tuples that the instant has moved past.
    pub passed: u64,
}

impl SignalModel {
    pub fn new(reading: &Reconstruction, input: &Step) -> Self {
        let (reach, exact_hits) = match reading {
            Reconstruction::Hold { .. } => (0, false),
            Reconstruction::Interpolate { kernel, exact_hits } => (kernel.taps() / 2, *exact_hits),
        };
        let (longest_step, centre) = (input.rate.longest_step(), Tuple::gap(Time::MIN));
        Self { reach, exact_hits, longest_step, centre, ahead: VecDeque::new(), streak: 0, passed: 0 }
    }

    fn newest(&self) -> Time {
        self.ahead.back().unwrap_or(&self.centre).time
    }

    /// The earliest time of a tuple that it has not passed.
    pub fn next_change(&self, input: &Reader) -> Time {
        self.ahead.front().map_or(input.progress(), |tuple| tuple.time)
    }

    /// Passes the tuples up to `time`. Returns whether the level there is final.
    pub fn seek(&mut self, time: Time, input: &mut Reader) -> bool {
        loop {
            if let Some(&tuple) = self.ahead.front().filter(|tuple| tuple.time <= time) {
                self.ahead.pop_front();
                (self.centre, self.passed) = (tuple, self.passed + 1);
            } else if let Some(tuple) =
                input.pop_until(if self.ahead.len() < self.reach { Time::NEVER } else { time })
            {
                let continues = tuple.time - self.newest() <= self.longest_step;
                self.streak = if tuple.is_gap { 0 } else { 1 + if continues { self.streak } else { 0 } };
                self.ahead.push_back(tuple);
            } else {
                let is_decided = self.ahead.len() == self.reach || self.hits(time) || self.is_broken(input);
                return is_decided && self.next_change(input) > time;
            }
        }
    }

    fn hits(&self, time: Time) -> bool {
        self.exact_hits && self.centre.time == time && !self.centre.is_gap
    }

    /// Whether a gap is known to lie among the samples that it needs.
    fn is_broken(&self, input: &Reader) -> bool {
        self.streak < self.ahead.len() + self.reach
            || (self.ahead.len() < self.reach && input.progress() > self.newest() + self.longest_step)
    }

    /// Whether there is a value at the instant of a successful `seek`.
    pub fn is_defined(&self, time: Time, input: &Reader) -> bool {
        if self.reach == 0 { !self.centre.is_gap } else { self.hits(time) || !self.is_broken(input) }
    }
}
