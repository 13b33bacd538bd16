//! NEON, which every aarch64 processor has: two words at once.

use std::arch::aarch64::{
    vreinterpretq_f64_u64 as floats, vreinterpretq_u8_u64 as bytes, vreinterpretq_u64_u8 as words, *,
};

use super::{Integer, Kernel, Search, Words, methods};
use crate::cell::bytes::vectors::{bits, matches};

pub fn run<K: Kernel>(kernel: K) -> K::Output {
    kernel.run::<Neon>()
}

pub fn search(search: Search) -> usize {
    let separators = search.separators;
    search.run(
        #[inline(always)]
        |block| {
            let (parts, _) = block.as_chunks();
            let (a, b) = (bits(matches(&parts[0], separators)), bits(matches(&parts[1], separators)));
            let (c, d) = (bits(matches(&parts[2], separators)), bits(matches(&parts[3], separators)));
            // SAFETY: every aarch64 has NEON.
            unsafe {
                // Three rounds of sums of neighbours join eight bytes into one.
                let fours = vpaddq_u8(vpaddq_u8(a, b), vpaddq_u8(c, d));
                vgetq_lane_u64::<0>(words(vpaddq_u8(fours, fours)))
            }
        },
        list_eight,
    )
}

#[inline(always)]
fn list_eight(text: &[u8; 8], places: &[u8; 8], offset: u32, starts: &mut [u32; 8], ends: &mut [u8; 8]) {
    // SAFETY: every aarch64 has NEON, and each load and store is within its array.
    unsafe {
        let (places, offset) = (vld1_u8(places.as_ptr()), vdupq_n_u32(offset));
        vst1_u8(ends.as_mut_ptr(), vtbl1_u8(vld1_u8(text.as_ptr()), places));
        vst1q_u32(starts.as_mut_ptr(), vaddw_u16(offset, vget_low_u16(vmovl_u8(places))));
        vst1q_u32(starts[4..].as_mut_ptr(), vaddw_high_u16(offset, vmovl_u8(places)));
    }
}

#[derive(Clone, Copy)]
struct Neon(uint64x2_t);

impl Words for Neon {
    const COUNT: usize = 2;

    #[inline(always)]
    fn splat(word: u64) -> Self {
        // SAFETY: every aarch64 has NEON.
        Self(unsafe { vdupq_n_u64(word) })
    }

    #[inline(always)]
    fn load<I: Integer>(integers: &[I]) -> Self {
        // SAFETY: as above, and it reads these 16 bytes at any alignment.
        Self(unsafe { words(vld1q_u8(integers[..16 / size_of::<I>()].as_ptr().cast())) })
    }

    #[inline(always)]
    fn store(self, words: &mut [u64]) {
        // SAFETY: as above, and it writes these two words.
        unsafe { vst1q_u64(words[..2].as_mut_ptr(), self.0) }
    }

    #[inline(always)]
    fn any(self) -> bool {
        // SAFETY: every aarch64 has NEON.
        unsafe { vmaxvq_u32(vreinterpretq_u32_u64(self.0)) != 0 }
    }

    methods! {
        and(a, b) => vandq_u64(a, b);
        or(a, b) => vorrq_u64(a, b);
        xor(a, b) => veorq_u64(a, b);
        without(a, b) => vbicq_u64(a, b);
        add(a, b) => vaddq_u64(a, b);
        sub(a, b) => vsubq_u64(a, b);
        mul_halves(a, b) => vmull_u32(vmovn_u64(a), vmovn_u64(b));
        shl(a, b) => vshlq_u64(a, vreinterpretq_s64_u64(b));
        shr(a, b) => vshlq_u64(a, vnegq_s64(vreinterpretq_s64_u64(b)));
        is_zero(a) => vceqzq_u64(a);
        swap_bytes(a) => words(vrev64q_u8(bytes(a)));
        equal_bytes(a, b) => words(vceqq_u8(bytes(a), bytes(b)));
        excess_bytes(a, b) => words(vqsubq_u8(bytes(a), bytes(b)));
        fours(a) => {
            let twos = vpaddlq_u8(vmulq_u8(bytes(a), vreinterpretq_u8_u16(vdupq_n_u16(10 << 8 | 1))));
            vreinterpretq_u64_u32(vpaddlq_u16(vmulq_u16(twos, vreinterpretq_u16_u32(vdupq_n_u32(100 << 16 | 1)))))
        };
        add_floats(a, b) => vreinterpretq_u64_f64(vaddq_f64(floats(a), floats(b)));
        div_floats(a, b) => vreinterpretq_u64_f64(vdivq_f64(floats(a), floats(b)));
    }
}
