//! The profile of a microcontroller's board: the cycles that its own counter gave for each step.

use std::collections::HashMap;

use super::{BOARD_FORMAT, RUNTIMES, is_current, margin, steps};
use crate::diagnostic::{Result, error};
use crate::identity::fingerprint;
use crate::ir::Site;
use crate::plan::Chip;
use crate::plan::table::{Table, Value};
use crate::units::{self, Rate, to_f64};

const FIRST_WORDS: &str = "# Cycles as the board counted them.";
const LAST_LINE: &str = "\n[end]";

/// Every figure in it includes the margin.
#[derive(Clone, Debug)]
pub struct Board {
    /// The wait states of flash follow from it, so the cycles hold at no other.
    pub clock: Rate,
    /// What a task takes beside its steps.
    pub turn: f64,
    pub is_current: bool,
    /// Whether QEMU counted them.
    pub is_emulated: bool,
    /// By fingerprint.
    steps: HashMap<String, Cycles>,
}

#[derive(Clone, Copy, Debug)]
pub struct Cycles {
    pub per_turn: f64,
    /// `None` if the step read no tuple, or wrote none.
    pub per_input: Option<f64>,
    pub per_output: Option<f64>,
}

/// The first lines of the profile that a calibration writes on `chip`.
pub fn heading(chip: &Chip) -> String {
    let (runtime, (cycles, seconds)) = (RUNTIMES[0], chip.clock.value.terms());
    let shown = Some(chip.clock.value.to_string()).filter(|text| units::rate(text) == Ok(chip.clock.value));
    let clock = shown.unwrap_or_else(|| format!("{cycles} per {seconds} s"));
    format!(
        "{FIRST_WORDS} qsc multiplies each figure by the margin.\nformat = {BOARD_FORMAT}\n\
         platform = \"cortex-m4f\"\nclock = \"{clock}\"\nmargin = 1.5\nruntime = \"{runtime}\"\n"
    )
}

/// What a calibration has `printed`, with a key that says that it ran in an emulator.
pub fn as_emulated(printed: &str) -> String {
    printed.replacen("\nmargin =", "\nemulated = true\nmargin =", 1)
}

/// The profile within what a terminal has `saved`, or else all of that.
pub fn within(saved: &str) -> &str {
    let Some(rest) = saved.rfind(FIRST_WORDS).map(|start| &saved[start..]) else { return saved };
    rest.find(LAST_LINE).map_or(rest, |end| &rest[..end + LAST_LINE.len()])
}

impl Board {
    pub(super) const KEYS: [&str; 10] = [
        "format",
        "platform",
        "clock",
        "emulated",
        "margin",
        "runtime",
        "turn_cycles",
        "step",
        "end",
        "adapted",
    ];

    pub(super) fn parse(root: &Table) -> Result<Self> {
        root.require("platform", "\"cortex-m4f\"")?.choice(&[("cortex-m4f", ())])?;
        // What comes over a serial line may be cut short in the middle of a number.
        if root.get("end").is_none() {
            return Err(error!(&root.require("format", "")?.at, "this profile is cut short")
                .fix("copy all that the calibration wrote, up to its last line `[end]`"));
        }
        let margin = margin(root)?;
        let cycles = |value: &Value| Ok(margin * to_f64(value.number(1 << 40)?));
        let step = |step: &Value| {
            let table = step.table()?;
            table.only(&[
                "operator",
                "fingerprint",
                "fixed_cycles",
                "per_input_cycles",
                "per_output_cycles",
            ])?;
            let measured = Cycles {
                per_turn: cycles(table.require("fixed_cycles", "500")?)?,
                per_input: table.optional("per_input_cycles", cycles)?,
                per_output: table.optional("per_output_cycles", cycles)?,
            };
            Ok((table.require("fingerprint", "\"its hash\"")?.text()?.into(), measured))
        };
        Ok(Self {
            clock: root.require("clock", "\"168 MHz\"")?.rate()?,
            turn: cycles(root.require("turn_cycles", "100")?)?,
            is_current: is_current(root)?,
            is_emulated: root.optional("emulated", Value::flag)?.unwrap_or(false),
            steps: steps(root)?.iter().map(step).collect::<Result<_>>()?,
        })
    }

    pub fn cycles(&self, site: &Site) -> Option<Cycles> {
        self.steps.get(&fingerprint(site.query, site.circuit, site.id)).copied().filter(|_| self.is_current)
    }
}
