//! Each state that a kill or a full disk can leave is read back. The system test `formats` does so with other readers.

use std::cell::{Cell, RefCell};
use std::io::Seek;

use ::parquet::file::reader::SerializedFileReader;
use ::parquet::record::RowAccessor;
use qsc_core::{Direction, Row, Text};

use super::change::PAGE;
use super::*;
use crate::channels::mcap::record::{CHUNK, FOOTER, MAGIC, MESSAGE};
use crate::testing::{Mixed, NAMES, seeds};

/// Gives the times of the rows of a file, and panics unless that is whole.
type Read = fn(&[u8]) -> Vec<i64>;

fn parquet_times(bytes: &[u8]) -> Vec<i64> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    let rows = SerializedFileReader::new(file).unwrap().into_iter();
    rows.map(|row| row.unwrap().get_long(0).unwrap()).collect()
}

fn mcap_times(bytes: &[u8]) -> Vec<i64> {
    fn walk(mut records: &[u8], times: &mut Vec<i64>) -> bool {
        let long = |bytes: &[u8], at: usize| u64::from_le_bytes(bytes[at..][..8].try_into().unwrap());
        while !records.is_empty() {
            let (content, rest) = records[9..].split_at(long(records, 1) as usize);
            match records[0] {
                MESSAGE => times.push(long(content, 6) as i64),
                CHUNK => _ = walk(&zstd::decode_all(&content[44..]).unwrap(), times),
                FOOTER => return rest.starts_with(MAGIC),
                opcode => assert_ne!(opcode, 0),
            }
            records = rest;
        }
        false
    }
    let mut times = Vec::new();
    assert!(bytes.ends_with(MAGIC) && bytes[bytes.len() - Mcap::TRAILER] == FOOTER);
    assert!(walk(bytes.strip_prefix(MAGIC).unwrap(), &mut times));
    times
}

/// A file that shows each of its states, and whose calls fail within a range.
#[derive(Default)]
struct Watched {
    bytes: RefCell<Vec<u8>>,
    states: RefCell<Vec<Vec<u8>>>,
    calls: Cell<u64>,
    failing: Range<u64>,
}

impl Watched {
    fn change(&self, change: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        if self.failing.contains(&self.calls.replace(self.calls.get() + 1)) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        change(&mut self.bytes.borrow_mut());
        self.states.borrow_mut().push(self.bytes.borrow().clone());
        Ok(())
    }
}

impl Medium for Watched {
    fn write_at(&self, mut rest: &[u8], mut at: u64) -> io::Result<()> {
        while let Some(part @ [_, ..]) = rest.split_off(..rest.len().min((PAGE - at % PAGE) as usize)) {
            self.change(|bytes| {
                bytes.resize(bytes.len().max(at as usize + part.len()), 0);
                bytes[at as usize..][..part.len()].copy_from_slice(part);
            })?;
            at += part.len() as u64;
        }
        Ok(())
    }

    fn cut(&self, length: u64) -> io::Result<()> {
        self.change(|bytes| bytes.truncate(length as usize))
    }
}

fn writer<C: Container>() -> Grouped<C> {
    let schema = Schema { epoch: Epoch::Relative, columns: &NAMES };
    let writer = Grouped::new(Table::of::<Mixed>("out", schema, &["N", "", "", ""]));
    Grouped { full: 6000, most_small: 3, can_seek: true, ..writer }
}

fn spell<C: Container>(writer: &Grouped<C>, times: Range<i64>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for time in times {
        let x = fastrand::Rng::with_seed(time as u64).f64();
        let row = Mixed { x, n: Some(time as i32), ok: Some(x < 0.5), tag: Text::literal("é\"") };
        writer.row(&Tuple::new(Time(time), if time % 7 == 3 { Mixed::NULL } else { row }), &mut bytes);
    }
    bytes
}

fn survives<C: Container>(read: Read) {
    for seed in seeds(40) {
        let (mut rng, mut writer) = (fastrand::Rng::with_seed(seed), writer::<C>());
        let first = if seed % 2 == 0 { rng.u64(1..60) } else { u64::MAX - 2 };
        let file = Watched { failing: first..first + rng.u64(1..3), ..Watched::default() };
        let mut kept = Vec::new();
        for turn in 0..8 {
            let most = if rng.bool() { 5 } else { 120 };
            let times = turn * 1000..turn * 1000 + rng.i64(0..most);
            let result = writer.update(&file, &spell(&writer, times.clone()), turn == 4 || turn == 7);
            let added = Vec::from_iter(kept.iter().copied().chain(times));
            for state in file.states.take() {
                let found = read(&state);
                assert!(found == kept || found == added, "seed {seed}, turn {turn}");
            }
            kept = if result.is_ok() { added } else { kept };
            assert_eq!(read(&file.bytes.borrow()), kept, "seed {seed}, turn {turn}");
            if writer.is_closed {
                assert_eq!(writer.size_with(0), None);
                break;
            }
        }
    }
}

#[test]
fn a_file_is_whole_after_each_page_and_each_failure() {
    survives::<Parquet>(parquet_times);
    survives::<Mcap>(mcap_times);
}

#[test]
fn a_switch_and_a_trailer_lie_in_one_page_wherever_a_group_ends() {
    let writer = writer::<Mcap>();
    let chunk = writer.container.encode(&spell(&writer, 0..1)).unwrap();
    for least in 0..PAGE {
        let make = |at| writer.container.place(&chunk, at).map(|placed| placed.bytes);
        let (at, copy) = change::place_copy(least, Mcap::TRAILER, make).unwrap();
        let page = |at: u64| at / PAGE;
        let end = at + copy.len() as u64;
        assert_eq!(page(end - Mcap::TRAILER as u64), page(end - 1));
        assert_eq!(page(end), page(end + change::SWITCH as u64 - 1));
    }
}

fn handed_over<C: Container>(mut old: Grouped<C>, file: &File) -> Grouped<C> {
    let (mut bytes, mut new) = (vec![0; 1 << 16], writer());
    let mut tape = Tape::new(Direction::Save, &mut bytes, Time::MIN);
    old.pass(&mut tape);
    let length = tape.finish().unwrap();
    let mut tape = Tape::new(Direction::Load, &mut bytes[..length], Time::MIN);
    new.begin(file, old.can_seek);
    new.pass(&mut tape);
    tape.finish().map(|_| new).unwrap()
}

/// With a store and a hand-over after one in so many rows.
fn written<C: Container>(rows: i64, one_in: u32, can_seek: bool) -> Vec<u8> {
    let (mut file, mut writer) = (tempfile::tempfile().unwrap(), writer::<C>());
    let (mut rng, mut waiting) = (fastrand::Rng::with_seed(1), Vec::new());
    writer.begin(&file, can_seek);
    for time in 0..rows {
        waiting.extend(spell(&writer, time..time + 1));
        if writer.fills_group(waiting.len()) || rng.u32(..one_in) == 0 {
            writer.store(&file, &std::mem::take(&mut waiting), false).unwrap();
            writer = handed_over(writer, &file);
        }
    }
    let (most, mut bytes) = (writer.size_with(waiting.len()).unwrap(), Vec::new());
    writer.store(&file, &waiting, true).and_then(|()| writer.store(&file, &[], true)).unwrap();
    file.rewind().and_then(|()| io::Read::read_to_end(&mut file, &mut bytes)).unwrap();
    assert!(bytes.len() as u64 <= most || !can_seek, "{} bytes of {rows} rows, not {most}", bytes.len());
    bytes
}

fn is_the_same<C: Container>(read: Read) {
    for rows in [0, 1, 2, 200, 4000] {
        let at_once = written::<C>(rows, u32::MAX, true);
        assert_eq!(read(&at_once), Vec::from_iter(0..rows));
        assert!(written::<C>(rows, 20, true) == at_once, "{rows} rows");
        assert_eq!(read(&written::<C>(rows, 20, false)), Vec::from_iter(0..rows));
    }
}

#[test]
fn a_complete_file_does_not_depend_on_when_rows_came_or_on_hand_overs() {
    is_the_same::<Parquet>(parquet_times);
    is_the_same::<Mcap>(mcap_times);
}

#[test]
fn a_file_takes_no_more_once_its_index_is_long() {
    let mut writer = writer::<Parquet>();
    assert!(writer.size_with(0).is_some());
    writer.settled.index = LONGEST_INDEX;
    assert_eq!(writer.size_with(0), None);
}
