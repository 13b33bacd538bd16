//! What the times of a microcontroller rest on.

use serde_json::{Value, json};

use crate::analysis::Analysis;
use crate::cost::{Basis, chip};
use crate::plan::Chip;

/// Whether any cost is a count of instructions, and whether any was measured on the board.
fn bases(analysis: &Analysis) -> [bool; 2] {
    [Basis::Estimate, Basis::Profile].map(|basis| analysis.costs.steps.iter().any(|cost| cost.basis == basis))
}

/// The lines that follow `assumes`.
pub fn lines(analysis: &Analysis) -> Vec<String> {
    let Some(chip) = analysis.plan.target.chip() else { return Vec::new() };
    let (clock, margin) = (chip.clock.value, Chip::CYCLES_PER_INSTRUCTION);
    match bases(analysis) {
        [true, _] => vec![
            "the estimates are instruction counts from an emulator, which are not cycles on silicon".into(),
            format!(
                "a margin of {margin} cycles per instruction at {clock}, until `qsc profile` has the board's own"
            ),
        ],
        [false, true] if analysis.costs.is_emulated => vec![
            "the profile has instruction counts from an emulator, which are not cycles on silicon".into(),
            format!(
                "1.6 cycles per instruction at {clock} times its margin, and {margin} for paths that it did not take"
            ),
        ],
        [false, true] => vec![format!(
            "the board's cycles at {clock}, and a margin of {margin} cycles per instruction for paths that it did not take"
        )],
        [false, false] => Vec::new(),
    }
}

/// Adds the same to the JSON `report`, and the instructions of each step.
pub fn describe(analysis: &Analysis, report: &mut Value) {
    let Some(chip) = analysis.plan.target.chip() else { return };
    report["processor"] = json!({
        "name": analysis.plan.target.platform.name(),
        "clock_hz": chip.clock.value.hertz(),
        "cycles_per_instruction": Chip::CYCLES_PER_INSTRUCTION,
        "notes": lines(analysis),
    });
    for site in analysis.sites() {
        let counts = chip::instructions(&site, &analysis.states[site.id]);
        let [per_turn, per_input, per_output] =
            [counts.per_turn, counts.per_input, counts.per_output].map(|count| count.total().ceil() as u64);
        report["steps"][site.id]["instructions"] =
            json!({ "per_turn": per_turn, "per_input": per_input, "per_output": per_output });
    }
}
