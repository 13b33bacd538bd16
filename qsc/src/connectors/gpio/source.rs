//! A source: the edges of its lines.

use qsc_formats::TimeUnit;

use super::lines::{INPUT_KEYS, Line, Lines};
use crate::connectors::prelude::*;
use crate::plan::{Cell, TimeColumn};

pub const SYNTAX: SourceSyntax = SourceSyntax {
    keys: &[&["chip", "exact_times", "burst"], INPUT_KEYS],
    column_keys: &[&["line"], INPUT_KEYS],
    parse,
};

/// The edges that the kernel is asked to keep: enough for a contact that bounces, and the most that it does.
const BUFFER: [f64; 2] = [256.0, 1024.0];
/// The thread that empties that buffer is assumed to run within this time.
const READING: Span = Span::millis(20);
/// The interrupt of an edge, and waking its thread.
const INTERRUPT: Span = Span::micros(10);

#[derive(Debug)]
pub struct GpioSource {
    pub lines: Lines,
}

fn line(source: &Table, ColumnTable { table, name, ty, value }: &ColumnTable) -> Result<Line> {
    if *ty != Type::Bool {
        let at = &table.get("type").unwrap_or(value).at;
        return Err(
            error!(at, "a line is high or low, so `{}` has to be a `bool`", name.value).fix("write \"bool\"")
        );
    }
    let line = Line::parse(source, table, false)?;
    let class = table.get("class").or(source.get("class")).filter(|class| class.as_text() != Some("event"));
    match class.filter(|_| line.is_pulse()) {
        Some(class) => {
            Err(error!(&class.at, "`{}` has only one edge of each pulse, so it is an event", name.value)
                .fix("write \"event\""))
        }
        None => Ok(line),
    }
}

fn parse(&SourceTable { table, columns, .. }: &SourceTable) -> Result<Reading> {
    let all = columns.iter().map(|column| line(table, column)).collect::<Result<_>>()?;
    let lines = Lines::new(table, all, false)?;
    table.require("rate", "\"100 Hz\", the most edges of all its lines in a second")?;
    let is_exact = table.optional("exact_times", Value::flag)?.unwrap_or(true);
    let state_key = key_list(["gpio".into(), lines.chip.clone()]);
    Ok(Reading {
        origins: lines.all.iter().map(|line| Origin::Device(line.key())).collect(),
        connector: Arc::new(GpioSource { lines }),
        traits: SourceTraits {
            time_base: TimeBase::Link(Span::ZERO),
            rate_setter: RateSetter::Sender,
            state_key,
        },
        time: is_exact.then(|| TimeColumn { cell: Cell::Header("time".into()), unit: TimeUnit::Seconds }),
    })
}

/// Why the kernel cannot keep the edges of `node` until they are read, if it is such a source.
pub fn refusal(node: &Node) -> Option<Refusal> {
    let source = node.as_source().filter(|source| source.connector.is::<GpioSource>())?;
    let room = BUFFER[1] - 1.0 - burst_of(source);
    let (hertz, most) = (node.rate.hertz(), room / READING.seconds() / (1.0 + drift_of(source)));
    let at = source.rate.as_ref().map_or(&node.at, |rate| &rate.at);
    let diagnostic = error!(at, "`{}` may have more edges in {READING} than the kernel keeps", node.name)
        .note(format!("it keeps {} for each source, and a `burst` counts among them", BUFFER[1]))
        .fix("share the lines among several sources, or count one edge of each pulse with edge = \"rising\"");
    (hertz > most).then(|| Refusal { diagnostic, figures: (hertz, (most > 0.0).then_some(most)) })
}

impl Connector for GpioSource {
    fn timing(&self, node: &Node) -> IoTiming {
        IoTiming { interrupt: Some((node.rate.period(), INTERRUPT)), ..IoTiming::NO_CALLS }
    }

    fn needs(&self) -> Needs {
        self.lines.needs()
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let source = wiring.node().as_source().expect("it is a source");
        let edges = rows_of(source, wiring.step()).within(source.queue.max(READING)).ceil();
        let (lines, buffer) = (self.lines.emit(), number(edges.clamp(BUFFER[0], BUFFER[1]) as u64));
        let clock = optional(wiring.device_clock());
        let about = format!(
            "What `{}` watches. The kernel's buffer is for its `queue`, as far as it goes.",
            wiring.node().name
        );
        let value = quote!(gpio::Source { lines: #lines, buffer: #buffer, clock: #clock });
        let (settings, arguments) =
            (wiring.settings(&about, quote!(gpio::Source), value), wiring.arguments());
        quote!(#settings.open(#arguments)?)
    }
}
