//! A sink that keeps the latest row of each key, for the gauges of `qsc monitor`.

use super::link::{check_columns, key_columns, series};
use super::prelude::*;

pub const KIND: Kind = Kind {
    sink: Some(SinkSyntax { keys: &[&["labels", "max_series"]], queue: QUEUE, parse }),
    ..Kind::new("prometheus", include_str!("schema.toml"))
};

/// The least default of `max_series`, since keys may come and go, and the most that it can be.
const SERIES: [u64; 2] = [1000, 1 << 16];
/// What the tables of the executable take for a row, beside its cells.
const ENTRY: u64 = 160;

#[derive(Clone, Debug)]
struct Gauges {
    /// By default they are the keys of its stream.
    labels: Option<Vec<Name>>,
    /// Both are known once its stream is.
    max_series: Option<u64>,
    row: Bytes,
}

fn parse(_: &Name, table: &Table, _: &Companions) -> Result<Arc<dyn SinkConnector>> {
    Ok(Arc::new(Gauges {
        labels: table.optional("labels", Value::references)?,
        max_series: table.optional("max_series", |value| value.count(1..=SERIES[1]))?,
        row: Bytes(0),
    }))
}

impl Connector for Gauges {
    fn timing(&self, _: &Node) -> IoTiming {
        IoTiming::NO_CALLS
    }

    fn needs(&self) -> Needs {
        let needs = Needs::io_thread("prometheus", Vec::new());
        Needs { memory: needs.memory + self.row.times(self.max_series.unwrap_or(1)), ..needs }
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let labels = key_columns(self.labels.as_deref(), wiring.node()).map(number);
        let max_series = number(self.max_series.unwrap_or(1));
        let value = quote!(prometheus::Sink { labels: &[#(#labels),*], max_series: #max_series });
        let about = "Gauges: the columns that tell their series apart, and how many are kept.";
        let (arguments, settings) =
            (wiring.arguments(), wiring.settings(about, quote!(prometheus::Sink), value));
        quote!(#settings.open(#arguments))
    }
}

impl SinkConnector for Gauges {
    fn takes_blocks(&self) -> bool {
        true
    }

    fn check(&self, node: &mut Node, query: &mut Query) -> Result<()> {
        let (labels, input) = (self.labels.as_deref(), node.inputs[0]);
        check_columns(labels.unwrap_or_default(), &query.nodes[input])?;
        let usual =
            key_columns(labels, node).next().map(|_| series(query, input).clamp(SERIES[0], SERIES[1]));
        // The cells are text, and those of the key are there twice.
        let cells = node.schema.0.iter().map(|column| 2 * (1 + column.ty.layout().0.max(24)));
        let sized = Self {
            max_series: self.max_series.or(usual),
            row: Bytes(ENTRY + cells.sum::<u64>()),
            ..self.clone()
        };
        if let Section::Sink(sink) = &mut node.section {
            sink.connector = Arc::new(sized);
        }
        Ok(())
    }
}
