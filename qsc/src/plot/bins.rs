//! Puts the rows of a `spectrum`, one for each bin, together as its windows.

use super::collect::{Collected, Content, Series};
use super::guess::Bins;
use super::spectra::{MOST_SPECTROGRAMS, Windows};
use super::{Column, Transformed, View};
use crate::diagnostic::counted;

/// Of all columns together.
const MOST_BINS: usize = 1 << 22;

pub struct BinRows {
    frequency: usize,
    bins: Bins,
    up_to: f64,
    /// That of the window which is being read.
    time: i64,
    /// Each with its values in that window.
    columns: Vec<(usize, Vec<f64>, Windows)>,
    strays: u64,
}

impl BinRows {
    pub fn new((frequency, bins): (usize, Bins), drawn: &[usize], view: &View) -> Self {
        let has_spectrogram =
            |index| view.transformed != Some(Transformed::Spectrum) && index < MOST_SPECTROGRAMS;
        let column = |(index, &column)| (column, Vec::new(), Windows::new(has_spectrogram(index)));
        let (columns, up_to) =
            (drawn.iter().enumerate().map(column).collect(), view.up_to.unwrap_or(f64::INFINITY));
        Self { frequency, bins, up_to, time: 0, columns, strays: 0 }
    }

    fn close(&mut self) {
        for (_, values, windows) in self.columns.iter_mut().filter(|(_, values, _)| !values.is_empty()) {
            windows.add(self.time, values);
            values.clear();
        }
    }

    pub fn add(&mut self, time: i64, row: &[f64]) {
        if time != self.time {
            self.close();
            self.time = time;
        }
        let bin = ((row[self.frequency] - self.bins.first) / self.bins.step).round();
        if bin.is_nan() || row[self.frequency] > self.up_to {
            return;
        } else if bin < 0.0 || bin >= (MOST_BINS / self.columns.len().max(1)) as f64 {
            return self.strays += 1;
        }
        for (column, values, _) in &mut self.columns {
            values.resize(values.len().max(bin as usize + 1), f64::NAN);
            values[bin as usize] = values[bin as usize].max(row[*column]);
        }
    }

    pub fn finish(mut self, Collected { table, series, notes, .. }: &mut Collected) {
        self.close();
        let Column { label, unit, .. } = &table.columns[self.frequency];
        let axis = match label.to_lowercase().as_str() {
            "hertz" | "hz" => ("Frequency".into(), "Hz".into()),
            "frequency" => ("Frequency".into(), unit.clone()),
            _ => (label.clone(), unit.clone()),
        };
        if self.strays > 0 {
            notes.push(format!("{} not drawn, beyond the bins of the spectrum", counted(self.strays, "row")));
        }
        for (column, _, windows) in self.columns {
            let content =
                windows.finish(self.bins, axis.clone()).map_or(Content::Signal(Vec::new()), Content::Spectra);
            series.push(Series { column: table.columns[column].clone(), content });
        }
    }
}
