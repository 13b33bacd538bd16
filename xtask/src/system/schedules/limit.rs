//! Brings a random plan to the slowest clock at which it is admitted.

use std::process::Stdio;

use fastrand::Rng;
use serde_json::{Value, json};

use super::bench::Bench;
use super::plans::{Costs, Plan};
use crate::checkout::{Result, ensure, list};

/// The range of the firmware's clock, in kilohertz.
const CLOCKS: [u64; 2] = [100, 1_000_000];
/// A plan's clock is at most this factor above one at which it is rejected.
const NEARNESS: f64 = 1.01;
const DRAWS: usize = 30;

pub struct Admitted {
    pub plan: Plan,
    pub hertz: u64,
    /// What `qsc check` says of it.
    pub report: Value,
}

/// A figure that a report has to have.
pub fn figure(object: &Value, key: &str) -> Result<f64> {
    Ok(object[key].as_f64().ok_or_else(|| format!("there is no `{key}` in {object}"))?)
}

/// Whether there are three tasks at least, and not all have one period.
fn has_several_periods(report: &Value) -> bool {
    let periods = Vec::from_iter(list(&report["tasks"]).map(|task| &task["period_s"]));
    periods.len() >= 3 && periods.iter().any(|period| *period != periods[0])
}

impl Bench<'_> {
    /// `None` if it is rejected.
    fn check(&self, plan: &Plan, kilohertz: u64) -> Result<Option<Value>> {
        self.write(plan, 1000 * kilohertz)?;
        let said = self.qsc("check")?.args(["--json", "--no-offers"]).stdin(Stdio::null()).output()?;
        let report: Value = serde_json::from_slice(&said.stdout)
            .map_err(|_| format!("qsc has failed: {}", String::from_utf8_lossy(&said.stderr)))?;
        let is_too_slow_for_a_uart = report["reasons"].to_string().contains("a UART cannot make");
        ensure(
            report["invalid"] != true || is_too_slow_for_a_uart,
            format!("the plan is invalid: {}", report["reasons"]),
        )?;
        Ok((report["admitted"] == true).then_some(report))
    }

    /// Gives each sink its `max_delay`, and searches. `None` if no clock is fast enough, or it lacks several periods.
    fn slowest(&self, mut plan: Plan) -> Result<Option<Admitted>> {
        let ([mut rejected, mut admitted], is_fixed) = (CLOCKS, plan.has_fixed_periods());
        let Some(relaxed) = self.check(&plan, admitted)? else { return Ok(None) };
        for sink in &mut plan.sinks {
            let given = &relaxed["sinks"][&sink.name];
            let (delay, part) = (figure(given, "delay_s")?, |key| figure(&given["delay_parts"], key));
            let waits = delay - part("batching_s")? - part("bursts_s")? - part("response_s")?;
            sink.max_delay = Some(sink.patience + if is_fixed { 3.0 * delay } else { 1.03 * waits });
        }
        let Some(mut report) = self.check(&plan, admitted)?.filter(has_several_periods) else {
            return Ok(None);
        };
        if plan.costs == Costs::Measured {
            self.calibrate()?;
            report = self.check(&plan, admitted)?.ok_or("its profile has it rejected")?;
            ensure(report["costs"] == json!(["profile"]), format!("its costs are from {}", report["costs"]))?;
        }
        while admitted as f64 > NEARNESS * rejected as f64 {
            // Few plans are admitted below the clock of a full load.
            let (middle, full) =
                ((admitted * rejected).isqrt(), admitted as f64 * figure(&report, "utilization")?.min(0.995));
            let next = middle.max(full as u64).max(rejected + 1);
            match self.check(&plan, next)? {
                Some(better) => (admitted, report) = (next, better),
                None => rejected = next,
            }
        }
        Ok(has_several_periods(&report).then_some(Admitted { plan, hertz: 1000 * admitted, report }))
    }

    /// The first plan of a `seed` that can be admitted and has several periods. No run has a say in that.
    pub fn draw(&self, seed: u64, costs: Costs) -> Result<Admitted> {
        let mut rng = Rng::with_seed(seed);
        for _ in 0..DRAWS {
            self.clear()?;
            if let Some(found) = self.slowest(Plan::random(&mut rng, costs))? {
                return Ok(found);
            }
        }
        Err(format!("none of {DRAWS} plans is admitted with several periods").into())
    }
}
