//! Sources on files that describe their own channels.

use qsc_formats::TimeUnit;

use super::{FileSource, SOURCE_KEYS, SourceFormat};
use crate::connectors::prelude::*;
use crate::plan::columns::{is_on_arrival, time_table};
use crate::plan::{Cell, TimeColumn, dialect};

const GROUP_KEYS: &[&[&str]] = &[&["path", "time", "group"], TIMING_KEYS];

/// How the sources of a kind differ.
#[derive(Debug)]
struct Format {
    /// Also the runtime's feature.
    kind: &'static str,
    times: OwnTimes,
    /// What its reader holds at most, and more for each channel that it reads.
    memory: (Bytes, Bytes),
}

/// Whether a file has times beside its channels.
#[derive(Debug, PartialEq)]
enum OwnTimes {
    Never,
    /// They are evenly spaced, so rows are counted unless `time` asks for them.
    OnRequest,
    ByDefault,
}

const fn syntax(
    keys: &'static [&'static [&'static str]],
    parse: fn(&SourceTable) -> Result<Reading>,
) -> Option<SourceSyntax> {
    Some(SourceSyntax { keys, column_keys: &[&["header", "index"]], parse })
}

/// It holds a chunk both packed and unpacked, and the messages of those whose times overlap.
pub const MCAP: Kind = Kind {
    source: syntax(&[&["path", "time", "topic"], TIMING_KEYS], |source| {
        parse(
            source,
            &Format { kind: "mcap", times: OwnTimes::ByDefault, memory: (Bytes(32 << 20), Bytes(1 << 10)) },
        )
    }),
    sink: Some(super::MCAP_SINK),
    ..Kind::new("mcap", "")
};

/// It holds a block of up to 4 MiB packed, transposed and unpacked, and another for each text of variable length.
pub const MDF: Kind = Kind {
    source: syntax(GROUP_KEYS, |source| {
        parse(
            source,
            &Format { kind: "mdf", times: OwnTimes::ByDefault, memory: (Bytes(32 << 20), Bytes(64 << 10)) },
        )
    }),
    ..Kind::new("mdf", "")
};

/// It holds a page and a dictionary of each column, which have up to 1 MiB as most programs write them.
pub const PARQUET: Kind = Kind {
    source: syntax(SOURCE_KEYS, |source| {
        parse(
            source,
            &Format { kind: "parquet", times: OwnTimes::Never, memory: (Bytes(8 << 20), Bytes(2 << 20)) },
        )
    }),
    sink: Some(super::PARQUET_SINK),
    ..Kind::new("parquet", "")
};

pub const TDMS: Kind = Kind {
    source: syntax(GROUP_KEYS, |source| {
        parse(
            source,
            &Format { kind: "tdms", times: OwnTimes::OnRequest, memory: (Bytes(16 << 20), Bytes(16 << 10)) },
        )
    }),
    ..Kind::new("tdms", "")
};

#[derive(Debug)]
enum Group {
    Any,
    Named(String),
    Numbered(u64),
}

#[derive(Debug)]
pub struct Channels {
    format: &'static Format,
    group: Group,
    has_own_times: bool,
    count: u64,
}

fn group(table: &Table) -> Result<Group> {
    let Some(value) = table.get("group").or(table.get("topic")) else { return Ok(Group::Any) };
    match value.as_integer() {
        Some(_) => value.position().map(Group::Numbered),
        None => value.filled_text().map(Group::Named),
    }
}

/// That of a source that takes the file's own. A text file in its place has them under `time`.
fn own_time(table: &Table, format: &Format) -> Result<Option<TimeColumn>> {
    let time = time_table(table)?;
    if format.times == OwnTimes::Never
        || ["column", "columns", "index"].iter().any(|key| time.get(key).is_some())
    {
        return Ok(None);
    }
    time.refuse(&dialect::TIME_KEYS, "the file's own times")?;
    let usual = TimeColumn { cell: Cell::Header("time".into()), unit: TimeUnit::Seconds };
    match TimeColumn::parse(table, Some("time"))? {
        Some(TimeColumn { unit, .. }) if unit != TimeUnit::Seconds && unit != TimeUnit::DateTime => Err(time
            .require("unit", "\"s\"")?
            .expected("\"s\" or \"datetime\" for the file's own times")
            .fix("write unit = \"s\"")),
        given => Ok(given.or((format.times == OwnTimes::ByDefault).then_some(usual))),
    }
}

fn parse(source: &SourceTable, format: &'static Format) -> Result<Reading> {
    let table = source.table;
    if let Some(time) = table.get("time").filter(|_| is_on_arrival(table)) {
        return Err(error!(&time.key_at, "a file of the kind `{}` cannot come through a pipe", format.kind)
            .fix("remove it"));
    }
    let (group, own) = (group(table)?, own_time(table, format)?);
    let key = key_list([
        format.kind.into(),
        own.is_some().to_string(),
        match &group {
            Group::Any => String::new(),
            Group::Named(name) => format!("named {name}"),
            Group::Numbered(number) => format!("number {number}"),
        },
    ]);
    let channels =
        Channels { format, group, has_own_times: own.is_some(), count: source.columns.len() as u64 + 1 };
    let time = if own.is_some() { own } else { TimeColumn::parse(table, None)? };
    let mut reading = FileSource::timed(table, SourceFormat::Channels(channels), source.cells()?, time)?;
    reading.traits.state_key = key_list([key, reading.traits.state_key]);
    Ok(reading)
}

impl Channels {
    pub fn rate_setter(&self) -> RateSetter {
        if self.format.times == OwnTimes::OnRequest { RateSetter::Header } else { RateSetter::Sender }
    }

    pub fn add_to(&self, mut needs: Needs) -> Needs {
        let (least, each) = self.format.memory;
        needs.features.push(self.format.kind);
        Needs { memory: needs.memory + least + each.times(self.count).min(Bytes(1 << 30)), ..needs }
    }

    /// Adds the type that has its keys, and returns that of its reader.
    pub fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let (name, kind, has_own_times) =
            (wiring.names.type_of(wiring.id, "Channels"), self.format.kind, self.has_own_times);
        let group = match self.group {
            Group::Any => quote!(Any),
            Group::Named(ref name) => quote!(Named(#name)),
            Group::Numbered(index) => {
                let index = number(index);
                quote!(Numbered(#index))
            }
        };
        let about = doc(format!("Where in its file `{}` reads.", wiring.node().name));
        wiring.connections.items.push(quote!(#about pub struct #name;));
        wiring.connections.items.push(quote! {
            impl qsc_formats::channels::Selects for #name {
                const KIND: &str = #kind;
                const SELECTION: qsc_formats::channels::Selection = qsc_formats::channels::Selection {
                    group: qsc_formats::channels::GroupChoice::#group,
                    has_own_times: #has_own_times,
                };
            }
        });
        quote!(qsc_formats::channels::ChannelSource<connectors::#name>)
    }
}
