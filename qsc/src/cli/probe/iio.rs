//! What IIO devices offer. It reads each channel once, and changes no setting.

use std::fmt::Write;
use std::time::Instant;

use qsc_drivers::iio::{Channel, Device};

use super::Request;
use crate::edge::Failure;
use crate::plan::table::{key, string};
use crate::units::{Span, significant};

/// Those of the kernel's ABI, by the kind of a channel.
const UNITS: [(&str, &str); 13] = [
    ("accel", "m/s²"),
    ("angl", "rad"),
    ("anglvel", "rad/s"),
    ("current", "mA"),
    ("distance", "m"),
    ("humidityrelative", "m%"),
    ("illuminance", "lx"),
    ("magn", "G"),
    ("power", "mW"),
    ("pressure", "kPa"),
    ("resistance", "Ω"),
    ("temp", "m°C"),
    ("voltage", "mV"),
];

pub fn probe(request: &Request) -> Option<Result<String, Failure>> {
    let target = request.target.to_str()?;
    let is_one = target.trim_start_matches("/dev/").starts_with("iio:device");
    let all = (target == "iio" || is_one).then(Device::all)?;
    let chosen =
        if is_one || all.is_empty() { Device::find(target).map(|one| vec![one]) } else { Ok(all.clone()) };
    let sources =
        |chosen: Vec<Device>| Vec::from_iter(chosen.iter().map(|device| source(device, &all))).join("\n");
    Some(chosen.map(sources).map_err(|why| format!("{target}: {why}")))
}

/// Its line, and how long its read has taken.
fn column(device: &Device, channel: &Channel, is_polled: bool) -> (String, f64) {
    let unit = UNITS.iter().find(|(kind, _)| *kind == channel.kind()).filter(|_| channel.has_unit());
    let unit = unit.map(|(_, unit)| format!(", unit = \"{unit}\"")).unwrap_or_default();
    let (title, name, start) = (key(&channel.name.replace('-', "_")), string(&channel.name), Instant::now());
    let remark = match is_polled.then(|| channel.read(device)) {
        Some(Ok(value)) => format!("  # now {}", significant(value, 6)),
        Some(Err(error)) => format!("  # {error}"),
        None => String::new(),
    };
    (
        format!("columns.{title} = {{ type = \"f64\", channel = {name}{unit} }}{remark}\n"),
        start.elapsed().as_secs_f64(),
    )
}

/// It is polled if it can be, which needs no rights.
fn source(device: &Device, all: &[Device]) -> String {
    let (alias, polled, mut scanned) = (device.unique_name(all), device.polled(), device.scanned());
    let (can_scan, is_polled) = (scanned.remove("timestamp"), !polled.is_empty());
    if !is_polled && !can_scan {
        return format!("# {} has no input that can be read\n", string(&alias));
    }
    let channels: Vec<_> =
        if is_polled { &polled } else { &scanned }.iter().map(|name| device.channel(name)).collect();
    let (columns, times): (String, Vec<f64>) =
        channels.iter().map(|channel| column(device, channel, is_polled)).unzip();
    let convert = Span::of_seconds(times.iter().fold(1e-5, |longest, &time| time.max(longest))).round_up(1);
    let attributes = channels.iter().filter_map(|channel| channel.frequency.as_ref());
    let own = attributes
        .filter_map(|attribute| device.number(attribute).ok())
        .filter(|&hertz| hertz > 0.0)
        .reduce(f64::min);
    let fastest = 0.5 / (convert.seconds() * channels.len() as f64);
    let hertz = 10_f64.powf(fastest.min(10.0).log10().floor()).min(own.unwrap_or(f64::MAX));
    let hertz = own.filter(|_| !is_polled).unwrap_or(hertz);
    let title = key(&format!(
        "{}{}",
        device.name,
        if alias == device.name { String::new() } else { format!("_{alias}") }
    )
    .replace(|letter: char| !letter.is_ascii_alphanumeric(), "_"));
    let mut text =
        format!("[source.{title}]\nkind = \"iio\"\ndevice = {}\nrate = \"{hertz} Hz\"\n", string(&alias));
    let _ = if is_polled {
        writeln!(text, "convert = \"{convert}\"")
    } else {
        writeln!(text, "acquisition = \"scan\"")
    };
    text += &format!("class = \"continuous\"\n{columns}");
    if can_scan && device.needs_trigger() {
        let triggers =
            Vec::from_iter(Device::triggers().iter().map(|trigger| string(&trigger.name))).join(", ");
        let _ =
            writeln!(text, "# With a `trigger` the kernel scans it. This machine has these: [{triggers}]");
    } else if can_scan && is_polled {
        text += "# With acquisition = \"scan\" the kernel scans it.\n";
    }
    text
}
