//! JSON Lines as a table: objects that differ from one that has been parsed only in their values.

use super::Role;
use super::literal::Literal;
use crate::cell::bytes::{digits, places};
use crate::csv::record;
use crate::json::parse::{self, Member};
use crate::text::reader::Reader;
use crate::{FieldType, TimeUnit, Timing};

pub struct Template {
    /// What stands before each value, and whether that may be a string.
    members: Vec<(Literal, bool)>,
    /// With the line's end.
    end: Literal,
}

/// The length of a string that has no escape, with its quotes.
#[inline(always)]
fn string(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        let block = text.get(at..text.len().min(at + 16)).filter(|block| !block.is_empty())?;
        match places(block, *b"\"\\\n\r\r") {
            0 => at += 16,
            found => {
                at += found.trailing_zeros() as usize;
                return (text[at] == b'"').then_some(at + 1);
            }
        }
    }
}

/// The length of a number of up to 15 characters that has no exponent.
#[inline(always)]
fn decimal(text: &[u8]) -> Option<usize> {
    let text = text.first_chunk()?;
    let is_negative = text[0] == b'-';
    let others = !(digits(text) | u32::from(is_negative));
    let whole = others.trailing_zeros() as usize;
    let has_point = *text.get(whole)? == b'.';
    let length = (others & others.wrapping_sub(has_point.into())).trailing_zeros() as usize;
    (whole > usize::from(is_negative) && length != whole + 1 && *text.get(length)? | 0x20 != b'e')
        .then_some(length)
}

/// The length of a number, a truth value or `null`.
#[inline(never)]
fn word(text: &[u8]) -> Option<usize> {
    let word = &text[..text.iter().take_while(|byte| parse::is_in_word(byte)).count()];
    (matches!(word, b"null" | b"true" | b"false") || parse::is_number(str::from_utf8(word).ok()?))
        .then_some(word.len())
}

/// The bounds of the cell that follows `before` at `place`, and where its value ends.
#[inline(always)]
fn value(text: &[u8], place: usize, before: &Literal, may_be_string: bool) -> Option<([usize; 2], usize)> {
    let (rest, start) = (before.strip(&text[place..])?, place + before.bytes.len());
    match *rest.first()? {
        b'"' if may_be_string => string(rest).map(|length| ([start + 1, start + length], start + length)),
        b'n' => word(rest).map(|length| ([start, start + 1], start + length)),
        _ => decimal(rest).or_else(|| word(rest)).map(|length| ([start, start + length + 1], start + length)),
    }
}

impl Template {
    /// That of the next line, with the role of each value, if objects like it show nothing new about the file.
    pub fn of(reader: &Reader) -> Option<(Self, Vec<Role>)> {
        let Reader { request, objects, records, .. } = reader;
        let (bytes, time) = (records.input.bytes(), request.columns.len());
        let line = &bytes[..record::line(bytes, false)?.1];
        (line.starts_with(b"{") && line.ends_with(b"\n")).then_some(())?;
        let (mut roles, mut counts, mut is_sure) = (Vec::new(), vec![0_u32; objects.seen.len()], true);
        let unit = if let Timing::Column(_, unit) = request.timing { unit } else { request.default_unit };
        let mut visit = |path: &str, member: Member| {
            // A number in a string may show the file's decimal mark.
            let mut found = None;
            for &(_, field) in objects.keys.iter().filter(|(key, _)| key.eq_ignore_ascii_case(path)) {
                is_sure &= found.is_none() && member != Member::Nested;
                counts[field] += 1;
                found = Some(match request.columns.get(field) {
                    Some(wanted) => (Role::column(field, wanted), matches!(wanted.kind, FieldType::Text(_))),
                    None => (Role::time(unit), unit == TimeUnit::DateTime),
                });
            }
            roles.extend((member != Member::Nested).then_some(found.unwrap_or((Role::Unused, true))));
            Ok(())
        };
        parse::members(str::from_utf8(line).ok()?, &mut String::new(), &mut visit).ok()?;
        let is_known = |field: usize| counts[field] == u32::from(objects.seen[field]);
        (is_sure && (0..=time).all(is_known) && !counts[..time].contains(&0) && counts.contains(&1))
            .then_some(())?;
        (counts[time] == 1 || !matches!(request.timing, Timing::Column(..))).then_some(())?;

        let (mut members, mut start, mut at) = (Vec::new(), 0, 0);
        while at < line.len() {
            let length = match line[at] {
                b'"' => string(&line[at..])?,
                byte if parse::is_in_word(&byte) => word(&line[at..])?,
                _ => 0,
            };
            let is_value = length > 0 && !line[at + length..].trim_ascii_start().starts_with(b":");
            if is_value {
                // Other text depends on whether all of its line is UTF-8.
                line[start..at].is_ascii().then_some(())?;
                members.push((Literal::new(&line[start..at]), roles.get(members.len())?.1));
                start = at + length;
            }
            at += length.max(1);
        }
        let template = Self { members, end: Literal::new(&line[start..]) };
        line[start..].is_ascii().then(|| (template, roles.iter().map(|&(role, _)| role).collect()))
    }

    pub fn width(&self) -> usize {
        self.members.len()
    }

    /// How many of the lines that begin at `places` fit, from the first on. It fills `bounds` as
    /// [`super::cells::Cells`] has them, where `null` is an empty cell.
    pub fn rows(&self, text: &[u8], mut places: &mut [u32], bounds: &mut [[u32; 2]]) -> usize {
        // A member at a time, so that no line waits for the one before it.
        for (index, (before, may_be_string)) in self.members.iter().enumerate() {
            let (mut rows, mut entry) = (0, 1 + index);
            for place in places.iter_mut() {
                let Some((cell, end)) = value(text, *place as usize, before, *may_be_string) else { break };
                (bounds[entry], *place) = ([cell[0] as u32, cell[1] as u32], end as u32);
                (rows, entry) = (rows + 1, entry + 1 + self.width());
            }
            places = &mut places[..rows];
        }
        let mut rows = 0;
        while rows < places.len() && self.end.strip(&text[places[rows] as usize..]).is_some() {
            rows += 1;
        }
        rows
    }
}
