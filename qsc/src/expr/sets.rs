//! `{i}` in an expression: the numbers of the channel set that it names.

use super::bind::Binder;
use super::{octaves, parse};
use crate::diagnostic::{Diagnostic, Place, Result, error};
use crate::plan::{Entry, NUMBER, Name, Sql};

/// The functions that take a whole set as their arguments.
const FOLDS: [&str; 3] = ["greatest", "least", "coalesce"];

fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Each name in `text` with its bytes, and every other character that is outside quotes.
pub(super) fn words(text: &str) -> Vec<(Place, &str)> {
    let (mut words, mut at) = (Vec::new(), 0);
    while let Some(first) = text[at..].chars().next() {
        let (rest, mut length) = (&text[at..], 0);
        if let '\'' | '"' = first {
            let inside = rest[1..].split(first).next().unwrap_or_default();
            length = rest.len().min(inside.len() + 2);
            words.extend((first == '"').then_some((at..at + length, inside)));
        } else {
            while let Some(next) =
                rest[length..].chars().next().filter(|&c| is_plain(c) || rest[length..].starts_with(NUMBER))
            {
                length += if next == '{' { NUMBER.len() } else { next.len_utf8() };
            }
            length = length.max(first.len_utf8());
            words.extend((!first.is_whitespace()).then_some((at..at + length, &rest[..length])));
        }
        at += length;
    }
    words
}

/// The digits that `{i}` in `pattern` has to be for it to spell `name`.
fn number_in<'n>(pattern: &str, name: &'n str) -> Option<&'n str> {
    let before = pattern.find(NUMBER)?;
    let digits = name.get(before..)?.bytes().take_while(u8::is_ascii_digit).count();
    let bands = octaves::FRACTIONAL.into_iter().filter(|band| name[before..].starts_with(band));
    let mut candidates = (1..=digits).map(|length| &name[before..before + length]).chain(bands);
    candidates.find(|number| pattern.replace(NUMBER, number).eq_ignore_ascii_case(name))
}

/// `text` for the member `number`. A name with the point of a band in it gets quotes.
fn fill(text: &str, number: &str) -> String {
    let mut text = text.to_owned();
    if number.contains('.') {
        let is_bare =
            |(at, word): &(Place, &str)| at.len() == word.len() && *word != NUMBER && word.contains(NUMBER);
        let names: Vec<Place> = words(&text).into_iter().filter(is_bare).map(|(at, _)| at).collect();
        for at in names.into_iter().rev() {
            text.insert(at.end, '"');
            text.insert(at.start, '"');
        }
    }
    text.replace(NUMBER, number)
}

impl Binder<'_> {
    /// Those of the first of `patterns` that names a set: all columns, or else parameters, whose names it fits.
    fn numbers_of(&self, patterns: &[&str], at: &Place) -> Result<Vec<String>> {
        let columns = self.input.schema.0.iter().chain(&self.entries.0);
        let columns = columns
            .flat_map(|column| [&column.name].into_iter().chain(column.aliases.iter().map(|alias| &alias.1)));
        let columns = columns.chain(self.recalls.iter().map(|(name, _)| name));
        for names in
            [columns.collect::<Vec<_>>(), self.globals.params.iter().map(|param| &param.name.value).collect()]
        {
            for pattern in patterns {
                let mut seen = std::collections::HashSet::new();
                let numbers = names.iter().filter_map(|name| number_in(pattern, name));
                let numbers: Vec<String> =
                    numbers.filter(|&number| seen.insert(number)).map(Into::into).collect();
                if !numbers.is_empty() {
                    return Ok(numbers);
                }
            }
        }
        let message = match patterns.first() {
            Some(pattern) => format!("`{}` has no channel set `{pattern}`", self.input.name),
            None => {
                format!("`{NUMBER}` ranges over the set that the expression names, and this one names none")
            }
        };
        Err(Diagnostic::error(at, message)
            .fix("with columns \"gauge{0..7}\", write \"rms{i}\" = \"rms(gauge{i})\""))
    }

    fn numbers_in(&self, text: &str, at: &Place) -> Result<Vec<String>> {
        let words = words(text).into_iter().map(|(_, word)| word);
        let thirds = words.clone().find_map(octaves::thirds).filter(|_| text.contains(NUMBER));
        let patterns: Vec<&str> = words.filter(|&word| word != NUMBER && word.contains(NUMBER)).collect();
        let bands = thirds.map_or(Vec::new(), |thirds| octaves::audible(thirds, self.input.rate.hertz()));
        if patterns.is_empty() && !bands.is_empty() {
            return Ok(bands);
        }
        self.numbers_of(&patterns, at)
    }

    /// The names that an item of a list stands for.
    pub fn names(&self, name: &Name) -> Result<Vec<Name>> {
        if !name.value.contains(NUMBER) {
            return Ok(vec![name.clone()]);
        }
        let unqualified = name.value.split_once('.').map_or(&name.value[..], |(_, bare)| bare);
        let numbers = self.numbers_of(&[&name.value, unqualified], &name.at)?;
        let member =
            |number: &String| Name { value: name.value.replace(NUMBER, number), at: name.at.clone() };
        Ok(numbers.iter().map(member).collect())
    }

    /// What `{i}` can be in `entry`. `None` stands for an entry that is no set.
    pub(super) fn numbers_for(&self, entry: &Entry) -> Result<Vec<Option<String>>> {
        if !entry.name.value.contains(NUMBER) {
            return Ok(vec![entry.number.clone()]);
        }
        let initial = entry.recurrence.as_ref().map_or("", |recurrence| &recurrence.initial.text);
        let numbers = self.numbers_in(&format!("{}\n{initial}", entry.sql.text), &entry.sql.at)?;
        Ok(numbers.into_iter().map(Some).collect())
    }

    /// `sql` for the member `number` of a set. A fold of one argument has that repeated for its whole set.
    pub(super) fn filled(&self, sql: &Sql, number: Option<&str>) -> Result<Sql> {
        let mut sql = sql.clone();
        while let Some(bytes) = folded_set(&sql.text) {
            let argument = &sql.text[bytes.clone()];
            let numbers = self.numbers_in(argument, &sql.at)?;
            if sql.text.len() + argument.len() * numbers.len() > 1 << 20 {
                return Err(parse::too_large(&sql.at));
            }
            let all: Vec<String> = numbers.iter().map(|number| fill(argument, number)).collect();
            let text = [&sql.text[..bytes.start], &all.join(","), &sql.text[bytes.end..]].concat();
            sql = Sql::implied(text, &sql.at);
        }
        if let Some(number) = number {
            let is_set = sql.text.contains(NUMBER);
            return Ok(if is_set { Sql::implied(fill(&sql.text, number), &sql.at) } else { sql });
        }
        let sets = words(&sql.text).into_iter().map(|(_, word)| word).filter(|word| word.contains(NUMBER));
        let Some(set) = sets.max_by_key(|word| word.len()) else { return Ok(sql) };
        let mut error = error!(&sql.at, "`{NUMBER}` has nothing to range over here");
        if self.is_in_entry {
            error = error.fix("for a column for each channel, put {i} in the entry's name too");
        }
        Err(error.fix(format!(
            "for one value of all channels, write greatest({set}) or least({set}), with one argument"
        )))
    }
}

/// The bytes of the innermost argument that has `{i}`, and is the only one of a fold.
fn folded_set(text: &str) -> Option<Place> {
    // For each open bracket that may still be such a fold: where its argument begins.
    let (mut open, mut before, mut latest): (Vec<Option<usize>>, _, _) = (Vec::new(), "", None);
    for (at, word) in words(text) {
        match if at.len() == word.len() { word } else { "" } {
            "(" | "[" => {
                open.push(FOLDS.iter().any(|fold| fold.eq_ignore_ascii_case(before)).then_some(at.end))
            }
            "," => open.last_mut().into_iter().for_each(|fold| *fold = None),
            ")" | "]" => match open.pop().flatten() {
                Some(start) if latest >= Some(start) => return Some(start..at.start),
                _ => {}
            },
            _ if word.contains(NUMBER) => latest = Some(at.start),
            _ => {}
        }
        before = word;
    }
    None
}
