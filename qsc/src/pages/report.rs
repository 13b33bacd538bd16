//! The page of `qsc report`.

use serde_json::json;

use super::figures::{Badge, Level, Tile, bound, clock, name, percent};
use super::graph::Graph;
use super::usage::Usage;
use super::{budget, machines, measured, templates, timeline};
use crate::Compilation;
use crate::diagnostic::counted;
use crate::run_report::{Bounds, Run};
use crate::units::Bytes;

fn tiles(compilation: &Compilation, bounds: &Bounds, operators: usize) -> Vec<Tile> {
    let target = &compilation.analysis.plan.target;
    let (load, memory) = (bounds.utilization.unwrap_or(f64::INFINITY), Bytes(bounds.memory_bytes));
    let unless = |is_over: bool| if is_over { Level::Bad } else { Level::Plain };
    let (most_load, most_memory) = (target.max_utilization, target.memory());
    let reserved = bounds.utilization.map_or("unbounded".into(), percent);
    let costs = format!("assumed, with costs from the {}", bounds.costs.join(" and "));
    let tasks = format!("in {}", counted(bounds.tasks.len(), "task"));
    let allowed = format!("{} is allowed", percent(most_load));
    vec![
        Tile::new("Operators", operators, tasks, Level::Plain),
        Tile::new("Reserved CPU", reserved, allowed, unless(load > most_load)),
        Tile::new("Memory", memory, format!("{most_memory} is allowed"), unless(memory > most_memory)),
        Tile::new("Wake-up latency", bound(bounds.wakeup_latency_s), costs, Level::Plain),
    ]
}

fn describe(run: &Run) -> String {
    let length = run.elapsed_s.map_or("A replay".into(), |elapsed| format!("A run of {}", clock(elapsed)));
    let end = if run.running { "still going".into() } else { format!("exit code {}", run.exit_code) };
    format!("{length} on {}; {end}", name(&run.processor))
}

/// Fails if `run` is of another query.
pub fn render(compilation: &Compilation, run: Option<&Run>) -> Result<String, String> {
    let planned: Bounds =
        serde_json::from_slice(compilation.json().as_bytes()).expect("the admission report is tested");
    if let Some(run) = run.filter(|run| run.query != planned.query) {
        return Err(format!(
            "it is from another query ({} of `{}`, and the plan's is {}); build the plan and run it with --report",
            name(&run.query),
            name(&run.plan),
            planned.query
        ));
    }
    let (bounds, analysis) = (run.map_or(&planned, |run| &run.bounds), &compilation.analysis);
    let (usages, timed) = (run.map(Usage::of).unwrap_or_default(), run.filter(|run| run.elapsed_s.is_some()));
    let asked = |sink: &str| {
        let sink = analysis.plan.sinks.iter().find(|other| other.name.value == sink)?;
        Some(sink.qos.max_delay.as_ref()?.value.seconds())
    };
    let (graph, settings) = (Graph::new(bounds, run), &analysis.plan.schedule);
    let values = json!({
        "name": name(compilation.name()),
        "path": name(&compilation.file.path),
        "strategy": format!("{}, {} rate", settings.run_time.name(), settings.data_rate.name()),
        "verdict": match compilation.is_admitted() {
            true => Badge { text: "Admitted", level: Level::Good },
            false => Badge { text: "Rejected", level: Level::Bad },
        },
        "messages": compilation.messages().trim_end(),
        "is_conditional": bounds.conditional,
        "has_other_schedule": !bounds.has_schedule_of(&planned),
        "tiles": tiles(compilation, bounds, graph.nodes.len()),
        "graph": json!(graph).to_string(),
        "machines": machines::view(&analysis.plan),
        "timeline": timeline::view(bounds, timed),
        "is_timed": timed.is_some(),
        "delays": budget::delays(bounds, timed, asked),
        "memory": budget::memory(bounds),
        "steps": measured::steps(bounds, run.map(|run| (run, &usages[..]))),
        "run": run.map(|run| json!({
            "description": describe(run),
            "verdict": measured::verdict(run),
            "tiles": measured::tiles(run, &usages),
            "events": measured::events(run),
        })),
        "text": compilation.file.text,
    });
    Ok(templates::page(templates::Page::Report, values))
}
