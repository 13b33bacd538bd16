//! Scales, and where their ticks are.

use qsc_core::Zone;
use qsc_formats::Epoch;
use qsc_formats::time::iso::{self, SECOND};

use super::Clock;
pub use super::guess::Bins;
use crate::units::significant;

const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
/// No axis has more ticks, whatever its numbers are.
const MOST_TICKS: usize = 200;

/// Where it is, from 0 to 1, and its label.
pub type Tick = (f64, String);

/// With five digits, or all of a whole number.
pub fn spell(value: f64) -> String {
    let text = match value.abs() {
        0.0 | 1e-4..1e10 => significant(value + 0.0, 5),
        f64::INFINITY => value.to_string().replace("inf", "∞"),
        _ => format!("{:e}", format!("{value:.4e}").parse().unwrap_or(value)),
    };
    text.replace('-', "−")
}

/// Up to about `count` multiples of 1, 2 or 5 times a power of ten, each with its label.
fn round_numbers([low, high]: [f64; 2], count: f64) -> Vec<(f64, String)> {
    let least = high / count - low / count;
    let power = 10_f64.powi(least.log10().floor() as i32);
    let step =
        [1.0, 2.0, 5.0].into_iter().map(|it| it * power).find(|&it| it >= least).unwrap_or(10.0 * power);
    let (place, largest) = ((step * 1.001).log10().floor(), low.abs().max(high.abs()));
    let label = |value: f64| match (1e-4..1e13).contains(&largest) {
        _ if value == 0.0 => "0".into(),
        true => format!("{value:.*}", -place as usize),
        false => format!("{value:.*e}", (value.abs().log10().floor() - place) as usize),
    };
    let values = (0..MOST_TICKS).map(|index| ((low / step).ceil() + index as f64) * step);
    let values = values.take_while(|value| value.is_finite() && *value <= high + step * 1e-9);
    values.map(|value| (value, label(value).replace('-', "−"))).collect()
}

/// From values to shares of a length.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    pub range: [f64; 2],
    pub is_logarithmic: bool,
}

impl Scale {
    /// One with some room around `extent`.
    pub fn around([low, high]: [f64; 2], is_logarithmic: bool) -> Self {
        let range = if is_logarithmic {
            let room = (high / low).powf(0.05).clamp(1.2, 1e3);
            [low / room, high * room]
        } else {
            let room = match 0.06 * high - 0.06 * low {
                room if room > (1e-14 * high.abs()).max(1e-300) => room,
                _ if high.abs() < 1e-290 => 1.0,
                _ => 0.1 * high.abs(),
            };
            [low - room, high + room]
        };
        Self { range: range.map(|end| end.clamp(f64::MIN, f64::MAX)), is_logarithmic }
    }

    /// What lies beyond an end, as an infinite value does, is at that end.
    pub fn share(&self, value: f64) -> f64 {
        let place = |value: f64| if self.is_logarithmic { value.max(0.0).ln() } else { value / 2.0 };
        let [low, high] = self.range.map(place);
        ((place(value) - low) / (high - low)).clamp(0.0, 1.0)
    }

    pub fn ticks(&self, count: f64) -> Vec<Tick> {
        let [low, high] = self.range.map(f64::log10);
        let values = if self.is_logarithmic && high - low > 1.0 {
            let powers = (low.floor() as i32..=high as i32).step_by(((high - low) / count).ceil() as usize);
            let factors: &[f64] = if 2.0 * (high - low) < count { &[1.0, 3.0] } else { &[1.0] };
            let values =
                powers.flat_map(|power| factors.iter().map(move |factor| factor * 10_f64.powi(power)));
            let values = values.filter(|value| (self.range[0]..=self.range[1]).contains(value));
            values.map(|value| (value, spell(value))).collect()
        } else {
            round_numbers(self.range, count)
        };
        values.into_iter().map(|(value, label)| (self.share(value), label)).collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Quantity {
    Time(Clock),
    /// Counted in bins, with its name and its unit.
    Frequency(Bins, (String, String)),
}

/// A horizontal one.
#[derive(Clone, Debug)]
pub struct Axis {
    pub quantity: Quantity,
    /// The first is below the second.
    pub range: [i64; 2],
}

pub fn with_unit(name: &str, unit: &str) -> String {
    if unit.is_empty() { name.into() } else { format!("{name} ({unit})") }
}

/// As `2024-03-01 14:30:00.25`.
fn local_time(zone: Zone, instant: i64) -> String {
    Epoch::Calendar.spell(zone.local(instant)).replace('T', " ").replace('Z', "")
}

/// The first days of every so many `months`.
fn months(zone: Zone, from: i64, months: i64) -> impl Iterator<Item = i64> {
    let first = (1969 + from.div_euclid(DAY) * 4 / 1461) * 12 / months;
    let days = (first..).map_while(move |count| iso::days(count * months / 12, count * months % 12 + 1, 1));
    days.map(move |days| zone.first_from(days.saturating_mul(DAY))).filter(move |&start| start >= from)
}

fn dates(zone: Zone, [from, to]: [i64; 2], count: f64) -> Vec<(i64, String)> {
    let least = to.abs_diff(from) as f64 / count;
    let fractions = (0..9).flat_map(|power| [1, 2, 5].map(|factor| factor * 10_i64.pow(power)));
    let sixties =
        [SECOND, MINUTE].into_iter().flat_map(|unit| [1, 2, 5, 10, 15, 30].map(|factor| factor * unit));
    let hours = [1, 2, 3, 6, 12, 24, 48, 96, 168, 336].map(|factor| factor * HOUR);
    // Fractions of a second make labels long.
    let is_enough = |&step: &i64| step as f64 >= least * if step < SECOND { 1.4 } else { 1.0 };
    let (instants, length): (Vec<i64>, _) = match fractions.chain(sixties).chain(hours).find(is_enough) {
        Some(step) => {
            let all = std::iter::successors(Some(from - 1), |&before| Some(zone.next_multiple(before, step)));
            let length = match step {
                DAY.. => 10,
                MINUTE.. => 16,
                SECOND.. => 19,
                _ => 29 - step.ilog10() as usize,
            };
            (all.skip(1).take(MOST_TICKS).take_while(|&instant| instant <= to).collect(), length)
        }
        None => {
            let steps = [1, 2, 3, 6, 12, 24, 60, 120, 240].into_iter();
            let step = steps.into_iter().find(|&step| (step * 30 * DAY) as f64 >= least).unwrap_or(600);
            let starts = months(zone, from, step).take(MOST_TICKS).take_while(|&start| start <= to);
            (starts.collect(), if step < 12 { 7 } else { 4 })
        }
    };
    let label = |instant: i64| {
        let text = local_time(zone, instant);
        let text = format!("{text}{}000000000", if text.len() == 19 { "." } else { "" });
        match &text[..length] {
            text if length <= 10 || length == 16 && text.ends_with("00:00") => {
                text[..length.min(10)].to_owned()
            }
            text => text[11..].to_owned(),
        }
    };
    instants.into_iter().map(|instant| (instant, label(instant))).collect()
}

impl Axis {
    pub fn share(&self, x: i64) -> f64 {
        (i128::from(x) - i128::from(self.range[0])) as f64 / self.range[1].abs_diff(self.range[0]) as f64
    }

    /// The unit of its labels, what x = 0 is in that, and the same for each further one.
    pub fn unit(&self) -> (&str, f64, f64) {
        let (largest, length) =
            (self.range[0].saturating_abs().max(self.range[1]), self.range[1].abs_diff(self.range[0]));
        match &self.quantity {
            Quantity::Frequency(bins, (_, unit)) => (unit, bins.first, bins.step),
            Quantity::Time(Clock::Rows) => ("", 0.0, 1e-9),
            Quantity::Time(Clock::Seconds) if largest < 1_000_000 => ("µs", 0.0, 1e-3),
            Quantity::Time(Clock::Seconds) if largest < SECOND / 5 => ("ms", 0.0, 1e-6),
            Quantity::Time(Clock::Seconds) if length > 5 * HOUR as u64 => ("h", 0.0, 1.0 / HOUR as f64),
            Quantity::Time(_) => ("s", 0.0, 1e-9),
        }
    }

    pub fn number(&self, x: i64) -> f64 {
        let (_, first, step) = self.unit();
        first + x as f64 * step
    }

    pub fn title(&self) -> String {
        match &self.quantity {
            Quantity::Frequency(_, (name, unit)) => with_unit(name, unit),
            Quantity::Time(Clock::Rows) => "Row".into(),
            Quantity::Time(Clock::Seconds) => with_unit("Time", self.unit().0),
            &Quantity::Time(Clock::Dates(zone)) => {
                let [first, last] = self.range.map(|end| local_time(zone, end)[..10].to_owned());
                let days = if first == last { first } else { format!("{first} to {last}") };
                format!("{days} ({})", zone.name)
            }
        }
    }

    pub fn ticks(&self, count: f64) -> Vec<Tick> {
        match self.quantity {
            Quantity::Time(Clock::Dates(zone)) => dates(zone, self.range, count)
                .into_iter()
                .map(|(instant, label)| (self.share(instant), label))
                .collect(),
            _ => Scale { range: self.range.map(|end| self.number(end)), is_logarithmic: false }.ticks(count),
        }
    }
}
