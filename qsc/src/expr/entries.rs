//! Binds the entries of an operator in order, each with those before it in scope.

use super::bind::Binder;
use super::{Column, Expr, Kind, Memory, Schema, Type};
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::table::twice;
use crate::plan::{Class, Entry, NUMBER};

impl Binder<'_> {
    /// Makes the name of a recurrence stand for its previous value, until its entry is bound.
    fn declare(&mut self, entry: &Entry) -> Result<()> {
        let Some(recurrence) = &entry.recurrence else { return Ok(()) };
        let name = &entry.name;
        if self.input.schema.find("", None, &name.value, &name.at)?.is_some() {
            let message = format!(
                "`{}` is a column of the input, so it cannot stand for its own previous value",
                name.value
            );
            return Err(Diagnostic::error(&name.at, message).fix("give the recurrence another name"));
        }
        let is_flag = self.value(&recurrence.initial)?.ty == Type::Bool;
        let ty = recurrence.ty.unwrap_or(if is_flag { Type::Bool } else { Type::F64 });
        let initial = self.typed(&recurrence.initial, ty)?;
        self.recalls.push((name.value.clone(), Memory::Recall(self.recalls.len()).of(vec![initial], ty)));
        Ok(())
    }

    fn entry(&mut self, entry: &Entry) -> Result<Expr> {
        let Some(recurrence) = &entry.recurrence else { return self.value(&entry.sql) };
        let (name, outlasts_gaps) = (entry.name.value.clone(), recurrence.outlasts_gaps);
        let slot = self.recalls.iter().position(|(other, _)| *other == name).expect("it was declared");
        let ty = self.recalls[slot].1.ty;
        let next = self.typed(&entry.sql, ty)?;
        let next = if ty == Type::F64 { Expr::call("settled", 3, vec![next], ty) } else { next };
        Ok(Memory::Recurrence { slot, name, outlasts_gaps }.of(vec![next], ty))
    }

    /// `class` is that of an entry that reads no column.
    pub fn entries(&mut self, entries: &[Entry], class: Class) -> Result<(Vec<Expr>, Schema)> {
        // Any recurrence may read any other, but one that repeats for a set may need earlier entries.
        let is_early = |entry: &Entry| !entry.name.value.contains(NUMBER);
        entries.iter().filter(|entry| is_early(entry)).try_for_each(|entry| self.declare(entry))?;
        let (mut exprs, mut names) = (Vec::new(), std::collections::HashSet::new());
        for written in entries {
            for entry in self.members(written)? {
                let name = &entry.name;
                if name.value == "time" {
                    return Err(Diagnostic::error(
                        &name.at,
                        "`time` is the timestamp, and cannot name a column",
                    )
                    .fix("leave it out, since every result has it, or name it otherwise"));
                }
                if !names.insert(name.value.clone()) {
                    return Err(twice(name));
                }
                if !is_early(written) {
                    self.declare(&entry)?;
                }
                let expr = self.entry(&entry)?;
                let unit = if let Kind::Column(index) = expr.kind {
                    self.input.schema.0[index].unit.clone()
                } else {
                    None
                };
                let column = Column::new(&name.value, expr.ty, expr.class.unwrap_or(expr.ty.class_of(class)));
                self.entries.0.push(Column { unit, is_member: entry.is_member, ..column });
                exprs.push(expr);
            }
        }
        Ok((exprs, std::mem::take(&mut self.entries)))
    }
}
