//! CAN logs to CSV beside cantools, and the share of a core that a saturated bus takes.

use std::path::PathBuf;

use super::{Bench, best_of, compare, reported, rounds, show, timed};
use crate::answers::{Ties, agree};
use crate::checkout::{Result, output};
use crate::{python, system};

const FRAMES: f64 = 400_000.0;
const NAMES: [&str; 4] = ["M0", "M1", "M2", "M3"];

fn source(name: &str, rate: &str) -> String {
    format!(
        "[source.{name}]\nkind = 'can'\ninterface = 'can0'\ndbc = 'can.dbc'\nmessage = '{name}'\nclass = 'step'\nrate = '{rate}'\n"
    )
}

impl Bench<'_> {
    /// Returns the interpreter that has cantools.
    fn write_can_files(&self) -> Result<PathBuf> {
        let python = python::with(python::CANTOOLS, &self.folder)?;
        if !self.folder.join("can.done").exists() {
            output(self.command(&python).arg(self.source("can_logs.py")).arg("write"))?;
            self.folder.write("can.done", "")?;
        }
        Ok(python)
    }

    pub(super) fn can_logs(&self) -> Result<()> {
        let python = self.write_can_files()?;
        for names in [&NAMES[..1], &NAMES] {
            let sink = |name| {
                format!(
                    "[sink.{name}_file]\nfrom = '{name}'\nkind = 'csv'\npath = 'qstream-{name}.csv'\noverwrite = true\n"
                )
            };
            let plan: String = names.iter().map(|name| source(name, "1 kHz") + &sink(name)).collect();
            let executable = self.build_text("can", &plan)?;
            for log in ["can.log", "can.asc", "can.blf"] {
                let (inputs, mut version) =
                    (names.iter().map(|name| format!("--input={name}={log}")), String::new());
                let rounds = rounds(5, || {
                    let (ours, theirs);
                    ours = best_of(|| timed(self.pinned(&executable)?.arg("--replay").args(inputs.clone())))?;
                    (version, theirs) =
                        reported(self.pinned(&python)?.arg(self.source("can_logs.py")).arg(log).args(names))?;
                    Ok([ours, theirs])
                })?;
                for name in names {
                    let [ours, theirs] =
                        ["qstream", "cantools"].map(|who| self.folder.join(format!("{who}-{name}.csv")));
                    agree(&ours, &theirs, Ties::Ordered)?;
                }
                println!("  {log}, {} of its 4 messages", names.len());
                compare(&version, "frames", FRAMES, &rounds);
            }
        }
        Ok(())
    }

    pub(super) fn can_bus(&self) -> Result<()> {
        self.write_can_files()?;
        for (what, qos) in [("no delay asked for", ""), ("max_delay = \"5 ms\"", "qos.max_delay = '5 ms'\n")]
        {
            let query = |name: &&str| {
                source(name, "2250 Hz")
                    + &format!("burst = 50\n[stream.{name}_means]\nfrom = '{name}'\nwindow = '100 ms'\n")
                    + "aggregate = { speed = 'mean(Speed)', power = 'max(Speed * Torque)', boost = 'max(Boost)' }\n"
                    + &format!(
                        "[sink.{name}_file]\nfrom = '{name}_means'\nkind = 'csv'\npath = '{name}.csv'\n{qos}"
                    )
            };
            let executable = self.build_text("can-bus", &NAMES.iter().map(query).collect::<String>())?;
            let (frames, share) = system::can_load::measure(self.checkout, &self.qsc, &executable)?;
            show(
                what,
                format!("{:.2} % of 10⁹ instructions a second, at {frames:.0} frames/s", 100.0 * share),
            );
        }
        Ok(())
    }
}
