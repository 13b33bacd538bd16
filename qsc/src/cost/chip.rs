//! What each step costs on a microcontroller: its instructions, or the cycles that the board has counted.

use super::Basis;
use crate::ir::{Count, Instructions, Linear, Site, State};
use crate::plan::{Chip, Target};
use crate::profile::{Board, Profile};
use crate::units::Span;

/// From the interrupt that releases a task to its first step, and back from its last: the handler of a program or of
/// the firmware, and the registers of the FPU.
const DISPATCH: f64 = 200.0;
/// What a task's `run` takes beside its steps.
const RUN: f64 = 80.0;
/// The entry of an exception, and a short section of the program's in which interrupts are masked.
const WAKEUP: f64 = 60.0;

/// A processor, with the profile of its board if that has one.
pub struct Prices<'a> {
    pub chip: &'a Chip,
    pub board: Option<&'a Board>,
}

/// Those of a step, with what each turn takes for its rings.
pub fn instructions(site: &Site, state: &State) -> Instructions {
    let work = site.step().work.instructions(site, state);
    Instructions { per_turn: work.per_turn + site.turning(), ..work }
}

impl<'a> Prices<'a> {
    pub fn new(chip: &'a Chip, profile: Option<&'a Profile>) -> Self {
        let board = profile.and_then(|profile| profile.board.as_ref());
        Self { chip, board: board.filter(|board| board.clock == chip.clock.value) }
    }

    /// In nanoseconds. The `cycles` that were measured replace what is usual of `count`.
    fn time(&self, count: Count, cycles: Option<f64>) -> f64 {
        let usual = cycles.unwrap_or(count.usual * Chip::CYCLES_PER_INSTRUCTION);
        (usual + count.rare * Chip::CYCLES_PER_INSTRUCTION) * 1e9 / self.chip.clock.value.hertz()
    }

    pub fn of_step(&self, site: &Site, state: &State) -> (Linear, Basis) {
        let Instructions { per_turn, per_input, per_output } = instructions(site, state);
        let measured = self.board.and_then(|board| board.cycles(site));
        let cost = Linear {
            fixed: self.time(per_turn, measured.map(|cycles| cycles.per_turn)),
            per_input: self.time(per_input, measured.and_then(|cycles| cycles.per_input)),
            per_output: self.time(per_output, measured.and_then(|cycles| cycles.per_output)),
            ..Linear::ZERO
        };
        (cost, if measured.is_some() { Basis::Profile } else { Basis::Estimate })
    }

    pub fn turn(&self) -> Span {
        Span::of_nanos(self.time(Count { usual: RUN, rare: DISPATCH }, self.board.map(|board| board.turn)))
    }

    /// A calibration has none of the program's interrupts, so no profile replaces it.
    pub fn wakeup(&self) -> Span {
        self.chip.time_of(WAKEUP)
    }
}

/// Why `profile` says nothing about `target`, if it was measured on something else.
pub fn mismatch(profile: &Profile, target: &Target) -> Option<String> {
    match (target.chip().map(|chip| chip.clock.value), &profile.board) {
        (Some(clock), Some(board)) if clock != board.clock => {
            Some(format!("the profile was measured at {}, and the plan's `clock` is {clock}", board.clock))
        }
        (Some(_), None) if profile.calibration.is_some() => {
            Some("the profile was measured on Linux, and the plan is for a Cortex-M4F".into())
        }
        (None, Some(_)) => {
            Some("the profile was measured on a Cortex-M4F, and the plan is not for one".into())
        }
        _ => None,
    }
}
