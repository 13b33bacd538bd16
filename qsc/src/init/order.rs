//! Why a file's times step back. Rows are put in order only where they are surely late.

use qsc_formats::TimeUnit;
use qsc_formats::time::iso::{DAY, SECOND};
use qsc_formats::time::push_seconds;

use super::Hints;
use super::draft::Draft;
use super::dry_run::Read;
use super::line::Line;
use super::rates::spell_span;
use crate::plan::zone;

const HOUR: i64 = 3600 * SECOND;

/// A step from one row to the next.
#[derive(Clone, Copy)]
struct Step {
    line: Line,
    from: i64,
    to: i64,
}

/// Rows that follow each other, and are all behind the newest.
struct Lag {
    entry: Step,
    last: i64,
    rows: u64,
}

/// What the times do, in the order of the file.
#[derive(Default)]
pub struct Order {
    first: i64,
    latest: Option<i64>,
    newest: i64,
    /// The newest before that.
    runner_up: Option<i64>,
    rises: u64,
    least_rise: i64,
    longest_rise: i64,
    ties: u64,
    /// The first tie in an hour that some zone repeats. Only the first few are looked at.
    autumn_tie: Option<Step>,
    falls: u64,
    longest_fall: Option<Step>,
    first_fall: Option<Step>,
    lag: Option<Lag>,
    /// Where rows first step back in a way that late rows do not.
    restart: Option<Step>,
    lags: u64,
    /// The rows that have been behind the newest.
    late_rows: u64,
}

impl Order {
    pub fn add(&mut self, time: i64, line: Line) {
        let Some(from) = self.latest.replace(time) else {
            return (self.first, self.newest, self.least_rise) = (time, time, i64::MAX);
        };
        let step = Step { line, from, to: time };
        if time > from {
            self.rises += 1;
            (self.least_rise, self.longest_rise) =
                (self.least_rise.min(time - from), self.longest_rise.max(time - from));
        } else if time < from {
            self.falls += 1;
            self.first_fall = self.first_fall.or(Some(step));
            self.longest_fall =
                self.longest_fall.filter(|fall| fall.from - fall.to >= from - time).or(Some(step));
        } else {
            self.ties += 1;
            let is_due = self.ties <= 20 && self.autumn_tie.is_none() && time % (60 * SECOND) == 0;
            self.autumn_tie =
                self.autumn_tie.or((is_due && zone::repeating([time; 2]).is_some()).then_some(step));
        }
        if time < self.newest {
            let lag = self.lag.get_or_insert(Lag { entry: step, last: time, rows: 0 });
            (lag.last, lag.rows, self.late_rows) = (time, lag.rows + 1, self.late_rows + 1);
            return;
        }
        self.end_lag(Some(time));
        if time > self.newest {
            self.runner_up = Some(std::mem::replace(&mut self.newest, time));
        }
    }

    /// Late rows fill the hole before the newest, or are left by a leap. A clock that was set back
    /// climbs to where it was, or never gets there.
    fn end_lag(&mut self, next: Option<i64>) {
        let Some(Lag { entry, last, rows }) = self.lag.take() else { return };
        let fills_hole = match (self.runner_up, next) {
            (Some(before), _) => entry.to > before && (next.is_some() || rows == 1),
            (None, Some(next)) => rows == 1 && self.newest - entry.to <= next - self.newest,
            (None, None) => false,
        };
        let leaps = next.is_some_and(|next| next > self.newest || self.ties > 0)
            && entry.to >= self.first
            && last - entry.to < self.newest - last;
        self.lags += 1;
        self.restart = self.restart.or((!fills_hole && !leaps).then_some(entry));
    }

    pub fn is_newest_first(&self) -> bool {
        self.rises == 0 && self.falls > 0
    }

    /// The periods after which a counter may have begun again, with a usual step across its end.
    fn periods(&self, unit: i64) -> Vec<i64> {
        let Some(fall) = self.longest_fall else { return Vec::new() };
        let counts = [8, 16, 24, 31, 32].into_iter().filter_map(|bits| unit.checked_mul(1 << bits));
        let others = [1000 << 32, 1_000_000 << 32, 60 * SECOND, HOUR, DAY * SECOND, 7 * DAY * SECOND];
        let is_near = |period: &i64| {
            (1..=self.longest_rise.saturating_mul(2)).contains(&(period - (fall.from - fall.to)))
        };
        counts.chain(others).filter(is_near).filter(|&period| self.newest <= period).collect()
    }
}

/// `nanos` as a number of `unit`, for the key `wrap`.
pub fn count_of(nanos: i64, unit: TimeUnit) -> String {
    match unit.nanos().unwrap_or(SECOND) {
        unit if nanos % unit == 0 => (nanos / unit).to_string(),
        SECOND => {
            let mut text = Vec::new();
            push_seconds(&mut text, nanos);
            String::from_utf8_lossy(&text).into_owned()
        }
        unit => (nanos as f64 / unit as f64).to_string(),
    }
}

/// Gives the draft the `wrap` under which the times rise throughout, if there is one. Returns whether it has.
pub fn find_wrap(read: Read, order: &Order, draft: &mut Draft) -> Result<bool, String> {
    let (Some((_, unit)), None, Some(fall)) = (draft.time, draft.dialect.wrap, order.first_fall) else {
        return Ok(false);
    };
    for period in unit.nanos().map_or_else(Vec::new, |unit| order.periods(unit)) {
        let mut unwrapped = Order::default();
        draft.dialect.wrap = Some(period);
        read(draft.request(), &mut |time, line| unwrapped.add(time, line))?;
        if unwrapped.falls == 0 && unwrapped.longest_rise <= order.longest_rise.saturating_mul(2) {
            let count = count_of(period, unit);
            draft.warn(format!(
                "its time wraps at {count}, first at {} {}, and is counted on",
                draft.line, fall.line
            ));
            return Ok(true);
        }
    }
    draft.dialect.wrap = None;
    Ok(false)
}

/// Stops where the order of the rows has two readings. `is_local` is for date-times that name no zone.
pub fn check(
    order: &mut Order,
    disorder: i64,
    is_local: bool,
    hints: &Hints,
    draft: &Draft,
) -> Result<(), String> {
    const KEEP: &str =
        "pass --time none and its --rate, which keeps the rows as they stand and the time as a column";
    let noun = draft.line;
    order.end_lag(None);
    if hints.sort {
        return Ok(());
    }
    // Where many rows are a little late, some look like anything.
    let is_jitter = order.lags >= 10 && disorder <= (order.newest - order.first) / 10;
    let is_hourly = order.least_rise >= HOUR && order.ties <= 1 + order.rises / 8000;
    let falls = [order.restart, order.longest_fall].into_iter().flatten().filter(|_| !is_jitter);
    let repeats = falls.chain(order.autumn_tie.filter(|_| is_hourly && order.rises > 0));
    for Step { line, from, to } in repeats.filter(|_| is_local && draft.dialect.zone.is_none()) {
        if let Some(name) = zone::repeating([from, to]).filter(|_| from == to || from - to > 60 * SECOND) {
            return Err(format!(
                "{noun} {line} repeats an hour, as clocks do where daylight saving time ends. If these are local \
                 times, pass their zone, such as --zone {name} (in a plan, that is the source's key `zone`); if they \
                 are UTC and the rows are out of order, pass --sort"
            ));
        }
    }
    let is_dated = draft.time.is_some_and(|(_, unit)| unit == TimeUnit::DateTime);
    let mostly_falls = order.first_fall.filter(|_| 2 * order.falls > 3 * order.rises);
    // Date-times neither wrap nor restart, and no zone explains these. A few among thousands are taken at their word.
    let is_stray = is_dated && order.latest == Some(order.newest) && 1000 * order.late_rows <= order.rises;
    match (mostly_falls.or(order.restart.filter(|_| !is_jitter && !is_stray)), order.is_newest_first()) {
        (_, true) if order.ties == 0 && order.falls > 1 => Ok(()),
        (_, true) => Err(format!(
            "its times never rise. If it has the newest row first, pass --sort, under which rows of one time keep \
             the order of the file; if its time counts down, {KEEP}"
        )),
        (Some(Step { line, from, to }), _) => Err(format!(
            "its time steps back by {} at {noun} {line}, and goes on from there. If its rows are only out of order, \
             pass --sort; if its clock restarted or was set back, split the file there, or {KEEP}{}",
            spell_span(from - to),
            if is_dated { "" } else { "; if it is a counter that wraps, pass --wrap with its period" }
        )),
        _ => Ok(()),
    }
}
