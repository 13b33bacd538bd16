//! InfluxDB's line protocol: `measurement,tag=value field=1.5,other="text" 1700000000000000000`.

use std::borrow::Cow;

use super::{Pack, Packing, Unpack, Unpacked};
use crate::host::io::Field;
use crate::host::io::read::quoted;
use crate::host::io::read::spelling::number_as_time;
use crate::host::io::read::value::Kind;
use crate::host::{Decode, Encode, FieldReader, FieldWriter, Place, SourcePlan, Stamps};
use crate::{Time, Tuple};

/// A line needs a field, so a row that has no value gets this one.
const EMPTY: &str = "_empty";
/// What ends each part, and so is escaped within it.
const MEASUREMENT: &[u8] = b", ";
const WORD: &[u8] = b",= ";

pub struct LineProtocol {
    plan: &'static SourcePlan,
    /// Lines of any other are not meant for this source.
    measurement: Option<&'static str>,
}

#[derive(Default)]
struct Line<'a> {
    measurement: Cow<'a, str>,
    /// The tags and then the fields: each key, its value, and whether that is a field without quotes.
    values: Vec<(Cow<'a, str>, Cow<'a, str>, bool)>,
    timestamp: &'a str,
}

/// Takes text off `rest`, up to one of `ends` that has no backslash.
fn take<'a>(rest: &mut &'a [u8], ends: &[u8]) -> Result<Cow<'a, str>, String> {
    let (bytes, mut at, mut unescaped) = (*rest, 0, None::<Vec<u8>>);
    let is_quoted = ends == b"\"";
    while let Some(&byte) =
        bytes.get(at).filter(|&&byte| !ends.contains(&byte) && (is_quoted || byte != b'\n'))
    {
        let escaped = match bytes.get(at + 1).filter(|_| byte == b'\\') {
            Some(b'n') if !is_quoted => Some(b'\n'),
            next => next.copied().filter(|next| *next == b'\\' || ends.contains(next)),
        };
        match escaped {
            Some(escaped) => unescaped.get_or_insert_with(|| bytes[..at].into()).push(escaped),
            None => unescaped.iter_mut().for_each(|text| text.push(byte)),
        }
        at += 1 + usize::from(escaped.is_some());
    }
    *rest = &bytes[at..];
    let text = match unescaped {
        Some(text) => String::from_utf8(text).ok().map(Cow::Owned),
        None => str::from_utf8(&bytes[..at]).ok().map(Cow::Borrowed),
    };
    text.ok_or_else(|| "it is not UTF-8".into())
}

fn eat(rest: &mut &[u8], byte: u8) -> bool {
    rest.strip_prefix(&[byte]).map(|after| *rest = after).is_some()
}

fn key<'a>(rest: &mut &'a [u8]) -> Result<Cow<'a, str>, String> {
    let key = take(rest, WORD)?;
    if key.is_empty() || !eat(rest, b'=') {
        return Err(format!("{} is no KEY=VALUE of line protocol", quoted(&key)));
    }
    Ok(key)
}

/// Takes a line off `rest`, without its end.
fn line<'a>(rest: &mut &'a [u8]) -> Result<Line<'a>, String> {
    let mut line = Line { measurement: take(rest, MEASUREMENT)?, ..Line::default() };
    while eat(rest, b',') {
        line.values.push((key(rest)?, take(rest, WORD)?, false));
    }
    if line.measurement.is_empty() || !eat(rest, b' ') {
        return Err(format!("{} is not followed by a space and fields", quoted(&line.measurement)));
    }
    while eat(rest, b' ') {}
    loop {
        let (key, is_text) = (key(rest)?, eat(rest, b'"'));
        let value = take(rest, if is_text { b"\"" } else { b", \r" })?;
        if (is_text && !eat(rest, b'"')) || (!is_text && value.is_empty()) {
            return Err(format!("the field {} has no value, or its quote never closes", quoted(&key)));
        }
        line.values.push((key, value, !is_text));
        if !eat(rest, b',') {
            break;
        }
    }
    let end = &rest[..rest.iter().position(|&byte| byte == b'\n').unwrap_or(rest.len())];
    line.timestamp = str::from_utf8(end.trim_ascii()).unwrap_or("?");
    let digits = line.timestamp.strip_prefix('-').unwrap_or(line.timestamp);
    if !line.timestamp.is_empty() && (end[0] != b' ' || !digits.bytes().all(|byte| byte.is_ascii_digit())) {
        return Err(format!("{} follows the fields, and is no timestamp", quoted(line.timestamp)));
    }
    Ok(line)
}

struct Value<'a> {
    text: &'a str,
    is_bare: bool,
    /// What it was not.
    wanted: Option<String>,
}

/// Without the letter that marks an integer.
fn number(text: &str) -> &str {
    let is_whole = |digits: &&str| digits.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
    text.strip_suffix(['i', 'u']).filter(is_whole).unwrap_or(text)
}

impl FieldReader for Value<'_> {
    fn read<F: Field>(&mut self, field: &mut F) {
        let text = if self.is_bare { number(self.text) } else { self.text };
        match if self.text.is_empty() { Some(F::NULL) } else { F::parse(text) } {
            Some(value) => *field = value,
            None => self.wanted = Some(F::KIND.expected()),
        }
    }
}

impl LineProtocol {
    fn row<T: Decode>(&self, line: &Line) -> Unpacked<T> {
        let find = |place: Place| {
            line.values.iter().rfind(|(key, ..)| matches!(place, Place::Header(own) if own == key))
        };
        let (mut row, mut is_meant) = (T::NULL, find(Place::Header(EMPTY)).is_some());
        for (index, column) in self.plan.columns.iter().enumerate() {
            let Some((_, text, is_bare)) = find(column.place) else { continue };
            let mut value = Value { text, is_bare: *is_bare, wanted: None };
            row.decode(index, &mut value);
            if let Some(wanted) = value.wanted {
                return Err(format!("{} in the column `{}` is not {wanted}", quoted(text), column.name));
            }
            is_meant = true;
        }
        if !is_meant {
            return Err(format!("the line of {} has none of the plan's columns", quoted(&line.measurement)));
        }
        let Stamps::Column(place, unit) = self.plan.stamps else { return Ok((None, row)) };
        let text = match place {
            Place::Header("time") => line.timestamp,
            _ => find(place).map_or("", |(_, text, _)| number(text)),
        };
        match number_as_time(unit, text) {
            Some(nanos) => Ok((Some(Time(nanos)), row)),
            None if text.is_empty() => Err("it has no timestamp".into()),
            None => Err(format!("{} is not a time, or is too large for its `unit`", quoted(text))),
        }
    }
}

impl Unpack for LineProtocol {
    fn new<T: Decode>(plan: &'static SourcePlan, measurement: Option<&'static str>) -> Self {
        Self { plan, measurement }
    }

    fn unpack<T: Decode>(&mut self, message: &[u8], each: &mut impl FnMut(Unpacked<T>)) {
        let mut rest = message.trim_ascii_start();
        if rest.is_empty() {
            each(Err("it is empty".into()));
        }
        while let [first, ..] = rest {
            let start = rest;
            match (*first != b'#').then(|| line(&mut rest)) {
                Some(Ok(line)) if self.measurement.is_none_or(|own| own == line.measurement) => {
                    each(self.row(&line))
                }
                Some(Err(why)) => {
                    // A quote that is left open may have taken in the lines after it.
                    rest = start;
                    each(Err(why));
                }
                Some(Ok(_)) | None => {}
            }
            rest =
                rest[rest.iter().position(|&byte| byte == b'\n').unwrap_or(rest.len())..].trim_ascii_start();
        }
    }
}

fn push_escaped(message: &mut Vec<u8>, text: &str, ends: &[u8]) {
    for byte in text.bytes() {
        match byte {
            b'\n' if ends != b"\"" => message.extend_from_slice(b"\\n"),
            _ if byte == b'\\' || ends.contains(&byte) => message.extend_from_slice(&[b'\\', byte]),
            _ => message.push(byte),
        }
    }
}

/// Writes the tags of a row, or its fields.
struct Values<'a> {
    packing: &'a Packing,
    message: &'a mut Vec<u8>,
    are_tags: bool,
    column: usize,
    separator: u8,
}

impl FieldWriter for Values<'_> {
    fn write<F: Field>(&mut self, field: F) {
        let (column, message) = (self.column, &mut *self.message);
        self.column += 1;
        // The protocol has neither NULL nor infinity.
        if field.is_null()
            || field.to_sample().is_infinite()
            || self.packing.tags.contains(&column) != self.are_tags
        {
            return;
        }
        message.push(std::mem::replace(&mut self.separator, b','));
        push_escaped(message, self.packing.plan.columns[column], WORD);
        message.push(b'=');
        match field.text() {
            Some(text) if self.are_tags => push_escaped(message, text, WORD),
            Some(text) => {
                message.push(b'"');
                push_escaped(message, text, b"\"");
                message.push(b'"');
            }
            None => field.spell(message),
        }
        message.extend((matches!(F::KIND, Kind::Integer(_)) && !self.are_tags).then_some(b'i'));
    }
}

impl Pack for LineProtocol {
    fn pack<T: Encode>(packing: &Packing, tuple: &Tuple<T>, message: &mut Vec<u8>) {
        push_escaped(message, packing.measurement, MEASUREMENT);
        tuple.row.encode(&mut Values { packing, message, are_tags: true, column: 0, separator: b',' });
        let mut fields = Values { packing, message, are_tags: false, column: 0, separator: b' ' };
        tuple.row.encode(&mut fields);
        if fields.separator == b' ' {
            [" ", EMPTY, "=true"].iter().for_each(|part| message.extend_from_slice(part.as_bytes()));
        }
        message.push(b' ');
        Some(tuple.time.0).spell(message);
        message.push(b'\n');
    }
}
