//! Spells a row as a line, byte for byte as a sink on Linux does.

use qsc_core::spelling::{push_cell, push_string};

const SECOND: u64 = 1_000_000_000;

/// A column's value.
pub enum Value<'a> {
    Null,
    /// NaN is NULL.
    F32(f32),
    F64(f64),
    Integer(i64),
    Bool(bool),
    /// Empty text is NULL. It ends at a zero.
    Text(&'a [u8]),
}

/// The shortest digits that read back as `value`. The library takes kilobytes, so there is one copy.
#[inline(never)]
fn single(buffer: &mut zmij::Buffer, value: f32) -> &str {
    buffer.format(value)
}

#[inline(never)]
fn double(buffer: &mut zmij::Buffer, value: f64) -> &str {
    buffer.format(value)
}

/// A line that is being written to `B`.
pub struct Line<B> {
    bytes: B,
    is_json: bool,
}

impl<B: Extend<u8>> Line<B> {
    pub fn begin(bytes: B, is_json: bool, nanos: i64) -> Self {
        let mut line = Self { bytes, is_json };
        line.put(if is_json { "{\"time\":" } else { "" });
        line.put(if nanos < 0 { "-" } else { "" });
        line.put_seconds(nanos.unsigned_abs());
        line
    }

    fn put_seconds(&mut self, nanos: u64) {
        let (mut digits, seconds) = (itoa::Buffer::new(), nanos / SECOND);
        self.put(digits.format(seconds));
        let (mut rest, mut unit) = ((nanos - seconds * SECOND) as u32, SECOND as u32);
        self.put(if rest > 0 { "." } else { "" });
        while rest > 0 {
            unit /= 10;
            self.bytes.extend([b'0' + (rest / unit) as u8]);
            rest %= unit;
        }
    }

    #[inline(never)]
    fn put(&mut self, text: &str) {
        self.bytes.extend(text.bytes());
    }

    fn put_integer(&mut self, value: i64) {
        self.put(if value < 0 { "-" } else { "" });
        self.put(itoa::Buffer::new().format(value.unsigned_abs()));
    }

    /// JSON has no infinity, but most readers take this for it.
    fn put_float(&mut self, digits: &str) {
        match digits.strip_suffix("inf").filter(|_| self.is_json) {
            Some(sign) => [sign, "1e999"].into_iter().for_each(|part| self.put(part)),
            None => self.put(digits),
        }
    }

    /// `before` is the comma, and in JSON the key. It is inlined so that firmware has only the types that it sends.
    #[inline(always)]
    pub fn column(&mut self, before: &str, value: Value) {
        self.put(before);
        match value {
            Value::F32(value) if !value.is_nan() => self.put_float(single(&mut zmij::Buffer::new(), value)),
            Value::F64(value) if !value.is_nan() => self.put_float(double(&mut zmij::Buffer::new(), value)),
            Value::Integer(value) => self.put_integer(value),
            Value::Bool(value) => self.put(if value { "true" } else { "false" }),
            Value::Text(text @ [1..=u8::MAX, ..]) => self.put_text(text),
            _ => self.put(if self.is_json { "null" } else { "" }),
        }
    }

    fn put_text(&mut self, padded: &[u8]) {
        let text = padded.split(|&byte| byte == 0).next().unwrap_or_default();
        if self.is_json { push_string(&mut self.bytes, text) } else { push_cell(&mut self.bytes, text) }
    }

    pub fn end(mut self) -> B {
        self.put(if self.is_json { "}\n" } else { "\n" });
        self.bytes
    }
}

#[cfg(test)]
mod tests {
    use qsc_core::{Kind, Text, Time, Tuple};
    use qsc_formats::csv::Csv;
    use qsc_formats::json::JsonLines;
    use qsc_formats::{Encode, Epoch, FieldWriter, Layout, Schema};

    use super::*;

    #[derive(Clone, Copy)]
    struct Sample {
        a: f32,
        b: f64,
        c: Option<i64>,
        d: Option<bool>,
        e: Text<8>,
    }

    qsc_core::state!(Sample: a, b, c, d, e);

    impl qsc_core::Row for Sample {
        const NULL: Self = Self { a: f32::NAN, b: f64::NAN, c: None, d: None, e: Text::NULL };
    }

    impl Encode for Sample {
        fn encode(&self, writer: &mut impl FieldWriter) {
            writer.write(self.a);
            writer.write(self.b);
            writer.write(self.c);
            writer.write(self.d);
            writer.write(self.e);
        }
    }

    /// The compiler sizes lines by these.
    #[test]
    fn no_float_has_more_than_17_or_24_bytes() {
        let (mut rng, buffer) = (fastrand::Rng::with_seed(2), &mut zmij::Buffer::new());
        let singles = (0..100_000).map(|_| single(buffer, f32::from_bits(rng.u32(..))).len()).max();
        let doubles = (0..100_000).map(|_| double(buffer, f64::from_bits(rng.u64(..))).len()).max();
        assert!(singles <= Some(17) && doubles <= Some(24), "{singles:?}, {doubles:?}");
    }

    #[test]
    fn a_line_is_that_of_a_sink_on_linux() {
        let mut rng = fastrand::Rng::with_seed(1);
        let schema = Schema { epoch: Epoch::Relative, columns: &["a", "b", "c", "d", "e"] };
        for _ in 0..20_000 {
            let (any, letters) =
                (f64::from_bits(rng.u64(..)), ['a', '=', '"', ',', '\n', '\\', 'ä', '\u{1}']);
            let float = rng
                .choice([any, any, rng.clone().f64(), 0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY])
                .unwrap();
            let text = String::from_iter((0..rng.usize(..=4)).map(|_| rng.choice(letters).unwrap()));
            let (integer, truth) = (rng.i64(..) >> rng.u32(..64), rng.bool());
            let row = Sample {
                a: float as f32,
                b: float,
                c: rng.bool().then_some(integer),
                d: rng.bool().then_some(truth),
                e: Text::literal(&text),
            };
            let tuple = Tuple { time: Time(rng.i64(..) >> rng.u32(1..64)), kind: Kind::Data, row };
            for is_json in [false, true] {
                let (mut line, mut wanted) = (Line::begin(Vec::new(), is_json, tuple.time.0), Vec::new());
                let padded = format!("{text}\0");
                let values = [
                    Value::F32(row.a),
                    Value::F64(row.b),
                    row.c.map_or(Value::Null, Value::Integer),
                    row.d.map_or(Value::Null, Value::Bool),
                    Value::Text(padded.as_bytes()),
                ];
                for (name, value) in schema.columns.iter().zip(values) {
                    line.column(&if is_json { format!(",\"{name}\":") } else { ",".into() }, value);
                }
                if is_json {
                    JsonLines::row(schema, &tuple, &mut wanted)
                } else {
                    Csv::row(schema, &tuple, &mut wanted)
                }
                assert_eq!(String::from_utf8(line.end()), String::from_utf8(wanted));
            }
        }
    }
}
