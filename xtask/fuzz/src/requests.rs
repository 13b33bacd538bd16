//! What plans want of a file. The last byte of an input chooses, so that any file is a seed.

use qsc_core::Grid;
use qsc_formats::testing::{Mixed, NAMES};
use qsc_formats::{DateOrder, Dialect, Place, Request, TimeUnit, Timing, Wanted};

const PLAIN: Dialect = Dialect::DETECTED;

const DIALECTS: [Dialect; 8] = [
    PLAIN,
    Dialect { ragged: true, skips_bad_rows: true, ..PLAIN },
    Dialect { separator: Some(b';'), decimal: Some(b','), dates: Some(DateOrder::DayFirst), ..PLAIN },
    Dialect { multiline: Some(false), missing: &["-999"], skip_lines: 1, ..PLAIN },
    Dialect { multiline: Some(true), decimal: Some(b'.'), dates: Some(DateOrder::MonthFirst), ..PLAIN },
    Dialect { time_parts: &[Place::Header("d")], time_format: Some("%Y%m%d %H%M%S"), ..PLAIN },
    Dialect { wrap: Some(1 << 32), first_separator: Some("->"), ..PLAIN },
    Dialect { time_parts: &[Place::Header("d")], ..PLAIN },
];

/// For the leading columns of [`Mixed`], at `places`.
pub fn of(places: &[Place], timing: Timing, dialect: Dialect) -> Request {
    let wanted = |(index, &place)| Wanted::of::<Mixed>(index, NAMES[index], place, true);
    Request {
        source: "log",
        columns: places.iter().enumerate().map(wanted).collect(),
        timing,
        default_unit: TimeUnit::Seconds,
        dialect,
        disorder: 0,
        grid: Grid::new(8000, 1),
        log: &(),
    }
}

/// The file in `input`, and a request for a table.
pub fn table(input: &[u8]) -> (&[u8], Request) {
    let (&choice, bytes) = input.split_last().unwrap_or((&0, &[]));
    // A line feed, with which most seeds end, chooses the plainest.
    let choice = usize::from(choice ^ b'\n');
    let (dialect, time) = (DIALECTS[choice & 7], Place::Header("t"));
    let is_dated = !dialect.time_parts.is_empty();
    let timing = match choice >> 3 & 7 {
        _ if is_dated => Timing::Column(time, TimeUnit::DateTime),
        0 | 1 => Timing::Column(time, TimeUnit::Seconds),
        2 => Timing::Column(time, TimeUnit::Nanos),
        3 => Timing::Column(time, TimeUnit::Days),
        _ if dialect.wrap.is_some() => Timing::Column(time, TimeUnit::Millis),
        4 => Timing::Column(time, TimeUnit::DateTime),
        5 => Timing::Optional,
        6 => Timing::Column(Place::Index(0), TimeUnit::Seconds),
        _ => Timing::Counted,
    };
    let names = NAMES.map(Place::Header);
    let places: [&[Place]; 4] = [&names, &names[..1], &names[..2], &[Place::Index(1), Place::Index(2)]];
    (bytes, of(places[choice >> 6], timing, dialect))
}
