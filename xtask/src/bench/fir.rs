//! The runtime's decimator beside that of `futuredsp`. Both are in the crate `xtask/bench/fir`.

use std::path::{Path, PathBuf};

use super::{Bench, ROUNDS, compare};
use crate::checkout::{Result, cargo, executable_of, output};

const SAMPLES: u64 = 100_000_000;

impl Bench<'_> {
    fn fir_crate(&self, name: &str, flags: &str) -> Result<PathBuf> {
        let mut build = cargo();
        build.args(["build", "--quiet", "--release", "--target-dir"]).arg(self.folder.join(name));
        executable_of(build.current_dir(self.source("fir")).env("RUSTFLAGS", flags))
    }

    pub(super) fn fir(&self) -> Result<()> {
        let (portable, native) =
            (self.fir_crate("fir", "")?, self.fir_crate("fir-native", "-Ctarget-cpu=native")?);
        let seconds = |executable: &Path, who: &str| -> Result<f64> {
            Ok(output(self.pinned(executable)?.arg(who).arg(SAMPLES.to_string()))?.trim().parse()?)
        };
        // Ours is built as it ships. The peer gets the better of that and a build for this processor.
        let round = |_| {
            Ok([seconds(&portable, "qstream")?, seconds(&portable, "peer")?.min(seconds(&native, "peer")?)])
        };
        compare(
            "futuredsp 0.0.6",
            "samples",
            SAMPLES as f64,
            &(0..ROUNDS).map(round).collect::<Result<Vec<_>>>()?,
        );
        Ok(())
    }
}
