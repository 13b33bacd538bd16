//! Holds what the board has measured against what `qsc check` has promised, and sums that up over plans.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde_json::Value;

use super::limit::{Admitted, figure};
use super::plans::Costs;
use crate::checkout::{Result, ensure, list};

pub struct Verdict {
    costs: Costs,
    families: Vec<&'static str>,
    /// Its tasks, their turns, and the rows of its sinks.
    counts: [f64; 3],
    reserved: f64,
    /// The share of the run in which a turn was under way.
    pub load: f64,
    /// The greatest share of its bound that a delay, a response, a ring and the stack have reached.
    pub delay: f64,
    pub response: f64,
    ring: f64,
    stack: f64,
    pub full_rings: f64,
    /// All that is wrong.
    pub breaches: Vec<String>,
}

impl Verdict {
    /// The sources ran for so many `seconds`.
    pub fn new(Admitted { plan, report, .. }: &Admitted, (board, seconds): &(Value, f64)) -> Result<Self> {
        let mut verdict = Self {
            costs: plan.costs,
            families: plan.families.clone(),
            counts: [0.0; 3],
            reserved: figure(report, "utilization")?,
            load: figure(board, "load")?,
            delay: 0.0,
            response: 0.0,
            ring: 0.0,
            stack: 0.0,
            full_rings: figure(&board["counts"], "full_rings")?,
            breaches: list(&board["breaches"]).map(Value::to_string).collect(),
        };
        let mut hold =
            |holds: bool, otherwise: String| verdict.breaches.extend((!holds).then_some(otherwise));
        let measured = |kind: &str, name: &str| {
            list(&board[kind]).find(|each| each["name"] == name).ok_or(format!("the board has no `{name}`"))
        };
        for sink in &plan.sinks {
            let (name, bound) = (&sink.name, figure(&report["sinks"][&sink.name], "delay_s")?);
            let [delay, rows] = ["worst_delay_s", "rows"].map(|key| figure(measured("sinks", name)?, key));
            let (delay, rows) = (delay?, rows?);
            hold(delay <= bound, format!("`{name}` has a delay of {delay} s, and a bound of {bound} s"));
            // A source may begin two periods late, and a look-ahead leaves the last tuples without a result.
            let is_whole =
                |hertz: f64| (hertz * (seconds - bound) - 3.0..=hertz * seconds + 1.0).contains(&rows);
            hold(sink.hertz.is_none_or(is_whole), format!("`{name}` has {rows} rows in {seconds} s"));
            (verdict.delay, verdict.counts[2]) = (verdict.delay.max(delay / bound), verdict.counts[2] + rows);
        }
        ensure(list(&board["tasks"]).len() == list(&report["tasks"]).len(), "the board has other tasks")?;
        for (task, planned) in list(&board["tasks"]).zip(list(&report["tasks"])) {
            let (name, turns) = (&task["name"], figure(task, "turns")?);
            let (response, bound) = (figure(task, "worst_response_s")?, figure(planned, "response_s")?);
            hold(
                response <= bound,
                format!("{name} has a response of {response} s, and a bound of {bound} s"),
            );
            hold(turns * figure(planned, "period_s")? >= *seconds, format!("{name} has only {turns} turns"));
            verdict.response = verdict.response.max(response / bound);
            verdict.counts[..2].iter_mut().zip([1.0, turns]).for_each(|(count, more)| *count += more);
        }
        for ring in list(&board["rings"]) {
            verdict.ring = verdict.ring.max(figure(ring, "peak")? / figure(ring, "capacity")?);
        }
        let [used, nested, start] = [
            figure(board, "stack_bytes"),
            figure(&report["stack"], "nested_bytes"),
            figure(&report["stack"], "start_bytes"),
        ];
        let (used, bound) = (used?, nested?.max(start?));
        hold(used <= bound, format!("the stack has taken {used} bytes, and has a bound of {bound}"));
        verdict.stack = used / bound;
        hold(verdict.counts[2] > 0.0, "no sink has a row".into());
        Ok(verdict)
    }

    fn shares(&self) -> [(&'static str, f64); 6] {
        [
            ("reserved load", self.reserved),
            ("real load", self.load),
            ("delay over bound", self.delay),
            ("response over bound", self.response),
            ("ring over size", self.ring),
            ("stack over bound", self.stack),
        ]
    }
}

impl Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let shares = self.shares().map(|(name, share)| format!("{name} {share:.4}"));
        write!(formatter, "{} tasks, costs {}; {}", self.counts[0], self.costs.name(), shares.join(", "))
    }
}

/// For each kind of costs, the least, the median and the greatest of each share. Then what the plans had.
pub fn summary(verdicts: &[Verdict]) -> String {
    if verdicts.is_empty() {
        return String::new();
    }
    let mut lines = Vec::new();
    for costs in Costs::ALL {
        let all =
            Vec::from_iter(verdicts.iter().filter(|verdict| verdict.costs == costs).map(Verdict::shares));
        let Some(first) = all.first() else { continue };
        lines.push(format!("{} plans with costs {}: least, median, greatest", all.len(), costs.name()));
        for (index, (name, _)) in first.iter().enumerate() {
            let mut shares = Vec::from_iter(all.iter().map(|shares| shares[index].1));
            shares.sort_by(f64::total_cmp);
            let [least, median, most] = [0, shares.len() / 2, shares.len() - 1].map(|rank| shares[rank]);
            lines.push(format!("  {name:20}{least:8.4}{median:8.4}{most:8.4}"));
        }
    }
    let mut families = BTreeMap::new();
    for family in verdicts.iter().flat_map(|verdict| &verdict.families) {
        let has = |verdict: &&Verdict| verdict.families.contains(family);
        families.entry(family).or_insert_with(|| format!("{family} {}", verdicts.iter().filter(has).count()));
    }
    let [tasks, turns, rows] = [0, 1, 2].map(|index| verdicts.iter().map(|it| it.counts[index]).sum::<f64>());
    let worst = verdicts.iter().map(|verdict| verdict.delay).fold(0.0, f64::max);
    lines.push(format!("plans with {}", Vec::from_iter(families.into_values()).join(", ")));
    lines.push(format!(
        "{tasks} tasks took {turns} turns and gave {rows} rows; the worst delay is {worst:.4} of its bound"
    ));
    lines.iter().map(|line| format!("schedules: {line}\n")).collect()
}
