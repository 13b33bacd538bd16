//! Splits one record into cells: quotes, any line ending, UTF-8 or Windows-1252.

use std::borrow::Cow;

/// No record may be longer, so that a file without line ends cannot fill the memory.
const LONGEST: usize = 1 << 20;

pub struct Record<'a> {
    /// Without their quotes and outer spaces.
    pub cells: Vec<Cow<'a, str>>,
    /// In bytes, with the line ending.
    pub length: usize,
    pub lines: u64,
}

impl Record<'_> {
    pub fn is_empty(&self) -> bool {
        self.cells.iter().all(|cell| cell.is_empty())
    }
}

pub enum Split<'a> {
    Record(Record<'a>),
    /// More bytes are needed.
    Incomplete,
    End,
    Invalid(&'static str),
}

/// The characters 0x80 to 0x9F of Windows-1252. The rest of it is the start of Unicode.
const WINDOWS: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";

fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let character = |&byte: &u8| {
        byte.checked_sub(0x80).and_then(|at| WINDOWS.chars().nth(at.into())).unwrap_or(byte.into())
    };
    match str::from_utf8(bytes) {
        Ok(text) => text.trim().into(),
        Err(_) => bytes.iter().map(character).collect::<String>().trim().to_owned().into(),
    }
}

/// Where the quote closes that opens before `bytes`.
fn closing_quote(bytes: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += bytes[at..].iter().position(|&byte| byte == b'"')?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

/// The length of the line ending at the start of `bytes`. `None` if more bytes must tell.
pub fn line_ending(bytes: &[u8], exhausted: bool) -> Option<usize> {
    match bytes {
        [b'\r', b'\n', ..] => Some(2),
        [] | [b'\r'] if !exhausted => None,
        _ => Some(bytes.len().min(1)),
    }
}

/// `exhausted` says that nothing follows `bytes`.
pub fn split(bytes: &[u8], delimiter: u8, exhausted: bool) -> Split<'_> {
    if bytes.is_empty() && exhausted {
        return Split::End;
    }
    let incomplete = |why| if bytes.len() > LONGEST { Split::Invalid(why) } else { Split::Incomplete };
    let (mut cells, mut at, mut lines) = (Vec::new(), 0, 1);
    loop {
        at += bytes[at..].iter().take_while(|&&byte| byte == b' ').count();
        let mut quoted = None;
        if bytes.get(at) == Some(&b'"') {
            let Some(length) = closing_quote(&bytes[at + 1..]) else {
                const OPEN: &str = "a quote opens here and never closes";
                return if exhausted { Split::Invalid(OPEN) } else { incomplete(OPEN) };
            };
            let text = &bytes[at + 1..][..length];
            lines += text.iter().filter(|&&byte| byte == b'\n').count() as u64;
            quoted = Some(decode(text));
            at += length + 2;
        }
        let length = bytes[at..]
            .iter()
            .take_while(|&&byte| byte != delimiter && byte != b'\n' && byte != b'\r')
            .count();
        let unquoted = decode(&bytes[at..at + length]);
        cells.push(match quoted {
            None => unquoted,
            Some(text) if unquoted.is_empty() && !text.contains('"') => text,
            Some(text) if unquoted.is_empty() => text.replace("\"\"", "\"").into(),
            // Keeping the quotes stops `"1"2` from passing for 12.
            Some(text) => format!("\"{text}\"{unquoted}").into(),
        });
        at += length;
        if bytes.get(at) != Some(&delimiter) {
            return match line_ending(&bytes[at..], exhausted) {
                Some(ending) => Split::Record(Record { cells, length: at + ending, lines }),
                None => incomplete("the line is longer than 1 MiB; is this a CSV file?"),
            };
        }
        at += 1;
    }
}
