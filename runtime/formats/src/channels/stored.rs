//! The bytes of a file by their position, and the compressed blocks among them.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

/// The most bytes of a record or of an unpacked block. Writers make blocks of 1 to 4 MiB.
pub const LARGEST: u64 = 256 << 20;
pub const TOO_LARGE: &str = "has more than 256 MiB, which is the most that is read at once";

/// A file as long as it was when it was opened, even while a logger adds to it.
#[derive(Clone)]
pub struct Stored {
    file: Arc<File>,
    pub length: u64,
}

fn unreadable(error: io::Error) -> String {
    format!("cannot be read: {error}")
}

impl Stored {
    pub fn new(file: File) -> Result<Self, String> {
        Ok(Self { length: file.metadata().map_err(unreadable)?.len(), file: Arc::new(file) })
    }

    /// Adds `count` bytes from `at` on, or as many as there are.
    pub fn append(&self, at: u64, count: u64, bytes: &mut Vec<u8>) -> Result<(), String> {
        let kept = bytes.len();
        bytes.resize(kept + count.min(self.length.saturating_sub(at)) as usize, 0);
        self.file.read_exact_at(&mut bytes[kept..], at).map_err(unreadable)
    }

    pub fn read(&self, at: u64, count: u64) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        self.append(at, count, &mut bytes).map(|()| bytes)
    }
}

/// The little-endian number of up to eight `bytes`.
#[inline]
pub fn number(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(&eight) => u64::from_le_bytes(eight),
        None => bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)),
    }
}

#[derive(Clone, Copy)]
pub enum Frames {
    Lz4,
    Zstd,
}

impl Frames {
    /// Adds what `packed` holds, up to `most` bytes. If it is damaged or cut short, what comes before that is added.
    pub fn unpack(self, packed: &[u8], most: u64, bytes: &mut Vec<u8>) -> io::Result<usize> {
        match self {
            Self::Lz4 => lz4_flex::frame::FrameDecoder::new(packed).take(most).read_to_end(bytes),
            Self::Zstd => zstd::Decoder::with_buffer(packed)?.take(most).read_to_end(bytes),
        }
    }
}
