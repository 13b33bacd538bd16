//! Sorts the `f32` samples of consecutive frames into a lane for each place in a frame, by vectors.
#![allow(unsafe_code)]

use super::Simd;

/// Vectors of `WIDTH` samples, which this processor is known to have.
trait Vectors<const WIDTH: usize>: Copy {
    /// `four(frame)` has four neighbouring samples of each of `WIDTH` frames. Returns a vector for each of the four.
    fn transposed(self, four: impl Fn(usize) -> [f32; 4]) -> [[f32; WIDTH]; 4];
}

/// Copies sample `lane` of frame `at` to `lanes[lane * stride + at]`, for frames of 4 or more samples.
/// Returns false, and does nothing, if the frames are too few for a vector.
#[inline(always)]
#[allow(unused_variables, unreachable_code, reason = "not every processor has vectors")]
pub fn frames<S, const N: usize>(
    simd: Simd,
    frames: &[[S; N]],
    sample: impl Fn(&S) -> f32 + Copy,
    lanes: &mut [f32],
    stride: usize,
) -> bool {
    #[cfg(all(target_arch = "x86_64", feature = "std"))]
    return match (simd.avx512(), simd.avx2()) {
        (Some(avx512), _) => avx512.run(
            #[inline(always)]
            || by(avx512, frames, sample, lanes, stride),
        ),
        (_, Some(avx2)) => avx2.run(
            #[inline(always)]
            || by(avx2, frames, sample, lanes, stride),
        ),
        _ => false,
    };
    #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
    return by(super::simd::Neon, frames, sample, lanes, stride);
    false
}

#[inline(always)]
#[allow(dead_code, reason = "not every processor has vectors")]
fn by<S, const N: usize, const WIDTH: usize>(
    vectors: impl Vectors<WIDTH>,
    frames: &[[S; N]],
    sample: impl Fn(&S) -> f32 + Copy,
    lanes: &mut [f32],
    stride: usize,
) -> bool {
    let Some(last) = frames.len().checked_sub(WIDTH) else { return false };
    // The last frames and the last four lanes may overlap those before.
    for lane in (0..N).step_by(4) {
        let (start, mut lanes) = (lane.min(N - 4), lanes[lane.min(N - 4) * stride..].chunks_mut(stride));
        let lanes = [(); 4].map(|()| &mut lanes.next().unwrap_or_default()[..frames.len()]);
        for group in 0..frames.len().div_ceil(WIDTH) {
            let at = (WIDTH * group).min(last);
            let frames = &frames[at..][..WIDTH];
            let vectors = vectors.transposed(
                #[inline(always)]
                |frame| core::array::from_fn(|place| sample(&frames[frame][start + place])),
            );
            for place in 0..4 {
                if start + place >= lane {
                    lanes[place][at..][..WIDTH].copy_from_slice(&vectors[place]);
                }
            }
        }
    }
    true
}

#[cfg(all(target_arch = "x86_64", feature = "std"))]
mod x86 {
    use core::arch::x86_64::*;
    use core::mem::transmute;

    use super::super::simd::{Avx2, Avx512};
    use super::Vectors;

    #[inline(always)]
    fn load(four: [f32; 4]) -> __m128 {
        // SAFETY: both are four `f32`s.
        unsafe { transmute(four) }
    }

    /// Transposes each quarter or half of four vectors as a square of four by four.
    macro_rules! squares {
        ($row:ident, $low:ident, $high:ident, $shuffle:ident) => {{
            let (a, b, c, d) = ($row!(0), $row!(1), $row!(2), $row!(3));
            let (early, late) = (($low(a, b), $low(c, d)), ($high(a, b), $high(c, d)));
            [
                $shuffle::<0x44>(early.0, early.1),
                $shuffle::<0xee>(early.0, early.1),
                $shuffle::<0x44>(late.0, late.1),
                $shuffle::<0xee>(late.0, late.1),
            ]
        }};
    }

    impl Vectors<16> for Avx512 {
        #[inline(always)]
        fn transposed(self, four: impl Fn(usize) -> [f32; 4]) -> [[f32; 16]; 4] {
            macro_rules! row {
                ($at:literal) => {{
                    let row =
                        _mm512_insertf32x4::<1>(_mm512_castps128_ps512(load(four($at))), load(four($at + 4)));
                    _mm512_insertf32x4::<3>(
                        _mm512_insertf32x4::<2>(row, load(four($at + 8))),
                        load(four($at + 12)),
                    )
                }};
            }
            // SAFETY: an `Avx512` shows that the processor has the instructions, and a vector is sixteen `f32`s.
            unsafe { transmute(squares!(row, _mm512_unpacklo_ps, _mm512_unpackhi_ps, _mm512_shuffle_ps)) }
        }
    }

    impl Vectors<8> for Avx2 {
        #[inline(always)]
        fn transposed(self, four: impl Fn(usize) -> [f32; 4]) -> [[f32; 8]; 4] {
            macro_rules! row {
                ($at:literal) => {
                    _mm256_set_m128(load(four($at + 4)), load(four($at)))
                };
            }
            // SAFETY: an `Avx2` shows that the processor has the instructions, and a vector is eight `f32`s.
            unsafe { transmute(squares!(row, _mm256_unpacklo_ps, _mm256_unpackhi_ps, _mm256_shuffle_ps)) }
        }
    }
}

#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod neon {
    use core::arch::aarch64::*;
    use core::mem::transmute;

    impl super::Vectors<4> for super::super::simd::Neon {
        #[inline(always)]
        fn transposed(self, four: impl Fn(usize) -> [f32; 4]) -> [[f32; 4]; 4] {
            // SAFETY: the target has NEON, and a vector is four `f32`s.
            unsafe {
                let [a, b, c, d] =
                    transmute::<[[f32; 4]; 4], [float32x4_t; 4]>([four(0), four(1), four(2), four(3)]);
                let (early, late) =
                    ((vzip1q_f32(a, c), vzip1q_f32(b, d)), (vzip2q_f32(a, c), vzip2q_f32(b, d)));
                transmute([
                    vzip1q_f32(early.0, early.1),
                    vzip2q_f32(early.0, early.1),
                    vzip1q_f32(late.0, late.1),
                    vzip2q_f32(late.0, late.1),
                ])
            }
        }
    }
}
