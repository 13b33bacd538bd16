//! Reads TOML values by what they have to be, with errors that point at them.

mod sql;
mod value;

use std::collections::{HashMap, HashSet};

use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub use sql::{Meaning, Resolved, Sql};

use super::sets::{self, Member};
use crate::diagnostic::{At, Diagnostic, Place, Result, error};
use crate::sort::Sort;
use crate::units::Span;

pub fn document(text: &str) -> Result<Spanned<DeTable<'_>>> {
    DeTable::parse(text).map_err(|error| {
        let start = error.span().map_or(0, |span| span.start);
        let line = text.get(..start).and_then(|before| before.rfind('\n')).map_or(0, |end| end + 1);
        let mut signs = text[line..].chars().take_while(|&c| c != '\n');
        let is_pasted = signs.any(|c| "\u{a0}\u{202f}\u{200b}“”„‘’".contains(c));
        let fix = match error.message() {
            _ if is_pasted => {
                "this line has a no-break space or curly quotes, as pasted text does; retype them"
            }
            message if message.contains("duplicate") => "give each key and each [table] once",
            message if message.contains("escape") => "put a path or text with backslashes in 'single quotes'",
            _ => "write key = value, with text and quantities in quotes: rate = \"10 kHz\"",
        };
        error!(&error.span().unwrap_or(0..0), "invalid TOML: {}", error.message()).fix(fix)
    })
}

/// Text as TOML has it.
pub fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\u{7f}', "\\u007f")
}

/// The same for a key, which seldom needs quotes.
pub fn key(name: &str) -> String {
    let is_bare = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_bare && !name.is_empty() { name.into() } else { string(name) }
}

pub fn name_of<T: PartialEq>(names: &[(&'static str, T)], wanted: T) -> &'static str {
    names.iter().find(|(_, value)| *value == wanted).map_or("", |(name, _)| name)
}

pub struct Table<'a> {
    /// Where its name stands.
    pub at: Place,
    /// In the order of the file.
    values: Vec<Value<'a>>,
}

#[derive(Clone)]
pub struct Value<'a> {
    pub key: &'a str,
    /// Set for one of a channel set, and for all within it.
    pub member: Option<Member>,
    pub key_at: Place,
    pub at: Place,
    value: &'a DeValue<'a>,
    file: &'a str,
}

impl<'a> Table<'a> {
    pub fn root(document: &'a Spanned<DeTable<'a>>, file: &'a str) -> Self {
        Self::new(document.get_ref(), 0..0, file, None)
    }

    pub fn empty(at: &Place) -> Self {
        Self { at: at.clone(), values: Vec::new() }
    }

    fn new(table: &'a DeTable<'a>, at: Place, file: &'a str, member: Option<Member>) -> Self {
        let mut values: Vec<Value> = (table.iter())
            .map(|(key, value)| Value {
                key: key.get_ref(),
                member,
                key_at: key.span(),
                at: value.span(),
                value: value.get_ref(),
                file,
            })
            .collect();
        values.order_by_key(|value| value.key_at.start);
        Self { at, values }
    }

    pub fn values(&self) -> &[Value<'a>] {
        &self.values
    }

    /// The values, with each whose key is a channel set once for each member. A member that also has
    /// a key of its own is that one, in its place in the set.
    pub fn members(&self) -> Result<Vec<Value<'a>>> {
        let (mut all, mut covered) = (Vec::new(), HashSet::new());
        let by_key: HashMap<&str, &Value> = self.values.iter().map(|value| (value.key, value)).collect();
        for value in &self.values {
            let Some(members) = sets::members(value.key, &value.key_at)? else {
                all.push((value.clone(), false));
                continue;
            };
            for member in members {
                let name = member.of(value.key);
                let of_set = Value { member: Some(member), ..value.clone() };
                let meant = by_key.get(&name[..]).map_or(of_set, |&by_key| by_key.clone());
                all.push((meant, true));
                if !covered.insert(name.clone()) {
                    return Err(twice(&name, &value.key_at));
                }
                if all.len() > sets::MOST_IN_A_TABLE {
                    return Err(error!(&value.key_at, "the sets here have too many members together")
                        .fix("share them among several tables"));
                }
            }
            super::limits::check_columns(&value.key_at, all.len())?;
        }
        all.retain(|(value, is_in_set)| *is_in_set || !covered.contains(value.key));
        Ok(all.into_iter().map(|(value, _)| value).collect())
    }

    pub fn get(&self, key: &str) -> Option<&Value<'a>> {
        self.values.iter().find(|value| value.key == key)
    }

    /// Refuses any key but the `known`.
    pub fn only(&self, known: &[&str]) -> Result<()> {
        let unknown = self.values.iter().find(|value| !known.contains(&value.key));
        let Some(Value { key, key_at, .. }) = unknown else { return Ok(()) };
        Err(error!(key_at, "unknown key `{key}`").suggest(key, "the keys here", known.iter().copied()))
    }

    /// Refuses those of `keys` that are there, because of `reason`.
    pub fn refuse(&self, keys: &[&str], reason: &str) -> Result<()> {
        let refused = self.values.iter().find(|value| keys.contains(&value.key));
        let Some(Value { key, key_at, .. }) = refused else { return Ok(()) };
        Err(error!(key_at, "`{key}` does not apply to {reason}").fix("remove it"))
    }

    /// `example` is a value for the key, as a plan would write it.
    pub fn require(&self, key: &str, example: &str) -> Result<&Value<'a>> {
        self.get(key).ok_or_else(|| {
            error!(&self.at, "`{key}` is missing here").fix(format!("add it, such as {key} = {example}"))
        })
    }

    pub fn optional<T>(&self, key: &str, read: impl FnOnce(&Value<'a>) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    pub fn choice<T: Copy>(&self, key: &str, names: &[(&'static str, T)]) -> Result<Option<T>> {
        self.optional(key, |value| value.choice(names))
    }

    /// The same, with the place of the value.
    pub fn located<T>(&self, key: &str, read: impl FnOnce(&Value<'a>) -> Result<T>) -> Result<Option<At<T>>> {
        self.optional(key, |value| Ok(At { value: read(value)?, at: value.at.clone() }))
    }

    /// The table under `key`, or an empty one.
    pub fn table(&self, key: &str) -> Result<Table<'a>> {
        Ok(self.optional(key, Value::table)?.unwrap_or_else(|| Table::empty(&self.at)))
    }

    pub fn span_or_zero(&self, key: &str) -> Result<Span> {
        self.optional(key, Value::span).map(Option::unwrap_or_default)
    }

    /// A key that may stand in this table, or beside it in the `outer`.
    pub fn or_beside<'t>(&'t self, outer: &'t Self, key: &str) -> Result<Option<&'t Value<'a>>> {
        match (self.get(key), outer.get(key)) {
            (Some(_), Some(second)) => {
                Err(error!(&second.key_at, "`{key}` is given twice").fix("remove one"))
            }
            (first, second) => Ok(first.or(second)),
        }
    }
}

/// For a name that a channel set has too.
pub fn twice(name: &str, at: &Place) -> Diagnostic {
    error!(at, "`{name}` is there twice").fix("rename it, or narrow the set that has it too")
}
