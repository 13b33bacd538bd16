//! Writing WAV: a channel for each column, and a frame for each instant of the stream's clock.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use qsc_core::{Grid, Ticks, Time, Tuple};

use crate::{Encode, Field, FieldWriter, FileWriter};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SampleFormat {
    I16,
    I24,
    I32,
    F32,
    F64,
}

#[derive(Clone, Copy)]
pub struct WavFormat {
    pub hertz: u32,
    pub samples: SampleFormat,
    /// The value that is written as 1.
    pub full_scale: f64,
}

impl SampleFormat {
    fn bytes(self) -> usize {
        match self {
            Self::I16 => 2,
            Self::I24 => 3,
            Self::I32 | Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    /// Returns whether `value` was clipped. NaN stays NaN in a float, and is 0 in an integer.
    #[inline]
    fn push(self, value: f64, bytes: &mut Vec<u8>) -> bool {
        match self {
            Self::F64 => {
                bytes.extend_from_slice(&value.to_le_bytes());
                false
            }
            Self::F32 => {
                let is_clipped = value.is_finite() && (value as f32).is_infinite();
                let sample = if is_clipped { f32::MAX.copysign(value as f32) } else { value as f32 };
                bytes.extend_from_slice(&sample.to_le_bytes());
                is_clipped
            }
            Self::I16 | Self::I24 | Self::I32 => {
                let one = f64::from(1_u32 << (8 * self.bytes() - 1));
                let sample = (value * one).round_ties_even().clamp(-one, one - 1.0) as i32;
                bytes.extend_from_slice(&sample.to_le_bytes()[..self.bytes()]);
                value.abs() > 1.0
            }
        }
    }
}

struct Frame<'a> {
    format: WavFormat,
    clipped: u64,
    bytes: &'a mut Vec<u8>,
}

impl FieldWriter for Frame<'_> {
    #[inline]
    fn write<F: Field>(&mut self, field: F) {
        self.clipped +=
            u64::from(self.format.samples.push(field.to_sample() / self.format.full_scale, self.bytes));
    }
}

pub struct WavWriter {
    format: WavFormat,
    /// A frame of NULLs.
    filler: Vec<u8>,
    grid: Grid,
    /// The first instant and the bytes of a file, and the instant that is then due. It saves a division.
    due: (Time, u64, Ticks),
    /// The most bytes of a file.
    pub limit: u64,
}

impl WavWriter {
    pub fn new(format: WavFormat, channels: usize) -> Self {
        let (mut filler, grid) = (Vec::new(), Grid::new(format.hertz.into(), 1));
        (0..channels).for_each(|_| _ = format.samples.push(f64::NAN, &mut filler));
        Self { format, filler, grid, due: (Time::MIN, 0, grid.ticks(0)), limit: u32::MAX.into() }
    }
}

impl FileWriter for WavWriter {
    const NAME: &str = "WAV";
    const IS_CLOCKED: bool = true;

    /// The plain form, which more programs read than the extensible one. What is unknown is all ones.
    fn header(&self, body: Option<u64>, bytes: &mut Vec<u8>) {
        let (frame, width) = (self.filler.len(), self.format.samples.bytes());
        let is_float = matches!(self.format.samples, SampleFormat::F32 | SampleFormat::F64);
        let (tag, fmt_bytes, before_body) = if is_float { (3, 18_u32, 50) } else { (1, 16, 36) };
        let body = body.filter(|body| body + before_body < u32::MAX.into());
        let size = |of: &dyn Fn(u64) -> u64| body.map_or(u32::MAX, |body| of(body) as u32).to_le_bytes();
        let short = |number: usize| (number as u16).to_le_bytes();
        let mut push = |parts: &[&[u8]]| parts.iter().for_each(|part| bytes.extend_from_slice(part));
        push(&[b"RIFF", &size(&|body| before_body + body.next_multiple_of(2)), b"WAVE"]);
        push(&[b"fmt ", &fmt_bytes.to_le_bytes(), &short(tag), &short(frame / width)]);
        push(&[&self.format.hertz.to_le_bytes(), &(self.format.hertz * frame as u32).to_le_bytes()]);
        push(&[&short(frame), &short(8 * width)]);
        if is_float {
            push(&[&short(0), b"fact", &4_u32.to_le_bytes(), &size(&|body| body / frame as u64)]);
        }
        push(&[b"data", &size(&|body| body)]);
    }

    #[inline]
    fn row<T: Encode>(&self, tuple: &Tuple<T>, bytes: &mut Vec<u8>) -> u64 {
        let mut frame = Frame { format: self.format, clipped: 0, bytes };
        tuple.row.encode(&mut frame);
        frame.clipped
    }

    fn limit(&self) -> u64 {
        self.limit
    }

    fn filler(&self) -> &[u8] {
        &self.filler
    }

    /// A row goes in the frame that is nearest to its time, counted from the file's first row.
    #[inline]
    fn hole(&mut self, first: Time, body: u64, time: Time) -> Option<u64> {
        let (frame, (known_first, known_body, ticks)) = (self.filler.len() as u64, &mut self.due);
        let is_near = (time - ticks.take()).0.unsigned_abs() < self.grid.period().0 as u64 / 4;
        if is_near && (*known_first, *known_body) == (first, body) {
            *known_body += frame;
            return Some(0);
        }
        let index = self.grid.periods_in(time - first);
        let after = (index as u64 + 1).saturating_mul(frame);
        self.due = (first, after, self.grid.from(first).ticks(index + 1));
        (index as u64).checked_sub(body / frame)
    }

    fn seal(&self, file: &File, start: u64, body: u64) -> io::Result<()> {
        let (mut header, body) = (Vec::new(), body - body % self.filler.len() as u64);
        self.header(Some(body), &mut header);
        // A chunk has an even size. The next frame is written over this byte.
        let padding = &[0][..body as usize % 2];
        let padded = file.write_all_at(padding, start + header.len() as u64 + body);
        file.write_all_at(&header, start).and(padded)
    }
}
