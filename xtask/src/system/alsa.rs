//! Sources and sinks on the kernel's loopback card, between `aplay` and `arecord`.

use std::path::Path;

use super::System;
use super::comedi::has;
use super::debian::Unpacked;
use super::sensors::refusals_say_why;
use super::vm::Vm;
use crate::checkout::{Folder, Result, Words, ensure, output};

const SCRIPT: &str = include_str!("../../system/alsa.sh");
const RATE: i128 = 11_025;
/// As `aplay` calls them.
const FORMATS: [&str; 8] =
    ["S16_LE", "S16_BE", "S24_LE", "S24_3LE", "S24_3BE", "S32_LE", "S32_BE", "FLOAT_LE"];
/// The left channel counts the frames, up to this many.
const CYCLE: i64 = 30_000;

const REFUSALS: [(&str, &str); 7] = [
    ("no-card", "this machine has no sound card"),
    ("no-such-card", "there is no card `USB`; this machine has `Loopback` (0)"),
    ("no-such-device", "has no device 5 that captures; it has 0 and 1"),
    ("no-such-rate", "it lacks a rate of 11025 Hz. It has rates of 8000 Hz; channels: 2; formats: i16"),
    ("forbidden", "needs the group `audio`"),
    ("busy", "another program has it"),
    ("fast", "does not keep to its rate"),
];

type Frame = [f64; 2];

/// The frame `number` of what is played, with as many bits as `format` has, and no more than an `f32` does.
fn signal(number: i64, format: &str) -> Frame {
    let (count, unit) = (number.rem_euclid(CYCLE), if format.starts_with("S16") { 256 } else { 1 });
    let noise = count * 2_654_435_761 % (1 << 24);
    [(count + 1) * 256 + noise % 256, noise - (1 << 23)]
        .map(|sample| (sample / unit * unit) as f64 / f64::from(1 << 23))
}

/// What the plan plays for a frame: NULL is safe, and the right channel has a limit.
fn passed([left, right]: Frame) -> Frame {
    [left, if right < -0.75 { 0.25 } else { right.min(0.5) }]
}

fn encode(value: f64, format: &str) -> Vec<u8> {
    let [_, low, middle, high] = ((value * 2_f64.powi(31)) as i32).to_le_bytes();
    let mut bytes = match &format[..format.len() - 2] {
        "S16_" => vec![middle, high],
        "S24_" => vec![low, middle, high, if value < 0.0 { 0xff } else { 0 }],
        "S24_3" => vec![low, middle, high],
        "S32_" => vec![0, low, middle, high],
        _ => (value as f32).to_le_bytes().into(),
    };
    if format.ends_with("BE") {
        bytes.reverse();
    }
    bytes
}

fn encode_frame(frame: Frame, format: &str) -> Vec<u8> {
    frame.into_iter().flat_map(|value| encode(value, format)).collect()
}

pub fn script() -> String {
    format!("FORMATS='{}'\n{SCRIPT}", FORMATS.join(" "))
}

/// Gives the guest ALSA's tools, and the signal in each format.
pub fn equip<'a>(system: &System, mut vm: Vm<'a>) -> Result<Vm<'a>> {
    let tools =
        Unpacked::files(system.tools.join("alsa-utils"), &["alsa-utils"], &["*/bin/aplay", "*/bin/amixer"])?;
    for (name, program) in [("aplay", "bin/aplay"), ("arecord", "bin/aplay"), ("amixer", "bin/amixer")] {
        vm = vm.program(name, &tools.find(program)?);
    }
    for format in FORMATS {
        let cycle: Vec<u8> =
            (0..CYCLE).flat_map(|number| encode_frame(signal(number, format), format)).collect();
        let name = format!("{format}.raw");
        vm = vm
            .file(&name, &system.folder.write(&name, cycle.repeat(if format == "S32_LE" { 10 } else { 2 }))?);
    }
    Ok(vm)
}

/// `sound` is the executable that has run there.
pub fn check(system: &System, guest: &Folder, sound: &Path) -> Result<()> {
    let mut checks = vec![
        ("refusals", refusals_say_why(guest, &REFUSALS)),
        ("probe", probes_print_sources(system, guest)),
        ("handed", is_whole(guest, "handed", "S32_LE").and_then(|()| is_kept(system, guest, sound))),
        ("stalled", a_stall_is_counted(guest)),
        ("unplugged", comes_back(guest)),
        ("service", has(guest, "service/result", "success")),
    ];
    checks.extend(FORMATS.map(|format| (format, is_whole(guest, format, format))));
    super::all_hold(checks)
}

fn probes_print_sources(system: &System, guest: &Folder) -> Result<()> {
    let (all, one) = (guest.read("probe/all.toml")?, guest.read("probe/one.toml")?);
    ensure(all.ends_with(&one) && one.contains("channels: 1 to 32; formats: i32, i24, f32 and i16"), &all)?;
    let sinks = ["loopback_0", "loopback_1"]
        .map(|name| format!("[sink.{name}]\nfrom = '{name}'\nkind = 'discard'\n"));
    let plan = system.folder.write("probed.toml", all + &sinks.concat())?;
    output(system.command(system.qsc).arg("check").arg(plan)).map(drop)
}

/// The rows of `line` in a recording or a history, each with the number of its instant. A gap has no frame.
fn captured(rows: &str) -> Result<Vec<(i64, Option<Frame>)>> {
    let row = |line: &str| {
        let cells: Vec<&str> = line.split(',').collect();
        let (seconds, fraction) = cells[0].split_once('.').unwrap_or((cells[0], ""));
        let nanos: i128 = format!("{seconds}{fraction:0<9}").parse().ok()?;
        let frame = || Some([cells[1].parse::<f32>().ok()?.into(), cells[2].parse().ok()?]);
        let instant = ((nanos * RATE + 500_000_000) / 1_000_000_000) as i64;
        (frame().is_some() || line.ends_with("gap")).then(|| (instant, frame()))
    };
    let rows: Vec<_> = rows.lines().filter_map(row).collect();
    ensure(rows.len() > 3000, format!("only {} rows were captured", rows.len())).map(|()| rows)
}

fn number_of([left, _]: Frame) -> i64 {
    (left * 32_768.0) as i64 - 1
}

/// Each row is the frame of the signal that belongs to its instant. Returns the gaps, and the instants in them.
fn check_captured(rows: &[(i64, Option<Frame>)], format: &str) -> Result<[u64; 2]> {
    let (first, frame) = rows[0];
    let shift = number_of(frame.ok_or("it begins with a gap")?) - first;
    let mut missing = [0; 2];
    for pair in rows.windows(2) {
        let [(before, earlier), (instant, frame)] = [pair[0], pair[1]];
        ensure(
            frame.is_none_or(|frame| frame == signal(instant + shift, format)),
            format!("a wrong frame: {pair:?}"),
        )?;
        match earlier {
            Some(_) => ensure(instant == before + 1, format!("a hole without a marker: {pair:?}"))?,
            None => missing = [missing[0] + 1, missing[1] + (instant - before) as u64],
        }
    }
    Ok(missing)
}

/// Each frame that was heard is silent, safe, or the one that belongs there. Returns how many are the last.
fn check_heard(guest: &Folder, run: &str, format: &str) -> Result<u64> {
    let (heard, size) = (std::fs::read(guest.join(run).join("heard.raw"))?, 2 * encode(0.0, format).len());
    let cycle: Vec<_> =
        (0..CYCLE).map(|number| encode_frame(passed(signal(number, format)), format)).collect();
    let idle = [[0.0; 2], [0.0, 0.25]].map(|frame| encode_frame(frame, format));
    let sounds: Vec<_> = (0..)
        .zip(heard.chunks_exact(size))
        .filter(|(_, frame)| idle.iter().all(|idle| idle != frame))
        .collect();
    let &(first, frame) = sounds.first().ok_or("nothing was heard")?;
    let shift =
        cycle.iter().position(|other| other == frame).ok_or(format!("a wrong first frame: {frame:?}"))?
            as i64
            - first;
    let wrong =
        sounds.iter().find(|(place, frame)| cycle[(place + shift).rem_euclid(CYCLE) as usize] != *frame);
    ensure(wrong.is_none(), format!("a wrong frame was heard: {wrong:?}")).map(|()| sounds.len() as u64)
}

/// Those of the source `line` and of the sink.
fn counts<const N: usize>(guest: &Folder, run: &str, keys: [&str; N]) -> Result<[u64; N]> {
    let report = guest.json(&format!("{run}/report.json"))?;
    let count = |key: &str| match key.strip_prefix("speaker.") {
        Some(key) => report["sinks"]["speaker"][key].as_u64(),
        None => report["sources"]["line"][key].as_u64(),
    };
    Ok(keys.map(|key| count(key).unwrap_or(u64::MAX)))
}

fn is_whole(guest: &Folder, run: &str, format: &str) -> Result<()> {
    let rows = captured(&guest.read(&format!("{run}/recorded/line.csv"))?)?;
    let found = (
        check_captured(&rows, format)?,
        check_heard(guest, run, format)?,
        counts(guest, run, ["lost", "speaker.underruns", "speaker.written"])?,
    );
    let all = rows.len() as u64;
    ensure(found == ([0; 2], all, [0, 0, all]), format!("of {all} rows: {found:?}"))?;
    let tasks = &guest.json(&format!("{run}/report.json"))?["tasks"];
    ensure(crate::checkout::list(tasks).all(|task| task["allocations"] == 0), tasks.to_string())?;
    has(guest, &format!("{run}/status"), "0")
}

/// The history has what the recording has, and a replay gives the live results.
fn is_kept(system: &System, guest: &Folder, executable: &Path) -> Result<()> {
    let history = output(system.command(system.qsc).args(["fetch", "vm/out/handed/history/line"]))?;
    ensure(
        captured(&history)? == captured(&guest.read("handed/recorded/line.csv")?)?,
        "the history differs",
    )?;
    let inputs = ["line", "slow"].map(|name| format!("--input={name}=vm/out/handed/recorded/{name}.csv"));
    output(system.command(executable).words("--replay").args(inputs))?;
    ensure(system.folder.read("slow.csv")? == guest.read("handed/slow.csv")?, "the replay differs")
}

fn a_stall_is_counted(guest: &Folder) -> Result<()> {
    let [gaps, missing] = check_captured(&captured(&guest.read("stalled/recorded/line.csv")?)?, "S32_LE")?;
    let heard = check_heard(guest, "stalled", "S32_LE")?;
    let keys = ["overruns", "lost", "read", "speaker.underruns", "speaker.written", "speaker.lost"];
    let found @ [overruns, lost, read, underruns, written, unplayed] = counts(guest, "stalled", keys)?;
    let is_counted = [gaps, overruns, underruns] == [1; 3]
        && lost == missing
        && (written, written + unplayed) == (heard, read);
    ensure(is_counted, format!("{gaps} gaps of {missing}, and {heard} heard, but {keys:?} are {found:?}"))?;
    has(guest, "stalled/status", "3")
}

fn comes_back(guest: &Folder) -> Result<()> {
    let rows = captured(&guest.read("unplugged/recorded/line.csv")?)?;
    let gap = rows.iter().position(|row| row.1.is_none()).ok_or("there is no gap")?;
    // The card is silent until the player is started again.
    let sound = gap
        + rows[gap..]
            .iter()
            .position(|row| row.1.is_some_and(|frame| frame != [0.0; 2]))
            .ok_or("it stays silent")?;
    let parts = [check_captured(&rows[..gap], "S32_LE")?, check_captured(&rows[sound..], "S32_LE")?];
    let (missing, found) = (
        (rows[gap + 1].0 - rows[gap].0) as u64,
        counts(guest, "unplugged", ["outages", "lost", "speaker.outages"])?,
    );
    ensure(
        parts == [[0; 2]; 2] && found == [1, missing, 1],
        format!("{parts:?} and {missing} are missing: {found:?}"),
    )?;
    ensure(check_heard(guest, "unplugged", "S32_LE")? == (rows.len() - sound) as u64, "not all was heard")?;
    has(guest, "unplugged/returns", "0").and(has(guest, "unplugged/status", "3"))
}
