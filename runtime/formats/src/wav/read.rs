//! A WAV file as the rows of a source.

use qsc_core::{Grid, Kind, Span, State, Tape, Time, Tuple, pass};

use super::frames::{Encoding, Frames, SampleLayout, is_wav};
use crate::read::duration;
use crate::text::TextFile;
use crate::{
    Decode, Field, FieldReader, Format, Input, Log, Next, Place, Request, RowReader, TimeLimits, Wanted,
    counted,
};

/// A WAV file, or a text file that the command line put in its place.
pub enum Wav {
    /// With the place in a frame of each column's sample, and a name for the notes in the log.
    Sound(Box<Frames>, Vec<usize>, String, &'static dyn Log),
    Text(Box<TextFile>),
}

fn offsets(request: &Request, layout: SampleLayout) -> Result<Vec<usize>, String> {
    let SampleLayout { channels, frame_bytes, rate, .. } = layout;
    if Grid::new(rate, 1).from(request.grid.origin()) != request.grid {
        return Err(request.other_rate(&format!("{rate} Hz")));
    }
    let has = counted(channels, "channel");
    let offset = |column: &Wanted| match column.place {
        Place::Channel(channel) if channel < channels => Ok(channel * (frame_bytes / channels)),
        _ => Err(format!("it has {has}, counted from 0; check `channel` of the column `{}`", column.name)),
    };
    request.columns.iter().map(offset).collect()
}

struct Sample(f64);

impl FieldReader for Sample {
    #[inline]
    fn read<F: Field>(&mut self, field: &mut F) {
        *field = F::from_sample(self.0);
    }
}

fn pass_sound(frames: &mut Frames, offsets: &mut Vec<usize>, tape: &mut Tape) {
    use Encoding::*;
    let Frames { input, shape, announced, read, .. } = frames;
    let encodings = [Unsigned8, Signed16, Signed24, Signed32, Float32, Float64, Signed24In32, Unaligned24];
    tape.choice(&mut shape.encoding, &encodings);
    pass!(tape, *input, shape.frame_bytes, *offsets, *announced, *read);
}

impl Wav {
    /// Sets the `row` of leading `slots`, a column at a time. Returns how many.
    #[inline(always)]
    fn decode<S, T: Decode>(&mut self, slots: &mut [S], row: impl Fn(&mut S) -> &mut T) -> usize {
        let Self::Sound(frames, offsets, ..) = self else { return 0 };
        let SampleLayout { encoding, frame_bytes, .. } = frames.shape;
        frames.batch(slots.len(), |bytes| {
            for (column, &offset) in offsets.iter().enumerate() {
                let all = slots.iter_mut().zip(bytes.chunks_exact(frame_bytes));
                let set = |slot: &mut S, sample| row(slot).decode(column, &mut Sample(sample));
                // The usual encoding has a loop of its own.
                match encoding {
                    usual @ Encoding::Signed16 => {
                        all.for_each(|(slot, frame)| set(slot, usual.sample(&frame[offset..][..2])))
                    }
                    other => all.for_each(|(slot, frame)| set(slot, other.sample(&frame[offset..]))),
                }
            }
        })
    }
}

impl State for Wav {
    fn pass(&mut self, tape: &mut Tape) {
        match self {
            Self::Sound(frames, offsets, ..) => {
                false.pass(tape);
                pass_sound(frames, offsets, tape);
            }
            Self::Text(text) => pass!(tape, true, **text),
        }
    }
}

impl Format for Wav {
    fn resume(request: Request, input: Input, tape: &mut Tape) -> Self {
        let mut is_text = false;
        is_text.pass(tape);
        if is_text {
            return Self::Text(Box::new(TextFile::resume(request, input, tape)));
        }
        let shape = SampleLayout { encoding: Encoding::Unsigned8, channels: 1, frame_bytes: 1, rate: 1 };
        let mut frames = Frames { input, shape, announced: None, read: 0, note: None, failure: None };
        let mut offsets = Vec::new();
        pass_sound(&mut frames, &mut offsets, tape);
        Self::Sound(frames.into(), offsets, request.source.into(), request.log)
    }

    fn open(request: Request, mut input: Input, name: &str) -> Result<Self, String> {
        if !is_wav(&mut input)? {
            let text = TextFile::open(request, input, name).map(|text| Self::Text(text.into()));
            return text.map_err(|why| format!("it is no WAV file, and as CSV: {why}"));
        }
        let frames = Frames::open(input)?;
        offsets(&request, frames.shape)
            .map(|offsets| Self::Sound(frames.into(), offsets, name.into(), request.log))
    }
}

impl RowReader for Wav {
    #[inline]
    fn next<T: Decode>(&mut self, row: &mut T, timeout: Span) -> Result<Next, String> {
        match self {
            Self::Sound(frames, offsets, name, log) => {
                let encoding = frames.shape.encoding;
                let item = frames.next(duration(timeout), |frame| {
                    for (column, &offset) in offsets.iter().enumerate() {
                        row.decode(column, &mut Sample(encoding.sample(&frame[offset..])));
                    }
                });
                if let Some(note) = frames.note.take() {
                    log.note(name, &note);
                }
                item
            }
            Self::Text(text) => text.next(row, timeout),
        }
    }

    #[inline]
    fn batch<T: Decode>(&mut self, slots: &mut [Tuple<T>], _: TimeLimits) -> usize {
        let count = self.decode(slots, |slot| &mut slot.row);
        slots[..count].iter_mut().for_each(|slot| (slot.time, slot.kind) = (Time::MIN, Kind::Data));
        count
    }

    #[inline]
    fn rows<T: Decode>(&mut self, rows: &mut [T]) -> usize {
        self.decode(rows, |row| row)
    }

    fn line(&self) -> u64 {
        match self {
            Self::Sound(frames, ..) => frames.read,
            Self::Text(text) => text.line(),
        }
    }

    fn is_recording(&self) -> bool {
        matches!(self, Self::Text(text) if text.is_recording())
    }

    fn has_passed_bad_row(&self) -> bool {
        matches!(self, Self::Text(text) if text.has_passed_bad_row())
    }
}
