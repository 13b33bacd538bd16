//! The A-weighted level of one microphone, beside SciPy and PyOctaveBand.

use super::{Bench, ROUNDS, compare, reported, rounds};
use crate::checkout::Result;
use crate::python;

/// A second.
const ROWS: u16 = 48_000;

impl Bench<'_> {
    pub(super) fn weighting(&self) -> Result<()> {
        let python = python::with(python::PYOCTAVEBAND, &self.folder)?;
        let executable = self.build_copy("weighting")?;
        // A sweep up to 4 kHz, where all three agree.
        let sweep = |row: u16| (f64::from(row).powi(2) * 5.4e-6).sin() as f32;
        let samples: Vec<f32> = (0..ROWS).map(sweep).collect();
        self.write_samples("microphone.f32", &samples)?;
        self.answers(&executable, &["p".into()], &samples)?;
        for peer in ["scipy", "pyoctaveband"] {
            let mut version = String::new();
            let rounds = rounds(ROUNDS, || {
                let (ours, theirs);
                ours = self.seconds_per_tuple(&executable, "120s")?;
                (version, theirs) =
                    reported(self.pinned(&python)?.arg(self.source("weighting.py")).arg(peer))?;
                Ok([ours, theirs])
            })?;
            compare(&version, "samples", 1.0, &rounds);
        }
        Ok(())
    }
}
