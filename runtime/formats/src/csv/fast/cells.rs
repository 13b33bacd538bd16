//! Finds the cells of the next few rows, as far as those have one shape.

use std::ops::Range;

use super::gaps::Gaps;
use super::search::{SPARE, Search, Separators};
use super::template::Template;
use super::vectors::Vectors;
use crate::Input;
use crate::csv::record::LONGEST;

/// The bytes that are searched at once, from after a row that was not plain to the usual case.
const REACH: Range<usize> = 128..8192;

pub struct Cells {
    separators: Separators,
    vectors: Option<Vectors>,
    /// For the separator before the first cell and each that follows: the place after it in the input's buffer.
    starts: Vec<u32>,
    /// The separator that ends each cell.
    ends: Vec<u8>,
    /// Which entries of a row in `starts` are its cells.
    places: Vec<usize>,
    gaps: Gaps,
    /// Where rows differ in their separators, this stands for `starts`. A row has its start
    /// twice, and then for each cell its start and one more than its end.
    bounds: Vec<[u32; 2]>,
    has_bounds: bool,
    /// For JSON Lines.
    pub template: Option<Template>,
    /// The entries of a row. In `starts` those are its separators, of which CR LF is two.
    stride: usize,
    /// The cells of a row.
    pub width: usize,
    /// The rows that are found and not taken.
    rows: Range<usize>,
    reach: usize,
}

/// One cell of each of some rows.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    /// All of the input's buffer that is filled.
    pub text: &'a [u8],
    /// From that of the first row's cell on.
    pub starts: &'a [u32],
    pub stride: usize,
    pub rows: usize,
}

/// The text from a cell's start on, which a reader may look at beyond the cell's length.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub onward: &'a [u8],
    pub length: usize,
}

impl<'a> Cell<'a> {
    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.onward[..self.length]
    }

    /// What a reader has scanned, if that was all of it.
    #[inline]
    pub fn whole<V>(self, scanned: Option<(V, usize)>) -> Option<V> {
        scanned.filter(|&(_, length)| length == self.length).map(|(value, _)| value)
    }
}

impl<'a> Column<'a> {
    #[inline(always)]
    pub fn cell(&self, row: usize) -> Cell<'a> {
        let next = self.starts[row * self.stride + 1] as usize;
        let start = self.starts[row * self.stride] as usize;
        Cell { onward: &self.text[start..], length: next - 1 - start }
    }

    /// How many of its leading cells pass.
    #[inline]
    pub fn leading(&self, passes: impl Fn(&[u8]) -> bool) -> usize {
        (0..self.rows).position(|row| !passes(self.cell(row).bytes())).unwrap_or(self.rows)
    }
}

impl Cells {
    /// `quote` is a further one, beside `"`.
    pub fn new(delimiter: u8, quote: u8, vectors: Option<Vectors>) -> Self {
        let (separators, starts, ends) = ([delimiter, b'\n', b'\r', b'"', quote], Vec::new(), Vec::new());
        let (places, gaps, bounds, has_bounds, template, stride, width) = Default::default();
        Self {
            separators,
            vectors,
            starts,
            ends,
            places,
            gaps,
            bounds,
            has_bounds,
            template,
            stride,
            width,
            rows: 0..0,
            reach: REACH.start,
        }
    }

    /// Another reader has moved the input.
    pub fn forget(&mut self) {
        (self.rows, self.reach) = (0..0, REACH.start);
    }

    /// How many rows are at hand, up to `most`.
    #[inline]
    pub fn rows(&mut self, input: &Input, most: usize) -> usize {
        if self.rows.is_empty() {
            self.find(input);
        }
        self.rows.len().min(most)
    }

    #[inline]
    pub fn column<'a>(&'a self, input: &'a Input, index: usize, rows: usize) -> Column<'a> {
        let place = if self.has_bounds { 2 + 2 * index } else { self.places[index] };
        let (text, stride) = (&input.buffer[..input.end], self.stride);
        Column { text, starts: &self.entries()[self.rows.start * stride + place..], stride, rows }
    }

    #[inline]
    fn entries(&self) -> &[u32] {
        if self.has_bounds { self.bounds.as_flattened() } else { &self.starts }
    }

    #[inline]
    pub fn take(&mut self, input: &mut Input, rows: usize) {
        self.rows.start += rows;
        input.start = self.entries()[self.rows.start * self.stride] as usize;
    }

    fn find(&mut self, input: &Input) {
        (self.rows, self.has_bounds) = (0..0, false);
        if self.template.is_some() {
            self.find_objects(input)
        } else {
            self.find_records(input)
        }
        if !self.rows.is_empty() {
            let length = |rows: usize| (self.entries()[rows * self.stride] - self.entries()[0]) as usize;
            self.reach = (2 * length(self.rows.end)).clamp(REACH.start, REACH.end).max(2 * length(1));
        }
    }

    fn set_bounds(&mut self, width: usize, rows: usize) {
        (self.has_bounds, self.width, self.stride, self.rows) = (true, width, 2 + 2 * width, 0..rows);
    }

    fn find_objects(&mut self, input: &Input) {
        let Some((count, _)) = self.search_lines(input, [b'\n'; 5]) else { return };
        let Some(template) = &self.template else { return };
        // No line with fewer bytes than values fits.
        let (width, starts) = (template.width(), &mut self.starts[..=count]);
        let count = count.min((starts[count] - starts[0]) as usize / width);
        self.bounds.resize(self.bounds.len().max((count + 1) * (1 + width)), [0; 2]);
        for (row, &start) in starts[..=count].iter().enumerate() {
            self.bounds[row * (1 + width)] = [start; 2];
        }
        let rows = template.rows(&input.buffer[..input.end], &mut starts[..count], &mut self.bounds);
        self.set_bounds(width, rows);
    }

    /// Among the first `count` separators. Quotes have to enclose a whole cell, with no quote or line end in it.
    fn find_quoted(&mut self, count: usize) {
        let (delimiter, mut width, mut is_quoted) = (self.separators[0], 1, false);
        for &end in self.ends[..count].iter().take_while(|&&end| end != b'\n') {
            is_quoted ^= end == b'"';
            width += usize::from(end == delimiter && !is_quoted);
        }
        let (ends, starts, mut at) = (&self.ends[..count], &self.starts[..=count], 0);
        let is_next = |at: usize, end: u8| ends.get(at) == Some(&end) && starts[at + 1] == starts[at] + 1;
        // It gives where the next row begins.
        let mut row = |bounds: &mut [[u32; 2]]| {
            let mut end = delimiter;
            for bounds in bounds {
                (end == delimiter).then_some(())?;
                if is_next(at, b'"') {
                    let start = starts[at + 1];
                    at += 1;
                    while *ends.get(at)? == delimiter {
                        at += 1;
                    }
                    (*bounds, at) = ([start, starts[at + 1]], at + 1);
                    end = *ends.get(at).filter(|&&end| ends[at - 1] == b'"' && is_next(at, end))?;
                } else {
                    end = *ends.get(at)?;
                    *bounds = [starts[at], starts[at + 1]];
                }
                at += 1;
            }
            if end == b'\r' && is_next(at, b'\n') {
                (end, at) = (b'\n', at + 1);
            }
            (end == b'\n').then(|| starts[at])
        };
        let (mut start, mut rows) = (starts[0], 0);
        loop {
            let (first, end) = (rows * (1 + width), (rows + 1) * (1 + width));
            if self.bounds.len() < end {
                self.bounds.resize(end, [0; 2]);
            }
            self.bounds[first] = [start; 2];
            let Some(next) = row(&mut self.bounds[first + 1..end]) else { break };
            (start, rows) = (next, rows + 1);
        }
        self.set_bounds(width, rows);
    }

    /// Sets `places` and `gaps` by the first row, and returns how many separators that has. `None` unless
    /// each of its cells is one entry.
    fn lay_out(&mut self, count: usize) -> Option<usize> {
        let (delimiter, mut at) = (self.separators[0], 0);
        self.places.clear();
        self.gaps.row.clear();
        loop {
            if self.ends[at..count].starts_with(b"\"\"") {
                self.places.push(at + 1);
                self.gaps.row.extend([u32::MAX, 0, u32::MAX]);
                at += 2;
            } else {
                self.places.push(at);
                self.gaps.row.push(0);
            }
            match self.ends[at..count] {
                [end, ..] if end == delimiter => at += 1,
                [b'\n', ..] => return Some(at + 1),
                [b'\r', b'\n', ..] => {
                    self.gaps.row.push(u32::MAX);
                    return Some(at + 2);
                }
                _ => return None,
            }
        }
    }

    fn find_records(&mut self, input: &Input) {
        let Some((count, last)) = self.search_lines(input, self.separators) else { return };
        let Some(stride) = self.lay_out(count) else {
            if matches!(self.ends[last..count], [b'\n', ..] | [b'\r', b'\n', ..]) {
                self.find_quoted(count);
            }
            return;
        };
        let (earlier, later) = (&self.ends[..count - stride], &self.ends[stride..count]);
        let repeated = match earlier == later {
            true => later.len(),
            // Some programs quote a cell only where they have to.
            false if stride > self.places.len() + 1 => return self.find_quoted(count),
            false => earlier.iter().zip(later).take_while(|(earlier, later)| earlier == later).count(),
        };
        (self.width, self.stride) = (self.places.len(), stride);
        self.rows.end = self.gaps.leading_rows(&self.starts, 1 + repeated / stride, self.vectors);
    }

    /// Lists the `separators` of at least a line. Returns how many they are, and which is the first line's end.
    fn search_lines(&mut self, input: &Input, separators: Separators) -> Option<(usize, usize)> {
        let most = input.bytes().len().min(LONGEST);
        loop {
            let (text, start) = (&input.bytes()[..self.reach.min(most)], input.start as u32);
            let room = self.ends.len().max(text.len() + SPARE);
            self.ends.resize(room, 0);
            self.starts.resize(room + 1, 0);
            self.starts[0] = start;
            let (starts, ends) = (&mut self.starts[1..], &mut self.ends[..]);
            let count = Search { text, separators, offset: start + 1, starts, ends }.with(self.vectors);
            match self.ends[..count].iter().position(|&end| end == b'\n' || end == b'\r') {
                Some(last) => return Some((count, last)),
                None if self.reach < most => self.reach *= 2,
                None => return None,
            }
        }
    }
}
