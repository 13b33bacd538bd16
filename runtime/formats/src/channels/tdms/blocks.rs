//! A file through a cache of its blocks, since its channels are read side by side, each in small pieces.

use std::fs::File;
use std::os::unix::fs::FileExt;

const BLOCK: u64 = 16 << 10;
const SLOTS: u64 = 128;
/// Each block has so much of the next, so that no value lies in two.
pub const WIDEST: usize = 16;

pub struct Blocks {
    file: File,
    /// As it was opened. A logger may add to it meanwhile.
    pub length: u64,
    /// Each with its number.
    slots: Vec<(u64, Vec<u8>)>,
}

fn unreadable(error: std::io::Error) -> String {
    format!("cannot be read: {error}")
}

impl Blocks {
    pub fn new(file: File) -> Result<Self, String> {
        let length = file.metadata().map_err(unreadable)?.len();
        Ok(Self { file, length, slots: vec![(u64::MAX, Vec::new()); SLOTS as usize] })
    }

    /// The bytes from `position` on: at least [`WIDEST`], unless the file ends.
    #[inline]
    pub fn at(&mut self, position: u64) -> Result<&[u8], String> {
        let number = position / BLOCK;
        let (held, bytes) = &mut self.slots[(number % SLOTS) as usize];
        if *held != number {
            *held = u64::MAX;
            bytes.resize(self.length.saturating_sub(number * BLOCK).min(BLOCK + WIDEST as u64) as usize, 0);
            self.file.read_exact_at(bytes, number * BLOCK).map_err(unreadable)?;
            *held = number;
        }
        Ok(bytes.get((position % BLOCK) as usize..).unwrap_or_default())
    }

    /// Fewer where the file ends.
    pub fn read(&mut self, position: u64, length: usize) -> Result<Vec<u8>, String> {
        let mut all = Vec::new();
        while all.len() < length
            && let more @ [_, ..] = self.at(position + all.len() as u64)?
        {
            all.extend_from_slice(&more[..more.len().min(length - all.len())]);
        }
        Ok(all)
    }

    pub fn is_zero_from(&mut self, mut position: u64) -> Result<bool, String> {
        while let bytes @ [_, ..] = self.at(position)? {
            if bytes.iter().any(|&byte| byte != 0) {
                return Ok(false);
            }
            position += bytes.len() as u64;
        }
        Ok(true)
    }
}
