//! Mergeable accumulators. Each skips NULL, and gives NULL while it has seen nothing else.

use crate::hosted::HOSTED;
use crate::sql::Value;
use crate::{Span, State, Time, omissions, sql};

#[derive(Clone, Copy, Debug)]
pub struct Count(i64);

impl Count {
    pub const EMPTY: Self = Self(0);

    #[inline]
    pub fn add(&mut self, counts: bool) {
        self.0 += i64::from(counts);
    }

    #[inline]
    pub fn merge(&mut self, later: &Self) {
        self.0 += later.0;
    }

    #[inline]
    pub fn value(&self) -> Option<i64> {
        Some(self.0)
    }
}

/// The sum and mean of floats.
#[derive(Clone, Copy, Debug)]
pub struct Sum {
    pub(super) count: u64,
    pub(super) sum: f64,
}

impl Sum {
    pub const EMPTY: Self = Self { count: 0, sum: 0.0 };

    #[inline]
    pub fn add(&mut self, value: f64) {
        self.count += u64::from(!value.is_nan());
        // Adding −0 changes no number.
        self.sum += if value.is_nan() { -0.0 } else { value };
    }

    #[inline]
    pub fn merge(&mut self, later: &Self) {
        self.count += later.count;
        self.sum += later.sum;
    }

    #[inline]
    pub fn value(&self) -> f64 {
        if self.count == 0 { f64::NAN } else { self.sum }
    }

    #[inline]
    pub fn mean(&self) -> f64 {
        self.sum / self.count as f64
    }
}

/// The exact sum of integers. Only the result can overflow, and is NULL then.
#[derive(Clone, Copy, Debug)]
pub struct Total(Option<i128>);

impl Total {
    pub const EMPTY: Self = Self(None);

    #[inline]
    pub fn add(&mut self, value: Option<i64>) {
        self.merge(&Self(value.map(i128::from)));
    }

    #[inline]
    pub fn merge(&mut self, later: &Self) {
        if let Some(sum) = later.0 {
            self.0 = Some(self.0.unwrap_or(0).saturating_add(sum));
        }
    }

    /// Counts an overflow at `time`, if the result has one.
    #[inline]
    pub fn checked(&self, time: Time) -> &Self {
        if let (Some(sum), None) = (self.0, self.value()) {
            omissions::overflow(time, [(sum >> 64) as i64, sum as i64]);
        }
        self
    }

    #[inline]
    pub fn value(&self) -> Option<i64> {
        self.0?.try_into().ok()
    }
}

/// The mean of a step column, each value weighted by how long it held; or over turns, of a signal.
#[derive(Clone, Copy, Debug)]
pub struct TimeAverage {
    nanos: f64,
    area: f64,
}

impl TimeAverage {
    pub const EMPTY: Self = Self { nanos: 0.0, area: 0.0 };

    #[inline]
    pub fn hold(&mut self, value: f64, span: Span) {
        if !value.is_nan() {
            self.nanos += span.0 as f64;
            self.area += value * span.0 as f64;
        }
    }

    #[inline]
    pub fn merge(&mut self, later: &Self) {
        self.nanos += later.nanos;
        self.area += later.area;
    }

    #[inline]
    pub fn value(&self) -> f64 {
        self.area / self.nanos
    }
}

/// An accumulator that keeps one of its values, chosen by `$choose(kept, new)`. A value that is not NULL
/// remains where `kept $stays new`.
macro_rules! choice {
    ($name:ident, $choose:expr $(, unless $stays:tt)?) => {
        #[derive(Clone, Copy, Debug)]
        pub struct $name<V>(V);

        crate::state!([V: State] $name<V>: 0);

        impl<V: Value> $name<V> {
            pub const EMPTY: Self = Self(V::NULL);

            #[inline]
            pub fn add(&mut self, value: V) {
                // On a microcontroller, a branch takes less than the tests of a word for NULL.
                $(if !HOSTED && size_of::<V>() <= 4 {
                    if self.0 $stays value && !self.0.is_null() {
                        return;
                    }
                    crate::rarely();
                })?
                self.0 = $choose(self.0, value);
            }

            #[inline]
            pub fn merge(&mut self, later: &Self) {
                self.add(later.0);
            }

            #[inline]
            pub fn value(&self) -> V {
                self.0
            }
        }
    };
}

choice!(Min, sql::least, unless <=);
choice!(Max, sql::greatest, unless >=);
choice!(First, sql::coalesce);
choice!(Last, |kept, new| sql::coalesce(new, kept));

crate::state!(Count: 0);
crate::state!(Sum: count, sum);
crate::state!(Total: 0);
crate::state!(TimeAverage: nanos, area);
