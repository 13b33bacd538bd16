//! Sources and sinks on files and pipes: CSV, JSON Lines, WAV, and files with channels of their own.

pub mod channels;
mod grouped;
mod rotation;
mod wav;

use qsc_formats::json::string;
use qsc_formats::series::{Codec, plain_name};

use super::prelude::*;
use crate::plan::columns::{is_on_arrival, time_table};
use crate::plan::{TimeColumn, dialect};
use grouped::Grouped;
use rotation::{Rotation, Split};
use wav::Wav;

const SOURCE_KEYS: &[&[&str]] = &[&["path", "time"], TIMING_KEYS];
const SINK_KEYS: &[&str] = &["path", "overwrite"];

pub const CSV: Kind = Kind {
    source: Some(SourceSyntax {
        keys: SOURCE_KEYS,
        column_keys: &[&["header", "index"], &dialect::CELL_KEYS],
        parse: text,
    }),
    sink: Some(SinkSyntax {
        keys: &[SINK_KEYS, rotation::KEYS],
        queue: QUEUE,
        parse: |_, table, _| FileSink::parse(table, SinkFormat::Csv),
    }),
    ..Kind::new("csv", include_str!("schema.toml"))
};

pub const JSON_LINES: Kind = Kind {
    source: Some(SourceSyntax {
        keys: SOURCE_KEYS,
        column_keys: &[&["header"], &dialect::CELL_KEYS],
        parse: json_lines,
    }),
    sink: Some(SinkSyntax {
        keys: &[SINK_KEYS, rotation::KEYS],
        queue: QUEUE,
        parse: |_, table, _| FileSink::parse(table, SinkFormat::JsonLines),
    }),
    ..Kind::new("jsonl", "")
};

pub const WAV: Kind = Kind {
    source: Some(SourceSyntax { keys: SOURCE_KEYS, column_keys: &[&["channel"]], parse: wav::source }),
    sink: Some(SinkSyntax {
        keys: &[SINK_KEYS, rotation::KEYS, wav::SINK_KEYS],
        queue: QUEUE,
        parse: |_, table, _| FileSink::parse(table, SinkFormat::Wav(Wav::parse(table)?)),
    }),
    ..Kind::new("wav", "")
};

pub const PARQUET_SINK: SinkSyntax = SinkSyntax {
    keys: &[SINK_KEYS, rotation::KEYS],
    queue: QUEUE,
    parse: |_, table, _| FileSink::parse(table, SinkFormat::Grouped(Grouped::Parquet)),
};

pub const MCAP_SINK: SinkSyntax = SinkSyntax {
    parse: |_, table, _| FileSink::parse(table, SinkFormat::Grouped(Grouped::Mcap)),
    ..PARQUET_SINK
};

#[derive(Debug)]
struct FileSource {
    path: At<String>,
    format: SourceFormat,
    /// Whether it stamps its rows as they arrive.
    is_pipe: bool,
}

#[derive(Debug)]
enum SourceFormat {
    /// The executable tells CSV and JSON Lines apart.
    Text,
    Wav,
    Channels(channels::Channels),
}

fn text(source: &SourceTable) -> Result<Reading> {
    FileSource::parse(source.table, SourceFormat::Text, source.cells()?)
}

fn json_lines(source: &SourceTable) -> Result<Reading> {
    source.table.refuse(&dialect::TABLE_KEYS, "JSON Lines")?;
    time_table(source.table)?.refuse(&["index"], "JSON Lines")?;
    text(source)
}

fn path(table: &Table, example: &str) -> Result<At<String>> {
    let value = table.require("path", example)?;
    Ok(At { value: value.path()?, at: value.at.clone() })
}

impl FileSource {
    fn parse(table: &Table, format: SourceFormat, origins: Vec<Origin>) -> Result<Reading> {
        let reading = Self::timed(table, format, origins, None)?;
        Ok(Reading { time: TimeColumn::parse(table, None)?, ..reading })
    }

    fn timed(
        table: &Table,
        format: SourceFormat,
        origins: Vec<Origin>,
        time: Option<TimeColumn>,
    ) -> Result<Reading> {
        let (path, is_pipe) = (path(table, "\"rig.csv\"")?, is_on_arrival(table));
        table.require("rate", "\"10 kHz\"")?;
        let traits = SourceTraits {
            time_base: if is_pipe { TimeBase::Pipe } else { TimeBase::Data },
            rate_setter: match &format {
                SourceFormat::Text => RateSetter::Sender,
                SourceFormat::Wav => RateSetter::Header,
                SourceFormat::Channels(channels) => channels.rate_setter(),
            },
            state_key: path.value.clone(),
        };
        Ok(Reading { connector: Arc::new(Self { path, format, is_pipe }), traits, time, origins })
    }
}

impl Connector for FileSource {
    fn timing(&self, _: &Node) -> IoTiming {
        IoTiming::NO_CALLS
    }

    fn needs(&self) -> Needs {
        let needs = Needs::file("files", &self.path);
        if let SourceFormat::Channels(channels) = &self.format { channels.add_to(needs) } else { needs }
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let (path, about) = (&self.path.value, format!("What `{}` reads.", wiring.node().name));
        let settings = wiring.settings(&about, quote!(files::Source), quote!(files::Source { path: #path }));
        let format = match &self.format {
            SourceFormat::Text => quote!(qsc_formats::text::TextFile),
            SourceFormat::Wav => quote!(qsc_formats::wav::Wav),
            SourceFormat::Channels(channels) => channels.emit(wiring),
        };
        let (open, arguments) = (ident(if self.is_pipe { "open_pipe" } else { "open" }), wiring.arguments());
        quote!(#settings.#open::<#format, _>(#arguments)?)
    }
}

#[derive(Debug)]
struct FileSink {
    path: At<String>,
    format: SinkFormat,
    overwrite: bool,
    rotation: Option<Rotation>,
}

#[derive(Debug)]
enum SinkFormat {
    Csv,
    JsonLines,
    Wav(Wav),
    Grouped(Grouped),
}

impl FileSink {
    fn parse(table: &Table, format: SinkFormat) -> Result<Arc<dyn SinkConnector>> {
        let path = path(table, "\"results.csv\", or \"-\" for stdout")?;
        if Codec::by_extension(path.value.as_ref()).is_some() {
            return Err(error!(&path.at, "a sink does not write gzip or Zstandard")
                .note("kind = \"parquet\" and kind = \"mcap\" compress by themselves")
                .fix(format!(
                    "write path = {}",
                    string(&plain_name(path.value.as_ref()).to_string_lossy())
                )));
        }
        Ok(Arc::new(Self {
            path,
            format,
            overwrite: table.optional("overwrite", Value::flag)?.unwrap_or(false),
            rotation: rotation::parse(table)?,
        }))
    }
}

impl Connector for FileSink {
    fn timing(&self, _: &Node) -> IoTiming {
        IoTiming::NO_CALLS
    }

    /// With `max_files` it remembers the name and 112 bytes more of each.
    fn needs(&self) -> Needs {
        let files = self.rotation.and_then(|rotation| rotation.max_files).unwrap_or(0);
        let mut needs = Needs::file("files", &self.path);
        if let SinkFormat::Grouped(format) = self.format {
            needs.features.push(format.feature());
            needs.memory = needs.memory + grouped::MEMORY;
        }
        Needs { memory: needs.memory + Bytes(112 + self.path.value.len() as u64).times(files), ..needs }
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let (node, arguments) = (wiring.node(), wiring.arguments());
        let open = ident(if self.rotation.is_some() { "open_series" } else { "open" });
        let (layout, open) = match self.format {
            SinkFormat::Csv => ("csv".into(), quote!(#open::<qsc_formats::csv::Csv, _>(#arguments))),
            SinkFormat::JsonLines => {
                ("jsonl".into(), quote!(#open::<qsc_formats::json::JsonLines, _>(#arguments)))
            }
            SinkFormat::Wav(wav) => {
                let format = wav.code(node.rate);
                (wav.layout(node.rate), quote!(open_wav(#arguments, #format)))
            }
            SinkFormat::Grouped(format) => (format.layout(node), format.code(node, arguments)),
        };
        let path = &self.path.value;
        let layout = layout + if self.rotation.is_some() { " series" } else { "" };
        let rotation = some(self.rotation.map(|rotation| rotation.code(wiring)));
        let value =
            updated!(files::Sink::new(#path, #layout), overwrite = flag(self.overwrite), rotation = rotation);
        let settings = wiring.settings(&format!("What `{}` writes.", node.name), quote!(files::Sink), value);
        quote!(#settings.#open)
    }
}

impl SinkConnector for FileSink {
    fn takes_blocks(&self) -> bool {
        true
    }

    fn check(&self, node: &mut Node, query: &mut Query) -> Result<()> {
        if let (SinkFormat::Wav(wav), Some(sink)) = (&self.format, node.as_sink()) {
            wav.check(&sink.from, &query.nodes[node.inputs[0]].clone(), query)?;
        }
        if let Some(Rotation { split: Split::Capture, .. }) = self.rotation {
            node.facts.marks = Marks::Heeds;
        }
        self.rotation.map_or(Ok(()), |rotation| rotation.zone(node, query).map(drop))
    }
}
