//! A file has to give the same rows and errors, whichever way it is read.

use std::io;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use qsc_core::{Direction, Row, Span, Tape, Time, Tuple};
use qsc_formats::can::{self, Filter, Frame, LogFile, Message};
use qsc_formats::tables::TableFile;
use qsc_formats::testing::Mixed;
use qsc_formats::text::TextFile;
use qsc_formats::wav::Wav;
use qsc_formats::{
    ByteSource, Datum, Decode, Dialect, Encode, Format, Input, Next, Place, Request, RowReader, TimeLimits,
    Timing,
};

use crate::requests;

/// A pipe that gives so many bytes at a time.
#[derive(Clone)]
struct Pipe(Arc<Mutex<io::Cursor<Vec<u8>>>>, usize);

impl Pipe {
    fn new(bytes: &[u8], piece: usize) -> Self {
        Self(Mutex::new(io::Cursor::new(bytes.to_vec())).into(), piece)
    }
}

impl ByteSource for Pipe {
    fn read(&mut self, buffer: &mut [u8], _timeout: Duration) -> io::Result<usize> {
        let length = buffer.len().min(self.1);
        io::Read::read(&mut *self.0.lock().unwrap(), &mut buffer[..length])
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// The whole file at once, with batches where it has them.
    Batches,
    /// In pieces, row by row, and with a hand-over after every few rows.
    Slowly,
}

struct Reading<F> {
    request: Request,
    pipe: Pipe,
    format: PhantomData<F>,
}

impl<F: Format> Reading<F> {
    fn resumed(&self, state: &mut [u8]) -> Option<F> {
        let mut tape = Tape::new(Direction::Load, state, Time::MIN);
        let file = F::resume(self.request.clone(), Input::new(self.pipe.clone()), &mut tape);
        tape.finish().ok().map(|_| file)
    }

    fn spelled(&self, time: Option<Time>, row: &Mixed) -> String {
        let mut cells: Vec<String> = Vec::new();
        row.encode(&mut cells);
        format!("{time:?} {:?}", &cells[..self.request.columns.len()])
    }

    /// Each row, mark and error that `file` has left.
    fn rest(&self, mut file: F, way: Way) -> Vec<String> {
        let (mut found, mut row, mut previous) = (Vec::new(), Mixed::NULL, None);
        loop {
            if let (Way::Batches, Some(previous)) = (way, &mut previous) {
                let mut slots = [Tuple::new(Time::MIN, Mixed::NULL); 16];
                let limits = TimeLimits { previous: *previous, longest_step: 1 << 50, end: Time::NEVER };
                let count = file.batch(&mut slots, limits);
                for Tuple { time, row, .. } in &slots[..count] {
                    found.push(self.spelled((*time != Time::MIN).then_some(*time), row));
                    *previous = *time;
                }
            } else if way == Way::Slowly && found.len() % 3 == 1 {
                file = self.resumed(&mut saved(&mut file)).expect("it loads the state that it has saved");
            }
            match file.next(&mut row, Span::ZERO) {
                Ok(Next::Row(time)) => {
                    previous = Some(time.unwrap_or(Time::MIN));
                    found.push(self.spelled(time, &row));
                }
                Ok(Next::Wait) => {}
                Ok(Next::End) => return found,
                Ok(other) => found.push(format!("{other:?}")),
                Err(why) if file.has_passed_bad_row() => found.push(why),
                Err(why) => return [found, vec![why]].concat(),
            }
        }
    }

    fn open(&self) -> Result<F, String> {
        F::open(self.request.clone(), Input::new(self.pipe.clone()), "")
    }
}

fn saved(file: &mut impl Format) -> Vec<u8> {
    let mut state = Vec::new();
    loop {
        let mut tape = Tape::new(Direction::Save, &mut state, Time::MIN);
        file.pass(&mut tape);
        match tape.finish().expect("any state can be saved") {
            length if length == state.len() => return state,
            length => state.resize(length, 0),
        }
    }
}

fn reading<F>(bytes: &[u8], request: &Request, way: Way) -> Reading<F> {
    let piece = if way == Way::Batches { usize::MAX } else { 7 + bytes.len() / 16 };
    Reading { request: request.clone(), pipe: Pipe::new(bytes, piece), format: PhantomData }
}

fn reads_alike<F: Format>(bytes: &[u8], request: &Request) {
    let [quickly, slowly] = [Way::Batches, Way::Slowly].map(|way| {
        let reading = reading::<F>(bytes, request, way);
        reading.open().map(|file| reading.rest(file, way))
    });
    assert_eq!(quickly, slowly);
}

pub fn text(input: &[u8]) {
    let (bytes, request) = requests::table(input);
    reads_alike::<TextFile>(bytes, &request);
}

pub fn wav(bytes: &[u8]) {
    reads_alike::<Wav>(bytes, &requests::of(&[Place::Channel(0)], Timing::Counted, Dialect::DETECTED));
}

pub fn python_table(input: &[u8]) {
    let (bytes, request) = requests::table(input);
    let mut file = TableFile::new(request, Input::new(Pipe::new(bytes, usize::MAX)));
    let mut slots = [Tuple::new(Time::MIN, Mixed::NULL); 2];
    let limits = TimeLimits { previous: Time::MIN, longest_step: u64::MAX, end: Time::NEVER };
    while file.next(&mut slots[0].row, Span::ZERO).map_or(file.has_passed_bad_row(), |next| next != Next::End)
    {
        file.batch(&mut slots, limits);
    }
}

/// A message with one signal, in its second byte.
struct Sample;

impl Message for Sample {
    const NAME: &str = "Sample";
    const FILTER: Filter = Filter { id: 0x100, mask: 0x100 };

    fn decode(frame: &Frame, row: &mut impl Decode) -> u8 {
        can::put(row, 0, Datum::Float(frame.data[1].into()));
        2
    }
}

pub fn can_log(bytes: &[u8]) {
    let request = requests::of(&[Place::Header("x")], Timing::Optional, Dialect::DETECTED);
    reads_alike::<LogFile<Sample>>(bytes, &request);
}

/// The first bytes say how to change the state of the reader of the file that follows them.
pub fn reader_state(input: &[u8]) {
    let Some((changes, input)) = input.split_first_chunk::<9>() else { return };
    let (bytes, request) = requests::table(input);
    let reading = reading::<LogFile<Sample>>(bytes, &request, Way::Batches);
    let Ok(mut file) = reading.open() else { return };
    let mut state = saved(&mut file);
    for &[low, high, byte] in changes.as_chunks().0 {
        if let Some(place) = state.get_mut(usize::from(u16::from_le_bytes([low, high]))) {
            *place = byte;
        }
    }
    if let Some(file) = reading.resumed(&mut state) {
        reading.rest(file, Way::Batches);
    }
}
