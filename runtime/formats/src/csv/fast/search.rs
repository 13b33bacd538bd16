//! Lists the separators of a text.

use super::vectors::Vectors;
use crate::cell::bytes::places;

/// The bytes that end a cell: the delimiter, those of a line's end, and quotes.
pub type Separators = [u8; 5];

/// The room that a search needs beyond one entry for each byte.
pub const SPARE: usize = 64;

pub struct Search<'a> {
    pub text: &'a [u8],
    pub separators: Separators,
    pub offset: u32,
    /// Gets the place of each separator, plus `offset`.
    pub starts: &'a mut [u32],
    /// Gets each separator.
    pub ends: &'a mut [u8],
}

/// For each byte, the places of its ones.
static PLACES: [[u8; 8]; 256] = {
    let (mut all, mut byte) = ([[0; 8]; 256], 0);
    while byte < 256 {
        let (mut bits, mut at) = (byte as u8, 0);
        while bits != 0 {
            all[byte][at] = bits.trailing_zeros() as u8;
            (bits, at) = (bits & (bits - 1), at + 1);
        }
        byte += 1;
    }
    all
};

/// Lists the bytes of `text` at `places` in `ends`, and those places plus `offset` in `starts`.
fn list_eight(text: &[u8; 8], places: &[u8; 8], offset: u32, starts: &mut [u32; 8], ends: &mut [u8; 8]) {
    for (at, &place) in places.iter().enumerate() {
        (starts[at], ends[at]) = (offset + u32::from(place), text[usize::from(place % 8)]);
    }
}

#[inline(always)]
pub fn leading<T, const N: usize>(room: &mut [T]) -> &mut [T; N] {
    room.first_chunk_mut().expect("there is room to spare")
}

impl Search<'_> {
    /// Returns how many separators there are.
    pub fn with(self, vectors: Option<Vectors>) -> usize {
        let separators = self.separators;
        match vectors {
            Some(vectors) => vectors.search(self),
            None => self.run(
                |block| {
                    block
                        .chunks(16)
                        .rev()
                        .fold(0, |all, part| all << 16 | u64::from(places(part, separators)))
                },
                list_eight,
            ),
        }
    }

    /// The same, where `places` gives a bit for each separator of a block, and `list` does as [`list_eight`].
    #[inline(always)]
    pub fn run(
        self,
        places: impl Fn(&[u8; 64]) -> u64,
        list: impl Fn(&[u8; 8], &[u8; 8], u32, &mut [u32; 8], &mut [u8; 8]),
    ) -> usize {
        let Self { text, mut offset, starts, ends, .. } = self;
        let (blocks, rest) = text.as_chunks::<64>();
        let (mut last, mut count) = ([b'0'; 64], 0);
        last[..rest.len()].copy_from_slice(rest);
        for index in 0..=blocks.len() {
            let block = blocks.get(index).unwrap_or(&last);
            let mut found = places(block);
            let (total, mut at) = (found.count_ones() as usize, 0);
            // Both ways write beyond what they have found, which the next block overwrites.
            let (starts, ends) =
                (leading::<_, SPARE>(&mut starts[count..]), leading::<_, SPARE>(&mut ends[count..]));
            macro_rules! singly {
                ($($at:literal)*) => {$(
                    let place = found.trailing_zeros();
                    (starts[$at], ends[$at]) = (offset + place, block[place as usize % 64]);
                    found &= found.wrapping_sub(1);
                )*};
            }
            macro_rules! by_eights {
                ($($part:literal)*) => {$(
                    let (text, bits) = (&block.as_chunks().0[$part], (found >> (8 * $part)) as u8);
                    list(text, &PLACES[usize::from(bits)], offset + 8 * $part, leading(&mut starts[at..]), leading(&mut ends[at..]));
                    at += bits.count_ones() as usize;
                )*};
            }
            if total > 10 {
                by_eights!(0 1 2 3 4 5 6 7);
                debug_assert_eq!(at, total);
            } else {
                singly!(0 1 2 3 4);
                if total > 5 {
                    singly!(5 6 7 8 9);
                    debug_assert_eq!(found, 0);
                }
            }
            (count, offset) = (count + total, offset + 64);
        }
        count
    }
}
