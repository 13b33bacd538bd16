//! The key columns of a tuple as words, which compare as SQL sorts the columns: NULL last.

use crate::Text;

/// No value but NULL has such a word.
const NULL: u64 = u64::MAX;
const SIGN: u64 = 1 << 63;

#[derive(Clone, Copy, Debug, Eq, PartialOrd, Ord)]
pub struct Key<const N: usize>(pub(crate) [u64; N]);

/// Word by word. Arrays are compared in vectors, whose load has to wait for the words that were just stored.
impl<const N: usize> PartialEq for Key<N> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        (0..N).fold(0, |differences, word| differences | self.0[word] ^ other.0[word]) == 0
    }
}

/// A type of column. It takes one word, but an `i64` two, and text one for every eight bytes.
pub trait Part {
    fn encode(self, words: &mut [u64]);
    fn decode(words: &[u64]) -> Self;
}

impl<const N: usize> Key<N> {
    pub const LEAST: Self = Self([0; N]);

    /// The same with `part` from the word `at` on.
    #[inline]
    #[must_use]
    pub fn with(mut self, at: usize, part: impl Part) -> Self {
        part.encode(&mut self.0[at..]);
        self
    }

    #[inline]
    pub fn get<P: Part>(&self, at: usize) -> P {
        P::decode(&self.0[at..])
    }

    /// Whether a column from the word `at` on is NULL.
    #[inline]
    pub(crate) fn has_null_from(&self, at: usize) -> bool {
        self.0[at..].contains(&NULL)
    }

    /// As `<`, but without a branch.
    #[inline]
    pub(crate) fn precedes(&self, other: &Self) -> bool {
        (0..N).rev().fold(false, |borrows, word| {
            let (difference, is_less) = self.0[word].overflowing_sub(other.0[word]);
            is_less | (difference < u64::from(borrows))
        })
    }

    /// Its first `words`, and then the least words.
    #[inline]
    pub(crate) fn prefix<const M: usize>(&self, words: usize) -> Key<M> {
        Key(core::array::from_fn(|word| if word < words { self.0[word] } else { 0 }))
    }

    /// It only has to spread ordinary keys, since a table's bounds hold for any hash.
    #[inline]
    pub(crate) fn hash(&self) -> u32 {
        let mix = |hash: u64, word: &u64| {
            let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
            product as u64 ^ (product >> 64) as u64
        };
        let hash = self.0.iter().fold(0, mix);
        // One round leaves patterns in multiples of a round number.
        (if N == 1 { mix(hash, &0xbf58_476d_1ce4_e5b9) } else { hash }) as u32
    }
}

impl<const N: usize> Default for Key<N> {
    fn default() -> Self {
        Self::LEAST
    }
}

crate::state!([const N: usize] Key<N>: 0);

macro_rules! narrow_integers {
    ($($integer:ty),*) => {$(
        impl Part for Option<$integer> {
            #[inline]
            fn encode(self, words: &mut [u64]) {
                words[0] = self.map_or(NULL, |value| i64::from(value) as u64 ^ SIGN);
            }

            #[inline]
            fn decode(words: &[u64]) -> Self {
                (words[0] != NULL).then_some((words[0] ^ SIGN) as $integer)
            }
        }
    )*};
}
narrow_integers!(i16, i32);

impl Part for Option<i64> {
    #[inline]
    fn encode(self, words: &mut [u64]) {
        let halves = |value: i64| [(value as u64 ^ SIGN) >> 32, u64::from(value as u32)];
        words[..2].copy_from_slice(&self.map_or([NULL; 2], halves));
    }

    #[inline]
    fn decode(words: &[u64]) -> Self {
        (words[0] != NULL).then_some(((words[0] << 32 | words[1]) ^ SIGN) as i64)
    }
}

impl Part for Option<bool> {
    #[inline]
    fn encode(self, words: &mut [u64]) {
        words[0] = self.map_or(NULL, u64::from);
    }

    #[inline]
    fn decode(words: &[u64]) -> Self {
        (words[0] != NULL).then_some(words[0] != 0)
    }
}

impl Part for f64 {
    #[inline]
    fn encode(self, words: &mut [u64]) {
        // Adding 0 makes one key of both zeros.
        let bits = (self + 0.0).to_bits();
        let ordered = if bits & SIGN == 0 { bits | SIGN } else { !bits };
        words[0] = if self.is_nan() { NULL } else { ordered };
    }

    #[inline]
    fn decode(words: &[u64]) -> Self {
        match words[0] {
            NULL => f64::NAN,
            word => f64::from_bits(if word & SIGN == 0 { !word } else { word ^ SIGN }),
        }
    }
}

impl Part for f32 {
    #[inline]
    fn encode(self, words: &mut [u64]) {
        f64::from(self).encode(words);
    }

    #[inline]
    fn decode(words: &[u64]) -> Self {
        f64::decode(words) as f32
    }
}

/// UTF-8 has no byte 0xff, so no text looks like NULL.
impl<const N: usize> Part for Text<N> {
    #[inline]
    fn encode(self, words: &mut [u64]) {
        for (word, bytes) in words.iter_mut().zip(self.0.chunks(8)) {
            let mut padded = [0; 8];
            padded[..bytes.len()].copy_from_slice(bytes);
            *word = if self.is_empty() { NULL } else { u64::from_be_bytes(padded) };
        }
    }

    #[inline]
    fn decode(words: &[u64]) -> Self {
        let mut text = Self::NULL;
        for (word, bytes) in words.iter().zip(text.0.chunks_mut(8)).filter(|_| words[0] != NULL) {
            bytes.copy_from_slice(&word.to_be_bytes()[..bytes.len()]);
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `values` ascend, and the last is NULL.
    fn sorts<P: Part + Copy + core::fmt::Debug>(values: &[P]) {
        let keys: Vec<Key<2>> = values.iter().map(|&value| Key::LEAST.with(0, value)).collect();
        assert!(keys.is_sorted_by(|a, b| a < b), "{values:?}");
        assert!(keys.iter().all(|a| keys.iter().all(|b| a.precedes(b) == (a < b))), "{values:?}");
        for (index, (key, value)) in keys.iter().zip(values).enumerate() {
            assert_eq!(format!("{:?}", key.get::<P>(0)), format!("{value:?}"));
            assert_eq!(key.has_null_from(0), index + 1 == values.len());
        }
    }

    #[test]
    fn keys_sort_as_their_values_do_and_give_them_back() {
        sorts(&[Some(i16::MIN), Some(-1), Some(0), Some(i16::MAX), None]);
        sorts(&[Some(i32::MIN), Some(-1), Some(0), Some(i32::MAX), None]);
        sorts(&[Some(i64::MIN), Some(-1 << 32), Some(-1), Some(0), Some(1 << 32), Some(i64::MAX), None]);
        sorts(&[Some(false), Some(true), None]);
        sorts(&[f64::NEG_INFINITY, -1.5, -5e-324, 0.0, 5e-324, f64::INFINITY, f64::NAN]);
        sorts(&[f32::MIN, -0.1, 0.0, 0.1, f32::NAN]);
        sorts(&["A", "AAAAAAAA", "AAAAAAAAA", "AB", "a", "äääää", ""].map(Text::<11>::literal));
        assert_eq!(Key::<1>::LEAST.with(0, -0.0), Key::LEAST.with(0, 0.0));
        assert_eq!(Key::<1>::LEAST.with(0, -f64::NAN), Key::LEAST.with(0, f64::NAN));
    }
}
