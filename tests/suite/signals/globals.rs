//! Parameters, channel sets and the user's own functions.

use serde_json::json;

use super::{assert_rows, numbers};
use crate::harness::{Finish, Folder, QSC, assert_near, check, entries};

const NULL: f64 = f64::NAN;

const FUNCTIONS: &str = "//! A rig's own.
const OFFSET: f64 = 0.5;
fn twice(x: f64) -> f64 { 2.0 * x }
pub fn Corrected(x: f64, n: i32) -> f64 { twice(x) + f64::from(n) + OFFSET }
pub fn parity(n: Option<i64>) -> Option<bool> { Some(n.is_none_or(|n| n % 2 == 0)) }
pub fn narrow(x: Option<f32>) -> Option<f32> { x.filter(|&x| x < 3.0) }
pub fn unused() -> i16 { 1 }
";

const PLAN: &str = r#"
    functions = 'own.rs'
    [params]
    limit = 0.1
    count = 3
    on = true
    label = 'a"{count}'
    xs = [0, 2, 4]
    "gain{1..2}" = 10.0
    gain2 = 20
    [source.s]
    kind = 'csv'
    path = 'in-{count}.csv'
    rate = '1 Hz'
    class = 'event'
    columns = { "c{1..2}" = { type = 'f32', header = 'Ch {i}', unit = 'V' }, n = { type = 'i32', header = 'c9' }, "k{00..01}" = { type = 'text(4)', index = 3 } }
    [stream.out]
    from = 's'
    [stream.out.select]
    "y{i}" = 'c{i} * gain{i} + {i}'
    top = 'greatest(greatest(least(y{i}, 20)) + greatest(y{i} - least(y{i})), count)'
    equal = 'c1 = limit and on'
    "named{i}" = '"k{i}" = label'
    looked_up = 'interp(c2, xs, [0, 10, count * 10])'
    own = 'corrected(c2, n)'
    even = 'parity(n)'
    small = 'narrow(c2)'
    [sink.out]
    from = 'out'
    kind = 'csv'
    path = '{label}-{limit}.csv'
"#;

#[test]
fn one_build_serves_many_rigs() {
    let folder = Folder::new();
    folder.write("own.rs", FUNCTIONS);
    folder
        .qsc("check", PLAN, &[])
        .exits(0)
        .says(&["assume that each Rust function in `out` takes 1 us", "qsc profile"]);
    let executable = folder.build("crate", PLAN, &[]);
    folder.lint_but("crate", &["non_snake_case"]);
    for name in ["in-3.csv", "in--4.csv"] {
        folder.write(name, "Ch 2,c9,Ch 1,k,l\n1,7,0.1,x,y\n3,,2,y,\n");
    }
    let run =
        |flags: &[&str]| folder.command(&executable, "--replay --report report.json").args(flags).finish();
    run(&[]).exits(0);
    let written = folder.read("a\"{count}-0.1.csv");
    assert!(
        written.starts_with("time,y1,y2,top,equal,named00,named01,looked_up,own,even,small\n"),
        "{written}"
    );
    let wanted = [
        [0.0, 2.0, 22.0, 40.0, 1.0, 0.0, 0.0, 5.0, 9.5, 0.0, 1.0],
        [1.0, 21.0, 62.0, 61.0, 0.0, 0.0, NULL, 20.0, NULL, 1.0, NULL],
    ];
    assert_rows("defaults", &numbers(&written), &wanted, 1e-6);

    let rig = "\u{feff}limit = 9 # overridden\r\ncount = -4\r\nlabel = 'y'\r\nxs = [1, 1, 2]\r\n";
    folder.write("rig.toml", rig);
    run(&["--param", "limit=2", "--params", "rig.toml", "--param", "gain1=-1e1"]).exits(0);
    let wanted = [
        [0.0, 0.0, 22.0, 42.0, 0.0, 0.0, 1.0, NULL, 9.5, 0.0, 1.0],
        [1.0, -19.0, 62.0, 101.0, 1.0, 1.0, NULL, NULL, NULL, 1.0, NULL],
    ];
    assert_rows("overridden", &folder.numbers("y-2"), &wanted, 1e-6);
    let report = folder.report();
    assert_eq!(
        report["params"],
        json!({ "limit": 2, "count": -4, "on": true, "label": "y", "xs": [1, 1, 2], "gain1": -10, "gain2": 20 })
    );
    assert_eq!(report["sinks"]["out"]["nulls"]["looked_up"], 2);

    let long = format!("label={}", "x".repeat(65));
    for (flag, says) in [
        ("Limit=1", "did you mean `limit`?"),
        ("limit=1,5", "decimal point"),
        ("limit=", "has to be a number"),
        ("limit=nan", "has to be a number"),
        ("count=1.5", "3.0 in the plan"),
        ("on=1", "true or false"),
        ("xs=[1, 2]", "a list of 3 numbers"),
        ("limit", "NAME=VALUE"),
        (&long, "room for 64 bytes"),
    ] {
        run(&["--param", flag]).exits(2).says(&[says]);
    }
    folder.write("rig.toml", "on = false\nlimits = 3\n");
    run(&["--params", "rig.toml"]).exits(2).says(&["rig.toml: line 2", "no parameter `limits`"]);
    run(&["--params", "none.toml"]).exits(2).says(&["cannot read none.toml"]);
    let is_table = |path: &std::path::PathBuf| path.extension() == Some("csv".as_ref());
    assert_eq!(entries(&folder.path("")).into_iter().filter(is_table).count(), 4);

    // A measurement holds until the file changes.
    folder.write("measured.toml", folder.run(&executable, "--calibrate").exits(0).stdout);
    folder.run(QSC, "profile plan.toml --from measured.toml").exits(0);
    let is_measured = || {
        let report = folder.run(QSC, "check plan.toml --json").json();
        let is_warned = report["warnings"].to_string().contains("Rust function");
        (report["steps"][1]["cost_from"] == "profile", is_warned)
    };
    assert_eq!(is_measured(), (true, false));
    folder.write("own.rs", FUNCTIONS.replace("2.0", "3.0"));
    assert_eq!(is_measured(), (false, true));
}

#[test]
fn calls_and_signatures_are_checked() {
    let folder = Folder::new();
    for (file, call, says) in [
        ("pub fn f(n: i32) -> i32 { n }", "f(c1)", "`f` takes i32 here, but this is f32"),
        ("pub fn f(n: i32) -> i32 { n }", "f(1, 2)", "takes 1 argument, not 2"),
        ("pub fn twice(n: i32) -> i32 { n }", "twise(1)", "did you mean `twice`?"),
        ("\npub fn f(text: &str) -> f64 { 0.0 }", "1", "own.rs, line 2: `f` takes a type that no column has"),
        ("pub fn f<T>(x: f64) -> f64 { x }", "1", "not a plain function"),
        ("pub fn f(x: f64) {}", "1", "gives no type"),
        ("pub fn sqrt(x: f64) -> f64 { x }", "1", "name of a built-in function"),
        ("\n\npub fn f(x f64) -> f64 { x }", "1", "own.rs, line 3"),
        ("mod other;", "1", "in another file"),
    ] {
        folder.write("own.rs", file);
        folder.qsc("check", &PLAN.replace("corrected(c2, n)", call), &[]).exits(2).says(&[says]);
    }
}

#[test]
fn a_set_keeps_a_member_that_is_given_apart_and_compensation_spares_no_state() {
    let report = check(
        r#"schedule.compensate = true
        [source.s]
        kind = 'simulate'
        rate = '1 kHz'
        class = 'event'
        columns = { g1 = { type = 'f32', signal = 't' }, "g{0..2}" = { type = 'f64', signal = 't' }, g3 = { type = 'i16', signal = '1' } }
        [stream]
        mended = { from = 's', keep = true, select.g2 = '2 * g2' }
        out = { from = 'mended', select = { "miss{i}" = 'g{i} - est{i}', "est{i}" = { initial = 0, next = 'est{i} + miss{i}' }, "e{i}" = { initial = 'g{i}', next = 'e{i} / 2' } } }
        [sink]
        out = { from = 'out', kind = 'discard', qos.min_rate = '10 Hz' }"#,
    );
    let streams = &report["streams"];
    assert_eq!(streams["s"]["types"].to_string(), r#"{"g0":"f64","g1":"f32","g2":"f64","g3":"i16"}"#);
    assert_eq!(streams["out"]["types"].as_object().unwrap().len(), 12);
    assert_eq!(streams["out"]["rate_hz"], 1000.0);
}

#[test]
fn quality_units_and_waits_are_propagated() {
    let report = check(
        r#"source.s = { kind = 'simulate', rate = '10 kHz', class = 'continuous', columns.x = { type = 'f64', unit = 'N', signal = 't' } }
        [stream]
        low = { from = 's', select = { x = 'x', y = "lowpass(x, '100 Hz', 1)", up = 'rising(y > 0)' } }
        mixed = { from = 's', select.y = "x - lowpass(x, '100 Hz', 1)" }
        bins = { from = 's', spectrum = ['x'], window = '500 ms', up_to = '99 Hz' }
        shots = { from = 's', capture = { when = 'x > 0', before = '2 s' } }
        far = { from = 's', select.y = "delay(x, 1, '100 s')" }
        [sink]
        low = { from = 'low', kind = 'discard' }
        mixed = { from = 'mixed', kind = 'discard' }
        bins = { from = 'bins', kind = 'discard' }
        shots = { from = 'shots', kind = 'discard' }
        far = { from = 'far', kind = 'discard' }"#,
    );
    let streams = &report["streams"];
    assert_eq!(streams["low"]["classes"], json!({ "x": "continuous", "y": "continuous", "up": "step" }));
    assert_eq!(streams["low"]["units"], json!({ "x": "N", "y": "N" }));
    assert_eq!(streams["shots"]["units"], json!({ "x": "N" }));
    assert_eq!(streams["low"]["frequency_hz"], json!(100.0));
    assert_eq!(streams["mixed"]["frequency_hz"], json!(5000.0));
    assert_near(&streams["low"]["inconsistency_s"], 1.0 / (200.0 * std::f64::consts::PI), 1e-3);
    assert_eq!(streams["bins"]["rate_hz"], json!(100.0));
    assert_eq!(streams["bins"]["classes"]["x"], json!("event"));
    assert_near(&report["sinks"]["shots"]["delay_s"], 2.05, 0.03);
    assert!(report["memory"]["states_bytes"].as_u64() > Some(24_000_000), "{}", report["memory"]);
}
