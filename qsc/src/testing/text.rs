//! The results, for a terminal.

use std::fmt::Write;

use super::outcome::{Case, Outcome, Run};
use crate::diagnostic::printable;
use crate::run_report::Verdict;

pub fn of_run(run: &Run) -> String {
    let (mut text, cases) = (format!("{}\n", printable(&run.input)), Vec::from_iter(run.cases()));
    let width = cases.iter().map(|case| case.name.chars().count()).max().unwrap_or(0);
    for Case { name, verdict, summary, details, .. } in cases {
        let word = if verdict == Verdict::Fail { "FAIL" } else { verdict.name() };
        let _ = writeln!(text, "  {word:11}  {name:width$}  {summary}");
        details.iter().for_each(|line| _ = writeln!(text, "{:17}{line}", ""));
    }
    let error = run.error.iter().map(|error| format!("error: {error}"));
    run.remarks.iter().cloned().chain(error).for_each(|line| _ = writeln!(text, "  {}", printable(&line)));
    text
}

pub fn untested(name: &str) -> String {
    format!("no log triggers `{}`, so nothing shows that it is met", printable(name))
}

pub fn render(outcome: &Outcome) -> String {
    let untested = outcome.untested().map(|name| untested(name) + "\n");
    outcome
        .runs
        .iter()
        .map(of_run)
        .chain(["\n".into()])
        .chain(untested)
        .chain([outcome.summary() + "\n"])
        .collect()
}
