//! From a file's timestamps to its rate, class, burst and disorder.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::Hints;
use super::draft::{Draft, string};
use super::line::Line;
use super::rates::{round_rate, spell_span};
use crate::ir::{DEFAULT_BURST, DRIFT};
use crate::plan::Class;
use crate::units::Rate;

/// The most timestamps that are kept to put them in order.
const MOST_WAITING: usize = 8 << 20;

/// Gives its argument each timestamp and its line, in the order of the file, as often as it is asked.
pub type Times<'a> = &'a dyn Fn(&mut dyn FnMut(i64, Line)) -> Result<(), String>;

/// The steps from each timestamp to the next.
#[derive(Default)]
pub struct Steps {
    count: u64,
    first: i64,
    newest: i64,
    shortest: i64,
    longest: i64,
    /// How many there are of each length, which is cut to eight bits, and their sum.
    lengths: BTreeMap<i64, (u64, f64)>,
    /// How far a timestamp is behind the newest at most, and its line.
    pub disorder: (i64, Line),
}

impl Steps {
    pub fn add(&mut self, time: i64, line: Line) {
        self.count += 1;
        if self.count == 1 {
            (self.first, self.newest, self.shortest) = (time, time, i64::MAX);
        } else if time < self.newest {
            self.disorder =
                if self.newest - time > self.disorder.0 { (self.newest - time, line) } else { self.disorder };
        } else {
            let step = time - std::mem::replace(&mut self.newest, time);
            (self.shortest, self.longest) = (self.shortest.min(step), self.longest.max(step));
            let cut = 56_u32.saturating_sub(step.leading_zeros());
            let (count, sum) = self.lengths.entry(step >> cut << cut).or_default();
            (*count, *sum) = (*count + 1, *sum + step as f64);
        }
    }

    /// The typical step, if nine in ten are within a third of the median.
    fn usual(&self) -> Option<f64> {
        let (steps, mut passed) = (self.count - 1, 0);
        let (&median, &(alike, their_sum)) = self.lengths.iter().find(|(_, (count, _))| {
            passed += count;
            2 * passed >= steps
        })?;
        let near = self.lengths.range(median - median / 3..=median.saturating_add(median / 3));
        let (count, sum) =
            near.clone().fold((0, 0.0), |(count, sum), (_, more)| (count + more.0, sum + more.1));
        let (mean, middle) = (sum / count as f64, their_sum / alike as f64);
        // Delays pull the mean up. But where timestamps are coarse, only the mean is right.
        let is_fine = near.count() > 4 && (mean / middle - 1.0).abs() < 0.025;
        (median > 0 && 10 * count >= 9 * steps).then_some(if is_fine { middle } else { mean })
    }

    fn mean(&self) -> f64 {
        (self.newest - self.first) as f64 / (self.count - 1) as f64
    }
}

/// Gives `visit` the timestamps as the source will, in order.
fn in_order(times: Times, disorder: i64, visit: &mut dyn FnMut(i64)) -> Result<(), String> {
    let (mut waiting, mut newest, mut is_full) = (BinaryHeap::new(), i64::MIN, false);
    times(&mut |time, _| {
        newest = newest.max(time);
        is_full |= waiting.len() >= MOST_WAITING;
        waiting.extend((!is_full).then_some(Reverse(time)));
        while let Some(&Reverse(first)) = waiting.peek().filter(|first| newest - first.0 >= disorder) {
            waiting.pop();
            visit(first);
        }
    })?;
    std::iter::from_fn(|| waiting.pop()).for_each(|Reverse(time)| visit(time));
    if is_full {
        Err(format!("more than {MOST_WAITING} of its rows would wait to be put in order; sort it by time"))
    } else {
        Ok(())
    }
}

/// The tuples that come at once above `rate`, as the executable counts them.
fn burst(times: Times, steps: &Steps, disorder: i64, rate: Rate) -> Result<u64, String> {
    let spacing = ((1e9 / (rate.hertz() * (1.0 + DRIFT))) as i128).max(1);
    let (mut empty_at, mut highest) = (i128::MIN, 1);
    if i128::from(steps.shortest) < spacing {
        in_order(times, disorder, &mut |time| {
            empty_at = empty_at.max(time.into()) + spacing;
            highest = highest.max(empty_at - i128::from(time));
        })?;
    }
    Ok(((highest - 1) / spacing) as u64)
}

fn rate_and_class(steps: &Steps, hints: &Hints, draft: &mut Draft) -> Result<Rate, String> {
    let (mean, span) = (steps.mean(), (steps.newest - steps.first) as f64);
    let is_even = mean / 2.0 <= steps.shortest as f64 && steps.longest as f64 <= 1.5 * mean;
    let (rate, comment) = match (hints.rate, steps.usual()) {
        (Some(rate), _) => (rate, "as --rate says"),
        _ if span == 0.0 => (round_rate(1e9, 0.0)?, "a guess, since all its rows have one time"),
        (_, Some(_)) if is_even => {
            let jitter = (steps.longest - steps.shortest) as f64;
            (round_rate(mean, (2.0 * jitter / span).min(0.01))?, "from its times")
        }
        (_, Some(usual)) => (round_rate(usual, 0.002)?, "from its usual step"),
        (_, None) => (round_rate(mean / 1.025, 0.024)?, "its mean, rounded up"),
    };
    draft.set_rate(rate, comment);
    let period = 1e9 / rate.hertz();
    let has_holes = steps.longest as f64 > 1.5 * period;
    match steps.usual() {
        Some(_) if !has_holes && steps.shortest as f64 >= period / 2.0 => {
            draft.set_class(Class::Continuous, "a sampled signal; \"step\" holds each value until the next");
        }
        Some(_) if has_holes => {
            let gap = spell_span(steps.longest);
            let advice = format!("it has holes; to filter it, write \"continuous\" and max_gap = \"{gap}\"");
            draft.set_class(Class::Event, &advice);
        }
        _ => draft.set_class(Class::Event, "its times are irregular"),
    }
    Ok(rate)
}

/// `steps` are those of the file's own order.
pub fn draft(
    times: Times,
    mut steps: Steps,
    is_newest_first: bool,
    hints: &Hints,
    draft: &mut Draft,
) -> Result<(), String> {
    let (disorder, line) = steps.disorder;
    if disorder > 0 {
        steps = Steps::default();
        in_order(times, disorder, &mut |time| steps.add(time, Line::default()))?;
        let (span, noun) = (spell_span(disorder), draft.line);
        draft.set("disorder", string(&span), &format!("{noun} {line} is so far behind"));
        draft.warn(if is_newest_first {
            "it has the newest row first, so the plan holds all its rows, and gives them oldest first".into()
        } else {
            format!("its time steps back, by {span} at {noun} {line}; the plan puts its rows in order")
        });
    }
    let rate = rate_and_class(&steps, hints, draft)?;
    let burst = burst(times, &steps, disorder, rate)?;
    if burst > DEFAULT_BURST {
        draft.set("burst", burst.to_string(), "rows that come at once, above its rate");
    }
    Ok(())
}
