//! Builds the firmware of a plan, and runs it on the emulated board.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use super::limit::{Admitted, figure};
use super::operators::RULES;
use super::plans::{Plan, ROUND, functions};
use crate::checkout::{Folder, Result, Words, cargo, ensure, executable_of, list, output};
use crate::system::cortex::Cortex;
use crate::system::{System, renew};

const PLAN: &str = "schedule.toml";
const PROFILE: &str = "schedule.profile.toml";
const CRATE: &str = "generated/schedule";
/// What admission assumes, and what QEMU gives at the shift below. No shift gives the former.
const CYCLES_PER_INSTRUCTION: f64 = 2.0;
const EMULATED: f64 = 1.6;
const SHIFT: &str = "6";
/// What is left of a profile's margin at the pace of a run.
const MARGIN: f64 = 1.1;
/// A run lasts so many seconds of the board at least, and so many times its longest delay.
const DURATION: [f64; 2] = [6.0, 6.0];

/// What is made too small on purpose.
pub enum Fault<'a> {
    /// That of a source gets so many slots.
    Ring(&'a str, u64),
    /// Each round of `burn` takes so many instructions, which is more than the plan has declared.
    Cost(u32),
}

/// A folder for one plan.
pub struct Bench<'a> {
    system: &'a System<'a>,
    tools: &'a Cortex,
    /// Where Cargo works. It has the runtime already, so a build compiles only the plan.
    target: &'a Path,
    pub folder: Folder,
}

impl<'a> Bench<'a> {
    pub fn new(system: &'a System, tools: &'a Cortex, target: &'a Path, name: &str) -> Self {
        Self { system, tools, target, folder: Folder(system.folder.join(name)) }
    }

    /// Leaves only the files that each plan may name.
    pub fn clear(&self) -> Result<()> {
        renew(&self.folder)?;
        self.folder.write("rules.toml", RULES)?;
        self.folder.write("burn.rs", functions(ROUND)).map(drop)
    }

    /// Writes `plan` for a clock of so many `hertz`. The emulator counts the same cycles at any, so its profile gets that too.
    pub fn write(&self, plan: &Plan, hertz: u64) -> Result<()> {
        if self.folder.join(PROFILE).exists() {
            let clock = format!("clock = \"{hertz} Hz\"");
            let profile = self.folder.read(PROFILE)?;
            let lines = profile.lines().map(|line| if line.starts_with("clock = ") { &clock } else { line });
            self.folder.write(PROFILE, Vec::from_iter(lines).join("\n"))?;
        }
        self.folder.write(PLAN, plan.text(hertz, CYCLES_PER_INSTRUCTION)).map(drop)
    }

    /// Gives the plan that was written a profile.
    pub fn calibrate(&self) -> Result<()> {
        let margin = MARGIN * CYCLES_PER_INSTRUCTION / EMULATED;
        output(self.qsc("profile")?.words(&format!("--emulator --margin {margin:.3}"))).map(drop)
    }

    fn prepare(&self, mut command: Command) -> Result<Command> {
        self.tools.lend(&mut command)?.env("CARGO_TARGET_DIR", self.target).current_dir(&self.folder);
        Ok(command)
    }

    pub fn qsc(&self, verb: &str) -> Result<Command> {
        let mut qsc = self.prepare(Command::new(self.system.qsc))?;
        qsc.args([verb, PLAN]);
        Ok(qsc)
    }

    /// Changes the number between `before` and `after` in a file of the crate. Returns whether it has one.
    fn change(&self, file: &str, [before, after]: [&str; 2], to: impl Fn(u64) -> u64) -> Result<bool> {
        let path = format!("{CRATE}/src/{file}");
        let text = self.folder.read(&path)?;
        let Some((head, rest)) = text.split_once(before) else { return Ok(false) };
        let (between, tail) = rest.split_once(after).ok_or(format!("{file} has no `{after}`"))?;
        let number = to(between.replace('_', "").parse()?);
        self.folder.write(&path, format!("{head}{before}{number}{after}{tail}")).map(|_| true)
    }

    /// Has the board's timers count more slowly than the processor's clock, so that an instruction takes just the
    /// time that admission assumes.
    fn slow_down(&self) -> Result<()> {
        let slower = |cycles: u64| (cycles as f64 * EMULATED / CYCLES_PER_INSTRUCTION).round() as u64;
        let has_uart = self.folder.read(PLAN)?.contains("uart");
        let has_clock = self.change("main.rs", ["Clock::new(", ")"], slower)?;
        let has_tick = self.change("main.rs", ["start(&FIRMWARE, Some(", ")"], slower)?;
        ensure(has_clock && has_tick == has_uart, "main.rs no longer spells its clock and its tick as it did")
    }

    fn spoil(&self, fault: &Fault) -> Result<()> {
        match *fault {
            Fault::Cost(instructions) => {
                self.folder.write(&format!("{CRATE}/src/user.rs"), functions(instructions)).map(drop)
            }
            Fault::Ring(source, slots) => {
                let (upper, path) = (source.to_uppercase(), format!("{CRATE}/src/memory.rs"));
                let (start, text) = (format!("static {upper}_RING: Ring<"), self.folder.read(&path)?);
                let row = text.split_once(&start).and_then(|(_, rest)| rest.split_once(' '));
                let before = format!("{start}{} ", row.ok_or(format!("memory.rs has no `{start}`"))?.0);
                self.change("memory.rs", [&before, ","], |_| slots).map(drop)
            }
        }
    }

    fn build(&self, fault: Option<&Fault>) -> Result<PathBuf> {
        output(self.qsc("generate")?.arg("--no-offers"))?;
        self.slow_down()?;
        fault.map_or(Ok(()), |fault| self.spoil(fault))?;
        executable_of(
            self.prepare(cargo())?.words("build --release --quiet").current_dir(self.folder.join(CRATE)),
        )
    }

    /// Returns the board's report, and the seconds for which the sources ran.
    pub fn run(&self, admitted: &Admitted, fault: Option<&Fault>) -> Result<(Value, f64)> {
        let report = &admitted.report;
        let assumed = figure(&report["processor"], "cycles_per_instruction")?;
        ensure(
            assumed == CYCLES_PER_INSTRUCTION,
            format!("admission assumes {assumed} cycles an instruction"),
        )?;
        self.write(&admitted.plan, admitted.hertz)?;
        let delays =
            admitted.plan.sinks.iter().filter_map(|sink| report["sinks"][&sink.name]["delay_s"].as_f64());
        let periods = list(&report["tasks"]).filter_map(|task| task["period_s"].as_f64());
        let seconds = (DURATION[1] * delays.chain(periods).fold(0.0, f64::max)).max(DURATION[0]).ceil();
        let firmware = self.build(fault)?;
        let mut qsc = self.qsc("run")?;
        qsc.words(&format!(
            "--no-offers -- --fast --duration {seconds}s --icount-shift {SHIFT} --report board.json"
        ));
        let run = qsc.arg("--firmware").arg(firmware).stdin(Stdio::null()).stdout(Stdio::null()).output()?;
        ensure(matches!(run.status.code(), Some(0 | 3)), String::from_utf8_lossy(&run.stderr))?;
        let board = self.folder.json("board.json")?;
        ensure(board["cycles_per_instruction"] == EMULATED, "the emulator runs at another pace")?;
        Ok((board, seconds))
    }
}
