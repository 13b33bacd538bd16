//! The vector instructions of the fast path. Its kernels are written once, for any [`Words`].
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
mod neon;

use qsc_core::dsp::Simd;

use super::search::Search;

/// A type whose every byte is initialised.
pub trait Integer {}
impl Integer for u32 {}
impl Integer for u64 {}

/// A vector of 64-bit words. A mask has all bits of a word or a byte set, or none.
pub trait Words: Copy {
    const COUNT: usize;

    fn splat(word: u64) -> Self;
    /// The leading bytes of `integers`.
    fn load<I: Integer>(integers: &[I]) -> Self;
    fn store(self, words: &mut [u64]);
    /// Whether any bit is set.
    fn any(self) -> bool;

    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    /// Its bits that `other` does not have.
    fn without(self, other: Self) -> Self;
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    /// The whole product of the low halves.
    fn mul_halves(self, other: Self) -> Self;
    /// Counts from 64 to 128 give zero, and greater ones anything.
    fn shl(self, counts: Self) -> Self;
    fn shr(self, counts: Self) -> Self;
    /// A mask.
    fn is_zero(self) -> Self;

    fn swap_bytes(self) -> Self;
    /// A mask.
    fn equal_bytes(self, other: Self) -> Self;
    /// By how much each byte is above that of `other`.
    fn excess_bytes(self, other: Self) -> Self;
    /// In each half, the number that its four bytes are the digits of. The lowest byte has the units.
    fn fours(self) -> Self;

    /// On the bits of `f64`s.
    fn add_floats(self, other: Self) -> Self;
    fn div_floats(self, other: Self) -> Self;
}

/// Work for the vectors of any processor.
pub trait Kernel {
    type Output;

    /// It must be `#[inline(always)]`, as must all that it calls, to get the instructions.
    fn run<W: Words>(self) -> Self::Output;
}

/// An instruction set that this processor is known to have.
#[derive(Clone, Copy)]
pub struct Vectors(Level);

#[derive(Clone, Copy)]
enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
    Neon,
}

impl Vectors {
    #[cfg(target_arch = "x86_64")]
    pub fn of(simd: Simd) -> Option<Self> {
        let level = if simd.avx512().is_some() && avx512::is_there() { Level::Avx512 } else { Level::Avx2 };
        (simd != Simd::PORTABLE && avx2::is_there()).then_some(Self(level))
    }

    #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
    pub fn of(_: Simd) -> Option<Self> {
        Some(Self(Level::Neon))
    }

    #[cfg(not(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little"))))]
    pub fn of(_: Simd) -> Option<Self> {
        None
    }

    #[allow(unused_variables, reason = "other processors have no level")]
    pub fn run<K: Kernel>(self, kernel: K) -> K::Output {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: only `of` makes a level, and only where the processor has its instructions.
            Level::Avx2 => unsafe { avx2::run(kernel) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            Level::Avx512 => unsafe { avx512::run(kernel) },
            #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
            Level::Neon => neon::run(kernel),
        }
    }

    /// As [`Search::run`].
    #[allow(unused_variables, reason = "other processors have no level")]
    pub fn search(self, search: Search) -> usize {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as in `run`.
            Level::Avx512 => unsafe { avx512::search(search) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as in `run`.
            Level::Avx2 => unsafe { avx2::search(search) },
            #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
            Level::Neon => neon::search(search),
        }
    }
}

/// Methods of [`Words`] from a vector or two to another, each as its intrinsics.
#[allow(unused_macros, reason = "other processors have no level")]
macro_rules! methods {
    ($($name:ident($own:ident $(, $other:ident)?) => $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self $(, $other: Self)?) -> Self {
            let ($own, $($other)?) = (self.0, $($other.0)?);
            // SAFETY: the type is private to its module, which uses it only where the processor has the instructions.
            Self(unsafe { $body })
        }
    )*};
}
#[allow(unused_imports, reason = "other processors have no level")]
use methods;
