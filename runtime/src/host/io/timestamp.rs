//! Writes times as exact decimals or in RFC 3339.

use super::super::Epoch;
pub use super::read::decimal::decimal;
use super::read::iso::{DAY, SECOND, days_before_year, days_in_month};
use crate::{Span, Time};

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
    use super::super::read::decimal::{scan_decimal, whole_number};
    use super::super::read::iso::scan_date_time;
    use super::*;

    fn date_time(text: &str) -> Option<i64> {
        scan_date_time(text.as_bytes(), b'\n', 0)
            .filter(|&(_, length)| length == text.len())
            .map(|(time, _)| time)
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
