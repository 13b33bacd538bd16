//! The values that the outputs of a sink should have now.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::{Time, Tuple};
use qsc_formats::{Encode, Field, FieldWriter};

use super::{Guarded, Guards, Which};
use crate::run::Run;
use crate::stats::SinkStats;

/// It never allocates, locks or waits.
pub struct Setpoints {
    pub guards: Guards,
    stats: &'static SinkStats,
    /// For each output: the bits of what the plan has asked for, which a hand-over passes on, and what it gets.
    asked: &'static [AtomicU64],
    values: Box<[f64]>,
    /// The timestamp of the values, unless they are all safe. It is all the state that its owner has to pass.
    pub current: Option<Time>,
    /// Whether the outputs that do not hold are safe all the same.
    has_expired: bool,
}

/// Takes the columns of one row that have an output.
struct Fields<'a> {
    setpoints: &'a mut Setpoints,
    is_stale: bool,
    output: usize,
    column: usize,
}

impl FieldWriter for Fields<'_> {
    #[inline]
    fn write<F: Field>(&mut self, field: F) {
        if let Some(guard) = self.setpoints.guards.outputs.get(self.output)
            && guard.column == self.column
        {
            let asked = if guard.holds || !self.is_stale { field.to_sample() } else { f64::NAN };
            self.setpoints.ask(self.output, asked);
            let is_clamped = !asked.is_nan() && self.setpoints.values[self.output] != asked;
            self.setpoints.stats.clamped.add(is_clamped.into(), 0);
            self.output += 1;
        }
        self.column += 1;
    }
}

impl Setpoints {
    /// All are safe.
    pub(crate) fn new(guards: Guards, stats: &'static SinkStats) -> Self {
        let asked = guards.outputs.iter().map(|guard| (guard.column, AtomicU64::new(f64::NAN.to_bits())));
        let (columns, asked): (Vec<usize>, Vec<AtomicU64>) = asked.unzip();
        let asked = &stats.setpoints.get_or_init(|| (columns, asked)).1;
        Self { guards, stats, asked, values: guards.safe_values(), current: None, has_expired: true }
    }

    /// Those of the sink `index`. After a hand-over, `resume` has to follow once `current` is loaded.
    pub(crate) fn open(run: &mut Run, index: usize, guards: Guards) -> Self {
        let (name, stats) = (run.shared.plan.sinks[index].name, &run.shared.sinks[index]);
        let setpoints = Self::new(guards, stats);
        run.takeover_mut()
            .into_iter()
            .for_each(|takeover| stats.pass_setpoints(&mut takeover.snapshot, name));
        setpoints
    }

    /// One for each output.
    #[inline]
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// `row` with those in the columns of its outputs, until they change.
    pub fn guarded<T>(&self, row: T) -> Guarded<T> {
        Guarded { row, guards: self.guards.outputs, asked: self.asked }
    }

    #[inline]
    fn ask(&mut self, output: usize, asked: f64) {
        self.asked[output].store(asked.to_bits(), Relaxed);
        self.values[output] = self.guards.outputs[output].value(asked);
    }

    pub fn make_safe(&mut self, which: Which) {
        for (output, guard) in self.guards.outputs.iter().enumerate() {
            if which.includes(guard) {
                self.ask(output, f64::NAN);
            }
        }
        self.current = self.current.filter(|_| which != Which::All);
    }

    /// Takes the values of a row. A gap marker is a row of NULLs, which are safe.
    #[inline]
    pub fn take<T: Encode>(&mut self, tuple: &Tuple<T>, now: Time) -> Which {
        // After a stall, the values that have piled up must not move an output that should be safe.
        let is_stale = !tuple.is_gap() && now >= tuple.time + self.guards.expiry;
        tuple.row.encode(&mut Fields { setpoints: self, is_stale, output: 0, column: 0 });
        self.current = (!tuple.is_gap()).then_some(tuple.time);
        self.has_expired &= is_stale;
        self.stats.stale.add(is_stale.into(), 0);
        if is_stale { Which::Holding } else { Which::All }
    }

    /// Makes outputs safe if their stream `has_ended` or their time is up, and says which.
    #[inline]
    pub fn watch(&mut self, has_ended: bool, now: Time) -> Option<Which> {
        let which = match self.current? {
            _ if has_ended => Which::All,
            time if !self.has_expired && now >= time + self.guards.expiry => Which::Expiring,
            _ => return None,
        };
        self.stats.timeouts.add((which == Which::Expiring).into(), 0);
        self.has_expired = true;
        self.make_safe(which);
        Some(which)
    }

    /// Goes on from a hand-over at `now`. Says which outputs are to be safe.
    pub fn resume(&mut self, now: Time) -> Option<Which> {
        for output in 0..self.values.len() {
            self.ask(output, f64::from_bits(self.asked[output].load(Relaxed)));
        }
        self.has_expired = self.current.is_none_or(|time| now >= time + self.guards.expiry);
        let which = if self.current.is_none() { Which::All } else { Which::Expiring };
        self.has_expired.then(|| self.make_safe(which)).map(|()| which)
    }
}
