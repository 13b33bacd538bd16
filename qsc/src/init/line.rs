//! Where a row stands, in a file or in a series of them.

use std::fmt::{self, Display};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Line {
    /// `None` unless the file is one of a series.
    pub file: Option<&'static str>,
    pub number: u64,
}

/// It follows the word "line".
impl Display for Line {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.number)?;
        self.file.map_or(Ok(()), |file| write!(formatter, " of {file}"))
    }
}

/// A reader's message, with the `file` of a series that it is about.
pub fn about(file: Option<&str>, why: String) -> String {
    file.map_or_else(|| why.clone(), |file| format!("{file}: {why}"))
}
