//! The verdicts of the requirements, in the summary and in the report.

use std::fmt::Write;

use qsc_core::ops::Findings;
use qsc_core::{Span, Time};
use qsc_formats::json::Json;

use crate::console::Count;
use crate::plan::{Requirement, Verdicts};

fn verdict(findings: &Findings) -> &'static str {
    match (findings.violations.0, findings.undecided.0, findings.triggers) {
        (1.., ..) => "fail",
        (_, 1.., _) => "undecided",
        (.., 0) => "untriggered",
        _ => "pass",
    }
}

fn instant(json: &mut Json, key: &str, time: Time, is_there: bool) {
    if is_there { json.key(key).seconds(Span(time.0)) } else { json.key(key).number(f64::NAN) }
}

impl Requirement {
    /// How much later its slowest answer could have come, if all came in time.
    fn time_to_spare(&self, findings: &Findings) -> Option<Span> {
        let is_met = findings.violations.0 == 0 && findings.triggers > findings.undecided.0;
        (is_met && self.within > Span::ZERO).then(|| Span(self.within.0 - findings.slowest.0))
    }
}

impl<const N: usize> Verdicts for [Requirement; N] {
    fn summarise(&self, text: &mut String) {
        for (requirement, findings) in
            self.iter().map(|requirement| (requirement, requirement.tally.findings()))
        {
            let _ = write!(text, "  require {}: {}", requirement.name, verdict(&findings));
            let (violations, undecided) = (findings.violations, findings.undecided);
            for ((count, first), noun) in [(violations, "violation"), (undecided, "open answer")] {
                if count > 0 {
                    let _ = write!(
                        text,
                        "; {}, the first at {}",
                        Count(count, noun),
                        requirement.epoch.spell(first.0)
                    );
                }
            }
            if findings.margin.0.is_finite() {
                let mut digits = zmij::Buffer::new();
                let _ = write!(text, "; margin {}", digits.format(findings.margin.0 as f32));
            }
            text.push('\n');
        }
    }

    fn write(&self, json: &mut Json) {
        for requirement in self {
            let findings = requirement.tally.findings();
            let Findings { triggers, violations, undecided, margin, .. } = findings;
            json.key(requirement.name).object(|json| {
                json.key("verdict").text(verdict(&findings));
                json.key("triggers").count(triggers);
                json.key("violations").count(violations.0);
                instant(json, "first_violation_s", violations.1, violations.0 > 0);
                json.key("undecided").count(undecided.0);
                instant(json, "first_undecided_s", undecided.1, undecided.0 > 0);
                json.key("margin").number(if margin.0.is_finite() { margin.0 } else { f64::NAN });
                instant(json, "margin_time_s", margin.1, margin.0.is_finite());
                let spare = requirement.time_to_spare(&findings);
                instant(json, "spare_s", Time(spare.unwrap_or_default().0), spare.is_some());
            });
        }
    }
}
