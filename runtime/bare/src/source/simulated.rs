//! A source that computes its signals.

use qsc_core::ring::Writer;
use qsc_core::{Grid, Row, Time};

use super::{Clocked, finish};
use crate::task::{Loop, Turn};

pub struct Simulated<T: 'static, F> {
    ring: Clocked<T>,
    /// Of the time in seconds since `zero`, and the tuple's number.
    signal: F,
    zero: Time,
    count: u64,
}

impl<T: Row, F: FnMut(f64, u64) -> T> Simulated<T, F> {
    pub fn new(grid: Grid, signal: F, output: Writer<T>) -> Self {
        Self { ring: Clocked::new(grid, output), signal, zero: grid.origin(), count: 0 }
    }
}

impl<T: Row, F: FnMut(f64, u64) -> T + Send> Loop for Simulated<T, F> {
    #[inline(never)]
    fn run(&mut self, turn: &mut Turn) {
        let (Self { ring, signal, zero, count }, horizon) = (self, turn.stop.min(turn.now.next()));
        ring.output.begin(turn.pace);
        while ring.ticks.time() < horizon && !ring.output.is_closed() && ring.output.has_room() {
            let (numbers, mut instants) = ((*count..).take(ring.ticks.before(horizon)), ring.ticks);
            let rows = numbers.map(|number| signal((instants.take_in_range() - *zero).seconds(), number));
            *count += ring.write(rows) as u64;
        }
        finish(&mut ring.output, (ring.last, ring.period), (ring.ticks.time().min(horizon), false), turn);
    }
}
