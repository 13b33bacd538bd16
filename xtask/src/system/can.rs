//! CAN: random DBC files and logs against cantools and python-can, and sources and sinks on the kernel's `vcan`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::comedi::has;
use super::debian::Unpacked;
use super::service::{START_SYSTEMD, with_systemd};
use super::vm::{RUNS, Vm, copy};
use super::{System, seeds};
use crate::checkout::{Folder, Result, Words, ensure, output};
use crate::python;

const SCRIPT: &str = include_str!("../../system/can.sh");
const MESSAGES: [&str; 6] = ["Plain", "Twin", "Wide", "Paged", "Nested", "Group"];
/// Goes before the example, so that its socket is first asked for by a source that is new.
const WATCHING: &str = r#"
[source]
all = { kind = "can", interface = "{bus}", rate = "1 kHz", class = "event", columns = ["id"] }
[sink]
all_file = { from = "all", kind = "csv", path = "all.csv" }
"#;

/// `vm` with the programs of can-utils.
pub(super) fn with_can_utils<'a>(system: &System, vm: Vm<'a>) -> Result<Vm<'a>> {
    let tools = Unpacked::files(system.tools.join("can-utils"), &["can-utils"], &["*/bin/can*"])?;
    let add = |vm: Vm<'a>, name| Ok(vm.program(name, &tools.find(&format!("bin/{name}"))?));
    ["candump", "cangen", "canplayer", "cansend"].into_iter().try_fold(vm, add)
}

struct Oracle<'a> {
    system: &'a System<'a>,
    python: PathBuf,
}

impl Oracle<'_> {
    fn ask(&self, words: &str) -> Result<()> {
        let script = self.system.checkout.root.join("xtask/system/can_oracle.py");
        output(self.system.command(&self.python).arg(script).words(words)).map(drop)
    }

    /// Returns the executable of a random DBC file, whose logs it decodes as cantools does.
    fn check_logs(&self, seed: u64) -> Result<PathBuf> {
        self.ask(&format!("make {seed}"))?;
        let executable = self.system.build(Path::new("random.toml"))?;
        let executable = self.system.folder.join(executable);
        for log in ["drive.log", "drive.asc", "drive.blf"] {
            let folder = format!("{seed}-{log}");
            std::fs::create_dir(self.system.folder.join(&folder))?;
            let mut run = self.system.command(&executable);
            run.current_dir(self.system.folder.join(&folder)).arg("--replay");
            output(run.args(MESSAGES.map(|name| format!("--input={name}=../{log}"))))?;
            self.ask(&format!("decoded {log} {folder}")).map_err(|error| format!("seed {seed}: {error}"))?;
        }
        Ok(executable)
    }
}

pub fn agrees_with_its_peers(system: &System) -> Result<()> {
    let oracle = Oracle { system, python: python::with(python::CANTOOLS, &system.tools)? };
    let random = seeds(1..2)?
        .map(|seed| oracle.check_logs(seed))
        .collect::<Result<Vec<_>>>()?
        .pop()
        .ok_or("no seed")?;
    let cooling = system.build_committed("plans/can-cooling.toml")?;
    copy(&system.checkout.root.join("plans/vehicle.dbc"), &system.folder.join("vehicle.dbc"))?;
    let example = system.checkout.root.read("plans/can-cooling.toml")?;
    let watching = system.build(&system.folder.write("watching.toml", [WATCHING, &example].concat())?)?;
    let guest = with_can_utils(system, with_systemd(system)?)?
        .program("qsc", system.qsc)
        .program("tc", Path::new("/sbin/tc"))
        .program("random", &random)
        .program("cooling", &cooling)
        .program("watching", &watching)
        .program("install", Path::new("/usr/bin/install"))
        .file("can-cooling.service", &cooling.with_extension("service"))
        .file("vehicle.dbc", &system.folder.join("vehicle.dbc"))
        .file("drive.log", &system.folder.join("drive.log"))
        .timeout(Duration::from_secs(300))
        .run(&[START_SYSTEMD, RUNS, SCRIPT].concat())?;

    let checks = [
        ("refusals", refusals_say_why(&guest)),
        ("live frames", oracle.ask("received vm/out/random").and(has(&guest, "random/sockets", "1"))),
        ("replay", replays(system, &guest, &random)),
        ("hand-over", hand_overs_lose_no_frame(system, &guest)),
        ("faults", faults_are_counted(&guest)),
        ("overflow", lost_frames_are_counted(&guest)),
        ("full queue", unsent_safe_values_are_reported(&guest)),
        ("probe", probe_gives_sources(system, &guest)),
        ("service", has(&guest, "service/result", "success").and(ends_safe(&guest, "service/can0.log"))),
    ];
    let failures: Vec<String> =
        checks.into_iter().filter_map(|(name, check)| Some(format!("{name}: {}", check.err()?))).collect();
    ensure(failures.is_empty(), failures.join("\n"))
}

fn refusals_say_why(guest: &Folder) -> Result<()> {
    for (run, wanted) in
        [("absent", "there is no CAN interface can0"), ("classic", "set that up with `fd on`")]
    {
        let said = guest.read(&format!("{run}/stderr"))?;
        ensure(said.contains(wanted), said).and(has(guest, &format!("{run}/status"), "1"))?;
    }
    Ok(())
}

fn replays(system: &System, guest: &Folder, executable: &Path) -> Result<()> {
    let mut replay = system.command(executable);
    replay
        .arg("--replay")
        .args(MESSAGES.map(|name| format!("--input={name}=vm/out/random/recorded/{name}.csv")));
    output(&mut replay)?;
    MESSAGES.map(|name| format!("{name}.csv")).iter().try_for_each(|file| {
        ensure(system.folder.read(file)? == guest.read(&format!("random/{file}"))?, format!("{file} differs"))
    })
}

/// The raw speeds in a recording or a history of `engine`, with `None` for a gap.
fn speeds(rows: &str) -> Vec<Option<u32>> {
    let speed = |line: &str| line.split(',').nth(1)?.parse::<f64>().ok().map(|speed| (8.0 * speed) as u32);
    rows.lines().skip(1).filter(|line| speed(line).is_some() || line.ends_with("gap")).map(speed).collect()
}

fn hand_overs_lose_no_frame(system: &System, guest: &Folder) -> Result<()> {
    let kept = output(system.command(system.qsc).args(["fetch", "vm/out/handed/history/engine"]))?;
    for rows in [guest.read("handed/recorded/engine.csv")?, kept] {
        ensure(
            speeds(&rows).into_iter().eq((0..400).map(Some)),
            format!("not each frame once: {:?}", speeds(&rows)),
        )?;
    }
    ends_safe(guest, "handed/can0.log")
}

pub(super) fn counts(report: &Value, wanted: Value) -> Result<()> {
    let mut pairs = wanted.as_object().into_iter().flatten();
    ensure(pairs.all(|(key, count)| report[key] == *count), format!("{report} does not have {wanted}"))
}

fn ends_safe(guest: &Folder, log: &str) -> Result<()> {
    let frames = guest.read(log)?;
    ensure(
        frames.lines().rfind(|line| line.contains(" 300#")).is_some_and(|last| last.ends_with("#C801")),
        frames,
    )
}

fn faults_are_counted(guest: &Folder) -> Result<()> {
    let (report, log) = (guest.json("faults/report.json")?, guest.read("faults/can0.log")?);
    let bus = json!({ "bus_off": 1, "error_frames": 1, "outages": 2 });
    counts(&report["sources"]["engine"], bus.clone()).and(counts(&report["sinks"]["fan"], bus))?;
    counts(&report["sources"]["engine"], json!({ "messages": 5, "overruns": 1, "malformed": 0, "lost": 0 }))?;
    counts(&report["sources"]["gearbox"], json!({ "messages": 4, "malformed": 1 }))?;
    let (found, gap) = (speeds(&guest.read("faults/recorded/engine.csv")?), None);
    let wanted = [Some(8), gap, Some(16), gap, Some(24), gap, Some(32), gap, Some(40)];
    ensure(found == wanted, format!("the engine's rows are {found:?}"))?;
    let mut sent: Vec<&str> = log.lines().filter_map(|line| Some(line.split_once(" 300#")?.1)).collect();
    sent.retain(|&data| data != "C801");
    ensure(sent == ["5001", "B401"], log).and(ends_safe(guest, "faults/again.log")).and(has(
        guest,
        "faults/status",
        "3",
    ))
}

fn lost_frames_are_counted(guest: &Folder) -> Result<()> {
    let engine = &guest.json("overflow/report.json")?["sources"]["engine"];
    let [taken, lost] = ["messages", "lost"].map(|key| engine[key].as_u64().unwrap_or(0));
    let found = speeds(&guest.read("overflow/recorded/engine.csv")?);
    // The kernel's filter keeps other frames out of the count.
    ensure(lost > 0 && taken + lost == 4001, format!("of 4001 frames: {engine}"))?;
    let leaps = |pair: &[Option<u32>]| matches!(*pair, [Some(one), Some(next)] if next != one + 1);
    ensure(!found.windows(2).any(leaps), "frames are missing without a gap")?;
    let is_idle = |rows: &[Option<u32>]| matches!(*rows, [Some(one), None, Some(next)] if next == one + 1);
    ensure(!found.windows(3).any(is_idle), "there is a gap where no frame is missing")?;
    has(guest, "overflow/status", "3")
}

/// The script has seen the safe values of a timeout go out when the queue had room again.
fn unsent_safe_values_are_reported(guest: &Folder) -> Result<()> {
    let said = guest.read("full/stderr")?;
    ensure(said.contains("`fan` could not send its safe values at the end"), said)?;
    has(guest, "full/status", "3")
}

fn probe_gives_sources(system: &System, guest: &Folder) -> Result<()> {
    let wanted = [
        ("frames.toml", "\n#   0x01234567, "),
        ("frames.toml", "\n#   0x100, 8 bytes, "),
        ("messages.toml", "\n#   0x01234567, "),
        ("silent", "can1: no frame has come"),
        ("absent", "there is no CAN interface can7"),
    ];
    for (file, wanted) in wanted {
        let text = guest.read(&format!("probe/{file}"))?;
        ensure(text.contains(wanted), text)?;
    }
    for (file, name) in [("frames.toml", "frames"), ("messages.toml", "Engine")] {
        let sources = guest.read(&format!("probe/{file}"))?.replace("/in/", "");
        ensure(sources.matches("[source.").count() == 1, &sources)?;
        let plan =
            system.folder.write(file, format!("{sources}[sink.out]\nfrom = '{name}'\nkind = 'discard'\n"))?;
        output(system.command(system.qsc).arg("check").arg(plan))?;
    }
    Ok(())
}
