//! What a device that takes whole rows is given. The tests of Comedi have one with a write for each output.

use std::io::{self, ErrorKind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use qsc_core::ring::Writer;
use qsc_core::{Span, Time, Tuple};
use qsc_formats::Epoch;

use super::*;
use crate::plan::{Plan, SinkPlan};
use crate::shared::Shared;
use crate::snapshot::Snapshot;
use crate::task::{Moment, Step};
use crate::testing::{MS, leak, ring, run_from};

const GUARDS: Guards = Guards {
    outputs: &[
        Guard { column: 0, limits: [0.0, 10.0], safe: -1.0, holds: false },
        Guard { column: 1, limits: [0.0, 10.0], safe: -2.0, holds: true },
    ],
    hold: Span::ZERO,
    expiry: Span(20 * MS),
};

#[derive(Default)]
struct Frames {
    sent: Mutex<Vec<[f64; 2]>>,
    is_full: AtomicBool,
}

impl Device for Frames {
    fn write(&self, values: &[f64], _: Which) -> io::Result<()> {
        if self.is_full.load(Relaxed) {
            return Err(ErrorKind::WouldBlock.into());
        }
        self.sent.lock().unwrap().push([values[0], values[1]]);
        Ok(())
    }
}

fn run() -> &'static Shared {
    let sink = SinkPlan { epoch: Epoch::Unix, ..SinkPlan::new("", &[]) };
    run_from(Time(0), Plan { sinks: leak([sink]), ..Plan::DEFAULT })
}

struct Rig {
    shared: &'static Shared,
    frames: Arc<Frames>,
    step: Actuator<[f64; 2], Frames>,
    writer: Writer<[f64; 2]>,
}

impl Rig {
    fn new() -> Self {
        let (shared, frames, (writer, reader)) = (run(), Arc::<Frames>::default(), ring::<_, 16>());
        let step =
            Actuator::new(shared, 0, (frames.clone(), Setpoints::new(GUARDS, &shared.sinks[0])), reader);
        Self { shared, frames, step, writer }
    }

    /// What a turn at `millis` sends, with `rows` of that time.
    fn turn(&mut self, millis: i64, rows: &[[f64; 2]]) -> Vec<[f64; 2]> {
        rows.iter().for_each(|&row| assert!(self.writer.push(Tuple::new(Time(millis * MS), row))));
        self.writer.finish();
        self.shared.set_elapsed(Span(millis * MS));
        self.step.step(Moment::Release(Span(millis * MS)));
        std::mem::take(&mut self.frames.sent.lock().unwrap())
    }
}

#[test]
fn a_device_that_was_full_gets_the_latest_values_when_it_has_room() {
    let mut rig = Rig::new();
    assert_eq!(rig.turn(1, &[[1.0, 11.0]]), [[1.0, 10.0]]);
    rig.frames.is_full.store(true, Relaxed);
    assert!(rig.turn(2, &[[2.0, 3.0]]).is_empty() && rig.turn(30, &[]).is_empty());
    rig.frames.is_full.store(false, Relaxed);
    assert_eq!(rig.turn(31, &[]), [[-1.0, 3.0]]);
    assert!(rig.turn(32, &[]).is_empty() && !rig.shared.is_asked_to_stop());
    let stats = &rig.shared.sinks[0];
    assert_eq!([&stats.written, &stats.unwritten, &stats.timeouts].map(|count| count.count()), [1, 1, 1]);
}

#[test]
fn a_value_that_holds_outlasts_a_hand_over_within_the_new_limits() {
    let (mut rig, mut snapshot) = (Rig::new(), Snapshot::with_room(0));
    rig.turn(1, &[[1.0, 8.0]]);
    rig.shared.sinks[0].pass_setpoints(&mut snapshot, "valve");
    let outputs = leak([GUARDS.outputs[0], Guard { limits: [0.0, 5.0], ..GUARDS.outputs[1] }]);
    let stats = &run().sinks[0];
    let mut next = Setpoints::new(Guards { outputs, ..GUARDS }, stats);
    stats.pass_setpoints(&mut Snapshot::read(snapshot.seal().to_vec()).unwrap(), "valve");
    next.current = Some(Time(MS));
    assert_eq!((next.resume(Time(5 * MS)), next.values()), (None, &[1.0, 5.0][..]));
    assert_eq!((next.watch(false, Time(21 * MS)), next.values()), (Some(Which::Expiring), &[-1.0, 5.0][..]));
    assert_eq!((next.watch(true, Time(22 * MS)), next.values()), (Some(Which::All), &[-1.0, -2.0][..]));
}
