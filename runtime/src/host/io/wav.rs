//! Reading WAV: integers of 8 to 32 bits and floats, scaled to ±1.

use super::super::{Place, SourcePlan};
use super::{Csv, Decode, Field, FieldReader, Format, Input, Next};
use crate::state::pass;
use crate::{Grid, Span, State, Tape};

/// A WAV file, or a CSV file that the command line put in its place.
pub enum Wav {
    Frames(Frames),
    Text(Csv),
}

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Unsigned8,
    Signed16,
    Signed24,
    Signed32,
    Float32,
    Float64,
}

impl Encoding {
    #[inline]
    fn sample(self, bytes: &[u8]) -> f64 {
        let whole = |bytes: [u8; 4]| f64::from(i32::from_le_bytes(bytes)) / 2_147_483_648.0;
        match (self, bytes) {
            (Self::Unsigned8, &[a, ..]) => whole([0, 0, 0, a ^ 0x80]),
            (Self::Signed16, &[a, b, ..]) => whole([0, 0, a, b]),
            (Self::Signed24, &[a, b, c, ..]) => whole([0, a, b, c]),
            (Self::Signed32, &[a, b, c, d, ..]) => whole([a, b, c, d]),
            (Self::Float32, &[a, b, c, d, ..]) => f32::from_le_bytes([a, b, c, d]).into(),
            (_, bytes) => bytes.first_chunk().map_or(f64::NAN, |&bytes| f64::from_le_bytes(bytes)),
        }
    }
}

struct Layout {
    encoding: Encoding,
    frame_bytes: usize,
    /// For each column, where its sample lies in a frame.
    offsets: Vec<usize>,
}

pub struct Frames {
    input: Input,
    layout: Layout,
    /// Frames that the header announces. `None` from a writer that could not go back to say.
    announced: Option<u64>,
    read: u64,
}

fn layout(plan: &SourcePlan, chunk: &[u8]) -> Result<Layout, String> {
    let number = |at: usize, width: usize| {
        let bytes = chunk.get(at..at + width).ok_or("its `fmt` chunk is too short")?;
        Ok::<usize, &str>(bytes.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte)))
    };
    const EXTENSIBLE: usize = 0xfffe;
    let tag = if number(0, 2)? == EXTENSIBLE { number(24, 2)? } else { number(0, 2)? };
    let (channels, rate, frame_bytes) = (number(2, 2)?, number(4, 4)?, number(12, 2)?);
    let width =
        frame_bytes.checked_div(channels).filter(|width| width * channels == frame_bytes).unwrap_or(0);
    let encoding = match (tag, width) {
        (1, 1) => Encoding::Unsigned8,
        (1, 2) => Encoding::Signed16,
        (1, 3) => Encoding::Signed24,
        (1, 4) => Encoding::Signed32,
        (3, 4) => Encoding::Float32,
        (3, 8) => Encoding::Float64,
        _ => {
            return Err(format!(
                "its format ({tag}, {width} bytes a sample) is not PCM or float; save it as one"
            ));
        }
    };
    if !(1..=1_000_000_000).contains(&rate) || Grid::new(rate as u64, 1).from(plan.grid.origin()) != plan.grid
    {
        return Err(format!(
            "its rate is not that of the source `{}`; give that rate = \"{rate} Hz\"",
            plan.name
        ));
    }
    let offset = |column: &super::super::ColumnPlan| match column.place {
        Place::Channel(channel) if channel < channels => Ok(channel * width),
        _ => Err(format!(
            "it has {channels} channel(s), counted from 0; check `channel` of the column `{}`",
            column.name
        )),
    };
    Ok(Layout { encoding, frame_bytes, offsets: plan.columns.iter().map(offset).collect::<Result<_, _>>()? })
}

impl Frames {
    /// Reads chunks up to the samples.
    fn open(plan: &SourcePlan, mut input: Input) -> Result<Self, String> {
        const CUT_SHORT: &str = "it ends before its samples begin";
        input.consume(12);
        let mut found = None;
        loop {
            input.await_bytes(8)?;
            let &[a, b, c, d, e, f, g, h, ..] = input.bytes() else { return Err(CUT_SHORT.into()) };
            let size = u32::from_le_bytes([e, f, g, h]);
            input.consume(8);
            match &[a, b, c, d] {
                b"data" => {
                    let layout: Layout = found.ok_or("it has no `fmt` chunk before its samples")?;
                    let announced =
                        (size != 0 && size != u32::MAX).then(|| u64::from(size) / layout.frame_bytes as u64);
                    return Ok(Self { input, layout, announced, read: 0 });
                }
                b"fmt " => {
                    let needed = size.min(40) as usize;
                    input.await_bytes(needed)?;
                    found = Some(layout(plan, input.bytes().get(..needed).ok_or(CUT_SHORT)?)?);
                }
                _ => {}
            }
            // Chunks are padded to an even size.
            let mut left = (size as usize).next_multiple_of(2);
            while left > 0 && input.await_bytes(1)? {
                let count = left.min(input.bytes().len());
                input.consume(count);
                left -= count;
            }
        }
    }

    #[inline]
    fn next<T: Decode>(&mut self, row: &mut T, patience: Span) -> Result<Next, String> {
        if self.announced == Some(self.read) {
            return Ok(Next::End);
        }
        while self.input.bytes().len() < self.layout.frame_bytes {
            if self.input.is_exhausted() {
                return match self.announced {
                    None => Ok(Next::End),
                    Some(all) => Err(format!("it is cut short after {} of its {all} frames", self.read)),
                };
            }
            if !self.input.fill(patience)? {
                return Ok(Next::Wait);
            }
        }
        for (column, &offset) in self.layout.offsets.iter().enumerate() {
            row.decode(column, &mut Sample(self.layout.encoding.sample(&self.input.bytes()[offset..])));
        }
        self.input.consume(self.layout.frame_bytes);
        self.read += 1;
        Ok(Next::Row(None))
    }
}

struct Sample(f64);

impl FieldReader for Sample {
    #[inline]
    fn read<F: Field>(&mut self, field: &mut F) {
        *field = F::from_sample(self.0);
    }
}

impl State for Frames {
    fn pass(&mut self, tape: &mut Tape) {
        use Encoding::*;
        tape.choice(&mut self.layout.encoding, &[Unsigned8, Signed16, Signed24, Signed32, Float32, Float64]);
        pass!(tape, self.input, self.layout.frame_bytes, self.layout.offsets, self.announced, self.read);
    }
}

impl State for Wav {
    fn pass(&mut self, tape: &mut Tape) {
        match self {
            Self::Frames(frames) => pass!(tape, false, *frames),
            Self::Text(csv) => pass!(tape, true, *csv),
        }
    }
}

impl Format for Wav {
    fn resume(plan: &'static SourcePlan, input: Input, tape: &mut Tape) -> Self {
        let mut is_text = false;
        is_text.pass(tape);
        if is_text {
            return Self::Text(Csv::resume(plan, input, tape));
        }
        let layout = Layout { encoding: Encoding::Unsigned8, frame_bytes: 1, offsets: Vec::new() };
        let mut frames = Frames { input, layout, announced: None, read: 0 };
        frames.pass(tape);
        Self::Frames(frames)
    }

    fn open<T: Decode>(plan: &'static SourcePlan, mut input: Input, name: &str) -> Result<Self, String> {
        input.await_bytes(12)?;
        match input.bytes() {
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..] => {
                Frames::open(plan, input).map(Self::Frames)
            }
            _ => Csv::open::<T>(plan, input, name)
                .map(Self::Text)
                .map_err(|why| format!("it is no WAV file, and as CSV: {why}")),
        }
    }

    #[inline]
    fn next<T: Decode>(&mut self, row: &mut T, patience: Span) -> Result<Next, String> {
        match self {
            Self::Frames(frames) => frames.next(row, patience),
            Self::Text(csv) => csv.next(row, patience),
        }
    }

    fn line(&self) -> u64 {
        match self {
            Self::Frames(frames) => frames.read,
            Self::Text(csv) => csv.line(),
        }
    }

    fn is_recording(&self) -> bool {
        matches!(self, Self::Text(csv) if csv.is_recording())
    }
}
