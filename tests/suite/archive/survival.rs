//! Kills, restarts, hand-overs and a full disk.

use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use super::*;
use crate::handover::Running;

/// The records in the whole blocks of a segment, by the format as docs/operation/history.md has it.
fn whole_records(path: &Path) -> usize {
    let bytes = fs::read(path).unwrap();
    let number = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    let (mut at, mut records) = (number(12).map_or(0, |length| 2 * (20 + length)), 0);
    while let Some(end) = number(at + 4).map(|length| at + 36 + length).filter(|&end| end <= bytes.len()) {
        (records, at) = (records + number(at + 8).unwrap(), end);
    }
    records
}

/// Whether the rows of `some` are rows of `all`, in that order.
fn is_among(some: &str, all: &str) -> bool {
    let mut all = all.lines();
    some.lines().all(|row| all.any(|other| other == row))
}

#[test]
fn after_each_kill_every_whole_record_is_there_and_a_cursor_gets_each_once() {
    let (folder, mut rng) = (folder(), fastrand::Rng::with_seed(3));
    let executable = executable(&folder, 0);
    folder.run(&executable, &["--replay", "--duration", "60s"]).exits(0);
    let archives = [("history/rig", "rig"), ("store/high_complete", "high"), ("store/high_marks", "high")];
    let unbroken = archives.map(|(_, stream)| twin(&folder, stream));
    ["history", "store"].iter().for_each(|name| fs::remove_dir_all(folder.path(name)).unwrap());
    let [mut by_cursor, mut by_run] = [(); 2].map(|()| [const { String::new() }; 3]);
    let mut poll = || {
        for (index, (path, _)) in archives.iter().enumerate() {
            let fetched = fetch(&folder, &[path, "--cursor", &format!("cursor{index}")]);
            // A kill can come between a mark and its tuple.
            let code = if fetched.stderr.contains("history no longer has") { 3 } else { 0 };
            by_cursor[index] += body(&fetched.exits(code).stdout);
        }
    };
    let mut marked = String::new();
    for round in 0..8 {
        let before = archives.map(|(path, _)| segments(&folder, path).len());
        let flags = ["--overwrite-live", "--duration", "60s", "--replay"];
        let mut run = Running::start(&folder, &executable, &flags[..3 + round % 2]);
        let has_records = |folder: &Folder, index: usize| {
            segments(folder, archives[index].0).iter().skip(before[index]).any(|path| whole_records(path) > 0)
        };
        while !(0..3).all(|index| has_records(&folder, index)) {
            assert!(
                run.child.try_wait().unwrap().is_none_or(|status| status.success()),
                "{}",
                folder.read("said")
            );
            sleep(Duration::from_micros(200));
        }
        if round % 2 == 0 {
            folder.run(&executable, &[]).exits(1).says(&["history/rig: another run"]);
            poll();
        }
        sleep(Duration::from_micros(rng.u64(..[200_000, 10_000][round % 2])));
        drop(run);
        poll();
        for (index, (path, _)) in archives.iter().enumerate() {
            let rows = fetch(&folder, &[path]).exits(0).stdout;
            let whole: usize =
                segments(&folder, path)[before[index]..].iter().map(|path| whole_records(path)).sum();
            assert!(
                unbroken[index].starts_with(&rows) && (index == 2 || rows.lines().count() == whole + 1),
                "{path}"
            );
            by_run[index] += body(&rows);
            marked.extend(body(&unbroken[index]).split_inclusive('\n').take(if index == 2 {
                whole
            } else {
                0
            }));
        }
    }
    assert_same(&by_cursor[0], &by_run[0]);
    assert_same(&by_cursor[1], &by_run[1]);
    // A mark whose tuple was lost in the kill may find an equal one in a later run.
    assert!(is_among(&by_run[2], &by_cursor[2]) && is_among(&by_cursor[2], &marked));
    assert_eq!(fetch(&folder, &["history/rig", "--list"]).exits(0).stdout.lines().count(), 1 + 8);

    // A killed run's history answers a query as far as it goes.
    let kept = fetch(&folder, &["history/rig", "--run", "1"]).exits(0).stdout;
    let flags =
        ["--replay", "--overwrite-live", "--duration", "60s", "--input", "rig=history/rig/000000000001.qsa"];
    folder.run(&executable, &flags).exits(0).says(&["has no end"]);
    assert_same(&twin(&folder, "rig"), &kept);
}

#[test]
fn hand_overs_add_change_and_remove_histories_and_leave_no_hole() {
    let folder = folder();
    let [first, second] = [0, 1].map(|index| executable(&folder, index));
    let mut run = Running::start(&folder, &first, &["--record", "recorded"]);
    let go_on = |run: &mut Running| {
        let rows = |folder: &Folder| {
            fs::read_to_string(folder.path("levels.out")).map_or(0, |csv| csv.lines().count())
        };
        let before = rows(&folder).max(1);
        run.until(|folder| (rows(folder) > before).then_some(()));
    };
    go_on(&mut run);
    assert!(run.offer(&second).contains("cannot write further/few.csv"));
    // That came after `late` had been backfilled, and a client polls all along.
    let poll = || fetch(&folder, &["store/late", "--cursor", "cursor"]);
    let refused = poll();
    fs::create_dir(folder.path("further")).unwrap();
    folder.run("sh", &["-c", "rm parts-*.csv"]).exits(0);
    // That removes `late` and `parts`, and adds them again.
    for replacement in [&second, &second, &first, &second, &first] {
        folder.run(&first, &[]).exits(1).says(&["history/rig: another run"]);
        go_on(&mut run);
        assert!(run.offer(replacement).contains("has taken over"), "{}", folder.read("said"));
    }
    go_on(&mut run);
    run.signal("TERM");
    let report = run.wait();
    assert_eq!(report["sources"]["rig"]["history"]["written"], report["sources"]["rig"]["read"]);
    assert!(report["tasks"].as_array().unwrap().iter().all(|task| task["allocations"] == 0), "{report}");
    let whole = [
        ("history/rig", "rig"),
        ("past log", "log"),
        ("store/levels", "levels"),
        ("store/high_marks", "high"),
        ("store/hits_marks", "hits"),
    ];
    for (path, stream) in whole {
        assert_same(&fetch(&folder, &[path]).exits(0).stdout, &twin(&folder, stream));
    }
    assert_eq!(folder.read("recorded/rig.csv").lines().count(), twin(&folder, "rig").lines().count() + 1);
    let late = fetch(&folder, &["store/late"]).exits(0).stdout;
    assert!(late.lines().count() > 100 && twin(&folder, "high").starts_with(&late));
    assert_same(&poll().exits(0).stdout, &late);
    assert_same(&folder.run("sh", &["-c", "tail -qn +2 parts-*.csv"]).exits(0).stdout, body(&late));
    refused.exits(2).says(&["store/late has only a backfill"]);
    let (added, idle) = (fetch(&folder, &["history/idle"]).exits(0).stdout, twin(&folder, "idle"));
    assert!(body(&added).len() > 100 && idle.contains(body(&added)) && !idle.starts_with(&added));
    assert_eq!(fetch(&folder, &["history/brief", "--list"]).exits(0).stdout.lines().count(), 1 + 3);

    // The histories replay the run, and the next goes on in a folder that has had other columns.
    let (live, edited) = (
        ["levels", "high", "hits"].map(|stream| twin(&folder, stream)),
        fetch(&folder, &["store/edited", "--since", "start"]).exits(0).stdout,
    );
    let flags = [
        "--replay",
        "--overwrite-live",
        "--duration",
        "50s",
        "--input",
        "rig=history/rig",
        "--input",
        "log=past log",
        "--output",
        "edited=store/edited/",
    ];
    folder.run(&second, &flags).exits(0);
    assert_eq!(["levels", "high", "hits"].map(|stream| twin(&folder, stream)), live);
    let old = body(&edited).lines().map(|line| line.replacen(',', ",,", 1) + "\n");
    let wanted: String =
        old.chain(body(&twin(&folder, "few")).lines().map(|line| format!("{line},,\n"))).collect();
    assert_same(
        &fetch(&folder, &["store/edited", "--since", "start"]).exits(0).stdout,
        &format!("time,z,top,n\n{wanted}"),
    );
}

#[test]
fn a_disk_that_takes_no_more_leaves_a_hole_and_stops_no_query() {
    let folder = folder();
    let executable = executable(&folder, 0);
    let sinks = TWINS.map(|name| format!("{name}_csv={}", if name == "rig" { "-" } else { "/dev/null" }));
    let outputs =
        sinks.iter().map(String::as_str).chain(["objects=/dev/null"]).flat_map(|sink| ["--output", sink]);
    // No file grows beyond 8 KiB.
    let limited = ["-c", "ulimit -f 16; exec \"$@\"", "sh", executable.to_str().unwrap(), "--duration", "2s"];
    let run = folder.run("sh", &limited.into_iter().chain(outputs).collect::<Vec<_>>()).exits(3);
    let kept = fetch(&folder, &["history/rig"]).exits(3).says(&["records are missing"]).stdout;
    assert!(run.stdout.lines().count() == 2001 && is_among(&kept, &run.stdout));
    let lost = 2001 - kept.lines().count();
    run.says(&[
        "the run goes on, and the history of `rig` has a hole",
        &format!("history/rig: {lost} records lost"),
    ]);
}
