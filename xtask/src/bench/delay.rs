//! Live delay beside its bound, on an idle and on a loaded machine, with and without SCHED_FIFO.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use super::usage::under_load;
use super::{Bench, Spread, rounds, show};
use crate::checkout::{Result, Words, list, output};

const ROUNDS: usize = 3;
const DURATION: &str = "5s";

impl Bench<'_> {
    fn without_rights(&self, executable: &Path) -> Result<Command> {
        let mut command = self.command("prlimit");
        command.arg("--rtprio=0");
        if fs::metadata("/proc/self")?.uid() == 0 {
            command.words("setpriv --bounding-set=-sys_nice --inh-caps=-sys_nice");
        }
        command.arg(executable);
        Ok(command)
    }

    /// The worst delay and the bound in milliseconds, and the periods that missed it.
    fn live(&self, executable: &Path, realtime: bool) -> Result<[f64; 3]> {
        let mut command = if realtime { self.command(executable) } else { self.without_rights(executable)? };
        command.args(realtime.then_some("--require-realtime"));
        output(command.args(["--duration", DURATION, "--report", "live.json"]))?;
        let report = self.folder.json("live.json")?;
        let seconds = |key: &str| report["sinks"]["valve"][key].as_f64().ok_or("the report has no delay");
        let mut breaches = list(&report["breaches"]);
        let late = breaches.find(|breach| breach["kind"] == "delay_exceeded" && breach["at"] == "valve");
        let late = late.and_then(|breach| breach["count"].as_f64()).unwrap_or(0.0);
        Ok([1e3 * seconds("max_delay_s")?, 1e3 * seconds("delay_bound_s")?, late])
    }

    pub(super) fn delay(&self) -> Result<()> {
        let executable = self.build_example("pantograph")?;

        for (load, realtime) in [0, 4, 16].into_iter().flat_map(|load| [(load, true), (load, false)]) {
            let rounds = under_load(load, || rounds(ROUNDS, || self.live(&executable, realtime)))?;
            let (worst, bound) = (Spread::over(&rounds, |round| round[0]), rounds[0][1]);
            let late: f64 = rounds.iter().map(|round| round[2]).sum();
            let priority = if realtime { "SCHED_FIFO" } else { "ordinary" };
            let figures =
                format!("worst {worst:.1} ms of {bound:.1}; {late} periods late in {ROUNDS} × {DURATION}");
            show(&format!("{load} threads per CPU, {priority}"), figures);
        }
        Ok(())
    }
}
