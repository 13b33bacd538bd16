//! A WAV file as the rows of a source.

use super::super::{ColumnPlan, Place, SourcePlan, say};
use super::read::counted;
use super::read::wav::{Encoding, Frames, Shape, is_wav};
use super::{Decode, Field, FieldReader, Format, Input, Next, TextFile, duration};
use crate::state::pass;
use crate::{Grid, Span, State, Tape};

/// A WAV file, or a text file that the command line put in its place.
pub enum Wav {
    /// With the place in a frame of each column's sample, and a name for remarks.
    Sound(Box<Frames>, Vec<usize>, String),
    Text(Box<TextFile>),
}

fn offsets(
    plan: &SourcePlan,
    Shape { channels, frame_bytes, rate, .. }: Shape,
) -> Result<Vec<usize>, String> {
    if Grid::new(rate, 1).from(plan.grid.origin()) != plan.grid {
        return Err(format!(
            "its rate is not that of the source `{}`; give that rate = \"{rate} Hz\"",
            plan.name
        ));
    }
    let offset = |column: &ColumnPlan| match column.place {
        Place::Channel(channel) if channel < channels => Ok(channel * (frame_bytes / channels)),
        _ => Err(format!(
            "it has {}, counted from 0; check `channel` of the column `{}`",
            counted(channels, "channel"),
            column.name
        )),
    };
    plan.columns.iter().map(offset).collect()
}

struct Sample(f64);

impl FieldReader for Sample {
    #[inline]
    fn read<F: Field>(&mut self, field: &mut F) {
        *field = F::from_sample(self.0);
    }
}

fn pass_sound(
    Frames { input, shape, announced, read, .. }: &mut Frames,
    offsets: &mut Vec<usize>,
    tape: &mut Tape,
) {
    use Encoding::*;
    tape.choice(
        &mut shape.encoding,
        &[Unsigned8, Signed16, Signed24, Signed32, Float32, Float64, Signed24In32, Unaligned24],
    );
    pass!(tape, *input, shape.frame_bytes, *offsets, *announced, *read);
}

impl State for Wav {
    fn pass(&mut self, tape: &mut Tape) {
        match self {
            Self::Sound(frames, offsets, _) => {
                false.pass(tape);
                pass_sound(frames, offsets, tape);
            }
            Self::Text(text) => pass!(tape, true, **text),
        }
    }
}

impl Format for Wav {
    fn resume<T: Decode>(plan: &'static SourcePlan, input: Input, tape: &mut Tape) -> Self {
        let mut is_text = false;
        is_text.pass(tape);
        if is_text {
            return Self::Text(Box::new(TextFile::resume::<T>(plan, input, tape)));
        }
        let shape = Shape { encoding: Encoding::Unsigned8, channels: 1, frame_bytes: 1, rate: 1 };
        let (mut frames, mut offsets) =
            (Frames { input, shape, announced: None, read: 0, note: None }, Vec::new());
        pass_sound(&mut frames, &mut offsets, tape);
        Self::Sound(frames.into(), offsets, plan.name.into())
    }

    fn open<T: Decode>(plan: &'static SourcePlan, mut input: Input, name: &str) -> Result<Self, String> {
        if !is_wav(&mut input)? {
            let text = TextFile::open::<T>(plan, input, name);
            return text
                .map(Box::new)
                .map(Self::Text)
                .map_err(|why| format!("it is no WAV file, and as CSV: {why}"));
        }
        let frames = Frames::open(input)?;
        offsets(plan, frames.shape).map(|offsets| Self::Sound(frames.into(), offsets, name.into()))
    }

    #[inline]
    fn next<T: Decode>(&mut self, row: &mut T, patience: Span) -> Result<Next, String> {
        match self {
            Self::Sound(frames, offsets, name) => {
                let encoding = frames.shape.encoding;
                let item = frames.next(duration(patience), |frame| {
                    for (column, &offset) in offsets.iter().enumerate() {
                        row.decode(column, &mut Sample(encoding.sample(&frame[offset..])));
                    }
                });
                if let Some(note) = frames.note.take() {
                    say(&format!("note: {name}: {note}"));
                }
                item.map(Next::from)
            }
            Self::Text(text) => text.next(row, patience),
        }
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
