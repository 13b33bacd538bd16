//! Generates the crate of an admitted plan: thin wiring over the runtime, in the plan's own names.

mod connectors;
mod dependencies;
mod description;
mod dialect;
mod globals;
mod inputs;
mod memory;
mod package;
mod persist;
mod plants;
mod rows;
mod service;
mod steps;
mod wiring;

use std::collections::HashMap;

pub use package::{package_name, with_fixed_version};
pub use service::unit;

use crate::analysis::Analysis;
use crate::identity;
use crate::ir::{Access, Connections, Items, Names, StepId};
use crate::rust::Module;

pub const RUNTIME_HASH: &str = env!("QSC_RUNTIME_HASH");
pub const STATIC_FLAG: &str = "-Ctarget-feature=+crt-static";

/// Every crate has their features. They are generic, so one that is not used costs nothing, while each other
/// set of features is another build of the runtime.
const PLAIN_CONNECTORS: [&str; 3] = ["discard", "files", "simulate"];
pub const LINKER_SCRIPT: &str = "lean.ld";

pub struct File {
    /// Within the crate.
    pub path: String,
    pub text: String,
}

/// What every generator works from.
struct Emitter<'a> {
    analysis: &'a Analysis,
    names: Names,
    /// Of each step.
    owners: Vec<Vec<identity::Owner>>,
    /// For each node that runs, its number among those of its section.
    numbers: Vec<usize>,
    /// The steps that persist.
    persisted: Vec<StepId>,
}

/// `description` is what `--describe` prints, and `bounds` is the admission report as JSON. The executable can
/// read the `other_inputs` too.
pub fn generate(
    name: &str,
    [description, bounds]: [String; 2],
    analysis: &Analysis,
    other_inputs: &[String],
) -> Vec<File> {
    let mut counts = HashMap::new();
    let numbers = analysis.query.nodes.iter().map(|node| {
        let count = counts.entry(node.section()).or_insert(0);
        std::mem::replace(count, *count + usize::from(node.is_used))
    });
    let emitter = Emitter {
        numbers: numbers.collect(),
        analysis,
        names: Names::new(&analysis.plan.globals, &analysis.query, &analysis.circuit),
        owners: analysis.owners(),
        persisted: analysis.sites().filter(|site| site.persisted().is_some()).map(|site| site.id).collect(),
    };
    let (mut items, mut connections) = (Items::default(), Connections::default());
    let steps = emitter.steps(&mut items, &mut connections);
    let modules = [
        ("calls", emitter.calls()),
        ("connectors", emitter.connectors(connections.items.clone())),
        ("memory", emitter.memory(items.memory)),
        ("params", emitter.params()),
        ("plan", emitter.description(name, &connections.settings, &items.statistics)),
        ("queries", emitter.queries(items.queries)),
        ("rows", emitter.rows()),
        ("rules", emitter.rules(items.rules)),
        ("taps", emitter.taps(items.taps)),
    ];
    let modules: Vec<(&str, Module)> =
        modules.into_iter().filter(|(_, module)| !module.items.is_empty()).collect();
    let names: Vec<&str> = modules.iter().map(|(name, _)| *name).collect();
    let main = emitter.main(name, &names, steps, &connections);
    let rust = modules.into_iter().chain([("main", main)]);
    let mut files: Vec<File> =
        rust.map(|(name, module)| File { path: format!("src/{name}.rs"), text: module.print() }).collect();
    let user = analysis.plan.globals.functions.iter().filter(|_| names.contains(&"calls"));
    files.extend(
        user.map(|functions| File { path: "src/user.rs".into(), text: functions.text.value.clone() }),
    );
    files.extend(items.data.into_iter().map(|(path, text)| File { path: format!("src/{path}"), text }));
    files.push(File { path: "src/description.txt".into(), text: description });
    files.push(File { path: "src/bounds.json".into(), text: bounds });
    items.features.extend(analysis.needs().flat_map(|needs| needs.features).chain(PLAIN_CONNECTORS));
    items.features.extend(analysis.plan.target.left_out.features());
    items.features.extend(inputs::features(analysis, other_inputs));
    items.features.extend(analysis.has_tables.then_some(crate::connectors::tables::FEATURE));
    let has_sockets = analysis
        .needs()
        .any(|needs| needs.access.iter().any(|access| matches!(access, Access::Network | Access::Can)));
    package::complete(name, &Vec::from_iter(items.features), has_sockets, files)
}
