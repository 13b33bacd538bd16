//! AVX-512: eight words at once, and a search that lists the separators of 64 bytes without a loop over them.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::super::search::leading;
use super::{Integer, Kernel, Search, Words, methods};

const COUNTING: [u8; 64] = {
    let (mut bytes, mut at) = ([0; 64], 0);
    while at < 64 {
        (bytes[at], at) = (at as u8, at + 1);
    }
    bytes
};

/// Beside what AVX2 needs.
pub fn is_there() -> bool {
    is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vbmi2")
}

#[target_feature(enable = "avx512bw,avx512dq,bmi1,popcnt")]
pub fn run<K: Kernel>(kernel: K) -> K::Output {
    kernel.run::<Avx512>()
}

/// An array of 64 bytes as a vector, or the reverse.
macro_rules! cast {
    ($value:expr, $from:ty => $to:ty) => {{
        let value = $value;
        // SAFETY: both are 64 bytes of numbers, of which any bits are valid.
        unsafe { transmute::<$from, $to>(value) }
    }};
}

#[target_feature(enable = "avx512bw,avx512vbmi2,popcnt")]
pub fn search(Search { text, separators, offset, starts, ends }: Search) -> usize {
    let (blocks, rest) = text.as_chunks::<64>();
    let (mut last, mut count, mut offset) = ([b'0'; 64], 0, _mm512_set1_epi32(offset as i32));
    last[..rest.len()].copy_from_slice(rest);
    for block in blocks.iter().chain([&last]) {
        let bytes = cast!(*block, [u8; 64] => __m512i);
        let equal = |at: usize| _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(separators[at] as i8));
        let found = equal(0) | equal(1) | equal(2) | equal(3) | equal(4);
        *leading(&mut ends[count..]) = cast!(_mm512_maskz_compress_epi8(found, bytes), __m512i => [u8; 64]);
        let mut places = _mm512_maskz_compress_epi8(found, cast!(COUNTING, [u8; 64] => __m512i));
        let end = count + found.count_ones() as usize;
        while count < end {
            let sixteen = _mm512_add_epi32(_mm512_cvtepu8_epi32(_mm512_castsi512_si128(places)), offset);
            *leading(&mut starts[count..]) = cast!(sixteen, __m512i => [u32; 16]);
            (places, count) = (_mm512_alignr_epi32::<4>(places, places), count + 16);
        }
        (count, offset) = (end, _mm512_add_epi32(offset, _mm512_set1_epi32(64)));
    }
    count
}

#[derive(Clone, Copy)]
struct Avx512(__m512i);

impl Words for Avx512 {
    const COUNT: usize = 8;

    #[inline(always)]
    fn splat(word: u64) -> Self {
        // SAFETY: only `run` uses this type.
        Self(unsafe { _mm512_set1_epi64(word as i64) })
    }

    #[inline(always)]
    fn load<I: Integer>(integers: &[I]) -> Self {
        // SAFETY: as above, and it reads these 64 bytes at any alignment.
        Self(unsafe { _mm512_loadu_si512(integers[..64 / size_of::<I>()].as_ptr().cast()) })
    }

    #[inline(always)]
    fn store(self, words: &mut [u64]) {
        *leading(words) = cast!(self.0, __m512i => [u64; 8]);
    }

    #[inline(always)]
    fn any(self) -> bool {
        // SAFETY: only `run` uses this type.
        unsafe { _mm512_test_epi64_mask(self.0, self.0) != 0 }
    }

    methods! {
        and(a, b) => _mm512_and_si512(a, b);
        or(a, b) => _mm512_or_si512(a, b);
        xor(a, b) => _mm512_xor_si512(a, b);
        without(a, b) => _mm512_andnot_si512(b, a);
        add(a, b) => _mm512_add_epi64(a, b);
        sub(a, b) => _mm512_sub_epi64(a, b);
        mul_halves(a, b) => _mm512_mul_epu32(a, b);
        shl(a, b) => _mm512_sllv_epi64(a, b);
        shr(a, b) => _mm512_srlv_epi64(a, b);
        is_zero(a) => _mm512_movm_epi64(_mm512_testn_epi64_mask(a, a));
        swap_bytes(a) => {
            let order = _mm_set_epi64x(0x0809_0a0b_0c0d_0e0f, 0x0001_0203_0405_0607);
            _mm512_shuffle_epi8(a, _mm512_broadcast_i32x4(order))
        };
        equal_bytes(a, b) => _mm512_movm_epi8(_mm512_cmpeq_epi8_mask(a, b));
        excess_bytes(a, b) => _mm512_subs_epu8(a, b);
        fours(a) => {
            let twos = _mm512_maddubs_epi16(a, _mm512_set1_epi16(10 << 8 | 1));
            _mm512_madd_epi16(twos, _mm512_set1_epi32(100 << 16 | 1))
        };
        add_floats(a, b) => _mm512_castpd_si512(_mm512_add_pd(_mm512_castsi512_pd(a), _mm512_castsi512_pd(b)));
        div_floats(a, b) => _mm512_castpd_si512(_mm512_div_pd(_mm512_castsi512_pd(a), _mm512_castsi512_pd(b)));
    }
}
