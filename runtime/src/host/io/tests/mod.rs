//! The readers, on files in memory.

mod fuzz;
mod local;
mod objects;
mod pipes;
mod plain;
mod sounds;
mod spellings;
mod tables;

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::read::input::Supply;
use super::{Decode, Encode, Field, FieldReader, FieldWriter, Format, Input, Next, TextFile, timestamp};
use crate::host::{ColumnPlan, Dialect, Epoch, Place, SourcePlan, Stamps, TimeUnit};
use crate::state::pass;
use crate::{Grid, Row, Span, State, Tape, Text};

/// The seeds of a property test. `QSTREAM_FUZZ=N` makes them N times as many.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("QSTREAM_FUZZ").map_or(1, |factor| factor.parse().unwrap())
}

/// A plan uses the first few of its columns.
#[derive(Clone, Copy)]
pub struct Mixed {
    pub x: f64,
    pub n: Option<i32>,
    pub ok: Option<bool>,
    pub tag: Text<8>,
}

impl Row for Mixed {
    const NULL: Self = Self { x: f64::NAN, n: None, ok: None, tag: Text::NULL };
}

impl State for Mixed {
    fn pass(&mut self, tape: &mut Tape) {
        pass!(tape, self.x, self.n, self.ok, self.tag);
    }
}

impl Decode for Mixed {
    fn decode(&mut self, column: usize, reader: &mut impl FieldReader) {
        match column {
            0 => reader.read(&mut self.x),
            1 => reader.read(&mut self.n),
            2 => reader.read(&mut self.ok),
            _ => reader.read(&mut self.tag),
        }
    }
}

impl Encode for Mixed {
    fn encode(&self, writer: &mut impl FieldWriter) {
        writer.write(self.x);
        writer.write(self.n);
        writer.write(self.ok);
        writer.write(self.tag);
    }
}

impl FieldWriter for Vec<String> {
    fn write<F: Field>(&mut self, field: F) {
        let mut text = Vec::new();
        if !field.is_null() {
            field.spell(&mut text);
        }
        self.push(String::from_utf8(text).unwrap());
    }
}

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

impl Supply for Pieces {
    fn read(&mut self, buffer: &mut [u8], _patience: Duration) -> io::Result<usize> {
        let (bytes, rng) = &mut *self.0.lock().unwrap();
        match rng.as_mut().map_or(buffer.len(), |rng| rng.usize(..80)) {
            0..4 => Err(io::ErrorKind::WouldBlock.into()),
            most => io::Read::read(bytes, &mut buffer[..if most < 40 { most / 4 } else { most }]),
        }
    }
}

pub const NAMES: [&str; 4] = ["x", "n", "ok", "tag"];
const SECONDS: Stamps = Stamps::Column(Place::Header("t"), TimeUnit::Seconds);
const DATED: Stamps = Stamps::Column(Place::Header("t"), TimeUnit::DateTime);

fn placed(stamps: Stamps, places: &[Place], dialect: Dialect) -> &'static SourcePlan {
    let columns = NAMES.iter().zip(places).map(|(name, &place)| ColumnPlan { name, place, is_read: true });
    Box::leak(Box::new(SourcePlan {
        name: "log",
        key: "",
        path: Some("log"),
        retain: None,
        scan: None,
        socket: None,
        grid: Grid::new(8000, 1),
        epoch: Epoch::Relative,
        stamps,
        columns: columns.collect::<Vec<_>>().leak(),
        dialect,
        scalings: &[],
        continuous: false,
        marks_gaps: false,
        has_timeout: false,
        least_spacing: Span(1),
        burst: 0,
        disorder: Span::ZERO,
        reorder_capacity: 0,
        max_gap: Span::ZERO,
        longest_leap: Span::FOREVER,
    }))
}

/// With the first `columns` of `Mixed`, by their names.
pub fn plan(stamps: Stamps, columns: usize, dialect: Dialect) -> &'static SourcePlan {
    placed(stamps, &NAMES.map(Place::Header)[..columns], dialect)
}

fn spelled(plan: &SourcePlan, time: Option<crate::Time>, row: &Mixed) -> String {
    let mut cells = Vec::new();
    row.encode(&mut cells);
    cells.truncate(plan.columns.len());
    time.iter().map(|time| timestamp::seconds(Span(time.0))).chain(cells).collect::<Vec<_>>().join("|")
}

/// Each row as its cells between bars, each bad row as `bad: WHY`, and what ends the run as
/// `fatal: WHY`. `between` gets the file before each.
fn rows_of<F: Format>(
    plan: &'static SourcePlan,
    input: Input,
    between: &mut dyn FnMut(&mut F),
) -> Vec<String> {
    let (mut rows, mut row) = (Vec::new(), Mixed::NULL);
    let mut file = match F::open::<Mixed>(plan, input, "") {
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

fn read(plan: &'static SourcePlan, text: impl AsRef<[u8]>) -> Vec<String> {
    rows_of::<TextFile>(plan, Pieces::new(text.as_ref(), None).input(), &mut |_| {})
}

/// A row is compared whole, and an error by its start and by the parts between `…`.
#[track_caller]
fn expect(rows: Vec<String>, wanted: &[&str]) {
    let fits = |(row, wanted): (&String, &&str)| match wanted.split_once('…') {
        Some((start, parts)) => row.starts_with(start) && parts.split('…').all(|part| row.contains(part)),
        None => row == wanted,
    };
    assert!(rows.len() == wanted.len() && rows.iter().zip(wanted).all(fits), "{rows:#?} is not {wanted:#?}");
}
