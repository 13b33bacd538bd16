//! The files of a generated crate that are not Rust, and its copy of the runtime.

use handlebars::Handlebars;
use serde_json::{Value, json};

use super::dependencies::{Dependencies, pinned};
use super::names::snake;
use super::{File, LINKER_SCRIPT, MARKER, RUNTIME_HASH, STATIC_FLAG};
use crate::hash;

/// Each file's path and text.
const RUNTIME: &[[&str; 2]] = include!(concat!(env!("OUT_DIR"), "/runtime.rs"));

const TEMPLATES: [(&str, &str); 5] = [
    ("Cargo.toml", include_str!("../../templates/manifest.hbs")),
    ("Cargo.lock", include_str!("../../templates/lock.hbs")),
    (".cargo/config.toml", include_str!("../../templates/cargo-config.hbs")),
    (LINKER_SCRIPT, include_str!("../../templates/lean.hbs")),
    ("runtime/Cargo.toml", include_str!("../../templates/runtime-manifest.hbs")),
];

/// How a lock file names the default registry.
const REGISTRY: &str = "registry+https://github.com/rust-lang/crates.io-index";

/// A name that Cargo takes for a package and its executable.
pub fn package_name(plan: &str) -> String {
    let name = snake(plan, "plan").trim_end_matches('_').replace('_', "-");
    let folders = ["build", "deps", "examples", "incremental"];
    let crates = ["alloc", "core", "proc-macro", "qsc-runtime", "std", "test"];
    let common = Dependencies::of(&[]).required;
    let mut taken = folders.into_iter().chain(crates).chain(common.keys().map(String::as_str));
    if taken.any(|other| other == name) || snake(plan, "plan").ends_with('_') { name + "-plan" } else { name }
}

/// Escapes nothing, so `values` have to be spelt for the file already.
pub(super) fn render(template: &str, values: &Value) -> String {
    let mut handlebars = Handlebars::new();
    handlebars.register_escape_fn(handlebars::no_escape);
    handlebars.render_template(template, values).expect("the templates are tested")
}

/// Adds the rest of the crate to its `files`. It uses these optional `features` of the runtime.
pub fn complete(plan: &str, features: &[&str], has_sockets: bool, mut files: Vec<File>) -> Vec<File> {
    let package = package_name(plan);
    let content = hash::of(files.iter().flat_map(|file| [&file.path, &file.text]));
    let (version, runtime_version) = (format!("0.0.0+{content:016x}"), format!("0.0.0+{RUNTIME_HASH}"));
    let mut dependencies = Dependencies::of(features);
    let runtime = format!("qsc-runtime {runtime_version}");
    let required =
        dependencies.required.iter().map(|(name, required)| format!("{name} {}", required.version));
    dependencies.add(runtime.clone(), required.collect());
    dependencies.add(format!("{package} {version}"), [runtime].into());
    let values: Value = json!({
        "marker": MARKER,
        "package": package,
        "version": version,
        "runtime_version": runtime_version,
        "features": features,
        "has_sockets": has_sockets,
        "all_features": pinned().keys().collect::<Vec<_>>(),
        "dependencies": dependencies.required,
        "packages": dependencies.locked(),
        "source": REGISTRY,
        "static_flag": STATIC_FLAG,
    });
    // No value is the user's own text, so there is nothing to escape.
    files.extend(
        TEMPLATES.map(|(path, template)| File { path: path.into(), text: render(template, &values) }),
    );
    files.extend(RUNTIME.iter().map(|&[path, text]| File { path: path.into(), text: text.into() }));
    files
}
