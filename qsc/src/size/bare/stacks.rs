//! The one stack of a Cortex-M4F, on which the tasks nest by their priorities.

use std::collections::BTreeMap;

use super::Part;
use crate::schedule::{Problem, Schedule, loops};
use crate::units::Bytes;

/// What the processor pushes at an interrupt: 8 words, 18 for its FPU, and up to 2 to align them.
pub const EXCEPTION_FRAME: Bytes = Bytes(112);
/// The function that a program calls, and the task's own.
const TURN: Bytes = Bytes(160);
/// A step's registers and cursors, and the routines of rings and of f64 beneath it.
const STEP: Bytes = Bytes(240);
const BENEATH: Bytes = Bytes(260);
/// To push, to take, or to read the counts.
const CALL: Bytes = Bytes(200);
/// In firmware: a task's handler, which also spells its lines.
const HANDLER: Bytes = Bytes(320);
/// Its idle loop, which writes the report.
const IDLE: Bytes = Bytes(400);
/// Its two interrupts above the tasks.
const TIMER: Bytes = Bytes(128);

#[derive(Clone, Debug)]
pub struct Stacks {
    /// No task runs before that has ended.
    pub start: Bytes,
    /// For a turn of each, without an exception frame.
    pub tasks: Vec<Bytes>,
    /// What the tasks interrupt: a call that takes results, or the idle loop.
    pub below: Bytes,
    /// Each interrupt above them: one that pushes tuples, or those of the board.
    pub above: Vec<Bytes>,
}

impl Stacks {
    pub(super) fn estimate(problem: &Problem, schedule: &Schedule, parts: &[Part]) -> Self {
        let is_firmware = problem.board.is_some();
        let (mut tasks, mut making) = (vec![Bytes(0); schedule.tasks.len()], Bytes(0));
        for each in loops::divide(problem.circuit, schedule) {
            let members = || each.steps.iter().map(|&id| &parts[id]);
            // Tuples, keys and panes pass over the stack by value.
            let frame = |part: &Part| {
                let keys =
                    part.state.tables.iter().map(|table| Bytes(8 * table.words as u64) + STEP).sum::<Bytes>();
                let values = part.tuples() + part.port_tuple().unwrap_or_default() + keys;
                STEP + values.times(3) + part.state.widest.times(6) + Bytes(part.footprint.formulas.variables)
            };
            let routines = members().flat_map(|part| &part.footprint.formulas.routines);
            let beneath = routines.map(|routine| Bytes(routine.stack)).fold(BENEATH, Bytes::max);
            let caller = TURN + HANDLER.times(is_firmware.into());
            tasks[each.task] = tasks[each.task].max(caller + members().map(frame).sum() + beneath);
            // A loop is made on the stack, from its parts, with all of its state that has no static of its own.
            let inline = |part: &Part| {
                part.own() + (part.footprint.inline_state + part.footprint.kept + part.tuples()).times(3)
            };
            making = making.max(members().map(inline).sum());
        }
        let ends = parts.iter().map(|part| 1 + part.site.ports().len() as u64).sum();
        let call = CALL + parts.iter().filter_map(Part::port_tuple).max().unwrap_or_default().times(3);
        let (below, above) = if is_firmware { (IDLE, vec![TIMER; 2]) } else { (call, vec![call]) };
        Self { start: CALL + (super::END + Bytes(32)).times(ends) + making, tasks, below, above }
    }

    /// The tasks of one priority never interrupt each other.
    pub fn nested(&self, schedule: &Schedule) -> Bytes {
        let mut levels = BTreeMap::new();
        for (task, &stack) in schedule.tasks.iter().zip(&self.tasks) {
            let deepest = levels.entry(task.priority).or_insert(stack);
            *deepest = stack.max(*deepest);
        }
        self.below + levels.values().chain(&self.above).map(|&stack| EXCEPTION_FRAME + stack).sum()
    }

    /// The greater of each.
    pub fn or(&self, other: &Self) -> Self {
        let each = |own: &[Bytes], others: &[Bytes]| own.iter().zip(others).map(|(a, b)| *a.max(b)).collect();
        let (tasks, above) = (each(&self.tasks, &other.tasks), each(&self.above, &other.above));
        Self { start: self.start.max(other.start), tasks, below: self.below.max(other.below), above }
    }

    pub fn total(&self, schedule: &Schedule) -> Bytes {
        self.nested(schedule).max(self.start)
    }
}
