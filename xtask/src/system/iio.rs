//! Sources on the kernel's drivers for four chips, whose registers are those of `i2c-stub`.

use std::path::Path;

use super::System;
use super::comedi::has;
use super::sensors::refusals_say_why;
use crate::checkout::{Folder, Result, Words, ensure, output};

pub const SCRIPT: &str = include_str!("../../system/iio.sh");

const REFUSALS: [(&str, &str); 8] = [
    ("no-device", "this machine has no IIO device"),
    ("no-trigger", "`mkdir /sys/kernel/config/iio/triggers/hrtimer/tick`"),
    ("two-alike", "write one of `0-0048` and `0-0049`"),
    ("no-buffer", "it has no buffer"),
    ("no-channel", "no channel `voltage1` that is read so; it has accel_x, accel_y, accel_z"),
    ("no-rights", "needs the group `iio`"),
    ("too-slow", "it converts at 8 Hz, and so would repeat its values at 10 Hz"),
    ("scanned", "another program scans it"),
];

/// The periods of the sources.
const SCANNED: f64 = 0.01;
const POLLED: f64 = 0.1;
/// Each source with its period, and what the data sheets make of the registers. The ADS1015 has 12 bits of 2 mV, the
/// LIS3DH counts thousandths of g, and the MLX90614 fiftieths of a kelvin.
const SOURCES: [(&str, f64, &[f64]); 4] = [
    ("adc", SCANNED, &[-2.0]),
    ("accel", SCANNED, &[-9.806_65, 0.980_665]),
    ("slow", POLLED, &[-125.0, -62.5]),
    ("heat", POLLED, &[26_850.0]),
];

pub fn check(system: &System, guest: &Folder, chips: &Path) -> Result<()> {
    super::all_hold([
        ("refusals", refusals_say_why(guest, &REFUSALS)),
        ("probe", the_probe_prints_sources(system, guest)),
        ("handed", is_whole(guest).and_then(|()| is_kept(system, guest, chips))),
        ("stalled", a_stall_is_counted(guest)),
        ("unplugged", they_come_back(guest)),
        ("stepped", each_source(guest, "chips-stepped", |_, _, count| count("lost") == 0)),
        ("service", has(guest, "chips-service/result", "success")),
    ])
}

fn the_probe_prints_sources(system: &System, guest: &Folder) -> Result<()> {
    let probed = guest.read("chips-handed/probed.toml")?;
    let line =
        "columns.temp_object = { type = \"f64\", channel = \"temp_object\", unit = \"m°C\" }  # now 26850";
    ensure(probed.contains(line) && probed.contains("device = \"0-0049\""), &probed)?;
    let sinks = ["lis3dh", "ads1015_0_0048", "ads1015_0_0049", "mlx90614"]
        .map(|name| format!("[sink.{name}]\nfrom = '{name}'\nkind = 'discard'\n"));
    let plan = system.folder.write("probed-chips.toml", probed + &sinks.concat())?;
    output(system.command(system.qsc).arg("check").arg(plan)).map(drop)
}

/// What a recording shows.
#[derive(Debug, Default, PartialEq)]
struct Recorded {
    /// Each change once.
    values: Vec<Vec<f64>>,
    rows: u64,
    /// Those that share an instant with another.
    crowded: u64,
    /// The periods without a row, the holes that those make, and how many of these have a marker.
    missing: u64,
    holes: u64,
    marked: u64,
}

fn parse(text: &str, period: f64) -> Result<Recorded> {
    let (mut recorded, mut before, mut start, mut is_marked) = (Recorded::default(), None, 0.0, false);
    for line in text.lines() {
        let mut numbers = line.split(',').map_while(|cell| cell.parse::<f64>().ok());
        let Some(time) = numbers.next().filter(|_| !line.ends_with("end")) else { continue };
        start = if line.ends_with("start") { time } else { start };
        is_marked |= line.ends_with("gap");
        if line.ends_with("start") || line.ends_with("gap") {
            continue;
        }
        // A poll ends some time after its instant.
        let instant = if period == POLLED { ((time - start) / period).floor() } else { time / period };
        let periods = before.replace(instant).map_or(1, |before| (instant - before).round() as u64);
        recorded.crowded += u64::from(periods == 0);
        recorded.values.push(numbers.collect());
        recorded.rows += 1;
        recorded.missing += periods.saturating_sub(1);
        recorded.holes += u64::from(periods > 1);
        recorded.marked += u64::from(std::mem::take(&mut is_marked) && periods > 1);
    }
    recorded.values.dedup();
    Ok(recorded)
}

/// The recording of each source has the values of its registers, and is then given to `holds` with the source's counts.
fn each_source(
    guest: &Folder,
    run: &str,
    holds: impl Fn(&str, &Recorded, &dyn Fn(&str) -> u64) -> bool,
) -> Result<()> {
    let report = guest.json(&format!("{run}/report.json"))?;
    for (name, period, last) in SOURCES {
        let recorded = parse(&guest.read(&format!("{run}/recorded/{name}.csv"))?, period)?;
        let changes: &[&[f64]] =
            if (run, name) == ("chips-handed", "adc") { &[&[2.0], &[4094.0], &[-4096.0]] } else { &[] };
        let (found, wanted) = (recorded.values.concat(), [changes, &[last]].concat().concat());
        // The accelerometer's driver rounds g.
        let is_right = found.len() == wanted.len()
            && found.iter().zip(wanted).all(|(found, wanted)| (found / wanted - 1.0).abs() < 1e-4);
        let counts = &report["sources"][name];
        let count = |key: &str| counts[key].as_u64().unwrap_or(u64::MAX);
        let is_counted = recorded.rows == count("read") && holds(name, &recorded, &count);
        ensure(is_right && is_counted, format!("`{name}` has {recorded:?} and {counts}"))?;
    }
    Ok(())
}

fn is_whole(guest: &Folder) -> Result<()> {
    each_source(guest, "chips-handed", |name, recorded, count| {
        let is_scanned = ["adc", "accel"].contains(&name);
        let keys = ["lost", "outages", "gaps", if is_scanned { "restamped" } else { "missed" }];
        recorded.missing + recorded.crowded == 0 && keys.map(count) == [0; 4]
    })?;
    has(guest, "chips-handed/buffers", "0 0 0").and(has(guest, "chips-handed/status", "0"))
}

/// The history has what the recording has, and a replay gives the live results.
fn is_kept(system: &System, guest: &Folder, chips: &Path) -> Result<()> {
    let history = output(system.command(system.qsc).args(["fetch", "vm/out/chips-handed/history/adc"]))?;
    ensure(
        parse(&history, SCANNED)? == parse(&guest.read("chips-handed/recorded/adc.csv")?, SCANNED)?,
        "the history differs",
    )?;
    let inputs = SOURCES.map(|(name, ..)| format!("--input={name}=vm/out/chips-handed/recorded/{name}.csv"));
    output(system.command(chips).words("--replay").args(inputs))?;
    ensure(system.folder.read("means.csv")? == guest.read("chips-handed/means.csv")?, "the replay differs")
}

fn a_stall_is_counted(guest: &Folder) -> Result<()> {
    each_source(guest, "chips-stalled", |name, recorded, count| match name {
        "adc" | "accel" => (recorded.holes, recorded.marked, recorded.missing) == (1, 1, count("lost")),
        // The poll that follows the stall is off its instant.
        _ => count("missed") > 15 && recorded.missing.abs_diff(count("missed")) <= 1,
    })?;
    has(guest, "chips-stalled/status", "3")
}

fn they_come_back(guest: &Folder) -> Result<()> {
    each_source(guest, "chips-unplugged", |name, recorded, count| {
        let found = [recorded.holes, recorded.marked, count("outages")];
        match name {
            // A scan that is started again has another phase.
            "adc" => found == [1; 3] && recorded.missing.abs_diff(count("lost")) <= 1,
            "slow" => found == [1; 3],
            _ => found == [0; 3],
        }
    })?;
    has(guest, "chips-unplugged/status", "3")
}
