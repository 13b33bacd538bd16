//! The page of `qsc plot`. It has more points than a screen shows, and its script thins them anew at each zoom.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::figures::name;
use super::templates::{self, Page};
use crate::plot::axis::{Axis, Quantity, spell};
use crate::plot::figure::{Body, Figure, Panel, Section};
use crate::plot::trace::{Style, Trace};
use crate::plot::{self, Clock, Size, palette};

/// Of all traces together. One takes about six bytes of the page.
const POINTS: usize = 600_000;
/// A longer trace has its values in single precision, if that shows its every change.
const EXACT_POINTS: usize = 20_000;
/// A legend has no more states.
const MOST_STATES: usize = 25;

/// Appends the first byte of each number, then the second, and so on, since that packs better.
fn push_numbers(bytes: &mut Vec<u8>, numbers: &[f64]) {
    for byte in 0..size_of::<f64>() {
        bytes.extend(numbers.iter().map(|number| number.to_le_bytes()[byte]));
    }
}

/// Each as its distance from the one before, and the first from the start of the axis.
fn push_places(bytes: &mut Vec<u8>, axis: &Axis, places: &mut dyn Iterator<Item = i64>) {
    let mut before = axis.range[0];
    push_numbers(
        bytes,
        &Vec::from_iter(places.map(|x| x.saturating_sub(std::mem::replace(&mut before, x)) as f64)),
    );
}

fn trace(trace: &Trace, axis: &Axis, bytes: &mut Vec<u8>) -> Value {
    let fits_single = |[low, high]: [f64; 2]| {
        let largest = low.abs().max(high.abs());
        (1e-30..1e6).contains(&largest) && largest < 64.0 * (high - low)
    };
    let is_single = trace.points.len() > EXACT_POINTS && trace.extent().is_some_and(fits_single);
    push_places(bytes, axis, &mut trace.points.iter().map(|point| point.x));
    push_numbers(
        bytes,
        &Vec::from_iter(trace.points.iter().map(|it| if is_single { (it.y as f32).into() } else { it.y })),
    );
    let style = match trace.style {
        Style::Line => "line",
        Style::Steps => "steps",
        Style::Dots => "dots",
    };
    json!({
        "label": name(&trace.label), "style": style, "count": trace.points.len(), "digits": if is_single { 7 } else { 15 },
        "resolution": trace.resolution as f64 * axis.unit().2,
    })
}

fn panel(Panel { title, unit, remark, body }: &Panel, axis: &Axis, height: u16) -> Value {
    let (mut bytes, mut keys, mut bar) = (Vec::new(), Vec::new(), Value::Null);
    let is_valued = matches!(body, Body::Traces { .. });
    let key = |label: &str, colour| json!({ "label": name(label), "colour": palette::hex(colour), "is_valued": is_valued });
    let chart = match body {
        Body::Traces { traces, is_logarithmic } => {
            keys.extend(traces.iter().map(|(trace, colour)| key(&trace.label, *colour)));
            let colours = Vec::from_iter(traces.iter().map(|&(_, colour)| palette::hex(colour)));
            let traces = Vec::from_iter(traces.iter().map(|(it, _)| trace(it, axis, &mut bytes)));
            let constant = body.constant().map(spell);
            json!({ "kind": "traces", "height": height, "constant": constant, "traces": traces, "colours": colours, "isLogarithmic": is_logarithmic })
        }
        Body::Lanes(lanes) => {
            let shown = lanes.states.iter().take(if lanes.is_flag { 0 } else { MOST_STATES });
            keys.extend(shown.map(|(word, colour, _)| key(word, *colour)));
            let state = |(word, colour, rank): &(String, _, _)| json!({ "word": name(word), "colour": (*colour != palette::IDLE).then(|| palette::hex(*colour)), "rank": rank });
            let traces = Vec::from_iter(lanes.traces.iter().map(|it| trace(it, axis, &mut bytes)));
            json!({ "kind": "lanes", "traces": traces, "states": Vec::from_iter(lanes.states.iter().map(state)), "isAlarm": lanes.is_alarm })
        }
        Body::Spectrogram(cells, unit) => {
            push_places(&mut bytes, axis, &mut cells.spans.iter().flatten().copied());
            bytes.extend(cells.levels());
            let ([low, high], colours) = (cells.labels(), palette::HEAT.map(palette::hex).join(","));
            bar = json!({ "low": low, "high": high, "colours": colours, "is_logarithmic": cells.is_logarithmic });
            json!({
                "kind": "spectrogram", "height": height, "slices": cells.spans.len(), "bands": cells.bands, "range": cells.range,
                "isLogarithmic": cells.is_logarithmic, "frequencies": cells.frequencies, "unit": name(unit),
                "heat": Vec::from_iter((0..=255).map(palette::heat)),
            })
        }
    };
    json!({
        "title": name(title), "unit": name(unit), "remark": name(remark), "keys": keys, "bar": bar,
        "chart": chart.to_string(), "bytes": BASE64_STANDARD.encode(plot::deflate(&bytes)),
    })
}

fn section(Section { axis, panels }: &Section, height: u16) -> Value {
    let zone = if let Quantity::Time(Clock::Dates(zone)) = axis.quantity { Some(zone.name) } else { None };
    let (unit, _, step) = axis.unit();
    let settings = json!({
        "range": axis.range.map(|end| axis.number(end)), "step": step, "unit": name(unit), "zone": zone,
        "isTime": matches!(axis.quantity, Quantity::Time(_)),
    });
    let panels = Vec::from_iter(panels.iter().map(|it| panel(it, axis, height)));
    json!({ "title": name(&axis.title()), "axis": settings.to_string(), "panels": panels })
}

pub fn render(mut figure: Figure, size: Size) -> String {
    figure.shrink(POINTS);
    let height = size.chart_height(&figure) + 20;
    let sections = Vec::from_iter(figure.sections.iter().map(|it| section(it, height)));
    let notes = Vec::from_iter(figure.notes.iter().map(|note| name(&note.replace('`', ""))));
    let values = json!({ "name": name(&figure.title), "summary": figure.summary(), "sections": sections, "notes": notes });
    templates::page(Page::Plot, values)
}
