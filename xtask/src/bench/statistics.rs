//! Moving medians and rainflow counting of noise, each beside the fastest of its peers in Python.

use super::{Bench, ROUNDS, compare, reported, rounds};
use crate::checkout::Result;
use crate::python::{self, BOTTLENECK, FATPACK, POLARS, RAINFLOW, SCIPY};

const SOURCE: &str = "source.input = { kind = 'simulate', rate = '100 kHz', class = 'continuous', \
                      columns.x = { type = 'f64', signal = 'random()' } }";
const SINK: &str = "sink.output = { from = 'job', kind = 'discard', qos.max_delay = '20 ms' }";

impl Bench<'_> {
    /// `job` is the argument of `statistics_peers.py` that stands for `operator`.
    fn beside_peers(&self, job: &str, operator: &str, peers: &[&str]) -> Result<()> {
        let python = python::with(&peers.join(" "), &self.folder)?;
        let plan = format!("{SOURCE}\nstream.job = {{ from = 'input', {operator} }}\n{SINK}");
        let (executable, mut name) = (self.build_text("statistics", &plan)?, String::new());
        let rounds = rounds(ROUNDS, || {
            let (ours, theirs);
            ours = self.seconds_per_tuple(&executable, "30s")?;
            (name, theirs) =
                reported(self.pinned(&python)?.arg(self.source("statistics_peers.py")).arg(job))?;
            Ok([ours, theirs])
        })?;
        compare(&name, "samples", 1.0, &rounds);
        Ok(())
    }

    pub(super) fn median(&self) -> Result<()> {
        ["9", "101", "1001"].into_iter().try_for_each(|length| {
            println!("  Of {length} values");
            let operator = format!("select.y = 'moving_median(x, {length})'");
            self.beside_peers(length, &operator, &[BOTTLENECK, POLARS, SCIPY])
        })
    }

    pub(super) fn rainflow(&self) -> Result<()> {
        self.beside_peers("rainflow", "rainflow.of = 'x'", &[FATPACK, RAINFLOW])
    }
}
