//! `qsc test`, and requirements in an executable.

use serde_json::{Value, json};

use crate::harness::{Folder, Json, assert_has, assert_near, assert_no_allocation, check, each, sinks};

const BRAKES: &str = r#"
[params]
least = 40

[source.rig]
kind = "csv"
path = "rig.csv"
rate = "100 Hz"
class = "continuous"
time = { column = "t", unit = "ms" }
columns = { brake = "bool", pressure = { type = "f64", unit = "bar" } }

[require."<brakes>"]
from = "rig"
whenever = "brake"
then = "pressure > least"
within = "150 ms"
"#;

/// Two seconds without the rows of `hole`. The brake is down from one row, and the pressure up from another.
fn log(pressed: u32, answered: u32, hole: std::ops::Range<u32>) -> String {
    let row = |n: u32| format!("{},{},{}", 10 * n, n >= pressed, if n >= answered { 50 } else { 7 });
    "t,brake,pressure\n".to_owned() + &each("{}", (0..200).filter(|n| !hole.contains(n)).map(row))
}

fn verdicts(results: &Value) -> Vec<&str> {
    results.list().iter().map(|result| result["verdict"].text()).collect()
}

#[test]
fn each_log_gets_its_verdict_and_the_worst_decides_the_exit_code() {
    let folder = Folder::new();
    for (name, log) in [
        ("good", log(100, 115, 0..0)),
        ("slow", log(100, 116, 0..0)),
        ("short", log(195, 999, 0..0)),
        ("idle", log(999, 999, 0..0)),
        ("down", log(0, 999, 0..0)),
        ("holed", log(100, 116, 105..110)),
        ("late", log(100, 110, 0..0) + "5,true,50\n"),
        ("broken", log(100, 110, 0..0) + "2000,true,much\n"),
    ] {
        folder.write(&format!("{name}.csv"), log);
    }
    let logs = "good.csv slow.csv short.csv idle.csv down.csv holed.csv late.csv";
    let found =
        folder.test(BRAKES, format!("{logs} --json --junit junit.xml --html page.html")).exits(1).json();
    let results = &found["results"];
    assert_eq!(
        verdicts(results),
        ["pass", "fail", "undecided", "untriggered", "fail", "undecided", "undecided"]
    );
    assert_eq!((&results[0]["margin"], &results[0]["spare_s"]), (&json!(10.0), &json!(0.0)));
    let violation = |time: f64| json!([{ "time_s": time, "margin": -33.0, "values": { "brake": true, "pressure": 7.0 } }]);
    assert_eq!((&results[1]["violations"], &results[4]["violations"]), (&violation(1.0), &violation(0.0)));
    assert_eq!(results[2]["first_undecided_s"], 1.95);
    assert_has(found["warnings"].item("input", "late.csv")["message"].text(), &["1 late tuple"]);

    let (junit, page) = (folder.read("junit.xml"), folder.read("page.html"));
    let count = |text: &str, part: &str| text.matches(part).count();
    assert_eq!(
        ["<testsuite ", "<failure ", "<error ", "<skipped "].map(|part| count(&junit, part)),
        [7, 2, 3, 1]
    );
    assert_eq!((count(&page, "<figure>"), count(&page, "<path d=\"M")), (4, 8));
    assert!(!junit.contains("<brakes>") && !page.contains("<brakes>"));

    let shown = folder.test(BRAKES, "slow.csv broken.csv absent.csv").exits(2).stdout;
    assert_has(
        &shown,
        &[
            "at 1 s: brake = true, pressure = 7 bar, margin -33",
            "line 202",
            "3 runs: 1 fail, 2 with an error",
        ],
    );
    folder.test(BRAKES, "good.csv idle.csv").exits(0);
    folder.test(BRAKES, "good.csv short.csv").exits(3);
    assert_has(&folder.test(BRAKES, "idle.csv").exits(3).stdout, &["no log triggers `<brakes>`"]);
    folder.test(BRAKES, "good.csv --param least=60").exits(1);
    folder.test(BRAKES, "good.csv --junit good.csv").exits(2).says(&["good.csv is an input"]);
}

#[test]
fn expected_files_are_compared_and_renewed_and_no_sink_is_written() {
    let plan = "
        source.a = { kind = 'csv', path = 'a.csv', rate = '1 Hz', class = 'step', columns.x = 'f64', retain = '1 h' }
        source.b = { kind = 'udp', address = '[::1]:9', format = 'csv', rate = '1 Hz', class = 'event', columns.y = 'i32' }
        stream.half = { from = 'a', select = { x = 'x / 2', word = \"if(x > 1, '=big, very', 'small')\" } }
        require.positive = { from = 'b', always = 'y > 0' }
        [sink.out]
        from = 'half'
        kind = 'csv'
        path = 'out.csv'
        expected = 'expected/{log}.csv'
        tolerance = 0.01";
    let folder = Folder::new();
    folder.create("monday");
    folder.write("monday/a.csv", "x\n1\n2\n3\n");
    let said = |flags: &str, code: i32, parts: &[&str]| {
        assert_has(&folder.test(plan, flags).exits(code).stdout, parts)
    };
    said("monday", 2, &["no file for the source `b`"]);
    said("monday/a.csv", 2, &["a log is a folder"]);
    folder.write("monday/b.jsonl", "{\"y\": 4}\n");
    said("monday", 2, &["expected/monday.csv", "--renew writes it"]);
    said("monday/ --renew", 0, &["expected/monday.csv is renewed"]);
    assert_eq!(
        folder.read("expected/monday.csv"),
        "time,x,word\n0,0.5,small\n1,1.0,\"'=big, very\"\n2,1.5,\"'=big, very\"\n"
    );
    said("monday", 0, &["3 rows as in expected/monday.csv"]);

    let saved = "\u{feff}time;x;word\r\n0;0,505;small\r\n1;1;'=big, very\r\n2;1,5;'=big, very\r\n";
    folder.write("expected/monday.csv", saved);
    said("monday --renew", 0, &["within 0.005"]);
    assert_eq!(folder.read("expected/monday.csv"), saved);
    folder.write("expected/monday.csv", "time,x,word\n0,0.52,small\n2,1.5,tiny\n3,2,small\n");
    let differences = [
        "4 differences",
        "at 0 s: x = 0.5, and line 2 expects 0.52",
        "at 1 s: a row that",
        "expects `tiny`",
        "at 3 s: no row",
    ];
    said("monday", 1, &differences);
    folder.write("expected/monday.csv", "time,x,word,z\n0,0.5,small,1\n");
    said("monday", 2, &["a column `z`, which the sink lacks"]);
    assert!(!folder.has("out.csv") && !folder.has("history") && !folder.has("replay"));

    folder.test(plan, "").exits(2).says(&["the source `b` is live"]);
    folder
        .test(&plan.replace("{log}", "all"), "monday monday")
        .exits(2)
        .says(&["expects one file of all logs"]);
}

#[test]
fn violations_are_a_stream_and_the_same_live_as_replayed() {
    let plan = "
        [source.rig]
        kind = 'simulate'
        rate = '1 kHz'
        class = 'continuous'
        columns.asked = { type = 'bool', signal = 'round(1000 * t) % 100 >= 50' }
        columns.x = { type = 'f64', signal = 'if(t < 0.3, round(1000 * t) % 100, 0)' }
        [require.answers]
        from = 'rig'
        whenever = 'asked'
        then = 'x >= 60'
        within = '20 ms'
        hold = '5 ms'
        qos.max_delay = '40 ms'
        [stream.shot]
        from = 'rig'
        trigger = 'answers'
        capture = { before = '1 ms', after = '1 ms' }
        "
    .to_owned()
        + &sinks(["answers", "shot"]);
    let delay = check(&plan)["sinks"]["require.answers"]["delay_s"].number();
    assert!(delay > 0.025 && delay <= 0.04, "{delay}");
    let folder = Folder::new();
    let executable = folder.build("crate", &plan, &[]);
    folder.lint("crate");
    let run = |flags: &str| {
        folder.clear("answers.csv shot.csv");
        let summary = [
            "require answers: fail; 2 violations, the first at 0.35; 1 open answer, the first at 0.55; margin -60",
        ];
        folder
            .run(&executable, format!("--duration 560ms --report report.json {flags}"))
            .exits(0)
            .says(&summary);
        (folder.csv("answers"), folder.csv("shot"), folder.report()["requirements"].clone())
    };
    let live = run("");
    assert_no_allocation(&folder.report());
    assert_eq!(live.0, "time,asked,x,margin\n0.35,true,0.0,-60.0\n0.45,true,0.0,-60.0\n");
    assert_has(&live.1, &["0.349,false,0.0\n0.35,true,0.0\n", "0.449,false,0.0\n0.45,true,0.0\n"]);
    assert_near(&live.2["answers"]["triggers"], 6.0, 0.0);
    assert_eq!([run("--replay"), run("--rehearse")], [live.clone(), live]);
}
