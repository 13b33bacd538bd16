//! Text as numbers, so that a row is a list of floats.

use std::collections::HashMap;

/// Further words of a column count as one.
const MOST_WORDS: usize = 4096;

#[derive(Default)]
pub struct Words {
    pub all: Vec<String>,
    numbers: HashMap<String, usize>,
    latest: usize,
}

impl Words {
    pub fn number(&mut self, word: &str) -> f64 {
        if self.all.get(self.latest).is_none_or(|latest| latest != word) {
            let word =
                if self.all.len() < MOST_WORDS || self.numbers.contains_key(word) { word } else { "…" };
            self.latest = self.numbers.get(word).copied().unwrap_or_else(|| {
                self.numbers.insert(word.into(), self.all.len());
                self.all.push(word.into());
                self.all.len() - 1
            });
        }
        self.latest as f64
    }
}
