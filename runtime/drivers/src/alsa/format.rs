//! The formats of samples, as shares of the full scale.

use crate::Storage;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Format {
    /// The kernel's.
    pub number: u32,
    /// The plan's, which says nothing of how it is packed.
    pub name: &'static str,
    pub storage: Storage,
    /// The integer that stands for 1, or 0 for a float.
    full_scale: f64,
}

const fn integer(
    number: u32,
    name: &'static str,
    (bits, bytes): (u32, usize),
    is_big_endian: bool,
) -> Format {
    let storage = Storage { bytes, bits, shift: 0, is_signed: true, is_big_endian };
    Format { number, name, storage, full_scale: (1_u64 << (bits - 1)) as f64 }
}

impl Format {
    /// The finest first.
    pub const ALL: [Self; 8] = [
        integer(10, "i32", (32, 4), false),
        integer(11, "i32", (32, 4), true),
        integer(32, "i24", (24, 3), false),
        integer(33, "i24", (24, 3), true),
        integer(6, "i24", (24, 4), false),
        Self { full_scale: 0.0, ..integer(14, "f32", (32, 4), false) },
        integer(2, "i16", (16, 2), false),
        integer(3, "i16", (16, 2), true),
    ];

    /// The sample at the start of `bytes`, from −1 to 1.
    #[inline]
    pub fn read(&self, bytes: &[u8]) -> f64 {
        let sample = self.storage.read(bytes);
        if self.full_scale == 0.0 {
            f32::from_bits(sample as u32).into()
        } else {
            sample as f64 / self.full_scale
        }
    }

    /// Writes the sample that is nearest to `value`.
    #[inline]
    pub fn write(&self, value: f64, bytes: &mut [u8]) {
        let sample = match self.full_scale {
            0.0 => (value as f32).to_bits().into(),
            full => (value * full).round().max(-full).min(full - 1.0) as i64,
        };
        self.storage.write(sample, bytes);
    }
}
