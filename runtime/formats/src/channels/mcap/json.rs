//! Messages that are JSON objects. Their members are those that any of them has, and those that a JSON Schema declares.

use std::collections::HashMap;

use super::{LONGEST_LIST, Member, too_many};
use crate::json::parse::{self, Member as Value};
use crate::value::parse_float;
use crate::{Datum, Fault, FieldType, Put};

/// Of the path of a member.
const LONGEST_NAME: usize = 1024;

// What a member has been, or is declared to be.
const INTEGER: u8 = 1;
const FLOAT: u8 = 2;
const BOOL: u8 = 4;
const TEXT: u8 = 8;
/// A text by which some writers spell a float that JSON lacks.
const NOT_FINITE: u8 = 16;
const NESTED: u8 = 32;

#[derive(Clone, Default)]
struct Facts {
    kinds: u8,
    unit: String,
}

impl Facts {
    fn kind(&self) -> Option<FieldType> {
        Some(match self.kinds & !NESTED {
            0 if self.kinds != 0 => return None,
            INTEGER => FieldType::Integer(64),
            BOOL => FieldType::Bool,
            kinds if kinds & (BOOL | TEXT) == 0 => FieldType::F64,
            _ => FieldType::Text(0),
        })
    }
}

#[derive(Default)]
pub struct Json {
    /// By their paths, with `[]` for any element of a list.
    declared: HashMap<String, Facts>,
    /// The place of each among the `members`.
    keys: HashMap<String, usize>,
    members: Vec<(String, Facts)>,
    /// The first path that is not among them.
    cut: Option<String>,
    path: String,
}

/// The member and the keyword that a path within a schema is about, as `a.b` and `unit` for `properties.a.properties.b.unit`.
fn subject(path: &str) -> Option<(String, &str)> {
    let (mut name, mut words) = (String::new(), path.split('.'));
    loop {
        match words.next()? {
            "properties" => name.extend([if name.is_empty() { "" } else { "." }, words.next()?]),
            "items" => name += "[]",
            keyword => return words.next().is_none().then_some((name, keyword.split('[').next()?)),
        }
    }
}

/// `a[].b` for `a[3].b`, and the highest of those indices.
fn without_indices(path: &str) -> (String, usize) {
    let mut parts = path.split('[');
    let (mut general, mut highest) = (parts.next().unwrap_or_default().to_owned(), 0);
    for part in parts {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_digit());
        highest = highest.max(part[..part.len() - rest.len()].parse().unwrap_or(0));
        general.extend(["[", rest]);
    }
    (general, highest)
}

impl Json {
    /// The messages say what they hold, so nothing is lost with a `schema` that is no JSON.
    pub fn new(schema: &str, room: &mut usize) -> Self {
        let (mut json, mut order) = (Self::default(), Vec::new());
        let _ = parse::members(schema, &mut String::new(), &mut |path, value| {
            if let Value::Text(text) = value
                && path.len() <= LONGEST_NAME
                && let Some((name, keyword @ ("type" | "unit"))) = subject(path)
                && !name.is_empty()
            {
                order.extend((!name.contains("[]")).then(|| name.clone()));
                let facts = json.declared.entry(name).or_default();
                match (keyword, text) {
                    ("unit", _) => facts.unit = text.chars().take(LONGEST_NAME).collect(),
                    (_, "integer") => facts.kinds |= INTEGER,
                    (_, "number") => facts.kinds |= FLOAT,
                    (_, "boolean") => facts.kinds |= BOOL,
                    (_, "string") => facts.kinds |= TEXT,
                    (_, "object" | "array") => facts.kinds |= NESTED,
                    _ => {}
                }
            }
            Ok(())
        });
        order.iter().for_each(|name| _ = json.key(name, room));
        json
    }

    fn key(&mut self, path: &str, room: &mut usize) -> Option<usize> {
        if let Some(&key) = self.keys.get(path) {
            return Some(key);
        } else if *room == 0 && self.cut.is_some() {
            return None;
        }
        let general = (path.len() <= LONGEST_NAME).then(|| without_indices(path));
        let Some((general, _)) = general.filter(|&(_, highest)| *room > 0 && highest < LONGEST_LIST) else {
            self.cut.get_or_insert_with(|| path.chars().take(LONGEST_NAME).collect());
            return None;
        };
        *room -= 1;
        self.keys.insert(path.into(), self.members.len());
        self.members.push((path.into(), self.declared.get(&general).cloned().unwrap_or_default()));
        Some(self.members.len() - 1)
    }

    fn walk(&mut self, bytes: &[u8], mut visit: impl FnMut(&mut Self, &str, Value)) -> Result<(), String> {
        let mut path = std::mem::take(&mut self.path);
        let result = parse::members(&String::from_utf8_lossy(bytes), &mut path, &mut |path, value| {
            visit(self, path, value);
            Ok(())
        });
        self.path = path;
        result.map_err(Fault::message)
    }

    /// Notes the members of a message, of which `room` may be new.
    pub fn survey(&mut self, bytes: &[u8], room: &mut usize) -> Result<(), String> {
        self.walk(bytes, |json, path, value| {
            let Some(key) = json.key(path, room) else { return };
            json.members[key].1.kinds |= match value {
                Value::Null => 0,
                Value::Nested => NESTED,
                Value::Bare("true" | "false") => BOOL,
                Value::Bare(number) if number.parse::<i64>().is_ok() => INTEGER,
                Value::Bare(_) => FLOAT,
                Value::Text("NaN" | "Infinity" | "-Infinity") => NOT_FINITE,
                Value::Text(_) => TEXT,
            };
        })
    }

    pub fn read(&mut self, bytes: &[u8], put: Put) -> Result<(), String> {
        self.walk(bytes, |json, path, value| {
            let (Value::Bare(text) | Value::Text(text)) = value else { return };
            let Some(&key) = json.keys.get(path) else { return };
            let value = match json.members[key].1.kind() {
                Some(FieldType::Integer(_)) => text.parse().ok().map(Datum::Integer),
                Some(FieldType::F64) => parse_float(text).map(Datum::Float),
                Some(FieldType::Bool) => Some(Datum::Bool(text == "true")),
                _ => Some(Datum::Text(text)),
            };
            put(key, value.unwrap_or(Datum::Null));
        })
    }

    pub fn members(&self) -> Vec<Member> {
        let members = self.members.iter().enumerate().filter_map(|(key, (name, facts))| {
            let mut member = Member::new(key, name.clone(), Ok(facts.kind()?));
            member.channel.unit.clone_from(&facts.unit);
            Some(member)
        });
        members.chain(self.cut.clone().map(too_many)).collect()
    }
}
