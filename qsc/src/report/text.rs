//! The admission report, for people.

use std::fmt::Display;

use super::control::DeadTime;
use super::table::aligned;
use super::{cost_basis, graph, microperiods, operators};
use crate::admit::{breakdown, percent, task_names};
use crate::analysis::Analysis;
use crate::diagnostic::{At, counted, printable};
use crate::plan::DataRate;
use crate::schedule::Task;
use crate::schedule::response::liu_layland;
use crate::units::{Span, hertz, significant};

fn cells<const N: usize>(cells: [&dyn Display; N]) -> Vec<String> {
    cells.iter().map(ToString::to_string).collect()
}

fn asked<T: Display>(sign: &str, request: &Option<At<T>>) -> String {
    request.as_ref().map_or(String::new(), |request| format!("{sign} {}", request.value))
}

fn sinks(analysis: &Analysis) -> String {
    let heading = if analysis.is_admitted() { "guaranteed" } else { "achievable" };
    let shown = |span: Span| if analysis.is_admitted() { span } else { span.shown_above() };
    let mut rows = vec![cells([&"sink", &"", &"asked", &heading, &""])];
    for (id, step) in analysis.circuit.sinks() {
        let (node, quality) = (&analysis.query.nodes[step.node], analysis.qualities[step.node]);
        let Some(qos) = node.as_sink().map(|sink| &sink.qos) else { continue };
        let first = rows.len();
        let mut row = |what: &str, asked: String, given: &dyn Display, remark: &str| {
            let name = if rows.len() == first { node.name.as_str() } else { "" };
            let mut reasons = analysis.reasons.iter().filter(|reason| reason.node == step.node);
            let is_unmet = reasons.any(|reason| reason.constraint.name().ends_with(what));
            let remark = if is_unmet { format!("NOT MET {remark}") } else { remark.into() };
            rows.push(cells([&name, &what, &asked, given, &remark]));
        };
        if !analysis.options.replay_only {
            let delay = analysis.schedule.delay(id);
            let parts = delay.total().finite().map_or(String::new(), |_| format!("= {}", breakdown(delay)));
            row("delay", asked("≤", &qos.max_delay), &shown(delay.total()), &parts);
        }
        if let Some(dead_time) =
            DeadTime::of(analysis, id).filter(|dead_time| dead_time.total().finite().is_some())
        {
            row(
                "dead time",
                String::new(),
                &shown(dead_time.total()),
                &format!("= {}", dead_time.breakdown()),
            );
        }
        row("rate", asked("≥", &qos.min_rate), &node.planned_rate, "");
        let inconsistency = shown(Span::of_seconds(quality.inconsistency));
        row("inconsistency", asked("≤", &qos.max_inconsistency), &inconsistency, "");
        if quality.frequency.is_some() || qos.min_frequency.is_some() {
            let frequency = quality.frequency.map_or("none".into(), hertz);
            row("frequency", asked("≥", &qos.min_frequency), &frequency, "");
        }
    }
    aligned(&rows)
}

fn tasks(analysis: &Analysis) -> String {
    let schedule = &analysis.schedule;
    let has_offsets = analysis.plan.schedule.data_rate == DataRate::Average;
    let heading = ["task", "period", "runs", "start", "priority", "cpu", "load", "response", "operators"];
    let mut rows = vec![heading.map(String::from).to_vec()];
    for (index, (task, name)) in schedule.tasks.iter().zip(task_names(&analysis.query, schedule)).enumerate()
    {
        let runs = significant(microperiods(analysis, index), 3);
        let operators = operators(analysis, index).join(", ");
        let (period, load) = (task.period(), percent(task.load()));
        let Task { offset, priority, cpu, response, .. } = task;
        rows.push(cells([&name, &period, &runs, offset, priority, cpu, &load, response, &operators]));
    }
    if !has_offsets {
        rows.iter_mut().for_each(|row| drop(row.remove(3)));
    }
    aligned(&rows)
}

fn scans(analysis: &Analysis) -> Option<String> {
    let mut rows =
        vec![cells([&"scan", &"rate", &"conversions", &"readable after", &"channels", &"sources"])];
    for (node, scan, sources) in super::scans(analysis) {
        let [convert, wait] = match scan.paced {
            Some((Span::ZERO, wait)) => ["at once".into(), wait.to_string()],
            Some((convert, wait)) => [format!("{convert} apart"), wait.to_string()],
            None => ["polled".into(), String::new()],
        };
        let channels: Vec<String> = scan.channels.iter().map(u64::to_string).collect();
        rows.push(cells([
            &scan.place,
            &node.rate,
            &convert,
            &wait,
            &channels.join(" "),
            &sources.join(", "),
        ]));
    }
    (rows.len() > 1).then(|| aligned(&rows))
}

fn totals(analysis: &Analysis) -> String {
    let (target, costs, memory) = (&analysis.plan.target, &analysis.costs, analysis.sizes.memory);
    let mut rows = Vec::new();
    if !analysis.options.replay_only {
        for (cpu, load) in analysis.schedule.loads().into_iter().enumerate() {
            let count = analysis.schedule.tasks_on(cpu);
            let [load, most, bound] = [load, target.max_utilization, liu_layland(count.max(1))].map(percent);
            let text = format!("{load} of {most} (Liu-Layland for {}: {bound})", counted(count, "task"));
            rows.push(vec![format!("cpu {cpu}"), text]);
        }
    }
    let parts = crate::size::sum_of(&memory.parts());
    // The default is that of a PC.
    let is_limited = target.chip().is_none() || target.memory.is_some();
    let limit = if is_limited { format!(" of {}", target.memory()) } else { String::new() };
    rows.push(vec!["memory".into(), format!("{}{limit} = {parts}", memory.total())]);
    rows.extend(super::footprint::rows(analysis));
    rows.extend(super::disk::rows(analysis));
    if !analysis.options.replay_only {
        let pause = || vec!["pause".into(), format!("{} as its share of a hand-over", analysis.pause())];
        rows.extend((!target.is_bare()).then(pause));
        let wakeup = format!("a wake-up latency of {} from the {}", costs.wakeup, costs.wakeup_basis.name());
        rows.push(vec!["assumes".into(), format!("costs from the {}; {wakeup}", cost_basis(analysis))]);
        rows.extend(super::instructions::lines(analysis).into_iter().map(|line| vec![String::new(), line]));
        if target.is_bare() && !target.is_firmware {
            rows.push(cells([&"", &format!("the program's interrupts: {}", super::interrupts(analysis))]));
        }
        if target.spins() {
            let cpus = counted(analysis.schedule.loads().len(), "isolated CPU");
            let text = format!("{cpus} to spin on, and one more for everything else");
            rows.push(cells([&"", &text]));
        }
        if analysis.plan.schedule.data_rate == DataRate::Average {
            let text =
                "these guarantees are conditional on the declared statistics: output, deficit and surplus";
            rows.push(cells([&"", &text]));
        }
    }
    let entries = analysis.overrides.entries();
    let relevant = entries.filter(|entry| entry.figure.is_tuning() || !analysis.options.replay_only);
    rows.extend(relevant.map(|entry| vec!["adapted".into(), entry.sentence()]));
    aligned(&rows)
}

/// `with_graph` asks for the graph even where it is as the plan writes it.
pub fn render(name: &str, analysis: &Analysis, with_graph: bool) -> String {
    let settings = &analysis.plan.schedule;
    let verdict = if analysis.is_admitted() { "admitted" } else { "rejected" };
    let mut sections = vec![sinks(analysis), totals(analysis)];
    let strategy = if analysis.options.replay_only {
        "for replay only".into()
    } else {
        sections.splice(1..1, scans(analysis).into_iter().chain([tasks(analysis)]));
        let fused = if settings.fuse { "fused" } else { "a task per operator" };
        format!("{}, {} rate, {fused}", settings.run_time.name(), settings.data_rate.name())
    };
    let totals = sections.len() - 1;
    sections.splice(totals..totals, super::state::sections(analysis));
    sections.splice(1..1, super::rules::text(analysis));
    sections.splice(1..1, graph::text(analysis, with_graph));
    format!("{}: {verdict} ({strategy})\n\n{}", printable(name), sections.join("\n"))
}
