//! What stands within the frame of a panel: lines, lanes and the cells of a spectrogram.

use super::axis::{Axis, Scale};
use super::figure::{Lanes, runs};
use super::palette::{self, Colour};
use super::shapes::{Anchor, Area, Pen, Shape};
use super::spectra::Spectrogram;
use super::trace::{Point, Style, Trace, thinned};

/// A line with no more samples has a dot at each.
const MOST_MARKED: u64 = 60;
/// More gaps are not shaded, since the panel would be grey.
const MOST_SHADED: usize = 50;

/// Where a panel is, and what its width stands for.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub area: Area,
    pub axis: &'a Axis,
    /// The pixels of the picture for each of the layout.
    pub density: f32,
}

impl Frame<'_> {
    fn columns(self) -> usize {
        (self.area.width * self.density) as usize
    }

    /// The columns of pixels that a stretch touches.
    fn touched(self, stretch: [i64; 2]) -> std::ops::Range<usize> {
        let ([from, to], count) =
            (stretch.map(|x| self.axis.share(x) * self.columns() as f64), self.columns());
        let first = (from as usize).min(count - 1);
        if to < 0.0 || from > count as f64 {
            0..0
        } else {
            first..(to.round() as usize).clamp(first + 1, count)
        }
    }

    /// Stretches that touch are one, so that their shades do not add up.
    pub fn shade(self, stretches: &[[i64; 2]], colour: Colour) -> Vec<Shape> {
        let mut cells = vec![None; self.columns()];
        stretches.iter().for_each(|&stretch| cells[self.touched(stretch)].fill(Some(0)));
        self.blocks(&cells).into_iter().map(|(area, _)| Shape::Rectangle(area, colour)).collect()
    }

    /// The runs of columns that have one value.
    fn blocks(self, cells: &[Option<usize>]) -> Vec<(Area, usize)> {
        let (mut blocks, mut start) = (Vec::new(), 0);
        for run in cells.chunk_by(PartialEq::eq) {
            let shares = [start, start + run.len()].map(|column| column as f64 / cells.len() as f64);
            blocks.extend(run[0].map(|value| (self.area.between(shares), value)));
            start += run.len();
        }
        blocks
    }

    pub fn gaps(self, trace: &Trace) -> Vec<Shape> {
        let pairs = trace.points.windows(3).filter(|it| it[1].y.is_nan() && !it[2].y.is_nan());
        let gaps = Vec::from_iter(pairs.map(|it| [it[1].x, it[2].x]));
        let is_shaded =
            trace.style != Style::Dots && gaps.len() <= MOST_SHADED.min(trace.samples as usize / 4);
        if is_shaded { self.shade(&gaps, palette::faded(palette::FAINT, 0.13)) } else { Vec::new() }
    }

    /// It is one of so many `traces`.
    pub fn trace(self, trace: &Trace, scale: Scale, colour: Colour, traces: usize) -> [Shape; 2] {
        let bucket = (self.axis.range[1].abs_diff(self.axis.range[0]) / self.columns() as u64).max(1) as i64;
        let points = thinned(&trace.points, self.axis.range[0], bucket);
        let place =
            |point: &Point| [self.area.x(self.axis.share(point.x)), self.area.y(scale.share(point.y))];
        let (mut lines, mut dots) = (Vec::new(), Vec::new());
        for stretch in points.split_inclusive(|point| point.y.is_nan()) {
            let mut line: Vec<[f32; 2]> = Vec::new();
            for point in stretch {
                let held = line
                    .last()
                    .filter(|_| trace.style == Style::Steps)
                    .map(|last| [place(point)[0], last[1]]);
                line.extend(held.into_iter().chain((!point.y.is_nan()).then(|| place(point))));
            }
            line.dedup();
            if line.len() == 1
                || trace.style == Style::Dots
                || trace.style == Style::Line && trace.samples <= MOST_MARKED
            {
                dots.extend(line.iter().map(|&point| vec![point]));
            }
            lines.extend((line.len() > 1 && trace.style != Style::Dots).then_some(line));
        }
        let travel: f32 =
            lines.iter().flat_map(|line| line.windows(2)).map(|pair| (pair[1][1] - pair[0][1]).abs()).sum();
        let is_dense = travel > 8.0 * self.area.width;
        let colour = if is_dense && traces > 1 { palette::faded(colour, 0.75) } else { colour };
        let (width, diameter) =
            (if is_dense || traces > 8 { 1.0 } else { 1.5 }, if dots.len() > 300 { 2.5 } else { 4.5 });
        [Shape::Lines(lines, width, colour), Shape::Lines(dots, diameter, colour)]
    }

    pub fn lane(self, trace: &Trace, lanes: &Lanes) -> Vec<Shape> {
        let mut cells: Vec<Option<usize>> = vec![None; self.columns()];
        for (stretch, value) in runs(trace) {
            for cell in &mut cells[self.touched(stretch)] {
                *cell = cell.filter(|&other| lanes.states[other].2 < lanes.states[value].2).or(Some(value));
            }
        }
        let (mut blocks, mut shapes) = (self.blocks(&cells), Vec::new());
        // The narrow ones are widened, and lie on top.
        let narrow = Vec::from_iter(
            blocks.extract_if(.., |(area, value)| area.width < 2.0 && (*value > 0 || !lanes.is_alarm)),
        );
        for (area, value) in blocks
            .into_iter()
            .chain(narrow.into_iter().map(|(area, value)| (Area { width: 2.0, ..area }, value)))
        {
            let (word, colour, _) = &lanes.states[value];
            shapes.push(Shape::Rectangle(area, *colour));
            let pen = Pen {
                size: 10.5,
                is_bold: true,
                colour: if *colour == palette::IDLE { palette::FAINT } else { palette::PAPER },
            };
            let word = pen.fitted(word, 300.0);
            if pen.width(&word) + 8.0 < area.width {
                shapes.push(Shape::Text(vec![(word, pen)], [area.x(0.5), area.y(0.5) + 3.6], Anchor::Middle));
            }
        }
        shapes
    }

    /// A pixel has the highest of the cells that touch it.
    pub fn spectrogram(self, spectrogram @ Spectrogram { spans, bands, .. }: &Spectrogram) -> Shape {
        let (width, height) = (self.columns(), (self.area.height * self.density) as usize);
        let mut highest = vec![0; width * height];
        for (&span, slice) in spans.iter().zip(spectrogram.levels().chunks(*bands)) {
            for (row, pixels) in highest.chunks_mut(width).rev().enumerate() {
                let first = row * bands / height;
                let level = slice[first..((row + 1) * bands / height).max(first + 1)]
                    .iter()
                    .max()
                    .copied()
                    .unwrap_or(0);
                pixels[self.touched(span)].iter_mut().for_each(|pixel| *pixel = level.max(*pixel));
            }
        }
        let colours = Vec::from_iter((0..=255).map(palette::heat));
        Shape::Image(self.area, width, highest.into_iter().map(|level| colours[usize::from(level)]).collect())
    }
}
