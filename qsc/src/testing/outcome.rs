//! What the runs of `qsc test` come to.

use qsc_core::Time;

use super::compare::Differences;
use super::rows::{Cell, Row};
use super::signals::Excerpt;
use super::suite::{Requirement, Suite};
use crate::diagnostic::{counted, printable};
use crate::run_report::{Findings, Verdict};
use crate::units::{Span, significant};

/// That of one log.
pub struct Run<'a> {
    /// The log as the command names it, or else the plan.
    pub input: String,
    pub seconds: f64,
    pub requirements: Vec<Judged<'a>>,
    pub expected: Vec<Compared<'a>>,
    /// The executable's warnings, and the tuples that it has lost.
    pub remarks: Vec<String>,
    /// Why it has no results.
    pub error: Option<String>,
}

pub struct Judged<'a> {
    pub requirement: &'a Requirement,
    pub findings: Findings,
    /// Whether the run has lost tuples, which might have been violations.
    pub is_incomplete: bool,
    pub violations: Vec<Row>,
    /// Around the first of those, if a page is wanted.
    pub excerpts: Vec<Excerpt>,
}

pub struct Compared<'a> {
    pub sink: &'a str,
    pub path: String,
    /// `None` if the file has been renewed.
    pub differences: Option<Differences>,
    pub is_incomplete: bool,
}

/// A result of either kind, in words.
pub struct Case<'a> {
    pub name: String,
    pub verdict: Verdict,
    pub summary: String,
    /// A line for each of the first failures.
    pub details: Vec<String>,
    pub judged: Option<&'a Judged<'a>>,
}

/// So many violations of one requirement in one log are spelled out and drawn.
pub const SHOWN: usize = 20;
const INCOMPLETE: &str = "the run has lost tuples";

/// Seconds since 1970 have no digits left for nanoseconds.
pub fn instant(seconds: f64) -> Time {
    Time(if seconds.abs() < 1e6 {
        (seconds * 1e9).round() as i64
    } else {
        (seconds * 1e6).round() as i64 * 1000
    })
}

fn and_more(mut lines: Vec<String>, all: u64) -> Vec<String> {
    let more = all.saturating_sub(lines.len() as u64);
    lines.extend((more > 0).then(|| format!("and {more} more")));
    lines
}

impl Judged<'_> {
    pub fn verdict(&self) -> Verdict {
        if self.is_incomplete { self.findings.verdict.max(Verdict::Undecided) } else { self.findings.verdict }
    }

    pub fn spell(&self, time: Time) -> String {
        self.requirement.violations.spell(time)
    }

    /// Its values, and its margin if it has one.
    pub fn describe(&self, violation: &Row) -> String {
        let (columns, last) = (&self.requirement.violations.columns, violation.cells.len() - 1);
        let values = columns.iter().zip(&violation.cells[..last]).map(|(column, cell)| {
            let unit = column.unit.as_ref().map_or(String::new(), |unit| format!(" {unit}"));
            let value = match *cell {
                Cell::Float(value) if (1e-3..1e9).contains(&value.abs()) => significant(value, 7),
                _ => cell.to_string(),
            };
            format!("{} = {value}{}", printable(&column.name), printable(&unit))
        });
        let margin = violation.cells[last].number();
        let parts =
            Vec::from_iter(values.chain(margin.map(|margin| format!("margin {}", significant(margin, 4)))));
        format!(
            "at {}{}{}",
            self.spell(violation.time),
            if parts.is_empty() { "" } else { ": " },
            parts.join(", ")
        )
    }

    fn summary(&self) -> String {
        let (findings, at) = (&self.findings, |seconds: f64| self.spell(instant(seconds)));
        let sentence = printable(&self.requirement.sentence);
        let open = findings.first_undecided_s.map(|first| {
            let more = if findings.undecided > 1 {
                format!(" and {} later", findings.undecided - 1)
            } else {
                String::new()
            };
            format!("no verdict at {}{more}, since the log ends there, or has a gap or NULL", at(first))
        });
        let margin = findings
            .margin
            .zip(findings.margin_time_s)
            .map(|(margin, time)| format!("margin {} at {}", significant(margin, 4), at(time)));
        let spare =
            findings.spare_s.map(|spare| format!("{} to spare", Span::of_nanos((spare * 1e9).round())));
        let parts = match self.verdict() {
            Verdict::Fail => {
                vec![Some(format!("{} of: {sentence}", counted(findings.violations, "violation"))), open]
            }
            Verdict::Undecided => vec![open, self.is_incomplete.then(|| INCOMPLETE.into())],
            Verdict::Untriggered => vec![Some("nothing in the log triggers it".into())],
            Verdict::Pass => vec![
                Some(counted(
                    findings.triggers,
                    if self.requirement.has_trigger { "trigger" } else { "tuple" },
                )),
                margin,
                spare,
            ],
        };
        Vec::from_iter(parts.into_iter().flatten()).join("; ")
    }
}

impl Compared<'_> {
    pub fn verdict(&self) -> Verdict {
        match &self.differences {
            Some(Differences { count: 1.., .. }) => Verdict::Fail,
            _ if self.is_incomplete => Verdict::Undecided,
            _ => Verdict::Pass,
        }
    }

    fn summary(&self) -> String {
        let path = printable(&self.path);
        let summary = match self.differences {
            None => format!("{path} is renewed"),
            Some(Differences { count: 0, rows, largest: 0.0, .. }) => {
                format!("{} as in {path}", counted(rows, "row"))
            }
            Some(Differences { count: 0, rows, largest, .. }) => {
                format!("{} as in {path}, within {}", counted(rows, "row"), significant(largest, 3))
            }
            Some(Differences { count, .. }) => {
                format!("{} from {path}; --renew takes them as right", counted(count, "difference"))
            }
        };
        if self.is_incomplete { format!("{summary}; {INCOMPLETE}") } else { summary }
    }
}

impl Run<'_> {
    pub fn cases(&self) -> impl Iterator<Item = Case<'_>> {
        let requirements = self.requirements.iter().map(|judged| {
            let lines =
                judged.violations.iter().take(SHOWN).map(|violation| judged.describe(violation)).collect();
            let (name, details) =
                (printable(&judged.requirement.name).into(), and_more(lines, judged.findings.violations));
            Case { name, verdict: judged.verdict(), summary: judged.summary(), details, judged: Some(judged) }
        });
        requirements.chain(self.expected.iter().map(|compared| {
            let details =
                compared.differences.as_ref().map(|found| and_more(found.first.clone(), found.count));
            let name = format!("sink.{}", printable(compared.sink));
            Case {
                name,
                verdict: compared.verdict(),
                summary: compared.summary(),
                details: details.unwrap_or_default(),
                judged: None,
            }
        }))
    }
}

pub struct Outcome<'a> {
    pub suite: &'a Suite,
    pub runs: Vec<Run<'a>>,
}

impl Outcome<'_> {
    /// The requirements that no log has triggered, though one could be read.
    pub fn untested(&self) -> impl Iterator<Item = &str> {
        let is_untested = |&(number, _): &(usize, &Requirement)| {
            let mut results = self.runs.iter().filter_map(|run| run.requirements.get(number)).peekable();
            results.peek().is_some() && results.all(|judged| judged.verdict() == Verdict::Untriggered)
        };
        self.suite
            .requirements
            .iter()
            .enumerate()
            .filter(is_untested)
            .map(|(_, requirement)| &requirement.name[..])
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        let of_run = |run: &Run| {
            let verdicts = run
                .requirements
                .iter()
                .map(Judged::verdict)
                .chain(run.expected.iter().map(Compared::verdict));
            verdicts.filter(|other| *other == verdict).count()
        };
        self.runs.iter().map(of_run).sum()
    }

    pub fn errors(&self) -> usize {
        self.runs.iter().filter(|run| run.error.is_some()).count()
    }

    pub fn exit_code(&self) -> u8 {
        if self.errors() > 0 {
            2
        } else if self.count(Verdict::Fail) > 0 {
            1
        } else if self.count(Verdict::Undecided) > 0 || self.untested().next().is_some() {
            3
        } else {
            0
        }
    }

    /// "4 runs: 3 pass, 1 fail"
    pub fn summary(&self) -> String {
        let counts = Verdict::ALL
            .map(|verdict| (self.count(verdict), verdict.name()))
            .into_iter()
            .chain([(self.errors(), "with an error")]);
        let counts = counts.filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}"));
        format!("{}: {}", counted(self.runs.len(), "run"), Vec::from_iter(counts).join(", "))
    }
}
