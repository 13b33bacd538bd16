//! The CPUs: preemptive fixed priorities, first come first served among equals, as SCHED_FIFO.
//! A thread that waits for the mutex of a device lends its priority to the one that holds it. On a
//! CPU that spins, a turn that has begun runs to its end.

use std::cmp::Reverse;

use super::Findings;
use super::network::Network;
use crate::analysis::Analysis;
use crate::cost::CostModel;
use crate::ir::StepId;
use crate::ir::model::{Grid, RandomVariable, Rng, Scenario, Time};
use crate::plan::RunTime;
use crate::schedule::devices::{Caller, Devices};
use crate::units::Span;

/// What a thread does once it has had the CPU for long enough.
#[derive(Clone, Copy)]
enum Action {
    /// Each with the step's place in the task.
    Begin(usize),
    /// These two also have the rest of its run time.
    Unlock(usize, Span),
    Publish(usize, Span),
    Finish(usize),
    Sleep,
}

struct Thread {
    steps: Vec<StepId>,
    releases: Grid,
    turn: i64,
    release: Time,
    /// It is ready from then on.
    wakes: Time,
    action: Action,
    /// The CPU time until its action.
    remaining: Span,
    /// The cost of going to sleep and being woken.
    overhead: Span,
    longest_latency: Span,
    latency: RandomVariable,
    publishing: RandomVariable,
}

impl Thread {
    /// Releases are absolute. One that has passed is caught up at once, without sleeping.
    fn await_release(&mut self, now: Time) {
        self.release = self.releases.time(self.turn);
        if self.release >= now {
            self.wakes = self.release + self.latency.between(Span::ZERO, self.longest_latency);
        }
        (self.action, self.remaining) = (Action::Begin(0), Span::ZERO);
    }
}

pub struct Machine<'a> {
    analysis: &'a Analysis,
    network: Network<'a>,
    threads: Vec<Thread>,
    /// For each step that calls on a device, and for each device the thread that holds its mutex.
    callers: Vec<Option<Caller>>,
    holders: Vec<Option<usize>>,
    now: Time,
}

impl<'a> Machine<'a> {
    pub fn new(analysis: &'a Analysis, scenario: Scenario, zero: Time, fuel: u64, rng: &mut Rng) -> Self {
        let (schedule, costs) = (&analysis.schedule, &analysis.costs);
        let mut steps = vec![Vec::new(); schedule.tasks.len()];
        schedule.grouping.task_of.iter().enumerate().for_each(|(id, &task)| steps[task].push(id));
        let count = steps.len() as i64;
        let thread = |(index, steps): (usize, Vec<StepId>)| {
            let task = &schedule.tasks[index];
            // A cost for a whole period has the overhead in it.
            let pays = steps.iter().any(|&id| matches!(costs.steps[id].model, CostModel::Linear(_)));
            let head_start = if scenario.consumers_first { index as i64 } else { 0 };
            let releases =
                Grid::new(task.releases, if task.is_on_beat { Time(0) } else { zero + task.offset });
            let mut thread = Thread {
                steps,
                turn: if task.is_on_beat { releases.index_from(zero) } else { 0 },
                releases,
                release: zero,
                wakes: zero,
                action: Action::Sleep,
                remaining: Span::ZERO,
                overhead: if pays { costs.turn } else { Span::ZERO },
                longest_latency: costs.wakeup - Span(costs.wakeup.0 / count) * head_start,
                latency: RandomVariable::new(scenario.latency, 3, rng),
                publishing: RandomVariable::new(scenario.publishing, 3, rng),
            };
            thread.await_release(zero);
            thread
        };
        let threads = steps.into_iter().enumerate().map(thread).collect();
        let devices = Devices::of(&analysis.query, &analysis.circuit);
        let mut callers = vec![None; analysis.circuit.steps.len()];
        devices.callers.iter().for_each(|&caller| callers[caller.step] = Some(caller));
        let network = Network::new(analysis, scenario, zero, fuel, rng);
        let holders = vec![None; devices.callers.len()];
        Self { analysis, network, threads, callers, holders, now: zero }
    }

    /// Runs until `end`, or until the fuel is spent. Returns how far it came, and the fuel left.
    pub fn run(mut self, end: Time, findings: &mut Findings) -> (Time, u64) {
        let tasks = &self.analysis.schedule.tasks;
        let mut running = vec![None; tasks.iter().map(|task| task.cpu + 1).max().unwrap_or(0)];
        while self.now < end && self.network.fuel > 0 {
            let next_waking = self.dispatch(&mut running);
            let due = |&index: &usize| self.now + self.threads[index].remaining;
            let next = running.iter().flatten().map(due).fold(next_waking.min(end), Time::min);
            let elapsed = next - std::mem::replace(&mut self.now, next);
            self.network.fuel = self.network.fuel.saturating_sub(1 + tasks.len() as u64 / 8);
            for &index in running.iter().flatten() {
                self.threads[index].remaining = self.threads[index].remaining - elapsed;
                while self.threads[index].remaining == Span::ZERO && self.act(index, findings) {}
            }
        }
        (self.now, self.network.fuel)
    }

    /// Gives each CPU its thread. Returns when the next sleeping one wakes.
    fn dispatch(&self, running: &mut [Option<usize>]) -> Time {
        let tasks = &self.analysis.schedule.tasks;
        let spins = self.analysis.plan.target.spins();
        let rank = |index: usize| {
            let Thread { action, wakes, .. } = self.threads[index];
            (spins && !matches!(action, Action::Begin(0)), tasks[index].priority, Reverse(wakes))
        };
        let mut next_waking = Time::NEVER;
        running.fill(None);
        for (index, thread) in self.threads.iter().enumerate() {
            let cpu = &mut running[tasks[index].cpu];
            if thread.wakes > self.now {
                next_waking = next_waking.min(thread.wakes);
            } else if cpu.is_none_or(|other| rank(index) > rank(other)) {
                *cpu = Some(index);
            }
        }
        running.iter_mut().flatten().for_each(|index| *index = self.blocker(*index).unwrap_or(*index));
        next_waking
    }

    /// The thread that holds the mutex which this one needs next.
    fn blocker(&self, index: usize) -> Option<usize> {
        let thread = &self.threads[index];
        let Action::Begin(place) = thread.action else { return None };
        self.holders[self.callers[thread.steps[place]]?.device]
    }

    /// Returns whether the thread keeps its CPU.
    fn act(&mut self, index: usize, findings: &mut Findings) -> bool {
        if self.blocker(index).is_some() {
            return false;
        }
        let thread = &mut self.threads[index];
        (thread.action, thread.remaining) = match thread.action {
            // A run that the fuel cut short says nothing about the plan.
            _ if self.network.fuel == 0 => return false,
            Action::Begin(place) => {
                let time = self.network.begin(thread.steps[place], thread.release, findings);
                if let Some(caller) = self.callers[thread.steps[place]] {
                    self.holders[caller.device] = Some(index);
                    (Action::Unlock(place, time - caller.longest.min(time)), caller.longest.min(time))
                } else {
                    let before = thread.publishing.between(Span::ZERO, time);
                    (Action::Publish(place, time - before), before)
                }
            }
            Action::Unlock(place, rest) => {
                self.holders.iter_mut().for_each(|holder| _ = holder.take_if(|holder| *holder == index));
                let before = thread.publishing.between(Span::ZERO, rest);
                (thread.action, thread.remaining) = (Action::Publish(place, rest - before), before);
                // One that has waited goes first.
                return false;
            }
            Action::Publish(place, rest) => {
                self.network.publish(thread.steps[place]);
                (Action::Finish(place), rest)
            }
            Action::Finish(place) => {
                self.network.finish(thread.steps[place], self.now, findings);
                match place + 1 == thread.steps.len() {
                    true => (Action::Sleep, thread.overhead),
                    false => (Action::Begin(place + 1), Span::ZERO),
                }
            }
            Action::Sleep => {
                let (task, seen) = (&self.analysis.schedule.tasks[index], &mut findings.tasks[index]);
                let deadline = match self.analysis.plan.schedule.run_time {
                    RunTime::MinDelay => task.response.min(task.period()),
                    RunTime::MaxThroughput => task.response,
                };
                seen.response = seen.response.max(self.now - thread.release);
                seen.misses += u64::from(self.now - thread.release > deadline);
                thread.turn += 1;
                thread.await_release(self.now);
                return false;
            }
        };
        true
    }
}
