//! Each file of `tests/diagnostics` is a plan with one mistake, and the message that it gets.
//! `QSTREAM_BLESS=1` writes the messages anew.

use std::fs;
use std::path::PathBuf;

use crate::harness::{Arguments, compile, entries, example, on_deep_stack, repository};

const DIVIDER: &str = "--- says ---\n";

pub fn cases() -> Vec<(PathBuf, String, String)> {
    let case = |path: PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        let (plan, message) = text.split_once(DIVIDER).unwrap();
        (path, plan.into(), message.into())
    };
    entries(&repository().join("tests/diagnostics")).into_iter().map(case).collect()
}

/// The outcome, and all that the compiler says.
pub fn said(plan: &str) -> (&'static str, String) {
    on_deep_stack(plan, || match compile(plan) {
        Err(invalid) => ("invalid", invalid.to_string()),
        Ok(compiled) => {
            assert!(!compiled.report().is_empty() && !compiled.json().is_empty());
            (if compiled.is_admitted() { "warning" } else { "rejected" }, compiled.messages())
        }
    })
}

#[test]
fn each_mistake_gets_its_line_and_a_fix() {
    let mut changed = Vec::new();
    for (path, plan, stored) in cases() {
        let (name, (outcome, message)) = (path.file_stem().unwrap().to_str().unwrap(), said(&plan));
        let wanted =
            ["warning", "rejected"].into_iter().find(|prefix| name.starts_with(prefix)).unwrap_or("invalid");
        assert_eq!(outcome, wanted, "{name}: {message}");
        assert!(message.contains("--> plan.toml:") && message.contains("= help: "), "{name}: {message}");
        if std::env::var_os("QSTREAM_BLESS").is_some() {
            fs::write(&path, format!("{plan}{DIVIDER}{}\n", message.trim_end())).unwrap();
        } else if message.trim_end() != stored.trim_end() {
            changed.push(format!("{name} now says\n{message}"));
        }
    }
    assert!(changed.is_empty(), "{}", changed.join("\n"));
}

#[test]
fn no_mangled_plan_causes_a_panic() {
    let examples = [
        "bearing",
        "casting-mould",
        "closed-loop",
        "fatigue-test",
        "flight-log",
        "gearbox",
        "motor-speed",
        "pantograph",
        "pump",
        "shaker",
        "watchdog",
    ]
    .map(|name| example(&format!("{name}.toml")));
    let small =
        cases().into_iter().filter(|case| case.0.to_str().unwrap().contains("rejected_")).map(|case| case.1);
    let plans: Vec<String> = examples.into_iter().chain(small).collect();
    let numbers = "0 1 3 0.000001 999999937 9223372036854775807 1e-9 1e18 -1 1.000000000000000001".words();
    let words = [
        "ns", "d", "GHz", "mHz", "per", "null", "event", "step", "outer", "(", "\"", "é", "\n", "time",
        "min", "*", "::i16",
    ];
    let mut rng = fastrand::Rng::with_seed(11);
    let mut outcomes = std::collections::BTreeMap::new();
    let rounds = std::env::var("QSTREAM_MANGLINGS").map_or(2000, |count| count.parse().unwrap());
    for _ in 0..rounds {
        let lines = plans[rng.usize(..plans.len())].lines().filter(|line| !line.starts_with('#'));
        let text = lines.collect::<Vec<_>>().join("\n");
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii() || *byte == b'_';
        let pieces = text.as_bytes().chunk_by(|a, b| is_word(a) && is_word(b));
        let mut pieces: Vec<&str> = pieces.map(|piece| str::from_utf8(piece).unwrap()).collect();
        for _ in 0..rng.usize(1..4) {
            let wants_number = rng.u8(..4) > 0;
            let fits = |at: &usize| pieces[*at].starts_with(|c: char| c.is_ascii_digit()) == wants_number;
            let Some(at) = std::iter::repeat_with(|| rng.usize(..pieces.len())).take(999).find(fits) else {
                continue;
            };
            let choices = if wants_number { &numbers[..] } else { &words };
            pieces[at] = choices[rng.usize(..choices.len())];
        }
        *outcomes.entry(said(&pieces.concat()).0).or_insert(0) += 1;
    }
    assert!(outcomes.len() == 3 && outcomes.values().all(|&count| count > 100), "{outcomes:?}");
}
