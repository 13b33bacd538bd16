//! The lines of `candump`: those of its log files, and those that it prints with a time.
//!
//! ```text
//! (1700000000.010000) can0 100#1122334455667788
//! (1700000000.020000) can0 18FEF100##1112233445566778899AABBCC
//!  (1700000000.030000)  can0  100   [2]  11 22
//! ```

use qsc_core::Time;

use super::frame::{Channel, Filter, Frame};
use super::log::{Entry, Event};
use super::words::{Words, hex_byte, number, seconds};
use crate::time::dates::date_time;

const NO_FRAME: &str = "it is no frame of candump, such as (1700000000.000000) can0 123#11223344";
const NO_TIME: &str = "it has no time; record with `candump -l`, or `candump -L` into a pipe";
const BAD_DATA: &str = "its data are not the whole bytes of a frame, in hexadecimal";

/// Three digits make a standard identifier, and eight an extended one or an error.
#[inline(always)]
fn identifier(word: &[u8]) -> Option<u32> {
    match (word.len(), number(word, 16)?) {
        (..=3, id @ ..=Frame::STANDARD_BITS) | (8, id @ Frame::ERROR..Frame::REMOTE) => Some(id),
        (4..=8, id @ ..=Frame::ID_BITS) => Some(id | Frame::EXTENDED),
        _ => None,
    }
}

/// What follows the opening parenthesis, where that is not plain seconds.
#[cold]
fn other_time(words: &mut Words) -> Option<i64> {
    let (time, rest) = words.0.split_at(words.0.iter().position(|&byte| byte == b')')?);
    words.0 = &rest[1..];
    seconds(time).or_else(|| Some(date_time(str::from_utf8(time).ok()?, None, None).ok()?.time))
}

/// What follows `ID#`.
#[inline(always)]
fn packed(rest: &[u8], frame: &mut Frame) -> Result<Event, &'static str> {
    let (digits, longest) = match rest {
        [b'R' | b'r', ..] => return Ok(Event::Other),
        [b'#', flags, digits @ ..] if flags.is_ascii_hexdigit() => (digits, Frame::LONGEST),
        digits => (digits, 8),
    };
    let mut length = 0;
    for (byte, &pair) in frame.data[..longest].iter_mut().zip(digits.as_chunks().0) {
        let Some(value) = hex_byte(pair) else { break };
        (*byte, length) = (value, length + 1);
    }
    frame.length = length;
    // A length code above 8 may follow, and the direction.
    let mut rest = Words(match &digits[2 * usize::from(length)..] {
        [b'_', _, rest @ ..] if length == 8 => rest,
        rest => rest,
    });
    match (rest.word(), rest.word()) {
        (b"" | b"R" | b"T" | b"r" | b"t", b"") => Ok(Event::Frame),
        _ if is_xl(digits) => Ok(Event::Other),
        _ => Err(BAD_DATA),
    }
}

/// A frame of CAN XL has `FLAGS:TYPE:FIELD#` before its data.
fn is_xl(digits: &[u8]) -> bool {
    matches!(digits, [_, _, b':', _, _, b':', ..])
}

/// `ID [LENGTH] BYTES`, after the direction and the flags of `-x` if it has those.
#[inline]
fn printed(mut words: Words, frame: &mut Frame) -> Result<Event, &'static str> {
    let mut word = words.word();
    if let b"RX" | b"TX" = word {
        [_, _, word] = [words.word(), words.word(), words.word()];
    }
    frame.id = identifier(word).ok_or(NO_FRAME)?;
    let length = match words.word() {
        [b'[', digits @ .., b']'] => number(digits, 10).filter(|&length| length as usize <= Frame::LONGEST),
        [b'{', code, b'}'] => number(&[*code], 16).map(|code| code.min(8)),
        _ => None,
    };
    frame.length = length.ok_or(NO_FRAME)? as u8;
    if { words }.word() == b"remote" {
        return Ok(Event::Other);
    }
    words.bytes(&mut frame.data[..frame.length.into()], 16).map(|()| Event::Frame).ok_or(BAD_DATA)
}

#[cold]
fn without_time(line: &[u8]) -> Result<Event, &'static str> {
    let mut words = Words(line);
    match words.word() {
        // Lines that begin with a tab explain an error frame.
        _ if line.starts_with(b"\t") && !line.contains(&b'[') => Ok(Event::Other),
        [] | [b'#', ..] => Ok(Event::Other),
        b"DROPCOUNT:" => {
            let [_, count] = [words.word(), words.word()];
            number(count, 10).map(Event::Dropped).ok_or(NO_FRAME)
        }
        _ if printed(words, &mut Frame::new(0, 0)).is_ok() => Err(NO_TIME),
        _ => Err(NO_FRAME),
    }
}

/// Takes the identifier of a classic frame, if that is not `wanted`. Most lines are such. One that hides a further
/// frame has a second `#`.
#[inline(always)]
pub fn is_unwanted(line: &[u8], wanted: Filter, entry: &mut Entry) -> bool {
    let mark = |bytes| memchr::memchr(b'#', bytes);
    let id = match mark(line).filter(|&at| mark(&line[at + 1..]).is_none()).map(|at| &line[..at]) {
        Some(&[.., b' ', a, b, c]) => identifier(&[a, b, c]),
        Some(&[.., b' ', a, b, c, d, e, f, g, h]) => identifier(&[a, b, c, d, e, f, g, h]),
        _ => None,
    };
    id.filter(|&id| id & Frame::ERROR == 0 && !wanted.admits(id)).map(|id| entry.frame.id = id).is_some()
}

#[inline]
pub fn parse(line: &[u8], entry: &mut Entry) -> Result<Event, &'static str> {
    let mut words = Words(line);
    words.skip_blanks();
    let [b'(', rest @ ..] = words.0 else { return without_time(line) };
    words.0 = rest;
    entry.time = Time(words.plain_seconds(b')').or_else(|| other_time(&mut words)).ok_or(NO_FRAME)?);
    entry.channel = Channel::named(words.word());
    words.skip_blanks();
    let event = match words.0.iter().take(9).position(|&byte| byte == b'#') {
        Some(at) => {
            entry.frame.id = identifier(&words.0[..at]).ok_or(NO_FRAME)?;
            packed(&words.0[at + 1..], &mut entry.frame)?
        }
        None => printed(words, &mut entry.frame)?,
    };
    Ok(if entry.frame.id & Frame::ERROR == 0 { event } else { Event::of_error(&entry.frame) })
}

/// Whether a file with this line near its start is such a log.
pub fn is_typical(line: &[u8]) -> bool {
    match parse(line, &mut Entry::new()) {
        Ok(event) => event != Event::Other || line.trim_ascii().starts_with(b"("),
        Err(why) => why != NO_FRAME,
    }
}
