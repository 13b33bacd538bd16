//! A number of instructions, and those of the arithmetic that a Cortex-M4F does in software.

use std::iter::Sum;
use std::ops::{Add, Mul};

/// The most instructions that some work takes, in two parts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Count {
    /// What the made-up input of a calibration reaches, so that a measurement replaces it.
    pub usual: f64,
    /// What only some values or instants add: a branch, a slow path, keys that collide.
    pub rare: f64,
}

pub const fn usual(instructions: f64) -> Count {
    Count { usual: instructions, rare: 0.0 }
}

pub const fn rare(instructions: f64) -> Count {
    Count { usual: 0.0, rare: instructions }
}

impl Count {
    pub const ZERO: Self = usual(0.0);

    pub fn total(self) -> f64 {
        self.usual + self.rare
    }

    /// The same work, where a calibration may not come to it.
    pub fn rarely(self) -> Self {
        rare(self.total())
    }

    /// One of two pieces of work.
    pub fn or(self, other: Self) -> Self {
        let usual = self.usual.max(other.usual);
        Self { usual, rare: self.total().max(other.total()) - usual }
    }
}

impl Add for Count {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { usual: self.usual + other.usual, rare: self.rare + other.rare }
    }
}

impl Add<f64> for Count {
    type Output = Self;
    fn add(self, instructions: f64) -> Self {
        self + usual(instructions)
    }
}

impl Mul<f64> for Count {
    type Output = Self;
    fn mul(self, times: f64) -> Self {
        Self { usual: self.usual * times, rare: self.rare * times }
    }
}

impl Sum for Count {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::ZERO, Add::add)
    }
}

/// The routines of the runtime and of Rust's `compiler_builtins`, each with its call, at its slowest operands.
pub mod soft {
    /// Of f64s that may be subnormal.
    pub const ADD: f64 = 125.0;
    pub const MULTIPLY: f64 = 122.0;
    pub const DIVIDE: f64 = 210.0;
    /// Of those in a filter, which flushes what is tiny.
    pub const NORMAL_ADD: f64 = 95.0;
    pub const NORMAL_MULTIPLY: f64 = 62.0;
    pub const PRODUCT: f64 = NORMAL_MULTIPLY + NORMAL_ADD;
    pub const COMPARE: f64 = 34.0;
    pub const IS_NAN: f64 = 24.0;
    pub const IS_FINITE: f64 = 12.0;
    pub const FLUSH: f64 = COMPARE + 6.0;
    /// The greater or the lesser of two, where one may be NaN.
    pub const EXTREME: f64 = 2.0 * IS_NAN + COMPARE + 6.0;
    pub const MIDPOINT: f64 = 315.0;
    pub const SQRT: f64 = 380.0;
    /// Between f32 and f64.
    pub const WIDEN: f64 = 35.0;
    pub const NARROW: f64 = 72.0;
    /// Between a float and an i64.
    pub const FROM_INTEGER: f64 = 60.0;
    pub const TO_INTEGER: f64 = 215.0;
    /// A quotient or a remainder of integers with so many bits.
    pub const DIVIDE_64: f64 = 450.0;
    pub const DIVIDE_128: f64 = 4300.0;
    /// The FPU takes 14 cycles for a quotient or a root, which count as so many instructions.
    pub const DIVIDE_F32: f64 = 7.0;
    /// The seconds of a span of up to 104 days, and what a longer one adds.
    pub const SECONDS: f64 = 200.0;
    pub const LONG_SECONDS: f64 = 550.0;
    /// To count a value that is omitted, and a float that has overflowed, which is converted to an integer for that.
    pub const OMISSION: f64 = 150.0;
    pub const OVERFLOW: f64 = OMISSION + 500.0;
}
