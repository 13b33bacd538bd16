//! The estimates for a Cortex-M4F beside the emulator's exact counts of instructions.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::cortex::{Cortex, TARGET};
use super::{QUICK, System, all_hold, seeds};
use crate::checkout::{Result, Words, cargo, ensure, executable_of, list, output};

/// If no turn with a tuple comes to this share of its estimate, that is of no use, or the input misses its work.
const LEAST_SHARE: f64 = 0.1;

/// For an instruction, under `qsc profile --emulator`.
const EMULATED_CYCLES: f64 = 1.6;

struct Bench<'a> {
    system: &'a System<'a>,
    cortex: Cortex,
    /// Of the plans and the programs.
    sources: PathBuf,
}

/// A turn of some steps.
#[derive(Clone, Copy, Default)]
struct Turn {
    instructions: u64,
    estimate: u64,
    /// The most that any of its steps has read, and written.
    tuples: [u64; 2],
}

impl Turn {
    fn share(&self) -> f64 {
        self.instructions as f64 / self.estimate.max(1) as f64
    }

    /// With what `counter.rs` has printed for a `step` of the report.
    fn add(&mut self, step: &Value, [instructions, taken, written]: [u64; 3]) {
        let [per_turn, per_input, per_output] = ["per_turn", "per_input", "per_output"]
            .map(|key| step["instructions"][key].as_u64().unwrap_or(0));
        self.instructions += instructions;
        self.estimate += per_turn + per_input * taken + per_output * written;
        self.tuples = [self.tuples[0].max(taken), self.tuples[1].max(written)];
    }
}

/// The steps in the order in which they run, in chains. A chain may run as one loop, whose time goes to its first step.
fn chains(report: &Value) -> Vec<Vec<&Value>> {
    let mut steps = Vec::from_iter(list(&report["steps"]).enumerate());
    let readers = |id: usize| {
        list(&report["steps"]).flat_map(|step| list(&step["inputs"])).filter(|from| **from == id).count()
    };
    steps.sort_by_key(|(_, step)| step["task"].as_u64());
    let goes_on = |&(id, step): &(usize, &Value), (_, next): &(usize, &Value)| {
        let are_inner = step["inputs"] != json!([]) && next["section"] != "sink";
        are_inner && step["task"] == next["task"] && next["inputs"] == json!([id]) && readers(id) == 1
    };
    steps.chunk_by(goes_on).map(|chain| chain.iter().map(|&(_, step)| step).collect()).collect()
}

/// For each chain, the turn that came closest to its estimate: of those with no tuple, with a few, and with many.
fn closest_turns(chains: &[Vec<&Value>], printed: &str) -> Result<Vec<[Turn; 3]>> {
    let mut closest = vec![[Turn::default(); 3]; chains.len()];
    for line in printed.lines() {
        let numbers =
            line.split_whitespace().map(str::parse).collect::<std::result::Result<Vec<u64>, _>>()?;
        ensure(numbers.len() == 3 * chains.iter().flatten().count(), format!("it printed {line}"))?;
        let mut numbers = numbers.as_chunks().0.iter();
        for (chain, closest) in chains.iter().zip(&mut closest) {
            let mut turn = Turn::default();
            chain.iter().zip(&mut numbers).for_each(|(step, &numbers)| turn.add(step, numbers));
            let size = [0, 3].into_iter().filter(|&few| turn.tuples.iter().any(|&count| count > few)).count();
            if turn.share() > closest[size].share() {
                closest[size] = turn;
            }
        }
    }
    Ok(closest)
}

pub fn bound_each_turn(system: &System) -> Result<()> {
    let sources = system.checkout.root.join("xtask/system/instructions");
    let bench = Bench { system, cortex: Cortex::fetch(&system.tools)?, sources };
    fs::copy(bench.sources.join("rules.toml"), system.folder.join("rules.toml"))?;
    // Without fusion, tuples go from ring to ring.
    let plans = [("functions", true), ("operators", true), ("slow", true), ("operators", false)];
    let plans = &plans[..if std::env::var_os("QSTREAM_SEEDS").is_some() { 4 } else { 2 }];
    let checks = plans.iter().map(|&(name, fuses)| (name, bench.holds(name, fuses)));
    all_hold(checks.chain([("calibration", bench.measures_itself())]))
}

impl Bench<'_> {
    fn read(&self, name: &str) -> Result<String> {
        Ok(fs::read_to_string(self.sources.join(name))?)
    }

    /// Writes the plan `name`, with the common sources and a sink for each stream that nothing reads. Returns its path.
    fn plan(&self, name: &str, fuses: bool) -> Result<PathBuf> {
        let (own, schedule) = (self.read(&format!("{name}.toml"))?, "[schedule]\nmicroperiods = 16");
        let mut text = format!("{}\n{own}\n{schedule}\nfuse = {fuses}\n", self.read("sources.toml")?);
        for stream in own.parse::<toml::Table>()?["stream"].as_table().into_iter().flat_map(|all| all.keys())
        {
            // No clock is fast enough for all of them, and a declared cost changes no count of instructions.
            text = text
                .replace(&format!("\n{stream} = {{"), &format!("\n{stream} = {{ cost.per_tuple = '1 ns',"));
            if !own.contains(&format!("from = \"{stream}\"")) {
                writeln!(text, "[sink.to_{stream}]\nfrom = '{stream}'\nkind = 'discard'")?;
            }
        }
        // Under one name, all plans share a build of the runtime.
        self.system.folder.write("counted.toml", text)
    }

    /// Builds `counter.rs` with the crate of `counted.toml`, and returns what it prints in the emulator.
    fn count(&self) -> Result<String> {
        let folder = &self.system.folder;
        for name in ["counter.rs", "board.rs", "values.rs"] {
            folder.write(name, self.read(name)?)?;
        }
        let manifest = "package = { name = 'counter', edition = '2024' }
            bin = [{ name = 'counter', path = 'counter.rs' }]
            dependencies.plan = { package = 'counted', path = 'generated/counted' }
            dependencies.qsc-bare.path = 'generated/counted/runtime/bare'
            dependencies.qsc-core.path = 'generated/counted/runtime/core'
            profile.release = { codegen-units = 1, lto = true, panic = 'abort' }
            workspace.exclude = ['generated']";
        folder.write("Cargo.toml", manifest)?;
        let mut build = cargo();
        build.words("build --quiet --release --target").arg(TARGET);
        build.arg("--target-dir").arg(self.system.checkout.target.join("tmp/instructions"));
        build.env(
            "CARGO_ENCODED_RUSTFLAGS",
            format!("-Clink-arg=-T{}", self.sources.join("memory.x").display()),
        );
        let program = executable_of(self.cortex.lend(build.current_dir(folder))?)?;
        let mut qemu = Command::new("timeout");
        qemu.words("900 qemu-system-arm -M mps2-an386 -icount shift=7 -display none -chardev stdio,id=host");
        qemu.words("-semihosting-config enable=on,chardev=host -kernel").arg(program);
        output(self.cortex.lend(&mut qemu)?)
    }

    /// No turn of any chain of steps takes more than its estimate, and some turn comes near that.
    fn holds(&self, name: &str, fuses: bool) -> Result<()> {
        let (plan, qsc) = (self.plan(name, fuses)?, || self.system.command(self.system.qsc));
        let report: Value = serde_json::from_str(&output(qsc().words("check --json").arg(&plan))?)?;
        output(qsc().words("generate --library").arg(&plan))?;
        self.system.folder.write("tasks.rs", tasks(&report)?)?;
        let (printed, mut table, mut faults) = (self.count()?, String::new(), Vec::new());
        let chains = chains(&report);
        for (chain, turns) in chains.iter().zip(closest_turns(&chains, &printed)?) {
            let (last, share) = (chain[chain.len() - 1], turns.iter().map(Turn::share).fold(0.0, f64::max));
            let name = ["name", "part"].map(|key| last[key].as_str().unwrap_or_default()).join(" ");
            write!(table, "{name:20} {share:.2}")?;
            for Turn { instructions, estimate, tuples: [taken, written] } in turns {
                write!(table, " | {instructions:7} of {estimate:7} for {taken:2} in, {written:2} out")?;
            }
            table.push('\n');
            let is_idle = turns[1].share().max(turns[2].share()) < LEAST_SHARE && last["section"] != "sink";
            if share > 1.0 || is_idle {
                faults.push(format!("`{name}` took {share:.2} of its estimate"));
            }
        }
        let stem = format!("{name}{}", if fuses { "" } else { "-apart" });
        self.system.folder.write(&format!("{stem}.txt"), table)?;
        self.system.folder.write(&format!("{stem}-turns.txt"), printed)?;
        ensure(faults.is_empty(), faults.join("\n"))
    }

    /// A plan that its estimates reject is admitted with the profile that it measures on the emulated board.
    fn measures_itself(&self) -> Result<()> {
        let (plan, folder) = (self.read("measured.toml")?, &self.system.folder);
        let qsc = |words: &str| {
            let mut qsc = self.system.command(self.system.qsc);
            QUICK.iter().for_each(|(name, _)| _ = qsc.env_remove(name));
            output(self.cortex.lend(qsc.words(words))?)
        };
        let check = || -> Result<Value> {
            let checked =
                self.system.command(self.system.qsc).words("check --json measured.toml").output()?;
            Ok(serde_json::from_slice(&checked.stdout)?)
        };
        folder.write("measured.toml", plan)?;
        let estimated = check()?;
        ensure(estimated["admitted"] == false, "its estimates admit the plan")?;
        let archive = fs::read(folder.join(qsc("profile measured.toml")?.trim_end()))?;
        let has = |name: &str| archive.windows(name.len()).any(|bytes| bytes == name.as_bytes());
        ensure(has("measured_calibrate") && !has("measured_start"), "C is not given just the calibration")?;
        ensure(!folder.join("measured.profile.toml").exists(), "this machine was measured")?;
        qsc("profile measured.toml --emulator --margin 1")?;
        let printed = folder.read("measured.profile.toml")?;
        let measured = check()?;
        ensure(measured["costs"] == json!(["profile"]), format!("its costs are from {}", measured["costs"]))?;
        ensure(measured["processor"]["notes"].to_string().contains("emulator"), "it passes for a board's")?;
        let profile = printed.parse::<toml::Table>()?;
        let mut steps = Vec::from_iter(list(&estimated["steps"]));
        steps.sort_by_key(|step| step["task"].as_u64());
        ensure(profile["step"].as_array().map(Vec::len) == Some(steps.len()), "the profile lacks a step")?;
        for (step, cycles) in steps.into_iter().zip(profile["step"].as_array().into_iter().flatten()) {
            let [read, written] = ["per_input", "per_output"].map(|key| {
                let cycles = cycles.get(format!("{key}_cycles")).and_then(toml::Value::as_integer);
                Some(cycles? as f64 / EMULATED_CYCLES / step["instructions"][key].as_f64()?)
            });
            let is_near = read.or(written).is_some_and(|share| (0.1..=1.0).contains(&share));
            ensure(is_near, format!("{} has {cycles:?}, against {}", step["name"], step["instructions"]))?;
        }
        Ok(())
    }
}

/// What `counter.rs` has to know of the plan that has this `report`.
fn tasks(report: &Value) -> Result<String> {
    let field = |task: &Value| {
        format!("&mut plan.tasks.{}", task["name"].as_str().unwrap_or_default().replace('.', "_"))
    };
    let (fields, seeds) = (Vec::from_iter(list(&report["tasks"]).map(field)), seeds(0..1)?);
    let (count, fields) = (fields.len(), fields.join(", "));
    Ok(format!(
        "const SEEDS: core::ops::Range<u64> = {seeds:?};
         fn tasks(plan: &mut plan::Plan) -> [&mut Task; {count}] {{ [{fields}] }}\n"
    ))
}
