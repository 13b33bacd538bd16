//! Holds what was built for a microcontroller against its `memory` and `flash`.

use std::path::Path;

use serde_json::json;

use super::{Stop, complain, tell};
use crate::Compilation;
use crate::admit::task_names;
use crate::diagnostic::{At, error};
use crate::edge::files;
use crate::emit::library::{Interface, turn_type};
use crate::image::{CallGraph, Image};
use crate::report::table::aligned;
use crate::size::Stacks;
use crate::units::Bytes;

/// Where firmware begins.
const RESET: &str = "Reset";

/// What the machine code takes, in place of each of the `estimated` depths.
fn stacks(compilation: &Compilation, calls: &CallGraph, estimated: &Stacks) -> Stacks {
    let tasks = 0..estimated.tasks.len();
    let turns = Vec::from_iter(tasks.map(|task| calls.named(|name| name.contains(&turn_type(task)))));
    // A handler of firmware has a closure that spells its lines, which is called beside the turn and not within it.
    let senders = calls.named(|name| name.contains("3app") && name.contains("task_"));
    let all = [turns.concat(), senders.clone()].concat();
    let depth = |entries: &[u32]| calls.depth(entries, &all, Bytes(0));
    let prefix = Interface::new(compilation.name(), &compilation.analysis).prefix + "_";
    let exports = |test: fn(&str) -> bool| calls.named(|name| name.strip_prefix(&prefix).is_some_and(test));
    let (start, callers, stacks) = if compilation.analysis.plan.target.is_firmware {
        let reset = calls.named(|name| name == RESET);
        let handlers =
            Vec::from_iter(calls.handlers().into_iter().filter(|handler| !reset.contains(handler)));
        // The board's own depths do not depend on the plan.
        (reset, handlers, estimated.clone())
    } else {
        let call = depth(&exports(|verb| verb != "start" && !verb.starts_with("run_")));
        let stacks = Stacks { below: call, above: vec![call], ..estimated.clone() };
        (exports(|verb| verb == "start"), exports(|verb| verb.starts_with("run_")), stacks)
    };
    let of_task = |turn: &Vec<u32>| {
        calls.depth(&callers, &all, depth(if turn.is_empty() { &all } else { turn }).max(depth(&senders)))
    };
    Stacks { start: depth(&start), tasks: turns.iter().map(of_task).collect(), ..stacks }
}

/// Prints the sizes of the ELF `file`, and writes them beside what was `built`. Fails unless they fit. Returns the greater
/// of the estimated stacks and the real ones.
pub fn hold(compilation: &Compilation, file: &[u8], built: &Path) -> Result<Option<Stacks>, Stop> {
    let analysis = &compilation.analysis;
    let (Some(chip), Some(estimated)) = (analysis.plan.target.chip(), &analysis.sizes.chip) else {
        return Ok(None);
    };
    let Image { flash, statics, calls } =
        Image::read(file).map_err(|error| format!("cannot measure {}: {error}", built.display()))?;
    let stacks = stacks(compilation, &calls, &estimated.stacks);
    let stack = stacks.total(&analysis.schedule);
    let limits = [("memory", statics + stack, &analysis.plan.target.memory), ("flash", flash, &chip.flash)];
    let mut rows = limits.map(|(key, bytes, limit)| {
        let limit = limit.as_ref().map_or(String::new(), |limit| format!(" of {}", limit.value));
        vec![format!("built {key}"), format!("{bytes}{limit}")]
    });
    rows[0][1] += &format!(" = {statics} statics + {stack} stack");
    tell(&aligned(&rows));
    let tasks = task_names(&analysis.query, &analysis.schedule).into_iter().zip(&stacks.tasks);
    let sizes = json!({
        "format": 1,
        "flash_bytes": flash.0,
        "memory_bytes": (statics + stack).0,
        "statics_bytes": statics.0,
        "stack": { "nested_bytes": stacks.nested(&analysis.schedule).0, "start_bytes": stacks.start.0 },
        "tasks": Vec::from_iter(tasks.map(|(name, stack)| json!({ "name": name, "stack_bytes": stack.0 }))),
    });
    files::replace(&built.with_file_name("sizes.json"), |draft| {
        std::fs::write(draft, format!("{sizes:#}\n"))
    })?;
    let excess = |(key, bytes, limit): (&str, Bytes, &Option<At<Bytes>>)| {
        let At { value, at } = limit.as_ref().filter(|limit| bytes > limit.value)?;
        let error = error!(at, "what was built needs {bytes} of {key}, but `{key}` is {value}")
            .note("admission has only estimates, and cannot know what a function in Rust takes");
        Some(error.fix(format!("it fits with {key} = \"{} KiB\" in [target]", bytes.0.div_ceil(1024))))
    };
    let errors = Vec::from_iter(limits.into_iter().filter_map(excess));
    complain(&compilation.file, &errors);
    if errors.is_empty() { Ok(Some(stacks.or(&estimated.stacks))) } else { Err(Stop::Rejected) }
}
