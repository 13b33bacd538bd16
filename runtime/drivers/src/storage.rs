//! How an integer sample lies in the bytes of a frame or a scan.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Storage {
    /// From 1 to 8.
    pub bytes: usize,
    /// The bits of the sample, and how many others lie below them. Together they fit its bytes.
    pub bits: u32,
    pub shift: u32,
    pub is_signed: bool,
    pub is_big_endian: bool,
}

impl Storage {
    /// The sample at the start of `bytes`. Whatever its other bits hold is left out.
    #[inline]
    pub fn read(&self, bytes: &[u8]) -> i64 {
        let (bytes, add) = (bytes[..self.bytes].iter(), |word: u64, &byte: &u8| word << 8 | u64::from(byte));
        let word = if self.is_big_endian { bytes.fold(0, add) } else { bytes.rfold(0, add) };
        let (top, spare) = (word << (64 - self.bits - self.shift), 64 - self.bits);
        if self.is_signed { top as i64 >> spare } else { (top >> spare) as i64 }
    }

    /// Puts a `sample` that its bits can hold at the start of `bytes`.
    #[inline]
    pub fn write(&self, sample: i64, bytes: &mut [u8]) {
        for (place, byte) in bytes[..self.bytes].iter_mut().enumerate() {
            let place = if self.is_big_endian { self.bytes - 1 - place } else { place };
            *byte = (sample << self.shift >> (8 * place)) as u8;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_is_its_own_bits_whatever_lies_around_them() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let bytes = rng.usize(1..=8);
            let bits = rng.u32(1..=(8 * bytes as u32).min(63));
            let shift = rng.u32(..=8 * bytes as u32 - bits);
            let storage = Storage { bytes, bits, shift, is_signed: rng.bool(), is_big_endian: rng.bool() };
            let stored: Vec<u8> = (0..bytes + 2).map(|_| rng.u8(..)).collect();
            let bit = |number: u32| {
                let byte = number as usize / 8;
                i128::from(
                    stored[if storage.is_big_endian { bytes - 1 - byte } else { byte }] >> (number % 8) & 1,
                )
            };
            let weight =
                |place: u32| if storage.is_signed && place == bits - 1 { -1 << place } else { 1 << place };
            let sample = storage.read(&stored);
            assert_eq!(i128::from(sample), (0..bits).map(|place| bit(shift + place) * weight(place)).sum());
            let mut written = [0; 8];
            storage.write(sample, &mut written);
            assert_eq!(storage.read(&written), sample, "{storage:?}");
        }
    }
}
