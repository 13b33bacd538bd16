//! Random requirements, their violations and their verdicts.

use serde_json::{Value as Json, json};

use super::formula::{Formula, Generator};
use super::meaning::Truth;
use super::trace::Trace;
use crate::table::{Nanos, Row, SECOND, Value};

pub struct Requirement {
    /// `None` under `always`.
    whenever: Option<Formula>,
    then: Formula,
    /// In seconds.
    within: i64,
    hold: i64,
}

fn seconds(time: Nanos) -> f64 {
    time as f64 / SECOND as f64
}

impl Requirement {
    pub fn always(generator: &mut Generator, depth: u32) -> Self {
        Self { whenever: None, then: generator.formula(depth), within: 0, hold: 0 }
    }

    pub fn triggered(generator: &mut Generator) -> Self {
        let [whenever, then] = [(); 2].map(|()| {
            let depth = generator.pick(&[0, 0, 1]);
            generator.formula(depth)
        });
        let [within, hold] =
            [&[0, 1, 1, 2], &[0, 0, 1, 1]].map(|times| generator.pick(times) * generator.seconds());
        Self { whenever: Some(whenever), then, within, hold }
    }

    pub fn toml(&self) -> String {
        let Self { whenever, then, within, hold } = self;
        whenever.as_ref().map_or(format!("always = \"{then}\"\n"), |whenever| {
            format!(
                "whenever = \"{whenever}\"\nthen = \"{then}\"\nwithin = '{within} s'\nhold = '{hold} s'\n"
            )
        })
    }

    /// The margin of each violation, and what the report has to say.
    pub fn judge(&self, trace: &Trace) -> (Vec<Row>, Json) {
        let over = |name, formula: &Formula, seconds| match seconds {
            0 => formula.clone(),
            _ => Formula::Temporal(name, vec![formula.clone()], Some(seconds)),
        };
        let answer = over("throughout", &self.then, self.hold);
        let (answers, required) =
            (trace.values(&answer), trace.values(&over("eventually", &answer, self.within)));
        let calls = self.whenever.as_ref().map(|whenever| trace.values(whenever));
        let (mut is_on, mut judged, mut violations, mut slowest) = (false, Vec::new(), Vec::new(), 0);
        for (now, instant) in trace.seen() {
            let (truth, was_on) = (required[now].unwrap(), is_on);
            let call = calls
                .as_ref()
                .map_or(truth.holds().map(|is_met| !is_met), |calls| calls[now].unwrap().holds());
            is_on = instant.row.is_tuple() && call.unwrap_or(was_on);
            if calls.is_none() || is_on && !was_on {
                judged.push((instant.time, truth));
            }
            match truth {
                Truth::False(margin) if is_on && !was_on => {
                    let margin = if margin.is_finite() { Value::Float(margin) } else { Value::Null };
                    violations.push(Row::tuple(instant.time, vec![margin]));
                }
                Truth::True(_) if is_on && !was_on => {
                    let answered = (now..).find(|&at| answers[at].and_then(Truth::holds) == Some(true));
                    slowest = slowest.max(trace.instants[answered.unwrap()].time - instant.time);
                }
                _ => {}
            }
        }
        let (open, decided): (Vec<(Nanos, Truth)>, Vec<_>) =
            judged.iter().copied().partition(|(_, truth)| truth.holds().is_none());
        let lowest = decided.iter().min_by(|(_, a), (_, b)| a.partial_cmp(b).unwrap());
        let lowest = lowest.and_then(|(time, truth)| Some((*time, truth.known()?.1)));
        let lowest = lowest.filter(|(_, margin)| margin.is_finite());
        let verdicts = [
            ("fail", !violations.is_empty()),
            ("undecided", !open.is_empty()),
            ("untriggered", judged.is_empty()),
        ];
        let has_spare = self.within > 0 && violations.is_empty() && !decided.is_empty();
        let mut report = json!({
            "verdict": verdicts.iter().find(|(_, applies)| *applies).map_or("pass", |(word, _)| word),
            "violations": violations.len(),
            "first_undecided_s": open.first().map(|(time, _)| seconds(*time)),
            "margin": lowest.map(|(_, margin)| margin),
            "margin_time_s": lowest.map(|(time, _)| seconds(time)),
            "spare_s": has_spare.then(|| seconds(self.within * SECOND - slowest)),
        });
        if calls.is_some() {
            (report["triggers"], report["undecided"]) = (judged.len().into(), open.len().into());
        }
        (violations, report)
    }
}
