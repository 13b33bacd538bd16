//! Welch's density, beside SciPy.

use fastrand::Rng;

use super::{Bench, ROUNDS, compare, reported, rounds};
use crate::checkout::Result;
use crate::python;

/// 64 windows.
const SAMPLES: usize = 64 * 25_600;

impl Bench<'_> {
    pub(super) fn welch(&self) -> Result<()> {
        let python = python::with(python::SCIPY, &self.folder)?;
        let (executable, mut rng) = (self.build_copy("welch")?, Rng::with_seed(0));
        let samples: Vec<f32> = (0..SAMPLES).map(|_| rng.f32()).collect();
        self.write_samples("signal.f32", &samples)?;
        self.answers(&executable, &["x".into()], &samples)?;
        let mut version = String::new();
        let rounds = rounds(ROUNDS, || {
            let (ours, theirs);
            ours = self.seconds_per_tuple(&executable, "600s")?;
            (version, theirs) = reported(self.pinned(&python)?.arg(self.source("welch.py")))?;
            Ok([ours, theirs])
        })?;
        compare(&version, "samples", 1.0, &rounds);
        Ok(())
    }
}
