//! Makes distinct, plain identifiers of any text.

use std::collections::HashSet;

use proc_macro2::{Ident, TokenStream, TokenTree};

use super::ident;

/// ASCII words in lower case, which are no keyword. `fallback` stands in where there are none.
pub fn snake(text: &str, fallback: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name = words.collect::<Vec<_>>().join("_").to_lowercase();
    name.truncate(48);
    match name.trim_end_matches('_') {
        "" => fallback.into(),
        name if name.starts_with(|c: char| c.is_ascii_digit()) => format!("{fallback}_{name}"),
        name if name == "gen" || syn::parse_str::<Ident>(name).is_err() => format!("{name}_"),
        name => name.into(),
    }
}

/// The same words, each with a capital.
pub fn camel(text: &str) -> String {
    let capital = |word: &str| word[..1].to_uppercase() + &word[1..];
    snake(text, "stream").split('_').filter(|word| !word.is_empty()).map(capital).collect()
}

/// The names that a scope has.
#[derive(Default)]
pub struct Taken(HashSet<String>);

impl Taken {
    pub fn of(names: &[&str]) -> Self {
        Self(names.iter().map(|&name| name.into()).collect())
    }

    /// All that `code` mentions, so that a new variable hides none of them.
    pub fn in_code<'a>(code: impl IntoIterator<Item = &'a TokenStream>) -> Self {
        let (mut names, mut open) = (HashSet::new(), Vec::from_iter(code.into_iter().cloned()));
        while let Some(tokens) = open.pop() {
            for token in tokens {
                match token {
                    TokenTree::Group(group) => open.push(group.stream()),
                    TokenTree::Ident(name) => _ = names.insert(name.to_string()),
                    _ => {}
                }
            }
        }
        Self(names)
    }

    pub fn unique(&mut self, name: &str, separator: &str) -> String {
        let numbered =
            (2..).map(|number: usize| format!("{}{separator}{number}", name.trim_end_matches('_')));
        let mut candidates = [name.to_owned()].into_iter().chain(numbered);
        candidates.find(|candidate| self.0.insert(candidate.clone())).unwrap_or_default()
    }

    pub fn ident(&mut self, name: &str) -> Ident {
        ident(&self.unique(name, "_"))
    }
}
