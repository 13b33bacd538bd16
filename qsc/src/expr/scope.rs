//! The columns of a stream, and how a name finds one.

use super::Expr;
use crate::diagnostic::{Diagnostic, Place, Result, error, list};
use crate::plan::{Class, Precision, Type};

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    pub class: Class,
    /// For each join that it came through, the input and its name there: what `a.x` refers to.
    pub aliases: Vec<(String, String)>,
    pub unit: Option<String>,
    /// All values that it can have, if it is the state of a machine.
    pub states: Vec<String>,
}

impl Column {
    pub fn new(name: &str, ty: Type, class: Class) -> Self {
        Self { name: name.into(), ty, class, aliases: Vec::new(), unit: None, states: Vec::new() }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schema(pub Vec<Column>);

impl Schema {
    /// Each column as an expression.
    pub fn exprs(&self) -> impl Iterator<Item = Expr> {
        self.0.iter().enumerate().map(|(index, column)| Expr::column(index, column))
    }

    /// Its types and classes, without the names.
    pub fn shape(&self) -> Vec<(Type, Class)> {
        self.0.iter().map(|column| (column.ty, column.class)).collect()
    }

    pub fn has(&self, class: Class) -> bool {
        self.0.iter().any(|column| column.class == class)
    }

    /// Whether a column has a value between tuples, so that the stream marks its gaps.
    pub fn marks_gaps(&self) -> bool {
        self.has(Class::Continuous) || self.has(Class::Step)
    }

    pub fn reclassified(mut self, class: Class) -> Self {
        self.0.iter_mut().for_each(|column| column.class = class);
        self
    }

    /// The same with integers that are continuous as floats, which is how filters give them.
    pub fn filtered(mut self, precision: Precision) -> Self {
        for column in self.0.iter_mut().filter(|column| column.class == Class::Continuous) {
            column.ty = if column.ty.is_integer() { precision.float_for(column.ty) } else { column.ty };
        }
        self
    }

    /// The column `name`, or `input.name`, of `stream`: as it is spelled, or else whatever
    /// its case.
    pub fn find(&self, stream: &str, input: Option<&str>, name: &str, at: &Place) -> Result<Option<usize>> {
        self.find_among(0..self.0.len(), stream, input, name, at)
    }

    /// The same, where only the `candidates` can have that name.
    pub(super) fn find_among(
        &self,
        candidates: impl Iterator<Item = usize> + Clone,
        stream: &str,
        input: Option<&str>,
        name: &str,
        at: &Place,
    ) -> Result<Option<usize>> {
        for same in [|a: &str, b: &str| a == b, |a: &str, b: &str| a.to_lowercase() == b.to_lowercase()] {
            let is_it = |column: &Column| match input {
                None => same(&column.name, name),
                Some(input) => {
                    (same(input, stream) && same(&column.name, name))
                        || column.aliases.iter().any(|alias| same(&alias.0, input) && same(&alias.1, name))
                }
            };
            let found: Vec<usize> = candidates.clone().filter(|&index| is_it(&self.0[index])).collect();
            if let [_, _, ..] = found[..] {
                let names: Vec<&str> = found.iter().map(|&index| self.0[index].name.as_str()).collect();
                return Err(
                    error!(at, "`{name}` could be {}", list(&names)).fix("write the one that is meant")
                );
            }
            if let [index] = found[..] {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    /// Why `find` found nothing. `others` are further names that are valid there.
    pub fn unknown(
        &self,
        stream: &str,
        input: Option<&str>,
        name: &str,
        at: &Place,
        others: &[&str],
    ) -> Diagnostic {
        let aliases = self.0.iter().flat_map(|column| &column.aliases);
        let qualified = |(input, name): &(String, String)| format!("{input}.{name}");
        let namesakes: Vec<String> = aliases.clone().filter(|alias| alias.1 == name).map(qualified).collect();
        if input.is_none() && !namesakes.is_empty() {
            return error!(at, "more than one input has a column `{name}`")
                .fix(format!("write `{}`", namesakes.join("` or `")));
        }
        let Some(input) = input else {
            let names = self.0.iter().map(|column| column.name.as_str()).chain(others.iter().copied());
            let odd = self.0.iter().find(|column| column.name.starts_with(name));
            let error = error!(at, "`{stream}` has no column `{name}`");
            return match odd.filter(|column| column.name.contains(|c: char| !c.is_alphanumeric() && c != '_'))
            {
                Some(column) => error.fix(format!(
                    "such a name needs double quotes, so put the expression in single ones: '\"{}\" > 0'",
                    column.name
                )),
                None => error.suggest(name, "the names here", names),
            };
        };
        let direct = self.0.iter().map(|column| format!("{stream}.{}", column.name));
        let known: Vec<String> = aliases.map(qualified).chain(direct).collect();
        let word = format!("{input}.{name}");
        let known = known.iter().map(String::as_str);
        error!(at, "there is no column `{word}`").suggest(&word, "the names here", known)
    }
}
