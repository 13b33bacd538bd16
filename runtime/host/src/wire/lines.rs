//! Cuts the bytes of a wire into lines or records, and tells those that cannot be trusted.

use qsc_core::{State, Tape, pass};

use crate::link::LONGEST;

/// The terminal puts this before a character with a wrong parity or stop bit, and doubles a true 0xff.
const ERROR_MARK: [u8; 2] = [0xff, 0];

#[derive(Debug, PartialEq)]
pub enum Line {
    Whole(Vec<u8>),
    /// Its beginning may be missing, and its rest could pass for other numbers.
    Partial,
    Malformed(&'static str),
}

pub struct Lines {
    /// What has come since the last line that was given.
    bytes: Vec<u8>,
    /// How many of those are known to end no line.
    searched: usize,
    /// Whether they begin where a line does.
    is_aligned: bool,
}

impl Lines {
    /// Unless it `is_aligned`, the wire may be in the middle of a line.
    pub fn new(is_aligned: bool) -> Self {
        Self { bytes: Vec::new(), searched: 0, is_aligned }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// Whether a line has begun and not ended.
    pub fn is_within_line(&self) -> bool {
        !self.bytes.is_empty()
    }

    /// The wire has been silent for longer than within any line.
    pub fn note_pause(&mut self) {
        self.is_aligned |= self.bytes.is_empty();
    }

    /// The next record of `length` bytes, where there are no lines.
    pub fn pop_record(&mut self, length: usize) -> Option<Line> {
        (self.bytes.len() >= length).then(|| Line::Whole(self.bytes.drain(..length).collect()))
    }

    /// The next that is not blank. It ends with CR, LF or both.
    pub fn pop(&mut self) -> Option<Line> {
        loop {
            let end = self.bytes[self.searched..].iter().position(|byte| b"\r\n".contains(byte));
            let length = end.map_or(self.bytes.len(), |end| self.searched + end);
            if length > LONGEST {
                self.bytes.drain(..length);
                (self.searched, self.is_aligned) = (0, false);
                return Some(Line::Malformed("the line has more than 65,535 bytes; check `baud`"));
            }
            self.searched = if end.is_some() { 0 } else { length };
            let mut line: Vec<u8> = self.bytes.drain(..=end.map(|_| length)?).take(length).collect();
            // A damaged character may only look like the end of a line.
            let was_aligned = std::mem::replace(&mut self.is_aligned, !line.ends_with(&ERROR_MARK));
            let is_damaged = line.windows(2).any(|pair| pair == ERROR_MARK);
            // Firmware in C may send the zero that ends a text.
            line.drain(..line.iter().take_while(|&&byte| byte == 0).count());
            match (is_damaged, was_aligned || is_object(&line)) {
                (true, _) => {
                    return Some(Line::Malformed(
                        "a character was damaged; check `baud`, `parity` and the cable",
                    ));
                }
                _ if line.trim_ascii().is_empty() => {}
                (false, true) => return Some(Line::Whole(line)),
                (false, false) => return Some(Line::Partial),
            }
        }
    }
}

/// Whether it is a whole object of JSON. The end of one has more closing braces than opening ones.
fn is_object(line: &[u8]) -> bool {
    let count = |brace| line.iter().filter(|&&byte| byte == brace).count();
    matches!(line.trim_ascii(), [b'{', .., b'}']) && count(b'{') == count(b'}')
}

impl State for Lines {
    fn pass(&mut self, tape: &mut Tape) {
        pass!(tape, self.bytes, self.is_aligned);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines of `bytes`, which come in pieces of any length.
    fn lines(bytes: &[u8], seed: u64) -> Vec<String> {
        let (mut rng, mut rest) = (fastrand::Rng::with_seed(seed), bytes);
        let (mut lines, mut found) = (Lines::new(false), Vec::new());
        while !rest.is_empty() {
            lines.push(rest.split_off(..rng.usize(1..=rest.len().min(4096))).unwrap());
            found.extend(std::iter::from_fn(|| lines.pop()).map(|line| match line {
                Line::Whole(line) => String::from_utf8(line).unwrap(),
                Line::Partial => "partial".into(),
                Line::Malformed(_) => "malformed".into(),
            }));
        }
        found
    }

    #[test]
    fn no_piece_of_a_line_passes_for_a_whole_one() {
        let long = [&b"\n"[..], &[b'7'; LONGEST + 1], b"\n1\n"].concat();
        let cases: [(&[u8], &[&str]); 8] = [
            (b"{\"a\":{\"n\":1}}\n", &["{\"a\":{\"n\":1}}"]),
            (b"{\"n\":1}}\n", &["partial"]),
            (b"23,4\r\n5,6\r\n\r\n7,8\r9,0\n1", &["partial", "5,6", "7,8", "9,0"]),
            (b"\n1\n\x002\n", &["1", "2"]),
            (b"\n1\xff\x0023\n4\n", &["malformed", "4"]),
            (b"\n1\xff\x00\n23\n4\n", &["malformed", "partial", "4"]),
            (b"\n1\xff\x00J23\n4\n", &["malformed", "4"]),
            (&long, &["malformed", "1"]),
        ];
        for ((bytes, wanted), seed) in
            cases.into_iter().flat_map(|case| (0..50).map(move |seed| (case, seed)))
        {
            assert_eq!(lines(bytes, seed), wanted, "seed {seed}");
        }
    }
}
