//! Measured costs: how they are made, used, overridden and noticed to be stale.

use serde_json::json;

use crate::harness::{Folder, QSC, assert_has, assert_near};

/// Its file does not exist, and its filter passes nothing that a calibration makes up.
const PLAN: &str = "
[source.log]
kind = 'csv'
path = 'absent.csv'
rate = '10 kHz'
class = 'event'
columns = { x = 'f64', n = 'i32', ok = 'bool', tag = 'text(2)' }

[stream]
rare = { from = 'log', where = 'x > 1e30' }
light = { from = 'rare', select.y = 'x + n' }
heavy = { from = 'rare', select.y = 'pow(abs(x), 1.1) + pow(abs(x), 1.2) + tan(x) + gamma(abs(x) / 99)' }

[sink]
light = { from = 'light', kind = 'csv', path = 'light.csv' }
heavy = { from = 'heavy', kind = 'discard' }

[schedule]
fuse = false
microperiods = 1000
";

/// The profile with a number of our own for each key that starts with one of `keys`.
fn with(profile: &str, keys: &[(&str, &str)]) -> String {
    let line = |line: &str| match keys.iter().find(|(key, _)| line.starts_with(&format!("{key} ="))) {
        Some((key, value)) => format!("{key} = {value}\n"),
        None => format!("{line}\n"),
    };
    profile.lines().map(line).collect()
}

#[test]
fn a_profile_replaces_the_estimates_while_it_is_fresh() {
    let folder = Folder::new();
    let unmeasured = folder.qsc("check", PLAN, "--require-profile").exits(1);
    unmeasured.says(&["`heavy`", "wakeup_latency", "qsc profile"]);
    // Whether the plan is admitted afterwards depends on how busy the machine was.
    assert_eq!(folder.qsc("profile", PLAN, "--margin 2").stdout, "plan.profile.toml\n");
    assert!(!folder.has("light.csv"));
    let measured = folder.read("plan.profile.toml");
    let profile: toml::Table = measured.parse().unwrap();
    assert_eq!((&profile["format"], &profile["margin"]), (&1.into(), &2.into()));
    assert!(!profile["machine"]["processor"].as_str().unwrap().is_empty());
    let steps = profile["step"].as_array().unwrap();
    assert_eq!(steps.len(), 6);
    assert!(steps.iter().all(|step| step["per_tuple_ns"].as_float() > Some(0.0)), "{measured}");

    let costs = [
        ("fixed_ns", "3000"),
        ("per_tuple_ns", "100"),
        ("slower_ns", "500"),
        ("turn", "'4 us'"),
        ("release", "'1 us'"),
        ("reference", "'5 us'"),
        ("wakeup_latency", "'30 us'"),
    ];
    let known = with(&measured, &[&costs[..], &[("processor", "'Z80'"), ("realtime", "true")]].concat());
    folder.write("target.toml", &known);
    folder.run(QSC, "profile plan.toml --from target.toml --margin 2").exits(0);
    let report = folder.qsc("check", PLAN, "--json --require-profile").exits(0).json();
    assert_eq!(report["costs"], json!(["profile"]));
    assert_eq!(report["warnings"], json!([]));
    assert_eq!(report["wakeup_latency_s"], json!(60e-6));
    // The three bytes that only a recording needs are estimated, and copied twice.
    let spare = 1251.0 * 3.0 * 2.0 * 0.25e-9;
    let cost = 2.0 * (1251.0 * 100e-9 + 3e-6 + 0.5e-6 + 4e-6);
    assert_near(&report["tasks"][0]["cost_s"], cost + spare, 1e-5);
    // Five lower tasks are released, and one has the kernel's lock.
    assert_near(&report["tasks"][0]["response_s"], cost + spare + 60e-6 + 2.0 * (5.0 * 1e-6 + 4e-6), 1e-5);
    // On a slower machine, what is estimated takes longer too.
    folder.write("plan.profile.toml", with(&known, &[("reference", "'150 us'")]));
    let slower = folder.qsc("check", PLAN, "--json").exits(0).json();
    assert_near(&slower["tasks"][0]["cost_s"], cost + 30.0 * spare, 1e-5);
    folder.write("plan.profile.toml", &known);

    let edited = PLAN.replace("x + n", "x - n");
    let stale = folder.qsc("check", &edited, "--json").exits(0).says(&["stale for `light`,"]).json();
    assert_eq!(stale["costs"], json!(["estimate", "profile"]));
    folder.qsc("check", &edited, "--require-profile").exits(1);
    let declared = edited.replace("'x - n'", "'x - n', cost.per_tuple = '1 us'");
    let report = folder.qsc("check", &declared, "--json --require-profile").exits(0).json();
    assert_eq!(report["costs"], json!(["profile", "plan"]));

    let executable = folder.build("crate", PLAN, &[]);
    folder.write("absent.csv", "x,n,ok,tag\n1,1,1,a\n");
    folder.run(&executable, "--report report.json").exits(0);
    let report = folder.report();
    assert_eq!(report["costs"], "profile");
    assert_has(&report["broken_assumptions"].to_string(), &["another processor, Z80"]);

    folder.write("target.toml", with(&known, &[("runtime", "'0'")]));
    folder.run(QSC, "profile plan.toml --from target.toml").exits(2).says(&["has no cost of this plan"]);
    assert_eq!(folder.read("plan.profile.toml"), known);
    for (change, code, message) in [
        (("runtime", "'0'"), 0, "another version"),
        (("margin", "0.5"), 2, "plan.profile.toml:3"),
        (("format", "2"), 2, "newer qsc"),
    ] {
        folder.write("plan.profile.toml", with(&known, &[change]));
        folder.qsc("check", PLAN, &[]).exits(code).says(&[message]);
    }
}
