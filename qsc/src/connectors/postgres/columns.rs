//! The columns that a table cannot have.

use crate::connectors::prelude::*;
use crate::diagnostic::printable;

/// The server cuts a longer name short without an error.
pub const LONGEST_NAME: usize = 63;
/// Those that the runtime adds beside `time`, and those that every table has.
const OWN: [&str; 3] = ["time_ns", "qstream_run", "qstream_row"];
const SYSTEM: [&str; 6] = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];
const MOST_COLUMNS: usize = 1600 - 1 - OWN.len();
/// A row has to fit a page of 8 KiB, which leaves this beside its head, its bits for NULL and the sink's own columns.
const LONGEST_ROW: u64 = 8160 - 224 - 40;

/// Where a value of the type `ty` ends in a row, after so many `bytes`. Longer text is stored apart.
fn end_of(bytes: u64, ty: Type) -> u64 {
    let (size, alignment) = match ty {
        Type::Bool => (1, 1),
        Type::I16 => (2, 2),
        Type::I32 | Type::F32 => (4, 4),
        Type::I64 | Type::F64 => (8, 8),
        Type::Text(length) => (24.min(1 + length as u64), 1),
    };
    bytes.next_multiple_of(alignment) + size
}

/// Of the `sink`, which reads the stream `input`.
pub fn check(sink: &Node, input: &str) -> Result<()> {
    let columns = &sink.schema.0;
    for column in columns {
        let why = match &*column.name {
            name if OWN.contains(&name) => "the sink adds one of that name".into(),
            name if SYSTEM.contains(&name) => "PostgreSQL has one of that name in every table".into(),
            name if name.len() > LONGEST_NAME => format!("a name has {LONGEST_NAME} bytes at most"),
            name if name.contains(char::is_control) => "its name has a control character".into(),
            _ if column.unit.as_ref().is_some_and(|unit| unit.contains('\0')) => "its unit has a NUL".into(),
            _ => continue,
        };
        return Err(error!(
            &sink.at,
            "a table cannot have the column `{}` of `{input}`",
            printable(&column.name)
        )
        .note(why)
        .fix("change it, or give the sink a stream that has it under another name"));
    }
    let bytes = columns.iter().map(|column| column.ty).fold(0, end_of);
    if columns.len() > MOST_COLUMNS || bytes > LONGEST_ROW {
        return Err(error!(&sink.at, "the rows of `{input}` are too wide for a table")
            .note(format!(
                "they have {} columns in {bytes} bytes, and PostgreSQL has room for {MOST_COLUMNS} in {LONGEST_ROW}",
                columns.len()
            ))
            .fix("divide the columns among several sinks, each with a `select` and a table of its own"));
    }
    Ok(())
}
