//! Functions with state, alarms, captures, cycles, spectra, parameters and channel sets.

mod globals;
mod jobs;
mod measurements;
mod nested;
mod reference;
mod scipy;
mod sets;
mod stateful;
mod statistics;
mod steps;
mod turns;
mod uneven;
mod watchdogs;

/// The cells of each row after the header. NULL is NaN, and booleans are 0 and 1.
pub fn numbers(text: &str) -> Vec<Vec<f64>> {
    let number = |cell: &str| match cell {
        "" => f64::NAN,
        "true" | "false" => f64::from(cell == "true"),
        _ => cell.parse().unwrap(),
    };
    text.lines().skip(1).map(|line| line.split(',').map(number).collect()).collect()
}

impl crate::harness::Folder {
    /// The cells of `NAME.csv`.
    #[track_caller]
    pub fn numbers(&self, name: &str) -> Vec<Vec<f64>> {
        numbers(&self.csv(name))
    }
}

#[track_caller]
pub fn assert_rows(what: &str, got: &[Vec<f64>], wanted: &[impl AsRef<[f64]>], tolerance: f64) {
    let is_same =
        |(a, b): (&f64, &f64)| a.is_nan() && b.is_nan() || (a - b).abs() <= tolerance * b.abs().max(1.0);
    for (index, (got, wanted)) in got.iter().zip(wanted.iter().map(AsRef::as_ref)).enumerate() {
        assert!(
            got.len() == wanted.len() && got.iter().zip(wanted).all(is_same),
            "{what}, row {index}: {got:?} is not {wanted:?}"
        );
    }
    assert_eq!(got.len(), wanted.len(), "{what}");
}
