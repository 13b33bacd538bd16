//! `persist`: totals outlast a stop, a kill and a hand-over, and count nothing twice.

use std::fs;
use std::path::Path;

use crate::harness::{
    Finished, Folder, Json, assert_has, assert_no_allocation, assert_same, check, repository, sinks,
};
use crate::running::Running;

/// Its live runs are over at once, since its log is short.
const PLAN: &str = include_str!("../stored/persist-1/plan.toml");
/// An area of 2 in trapezoids, and of 1 in rectangles.
const LOG: &str = "t,id,x,level\n0,a,0,100\n10,b,400,0\n";
const NOW: &str = "t,id,x,level\n0,a,0,0\n";

fn last_row(folder: &Folder, stream: &str) -> String {
    folder.csv(stream).lines().last().unwrap().split_once(',').unwrap().1.into()
}

/// Runs on `log`, which a live run takes for the present.
fn run(folder: &Folder, executable: &Path, log: &str, flags: &str) -> Finished {
    folder.write("log.csv", log);
    folder.run(executable, format!("--overwrite-live --report report.json {flags}"))
}

fn stored(folder: &Folder) -> [Vec<u8>; 2] {
    ["totals", "keyed"].map(|name| fs::read(folder.path(&format!("state/{name}.state"))).unwrap())
}

fn totals_go_on_and_only_a_live_run_touches_them(folder: &Folder, executable: &Path) {
    run(folder, executable, LOG, "").exits(0).says(&["`totals` begins anew"]);
    assert_eq!(last_row(folder, "totals"), "2.0,1.0,2,400.0,busy");
    // Neither the time between the runs nor the step from 400 to 0 adds an area.
    run(folder, executable, LOG, "--record recorded").exits(0).says(&["goes on from state/totals.state"]);
    let (second, before) = (["totals", "keyed"].map(|name| folder.csv(name)), stored(folder));
    assert_has(&second[0], &["\n0,2.0,1.0,3,400.0,busy\n0.01,4.0,2.0,4,400.0,busy\n"]);
    assert_has(&second[1], &["\n0,a,2\n0.01,b,2\n"]);
    assert_no_allocation(&folder.report());

    for (flags, count) in
        [("--replay", 2), ("--rehearse", 2), ("--state ignore", 2), ("--replay --state read", 6)]
    {
        run(folder, executable, LOG, flags).exits(0);
        assert_eq!(last_row(folder, "totals").split(',').nth(2), Some(&*count.to_string()), "{flags}");
    }
    for flags in ["--replay", ""] {
        run(folder, executable, "", &format!("{flags} --input log=recorded/log.csv")).exits(0);
        ["totals", "keyed"].iter().zip(&second).for_each(|(name, live)| assert_same(&folder.csv(name), live));
    }
    let broken = format!("{LOG}20,a,nonsense,0\n");
    run(folder, executable, &broken, "--replay --state update").exits(1).says(&["is not stored"]);
    assert_eq!(stored(folder), before);
    run(folder, executable, LOG, "--replay --state update").exits(0);
    run(folder, executable, NOW, "").exits(0);
    assert_eq!(last_row(folder, "totals"), "6.0,3.0,7,400.0,busy");

    // A key is as idle as the runs have seen it: `b` for 400 ms and then for 200 more.
    run(folder, executable, "t,id,x,level\n0,a,0,0\n400,a,0,0\n", "--replay --state update").exits(0);
    for (silence, row) in [(50, "b,4"), (200, "b,1")] {
        run(folder, executable, &format!("{NOW}{silence},b,0,0\n"), "--replay --state read").exits(0);
        assert_eq!(last_row(folder, "keyed"), row);
    }
}

fn damage_is_refused_and_the_copy_before_is_offered(folder: &Folder, executable: &Path) {
    let [whole, _] = stored(folder);
    let mut flipped = whole.clone();
    flipped[whole.len() - 20] ^= 1;
    for damaged in [&flipped[..], &whole[..whole.len() - 1], &[]] {
        folder.write("state/totals.state", damaged);
        run(folder, executable, NOW, "").exits(1).says(&["it is damaged", "move state/totals.state.spare"]);
        assert_eq!(stored(folder)[0], damaged);
    }
    // A kill in the middle of a write leaves the next copy half-written.
    folder.write("state/totals.state", &whole);
    folder.write("state/totals.state.spare", &whole[..50]);
    run(folder, executable, NOW, "").exits(0);
    assert_eq!(last_row(folder, "totals"), "6.0,3.0,10,400.0,busy");
}

fn a_state_of_format_1_goes_on(executable: &Path) {
    let folder = Folder::new();
    let sample = repository().join("tests/stored/persist-1/state");
    if !sample.exists() && std::env::var_os("QSTREAM_BLESS").is_some() {
        run(&folder, executable, LOG, "").exits(0);
        folder.run("sh", &["-c", "mkdir $0 && cp state/*.state $0", sample.to_str().unwrap()]).exits(0);
    }
    folder.fill_from("tests/stored/persist-1");
    run(&folder, executable, LOG, "").exits(0);
    assert_eq!([last_row(&folder, "totals"), last_row(&folder, "keyed")], ["4.0,2.0,4,400.0,busy", "b,2"]);
}

#[test]
fn a_restart_goes_on_from_the_stored_totals() {
    let folder = Folder::new();
    let executable = folder.build("crate", PLAN, &[]);
    totals_go_on_and_only_a_live_run_touches_them(&folder, &executable);
    damage_is_refused_and_the_copy_before_is_offered(&folder, &executable);
    a_state_of_format_1_goes_on(&executable);
    folder.run(&executable, "--state keep").exits(2).says(&["update, read or ignore"]);
    folder.lint("crate");
}

const COUNTER: &str = r#"
[source.rig]
kind = "simulate"
rate = "200 Hz"
class = "continuous"
retain = "10 min"
columns.x = { type = "f64", signal = "1" }

[stream.counted]
from = "rig"
persist.max_loss = "100 ms"
select.n = { initial = 0, next = "n + 1", type = "i64" }
"#;

fn counts(folder: &Folder, stream: &str) -> Vec<u64> {
    let text = folder.csv(stream);
    let rows = text.split_inclusive('\n').skip(1).filter(|row| row.ends_with('\n'));
    rows.map(|row| row.trim_end().split(',').nth(1).unwrap().parse().unwrap()).collect()
}

#[test]
fn a_count_outlasts_kills_and_hand_overs_and_another_meaning_needs_consent() {
    let folder = Folder::new();
    let first = folder.build("first", &(COUNTER.to_owned() + &sinks(["counted"])), &[]);
    // A further column makes it another step, which the history would backfill from 0.
    let edited = COUNTER.replace("n + 1", "1 + n") + "select.area = 'integral(x)'\n";
    let edited = edited + &sinks(["counted"]).replace("counted.csv", "edited.csv") + "backfill = false\n";
    let edited = folder.build("edited", &edited, &[]);
    let writes = |report: &serde_json::Value| report["persisted"]["counted"]["writes"].integer();

    let mut last = 0;
    for _ in 0..2 {
        folder.clear("counted.csv");
        let mut running = Running::start(&folder, &first, &[]);
        running.until_grown("counted.csv", 20);
        // Each of these rows has been computed before the second write from now is copied.
        let (seen, report) = (counts(&folder, "counted"), running.until_report(|_| true));
        let later = running.until_report(|other| other["elapsed_s"] != report["elapsed_s"]);
        running.until_report(|other| writes(other) > writes(&later) + 1);
        folder
            .run(&first, "--output counted=other.csv")
            .exits(1)
            .says(&["another run or stream keeps its state"]);
        drop(running);
        assert!(
            seen[0] > last && seen.windows(2).all(|pair| pair[1] == pair[0] + 1),
            "{seen:?} after {last}"
        );
        last = seen[seen.len() - 1];
    }

    folder.clear("counted.csv");
    let mut running = Running::start(&folder, &first, &[]);
    running.until_grown("counted.csv", 5);
    running.hand_over(&first);
    running.until_grown("counted.csv", 5);
    assert_has(
        &running.offer(&edited),
        &["is refused", "`n` was computed otherwise", "touch state/counted.state.adopt"],
    );
    folder.write("state/counted.state.adopt", "");
    running.hand_over(&edited);
    running.until_grown("edited.csv", 5);
    running.stop();
    let all = [counts(&folder, "counted"), counts(&folder, "edited")].concat();
    assert!(all[0] > last && all.windows(2).all(|pair| pair[1] == pair[0] + 1), "{all:?} after {last}");
    assert!(!folder.has("state/counted.state.adopt") && folder.has("state/counted.state.old"));

    // The history of that run has what it began from.
    folder.run(&first, "--replay --input rig=history/rig --output counted=replayed.csv").exits(0);
    assert_eq!(counts(&folder, "replayed"), all);
    folder.run(&first, &[]).exits(1).says(&["it has `area`, which the stream no longer keeps"]);
    folder.run(&edited, "--duration 1ms").exits(0);
    assert_eq!(counts(&folder, "edited"), [all[all.len() - 1] + 1]);
}

#[test]
fn the_copy_is_in_the_bounds_and_a_query_can_persist() {
    let plan = |persist: bool| {
        let table = "sql = 'SELECT id, integral(x) OVER (PARTITION BY id) AS e FROM log'\nmax_groups = 1000";
        let source = PLAN.split("[stream").next().unwrap();
        check(&format!("{source}[stream.e]\n{table}\npersist = {persist}\n{}", sinks(["e"])))
    };
    let [without, with] = [false, true].map(plan);
    let cost = |report: &serde_json::Value| report["steps"].item("name", "e")["cost_s"].number();
    assert!(cost(&with) > cost(&without) + 1000.0 * 100e-9, "{} and {}", cost(&with), cost(&without));
    assert!(with["memory_bytes"].integer() > without["memory_bytes"].integer() + 3 * 1000 * 24);
}
