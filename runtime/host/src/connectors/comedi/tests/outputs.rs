//! What a sink writes, and when.

use std::sync::Arc;

use qsc_core::Row;
use qsc_core::ring::{End, Writer};

use super::*;
use crate::output::{Actuator, Setpoints};

/// A sink with an analog line in tenths of a volt, safe at −5 V, and a digital one that is safe when high.
struct Valve {
    model: Model,
    shared: &'static Shared,
    step: Actuator<Pair, OutputLines<Model>>,
    writer: Writer<Pair>,
}

impl Valve {
    fn new(hold: i64) -> Self {
        Self::with(hold, false)
    }

    fn with(hold: i64, brake_holds: bool) -> Self {
        let (model, channel, (writer, reader)) = (Model::new(), analog(1, 1, 0xffff), ring::<_, 64>());
        let mut opening = line(channel, 50.0);
        (opening.0.scale, opening.0.offset, opening.1.limits) = (10.0, 100.0, [100.0, 150.0]);
        let mut brake = line(Channel::digital(2, Kind::DigitalIo, 33), 1.0);
        (brake.1.column, brake.1.holds) = (1, brake_holds);
        let (shared, mut outputs) = (run(), outputs(vec![opening, brake]));
        outputs.guards.hold = Span(hold);
        let outputs = leak(outputs);
        let lines = OutputLines::claim(model.clone(), outputs).ok().unwrap();
        assert!(lines.secure().is_ok());
        let setpoints = Setpoints::new(outputs.guards, &shared.sinks[0]);
        let step = Actuator::new(shared, 0, (Arc::new(lines), setpoints), reader);
        Self { model, shared, step, writer }
    }

    fn give(&mut self, tuple: Tuple<Pair>) {
        assert!(self.writer.push(Tuple { time: ORIGIN + Span(tuple.time.0 * MS), ..tuple }));
    }

    /// The volts and the digital level after a turn at `millis`.
    fn at(&mut self, millis: i64) -> (f64, bool) {
        self.writer.finish();
        self.shared.set_elapsed(Span(millis * MS));
        self.step.step(Moment::Release(Span(millis * MS)));
        let state = self.model.state();
        ((1000.0 * volts(state.writes.last().unwrap().2, 0xffff)).round() / 1000.0, state.lines == 1 << 33)
    }
}

#[test]
fn outputs_are_safe_whenever_there_is_no_value() {
    const SAFE: (f64, bool) = (-5.0, true);
    let mut valve = Valve::new(0);
    assert_eq!(valve.at(0), SAFE);
    let steps = [
        (Tuple::new(Time(1), [125.0, 0.0]), (2.5, false)),
        (Tuple::new(Time(2), [f64::NAN, 0.0]), (-5.0, false)),
        (Tuple::new(Time(3), [f64::INFINITY, f64::NAN]), (5.0, true)),
        (Tuple::new(Time(4), [-3.0, 0.0]), (0.0, false)),
        (Tuple::gap(Time(5)), SAFE),
        (Tuple::new(Time(6), [110.0, 0.0]), (1.0, false)),
    ];
    for (tuple, wanted) in steps {
        valve.give(tuple);
        assert_eq!(valve.at(tuple.time.0), wanted);
    }
    assert_eq!([25, 26, 27].map(|millis| valve.at(millis)), [(1.0, false), SAFE, SAFE]);
    valve.give(Tuple::new(Time(30), [120.0, 0.0]));
    assert_eq!(valve.at(30), (2.0, false));
    valve.writer.close(End { last: ORIGIN, until: ORIGIN, broken: false });
    assert_eq!(valve.at(31), SAFE);
    let stats = &valve.shared.sinks[0];
    assert_eq!([&stats.written, &stats.clamped, &stats.timeouts].map(|counter| counter.count()), [7, 2, 1]);
}

#[test]
fn values_that_expired_in_a_stall_never_reach_a_line() {
    let mut valve = Valve::new(0);
    let before = valve.model.state().writes.len();
    (1..=3).for_each(|n| valve.give(Tuple::new(Time(n), [150.0, 0.0])));
    valve.give(Tuple::new(Time(40), [120.0, 0.0]));
    assert_eq!(valve.at(50), (2.0, false));
    let stats = &valve.shared.sinks[0];
    assert_eq!(
        (valve.model.state().writes.len() - before, stats.written.count(), stats.stale.count()),
        (1, 1, 3)
    );
}

#[test]
fn a_step_holds_while_the_signal_beside_it_expires() {
    let mut valve = Valve::with(0, true);
    valve.give(Tuple::new(Time(1), [125.0, 0.0]));
    assert_eq!(
        [1, 20, 21, 5000].map(|millis| valve.at(millis)),
        [(2.5, false), (2.5, false), (-5.0, false), (-5.0, false)]
    );
    // Of a row that comes too late, the step is still the latest word.
    valve.give(Tuple::new(Time(2), [125.0, 1.0]));
    assert_eq!(valve.at(5001), (-5.0, true));
    valve.give(Tuple::new(Time(3), [125.0, 0.0]));
    assert_eq!(valve.at(5002), (-5.0, false));
    valve.writer.close(End { last: ORIGIN, until: ORIGIN, broken: false });
    assert_eq!(valve.at(5003), (-5.0, true));
    let stats = &valve.shared.sinks[0];
    assert_eq!([&stats.written, &stats.stale, &stats.timeouts].map(|counter| counter.count()), [1, 2, 1]);
}

#[test]
fn a_constant_delay_spreads_values_that_came_together() {
    let mut valve = Valve::new(5 * MS);
    (1..=3).for_each(|n| valve.give(Tuple::new(Time(n), [100.0 + 10.0 * n as f64, 1.0])));
    assert_eq!([3, 5, 6, 7, 8].map(|millis| valve.at(millis).0), [-5.0, -5.0, 1.0, 2.0, 3.0]);
    assert_eq!(valve.shared.sinks[0].max_delay.load(std::sync::atomic::Ordering::Relaxed), 5 * MS);
}

#[test]
fn a_failed_write_stops_the_run_and_counts_its_rows() {
    let mut valve = Valve::new(0);
    valve.model.state().fault = Some(libc::ENODEV);
    (1..=3).for_each(|n| valve.give(Tuple::new(Time(n), Pair::NULL)));
    [3, 4].into_iter().for_each(|millis| _ = valve.at(millis));
    assert!(valve.shared.is_asked_to_stop());
    assert_eq!(valve.shared.sinks[0].unwritten.count(), 3);
}
