//! The lock file of a generated crate: the libraries of the runtime's features that its plan uses.
//!
//! `dependencies.json` has what the workspace's lock file resolves the runtime to: by default, and what
//! each feature adds that brings a library, and what a plan without Linux has. A test derives it from the manifests, and can renew it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

#[derive(Default, Deserialize)]
struct Package {
    /// `None` for a crate that comes from no registry.
    checksum: Option<String>,
    dependencies: BTreeSet<String>,
}

/// Each package by `NAME VERSION`. Those of the runtime have only their name.
#[derive(Default, Deserialize)]
pub struct Dependencies(BTreeMap<String, Package>);

/// An entry of a lock file.
#[derive(Serialize)]
pub struct Locked<'a> {
    name: &'a str,
    version: &'a str,
    checksum: Option<&'a str>,
    dependencies: Vec<&'a str>,
}

fn split(id: &str) -> (&str, &str) {
    id.split_once(' ').unwrap_or((id, ""))
}

fn pinned() -> BTreeMap<&'static str, Dependencies> {
    serde_json::from_str(include_str!("../../dependencies.json")).expect("a test wrote it")
}

impl Dependencies {
    /// Features only ever add crates, so the graph of several is the union of their graphs.
    pub fn of(features: &BTreeSet<&str>) -> Self {
        let used =
            pinned().into_iter().filter(|(feature, _)| *feature == "default" || features.contains(feature));
        let mut all = Self::default();
        for (id, Package { checksum, dependencies }) in used.flat_map(|(_, graph)| graph.0) {
            let package = all.0.entry(id).or_default();
            package.checksum = checksum;
            package.dependencies.extend(dependencies);
        }
        all
    }

    pub fn of_library() -> Self {
        pinned().remove("library").expect("a test wrote it")
    }

    pub fn of_firmware() -> Self {
        pinned().remove("firmware").expect("a test wrote it")
    }

    /// `NAME VERSION`.
    pub fn id_of(&self, name: &str) -> Option<String> {
        self.0.keys().find(|id| split(id).0 == name).cloned()
    }

    pub fn has(&self, name: &str) -> bool {
        self.id_of(name).is_some()
    }

    pub fn names(&self) -> BTreeSet<&str> {
        self.0.keys().map(|id| split(id).0).collect()
    }

    /// Adds a crate that comes from no registry.
    pub fn add(&mut self, id: String, dependencies: BTreeSet<String>) {
        self.0.insert(id, Package { checksum: None, dependencies });
    }

    /// As Cargo writes them: a dependency has its version only where the name alone is ambiguous.
    pub fn locked<'a>(&'a self, runtime_version: &'a str) -> Vec<Locked<'a>> {
        let is_unique = |name| self.0.keys().filter(|id| split(id).0 == name).count() == 1;
        let entries = self.0.iter().map(|(id, package)| Locked {
            name: split(id).0,
            version: id.split_once(' ').map_or(runtime_version, |(_, version)| version),
            checksum: package.checksum.as_deref(),
            dependencies: (package.dependencies.iter())
                .map(|id| if is_unique(split(id).0) { split(id).0 } else { id })
                .collect(),
        });
        entries.collect()
    }
}
