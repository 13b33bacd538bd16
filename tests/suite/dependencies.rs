//! Generated crates depend on what their plans use, at the versions that the runtime is tested with.

use std::collections::BTreeMap;
use std::{env, fs};

use serde_json::{Value, json};

use crate::harness::{Folder, Json, example, repository, simulated};

fn parsed(text: &str) -> Value {
    toml::from_str(text).unwrap()
}

fn list(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().into_iter().flatten().map(|entry| entry.text())
}

const IMPORTED: [&str; 3] = ["core", "formats", "host"];

fn manifest(name: &str) -> Value {
    parsed(&fs::read_to_string(repository().join(format!("runtime/{name}/Cargo.toml"))).unwrap())
}

/// What Cargo keeps of the workspace's lock file for a crate that needs these `crates` of the runtime with only `feature`.
fn resolved(crates: &[&str], feature: Option<&str>) -> BTreeMap<String, Value> {
    let requirements = crates.iter().map(|name| {
        let features =
            Vec::from_iter(feature.filter(|feature| manifest(name)["features"][feature].is_array()));
        let path = repository().join("runtime").join(name);
        (format!("qsc-{name}"), json!({ "path": path, "default-features": false, "features": features }))
    });
    let alone = json!({
        "package": { "name": "plan", "edition": "2024" },
        "lib": { "path": "lib.rs" },
        "dependencies": BTreeMap::from_iter(requirements),
        "workspace": {},
    });
    let (folder, tested) = (Folder::new(), fs::read_to_string(repository().join("Cargo.lock")).unwrap());
    folder.write("Cargo.toml", toml::to_string(&alone).unwrap());
    folder.write("lib.rs", "");
    folder.write("Cargo.lock", &tested);
    folder.run(env!("CARGO"), "update --workspace --offline").exits(0);

    let lock = parsed(&folder.read("Cargo.lock"));
    let packages = lock["package"].list();
    let id = |package: &Value| {
        let [name, version] = ["name", "version"].map(|key| package[key].text());
        if package["checksum"].is_null() { name.into() } else { format!("{name} {version}") }
    };
    let find =
        |entry: &str| packages.iter().find(|other| other["name"] == entry || id(other) == entry).unwrap();
    let entries = packages.iter().filter(|package| package["name"] != "plan").map(|package| {
        let checksum = package["checksum"].as_str();
        assert!(tested.contains(checksum.unwrap_or("")), "the workspace does not lock {}", id(package));
        let dependencies: Vec<String> = list(&package["dependencies"]).map(find).map(id).collect();
        (id(package), json!({ "checksum": checksum, "dependencies": dependencies }))
    });
    entries.collect()
}

#[test]
fn the_pinned_dependencies_are_those_of_the_workspace() {
    let mut pinned = BTreeMap::from([("default".to_owned(), resolved(&IMPORTED, None))]);
    pinned.insert("library".into(), resolved(&["bare", "core"], None));
    pinned.insert("firmware".into(), resolved(&["bare", "board", "core"], Some("mps2")));
    for manifest in IMPORTED.map(manifest) {
        // What a feature gets only through others is listed under those.
        let features = manifest["features"].as_object().into_iter().flatten();
        for (feature, _) in
            features.filter(|(_, entries)| list(entries).any(|entry| entry.contains([':', '/'])))
        {
            let mut added = resolved(&IMPORTED, Some(feature));
            added.retain(|id, package| pinned["default"].get(id) != Some(package));
            pinned.extend((!added.is_empty()).then(|| (feature.clone(), added)));
        }
    }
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
    folder.qsc("generate", plan, "--out crate").exits(0);
    let arguments = ["update", "--workspace", "--offline", "--locked", "--manifest-path=crate/Cargo.toml"];
    folder.run(env!("CARGO"), &arguments).exits(0);
    let lock = parsed(&folder.read("crate/Cargo.lock"));
    lock["package"].list().iter().map(|package| package["name"].text().into()).collect()
}

#[test]
fn a_plain_plan_locks_only_what_every_executable_needs() {
    let locked = locked(&example("pump.toml"));
    for manifest in IMPORTED.map(manifest) {
        for (name, entry) in manifest["dependencies"].as_object().unwrap() {
            assert_eq!(locked.contains(name), entry["optional"] != true, "{name}");
        }
    }
}

#[test]
fn a_crate_has_no_tests_and_no_module_that_its_plan_does_not_compile() {
    let folder = Folder::new();
    let files_with = |plan: &str, pattern: &str| {
        folder.qsc("generate", plan, "--out crate").exits(0);
        folder.run("grep", &["-rlE", pattern, "--include=*.rs", "crate/runtime"]).stdout
    };
    let (on_a_broker, plain) = (example("fleet-edge.toml"), example("pump.toml"));
    assert_ne!(files_with(&on_a_broker, "use rumqttc"), "");
    assert_eq!(files_with(&on_a_broker, r"#\[test\]|^#\[cfg\(test\)\]"), "");
    // The same folder again, which has to lose what the first plan needed.
    assert_eq!(files_with(&plain, "use (rumqttc|realfft)"), "");
    assert_eq!(folder.run("find", "crate -type d -empty").stdout, "");
}

#[test]
fn only_a_plan_that_reads_can_frames_from_mdf_has_what_unpacks_those() {
    let has = |keys: &str| {
        let source = format!("[source.a]\nkind = 'can'\nrate = '1 kHz'\nclass = 'event'\n{keys}\n");
        locked(&(source + "[sink.out]\nfrom = 'a'\nkind = 'discard'")).iter().any(|name| name == "zstd")
    };
    let keys = ["path = 'mdf.blf'", "path = 'a.MF4'", "path = 'a.blf'\nmdf = true"];
    assert_eq!(keys.map(has), [false, true, true]);
}

#[test]
fn only_a_plan_with_opcua_has_its_client() {
    let has = |plan: &str| locked(&example(plan)).iter().any(|name| name.contains("opcua"));
    assert_eq!(["press-line.toml", "fleet-edge.toml"].map(has), [true, false]);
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

#[test]
fn only_a_plan_with_a_table_has_the_protocol_of_postgresql() {
    let has = |plan: &str| {
        let locked = locked(plan);
        ["postgres-protocol", "rustls", "rumqttc"].map(|name| locked.iter().any(|other| other == name))
    };
    let plain = example("kiln-dashboard.toml");
    assert_eq!(has(&plain), [true, false, false]);
    assert_eq!(has(&(plain + "tls = true")), [true, true, false]);
    assert_eq!(has(&example("fleet-edge.toml")), [false, true, true]);
}

#[test]
fn only_a_plan_that_names_a_series_a_compression_or_a_binary_sink_has_its_library() {
    let has = |path: &str, kind: &str| {
        let source =
            format!("kind = 'csv', path = '{path}', rate = '1 Hz', class = 'event', columns.x = 'f64'");
        let sink = format!("from = 'a', kind = '{kind}', path = 'out'");
        let locked =
            locked(&format!("params.log = 'a.gz'\nsource.a = {{ {source} }}\nsink.out = {{ {sink} }}"));
        ["glob", "zlib-rs", "zstd", "parquet"].map(|name| locked.iter().any(|other| other == name))
    };
    assert_eq!(has("a.csv", "csv"), [false; 4]);
    assert_eq!(has("a-*.csv", "csv"), [true, false, false, false]);
    assert_eq!(has("{log}", "csv"), [true, true, false, false]);
    assert_eq!(has("a.csv.zst", "csv"), [true, false, true, false]);
    assert_eq!(has("a.csv", "mcap"), [false, false, true, false]);
    assert_eq!(has("a.csv", "parquet"), [false, true, true, true]);
}
