//! The lines of a log, and the words and numbers of a line.

use crate::cell::decimal::{decimal, scan_decimal};

/// The value of each hexadecimal digit, and 255 for other bytes.
static DIGITS: [u8; 256] = {
    let (mut digits, mut value) = ([u8::MAX; 256], 0);
    while value < 16 {
        digits[b"0123456789abcdef"[value] as usize] = value as u8;
        digits[b"0123456789ABCDEF"[value] as usize] = value as u8;
        value += 1;
    }
    digits
};

/// Two hexadecimal digits.
#[inline(always)]
pub fn hex_byte([high, low]: [u8; 2]) -> Option<u8> {
    let (high, low) = (DIGITS[usize::from(high)], DIGITS[usize::from(low)]);
    ((high | low) < 16).then_some(high << 4 | low)
}

/// A whole word of up to ten digits.
#[inline(always)]
pub fn number(word: &[u8], base: u8) -> Option<u32> {
    let mut value = 0_u64;
    for &byte in Some(word).filter(|word| (1..=10).contains(&word.len()))? {
        let digit = Some(DIGITS[usize::from(byte)]).filter(|&digit| digit < base)?;
        value = value * u64::from(base) + u64::from(digit);
    }
    value.try_into().ok()
}

/// The nanoseconds of any spelling of seconds.
#[cold]
pub fn seconds(word: &[u8]) -> Option<i64> {
    decimal(&str::from_utf8(word).ok()?.trim().replace(',', "."), 9)
}

/// What is left of a line.
#[derive(Clone, Copy)]
pub struct Words<'a>(pub &'a [u8]);

impl<'a> Words<'a> {
    #[inline(always)]
    pub fn skip_blanks(&mut self) {
        while let [..=b' ', rest @ ..] = self.0 {
            self.0 = rest;
        }
    }

    /// The next word, which is empty at the end of the line.
    #[inline(always)]
    pub fn word(&mut self) -> &'a [u8] {
        self.skip_blanks();
        let word;
        (word, self.0) =
            self.0.split_at(self.0.iter().position(|&byte| byte <= b' ').unwrap_or(self.0.len()));
        word
    }

    /// Plain seconds, if the byte `end` follows them. Both are passed.
    #[inline(always)]
    pub fn plain_seconds(&mut self, end: u8) -> Option<i64> {
        let (nanos, length) = scan_decimal(self.0, 9)?;
        self.0 = self.0[length..].strip_prefix(&[end])?;
        Some(nanos)
    }

    /// Fills `data` with a word for each byte. In hexadecimal, one digit alone may be what is left of two.
    #[inline(always)]
    pub fn bytes(&mut self, data: &mut [u8], base: u8) -> Option<()> {
        for byte in data {
            *byte = match self.0 {
                &[b' ', high @ b'0'..=b'f', low @ b'0'..=b'f', b' ', ..] if base == 16 => {
                    self.0 = &self.0[3..];
                    hex_byte([high, low])?
                }
                _ if base == 16 => hex_byte(self.word().try_into().ok()?)?,
                _ => number(self.word(), base)?.try_into().ok()?,
            };
        }
        Some(())
    }
}
