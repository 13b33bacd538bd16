//! Columns that are a message's topic, or a level of it.

use qsc_core::{Row, State, Tape};
use qsc_formats::message::{Unpack, Unpacked};
use qsc_formats::{Decode, FieldReader, Request, Wanted, quoted};

use crate::link::Decoder;

/// The columns of `T` that are in the payload. Each of the others has its bit in `TOPICS`.
#[derive(Clone, Copy)]
struct Payload<T, const TOPICS: u128>(T);

/// The numbers of those whose bits are set.
fn columns(mut bits: u128) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(lowest)
    })
}

impl<T: Row, const TOPICS: u128> State for Payload<T, TOPICS> {
    fn pass(&mut self, tape: &mut Tape) {
        self.0.pass(tape);
    }
}

impl<T: Row, const TOPICS: u128> Row for Payload<T, TOPICS> {
    const NULL: Self = Self(T::NULL);
}

impl<T: Decode, const TOPICS: u128> Decode for Payload<T, TOPICS> {
    #[inline]
    fn decode(&mut self, column: usize, reader: &mut impl FieldReader) {
        self.0.decode(
            columns(TOPICS).fold(column, |column, topic| column + usize::from(topic <= column)),
            reader,
        );
    }
}

/// Reads the topic, a zero, and a payload in the format `F`.
pub struct WithTopic<F, const TOPICS: u128> {
    format: F,
    /// Each column of the topic with its number, and its level unless it is the whole.
    parts: Vec<(usize, Wanted, Option<usize>)>,
}

impl<F: Unpack, const TOPICS: u128> WithTopic<F, TOPICS> {
    /// `levels` has one for each bit of `TOPICS`.
    pub fn new(mut request: Request, measurement: Option<&'static str>, levels: &[Option<usize>]) -> Self {
        let parts =
            columns(TOPICS).zip(levels).map(|(column, &level)| (column, request.columns[column], level));
        let parts: Vec<_> = parts.collect();
        parts.iter().rev().for_each(|&(column, ..)| _ = request.columns.remove(column));
        let in_payload = |column: usize| column - columns(TOPICS).filter(|&topic| topic < column).count();
        let affixes =
            request.dialect.affixes.iter().map(|&(column, affixes)| (column.map(in_payload), affixes));
        request.dialect.affixes = Vec::from_iter(affixes).leak();
        Self { format: F::new(request, measurement), parts }
    }
}

impl<F: Unpack, const TOPICS: u128> Decoder for WithTopic<F, TOPICS> {
    fn decode<T: Decode>(&mut self, message: &[u8], each: &mut impl FnMut(Unpacked<T>)) {
        let (topic, payload) = message.split_at(message.iter().position(|&byte| byte == 0).unwrap_or(0));
        let topic = String::from_utf8_lossy(topic);
        let complete = |(time, Payload(mut row)): (_, Payload<T, TOPICS>)| {
            for &(column, Wanted { name, kind, is_read, .. }, level) in &self.parts {
                let text = level.map_or(Some(&*topic), |level| topic.split('/').nth(level));
                let Some(text) = text.filter(|text| !text.is_empty()) else { continue };
                match kind.parse(text) {
                    Some(mut datum) => row.decode(column, &mut datum),
                    None if is_read => {
                        return Err(format!(
                            "{} is not {}, as `{name}` has to be",
                            quoted(text),
                            kind.expected()
                        ));
                    }
                    None => {}
                }
            }
            Ok((time, row))
        };
        self.format.unpack(payload.get(1..).unwrap_or_default(), &mut |row| {
            each(row.and_then(complete).map_err(|why| format!("on {}: {why}", quoted(&topic))));
        });
    }
}

#[cfg(test)]
mod tests {
    use qsc_core::Time;
    use qsc_formats::Encode;
    use qsc_formats::influx::LineProtocol;
    use qsc_formats::testing::{Mixed, NAMES};
    use qsc_formats::text::{CsvMessages, JsonMessages};

    use super::*;
    use crate::plan::Plan;
    use crate::testing::{leak, run_from, source};

    /// `n` is the second level, and `tag` the whole topic.
    fn rows<F: Unpack>(message: &str) -> Vec<String> {
        let shared = run_from(Time(0), Plan { sources: leak([source(&NAMES)]), ..Plan::DEFAULT });
        let mut decoder = WithTopic::<F, 0b1010>::new(shared.request::<Mixed>(0), None, &[Some(1), None]);
        let mut rows = Vec::new();
        decoder.decode::<Mixed>(message.as_bytes(), &mut |row| {
            let mut cells = Vec::<String>::new();
            rows.push(
                row.map(|(_, row)| row.encode(&mut cells)).map_or_else(|why| why, |()| cells.join(",")),
            );
        });
        rows
    }

    #[test]
    fn the_topic_fills_its_columns_and_the_payload_the_others() {
        assert_eq!(
            rows::<CsvMessages>("a/7/t\x001.5,true\n2.5,false"),
            ["1.5,7,true,a/7/t", "2.5,7,false,a/7/t"]
        );
        assert_eq!(rows::<JsonMessages>("a/8\0{\"ok\":true,\"n\":\"other\",\"x\":1}"), ["1.0,8,true,a/8"]);
        assert_eq!(rows::<LineProtocol>("a\0m x=2,ok=f"), ["2.0,,false,a"]);
        assert!(
            rows::<CsvMessages>("a/b\x001,true")[0].contains("is not a whole number that fits i32, as `n`")
        );
        assert!(rows::<CsvMessages>("a/1/longer\x001,true")[0].contains("at most 8 bytes, as `tag`"));
    }
}
