//! The costs of a Cortex-M4F, and the profile that its board writes. The system test `instructions` has the emulator.

use serde_json::{Value, json};

use crate::harness::{Folder, assert_has, assert_near, check, committed};

fn plan() -> String {
    committed("tests/stored/board-2/plan.toml")
}

/// The version of the runtime that generated crates have.
fn runtime() -> String {
    let folder = Folder::new();
    folder.qsc("generate", &plan().replace("7 MHz", "70 MHz"), "--out crate").exits(0);
    let manifest: toml::Table = folder.read("crate/runtime/bare/Cargo.toml").parse().unwrap();
    manifest["package"]["version"].as_str().unwrap().into()
}

/// As a board wrote it, but for the version of its runtime.
fn profile() -> String {
    let runtime = runtime();
    let current = |line: &str| match line.starts_with("runtime =") {
        true => format!("runtime = \"{runtime}\"\n"),
        false => format!("{line}\n"),
    };
    committed("tests/stored/board-2/plan.profile.toml").lines().map(current).collect()
}

fn step<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["steps"].as_array().unwrap().iter().find(|step| step["name"] == name).unwrap()
}

fn filtering(clock: &str, stream: &str) -> Value {
    check(&format!(
        "target = {{ platform = 'cortex-m4f', clock = '{clock}', memory = '64 KiB' }}
         source.s = {{ kind = 'port', rate = '500 Hz', class = 'continuous', columns.x = 'f32' }}
         stream.y = {{ from = 's', {stream} }}
         sink.out = {{ from = 'y', kind = 'port' }}
         schedule.microperiods = 40"
    ))
}

#[test]
fn a_step_takes_its_instructions_times_the_margin_over_the_clock() {
    let [double, single] =
        ["", ", precision = 'f32'"].map(|key| format!("select.y = \"lowpass(x, '50 Hz', 8)\"{key}"));
    let (report, quicker) = (filtering("10 MHz", &double), filtering("10 MHz", &single));
    let count = |report: &Value, key: &str| step(report, "y")["instructions"][key].as_f64().unwrap();
    // The quota of 40 tuples has a quarter and one to spare.
    let instructions = count(&report, "per_turn") + 51.0 * count(&report, "per_input");
    assert_near(&step(&report, "y")["cost_s"], 2.0 * instructions / 10e6, 1e-3);
    assert_near(&step(&filtering("40 MHz", &double), "y")["cost_s"], 2.0 * instructions / 40e6, 1e-3);
    assert!(count(&report, "per_input") > 10.0 * count(&quicker, "per_input"));
    assert_eq!(report["processor"]["cycles_per_instruction"], 2.0);
    assert_has(
        &report["processor"]["notes"].to_string(),
        &["not cycles on silicon", "2 cycles per instruction"],
    );
    assert_eq!(
        [&filtering("1 MHz", &double), &filtering("1 MHz", &single)].map(|it| &it["admitted"]),
        [false, true]
    );
}

#[test]
fn the_profile_of_a_board_replaces_the_estimates_as_a_terminal_saved_it() {
    let folder = Folder::new();
    assert_has(&folder.qsc("check", &plan(), "").exits(1).stdout, &["not cycles on silicon"]);
    folder.write("saved.txt", format!("booting\n{}> ", profile()).replace('\n', "\r\n"));
    folder.qsc("profile", &plan(), "--from saved.txt --margin 1").exits(0);
    let measured = folder.qsc("check", &plan(), "--json").exits(0).json();
    assert_eq!((&measured["costs"], &measured["warnings"]), (&json!(["profile"]), &json!([])));
    assert!(!measured["processor"]["notes"].to_string().contains("emulator"));
    // A board that is slower than the estimates assume is believed.
    folder.qsc("profile", &plan(), "--from saved.txt --margin 10").exits(1);
    let cost = |report: &Value| step(report, "smooth")["cost_s"].as_f64().unwrap();
    let load = |report: &Value| report["utilization"].as_f64().unwrap();
    let slow = folder.qsc("check", &plan(), "--json").exits(1).json();
    assert!(load(&slow) > 1.5 * load(&check(&plan())) && cost(&slow) > cost(&measured));
}

#[test]
fn a_profile_counts_only_on_its_own_platform_and_at_its_own_clock() {
    let linux = "source.s = { kind = 'simulate', rate = '1 Hz', class = 'event', columns.x = { type = 'f64', signal = 't' } }
                 sink.out = { from = 's', kind = 'discard' }";
    let cases = [
        (plan().replace("7 MHz", "70 MHz"), profile(), "measured at 7 MHz"),
        (plan(), committed("tests/stored/measured-1/plan.profile.toml"), "measured on Linux"),
        (linux.into(), profile(), "measured on a Cortex-M4F"),
    ];
    for (plan, profile, why) in cases {
        let folder = Folder::new();
        folder.write("other.txt", &profile);
        folder.qsc("profile", &plan, "--from other.txt").exits(2).says(&[why]);
        assert!(!folder.has("plan.profile.toml"));
        folder.write("plan.profile.toml", &profile);
        let (report, estimated) = (folder.qsc("check", &plan, "--json").json(), check(&plan));
        assert_has(&report["warnings"].to_string(), &[why]);
        for key in ["costs", "utilization", "wakeup_latency_s"] {
            assert_eq!(report[key], estimated[key], "{why}");
        }
    }
}

#[test]
fn a_profile_that_is_cut_short_or_of_another_runtime_is_not_taken() {
    let (folder, whole) = (Folder::new(), profile());
    folder.write("cut.txt", &whole[..whole.find("\n\n[end]").unwrap() - 1]);
    folder.qsc("profile", &plan(), "--from cut.txt").exits(2).says(&["cut short"]);
    folder.write("plan.profile.toml", whole.replace(&runtime(), "0"));
    folder.qsc("check", &plan(), "").exits(1).says(&["another version of qsc"]);
}
