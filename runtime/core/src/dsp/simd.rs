//! Runs a kernel compiled for the best vector instructions of this processor.
#![allow(unsafe_code)]

use crate::{Row, Tuple};

/// An instruction set that this processor is known to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Simd(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(dead_code, reason = "only x86-64 with `std` finds the wider ones")]
enum Level {
    /// What every processor of the architecture has: SSE2 on x86-64, NEON on aarch64.
    Baseline,
    Avx2,
    Avx512,
}

/// Shows that this processor has AVX-512.
#[cfg(all(target_arch = "x86_64", feature = "std"))]
#[derive(Clone, Copy)]
pub struct Avx512(());

/// The same for AVX2.
#[cfg(all(target_arch = "x86_64", feature = "std"))]
#[derive(Clone, Copy)]
pub struct Avx2(());

/// Every aarch64 processor has it.
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
#[derive(Clone, Copy)]
pub struct Neon;

impl Simd {
    pub const PORTABLE: Self = Self(Level::Baseline);

    /// Those of this processor, the best last.
    pub fn all() -> impl Iterator<Item = Self> {
        let levels = [
            (Level::Baseline, true),
            #[cfg(all(target_arch = "x86_64", feature = "std"))]
            (Level::Avx2, is_x86_feature_detected!("avx2")),
            #[cfg(all(target_arch = "x86_64", feature = "std"))]
            (Level::Avx512, is_x86_feature_detected!("avx512dq") && is_x86_feature_detected!("avx512vl")),
        ];
        levels.into_iter().take_while(|&(_, is_there)| is_there).map(|(level, _)| Self(level))
    }

    pub fn detect() -> Self {
        Self::all().last().unwrap_or(Self::PORTABLE)
    }

    /// The best, unless `QSTREAM_SIMD` names another.
    #[cfg(feature = "std")]
    pub fn chosen() -> Self {
        let name = std::env::var_os("QSTREAM_SIMD").unwrap_or_default();
        Self::all().find(|simd| name == simd.name()).unwrap_or_else(Self::detect)
    }

    #[cfg(all(target_arch = "x86_64", feature = "std"))]
    #[inline]
    pub fn avx512(self) -> Option<Avx512> {
        (self.0 == Level::Avx512).then_some(Avx512(()))
    }

    #[cfg(all(target_arch = "x86_64", feature = "std"))]
    #[inline]
    pub fn avx2(self) -> Option<Avx2> {
        (self != Self::PORTABLE).then_some(Avx2(()))
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            Level::Baseline if cfg!(target_arch = "aarch64") => "neon",
            Level::Baseline => "portable",
            Level::Avx2 => "avx2",
            Level::Avx512 => "avx512",
        }
    }

    /// Makes leading `slots` data at `time`, `time + step` and so on, in units of 2⁻⁶⁴ ns, where
    /// vectors do that faster. Returns how many.
    #[inline]
    #[allow(unused_variables, reason = "only x86-64 has such vectors")]
    pub(crate) fn stamp<T: Row>(self, slots: &mut [Tuple<T>], time: i128, step: i128) -> usize {
        #[cfg(all(target_arch = "x86_64", feature = "std"))]
        if let Some(avx512) = self.avx512() {
            return avx512.stamp(slots, time, step);
        }
        0
    }

    /// Goes up to AVX2. `kernel` must be `#[inline(always)]`, as must all it calls, to get the wider instructions.
    #[inline]
    pub(crate) fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[cfg(all(target_arch = "x86_64", feature = "std"))]
        if let Some(avx2) = self.avx2() {
            return avx2.run(kernel);
        }
        kernel()
    }

    /// The same up to AVX-512, for a kernel that gains enough to be worth a third copy.
    #[inline]
    pub fn run_widest<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[cfg(all(target_arch = "x86_64", feature = "std"))]
        if let Some(avx512) = self.avx512() {
            return avx512.run(kernel);
        }
        self.run(kernel)
    }

    /// For a loop that multiplies integers of 64 bits, for which only AVX-512 has vectors. `kernel` learns whether it has those.
    #[inline]
    pub fn run_with_long_products<R>(self, kernel: impl FnOnce(bool) -> R) -> R {
        #[cfg(all(target_arch = "x86_64", feature = "std"))]
        if let Some(avx512) = self.avx512() {
            return avx512.run(
                #[inline(always)]
                || kernel(true),
            );
        }
        kernel(false)
    }
}

#[cfg(all(target_arch = "x86_64", feature = "std"))]
impl Avx512 {
    /// As [`Simd::run`].
    #[inline]
    pub fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        // SAFETY: only `Simd::all` makes this level, and only where the processor has these parts of AVX-512.
        unsafe { with_avx512(kernel) }
    }
}

#[cfg(all(target_arch = "x86_64", feature = "std"))]
impl Avx2 {
    /// As [`Simd::run`].
    #[inline]
    pub fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        // SAFETY: only `Simd::all` makes a level that gives this, and only where the processor has AVX2.
        unsafe { with_avx2(kernel) }
    }
}

#[cfg(all(target_arch = "x86_64", feature = "std"))]
#[target_feature(enable = "avx2")]
fn with_avx2<R>(kernel: impl FnOnce() -> R) -> R {
    kernel()
}

#[cfg(all(target_arch = "x86_64", feature = "std"))]
#[target_feature(enable = "avx512dq,avx512vl")]
fn with_avx512<R>(kernel: impl FnOnce() -> R) -> R {
    kernel()
}
