//! Runs that end and begin while a reader looks at them.

use loom::sync::Arc;
use loom::thread;

use super::cursor::{Header, ReadCursor, Tail, WriteCursor};
use super::run::{Published, Unread, Written};
use crate::{Grid, Time};

const SLOTS: usize = 2;
/// The instant of each sample, between gap markers.
const STREAM: [Option<i64>; 4] = [Some(3), None, Some(7), Some(8)];
const GRID: Grid = Grid::new(1_000_000_000, 1);

struct Model {
    header: Header,
    tails: [Tail; 1],
    published: Published,
    /// Of each tuple, whether the writer has put it into a run. Loom does not see these.
    is_bare: [std::sync::atomic::AtomicBool; STREAM.len()],
}

fn write(model: &Model) {
    let (mut cursor, mut run) =
        (WriteCursor::new(&model.header, &model.tails, SLOTS), Written::new(&model.published));
    for (number, instant) in STREAM.into_iter().enumerate() {
        cursor.refresh();
        while cursor.free == 0 {
            thread::yield_now();
            cursor.refresh();
        }
        run.release(number + cursor.free - SLOTS);
        if let Some(ticks) =
            instant.map(|instant| GRID.ticks(instant)).filter(|ticks| run.admits(number, ticks))
        {
            run.extend(number, ticks, 1);
            model.is_bare[number].store(true, std::sync::atomic::Ordering::Relaxed);
        }
        cursor.commit(1);
        cursor.publish();
    }
}

/// Returns how many samples it found in runs.
fn read(model: &Model) -> usize {
    let (mut cursor, mut run) =
        (ReadCursor::new(&model.header, &model.tails[0], SLOTS), Unread::new(&model.published));
    let mut found = 0;
    while cursor.tail < STREAM.len() {
        thread::yield_now();
        cursor.refresh();
        run.refresh(cursor.tail);
        while cursor.unread > 0 {
            let (number, time) = (cursor.tail, run.ticks_at(cursor.tail).map(|(ticks, _)| ticks.time()));
            let is_bare = model.is_bare[number].load(std::sync::atomic::Ordering::Relaxed);
            assert_eq!(time, STREAM[number].filter(|_| is_bare).map(Time));
            assert_eq!(run.tuples_before(number) == 0, is_bare);
            found += usize::from(is_bare);
            cursor.consume(1);
        }
        cursor.release();
    }
    found
}

#[test]
fn a_reader_sees_each_sample_in_the_run_that_has_it() {
    static MOST: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(|| {
        let (head, progress, start, last, until, state) = Default::default();
        let header = Header { head, progress, start, last, until, state };
        let (runs, from, until, before, ticks) = Default::default();
        let (tails, published) = ([Tail(Default::default())], Published { runs, from, until, before, ticks });
        let model = Arc::new(Model { header, tails, published, is_bare: Default::default() });
        let shared = model.clone();
        let reader = thread::spawn(move || read(&shared));
        write(&model);
        MOST.fetch_max(reader.join().unwrap(), std::sync::atomic::Ordering::Relaxed);
    });
    assert_eq!(MOST.load(std::sync::atomic::Ordering::Relaxed), 3, "no second run ever began");
}
