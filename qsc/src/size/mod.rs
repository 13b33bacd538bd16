//! The size of everything that is static, and the memory that it adds up to.

mod bare;
mod disk;

pub use bare::{ChipSizes, EXCEPTION_FRAME, Stacks};
pub use disk::{Disk, check_disks};

use crate::ir::{AT_A_JOIN, DENSER, Plan, SPARE, StepId, TimeBase, rows_of, slots};
use crate::schedule::{Problem, Schedule, Task, loops};
use crate::units::{Bytes, Span};

/// Statics beyond this cannot be linked in the usual code model.
pub const MOST_MEMORY: Bytes = Bytes(1536 << 20);
/// A replay passes chunks from step to step, which is fastest while they stay in the cache.
const CHUNK: u64 = 16 << 10;
/// More bare rows fit into a chunk, of a signal that gives as many in this time.
const BLOCK: Span = Span::millis(100);
/// How long the thread that reads a file may stall.
const READ_AHEAD: Span = Span::millis(250);
/// How long the thread of the monitors may stall before it loses turns.
const JOURNAL: Span = Span::millis(200);
/// The basic windows of all steps together, which a report repeats.
const HISTORY: u64 = 4000;
/// The counters of a ring's writer, and of each reader, have a cache line to themselves.
const COUNTERS: Bytes = Bytes(128);
/// The name of a column of a source or sink, and the count of its NULLs.
const NULL_COUNT: Bytes = Bytes(24);

#[derive(Clone, Debug, Default)]
pub struct StepSizes {
    /// The tuples that its ring has to hold by the analysis, and those that it has room for.
    pub needed: u64,
    pub capacity: u64,
    /// Whether each slot of that, and of the ring from a source's file, also has room for a bare row of a block.
    pub has_blocks: bool,
    /// The ring between a source or sink and the thread of its file.
    pub file_ring: u64,
    /// The ring between a source and the thread that records it.
    pub record_ring: u64,
    /// The ring between a source and the thread of its history.
    pub history_ring: u64,
    /// Set for a history or a store.
    pub disk: Option<Disk>,
    /// The ring between the thread of a socket and its source.
    pub inbox: u64,
    /// Tuples that a source can keep to put them in order.
    pub reorder: u64,
    /// Tuples that the port of a library holds.
    pub port: u64,
}

impl StepSizes {
    /// More tuples in its ring are worth a warning. A batch fills a ring by design, so those that the bounds expect are not.
    pub fn fill_warning(&self) -> u64 {
        (self.capacity - self.capacity / 10).max(self.needed.saturating_sub(SPARE))
    }
}

#[derive(Clone, Debug)]
pub struct Sizes {
    pub steps: Vec<StepSizes>,
    /// The turns that each task's journal holds, and the basic windows that are kept.
    pub journals: Vec<u64>,
    pub history: u64,
    pub stack: Bytes,
    pub memory: Memory,
    /// The step with the most memory, and how much that is.
    pub largest: (StepId, Bytes),
    /// Set for a microcontroller.
    pub chip: Option<ChipSizes>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Memory {
    pub rings: Bytes,
    pub states: Bytes,
    pub files: Bytes,
    pub stacks: Bytes,
    pub monitors: Bytes,
    /// Only a library has these: the structs of its steps, its ports, and in firmware the statics of the board.
    pub steps: Bytes,
    pub ports: Bytes,
    pub board: Bytes,
}

impl Memory {
    /// Each part with its JSON key and its words.
    pub fn parts(&self) -> [(&'static str, &'static str, Bytes); 8] {
        [
            ("rings_bytes", "rings", self.rings),
            ("states_bytes", "operator states", self.states),
            ("files_bytes", "file queues", self.files),
            ("stacks_bytes", "stacks", self.stacks),
            ("monitors_bytes", "monitors", self.monitors),
            ("steps_bytes", "steps", self.steps),
            ("ports_bytes", "ports", self.ports),
            ("board_bytes", "board", self.board),
        ]
    }

    pub fn total(&self) -> Bytes {
        self.parts().iter().map(|part| part.2).sum()
    }
}

/// "2 KiB rings + 96 B stacks", of such `parts`.
pub fn sum_of(parts: &[(&str, &str, Bytes)]) -> String {
    let parts = parts.iter().filter(|part| part.2.0 > 0);
    parts.map(|(_, words, bytes)| format!("{bytes} {words}")).collect::<Vec<_>>().join(" + ")
}

impl Sizes {
    pub fn fit(&self, plan: &Plan) -> bool {
        let limit = plan.target.chip().and_then(|chip| chip.flash.as_ref());
        let exceeds_flash =
            self.chip.as_ref().zip(limit).is_some_and(|(chip, limit)| chip.flash.total() > limit.value);
        self.memory.total() <= memory_limit(plan) && !exceeds_flash
    }
}

/// The turns of each journal, the windows of the history, and the memory of both.
fn monitors(schedule: &Schedule, is_timed: bool, spins: bool) -> (Vec<u64>, u64, Bytes) {
    let most = if spins { 32_768 } else { 4096 };
    let turns = |task: &Task| {
        slots(if is_timed { task.releases.hertz() * JOURNAL.seconds() } else { 0.0 }).clamp(16, most)
    };
    let (journals, task_of): (Vec<u64>, _) =
        (schedule.tasks.iter().map(turns).collect(), &schedule.grouping.task_of);
    let history = (HISTORY / task_of.len() as u64).clamp(16, 240);
    // A turn of a step is in the journal, and then in the open window, which is about as long.
    let of_step = |&task: &usize| Bytes(3 * 48).times(journals[task]) + Bytes(120).times(history);
    let memory = task_of.iter().map(of_step).sum();
    (journals, history, memory)
}

pub fn memory_limit(plan: &Plan) -> Bytes {
    plan.target.memory().min(MOST_MEMORY)
}

/// `is_timed` is false for an executable that only replays, whose rings depend on no rate.
pub fn size(problem: &Problem, schedule: &Schedule, is_timed: bool) -> Sizes {
    // No bound relies on blocks, so a plan that lacks the memory or the flash for them does without.
    let blocks = (problem.plan.schedule.fuse || !is_timed).then(|| loops::blocks(problem, schedule));
    let sizes = blocks.map(|blocks| size_with(problem, schedule, is_timed, &blocks));
    let fitting = sizes.filter(|sizes| sizes.fit(problem.plan));
    fitting
        .unwrap_or_else(|| size_with(problem, schedule, is_timed, &vec![false; problem.circuit.steps.len()]))
}

fn size_with(problem: &Problem, schedule: &Schedule, is_timed: bool, blocks: &[bool]) -> Sizes {
    if problem.query.is_bare {
        return bare::size(problem, schedule, blocks);
    }
    let (&Problem { circuit, states, .. }, mut memory) = (problem, Memory::default());
    let (mut steps, mut largest, mut widest) = (Vec::new(), (0, Bytes(0)), Bytes(0));
    let mut threads = schedule.tasks.len() as u64 + 1;
    for ((id, step), readers) in circuit.steps.iter().enumerate().zip(circuit.readers()) {
        let node = &problem.query.nodes[step.node];
        let (tuple, before) = (circuit.rows[step.row].bytes(), memory.total());
        let mut sizes = StepSizes { has_blocks: blocks[id], ..StepSizes::default() };
        let (mut chunk, mut bare) = ((CHUNK / tuple.0).clamp(16, 1024), Bytes(0));
        if sizes.has_blocks {
            bare = circuit.rows[step.row].bare_bytes();
            chunk = (CHUNK / bare.0.max(4)).min(slots(step.rate.hertz() * BLOCK.seconds())).max(chunk);
        }
        if let Some(held) =
            readers.iter().map(|&(reader, port)| schedule.holdings[reader][port]).reduce(f64::max)
        {
            let feeds_a_join = readers.iter().any(|&(reader, _)| circuit.steps[reader].inputs.len() > 1);
            let least = match (feeds_a_join, problem.plan.schedule.fuse || !is_timed) {
                (true, _) => AT_A_JOIN,
                (false, true) => chunk,
                (false, false) => 0,
            };
            sizes.needed = slots(held) + SPARE;
            let is_kept = readers.iter().any(|&(reader, port)| circuit.steps[reader].inputs[port].is_kept);
            sizes.capacity = sizes.needed.max(least).max(if is_kept { slots(DENSER * held) } else { 0 });
            memory.rings = memory.rings
                + (tuple + bare).times(sizes.capacity)
                + COUNTERS.times(1 + readers.len() as u64);
        }
        let buffered = |span: Span| {
            let turn = schedule.task(id).period() + schedule.task(id).response.finite().unwrap_or_default();
            if is_timed { slots(problem.envelopes[id].within(span + turn)).max(chunk) } else { chunk }
        };
        let source = step.source(problem.query);
        if let Some(source) = source {
            (sizes.file_ring, sizes.record_ring) = (buffered(READ_AHEAD), buffered(source.queue));
            sizes.history_ring = source.retain.as_ref().map_or(0, |_| sizes.record_ring);
            // A sender's clock may be ahead by as much as its link may take.
            let link = if let TimeBase::Link(delay) = source.traits.time_base { delay } else { Span::ZERO };
            sizes.inbox = if source.is_live() { buffered(READ_AHEAD + link) } else { 0 };
            if source.disorder > Span::ZERO {
                sizes.reorder = slots(rows_of(source, step).within(source.disorder)) + AT_A_JOIN;
            }
        } else if let Some(sink) = node.as_sink() {
            sizes.file_ring =
                buffered(sink.queue).max(if is_timed { slots(2.0 * schedule.holdings[id][0]) } else { 0 });
        }
        if let Some(needs) = step.connector(problem.query).map(|connector| connector.needs()) {
            (memory.files, threads) = (memory.files + needs.memory, threads + needs.threads);
        }
        if let Some(archive) = node.archive().filter(|_| sizes.file_ring > 0) {
            let disk = sizes.disk.insert(Disk::of(
                archive,
                problem.query,
                node,
                &circuit.rows[step.row],
                problem.envelopes[id],
            ));
            // One thread writes, and one syncs.
            (memory.files, threads) = (memory.files + disk.memory(), threads + 2);
        }
        if sizes.file_ring > 0 {
            memory.files = memory.files
                + NULL_COUNT.times(node.schema.0.len() as u64)
                + tuple.times(sizes.file_ring + sizes.record_ring + sizes.history_ring + sizes.inbox)
                + bare.times(sizes.file_ring)
                + (tuple + Bytes(8)).times(sizes.reorder);
        }
        memory.states = memory.states + states[id].total();
        let keys = states[id].tables.iter().map(|table| Bytes(8 * table.words as u64));
        widest = keys
            .chain([states[id].widest, tuple.times(1 + step.inputs.len() as u64)])
            .fold(widest, Bytes::max);
        let added = Bytes(memory.total().0 - before.0);
        largest = if added > largest.1 { (id, added) } else { largest };
        steps.push(sizes);
    }
    // Tuples and summaries pass over the stack by value, a few dozen at a time at most.
    let stack = Bytes((Bytes(96 << 10) + widest.times(64)).0.next_multiple_of(16 << 10));
    memory.stacks = stack.times(if is_timed { threads } else { 0 });
    let (journals, history);
    (journals, history, memory.monitors) = monitors(schedule, is_timed, problem.plan.target.spins());
    Sizes { steps, journals, history, stack, memory, largest, chip: None }
}

#[cfg(test)]
mod tests {
    use crate::{Options, Text, compile};

    #[test]
    fn a_ring_warns_only_of_more_than_the_bounds_expect() {
        let plan = Text::new("plan.toml", include_str!("../../../plans/bearing.toml"));
        let analysis = compile(plan, None, Options::default()).unwrap().analysis;
        for sizes in analysis.sizes.steps.iter().filter(|sizes| sizes.capacity >= 10) {
            let warning = sizes.fill_warning();
            assert!(warning + super::SPARE >= sizes.needed && warning < sizes.capacity, "{sizes:?}");
        }
    }
}
