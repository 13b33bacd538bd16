//! `{i}` in an expression: the numbers of the channel set that it names.

use super::bind::Binder;
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::plan::{Entry, NUMBER, Name, Recurrence, Sql};

/// The functions that take a whole set as their arguments.
const FOLDS: [&str; 3] = ["greatest", "least", "coalesce"];

fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Each name in `text` with its bytes, and every other character that is outside quotes.
fn words(text: &str) -> Vec<(Place, &str)> {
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
    let mut candidates = (1..=digits).map(|length| &name[before..before + length]);
    candidates.find(|number| pattern.replace(NUMBER, number).eq_ignore_ascii_case(name))
}

impl Binder<'_> {
    /// Those of the first of `patterns` that names a set: of columns, else of parameters. Columns
    /// that were numbered one by one make a set too, where no declared one fits.
    fn numbers_of(&self, patterns: &[&str], at: &Place) -> Result<Vec<String>> {
        let columns = self.input.schema.0.iter().chain(&self.entries.0).flat_map(|column| {
            let names = [&column.name].into_iter().chain(column.aliases.iter().map(|alias| &alias.1));
            names.map(|name| (name.as_str(), column.is_member))
        });
        let params = self.globals.params.iter().map(|param| (param.name.value.as_str(), param.is_member));
        for names in [columns.collect::<Vec<_>>(), params.collect()] {
            for (pattern, is_declared) in
                patterns.iter().flat_map(|pattern| [(pattern, true), (pattern, false)])
            {
                let (mut seen, fitting) =
                    (std::collections::HashSet::new(), names.iter().filter(|name| name.1 == is_declared));
                let numbers = fitting
                    .filter_map(|name| number_in(pattern, name.0))
                    .filter(|&number| seen.insert(number));
                if let numbers @ [_, ..] = &numbers.map(String::from).collect::<Vec<_>>()[..] {
                    return Ok(numbers.into());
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
        let patterns: Vec<&str> = words(text)
            .into_iter()
            .map(|(_, word)| word)
            .filter(|&word| word != NUMBER && word.contains(NUMBER))
            .collect();
        self.numbers_of(&patterns, at)
    }

    /// The names that an item of a list stands for.
    pub fn names(&self, name: &Name) -> Result<Vec<Name>> {
        if !name.value.contains(NUMBER) {
            return Ok(vec![name.clone()]);
        }
        let unqualified = name.value.split_once('.').map_or(&name.value[..], |(_, own)| own);
        let numbers = self.numbers_of(&[&name.value, unqualified], &name.at)?;
        Ok(numbers
            .iter()
            .map(|number| Name { value: name.value.replace(NUMBER, number), at: name.at.clone() })
            .collect())
    }

    /// The entries that `entry` stands for.
    pub fn members(&self, entry: &Entry) -> Result<Vec<Entry>> {
        if !entry.name.value.contains(NUMBER) {
            return Ok(vec![entry.clone()]);
        }
        let member = |number: &String| Entry {
            name: Name { value: entry.name.value.replace(NUMBER, number), at: entry.name.at.clone() },
            sql: entry.sql.filled(number),
            recurrence: entry
                .recurrence
                .as_ref()
                .map(|own| Recurrence { initial: own.initial.filled(number), ..*own }),
            is_member: true,
        };
        Ok(self.numbers_in(&entry.sql.text, &entry.sql.at)?.iter().map(member).collect())
    }

    /// `sql` with each argument of a fold that has `{i}` repeated for the whole set. The innermost fold takes it.
    pub(super) fn unfolded(&self, sql: &Sql) -> Result<Sql> {
        let mut sql = sql.clone();
        while sql.text.contains(NUMBER) && sql.text.len() < 1 << 20 {
            // For each open bracket, where the current argument began if it is a fold's.
            let (mut open, mut depth, mut before): (Vec<Option<usize>>, _, _) = (Vec::new(), None, "");
            let argument = words(&sql.text).into_iter().find_map(|(at, word)| {
                let is_quoted = at.len() != word.len();
                match if is_quoted && !word.contains(NUMBER) { "" } else { word } {
                    "," | ")" | "]" if depth == Some(open.len()) => {
                        return Some(Some((*open.last()?)?..at.start));
                    }
                    "," => open.last_mut().into_iter().flatten().for_each(|start| *start = at.end),
                    "(" | "[" => open
                        .push(FOLDS.iter().any(|fold| fold.eq_ignore_ascii_case(before)).then_some(at.end)),
                    ")" | "]" => _ = open.pop(),
                    _ if word.contains(NUMBER) => {
                        depth = depth.or(Some(
                            open.iter().rposition(Option::is_some).map_or(usize::MAX, |fold| fold + 1),
                        ))
                    }
                    _ => {}
                }
                before = word;
                None
            });
            let Some(bytes) = argument.flatten() else {
                let error = Diagnostic::error(&sql.at, format!("`{NUMBER}` has nothing to range over here"))
                    .fix("for a column for each channel, put {i} in the entry's name too")
                    .fix("for one value of all channels, write greatest(gauge{i}) or least(gauge{i})");
                return if depth.is_some() { Err(error) } else { Ok(sql) };
            };
            let numbers = self.numbers_in(&sql.text[bytes.clone()], &sql.at)?;
            let all: Vec<String> =
                numbers.iter().map(|number| sql.text[bytes.clone()].replace(NUMBER, number)).collect();
            sql = Sql::implied(
                [&sql.text[..bytes.start], &all.join(","), &sql.text[bytes.end..]].concat(),
                &sql.at,
            );
        }
        Ok(sql)
    }
}
