//! What complete firmware adds to the times of its library: two interrupts, the watch on each turn, and the UARTs.
//!
//! The board has eight priorities. The highest feeds the UARTs, and the next releases the tasks.

use std::collections::BTreeSet;

use super::{Grouping, Schedule};
use crate::connectors::uart::{self, Uart};
use crate::diagnostic::Diagnostic;
use crate::ir::{Circuit, Envelope, Envelopes, NodeId, Plan, Query, Refusal, StepId};
use crate::plan::Chip;
use crate::units::{Bytes, Rate, Span, hertz};

/// The priorities that are left for tasks.
pub const LEVELS: u8 = 6;
/// The interrupts that are.
pub const VECTORS: usize = 31;
/// With its start bit and its stop bit.
const BITS_PER_BYTE: u64 = 10;
/// The alarm rings this often at least, so that the clock sees each wrap of its counter.
const LONGEST_WAIT: Span = Span::millis(1000);

// Instructions: the most that were counted under QEMU, with what an exception's entry and return are worth, rounded up.
/// The interrupt that releases tasks, and more for each distinct period.
const RELEASE: [f64; 2] = [200.0, 70.0];
/// A tick, and more for each UART.
const TICK: [f64; 2] = [65.0, 55.0];
/// The measurement of a row's delay.
const DELIVERY: f64 = 380.0;
/// What surrounds a turn, and more for each step.
const TURN: [f64; 2] = [500.0, 40.0];
/// Finding that a task is not due.
const CHECK: f64 = 100.0;

/// A sink on a UART.
#[derive(Clone)]
pub struct Line<'a> {
    pub step: StepId,
    node: NodeId,
    pub uart: &'a Uart,
    /// It sends a byte in one of so many ticks.
    pub ticks_per_byte: u64,
    /// The fewest and the most of a line.
    pub bytes: [u64; 2],
    rows: Envelope,
}

#[derive(Clone)]
pub struct Board<'a> {
    pub chip: &'a Chip,
    /// The cycles of a tick, which are those of a byte on the fastest UART.
    pub tick: Option<u64>,
    pub lines: Vec<Line<'a>>,
}

/// The most of so many `tasks` that share an interrupt. They have one priority.
pub fn tasks_per_vector(tasks: usize) -> usize {
    if tasks <= VECTORS { 1 } else { tasks.div_ceil(VECTORS - usize::from(LEVELS)) }
}

impl<'a> Board<'a> {
    /// `None` unless the plan is built as firmware.
    pub fn of(plan: &'a Plan, query: &'a Query, circuit: &Circuit, envelopes: &Envelopes) -> Option<Self> {
        let chip = plan.target.chip().filter(|_| plan.target.is_firmware)?;
        let uarts = || {
            circuit
                .sinks()
                .filter_map(|(id, step)| Some((id, step, query.nodes[step.node].connector()?.get::<Uart>()?)))
        };
        let bit = uarts().map(|(.., uart)| uart.cycles_per_bit).min();
        let lines = uarts().map(|(id, step, uart)| Line {
            step: id,
            node: step.node,
            uart,
            ticks_per_byte: uart.cycles_per_bit.div_ceil(bit.unwrap_or(1)),
            bytes: uart.line_bytes(&query.nodes[step.node]),
            rows: envelopes[step.inputs[0].from],
        });
        Some(Self { chip, tick: bit.map(|bit| BITS_PER_BYTE * bit), lines: lines.collect() })
    }

    pub fn line(&self, step: StepId) -> Option<&Line<'a>> {
        self.lines.iter().find(|line| line.step == step)
    }

    fn seconds(&self, ticks: u64) -> f64 {
        (ticks * self.tick.unwrap_or(0)) as f64 / self.chip.clock.value.hertz()
    }

    /// The period and the cost of each, for tasks with these `releases`.
    pub fn interrupts(&self, releases: &[Rate]) -> Vec<(Span, Span)> {
        let rates = BTreeSet::from_iter(releases);
        let release = RELEASE[0] + RELEASE[1] * rates.len() as f64;
        let is_slow = rates.iter().all(|rate| rate.period() > LONGEST_WAIT);
        let periods = rates.iter().map(|rate| rate.least_period()).chain(is_slow.then_some(LONGEST_WAIT));
        let every = |ticks: u64| Span((self.seconds(ticks) * 1e9) as i64);
        let tick = self.tick.map(|_| (every(1), TICK[0] + TICK[1] * self.lines.len() as f64));
        let ends = self.lines.iter().map(|line| (every(line.bytes[0] * line.ticks_per_byte), DELIVERY));
        let all = periods.map(|period| (period, release)).chain(tick).chain(ends);
        all.map(|(period, instructions)| (period, self.chip.time_of(instructions))).collect()
    }

    /// What the turn of each task takes beside its steps.
    pub fn overheads(&self, grouping: &Grouping, circuit: &Circuit) -> Vec<Span> {
        let others = tasks_per_vector(grouping.tasks.len()) - 1;
        let mut instructions = vec![TURN[0] + CHECK * others as f64; grouping.tasks.len()];
        for (step, &task) in circuit.steps.iter().zip(&grouping.task_of) {
            instructions[task] += TURN[1] + if step.is_sink() { DELIVERY } else { 0.0 };
        }
        instructions.into_iter().map(|instructions| self.chip.time_of(instructions)).collect()
    }

    /// What the wire adds to a row's delay. Row k has left by the latest of tⱼ + D + (k − j + 1) · s over the rows j up to
    /// k, where s is the time of a line. Those are at most b + r · (tₖ − tⱼ), and r · s ≤ 1, so that is within
    /// tₖ + D + b · s. One tick may pass before the first byte, and a masked section delay the last.
    pub fn wait(&self, line: &Line) -> Span {
        Span::of_seconds(
            line.rows.burst * self.seconds(line.bytes[1] * line.ticks_per_byte) + self.seconds(2),
        )
    }

    /// The most lines that wait for the UART. Each has its timestamp within the sink's delay.
    pub fn waiting(&self, line: &Line, schedule: &Schedule) -> u64 {
        let delay = schedule.delay(line.step).total().finite().unwrap_or(schedule.task(line.step).period());
        line.rows.within(delay).ceil() as u64
    }

    /// Its statics: the lines that wait, and what it keeps of each task, sink and ring.
    pub fn memory(&self, circuit: &Circuit, schedule: &Schedule) -> Bytes {
        let lines = self
            .lines
            .iter()
            .map(|line| self.waiting(line, schedule).saturating_mul(line.bytes[1] + 9).saturating_add(48));
        let steps = circuit.steps.iter().map(|step| if step.is_sink() { 80 } else { 16 });
        Bytes(lines.chain(steps).fold(64 + 200 * schedule.tasks.len() as u64, u64::saturating_add))
    }

    /// For each UART that cannot carry the most that its sink may give.
    pub fn refusals(&self, query: &Query) -> impl Iterator<Item = (NodeId, Refusal)> {
        self.lines.iter().filter_map(move |line| {
            let (port, name, rate) = (&line.uart.port, &query.nodes[line.node].name, line.rows.rate);
            let carried = 1.0 / self.seconds(line.bytes[1] * line.ticks_per_byte);
            let is_enough = |baud: u64| {
                let seconds = |cycles: u64| {
                    (BITS_PER_BYTE * cycles * line.bytes[1]) as f64 / self.chip.clock.value.hertz()
                };
                uart::cycles_per_bit(baud, self.chip).is_some_and(|cycles| rate * seconds(cycles) <= 1.0)
            };
            let message = format!(
                "`{name}` may have up to {}, but {} baud carry {}",
                hertz(rate),
                port.baud.value,
                hertz(carried)
            );
            let diagnostic = Diagnostic::error(&port.baud.at, message)
                .note(format!(
                    "a line takes up to {} bytes, and firmware has to have time for each",
                    line.bytes[1]
                ))
                .fix("send a slower stream, such as one of windows, or fewer columns");
            let diagnostic = port.faster(is_enough).into_iter().fold(diagnostic, Diagnostic::fix);
            (rate > carried).then_some((line.node, Refusal { diagnostic, figures: (rate, Some(carried)) }))
        })
    }
}
