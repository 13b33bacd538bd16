//! The results, for programs.

use serde_json::{Map, Value, json};

use super::outcome::{Compared, Judged, Outcome};
use super::rows::{Cell, Row};

/// The version of this format.
const FORMAT: u64 = 1;

fn value(cell: &Cell) -> Value {
    match cell {
        Cell::Null => Value::Null,
        &Cell::Float(value) => value.into(),
        &Cell::Integer(value) => value.into(),
        &Cell::Bool(value) => value.into(),
        Cell::Text(text) => text[..].into(),
    }
}

fn result(input: &str, judged: &Judged) -> Value {
    let Judged { requirement, findings, .. } = judged;
    let violation = |Row { time, cells, .. }: &Row| {
        let (margin, cells) = cells.split_last().expect("a violation has a margin");
        let columns = requirement.violations.columns.iter().map(|column| column.name.clone());
        let values: Map<String, Value> = columns.zip(cells.iter().map(value)).collect();
        json!({ "time_s": time.0 as f64 / 1e9, "margin": value(margin), "values": values })
    };
    json!({
        "input": input,
        "require": requirement.name,
        "verdict": judged.verdict().name(),
        "triggers": findings.triggers,
        "margin": findings.margin,
        "margin_time_s": findings.margin_time_s,
        "spare_s": findings.spare_s,
        "undecided": findings.undecided,
        "first_undecided_s": findings.first_undecided_s,
        "violations": Vec::from_iter(judged.violations.iter().map(violation)),
    })
}

fn expected(input: &str, compared: &Compared) -> Value {
    let found = compared.differences.as_ref();
    json!({
        "input": input,
        "sink": compared.sink,
        "path": compared.path,
        "verdict": compared.verdict().name(),
        "renewed": found.is_none(),
        "differences": found.map_or(0, |found| found.count),
        "largest_difference": found.map(|found| found.largest),
        "first": found.map_or(&[][..], |found| &found.first),
    })
}

pub fn render(plan: &str, outcome: &Outcome) -> Value {
    let runs = || outcome.runs.iter();
    let results = runs().flat_map(|run| run.requirements.iter().map(|judged| result(&run.input, judged)));
    let files = runs().flat_map(|run| run.expected.iter().map(|compared| expected(&run.input, compared)));
    let message = |input: &str, message: &String| json!({ "input": input, "message": message });
    json!({
        "format": FORMAT,
        "plan": plan,
        "exit_code": outcome.exit_code(),
        "results": Vec::from_iter(results),
        "expected": Vec::from_iter(files),
        "untested": Vec::from_iter(outcome.untested()),
        "warnings": Vec::from_iter(runs().flat_map(|run| run.remarks.iter().map(|remark| message(&run.input, remark)))),
        "errors": Vec::from_iter(runs().filter_map(|run| Some(message(&run.input, run.error.as_ref()?)))),
    })
}
