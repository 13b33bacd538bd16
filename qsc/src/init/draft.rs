//! The plan as far as it is known, and its text.

use std::fmt::Write;

use qsc_core::Grid;
use qsc_formats::cell::affixes::Affixes;
use qsc_formats::{Dialect, FieldType, Place, Request, TimeUnit, Timing, Wanted};

use super::order::count_of;
use super::rates::spell_rate;
use crate::diagnostic::counted;
pub use crate::plan::table::string;
use crate::plan::table::{key, name_of};
use crate::plan::{Class, TIME_UNITS};
use crate::sort::Sort;
use crate::units::Rate;

pub struct Column {
    pub name: String,
    pub place: Place,
    pub kind: FieldType,
    pub unit: Option<String>,
    /// Its cell in a table.
    pub index: usize,
}

impl Column {
    pub fn new(name: String, place: Place, kind: FieldType) -> Self {
        Self { name, place, kind, unit: None, index: 0 }
    }
}

/// A line of the source's table.
struct Key {
    name: &'static str,
    value: String,
    comment: String,
}

pub struct Draft {
    path: String,
    /// That of its source, and of its sink unless that writes to stdout.
    pub name: String,
    pub sink: Option<String>,
    /// What messages call the place of a row.
    pub line: &'static str,
    pub kind: &'static str,
    pub rows: u64,
    pub time: Option<(Place, TimeUnit)>,
    /// The cells of the time and of its leading parts, in a table.
    pub time_cells: (usize, Vec<usize>),
    pub dialect: Dialect,
    pub columns: Vec<Column>,
    keys: Vec<Key>,
    pub warnings: Vec<String>,
}

/// Text that stays within a comment.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub fn paragraph(text: &str) -> String {
    let mut lines = vec![String::from("#")];
    for word in one_line(text).split(' ') {
        if lines.last().is_some_and(|line| line.len() + word.len() > 100) {
            lines.push("#  ".into());
        }
        lines.last_mut().into_iter().for_each(|line| *line += &format!(" {word}"));
    }
    lines.join("\n") + "\n"
}

fn place(key: &str, place: Place) -> String {
    match place {
        Place::Header(heading) => format!("{key} = {}", string(heading)),
        Place::Index(index) => format!("index = {index}"),
        Place::Channel(channel) => format!("channel = {channel}"),
    }
}

fn affix_keys(affixes: Option<Affixes>) -> impl Iterator<Item = String> {
    let Affixes { prefix, suffix, .. } = affixes.unwrap_or_default();
    let given = [("prefix", prefix), ("suffix", suffix)].into_iter().filter(|(_, text)| !text.is_empty());
    given.map(|(key, text)| format!("{key} = {}", string(text)))
}

impl Column {
    fn text(&self, affixes: Option<Affixes>) -> String {
        let kind = self.kind.name();
        let name = key(&self.name);
        let is_named = matches!(self.place, Place::Header(heading) if heading == self.name);
        let unit = self.unit.as_ref().map(|unit| format!("unit = {}", string(unit)));
        let header = (!is_named).then(|| place("header", self.place));
        let keys: Vec<String> = header.into_iter().chain(affix_keys(affixes)).chain(unit).collect();
        match &keys[..] {
            [] => format!("{name} = \"{kind}\"\n"),
            _ => format!("{name} = {{ type = \"{kind}\", {} }}\n", keys.join(", ")),
        }
    }
}

impl Draft {
    pub fn new(path: &str) -> Self {
        Self {
            path: path.into(),
            name: "input".into(),
            sink: None,
            line: "line",
            kind: "csv",
            rows: 0,
            time: None,
            time_cells: (0, Vec::new()),
            dialect: Dialect::DETECTED,
            columns: Vec::new(),
            keys: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// Adds a key of the source, with its `value` in TOML.
    pub fn set(&mut self, name: &'static str, value: String, comment: &str) {
        self.keys.retain(|key| key.name != name);
        self.keys.push(Key { name, value, comment: comment.into() });
    }

    pub fn has_key(&self, name: &str) -> bool {
        self.keys.iter().any(|key| key.name == name)
    }

    /// The value of a key that was set to a plain string.
    pub fn text_of(&self, name: &str) -> Option<&str> {
        Some(self.keys.iter().find(|key| key.name == name)?.value.trim_matches('"'))
    }

    pub fn set_rate(&mut self, rate: Rate, comment: &str) {
        self.set("rate", string(&spell_rate(rate)), comment);
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }

    pub fn set_class(&mut self, class: Class, comment: &str) {
        self.set("class", string(class.name()), comment);
    }

    /// What the executable will ask of the file.
    pub fn request(&self) -> Request {
        let wanted = |column: &Column| {
            let name = column.name.clone().leak();
            Wanted { is_read: true, is_spare: false, name, place: column.place, kind: column.kind }
        };
        Request {
            source: "input",
            columns: self.columns.iter().map(wanted).collect(),
            timing: self.time.map_or(Timing::Counted, |(place, unit)| Timing::Column(place, unit)),
            default_unit: self.time.map_or(TimeUnit::Seconds, |(_, unit)| unit),
            dialect: self.dialect,
            disorder: 0,
            grid: Grid::new(1, 1),
            log: &(),
        }
    }

    fn time_keys(&self, last: Place, unit: TimeUnit) -> Vec<String> {
        let Dialect { time_parts, time_format, wrap, .. } = self.dialect;
        let part = |place: &Place| match *place {
            Place::Header(heading) => string(heading),
            Place::Index(index) | Place::Channel(index) => index.to_string(),
        };
        let parts = Vec::from_iter(time_parts.iter().chain([&last]).map(part));
        let mut keys = match (time_parts, time_format) {
            ([], _) => vec![place("column", last)],
            ([date], None) => vec![format!("date = {}", part(date)), place("column", last)],
            _ => vec![format!("columns = [{}]", parts.join(", "))],
        };
        keys.extend(time_format.map(|format| format!("format = {}", string(format))));
        keys.extend(affix_keys(self.dialect.affixes_of(None)));
        keys.push(format!("unit = \"{}\"", name_of(&TIME_UNITS, unit)));
        keys.extend(wrap.map(|nanos| format!("wrap = {}", count_of(nanos, unit))));
        keys
    }

    /// The lines of those that were `set`.
    pub fn keys(&self) -> String {
        let mut text = String::new();
        let order = ["group", "topic", "time", "rate", "class", "burst", "disorder", "offset"];
        let mut keys: Vec<&Key> = self.keys.iter().collect();
        keys.order_by_key(|key| order.iter().position(|&name| name == key.name).unwrap_or(order.len()));
        for Key { name, value, comment } in keys {
            let line = format!("{name} = {value}");
            text += &if comment.is_empty() {
                line + "\n"
            } else {
                format!("{line:<27} # {}\n", one_line(comment))
            };
        }
        text
    }

    fn source(&self) -> String {
        let name = key(&self.name);
        let mut text = format!("[source.{name}]\nkind = \"{}\"\npath = {}\n", self.kind, string(&self.path));
        if let Some((last, unit)) = self.time {
            let _ = writeln!(text, "time = {{ {} }}", self.time_keys(last, unit).join(", "));
        }
        text += &self.keys();
        let columns = self.columns.iter().zip(0..);
        let columns = columns.map(|(column, index)| column.text(self.dialect.affixes_of(Some(index))));
        text + &format!("\n[source.{name}.columns]\n") + &columns.collect::<String>()
    }

    fn sink(&self) -> String {
        let (name, path) = match &self.sink {
            Some(name) => (key(name), string(&format!("{}.csv", self.name))),
            None => ("output".into(), "\"-\"                  # stdout".into()),
        };
        format!("[sink.{name}]\nfrom = {}\nkind = \"csv\"\npath = {path}\n", string(&self.name))
    }
}

/// The plan with these sources of one file. Its `memory` is in MiB.
pub fn text(drafts: &[Draft], replay_only: bool, memory: Option<u64>) -> String {
    let (rows, path) = (counted(drafts.iter().map(|draft| draft.rows).sum::<u64>(), "row"), &drafts[0].path);
    let mut text =
        paragraph(&format!("Passes the {rows} of {path} through. Save it as plan.toml, and then:"));
    text += "#\n#   qsc run plan.toml -- --replay\n";
    for warning in drafts.iter().flat_map(|draft| &draft.warnings) {
        let (first, rest) = warning.split_at(warning.chars().next().map_or(0, char::len_utf8));
        text += &format!("#\n{}", paragraph(&format!("Check: {}{rest}.", first.to_ascii_uppercase())));
    }
    text.extend(drafts.iter().map(|draft| format!("\n{}", draft.source())));
    text += "\n";
    let is_float = |column: &&Column| matches!(column.kind, FieldType::F32 | FieldType::F64);
    if let Some(column) = drafts[0].columns.iter().find(is_float) {
        let _ = writeln!(
            text,
            "# To compute something, add a stream like this one, and name it in the sink's `from`.\n\
                 # [stream.levels]\n# from = {}\n# aggregate = {{ top = {} }}\n# window = \"1 s\"\n",
            string(&drafts[0].name),
            string(&format!("max({})", column.name))
        );
    }
    text += &drafts.iter().map(Draft::sink).collect::<Vec<_>>().join("\n");
    if replay_only {
        text += "\n[schedule]\nreplay_only = true          # no CPU is expected to keep up with this source live\n";
    }
    if let Some(mebibytes) = memory {
        let _ = writeln!(text, "\n[target]\nmemory = \"{mebibytes} MiB\"");
    }
    text
}
