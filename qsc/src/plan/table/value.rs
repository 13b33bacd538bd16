//! One value, read as what its key needs.

use std::ops::RangeInclusive;

use toml::Spanned;
use toml::de::DeValue;

use super::{Sql, Table, Value};
use crate::diagnostic::{At, Diagnostic, Result, error};
use crate::plan::{NUMBER, Name};
use crate::units::{self, Bytes, Fraction, Rate, Span};

impl<'a> Value<'a> {
    /// An error for a value that is not `what`.
    pub fn expected(&self, what: &str) -> Diagnostic {
        error!(&self.at, "`{}` has to be {what}", self.key)
    }

    /// The key, as the name of something.
    pub fn name(&self) -> Result<Name> {
        if self.key.is_empty() {
            return Err(error!(&self.key_at, "a name cannot be empty").fix("give it one"));
        }
        let value = self.member.map_or(self.key.into(), |member| member.of(self.key));
        Ok(At { value, at: self.key_at.clone() })
    }

    pub fn is_table(&self) -> bool {
        self.value.is_table()
    }

    pub fn table(&self) -> Result<Table<'a>> {
        let table = self.value.as_table();
        let fix = || self.expected("a table").fix(format!("write {} = {{ key = value, … }}", self.key));
        Ok(Table::new(table.ok_or_else(fix)?, self.key_at.clone(), self.file, self.member))
    }

    /// The same for an item of a list, which has no key of its own to point at.
    pub fn item_table(&self) -> Result<Table<'a>> {
        let fix =
            || self.expected("a list of tables").fix(format!("write {} = [{{ key = value, … }}]", self.key));
        Ok(Table::new(self.value.as_table().ok_or_else(fix)?, self.at.clone(), self.file, self.member))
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
        let too_high = || self.expected("at most 65535 for every channel").fix("lower it");
        (position <= 65_535).then_some(position).ok_or_else(too_high)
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
            let error = error!(&self.at, "a backslash here makes a control character, as in \\t or \\n");
            return Err(error.fix("separate folders with /"));
        }
        Ok(path.into())
    }

    pub fn sql(&self) -> Result<Sql> {
        let sql = Sql::written(self.text()?, &self.at, self.file);
        Ok(self.member.map_or(sql.clone(), |member| sql.filled(&member.to_string())))
    }

    /// The same, but a number or a boolean needs no quotes.
    pub fn sql_or_constant(&self) -> Result<Sql> {
        let whole = self.as_integer().map(|whole| whole.to_string());
        let flag = self.flag().ok().map(|flag| flag.to_string());
        let real = self.real().ok().map(|real| format!("{real:e}"));
        whole.or(flag).or(real).map_or_else(|| self.sql(), |text| Ok(Sql::implied(text, &self.at)))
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
            let error = error!(&self.at, "`{text}` is no choice for `{}`", self.key);
            error.suggest(text, "the choices", names.iter().map(|(name, _)| *name))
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
        let year = i128::from(date.year) - i128::from(date.month < 3);
        let month = (i128::from(date.month) + 9) % 12;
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
