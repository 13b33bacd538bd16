//! The targets of libFuzzer. Each takes any bytes, and panics where it finds a fault.

#![no_main]

mod archive;
mod channels;
#[cfg(feature = "compiler")]
mod compiler;
mod files;
mod messages;
mod requests;

use std::sync::LazyLock;

/// The one that `QSTREAM_FUZZ_TARGET` names.
static TARGET: LazyLock<fn(&[u8])> =
    LazyLock::new(|| match std::env::var("QSTREAM_FUZZ_TARGET").unwrap_or_default().as_str() {
        "csv" | "json" => files::text,
        "wav" => files::wav,
        "can" => files::can_log,
        "mcap" | "mdf" | "parquet" | "tdms" => channels::read,
        "tables" => files::python_table,
        "messages" => messages::rows,
        "modbus" => messages::modbus,
        "archive" => archive::read,
        "snapshot" => qsc_host::fuzzing::snapshot,
        "reader-state" => files::reader_state,
        "changes" => qsc_host::fuzzing::changes,
        #[cfg(feature = "compiler")]
        "plan" => compiler::plan,
        #[cfg(feature = "compiler")]
        "sql" => compiler::sql,
        #[cfg(feature = "compiler")]
        "dbc" => compiler::dbc,
        #[cfg(feature = "compiler")]
        "init" => qsc::fuzzing::init,
        other => panic!("there is no target `{other}`"),
    });

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
