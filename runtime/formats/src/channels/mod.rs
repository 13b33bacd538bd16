//! Files that describe their own channels, in binary: Parquet, TDMS, MDF and MCAP.
//!
//! Each format implements [`ChannelFile`], and knows nothing of plans. Sources, `qsc init` and `qsc plot` read through that.

#[cfg(any(feature = "mcap", feature = "mdf"))]
mod gather;
#[cfg(test)]
pub(crate) mod listing;
#[cfg(feature = "mcap")]
pub mod mcap;
#[cfg(feature = "mdf")]
pub mod mdf;
#[cfg(any(feature = "mcap", feature = "mdf"))]
mod stored;

use std::fs::File;

use crate::FieldType;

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

    /// At least one row, or `None` at the end. Its memory does not grow with the length of the file.
    fn next(&mut self) -> Result<Option<Rows>, String>;

    /// What the user should know and is no fault, such as that the file was cut short. Each is given once.
    fn take_notes(&mut self) -> Vec<String>;
}
