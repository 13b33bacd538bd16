//! Writing JSON: the run report, and the `jsonl` sink.

use qsc_core::{Span, Tuple};

use crate::time::push_seconds;
use crate::{Encode, Epoch, Field, FieldWriter, Layout, Schema};

/// Text in JSON.
pub fn push_string(text: &mut Vec<u8>, string: &[u8]) {
    qsc_core::spelling::push_string(text, string);
}

/// In quotes, as both JSON and TOML read it.
pub fn string(text: &str) -> String {
    let mut quoted = Vec::new();
    push_string(&mut quoted, text.as_bytes());
    String::from_utf8_lossy(&quoted).into_owned()
}

/// An indented document, written in order.
#[derive(Default)]
pub struct Json {
    text: Vec<u8>,
    depth: usize,
}

impl Json {
    fn new_line(&mut self) {
        self.text.push(b'\n');
        self.text.resize(self.text.len() + 2 * self.depth, b' ');
    }

    fn next_item(&mut self) {
        if !matches!(self.text.last(), Some(b'{' | b'[')) {
            self.text.push(b',');
        }
        self.new_line();
    }

    /// Each call is another copy of this, so all that it can share is in `open` and `close`.
    fn nest(&mut self, brackets: [u8; 2], content: impl FnOnce(&mut Self)) {
        self.open(brackets[0]);
        content(self);
        self.close(brackets);
    }

    #[inline(never)]
    fn open(&mut self, bracket: u8) {
        self.text.push(bracket);
        self.depth += 1;
    }

    #[inline(never)]
    fn close(&mut self, [open, close]: [u8; 2]) {
        self.depth -= 1;
        if self.text.last() != Some(&open) {
            self.new_line();
        }
        self.text.push(close);
    }

    pub fn object(&mut self, members: impl FnOnce(&mut Self)) {
        self.nest(*b"{}", members);
    }

    pub fn array<I: IntoIterator>(&mut self, items: I, mut item: impl FnMut(&mut Self, I::Item)) {
        self.nest(*b"[]", |json| {
            for value in items {
                json.next_item();
                item(json, value);
            }
        });
    }

    /// An array with an object for each item.
    pub fn objects<I: IntoIterator>(&mut self, items: I, mut members: impl FnMut(&mut Self, I::Item)) {
        self.array(items, |json, item| json.object(|json| members(json, item)));
    }

    /// An array on one line.
    pub fn line<I: IntoIterator>(&mut self, items: I, mut item: impl FnMut(&mut Self, I::Item)) {
        self.raw("[");
        for (index, value) in items.into_iter().enumerate() {
            self.raw(if index > 0 { "," } else { "" });
            item(self, value);
        }
        self.raw("]");
    }

    /// What is JSON already.
    #[inline(never)]
    pub fn raw(&mut self, json: &str) {
        self.text.extend_from_slice(json.trim_end().as_bytes());
    }

    /// What is not finite is null.
    pub fn number(&mut self, number: f64) {
        if number.is_finite() { number.spell(&mut self.text) } else { self.raw("null") }
    }

    #[inline(never)]
    pub fn key(&mut self, key: &str) -> &mut Self {
        self.next_item();
        self.text(key);
        self.text.extend_from_slice(b": ");
        self
    }

    #[inline(never)]
    pub fn text(&mut self, text: &str) {
        push_string(&mut self.text, text.as_bytes());
    }

    #[inline(never)]
    pub fn count(&mut self, count: u64) {
        self.text.extend_from_slice(itoa::Buffer::new().format(count).as_bytes());
    }

    #[inline(never)]
    pub fn truth(&mut self, truth: bool) {
        Some(truth).spell(&mut self.text);
    }

    #[inline(never)]
    pub fn seconds(&mut self, span: Span) {
        push_seconds(&mut self.text, span.0);
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.text.push(b'\n');
        self.text
    }
}

/// An object for each tuple, with `time` first.
pub struct JsonLines;

struct Members<'a> {
    text: &'a mut Vec<u8>,
    names: std::slice::Iter<'static, &'static str>,
}

impl FieldWriter for Members<'_> {
    fn write<F: Field>(&mut self, field: F) {
        self.text.push(b',');
        push_string(self.text, self.names.next().map_or(&[], |name| name.as_bytes()));
        self.text.push(b':');
        if field.is_null() {
            return self.text.extend_from_slice(b"null");
        }
        if let Some(string) = field.text() {
            return push_string(self.text, string.as_bytes());
        }
        field.spell(self.text);
        if self.text.ends_with(b"inf") {
            // JSON has no infinity, but most readers take this for it, and none for NULL.
            self.text.truncate(self.text.len() - 3);
            self.text.extend_from_slice(b"1e999");
        }
    }
}

/// Each with a comma before it.
#[inline]
pub fn push_members<T: Encode>(columns: &'static [&'static str], row: &T, text: &mut Vec<u8>) {
    row.encode(&mut Members { text, names: columns.iter() });
}

impl Layout for JsonLines {
    fn header(_schema: Schema, _text: &mut Vec<u8>) {}

    fn row<T: Encode>(schema: Schema, tuple: &Tuple<T>, text: &mut Vec<u8>) {
        let quote: &[u8] = if schema.epoch == Epoch::Calendar { b"\"" } else { b"" };
        text.extend_from_slice(b"{\"time\":");
        text.extend_from_slice(quote);
        schema.epoch.push(text, tuple.time.0);
        text.extend_from_slice(quote);
        push_members(schema.columns, &tuple.row, text);
        text.extend_from_slice(b"}\n");
    }
}
