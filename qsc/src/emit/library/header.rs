//! The C header: the structs of the ports, and which function to call when.

use qsc_bare::Counts;
use serde_json::{Value, json};

use super::interface::{Interface, Port};
use crate::analysis::Analysis;
use crate::emit::package;
use crate::plan::Type;
use crate::report::{cost_basis, operators};
use crate::rust::MARKER;
use crate::size::{EXCEPTION_FRAME, Stacks};

/// The user's `text` for a comment, which it can neither end nor join to the next line. Compilers differ beyond ASCII.
fn comment(text: &str) -> String {
    let spell = |character: char| match character {
        '*' | '\\' | '?' => format!("<U+{:04X}>", u32::from(character)),
        ' '..='~' | '°' | 'µ' | '²' | '³' => character.into(),
        _ if character.is_alphanumeric() => character.into(),
        _ => format!("<U+{:04X}>", u32::from(character)),
    };
    text.chars().map(spell).collect()
}

fn fields(port: &Port) -> Vec<Value> {
    let holders = port.fields.holders.iter().zip(port.types()).zip(port.descriptions()).zip(&port.null_flags);
    let field = |(((holder, ty), about), flag): (
        ((&crate::rust::Holder, Type), Option<String>),
        &Option<_>,
    )| {
        let members = if holder.is_array() { format!("[{}]", holder.members.len()) } else { String::new() };
        let (name, length) = match ty {
            Type::Bool => ("bool", None),
            Type::I16 => ("int16_t", None),
            Type::I32 => ("int32_t", None),
            Type::I64 => ("int64_t", None),
            Type::F32 => ("float", None),
            Type::F64 => ("double", None),
            Type::Text(length) => ("char", Some(length + 1)),
        };
        let flag = flag.as_ref().map(proc_macro2::Ident::to_string);
        json!({ "type": name, "name": holder.name.to_string(), "members": members, "length": length, "flag": flag, "about": about.as_deref().map(comment) })
    };
    holders.map(field).collect()
}

/// Only a microcontroller has `stacks`.
pub fn render(analysis: &Analysis, interface: &Interface, stacks: Option<&Stacks>) -> String {
    let (schedule, prefix) = (&analysis.schedule, &interface.prefix);
    let node = |port: &Port| &analysis.query.nodes[analysis.circuit.steps[port.step].node];
    let common = |port: &Port, mut own: Value| {
        own["title"] = comment(&port.title).into();
        own["type"] = format!("{prefix}_{}", port.c_ty).into();
        own["fields"] = fields(port).into();
        own["rate"] = node(port).rate.to_string().into();
        own["slots"] = analysis.sizes.steps[port.step].port.into();
        own
    };
    let sources = interface.sources.iter().map(|port| {
        let [push, push_all, skip] = ["push", "pushall", "skip"].map(|verb| interface.function(verb, &port.name));
        let link_delay = node(port).as_source().map(|source| source.link_delay().to_string());
        common(port, json!({ "push": push, "push_all": push_all, "skip": skip, "is_timed": port.is_timed, "link_delay": link_delay }))
    });
    let sinks = interface.sinks.iter().map(|port| {
        let (delay, task) =
            (schedule.delay(port.step).total(), &interface.tasks[schedule.grouping.task_of[port.step]]);
        let own = json!({
            "take": interface.function("take", &port.name),
            "task": interface.function("run", &task.name),
            "delay": delay.shown_above().to_string(),
            "queue": node(port).as_sink().map(|sink| sink.queue.to_string()),
            "macro": format!("{prefix}_{}", port.name).to_uppercase(),
            "delay_ns": delay.0,
        });
        common(port, own)
    });
    let tasks = interface.tasks.iter().zip(&schedule.tasks).enumerate().map(|(index, (task, timing))| {
        let mut operators = operators(analysis, index);
        operators.dedup();
        json!({
            "run": interface.function("run", &task.name),
            "macro": format!("{prefix}_{}", task.name).to_uppercase(),
            "title": comment(&task.title),
            "operators": comment(&operators.join(", ")),
            "period": timing.period().to_string(),
            "period_ns": timing.releases.least_period().0,
            "priority": task.priority,
            "stack": stacks.map(|stacks| stacks.tasks[index].0),
            "cost": timing.cost.shown_above().to_string(),
            "response": timing.response.shown_above().to_string(),
        })
    });
    let counts = Counts::FIELDS.iter().map(|[name, about]| json!({ "name": name, "about": about.trim() }));
    let values = json!({
        "marker": MARKER,
        "prefix": prefix,
        "stack": stacks.map(|stacks| json!({
            "macro": prefix.to_uppercase(),
            "total": stacks.total(schedule).0,
            "start": stacks.start.0,
            "call": stacks.below.0,
            "frame": EXCEPTION_FRAME.0,
        })),
        "guard": format!("QSC_{prefix}_H").to_uppercase(),
        "processor": analysis.plan.target.chip().map_or("a core of a PC".into(), |chip| format!("a Cortex-M4F at {}", chip.clock.value)),
        "basis": cost_basis(analysis),
        "interrupts": crate::report::interrupts(analysis),
        "wakeup": analysis.costs.wakeup.to_string(),
        "sources": Vec::from_iter(sources),
        "tasks": Vec::from_iter(tasks),
        "sinks": Vec::from_iter(sinks),
        "counts": Vec::from_iter(counts),
    });
    package::render(include_str!("../../../templates/library/header.hbs"), &values)
}
