//! From the report of a run to a profile under which it would have had no breach (chapter 9).
//! docs/operation/adaptation.md has the rules.

mod evidence;
#[cfg(test)]
mod experiment;
mod jitter;
mod pace;
mod predict;
mod run;
mod show;
mod sources;
#[cfg(test)]
mod stored;
mod timing;
mod tuning;
mod volume;

pub use pace::Pace;
pub use run::Run;

use crate::admit::Options;
use crate::analysis::{Analysis, analyse};
use crate::overrides::{self, Knob, Overrides};
use crate::profile::{self, Entry, Figure, Profile, rewrite};
use crate::run_report::Breach;
use crate::sort::Sort;
use crate::units::{Span, to_f64};
use crate::{Compilation, Invalid, Text, compile};
use evidence::{Evidence, Finding, Need, in_force};
use tuning::{Proposal, Tuner};

/// An allowance becomes `factor` times what it was, or `margin` times what was seen if that is more.
#[derive(Clone, Copy)]
struct Growth {
    factor: f64,
    margin: f64,
}

/// The second is for a plan that has no room for the first.
const GROWTHS: [Growth; 2] = [Growth { factor: 2.0, margin: 1.5 }, Growth { factor: 1.25, margin: 1.0 }];

pub struct Adaptation {
    /// The plan under the new profile, admitted or not.
    pub compilation: Compilation,
    pub profile: Text,
    pub changes: Vec<Change>,
    /// The bounds that could be tighter. They are among the changes if that was asked for.
    pub proposals: Vec<Proposal>,
    /// The breaches that no figure mends, and what else the user should know.
    pub notes: Vec<String>,
}

impl Adaptation {
    /// Whether the executable of `run` has all of its figures already.
    pub fn is_in_force(&self, run: &Run) -> bool {
        self.compilation.analysis.overrides.entries().map(Entry::json).eq(run.adapted.iter().map(Entry::json))
    }

    /// Whether it changes a bound, an order or a cache.
    pub fn tunes(&self) -> bool {
        self.changes.iter().any(|change| change.entry.figure.is_tuning())
    }
}

#[derive(Clone)]
pub struct Change {
    entry: Entry,
    from: String,
}

pub enum Refusal {
    Invalid(Invalid),
    /// Why the report is of no use.
    Report(String),
}

impl From<Invalid> for Refusal {
    fn from(invalid: Invalid) -> Self {
        Self::Invalid(invalid)
    }
}

/// Ω of equation 9.1, for so many adaptations in so many seconds.
pub fn robustness(adaptations: u64, seconds: f64) -> f64 {
    if adaptations == 0 { 1.0 } else { 1.0 / (adaptations as f64 / seconds + 1.0) }
}

fn examine(evidence: &Evidence) -> Vec<Finding> {
    let mut findings = sources::examine(evidence);
    findings.extend(volume::examine(evidence, !findings.is_empty() || timing::was_late(evidence)));
    findings.extend(timing::examine(evidence));
    findings
}

fn notes(evidence: &Evidence, findings: &[Finding]) -> Vec<String> {
    let nodes = &evidence.analysis.query.nodes;
    let note = |breach: &Breach| {
        let is_its_cause = |knob: &Knob| {
            (knob.entry.figure.breach(), &nodes[knob.node].name) == (&breach.kind, &breach.at)
                && knob.is_tight()
        };
        let advice = match breach.kind.as_str() {
            _ if evidence.analysis.overrides.tuned.iter().any(is_its_cause) => return None,
            "lag_exceeded" | "idle_exceeded" => {
                "its input is denser than declared; raise `burst` or `rate` of its source"
            }
            "late_tuple" => "only a longer `disorder` in the plan mends that, since it changes results",
            "queue_full" => "only a faster file, or a longer `queue` in the plan, mends that",
            "groups_exceeded" => {
                "only a larger `max_groups` in the plan mends that; a hand-over keeps its state"
            }
            "per_key_exceeded" => {
                "only a larger `max_per_key` in the plan mends that; a hand-over keeps its state"
            }
            "reversals_exceeded" => {
                "only a larger `max_open` in the plan mends that; a hand-over keeps its state"
            }
            "punctuation_broken" | "key_reused" => {
                "only the source, or its `punctuation` in the plan, mends that"
            }
            "device_overrun" => "if it recurs, give the source a longer `buffer` in the plan",
            "socket_overrun" => "if it recurs, give the source a longer `queue` in the plan",
            _ if findings.is_empty() => "nothing in the report shows a figure of the plan to be the cause",
            _ => return None,
        };
        Some(format!("{} at `{}`: {advice}", breach.kind.replace('_', " "), breach.at))
    };
    let mut notes: Vec<String> = evidence.run.breaches().filter_map(note).collect();
    if evidence.run.histories.iter().all(|task| task.windows.is_empty()) {
        notes.push("the report has no history; run for longer, and without --no-monitor".into());
    }
    if !evidence.is_current() && evidence.run.breaches().next().is_some() {
        notes
            .push("the plan has other bounds than that run had, so only what the run measured counts".into());
    }
    let is_a_source = |finding: &Finding| finding.owner.is_some_and(|id| nodes[id].inputs.is_empty());
    if findings.iter().any(|finding| finding.figure.is_volume() && is_a_source(finding)) {
        notes.push("a source that keeps another rate leaves any band in the end; mend its `rate`, or use data_rate = \"max\"".into());
    }
    let has_derived_rate = evidence.analysis.plan.sources.iter().any(|source| source.rate.is_none());
    if has_derived_rate && findings.iter().any(|finding| finding.figure == Figure::Output) {
        notes.push("a rate that comes from `min_rate` stays; to derive it anew, put the `output` in the plan and restart".into());
    }
    notes
}

/// `declared` is the plan without any adapted figure, and `now` with those of its profile.
fn change(
    finding: &Finding,
    growth: Growth,
    evidence: &Evidence,
    declared: &Analysis,
    now: &Analysis,
) -> Option<Change> {
    let (owner, figure) = (finding.owner, finding.figure);
    let before = in_force(now, owner, figure);
    let value = match finding.need {
        Need::Exactly(value) => Some(value).filter(|&value| to_f64(value) != before)?,
        Need::Beyond(seen) => {
            let grown = (growth.factor * evidence.assumed(owner, figure)).max(growth.margin * seen);
            // Zero would never grow.
            Some(figure.round_up(grown.max(1e-3))).filter(|&value| to_f64(value) > before)?
        }
    };
    let from = match (figure, owner) {
        (Figure::Output, Some(id)) => figure.spell(overrides::output(&now.query, &now.query.nodes[id])),
        (Figure::Slower | Figure::Backlog | Figure::WakeupLatency, _) => Span::of_nanos(before).to_string(),
        _ => figure.spell(figure.round_up(before)),
    };
    let blank = overrides::blank(&declared.plan, &declared.query, &declared.circuit, owner, figure);
    Some(Change { entry: Entry { value, why: finding.why.clone(), ..blank }, from })
}

/// The entries that still apply, with `changes` made.
fn entries(now: &Overrides, changes: &[Change]) -> Vec<Entry> {
    let changed = changes.iter().map(|change| &change.entry);
    let mut entries: Vec<Entry> = changed.chain(now.entries()).chain(&now.dormant).cloned().collect();
    entries.order_by_key(|entry| (entry.at.clone(), entry.figure, entry.input.clone()));
    entries.dedup_by_key(|entry| entry.name());
    entries.retain(|entry| entry.figure != Figure::Cache || entry.value > 0.into());
    // A volume that has shifted back needs none.
    entries.retain(|entry| entry.figure != Figure::Output || entry.replaces != Some(entry.spelled()));
    entries
}

/// Negotiates `plan` anew. A plan without a profile has `Profile::EMPTY`. Only if it `tightens`
/// can a result change.
pub fn adapt(
    plan: &Text,
    profile: &Text,
    options: Options,
    run: &Run,
    tightens: bool,
) -> Result<Adaptation, Refusal> {
    let now = compile(plan.clone(), Some(profile.clone()), options)?;
    if run.query != now.analysis.query_key() {
        return Err(Refusal::Report(format!(
            "it is from another plan, or from before {} was edited; build this one and run it again",
            plan.path
        )));
    }
    let invalid = |file: &Text, error| Invalid { file: file.clone(), errors: vec![error] };
    let measured = profile::parse(&profile.text).map_err(|error| invalid(profile, error))?;
    let with = |adapted: &[Entry]| {
        let profile = Profile { adapted: adapted.into(), ..measured.clone() };
        analyse(now.analysis.plan.clone(), Some(&profile), options).map_err(|error| invalid(plan, error))
    };
    let (declared, ran) = (with(&[])?, with(&run.adapted)?);
    let evidence =
        Evidence::new(run, &ran).ok_or(Refusal::Report("its history lacks operators of the plan".into()))?;
    let findings = examine(&evidence);
    let analysed = |adapted: &[Entry]| with(adapted).ok();
    let tuner = Tuner::new(run, [&declared, &ran, &now.analysis], &analysed);
    let attempt = |growth| {
        let change = |finding| change(finding, growth, &evidence, &declared, &now.analysis);
        let mut changes: Vec<Change> = findings.iter().filter_map(change).collect();
        let proposals = tuner.tune(&mut changes, tightens);
        let entries = entries(&now.analysis.overrides, &changes);
        let text = if changes.is_empty() { profile.text.clone() } else { rewrite(&profile.text, &entries) };
        let profile = Text::new(&profile.path, &text);
        let compilation = compile(plan.clone(), Some(profile.clone()), options)?;
        assert_eq!(compilation.analysis.query_key(), run.query, "no adapted figure changes the query");
        Ok(Adaptation { compilation, profile, changes, proposals, notes: notes(&evidence, &findings) })
    };
    match attempt(GROWTHS[0]) {
        Ok(ample) if ample.compilation.is_admitted() => Ok(ample),
        _ => attempt(GROWTHS[1]),
    }
}
