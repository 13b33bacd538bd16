//! The timestamps of a filter's outputs, and the decimator's inner loop for `f32`, with AVX-512.
#![allow(unsafe_code)]

use core::arch::x86_64::*;
use core::mem::{offset_of, transmute};

use super::simd::Avx512;
use crate::{Kind, Row, Tuple};

/// One `f32` for each of sixteen outputs.
pub type Vector = [f32; 16];

/// Whether a tuple is four words, of which the third is its row and the fourth begins with its kind.
const fn has_four_words<T>() -> bool {
    size_of::<Tuple<T>>() == 16
        && size_of::<T>() == 4
        && offset_of!(Tuple<T>, time) == 0
        && offset_of!(Tuple<T>, row) == 8
        && offset_of!(Tuple<T>, kind) == 12
}

impl Avx512 {
    /// As [`super::Simd::stamp`].
    #[inline]
    pub fn stamp<T: Row>(self, slots: &mut [Tuple<T>], time: i128, step: i128) -> usize {
        let eights = if const { has_four_words::<T>() } { slots.as_chunks_mut().0 } else { return 0 };
        // SAFETY: an `Avx512` shows that the processor has the instructions.
        unsafe { stamp(eights, time, step) };
        8 * eights.len()
    }

    /// Sets each of `sums` to that of `taps` times its samples, which lie in `down` lanes.
    #[inline]
    pub fn decimate(self, taps: &[f32], lanes: &[f32], (down, stride): (usize, usize), sums: &mut [Vector]) {
        let (mut rest, mut first) = (sums, 0);
        while !rest.is_empty() {
            let kernel = match rest.len() {
                7.. => decimate::<7>,
                6 => decimate::<6>,
                4.. => decimate::<4>,
                3 => decimate::<3>,
                2 => decimate::<2>,
                _ => decimate::<1>,
            };
            // SAFETY: as above.
            let done = unsafe { kernel(taps, &lanes[first..], down, stride, rest) };
            (rest, first) = (&mut rest[done..], first + 16 * done);
        }
    }
}

#[inline(always)]
fn load(samples: &Vector) -> __m512 {
    // SAFETY: both are sixteen `f32`s.
    unsafe { transmute(*samples) }
}

#[inline(always)]
fn array(samples: __m512) -> Vector {
    // SAFETY: both are sixteen `f32`s.
    unsafe { transmute(samples) }
}

#[target_feature(enable = "avx512f")]
fn stamp<T: Row>(slots: &mut [[Tuple<T>; 8]], time: i128, step: i128) {
    let (mut whole, mut fraction) = ([0; 8], [0; 8]);
    for (at, steps) in [0, 4, 1, 5, 2, 6, 3, 7].into_iter().enumerate() {
        let time = time + steps * step;
        (whole[at], fraction[at]) = ((time >> 64) as i64, time as i64);
    }
    // SAFETY: both are eight `i64`s.
    let [mut whole, mut fraction] = unsafe { transmute::<[[i64; 8]; 2], [__m512i; 2]>([whole, fraction]) };
    let more_whole = _mm512_set1_epi64(((8 * step) >> 64) as i64);
    let more_fraction = _mm512_set1_epi64((8 * step) as i64);
    for eight in slots {
        let (place, zeros) = (eight.as_mut_ptr().cast::<i32>(), _mm512_setzero_si512());
        assert!(has_four_words::<T>() && Kind::Data as u8 == 0);
        // SAFETY: eight such tuples are two vectors. The mask spares their rows, and zero is a valid kind.
        unsafe {
            _mm512_mask_storeu_epi32(place, 0xbbbb, _mm512_unpacklo_epi64(whole, zeros));
            _mm512_mask_storeu_epi32(place.add(16), 0xbbbb, _mm512_unpackhi_epi64(whole, zeros));
        }
        (whole, fraction) = (_mm512_add_epi64(whole, more_whole), _mm512_add_epi64(fraction, more_fraction));
        let carries = _mm512_cmplt_epu64_mask(fraction, more_fraction);
        whole = _mm512_mask_add_epi64(whole, carries, whole, _mm512_set1_epi64(1));
    }
}

/// Sets the first `N` sums, and returns `N`.
#[target_feature(enable = "avx512f")]
fn decimate<const N: usize>(
    taps: &[f32],
    lanes: &[f32],
    down: usize,
    stride: usize,
    results: &mut [Vector],
) -> usize {
    let mut sums = [_mm512_setzero_ps(); N];
    for (place, taps) in taps.chunks(down).enumerate() {
        for (lane, &tap) in taps.iter().enumerate() {
            let samples = lanes[lane * stride + place..][..16 * N].as_chunks().0;
            for (sum, samples) in sums.iter_mut().zip(samples) {
                *sum = _mm512_add_ps(*sum, _mm512_mul_ps(_mm512_set1_ps(tap), load(samples)));
            }
        }
    }
    results[..N].copy_from_slice(&sums.map(array));
    N
}
