//! What expressions know of a state machine: `elapsed()`, `entries('STATE')`, and the names of its states.

use super::bind::Binder;
use super::functions::Call;
use super::stateful::text;
use super::{BinaryOp, Column, Expr, Kind};
use crate::diagnostic::{Result, error};
use crate::plan::{Class, Sql, Type};

pub const FUNCTIONS: [&str; 2] = ["elapsed", "entries"];
pub const STATE: &str = "state";
const ELAPSED: &str = "elapsed()";

fn entries_of(state: &str) -> String {
    format!("entries('{state}')")
}

/// The columns that a machine adds to its input for its own expressions: the state, the time in it, and the entries of each.
pub fn status_columns(states: &[String], class: Class) -> Vec<Column> {
    let longest = states.iter().map(String::len).max().unwrap_or(1);
    let state = Column {
        states: states.into(),
        ..Column::new(STATE, Type::Text(longest), Type::Bool.class_of(class))
    };
    let entries = states.iter().map(|name| Column::new(&entries_of(name), Type::I64, state.class));
    [state.clone(), Column::new(ELAPSED, Type::F64, class)].into_iter().chain(entries).collect()
}

impl Binder<'_> {
    pub(super) fn of_machine(&mut self, call: &Call) -> Result<Expr> {
        let (columns, at) = (&self.input.schema.0, self.place_of(call.ident));
        let find = |name: &str| columns.iter().rposition(|column| column.name == name);
        let Some(elapsed) = find(ELAPSED).filter(|&elapsed| elapsed > 0) else {
            return Err(error!(&at, "`{}` is known only within a `machine`", call.name)
                .fix("give it a column there, as in machine.select.held = \"elapsed()\""));
        };
        let column = match (&call.name[..], &call.arguments[..]) {
            ("elapsed", []) => elapsed,
            ("elapsed", _) => return Err(self.miscounted(call, 0, "")),
            (_, &[part]) if text(part).is_some() => {
                let (state, known) = (text(part).unwrap_or_default(), &columns[elapsed - 1].states);
                let unknown = || self.error(part, format!("there is no state `{state}`"));
                find(&entries_of(state)).ok_or_else(|| {
                    unknown().suggest(state, "the states", known.iter().map(|name| &name[..]))
                })?
            }
            _ => {
                let fix = format!("write {}", entries_of(&columns[elapsed - 1].states[0]));
                return Err(error!(&at, "`entries` takes the name of a state, in single quotes").fix(fix));
            }
        };
        Ok(Expr::column(column, &columns[column]))
    }

    /// Refuses to compare the state of a machine with a text that is none of its states.
    pub(super) fn check_states(&self, expr: &Expr, sql: &Sql) -> Result<()> {
        let plain = |side: &'_ Expr| {
            if let Kind::Cast(inner) = &side.kind { inner.as_column() } else { side.as_column() }
        };
        let is_test = |part: &&Expr| {
            matches!(part.kind, Kind::Binary(BinaryOp::Equal | BinaryOp::Unequal, _) | Kind::In(_))
        };
        for sides in expr.walk().filter(is_test).map(Expr::parts) {
            let Some(column) = sides.iter().copied().find_map(plain) else { continue };
            let states = &self.input.schema.0[column].states;
            let mut texts = sides
                .iter()
                .filter_map(|side| if let Kind::Text(text) = &side.kind { Some(text) } else { None });
            if let Some(text) = texts.find(|text| !states.is_empty() && !states.contains(text)) {
                let start = sql.text.find(&format!("'{text}'")).filter(|_| sql.resolved.is_none());
                let at = start.map_or(sql.at.clone(), |start| sql.place(start..start + text.len() + 2));
                let known = states.iter().map(String::as_str);
                return Err(error!(&at, "there is no state `{text}`").suggest(text, "the states", known));
            }
        }
        Ok(())
    }
}
