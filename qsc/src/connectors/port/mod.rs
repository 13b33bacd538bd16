//! Sources and sinks that are functions of a library. In an executable that replays, files stand in for them.

use qsc_formats::TimeUnit;

use super::prelude::*;
use crate::plan::columns::time_table;
use crate::plan::{TimeColumn, dialect};

pub const KIND: Kind = Kind {
    source: Some(SourceSyntax {
        keys: &[&["time", "link_delay", "burst"]],
        column_keys: &[&["header", "index"], &dialect::CELL_KEYS],
        parse,
    }),
    sink: Some(SinkSyntax { keys: &[], queue: Span::millis(100), parse: |_, _, _| Ok(Arc::new(PortSink)) }),
    ..Kind::new("port", include_str!("schema.toml"))
};

/// Enough for an interrupt, and for a thread that a tick of an RTOS wakes.
const LINK_DELAY: Span = Span::millis(1);

#[derive(Debug)]
struct PortSource;

#[derive(Debug)]
pub struct PortSink;

fn parse(source: &SourceTable) -> Result<Reading> {
    let table = source.table;
    table.require("rate", "\"1 kHz\"")?;
    let fix = "write time = { unit = \"s\" }; the unit is that of a log in its place";
    if let Some(time) = table.get("time").filter(|time| !time.is_table()) {
        return Err(time.expected("a table, since a port has no clock to stamp with").fix(fix));
    }
    let time = TimeColumn::parse(table, Some("time"))?;
    match &time {
        Some(TimeColumn { unit: TimeUnit::DateTime, .. }) => {
            let time = time_table(table)?;
            return Err(time
                .require("unit", "")?
                .expected("that of a number, since a port's time begins at 0")
                .fix(fix));
        }
        Some(_) => {}
        None => {
            if let Some(value) = ["timeout", "burst"].into_iter().find_map(|key| table.get(key)) {
                return Err(error!(
                    &value.key_at,
                    "`{}` needs tuples that have times of their own", value.key
                )
                .note("a port without `time` counts its tuples at its rate")
                .fix("add time = { unit = \"s\" }, and push each tuple with its timestamp"));
            }
        }
    }
    let link_delay = table.optional("link_delay", Value::span)?.unwrap_or(LINK_DELAY);
    let traits = SourceTraits {
        time_base: TimeBase::Port(link_delay),
        rate_setter: RateSetter::Sender,
        state_key: "port".into(),
    };
    Ok(Reading { connector: Arc::new(PortSource), traits, time, origins: source.cells()? })
}

impl Connector for PortSource {
    fn timing(&self, _: &Node) -> IoTiming {
        IoTiming::NO_CALLS
    }

    fn needs(&self) -> Needs {
        Needs::io_thread("files", Vec::new())
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let about = format!("A file stands in for the port `{}`.", wiring.node().name);
        let settings = wiring.settings(&about, quote!(files::Port), quote!(files::Port));
        let arguments = wiring.arguments();
        quote!(#settings.open(#arguments)?)
    }

    fn in_library(&self) -> Option<InLibrary> {
        Some(InLibrary::Port)
    }
}

impl Connector for PortSink {
    fn timing(&self, _: &Node) -> IoTiming {
        IoTiming::NO_CALLS
    }

    fn needs(&self) -> Needs {
        super::discard::Discard.needs()
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        super::discard::Discard.emit(wiring)
    }

    fn in_library(&self) -> Option<InLibrary> {
        Some(InLibrary::Port)
    }
}

impl SinkConnector for PortSink {
    fn takes_blocks(&self) -> bool {
        false
    }

    fn check(&self, _: &mut Node, _: &mut Query) -> Result<()> {
        Ok(())
    }
}
