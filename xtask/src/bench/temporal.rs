//! A requirement that looks back, beside the monitors of rtlola2rust and Reelay. All times are processor time.

use std::path::Path;

use super::csv::ROWS;
use super::{Bench, ROUNDS, compare, reported, rounds};
use crate::checkout::{Result, Words, ensure, output};
use crate::python;

/// Bash gives whole milliseconds, so a figure is the mean of several runs.
const TIMED: &str =
    r#"TIMEFORMAT='%3U %3S'; { time for _ in {1..8}; do "$@" &>/dev/null || exit; done; } 2>&1"#;

impl Bench<'_> {
    fn processor_seconds(&self, program: &Path, flags: &str) -> Result<f64> {
        let times = output(self.pinned("bash")?.args(["-c", TIMED, "-"]).arg(program).words(flags))?;
        times.split_whitespace().map(|seconds| Ok(seconds.replace(',', ".").parse::<f64>()? / 8.0)).sum()
    }

    pub(super) fn temporal(&self) -> Result<()> {
        self.write_rows()?;
        let (ours, rtlola) =
            (self.build(&self.source("response.toml"))?, self.build_rtlola("response", "fails")?);
        let python = python::with(python::REELAY, &self.folder)?;
        output(self.command(&ours).words("--replay --report response.json"))?;
        let violations =
            self.folder.json("response.json")?["requirements"]["follows"]["violations"].to_string();
        let agrees = |theirs: &str| {
            let is_same = theirs.trim() == violations && violations.len() > 2;
            ensure(is_same, format!("a peer finds {theirs} violations, and QStream {violations}"))
        };
        agrees(&output(&mut self.command(&rtlola))?)?;
        let rounds = rounds(ROUNDS, || {
            let (count, reelay) = reported(self.pinned(&python)?.arg(self.source("response.py")))?;
            agrees(&count)?;
            Ok([self.processor_seconds(&ours, "--replay")?, self.processor_seconds(&rtlola, "")?, reelay])
        })?;
        println!("  {violations} violations");
        for (peer, name) in [(1, "rtlola2rust 0.1"), (2, "Reelay 25, from Python")] {
            let pairs = Vec::from_iter(rounds.iter().map(|round| [round[0], round[peer]]));
            compare(name, "rows", ROWS.into(), &pairs);
        }
        Ok(())
    }
}
