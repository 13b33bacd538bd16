//! The files of a generated crate that are not Rust, and its copy of the runtime.

use handlebars::Handlebars;
use serde_json::{Value, json};

use super::names::snake;
use super::{File, MARKER, RUNTIME_HASH, STATIC_FLAG};
use crate::hash;

/// Each file's path and text.
const RUNTIME: &[[&str; 2]] = include!(concat!(env!("OUT_DIR"), "/runtime.rs"));

const TEMPLATES: [(&str, &str); 4] = [
    ("Cargo.toml", include_str!("../../templates/manifest.hbs")),
    ("Cargo.lock", include_str!("../../templates/lock.hbs")),
    (".cargo/config.toml", include_str!("../../templates/cargo-config.hbs")),
    ("runtime/Cargo.toml", include_str!("../../templates/runtime-manifest.hbs")),
];

/// How a lock file names the default registry.
const REGISTRY: &str = "registry+https://github.com/rust-lang/crates.io-index";

/// The runtime's dependencies, as it is tested: name, version and checksum.
const DEPENDENCIES: [[&str; 3]; 6] = [
    ["fast-float2", "0.2.4", "c6e8948ce679d00a02a94739ea185595dca7118ed04feb991127e443bd3d761f"],
    ["itoa", "1.0.19", "3bd1574e617a9a6c1f8f8181bd7e841e1f20e4277607ef28945765188d6284d4"],
    ["lexopt", "0.3.2", "803ec87c9cfb29b9d2633f20cba1f488db3fd53f2158b1024cbefb47ba05d413"],
    ["libc", "0.2.192", "8cccbe505377e09edd634cc071be482879f2a2c6e8503a71693da34dba924308"],
    ["libm", "0.2.16", "b6d2cec3eae94f9f509c767b45932f1ada8350c4bdb85af2fcab4a3c14807981"],
    ["zmij", "1.0.23", "29666d0abbfad1e3dc4dcf6144730dd3a3ab225bbbdac83319345b1b44ccfc1b"],
];

/// A name that Cargo takes for a package and its executable.
pub fn package_name(plan: &str) -> String {
    let name = snake(plan, "plan").trim_end_matches('_').replace('_', "-");
    let folders = ["build", "deps", "examples", "incremental"];
    let crates = ["alloc", "core", "proc-macro", "qsc-runtime", "std", "test"];
    let mut taken = folders.into_iter().chain(crates).chain(DEPENDENCIES.map(|[name, ..]| name));
    if taken.any(|other| other == name) || snake(plan, "plan").ends_with('_') { name + "-plan" } else { name }
}

/// Escapes nothing, so `values` have to be spelt for the file already.
pub(super) fn render(template: &str, values: &Value) -> String {
    let mut handlebars = Handlebars::new();
    handlebars.register_escape_fn(handlebars::no_escape);
    handlebars.render_template(template, values).expect("the templates are tested")
}

/// Adds the rest of the crate to its `sources`.
pub fn complete(plan: &str, mut files: Vec<File>) -> Vec<File> {
    let package = package_name(plan);
    let content = hash::of(files.iter().flat_map(|file| [&file.path, &file.text]));
    let (version, runtime_version) = (format!("0.0.0+{content:016x}"), format!("0.0.0+{RUNTIME_HASH}"));
    let dependencies = DEPENDENCIES
        .map(|[name, version, checksum]| json!({ "name": name, "version": version, "checksum": checksum }));
    let mut packages = vec![
        json!({ "name": package, "version": version, "dependencies": ["qsc-runtime"] }),
        json!({ "name": "qsc-runtime", "version": runtime_version, "dependencies": DEPENDENCIES.map(|[name, ..]| name) }),
    ];
    packages.extend(dependencies.clone());
    packages.sort_by(|a, b| a["name"].as_str().cmp(&b["name"].as_str()));
    let values: Value = json!({
        "marker": MARKER,
        "package": package,
        "version": version,
        "runtime_version": runtime_version,
        "dependencies": dependencies,
        "packages": packages,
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
