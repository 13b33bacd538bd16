//! Binds the entries of an operator in order, each with those before it in scope.

use super::bind::{Binder, Context};
use super::sets::words;
use super::{Column, Expr, Kind, Schema, Stateful};
use crate::diagnostic::{Diagnostic, Place, Result, error};
use crate::plan::table::twice;
use crate::plan::{Class, Entry, NUMBER, Recurrence, Type};

/// The name of an entry for its member `number`.
fn name_of(entry: &Entry, number: Option<&str>) -> String {
    number.map_or(entry.name.value.clone(), |number| entry.name.value.replace(NUMBER, number))
}

/// `name` as an expression has to spell it.
fn quoted(name: &str) -> String {
    let is_plain =
        name.chars().all(|c| c.is_alphanumeric() || c == '_') && !name.starts_with(char::is_numeric);
    if is_plain { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

/// Of a value of the type `found`, in a recurrence of the type `ty`.
fn misfit(at: &Place, found: Type, ty: Type) -> Diagnostic {
    let error = error!(at, "this is {found}, but its recurrence is {ty}");
    let (kind, example) = match (found, ty) {
        (Type::Text(_), Type::Text(_)) => {
            return error.fix(format!("give the recurrence type = \"{found}\""));
        }
        (Type::Text(_), _) => ("texts", "\"'idle'\""),
        (_, Type::Text(_)) if found == Type::Bool => ("booleans", "false"),
        _ => ("numbers", "0"),
    };
    error.fix(format!("make both `initial` and `next` {kind}, as in initial = {example}, and give no `type`"))
}

impl Binder<'_> {
    /// Makes the name of a recurrence stand for its previous value, until its entry is bound.
    /// Returns its slot.
    fn declare(&mut self, entry: &Entry, recurrence: &Recurrence, number: Option<&str>) -> Result<usize> {
        let (name, at) = (name_of(entry, number), &entry.name.at);
        if let Some(slot) = self.recalls.iter().position(|(other, _)| *other == name) {
            return Ok(slot);
        }
        if self.plant.is_none() && self.column(&name, at)?.is_some() {
            let message =
                format!("`{name}` is a column of the input, so it cannot stand for its own previous value");
            return Err(Diagnostic::error(at, message).fix("give the recurrence another name"));
        }
        let initial = self.filled(&recurrence.initial, number)?;
        let first = self.root(&initial).map_err(|mut error| match words(&initial.text)[..] {
            [(_, word)] if word == initial.text => {
                error.fixes.insert(0, format!("for a text, write initial = \"'{word}'\""));
                error
            }
            _ => error,
        })?;
        let ty = recurrence.ty.unwrap_or(match first.expr.ty {
            Type::Bool => Type::Bool,
            Type::Text(length) => Type::Text(length.max(self.longest_text(&entry.sql.text))),
            _ => Type::F64,
        });
        if !first.fits(ty) {
            return Err(misfit(&initial.at, first.expr.ty, ty));
        }
        self.recalls.push((name, Stateful::Recall(self.recalls.len()).of(vec![first.to(ty)], ty)));
        Ok(self.recalls.len() - 1)
    }

    /// The bytes of the longest text that `sql` spells or names.
    fn longest_text(&self, sql: &str) -> usize {
        let words = words(sql);
        let columns = self.input.schema.0.iter().chain(&self.entries.0);
        let named =
            columns.filter(|column| words.iter().any(|(_, word)| word.eq_ignore_ascii_case(&column.name)));
        let named = named.map(|column| if let Type::Text(length) = column.ty { length } else { 0 });
        let spelled = sql.split('\'').skip(1).step_by(2).map(str::len);
        named.chain(spelled).max().unwrap_or(0).min(Type::LONGEST_TEXT)
    }

    pub(super) fn warn_if_hidden(&mut self, column: usize, at: &Place) {
        if self.hidden.contains(&column) && self.warnings.iter().all(|warning| warning.at != *at) {
            let (input, name) = (self.input.name, &self.input.schema.0[column].name);
            let [plain, qualified] = [quoted(name), format!("{}.{}", quoted(input), quoted(name))];
            let message =
                format!("this is the column `{name}` of `{input}`, and not the entry `{name}` above");
            let warning = Diagnostic::warning(at, message)
                .fix(format!("if the column is meant, write `{qualified}`"))
                .fix(format!("if the entry is meant, give it another name, and write that for `{plain}`"));
            self.warnings.push(warning);
        }
    }

    /// Declares those of `later` that `entry` reads. That is as late as can be, so that their
    /// initial values can read the entries so far.
    fn declare_for(&mut self, entry: &Entry, later: &[Entry]) -> Result<()> {
        let recurrences = later.iter().filter_map(|other| Some((other, other.recurrence.as_ref()?)));
        for (other, recurrence) in recurrences {
            let number = other.number.clone().or(self.number.clone());
            let name = name_of(other, number.as_deref());
            let sql = self.filled(&entry.sql, self.number.as_deref())?;
            if words(&sql.text).iter().any(|(_, word)| word.eq_ignore_ascii_case(&name)) {
                self.declare(other, recurrence, number.as_deref())?;
            }
        }
        Ok(())
    }

    fn entry(&mut self, entry: &Entry, name: &str) -> Result<Expr> {
        let Some(recurrence) = &entry.recurrence else { return self.value(&entry.sql) };
        let slot = self.declare(entry, recurrence, self.number.clone().as_deref())?;
        let ty = self.recalls[slot].1.ty;
        let next = self.root(&entry.sql)?;
        if !next.fits(ty) {
            return Err(misfit(&entry.sql.at, next.expr.ty, ty));
        }
        let next = match ty.is_float() {
            true => Expr::call("settled", 3, vec![next.to(Type::F64)], Type::F64).cast(ty),
            false => next.to(ty),
        };
        Ok(Stateful::Recurrence { slot, name: name.into(), outlasts_gaps: recurrence.outlasts_gaps }
            .of(vec![next], ty))
    }

    /// `class` is that of an entry that reads no column.
    pub fn entries(&mut self, entries: &[Entry], class: Class) -> Result<(Vec<Expr>, Schema)> {
        let (mut exprs, mut names) = (Vec::new(), std::collections::HashSet::new());
        for (index, entry) in entries.iter().enumerate() {
            for number in self.numbers_for(entry)? {
                let (name, at) = (name_of(entry, number.as_deref()), &entry.name.at);
                if name == "time" {
                    return Err(error!(at, "`time` is the timestamp, and cannot name a column")
                        .fix("leave it out, since every result has it, or name it otherwise"));
                }
                if !names.insert(name.clone()) {
                    return Err(twice(&name, at));
                }
                (self.number, self.is_in_entry) = (number, true);
                self.declare_for(entry, &entries[index + 1..])?;
                let expr = self.entry(entry, &name)?;
                let copied = expr.as_column().map(|index| &self.input.schema.0[index]);
                let (unit, states) =
                    (self.unit(&expr), copied.map(|column| column.states.clone()).unwrap_or_default());
                let namesake = self.namesakes(&name).find(|&index| self.input.schema.0[index].name == name);
                let is_hiding =
                    |&index: &usize| self.context == Context::Row && expr.kind != Kind::Column(index);
                self.hidden.extend(namesake.filter(is_hiding));
                let class = expr.class.unwrap_or(expr.ty.class_of(class));
                self.add_entry(Column { unit, states, ..Column::new(&name, expr.ty, class) });
                exprs.push(expr);
            }
        }
        (self.number, self.is_in_entry, self.hidden) = (None, false, Vec::new());
        Ok((exprs, self.take_entries()))
    }
}
