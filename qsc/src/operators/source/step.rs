//! The step at which tuples enter the plan.

use super::stamps::Stamps;
use super::{Tap, key};
use crate::operators::prelude::*;

/// Gives the tuples of a connector or a scan. With an input, it passes on a source's share of a scan,
/// unless a file stands in for that.
#[derive(Debug)]
pub struct Read {
    /// The texts of its [`Identity`].
    state_key: String,
    cost_key: String,
    signals: Vec<Expr>,
    /// Whether it may leave out the signals that no result needs. Any run may be asked to record them.
    prunes: bool,
    max_gap: Span,
    /// For a scan: its channels, and how long it stays in the device.
    channels: usize,
    device_wait: Span,
}

impl Read {
    pub fn of(source: &Source, tap: &Tap) -> Self {
        let (cost_key, signals) = match tap {
            Tap::Signals(signals) => (tuple("Signals", &[signals]), signals.clone()),
            Tap::Entries(..) => ("Tap".into(), Vec::new()),
        };
        let (prunes, max_gap) = (source.prune.is_some(), source.max_gap);
        Self { cost_key, signals, prunes, max_gap, ..Self::scan(key::state_key(source), 0, Span::ZERO) }
    }

    pub fn scan(state_key: String, channels: usize, device_wait: Span) -> Self {
        let (cost_key, signals) = ("Source".into(), Vec::new());
        Self { state_key, cost_key, signals, prunes: false, max_gap: Span::ZERO, channels, device_wait }
    }
}

fn envelope(source: &Source, step: &Step) -> Envelope {
    if !source.is_irregular() || source.columns.iter().all(|column| column.class != Class::Continuous) {
        return rows_of(source, step);
    }
    // A hole is more than 1.5 periods. It gets one marker, or fewer bridging tuples than periods.
    let share = if source.max_gap > Span::ZERO { 1.0 } else { 2.0 / 3.0 };
    rows_of(source, step).plus(Envelope { burst: 2.0, rate: step.rate.hertz() * share })
}

impl Work for Read {
    fn traits(&self, step: &Step) -> Traits {
        let rows = if step.inputs.is_empty() { Rows::Made } else { Rows::Passed };
        Traits {
            hindsight: self.max_gap,
            gives_blocks: step.end == Some(End::Source),
            ..Traits::row_by_row(rows)
        }
    }

    fn identity(&self) -> Identity {
        Identity::new(&self.state_key, &self.cost_key)
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        let mut signals = self.signals.clone();
        if self.prunes {
            cut_entries(&mut signals, needed);
        }
        inputs.iter_mut().for_each(|scan| scan.copy_from_slice(needed));
        Trim { signals, ..Trim::default() }
    }

    fn output(&self, site: &Site) -> Output {
        let step = site.step();
        let read = || site.node().as_source().map_or(step.on_its_clock(), |source| envelope(source, step));
        Output::share(site.ports().next().map_or_else(read, |scan| site.density(scan)))
    }

    /// Its queues are not its own state.
    fn state(&self, _: &Site) -> State {
        State::NONE
    }

    fn cost(&self, site: &Site, _: &State) -> Estimate {
        let making = exprs_cost(&site.circuit.trims[site.id].signals) + 6.0 * self.channels as f64;
        let each = 10.0 + 2.0 * site.writing() + making;
        let (per_input, per_output) = if site.ports().is_empty() { (0.0, each) } else { (each, 0.0) };
        Estimate { fixed: 0.0, per_input, per_output, unmeasured: Unmeasured::Nothing }
    }

    fn instructions(&self, site: &Site, _: &State) -> Instructions {
        let (signals, step) = (&site.circuit.trims[site.id].signals, site.step());
        // It writes a slice up to the end of each ring and each hole, and finds the last instant of that.
        let slice = 170.0 + if step.has_whole_period() { 0.0 } else { SKIPPING };
        let (per_turn, each) = match site.node().as_source().is_some_and(Source::is_irregular) {
            true => {
                // It may prepare a tuple for which it then has no room.
                let each = usual(130.0 + site.giving() + site.row().copying() + site.row().checking());
                (each.rarely() + 160.0, each)
            }
            false if signals.is_empty() => {
                let holes = HOLES * (2.0 * slice + site.giving());
                (
                    usual(100.0 + slice) + rare(2.0 * slice + holes),
                    usual(40.0 + site.passing() + site.row().checking()),
                )
            }
            false => {
                let timing = soft::MULTIPLY + soft::ADD + soft::TO_INTEGER;
                let each = computing(signals)
                    + (40.0 + site.passing() + if signals.iter().any(needs_time) { timing } else { 0.0 });
                (usual(100.0 + slice + soft::DIVIDE_64) + rare(slice + soft::DIVIDE_64), each)
            }
        };
        Instructions { per_turn, per_input: Count::ZERO, per_output: each }
    }

    fn footprint(&self, site: &Site) -> Footprint {
        Footprint::of(3600).with_frame(450).computing(&site.circuit.trims[site.id].signals)
    }

    /// A simulated source has the function of its signals.
    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let signals = Some(&code.circuit.trims[code.id].signals).filter(|signals| !signals.is_empty())?;
        let (mut t, output) = (parameter("t", signals, |kind| *kind == Kind::Time), code.output_type());
        let count = parameter("number", signals, |kind| matches!(kind, Kind::Random(_)));
        let mut body =
            code.construct(&Select::of(signals.clone()), Scope { is_signal: true, ..code.scope() }, &[]);
        if let (Clock::Grid(origin), true) = (code.step().clock, signals.iter().any(needs_time)) {
            let origin = span(origin);
            (t, body) = (ident("t"), quote!(let time = Time::from_seconds(t) + #origin; #body));
        }
        code.function("signal", "The signals of", quote!((#t: f64, #count: u64) -> #output { #body }));
        None
    }

    /// Lets in the tuples up to its release, but for those that it still keeps to put them in order
    /// or to see whether a hole can be bridged, and those that a board or a link has yet to deliver.
    fn model(&self, setting: &mut Setting) -> Model {
        if !setting.ports().is_empty() {
            return setting.as_declared(forward(setting.step().marks_gaps));
        }
        let source = setting.node().as_source();
        let longest_wait =
            source.map_or(self.device_wait, |source| source.link_delay() + source.wait(setting.step().rate));
        let mut stamps = Stamps::new(setting, source);
        let mut waiting = RandomVariable::new(setting.scenario.disorder, 4, &mut setting.rng);
        let first = stamps.peek().time;
        Box::new(move |release, _, output| {
            let horizon = release.next() - waiting.between(Span::ZERO, longest_wait);
            output.start = first;
            while stamps.peek().time < horizon && output.push(stamps.peek()) {
                stamps.skip();
            }
            output.advance(horizon.min(stamps.peek().time));
        })
    }
}
