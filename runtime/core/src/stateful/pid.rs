//! `pid`: u = kp · e + ∫ ki · e dt − kd · dy/dt, within limits. e is the set point less the measurement y.

use super::flushed;
use crate::Time;
use crate::sql::Bool;

/// With `HOLDS`, the error is a step, and is integrated in rectangles. Otherwise that is in trapezoids.
pub struct Pid<const HOLDS: bool> {
    /// The tuple before. Its error and measurement are NULL if there is none to go on from.
    time: Time,
    error: f64,
    measured: f64,
    /// Of the measurement, filtered.
    slope: f64,
    /// In the unit of the output, so that a new `ki` moves nothing.
    integral: f64,
    /// `kp` and `kd` of the latest output.
    gains: [f64; 2],
    /// Whether that was its own. NULL before the first.
    was_enabled: Bool,
}

impl<const HOLDS: bool> Pid<HOLDS> {
    pub const NEW: Self = Self {
        time: Time(0),
        error: f64::NAN,
        measured: f64::NAN,
        slope: 0.0,
        integral: 0.0,
        gains: [0.0; 2],
        was_enabled: None,
    };

    /// Moves on to this tuple, and returns the area under the error since the one before.
    #[inline]
    fn measure(&mut self, time: Time, [error, measured]: [f64; 2], filter: f64) -> f64 {
        let (seconds, before, rise) = ((time - self.time).seconds(), self.error, measured - self.measured);
        (self.time, self.error, self.measured) = (time, error, measured);
        if before.is_nan() {
            return 0.0;
        }
        // Backward Euler, which is stable for any step.
        let slope = (filter * self.slope + rise) / (filter + seconds);
        self.slope = if slope.is_finite() { flushed(slope) } else { self.slope };
        seconds * if HOLDS { before } else { before.midpoint(error) }
    }

    #[inline]
    pub fn next(&mut self, time: Time, set: f64, measured: f64, settings: &[f64; 7], enable: Bool) -> f64 {
        let (&[kp, ki, kd, filter, low, high, manual], error) = (settings, set - measured);
        let is_known = (error + kp + ki + kd + filter).is_finite() && filter >= 0.0 && low <= high;
        let area = if is_known { self.measure(time, [error, measured], filter) } else { 0.0 };
        let limited = |value: f64| if low <= high { value.clamp(low, high) } else { f64::NAN };
        if !is_known {
            self.interrupt();
        }
        if enable != Some(true) {
            self.was_enabled = Some(false);
            return limited(manual);
        }
        let action = |[kp, kd]: [f64; 2]| kp * error - kd * self.slope;
        let (direct, rise) = (action([kp, kd]), ki * area);
        if !is_known || !(direct + rise).is_finite() {
            return f64::NAN;
        }
        // The integral takes up whatever would make the output jump.
        let unmoved = match self.was_enabled {
            Some(false) => limited(manual),
            Some(true) if self.gains != [kp, kd] => limited(self.integral + action(self.gains)),
            _ => f64::NAN,
        };
        if unmoved.is_finite() && unmoved != limited(self.integral + direct) {
            self.integral = unmoved - direct;
        }
        // It grows only until the output meets a limit, and leaves one as soon as the error turns.
        if self.was_enabled == Some(true) && rise > 0.0 {
            let from = self.integral.max(low - kp * error);
            self.integral = (from + rise).min(from.max(high - direct));
        } else if self.was_enabled == Some(true) && rise < 0.0 {
            let from = self.integral.min(high - kp * error);
            self.integral = (from + rise).max(from.min(low - direct));
        }
        (self.gains, self.was_enabled) = ([kp, kd], Some(true));
        limited(self.integral + direct)
    }

    /// The integral stays, and the gap adds nothing to it.
    pub fn interrupt(&mut self) {
        (self.error, self.measured, self.slope) = (f64::NAN, f64::NAN, 0.0);
    }
}

crate::state!([const HOLDS: bool] Pid<HOLDS>: time, error, measured, slope, integral, gains, was_enabled);
