//! What the user asks to see.

use std::cell::OnceCell;

use qsc_core::Zone;

use super::{Clock, Column};

/// An end of the stretch of time.
#[derive(Clone, Copy, Debug)]
pub enum Bound {
    /// A timestamp of the table.
    Exact(i64),
    Seconds(i64),
    Date(i64),
    /// A date-time without a zone, which is read on the clocks of the axis.
    Local(i64),
}

impl Bound {
    /// Fewer seconds are no Unix time.
    const THREE_YEARS: i64 = 100_000_000_000_000_000;

    /// Its time, unless that depends on the rows or it does not fit the clock.
    pub fn exactly(self, clock: Clock) -> Option<i64> {
        match (self, clock) {
            (Self::Seconds(nanos), Clock::Dates(_)) if nanos < Self::THREE_YEARS => None,
            (Self::Exact(nanos) | Self::Seconds(nanos), _) | (Self::Date(nanos), Clock::Dates(_)) => {
                Some(nanos)
            }
            (Self::Local(nanos), Clock::Dates(zone)) => Some(zone.first_from(nanos)),
            (Self::Date(_) | Self::Local(_), _) => None,
        }
    }

    /// Among dates, seconds count from the `first` row.
    pub(super) fn on(self, clock: Clock, first: i64) -> Result<i64, String> {
        match (self.exactly(clock), self) {
            (Some(nanos), _) => Ok(nanos),
            (None, Self::Seconds(nanos)) => Ok(first.saturating_add(nanos)),
            (None, _) => Err("it has no date-times; give --from and --to in seconds".into()),
        }
    }
}

/// What to show of the Fourier transform of plain signals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transformed {
    Spectrum,
    Spectrogram,
}

#[derive(Clone, Debug, Default)]
pub struct View {
    /// A panel each, whose patterns `+` joins. Without any, all columns are drawn.
    pub columns: Vec<String>,
    /// Patterns of the columns that hold their values.
    pub steps: Vec<String>,
    /// The keys, or `none`. Without any, the rows decide.
    pub by: Vec<String>,
    /// The values of the keys to draw. Without any, all are.
    pub keys: Vec<String>,
    pub from: Option<Bound>,
    /// It is left out.
    pub to: Option<Bound>,
    pub zone: Option<Zone>,
    pub transformed: Option<Transformed>,
    /// The samples of one transform.
    pub segment: Option<usize>,
    /// The highest frequency.
    pub up_to: Option<f64>,
    pub is_logarithmic: bool,
    pub title: Option<String>,
    /// The first date-time of the first table that has any.
    pub first_date: OnceCell<i64>,
}

/// Whether `name` is `pattern` in any case, with any text for each `*`.
fn matches(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (pattern.trim().to_lowercase(), name.to_lowercase());
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
    inner
        .and_then(|inner| middle.split('*').try_fold(inner, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}

/// A pattern names a column, a table, or `TABLE.COLUMN`.
pub(super) fn names(pattern: &str, table: &str, column: &Column) -> bool {
    let Column { name, label, unit, .. } = column;
    let headings = [format!("{label} ({unit})"), format!("{label} [{unit}]"), format!("{label} / {unit}")];
    let is_plain = |name: &String| {
        matches(pattern, name) || pattern.contains('.') && matches(pattern, &format!("{table}.{name}"))
    };
    [name, label].into_iter().chain(headings.iter().filter(|_| !unit.is_empty())).any(is_plain)
        || !pattern.contains('*') && matches(pattern, table)
}

impl View {
    /// That of the axis, for a table that has this one.
    pub fn clock(&self, clock: Clock) -> Clock {
        if let Clock::Dates(zone) = clock { Clock::Dates(self.zone.unwrap_or(zone)) } else { clock }
    }

    /// The places in `columns` that ask for this one, each with whether it joins several.
    pub(super) fn choices(&self, table: &str, column: &Column) -> Vec<(usize, bool)> {
        let choice = |(place, whole): (usize, &String)| match names(whole, table, column) {
            true => Some((place, false)),
            false => whole.split('+').any(|part| names(part, table, column)).then_some((place, true)),
        };
        self.columns.iter().enumerate().filter_map(choice).collect()
    }

    /// Whether `columns` has its name, alone or before that of a column.
    pub(super) fn names_table(&self, table: &str) -> bool {
        let mut patterns = self.columns.iter().flat_map(|whole| whole.split('+'));
        patterns.any(|pattern| {
            pattern.split('.').next().is_some_and(|name| name.trim().eq_ignore_ascii_case(table))
        })
    }

    pub fn wants(&self, table: &str, column: &Column) -> bool {
        self.columns.is_empty() || !self.choices(table, column).is_empty()
    }
}
