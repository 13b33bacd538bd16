//! GPIO on a chip of the test's own, whose driver keeps a journal of each edge and of each change of an output.

use std::path::Path;
use std::time::Duration;

use serde_json::json;

use super::System;
use super::can::counts;
use super::comedi::has;
use super::service::{START_SYSTEMD, with_systemd};
use super::vm::RUNS;
use crate::checkout::{Folder, Result, Words, ensure, output};

const SCRIPT: &str = include_str!("../../system/gpio.sh");
/// A run reads the system's clock to within this, in nanoseconds.
const PRECISION: i64 = 200_000;

pub fn follows_its_chip(system: &System) -> Result<()> {
    let pair = system.build_committed("xtask/system/gpio.toml")?;
    let example = system.build_committed("plans/flow-meter.toml")?;
    let guest = with_systemd(system)?
        .own_module("pins", include_str!("../../system/pins.c"))
        .program("qsc", system.qsc)
        .program("pair", &pair)
        .program("flow-meter", &example)
        .program("install", Path::new("/usr/bin/install"))
        .file("flow-meter.service", &example.with_extension("service"))
        .timeout(Duration::from_secs(300))
        .run(&[START_SYSTEMD, RUNS, SCRIPT].concat())?;

    let checks = [
        ("refusals", refusals_say_why(&guest)),
        ("probe", probe_gives_a_source(system, &guest)),
        ("edges", each_edge_has_its_time(&guest)),
        ("outputs", outputs_follow_and_end_safe(&guest)),
        ("replay", ["edges", "faults"].into_iter().try_for_each(|run| replays(system, &guest, &pair, run))),
        ("faults", faults_are_counted(&guest)),
        ("other lines", other_lines_are_taken_and_given_back(&guest)),
        ("service", example_counts_pulses(&guest)),
    ];
    let failures: Vec<String> =
        checks.into_iter().filter_map(|(name, check)| Some(format!("{name}: {}", check.err()?))).collect();
    ensure(failures.is_empty(), failures.join("\n"))
}

fn same<T: PartialEq<W> + std::fmt::Debug, W: std::fmt::Debug>(found: T, wanted: W) -> Result<()> {
    ensure(found == wanted, format!("{found:?} is not {wanted:?}"))
}

/// The rows of a file, without their times.
fn values(guest: &Folder, file: &str) -> Result<Vec<String>> {
    Ok(guest.read(file)?.lines().skip(1).filter_map(|row| Some(row.split_once(',')?.1.into())).collect())
}

/// What has become of an output in a run: `0` or `1` where it is driven, `z` where it floats, and `-` where it is free.
fn trace(guest: &Folder, run: &str, line: &str) -> Result<String> {
    let sign = |entry: &str| match entry.split(' ').collect::<Vec<_>>()[..] {
        ["drive", of, level, ..] if of == line => level.chars().next(),
        ["float", of, ..] if of == line => Some('z'),
        ["free", of, ..] if of == line => Some('-'),
        _ => None,
    };
    Ok(guest.read(&format!("{run}/journal"))?.lines().filter_map(sign).collect())
}

fn refusals_say_why(guest: &Folder) -> Result<()> {
    let wanted = [
        ("label", "no chip has this label"),
        ("forbidden", "needs the group `gpio`"),
        ("muted", "has no interrupt"),
        ("taken", "line \"A\" is used by \"qstream gpio\""),
    ];
    wanted.into_iter().try_for_each(|(run, wanted)| {
        let said = guest.read(&format!("{run}/stderr"))?;
        ensure(said.contains(wanted), said)
    })
}

fn probe_gives_a_source(system: &System, guest: &Folder) -> Result<()> {
    let source = guest.read("edges/probe.toml")?;
    let wanted =
        ["chip = \"test-pins\"", "\ncolumns.GPIO17 = ", "\ncolumns.line_7 = ", "# 5, used by qstream gpio\n"];
    ensure(wanted.iter().all(|part| source.contains(part)), &source)?;
    let plan =
        system.folder.write("probed.toml", source + "[sink.out]\nfrom = 'gpiochip0'\nkind = 'discard'\n")?;
    output(system.command(system.qsc).arg("check").arg(plan)).map(drop)
}

fn each_edge_has_its_time(guest: &Folder) -> Result<()> {
    let (journal, rows) = (guest.read("edges/journal")?, guest.read("edges/rows.csv")?);
    let (mut levels, mut wanted, mut spans) = ([true; 2], vec!["true,true".to_owned()], Vec::new());
    for entry in journal.lines().map(|entry| entry.split(' ').collect::<Vec<_>>()) {
        let ["edge", line @ ("2" | "3"), level, before, after] = entry[..] else { continue };
        levels[usize::from(line == "3")] = (level == "1") != (line == "3");
        wanted.push(format!("{},{}", levels[0], levels[1]));
        spans.push([before.parse::<i64>()?, after.parse()?]);
    }
    same(wanted.len(), 193).and(same(values(guest, "edges/rows.csv")?, wanted))?;
    // Each time lies within its interrupt, but for the offset of the run's clock.
    let (mut least, mut most) = (i64::MIN, i64::MAX);
    for (row, [before, after]) in rows.lines().skip(2).zip(spans) {
        let (seconds, fraction) = row.split(',').next().and_then(|time| time.split_once('.')).ok_or(row)?;
        let time: i64 = format!("{seconds}{fraction:0<9}").parse()?;
        (least, most) = (least.max(time - after), most.min(time - before));
    }
    ensure(least <= most + PRECISION, format!("the times are off by {least} ns, and by {most} ns"))?;
    counts(
        &guest.json("edges/report.json")?["sources"]["pair"],
        json!({ "lost": 0, "short_pulses": 0, "gaps": 0 }),
    )?;
    same(values(guest, "edges/door.csv")?, ["true", "false"])
}

/// Through three hand-overs and a crash, the lamp moves only with its input, and its line is never let go.
fn outputs_follow_and_end_safe(guest: &Folder) -> Result<()> {
    same(trace(guest, "edges", "5")?, format!("{}0-", "01".repeat(77)))?;
    ensure(trace(guest, "edges", "4")?.ends_with("0z-"), "the relay does not end safe")
}

fn replays(system: &System, guest: &Folder, executable: &Path, run: &str) -> Result<()> {
    let rows = guest.read(&format!("{run}/rows.csv"))?;
    for input in ["recorded/pair.csv", "history/pair"] {
        let folder = Folder(system.folder.join(format!("{run}-{}", input.replace('/', "-"))));
        std::fs::create_dir(&folder)?;
        let inputs = [("pair", input), ("door", "recorded/door.csv")];
        let inputs = inputs.map(|(name, path)| format!("--input={name}=../vm/out/{run}/{path}"));
        output(system.command(executable).current_dir(&folder).words("--replay").args(inputs))?;
        ensure(folder.read("rows.csv")? == rows, format!("that of {run}/{input} differs"))?;
    }
    Ok(())
}

/// The kernel has kept the last 1,024 of 3,000 edges. Then come a short pulse and an outage.
fn faults_are_counted(guest: &Folder) -> Result<()> {
    let (high, low, gap) = ("true,true", "false,true", ",");
    let wanted = [&[high, gap][..], &[low, high].repeat(512), &[gap, high, gap, high]].concat();
    same(values(guest, "faults/rows.csv")?, wanted)?;
    let report = guest.json("faults/report.json")?;
    counts(&report["sources"]["pair"], json!({ "lost": 1976, "short_pulses": 1, "outages": 1, "gaps": 3 }))?;
    counts(&report["sinks"]["lamp"], json!({ "outages": 1, "connected": true }))?;
    ensure(report["sinks"]["relay"]["timeouts"] != 0, "the relay has had no timeout")?;
    ensure(trace(guest, "faults", "5")?.ends_with("10-"), "the lamp does not end safe")?;
    has(guest, "faults/status", "3")
}

/// Both plans drive the lamp alike, so its line stays. The source was away for a while, which is a gap.
fn other_lines_are_taken_and_given_back(guest: &Folder) -> Result<()> {
    same(values(guest, "changed/rows.csv")?, ["true,true", ",", "true,true"])?;
    counts(&guest.json("changed/report.json")?["sources"]["pair"], json!({ "outages": 1 }))?;
    let (lamp, relay) = (trace(guest, "changed", "5")?, trace(guest, "changed", "4")?);
    ensure(lamp.ends_with("10-") && lamp.matches('-').count() == 1, lamp)?;
    ensure(relay.matches('-').count() == 3 && !relay.contains("0-"), relay)
}

/// Nine pulses are too short to have a level, and nine are not.
fn example_counts_pulses(guest: &Folder) -> Result<()> {
    let litres = values(guest, "service/water.csv")?
        .iter()
        .map(|row| row.parse::<f64>())
        .sum::<std::result::Result<f64, _>>()?;
    same((450.0 * litres).round(), 18.0)?;
    same(trace(guest, "service", "4")?, "101-")
}
