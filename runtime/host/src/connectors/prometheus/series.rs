//! The latest row of each key, within a bound.

use std::collections::BTreeMap;

use qsc_core::{State, Tape, Time, Tuple, pass};
use qsc_formats::json::Json;
use qsc_formats::{Encode, Field, FieldWriter};

/// Spells a row: each cell with a zero behind it, which no text has. NULL is empty.
struct Cells(Vec<u8>);

impl FieldWriter for Cells {
    #[inline]
    fn write<F: Field>(&mut self, field: F) {
        if !field.is_null() {
            field.spell(&mut self.0);
        }
        self.0.push(0);
    }
}

fn cells(row: &[u8]) -> impl Iterator<Item = &[u8]> {
    row.split_inclusive(|&byte| byte == 0).map(|cell| &cell[..cell.len() - 1])
}

pub struct Series {
    labels: &'static [usize],
    most: usize,
    /// Those rows by the order in which they came, and for each key the number of its row.
    rows: BTreeMap<u64, (Time, Vec<u8>)>,
    numbers: BTreeMap<Vec<u8>, u64>,
    next: u64,
    /// How often a key has made room for another.
    pub evicted: u64,
}

impl Series {
    pub fn new(labels: &'static [usize], most: usize) -> Self {
        Self { labels, most, rows: BTreeMap::new(), numbers: BTreeMap::new(), next: 0, evicted: 0 }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    fn key(&self, row: &[u8]) -> Vec<u8> {
        let labels = cells(row).enumerate().filter(|(column, _)| self.labels.contains(column));
        labels.flat_map(|(_, cell)| cell.iter().chain(&[0])).copied().collect()
    }

    fn insert(&mut self, time: Time, row: Vec<u8>) {
        if let Some(earlier) = self.numbers.insert(self.key(&row), self.next) {
            self.rows.remove(&earlier);
        } else if self.rows.len() >= self.most
            && let Some((_, (_, oldest))) = self.rows.pop_first()
        {
            self.numbers.remove(&self.key(&oldest));
            self.evicted += 1;
        }
        self.rows.insert(self.next, (time, row));
        self.next += 1;
    }

    /// In a gap, no key has a value.
    pub fn take<T: Encode>(&mut self, tuples: &[Tuple<T>]) {
        for tuple in &tuples[if self.labels.is_empty() { tuples.len().saturating_sub(1) } else { 0 }..] {
            if tuple.is_gap() {
                (self.rows, self.numbers) = Default::default();
            } else {
                let mut cells = Cells(Vec::new());
                tuple.row.encode(&mut cells);
                self.insert(tuple.time, cells.0);
            }
        }
    }

    /// The keys `labels` and `latest` of its sink's trace.
    pub fn write(&self, json: &mut Json) {
        json.key("labels").line(self.labels, |json, &column| json.count(column as u64));
        json.key("latest").objects(
            self.numbers.values().map(|number| &self.rows[number]),
            |json, (time, row)| {
                json.key("time_s").number(time.seconds());
                json.key("cells").line(cells(row), |json, cell| json.text(&String::from_utf8_lossy(cell)));
            },
        );
    }
}

impl State for Series {
    fn pass(&mut self, tape: &mut Tape) {
        let mut rows = Vec::from_iter(std::mem::take(&mut self.rows).into_values());
        pass!(tape, rows, self.evicted);
        self.numbers.clear();
        rows.into_iter().for_each(|(time, row)| self.insert(time, row));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::hand_over;

    #[test]
    fn it_has_the_latest_row_of_each_of_the_latest_keys() {
        let (mut rng, mut series, mut evicted) = (fastrand::Rng::with_seed(0), Series::new(&[0], 4), 0);
        let mut model: Vec<(i64, u8)> = Vec::new();
        for second in 0..2000 {
            let (time, key) = (Time(second * 1_000_000_000), rng.u8(..6));
            if rng.u8(..50) == 0 {
                series.take(&[Tuple::<[f64; 2]>::gap(time)]);
                model.clear();
            } else {
                series.take(&[Tuple::new(time, [key.into(), f64::NAN])]);
                model.retain(|&(_, other)| other != key);
                model.push((second, key));
                evicted += model.drain(..model.len().saturating_sub(4)).count() as u64;
            }
            if rng.u8(..10) == 0 {
                let mut before = std::mem::replace(&mut series, Series::new(&[0], 4));
                hand_over(&mut before, &mut series);
            }
            let (mut json, mut sorted) = (Json::default(), model.clone());
            json.object(|json| series.write(json));
            sorted.sort_by_key(|&(_, key)| key);
            let row = |&(second, key): &(i64, u8)| json!({ "time_s": second as f64, "cells": [format!("{key}.0"), ""] });
            let wanted = json!({ "labels": [0], "latest": Vec::from_iter(sorted.iter().map(row)) });
            assert_eq!(
                (serde_json::from_slice::<Value>(&json.finish()).unwrap(), series.evicted),
                (wanted, evicted)
            );
        }
    }
}
