//! Functions of a value over time. A value that is NULL or infinite gives NULL, and is passed over.

use crate::ops::Lasting;
use crate::{Tape, Time, pass};

/// `dt`: the seconds since the tuple before, and 0 at the first.
pub struct Interval(Option<Time>);

impl Interval {
    pub const NEW: Self = Self(None);

    #[inline]
    pub fn next(&mut self, time: Time) -> f64 {
        self.0.replace(time).map_or(0.0, |before| (time - before).seconds())
    }

    pub fn interrupt(&mut self) {
        *self = Self::NEW;
    }
}

/// The latest finite value.
struct Point {
    time: Time,
    value: f64,
}

impl Point {
    const NONE: Self = Self { time: Time(0), value: f64::NAN };

    /// Moves on to `value`, and returns the seconds since the one before, and that one.
    #[inline]
    fn replace(&mut self, time: Time, value: f64) -> (f64, f64) {
        let before = core::mem::replace(self, Self { time, value });
        ((time - before.time).seconds(), before.value)
    }
}

pub struct Derivative(Point);

impl Derivative {
    pub const NEW: Self = Self(Point::NONE);

    #[inline]
    pub fn next(&mut self, time: Time, value: f64) -> f64 {
        if !value.is_finite() {
            return f64::NAN;
        }
        let (seconds, before) = self.0.replace(time, value);
        if seconds == 0.0 { f64::NAN } else { (value - before) / seconds }
    }

    pub fn interrupt(&mut self) {
        *self = Self::NEW;
    }
}

/// Trapezoids in a compensated sum, whose error does not grow with their number.
pub struct Integral {
    latest: Point,
    sum: f64,
    error: f64,
}

impl Integral {
    pub const NEW: Self = Self { latest: Point::NONE, sum: 0.0, error: 0.0 };

    #[inline]
    pub fn next(&mut self, time: Time, value: f64) -> f64 {
        if !value.is_finite() {
            return f64::NAN;
        }
        let (seconds, before) = self.latest.replace(time, value);
        self.add((0.5 * before + 0.5 * value) * seconds)
    }

    /// Returns the total. An area that is NULL adds nothing.
    #[inline]
    fn add(&mut self, area: f64) -> f64 {
        let area = if area.is_nan() { 0.0 } else { area };
        let sum = self.sum + area;
        let added = sum - self.sum;
        self.error += (self.sum - (sum - added)) + (area - added);
        self.sum = sum;
        sum + self.error
    }

    /// The total stays, and the gap adds nothing to it.
    pub fn interrupt(&mut self) {
        self.latest = Point::NONE;
    }
}

/// The same in rectangles, since a step holds until its next tuple, even one that is NULL, or a gap.
pub struct StepIntegral(Integral);

impl StepIntegral {
    pub const NEW: Self = Self(Integral::NEW);

    #[inline]
    pub fn next(&mut self, time: Time, value: f64) -> f64 {
        let value = if value.is_finite() { value } else { f64::NAN };
        let (seconds, before) = self.0.latest.replace(time, value);
        let total = self.0.add(before * seconds);
        if value.is_nan() { value } else { total }
    }

    pub fn interrupt(&mut self, time: Time) {
        self.next(time, f64::NAN);
    }
}

pub struct Slew(Point);

impl Slew {
    pub const NEW: Self = Self(Point::NONE);

    #[inline]
    pub fn next(&mut self, time: Time, value: f64, per_second: f64) -> f64 {
        if !(value.is_finite() && per_second >= 0.0) {
            return f64::NAN;
        }
        let (seconds, before) = self.0.replace(time, value);
        // Both ignore NaN, so the first value passes, and so does any under an infinite limit.
        self.0.value = value.max(before - per_second * seconds).min(before + per_second * seconds);
        self.0.value
    }

    /// The limit holds across a gap.
    pub fn interrupt(&mut self) {}
}

/// Between two tuples of a step, the result moves toward the value that held there.
pub struct StepSlew {
    slew: Slew,
    target: f64,
}

impl StepSlew {
    pub const NEW: Self = Self { slew: Slew::NEW, target: f64::NAN };

    #[inline]
    pub fn next(&mut self, time: Time, value: f64, per_second: f64) -> f64 {
        if !(value.is_finite() && per_second >= 0.0) {
            return f64::NAN;
        }
        let held = core::mem::replace(&mut self.target, value);
        self.slew.next(time, if held.is_nan() || per_second.is_infinite() { value } else { held }, per_second)
    }

    /// The limit holds across a gap.
    pub fn interrupt(&mut self) {}
}

impl Lasting for Integral {
    fn pass_lasting(&mut self, tape: &mut Tape) {
        pass!(tape, self.sum, self.error);
        if tape.is_loading() {
            self.interrupt();
        }
    }
}

impl Lasting for StepIntegral {
    /// What is saved has the value that holds now, up to now.
    fn pass_lasting(&mut self, tape: &mut Tape) {
        if tape.is_loading() {
            return self.0.pass_lasting(tape);
        }
        let (Point { time, value }, mut total) = (&self.0.latest, Integral { latest: Point::NONE, ..self.0 });
        total.add(value * (tape.now.max(*time) - *time).seconds());
        total.pass_lasting(tape);
    }
}

crate::state!(Interval: 0);
crate::state!(Point: time, value);
crate::state!(Derivative: 0);
crate::state!(Integral: latest, sum, error);
crate::state!(Slew: 0);
crate::state!(StepIntegral: 0);
crate::state!(StepSlew: slew; since 2: target);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_integral_does_not_drift() {
        let mut integral = Integral::NEW;
        let totals = (0..=10_000_000).map(|n| integral.next(Time(n * 1_000_000), 0.1));
        assert!((totals.fold(0.0, f64::max) - 1000.0).abs() < 1e-12);
    }
}
