//! Copies what vectors need of a column's cells into arrays of words.
#![allow(unsafe_code)]

use super::cells::Column;

/// The eight bytes at `at`. Unless the text has them all they are zeros, which are no digits.
#[inline(always)]
fn word(text: &[u8], at: usize) -> u64 {
    #[cold]
    #[inline(always)]
    fn outside() -> u64 {
        0
    }
    if at >= text.len().saturating_sub(7) {
        return outside();
    }
    // SAFETY: eight bytes of the text begin there.
    u64::from_le(unsafe { text.as_ptr().add(at).cast::<u64>().read_unaligned() })
}

/// Gives each cell's start in the low half of its `bounds`, one more than its end in the high half,
/// and its last eight bytes in `words`.
#[inline(never)]
pub fn gather(Column { text, starts, stride, rows }: Column, bounds: &mut [u64], words: &mut [u64]) {
    let (bounds, words) = (&mut bounds[..rows], &mut words[..rows]);
    assert!(rows > 0 && (rows - 1).saturating_mul(stride).saturating_add(1) < starts.len());
    let mut entries = starts.as_ptr();
    let mut next = |bounds: &mut u64, found: &mut u64| {
        // SAFETY: the two entries of each row are within `starts`, as was just asserted, and each row is taken once.
        let (both, end) = unsafe { (entries.cast::<u64>().read_unaligned(), entries.add(1).read()) };
        *bounds = if cfg!(target_endian = "big") { both.rotate_left(32) } else { both };
        *found = word(text, (end as usize).wrapping_sub(9));
        entries = entries.wrapping_add(stride);
    };
    // Four at a time, since the loop itself would take a third of the time.
    let ((bounds, last_bounds), (words, last_words)) =
        (bounds.as_chunks_mut::<4>(), words.as_chunks_mut::<4>());
    for (bounds, words) in bounds.iter_mut().zip(words) {
        let ([a, b, c, d], [first, second, third, fourth]) = (bounds, words);
        next(a, first);
        next(b, second);
        next(c, third);
        next(d, fourth);
    }
    last_bounds.iter_mut().zip(last_words).for_each(|(bounds, found)| next(bounds, found));
}

/// Gives the eight bytes from `distance` before the end of each cell on.
#[inline(never)]
pub fn gather_more(text: &[u8], bounds: &[u64], distance: usize, words: &mut [u64]) {
    for (bounds, found) in bounds.iter().zip(words) {
        *found = word(text, ((bounds >> 32) as usize).wrapping_sub(distance + 1));
    }
}
