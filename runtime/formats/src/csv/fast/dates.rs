//! Reads a column of date-times. The general reader's parser gets the first of each day. Those after it
//! differ only in their time of day, so only that is read.

use std::ops::Range;

use qsc_core::Time;
use qsc_core::zone::OffsetPeriod;

use super::cells::{Cell, Column};
use super::literal::Literal;
use crate::DateOrder;
use crate::cell::parser::CellParser;
use crate::time::dates;
use crate::time::iso::{DAY, SECOND};

#[derive(Default)]
pub struct Dates {
    order: Option<DateOrder>,
    /// How far the source's zone is ahead of UTC, and the instants for which that is sure.
    offset: Option<i64>,
    steady: Range<i64>,
    day: Day,
    /// The bits of those of the cells that were read last.
    pub times: Vec<u64>,
}

/// What the date-times of one day have in common.
#[derive(Default)]
struct Day {
    before: Literal,
    after: Literal,
    /// Its hours have one digit.
    has_short_hour: bool,
    hours: Range<u8>,
    /// The instant that a time of day is added to.
    base: i64,
}

/// The first `count` of the eight bytes at `at` less those of `least`, if none is above that of `most`.
#[inline(always)]
fn digits(text: &[u8; 24], at: usize, count: usize, [least, most]: [&[u8; 8]; 2]) -> Option<u64> {
    const HIGH: u64 = u64::from_le_bytes([0x80; 8]);
    let (least, most) = (u64::from_le_bytes(*least), u64::from_le_bytes(*most));
    let values = (u64::from_le_bytes(*text[at..].first_chunk()?) ^ least) & u64::MAX >> (64 - 8 * count);
    ((values | values.wrapping_add(!HIGH - (most - least))) & HIGH == 0).then_some(values)
}

/// The hour and the nanoseconds of `14:30`, `14:30:00` or `14:30:00.25`, which `text` has up to `length`.
#[inline(always)]
fn clock(text: &[u8], length: usize, has_short_hour: bool) -> Option<(u8, i64)> {
    let (mut text, mut length, mut padded) = (text.first_chunk::<24>()?, length, [b'0'; 24]);
    if has_short_hour {
        padded[1..].copy_from_slice(&text[..23]);
        (text, length) = (&padded, length + 1);
    }
    let decimals = match (length, text[8]) {
        (5 | 8, _) => 0,
        (10..=18, b'.' | b',') => length - 9,
        _ => return None,
    };
    let values = digits(text, 0, length.min(8), [b"00:00:00", b"29:59:59"])?;
    let [hour, _, _, minute, _, _, second, _] = (10 * values + (values >> 8)).to_le_bytes();
    let mut nanos = (3600 * u64::from(hour) + 60 * u64::from(minute) + u64::from(second)) * SECOND as u64;
    if decimals > 0 {
        // Neighbours are joined into numbers of two digits, of four, and of eight.
        let ones = digits(text, 9, decimals.min(8), [b"00000000", b"99999999"])?;
        let twos = (10 * ones + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
        let fours = (100 * twos + (twos >> 16)) & 0xffff_0000_ffff;
        nanos += 100_000 * (fours & 0xffff) + 10 * (fours >> 32);
    }
    if decimals == 9 {
        nanos += digits(text, 16, 2, [b"00000000", b"99999999"])? >> 8;
    }
    Some((hour, nanos as i64))
}

impl Day {
    /// That of `cell`, which is the instant `time`, unless its time of day could be anything else.
    fn of(cell: Cell, time: i64) -> Option<Self> {
        let text = cell.bytes();
        let colon = text.iter().position(|&byte| byte == b':')?;
        let start = text[..colon].iter().rposition(|byte| !byte.is_ascii_digit())? + 1;
        let length =
            text[start..].iter().take_while(|byte| matches!(byte, b'0'..=b':' | b'.' | b',')).count();
        let (before, after) = (&text[..start], &text[start + length..]);
        let has_short_hour = colon == start + 1;
        let (hour, nanos) = clock(&cell.onward[start..], length, has_short_hour)?;
        // With `AM` or `PM`, the hours do not count from midnight.
        let hours = if after.iter().any(|byte| b"aApP".contains(byte)) { hour..hour + 1 } else { 0..24 };
        let is_apart =
            matches!(before, [.., b' ' | b'T']) && matches!(after, [] | [b' ' | b'Z' | b'+' | b'-', ..]);
        // The parser has a limit to the length, and saturates at the ends of time.
        let is_usual =
            hour < 24 && before.len() + after.len() <= 40 && time.unsigned_abs() < 9 * 10_u64.pow(18);
        (is_apart && is_usual).then(|| Self {
            before: Literal::new(before),
            after: Literal::new(after),
            has_short_hour,
            hours,
            base: time - nanos,
        })
    }

    #[inline(always)]
    fn time(&self, cell: Cell) -> Option<i64> {
        let end = cell.length.checked_sub(self.after.bytes.len())?;
        let length = end.checked_sub(self.before.bytes.len())?;
        self.after.strip(&cell.onward[end..])?;
        let (hour, nanos) = clock(self.before.strip(cell.onward)?, length, self.has_short_hour)?;
        self.hours.contains(&hour).then(|| self.base + nanos)
    }
}

impl Dates {
    /// Takes note of what the general reader has found.
    pub fn follow(&mut self, parser: &CellParser) {
        // Around a transition, the general reader follows the order of the rows.
        const MARGIN: i64 = 2 * DAY * SECOND;
        let front = parser.conventions.local.front.unwrap_or(0);
        let period = parser.dialect.zone.map(|zone| zone.offset_period(front));
        let (order, offset) = (parser.conventions.order, period.as_ref().map(|period| period.offset));
        if (order, offset) != (self.order, self.offset) {
            (self.order, self.offset, self.day) = (order, offset, Day::default());
        }
        self.steady = period.map_or(Time::MIN.0 + 1..i64::MAX, |OffsetPeriod { start, end, .. }| {
            start + MARGIN..end - MARGIN
        });
    }

    /// Sets `times` to those of the leading cells that show nothing new about the file.
    pub fn read(&mut self, cells: Column) {
        self.times.clear();
        for row in 0..cells.rows {
            let cell = cells.cell(row);
            match self.day.time(cell).or_else(|| self.first_of_day(cell)) {
                Some(time) if self.steady.contains(&time) => self.times.push(time as u64),
                _ => break,
            }
        }
    }

    #[inline(never)]
    fn first_of_day(&mut self, cell: Cell) -> Option<i64> {
        let text = super::trimmed(cell.bytes()).filter(|text| text.is_ascii())?;
        let found = dates::date_time(text, self.order, self.offset.map(|_| 0)).ok();
        let found = found.filter(|found| found.order.is_none())?;
        let time = found.time.checked_sub(self.offset.filter(|_| !found.has_zone).unwrap_or(0))?;
        if let Some(day) = Day::of(cell, time) {
            self.day = day;
        }
        Some(time)
    }
}
