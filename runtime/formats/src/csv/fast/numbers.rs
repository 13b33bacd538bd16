//! Reads the decimals of a column, a vector of cells at a time: a minus, digits and a decimal mark, in up to 16 bytes.
//!
//! A cell is one word or two. Those are read backwards, so that the last digit is the lowest byte of the first.

use super::cells::Column;
use super::gather::{gather, gather_more};
use super::vectors::{Kernel, Words};
use crate::cell::short::POWERS;

/// What the numbers are read as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Float,
    /// An integer, after a shift by so many places, up to nine.
    Scaled(u32),
}

/// It fills `numbers`, which has room for whole chunks, and returns whether it could read every cell.
pub struct Numbers<'a> {
    pub cells: Column<'a>,
    /// The decimal mark, if a cell may have one.
    pub mark: Option<u8>,
    pub target: Target,
    pub numbers: &'a mut [u64],
    pub room: &'a mut Room,
}

/// Stands for a cell that is left to another reader. It is the bits of no float and no integer that is read here.
pub const UNREAD: u64 = 1 << 63 | 1;
/// The cells that each pass takes. Three short loops run faster than a long one, whose every step waits for the one before.
pub const CHUNK: usize = 128;

/// What one pass leaves for the next, for each cell.
#[repr(align(64))]
pub struct Room {
    /// Its start, and in the high half one more than its end.
    bounds: [u64; CHUNK],
    /// Its last eight bytes, and those before them.
    text: [[u64; CHUNK]; 2],
    digits: [u64; CHUNK],
    /// With the cell's sign in the highest bit. It is zero for a fault.
    divisors: [u64; CHUNK],
}

/// A one in each byte.
const ONES: u64 = u64::MAX / 255;
const SIGN: u64 = 1 << 63;
/// 2⁵². An integer below it, in the low bits of this float, adds to its value.
const BIAS: f64 = (1_u64 << 52) as f64;

/// Eight bytes of each of some cells.
#[derive(Clone, Copy)]
struct Part<W> {
    /// The value of each digit, and zeros for the minus and before the cell. Any other byte is above 9.
    digits: W,
    /// A one in the byte of a decimal mark.
    marks: W,
    /// It is not zero if the cell begins with a minus here.
    minus: W,
}

/// Those of some cells.
struct Decimals<W> {
    digits: W,
    /// The power of ten that `digits` has to be divided by.
    divisor: W,
    minus: W,
    /// It is not zero for a cell that is no such number.
    faults: W,
}

#[inline(always)]
fn bytes<W: Words>(byte: u8) -> W {
    W::splat(ONES * u64::from(byte))
}

/// The number that the bytes of each word are the digits of.
#[inline(always)]
fn eights<W: Words>(digits: W) -> W {
    let fours = digits.fours();
    fours.shr(W::splat(32)).mul_halves(W::splat(10_000)).add(fours.and(W::splat(0xffff)))
}

#[inline(always)]
fn sixteens<W: Words>(low: W, high: W) -> W {
    eights(high).mul_halves(W::splat(100_000_000)).add(eights(low))
}

/// For integers below 2⁵².
#[inline(always)]
fn to_floats<W: Words>(integers: W) -> W {
    integers.or(W::splat(BIAS.to_bits())).add_floats(W::splat((-BIAS).to_bits()))
}

/// The bits of `chosen` where `mask` has ones, and the rest from `other`.
#[inline(always)]
fn select<W: Words>(mask: W, chosen: W, other: W) -> W {
    chosen.and(mask).or(other.without(mask))
}

impl<W: Words> Part<W> {
    /// `text` ends with `length` bytes of each cell. A minus or a `mark` counts in the bytes of `places`.
    #[inline(always)]
    fn of(text: W, length: W, mark: W, [minus_places, mark_places]: [W; 2]) -> Self {
        let (all, bits) = (W::splat(u64::MAX), length.shl(W::splat(3)));
        let values = text.swap_bytes().xor(bytes(b'0')).without(all.shl(bits));
        let from_first = all.shl(bits.excess_bytes(W::splat(8)));
        let minus = values.equal_bytes(bytes(b'-' ^ b'0')).and(from_first).and(minus_places);
        Self { digits: values.without(minus), marks: values.equal_bytes(mark).and(mark_places), minus }
    }
}

impl<W: Words> Decimals<W> {
    /// The digits before the mark move down to close its gap. A second mark stays, and so is a fault.
    /// Read as digits, `marks` is the divisor.
    #[inline(always)]
    fn short(Part { digits, marks, minus }: Part<W>) -> Self {
        let digits = select(marks.sub(W::splat(1)), digits, digits.shr(W::splat(8)));
        let divisor = eights(marks).sub(marks.is_zero());
        Self { digits: eights(digits), divisor, minus, faults: digits.excess_bytes(bytes(9)) }
    }

    #[inline(always)]
    fn long(low: Part<W>, high: Part<W>) -> Self {
        let (one, byte) = (W::splat(1), W::splat(8));
        let moved = low.digits.shr(byte).or(high.digits.shl(W::splat(56)));
        let low_digits = select(low.marks.sub(one), low.digits, moved);
        let high_digits =
            select(high.marks.sub(one).and(low.marks.is_zero()), high.digits, high.digits.shr(byte));
        let digits = sixteens(low_digits, high_digits);
        let divisor = sixteens(low.marks, high.marks).sub(low.marks.or(high.marks).is_zero());
        let faults = low_digits.excess_bytes(bytes(9)).or(high_digits.excess_bytes(bytes(9)));
        Self { digits, divisor, minus: low.minus.or(high.minus), faults: faults.or(digits.shr(W::splat(52))) }
    }
}

/// Times `unit`, which is a power of ten below 2³⁰, and what is not zero for an overflow or more decimals than that has zeros.
#[inline(always)]
fn scaled<W: Words>(digits: W, divisor: W, unit: W) -> (W, W) {
    let (bias, half) = (W::splat(BIAS.to_bits()), W::splat(32));
    // A tenth or less is rounded to zero.
    let factor = to_floats(unit).div_floats(to_floats(divisor)).add_floats(bias).xor(bias);
    let high = digits.shr(half).mul_halves(factor);
    (high.shl(half).add(digits.mul_halves(factor)), factor.is_zero().or(high.shr(W::splat(30))))
}

/// `magnitude`, negated where `minus` is not zero.
#[inline(always)]
fn signed<W: Words>(magnitude: W, minus: W) -> W {
    minus.is_zero().sub(magnitude.xor(minus.is_zero()))
}

impl Room {
    pub const EMPTY: Self =
        Self { bounds: [0; CHUNK], text: [[0; CHUNK]; 2], digits: [0; CHUNK], divisors: [0; CHUNK] };

    #[inline(always)]
    fn lengths<W: Words>(&self, at: usize) -> W {
        let bounds = W::load(&self.bounds[at..]);
        bounds.sub(bounds.shl(W::splat(32))).shr(W::splat(32)).sub(W::splat(1))
    }

    /// Reads leading cells of up to eight bytes that have as many decimals as the first, as those of a logger do.
    /// That needs no divisor for each. It returns how many they are, in whole vectors.
    #[inline(always)]
    fn read_alike<W: Words>(&self, mark: Option<u8>, target: Target, numbers: &mut [u64]) -> usize {
        let length = (self.bounds[0] >> 32) as usize - self.bounds[0] as u32 as usize - 1;
        let place = self.text[0][0].to_be_bytes().iter().take(length).position(|&byte| Some(byte) == mark);
        let decimals = place.unwrap_or(0);
        let factor = match target {
            Target::Float => (POWERS[decimals].0 as f64).to_bits(),
            Target::Scaled(places) if places as usize >= decimals => POWERS[places as usize - decimals].0,
            Target::Scaled(_) => return 0,
        };
        // A one in the byte of the mark, which may not be the last.
        let one = u64::from(decimals > 0) << (8 * decimals);
        let mark = W::splat(one * u64::from(mark.unwrap_or(0) ^ b'0'));
        let (most, fraction) = (W::splat(9 * (ONES - one)), W::splat(one.wrapping_sub(1)));
        let (places, mut at) = ([W::splat(u64::MAX << 8), W::splat(0)], 0);
        while at < numbers.len().min(CHUNK) {
            let length = self.lengths::<W>(at);
            let Part { digits, minus, .. } = Part::of(W::load(&self.text[0][at..]), length, mark, places);
            let digits = digits.xor(mark);
            if digits.excess_bytes(most).or(length.sub(W::splat(1)).shr(W::splat(3))).any() {
                break;
            }
            let digits = eights(select(fraction, digits, digits.shr(W::splat(8))));
            let values = if target == Target::Float {
                to_floats(digits).div_floats(W::splat(factor)).or(W::splat(SIGN).without(minus.is_zero()))
            } else {
                signed(digits.mul_halves(W::splat(factor)), minus)
            };
            values.store(&mut numbers[at..]);
            at += W::COUNT;
        }
        at
    }

    #[inline(always)]
    fn keep<W: Words>(
        &mut self,
        at: usize,
        length: W,
        Decimals { digits, divisor, minus, faults }: Decimals<W>,
    ) {
        let faults = faults.or(length.sub(W::splat(1)).shr(W::splat(4)));
        digits.store(&mut self.digits[at..]);
        divisor
            .or(W::splat(SIGN).without(minus.is_zero()))
            .and(faults.is_zero())
            .store(&mut self.divisors[at..]);
    }
}

impl Kernel for Numbers<'_> {
    type Output = bool;

    #[inline(always)]
    fn run<W: Words>(self) -> bool {
        let Self { cells, mark, target, numbers, room } = self;
        let unit = W::splat(if let Target::Scaled(places) = target { POWERS[places as usize].0 } else { 1 });
        let mark = mark.filter(|_| target != Target::Scaled(0));
        let (all, marks) = (W::splat(u64::MAX), W::splat(if mark.is_some() { ONES } else { 0 }));
        // A cell has to end with a digit.
        let (last_places, places) = ([all.shl(W::splat(8)), marks.shl(W::splat(8))], [all, marks]);
        let (mark_value, eight) = (bytes(mark.unwrap_or(b'.') ^ b'0'), W::splat(8));
        let mut all_faults = W::splat(0);
        for first in (0..cells.rows).step_by(CHUNK) {
            let cells = Column {
                starts: &cells.starts[first * cells.stride..],
                rows: CHUNK.min(cells.rows - first),
                ..cells
            };
            gather(cells, &mut room.bounds, &mut room.text[0]);
            // The last cell fills its vector up.
            let (last, end) = (cells.rows - 1, cells.rows.next_multiple_of(W::COUNT).min(CHUNK));
            for row in cells.rows..end {
                (room.bounds[row], room.text[0][row]) = (room.bounds[last], room.text[0][last]);
            }
            let numbers = &mut numbers[first..first + end];
            let alike = room.read_alike::<W>(mark, target, numbers);
            let mut at = alike;
            while at < end {
                let length = room.lengths::<W>(at);
                if length.excess_bytes(eight).any() {
                    gather_more(cells.text, &room.bounds[..end], 16, &mut room.text[1]);
                    break;
                }
                let part = Part::of(W::load(&room.text[0][at..]), length, mark_value, last_places);
                room.keep(at, length, Decimals::short(part));
                at += W::COUNT;
            }
            while at < end {
                let length = room.lengths::<W>(at);
                let low = Part::of(W::load(&room.text[0][at..]), length, mark_value, last_places);
                let high =
                    Part::of(W::load(&room.text[1][at..]), length.excess_bytes(eight), mark_value, places);
                room.keep(at, length, Decimals::long(low, high));
                at += W::COUNT;
            }
            let mut at = alike;
            while at < end {
                let (digits, divisor) = (W::load(&room.digits[at..]), W::load(&room.divisors[at..]));
                let (sign, mut faults) = (divisor.and(W::splat(SIGN)), divisor.is_zero());
                let values = if target == Target::Float {
                    // Both terms are exact, so their quotient is rounded once.
                    to_floats(digits).div_floats(to_floats(divisor.xor(sign))).or(sign)
                } else {
                    let mut magnitude = digits;
                    if target != Target::Scaled(0) {
                        let (product, overflows) = scaled(digits, divisor.xor(sign), unit);
                        (magnitude, faults) = (product, faults.or(overflows));
                    }
                    signed(magnitude, sign)
                };
                select(faults.is_zero(), values, W::splat(UNREAD)).store(&mut numbers[at..]);
                (all_faults, at) = (all_faults.or(faults), at + W::COUNT);
            }
        }
        !all_faults.any()
    }
}

#[cfg(test)]
mod tests {
    use qsc_core::dsp::Simd;

    use super::super::vectors::Vectors;
    use super::*;

    /// What a cell has to be read as, by the standard library. `None` if it has to be left.
    fn wanted(cell: &str, mark: Option<u8>, target: Target) -> Option<u64> {
        let unsigned = cell.strip_prefix('-').unwrap_or(cell);
        let mark = mark.filter(|_| target != Target::Scaled(0)).map(char::from);
        let (whole, fraction) = mark.and_then(|mark| unsigned.split_once(mark)).unwrap_or((unsigned, ""));
        let (sign, digits) = (&cell[..cell.len() - unsigned.len()], format!("{whole}{fraction}"));
        let is_plain = cell.len() <= 16
            && cell.ends_with(|last: char| last.is_ascii_digit())
            && digits.bytes().all(|byte| byte.is_ascii_digit());
        digits.parse::<u64>().ok().filter(|&digits| is_plain && digits < 1 << 52)?;
        match target {
            Target::Float => format!("{sign}0{whole}.{fraction}").parse().ok().map(f64::to_bits),
            Target::Scaled(places) => {
                let zeros = "0".repeat((places as usize).checked_sub(fraction.len())?);
                format!("{sign}{digits}{zeros}").parse::<i64>().ok().map(|value| value as u64)
            }
        }
    }

    fn cell(rng: &mut fastrand::Rng, longest: usize, mark: u8) -> String {
        let length = if rng.usize(..500) == 0 { 256 + rng.usize(..9) } else { rng.usize(..=longest) };
        let mut cell = Vec::from_iter((0..length).map(|_| rng.choice(*b"0001234567899").unwrap()));
        let odd = rng.choice(*b"-.,/:+e \0\x7f").unwrap();
        for (byte, place, one_in) in
            [(mark, rng.usize(..=length), 2), (b'-', 0, 3), (odd, rng.usize(..=length), 9)]
        {
            if place < length && rng.usize(..one_in) == 0 {
                cell[place] = byte;
            }
        }
        String::from_utf8(cell).unwrap()
    }

    /// Up to eight bytes, with so many `decimals`.
    fn logged(rng: &mut fastrand::Rng, decimals: usize, mark: u8) -> String {
        let mut cell = Vec::from_iter((0..rng.usize(decimals + 1..=8)).map(|_| rng.u8(b'0'..=b'9')));
        let place = cell.len() - 1 - decimals;
        if place > 0 && rng.bool() {
            cell[0] = b'-';
        }
        if decimals > 0 {
            cell[place] = mark;
        }
        String::from_utf8(cell).unwrap()
    }

    #[test]
    fn every_instruction_set_reads_what_the_standard_library_does() {
        let levels = Vec::from_iter(Simd::all().filter_map(|simd| Some((simd, Vectors::of(simd)?))));
        let wider = Simd::all().count() - 1;
        assert_eq!(levels.len(), if cfg!(target_arch = "aarch64") { 1 } else { wider });
        let mut room = Box::new(Room::EMPTY);
        for seed in crate::testing::seeds(1500) {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mark, longest) = (rng.choice(*b".,").unwrap(), rng.choice([3, 8, 9, 18]).unwrap());
            let (decimals, oddness) = (rng.usize(..8), rng.choice([1, 30, 1000]).unwrap());
            let cells = Vec::from_iter((0..rng.usize(1..300)).map(|_| match rng.usize(..oddness) {
                0 => cell(&mut rng, longest, mark),
                _ => logged(&mut rng, decimals, mark),
            }));
            let (mut text, mut starts) = ("1234-6.890,23456".to_owned(), vec![16]);
            for cell in &cells {
                text += &format!("{cell};");
                starts.push(text.len() as u32);
            }
            let column = Column { text: text.as_bytes(), starts: &starts, stride: 1, rows: cells.len() };
            let target = if rng.bool() { Target::Float } else { Target::Scaled(rng.u32(..10)) };
            let mark = Some(mark).filter(|_| rng.usize(..8) > 0);
            for (simd, vectors) in &levels {
                let numbers = &mut vec![0; cells.len().next_multiple_of(CHUNK)];
                let is_complete =
                    vectors.run(Numbers { cells: column, mark, target, numbers, room: &mut room });
                assert_eq!(is_complete, !numbers[..cells.len()].contains(&UNREAD), "seed {seed}");
                for (cell, &number) in cells.iter().zip(&*numbers) {
                    let (got, wanted) = ((number != UNREAD).then_some(number), wanted(cell, mark, target));
                    // Near the end of an `i64`'s range, a cell may go either way.
                    let is_huge = target != Target::Float
                        && wanted.is_some_and(|bits| (bits as i64).unsigned_abs() >= 1 << 62);
                    assert!(got == wanted || is_huge && got.is_none(), "{cell:?}: {got:?}, {}", simd.name());
                }
            }
        }
    }
}
