//! Reads TOML values by what they have to be, with errors that point at them.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Name;
use super::sets::{self, Member, NUMBER};
use crate::diagnostic::{At, Diagnostic, Place, Result};
use crate::units::{self, Bytes, Fraction, Rate, Span};

pub fn document(text: &str) -> Result<Spanned<DeTable<'_>>> {
    DeTable::parse(text).map_err(|error| {
        let start = error.span().map_or(0, |span| span.start);
        let line = text.get(..start).and_then(|before| before.rfind('\n')).map_or(0, |end| end + 1);
        let is_pasted = text[line..]
            .chars()
            .take_while(|&c| c != '\n')
            .any(|c| "\u{a0}\u{202f}\u{200b}“”„‘’".contains(c));
        let fix = match error.message() {
            _ if is_pasted => {
                "this line has a no-break space or curly quotes, as pasted text does; retype them"
            }
            message if message.contains("duplicate") => "give each key and each [table] once",
            message if message.contains("escape") => "put a path or text with backslashes in 'single quotes'",
            _ => "write key = value, with text and quantities in quotes: rate = \"10 kHz\"",
        };
        Diagnostic::error(&error.span().unwrap_or(0..0), format!("invalid TOML: {}", error.message()))
            .fix(fix)
    })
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

/// The text of an expression.
#[derive(Clone, Debug)]
pub struct Sql {
    pub text: String,
    pub at: Place,
    /// Where the text starts in the file, if it stands there without escapes.
    verbatim: Option<usize>,
}

impl Sql {
    /// One that the plan does not spell, but implies `at` this place.
    pub fn implied(text: String, at: &Place) -> Self {
        Self { text, at: at.clone(), verbatim: None }
    }

    /// With `number` for each `{i}`.
    pub fn filled(&self, number: &str) -> Self {
        if self.text.contains(NUMBER) {
            Self::implied(self.text.replace(NUMBER, number), &self.at)
        } else {
            self.clone()
        }
    }

    /// The place in the plan of some bytes of the text.
    pub fn place(&self, bytes: Place) -> Place {
        self.verbatim.map_or(self.at.clone(), |start| start + bytes.start..start + bytes.end)
    }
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
        values.sort_by_key(|value| value.key_at.start);
        Self { at, values }
    }

    pub fn values(&self) -> &[Value<'a>] {
        &self.values
    }

    /// The values, with each whose key is a channel set once for each member. A member that also has
    /// a key of its own is that one, in its place in the set.
    pub fn members(&self) -> Result<Vec<Value<'a>>> {
        let (mut all, mut covered) = (Vec::new(), HashSet::new());
        let own: HashMap<&str, &Value> = self.values.iter().map(|value| (value.key, value)).collect();
        for value in &self.values {
            let Some(members) = sets::members(value.key, &value.key_at)? else {
                all.push((value.clone(), false));
                continue;
            };
            for member in members {
                let name = member.of(value.key);
                let meant = own
                    .get(&name[..])
                    .map_or(Value { member: Some(member), ..value.clone() }, |&own| own.clone());
                all.push((meant, true));
                if !covered.insert(name.clone()) {
                    return Err(twice(&name, &value.key_at));
                }
                if all.len() > sets::MOST_IN_A_TABLE {
                    return Err(Diagnostic::error(
                        &value.key_at,
                        "the sets here have too many members together",
                    )
                    .fix("share them among several tables"));
                }
            }
            super::limits::check_columns(&value.key_at, all.len())?;
        }
        Ok(all
            .into_iter()
            .filter(|(value, is_in_set)| *is_in_set || !covered.contains(value.key))
            .map(|(value, _)| value)
            .collect())
    }

    pub fn get(&self, key: &str) -> Option<&Value<'a>> {
        self.values.iter().find(|value| value.key == key)
    }

    /// Refuses any key but the `known`. The format sets the `reserved` aside for features that
    /// this compiler lacks.
    pub fn only(&self, known: &[&str], reserved: &[&str]) -> Result<()> {
        match self.values.iter().find(|value| !known.contains(&value.key)) {
            None => Ok(()),
            Some(Value { key, key_at, .. }) if reserved.contains(key) => Err(unavailable(key_at, key)),
            Some(Value { key, key_at, .. }) => Err(Diagnostic::error(key_at, format!("unknown key `{key}`"))
                .suggest(key, "the keys here", known.iter().copied())),
        }
    }

    /// Refuses those of `keys` that are there, because of `reason`.
    pub fn refuse(&self, keys: &[&str], reason: &str) -> Result<()> {
        match self.values.iter().find(|value| keys.contains(&value.key)) {
            Some(Value { key, key_at, .. }) => {
                Err(Diagnostic::error(key_at, format!("`{key}` does not apply to {reason}")).fix("remove it"))
            }
            None => Ok(()),
        }
    }

    /// `example` is a value for the key, as a plan would write it.
    pub fn require(&self, key: &str, example: &str) -> Result<&Value<'a>> {
        self.get(key).ok_or_else(|| {
            Diagnostic::error(&self.at, format!("`{key}` is missing here"))
                .fix(format!("add it, such as {key} = {example}"))
        })
    }

    pub fn optional<T>(&self, key: &str, read: impl FnOnce(&Value<'a>) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// The same, with the place of the value.
    pub fn located<T>(&self, key: &str, read: impl FnOnce(&Value<'a>) -> Result<T>) -> Result<Option<At<T>>> {
        self.optional(key, |value| Ok(At { value: read(value)?, at: value.at.clone() }))
    }

    /// The table under `key`, or an empty one.
    pub fn table(&self, key: &str) -> Result<Table<'a>> {
        Ok(self.optional(key, Value::table)?.unwrap_or_else(|| Table::empty(&self.at)))
    }
}

pub fn unavailable(at: &Place, what: &str) -> Diagnostic {
    Diagnostic::error(at, format!("`{what}` is not available in this version of qsc"))
        .fix("the plan reference, docs/plans.md, lists what is")
}

/// For a name that a channel set has too.
pub fn twice(name: &str, at: &Place) -> Diagnostic {
    Diagnostic::error(at, format!("`{name}` is there twice"))
        .fix("rename it, or narrow the set that has it too")
}

impl<'a> Value<'a> {
    /// An error for a value that is not `what`.
    pub fn expected(&self, what: &str) -> Diagnostic {
        Diagnostic::error(&self.at, format!("`{}` has to be {what}", self.key))
    }

    /// The key, as the name of something.
    pub fn name(&self) -> Result<Name> {
        if self.key.is_empty() {
            return Err(Diagnostic::error(&self.key_at, "a name cannot be empty").fix("give it one"));
        }
        Ok(At {
            value: self.member.map_or(self.key.into(), |member| member.of(self.key)),
            at: self.key_at.clone(),
        })
    }

    pub fn is_table(&self) -> bool {
        self.value.is_table()
    }

    pub fn table(&self) -> Result<Table<'a>> {
        let table = self.value.as_table();
        let fix = || self.expected("a table").fix(format!("write {} = {{ key = value, … }}", self.key));
        Ok(Table::new(table.ok_or_else(fix)?, self.key_at.clone(), self.file, self.member))
    }

    pub fn as_text(&self) -> Option<&'a str> {
        self.value.as_str()
    }

    pub fn text(&self) -> Result<&'a str> {
        let fix = || self.expected("text").fix(format!("write {} = \"…\", in quotes", self.key));
        self.as_text().ok_or_else(fix)
    }

    /// Text in which `{i}` is the number of its member of a set.
    pub fn filled_text(&self) -> Result<String> {
        self.text().map(|text| self.member.map_or(text.into(), |member| member.fill(text)))
    }

    /// The number of a channel or a cell. The members of a set count on from it, or have their own for `"{i}"`.
    pub fn position(&self) -> Result<u64> {
        let position = match self.member {
            Some(member) if self.as_text() == Some(NUMBER) => member.number,
            member => self.count(0..=65_535)? + member.map_or(0, |member| member.place),
        };
        (position <= 65_535)
            .then_some(position)
            .ok_or_else(|| self.expected("at most 65535 for every channel").fix("lower it"))
    }

    /// Text that refers to something by its name.
    pub fn reference(&self) -> Result<Name> {
        Ok(At { value: self.text()?.into(), at: self.at.clone() })
    }

    /// The items of a list, each under the list's key.
    pub fn items(&self) -> Option<Vec<Value<'a>>> {
        let item = |item: &'a Spanned<DeValue<'a>>| Value {
            key_at: self.key_at.clone(),
            at: item.span(),
            value: item.get_ref(),
            ..*self
        };
        Some(self.value.as_array()?.iter().map(item).collect())
    }

    /// A list of `what`.
    pub fn list<T>(&self, what: &str, read: impl Fn(&Value<'a>) -> Result<T>) -> Result<Vec<T>> {
        let fix = || self.expected(&format!("a list of {what}")).fix(format!("write {} = […]", self.key));
        self.items().ok_or_else(fix)?.iter().map(read).collect()
    }

    pub fn references(&self) -> Result<Vec<Name>> {
        let fix = || self.expected("a list of names").fix(format!("write {} = [\"a\", \"b\"]", self.key));
        self.items().ok_or_else(fix)?.iter().map(Value::reference).collect()
    }

    pub fn path(&self) -> Result<String> {
        let path = self.text()?;
        if path.is_empty() || path.contains('\0') {
            return Err(self.expected("a file's name").fix("write \"-\" for stdin or stdout"));
        }
        if path.contains(['\u{8}', '\t', '\n', '\u{c}', '\r']) {
            let error =
                Diagnostic::error(&self.at, "a backslash here makes a control character, as in \\t or \\n");
            return Err(error.fix("separate folders with /"));
        }
        Ok(path.into())
    }

    pub fn sql(&self) -> Result<Sql> {
        let text = self.text()?;
        let quoted = self.file.get(self.at.start + 1..self.at.end);
        let verbatim = quoted.and_then(|quoted| quoted.find(text)).map(|start| self.at.start + 1 + start);
        let sql = Sql { text: text.into(), at: self.at.clone(), verbatim };
        Ok(self.member.map_or(sql.clone(), |member| sql.filled(&member.to_string())))
    }

    /// The same, but a number or a boolean needs no quotes.
    pub fn sql_or_constant(&self) -> Result<Sql> {
        let whole = self
            .as_integer()
            .map(|whole| whole.to_string())
            .or(self.flag().ok().map(|flag| flag.to_string()));
        whole
            .or(self.real().ok().map(|real| format!("{real:e}")))
            .map_or_else(|| self.sql(), |text| Ok(Sql::implied(text, &self.at)))
    }

    /// If it is written as an integer.
    pub fn as_integer(&self) -> Option<i64> {
        self.exact().filter(|_| self.value.is_integer())?.to_integer().try_into().ok()
    }

    pub fn flag(&self) -> Result<bool> {
        self.value.as_bool().ok_or_else(|| self.expected("true or false").fix("write it without quotes"))
    }

    pub fn choice<T: Copy>(&self, names: &[(&'static str, T)]) -> Result<T> {
        let text = self.text()?;
        names.iter().find(|(name, _)| *name == text).map(|&(_, value)| value).ok_or_else(|| {
            Diagnostic::error(&self.at, format!("`{text}` is no choice for `{}`", self.key)).suggest(
                text,
                "the choices",
                names.iter().map(|(name, _)| *name),
            )
        })
    }

    fn exact(&self) -> Option<Fraction> {
        match self.value {
            DeValue::Integer(whole) => {
                i128::from_str_radix(whole.as_str(), whole.radix()).ok().map(Into::into)
            }
            DeValue::Float(float) => units::decimal(float.as_str()),
            _ => None,
        }
    }

    pub fn count(&self, range: RangeInclusive<u64>) -> Result<u64> {
        let whole =
            self.exact().filter(Fraction::is_integer).and_then(|whole| whole.to_integer().try_into().ok());
        whole.filter(|whole| range.contains(whole)).ok_or_else(|| {
            let fix = format!("write one from {} to {}, without quotes", range.start(), range.end());
            self.expected("a whole number").fix(fix)
        })
    }

    /// A number from 0 to `most`, with at most 18 decimals.
    pub fn number(&self, most: i128) -> Result<Fraction> {
        let fits = |number: &Fraction| (0.into()..=most.into()).contains(number) && *number.denom() < 1 << 60;
        let fix = || self.expected("a number").fix(format!("write one from 0 to {most}, without quotes"));
        self.exact().filter(fits).ok_or_else(fix)
    }

    /// Any finite number.
    pub fn real(&self) -> Result<f64> {
        let real = match self.value {
            DeValue::Float(float) => float.as_str().parse().ok(),
            _ => self.exact().map(units::to_f64),
        };
        real.filter(|real: &f64| real.is_finite())
            .ok_or_else(|| self.expected("a number").fix("write it without quotes"))
    }

    fn quantity<T>(&self, what: &str, parse: fn(&str) -> std::result::Result<T, String>) -> Result<T> {
        parse(self.as_text().unwrap_or_default())
            .map_err(|fix| self.expected(&format!("a valid {what}, with its unit")).fix(fix))
    }

    pub fn rate(&self) -> Result<Rate> {
        self.quantity("rate", units::rate)
    }

    pub fn bytes(&self) -> Result<Bytes> {
        self.quantity("size", units::bytes)
    }

    pub fn signed_span(&self) -> Result<Span> {
        // Zero is the same in every unit.
        if self.exact().or_else(|| units::decimal(self.as_text()?)) == Some(0.into()) {
            return Ok(Span::ZERO);
        }
        self.quantity("time", units::span)
    }

    pub fn span(&self) -> Result<Span> {
        let span = Some(self.signed_span()?).filter(|&span| span >= Span::ZERO);
        span.ok_or_else(|| self.expected("zero or more").fix("remove the sign"))
    }

    pub fn positive_span(&self) -> Result<Span> {
        let span = Some(self.span()?).filter(|&span| span > Span::ZERO);
        span.ok_or_else(|| self.expected("longer than zero").fix("write a time such as \"100 ms\""))
    }

    /// Nanoseconds since 1970 of a date or a date-time, in quotes or not. Without a zone it is UTC.
    pub fn instant(&self) -> Option<i128> {
        let quoted = self.as_text().and_then(|text| DeValue::parse(text).ok());
        let instant = quoted.as_ref().map_or(self.value, Spanned::get_ref).as_datetime()?;
        let date = instant.date?;
        // Years that begin in March end with their leap day.
        let (year, month) =
            (i128::from(date.year) - i128::from(date.month < 3), (i128::from(date.month) + 9) % 12);
        let days = 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 - 719_469;
        let mut minutes = 1440 * (days + i128::from(date.day));
        if let Some(toml::value::Offset::Custom { minutes: ahead }) = instant.offset {
            minutes -= i128::from(ahead);
        }
        let nanos = instant.time.map_or(0, |time| {
            let seconds = 3600 * i128::from(time.hour) + 60 * i128::from(time.minute);
            (seconds + i128::from(time.second.unwrap_or(0))) * 1_000_000_000
                + i128::from(time.nanosecond.unwrap_or(0))
        });
        Some(minutes * 60_000_000_000 + nanos)
    }
}
