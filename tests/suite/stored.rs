//! What users have stored has to open in every later version. `tests/stored/` has a sample of each format.
//!
//! A released sample never changes. `QSTREAM_BLESS=1` makes a report or a snapshot only where there is none.

use std::fs;
use std::path::Path;

use crate::handover::STREAMS;
use crate::harness::{Arguments, Finish, Finished, Folder, Json, QSC, repository};
use crate::running::Running;

/// Every kind of state, with a sink for each of `STREAMS`.
pub const PLAN: &str = include_str!("../stored/plan-1.toml");
const REPLAY: &str = "--replay --duration 30s --input log=-";
/// The rows of the log that had come when the snapshot was made, and all of them.
const EARLY: u32 = 230;
const ALL: u32 = 6000;

fn sample(name: &str, make: impl FnOnce() -> Vec<u8>) -> Vec<u8> {
    let path = repository().join("tests/stored").join(name);
    if !path.exists() && std::env::var_os("QSTREAM_BLESS").is_some() {
        fs::write(&path, make()).unwrap();
    }
    fs::read(path).unwrap()
}

/// With jitter and holes, and with its header if it begins at 0.
pub fn log(numbers: std::ops::Range<u32>) -> String {
    let header = if numbers.start == 0 { "t,y,mode\n" } else { "" };
    let row = |n: u32| format!("{},{}.5,m{}\n", 5000 * n + 37 * n % 300, 7 * n % 99, n / 8 % 9);
    numbers
        .filter(|n| !(20..28).contains(&(n % 500)) && n % 31 != 30)
        .map(row)
        .fold(header.into(), |all, row| all + &row)
}

#[test]
fn a_plan_and_a_report_of_format_1_are_read_and_a_later_report_is_refused() {
    let folder = Folder::new();
    let report = sample("report-1.json", || {
        folder.write("log.csv", log(0..ALL));
        folder.run(folder.build("first", PLAN, &[]), "--rehearse --duration 1s --report made.json").exits(0);
        folder.json("made.json").to_string().into()
    });
    let report = String::from_utf8(report).unwrap();
    folder.write("report.json", &report);
    folder.write("later.json", report.replace("\"format\":1", "\"format\":2"));
    for verb in ["adapt", "report"] {
        folder.qsc(verb, PLAN, "--report report.json").exits(0);
        folder.qsc(verb, PLAN, "--report later.json").exits(2).says(&["format 2", "newer qsc"]);
    }
}

/// Hands a replay to an executable that waits for a pipe, and takes the snapshot from that. It follows
/// a line with the descriptors that go with it, as Bash would open them.
fn capture(folder: &Folder, plan: &str, executable: &Path) -> Vec<u8> {
    let waiting = format!("{plan}\n[sink.waits]\nfrom = 'rig'\nkind = 'csv'\npath = 'pipe'");
    let waiting = folder.build("waiting", &waiting, &[]);
    folder.run("sh", &["-c", "mkfifo pipe; rm -f levels.csv"]).exits(0);
    let mut running = Running::start(folder, executable, REPLAY);
    running.feed(log(0..EARLY));
    running.until(|folder| folder.read_so_far("levels.csv").contains("\n1.1,"));
    fs::rename(waiting, folder.path("running")).unwrap();
    running.signal("HUP");
    let process = Path::new("/proc").join(running.child.id().to_string());
    let snapshot = running.find(|_| {
        let variables = String::from_utf8_lossy(&fs::read(process.join("environ")).ok()?).into_owned();
        Some(variables.split_once("QSTREAM_HAND_OVER=")?.1.split_once(' ')?.0.to_owned())
    });
    let target = |number: u32| fs::read_link(process.join(format!("fd/{number}"))).ok();
    let redirection = |number: u32| match target(number)? {
        file if Some(&file) == target(0).as_ref() => Some(format!(" {number}<&0")),
        folder if folder.is_dir() => Some(format!(" {number}<.")),
        file if file.extension()? == "csv" => Some(format!(" {number}>>{}", file.file_name()?.display())),
        _ => None,
    };
    let others: String = (3..99).filter_map(redirection).collect();
    let bytes = fs::read(process.join("fd").join(&snapshot)).unwrap();
    [format!("{snapshot}<snapshot{others}\n").into_bytes(), bytes].concat()
}

/// Has `executable` of `plan` go on from the snapshot `name`. Returns for each of `streams` the rows of an
/// unbroken run, and those that follow the snapshot.
pub fn take_over(name: &str, plan: &str, executable: &Path, streams: &[&str]) -> Vec<[String; 2]> {
    let folder = Folder::new();
    let stored = sample(name, || capture(&folder, plan, executable));
    let (line, snapshot) = stored.split_at(stored.iter().position(|&byte| byte == b'\n').unwrap() + 1);
    let descriptors = str::from_utf8(line).unwrap().trim();
    let run = |rows: String, script: &str| {
        streams.iter().for_each(|name| folder.write(&format!("{name}.csv"), ""));
        folder.write("log.csv", rows);
        let shell = ["-c", script, "bash", executable.to_str().unwrap(), "--report", "report.json"];
        folder.command("bash", &shell).args(REPLAY.words()).finish()
    };
    let rows = |name| folder.csv(name);
    let results = || (Vec::from_iter(streams.iter().map(rows)), folder.report());
    let resume = |snapshot: &[u8]| {
        folder.write("snapshot", snapshot);
        let number = descriptors.split('<').next().unwrap();
        let script =
            format!("QSTREAM_HAND_OVER='{number} 99' exec \"$@\" <log.csv {descriptors} 99</dev/null");
        run(log(EARLY..ALL), &script)
    };
    run(log(0..ALL), "exec \"$@\" <log.csv").exits(0);
    let (whole, unbroken) = results();
    resume(snapshot).exits(0).says(&["has taken over\n"]);
    let (rest, report) = results();
    for name in streams {
        assert_eq!(report["sinks"][name]["written"], unbroken["sinks"][name]["written"], "{name}");
    }
    resume(&[&snapshot[..8], &[2], &snapshot[9..]].concat()).exits(1).says(&["snapshot of format 2"]);
    whole.into_iter().zip(rest).map(Into::into).collect()
}

/// `executable` is of `PLAN`.
pub fn a_snapshot_of_format_1_is_taken_over(executable: &Path) {
    for (name, [whole, rest]) in
        STREAMS.into_iter().zip(take_over("snapshot-1.bin", PLAN, executable, &STREAMS))
    {
        // Its filter began from rest, and an integral never forgets that. So this is the last row of version 0.1.0.
        let last = "\n29.953333333,-0.16623153718902212,2.259605746305661,1.3159414019042481\n";
        let goes_on = if name == "tracked" { rest.ends_with(last) } else { whole.ends_with(&rest) };
        assert!(!rest.is_empty() && goes_on, "{name}");
    }
}

#[test]
fn states_of_revision_2_are_taken_over() {
    let (folder, plan) = (Folder::new(), include_str!("../stored/plan-2.toml"));
    let streams = ["levels", "nested", "held", "sessions", "doors", "followed", "warming"];
    let results = take_over("snapshot-2.bin", plan, &folder.build("crate", plan, &[]), &streams);
    for (name, [whole, rest]) in streams.into_iter().zip(results) {
        assert!(!rest.is_empty() && whole.ends_with(&rest), "{name}");
    }
}

/// A folder with a copy of the histories and stores.
fn archives() -> Folder {
    let folder = Folder::new();
    folder.fill_from("tests/stored/archives-1");
    folder
}

fn fetch(folder: &Folder, path: &str, cursor: &str) -> Finished {
    folder.run(QSC, &["fetch", path, "--since", cursor.trim()])
}

#[test]
fn histories_stores_and_a_cursor_of_format_1_are_read_and_later_ones_are_refused() {
    let folder = archives();
    let all = [
        ("history/rig", "rig"),
        ("history/log", "log"),
        ("store/high", "high"),
        ("store/marked", "high"),
        ("store/sound", "sound"),
    ];
    for (path, rows) in all {
        assert_eq!(fetch(&folder, path, "start").exits(0).stdout, folder.read(&format!("rows/{rows}.csv")));
    }
    let cursor = folder.read("high.cursor");
    let later_run = "time,force,level\n0.03,-0.2,-2.25\n0.04,-0.1,-3.0\n";
    assert_eq!(fetch(&folder, "store/high", &cursor).exits(0).stdout, later_run);
    fetch(&folder, "store/high", &format!("2{}", &cursor[1..])).exits(2).says(&["newer qsc"]);

    // A head of version 2 without fields. Its checksum is that of Python's `zlib.crc32`.
    let head = [&b"QSTRARC\n\x02\0\0\0\0\0\0\0"[..], &0x6b8d_f46d_u32.to_le_bytes()].concat();
    folder.write("store/high/000000000003.qsa", head.repeat(2));
    fetch(&folder, "store/high", "start").exits(2).says(&["000000000003.qsa is in a newer format"]);
}

#[test]
fn a_last_run_that_has_lost_its_head_is_missed() {
    let folder = archives();
    folder.write("store/high/000000000002.qsa", [0; 4096]);
    fetch(&folder, "store/high", &folder.read("high.cursor"))
        .exits(3)
        .says(&["2 records are missing", "000000000002.qsa is damaged at byte 0"]);
}

#[test]
fn the_costs_and_the_report_that_the_first_release_measured_still_count() {
    let folder = Folder::new();
    folder.fill_from("tests/stored/measured-1");
    // The machine that measured them was busy, so whether the plan is admitted says nothing.
    let checked = folder.run(QSC, "check plan.toml --json");
    assert!(checked.json()["costs"] == serde_json::json!(["profile"]), "{}", checked.stderr);
    // Their turn lacks the monitors and the timer's interrupt, for which the estimate's 100 µs stand in.
    let tasks = checked.json()["tasks"].clone();
    assert!(tasks.list().iter().all(|task| task["cost_s"].as_f64() > Some(100e-6 + 20.5e-6)), "{tasks}");
    assert_eq!(checked.json()["query"], folder.report()["query"]);
    folder.run(QSC, "report plan.toml --report report.json").exits(0);
}
