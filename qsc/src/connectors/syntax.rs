//! A connector's line in the table of kinds, and what it is given to parse.

use std::sync::Arc;

use super::prelude::{Connector, SourceTraits};
use crate::diagnostic::{At, Diagnostic, Place, Result, error};
use crate::ir::{Origin, Query, SinkConnector};
use crate::operators::source::{SharedScan, Wanted};
use crate::plan::columns::cell;
use crate::plan::table::{Table, Value};
use crate::plan::{Cell, Companions, DataRate, Name, TimeColumn, Type};
use crate::units::{Rate, Span};

pub struct Kind {
    /// The value of `kind`.
    pub name: &'static str,
    pub source: Option<SourceSyntax>,
    pub sink: Option<SinkSyntax>,
    /// Its part of the schema for editors.
    pub schema: &'static str,
    /// Those beside `path` whose text may name parameters.
    pub keys_with_params: &'static [&'static str],
    /// The file that a source or sink names for the compiler to read.
    pub companion: for<'a> fn(&Table<'a>) -> Option<&'a str>,
    /// Set if a file gives its sources their columns, so that `columns` may be a list or be left out.
    pub catalog: Option<FindColumns>,
    /// The default of a source's `burst`, where its other keys call for one.
    pub burst: fn(&Table) -> Option<u64>,
    /// Merges what its sources ask of one device into scans. It is given all sources, and the warnings.
    pub scans: fn(&[Wanted], &mut Vec<Diagnostic>) -> Result<Vec<SharedScan>>,
    /// Checks what no single source or sink shows.
    pub check: fn(&mut Query, DataRate) -> Result<()>,
}

impl Kind {
    /// One that is neither a source nor a sink yet.
    pub const fn new(name: &'static str, schema: &'static str) -> Self {
        Self {
            name,
            source: None,
            sink: None,
            schema,
            keys_with_params: &[],
            companion: |_| None,
            catalog: None,
            burst: |_| None,
            scans: |_, _| Ok(Vec::new()),
            check: |_, _| Ok(()),
        }
    }
}

pub struct SourceSyntax {
    /// Beside those of every source, and of every column.
    pub keys: &'static [&'static [&'static str]],
    pub column_keys: &'static [&'static [&'static str]],
    pub parse: fn(&SourceTable) -> Result<Reading>,
}

pub type ParseSink = fn(&Name, &Table, &Companions) -> Result<Arc<dyn SinkConnector>>;

pub struct SinkSyntax {
    /// Beside those of every sink.
    pub keys: &'static [&'static [&'static str]],
    /// The default of `queue`.
    pub queue: Span,
    pub parse: ParseSink,
}

/// That of most sinks.
pub const QUEUE: Span = Span::millis(1000);
/// The keys of a source whose tuples need not keep to its rate.
pub const TIMING_KEYS: &[&str] = &["burst", "disorder", "max_gap", "offset"];

pub struct SourceTable<'a> {
    pub table: &'a Table<'a>,
    pub columns: &'a [ColumnTable<'a>],
    pub companions: &'a Companions,
}

pub struct ColumnTable<'a> {
    pub value: &'a Value<'a>,
    /// Empty if the column has only a type.
    pub table: Table<'a>,
    pub name: Name,
    pub ty: Type,
}

impl ColumnTable<'_> {
    /// For a channel of a sound card or of a WAV file.
    pub fn check_holds_audio(&self) -> Result<()> {
        if self.ty.is_float() {
            return Ok(());
        }
        Err(self.value.expected("a float, since samples are scaled to ±1").fix("use f32 or f64"))
    }
}

/// It is given a source's table, and the members of its `columns` if that is a table.
pub type FindColumns = for<'a> fn(&'a Table<'a>, &'a [Value<'a>], &Companions) -> Result<Catalog<'a>>;

/// The columns of a source, with what a file says of it where the plan does not.
pub struct Catalog<'a> {
    pub columns: Vec<ColumnTable<'a>>,
    /// One for each column, or none.
    pub units: Vec<Option<String>>,
    pub rate: Option<At<Rate>>,
}

pub fn column_type(value: &Value) -> Result<Type> {
    let text = value.text()?;
    Type::parse(text).ok_or_else(|| {
        let error = error!(&value.at, "`{text}` is no column type");
        error.fix("the types are f32, f64, i16, i32, i64, bool, and text(N) with N bytes from 1 to 1024")
    })
}

/// What a connector makes of a source's keys.
pub struct Reading {
    pub connector: Arc<dyn Connector>,
    pub traits: SourceTraits,
    pub time: Option<TimeColumn>,
    /// One for each column.
    pub origins: Vec<Origin>,
}

impl SourceTable<'_> {
    /// The cell of each column: by `header`, by `index`, or by its name.
    pub fn cells(&self) -> Result<Vec<Origin>> {
        let origin = |ColumnTable { table, name, .. }: &ColumnTable| {
            Ok(Origin::Cell(cell(table, "header")?.unwrap_or_else(|| Cell::Header(name.value.clone()))))
        };
        self.columns.iter().map(origin).collect()
    }
}

pub fn secret(at: &Place) -> Diagnostic {
    error!(at, "a plan cannot hold credentials, since its text is part of the executable")
        .fix("put USER:PASSWORD in a file, and write credentials = { file = \"login.secret\" }")
        .fix("or in the environment, and write credentials = { env = \"LOGIN\" }")
}

/// Comes before the check for unknown keys, which would not say why these are none.
pub fn refuse_secrets(table: &Table) -> Result<()> {
    let found = ["user", "username", "password"].into_iter().find_map(|key| table.get(key));
    found.map_or(Ok(()), |value| Err(secret(&value.key_at)))
}
