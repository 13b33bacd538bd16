//! Reads tables and sounds as people have them, whatever the type of a row.
//!
//! `qsc` compiles this folder too, so that `qsc init` sees a file as an executable will. Nothing
//! here may therefore refer to the rest of the runtime, but for `zone`. Times are nanoseconds.

mod advice;
pub mod affixes;
pub mod dates;
pub mod decimal;
pub mod format;
pub mod header;
pub mod headings;
pub mod input;
pub mod iso;
pub mod json;
pub mod labview;
pub mod local;
pub mod notation;
pub mod numbers;
pub mod object;
pub mod quotes;
pub mod reader;
pub mod record;
pub mod recording;
pub mod records;
mod request;
pub mod spelling;
pub mod table;
pub mod value;
pub mod wav;

pub use request::{DateOrder, Dialect, Place, Request, TimeUnit, Timing, Wanted};

/// Why a row cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The rows after it may be sound.
    Row(String),
    /// The file cannot be read on, or has a form that the plan has to settle.
    File(String),
}

impl Fault {
    pub fn map(self, reword: impl FnOnce(String) -> String) -> Self {
        match self {
            Self::Row(why) => Self::Row(reword(why)),
            Self::File(why) => Self::File(reword(why)),
        }
    }

    pub fn message(self) -> String {
        let (Self::Row(why) | Self::File(why)) = self;
        why
    }
}

/// Takes the value of a column, by its number.
pub type Put<'a> = &'a mut dyn FnMut(usize, value::Datum);

/// Text from a file as messages quote it: short, and unable to steer a terminal.
pub fn quoted(text: &str) -> String {
    let shown = text.chars().take(60).map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c });
    format!("`{}{}`", shown.collect::<String>(), if text.chars().count() > 60 { "…" } else { "" })
}

/// "1 cell", or "2 cells".
pub fn counted(count: impl ToString, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
