//! Where the panels of a figure stand, with their headings, legends and axes.

use super::Size;
use super::axis::{Axis, Quantity, Scale, Tick, spell};
use super::figure::{Body, Figure, Panel, Section};
use super::marks::Frame;
use super::palette::{self, ALARM, Colour, EDGE, FAINT, GRID, INK};
use super::shapes::{Anchor, Area, Pen, Scene, Shape};
use super::trace::{Point, Trace};

const MARGIN: f32 = 20.0;
const HEADING: f32 = 27.0;
const LANE: f32 = 18.0;
const LANE_GAP: f32 = 3.0;
/// After so much height, the labels of the horizontal axis are repeated.
const BETWEEN_LABELS: f32 = 620.0;

const TITLE: Pen = Pen { size: 17.0, is_bold: true, colour: INK };
const NAME: Pen = Pen { size: 13.0, is_bold: true, colour: INK };
const UNIT: Pen = Pen { size: 13.0, is_bold: false, colour: INK };
const REMARK: Pen = Pen { size: 11.5, is_bold: false, colour: FAINT };
const LABEL: Pen = Pen { size: 11.0, is_bold: false, colour: FAINT };

struct Sheet {
    shapes: Vec<Shape>,
    /// The edges of all panels, and the top of the next.
    left: f32,
    right: f32,
    top: f32,
    chart_height: f32,
    density: f32,
}

fn value_ticks(panel: &Panel, scale: Scale, height: f32) -> Vec<Tick> {
    let mut ticks = scale.ticks(f64::from(height / 26.0).clamp(4.0, 9.0));
    if let Some(value) = panel.body.constant() {
        ticks = vec![(scale.share(value), spell(value))];
    } else if let Body::Spectrogram(_, unit) = &panel.body {
        ticks.iter_mut().for_each(|(_, label)| *label = format!("{label} {unit}").trim_end().into());
    }
    ticks
}

/// The highest point that is a peak, and so not the slope of an offset.
fn peak(traces: &[(Trace, Colour)]) -> Option<(Point, Colour)> {
    let peaks = traces.iter().flat_map(|(trace, colour)| {
        let triples = trace.points.windows(3).filter(|it| it[1].y > it[0].y && it[1].y >= it[2].y);
        triples.map(|it| (it[1], *colour))
    });
    let is_signed = traces.iter().any(|(trace, _)| trace.extent().is_some_and(|[low, _]| low < 0.0));
    peaks.max_by(|a, b| a.0.y.total_cmp(&b.0.y)).filter(|_| !is_signed)
}

impl Sheet {
    fn write(&mut self, text: &str, pen: Pen, place: [f32; 2], anchor: Anchor) {
        self.shapes.push(Shape::Text(vec![(text.into(), pen)], place, anchor));
    }

    fn rule(&mut self, from: [f32; 2], to: [f32; 2], colour: Colour) {
        let [left, top] = from.map(f32::round);
        let (width, height) = ((to[0] - from[0]).max(1.0), (to[1] - from[1]).max(1.0));
        self.shapes.push(Shape::Rectangle(Area { left, top, width, height }, colour));
    }

    /// From `left`, which it may not pass, on as many lines as it takes. Returns the last baseline.
    fn legend(&mut self, entries: &[(&str, Colour)], left: f32, mut baseline: f32) -> f32 {
        const MOST: usize = 25;
        let shown = if entries.len() > MOST { &entries[..MOST / 3] } else { entries };
        let mut entries = Vec::from_iter(
            (shown.iter().map(|(label, colour)| (LABEL.fitted(label, 180.0), Some(*colour)))).chain(
                (shown.len() < entries.len())
                    .then(|| (format!("and {} more", entries.len() - shown.len()), None)),
            ),
        );
        let width = |(label, _): &(String, _)| 27.0 + LABEL.width(label);
        let total: f32 = entries.iter().map(width).sum::<f32>() - 13.0;
        let mut x = if left + total <= self.right { self.right - total } else { self.right };
        for entry in entries.drain(..) {
            if x + width(&entry) - 13.5 > self.right {
                (x, baseline) = (self.left, baseline + 16.0);
            }
            let swatch = Area { left: x, top: baseline - 8.5, width: 9.0, height: 9.0 };
            self.shapes.extend(entry.1.map(|colour| Shape::Rectangle(swatch, colour)));
            self.write(&entry.0, LABEL, [x + 14.0, baseline], Anchor::Start);
            x += width(&entry);
        }
        baseline
    }

    fn heading(&mut self, Panel { title, unit, remark, body }: &Panel) {
        let (room, mut baseline) = (self.right - self.left, self.top + HEADING - 8.0);
        let mut pieces = vec![(NAME.fitted(title, 0.4 * room), NAME)];
        pieces.extend((!unit.is_empty()).then(|| (format!(" ({})", UNIT.fitted(unit, 0.1 * room)), UNIT)));
        pieces.extend(
            (!remark.is_empty()).then(|| (format!("   {}", REMARK.fitted(remark, 0.35 * room)), REMARK)),
        );
        let end = self.left + 16.0 + pieces.iter().map(|(text, pen)| pen.width(text)).sum::<f32>();
        self.shapes.push(Shape::Text(pieces, [self.left, baseline], Anchor::Start));
        match body {
            Body::Traces { traces, .. } if traces.len() == 1 && traces[0].0.label.is_empty() => {
                let values = traces[0].0.points.iter().map(|point| point.y);
                let [low, high] = [f64::min, f64::max].map(|pick| spell(values.clone().fold(f64::NAN, pick)));
                let extremes = if body.constant().is_some() {
                    "constant".into()
                } else {
                    format!("min {low}   max {high}")
                };
                if end + LABEL.width(&extremes) < self.right {
                    self.write(&extremes, LABEL, [self.right, baseline], Anchor::End);
                }
            }
            Body::Traces { traces, .. } => {
                let entries =
                    Vec::from_iter(traces.iter().map(|(trace, colour)| (&trace.label[..], *colour)));
                baseline = self.legend(&entries, end, baseline);
            }
            Body::Lanes(lanes) if lanes.is_flag => {}
            Body::Lanes(lanes) => {
                let entries =
                    Vec::from_iter(lanes.states.iter().map(|(word, colour, _)| (&word[..], *colour)));
                baseline = self.legend(&entries, end, baseline);
            }
            Body::Spectrogram(spectrogram, _) => {
                let [low, high] = spectrogram.labels();
                let high = high + if spectrogram.is_logarithmic { " (log)" } else { "" };
                let bar = Area {
                    left: self.right - LABEL.width(&high) - 96.0,
                    top: baseline - 8.5,
                    width: 90.0,
                    height: 9.0,
                };
                self.shapes.push(Shape::Image(bar, 255, (1..=255).map(palette::heat).collect()));
                self.write(&low, LABEL, [bar.left - 6.0, baseline], Anchor::End);
                self.write(&high, LABEL, [self.right, baseline], Anchor::End);
            }
        }
        self.top = baseline + 8.0;
    }

    fn label_peak(&mut self, Frame { area, axis, .. }: Frame, scale: Scale, (peak, colour): (Point, Colour)) {
        let (x, y) = (area.x(axis.share(peak.x)), area.y(scale.share(peak.y)));
        let label = format!("{} {}", spell(axis.number(peak.x)), REMARK.fitted(axis.unit().0, 60.0));
        let (side, anchor) = if x < area.x(0.8) { (8.0, Anchor::Start) } else { (-8.0, Anchor::End) };
        self.shapes.push(Shape::Lines(vec![vec![[x, y]]], 5.5, colour));
        self.write(label.trim_end(), Pen { size: 11.5, ..NAME }, [x + side, y + 4.0], anchor);
    }

    fn panel(&mut self, panel: &Panel, axis: &Axis, ticks: &[Tick], alarms: &[[i64; 2]]) {
        self.heading(panel);
        let height = match &panel.body {
            Body::Lanes(lanes) => lanes.traces.len().max(1) as f32 * (LANE + LANE_GAP) - LANE_GAP,
            body if body.constant().is_some() => LANE,
            _ => self.chart_height,
        };
        let area = Area { left: self.left, top: self.top, width: self.right - self.left, height };
        let (frame, scale) = (Frame { area, axis, density: self.density }, panel.body.scale());
        self.top = area.bottom() + 4.0;
        for (share, _) in ticks {
            self.rule([area.x(*share), area.top], [area.x(*share), area.bottom()], GRID);
        }
        for (share, label) in scale.map_or(Vec::new(), |scale| value_ticks(panel, scale, height)) {
            self.rule([area.left, area.y(share)], [area.right(), area.y(share)], GRID);
            self.write(
                &LABEL.fitted(&label, 140.0),
                LABEL,
                [area.left - 7.0, area.y(share) + 4.0],
                Anchor::End,
            );
        }
        match (&panel.body, scale) {
            (Body::Traces { traces, .. }, Some(scale)) => {
                self.shapes.extend(frame.shade(alarms, palette::faded(ALARM, 0.1)));
                if let [(only, _)] = &traces[..] {
                    self.shapes.extend(frame.gaps(only));
                }
                for (trace, colour) in traces {
                    self.shapes.extend(frame.trace(trace, scale, *colour, traces.len()));
                }
                let peak = peak(traces).filter(|_| matches!(axis.quantity, Quantity::Frequency(..)));
                peak.into_iter().for_each(|peak| self.label_peak(frame, scale, peak));
                self.rule([area.left, area.bottom()], [area.right(), area.bottom()], EDGE);
            }
            (Body::Spectrogram(spectrogram, _), _) => self.shapes.push(frame.spectrogram(spectrogram)),
            (Body::Lanes(lanes), _) => {
                for (index, trace) in lanes.traces.iter().enumerate() {
                    let area =
                        Area { top: area.top + index as f32 * (LANE + LANE_GAP), height: LANE, ..area };
                    self.shapes.extend(Frame { area, ..frame }.lane(trace, lanes));
                    if !trace.label.is_empty() {
                        let label = LABEL.fitted(&trace.label, 140.0);
                        self.write(&label, LABEL, [area.left - 7.0, area.y(0.5) + 4.0], Anchor::End);
                    }
                }
                if lanes.traces.iter().all(|trace| !trace.holds) {
                    self.rule([area.left, area.bottom()], [area.right(), area.bottom()], EDGE);
                }
            }
            (Body::Traces { .. }, None) => {}
        }
    }

    fn section(&mut self, section: &Section) {
        let (axis, alarms, width) = (&section.axis, section.alarms(), self.right - self.left);
        let widest =
            axis.ticks(f64::from(width / 80.0)).iter().map(|tick| LABEL.width(&tick.1)).fold(0.0, f32::max);
        let (ticks, mut labelled) = (axis.ticks(f64::from(width / (widest + 16.0).max(80.0))), self.top);
        for (index, panel) in section.panels.iter().enumerate() {
            self.panel(panel, axis, &ticks, &alarms);
            let left = section.panels.len() - index - 1;
            if left == 0 || left > 1 && self.top - labelled > BETWEEN_LABELS {
                for (share, label) in &ticks {
                    let x = (self.left + width * *share as f32)
                        .min(self.right + MARGIN - 3.0 - LABEL.width(label) / 2.0);
                    self.write(label, LABEL, [x, self.top + 12.0], Anchor::Middle);
                }
                (self.top, labelled) = (self.top + 14.0, self.top);
            }
        }
        self.write(
            &REMARK.fitted(&axis.title(), width),
            REMARK,
            [self.left + width / 2.0, self.top + 16.0],
            Anchor::Middle,
        );
        self.top += 22.0;
    }
}

pub fn scene(figure: &Figure, size: Size, density: f32) -> Scene {
    let (width, panels) =
        (f32::from(size.width), || figure.sections.iter().flat_map(|section| &section.panels));
    let chart_height = f32::from(size.chart_height(figure));
    let labels = panels().flat_map(|panel| match (&panel.body, panel.body.scale()) {
        (Body::Lanes(lanes), _) => lanes.traces.iter().map(|trace| trace.label.clone()).collect(),
        (_, scale) => Vec::from_iter(
            scale.into_iter().flat_map(|it| value_ticks(panel, it, chart_height)).map(|it| it.1),
        ),
    });
    let left =
        (MARGIN + 4.0 + labels.map(|label| LABEL.width(&LABEL.fitted(&label, 140.0))).fold(12.0, f32::max))
            .round();
    let mut sheet =
        Sheet { shapes: Vec::new(), left, right: width - MARGIN, top: 42.0, chart_height, density };
    let rows = figure.summary();
    sheet.write(
        &TITLE.fitted(&figure.title, sheet.right - left - REMARK.width(&rows) - 16.0),
        TITLE,
        [left, 31.0],
        Anchor::Start,
    );
    sheet.write(&rows, REMARK, [sheet.right, 31.0], Anchor::End);
    figure.sections.iter().for_each(|section| sheet.section(section));
    for note in figure.notes.iter().take(12) {
        sheet.top += 16.0;
        sheet.write(
            &LABEL.fitted(&note.replace('`', ""), sheet.right - left),
            LABEL,
            [left, sheet.top - 2.0],
            Anchor::Start,
        );
    }
    Scene { title: figure.title.clone(), width, height: (sheet.top + 12.0).round(), shapes: sheet.shapes }
}
