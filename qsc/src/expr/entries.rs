//! Binds the entries of an operator in order, each with those before it in scope.

use super::bind::Binder;
use super::sets::words;
use super::{Column, Expr, Kind, Memory, Schema, Type};
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::table::twice;
use crate::plan::{Class, Entry, NUMBER, Recurrence};

/// The name of an entry for its member `number`.
fn name_of(entry: &Entry, number: Option<&str>) -> String {
    number.map_or(entry.name.value.clone(), |number| entry.name.value.replace(NUMBER, number))
}

impl Binder<'_> {
    /// Makes the name of a recurrence stand for its previous value, until its entry is bound.
    /// Returns its slot.
    fn declare(&mut self, entry: &Entry, recurrence: &Recurrence, number: Option<&str>) -> Result<usize> {
        let (name, at) = (name_of(entry, number), &entry.name.at);
        if let Some(slot) = self.recalls.iter().position(|(other, _)| *other == name) {
            return Ok(slot);
        }
        if self.input.schema.find("", None, &name, at)?.is_some() {
            let message =
                format!("`{name}` is a column of the input, so it cannot stand for its own previous value");
            return Err(Diagnostic::error(at, message).fix("give the recurrence another name"));
        }
        let initial = self.filled(&recurrence.initial, number)?;
        let is_flag = self.value(&initial)?.ty == Type::Bool;
        let ty = recurrence.ty.unwrap_or(if is_flag { Type::Bool } else { Type::F64 });
        let initial = self.typed(&initial, ty)?;
        self.recalls.push((name, Memory::Recall(self.recalls.len()).of(vec![initial], ty)));
        Ok(self.recalls.len() - 1)
    }

    /// Declares those of `later` that `entry` reads. That is as late as can be, so that their
    /// initial values can read the entries so far.
    fn declare_for(&mut self, entry: &Entry, later: &[Entry]) -> Result<()> {
        let recurrences = later.iter().filter_map(|other| Some((other, other.recurrence.as_ref()?)));
        for (other, recurrence) in recurrences {
            let number = other.number.clone().or(self.number.clone());
            let (name, sql) =
                (name_of(other, number.as_deref()), self.filled(&entry.sql, self.number.as_deref())?);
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
        let next = self.typed(&entry.sql, ty)?;
        let next = if ty == Type::F64 { Expr::call("settled", 3, vec![next], ty) } else { next };
        Ok(Memory::Recurrence { slot, name: name.into(), outlasts_gaps: recurrence.outlasts_gaps }
            .of(vec![next], ty))
    }

    /// `class` is that of an entry that reads no column.
    pub fn entries(&mut self, entries: &[Entry], class: Class) -> Result<(Vec<Expr>, Schema)> {
        let (mut exprs, mut names) = (Vec::new(), std::collections::HashSet::new());
        for (index, entry) in entries.iter().enumerate() {
            for number in self.numbers_for(entry)? {
                let (name, at) = (name_of(entry, number.as_deref()), &entry.name.at);
                if name == "time" {
                    return Err(Diagnostic::error(at, "`time` is the timestamp, and cannot name a column")
                        .fix("leave it out, since every result has it, or name it otherwise"));
                }
                if !names.insert(name.clone()) {
                    return Err(twice(&name, at));
                }
                self.number = number;
                self.declare_for(entry, &entries[index + 1..])?;
                let expr = self.entry(entry, &name)?;
                let unit = if let Kind::Column(index) = expr.kind {
                    self.input.schema.0[index].unit.clone()
                } else {
                    None
                };
                self.entries.0.push(Column {
                    unit,
                    ..Column::new(&name, expr.ty, expr.class.unwrap_or(expr.ty.class_of(class)))
                });
                exprs.push(expr);
            }
        }
        self.number = None;
        Ok((exprs, std::mem::take(&mut self.entries)))
    }
}
