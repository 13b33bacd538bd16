//! The points of one line, thinned so that no spike and no gap is lost.
//!
//! Time is cut into buckets. Each keeps its first and last point, its lowest and highest, and its first NULL, which is
//! M4 of Jugel and others with gaps added. So every point that stays is a sample, at its own time.

/// NaN is NULL.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub x: i64,
    pub y: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Line,
    /// Each value holds until the next.
    Steps,
    /// A value is only of its instant.
    Dots,
}

#[derive(Clone, Debug)]
pub struct Trace {
    pub label: String,
    pub style: Style,
    /// In order. A gap begins with a NULL.
    pub points: Vec<Point>,
    /// The width of its buckets, or 0 if it has every sample.
    pub resolution: i64,
    /// The samples that it stands for.
    pub samples: u64,
    /// Whether its last value holds after its table has ended.
    pub holds: bool,
}

struct Bucket {
    end: i64,
    count: u64,
    /// The first, the lowest, the highest, the first NULL and the last, each after its number.
    kept: [(u64, Point); 5],
}

impl Bucket {
    fn new(point: Point, origin: i64, width: i64) -> Self {
        let rest = width - point.x.wrapping_sub(origin).rem_euclid(width);
        Self { end: point.x.saturating_add(rest), count: 0, kept: [(0, point); 5] }
    }

    #[inline]
    fn takes(&mut self, point: Point) -> bool {
        let [_, low, high, null, last] = &mut self.kept;
        if point.x < last.1.x || point.x >= self.end {
            return false;
        }
        self.count += 1;
        *last = (self.count, point);
        if point.y < low.1.y || low.1.y.is_nan() {
            *low = *last;
        }
        if point.y > high.1.y || high.1.y.is_nan() {
            *high = *last;
        }
        if point.y.is_nan() && !null.1.y.is_nan() {
            *null = *last;
        }
        true
    }

    fn close(&self, points: &mut Vec<Point>) {
        let mut next = 0;
        while let Some(&(number, point)) = self.kept.iter().filter(|it| it.0 >= next).min_by_key(|it| it.0) {
            points.push(point);
            next = number + 1;
        }
    }
}

/// What stays of `points` in buckets of `width`, one of which begins at `origin`.
pub fn thinned(points: &[Point], origin: i64, width: i64) -> Vec<Point> {
    let (mut kept, mut rest) = (Vec::new(), points);
    while let [first, others @ ..] = rest {
        let mut bucket = Bucket::new(*first, origin, width);
        rest = &others[others.iter().take_while(|&&point| bucket.takes(point)).count()..];
        bucket.close(&mut kept);
    }
    kept
}

/// Doubles `width`, so that buckets only merge, until no more than `most` points are left.
fn shrink(points: &mut Vec<Point>, width: &mut i64, most: usize) {
    while points.len() > most && *width < 1 << 61 {
        *width = match *width {
            0 => (Spacing::of(points.iter().map(|point| point.x)).median as u64).next_power_of_two() as i64,
            width => 2 * width,
        };
        *points = thinned(points, 0, *width);
    }
}

/// The least and the greatest of the finite `values`.
pub fn extent(values: &mut dyn Iterator<Item = f64>) -> Option<[f64; 2]> {
    let widen = |[low, high]: [f64; 2], value: f64| [low.min(value), high.max(value)];
    let ends = values.filter(|value| value.is_finite()).fold([f64::INFINITY, f64::NEG_INFINITY], widen);
    (ends[0] <= ends[1]).then_some(ends)
}

impl Trace {
    pub fn shrink(&mut self, most: usize) {
        shrink(&mut self.points, &mut self.resolution, most);
    }

    pub fn extent(&self) -> Option<[f64; 2]> {
        extent(&mut self.points.iter().map(|point| point.y))
    }

    /// Lets the last value hold until `end`.
    pub fn hold_until(&mut self, end: i64) {
        let last = self.points.last().filter(|last| last.x < end && !last.y.is_nan());
        self.points.extend(last.map(|last| Point { x: end, y: last.y }));
    }
}

/// How far apart the first samples are.
#[derive(Clone, Copy, Debug)]
pub struct Spacing {
    pub median: i64,
    /// The mean step, if nine in ten are within a third of the median.
    pub period: Option<f64>,
    /// A longer step is a hole.
    pub longest: i64,
}

impl Spacing {
    pub fn of(times: impl Iterator<Item = i64> + Clone) -> Self {
        let steps = times.clone().skip(1).zip(times).map(|(later, earlier)| later.saturating_sub(earlier));
        Self::of_steps(steps.filter(|&step| step > 0).take(1 << 14).collect())
    }

    fn of_steps(mut steps: Vec<i64>) -> Self {
        steps.sort_unstable();
        let Some(&median) = steps.get(steps.len().saturating_sub(1) / 2) else {
            return Self { median: 1, period: None, longest: i64::MAX };
        };
        let near = Vec::from_iter(steps.iter().filter(|step| step.abs_diff(median) <= median as u64 / 3));
        let mean = near.iter().map(|&&step| step as f64).sum::<f64>() / near.len() as f64;
        // Among a few steps, one may be a hole.
        let is_even = 10 * near.len() >= 9 * steps.len() || near.len() >= 3 && near.len() + 1 == steps.len();
        let longest = match is_even {
            true => (1.5 * mean) as i64,
            // Bursts of even samples.
            false if near.len() >= 3 && 3 * near.len() >= 2 * steps.len() => median.saturating_mul(5),
            false => steps[steps.len() * 9 / 10].saturating_mul(10),
        };
        Self { median: median.min(1 << 60), period: is_even.then_some(mean), longest }
    }
}

/// Whether a step that is too long for the [`Spacing`] breaks a trace.
#[derive(Clone, Copy, PartialEq)]
pub enum Holes {
    Never,
    IfEven,
    Always,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Values {
    Numbers,
    /// Only their changes matter.
    States,
    /// The same. But if they come evenly, and mostly as they were, they are samples, and are unknown in a hole.
    SampledStates,
}

/// `points` with a NULL in each hole, and with none after another. Within a bucket of `width`, samples have been left out,
/// so a long step there is no hole.
fn with_holes(points: &[Point], spacing: Spacing, width: i64) -> Vec<Point> {
    let mut marked = Vec::<Point>::new();
    for &point in points {
        let is_apart = |last: &&Point| {
            point.x.saturating_sub(last.x) > spacing.longest
                && (width == 0 || last.x.div_euclid(width) != point.x.div_euclid(width))
        };
        let before = marked.last().filter(|last| !last.y.is_nan()).filter(is_apart);
        marked.extend(before.map(|last| Point { x: last.x + spacing.median, y: f64::NAN }));
        if !point.y.is_nan() || marked.last().is_none_or(|last| !last.y.is_nan()) {
            marked.push(point);
        }
    }
    marked
}

/// Takes any number of points in any order, and keeps up to `capacity`.
pub struct Thinner {
    points: Vec<Point>,
    capacity: usize,
    values: Values,
    /// A power of two, or 0 while it has every point.
    width: i64,
    open: Option<Bucket>,
    spacing: Option<Spacing>,
    /// The points that the latest compaction has left.
    compacted: usize,
    pub samples: u64,
    /// The samples that have the value of the one before.
    pub repeats: u64,
    previous: f64,
}

impl Thinner {
    pub fn new(capacity: usize, values: Values) -> Self {
        let (points, width, open, spacing, compacted, samples, repeats) = Default::default();
        Self {
            points,
            capacity,
            values,
            width,
            open,
            spacing,
            compacted,
            samples,
            repeats,
            previous: f64::NAN,
        }
    }

    #[inline]
    pub fn push(&mut self, point: Point) {
        self.samples += u64::from(!point.y.is_nan());
        self.repeats += u64::from(std::mem::replace(&mut self.previous, point.y) == point.y);
        if !self.open.as_mut().is_some_and(|bucket| bucket.takes(point)) {
            self.begin(point);
        }
    }

    #[inline(never)]
    fn begin(&mut self, point: Point) {
        self.open.take().inspect(|bucket| bucket.close(&mut self.points));
        if self.points.len() + 5 >= self.capacity {
            self.compact(self.capacity * 3 / 4);
        }
        match self.width {
            0 => self.points.push(point),
            width => self.open = Some(Bucket::new(point, 0, width)),
        }
    }

    fn compact(&mut self, most: usize) -> Spacing {
        let points = &mut self.points;
        let is_sorted = points.is_sorted_by_key(|point| point.x);
        if !is_sorted {
            points.sort_by_key(|point| point.x);
        }
        let spacing = *self.spacing.get_or_insert_with(|| Spacing::of(points.iter().map(|point| point.x)));
        if self.values == Values::SampledStates {
            // Holes can only be told while their neighbours are there.
            if spacing.period.is_some()
                && 2 * self.repeats >= self.samples
                && (is_sorted || self.compacted == 0)
            {
                let new = points.split_off(self.compacted.saturating_sub(1));
                points.extend(with_holes(&new, spacing, self.width));
            } else {
                self.values = Values::States;
            }
        }
        if self.values != Values::Numbers {
            let same = |a: &Point, b: &Point| a.y.to_bits() == b.y.to_bits();
            let runs = points.chunk_by(same).flat_map(|run| run[..1].iter().chain(run[1..].last()));
            *points = runs.copied().collect();
        } else if !is_sorted && self.width > 0 {
            *points = thinned(points, 0, self.width);
        }
        shrink(points, &mut self.width, most);
        self.compacted = points.len();
        spacing
    }

    pub fn finish(mut self, label: String, style: Style, holes: Holes) -> Trace {
        self.open.take().inspect(|bucket| bucket.close(&mut self.points));
        let spacing = self.compact(self.capacity);
        let has_holes = holes == Holes::Always || holes == Holes::IfEven && spacing.period.is_some();
        let longest = if has_holes { spacing.longest } else { i64::MAX };
        let points = with_holes(&self.points, Spacing { longest, ..spacing }, self.width);
        let holds = style == Style::Steps && !has_holes && self.values != Values::SampledStates;
        Trace { label, style, points, resolution: self.width, samples: self.samples, holds }
    }
}
