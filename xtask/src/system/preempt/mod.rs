//! Plans at the limit of admission, on PREEMPT_RT in a guest whose time is exact, with the profile that was taken there.

mod plans;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;

use super::vm::Vm;
use super::{System, seeds};
use crate::checkout::{Result, Words, ensure, list, output};
use plans::{Load, Query, Schedule};

/// Ordinary programs that compute, make system calls, fault in memory, and write files.
const LOAD: &str = "
(set +x; while :; do :; done) & load=$!
dd if=/dev/zero of=/dev/null bs=1 & load=\"$load $!\"
(set +x; while :; do dd if=/dev/zero of=/dev/null bs=16M count=1 status=none; done) & load=\"$load $!\"
(set +x; while :; do dd if=/dev/zero of=/tmp/load bs=4k count=256 status=none; rm /tmp/load; usleep 300; done) & load=\"$load $!\"
";
const CALIBRATE: &str = "$plan --require-realtime --calibrate >$plan";
/// A breach changes the exit code, and is in the report.
const RUN: &str = "$plan --require-realtime --duration 2s --report $plan || test -s $plan";

const LIGHT: Load = Load { hertz: 1000, patience: 1, is_understated: false };
/// It takes a little more than the CPU.
const UNDERSTATED: Load = Load { hertz: 1_300_000, patience: 1, is_understated: true };

/// An executable, by its name in the guest.
type Program = (&'static str, PathBuf);

/// Runs `command` for each of `programs` beside the load, and returns the file that it has written for each.
/// If it `repeats`, a second boot has to give the same bytes.
fn in_guest(system: &System, programs: &[Program], command: &str, repeats: bool) -> Result<Vec<String>> {
    let vm = Vm::new(system).repeatable().timeout(Duration::from_secs(600));
    let vm = programs.iter().fold(vm, |vm, (name, path)| vm.program(name, path));
    let names = Vec::from_iter(programs.iter().map(|&(name, _)| name));
    // `kill` fails if one of them has ended early.
    let script = format!("{LOAD}for plan in {}; do {command}; done\nkill $load", names.join(" "));
    let boot = || {
        let guest = vm.run(&script)?;
        names.iter().map(|name| guest.read(name)).collect::<Result<Vec<_>>>()
    };
    let files = boot()?;
    ensure(!repeats || boot()? == files, format!("two boots differ in what `{command}` gives"))?;
    Ok(files)
}

fn build(system: &System, plan: &Path, name: &'static str) -> Result<Program> {
    let copy = plan.with_file_name(name);
    fs::copy(system.build(plan)?, &copy)?;
    fs::copy(plan, copy.with_extension("toml"))?;
    Ok((name, copy))
}

/// Leaves at `path` a plan that is admitted with its profile, and that is not with 3 % more in `bulk` if its costs are true.
fn to_the_limit(
    system: &System,
    path: &Path,
    query: &Query,
    schedule: &Schedule,
    mut load: Load,
) -> Result<()> {
    let is_admitted = |load| -> Result<bool> {
        fs::write(path, query.plan(schedule, load))?;
        let check = system.command(system.qsc).args(["check", "--require-profile"]).arg(path).output()?;
        let said = String::from_utf8_lossy(&check.stderr);
        ensure(matches!(check.status.code(), Some(0 | 1)), &*said)?;
        // The guest throttles real-time threads, as Linux does by default.
        Ok(check.status.success() && !said.contains("Linux stops them"))
    };
    while !is_admitted(load)? {
        load.patience *= 2;
        ensure(load.patience <= 256, format!("{} is not admitted at any delay", path.display()))?;
    }
    // Its source alone takes more than the CPU at this rate.
    let mut rejected = 10_000_000;
    while !load.is_understated && 100 * rejected > 103 * load.hertz {
        let hertz = (load.hertz * rejected).isqrt();
        *if is_admitted(Load { hertz, ..load })? { &mut load.hertz } else { &mut rejected } = hertz;
    }
    Ok(fs::write(path, query.plan(schedule, load))?)
}

/// The worst of a run, each over its bound.
#[derive(Clone, Copy, Default)]
struct Ratios {
    delay: f64,
    response: f64,
    fill: f64,
}

impl Ratios {
    fn of(report: &Value) -> Result<Self> {
        fn worst<'a>(pairs: impl Iterator<Item = (&'a Value, &'a Value)>) -> Result<f64> {
            let ratios: Option<Vec<f64>> =
                pairs.map(|(seen, bound)| Some(seen.as_f64()? / bound.as_f64()?)).collect();
            Ok(ratios.and_then(|all| all.into_iter().reduce(f64::max)).ok_or("the report lacks a figure")?)
        }
        let (bounds, sinks) = (&report["bounds"], report["sinks"].as_object().into_iter().flatten());
        let tasks = list(&report["tasks"]).zip(list(&bounds["tasks"]));
        // The ring of an operator is that of its last step.
        let steps = list(&report["history"]["tasks"]).flat_map(|task| list(&task["steps"]));
        let fills = BTreeMap::from_iter(steps.map(|step| (step["name"].as_str(), &step["peak_fill"])));
        let fill = |ring: &Value| fills.get(&ring["from"].as_str()).copied().unwrap_or(&Value::Null);
        Ok(Self {
            delay: worst(sinks.map(|(_, sink)| (&sink["max_delay_s"], &sink["delay_bound_s"])))?,
            response: worst(tasks.map(|(task, bound)| (&task["max_response_s"], &bound["response_s"])))?,
            fill: worst(list(&bounds["buffers"]).map(|ring| (fill(ring), &ring["needed"])))?,
        })
    }

    fn max(self, other: Self) -> Self {
        let (delay, response) = (self.delay.max(other.delay), self.response.max(other.response));
        Self { delay, response, fill: self.fill.max(other.fill) }
    }

    fn text(self) -> String {
        format!(
            "delay {:.3}, response {:.3} and fill {:.3} of their bounds",
            self.delay, self.response, self.fill
        )
    }
}

/// Prints how a run went. Returns its ratios, and whether it has kept all promises.
fn judge(title: &str, report: &str) -> Result<(Ratios, bool)> {
    let report: Value = serde_json::from_str(report)?;
    let broken = &report["broken_assumptions"];
    ensure(
        report["realtime"] == true && list(broken).len() == 0 && report["stopped_by"] == "duration",
        format!("{title} did not run as the bounds assume: {broken} {}", report["errors"]),
    )?;
    let (ratios, breaches) = (Ratios::of(&report)?, list(&report["breaches"]).len());
    let (tasks, load) =
        (list(&report["tasks"]).len(), report["bounds"]["utilization"].as_f64().unwrap_or(0.0));
    println!("{title}: {tasks} tasks at {:.0} %, {breaches} breaches; {}", 100.0 * load, ratios.text());
    Ok((ratios, breaches == 0 && ratios.delay.max(ratios.response).max(ratios.fill) <= 1.0))
}

pub fn keeps_its_bounds(system: &System) -> Result<()> {
    let (seeds, mut worst, mut failures) = (seeds(0..2)?, Ratios::default(), Vec::new());
    for seed in seeds.clone() {
        // Once is enough to show that the guest repeats itself, and that a false cost is caught.
        let (mut rng, is_first) = (Rng::with_seed(seed), seed == seeds.start);
        let query = Query::random(&mut rng);
        let [fused, apart] = [true, false].map(|fuses| query.schedule(&mut rng, fuses));
        fs::create_dir(system.folder.join(seed.to_string()))?;
        let file = |name: &str, text: &str| system.folder.write(&format!("{seed}/{name}"), text);
        let plan = file("plan.toml", &query.plan(&fused, Load { patience: 256, ..LIGHT }))?;
        let measured = in_guest(system, &[build(system, &plan, "light")?], CALIBRATE, is_first)?;
        let measured = file("measured.toml", &measured[0])?;
        // Exact time needs no margin, and one would hide what a profile leaves out.
        output(
            system.command(system.qsc).words("profile --margin 1").arg(&plan).arg("--from").arg(measured),
        )?;

        let understated = ("understated", &fused, UNDERSTATED);
        let runs = [("fused", &fused, LIGHT), ("apart", &apart, LIGHT)];
        let programs =
            runs.into_iter().chain(is_first.then_some(understated)).map(|(name, schedule, load)| {
                to_the_limit(system, &plan, &query, schedule, load)?;
                build(system, &plan, name)
            });
        let programs = programs.collect::<Result<Vec<_>>>()?;
        for ((name, _), report) in programs.iter().zip(in_guest(system, &programs, RUN, is_first)?) {
            file(&format!("{name}.json"), &report)?;
            let title = format!("seed {seed}, {name}");
            let (ratios, holds) = judge(&format!("preempt: {title}"), &report)?;
            if *name == understated.0 {
                failures.extend(holds.then(|| format!("{title} was not caught")));
            } else {
                worst = worst.max(ratios);
                failures.extend((!holds).then(|| format!("{title} broke its bounds")));
            }
        }
    }
    println!("preempt: at worst, {}", worst.text());
    ensure(failures.is_empty(), failures.join("; "))
}
