//! The sizes of a library. It never replays, so each ring and port has just what the analysis needs.

use super::{Memory, Sizes, StepSizes};
use crate::ir::{InLibrary, Row, SPARE, slots};
use crate::schedule::{Problem, Schedule};
use crate::units::Bytes;

/// The ends of a ring, in the steps that read and write it, and what they share.
const END: Bytes = Bytes(320);

/// At most what a port takes for a tuple: every column that is declared, with a flag or a zero byte and its padding.
fn port_bytes(row: &Row) -> Bytes {
    Bytes(16 + row.schema.0.iter().map(|column| (column.ty.layout().0 + 1).next_multiple_of(8)).sum::<u64>())
}

pub fn size(problem: &Problem, schedule: &Schedule, blocks: &[bool]) -> Sizes {
    let (&Problem { circuit, states, query, .. }, mut memory) = (problem, Memory::default());
    let (mut steps, mut largest) = (Vec::new(), (0, Bytes(0)));
    for ((id, step), readers) in circuit.steps.iter().enumerate().zip(circuit.readers()) {
        let (row, before) = (&circuit.rows[step.row], memory.total());
        let mut sizes = StepSizes { has_blocks: blocks[id], ..StepSizes::default() };
        let holdings = readers.iter().map(|&(reader, port)| schedule.holdings[reader][port]);
        if let Some(held) = holdings.reduce(f64::max) {
            sizes.needed = slots(held) + SPARE;
            sizes.capacity = sizes.needed;
            let slot = row.bytes() + row.bare_bytes().times(sizes.has_blocks.into());
            memory.rings = memory.rings + slot.times(sizes.capacity) + END.times(1 + readers.len() as u64);
        }
        if step.connector(query).and_then(|connector| connector.in_library()) == Some(InLibrary::Port) {
            // A tuple is in a port no earlier than its timestamp. A source's step has taken it within its delay, and the
            // program has taken a row within `queue` after that of its sink.
            let delay = Some(schedule.delay(id).total()).and_then(|delay| delay.finite());
            let stall = query.nodes[step.node].as_sink().map(|sink| sink.queue).unwrap_or_default();
            let stay = delay.unwrap_or(schedule.task(id).period()) + stall;
            sizes.port = slots(problem.envelopes[id].within(stay)) + 1;
            memory.files = memory.files + port_bytes(row).times(sizes.port);
        }
        memory.states = memory.states + states[id].total();
        let added = Bytes(memory.total().0 - before.0);
        largest = if added > largest.1 { (id, added) } else { largest };
        steps.push(sizes);
    }
    if let Some(board) = &problem.board {
        memory.files = memory.files + board.memory(circuit, schedule);
    }
    Sizes { steps, journals: Vec::new(), history: 0, stack: Bytes(0), memory, largest }
}
