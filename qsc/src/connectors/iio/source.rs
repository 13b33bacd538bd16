//! The keys of a source, and its settings in the generated crate.

use qsc_formats::TimeUnit;

use crate::connectors::prelude::*;
use crate::plan::{Cell, TimeColumn};

pub const SYNTAX: SourceSyntax = SourceSyntax {
    keys: &[&["device", "trigger", "acquisition", "convert", "attributes", "burst", "max_gap"]],
    column_keys: &[&["channel"]],
    parse,
};

const ACQUISITIONS: [(&str, bool); 2] = [("scan", true), ("polled", false)];
/// What is assumed of one channel: in a scan over SPI, and read by itself over I²C.
const SCANNING: Span = Span::micros(20);
const POLLING: Span = Span::millis(1);
/// The interrupt of a scan, and its handler's work beside waiting for the bus.
const INTERRUPT: Span = Span::micros(20);
/// How long that handler may have to wait.
const DELIVERY: Span = Span::millis(5);
/// The scans that the kernel is asked to keep. It needs their memory in one piece.
const BUFFER: [f64; 2] = [64.0, 32_768.0];
const MOST_COLUMNS: usize = 256;

#[derive(Debug)]
pub struct IioSource {
    pub device: At<String>,
    pub is_scanned: bool,
    trigger: Option<String>,
    convert: Span,
    attributes: Vec<(String, String)>,
    /// One for each column.
    channels: Vec<String>,
}

/// Whether it can be part of the name of a file in the device's own folder.
fn is_plain(name: &str) -> bool {
    !name.is_empty()
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-&^+()".contains(letter))
}

fn channel(ColumnTable { table, name, ty, value }: &ColumnTable) -> Result<String> {
    if !ty.is_float() {
        let at = &table.get("type").unwrap_or(value).at;
        return Err(error!(at, "a channel is scaled to its unit, so `{}` has to be a float", name.value)
            .fix("give it another type, such as \"f64\""));
    }
    let Some(given) = table.get("channel") else { return Ok(name.value.clone()) };
    let text = given.as_text().map(|text| given.member.map_or(text.into(), |member| member.of(text)));
    let text = text.filter(|text| is_plain(text)).ok_or_else(|| {
        let fix = format!(
            "write one such as \"voltage{}\"; `qsc probe iio` lists them",
            given.as_integer().unwrap_or(0)
        );
        given.expected("the name of a channel").fix(fix)
    })?;
    match text.strip_prefix("in_").map(|rest| rest.trim_end_matches("_raw").trim_end_matches("_input")) {
        Some(bare) => Err(error!(&given.at, "`{text}` is a file of the channel")
            .fix(format!("write one such as \"{bare}\""))),
        None => Ok(text),
    }
}

fn attribute(value: &Value) -> Result<(String, String)> {
    if !is_plain(value.key) {
        return Err(error!(&value.key_at, "`{}` is no file in the folder of a device", value.key)
            .fix("name one like in_voltage0_scale"));
    }
    let text = value.real().map(|number| number.to_string()).or_else(|_| value.filled_text())?;
    Ok((value.key.into(), text))
}

fn parse(&SourceTable { table, columns, .. }: &SourceTable) -> Result<Reading> {
    let named = table.require("device", "\"ads1015\", as `qsc probe iio` names it")?;
    let device = At { value: named.filled_text()?, at: named.at.clone() };
    table.require("rate", "\"100 Hz\", at which it is read")?;
    let trigger = table.optional("trigger", Value::filled_text)?;
    let is_scanned = table.choice("acquisition", &ACQUISITIONS)?.unwrap_or(trigger.is_some());
    if !is_scanned {
        table.refuse(&["trigger"], "a source that is polled")?;
    }
    if let Some(column) = columns.get(MOST_COLUMNS) {
        return Err(
            error!(&column.name.at, "no device has more than {MOST_COLUMNS} channels").fix("remove it")
        );
    }
    let channels: Vec<String> = columns.iter().map(channel).collect::<Result<_>>()?;
    let attributes: Vec<_> =
        table.table("attributes")?.values().iter().map(attribute).collect::<Result<_>>()?;
    let short = |value: &Value| {
        let span = Some(value.positive_span()?).filter(|&span| span <= Span::millis(60_000));
        span.ok_or_else(|| value.expected("at most 60 s").fix("write a time such as \"2 ms\""))
    };
    let convert = table.optional("convert", short)?.unwrap_or(if is_scanned { SCANNING } else { POLLING });
    // An executable that sets the device up otherwise cannot go on with its scans.
    let settings = attributes.iter().flat_map(|(name, text)| [name.clone(), text.clone()]);
    let rate = table.optional("rate", Value::rate)?.map(|rate| rate.hertz().to_string());
    let [trigger_key, rate] = [trigger.clone(), rate].map(Option::unwrap_or_default);
    let state_key = key_list(["iio".into(), device.value.clone(), trigger_key, rate, key_list(settings)]);
    let origins = channels.iter().cloned().map(Origin::Device).collect();
    let source = IioSource { device, is_scanned, trigger, convert, attributes, channels };
    let time_base = TimeBase::Link(if is_scanned { source.transit() } else { Span::ZERO });
    Ok(Reading {
        connector: Arc::new(source),
        traits: SourceTraits { time_base, rate_setter: RateSetter::Plan, state_key },
        time: is_scanned.then(|| TimeColumn { cell: Cell::Header("time".into()), unit: TimeUnit::Seconds }),
        origins,
    })
}

impl IioSource {
    /// How long the device is busy with one row.
    pub fn reading(&self) -> Span {
        self.convert * self.channels.len() as i64
    }

    fn transit(&self) -> Span {
        self.reading() + DELIVERY
    }
}

impl Connector for IioSource {
    fn timing(&self, node: &Node) -> IoTiming {
        IoTiming { interrupt: self.is_scanned.then(|| (node.rate.period(), INTERRUPT)), ..IoTiming::NO_CALLS }
    }

    /// Anyone may read an attribute. The folder of a device is known only on the target.
    fn needs(&self) -> Needs {
        let writes = (self.is_scanned || !self.attributes.is_empty())
            .then(|| [Access::Group("iio"), Access::Folder("/sys/devices".into())]);
        let scans = self.is_scanned.then_some(Access::Driver { class: "iio", module: "industrialio" });
        let needs = Needs::io_thread("iio", writes.into_iter().flatten().chain(scans).collect());
        Needs { threads: if self.is_scanned { 1 } else { 2 }, ..needs }
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let (node, device, channels) = (wiring.node(), &self.device.value, &self.channels);
        let (queue, hertz) = (node.as_source().expect("it is a source").queue, node.rate.hertz());
        let scans = number((hertz * queue.seconds()).ceil().clamp(BUFFER[0], BUFFER[1]) as u64);
        let (trigger, transit) = (optional(self.trigger.as_ref()), span(self.transit()));
        let buffer = optional(
            self.is_scanned
                .then(|| quote!(iio::Buffer { trigger: #trigger, scans: #scans, transit: #transit })),
        );
        let attributes = self.attributes.iter().map(|(name, text)| quote!((#name, #text)));
        let (hertz, clock) = (float(hertz, ""), optional(wiring.device_clock()));
        let value = quote! {
            iio::Source {
                device: #device,
                request: iio::Request { channels: &[#(#channels),*], attributes: &[#(#attributes),*], hertz: #hertz },
                buffer: #buffer,
                clock: #clock
            }
        };
        let about = format!("What `{}` reads. A buffer in the kernel is for its `queue`.", node.name);
        let (settings, arguments) = (wiring.settings(&about, quote!(iio::Source), value), wiring.arguments());
        quote!(#settings.open(#arguments)?)
    }
}
