//! The crates that a generated crate depends on: those of the runtime's features that its plan uses.
//!
//! `dependencies.json` has, for each feature, what `runtime/Cargo.toml` asks for and what the
//! workspace's lock file resolves that to. A test derives it from those two, and can renew it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// The feature that every executable has.
pub const HOST: &str = "host";

/// A line of the runtime's `[dependencies]`.
#[derive(Deserialize, Serialize)]
pub struct Requirement {
    pub version: String,
    pub default_features: bool,
    pub features: BTreeSet<String>,
}

#[derive(Default, Deserialize)]
struct Package {
    checksum: Option<String>,
    /// Each as `NAME VERSION`.
    dependencies: BTreeSet<String>,
}

#[derive(Default, Deserialize)]
pub struct Dependencies {
    /// By name.
    pub required: BTreeMap<String, Requirement>,
    /// By `NAME VERSION`.
    packages: BTreeMap<String, Package>,
}

/// An entry of a lock file.
#[derive(Serialize)]
pub struct Locked<'a> {
    name: &'a str,
    version: &'a str,
    checksum: Option<&'a str>,
    dependencies: Vec<&'a str>,
}

/// By feature of the runtime.
pub fn pinned() -> BTreeMap<String, Dependencies> {
    serde_json::from_str(include_str!("../../dependencies.json")).expect("a test wrote it")
}

fn split(id: &str) -> (&str, &str) {
    id.split_once(' ').unwrap_or((id, ""))
}

impl Dependencies {
    /// Features only ever add crates, so the graph of several is the union of their graphs.
    pub fn of(features: &[&str]) -> Self {
        let (mut pinned, mut all) = (pinned(), Self::default());
        for &feature in [HOST].iter().chain(features) {
            let Self { required, packages } = pinned.remove(feature).expect("each is a feature, named once");
            for (name, mut requirement) in required {
                requirement
                    .features
                    .extend(all.required.remove(&name).into_iter().flat_map(|old| old.features));
                all.required.insert(name, requirement);
            }
            for (id, Package { checksum, dependencies }) in packages {
                let package = all.packages.entry(id).or_default();
                package.checksum = checksum;
                package.dependencies.extend(dependencies);
            }
        }
        all
    }

    /// Adds a crate that comes from no registry.
    pub fn add(&mut self, id: String, dependencies: BTreeSet<String>) {
        self.packages.insert(id, Package { checksum: None, dependencies });
    }

    /// As Cargo writes them: a dependency has its version only where the name alone is ambiguous.
    pub fn locked(&self) -> Vec<Locked<'_>> {
        let is_unique = |name| self.packages.keys().filter(|id| split(id).0 == name).count() == 1;
        let entries = self.packages.iter().map(|(id, package)| Locked {
            name: split(id).0,
            version: split(id).1,
            checksum: package.checksum.as_deref(),
            dependencies: (package.dependencies.iter())
                .map(|id| if is_unique(split(id).0) { split(id).0 } else { id })
                .collect(),
        });
        entries.collect()
    }
}
