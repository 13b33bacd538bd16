//! Files that describe their own channels, in binary: Parquet, TDMS, MDF and MCAP.
//!
//! Each format implements [`ChannelFile`], and knows nothing of plans. Sources, `qsc init` and `qsc plot` read through that.

mod batches;
mod convert;
mod find;
#[cfg(any(feature = "mcap", feature = "mdf"))]
mod gather;
#[cfg(all(test, any(feature = "mcap", feature = "mdf")))]
pub(crate) mod listing;
#[cfg(feature = "mcap")]
pub mod mcap;
#[cfg(feature = "mdf")]
pub mod mdf;
#[cfg(feature = "parquet")]
pub mod parquet;
mod source;
#[cfg(any(feature = "mcap", feature = "mdf"))]
mod stored;
#[cfg(feature = "tdms")]
pub mod tdms;
#[cfg(test)]
mod tests;
mod times;

use std::fs::File;
use std::os::unix::fs::FileExt;

pub use batches::{Batch, Batches, Selection, Settled};
pub use find::{GroupChoice, Search, nearest};
pub use source::{ChannelSource, Selects};

use crate::FieldType;

/// A format, as [`FORMATS`] lists it.
pub struct FileFormat {
    /// The `kind` of its sources, which is also its feature.
    pub kind: &'static str,
    /// As in "it is no … file".
    pub title: &'static str,
    /// The key that chooses a [`Group`], and the word for one.
    pub group_key: &'static str,
    /// A file begins with one of these.
    pub marks: &'static [&'static [u8]],
    pub open: fn(File) -> Result<Box<dyn ChannelFile>, String>,
}

/// Those that this executable has.
pub const FORMATS: &[FileFormat] = &[
    #[cfg(feature = "mcap")]
    FileFormat {
        kind: "mcap",
        title: "MCAP",
        group_key: "topic",
        marks: &[mcap::record::MAGIC],
        open: boxed::<mcap::Mcap>,
    },
    #[cfg(feature = "mdf")]
    FileFormat {
        kind: "mdf",
        title: "MDF",
        group_key: "group",
        marks: &mdf::SIGNATURES,
        open: boxed::<mdf::Mdf>,
    },
    #[cfg(feature = "parquet")]
    FileFormat {
        kind: "parquet",
        title: "Parquet",
        group_key: "table",
        marks: &[b"PAR1\x15"],
        open: boxed::<parquet::Parquet>,
    },
    #[cfg(feature = "tdms")]
    FileFormat {
        kind: "tdms",
        title: "TDMS",
        group_key: "group",
        marks: &[b"TDSm"],
        open: boxed::<tdms::Tdms>,
    },
];

fn boxed<F: ChannelFile + 'static>(file: File) -> Result<Box<dyn ChannelFile>, String> {
    Ok(Box::new(F::open(file)?))
}

impl FileFormat {
    /// That of a regular file, by its first bytes.
    pub fn of(file: &File) -> Option<&'static Self> {
        let mut start = [0; 16];
        let length = file.read_at(&mut start, 0).ok()?;
        FORMATS.iter().find(|format| format.marks.iter().any(|mark| start[..length].starts_with(mark)))
    }

    /// Opens it on a descriptor of its own.
    pub fn read(&self, file: &File) -> Result<Box<dyn ChannelFile>, String> {
        (self.open)(file.try_clone().map_err(|error| format!("cannot be read: {error}"))?)
    }
}

/// Opens a regular file of any of the formats. `None` if it has none of them.
pub fn open(file: &File) -> Result<Option<Box<dyn ChannelFile>>, String> {
    FileFormat::of(file).map(|format| format.read(file)).transpose()
}

/// No column holds even half as many bytes, so a reader may cut a longer text here.
pub const LONGEST_TEXT: usize = 2048;

/// How many rows a reader gives at once, so that they stay in the cache however many channels they have.
pub fn batch_rows(channels: usize) -> usize {
    (65_536 / channels.max(1)).clamp(64, 4096)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Channel {
    /// As a column's `header` spells it.
    pub name: String,
    /// Empty if the file states none.
    pub unit: String,
    /// The narrowest type that holds each of its values, after the file's own scaling. Text has the length
    /// that the file states, or 0. The error says why it cannot be read, to complete "the channel …".
    pub kind: Result<FieldType, String>,
    /// Whether its integers are nanoseconds since 1970.
    pub is_date_time: bool,
}

/// Where the times of a group's rows come from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Clock {
    /// The file says nothing, though one of the channels may be a time.
    Unknown,
    /// Row n is `offset + n * increment` seconds after the group's `start`.
    Even { offset: f64, increment: f64 },
    /// Each row has its own, in [`Rows::times`].
    Stamped,
}

impl Clock {
    /// The nanoseconds after the group's `start` of row number `row`, if it is even.
    #[inline]
    pub fn time_of(self, row: u64) -> Option<i64> {
        let Self::Even { offset, increment } = self else { return None };
        Some(((offset * 1e9).round() as i64).saturating_add((row as f64 * (increment * 1e9)).round() as i64))
    }
}

/// Channels that share their times: a table, a TDMS group at one rate, an MDF channel group or an MCAP topic.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    /// Empty if the file has no name for it.
    pub name: String,
    /// The nanoseconds since 1970 from which its times count, if the file says.
    pub start: Option<i64>,
    pub clock: Clock,
    pub channels: Vec<Channel>,
}

/// The values of one channel in consecutive rows.
///
/// Numbers come as `Text` in a batch where an `f64` or an `i64` would lose digits of one. [`Self::number`] takes either.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// NaN stands for a missing value.
    Float(Vec<f64>),
    Integer(Vec<Option<i64>>),
    Bool(Vec<Option<bool>>),
    Text(Vec<Option<String>>),
}

/// Consecutive rows of a group.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rows {
    pub count: usize,
    /// Nanoseconds after the group's `start`, if its clock is [`Clock::Stamped`].
    pub times: Vec<i64>,
    /// One for each selected channel, in that order.
    pub columns: Vec<Values>,
}

/// Errors are messages that say where in the file the fault is. The caller adds the file's name.
pub trait ChannelFile: Send {
    /// Reads what the file says of itself. It reads by position, so the descriptor's offset stays.
    fn open(file: File) -> Result<Self, String>
    where
        Self: Sized;

    fn groups(&self) -> &[Group];

    /// Begins at the first row of that group, with those of its channels.
    fn select(&mut self, group: usize, channels: &[usize]) -> Result<(), String>;

    /// Passes up to so many rows right after `select`, as far as that is quicker than reading them. Returns how many.
    fn skip(&mut self, _rows: u64) -> Result<u64, String> {
        Ok(0)
    }

    /// Whether the date-times of a channel are as a clock showed them, in a zone that the file does not name.
    fn is_local(&self, _group: usize, _channel: usize) -> bool {
        false
    }

    /// At least one row, or `None` at the end. Its memory does not grow with the length of the file.
    fn next(&mut self) -> Result<Option<Rows>, String>;

    /// What the user should know and is no fault, such as that the file was cut short. Each is given once.
    fn take_notes(&mut self) -> Vec<String>;
}
