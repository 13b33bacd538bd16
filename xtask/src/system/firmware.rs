//! Firmware on the emulated board: the example with its gateway, the bits of a replay on Linux, and each way to fail.

use std::path::Path;
use std::process::{Command, Output, Stdio};

use serde_json::Value;

use super::cortex::Cortex;
use super::footprint::within_estimates;
use super::{QUICK, System, all_hold};
use crate::checkout::{Result, Words, ensure, list, output};

const SINKS: [&str; 4] = ["signals", "statistics", "alarms", "control"];

/// Its function takes too long at 1 s, and has a fault at 2 s.
const FAULTY: &str = r#"
functions = "faulty.rs"
target = { platform = "cortex-m4f", clock = "25 MHz", memory = "8 KiB" }
source.a = { kind = "simulate", rate = "10 Hz", class = "event", columns.x = { type = "f64", signal = "misbehave(t)" } }
sink.out = { from = "a", kind = "serial", device = "uart0", baud = 9600, format = "csv" }
"#;

const MISBEHAVE: &str = "
use core::hint::black_box;

fn descend(depth: u32) -> u32 {
    if depth == 0 { 0 } else { black_box([depth; 64]).iter().sum::<u32>() ^ descend(black_box(depth - 1)) ^ black_box(1) }
}

pub fn misbehave(t: f64) -> f64 {
    if t == 1.0 {
        (0..2_000_000).for_each(|round| _ = black_box(round));
    }
    if t == 2.0 {
        FAULT;
    }
    t + f64::from(descend(0))
}
";

struct Bench<'a> {
    system: &'a System<'a>,
    tools: Cortex,
}

fn said(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// Rows of CSV without quotes, as JSON Lines with the same digits.
fn as_json(header: &str, rows: &str) -> String {
    let member = |(name, cell): (&str, &str)| match cell {
        "" => format!("\"{name}\":null"),
        "inf" => format!("\"{name}\":1e999"),
        _ if cell.starts_with(char::is_alphabetic) => format!("\"{name}\":\"{cell}\""),
        _ => format!("\"{name}\":{cell}"),
    };
    let object = |row: &str| Vec::from_iter(header.split(',').zip(row.split(',')).map(member)).join(",");
    rows.lines().map(|row| format!("{{{}}}\n", object(row))).collect()
}

/// The bytes that the sections of an ELF file take of flash, and of RAM with the stack.
fn footprint(firmware: &Path) -> Result<[u64; 2]> {
    let table = output(Command::new("size").arg(firmware))?;
    let sizes = table.lines().skip(1).flat_map(str::split_whitespace).take(3).map(str::parse);
    let [text, data, bss] = sizes.collect::<std::result::Result<Vec<u64>, _>>()?[..] else {
        return Err(table.into());
    };
    Ok([text + data, data + bss])
}

impl Bench<'_> {
    fn qsc(&self, verb: &str, plan: &Path) -> Result<Command> {
        let mut qsc = self.system.command(self.system.qsc);
        self.tools.lend(&mut qsc)?.arg(verb).arg(plan).stdin(Stdio::null());
        Ok(qsc)
    }

    fn replay(&self, plan: &Path, flags: &str) -> Result<String> {
        let mut qsc = self.system.command(self.system.qsc);
        output(qsc.arg("run").arg(plan).words("--out replay -- --replay").words(flags))
    }

    fn example(&self) -> Result<()> {
        let (system, plan) = (self.system, self.system.checkout.root.join("plans/sensor-node.toml"));
        let (firmware, sizes) = within_estimates(|verb| self.qsc(verb, &plan))?;
        let [flash, ram] = footprint(&firmware)?;
        let is_measured =
            sizes["flash_bytes"].as_u64().is_some_and(|bytes| (flash..flash + 64).contains(&bytes));
        ensure(is_measured, format!("`size` has {flash} bytes of flash, and qsc {sizes}"))?;
        ensure(
            flash <= 64 << 10 && (15 << 10..=16 << 10).contains(&ram),
            format!("it takes {flash} bytes of flash and {ram} of RAM"),
        )?;
        let lines =
            output(self.qsc("run", &plan)?.words("-- --duration 3s --fast --firmware").arg(&firmware))?;
        let replayed = self.replay(&plan, "--duration 3s --output results=-")?;
        ensure(
            replayed.split_once('\n').is_some_and(|(_, rows)| rows == lines),
            format!("the replay differs from\n{lines}"),
        )?;

        std::os::unix::fs::symlink(&system.plans, system.folder.join("qsc"))?;
        let mut xtask = Command::new(std::env::current_exe()?);
        xtask.words("build-plan plans/sensor-node.toml --run").current_dir(&system.checkout.root);
        let read = output(xtask.env("XDG_CACHE_HOME", &*system.folder).envs(QUICK))?;
        // The gateway adds the time of day, and a gap if the machine stalls.
        let values = |line: &str| {
            Vec::from_iter(
                line.split(',')
                    .map(|cell| cell.parse::<f32>().unwrap_or(f32::from(matches!(cell, "true" | "rough")))),
            )
        };
        let rows = read.lines().skip(1).filter(|row| !row.ends_with(','));
        let rows = Vec::from_iter(rows.filter_map(|row| Some(values(row.split_once(',')?.1))));
        ensure(
            rows == Vec::from_iter(lines.lines().map(values)),
            format!("the gateway has read\n{read}of\n{lines}"),
        )?;
        let mut alarm = Vec::from_iter(rows.iter().map(|row| row[3]));
        alarm.dedup();
        ensure(
            rows.len() == 30 && alarm == [0.0, 1.0, 0.0],
            format!("the alarm does not come and go in\n{read}"),
        )
    }

    fn equals_the_replay(&self) -> Result<()> {
        let (folder, plan) =
            (&self.system.folder, self.system.checkout.root.join("xtask/system/firmware.toml"));
        let flags = |side: &str| {
            SINKS.map(|sink| format!("--output {sink}={sink}.{side}")).join(" ") + " --duration 5s"
        };
        let run = self
            .qsc("run", &plan)?
            .words("-- --fast --report report.json")
            .words(&flags("board"))
            .output()?;
        ensure(run.status.success() && !said(&run).contains("warning"), said(&run))?;
        self.replay(&plan, &flags("linux"))?;
        let (report, mut all) = (folder.json("report.json")?, String::new());
        let (_, sizes) = within_estimates(|verb| self.qsc(verb, &plan))?;
        let deepest =
            ["nested_bytes", "start_bytes"].map(|key| sizes["stack"][key].as_u64()).into_iter().max();
        ensure(Some(report["stack_bytes"].as_u64()) <= deepest, format!("the stack has exceeded {sizes}"))?;
        for sink in SINKS {
            let (board, linux) =
                (folder.read(&format!("{sink}.board"))?, folder.read(&format!("{sink}.linux"))?);
            let (header, rows) = linux.split_once('\n').unwrap_or_default();
            let wanted = if board.starts_with('{') { as_json(header, rows) } else { rows.into() };
            ensure(
                board == wanted && rows.lines().count() > 10,
                format!("{sink}.board differs from {sink}.linux"),
            )?;
            let counted = list(&report["sinks"]).find(|each| each["name"] == sink).map(|each| &each["rows"]);
            ensure(
                counted == Some(&Value::from(rows.lines().count())),
                format!("the report miscounts `{sink}`"),
            )?;
            all += &board;
        }
        let cases = ["null", ",,", "1e999", "\"'=a,\"\"b\"\"\"", "ä", "fault", "true", "false"];
        ensure(cases.iter().all(|case| all.contains(case)), "the plan no longer has each kind of value")?;
        ensure(list(&report["tasks"]).count() > 2, "the plan no longer has several tasks")
    }

    fn tells_of_failures(&self) -> Result<()> {
        let (folder, plan) = (&self.system.folder, self.system.folder.write("faulty.toml", FAULTY)?);
        let check = |duration: &str, code: i32, message: &str| {
            let run = self.qsc("run", &plan)?.words("-- --fast --duration").arg(duration).output()?;
            let holds = run.status.code() == Some(code)
                && said(&run).contains(message)
                && run.stdout.starts_with(b"0,0.0\n0.1,0.1\n");
            ensure(
                holds,
                format!("no exit code {code} with `{message}`, but {}:\n{}", run.status, said(&run)),
            )
        };
        folder.write("faulty.rs", MISBEHAVE.replace("FAULT", "descend(black_box(1000))"))?;
        check("1s", 0, "nothing was lost or late")?;
        check("2s", 3, "sink `out` had a delay of")?;
        check("3s", 1, "the stack has overflowed")?;
        folder.write("faulty.rs", MISBEHAVE.replace("FAULT", "panic!()"))?;
        check("3s", 1, "panicked at src/user.rs:13")
    }

    /// It has more tasks than the board has priorities or interrupts, and outlasts the 172 s after which its counter wraps.
    fn releases_many_tasks_for_long(&self) -> Result<()> {
        let pair = |number: u64| {
            let source = "kind = 'simulate', rate = '1 Hz', class = 'event', columns.x = { type = 'bool', signal = 'true' }";
            let sink =
                format!("from = 's{number}', kind = 'discard', qos.max_delay = '{} ms'", 300 + 20 * number);
            format!("source.s{number} = {{ {source} }}\nsink.out{number} = {{ {sink} }}\n")
        };
        let head = "target = { platform = 'cortex-m4f', clock = '25 MHz' }\nschedule.fuse = false\n";
        let plan =
            self.system.folder.write("many.toml", head.to_owned() + &String::from_iter((0..17).map(pair)))?;
        output(self.qsc("run", &plan)?.words("-- --fast --duration 200s --report many.json"))?;
        let (report, admitted) =
            (self.system.folder.json("many.json")?, output(self.qsc("check", &plan)?.arg("--json"))?);
        let admitted: Value = serde_json::from_str(&admitted)?;
        ensure(
            list(&report["tasks"]).count() > 32 && list(&report["sinks"]).all(|sink| sink["rows"] == 200),
            report.to_string(),
        )?;
        for (task, planned) in list(&report["tasks"]).zip(list(&admitted["tasks"])) {
            let (turns, period) =
                (task["turns"].as_f64().unwrap_or(0.0), planned["period_s"].as_f64().unwrap_or(0.0));
            ensure(
                (199.0..=200.0 + 4.0 * period).contains(&(turns * period)),
                format!("{task} has a period of {period} s"),
            )?;
        }
        Ok(())
    }
}

pub fn runs_on_its_board(system: &System) -> Result<()> {
    let bench = Bench { system, tools: Cortex::fetch(&system.tools)? };
    all_hold([
        ("the example", bench.example()),
        ("the replay", bench.equals_the_replay()),
        ("failures", bench.tells_of_failures()),
        ("many tasks", bench.releases_many_tasks_for_long()),
    ])
}
