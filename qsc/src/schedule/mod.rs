//! From a circuit and a choice of tasks and periods to priorities, response times, delay bounds and
//! the tuples that each ring has to hold. docs/guarantee/bounds.md has the arguments.

mod average;
pub mod board;
pub mod devices;
pub mod grouping;
mod lag;
pub mod loops;
mod maximum;
pub mod periods;
mod program;
pub mod response;

pub use lag::Lag;

use crate::cost::{Batch, CostModel, Costs};
use crate::ir::{Circuit, Envelopes, Node, NodeId, Plan, Query, State, StepId, Take};
use crate::plan::{DataRate, PeriodCost, RunTime};
use crate::units::{Rate, Span};

/// What is known before anything is chosen.
#[derive(Clone)]
pub struct Problem<'a> {
    pub plan: &'a Plan,
    pub query: &'a Query,
    pub circuit: &'a Circuit,
    pub envelopes: &'a Envelopes,
    pub states: &'a [State],
    pub costs: &'a Costs,
    /// For each step, what it has to wait for under any schedule.
    pub waits: Vec<Lag>,
    pub devices: devices::Devices,
    /// Only firmware has one.
    pub board: Option<board::Board<'a>>,
    /// The sinks' steps that are to be as fast as can be, whatever they ask for.
    pub hurried: Vec<StepId>,
}

/// Which operators share a thread.
#[derive(Clone, Debug)]
pub struct Grouping {
    /// The nodes of each task, in order. A task comes after those that it reads.
    pub tasks: Vec<Vec<NodeId>>,
    /// For each step, its task.
    pub task_of: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Task {
    /// Releases per second: 1 / P.
    pub releases: Rate,
    /// The first release.
    pub offset: Span,
    /// Whether its releases are the multiples of its period among timestamps, and each turn has to end in its period.
    pub is_on_beat: bool,
    /// C: the run time that is reserved in each period.
    pub cost: Span,
    /// τ⊕: by how much consecutive periods may exceed that together.
    pub backlog: Span,
    /// B: how long lower tasks can hold it up with the mutex of a device, or on a CPU that spins with a whole turn.
    pub blocking: Span,
    /// A higher one runs first.
    pub priority: u8,
    pub cpu: usize,
    /// R: from a release to the end of its turn.
    pub response: Span,
}

impl Task {
    /// One that has yet to be placed and analysed.
    fn new(releases: Rate, cost: Span) -> Self {
        let (offset, is_on_beat, backlog, blocking, priority, cpu, response) = Default::default();
        Self { releases, offset, is_on_beat, cost, backlog, blocking, priority, cpu, response }
    }
    pub fn period(&self) -> Span {
        self.releases.period()
    }

    pub fn load(&self) -> f64 {
        self.cost.seconds() * self.releases.hertz()
    }
}

/// A step's part in a turn of its task.
#[derive(Clone, Debug, Default)]
pub struct Quotas {
    pub takes: Vec<Take>,
    /// The most that a source, or a step with a clock of its own, writes.
    pub gives: Option<u64>,
    /// The most that it handles.
    pub batch: Batch,
    /// Under the average rate: consecutive turns together exceed this by no more than `batch` does.
    pub usual: Option<Batch>,
}

#[derive(Clone, Debug)]
pub struct Schedule {
    pub grouping: Grouping,
    pub tasks: Vec<Task>,
    pub quotas: Vec<Quotas>,
    /// For each step: the turn that takes it past an instant is released at most this much later.
    pub lags: Vec<Lag>,
    /// For each step and input, the most tuples that are written and not yet released by it.
    pub holdings: Vec<Vec<f64>>,
}

/// What follows from the response times.
struct Bounds {
    offsets: Vec<Span>,
    lags: Vec<Lag>,
    holdings: Vec<Vec<f64>>,
}

impl Schedule {
    pub fn task(&self, step: StepId) -> &Task {
        &self.tasks[self.grouping.task_of[step]]
    }

    /// The delay bound of a sink's step.
    pub fn delay(&self, sink: StepId) -> Lag {
        self.lags[sink] + Lag { running: self.task(sink).response, ..Lag::default() }
    }

    /// How long after its timestamp a sink keeps a value back, so that the turn at its lag writes it.
    pub fn hold(&self, query: &Query, circuit: &Circuit, sink: StepId) -> Span {
        let node = &query.nodes[circuit.steps[sink].node];
        let period = self.task(sink).releases.least_period();
        // Where releases and timestamps coincide, half a period keeps rounding from choosing another turn.
        let early = if meets_its_timestamps(query, node) { Span(period.0 / 2) } else { period - Span(1) };
        node.beat.map_or(Span::ZERO, |_| (self.lags[sink].total() - early).max(Span(1)))
    }

    /// The load of each CPU.
    pub fn loads(&self) -> Vec<f64> {
        let mut loads = vec![0.0; self.tasks.iter().map(|task| task.cpu + 1).max().unwrap_or(1)];
        self.tasks.iter().for_each(|task| loads[task.cpu] += task.load());
        loads
    }

    /// The number of tasks on a CPU.
    pub fn tasks_on(&self, cpu: usize) -> usize {
        self.tasks.iter().filter(|task| task.cpu == cpu).count()
    }

    /// The mean load of each node.
    pub fn node_loads(&self, problem: &Problem) -> Vec<f64> {
        let mut loads = vec![0.0; problem.query.nodes.len()];
        for (id, step) in problem.circuit.steps.iter().enumerate() {
            let time = problem.step_cost(id, &self.quotas[id]).time;
            loads[step.node] += time.seconds() * self.task(id).releases.hertz();
        }
        loads
    }

    /// The load of the busiest CPU.
    pub fn utilization(&self) -> f64 {
        self.loads().into_iter().fold(0.0, f64::max)
    }
}

impl<'a> Problem<'a> {
    pub fn new(
        plan: &'a Plan,
        query: &'a Query,
        circuit: &'a Circuit,
        envelopes: &'a Envelopes,
        states: &'a [State],
        costs: &'a Costs,
    ) -> Self {
        let (waits, mut devices) = (lag::inherent(query, circuit), devices::Devices::of(query, circuit));
        devices.interrupts.extend(program::interrupts(plan, query, circuit, envelopes));
        let board = board::Board::of(plan, query, circuit, envelopes);
        Self { plan, query, circuit, envelopes, states, costs, waits, devices, board, hurried: Vec::new() }
    }

    /// Analyses one choice. A burst is worked off within `spread` periods.
    pub fn analyse(&self, grouping: &Grouping, releases: &[Rate], spread: u64) -> Schedule {
        let is_average = self.plan.schedule.data_rate == DataRate::Average;
        let flows = is_average.then(|| average::flows(self, grouping, releases));
        let quotas = match &flows {
            Some(flows) => average::assign_quotas(self, flows),
            None => maximum::assign_quotas(self, grouping, releases, spread),
        };
        let mut tasks = self.tasks(grouping, releases, &quotas);
        // While a call sleeps on a CPU that spins, no other task runs there.
        if !self.plan.target.spins() {
            self.devices.charge_sleeps(&mut tasks, grouping, &quotas);
        }
        let mut interrupts = self.devices.interrupts.clone();
        if let Some(board) = &self.board {
            interrupts.extend(board.interrupts(releases));
            let overheads = board.overheads(grouping, self.circuit);
            tasks.iter_mut().zip(overheads).for_each(|(task, overhead)| task.cost = task.cost + overhead);
        }
        response::assign(&mut tasks, &self.platform(grouping, &interrupts));
        let bounds = |tasks: &[Task]| match &flows {
            Some(flows) => average::bounds(self, grouping, tasks, flows),
            None => maximum::bounds(self, grouping, tasks, &quotas),
        };
        let Bounds { offsets, mut lags, mut holdings } = bounds(&tasks);
        // A row may wait in a sink's device too, where it takes no room in a ring.
        for (id, step) in self.circuit.sinks() {
            lags[id].device = lags[id].device + lag::in_device(self.query, step) + self.on_the_wire(id);
        }
        if tasks.iter().any(|task| task.response.finite().is_none()) {
            // No ring is large enough for a task that cannot keep up. Those for one that could say more.
            let keeping_up =
                |task: &Task| Task { response: task.response.min(task.period()), ..task.clone() };
            holdings = bounds(&tasks.iter().map(keeping_up).collect::<Vec<_>>()).holdings;
        }
        tasks.iter_mut().zip(offsets).for_each(|(task, offset)| task.offset = offset);
        Schedule { grouping: grouping.clone(), tasks, quotas, lags, holdings }
    }

    /// How long the UART of a `sink` takes for a row, if it has one.
    fn on_the_wire(&self, sink: StepId) -> Span {
        self.board.as_ref().and_then(|board| Some(board.wait(board.line(sink)?))).unwrap_or_default()
    }

    fn platform<'b>(&self, grouping: &Grouping, interrupts: &'b [(Span, Span)]) -> response::Platform<'b> {
        let levels = if self.board.is_some() { board::LEVELS } else { u8::MAX };
        let usual = match (self.query.is_bare, self.devices.is_empty()) {
            // Its program says what they stand for, so they count up from 1.
            (true, _) => grouping.tasks.len().min(levels.into()) as u8,
            (false, true) => response::HIGHEST_PRIORITY,
            (false, false) => response::BELOW_INTERRUPTS,
        };
        response::Platform {
            cpus: self.plan.target.cpus,
            wakeup: self.costs.wakeup,
            lower_tasks: self
                .costs
                .release
                .map(|release| response::LowerTasks { release, lock: self.costs.turn }),
            preempts: !self.plan.target.spins(),
            highest_priority: self.plan.target.max_priority.unwrap_or(usual),
            locks: self.devices.locks(grouping),
            interrupts,
        }
    }

    /// For an executable that only replays: one task without quotas, whose rings hold only what
    /// joins wait for.
    pub fn untimed(&self) -> Schedule {
        let steps = &self.circuit.steps;
        let nodes = self.query.used().map(|(id, _)| id).collect();
        let grouping = Grouping { tasks: vec![nodes], task_of: vec![0; steps.len()] };
        let idle = Task::new(Rate::per(Span::millis(1000)), Span::ZERO);
        let unlimited = |inputs: usize| Quotas { takes: vec![Take::All; inputs], ..Quotas::default() };
        // Without a fork, a full ring only holds up a source that nothing else is waiting for.
        let forks = self.circuit.readers().iter().any(|readers| readers.len() > 1);
        let hold = |id: StepId| {
            let wait = self.waits[id].look_ahead + self.waits[id].partner;
            let waits_here = forks && steps[id].inputs.len() > 1;
            let held = |from: StepId| if waits_here { self.envelopes[from].within(wait) } else { 0.0 };
            steps[id].inputs.iter().map(|port| held(port.from)).collect()
        };
        Schedule {
            grouping,
            tasks: vec![Task { priority: response::HIGHEST_PRIORITY, ..idle }],
            quotas: steps.iter().map(|step| unlimited(step.inputs.len())).collect(),
            lags: self.waits.clone(),
            holdings: (0..steps.len()).map(hold).collect(),
        }
    }

    /// Under Max Throughput, what the fullest turn takes beyond the usual one counts as jitter.
    fn step_cost(&self, step: StepId, quotas: &Quotas) -> PeriodCost {
        let step_cost = &self.costs.steps[step];
        let fullest = step_cost.of(&quotas.batch);
        let usual = quotas.usual.as_ref().filter(|_| self.plan.schedule.run_time == RunTime::MaxThroughput);
        let time = usual.map_or(fullest.time, |usual| step_cost.of(usual).time);
        let (slower, backlog) = (fullest.slower, fullest.backlog.max(fullest.slower));
        let excess = fullest.time - time;
        PeriodCost { time, slower: slower + excess, backlog: backlog + excess, ..fullest }
    }

    /// The run time of each task's turn, with the overhead of waking it.
    pub fn turn_costs(&self, grouping: &Grouping, quotas: &[Quotas]) -> Vec<PeriodCost> {
        let mut costs = vec![(PeriodCost::default(), Span::ZERO); grouping.tasks.len()];
        for (step, (quotas, &task)) in quotas.iter().zip(&grouping.task_of).enumerate() {
            let (cost, (total, overhead)) = (self.step_cost(step, quotas), &mut costs[task]);
            *total = PeriodCost {
                time: total.time + cost.time,
                faster: total.faster + cost.faster,
                slower: total.slower + cost.slower,
                backlog: total.backlog + cost.backlog,
            };
            if let CostModel::Linear(_) = self.costs.steps[step].model {
                *overhead = self.costs.turn;
            }
        }
        costs.into_iter().map(|(cost, overhead)| PeriodCost { time: cost.time + overhead, ..cost }).collect()
    }

    /// Min Delay reserves t + τ⊤ in every period. Max Throughput reserves t, and allows for τ⊕ once.
    fn tasks(&self, grouping: &Grouping, releases: &[Rate], quotas: &[Quotas]) -> Vec<Task> {
        let task = |((turn, &releases), nodes): ((PeriodCost, &Rate), &Vec<NodeId>)| {
            let is_on_beat = self.beat(nodes).is_some();
            let (cost, backlog) = match self.plan.schedule.run_time {
                RunTime::MinDelay => (turn.time + turn.slower, Span::ZERO),
                RunTime::MaxThroughput => (turn.time, turn.backlog),
            };
            Task { is_on_beat, backlog, ..Task::new(releases, cost) }
        };
        self.turn_costs(grouping, quotas).into_iter().zip(releases).zip(&grouping.tasks).map(task).collect()
    }

    /// The rate of which a task's releases have to be a multiple, if its nodes have one.
    fn beat(&self, nodes: &[NodeId]) -> Option<Rate> {
        nodes.iter().filter_map(|&node| self.query.nodes[node].beat).max()
    }
}

/// Whether the task of a node is released at each of its timestamps.
fn meets_its_timestamps(query: &Query, node: &Node) -> bool {
    node.beat == Some(node.rate) && query.is_on_beat(node)
}

/// Rounds a count up, but not for an error in the last digits of a float.
fn whole(count: f64) -> f64 {
    (count * (1.0 - 1e-12)).ceil()
}
