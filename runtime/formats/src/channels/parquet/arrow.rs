//! What only the Arrow schema in a file's metadata says: units, and which integers are durations.
//!
//! It is an Arrow IPC message in Base64, whose tables are those of `Message.fbs` and `Schema.fbs`, in FlatBuffers.

use std::collections::HashMap;

pub const KEY: &str = "ARROW:schema";
const DURATION: u8 = 18;

fn base64(text: &str) -> Vec<u8> {
    const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let (mut bytes, mut bits, mut count) = (Vec::new(), 0, 0);
    for digit in text.bytes().filter_map(|byte| DIGITS.iter().position(|&digit| digit == byte)) {
        (bits, count) = (bits << 6 | digit, count + 6);
        if count >= 8 {
            count -= 8;
            bytes.push((bits >> count) as u8);
        }
    }
    bytes
}

/// A place in a FlatBuffer.
#[derive(Clone, Copy)]
struct At<'a>(&'a [u8], usize);

impl<'a> At<'a> {
    fn bytes<const N: usize>(self, offset: usize) -> Option<[u8; N]> {
        self.0.get(self.1.checked_add(offset)?..)?.first_chunk().copied()
    }

    fn length(self) -> Option<usize> {
        self.bytes(0).map(|bytes| u32::from_le_bytes(bytes) as usize)
    }

    /// What the offset here points to.
    fn follow(self) -> Option<Self> {
        Some(Self(self.0, self.1.checked_add(self.length()?)?))
    }

    /// Of the table here, unless it has its default.
    fn field(self, number: usize) -> Option<Self> {
        let back = i32::from_le_bytes(self.bytes(0)?) as isize;
        let entry = |offset| {
            Self(self.0, self.1.checked_add_signed(back.checked_neg()?)?)
                .bytes(offset)
                .map(u16::from_le_bytes)
        };
        let offset =
            entry(4 + 2 * number).filter(|&offset| offset > 0 && entry(0) > Some(4 + 2 * number as u16))?;
        Some(Self(self.0, self.1 + usize::from(offset)))
    }

    fn text(self, number: usize) -> Option<&'a str> {
        let text = self.field(number)?.follow()?;
        str::from_utf8(self.0.get(text.1 + 4..)?.get(..text.length()?.min(1024))?).ok()
    }

    fn tables(self, number: usize) -> impl Iterator<Item = Self> {
        let list = self.field(number).and_then(Self::follow);
        let items = 1..=list.and_then(Self::length).unwrap_or(0);
        items.map_while(move |item| Self(self.0, list?.1 + 4 * item).follow())
    }
}

fn unit(field: At<'_>) -> Option<&str> {
    if field.field(2).and_then(|kind| kind.bytes(0)) == Some([DURATION]) {
        let code =
            field.field(3)?.follow()?.field(0).and_then(|unit| unit.bytes(0)).map_or(1, u16::from_le_bytes);
        return ["s", "ms", "us", "ns"].get(usize::from(code)).copied();
    }
    let is_unit = |key: &str| key.eq_ignore_ascii_case("unit") || key.eq_ignore_ascii_case("units");
    field.tables(6).take(64).find(|entry| entry.text(0).is_some_and(is_unit))?.text(1)
}

/// Those of the fields at these `paths`.
pub fn units(schema: &str, paths: &[&[String]]) -> Vec<Option<String>> {
    let bytes = base64(schema);
    // Its length comes first, since Arrow 0.15 after a mark.
    let message = bytes.get(if bytes.starts_with(&[0xff; 4]) { 8 } else { 4 }..).unwrap_or_default();
    let root = At(message, 0).follow().and_then(|message| message.field(2)?.follow());
    // The fields of each table that has been visited, by their names. A sound schema has fewer than bytes.
    let (mut children, mut left) = (HashMap::new(), message.len());
    let mut child = |(parent, list): (At<'_>, usize), name: &str| {
        let fields = || {
            let fields = parent.tables(list).take(left).inspect(|_| left -= 1);
            fields.filter_map(|field| Some((field.text(0)?.to_owned(), field.1))).collect::<HashMap<_, _>>()
        };
        children.entry(parent.1).or_insert_with(fields).get(name).map(|&place| (At(message, place), 5))
    };
    let of = |path: &&[String]| {
        unit(path.iter().try_fold((root?, 1), |parent, name| child(parent, name))?.0).map(Into::into)
    };
    paths.iter().map(of).collect()
}
