//! Times as text: exact decimals and ISO 8601. No float is involved, so nothing is off by a bit.

use super::super::Epoch;
use crate::{Span, Time};

const SECOND: i64 = 1_000_000_000;
const DAY: i64 = 86_400;
const POWERS_OF_TEN: [i64; 10] =
    [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000, SECOND];

/// Reads digits from `*at` on into `value`, wrapping, and says how many there were.
#[inline]
fn scan_digits(bytes: &[u8], at: &mut usize, value: &mut u64) -> usize {
    let start = *at;
    while let Some(digit @ 0..=9) = bytes.get(*at).map(|byte| byte.wrapping_sub(b'0')) {
        *value = value.wrapping_mul(10).wrapping_add(digit.into());
        *at += 1;
    }
    *at - start
}

/// A plain decimal with at most `places` (up to 9) decimals at the start of `bytes`, times
/// 10^`places`, and its length.
#[inline]
pub fn scan_decimal(bytes: &[u8], places: u32) -> Option<(i64, usize)> {
    let negative = bytes.first() == Some(&b'-');
    let (mut at, mut value, mut decimals) = (usize::from(negative), 0, 0);
    let digits = scan_digits(bytes, &mut at, &mut value);
    if bytes.get(at) == Some(&b'.') {
        at += 1;
        decimals = scan_digits(bytes, &mut at, &mut value);
    }
    if digits == 0 || digits + decimals > 19 {
        return None;
    }
    let scale = POWERS_OF_TEN.get((places as usize).checked_sub(decimals)?)?;
    let value = i64::try_from(value).ok()?.checked_mul(*scale)?;
    Some((if negative { -value } else { value }, at))
}

/// Any decimal, with a sign or an exponent, times 10^`places`, to the nearest whole number.
/// Also says whether that is exact.
fn rounded(text: &str, places: u32) -> Option<(i64, bool)> {
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let negative = number.starts_with('-');
    let number = number.strip_prefix(['-', '+']).unwrap_or(number);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    if digits().next().is_none() || !digits().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    // Digits before this position make up the whole number.
    let point = whole.len() as i64 + i64::from(exponent.parse::<i16>().ok()?) + i64::from(places);
    let mut all = digits().map(|byte| i128::from(byte - b'0'));
    let mut value: i128 = 0;
    for _ in 0..point {
        value = value.checked_mul(10)?.checked_add(all.next().unwrap_or(0))?;
    }
    let mut rest = all.peekable();
    value = value.checked_add(i128::from(point >= 0 && rest.peek().is_some_and(|&digit| digit >= 5)))?;
    Some(((if negative { -value } else { value }).try_into().ok()?, rest.all(|digit| digit == 0)))
}

pub fn decimal(text: &str, places: u32) -> Option<i64> {
    rounded(text, places).map(|(value, _)| value)
}

/// An integer, also when it is spelled `3.0` or `1e3`.
pub fn whole_number(text: &str) -> Option<i64> {
    rounded(text, 0).and_then(|(value, exact)| exact.then_some(value))
}

fn days_in_month(year: i64, month: i64) -> i64 {
    match month {
        2 => 28 + i64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// Days from 1970 to the first day of `year`, which is positive.
fn days_before_year(year: i64) -> i64 {
    let leap_days = |year: i64| year / 4 - year / 100 + year / 400;
    365 * (year - 1970) + leap_days(year - 1) - leap_days(1969)
}

struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Cursor<'_> {
    fn eat(&mut self, any_of: &[u8]) -> bool {
        let found = self.bytes.get(self.at).is_some_and(|byte| any_of.contains(byte));
        self.at += usize::from(found);
        found
    }

    /// Exactly `width` digits, with a value up to `most`.
    fn number(&mut self, width: usize, most: i64) -> Option<i64> {
        let digits = self
            .bytes
            .get(self.at..self.at + width)
            .filter(|digits| digits.iter().all(u8::is_ascii_digit))?;
        self.at += width;
        Some(digits.iter().fold(0, |value, digit| 10 * value + i64::from(digit - b'0')))
            .filter(|&value| value <= most)
    }

    fn date(&mut self) -> Option<i64> {
        let year = self.number(4, 9999)?;
        let separated = self.eat(b"-/.");
        let month = self.number(2, 12)?;
        (self.eat(b"-/.") == separated).then_some(())?;
        let day = self.number(2, days_in_month(year, month))?;
        let before_month: i64 = (1..month).map(|month| days_in_month(year, month)).sum();
        (year > 0 && month > 0 && day > 0).then(|| days_before_year(year) + before_month + day - 1)
    }

    /// Nanoseconds since midnight. A leap second counts as the first of the next minute.
    fn time_of_day(&mut self) -> Option<i64> {
        let hour = self.number(2, 23)?;
        let separated = self.eat(b":");
        let minutes = 60 * hour + self.number(2, 59)?;
        let has_seconds =
            if separated { self.eat(b":") } else { self.bytes.get(self.at).is_some_and(u8::is_ascii_digit) };
        if !has_seconds {
            return Some(60 * minutes * SECOND);
        }
        let mut nanos = (60 * minutes + self.number(2, 60)?) * SECOND;
        if self.bytes.get(self.at + 1).is_some_and(u8::is_ascii_digit) && self.eat(b".,") {
            let mut worth = SECOND;
            while let Some(digit) = self.number(1, 9) {
                worth /= 10;
                nanos += digit * worth;
            }
        }
        Some(nanos)
    }

    /// Seconds ahead of UTC, if a zone follows.
    fn zone(&mut self) -> Option<i64> {
        let start = self.at;
        self.eat(b" ");
        if self.eat(b"Zz") {
            return Some(0);
        }
        if self.bytes[self.at..].starts_with(b"UTC") {
            self.at += 3;
            return Some(0);
        }
        let behind = self.bytes.get(self.at) == Some(&b'-');
        if !self.eat(b"+-") {
            self.at = start;
            return Some(0);
        }
        let hours = self.number(2, 23)?;
        let minutes = if self.eat(b":") { self.number(2, 59)? } else { self.number(2, 59).unwrap_or(0) };
        Some(60 * (60 * hours + minutes) * if behind { -1 } else { 1 })
    }
}

/// A date-time with the year first at the start of `bytes`, and its length. Without a zone it is
/// UTC. It ends before `delimiter`, which therefore cannot be its decimal mark.
pub fn scan_date_time(bytes: &[u8], delimiter: u8) -> Option<(Time, usize)> {
    let length = bytes.iter().take(64).take_while(|&&byte| byte != delimiter).count();
    let mut cursor = Cursor { bytes: &bytes[..length], at: 0 };
    let midnight = cursor.date()? * DAY;
    let (nanos, zone) = if cursor.eat(b"Tt ") { (cursor.time_of_day()?, cursor.zone()?) } else { (0, 0) };
    // Beyond the range, saturating lets the caller say so.
    Some((Time((midnight - zone).saturating_mul(SECOND).saturating_add(nanos)), cursor.at))
}

fn push_padded(text: &mut Vec<u8>, mut value: u64, width: usize) {
    let start = text.len();
    text.resize(start + width, b'0');
    for digit in text[start..].iter_mut().rev() {
        *digit += (value % 10) as u8;
        value /= 10;
    }
}

#[inline]
fn push_fraction(text: &mut Vec<u8>, nanos: u64) {
    if nanos > 0 {
        let mut digits = itoa::Buffer::new();
        // The leading 1 keeps the zeros, and makes way for the point.
        let digits = digits.format(nanos + SECOND as u64).trim_end_matches('0');
        text.push(b'.');
        text.extend_from_slice(&digits.as_bytes()[1..]);
    }
}

#[inline]
pub fn push_seconds(text: &mut Vec<u8>, span: Span) {
    if span.0 < 0 {
        text.push(b'-');
    }
    let nanos = span.0.unsigned_abs();
    text.extend_from_slice(itoa::Buffer::new().format(nanos / SECOND as u64).as_bytes());
    push_fraction(text, nanos % SECOND as u64);
}

pub fn seconds(span: Span) -> String {
    let mut text = Vec::new();
    push_seconds(&mut text, span);
    String::from_utf8_lossy(&text).into_owned()
}

fn push_date_time(text: &mut Vec<u8>, time: Time) {
    let seconds = time.0.div_euclid(SECOND);
    let (days, second) = (seconds.div_euclid(DAY), seconds.rem_euclid(DAY));
    let mut year = 1971 + days.div_euclid(365);
    while days_before_year(year) > days {
        year -= 1;
    }
    let (mut month, mut day) = (1, days - days_before_year(year));
    while day >= days_in_month(year, month) {
        day -= days_in_month(year, month);
        month += 1;
    }
    push_padded(text, year as u64, 4);
    let parts = [
        (b'-', month),
        (b'-', day + 1),
        (b'T', second / 3600),
        (b':', second / 60 % 60),
        (b':', second % 60),
    ];
    for (separator, value) in parts {
        text.push(separator);
        push_padded(text, value as u64, 2);
    }
    push_fraction(text, time.0.rem_euclid(SECOND) as u64);
    text.push(b'Z');
}

/// Exact decimal seconds, or RFC 3339 in UTC.
#[inline]
pub fn push_time(text: &mut Vec<u8>, time: Time, epoch: Epoch) {
    match epoch {
        Epoch::Relative | Epoch::Unix => push_seconds(text, Span(time.0)),
        Epoch::Calendar => push_date_time(text, time),
    }
}

pub fn spelled(time: Time, epoch: Epoch) -> String {
    let mut text = Vec::new();
    push_time(&mut text, time, epoch);
    String::from_utf8_lossy(&text).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn date_time(text: &str) -> Option<i64> {
        scan_date_time(text.as_bytes(), b'\n')
            .filter(|&(_, length)| length == text.len())
            .map(|(time, _)| time.0)
    }

    #[test]
    fn decimals_are_exact() {
        assert_eq!(decimal("1700000000.123456789", 9), Some(1_700_000_000_123_456_789));
        assert_eq!(decimal("-999.00E-09", 9), Some(-999));
        assert_eq!(
            ["0.30000000000000004", ".3", "+3e-1"].map(|text| decimal(text, 9)),
            [Some(300_000_000); 3]
        );
        assert_eq!(
            ["0.0000000005", "4e-10", "9e-11"].map(|text| decimal(text, 9)),
            [Some(1), Some(0), Some(0)]
        );
        assert_eq!(["", ".", "1e", "1e99", "1.2.3", "--1", "0x10"].map(|text| decimal(text, 9)), [None; 7]);
        assert_eq!(
            ["3.0", "3.01", "-9223372036854775808"].map(whole_number),
            [Some(3), None, Some(i64::MIN)]
        );
    }

    #[test]
    fn spellings_of_one_instant() {
        // From `date -u -d '2024-02-29 12:30:00' +%s`.
        let want = Some(1_709_209_800 * SECOND);
        for text in [
            "2024-02-29T12:30:00Z",
            "2024-02-29 12:30",
            "2024/02/29 12:30:00,000 UTC",
            "2024-02-29T14:00:00+01:30",
            "2024-02-29 07:30:00 -0500",
            "20240229T123000",
        ] {
            assert_eq!(date_time(text), want, "{text}");
        }
        for text in
            ["2023-02-29", "2024-13-01", "2024-01-00", "2024-01-01T24:01", "01/02/2024", "2024-01-01T1"]
        {
            assert_eq!(date_time(text), None, "{text}");
        }
    }

    #[test]
    fn what_is_written_reads_back() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..20_000 {
            let unit = 10_i64.pow(rng.u32(0..12));
            let time = Time(rng.i64(-Time::LIMIT..Time::LIMIT) / unit * unit);
            let (mut calendar, relative) = (Vec::new(), seconds(Span(time.0)));
            push_time(&mut calendar, time, Epoch::Calendar);
            assert_eq!(date_time(str::from_utf8(&calendar).unwrap()), Some(time.0));
            assert_eq!(decimal(&relative, 9), Some(time.0));
            assert_eq!(scan_decimal(relative.as_bytes(), 9), Some((time.0, relative.len())));
        }
    }
}
