//! Looks at 16 bytes at once, with the vectors that every processor of its architecture has.
#![allow(unsafe_code)]

/// A bit for each of the first 16 `bytes` that is one of `wanted`.
#[inline(always)]
pub fn places(bytes: &[u8], wanted: [u8; 5]) -> u32 {
    #[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little")))]
    if let Some(bytes) = bytes.first_chunk() {
        return vectors::places(vectors::matches(bytes, wanted));
    }
    bytes.iter().take(16).rev().fold(0, |places, byte| places << 1 | u32::from(wanted.contains(byte)))
}

/// A bit for each digit.
#[inline(always)]
pub fn digits(bytes: &[u8; 16]) -> u32 {
    #[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little")))]
    return vectors::places(vectors::digits(bytes));
    #[cfg(not(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little"))))]
    bytes.iter().rev().fold(0, |places, byte| places << 1 | u32::from(byte.is_ascii_digit()))
}

#[cfg(target_arch = "x86_64")]
pub mod vectors {
    use std::arch::x86_64::*;

    #[inline(always)]
    pub fn load(bytes: &[u8; 16]) -> __m128i {
        // SAFETY: every x86-64 has SSE2, and it reads those 16 bytes at any alignment.
        unsafe { _mm_loadu_si128(bytes.as_ptr().cast()) }
    }

    #[inline(always)]
    pub fn matches(bytes: &[u8; 16], wanted: [u8; 5]) -> __m128i {
        // SAFETY: every x86-64 has SSE2.
        unsafe {
            let equal = |at: usize| _mm_cmpeq_epi8(load(bytes), _mm_set1_epi8(wanted[at] as i8));
            let any = _mm_or_si128(_mm_or_si128(equal(0), equal(1)), _mm_or_si128(equal(2), equal(3)));
            _mm_or_si128(any, equal(4))
        }
    }

    #[inline(always)]
    pub fn digits(bytes: &[u8; 16]) -> __m128i {
        // SAFETY: as above.
        unsafe {
            let values = _mm_sub_epi8(load(bytes), _mm_set1_epi8(b'0' as i8));
            _mm_cmpeq_epi8(_mm_min_epu8(values, _mm_set1_epi8(9)), values)
        }
    }

    #[inline(always)]
    pub fn places(mask: __m128i) -> u32 {
        // SAFETY: as above.
        unsafe { _mm_movemask_epi8(mask) as u32 }
    }
}

#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
pub mod vectors {
    use std::arch::aarch64::*;

    #[inline(always)]
    fn load(bytes: &[u8; 16]) -> uint8x16_t {
        // SAFETY: every aarch64 has NEON, and it reads those 16 bytes at any alignment.
        unsafe { vld1q_u8(bytes.as_ptr()) }
    }

    #[inline(always)]
    pub fn matches(bytes: &[u8; 16], wanted: [u8; 5]) -> uint8x16_t {
        // SAFETY: every aarch64 has NEON.
        unsafe {
            let equal = |at: usize| vceqq_u8(load(bytes), vdupq_n_u8(wanted[at]));
            vorrq_u8(vorrq_u8(vorrq_u8(equal(0), equal(1)), vorrq_u8(equal(2), equal(3))), equal(4))
        }
    }

    #[inline(always)]
    pub fn digits(bytes: &[u8; 16]) -> uint8x16_t {
        // SAFETY: as above.
        unsafe { vcleq_u8(vsubq_u8(load(bytes), vdupq_n_u8(b'0')), vdupq_n_u8(9)) }
    }

    /// Leaves each byte of a mask with the bit that stands for its place among eight.
    #[inline(always)]
    pub fn bits(mask: uint8x16_t) -> uint8x16_t {
        // SAFETY: as above.
        unsafe { vandq_u8(mask, vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201))) }
    }

    #[inline(always)]
    pub fn places(mask: uint8x16_t) -> u32 {
        // SAFETY: as above.
        let [low, high] = unsafe { [vaddv_u8(vget_low_u8(bits(mask))), vaddv_u8(vget_high_u8(bits(mask)))] };
        u16::from_le_bytes([low, high]).into()
    }
}
