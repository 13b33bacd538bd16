//! How long the tasks stand still while an executable hands over to itself.

use std::fs;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;

use super::{Bench, Spread};
use crate::checkout::{Result, output};

const ROUNDS: usize = 21;

impl Bench<'_> {
    /// Each millisecond of `window` is a pane with 24 bytes of sums.
    fn pauses(&self, window: &str) -> Result<()> {
        let plan = format!(
            "source.rig = {{ kind = 'simulate', rate = '10 kHz', class = 'event', columns.x = {{ type = 'f64', signal = 'random()' }} }}
             stream.level = {{ from = 'rig', window = '{window}', every = '1 ms', aggregate = {{ x = 'mean(x)', top = 'max(x)' }} }}
             sink.out = {{ from = 'level', kind = 'csv', path = '/dev/null', qos.max_delay = '20 ms' }}"
        );
        fs::write(self.folder.join("states.toml"), plan)?;
        let mut run = self.command(self.build(&self.folder.join("states.toml"))?);
        let mut run = run.args(["--report", "states.json"]).stderr(Stdio::null()).spawn()?;
        for signal in ["HUP"; ROUNDS].into_iter().chain(["TERM"]) {
            sleep(Duration::from_millis(250));
            output(Command::new("sh").args(["-c", &format!("kill -{signal} {}", run.id())]))?;
        }
        run.wait()?;
        let report: Value = serde_json::from_slice(&fs::read(self.folder.join("states.json"))?)?;
        let all =
            report["hand_overs"].as_array().filter(|all| !all.is_empty()).ok_or("nothing was handed over")?;
        let of = |key: &'static str| all.iter().filter_map(move |one| one[key].as_f64());
        let (size, rights) = (
            Spread::of(of("snapshot_bytes")).0[0] / 1024.0,
            if report["realtime"] == true { "with" } else { "without" },
        );
        println!(
            "  {size:>6.0} KiB: {} ms, {rights} real-time rights",
            Spread::of(of("pause_s").map(|pause| 1e3 * pause))
        );
        Ok(())
    }

    pub(super) fn hand_over(&self) -> Result<()> {
        ["10 ms", "30 s"].into_iter().try_for_each(|window| self.pauses(window))
    }
}
