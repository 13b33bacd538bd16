//! The files of a generated crate that are not Rust, and its copy of the runtime.

mod runtime;

use std::collections::{BTreeMap, BTreeSet};

use handlebars::Handlebars;
use serde_json::{Value, json};

use super::dependencies::Dependencies;
use super::{File, LINKER_SCRIPT, RUNTIME_HASH, STATIC_FLAG};
use crate::hash;
use crate::rust::MARKER;
use crate::rust::snake;

const LOCK: &str = include_str!("../../templates/lock.hbs");
const TEMPLATES: [(&str, &str); 4] = [
    ("Cargo.toml", include_str!("../../templates/manifest.hbs")),
    ("Cargo.lock", LOCK),
    (".cargo/config.toml", include_str!("../../templates/cargo-config.hbs")),
    (LINKER_SCRIPT, include_str!("../../templates/lean.hbs")),
];

/// The crates of the runtime that generated code names.
const IMPORTED: [&str; 3] = ["core", "formats", "host"];

/// How a lock file names the default registry.
const REGISTRY: &str = "registry+https://github.com/rust-lang/crates.io-index";

/// A name that Cargo takes for a package and its executable.
pub fn package_name(plan: &str) -> String {
    let name = snake(plan, "plan").trim_end_matches('_').replace('_', "-");
    let folders = ["build", "deps", "examples", "incremental"];
    let crates = ["alloc", "core", "proc-macro", "std", "test"];
    let is_taken = folders.into_iter().chain(crates).any(|other| other == name)
        || Dependencies::of(&Default::default()).has(&name)
        || name.starts_with("qsc-");
    if is_taken || snake(plan, "plan").ends_with('_') { name + "-plan" } else { name }
}

/// Escapes nothing, so `values` have to be spelt for the file already.
pub(super) fn render(template: &str, values: &Value) -> String {
    let mut handlebars = Handlebars::new();
    handlebars.register_escape_fn(handlebars::no_escape);
    handlebars.render_template(template, values).expect("the templates are tested")
}

pub(super) fn version(files: &[File]) -> String {
    format!("0.0.0+{:016x}", hash::of(files.iter().flat_map(|file| [&file.path, &file.text])))
}

/// The same crate, with a version that does not follow its sources.
pub fn with_fixed_version(mut files: Vec<File>) -> Vec<File> {
    let own = files.iter().take_while(|file| file.path.starts_with("src/")).count();
    let version = version(&files[..own]);
    for file in files.iter_mut().filter(|file| file.path.starts_with("Cargo.")) {
        file.text = file.text.replace(&version, "0.0.0");
    }
    files
}

/// The level of optimisation of each crate that only the OPC UA client needs. That runs beside the real-time process,
/// and optimising more than its arithmetic would add minutes to the first build.
fn client_levels(enabled: &BTreeSet<&str>) -> BTreeMap<String, u8> {
    let others = enabled.iter().copied().filter(|&feature| feature != "opcua").collect();
    let [all, without] = [enabled, &others].map(Dependencies::of);
    let level = |name: &&str| (name.to_string(), ["aes", "num-bigint-dig", "sha2"].contains(name).into());
    all.names().difference(&without.names()).map(level).collect()
}

fn runtime_version() -> String {
    format!("{}+{RUNTIME_HASH}", env!("CARGO_PKG_VERSION"))
}

/// The manifest, the lock file and the runtime of a crate without `std`. The template of its `manifest` comes with the
/// values that are its own, and it imports each crate of the runtime that `dependencies` has, with these `features`, and
/// these other `libraries`.
pub(super) fn bare(
    package: &str,
    version: &str,
    (manifest, mut values): (&str, Value),
    mut dependencies: Dependencies,
    (features, libraries): (&[&str], &[&str]),
) -> Vec<File> {
    let (runtime_version, crates) = (runtime_version(), runtime::crates());
    let used: Vec<_> = crates.iter().filter(|each| dependencies.has(&format!("qsc-{}", each.name))).collect();
    let imported = used.iter().map(|each| format!("qsc-{}", each.name));
    let imported = imported.chain(libraries.iter().filter_map(|name| dependencies.id_of(name))).collect();
    dependencies.add(format!("{package} {version}"), imported);
    for (key, value) in [("marker", MARKER), ("package", package), ("version", version), ("source", REGISTRY)]
    {
        values[key] = value.into();
    }
    values["packages"] = json!(dependencies.locked(&runtime_version));
    let own = [("Cargo.toml", manifest), ("Cargo.lock", LOCK)];
    let own = own.map(|(path, template)| File { path: path.into(), text: render(template, &values) });
    own.into_iter()
        .chain(used.iter().flat_map(|each| each.files(&runtime_version, &features.iter().copied().collect())))
        .collect()
}

/// Adds the rest of the crate to its `files`. It uses these optional `features` of the runtime.
pub fn complete(plan: &str, features: &[&str], has_sockets: bool, mut files: Vec<File>) -> Vec<File> {
    let package = package_name(plan);
    let version = version(&files);
    let runtime_version = runtime_version();
    let crates = runtime::crates();
    let enabled = runtime::enabled(&crates, &[features, &["std"]].concat());
    let mut dependencies = Dependencies::of(&enabled);
    dependencies.add(format!("{package} {version}"), IMPORTED.map(|name| format!("qsc-{name}")).into());
    let used: Vec<_> = crates.iter().filter(|each| dependencies.has(&format!("qsc-{}", each.name))).collect();
    let levels = client_levels(&enabled);
    let describe = |each: &&runtime::Crate| {
        let features: Vec<_> = features.iter().filter(|name| each.has_feature(name)).collect();
        let (name, is_client) = (each.name, levels.contains_key(&format!("qsc-{}", each.name)));
        json!({ "name": name, "is_imported": IMPORTED.contains(&name), "is_client": is_client, "features": features })
    };
    let values: Value = json!({
        "marker": MARKER,
        "package": package,
        "version": version,
        "runtime": used.iter().map(describe).collect::<Vec<_>>(),
        "client_levels": levels,
        "has_sockets": has_sockets,
        "packages": dependencies.locked(&runtime_version),
        "source": REGISTRY,
        "static_flag": STATIC_FLAG,
    });
    // No value is the user's own text, so there is nothing to escape.
    files.extend(
        TEMPLATES.map(|(path, template)| File { path: path.into(), text: render(template, &values) }),
    );
    files.extend(used.iter().flat_map(|each| each.files(&runtime_version, &enabled)));
    files
}
