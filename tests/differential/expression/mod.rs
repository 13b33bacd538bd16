//! SQL expressions, each as its text and as a function that gives what `docs/reference/expressions.md` says.

mod library;
mod limits;
mod meaning;
mod random;

use std::rc::Rc;

use crate::table::{Column, Row, Type, Value};
pub use random::Generator;

/// How tightly an expression's outermost operator binds, from the loosest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Or,
    And,
    Not,
    Is,
    Comparison,
    Bits,
    Sum,
    Product,
    Sign,
    Atom,
}

#[derive(Clone)]
pub struct Expression {
    pub sql: String,
    pub kind: Type,
    binding: Binding,
    function: Rc<dyn Fn(&Row) -> Value>,
}

impl Expression {
    pub fn column(columns: &[Column], index: usize) -> Self {
        let Column { name, kind, .. } = &columns[index];
        Self::new(name.clone(), *kind, Binding::Atom, move |row| row.cell(index).clone())
    }

    pub fn of(&self, row: &Row) -> Value {
        (self.function)(row)
    }

    fn new(sql: String, kind: Type, binding: Binding, function: impl Fn(&Row) -> Value + 'static) -> Self {
        Self { sql, kind, binding, function: Rc::new(function) }
    }

    /// The value, converted.
    fn of_as(&self, row: &Row, kind: Type) -> Value {
        meaning::met(self.of(row), kind)
    }

    /// The text as the left operand of `binding`, in parentheses only if it needs them.
    fn left_of(&self, binding: Binding) -> String {
        if self.binding >= binding { self.sql.clone() } else { format!("({})", self.sql) }
    }

    fn right_of(&self, binding: Binding) -> String {
        if self.binding > binding { self.sql.clone() } else { format!("({})", self.sql) }
    }
}
