//! Runs a kernel compiled for the best vector instructions of this processor.
#![allow(unsafe_code)]

/// An instruction set that this processor is known to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Simd(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    /// What every processor of the architecture has: SSE2 on x86-64, NEON on aarch64.
    Baseline,
    #[cfg(all(target_arch = "x86_64", feature = "host"))]
    Avx2,
}

impl Simd {
    pub const PORTABLE: Self = Self(Level::Baseline);

    pub fn detect() -> Self {
        #[cfg(all(target_arch = "x86_64", feature = "host"))]
        if std::arch::is_x86_feature_detected!("avx2") {
            return Self(Level::Avx2);
        }
        Self::PORTABLE
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            Level::Baseline if cfg!(target_arch = "aarch64") => "neon",
            Level::Baseline => "portable",
            #[cfg(all(target_arch = "x86_64", feature = "host"))]
            Level::Avx2 => "avx2",
        }
    }

    /// `kernel` must be `#[inline(always)]`, as must all it calls, to get the wider instructions.
    #[inline]
    pub(super) fn run(self, kernel: impl FnOnce()) {
        match self.0 {
            Level::Baseline => kernel(),
            #[cfg(all(target_arch = "x86_64", feature = "host"))]
            // SAFETY: only `detect` makes this level, and only where the processor has AVX2.
            Level::Avx2 => unsafe { with_avx2(kernel) },
        }
    }
}

#[cfg(all(target_arch = "x86_64", feature = "host"))]
#[target_feature(enable = "avx2")]
fn with_avx2(kernel: impl FnOnce()) {
    kernel();
}
