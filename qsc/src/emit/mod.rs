//! Generates the crate of an admitted plan: thin wiring over the runtime, in the plan's own names.

mod connectors;
mod dependencies;
mod description;
mod dialect;
pub mod firmware;
mod globals;
mod inputs;
pub mod library;
mod memory;
mod package;
mod persist;
mod plants;
mod rows;
mod service;
mod steps;
mod wiring;

use std::collections::HashMap;
use std::mem::take;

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

impl<'a> Emitter<'a> {
    fn new(analysis: &'a Analysis) -> Self {
        let mut counts = HashMap::new();
        let numbers = analysis.query.nodes.iter().map(|node| {
            let count = counts.entry(node.section()).or_insert(0);
            std::mem::replace(count, *count + usize::from(node.is_used))
        });
        Self {
            numbers: numbers.collect(),
            analysis,
            names: Names::new(&analysis.plan.globals, &analysis.query, &analysis.circuit),
            owners: analysis.owners(),
            persisted: analysis
                .sites()
                .filter(|site| site.persisted().is_some())
                .map(|site| site.id)
                .collect(),
        }
    }

    /// The modules that an executable and a library both have, unless they would be empty.
    fn computing_modules(&self, items: &mut Items) -> Vec<(&'static str, Module)> {
        let modules = [
            ("calls", self.calls()),
            ("memory", self.memory(take(&mut items.memory))),
            ("params", self.params()),
            ("queries", self.queries(take(&mut items.queries))),
            ("rows", self.rows()),
            ("rules", self.rules(take(&mut items.rules))),
            ("taps", self.taps(take(&mut items.taps))),
        ];
        modules.into_iter().filter(|(_, module)| !module.items.is_empty()).collect()
    }

    /// The files of `modules`, of the user's functions if they call any, and of the `data` that they include.
    fn sources(&self, modules: Vec<(&str, Module)>, data: Vec<(String, String)>) -> Vec<File> {
        let has_calls = modules.iter().any(|(name, _)| *name == "calls");
        let rust = modules.into_iter().map(|(name, module)| (format!("{name}.rs"), module.print()));
        let user = self.analysis.plan.globals.functions.iter().filter(|_| has_calls);
        let user = user.map(|functions| ("user.rs".into(), functions.text.value.clone()));
        rust.chain(user).chain(data).map(|(path, text)| File { path: format!("src/{path}"), text }).collect()
    }
}

/// `description` is what `--describe` prints, and `bounds` is the admission report as JSON. The executable can
/// read the `other_inputs` too.
pub fn generate(
    name: &str,
    [description, bounds]: [String; 2],
    analysis: &Analysis,
    other_inputs: &[String],
) -> Vec<File> {
    if analysis.calibrated_chip().is_some() && !analysis.options.library {
        return firmware::calibration(name, analysis);
    } else if let Some(board) = analysis.problem().board {
        return firmware::generate(name, description, analysis, board);
    } else if analysis.plan.target.is_bare() {
        return library::generate(name, description, analysis);
    }
    let emitter = Emitter::new(analysis);
    let (mut items, mut connections) = (Items::default(), Connections::default());
    let steps = emitter.steps(&mut items, &mut connections);
    let mut modules = emitter.computing_modules(&mut items);
    let settings = emitter.connectors(connections.items.clone());
    modules.extend(Some(("connectors", settings)).filter(|(_, module)| !module.items.is_empty()));
    modules.push(("plan", emitter.description(name, &connections.settings, &items.statistics)));
    modules.sort_by_key(|(name, _)| *name);
    let names: Vec<&str> = modules.iter().map(|(name, _)| *name).collect();
    modules.push(("main", emitter.main(name, &names, steps, &connections)));
    let mut files = emitter.sources(modules, items.data);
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
