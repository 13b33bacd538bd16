//! Instants, durations and exact clock grids, all in nanoseconds.

use core::ops::{Add, Sub};

use crate::dsp::Simd;
use crate::hosted::HOSTED;
use crate::{Kind, Row, Tuple};

/// A timestamp. Arithmetic saturates, so the two sentinels stay beyond every real instant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i64);

/// A signed duration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub i64);

impl Time {
    /// Before every tuple: the progress of a stream that has said nothing yet.
    pub const MIN: Self = Self(i64::MIN);
    /// After every tuple.
    pub const NEVER: Self = Self(i64::MAX);
    /// Timestamps lie within this many nanoseconds of 0, which covers the years 1824 to 2115.
    pub const LIMIT: i64 = 1 << 62;

    /// The value of `time` in expressions.
    #[inline]
    pub fn seconds(self) -> f64 {
        Span(self.0).seconds()
    }

    /// The nearest instant.
    #[inline]
    pub fn from_seconds(seconds: f64) -> Self {
        Self((seconds * 1e9 + 0.5_f64.copysign(seconds)) as i64)
    }

    /// The instant that follows this one.
    #[inline]
    pub fn next(self) -> Self {
        self + Span(1)
    }

    /// The first multiple of `step` that is later than this instant.
    pub fn next_multiple(self, step: Span) -> Self {
        self - Span(self.0.rem_euclid(step.0)) + step
    }
}

impl Span {
    pub const ZERO: Self = Self(0);
    pub const FOREVER: Self = Self(i64::MAX);

    /// That share of a span which is not negative, to the nearest nanosecond.
    #[inline]
    pub(crate) fn share(self, share: f64) -> Self {
        Self((self.0 as f64 * share + 0.5) as i64).min(self)
    }

    #[inline]
    pub fn seconds(self) -> f64 {
        const SECOND: i64 = 1_000_000_000;
        if self.0.unsigned_abs() < 1 << 53 {
            self.0 as f64 / 1e9
        } else {
            // Converting the whole count would round twice.
            (self.0 / SECOND) as f64 + (self.0 % SECOND) as f64 / 1e9
        }
    }
}

impl Add<Span> for Time {
    type Output = Time;
    #[inline]
    fn add(self, span: Span) -> Time {
        Time(self.0.saturating_add(span.0))
    }
}

impl Sub<Span> for Time {
    type Output = Time;
    #[inline]
    fn sub(self, span: Span) -> Time {
        Time(self.0.saturating_sub(span.0))
    }
}

impl Sub for Time {
    type Output = Span;
    #[inline]
    fn sub(self, earlier: Time) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}

/// The instants `origin + ⌊n / rate⌋` for every integer n. It never drifts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    origin: Time,
    /// The period is `whole + part / parts` nanoseconds, with `part < parts` and `whole ≥ 1`.
    whole: i64,
    part: u64,
    parts: u64,
}

impl Grid {
    /// `tuples` instants in every `seconds`, both below 2^60, and at most 1 GHz.
    pub const fn new(tuples: u64, seconds: u64) -> Self {
        let nanos = seconds as u128 * 1_000_000_000;
        let whole = nanos / tuples as u128;
        assert!(whole >= 1 && whole < Time::LIMIT as u128, "a grid's period is out of range");
        Self { origin: Time(0), whole: whole as i64, part: (nanos % tuples as u128) as u64, parts: tuples }
    }

    /// The same grid with instant 0 at `origin`.
    pub const fn from(self, origin: Time) -> Self {
        Self { origin, ..self }
    }

    pub const fn origin(&self) -> Time {
        self.origin
    }

    /// The period, rounded up: no two neighbours are further apart.
    pub const fn period(&self) -> Span {
        Span(self.whole + (self.part > 0) as i64)
    }

    /// Whether `step` is more than one and a half periods.
    #[inline]
    pub fn is_hole(&self, step: Span) -> bool {
        step.0 > self.whole && 2 * i128::from(step.0) * i128::from(self.parts) > 3 * self.scaled_period()
    }

    /// The longest that is no hole.
    pub fn longest_step(&self) -> Span {
        Span((3 * self.scaled_period() / (2 * i128::from(self.parts))).min(i64::MAX.into()) as i64)
    }

    /// The whole number of periods that is nearest to `span`.
    pub fn periods_in(&self, span: Span) -> i64 {
        let period = self.scaled_period();
        (2 * i128::from(span.0) * i128::from(self.parts) + period).div_euclid(2 * period) as i64
    }

    /// The number of the first instant at or after `time`.
    pub fn index_from(&self, time: Time) -> i64 {
        if let Some([nanos, instants]) = self.cycle() {
            let span = (time - self.origin).0;
            let within = (span.rem_euclid(nanos) * instants + nanos - 1) / nanos;
            return span.div_euclid(nanos) * instants + within;
        }
        let scaled = i128::from((time - self.origin).0) * i128::from(self.parts);
        -(-scaled).div_euclid(self.scaled_period()) as i64
    }

    /// The instants from the origin on.
    pub const fn first(&self) -> Ticks {
        Ticks { grid: self.from(Time(0)), time: self.origin, part: 0 }
    }

    /// The instants from number `index` on.
    pub fn ticks(&self, index: i64) -> Ticks {
        let (offset, part) = match self.cycle() {
            Some([nanos, instants]) => {
                let (cycles, scaled) = (index.div_euclid(instants), index.rem_euclid(instants) * nanos);
                (
                    i128::from(cycles) * i128::from(nanos) + i128::from(scaled / instants),
                    (scaled % instants) as u64,
                )
            }
            None => {
                let (scaled, parts) = (i128::from(index) * self.scaled_period(), i128::from(self.parts));
                (scaled.div_euclid(parts), scaled.rem_euclid(parts) as u64)
            }
        };
        let offset = offset.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        Ticks { grid: self.from(Time(0)), time: self.origin + Span(offset), part }
    }

    /// The nanoseconds after which its fractions repeat, and its instants in those, if their product is small. A
    /// microcontroller takes thousands of instructions to divide 128 bits.
    fn cycle(&self) -> Option<[i64; 2]> {
        let (nanos, instants) = (i64::try_from(self.scaled_period()).ok()?, self.parts as i64);
        (i128::from(nanos) * i128::from(instants) < 1 << 62).then_some([nanos, instants])
    }

    fn scaled_period(&self) -> i128 {
        i128::from(self.whole) * i128::from(self.parts) + i128::from(self.part)
    }
}

/// A position on a [`Grid`] that steps without dividing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticks {
    /// Only its period counts, so its origin is 0.
    grid: Grid,
    time: Time,
    /// The fraction of a nanosecond that `time` leaves out, in `grid.parts`.
    part: u64,
}

crate::state!(Ticks: time, part);

impl Ticks {
    pub const WORDS: usize = 5;

    /// For atomics.
    pub fn words(&self) -> [i64; Self::WORDS] {
        let Grid { whole, part, parts, .. } = self.grid;
        [whole, part as i64, parts as i64, self.time.0, self.part as i64]
    }

    pub fn from_words([whole, part, parts, time, fraction]: [i64; Self::WORDS]) -> Self {
        let grid = Grid { origin: Time(0), whole, part: part as u64, parts: parts as u64 };
        Self { grid, time: Time(time), part: fraction as u64 }
    }

    #[inline]
    pub fn time(&self) -> Time {
        self.time
    }

    /// Returns the current instant and moves to the next.
    #[inline]
    pub fn take(&mut self) -> Time {
        let time = self.time;
        self.time = time + self.step();
        time
    }

    /// As `take`, for an inner loop over instants that are in range.
    #[inline(always)]
    pub fn take_in_range(&mut self) -> Time {
        let time = self.time;
        self.time = Time(time.0.wrapping_add(self.step().0));
        time
    }

    /// No two instants are closer.
    #[inline]
    pub fn least_step(&self) -> Span {
        Span(self.grid.whole)
    }

    /// The position `count` instants later.
    #[inline]
    pub fn skipped(&self, count: i64) -> Self {
        // A microcontroller has one instruction for such a product, and needs a hundred for any other.
        let (span, part) = match (i32::try_from(count), i32::try_from(self.grid.whole), self.grid.part) {
            (Ok(count), Ok(whole), 0) if !HOSTED => (Span(i64::from(count) * i64::from(whole)), self.part),
            _ => self.span_of(count),
        };
        Self { time: self.time + span, part, ..*self }
    }

    /// How far that position is, and its fraction.
    #[cfg_attr(feature = "std", inline)]
    #[cfg_attr(not(feature = "std"), inline(never))]
    fn span_of(&self, count: i64) -> (Span, u64) {
        let Grid { whole, part, parts, .. } = self.grid;
        let fraction = || (count as u64).checked_mul(part)?.checked_add(self.part).filter(|_| count > 0);
        let (carry, part) = match fraction() {
            _ if part == 0 || count == 0 => (0, self.part),
            Some(fraction) => ((fraction / parts) as i64, fraction % parts),
            None => self.wide_fraction(count),
        };
        (Span(count.saturating_mul(whole).saturating_add(carry)), part)
    }

    /// The whole nanoseconds that the fractions of `count` periods add up to, and the fraction that is left.
    #[cold]
    fn wide_fraction(&self, count: i64) -> (i64, u64) {
        let fraction = i128::from(count) * i128::from(self.grid.part) + i128::from(self.part);
        let parts = i128::from(self.grid.parts);
        (fraction.div_euclid(parts) as i64, fraction.rem_euclid(parts) as u64)
    }

    /// At least so many of the next instants are before `horizon`, and one if any is.
    #[cfg_attr(feature = "std", inline)]
    #[cfg_attr(not(feature = "std"), inline(never))]
    pub fn before(&self, horizon: Time) -> usize {
        let count = ((horizon - self.time).0.max(0) as u64).div_ceil(self.grid.period().0 as u64);
        count.try_into().unwrap_or(usize::MAX)
    }

    /// Makes `slots` data at the next instants, and leaves their rows as they are.
    #[inline]
    pub fn stamp<T: Row>(&mut self, slots: &mut [Tuple<T>], simd: Simd) {
        let Some((mut time, step)) = self.leap(slots.len()) else {
            return slots.iter_mut().for_each(|slot| (slot.time, slot.kind) = (self.take(), Kind::Data));
        };
        let stamped = simd.stamp(slots, time, step);
        time += stamped as i128 * step;
        for slot in &mut slots[stamped..] {
            (slot.time, slot.kind) = (Time((time >> 64) as i64), Kind::Data);
            time += step;
        }
    }

    /// Moves on by `count` instants, if they are many. Returns the first and the period in units of
    /// 2⁻⁶⁴ ns, rounded up, where what that adds up to is too little to change an instant.
    #[inline]
    pub(crate) fn leap(&mut self, count: usize) -> Option<(i128, i128)> {
        let Grid { whole, part, parts, .. } = self.grid;
        // On a microcontroller, stepping takes less time than the divisions below.
        (HOSTED && count >= 16).then_some(())?;
        (count as u64 + 1).checked_mul(parts)?;
        let fine = |whole: i64, part: u64| match part {
            0 => i128::from(whole) << 64,
            _ => (i128::from(whole) << 64) + (u128::from(part) << 64).div_ceil(parts.into()) as i128,
        };
        let (first, step) = (fine(self.time.0, self.part % parts), fine(whole, part));
        let next = first.checked_add(step.checked_mul(count as i128)?)?;
        self.time = Time((next >> 64) as i64);
        self.part = ((u128::from(next as u64) * u128::from(parts)) >> 64) as u64;
        Some((first, step))
    }

    /// Moves the fraction on, and returns how far the next instant is.
    #[inline]
    fn step(&mut self) -> Span {
        let Grid { whole, part, parts, .. } = self.grid;
        let (rest, is_short) = self.part.overflowing_sub(parts - part);
        self.part = if is_short { self.part + part } else { rest };
        Span(whole + 1 - i64::from(is_short))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stepping_and_indexing_agree_with_the_definition() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            // Some need no division of 128 bits.
            let (any, seconds) = (rng.u64(1..1_000_000_000), rng.u64(1..1000));
            let tuples = rng.choice([any, any % 50_000 + 1, 3200]).unwrap();
            let grid = Grid::new(tuples, seconds).from(Time(-17));
            let first = rng.i64(-1_000_000..1_000_000);
            let mut ticks = grid.ticks(first);
            let leap = rng.i64(..) >> rng.u32(43..64);
            assert_eq!(ticks.skipped(leap), grid.ticks(first + leap));
            assert_eq!(Ticks::from_words(ticks.words()), ticks);
            for n in first..first + 50 {
                let exact = (i128::from(n) * i128::from(seconds) * 1_000_000_000).div_euclid(tuples.into());
                let time = ticks.take();
                assert_eq!(i128::from(time.0), exact - 17);
                assert_eq!((grid.index_from(time), grid.index_from(time.next())), (n, n + 1));
            }
        }
    }

    #[test]
    fn stamping_gives_the_instants_that_stepping_does() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let (any, seconds) = (rng.u64(1..1_000_000_000), 1 << rng.u32(..30));
            let tuples = rng.choice([1000 * seconds, 44_100, any, any * seconds - 1]).unwrap();
            let origin = rng.choice([5, -9, -1 << 40, i64::MAX - (1 << 30)]).unwrap();
            let mut stepped = Grid::new(tuples, seconds).from(Time(origin)).ticks(0);
            let (mut stamped, mut slots) = (stepped, [Tuple { row: [1.5_f32], ..Tuple::default() }; 43]);
            for _ in 0..9 {
                let horizon = stamped.time() + Span(2_000_000);
                let sure = stamped.before(horizon).min(slots.len());
                assert_eq!(sure > 0, stamped.time() < horizon);
                stamped.stamp(&mut slots, rng.choice(Simd::all().collect::<Vec<_>>()).unwrap());
                for slot in &slots {
                    assert_eq!((slot.time, slot.kind, slot.row), (stepped.take(), Kind::Data, [1.5]));
                }
                assert!(slots[..sure].iter().all(|slot| slot.time < horizon));
            }
        }
    }

    #[test]
    fn a_year_of_audio_does_not_drift() {
        let year = 365 * 86_400;
        assert_eq!(Grid::new(44_100, 1).ticks(44_100 * year).time(), Time(year * 1_000_000_000));
    }

    #[test]
    fn a_hole_is_more_than_one_and_a_half_periods() {
        let grid = Grid::new(1000, 1);
        assert!(!grid.is_hole(Span(1_500_000)) && grid.is_hole(Span(1_500_001)));
    }

    #[test]
    fn multiples_of_negative_times_round_up() {
        assert_eq!([-11, -10, -1, 0].map(|t| Time(t).next_multiple(Span(10)).0), [-10, 0, 0, 10]);
    }
}
