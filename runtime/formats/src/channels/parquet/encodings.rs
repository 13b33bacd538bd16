//! The encodings of a page, as `Encodings.md` of the format describes them. Each gives `None` where the page is damaged.
//!
//! The `parquet` crate has decoders too. But a damaged page can make those panic, and they are generic, so `qsc` would
//! have to optimise a copy for each of eight types.

use parquet::basic::Encoding;

use crate::channels::LONGEST_TEXT;

/// `width` bits from bit number `at` on, the lowest first.
#[inline]
fn bits(page: &[u8], at: usize, width: usize) -> Option<u64> {
    let rest = page.get(at / 8..).filter(|_| at + width <= 8 * page.len())?;
    let wide = match rest.first_chunk() {
        Some(&sixteen) => u128::from_le_bytes(sixteen),
        None => rest.iter().rfold(0, |wide, &byte| wide << 8 | u128::from(byte)),
    };
    Some((wide >> (at % 8) & ((1 << width) - 1)) as u64)
}

fn varint(page: &[u8], at: &mut usize) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *page.get(*at)?;
        (*at, value) = (*at + 1, value | u64::from(byte & 0x7f) << shift);
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

fn zigzag(page: &[u8], at: &mut usize) -> Option<u64> {
    varint(page, at).map(|value| value >> 1 ^ (value & 1).wrapping_neg())
}

fn take<'a>(page: &'a [u8], at: &mut usize, length: usize) -> Option<&'a [u8]> {
    page.get(*at..)?.get(..length).inspect(|_| *at += length)
}

/// Runs of one value and runs of packed values, in turn.
pub struct Hybrid {
    /// Of the next run, and of the first byte after all.
    at: usize,
    pub end: usize,
    width: usize,
    /// The values that are left of this run.
    left: u64,
    repeated: Option<u64>,
    bit: usize,
}

impl Hybrid {
    pub fn new(at: usize, end: usize, width: usize) -> Self {
        Self { at, end, width, left: 0, repeated: None, bit: 0 }
    }

    /// One that begins with its length.
    pub fn measured(page: &[u8], at: usize, width: usize) -> Option<Self> {
        Some(Self::new(at + 4, at + 4 + bits(page, 8 * at, 32)? as usize, width))
    }

    fn begin_run(&mut self, page: &[u8]) -> Option<()> {
        let header = u32::try_from(varint(page, &mut self.at)?).ok()?;
        let (count, is_packed) = (header as usize >> 1, header & 1 == 1);
        self.bit = 8 * self.at;
        self.repeated = if is_packed { None } else { Some(bits(page, self.bit, self.width)?) };
        self.left = if is_packed { 8 * count } else { count } as u64;
        self.at += if is_packed { count * self.width } else { self.width.div_ceil(8) };
        Some(())
    }

    #[inline]
    pub fn next(&mut self, page: &[u8]) -> Option<u64> {
        while self.left == 0 {
            self.begin_run(page.get(..self.end)?)?;
        }
        self.left -= 1;
        self.repeated.or_else(|| {
            self.bit += self.width;
            bits(&page[..self.end], self.bit - self.width, self.width)
        })
    }
}

/// Differences, in blocks that have a least one. Each miniblock packs what its differences have beyond that.
#[derive(Clone, Default)]
pub struct Delta {
    /// The first byte after the current miniblock.
    at: usize,
    per_block: usize,
    per_miniblock: u64,
    /// The values that are left, in all and in the miniblock.
    total: u64,
    left: u64,
    /// Where the widths of the block's further miniblocks are.
    widths: std::ops::Range<usize>,
    width: usize,
    bit: usize,
    least: u64,
    value: u64,
}

impl Delta {
    fn new(page: &[u8], mut at: usize) -> Option<Self> {
        let mut count = || u32::try_from(varint(page, &mut at)?).ok().map(u64::from);
        let (block, miniblocks, total) = (count()?, count()?, count()?);
        let per_miniblock = block.checked_div(miniblocks).filter(|&values| values > 0 && values % 8 == 0)?;
        // The first value is a miniblock of its own, without a difference.
        let value = zigzag(page, &mut at)?;
        Some(Self {
            at,
            per_block: miniblocks as usize,
            per_miniblock,
            total,
            left: total.min(1),
            value,
            ..Self::default()
        })
    }

    fn begin_miniblock(&mut self, page: &[u8]) -> Option<()> {
        if self.widths.is_empty() {
            self.least = zigzag(page, &mut self.at)?;
            (self.widths, self.at) = (self.at..self.at + self.per_block, self.at + self.per_block);
        }
        self.width = usize::from(*page.get(self.widths.next()?).filter(|&&width| width <= 64)?);
        (self.bit, self.left) = (8 * self.at, self.per_miniblock.min(self.total));
        self.at += self.per_miniblock as usize / 8 * self.width;
        Some(())
    }

    #[inline]
    fn next(&mut self, page: &[u8]) -> Option<u64> {
        if self.left == 0 {
            self.begin_miniblock(page)?;
        }
        (self.left, self.total) = (self.left.checked_sub(1)?, self.total - 1);
        self.value = self.value.wrapping_add(self.least).wrapping_add(bits(page, self.bit, self.width)?);
        self.bit += self.width;
        Some(self.value)
    }

    /// The first byte after all its values.
    fn end(mut self, page: &[u8]) -> Option<usize> {
        while self.total > self.left {
            self.total -= self.left;
            self.begin_miniblock(page)?;
        }
        Some(self.at)
    }
}

/// The values of a page that are not NULL. Places are in bytes, but that of a plain number is in bits.
pub enum Decoder {
    Plain(usize),
    Flags(Hybrid),
    Dictionary(Hybrid),
    Delta(Delta),
    /// The lengths that each has in common with the one before, if the page has those; the lengths of their rests; where those are.
    Suffixes(Option<Delta>, Delta, usize, Vec<u8>),
    /// All first bytes, then all second bytes: the first bytes that are left, and how far those of a value are apart.
    Split(std::ops::Range<usize>, usize),
}

/// What a page has of a column.
pub trait Value: Clone + Sized {
    /// The `width` of a column is in bits, and 0 if each value has its own.
    fn plain(page: &[u8], at: &mut usize, width: usize) -> Option<Self>;
    fn of_number(number: u64) -> Option<Self>;
    fn of_bytes(bytes: impl DoubleEndedIterator<Item = u8>) -> Self;
}

/// The bits of a number or a flag.
impl Value for u64 {
    #[inline]
    fn plain(page: &[u8], at: &mut usize, width: usize) -> Option<Self> {
        bits(page, *at, width).inspect(|_| *at += width)
    }

    fn of_number(number: u64) -> Option<Self> {
        Some(number)
    }

    fn of_bytes(bytes: impl DoubleEndedIterator<Item = u8>) -> Self {
        bytes.rfold(0, |number, byte| number << 8 | u64::from(byte))
    }
}

impl Value for Vec<u8> {
    fn plain(page: &[u8], bit: &mut usize, width: usize) -> Option<Self> {
        let length = if width == 0 { u64::plain(page, bit, 32)? as usize } else { width / 8 };
        let bytes = take(page, &mut (*bit / 8), length).inspect(|_| *bit += 8 * length)?;
        Some(bytes[..length.min(LONGEST_TEXT)].into())
    }

    fn of_number(_number: u64) -> Option<Self> {
        None
    }

    fn of_bytes(bytes: impl DoubleEndedIterator<Item = u8>) -> Self {
        bytes.take(LONGEST_TEXT).collect()
    }
}

impl Decoder {
    /// For the values from byte `at` on.
    pub fn new(encoding: Encoding, page: &[u8], at: usize, width: usize) -> Option<Self> {
        let suffixes = |prefixes: Option<Delta>, at| {
            let lengths = Delta::new(page, at)?;
            Some(Self::Suffixes(prefixes, lengths.clone(), lengths.end(page)?, Vec::new()))
        };
        match encoding {
            // A page of NULLs may have nothing at all.
            _ if at >= page.len() => Some(Self::Plain(8 * page.len())),
            Encoding::PLAIN => Some(Self::Plain(8 * at)),
            Encoding::RLE if width == 1 => Hybrid::measured(page, at, 1).map(Self::Flags),
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY if page[at] <= 32 => {
                Some(Self::Dictionary(Hybrid::new(at + 1, page.len(), page[at].into())))
            }
            Encoding::DELTA_BINARY_PACKED => Delta::new(page, at).map(Self::Delta),
            Encoding::DELTA_LENGTH_BYTE_ARRAY => suffixes(None, at),
            Encoding::DELTA_BYTE_ARRAY => Delta::new(page, at)
                .and_then(|prefixes| suffixes(Some(prefixes.clone()), prefixes.end(page)?)),
            Encoding::BYTE_STREAM_SPLIT if (page.len() - at).checked_rem(width / 8) == Some(0) => {
                let count = (page.len() - at) / (width / 8);
                Some(Self::Split(at..at + count, count))
            }
            _ => None,
        }
    }

    #[inline]
    pub fn next<V: Value>(&mut self, page: &[u8], width: usize, dictionary: &[V]) -> Option<V> {
        match self {
            Self::Plain(at) => V::plain(page, at, width),
            Self::Flags(flags) => V::of_number(flags.next(page)?),
            Self::Dictionary(keys) => dictionary.get(keys.next(page)? as usize).cloned(),
            Self::Delta(delta) => V::of_number(delta.next(page)?),
            Self::Suffixes(prefixes, lengths, at, latest) => {
                let kept = prefixes.as_mut().map_or(Some(0), |prefixes| prefixes.next(page))? as u32 as usize;
                latest.truncate(Some(kept).filter(|&kept| kept <= latest.len())?);
                latest.extend_from_slice(take(page, at, lengths.next(page)? as u32 as usize)?);
                (width == 0 || 8 * latest.len() == width).then(|| V::of_bytes(latest.iter().copied()))
            }
            Self::Split(firsts, count) => {
                Some(V::of_bytes(page[firsts.next()?..].iter().step_by(*count).copied()))
            }
        }
    }
}
