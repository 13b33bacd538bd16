//! Whether the machine is well: its alarms, its states and its requirements, in words.

use serde_json::{Value, json};

use super::figures::{Level, clock, count, name, number};
use crate::diagnostic::counted;
use crate::run_report::{Findings, Run, Verdict};
use crate::scope::{Role, Scope, Stream, What};

/// The most keys that the card of an alarm names.
const NAMED: usize = 12;

struct Card {
    kind: &'static str,
    name: String,
    word: String,
    detail: String,
    level: Level,
}

fn since(at: f64, now: f64) -> String {
    format!("for {}, since {}", clock((now - at).max(0.0)), clock(at.max(0.0)))
}

fn alarm(stream: &Stream, now: f64) -> (String, String, Level) {
    let changed = stream.changes.back().map(|change| change.at);
    if stream.last.is_none() {
        let why =
            if stream.about.keys.is_empty() { "it has had no tuple yet" } else { "no key has been seen yet" };
        return ("Waiting".into(), why.into(), Level::Plain);
    } else if stream.about.keys.is_empty() {
        return match stream.alarms.values().next() {
            Some(&at) => ("On".into(), since(at, now), Level::Bad),
            None => {
                ("Off".into(), since(changed.unwrap_or_else(|| stream.history.row(0)[0]), now), Level::Good)
            }
        };
    }
    let mut detail = Vec::from_iter(stream.alarms.keys().take(NAMED).map(|key| name(key)));
    detail.extend((stream.alarms.len() > NAMED).then(|| format!("and {} more", stream.alarms.len() - NAMED)));
    let doubt = stream
        .missed
        .back()
        .map(|[_, until]| format!("a key that last changed before {} may be missing", clock(*until)));
    detail.extend(doubt);
    match stream.alarms.len() {
        0 if stream.missed.is_empty() => ("Off".into(), "for every key".into(), Level::Good),
        0 => ("Off".into(), detail.join(" · "), Level::Plain),
        keys => (format!("On for {}", counted(keys, "key")), detail.join(" · "), Level::Bad),
    }
}

fn machine(stream: &Stream, column: usize, now: f64) -> (String, String, Level) {
    let first = stream.changes.back().filter(|change| matches!(change.what, What::State { from: None, .. }));
    let is_in_gap = stream.latest(None).is_some_and(|row| row[column] == qsc_formats::Datum::Null);
    match stream.state() {
        None if !stream.about.columns[column].is_computed => {
            ("Unknown".into(), "no sink needs its state".into(), Level::Plain)
        }
        None => ("Waiting".into(), "it has had no tuple yet".into(), Level::Plain),
        Some((state, _)) if is_in_gap => (name(state), "when its input last had a value".into(), Level::Near),
        Some((state, at)) if first.is_some() && !stream.missed.is_empty() => {
            (name(state), format!("for at least {}", clock((now - at).max(0.0))), Level::Plain)
        }
        Some((state, at)) => (name(state), since(at, now), Level::Plain),
    }
}

fn requirement(findings: &Findings) -> (String, String, Level) {
    let (word, level) = match findings.verdict {
        Verdict::Pass => ("Met", Level::Good),
        Verdict::Untriggered => ("Not triggered", Level::Plain),
        Verdict::Undecided => ("Undecided", Level::Near),
        Verdict::Fail => ("Violated", Level::Bad),
    };
    let counts =
        [(findings.violations, "violated"), (findings.undecided, "undecided"), (findings.triggers, "judged")];
    let counts = counts
        .into_iter()
        .filter(|(times, _)| *times > 0)
        .map(|(times, what)| format!("{} × {what}", count(times)));
    let margin = findings.margin.map(|margin| format!("lowest margin {}", number(margin)));
    (word.into(), Vec::from_iter(counts.chain(margin)).join(" · "), level)
}

fn cards(run: &Run, scope: &Scope, now: f64) -> Vec<Card> {
    let card = |kind, of: &str, (word, detail, level)| Card { kind, name: name(of), word, detail, level };
    let mut cards = Vec::new();
    for stream in scope.streams.iter().filter(|stream| stream.about.ring.is_some()) {
        match stream.about.role {
            Role::Alarm => cards.push(card("alarm", &stream.about.name, alarm(stream, now))),
            Role::Machine(column) => {
                cards.push(card("state", &stream.about.name, machine(stream, column, now)))
            }
            _ => {}
        }
    }
    cards
        .extend(run.requirements.iter().map(|(of, findings)| card("requirement", of, requirement(findings))));
    let sources = run.sources.iter().map(|(of, source)| ("source", of, source.connected));
    for (kind, of, connected) in
        sources.chain(run.sinks.iter().map(|(of, sink)| ("sink", of, sink.connected)))
    {
        if connected == Some(false) && run.running {
            cards.push(card(kind, of, ("Not connected".into(), String::new(), Level::Near)));
        }
    }
    cards
}

/// The cards, the gravest first, and a sentence for all of them.
pub fn view(run: &Run, scope: &Scope, now: f64) -> Value {
    let mut cards = cards(run, scope, now);
    crate::sort::Sort::order_by_key(&mut cards[..], |card| std::cmp::Reverse(card.level.max(Level::Good)));
    let bad = |kind: &str| cards.iter().filter(|card| card.kind == kind && card.level == Level::Bad).count();
    let trouble = |kind: &str, state: &str| match bad(kind) {
        0 => None,
        1 => Some(format!("1 {kind} is {state}")),
        several => Some(format!("{several} {kind}s are {state}")),
    };
    let troubles =
        Vec::from_iter(trouble("alarm", "on").into_iter().chain(trouble("requirement", "violated")));
    let has = |kind: &str| cards.iter().any(|card| card.kind == kind);
    let is_sure = cards.iter().all(|card| card.level == Level::Good || card.kind == "state");
    let calm = match (has("alarm"), has("requirement")) {
        (true, true) => "No alarm is on, and no requirement is violated",
        (true, false) => "No alarm is on",
        (false, true) => "No requirement is violated",
        (false, false) => "The plan has no alarms or requirements",
    };
    let (summary, level) = match troubles.is_empty() {
        _ if scope.streams.is_empty() => ("Alarms and signals are not known yet".into(), Level::Plain),
        true if is_sure && (has("alarm") || has("requirement")) => (calm.into(), Level::Good),
        true => (calm.into(), Level::Plain),
        false => (troubles.join(", and "), Level::Bad),
    };
    let card = |Card { kind, name, word, detail, level }: &Card| json!({ "kind": kind, "name": name, "word": word, "detail": detail, "level": level });
    json!({ "summary": summary, "level": level, "cards": Vec::from_iter(cards.iter().map(card)) })
}

/// The stretches of time in which an alarm was on. One that still is lasts until `now`.
pub fn bands(scope: &Scope, now: f64) -> Vec<[f64; 2]> {
    let mut bands = Vec::new();
    for stream in scope.streams.iter().filter(|stream| stream.about.role == Role::Alarm) {
        let (mut active, mut end) = (stream.alarms.len(), now);
        for change in stream.changes.iter().rev() {
            if let What::Alarm { is_on: false, .. } = change.what {
                (active, end) = (active + 1, if active == 0 { change.at } else { end });
            } else {
                bands.extend((active == 1).then_some([change.at, end]));
                active = active.saturating_sub(1);
            }
        }
    }
    bands
}
