//! Where the memory and the flash of a plan go.

use serde_json::{Map, Value, json};

use crate::admit::task_names;
use crate::analysis::Analysis;
use crate::size::{ChipSizes, EXCEPTION_FRAME, sum_of};
use crate::units::Bytes;

/// The lines for a microcontroller, which follow that of `memory`.
pub fn rows(analysis: &Analysis) -> Vec<Vec<String>> {
    let (Some(chip), Some(ChipSizes { flash, stacks })) = (analysis.plan.target.chip(), &analysis.sizes.chip)
    else {
        return Vec::new();
    };
    let names = task_names(&analysis.query, &analysis.schedule);
    let tasks =
        Vec::from_iter(names.iter().zip(&stacks.tasks).map(|(name, stack)| format!("{name} {stack}")));
    let (nested, start) = (stacks.nested(&analysis.schedule), stacks.start);
    let limit = chip.flash.as_ref().map_or(String::new(), |limit| format!(" of {}", limit.value));
    vec![
        vec![
            "stack".into(),
            format!("{nested} as the tasks nest ({}), and {start} at the start", tasks.join(", ")),
        ],
        vec!["flash".into(), format!("{}{limit} = {}", flash.total(), sum_of(&flash.parts()))],
        vec![String::new(), "these sizes are upper estimates; `qsc build` measures the real ones".into()],
    ]
}

fn by_key(parts: &[(&str, &str, Bytes)]) -> Map<String, Value> {
    parts.iter().map(|&(key, _, bytes)| (key.into(), bytes.0.into())).collect()
}

/// An executable has none of the last three parts.
pub fn memory(analysis: &Analysis) -> Map<String, Value> {
    let parts = analysis.sizes.memory.parts();
    by_key(&parts[..parts.len() - if analysis.query.is_bare { 0 } else { 3 }])
}

/// Adds the flash and the stack to the JSON `report`.
pub fn describe(analysis: &Analysis, report: &mut Value) {
    let Some(ChipSizes { flash, stacks }) = &analysis.sizes.chip else { return };
    report["flash_bytes"] = flash.total().0.into();
    report["flash"] = by_key(&flash.parts()).into();
    report["stack"] = json!({
        "nested_bytes": stacks.nested(&analysis.schedule).0,
        "start_bytes": stacks.start.0,
        "exception_frame_bytes": EXCEPTION_FRAME.0,
    });
    stacks
        .tasks
        .iter()
        .enumerate()
        .for_each(|(task, stack)| report["tasks"][task]["stack_bytes"] = stack.0.into());
    for (step, [code, constants]) in flash.steps.iter().enumerate() {
        report["steps"][step]["flash_bytes"] = (*code + *constants).0.into();
    }
}
