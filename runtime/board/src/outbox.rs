//! The lines of a sink, from its task to the interrupt that feeds its UART.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicUsize};

use qsc_core::Time;

use crate::Timing;
use crate::line::Line;

/// No line has it. It follows each, and the row's timestamp follows that.
const END: u8 = 0;
/// The bytes that a line takes beyond its own.
const TRAILER: usize = 1 + size_of::<i64>();

/// What takes a byte at a time.
pub trait Transmitter {
    /// Returns whether it had room.
    fn put(&self, byte: u8) -> bool;
}

/// A ring of bytes with one writer and one reader. One byte always stays free.
pub struct Outbox {
    bytes: &'static [AtomicU8],
    /// The most bytes of a line.
    longest: usize,
    /// It sends a byte in one of so many ticks.
    ticks_per_byte: u32,
    /// From a row's timestamp until the UART has its last byte.
    delays: &'static Timing,
    written: AtomicUsize,
    read: AtomicUsize,
    /// The ticks that are to pass before the next byte.
    pause: AtomicU32,
}

/// A place in the ring, beyond what the reader sees.
pub struct Draft<'a> {
    outbox: &'a Outbox,
    place: usize,
    room: usize,
}

impl Extend<u8> for Draft<'_> {
    fn extend<I: IntoIterator<Item = u8>>(&mut self, bytes: I) {
        for byte in bytes {
            self.room = self.room.checked_sub(1).expect("no line is longer than the longest");
            self.outbox.bytes[self.place].store(byte, Relaxed);
            self.place = self.outbox.after(self.place);
        }
    }
}

impl Outbox {
    /// The size of a ring that holds so many `lines` of the `longest`.
    pub const fn size(lines: usize, longest: usize) -> usize {
        lines * (longest + TRAILER) + 1
    }

    pub const fn new(
        bytes: &'static [AtomicU8],
        longest: usize,
        ticks_per_byte: u32,
        delays: &'static Timing,
    ) -> Self {
        let (written, read, pause) = (AtomicUsize::new(0), AtomicUsize::new(0), AtomicU32::new(0));
        Self { bytes, longest, ticks_per_byte, delays, written, read, pause }
    }

    fn after(&self, place: usize) -> usize {
        if place + 1 == self.bytes.len() { 0 } else { place + 1 }
    }

    fn waiting(&self) -> usize {
        let (written, read) = (self.written.load(Acquire), self.read.load(Acquire));
        if written >= read { written - read } else { written + self.bytes.len() - read }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting() == 0
    }

    /// Whether any line would fit.
    pub fn has_room(&self) -> bool {
        self.waiting() + self.longest + TRAILER < self.bytes.len()
    }

    /// Adds the line of a row at `time`, to which `spell` adds the `columns`. It has to have room.
    #[inline]
    pub fn write(&self, time: Time, is_json: bool, spell: impl FnOnce(&mut Line<Draft>)) {
        assert!(self.has_room());
        let draft = Draft { outbox: self, place: self.written.load(Relaxed), room: self.longest + TRAILER };
        let mut line = Line::begin(draft, is_json, time.0);
        spell(&mut line);
        let mut draft = line.end();
        draft.extend([END]);
        draft.extend(time.0.to_le_bytes());
        self.written.store(draft.place, Release);
    }

    /// For the reader, at each tick. Returns whether it needs another.
    #[inline]
    pub fn tick(&self, uart: &impl Transmitter, now: impl FnOnce() -> Time) -> bool {
        if let Some(pause) = self.pause.load(Relaxed).checked_sub(1) {
            self.pause.store(pause, Relaxed);
            return true;
        }
        let mut place = self.read.load(Relaxed);
        if place == self.written.load(Acquire) {
            return false;
        }
        if uart.put(self.bytes[place].load(Relaxed)) {
            self.pause.store(self.ticks_per_byte - 1, Relaxed);
            place = self.after(place);
            if self.bytes[place].load(Relaxed) == END {
                place = self.finish(place, now());
            }
            self.read.store(place, Release);
        }
        true
    }

    /// Reads the trailer at `place`, and returns the place after it.
    #[inline(never)]
    fn finish(&self, mut place: usize, now: Time) -> usize {
        let time = [(); size_of::<i64>()].map(|()| {
            place = self.after(place);
            self.bytes[place].load(Relaxed)
        });
        self.delays.record(1, now - Time(i64::from_le_bytes(time)));
        self.after(place)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};

    use qsc_core::Span;

    use super::*;
    use crate::line::Value;

    #[derive(Default)]
    struct Wire {
        bytes: RefCell<Vec<u8>>,
        is_full: Cell<bool>,
    }

    impl Transmitter for Wire {
        fn put(&self, byte: u8) -> bool {
            self.bytes.borrow_mut().extend((!self.is_full.get()).then_some(byte));
            !self.is_full.get()
        }
    }

    fn outbox(lines: usize, longest: usize, ticks_per_byte: u32) -> Outbox {
        let bytes = Vec::from_iter((0..Outbox::size(lines, longest)).map(|_| AtomicU8::new(0)));
        Outbox::new(bytes.leak(), longest, ticks_per_byte, Box::leak(Box::new(Timing::new("a", Span(30)))))
    }

    #[test]
    fn lines_leave_whole_and_in_order_however_writer_and_uart_take_turns() {
        let (mut rng, outbox, wire) = (fastrand::Rng::with_seed(1), outbox(3, 26, 1), Wire::default());
        let (mut wanted, mut refused) = (String::new(), 0);
        for second in 0..5000 {
            let value = rng.i64(..) >> rng.u32(..64);
            if outbox.has_room() {
                outbox.write(Time(second * 1_000_000_000), false, |line| {
                    line.column(",", Value::Integer(value))
                });
                wanted += &format!("{second},{value}\n");
            } else {
                refused += 1;
            }
            for _ in 0..rng.u32(..40) {
                wire.is_full.set(rng.u32(..9) == 0);
                outbox.tick(&wire, || Time(0));
            }
        }
        wire.is_full.set(false);
        while outbox.tick(&wire, || Time(0)) {}
        assert!(refused > 50 && outbox.is_empty());
        assert_eq!(String::from_utf8(wire.bytes.take()).unwrap(), wanted);
    }

    #[test]
    fn it_holds_its_lines_and_a_delay_lasts_until_the_last_byte() {
        let (outbox, wire) = (outbox(2, 7, 3), Wire::default());
        for _ in 0..2 {
            outbox.write(Time(0), false, |line| line.column(",", Value::Bool(true)));
        }
        assert!(!outbox.has_room());
        let ticks = (1..).take_while(|&tick| outbox.tick(&wire, || Time(tick))).count();
        assert_eq!((ticks, outbox.delays.worst(), outbox.delays.late()), (42, Span(40), 1));
    }
}
