//! `qsc build --library`.

use std::path::{Path, PathBuf};

use super::{Stop, footprint, tell};
use crate::Compilation;
use crate::edge::{files, library};
use crate::emit;
use crate::emit::firmware::TRIPLE as CHIP_TARGET;
use crate::emit::library::Interface;

/// Fails for a plan that can only be a library, where a command needs an executable.
pub fn refuse(compilation: &Compilation) -> Result<(), Stop> {
    if !compilation.analysis.plan.target.is_bare() {
        return Ok(());
    } else if compilation.analysis.plan.target.is_firmware {
        return Err(Stop::Failed(
            "this plan is firmware, and no executable; `qsc run PLAN` runs it in QEMU".into(),
        ));
    }
    let message = "this plan is a library, which a program of yours runs; build it with `qsc build PLAN --library`, or \
                   play logs through it with `qsc run PLAN -- --replay --input SOURCE=FILE --output SINK=FILE`";
    Err(Stop::Failed(message.into()))
}

fn is_like_the_chip(triple: &str) -> bool {
    triple.starts_with("thumb") && triple.ends_with("-none-eabihf")
}

/// Fails where the header would state delays that were admitted for another kind of processor.
fn check_target(compilation: &Compilation, triple: &str) -> Result<(), Stop> {
    let analysis = &compilation.analysis;
    let has_system = !triple.split('-').any(|part| part == "none");
    let why = match analysis.plan.target.chip() {
        // A PC only tests the results.
        Some(_) if has_system || is_like_the_chip(triple) => return Ok(()),
        Some(_) => format!("the plan is admitted for a Cortex-M4F with its FPU; give --target {CHIP_TARGET}"),
        None if has_system || analysis.costs.is_measured() => return Ok(()),
        None => {
            "the plan is admitted with the costs of a PC; give its [target] platform = \"cortex-m4f\" and a \
                 `clock`, or for another processor give each source, stream and sink a `cost`"
                .into()
        }
    };
    Err(Stop::Failed(format!("its delays would not hold on {}: {why}", triple.escape_debug())))
}

/// Builds the crate in `folder`, and returns the static library.
pub fn build(folder: &Path, compilation: &Compilation, triple: Option<&str>) -> Result<PathBuf, Stop> {
    triple.map_or(Ok(()), |triple| check_target(compilation, triple))?;
    let (analysis, interface) =
        (&compilation.analysis, Interface::new(compilation.name(), &compilation.analysis));
    let header = interface.header_path();
    let archive = library::build(folder, &header, triple)?;
    if let Some(triple) = triple.filter(|triple| analysis.sizes.chip.is_some() && is_like_the_chip(triple)) {
        let declared = emit::library::header(analysis, &interface, None);
        let called = declared.split_whitespace().filter_map(|word| Some(word.split_once('(')?.0));
        let functions = Vec::from_iter(called.filter(|name| name.starts_with(&interface.prefix)));
        let linked = library::linked(folder, triple, &archive, &functions)?;
        let text = emit::library::header(
            analysis,
            &interface,
            footprint::hold(compilation, &linked, &archive)?.as_ref(),
        );
        for path in [folder.join(&header), archive.with_file_name(format!("{}.h", interface.prefix))] {
            files::replace(&path, |draft| std::fs::write(draft, &text))?;
        }
    }
    tell(&format!("header: {}\n", folder.join(header).display()));
    if triple.is_none() && compilation.analysis.plan.target.chip().is_some() {
        tell(&format!(
            "note: this library is for this machine; --target {CHIP_TARGET} builds the one for the board\n"
        ));
    }
    Ok(archive)
}
