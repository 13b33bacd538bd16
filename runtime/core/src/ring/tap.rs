//! Looks at a ring from an ordinary thread, which its writer and its readers know nothing of.
//!
//! A slot keeps its tuple until the writer comes round again. A tap copies slots as bytes, and then asks how far the
//! writer has come, as the reader of a sequence lock does. It keeps only what the writer cannot have touched. So a tap
//! costs a turn no time and no room, and a tap that is too slow misses tuples and says so.
#![allow(unsafe_code)]

use core::mem::{MaybeUninit, offset_of};
use core::sync::atomic::{AtomicBool, fence};

use super::Ring;
use super::run::Published;
use crate::atomic::AtomicUsize;
use crate::atomic::Ordering::{Acquire, Relaxed};
use crate::{Direction, Kind, Row, Tape, Ticks, Time, Tuple, pass};

/// The most bytes that are copied at once.
const CHUNK: usize = 32 << 10;
/// How often it looks for the end of a turn before it gives up.
const PATIENCE: usize = 1000;

pub struct Tap {
    head: &'static AtomicUsize,
    is_writing: &'static AtomicBool,
    run: &'static Published,
    slots: *const u8,
    rows: *const u8,
    capacity: usize,
    layout: &'static Layout,
}

// SAFETY: the pointers are into a static ring, and are only read.
unsafe impl Sync for Tap {}

/// Of a tuple: its size and that of its row, and where its fields are.
struct Layout {
    sizes: [usize; 2],
    offsets: [usize; 3],
    pass_row: unsafe fn(*mut u8, &mut Tape),
}

/// # Safety
/// `row` points to a `T` that nothing else refers to.
unsafe fn pass_row<T: Row>(row: *mut u8, tape: &mut Tape) {
    // SAFETY: as the caller has promised.
    unsafe { &mut *row.cast::<T>() }.pass(tape);
}

impl<T: Row, const N: usize, const READERS: usize, const ROWS: usize> Ring<T, N, READERS, ROWS> {
    pub const fn tap(&'static self) -> Tap {
        const { assert!(align_of::<Tuple<T>>() <= align_of::<u64>()) };
        Tap {
            head: &self.header.head,
            is_writing: &self.is_writing.0[0],
            run: &self.blocks.run,
            slots: self.slots.address(),
            rows: self.rows.address(),
            capacity: N,
            layout: const {
                &Layout {
                    sizes: [size_of::<Tuple<T>>(), size_of::<T>()],
                    offsets: [
                        offset_of!(Tuple<T>, time),
                        offset_of!(Tuple<T>, kind),
                        offset_of!(Tuple<T>, row),
                    ],
                    pass_row: pass_row::<T>,
                }
            },
        }
    }
}

/// How far one that looks has come.
#[derive(Clone, Copy, Default)]
pub struct Place {
    /// The number of the tuple that it is to see next.
    next: usize,
    /// How many runs of blocks had begun at its last look, and the first tuple and the instants of the latest.
    run: (usize, usize, [i64; Ticks::WORDS]),
}

/// What a look has come to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seen {
    /// The tuples that it has passed over, and then those that it has given.
    pub missed: usize,
    pub given: usize,
    /// Whether it has come up to the writer.
    pub is_all: bool,
}

impl Tap {
    /// Adds tuples from `place` on to `saved`, as a snapshot has them. It passes over all but the `latest` so many.
    /// It sees none while a turn is under way.
    ///
    /// # Safety
    /// Meanwhile the ring is written only between [`begin`](super::Writer::begin) and [`finish`](super::Writer::finish).
    pub unsafe fn look(&self, place: &mut Place, latest: usize, saved: &mut Vec<u8>) -> Seen {
        let Layout { sizes: [tuple_bytes, row_bytes], offsets: [time_at, kind_at, row_at], pass_row } =
            *self.layout;
        // A number that has wrapped would not tell its slot.
        let head = if usize::BITS < 64 { 0 } else { self.head.load(Acquire) };
        let runs = self.run.runs.load(Acquire);
        let [from, until, before] =
            [&self.run.from, &self.run.until, &self.run.before].map(|it| it.load(Relaxed));
        let run = (runs, from, self.run.ticks.each_ref().map(|word| word.load(Relaxed)));
        // The writer may scribble on the slot after its last.
        let oldest = |head: usize| (head + 1).saturating_sub(self.capacity);
        let mut first = place.next.max(oldest(head)).max(head.saturating_sub(latest));
        // Of the runs before the latest, it can only know the one that it has seen.
        first = first.max(if runs == place.run.0 + 1 {
            place.run.1
        } else if runs == place.run.0 {
            0
        } else {
            before
        });
        let (blocks, end) = match first {
            _ if first < before => (Some(place.run), before),
            _ if first < from => (None, from),
            _ if first < until => (Some(run), until),
            _ => (None, head),
        };
        let (source, size) =
            if blocks.is_some() { (self.rows, row_bytes) } else { (self.slots, tuple_bytes) };
        let slot = first % self.capacity;
        let count =
            end.min(head).saturating_sub(first).min(self.capacity - slot).min(CHUNK / size.max(1) + 1);
        let mut words = Vec::<MaybeUninit<u64>>::with_capacity(count * size / 8 + 1);
        let copy = words.as_mut_ptr().cast::<MaybeUninit<u8>>();
        for byte in 0..count * size {
            // SAFETY: `slot + count` is within the ring, which has rows if it has ever had a run, and `words` has room.
            // The writer may be at this byte, so it is read as a volatile, and is used only if the writer was not.
            unsafe {
                copy.add(byte).write(source.add(slot * size + byte).cast::<MaybeUninit<u8>>().read_volatile())
            };
        }
        fence(Acquire);
        // Once no turn is under way, the head tells all that was written during the copy.
        let is_over = (0..PATIENCE).any(|_| !self.is_writing.load(Acquire));
        if !is_over || self.run.runs.load(Relaxed) != runs {
            return Seen::default();
        }
        let torn = oldest(self.head.load(Acquire)).saturating_sub(first).min(count);
        for index in torn..count {
            // SAFETY: these bytes are an untouched copy of a published tuple or row, and are aligned as that was.
            unsafe {
                let start = copy.add(index * size).cast::<u8>();
                let (kind, time, row) = match blocks {
                    Some((_, from, ticks)) => (
                        Kind::Data,
                        Ticks::from_words(ticks).skipped((first + index - from) as i64).time(),
                        start,
                    ),
                    None => (
                        start.add(kind_at).cast::<Kind>().read(),
                        start.add(time_at).cast::<Time>().read(),
                        start.add(row_at),
                    ),
                };
                append(saved, 1 + tuple_bytes, &mut |tape| {
                    pass!(tape, { kind as u8 }, { time });
                    pass_row(row, tape);
                });
            }
        }
        let seen =
            Seen { missed: first + torn - place.next, given: count - torn, is_all: first + count >= head };
        place.next = first + count;
        if place.next >= before {
            place.run = run;
        }
        seen
    }
}

/// `room` is a guess.
fn append(saved: &mut Vec<u8>, mut room: usize, save: &mut dyn FnMut(&mut Tape)) {
    let start = saved.len();
    loop {
        saved.resize(start + room, 0);
        let mut tape = Tape::new(Direction::Save, &mut saved[start..], Time::MIN);
        save(&mut tape);
        let length = tape.finish().unwrap_or(0);
        if length <= core::mem::replace(&mut room, length) {
            return saved.truncate(start + length);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Grid;
    use crate::ring::{Pace, Reader, Writer};

    /// Each column of tuple n is n, at n milliseconds. Every tuple whose number 97 divides is a gap marker.
    type Wide = [f64; 3];

    struct Stream {
        writer: Writer<Wide>,
        reader: Reader<Wide>,
        next: i64,
    }

    fn stream() -> (Stream, Tap) {
        let ring: &'static Ring<Wide, 50, 1, 50> = Box::leak(Box::new(Ring::new()));
        let (writer, [reader]) = ring.split();
        (Stream { writer, reader: reader.taking_blocks(), next: 0 }, ring.tap())
    }

    impl Stream {
        fn turn(&mut self, tuples: usize) {
            self.writer.begin(Pace::Free);
            for number in self.next..self.next + tuples as i64 {
                let (mut ticks, row) = (Grid::new(1000, 1).ticks(number), [number as f64; 3]);
                if number % 97 == 0 {
                    assert!(self.writer.push(Tuple::gap(ticks.time())));
                } else if let Some(rows) = self.writer.vacant_rows(&ticks) {
                    rows[0] = row;
                    self.writer.commit_rows(&mut ticks, 1);
                } else {
                    assert!(self.writer.push(Tuple::new(ticks.time(), row)));
                }
            }
            // As a filter does with a tuple that it drops.
            self.writer.vacant().iter_mut().take(1).for_each(|slot| slot.row = [-1.0; 3]);
            self.writer.finish();
            self.reader.begin(Pace::Free);
            self.reader.discard();
            self.reader.finish();
            self.next += tuples as i64;
        }
    }

    /// Checks all that it sees, and returns how much it has missed and been given.
    fn catch_up(tap: &Tap, place: &mut Place, latest: usize) -> [usize; 2] {
        let mut total = [0; 2];
        loop {
            let (mut saved, before) = (Vec::new(), place.next);
            // SAFETY: `turn` writes between `begin` and `finish`.
            let Seen { missed, given, .. } = unsafe { tap.look(place, latest, &mut saved) };
            let mut tape = Tape::new(Direction::Load, &mut saved, Time::MIN);
            for number in (before + missed..).take(given) {
                let mut tuple = Tuple::<Wide>::NONE;
                pass!(&mut tape, tuple);
                assert_eq!((tuple.time, tuple.is_gap()), (Time(number as i64 * 1_000_000), number % 97 == 0));
                assert!(tuple.is_gap() || tuple.row == [number as f64; 3], "{number}: {tuple:?}");
            }
            tape.finish().unwrap();
            total = [total[0] + missed, total[1] + given];
            if missed + given == 0 {
                return total;
            }
        }
    }

    #[test]
    fn one_that_looks_after_each_turn_sees_every_tuple_and_every_row_of_a_block() {
        let ((mut stream, tap), mut place, mut rng) =
            (stream(), Place::default(), fastrand::Rng::with_seed(1));
        for _ in 0..2000 {
            let tuples = rng.usize(..50);
            stream.turn(tuples);
            assert_eq!(catch_up(&tap, &mut place, usize::MAX), [0, tuples]);
        }
        assert!(place.run.0 > 300);
    }

    #[test]
    fn one_that_comes_late_sees_the_latest_and_counts_the_rest() {
        let ((mut stream, tap), mut place, mut rng) =
            (stream(), Place::default(), fastrand::Rng::with_seed(2));
        for _ in 0..500 {
            let (before, latest) = (stream.next, rng.usize(1..60));
            (0..rng.usize(1..12)).for_each(|_| stream.turn(rng.usize(1..30)));
            let [missed, given] = catch_up(&tap, &mut place, latest);
            assert!((1..=latest).contains(&given) && missed + given == (stream.next - before) as usize);
        }
    }

    #[test]
    fn a_writer_that_overtakes_it_tears_no_tuple() {
        let ((mut stream, tap), mut place) = (stream(), Place::default());
        let writer = std::thread::spawn(move || (0..40_000).for_each(|turn| stream.turn(turn % 20)));
        while !writer.is_finished() {
            catch_up(&tap, &mut place, usize::MAX);
        }
        catch_up(&tap, &mut place, usize::MAX);
        assert_eq!(place.next, 380_000);
    }
}
