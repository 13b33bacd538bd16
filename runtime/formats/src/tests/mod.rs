//! The readers, on files in memory.

mod fuzz;
mod local;
mod messages;
mod objects;
mod pipes;
mod plain;
mod sounds;
mod spellings;
mod tables;

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use qsc_core::{Grid, Row, Span, State, Tape};

use crate::testing::{Mixed, NAMES, seeds};
use crate::text::TextFile;
use crate::time::seconds;
use crate::*;

type Pipe = (io::Cursor<Vec<u8>>, Option<fastrand::Rng>);

/// Gives its bytes in pieces of any size, and sometimes none, as a pipe does.
#[derive(Clone)]
struct Pieces(Arc<Mutex<Pipe>>);

impl Pieces {
    /// Without a seed, it gives all at once.
    fn new(bytes: &[u8], seed: Option<u64>) -> Self {
        Self(Mutex::new((io::Cursor::new(bytes.to_vec()), seed.map(fastrand::Rng::with_seed))).into())
    }

    fn input(&self) -> Input {
        Input::new(self.clone())
    }
}

impl ByteSource for Pieces {
    fn read(&mut self, buffer: &mut [u8], _timeout: Duration) -> io::Result<usize> {
        let (bytes, rng) = &mut *self.0.lock().unwrap();
        match rng.as_mut().map_or(buffer.len(), |rng| rng.usize(..80)) {
            0..4 => Err(io::ErrorKind::WouldBlock.into()),
            most => io::Read::read(bytes, &mut buffer[..if most < 40 { most / 4 } else { most }]),
        }
    }
}

const PLAIN: Dialect = Dialect::DETECTED;
const SECONDS: Timing = Timing::Column(Place::Header("t"), TimeUnit::Seconds);
const DATED: Timing = Timing::Column(Place::Header("t"), TimeUnit::DateTime);

/// Of the rows `T`, at 8 kHz.
fn request<T: Decode>(timing: Timing, columns: impl Iterator<Item = (&'static str, Place)>) -> Request {
    let columns = columns.enumerate().map(|(index, (name, place))| Wanted::of::<T>(index, name, place, true));
    Request {
        source: "log",
        columns: columns.collect(),
        timing,
        default_unit: TimeUnit::Seconds,
        dialect: Dialect::DETECTED,
        disorder: 0,
        grid: Grid::new(8000, 1),
        log: &(),
    }
}

fn placed(timing: Timing, places: &[Place], dialect: Dialect) -> &'static Request {
    let columns = NAMES.into_iter().zip(places.iter().copied());
    Box::leak(Box::new(Request { dialect, ..request::<Mixed>(timing, columns) }))
}

/// With the first `columns` of `Mixed`, by their names.
pub fn plan(timing: Timing, columns: usize, dialect: Dialect) -> &'static Request {
    placed(timing, &NAMES.map(Place::Header)[..columns], dialect)
}

fn spelled(plan: &Request, time: Option<qsc_core::Time>, row: &Mixed) -> String {
    let mut cells = Vec::new();
    row.encode(&mut cells);
    cells.truncate(plan.columns.len());
    time.iter().map(|time| seconds(Span(time.0))).chain(cells).collect::<Vec<_>>().join("|")
}

/// Each row as its cells between bars, each bad row as `bad: WHY`, and what ends the run as
/// `fatal: WHY`. `between` gets the file before each.
fn rows_of<F: Format>(plan: &'static Request, input: Input, between: &mut dyn FnMut(&mut F)) -> Vec<String> {
    let (mut rows, mut row) = (Vec::new(), Mixed::NULL);
    let mut file = match F::open(plan.clone(), input, "") {
        Ok(file) => file,
        Err(why) => return vec![format!("fatal: {why}")],
    };
    loop {
        between(&mut file);
        match file.next(&mut row, Span::ZERO) {
            Ok(Next::Row(time)) => rows.push(spelled(plan, time, &row)),
            Ok(Next::Marked(mark, _)) => rows.push(format!("{mark:?}")),
            Ok(Next::Wait | Next::Reached(_) | Next::Hole(_)) => {}
            Ok(Next::End) => return rows,
            Err(why) if file.has_passed_bad_row() => rows.push(format!("bad: {why}")),
            Err(why) => return [rows, vec![format!("fatal: {why}")]].concat(),
        }
    }
}

fn read(plan: &'static Request, text: impl AsRef<[u8]>) -> Vec<String> {
    rows_of::<TextFile>(plan, Pieces::new(text.as_ref(), None).input(), &mut |_| {})
}

/// A row is compared whole, and an error by its start and by the parts between `…`.
#[track_caller]
pub fn expect(rows: Vec<String>, wanted: &[&str]) {
    let fits = |(row, wanted): (&String, &&str)| match wanted.split_once('…') {
        Some((start, parts)) => row.starts_with(start) && parts.split('…').all(|part| row.contains(part)),
        None => row == wanted,
    };
    assert!(rows.len() == wanted.len() && rows.iter().zip(wanted).all(fits), "{rows:#?} is not {wanted:#?}");
}
