//! Reading and writing files. Generated rows only list their fields; the formats are here.

mod csv;
mod field;
mod input;
pub mod json;
mod noise;
mod output;
pub mod timestamp;
mod wav;

use std::path::Path;

pub use csv::{Csv, Recording};
pub use field::Field;
pub use input::{FileId, Input};
pub use json::JsonLines;
pub use noise::Noise;
pub use output::{Output, Target, create_all, is_stream, unwritable};
pub use wav::Wav;

use super::{SinkPlan, SourcePlan};
use crate::{Row, Span, State, Tape, Time, Tuple};

/// A row that a source can read.
pub trait Decode: Row {
    /// Lets `reader` fill the field of column number `column`.
    fn decode(&mut self, column: usize, reader: &mut impl FieldReader);

    /// The row `fraction` of the way to `next`: continuous columns on a line, the others as they
    /// are between tuples. Only a source with `max_gap` needs it.
    fn between(&self, _next: &Self, _fraction: f64) -> Self {
        *self
    }
}

pub trait FieldReader {
    fn read<F: Field>(&mut self, field: &mut F);
}

/// A row that a sink can write.
pub trait Encode: Row {
    /// Gives `writer` each field, in the plan's order.
    fn encode(&self, writer: &mut impl FieldWriter);
}

pub trait FieldWriter {
    fn write<F: Field>(&mut self, field: F);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// With its time, if the file has times.
    Row(Option<Time>),
    /// A row of a recording that is more than a tuple.
    Marked(Mark, Time),
    /// A pipe has nothing yet.
    Wait,
    End,
}

/// What the last cell of a recording's row can say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// The source began here, ahead of its first tuple.
    Start,
    Gap,
    Bridged,
    /// The source stopped here.
    End,
    /// The same, but what would have come next is unknown.
    Broken,
}

/// A kind of file that sources read. Errors are messages that begin with the place.
pub trait Format: State + Send + Sized + 'static {
    /// Reads as far as the first row. `name` is the file's, for remarks on stderr.
    fn open<T: Decode>(plan: &'static SourcePlan, input: Input, name: &str) -> Result<Self, String>;
    /// Goes on where the executable before has saved it.
    fn resume(plan: &'static SourcePlan, input: Input, tape: &mut Tape) -> Self;
    /// Sets every field of `row`.
    fn next<T: Decode>(&mut self, row: &mut T, patience: Span) -> Result<Next, String>;
    /// Where the latest row began, from 1.
    fn line(&self) -> u64;
    fn is_recording(&self) -> bool {
        false
    }
}

/// A kind of file that sinks write.
pub trait Layout: 'static {
    fn header(plan: &SinkPlan, text: &mut Vec<u8>);
    fn row<T: Encode>(plan: &SinkPlan, tuple: &Tuple<T>, text: &mut Vec<u8>);
    /// For a layout that keeps where its stream began and ended.
    fn mark(_plan: &SinkPlan, _mark: Mark, _time: Time, _text: &mut Vec<u8>) {}
}

/// A path as messages name it, with `stream` for `-`.
pub fn display(path: &Path, stream: &str) -> String {
    if path.as_os_str() == "-" { stream.into() } else { path.display().to_string() }
}

/// Text from a file as messages quote it: short, and unable to steer a terminal.
fn quoted(text: &str) -> String {
    let shown = text.chars().take(60).map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c });
    format!("`{}{}`", shown.collect::<String>(), if text.chars().count() > 60 { "…" } else { "" })
}
