//! The results of `qsc test`, as a page and as JUnit XML.

use serde_json::{Value, json};

use super::figures::{Badge, Level, Tile, name};
use super::templates::{self, Page};
use super::traces;
use crate::run_report::Verdict;
use crate::testing::outcome::{Case, Outcome, Run};
use crate::testing::text::untested;

fn level(verdict: Verdict) -> Level {
    match verdict {
        Verdict::Pass => Level::Good,
        Verdict::Untriggered => Level::Plain,
        Verdict::Undecided => Level::Near,
        Verdict::Fail => Level::Bad,
    }
}

fn view(run: &Run) -> Value {
    let case = |Case { name, verdict, summary, details, judged }: Case| {
        let pictures = Vec::from_iter(judged.iter().flat_map(|judged| traces::pictures(judged)));
        json!({
            "name": name,
            "verdict": Badge { text: verdict.name(), level: level(verdict) },
            "summary": summary,
            "details": details.get(judged.map_or(0, |judged| judged.violations.len().min(pictures.len()))..),
            "pictures": pictures,
        })
    };
    json!({
        "input": name(&run.input),
        "cases": Vec::from_iter(run.cases().map(case)),
        "remarks": Vec::from_iter(run.remarks.iter().map(|remark| name(remark))),
        "error": run.error.as_deref().map(name),
    })
}

/// The logs that need a look come first.
pub fn page(plan: &str, outcome: &Outcome) -> String {
    let tile = |(verdict, title, remark): (Verdict, &'static str, &str)| {
        let count = outcome.count(verdict);
        Tile::new(title, count, remark.into(), if count > 0 { level(verdict) } else { Level::Plain })
    };
    let tiles = [
        (Verdict::Pass, "Pass", "met throughout a log"),
        (Verdict::Fail, "Fail", "with a violation or a difference"),
        (Verdict::Undecided, "Undecided", "an answer was due in a gap, or at the end"),
        (Verdict::Untriggered, "Untriggered", "a log never asked for it"),
    ];
    let (text, level) = match outcome.exit_code() {
        0 => ("Passed", Level::Good),
        1 => ("Failed", Level::Bad),
        2 => ("Error", Level::Bad),
        _ => ("Undecided", Level::Near),
    };
    let is_well =
        |run: &&Run| run.error.is_none() && run.cases().all(|case| case.verdict < Verdict::Undecided);
    let (well, others): (Vec<&Run>, Vec<&Run>) = outcome.runs.iter().partition(is_well);
    let requirements = outcome
        .suite
        .requirements
        .iter()
        .map(|each| json!({ "name": name(&each.name), "sentence": name(&each.sentence) }));
    let values = json!({
        "name": name(plan),
        "verdict": Badge { text, level },
        "summary": outcome.summary(),
        "tiles": tiles.map(tile),
        "untested": Vec::from_iter(outcome.untested().map(untested)),
        "requirements": Vec::from_iter(requirements),
        "runs": Vec::from_iter(others.into_iter().chain(well).map(view)),
    });
    templates::page(Page::Verdicts, values)
}

/// A case of a suite. `element` tells that it has not passed.
fn junit_case(name: &str, element: Option<&str>, message: &str, details: &[String]) -> Value {
    // XML has no way to spell these two.
    let valid = |text: &str| text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    json!({ "name": valid(name), "element": element, "message": valid(message), "details": valid(&details.join("\n")) })
}

fn junit_suite(title: &str, seconds: f64, cases: Vec<Value>, remarks: &[String]) -> Value {
    let count = |element: &str| cases.iter().filter(|case| case["element"] == element).count();
    json!({
        "name": name(title),
        "seconds": format!("{seconds:.3}"),
        "tests": cases.len(),
        "failures": count("failure"),
        "errors": count("error"),
        "skipped": count("skipped"),
        "remarks": Vec::from_iter(remarks.iter().map(|remark| name(remark))).join("\n"),
        "cases": cases,
    })
}

/// A suite for each log. What makes the exit code 2 or 3 is an error there, so that a CI service shows it.
pub fn junit(plan: &str, outcome: &Outcome) -> String {
    let of_run = |run: &Run| {
        let cases = run.cases().map(|case| {
            let element = match case.verdict {
                Verdict::Pass => None,
                Verdict::Untriggered => Some("skipped"),
                Verdict::Undecided => Some("error"),
                Verdict::Fail => Some("failure"),
            };
            junit_case(&case.name, element, &case.summary, &case.details)
        });
        let error = run.error.iter().map(|error| junit_case("run", Some("error"), &name(error), &[]));
        junit_suite(&run.input, run.seconds, cases.chain(error).collect(), &run.remarks)
    };
    let untested = Vec::from_iter(
        outcome.untested().map(|each| junit_case(&name(each), Some("error"), &untested(each), &[])),
    );
    let untested = (!untested.is_empty()).then(|| junit_suite("all logs", 0.0, untested, &[]));
    let suites = Vec::from_iter(outcome.runs.iter().map(of_run).chain(untested));
    templates::fragment("junit", &json!({ "name": name(plan), "suites": suites }))
}
