//! Generated crates depend on what their plans use, at the versions that the runtime is tested with.

use std::collections::BTreeMap;
use std::{env, fs};

use serde_json::{Value, json};

use crate::harness::{Folder, example, repository, simulated};

fn parsed(text: &str) -> Value {
    toml::from_str(text).unwrap()
}

fn list(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().into_iter().flatten().map(|entry| entry.as_str().unwrap())
}

/// The optional dependencies that `feature` switches on, and as `NAME/FEATURE` their own features.
fn enabled<'a>(manifest: &'a Value, feature: &str) -> Vec<&'a str> {
    assert!(manifest["features"][feature].is_array(), "`{feature}` is no feature");
    let expand = |entry: &'a str| match entry.strip_prefix("dep:") {
        None if !entry.contains('/') => enabled(manifest, entry),
        name => vec![name.unwrap_or(entry)],
    };
    list(&manifest["features"][feature]).flat_map(expand).collect()
}

/// What Cargo keeps of the workspace's lock file for a crate that needs only `feature`.
fn resolved(manifest: &Value, feature: &str) -> Value {
    let (folder, enabled) = (Folder::new(), enabled(manifest, feature));
    let mut wanted = manifest["dependencies"].as_object().unwrap().clone();
    wanted.retain(|name, entry| entry["optional"] != true || enabled.contains(&name.as_str()));
    for (name, feature) in enabled.iter().filter_map(|entry| entry.split_once('/')) {
        let features: Vec<&str> = list(&wanted[name]["features"]).chain([feature]).collect();
        wanted[name]["features"] = json!(features);
    }
    let alone = json!({
        "package": { "name": "qsc-runtime", "edition": "2024" },
        "lib": { "path": "lib.rs" },
        "dependencies": wanted,
        "workspace": {},
    });
    folder.write("Cargo.toml", toml::to_string(&alone).unwrap());
    folder.write("lib.rs", "");
    let tested = fs::read_to_string(repository().join("Cargo.lock")).unwrap();
    folder.write("Cargo.lock", &tested);
    folder.run(env!("CARGO"), &["update", "--workspace", "--offline"]).exits(0);

    let lock = parsed(&folder.read("Cargo.lock"));
    let packages = lock["package"].as_array().unwrap();
    let id = |package: &Value| ["name", "version"].map(|key| package[key].as_str().unwrap()).join(" ");
    let find =
        |entry: &str| packages.iter().find(|other| other["name"] == entry || id(other) == entry).unwrap();
    let required = list(&find("qsc-runtime")["dependencies"]).map(find).map(|package| {
        let (name, entry) = (package["name"].as_str().unwrap(), &wanted[package["name"].as_str().unwrap()]);
        let requirement = json!({
            "version": package["version"],
            "default_features": entry["default-features"] != false,
            "features": list(&entry["features"]).collect::<Vec<_>>(),
        });
        (name, requirement)
    });
    let fetched = packages.iter().filter_map(|package| {
        let checksum = package["checksum"].as_str()?;
        assert!(tested.contains(checksum), "{} is not in the workspace's lock file", id(package));
        let dependencies: Vec<String> = list(&package["dependencies"]).map(find).map(id).collect();
        Some((id(package), json!({ "checksum": checksum, "dependencies": dependencies })))
    });
    json!({ "required": BTreeMap::from_iter(required), "packages": BTreeMap::from_iter(fetched) })
}

#[test]
fn the_pinned_dependencies_are_those_of_the_workspace() {
    let manifest = parsed(&fs::read_to_string(repository().join("runtime/Cargo.toml")).unwrap());
    let features = manifest["features"].as_object().unwrap().keys().filter(|feature| *feature != "default");
    let pinned = BTreeMap::from_iter(features.map(|feature| (feature, resolved(&manifest, feature))));
    let (path, text) = (repository().join("qsc/dependencies.json"), format!("{:#}\n", json!(pinned)));
    if env::var_os("QSTREAM_BLESS").is_some() {
        fs::write(&path, &text).unwrap();
    }
    let is_fresh = fs::read_to_string(path).unwrap() == text;
    assert!(is_fresh, "run `QSTREAM_BLESS=1 cargo test --test suite dependencies`, and commit the result");
}

/// The crates that `plan` locks. Cargo has to find nothing to change in that.
pub fn locked(plan: &str) -> Vec<String> {
    let folder = Folder::new();
    folder.qsc("generate", plan, &["--out", "crate"]).exits(0);
    let arguments = ["update", "--workspace", "--offline", "--locked", "--manifest-path=crate/Cargo.toml"];
    folder.run(env!("CARGO"), &arguments).exits(0);
    let lock = parsed(&folder.read("crate/Cargo.lock"));
    lock["package"]
        .as_array()
        .unwrap()
        .iter()
        .map(|package| package["name"].as_str().unwrap().into())
        .collect()
}

#[test]
fn a_plain_plan_locks_only_what_every_executable_needs() {
    let manifest = parsed(&fs::read_to_string(repository().join("runtime/Cargo.toml")).unwrap());
    let (locked, common) = (locked(&example("pump.toml")), enabled(&manifest, "host"));
    assert!(common.iter().all(|name| locked.iter().any(|other| other == name)), "{locked:?}");
    for (name, entry) in manifest["dependencies"].as_object().unwrap() {
        let is_needed = entry["optional"] != true || common.contains(&name.as_str());
        assert_eq!(locked.contains(name), is_needed, "{name}");
    }
}

#[test]
fn only_a_plan_on_a_broker_has_its_client_and_only_one_with_tls_has_that() {
    let has = |keys: &str| {
        let sink = format!("[sink.out]\nfrom = 'a'\naddress = '[::1]:1'\nformat = 'json'\n{keys}");
        let locked = locked(&(simulated("a", "1 Hz", "event") + &sink));
        ["rumqttc", "rustls"].map(|name| locked.iter().any(|other| other == name))
    };
    assert_eq!(has("kind = 'udp'"), [false, false]);
    assert_eq!(has("kind = 'mqtt'\ntopic = 'a'"), [true, false]);
    assert_eq!(has("kind = 'mqtt'\ntopic = 'a'\ntls = true"), [true, true]);
}
