//! The sizes of a library. It never replays, so each ring and port has just what the analysis needs.

mod flash;
mod stacks;

pub use flash::Flash;
pub use stacks::{EXCEPTION_FRAME, Stacks};

use super::{Memory, Sizes, StepSizes};
use crate::ir::{Footprint, InLibrary, SPARE, Site, State, slots};
use crate::schedule::{Problem, Schedule};
use crate::units::Bytes;

// With pointers of 32 bits. Those of 64 bits make them less than twice as large.
/// What the ends of a ring share, and one of those ends.
const RING: Bytes = Bytes(176);
const END: Bytes = Bytes(176);
/// What a step keeps beside its state, its tuples and its ends: clocks, counts and references.
const STEP: Bytes = Bytes(200);
/// The same for each of its tables of keys.
const TABLE: Bytes = Bytes(256);
/// A task's list of its loops, and its handle.
const TASK: Bytes = Bytes(32);
/// The counts of the whole library.
const LIBRARY: Bytes = Bytes(320);

/// What a plan needs of a microcontroller beside its statics.
#[derive(Clone, Debug)]
pub struct ChipSizes {
    pub flash: Flash,
    pub stacks: Stacks,
}

/// A step, with what it has said of itself.
struct Part<'a> {
    site: Site<'a>,
    state: &'a State,
    footprint: Footprint,
}

impl Part<'_> {
    /// One of each tuple that it reads or writes.
    fn tuples(&self) -> Bytes {
        self.site.ports().map(|port| self.site.input_row(port).bytes()).chain([self.site.row().bytes()]).sum()
    }

    /// Its struct. Most operators keep a tuple or two, and one with windows its open pane and those that it merges.
    fn own(&self) -> Bytes {
        let ends = END.times(self.site.ports().len() as u64 + u64::from(!self.site.step().is_sink()));
        let tables = self.state.tables.iter().map(|table| TABLE + Bytes(32).times(table.words as u64));
        STEP + ends + self.tuples().times(2) + self.state.widest.times(5) + tables.sum() + self.footprint.kept
    }

    /// The struct that a program pushes or takes, if the step has a port. That of a source has no padding to spare for a
    /// time unless it has one, and that of a sink has a flag for each NULL. Text ends with a zero byte.
    fn port_tuple(&self) -> Option<Bytes> {
        let (step, query) = (self.site.step(), self.site.query);
        step.connector(query)?.in_library().filter(|&kind| kind == InLibrary::Port)?;
        let has_time = step.source(query).is_none_or(|source| source.time.is_some());
        let (mut bytes, mut alignment) = if has_time { (16_u64, 8) } else { (0, 1) };
        for column in &self.site.row().schema.0 {
            let (width, aligned) = column.ty.layout();
            let width = match column.ty {
                ty if ty.is_float() => width,
                // Half of an `Option` says whether it has a value.
                ty if ty.is_integer() && !step.is_sink() => width / 2,
                _ => width + 1,
            };
            (bytes, alignment) = (bytes.next_multiple_of(aligned) + width, alignment.max(aligned));
        }
        Some(Bytes(bytes.next_multiple_of(alignment)))
    }
}

pub fn size(problem: &Problem, schedule: &Schedule, blocks: &[bool]) -> Sizes {
    let (&Problem { circuit, states, query, envelopes, .. }, mut memory) = (problem, Memory::default());
    let sites = Site::all(query, circuit, envelopes).zip(states);
    let parts = Vec::from_iter(sites.map(|(site, state)| Part {
        site,
        state,
        footprint: site.step().work.footprint(&site),
    }));
    let (mut steps, mut largest) = (Vec::new(), (0, Bytes(0)));
    let widths = if problem.plan.target.chip().is_some() { 1 } else { 2 };
    memory.steps = (LIBRARY + TASK.times(schedule.tasks.len() as u64)).times(widths);
    for ((id, part), readers) in parts.iter().enumerate().zip(circuit.readers()) {
        let (row, before) = (part.site.row(), memory.total());
        let mut sizes = StepSizes { has_blocks: blocks[id], ..StepSizes::default() };
        let holdings = readers.iter().map(|&(reader, port)| schedule.holdings[reader][port]);
        if let Some(held) = holdings.reduce(f64::max) {
            sizes.needed = slots(held) + SPARE;
            sizes.capacity = sizes.needed;
            let slot = row.bytes() + row.bare_bytes().times(sizes.has_blocks.into());
            memory.rings = memory.rings + slot.times(sizes.capacity) + RING.times(widths);
        }
        if let Some(tuple) = part.port_tuple() {
            // A tuple is in a port no earlier than its timestamp. A source's step has taken it within its delay, and the
            // program has taken a row within `queue` after that of its sink.
            let delay = Some(schedule.delay(id).total()).and_then(|delay| delay.finite());
            let stall = part.site.node().as_sink().map(|sink| sink.queue).unwrap_or_default();
            let stay = delay.unwrap_or(schedule.task(id).period()) + stall;
            sizes.port = slots(envelopes[id].within(stay)) + 1;
            memory.ports = memory.ports + tuple.times(sizes.port) + RING.times(widths);
        }
        memory.states =
            memory.states + Bytes(part.state.total().0.saturating_sub(part.footprint.constants.0));
        memory.steps = memory.steps + part.own().times(widths);
        let added = Bytes(memory.total().0 - before.0);
        largest = if added > largest.1 { (id, added) } else { largest };
        steps.push(sizes);
    }
    if let Some(board) = &problem.board {
        memory.board = board.memory(circuit, schedule);
    }
    let chip = problem.plan.target.chip().map(|_| ChipSizes {
        flash: Flash::estimate(problem, schedule, &parts, blocks),
        stacks: Stacks::estimate(problem, schedule, &parts),
    });
    memory.stacks = chip.as_ref().map_or(Bytes(0), |chip| chip.stacks.total(schedule));
    Sizes { steps, journals: Vec::new(), history: 0, stack: Bytes(0), memory, largest, chip }
}
