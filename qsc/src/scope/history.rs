//! The past of one stream in bounded memory: its latest rows as they were, and earlier ones thinned.

/// A row begins with its seconds and the number of its key. NULL is NaN.
pub const HEAD: usize = 2;
/// The most points that thinning keeps of a stretch.
pub const KEPT: usize = 4;

/// Seconds, and a value.
pub type Point = [f64; 2];

/// Of consecutive values, the places of the least, the greatest, the first NULL and the last, in order.
fn extremes(values: impl Iterator<Item = f64>) -> [usize; KEPT] {
    let (mut low, mut high, mut null, mut last) = ((f64::INFINITY, 0), (f64::NEG_INFINITY, 0), None, 0);
    for (place, value) in values.enumerate() {
        if value < low.0 {
            low = (value, place);
        }
        if value > high.0 {
            high = (value, place);
        }
        if value.is_nan() {
            null.get_or_insert(place);
        }
        last = place;
    }
    let mut places = [low.1, high.1, null.unwrap_or(last), last];
    places.sort_unstable();
    places
}

/// How many of the leading `items` lie in one stretch of so many `seconds`. Stretches begin at multiples of that, so
/// a picture that moves on keeps its points.
fn stretch(mut times: impl Iterator<Item = f64>, seconds: f64) -> usize {
    let end = times.next().map_or(0.0, |first| ((first / seconds).floor() + 1.0) * seconds);
    1 + times.take_while(|&time| time < end).count()
}

/// Keeps the extremes of each stretch of so many `seconds`.
pub fn thin(mut points: &[Point], seconds: f64) -> Vec<Point> {
    let mut kept = Vec::new();
    while !points.is_empty() {
        let own;
        (own, points) = points.split_at(stretch(points.iter().map(|point| point[0]), seconds));
        let places = extremes(own.iter().map(|point| point[1]));
        kept.extend(places.chunk_by(|a, b| a == b).map(|same| own[same[0]]));
    }
    kept
}

pub struct History {
    width: usize,
    thinned: Vec<f64>,
    latest: Vec<f64>,
    pub room: Room,
}

#[derive(Clone, Copy)]
pub struct Room {
    /// The rows that are kept as they were, and then as thinned ones.
    pub rows: [usize; 2],
    /// The seconds of the stretches that those are thinned by.
    pub stretch: f64,
}

impl History {
    pub fn new(columns: usize, room: Room) -> Self {
        Self { width: HEAD + columns, thinned: Vec::new(), latest: Vec::new(), room }
    }

    /// `row` is no earlier than those before it.
    pub fn push(&mut self, row: &[f64]) {
        if self.latest.len() >= self.room.rows[0] * self.width {
            self.age();
        }
        self.latest.extend_from_slice(row);
    }

    /// Thins the earliest quarter of the latest rows.
    fn age(&mut self) {
        let (width, aged) = (self.width, (self.latest.len() / self.width).div_ceil(4) * self.width);
        let mut rows = &self.latest[..if self.room.rows[1] == 0 { 0 } else { aged }];
        while !rows.is_empty() {
            let own;
            (own, rows) =
                rows.split_at(width * stretch(rows.iter().step_by(width).copied(), self.room.stretch));
            let (count, start) = (own.len() / width, self.thinned.len());
            if count <= KEPT {
                self.thinned.extend_from_slice(own);
                continue;
            }
            // The columns have their extremes at different instants, and share evenly spaced ones instead.
            (0..KEPT).for_each(|row| {
                self.thinned.extend_from_slice(&own[row * (count - 1) / (KEPT - 1) * width..][..width])
            });
            for column in HEAD..width {
                for (row, place) in
                    extremes(own[column..].iter().step_by(width).copied()).into_iter().enumerate()
                {
                    self.thinned[start + row * width + column] = own[place * width + column];
                }
            }
        }
        self.thinned.drain(..self.thinned.len().saturating_sub(self.room.rows[1] * width));
        self.latest.drain(..aged);
    }

    pub fn len(&self) -> usize {
        (self.thinned.len() + self.latest.len()) / self.width
    }

    pub fn row(&self, number: usize) -> &[f64] {
        match (number * self.width).checked_sub(self.thinned.len()) {
            Some(start) => &self.latest[start..][..self.width],
            None => &self.thinned[number * self.width..][..self.width],
        }
    }

    /// How many rows are earlier than `time`.
    pub fn before(&self, time: f64) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if self.row(middle)[0] < time { (middle + 1, high) } else { (low, middle) };
        }
        low
    }

    /// Those of a column between two times, and one on either side. With a `key`, only those of its rows.
    pub fn points(&self, column: usize, key: Option<usize>, [from, to]: [f64; 2]) -> Vec<Point> {
        let rows = (self.before(from).saturating_sub(1)..self.len().min(self.before(to) + 1))
            .map(|row| self.row(row));
        rows.filter(|row| key.is_none_or(|key| row[1] == key as f64))
            .map(|row| [row[0], row[HEAD + column]])
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spike_and_no_null_is_lost_however_old_it_is_and_however_few_points_are_asked_for() {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut history = History::new(2, Room { rows: [700, 5000], stretch: 0.1 });
        let marks = Vec::from_iter((0..60).map(|mark| 1000 * mark + rng.usize(..400)));
        let marked = |mark: usize| [100.0 + mark as f64, -100.0 - mark as f64, f64::NAN][mark % 3];
        for row in 0..60_000 {
            let value = marks.binary_search(&row).map_or_else(|_| rng.f64(), marked);
            history.push(&[row as f64 / 1e3, 0.0, rng.f64(), value]);
        }
        // Each of 600 stretches, and each quarter of the latest rows, has left four at most.
        assert!(history.len() <= 700 + KEPT * (600 + 60_000 / 175), "{}", history.len());
        for seconds in [1e-9, 0.03, 0.5] {
            let points = thin(&history.points(1, None, [0.0, 60.0]), seconds);
            assert!(
                points.is_sorted_by_key(|point| point[0])
                    && points.len() as f64 <= 4.0 * (1.0 + 60.0 / seconds)
            );
            for (mark, &row) in marks.iter().enumerate() {
                let is_it = |&[time, value]: &Point| {
                    (time - row as f64 / 1e3).abs() <= 0.1 && value.total_cmp(&marked(mark)).is_eq()
                };
                assert!(points.iter().any(is_it), "row {row} in stretches of {seconds} s");
            }
        }
    }

    #[test]
    fn its_memory_is_bounded() {
        let mut history = History::new(1, Room { rows: [100, 50], stretch: 0.1 });
        (0..100_000).for_each(|row| history.push(&[f64::from(row) / 1e3, 0.0, 1.0]));
        assert!((125..=150).contains(&history.len()) && history.row(history.len() - 1)[0] == 99.999);
    }
}
