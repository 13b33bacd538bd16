//! The copy of the runtime in a generated crate: only the crates and modules that its plan compiles.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{File, MARKER, render};

/// Each file's path and text. `NAME.toml` is the manifest of a crate, and `NAME/` has its sources.
const EMBEDDED: &[[&str; 2]] = include!(concat!(env!("OUT_DIR"), "/runtime.rs"));

fn embedded(path: &str) -> Option<&'static str> {
    EMBEDDED.iter().find(|[other, _]| *other == path).map(|[_, text]| *text)
}

/// A crate of the runtime.
pub struct Crate {
    pub name: &'static str,
    manifest: &'static str,
    /// Each with what it switches on.
    features: Value,
}

pub fn crates() -> Vec<Crate> {
    let of = |&[path, manifest]: &[&'static str; 2]| {
        let name = path.strip_suffix(".toml")?;
        let mut tables: Value = toml::from_str(manifest).expect("Cargo has read it");
        Some(Crate { name, manifest, features: tables["features"].take() })
    };
    EMBEDDED.iter().filter_map(of).collect()
}

/// The features that a plan `names`, with all that those switch on. A name means the same in each crate.
pub fn enabled<'a>(crates: &'a [Crate], names: &[&'a str]) -> BTreeSet<&'a str> {
    let (mut all, mut pending) = (BTreeSet::new(), names.to_vec());
    while let Some(feature) = pending.pop() {
        if all.insert(feature) {
            let entries = crates.iter().filter_map(|each| each.features[feature].as_array()).flatten();
            let entries = entries.filter_map(Value::as_str).filter(|entry| !entry.starts_with("dep:"));
            pending.extend(entries.filter_map(|entry| entry.rsplit('/').next()));
        }
    }
    all
}

/// Whether `line` is a `#[cfg(…)]` that asks for tests, or for features of which none is `enabled`.
fn is_switched_off(line: &str, enabled: &BTreeSet<&str>) -> bool {
    let Some(condition) = line.strip_prefix("#[cfg(").filter(|rest| !rest.contains("not(")) else {
        return false;
    };
    // Those of the processor are none of Cargo's.
    let condition = condition.replace("target_feature", "");
    let mut features = condition.split("feature = \"").skip(1).filter_map(|rest| rest.split('"').next());
    (condition.contains("test") || condition.contains("feature"))
        && !features.any(|name| enabled.contains(name))
}

/// The name that a line such as `pub mod name;` declares.
fn module(line: &str) -> Option<&str> {
    let (visibility, name) = line.strip_suffix(';')?.split_once("mod ")?;
    (visibility.is_empty() || visibility.starts_with("pub")).then_some(name)
}

/// A file without its outermost items that are switched off. It relies on the layout of rustfmt, and on
/// Clippy's rule that a module of tests comes last.
fn trimmed(text: &str, enabled: &BTreeSet<&str>) -> String {
    let (mut kept, mut lines) = (Vec::new(), text.lines());
    while let Some(line) = lines.next() {
        if !is_switched_off(line, enabled) {
            kept.push(line);
            continue;
        }
        while kept.pop_if(|line| line.starts_with("///") || line.starts_with("#[")).is_some() {}
        let is_last = |line: &&str| !line.starts_with([' ', '/']) && line.ends_with([';', '}']);
        if lines.clone().next().is_some_and(|first| first.ends_with("mod tests {")) {
            break;
        }
        lines.find(is_last);
        kept.pop_if(|line| line.is_empty() && lines.clone().next() == Some(""));
    }
    kept.join("\n").trim_end().to_owned() + "\n"
}

impl Crate {
    pub fn has_feature(&self, name: &str) -> bool {
        self.features.get(name).is_some()
    }

    /// Its manifest, and each module that its root reaches with the `enabled` features.
    pub fn files(&self, version: &str, enabled: &BTreeSet<&str>) -> Vec<File> {
        let Self { name, manifest, .. } = *self;
        // A table ends where the next begins.
        let is_wanted = |table: &&str| table.starts_with("features]") || table.starts_with("dependencies]");
        let tables: Vec<&str> = manifest.split("\n[").filter(is_wanted).map(str::trim_end).collect();
        let values = json!({ "marker": MARKER, "name": name, "version": version, "tables": tables });
        let text = render(include_str!("../../../templates/runtime-manifest.hbs"), &values);
        let mut files = vec![File { path: format!("runtime/{name}/Cargo.toml"), text }];
        let mut pending = vec![("lib.rs".to_owned(), String::new())];
        while let Some((path, folder)) = pending.pop() {
            let Some(text) = embedded(&format!("{name}/{path}")).map(|text| trimmed(text, enabled)) else {
                continue;
            };
            for child in text.lines().filter_map(module) {
                let places = [".rs", "/mod.rs"].map(|ending| format!("{folder}{child}{ending}"));
                pending.extend(places.map(|place| (place, format!("{folder}{child}/"))));
            }
            files.push(File { path: format!("runtime/{name}/src/{path}"), text });
        }
        files
    }
}
