//! Text as numbers, so that a row is a list of floats.

use std::collections::HashMap;

use qsc_formats::time::iso;

/// Further words of a column count as one.
const MOST_WORDS: usize = 4096;

#[derive(Default)]
pub struct Words {
    pub all: Vec<String>,
    numbers: HashMap<String, usize>,
    latest: usize,
}

impl Words {
    pub fn are_date_times(&self) -> bool {
        let is_one = |word: &String| {
            iso::scan_date_time(word.as_bytes(), b'\n', 0).is_some_and(|it| it.1 == word.len())
        };
        self.all.len() > 1 && self.all.iter().take(100).all(is_one)
    }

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
