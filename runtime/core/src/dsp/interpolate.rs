//! Neighbouring outputs of a polyphase filter in one vector of `f32`s. Each lane has taps of its own, and picks its
//! own samples. The compiler does not find these shuffles.
#![allow(unsafe_code)]
#![allow(dead_code, unused_macros, reason = "not every processor has vectors")]

/// One `f32` for each of sixteen outputs.
pub type Sixteen = [f32; 16];

/// Vectors that this processor is known to have. Their methods are `#[inline(always)]`.
pub trait Lanes: Copy {
    const WIDTH: usize;
    type Vector: Copy;
    type Picks: Copy;

    /// The first `WIDTH` of them.
    fn load(self, numbers: &[f32]) -> Self::Vector;
    fn store(self, vector: Self::Vector, numbers: &mut [f32]);
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn multiply(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// From whole numbers up to 1.5 times `WIDTH`.
    fn picks(self, places: Self::Vector) -> Self::Picks;
    /// Lane `j` gets `samples[tap + places[j]]`, and may read `2 * WIDTH` samples from `tap` on.
    /// `IS_CLOSE` promises that the places are below `WIDTH`.
    fn pick<const IS_CLOSE: bool>(self, samples: &[f32], tap: usize, picks: Self::Picks) -> Self::Vector;
}

/// For each lane `j` of a `part` of sixteen, the sum of `taps[t][j]` times `samples[offsets[j] - least + t]`, in the
/// order of `Polyphase`. Neighbouring offsets are on average up to 1.5 apart, or 1 if `IS_CLOSE`. A lane whose offset
/// is below `least` gets any number. There are 32 samples beyond the taps.
#[inline(always)]
pub fn sums<L: Lanes, const TAPS: usize, const IS_CLOSE: bool>(
    lanes: L,
    (taps, offsets): (&[Sixteen; TAPS], &Sixteen),
    part: usize,
    (samples, least): (&[f32], u16),
) -> L::Vector {
    let (start, samples) = (part % (16 / L::WIDTH) * L::WIDTH, &samples[..TAPS + 2 * L::WIDTH]);
    let picks = lanes.picks(lanes.add(lanes.load(&offsets[start..]), lanes.load(&[-f32::from(least); 16])));
    macro_rules! product {
        ($tap:expr, $taps:expr) => {
            lanes.multiply(lanes.load(&$taps[start..]), lanes.pick::<IS_CLOSE>(samples, $tap, picks))
        };
    }
    let (eights, last) = taps.as_chunks::<8>();
    // Adding to −0 costs nothing, and one addition of +0 below gives the bits of sums that all begin at +0.
    let mut sums = [lanes.load(&[-0.0; 16]); 8];
    for (eight, taps) in eights.iter().enumerate() {
        for (lane, sum) in sums.iter_mut().enumerate() {
            *sum = lanes.add(*sum, product!(8 * eight + lane, taps[lane]));
        }
    }
    let even = lanes.add(lanes.add(sums[0], sums[4]), lanes.add(sums[2], sums[6]));
    let odd = lanes.add(lanes.add(sums[1], sums[5]), lanes.add(sums[3], sums[7]));
    let mut sum = lanes.add(lanes.add(even, odd), lanes.load(&[0.0; 16]));
    for (tap, taps) in last.iter().enumerate() {
        sum = lanes.add(sum, product!(8 * eights.len() + tap, taps));
    }
    sum
}

/// The methods that differ only in their names.
macro_rules! arithmetic {
    ($width:literal, $vector:ty, $add:ident, $multiply:ident) => {
        const WIDTH: usize = $width;
        type Vector = $vector;

        #[inline(always)]
        fn load(self, numbers: &[f32]) -> $vector {
            let numbers = *numbers.first_chunk().expect("a filter's memory has room to spare");
            // SAFETY: both are `WIDTH` `f32`s.
            unsafe { core::mem::transmute::<[f32; $width], $vector>(numbers) }
        }

        #[inline(always)]
        fn store(self, vector: $vector, numbers: &mut [f32]) {
            // SAFETY: both are `WIDTH` `f32`s.
            let vector = unsafe { core::mem::transmute::<$vector, [f32; $width]>(vector) };
            numbers[..$width].copy_from_slice(&vector);
        }

        #[inline(always)]
        fn add(self, a: $vector, b: $vector) -> $vector {
            // SAFETY: `self` shows that the processor has the instruction.
            unsafe { $add(a, b) }
        }

        #[inline(always)]
        fn multiply(self, a: $vector, b: $vector) -> $vector {
            // SAFETY: `self` shows that the processor has the instruction.
            unsafe { $multiply(a, b) }
        }
    };
}

#[cfg(all(target_arch = "x86_64", feature = "std"))]
mod x86 {
    use core::arch::x86_64::*;

    use super::super::simd::{Avx2, Avx512};
    use super::Lanes;

    impl Lanes for Avx512 {
        arithmetic!(16, __m512, _mm512_add_ps, _mm512_mul_ps);
        type Picks = __m512i;

        #[inline(always)]
        fn picks(self, places: __m512) -> __m512i {
            // SAFETY: `self` shows that the processor has the instruction.
            unsafe { _mm512_cvttps_epi32(places) }
        }

        /// Eight taps share their two loads.
        #[inline(always)]
        fn pick<const IS_CLOSE: bool>(self, samples: &[f32], tap: usize, picks: __m512i) -> __m512 {
            let window = &samples[tap - tap % 8..];
            // SAFETY: `self` shows that the processor has the instructions.
            unsafe {
                let picks = _mm512_add_epi32(picks, _mm512_set1_epi32(tap as i32 % 8));
                _mm512_permutex2var_ps(self.load(window), picks, self.load(&window[16..]))
            }
        }
    }

    impl Lanes for Avx2 {
        arithmetic!(8, __m256, _mm256_add_ps, _mm256_mul_ps);
        type Picks = __m256i;

        #[inline(always)]
        fn picks(self, places: __m256) -> __m256i {
            // SAFETY: `self` shows that the processor has the instruction.
            unsafe { _mm256_cvttps_epi32(places) }
        }

        #[inline(always)]
        fn pick<const IS_CLOSE: bool>(self, samples: &[f32], tap: usize, picks: __m256i) -> __m256 {
            // SAFETY: `self` shows that the processor has the instructions.
            unsafe {
                let near = _mm256_permutevar8x32_ps(self.load(&samples[tap..]), picks);
                if IS_CLOSE {
                    return near;
                }
                let far = _mm256_permutevar8x32_ps(self.load(&samples[tap + 8..]), picks);
                _mm256_blendv_ps(near, far, _mm256_castsi256_ps(_mm256_slli_epi32::<28>(picks)))
            }
        }
    }
}

#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod neon {
    use core::arch::aarch64::*;

    use super::super::simd::Neon;
    use super::Lanes;

    impl Lanes for Neon {
        arithmetic!(4, float32x4_t, vaddq_f32, vmulq_f32);
        type Picks = uint8x16_t;

        /// The numbers of each sample's four bytes.
        #[inline(always)]
        fn picks(self, places: float32x4_t) -> uint8x16_t {
            // SAFETY: the target has NEON.
            unsafe {
                vreinterpretq_u8_u32(vmlaq_n_u32(
                    vdupq_n_u32(0x0302_0100),
                    vcvtq_u32_f32(places),
                    0x0404_0404,
                ))
            }
        }

        #[inline(always)]
        fn pick<const IS_CLOSE: bool>(self, samples: &[f32], tap: usize, picks: uint8x16_t) -> float32x4_t {
            // SAFETY: the target has NEON.
            unsafe {
                let near = vreinterpretq_u8_f32(self.load(&samples[tap..]));
                vreinterpretq_f32_u8(if IS_CLOSE {
                    vqtbl1q_u8(near, picks)
                } else {
                    vqtbl2q_u8(
                        uint8x16x2_t(near, vreinterpretq_u8_f32(self.load(&samples[tap + 4..]))),
                        picks,
                    )
                })
            }
        }
    }
}
