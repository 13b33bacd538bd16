//! Input that looks for the slowest path of each function.

use qsc_core::random;

/// How a stretch of tuples is drawn.
#[derive(Clone, Copy)]
pub enum Mood {
    Ordinary,
    /// A clean oscillation, in which pulses are confirmed and windows are whole.
    Smooth,
    /// Subnormals, huge angles, near cancellations, overflows and NULL.
    Hostile,
}

pub struct Values {
    seed: u64,
    count: u64,
    pub mood: Mood,
    latest: f64,
}

/// The f64 that is nearest to a multiple of π/2, and the edges of `exp`, `gamma` and the thermometers.
const EDGES: [f64; 10] =
    [5.319372648326541e255, -745.0, 709.5, -170.5, -15.4, -5.7, 32.8, 80.0, f64::NAN, f64::INFINITY];

impl Values {
    pub fn new(seed: u64) -> Self {
        Self { seed, count: 0, mood: Mood::Ordinary, latest: 1.0 }
    }

    fn bits(&mut self) -> u64 {
        self.count += 1;
        random::bits(self.seed, self.count)
    }

    pub fn below(&mut self, bound: u32) -> u32 {
        (self.bits() >> 32) as u32 % bound
    }

    pub fn double(&mut self, number: i64) -> f64 {
        let bits = self.bits();
        let (sign, fraction) = (bits & 1 << 63, bits << 12 >> 12);
        let scaled = |exponent: u32| f64::from_bits(sign | u64::from(exponent) << 52 | fraction);
        self.latest = match (self.mood, self.below(10)) {
            (Mood::Smooth, _) => (number % 6 - 3).abs() as f64 * 0.37,
            (Mood::Ordinary, _) | (_, 0) => (bits >> 11) as f64 / (1_u64 << 51) as f64 - 1.0,
            (_, 1) => f64::from_bits(bits),
            (_, 2) => f64::from_bits(sign | fraction >> self.below(52)),
            (_, 3) => scaled(1013 + self.below(22)),
            (_, 4) => scaled(960 + self.below(130)),
            (_, 5) => f64::from_bits(self.latest.to_bits() ^ sign ^ fraction >> self.below(52)),
            (_, 6) => scaled(self.below(60)),
            (_, 7) => scaled(2046 - self.below(60)),
            (_, 8) => core::f64::consts::FRAC_PI_2 * (bits >> (20 + self.below(44))) as f64,
            _ => EDGES[self.below(EDGES.len() as u32) as usize],
        };
        self.latest
    }

    pub fn single(&mut self, number: i64) -> f32 {
        match (self.mood, self.below(2)) {
            (Mood::Hostile, 0) => f32::from_bits(self.bits() as u32),
            _ => self.double(number) as f32,
        }
    }

    /// Of up to so many bits.
    pub fn integer(&mut self, width: u32) -> i64 {
        match self.mood {
            Mood::Hostile => self.bits() as i64 >> (64 - width + self.below(width)),
            Mood::Ordinary | Mood::Smooth => i64::from(self.below(30)) - 20,
        }
    }

    /// They differ only at their ends.
    pub fn text(&mut self) -> [u8; 13] {
        let mut text = *b"aaaaaaaaaaaa\0";
        text[11] += self.below(20) as u8;
        text
    }
}
