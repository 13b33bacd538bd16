//! Writes the files that go to a target together with the executable.

use std::fs;

use super::cargo::Built;
use super::{Failure, files};
use crate::{Compilation, emit};

pub fn write(built: &Built, compilation: &Compilation) -> Result<(), Failure> {
    let Built { executable, toolchain, is_incremental } = built;
    let bytes =
        fs::read(executable).map_err(|error| format!("cannot read {}: {error}", executable.display()))?;
    let manifest = crate::manifest::manifest(
        compilation,
        &toolchain.target,
        &toolchain.version,
        *is_incremental,
        &bytes,
    );
    files::replace(&executable.with_extension("manifest.json"), |draft| fs::write(draft, manifest))?;

    let path = executable.with_extension("service");
    if !compilation.analysis.options.replay_only {
        let unit = emit::unit(compilation.name(), &compilation.analysis);
        return files::replace(&path, |draft| fs::write(draft, unit));
    }
    // This executable cannot run live, so the unit of an earlier build would only mislead.
    files::unless_absent(fs::remove_file(&path))
        .map_err(|error| format!("cannot remove {}: {error}", path.display()))
}
