//! Decimals of up to 15 characters, as most cells are, read without a branch for each digit.
#![allow(unsafe_code)]

/// The digits that [`Short::padded`] has.
const DIGITS: usize = 15;

/// For each exponent: the power of ten, and the inverse of that of five modulo 2⁶⁴.
pub const POWERS: [(u64, u64); DIGITS + 1] = {
    let (mut powers, mut exponent) = ([(1, 1_u64); DIGITS + 1], 0);
    while exponent < DIGITS {
        powers[exponent + 1] =
            (10 * powers[exponent].0, powers[exponent].1.wrapping_mul(0xcccc_cccc_cccc_cccd));
        exponent += 1;
    }
    powers
};

/// `None` halfway between two `f32`s, where a second rounding could go the wrong way.
#[inline(always)]
pub fn single(float: f64) -> Option<f32> {
    (float.to_bits() % (1 << 29) != 1 << 28).then_some(float as f32)
}

/// An optional minus, digits, and an optional point with further digits.
pub struct Short {
    is_negative: bool,
    /// Its digits and then zeros, with a zero for the minus. It is below 2⁵³.
    padded: u64,
    /// Where its point is, or would be.
    point: usize,
    pub length: usize,
}

impl Short {
    /// The one at the start of `bytes`, if 16 of those are there. Only x86-64 finds any.
    #[inline(always)]
    pub fn scan(bytes: &[u8]) -> Option<Self> {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 has SSE2.
        return unsafe { sse2::scan(bytes.first_chunk()?) };
        #[cfg(not(target_arch = "x86_64"))]
        bytes.first().and(None)
    }

    /// Both terms are exact, so their quotient is rounded once.
    #[inline(always)]
    pub fn float(&self) -> f64 {
        let magnitude = self.padded as i64 as f64 / POWERS[DIGITS - self.point].0 as i64 as f64;
        f64::from_bits(magnitude.to_bits() | u64::from(self.is_negative) << 63)
    }

    /// Times 10^`places`, if it has no more decimals and that fits.
    #[inline(always)]
    pub fn scaled(&self, places: usize) -> Option<i64> {
        let magnitude = match (self.point + places).checked_sub(DIGITS) {
            _ if self.length > self.point + 1 + places => return None,
            Some(exponent) => (self.padded as i64).checked_mul(POWERS.get(exponent)?.0 as i64)?,
            // The division leaves no rest, so it is a shift and a product.
            None => {
                let exponent = DIGITS - self.point - places;
                (self.padded >> exponent).wrapping_mul(POWERS[exponent].1) as i64
            }
        };
        Some(if self.is_negative { -magnitude } else { magnitude })
    }
}

#[cfg(target_arch = "x86_64")]
mod sse2 {
    use std::arch::x86_64::*;

    use super::Short;
    use crate::cell::bytes::vectors::load;

    /// Ones in the first `count` bytes.
    #[inline]
    #[target_feature(enable = "sse2")]
    fn first(count: usize) -> __m128i {
        static MASKS: [[u8; 16]; 2] = [[0xff; 16], [0; 16]];
        load(MASKS.as_flattened()[16 - count..].first_chunk().unwrap_or(&MASKS[1]))
    }

    #[inline]
    #[target_feature(enable = "sse2")]
    pub fn scan(bytes: &[u8; 16]) -> Option<Short> {
        let text = load(bytes);
        let within = |least: u8, most: u8| {
            let above = _mm_sub_epi8(text, _mm_set1_epi8(least as i8));
            _mm_cmpeq_epi8(_mm_min_epu8(above, _mm_set1_epi8((most - least) as i8)), above)
        };
        let places = |bytes: __m128i| _mm_movemask_epi8(bytes) as u32;
        let length = (!places(within(b'-', b'9'))).trailing_zeros() as usize;
        let (are_digits, is_negative) = (within(b'0', b'9'), bytes[0] == b'-');
        let others = !(places(are_digits) | u32::from(is_negative));
        let point = others.trailing_zeros() as usize;
        let unexpected = others & !(places(_mm_cmpeq_epi8(text, _mm_set1_epi8(b'.' as i8))) & 1 << point);
        if point == usize::from(is_negative)
            || unexpected & ((1 << length) - 1) != 0
            || *bytes.get(length)? | 0x20 == b'e'
        {
            return None;
        }
        let values = _mm_sub_epi8(text, _mm_set1_epi8(b'0' as i8));
        // The whole digits move up to close the gap of the point.
        let digits = _mm_and_si128(_mm_and_si128(values, are_digits), first(length));
        let whole = _mm_and_si128(digits, first(point));
        let digits = _mm_or_si128(_mm_slli_si128::<1>(whole), _mm_xor_si128(digits, whole));
        // Neighbours are joined into numbers of two digits, of four, and of eight.
        let twos = _mm_srli_epi16::<8>(_mm_mullo_epi16(digits, _mm_set1_epi16(10 << 8 | 1)));
        let fours = _mm_madd_epi16(twos, _mm_set1_epi32(1 << 16 | 100));
        let eights = _mm_madd_epi16(_mm_packs_epi32(fours, fours), _mm_set1_epi32(1 << 16 | 10_000));
        let eights = _mm_cvtsi128_si64(eights) as u64;
        let padded = (eights & 0xffff_ffff) * 100_000_000 + (eights >> 32);
        Some(Short { is_negative, padded, point, length })
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;
    use crate::cell::decimal::scan_decimal;

    #[test]
    fn it_reads_what_the_general_readers_do() {
        let mut found = 0;
        for seed in crate::testing::seeds(200_000) {
            let mut rng = fastrand::Rng::with_seed(seed);
            let digit = |rng: &mut fastrand::Rng| char::from(rng.choice(*b"0001234567899").unwrap());
            let mut digits = |most| String::from_iter((0..rng.usize(..=most)).map(|_| digit(&mut rng)));
            let (whole, fraction) = (digits(if seed % 2 == 0 { 4 } else { 16 }), digits(10));
            let [sign, point, end] =
                [&["", "-"][..], &["", ".", "."], &[",", "\n", "e1", "E", "é", "-", ".5", "/", ":"]]
                    .map(|choices| *rng.choice(choices).unwrap());
            let text = format!("{sign}{whole}{point}{fraction}{end},{:16}", "");
            let Some(short) = Short::scan(text.as_bytes()) else { continue };
            let (number, places) = (&text[..short.length], rng.u32(..10));
            assert_eq!(fast_float2::parse_partial::<f64, _>(&text).unwrap().1, short.length, "{text}");
            assert_eq!(short.float().to_bits(), number.parse::<f64>().unwrap().to_bits(), "{text}");
            let narrow = number.parse::<f32>().unwrap().to_bits();
            assert!(single(short.float()).is_none_or(|single| single.to_bits() == narrow), "{text}");
            let scaled = short.scaled(places as usize).zip(Some(short.length));
            assert_eq!(scaled, scan_decimal(text.as_bytes(), places), "{text}");
            found += 1;
        }
        assert!(found > 40_000, "{found}");
    }

    #[test]
    fn a_number_that_rounds_to_the_middle_of_two_singles_is_left_alone() {
        assert_eq!(single(Short::scan(b"16777217,       ").unwrap().float()), None);
    }
}
