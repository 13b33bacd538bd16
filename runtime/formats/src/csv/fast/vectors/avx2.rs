//! AVX2: four words at once.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Integer, Kernel, Search, Words, methods};

pub fn is_there() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx2,bmi1,popcnt")]
pub fn run<K: Kernel>(kernel: K) -> K::Output {
    kernel.run::<Avx2>()
}

#[target_feature(enable = "avx2,bmi1,popcnt")]
pub fn search(search: Search) -> usize {
    let splat = |at: usize| _mm256_set1_epi8(search.separators[at] as i8);
    let [a, b, c, d, e] = [splat(0), splat(1), splat(2), splat(3), splat(4)];
    let places = |block: &[u8; 64]| {
        // SAFETY: both are 64 bytes of numbers, of which any bits are valid.
        let [low, high] = unsafe { transmute::<[u8; 64], [__m256i; 2]>(*block) };
        let places = |bytes| {
            let equal = |wanted| _mm256_cmpeq_epi8(bytes, wanted);
            let found =
                _mm256_or_si256(_mm256_or_si256(equal(a), equal(b)), _mm256_or_si256(equal(c), equal(d)));
            u64::from(_mm256_movemask_epi8(_mm256_or_si256(found, equal(e))) as u32)
        };
        places(low) | places(high) << 32
    };
    search.run(places, list_eight)
}

#[inline(always)]
fn list_eight(text: &[u8; 8], places: &[u8; 8], offset: u32, starts: &mut [u32; 8], ends: &mut [u8; 8]) {
    // SAFETY: only `search` uses it, and each load and store is of a whole array, at any alignment.
    unsafe {
        let (text, places) = (_mm_loadu_si64(text.as_ptr()), _mm_loadu_si64(places.as_ptr()));
        _mm_storeu_si64(ends.as_mut_ptr(), _mm_shuffle_epi8(text, places));
        let all = _mm256_add_epi32(_mm256_cvtepu8_epi32(places), _mm256_set1_epi32(offset as i32));
        _mm256_storeu_si256(starts.as_mut_ptr().cast(), all);
    }
}

#[derive(Clone, Copy)]
struct Avx2(__m256i);

impl Words for Avx2 {
    const COUNT: usize = 4;

    #[inline(always)]
    fn splat(word: u64) -> Self {
        // SAFETY: only `run` uses this type.
        Self(unsafe { _mm256_set1_epi64x(word as i64) })
    }

    #[inline(always)]
    fn load<I: Integer>(integers: &[I]) -> Self {
        // SAFETY: as above, and it reads these 32 bytes at any alignment.
        Self(unsafe { _mm256_loadu_si256(integers[..32 / size_of::<I>()].as_ptr().cast()) })
    }

    #[inline(always)]
    fn store(self, words: &mut [u64]) {
        // SAFETY: as above, and it writes these four words at any alignment.
        unsafe { _mm256_storeu_si256(words[..4].as_mut_ptr().cast(), self.0) }
    }

    #[inline(always)]
    fn any(self) -> bool {
        // SAFETY: only `run` uses this type.
        unsafe { _mm256_testz_si256(self.0, self.0) == 0 }
    }

    methods! {
        and(a, b) => _mm256_and_si256(a, b);
        or(a, b) => _mm256_or_si256(a, b);
        xor(a, b) => _mm256_xor_si256(a, b);
        without(a, b) => _mm256_andnot_si256(b, a);
        add(a, b) => _mm256_add_epi64(a, b);
        sub(a, b) => _mm256_sub_epi64(a, b);
        mul_halves(a, b) => _mm256_mul_epu32(a, b);
        shl(a, b) => _mm256_sllv_epi64(a, b);
        shr(a, b) => _mm256_srlv_epi64(a, b);
        is_zero(a) => _mm256_cmpeq_epi64(a, _mm256_setzero_si256());
        swap_bytes(a) => {
            let order = _mm_set_epi64x(0x0809_0a0b_0c0d_0e0f, 0x0001_0203_0405_0607);
            _mm256_shuffle_epi8(a, _mm256_broadcastsi128_si256(order))
        };
        equal_bytes(a, b) => _mm256_cmpeq_epi8(a, b);
        excess_bytes(a, b) => _mm256_subs_epu8(a, b);
        fours(a) => {
            let twos = _mm256_maddubs_epi16(a, _mm256_set1_epi16(10 << 8 | 1));
            _mm256_madd_epi16(twos, _mm256_set1_epi32(100 << 16 | 1))
        };
        add_floats(a, b) => _mm256_castpd_si256(_mm256_add_pd(_mm256_castsi256_pd(a), _mm256_castsi256_pd(b)));
        div_floats(a, b) => _mm256_castpd_si256(_mm256_div_pd(_mm256_castsi256_pd(a), _mm256_castsi256_pd(b)));
    }
}
