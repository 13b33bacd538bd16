//! The lengths of a spectrum's window and segments, as times or in samples.

use super::aggregate;
use crate::operators::prelude::*;

const SIZES: std::ops::RangeInclusive<i128> = 4..=1 << 22;
const HIGHEST_OVERLAP: Fraction = Fraction::new_raw(99, 100);

#[derive(Clone, Copy, Debug)]
pub enum Length {
    Time(Span),
    Samples(u32),
}

impl Length {
    pub fn parse(value: &Value) -> Result<Self> {
        let text = value.as_text().unwrap_or_default().trim();
        let Some(count) = text.strip_suffix("samples").or(text.strip_suffix("sample")) else {
            return aggregate::length(value).map(Self::Time);
        };
        let count = count.trim().replace('_', "").parse().ok().filter(|count| (1..=1 << 30).contains(count));
        let wrong = || value.expected("a whole number of samples").fix("write one such as \"1024 samples\"");
        count.map(Self::Samples).ok_or_else(wrong)
    }
}

/// Samples are rounded down to a nanosecond, so that the first of the next window never falls into this one.
pub fn span(length: &At<Length>, rate: Rate) -> Result<Span> {
    let span = match length.value {
        Length::Time(span) => return Ok(span),
        Length::Samples(count) => rate.times(Fraction::new(1, count.into())).map(Rate::least_period),
    };
    span.ok_or_else(|| {
        error!(&length.at, "this takes more than ten years at {rate}").fix("give fewer samples")
    })
}

/// The samples of a window or a segment, as `key` says.
pub fn size(length: &At<Length>, key: &str, rate: Rate) -> Result<u64> {
    let samples = match length.value {
        Length::Time(span) => rate.over(Rate::per(span)),
        Length::Samples(count) => i128::from(count).into(),
    };
    if samples.is_integer() && SIZES.contains(samples.numer()) {
        return Ok(samples.to_integer() as u64);
    }
    let count = crate::units::significant(crate::units::to_f64(samples), 9);
    let nearest = samples.round().to_integer().clamp(*SIZES.start(), *SIZES.end());
    Err(error!(
        &length.at,
        "a {key} needs a whole number of samples from 4 to 4,194,304, but has {count} at {rate}"
    )
    .fix(format!("give it in samples, as with {key} = \"{nearest} samples\"")))
}

/// Those of Welch's average.
#[derive(Clone, Debug)]
pub struct Segments {
    length: At<Length>,
    overlap: Fraction,
}

impl Segments {
    pub fn parse(table: &Table) -> Result<Option<Self>> {
        let Some(length) = table.located("segment", Length::parse)? else {
            return table.refuse(&["overlap"], "a `spectrum` without a `segment`").map(|()| None);
        };
        let share = |value: &Value| {
            let share = value.number(1).ok().filter(|&share| share <= HIGHEST_OVERLAP);
            share.ok_or_else(|| value.expected("a share from 0 to 0.99").fix("for half, write overlap = 0.5"))
        };
        Ok(Some(Self { length, overlap: table.optional("overlap", share)?.unwrap_or(Fraction::new(1, 2)) }))
    }

    /// The samples of each, and those from its start to that of the next, in a `window` of so many.
    pub fn sizes(&self, window: u64, rate: Rate) -> Result<[u64; 2]> {
        let size = size(&self.length, "segment", rate)?;
        if size > window {
            return Err(error!(
                &self.length.at,
                "a segment has {size} samples, and its window only {window}"
            )
            .fix("make `window` several times as long as `segment`"));
        }
        Ok([size, size - (self.overlap * i128::from(size)).to_integer() as u64])
    }
}
