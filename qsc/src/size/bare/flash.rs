//! The code and the constants of a plan on a Cortex-M4F, before anything is built.

use std::collections::BTreeSet;

use super::Part;
use crate::ir::NodeId;
use crate::plan::Type;
use crate::schedule::board::Board;
use crate::schedule::{Problem, Schedule, loops};
use crate::units::Bytes;

/// Rings, clocks, f64 and long division in software, and copying.
const RUNTIME: Bytes = Bytes(6500);
/// The vectors, the start, timers, UARTs, the report, and the digits of integers and of an f32.
const BOARD: Bytes = Bytes(14_000);
/// To spell the lines of a sink, and more once if any has an f64.
const LINE: Bytes = Bytes(700);
const DOUBLES: Bytes = Bytes(4000);
/// A task's handler in firmware.
const HANDLER: Bytes = Bytes(600);
/// The functions of a task or a port that a program calls.
const EXPORT: Bytes = Bytes(200);
/// To make a step and its ring. That takes more where the frame of the start is too large for short offsets.
const MAKING: [Bytes; 2] = [Bytes(1100), Bytes(1900)];
const FEW_STEPS: usize = 12;
/// To begin and finish its turn.
const STEP: Bytes = Bytes(900);
/// To copy or convert a column of a tuple.
const COLUMN: Bytes = Bytes(60);

#[derive(Clone, Debug)]
pub struct Flash {
    /// The code and the constants of each step.
    pub steps: Vec<[Bytes; 2]>,
    /// Such as `sin`.
    pub routines: Bytes,
    pub runtime: Bytes,
    pub board: Bytes,
}

impl Flash {
    pub(super) fn estimate(problem: &Problem, schedule: &Schedule, parts: &[Part], blocks: &[bool]) -> Self {
        // A step has a copy of what it computes for each way in which it is given tuples.
        let mut ways = vec![1; parts.len()];
        for each in loops::divide(problem.circuit, schedule) {
            let has_blocks = problem.circuit.steps[each.steps[0]].inputs.iter().any(|port| blocks[port.from]);
            each.steps
                .iter()
                .for_each(|&id| ways[id] += u64::from(has_blocks) + u64::from(each.steps.len() > 1));
        }
        let of_step = |(Part { site, footprint, .. }, ways): (&Part, u64)| {
            let rows = site.ports().map(|port| site.input_row(port)).chain([site.row()]);
            let copying = COLUMN.times(rows.map(|row| row.columns().count() as u64).sum());
            let further = STEP.times(ways - 1) + MAKING[usize::from(parts.len() > FEW_STEPS)];
            [
                STEP + footprint.code + further + (copying + Bytes(footprint.formulas.code)).times(ways),
                footprint.constants,
            ]
        };
        let ports = parts.iter().filter_map(Part::port_tuple).count();
        let of_board = |board: &Board| {
            let mut columns = board.lines.iter().flat_map(|line| &parts[line.step].site.row().schema.0);
            let doubles = DOUBLES.times(columns.any(|column| column.ty == Type::F64).into());
            BOARD
                + HANDLER.times(schedule.tasks.len() as u64)
                + LINE.times(board.lines.len() as u64)
                + doubles
        };
        let routines = BTreeSet::from_iter(parts.iter().flat_map(|part| &part.footprint.formulas.routines));
        Self {
            steps: parts.iter().zip(ways).map(of_step).collect(),
            routines: routines.into_iter().map(|routine| Bytes(routine.code)).sum(),
            runtime: RUNTIME + EXPORT.times((schedule.tasks.len() + 3 * ports) as u64),
            board: problem.board.as_ref().map(of_board).unwrap_or_default(),
        }
    }

    /// Each part with its JSON key and its words.
    pub fn parts(&self) -> [(&'static str, &'static str, Bytes); 5] {
        let [code, constants] = [0, 1].map(|kind| self.steps.iter().map(|step| step[kind]).sum());
        [
            ("steps_bytes", "steps", code),
            ("constants_bytes", "taps and rules", constants),
            ("functions_bytes", "functions", self.routines),
            ("runtime_bytes", "runtime", self.runtime),
            ("board_bytes", "board", self.board),
        ]
    }

    pub fn total(&self) -> Bytes {
        self.parts().iter().map(|part| part.2).sum()
    }

    /// The node with the most, and how much that is.
    pub fn largest(&self, problem: &Problem) -> (NodeId, Bytes) {
        let of_node = |node| self.steps[problem.circuit.steps_of(node)].as_flattened().iter().copied().sum();
        problem
            .query
            .used()
            .map(|(node, _)| (node, of_node(node)))
            .max_by_key(|&(_, bytes)| bytes)
            .unwrap_or_default()
    }
}
