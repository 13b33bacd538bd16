//! Vector's ASCII logs. Each line is an event, and those of other kinds and buses are passed over.
//!
//! ```text
//! base hex  timestamps absolute
//!    0.010000 1  18FEF100x       Rx   d 8 11 22 33 44 55 66 77 88  Length = 273910 BitCount = 141
//!    0.020000 CANFD   1 Rx        4EE  Name  1 0 9 12 11 22 33 44 55 66 77 88 99 AA BB CC  102203 133 3000
//! ```

use qsc_core::Time;

use super::frame::{Channel, Filter, Frame};
use super::log::{Entry, Event};
use super::words::{Words, number, seconds};

const NO_EVENT: &str = "it is no line of an ASC log, which begins with a time";
const BAD_FRAME: &str = "it is no whole frame, with an identifier, a length and so many bytes";
const SYMBOLIC: &str = "it has a name in the place of an identifier; export the log in numeric form";
const HEADINGS: [&[u8]; 7] = [b"date", b"base", b"internal", b"no", b"begin", b"end", b"start"];
/// Among the flags of a line of CAN FD, which a classic frame may have too.
const REMOTE: u32 = 0x10;

/// What the lines so far have said.
#[derive(Clone, Copy)]
pub struct Asc {
    base: u8,
    /// Whether each time counts from the event before, and when that was.
    is_relative: bool,
    latest: i64,
}

qsc_core::state!(Asc: base, is_relative, latest);

fn has(line: &[u8], part: &[u8]) -> bool {
    line.windows(part.len()).any(|window| window.eq_ignore_ascii_case(part))
}

/// Whether a file with this line near its start is such a log.
pub fn is_typical(line: &[u8]) -> bool {
    let mut words = Words(line);
    match [words.word().to_ascii_lowercase(), words.word().to_ascii_lowercase()]
        .each_ref()
        .map(|word| &word[..])
    {
        [b"base", b"hex" | b"dec"] | [b"begin", b"triggerblock"] => true,
        _ => Asc::NEW.clone().parse(line, &mut Entry::new()) == Ok(Event::Frame),
    }
}

impl Asc {
    pub const NEW: Self = Self { base: 16, is_relative: false, latest: 0 };

    #[inline(always)]
    fn identifier(&self, word: &[u8]) -> Option<u32> {
        match word {
            [digits @ .., b'x' | b'X'] => {
                number(digits, self.base).filter(|&id| id <= Frame::ID_BITS).map(|id| id | Frame::EXTENDED)
            }
            digits => number(digits, self.base).filter(|&id| id <= Frame::STANDARD_BITS),
        }
    }

    #[cold]
    fn heading(&mut self, line: &[u8]) -> Result<Event, &'static str> {
        let first = Words(line).word();
        if first.eq_ignore_ascii_case(b"base") {
            (self.base, self.is_relative) = (if has(line, b"dec") { 10 } else { 16 }, has(line, b"relative"));
        }
        let is_known = HEADINGS.iter().any(|heading| first.eq_ignore_ascii_case(heading));
        if is_known || first.is_empty() || first.starts_with(b"//") {
            Ok(Event::Other)
        } else {
            Err(NO_EVENT)
        }
    }

    /// What follows the channel.
    #[inline(always)]
    fn classic(&self, mut words: Words, frame: &mut Frame) -> Result<Event, &'static str> {
        let (id, direction) = (words.word(), words.word());
        match (direction, words.word()) {
            (b"Rx" | b"Tx" | b"RX" | b"TX" | b"rx" | b"tx", b"d" | b"D") => {}
            (_, b"r" | b"R") | (b"TxRq", _) => return Ok(Event::Other),
            _ if id.eq_ignore_ascii_case(b"ErrorFrame") => return Ok(Event::Error),
            _ if self.identifier(id).is_some() => return Err(BAD_FRAME),
            _ => return Ok(Event::Other),
        }
        frame.id = self.identifier(id).ok_or(SYMBOLIC)?;
        // A code above 8 means eight bytes too.
        frame.length = number(words.word(), 16).ok_or(BAD_FRAME)?.min(8) as u8;
        words.bytes(&mut frame.data[..frame.length.into()], self.base).map(|()| Event::Frame).ok_or(BAD_FRAME)
    }

    /// What follows `CANFD` and the channel.
    #[inline]
    fn flexible(&self, mut words: Words, frame: &mut Frame) -> Option<Event> {
        let (direction, id) = (words.word(), words.word());
        if id.eq_ignore_ascii_case(b"ErrorFrame") {
            return Some(Event::Error);
        } else if direction == b"TxRq" || direction == b"Statistic:" {
            return Some(Event::Other);
        }
        frame.id = self.identifier(id)?;
        // A name may stand before the two flags and the length code.
        if !matches!(words.word(), b"0" | b"1") {
            words.word();
        }
        let [_, code, length] = [words.word(), words.word(), words.word()];
        frame.length = number(length, 10).filter(|&length| length as usize <= Frame::LONGEST)? as u8;
        words.bytes(&mut frame.data[..frame.length.into()], self.base)?;
        let is_remote = frame.length == 0 && {
            let [_, _, flags] = [words.word(), words.word(), words.word()];
            code != b"0" || number(flags, 16).is_some_and(|flags| flags & REMOTE != 0)
        };
        Some(if is_remote { Event::Other } else { Event::Frame })
    }

    /// Takes the identifier of a classic data frame, if that is not `wanted` and its time bears on no other. Most lines
    /// are such. One that hides a further frame has a second direction.
    #[inline(always)]
    pub fn is_unwanted(&self, line: &[u8], wanted: Filter, entry: &mut Entry) -> bool {
        let direction = |bytes| memchr::memchr2(b'R', b'T', bytes);
        let Some((head, rest)) = direction(line).filter(|_| !self.is_relative).map(|at| line.split_at(at))
        else {
            return false;
        };
        let (head, rest) = match (head, rest) {
            (
                [head @ .., b' '],
                [_, b'x', b' ', b' ', b' ', b'd', b' ', rest @ ..] | [_, b'x', b' ', b'd', b' ', rest @ ..],
            ) => (head, rest),
            _ => return false,
        };
        let mut end = head.len();
        while let [.., b' '] = head[..end] {
            end -= 1;
        }
        let start = head[..end].iter().rposition(|&byte| byte == b' ').map_or(0, |at| at + 1);
        let id =
            self.identifier(&head[start..end]).filter(|&id| !wanted.admits(id) && direction(rest).is_none());
        id.map(|id| entry.frame.id = id).is_some()
    }

    #[inline]
    pub fn parse(&mut self, line: &[u8], entry: &mut Entry) -> Result<Event, &'static str> {
        let mut words = Words(line);
        words.skip_blanks();
        let Some(time) = words.plain_seconds(b' ').or_else(|| seconds(words.word())) else {
            return self.heading(line);
        };
        self.latest = if self.is_relative { self.latest.saturating_add(time) } else { time };
        entry.time = Time(self.latest);
        match words.word() {
            b"CANFD" => {
                entry.channel = Channel::named(words.word());
                self.flexible(words, &mut entry.frame).ok_or(BAD_FRAME)
            }
            b"CAN" if has(words.0, b"busoff") || has(words.0, b"bus off") => Ok(Event::BusOff),
            channel if number(channel, 10).is_some() => {
                entry.channel = Channel::named(channel);
                self.classic(words, &mut entry.frame)
            }
            _ => Ok(Event::Other),
        }
    }
}
