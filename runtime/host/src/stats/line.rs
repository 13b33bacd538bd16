//! A line of a source's file, or of one of its files.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

/// A counter keeps the number of the file above so many bits of the line, so later places are greater.
const BITS: u32 = 40;

pub struct Line {
    /// `None` unless the source reads a series.
    pub file: Option<&'static Path>,
    pub number: u64,
}

impl Line {
    #[cfg(feature = "series")]
    #[inline]
    pub fn pack(file: usize, line: u64) -> u64 {
        (file as u64) << BITS | line
    }

    #[inline]
    pub fn unpack(place: i64, files: &'static [PathBuf]) -> Self {
        match files.get((place >> BITS) as usize).filter(|_| cfg!(feature = "series")) {
            Some(file) => Self { file: Some(file), number: place as u64 % (1 << BITS) },
            None => Self { file: None, number: place as u64 },
        }
    }
}

impl Display for Line {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.file.filter(|_| cfg!(feature = "series")) {
            Some(file) => write!(formatter, "line {} of {}", self.number, file.display()),
            None => write!(formatter, "line {}", self.number),
        }
    }
}
