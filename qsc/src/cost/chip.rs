//! What each step costs on a microcontroller: its instructions, or the cycles that the board has counted.

use super::Basis;
use crate::ir::{Count, Instructions, Linear, Site, State, usual};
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
    site.with_rings(site.step().work.instructions(site, state))
}

impl<'a> Prices<'a> {
    pub fn new(chip: &'a Chip, profile: Option<&'a Profile>) -> Self {
        let board = profile.and_then(|profile| profile.board.as_ref());
        Self { chip, board: board.filter(|board| board.clock == chip.clock.value) }
    }

    /// In nanoseconds. The `cycles` that were measured replace what is usual of `count`.
    fn time(&self, count: Count, cycles: Option<f64>, per_instruction: f64) -> f64 {
        let estimate = count.total() * per_instruction;
        // A measurement may have some of what is rare in it already.
        let cycles = cycles
            .map_or(estimate, |cycles| (cycles + count.rare * per_instruction).min(estimate).max(cycles));
        cycles * 1e9 / self.chip.clock.value.hertz()
    }

    pub fn of_step(&self, site: &Site, state: &State) -> (Linear, Basis) {
        let Instructions { per_turn, per_input, per_output } = instructions(site, state);
        let (counts, measured) =
            ([per_turn, per_input, per_output], self.board.and_then(|board| board.cycles(site)));
        let mut cycles = measured.map_or([None; 3], |it| [Some(it.per_turn), it.per_input, it.per_output]);
        // A board that is slower than the margin assumes is so on the paths that it did not take, too.
        let slowness =
            |part: usize| Some(cycles[part]? / counts[part].total()).filter(|ratio| ratio.is_finite());
        let per_instruction = (1..3).filter_map(slowness).fold(Chip::CYCLES_PER_INSTRUCTION, f64::max);
        // Turns that no tuple has reached say too little about the others.
        if (1..3).any(|part| counts[part].usual > 0.0 && cycles[part].is_none()) {
            cycles[0] = cycles[0].map(|idle| idle.max(per_turn.total() * per_instruction));
        }
        let [fixed, per_input, per_output] =
            [0, 1, 2].map(|part| self.time(counts[part], cycles[part], per_instruction));
        let basis = if measured.is_some() { Basis::Profile } else { Basis::Estimate };
        (Linear { fixed, per_input, per_output, ..Linear::ZERO }, basis)
    }

    pub fn turn(&self) -> Span {
        let running = self.time(usual(RUN), self.board.map(|board| board.turn), Chip::CYCLES_PER_INSTRUCTION);
        Span::of_nanos(running) + self.chip.time_of(DISPATCH)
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
