//! WAV and RF64: integers of 8 to 32 bits and floats, scaled to ±1.

use std::time::Duration;

use crate::{Input, Next};

const CUT_SHORT: &str = "it ends before its samples begin";
const NOT_PCM: &str = "is not PCM or float; save it as one";
const OVERFULL: &str = "its header gives a sample 24 bits in 4 bytes, and the samples do not show which three those are; save it anew";
/// Sizes that writers give when they cannot go back to say: FFmpeg, SoX, `arecord` and others.
const UNKNOWN_SIZES: [u64; 5] = [0xffff_ffff, 0x7fff_ffff, 0x7fff_f000, 0x7fff_0000, 0x8000_0000];

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Unsigned8,
    Signed16,
    Signed24,
    Signed32,
    Float32,
    Float64,
    /// In the lower three of four bytes, as ALSA has it.
    Signed24In32,
    /// In either three of four bytes: a pipe has given only silence so far.
    Unaligned24,
}

impl Encoding {
    #[inline]
    pub fn sample(self, bytes: &[u8]) -> f64 {
        let whole = |bytes: [u8; 4]| f64::from(i32::from_le_bytes(bytes)) / 2_147_483_648.0;
        match (self, bytes) {
            (Self::Unsigned8, &[a, ..]) => whole([0, 0, 0, a ^ 0x80]),
            (Self::Signed16, &[a, b, ..]) => whole([0, 0, a, b]),
            (Self::Signed24 | Self::Signed24In32, &[a, b, c, ..]) => whole([0, a, b, c]),
            (Self::Unaligned24, _) => 0.0,
            (Self::Signed32, &[a, b, c, d, ..]) => whole([a, b, c, d]),
            (Self::Float32, &[a, b, c, d, ..]) => f32::from_le_bytes([a, b, c, d]).into(),
            (_, bytes) => bytes.first_chunk().map_or(f64::NAN, |&bytes| f64::from_le_bytes(bytes)),
        }
    }
}

#[derive(Clone, Copy)]
pub struct SampleLayout {
    pub encoding: Encoding,
    pub channels: usize,
    pub frame_bytes: usize,
    /// Frames in a second.
    pub rate: u64,
}

fn number(bytes: &[u8], at: usize, width: usize) -> Option<u64> {
    Some(bytes.get(at..at + width)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

impl SampleLayout {
    fn of(chunk: &[u8]) -> Result<Self, String> {
        const EXTENSIBLE: u64 = 0xfffe;
        let number = |at, width| number(chunk, at, width).ok_or("its `fmt` chunk is too short");
        let tag = if number(0, 2)? == EXTENSIBLE { number(24, 2)? } else { number(0, 2)? };
        let (channels, rate, frame_bytes) = (number(2, 2)? as usize, number(4, 4)?, number(12, 2)? as usize);
        let width =
            frame_bytes.checked_div(channels).filter(|width| width * channels == frame_bytes).unwrap_or(0);
        let encoding = match (tag, width) {
            (1, 1) => Encoding::Unsigned8,
            (1, 2) => Encoding::Signed16,
            (1, 3) => Encoding::Signed24,
            (1, 4) => Encoding::Signed32,
            (3, 4) => Encoding::Float32,
            (3, 8) => Encoding::Float64,
            _ => return Err(format!("its format ({tag}, {width} bytes a sample) {NOT_PCM}")),
        };
        let bits = number(14, 2)?;
        let is_padded = encoding == Encoding::Signed32 && bits == 24;
        let encoding = if is_padded { Encoding::Signed24In32 } else { encoding };
        if bits.div_ceil(8) != width as u64 && !is_padded {
            return Err(format!(
                "its header gives a sample both {bits} bits and {width} bytes; save it anew"
            ));
        }
        if !(1..=1_000_000_000).contains(&rate) {
            return Err(format!("its rate of {rate} Hz is not between 1 Hz and 1 GHz"));
        }
        Ok(Self { encoding, channels, frame_bytes, rate })
    }
}

pub struct Frames {
    pub input: Input,
    pub shape: SampleLayout,
    /// Frames that the header announces. `None` from a writer that could not go back to say.
    pub announced: Option<u64>,
    pub read: u64,
    /// Where the samples and the header disagree, for the caller to take.
    pub note: Option<String>,
    /// Of a read for a batch, until `next` reports it.
    pub failure: Option<String>,
}

pub fn is_wav(input: &mut Input) -> Result<bool, String> {
    input.await_bytes(12)?;
    match input.bytes().first_chunk::<12>().map(|head| (&head[..4], &head[8..])) {
        Some((b"RIFF" | b"RF64" | b"BW64", b"WAVE")) => Ok(true),
        Some((b"RIFX", b"WAVE")) => Err("it is a big-endian WAV file; save it as an ordinary one".into()),
        _ => Ok(false),
    }
}

/// Whether the highest of four bytes only pads a sample in the others.
fn is_padding(byte: u8) -> bool {
    byte == 0 || byte == 0xff
}

/// Which three of their four bytes samples of 24 bits fill, by the first that are not silent. It does not
/// wait for a pipe.
fn alignment(input: &mut Input, size: Option<u64>) -> Result<Encoding, String> {
    let most = size.unwrap_or(u64::MAX).min(1 << 20) as usize;
    let (mut at, mut heard, mut is_low, mut is_high, mut has_paused) = (0, 0, false, false, false);
    while at + 4 <= most && heard < 256 && !has_paused {
        match input.bytes().get(at..at + 4) {
            Some(sample) => {
                (is_low, is_high) = (is_low || sample[0] != 0, is_high || !is_padding(sample[3]));
                (at, heard) = (at + 4, heard + usize::from(sample != [0; 4]));
            }
            None if input.exhausted => break,
            None => has_paused = !input.fill(Duration::ZERO)?,
        }
    }
    match (is_low, is_high) {
        (true, true) => Err(OVERFULL.into()),
        (false, false) if has_paused => Ok(Encoding::Unaligned24),
        (false, _) if heard > 0 => Ok(Encoding::Signed32),
        _ => Ok(Encoding::Signed24In32),
    }
}

/// Whether what follows the samples is a further chunk or a tag, rather than more of them.
fn is_trailer(bytes: &[u8]) -> bool {
    let is_chunk = |bytes: &[u8]| {
        let is_name =
            |name: &[u8]| name.iter().all(|&byte| byte.is_ascii_alphanumeric() || b" _".contains(&byte));
        number(bytes, 4, 4).is_none_or(|size| size < 1 << 28 && is_name(&bytes[..4]))
    };
    let begins =
        |bytes: &[u8]| is_chunk(bytes) || [b"ID3", b"TAG", b"APE"].iter().any(|tag| bytes.starts_with(*tag));
    // A chunk of an odd size is padded.
    begins(bytes) || bytes[0] == 0 && begins(&bytes[1..])
}

impl Frames {
    /// Goes on after the frames of the header, if the recorder did not bring that up to date.
    #[cold]
    fn look_beyond(&mut self, timeout: Duration) -> Result<Option<Next>, String> {
        let reach = self.shape.frame_bytes + 9;
        while self.input.bytes().len() < reach && !self.input.exhausted {
            if !self.input.fill(timeout)? {
                return Ok(Some(Next::Wait));
            }
        }
        let bytes = &self.input.bytes()[..reach.min(self.input.bytes().len())];
        // A size can end within a frame.
        if is_trailer(bytes) || bytes.windows(4).any(|name| name == b"LIST") {
            return Ok(Some(Next::End));
        }
        self.note =
            Some(format!("its header gives only {} frames, but more follow, which are read too", self.read));
        self.announced = None;
        Ok(None)
    }

    /// Reads the chunks of what `is_wav` has accepted, up to the samples.
    pub fn open(mut input: Input) -> Result<Self, String> {
        let whole = number(input.bytes(), 4, 4).ok_or(CUT_SHORT)?;
        let (mut shape, mut long_size, mut passed) = (None, None, 4);
        input.consume(12);
        loop {
            input.await_bytes(8)?;
            let size = number(input.bytes(), 4, 4).ok_or(CUT_SHORT)?;
            let name = input.bytes()[..4].to_vec();
            input.consume(8);
            passed += 8;
            if name == b"data" {
                let mut shape: SampleLayout = shape.ok_or("it has no `fmt` chunk before its samples")?;
                let frame = shape.frame_bytes as u64;
                let is_like = |unknown: &u64| size == *unknown || size == unknown / frame * frame;
                let is_unknown = match size {
                    0 => whole <= passed + 8 || UNKNOWN_SIZES.contains(&whole),
                    _ => UNKNOWN_SIZES.iter().any(is_like),
                };
                let size = if is_unknown { long_size.filter(|&size| size > 0) } else { Some(size) };
                if shape.encoding == Encoding::Signed24In32 {
                    shape.encoding = alignment(&mut input, size)?;
                }
                let announced = size.map(|size| size / frame);
                return Ok(Self { input, shape, announced, read: 0, note: None, failure: None });
            }
            let needed = size.min(40) as usize;
            input.await_bytes(needed)?;
            let start = input.bytes().get(..needed).ok_or(CUT_SHORT)?;
            match &name[..] {
                b"fmt " => shape = Some(SampleLayout::of(start)?),
                b"ds64" => long_size = number(start, 8, 8),
                _ => {}
            }
            // Chunks are padded to an even size, but some writers forget that.
            let mut left = size as usize;
            while left > 0 && input.await_bytes(1)? {
                let count = left.min(input.bytes().len());
                input.consume(count);
                left -= count;
            }
            input.await_bytes(4)?;
            let is_unpadded =
                matches!(input.bytes().first_chunk(), Some(b"fmt " | b"data" | b"LIST" | b"fact"));
            let padding = if is_unpadded { 0 } else { input.bytes().len().min(size as usize % 2) };
            input.consume(padding);
            passed += size + padding as u64;
        }
    }

    /// Gives `take` the bytes of up to `most` frames that are at hand and need no check. Returns how many.
    #[inline]
    pub fn batch(&mut self, most: usize, take: impl FnOnce(&[u8])) -> usize {
        let SampleLayout { encoding, frame_bytes, .. } = self.shape;
        let most = self.announced.map_or(most, |all| (all - self.read).min(most as u64) as usize);
        if most == 0
            || self.failure.is_some()
            || matches!(encoding, Encoding::Signed24In32 | Encoding::Unaligned24)
        {
            return 0;
        } else if self.input.bytes().len() < frame_bytes && !self.input.exhausted {
            self.failure = self.input.fill(Duration::ZERO).err();
        }
        let count = most.min(self.input.bytes().len() / frame_bytes);
        take(&self.input.bytes()[..count * frame_bytes]);
        self.input.consume(count * frame_bytes);
        self.read += count as u64;
        count
    }

    /// Gives `take` the bytes from the next frame on.
    #[inline]
    pub fn next(&mut self, timeout: Duration, take: impl FnOnce(&[u8])) -> Result<Next, String> {
        self.failure.take().map_or(Ok(()), Err)?;
        if self.announced == Some(self.read)
            && let Some(item) = self.look_beyond(timeout)?
        {
            return Ok(item);
        }
        while self.input.bytes().len() < self.shape.frame_bytes {
            if self.input.exhausted {
                if let Some(all) = self.announced.take() {
                    self.note = Some(format!("it is cut short after {} of its {all} frames", self.read));
                }
                return Ok(Next::End);
            }
            if !self.input.fill(timeout)? {
                return Ok(Next::Wait);
            }
        }
        let frame = &self.input.bytes()[..self.shape.frame_bytes];
        if self.shape.encoding == Encoding::Unaligned24 && frame.iter().any(|&byte| byte != 0) {
            let left = self.announced.map(|all| (all - self.read) * frame.len() as u64);
            self.shape.encoding = alignment(&mut self.input, left)?;
            if self.shape.encoding == Encoding::Unaligned24 {
                self.input.fill(timeout)?;
            }
            return Ok(Next::Wait);
        }
        if self.shape.encoding == Encoding::Signed24In32
            && !frame.iter().skip(3).step_by(4).copied().all(is_padding)
        {
            return Err(OVERFULL.into());
        }
        take(frame);
        self.input.consume(self.shape.frame_bytes);
        self.read += 1;
        Ok(Next::Row(None))
    }
}
