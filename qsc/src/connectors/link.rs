//! What connectors with messages share: their formats, and the address of a peer.

use qsc_formats::TimeUnit;

use super::prelude::*;
use crate::plan::columns::time_table;
use crate::plan::table::name_of;
use crate::plan::{TimeColumn, dialect};

/// The `link_delay` of a source with timestamps of its own, unless the plan gives one.
const LINK_DELAY: Span = Span::millis(1000);

pub const SOURCE_KEYS: &[&str] = &["format", "measurement", "time", "link_delay"];
pub const COLUMN_KEYS: &[&[&str]] = &[&["header", "index"], &dialect::CELL_KEYS];
pub const SINK_KEYS: &[&str] = &["format", "measurement", "tags"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    Json,
    Csv,
    Line,
    Binary { is_big_endian: bool },
}

const FORMATS: [(&str, Format); 6] = [
    ("json", Format::Json),
    ("jsonl", Format::Json),
    ("csv", Format::Csv),
    ("influx", Format::Line),
    ("line", Format::Line),
    ("binary", Format::Binary { is_big_endian: false }),
];

impl Format {
    /// `text_only` says where it is, if it cannot be binary there.
    fn parse(table: &Table, text_only: Option<&str>) -> Result<Self> {
        let value = table.require("format", "\"json\", \"csv\" or \"influx\"")?;
        let mut format = value.choice(&FORMATS)?;
        match (&mut format, text_only) {
            (Self::Binary { .. }, Some(place)) => {
                return Err(value
                    .expected(&format!("text on {place}"))
                    .fix("use \"json\", \"csv\" or \"influx\""));
            }
            (Self::Binary { is_big_endian }, None) => {
                let order = table
                    .optional("byte_order", |value| value.choice(&[("little", false), ("big", true)]))?;
                *is_big_endian = order.unwrap_or(false);
            }
            _ => table.refuse(&["byte_order"], "a format that is text")?,
        }
        if format != Self::Line {
            table.refuse(&["measurement", "tags"], "a format other than \"influx\"")?;
        }
        Ok(format)
    }

    /// Its type in the runtime.
    fn code(self) -> TokenStream {
        match self {
            Self::Json => quote!(qsc_formats::text::JsonMessages),
            Self::Csv => quote!(qsc_formats::text::CsvMessages),
            Self::Line => quote!(qsc_formats::influx::LineProtocol),
            Self::Binary { is_big_endian: false } => quote!(qsc_formats::binary::LittleEndian),
            Self::Binary { is_big_endian: true } => quote!(qsc_formats::binary::BigEndian),
        }
    }

    /// The call that opens the step of the connector with these `settings`.
    fn open(self, settings: TokenStream, wiring: &Wiring) -> TokenStream {
        let (format, arguments) = (self.code(), wiring.arguments());
        quote!(#settings.open::<#format, _>(#arguments)?)
    }

    fn name(self) -> &'static str {
        if self == (Self::Binary { is_big_endian: true }) {
            "binary, big-endian"
        } else {
            name_of(&FORMATS, self)
        }
    }
}

/// What a value takes in a binary record.
fn binary_bytes(ty: Type) -> u64 {
    match ty {
        Type::Bool => 1,
        Type::I16 => 2,
        Type::F32 | Type::I32 => 4,
        Type::F64 | Type::I64 => 8,
        Type::Text(bytes) => bytes as u64,
    }
}

/// How a source takes its messages.
#[derive(Debug)]
pub struct Decoding {
    format: Format,
    measurement: Option<String>,
    stops_at_bad_row: bool,
    /// How long after its own timestamp a tuple may arrive. Zero where it is stamped on arrival.
    link_delay: Span,
}

impl Decoding {
    /// Reads a source of messages, whose `connector` is made of the result. `key_prefix` begins its state key,
    /// to which the executable adds where it listens. `text_only` is as for a [`Format`].
    pub fn source<C: Connector>(
        source: &SourceTable,
        key_prefix: &str,
        text_only: Option<&str>,
        connector: impl FnOnce(Self) -> Result<C>,
    ) -> Result<Reading> {
        let (table, time_keys) = (source.table, time_table(source.table)?);
        let (format, time) = (Format::parse(table, text_only)?, TimeColumn::parse(table, Some("time"))?);
        let mut cells = source.columns.iter().map(|column| &column.table).chain([&time_keys]);
        table.require("rate", "\"100 Hz\", the most that it is expected to give")?;
        table.refuse(&["skip_lines"], "messages")?;
        if format != Format::Csv {
            cells.clone().try_for_each(|cell| cell.refuse(&["index"], "messages that are not CSV"))?;
        }
        if format == Format::Json {
            table.refuse(&dialect::TABLE_KEYS, "JSON")?;
        } else if format != Format::Csv {
            if let Some(unit) = time_keys
                .get("unit")
                .filter(|_| time.as_ref().is_some_and(|time| time.unit == TimeUnit::DateTime))
            {
                return Err(unit
                    .expected("that of a number in this format")
                    .fix("use \"s\", \"ms\", \"us\" or \"ns\""));
            }
            let spellings: Vec<&str> = dialect::KEYS.into_iter().filter(|&key| key != "on_bad_row").collect();
            table.refuse(&spellings, "this format")?;
            let spellings = [&dialect::CELL_KEYS[..], &dialect::TIME_KEYS].concat();
            cells.try_for_each(|cell| cell.refuse(&spellings, "a source that reads neither CSV nor JSON"))?;
        }
        if time.is_none() {
            table.refuse(
                &["link_delay", "disorder", "offset"],
                "a source that stamps on arrival, having no `time`",
            )?;
        }
        let link_delay = table.optional("link_delay", Value::positive_span)?;
        let link_delay = link_delay.or(time.as_ref().map(|_| LINK_DELAY)).unwrap_or_default();
        let measurement = table.optional("measurement", words)?;
        let state_key = key_prefix.to_owned()
            + &key_list([format.name().into(), measurement.clone().unwrap_or_default()]);
        let traits = SourceTraits {
            time_base: TimeBase::Link(link_delay),
            rate_setter: RateSetter::Sender,
            state_key,
        };
        let stops_at_bad_row = table.get("on_bad_row").and_then(Value::as_text) == Some("stop");
        let connector = Arc::new(connector(Self { format, measurement, stops_at_bad_row, link_delay })?);
        Ok(Reading { connector, traits, time, origins: source.cells()? })
    }

    /// The length of a record of `source`, if it is binary.
    pub fn record_bytes(&self, source: &SourceTable) -> Option<u64> {
        let time = if self.link_delay > Span::ZERO { 8 } else { 0 };
        let columns = source.columns.iter().map(|column| binary_bytes(column.ty));
        matches!(self.format, Format::Binary { .. }).then(|| time + columns.sum::<u64>())
    }

    /// The fewest bytes of a line with a value for the source `node`. In CSV it has one for each column.
    pub fn shortest_line(&self, node: &Node) -> u64 {
        if self.format == Format::Csv { 2 * node.schema.0.len() as u64 } else { 6 }
    }

    /// Its format's type in the runtime.
    pub fn format(&self) -> TokenStream {
        self.format.code()
    }

    /// Adds the settings of the type `ty`, which has `fields` and `decoding`, and opens the source.
    pub fn emit(
        &self,
        wiring: &mut Wiring,
        about: &str,
        ty: TokenStream,
        fields: TokenStream,
    ) -> TokenStream {
        let settings = self.settings(wiring, about, ty, fields);
        self.format.open(settings, wiring)
    }

    /// Only adds those, and returns their path.
    pub fn settings(
        &self,
        wiring: &mut Wiring,
        about: &str,
        ty: TokenStream,
        fields: TokenStream,
    ) -> TokenStream {
        let decoding = updated!(
            qsc_host::link::Decoding::DEFAULT,
            measurement = some(self.measurement.as_ref()),
            link_delay = nonzero(self.link_delay),
            stops_at_bad_row = flag(self.stops_at_bad_row),
            clock = some(wiring.device_clock())
        );
        wiring.settings(about, ty.clone(), quote!(#ty { #fields, decoding: #decoding }))
    }
}

/// How a sink puts a row in a message.
#[derive(Debug)]
pub struct Encoding {
    format: Format,
    /// In line protocol: the measurement, and the columns that are tags, unless the keys of its stream are.
    measurement: Option<String>,
    tags: Option<Vec<Name>>,
}

impl Encoding {
    pub fn parse(table: &Table, text_only: Option<&str>) -> Result<Self> {
        Ok(Self {
            format: Format::parse(table, text_only)?,
            measurement: table.optional("measurement", words)?,
            tags: table.optional("tags", Value::references)?,
        })
    }

    pub fn name(&self) -> &'static str {
        self.format.name()
    }

    /// What a row of the sink `node` takes: at least, unless a value is NULL, and with all the digits of its numbers.
    pub fn row_bytes(&self, node: &Node) -> [u64; 2] {
        let columns = || node.schema.0.iter();
        let names = |beside: u64| columns().map(|column| column.name.len() as u64 + beside).sum::<u64>();
        let frame = match self.format {
            Format::Binary { .. } => {
                return [8 + columns().map(|column| binary_bytes(column.ty)).sum::<u64>(); 2];
            }
            Format::Csv => 1 + columns().count() as u64,
            Format::Json => 10 + names(4),
            Format::Line => 2 + self.measurement.as_ref().unwrap_or(&node.name).len() as u64 + names(2),
        };
        let digits = |column: &crate::expr::Column| match column.ty {
            Type::Bool => [4, 5],
            Type::I16 => [1, 6],
            Type::I32 | Type::I64 => [1, 10],
            Type::F32 => [3, 10],
            Type::F64 => [3, 19],
            Type::Text(bytes) => [1, bytes as u64],
        };
        let time = if node.epoch == Epoch::Relative { [1, 12] } else { [10, 20] };
        [0, 1].map(|end| frame + time[end] + columns().map(|column| digits(column)[end]).sum::<u64>())
    }

    pub fn check(&self, input: &Node) -> Result<()> {
        check_columns(self.tags.as_deref().unwrap_or_default(), input)
    }

    /// Adds the settings of the type `ty`, which has `fields` and `encoding`, and opens the sink.
    pub fn emit(
        &self,
        wiring: &mut Wiring,
        about: &str,
        ty: TokenStream,
        fields: TokenStream,
    ) -> TokenStream {
        let (node, query) = (wiring.node(), wiring.query);
        let tags = key_columns(self.tags.as_deref().or((self.format != Format::Line).then_some(&[])), node);
        let tags = slice(tags.map(number));
        // The series of a stream that the plan does not bound are taken to be the fewest, and more than the
        // most are not worth a table.
        let series = tags.as_ref().map(|_| number(series(query, wiring.step().node).clamp(256, 1 << 18)));
        let measurement = some(self.measurement.as_ref());
        let encoding = updated!(
            qsc_host::link::Encoding::DEFAULT,
            measurement = measurement,
            tags = tags,
            series = series
        );
        let settings = wiring.settings(about, ty.clone(), quote!(#ty { #fields, encoding: #encoding }));
        self.format.open(settings, wiring)
    }
}

/// Refuses any of `names` that is no column of `input`.
pub fn check_columns(names: &[Name], input: &Node) -> Result<()> {
    let columns = || input.schema.0.iter().map(|column| column.name.as_str());
    match names.iter().find(|name| columns().all(|column| column != name.value)) {
        Some(Name { value, at }) => Err(error!(at, "`{}` has no column `{value}`", input.name).suggest(
            value,
            "its columns",
            columns(),
        )),
        None => Ok(()),
    }
}

/// The columns of `node` that tell its series apart: those that are `named`, or else its keys.
pub fn key_columns(named: Option<&[Name]>, node: &Node) -> impl Iterator<Item = usize> {
    (0..node.schema.0.len()).filter(move |&column| match named {
        Some(names) => names.iter().any(|name| name.value == node.schema.0[column].name),
        None => node.facts.keys[column],
    })
}

/// How many series the operators up to `node` make together.
pub fn series(query: &Query, node: NodeId) -> u64 {
    query.upstream(node).into_iter().map(|node| query.nodes[node].facts.series).fold(0, u64::saturating_add)
}

pub fn words(value: &Value) -> Result<String> {
    let text = value.text()?;
    if text.is_empty() || text.len() > 1024 || text.contains(char::is_control) {
        return Err(value.expected("text of 1 to 1,024 bytes").fix("write it on one line"));
    }
    Ok(text.into())
}

/// `HOST:PORT`, without the one of `schemes` that it may begin with. `fix` shows a valid one.
pub fn address(value: &Value, schemes: &[&str], needs_port: bool, fix: &str) -> Result<String> {
    let text = value.text()?;
    if text.contains('@') {
        return Err(secret(&value.at));
    }
    let text = schemes.iter().find_map(|scheme| text.strip_prefix(scheme)).unwrap_or(text);
    if !may_be_address(text, needs_port) {
        return Err(value.expected("a host and a port").fix(fix));
    }
    Ok(text.into())
}

/// The executable checks one that has parameters.
pub fn may_be_address(text: &str, needs_port: bool) -> bool {
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, Some(port)),
        _ => (text, None),
    };
    let is_name = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    let is_valid = (is_name || format!("{host}:1").parse::<std::net::SocketAddr>().is_ok())
        && port.map_or(!needs_port, |port| port.parse::<std::num::NonZeroU16>().is_ok());
    is_valid || text.contains('{')
}
