//! `qsc profile`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clap::Args;

use super::{Flags, Stop, load, print, tell, verdict};
use crate::cost::chip::mismatch;
use crate::edge::emulator::{CONSOLE, Emulator};
use crate::edge::{cargo, files, firmware, library};
use crate::emit::firmware::TRIPLE;
use crate::emit::library::Interface;
use crate::plan::Part;
use crate::{Compilation, Options, Text, compile, emit, profile};

/// An instruction takes 2⁶ ns there, which are 1.6 of the board's cycles.
const ICOUNT_SHIFT: u8 = 6;

#[derive(Args)]
pub struct Request {
    plan: PathBuf,
    /// What every measured time is multiplied by
    #[arg(long, default_value = "1.5", value_parser = margin)]
    margin: f64,
    /// Take what a calibration printed on the target, instead of measuring here
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// For a microcontroller, measure on QEMU's mps2-an386, whose counts are not cycles on silicon
    #[arg(long, conflicts_with = "from")]
    emulator: bool,
    /// Take the plan as a library, although it could be built as firmware
    #[arg(long)]
    library: bool,
}

fn margin(text: &str) -> Result<f64, &'static str> {
    let margin = text.parse().ok().filter(|margin| (1.0..=1000.0).contains(margin));
    margin.ok_or("give a factor from 1 to 1000, such as 1.5")
}

/// Writes the crate of a calibration, beside the plan's own. Returns its folder.
fn generate(compilation: &Compilation) -> Result<PathBuf, Stop> {
    verdict(compilation)?;
    let folder = Path::new("generated").join(emit::package_name(compilation.name()) + "-profile");
    files::write_crate(&folder, &compilation.files().ok_or(Stop::Rejected)?)?;
    Ok(folder)
}

/// Costs do not depend on the schedule, so a plan that its estimates reject can be measured too.
fn calibrate(path: &Path) -> Result<Text, Stop> {
    let mut compilation = load(path, Flags::REPLAY_ONLY)?;
    compilation.analysis.plan.target.left_out.remove(Part::Calibrate);
    let executable = cargo::build(&generate(&compilation)?, None)?.executable;
    match Command::new(&executable).arg("--calibrate").stderr(Stdio::inherit()).output() {
        Ok(output) if output.status.success() => {
            Ok(Text::new("calibration", &String::from_utf8_lossy(&output.stdout)))
        }
        Ok(output) => Err(format!("the calibration failed: {}", output.status).into()),
        Err(error) => Err(format!("cannot run {}: {error}", executable.display()).into()),
    }
}

fn emulate(compilation: &Compilation) -> Result<Text, Stop> {
    let mut emulator = Emulator::start(&firmware::build(&generate(compilation)?)?, ICOUNT_SHIFT)?;
    let (code, said) = emulator.finish();
    let printed = String::from_utf8_lossy(&emulator.lines(CONSOLE)?).into_owned();
    if code != 0 {
        return Err(
            format!("the calibration failed, and QEMU has exited with {code}\n{said}{printed}").into()
        );
    }
    Ok(Text::new("calibration", &profile::board::as_emulated(&printed)))
}

/// Only the board can measure itself, so this builds what it has to run, and says how to go on.
fn prepare_board(path: &Path, compilation: &Compilation) -> Result<(), Stop> {
    let (folder, path) = (generate(compilation)?, path.display());
    let (built, steps) = if compilation.analysis.options.library {
        let interface = Interface::new(compilation.name(), &compilation.analysis);
        let prefix = &interface.prefix;
        let steps = format!(
            "1. Link this library, or the crate {}, in place of the plan's own.\n\
             2. On the board, call {prefix}_calibrate in C, or {prefix}::calibrate in Rust, with its cycle counter.",
            folder.display()
        );
        (library::build(&folder, &interface.header_path(), Some(TRIPLE))?, steps)
    } else {
        let steps = "1. Load this firmware onto the board. With --library, `qsc profile` builds for any other board.\n\
                     2. Listen to its console, which is UART4 at 115200 baud.";
        (firmware::build(&folder)?, steps.into())
    };
    tell(&format!(
        "This plan is for a Cortex-M4F, which has to measure itself. No profile is written yet.\n{steps}\n\
         3. Save the text that it writes, and run `qsc profile {path} --from FILE`.\n\
         Without a board, `qsc profile {path} --emulator` counts in QEMU.\n"
    ));
    print(&format!("{}\n", built.display()))
}

/// Keeps the old profile unless the new one is valid for the plan.
pub fn run(&Request { ref plan, margin, ref from, emulator, library }: &Request) -> Result<(), Stop> {
    let path = plan.as_path();
    let compiled =
        |profile, options| compile(files::read_plan(path)?, profile, options).map_err(Stop::Invalid);
    let calibrating = |library| compiled(None, Options { calibrates: true, library, ..Options::default() });
    let measured = match from {
        Some(file) => files::read(file)?,
        None => match calibrating(library && !emulator)? {
            board if board.analysis.calibrated_chip().is_none() && emulator => {
                return Err("--emulator is for a plan whose [target] has platform = \"cortex-m4f\""
                    .to_owned()
                    .into());
            }
            board if board.analysis.calibrated_chip().is_none() => calibrate(path)?,
            board if emulator => emulate(&board)?,
            board if board.analysis.plan.target.is_firmware || library => return prepare_board(path, &board),
            _ => return prepare_board(path, &calibrating(true)?),
        },
    };
    let old = files::read_profile(path).ok().flatten().map(|old| old.text);
    let text = profile::succeeding(
        &profile::with_margin(profile::board::within(&measured.text), margin),
        old.as_deref(),
    );
    let profile = Text::new(&measured.path, &text);
    let compilation = compiled(Some(profile.clone()), Options { library, ..Options::default() })?;
    let target = &compilation.analysis.plan.target;
    if let Some(mismatch) = profile::parse(&text).ok().and_then(|profile| mismatch(&profile, target)) {
        return Err(format!(
            "{}: {mismatch}; `qsc profile {}` measures this one",
            measured.path,
            path.display()
        )
        .into());
    }
    if from.is_some() && !compilation.analysis.costs.is_measured() {
        let built = if target.chip().is_some() { "a library" } else { "an executable" };
        let advice = format!("calibrate {built} that this qsc built from it");
        return Err(format!("{} has no cost of this plan; {advice}", measured.path).into());
    }
    let destination = files::profile_path(path);
    files::replace(&destination, |draft| std::fs::write(draft, &profile.text))?;
    tell(&(compilation.report() + "\n"));
    print(&format!("{}\n", destination.display()))?;
    verdict(&compilation)
}
