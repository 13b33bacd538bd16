//! Divides the steps of each task into the loops that run them, and finds the rings that carry blocks.
//!
//! Keys, costs, monitors and snapshots are those of steps. So neither changes any of them.

use super::{Problem, Schedule};
use crate::ir::{Circuit, Intake, StepId, Take};
use crate::sort::Sort;
use crate::units::{Bytes, Span};

/// As `omissions::STEPS` of the runtime.
const LONGEST: usize = 8;
/// Wider rows gain little from leaving out their timestamps.
const WIDEST: Bytes = Bytes(32);

/// Consecutive steps of a task, each of which only the next reads. Those between the first and the last give a row
/// for every tuple.
///
/// So a `where` begins a loop, or else ends one. In the middle it would need a branch, which noisy data mispredict.
#[derive(Debug, PartialEq)]
pub struct Loop {
    pub task: usize,
    pub steps: Vec<StepId>,
}

/// In the order in which they run.
pub fn divide(circuit: &Circuit, schedule: &Schedule) -> Vec<Loop> {
    let (readers, task_of, quotas) = (circuit.readers(), &schedule.grouping.task_of, &schedule.quotas);
    let intakes: Vec<Intake> = circuit.steps.iter().map(|step| step.traits().intake).collect();
    let can_feed = |from: StepId, to: StepId| {
        let is_direct =
            matches!(circuit.steps[to].inputs[..], [port] if port.wait == Span::ZERO && !port.is_kept);
        // The loop keeps to the quota of its first step.
        let keeps_up = || match (quotas[from].takes[0], quotas[to].takes[0]) {
            (Take::UpTo(first), Take::UpTo(next)) | (Take::Lean(first), Take::Lean(next)) => first <= next,
            (_, next) => next == Take::All,
        };
        let is_alone = task_of[from] == task_of[to] && readers[from] == [(to, 0)];
        intakes[from] >= Intake::Selection
            && intakes[to] >= Intake::Consumer
            && is_direct
            && is_alone
            && keeps_up()
    };
    let mut steps: Vec<StepId> = (0..circuit.steps.len()).collect();
    steps.order_by_key(|&step| task_of[step]);
    let mut begins = vec![false; steps.len()];
    for pair in steps.windows(2) {
        begins[pair[0]] = intakes[pair[0]] == Intake::Selection && can_feed(pair[0], pair[1]);
    }
    let goes_on = |&from: &StepId, &to: &StepId| can_feed(from, to) && !begins[to];
    let chains = steps.chunk_by(goes_on).flat_map(|chain| chain.chunks(LONGEST));
    chains.map(|steps| Loop { task: task_of[steps[0]], steps: steps.into() }).collect()
}

/// For each step, whether its ring carries blocks: it is a fast signal of few columns, and all its readers take them.
pub fn blocks(problem: &Problem, schedule: &Schedule) -> Vec<bool> {
    let (circuit, readers) = (problem.circuit, problem.circuit.readers());
    let mut is_inner = vec![false; circuit.steps.len()];
    for Loop { steps, .. } in divide(circuit, schedule) {
        steps[..steps.len() - 1].iter().for_each(|&id| is_inner[id] = true);
    }
    let takes_blocks = |&(reader, _): &(StepId, usize)| {
        let step = &circuit.steps[reader];
        let sink = problem.query.nodes[step.node].as_sink().filter(|_| step.is_sink());
        sink.map_or_else(|| step.traits().intake >= Intake::Blocks, |sink| sink.connector.takes_blocks())
    };
    // Whether a step passes blocks on, through its ring or within its loop.
    let mut passes = Vec::new();
    for (id, step) in circuit.steps.iter().enumerate() {
        let traits = step.traits();
        let has = traits.gives_blocks && step.suits_blocks(problem.plan.target.chip().is_some())
            || traits.intake == Intake::Map && passes[step.inputs[0].from];
        let fits = circuit.rows[step.row].bare_bytes() <= WIDEST && readers[id].iter().all(takes_blocks);
        passes.push(has && (fits || is_inner[id]));
    }
    passes.into_iter().zip(is_inner).map(|(passes, is_inner)| passes && !is_inner).collect()
}

#[cfg(test)]
mod tests {
    use crate::{Options, Text, compile};

    /// The loops, in which a step whose ring carries blocks is a capital.
    fn loops(streams: &str) -> String {
        let text = "source.s = { kind = 'simulate', rate = '10 kHz', class = 'continuous', columns.x = { type = 'f32', signal = 't' } }
            sink.out = { from = 'z', kind = 'discard' }\n"
            .to_owned()
            + streams;
        let analysis = compile(Text::new("plan.toml", &text), None, Options::default()).unwrap().analysis;
        let name = |&step: &usize| {
            let name = crate::report::name_of(&analysis, step);
            if analysis.sizes.steps[step].has_blocks { name.to_uppercase() } else { name.into() }
        };
        let loops = super::divide(&analysis.circuit, &analysis.schedule);
        loops.iter().map(|each| each.steps.iter().map(name).collect()).collect::<Vec<String>>().join(" ")
    }

    #[test]
    fn a_loop_ends_at_a_where_a_window_a_fork_a_connector_and_the_end_of_its_task() {
        let plan = "stream.a = { from = 's', select.x = \"lowpass(x, '1 kHz')\" }
            stream.b = { from = 'a', select.x = '2 * x' }
            stream.c = { from = 'b', where = 'x > 3' }
            stream.d = { from = 'c', select.x = 'x * x' }
            stream.e = { from = 'd', window = '1 s', aggregate.x = 'max(x)' }
            stream.f = { from = 'e', select.x = 'x + 1' }
            stream.g = { from = 'f', select.y = 'x + 2' }
            stream.z = { join = ['f', 'g'] }\n";
        assert_eq!(loops(plan), "S abc de f g z out");
        assert_eq!(loops(&format!("{plan}schedule.fuse = false")), "s a b c d e f g z out");
    }

    #[test]
    fn a_where_that_marks_no_gaps_begins_a_loop() {
        let plan = "stream.a = { from = 's', select.x = 'x + 1', class = 'event' }
            stream.b = { from = 'a', where = 'x > 3' }
            stream.c = { from = 'b', select.x = 'x * x' }
            stream.z = { from = 'c', window = '1 s', aggregate.x = 'max(x)' }\n";
        assert_eq!(loops(plan), "S A bcz out");
    }

    #[test]
    fn blocks_go_as_far_as_all_readers_take_them() {
        let plan = "stream.a = { from = 's', select.x = 'x + 1' }
            stream.b = { from = 'a', select.x = '2 * x' }
            stream.c = { from = 'b', resample = '2 kHz' }\n";
        assert_eq!(loops(&format!("{plan}stream.z = {{ from = 'c', select.y = '-x' }}")), "S aB C Z out");
        let joined = "stream.d = { from = 'c', select.y = '-x' }\nstream.z = { join = ['c', 'd'] }";
        assert_eq!(loops(&format!("{plan}{joined}")), "S aB c d z out");
    }
}
