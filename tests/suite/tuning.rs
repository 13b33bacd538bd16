//! `qsc adapt` tunes bounds, orders and caches from a run's statistics, and the results stay the same.

use std::fmt::Write as _;
use std::path::Path;

use serde_json::Value;

use crate::harness::{Finished, Folder, Json, QSC, assert_has, breaches, each, example};
use crate::running::Running;

const PROFILE: &str = "plan.profile.toml";
const SINKS: [&str; 6] = ["traffic", "counts", "volume", "steps", "busy", "visits"];

/// Tags pass a reader, each for a second. The declared bounds are generous.
const TAGS: &str = "
    [source.reads]
    kind = 'csv'
    path = '-'
    rate = '100 Hz'
    class = 'event'
    time = { column = 't', unit = 'ms' }
    disorder = '2 s'
    columns = { tag = 'i32', level = 'f64' }
    [stream.steps]
    from = 'reads'
    by = 'tag'
    max_groups = 2000
    idle = '10 min'
    where = 'level > prev(level) and tag % 3 = 0 and level < 80'
    [stream.busy]
    sql = 'SELECT tag, count(*) AS n FROM reads WHERE sin(level) > -0.9 AND level > 70 GROUP BY tag, TUMBLE(time, INTERVAL 1 SECOND)'
    max_groups = 500
    [stream.visits]
    from = 'reads'
    by = 'tag'
    max_groups = 100
    idle = '30 s'
    aggregate.n = 'count(*)'
    [sink]
    steps = { from = 'steps', kind = 'csv', path = 'steps.csv' }
    busy = { from = 'busy', kind = 'csv', path = 'busy.csv' }
    visits = { from = 'visits', kind = 'csv', path = 'visits.csv' }
";

fn plan() -> String {
    let writing_to_file =
        |name: &str| example(&format!("{name}.toml")).replace("\"-\"", &format!("'{name}.csv'"));
    ["three-links", "speeding", "suspects"].map(writing_to_file).concat() + TAGS
}

/// Eleven minutes, with rows up to 20 ms out of order and some levels missing. Each has `more` after it.
fn reads(more: impl Fn(u32) -> String) -> String {
    let (mut random, mut text) = (fastrand::Rng::with_seed(1), String::from("t,tag,level\n"));
    for row in 0..66_000 {
        let level = if random.u8(..9) == 0 { String::new() } else { random.u8(..100).to_string() };
        let time = 10 * (row - row % 3 + 2 - row % 3);
        let _ = write!(text, "{time},{},{level}\n{}", row / 100 + row % 2 * 1000, more(row));
    }
    text
}

fn flags() -> String {
    each("--output={}={}.csv", SINKS) + "--replay --duration=11min"
}

fn replay(folder: &Folder, executable: &Path, more: &str) -> Finished {
    folder.run(executable, format!("{} {more} --input=reads=reads.csv --report=run.json", flags()))
}

fn adapt(folder: &Folder, flags: &str) -> Value {
    folder.run(QSC, format!("adapt plan.toml --report run.json --json --out adapted {flags}")).exits(0).json()
}

/// Those of a list that are about one of `figures`.
fn named(list: &Value, figures: &[&str]) -> Vec<String> {
    let all = list.list().iter().filter(|entry| figures.iter().any(|figure| entry["figure"] == *figure));
    let name = |entry: &Value| {
        let words = ["at", "input", "figure", "to"].map(|key| entry[key].as_str());
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    all.map(name).collect()
}

const BOUNDS: [&str; 5] = ["disorder", "max_groups", "max_per_key", "lag", "idle"];

fn bytes_of(report: &Value, at: &str) -> u64 {
    let states = report["states"].list().iter().filter(|state| state["at"] == at);
    states.map(|state| state["bytes"].integer()).sum()
}

#[test]
fn a_tuned_plan_gives_the_same_results_or_a_breach_that_widens_it() {
    let (folder, plan) = (Folder::new(), plan());
    let outputs = || SINKS.map(|sink| folder.csv(sink));
    folder.write("reads.csv", reads(|_| String::new()));
    let declared = folder.build("declared", &plan, &[]);
    replay(&folder, &declared, "").exits(0);
    let (wanted, before) = (outputs(), folder.json("run.json")["bounds"].clone());
    assert!(wanted.iter().all(|output| output.lines().count() > 10));

    // Orders and caches need no consent. Bounds do.
    let proposed = adapt(&folder, "");
    let tight = [
        "source.reads disorder 40 ms",
        "stream.busy max_groups 8",
        "stream.crossed entry lag 3.4 s",
        "stream.crossed core lag 3.4 s",
        "stream.crossed exit lag 3.4 s",
        "stream.steps idle 80 ms",
        "stream.visits idle 80 ms",
    ];
    assert_eq!(named(&proposed["proposals"], &BOUNDS), tight);
    assert_eq!(named(&proposed["adapted"], &BOUNDS), [""; 0]);
    assert!(proposed["proposals"][0]["saves"]["delay_s"].as_f64() > Some(1.9));
    let orders = named(&proposed["changes"], &["order"]);
    let has_order =
        |of: &str, fits: fn(&str) -> bool| orders.iter().any(|order| order.starts_with(of) && fits(order));
    assert!(has_order("stream.speeding order", |order| !order.contains("order 1")), "{orders:?}");
    assert!(has_order("stream.busy", |order| order.ends_with("2, 1")), "{orders:?}");
    let caches = named(&proposed["changes"], &["cache"]);
    assert!(caches.iter().any(|cache| cache.starts_with("stream.suspect packets")));
    let tightened = adapt(&folder, "--tighten");
    assert_eq!(named(&tightened["changes"], &BOUNDS), tight[..tight.len() - 1]);
    let profile = folder.read(PROFILE);
    assert_eq!(adapt(&folder, "--tighten")["changes"], serde_json::json!([]));
    assert_eq!(folder.read(PROFILE), profile);
    assert!(bytes_of(&before, "crossed") > 10 * bytes_of(&tightened, "crossed"));
    for schedule in ["", "[schedule]\nreplay_only = true"] {
        let report = folder.qsc("check", &(plan.clone() + schedule), &[]).exits(0).stdout;
        assert_has(&report, &["stream.crossed lag of core = 3.4 s, in place of the plan's 10 min"]);
    }

    let tuned = folder.build("tuned", &plan, &[]);
    folder.lint("tuned");
    replay(&folder, &tuned, "").exits(0);
    assert!(outputs() == wanted);

    // The run goes on under tighter bounds. It cannot go back while it has to watch for what it dropped.
    let (input, mut running) = (folder.read("reads.csv"), Running::start(&folder, &declared, flags()));
    let offers = [(&tuned, "has taken over"), (&tuned, "has taken over"), (&declared, "would not watch for")];
    for (part, offer) in
        input.as_bytes().chunks(input.len() / 4 + 1).zip(offers.map(Some).into_iter().chain([None]))
    {
        running.feed(part);
        if let Some((executable, answer)) = offer {
            assert!(running.offer(executable).contains(answer), "{}", folder.read("said"));
        }
    }
    let report = running.wait();
    assert!(outputs() == wanted && report["hand_overs"][0]["fresh"] == serde_json::json!([]));

    // A packet that takes 100 s, a tag that returns after 200 s, a row that is 1.5 s late, and a crowd.
    folder.write("late.csv", "time,pid\n100,2\n");
    let more = |row| match row {
        20_001 => "200030,3,5\n198500,200,5\n".into(),
        30_000 => (0..9).map(|tag| format!("300020,{},71\n", 5000 + tag)).collect(),
        _ => String::new(),
    };
    folder.write("reads.csv", reads(more));
    replay(&folder, &tuned, "--input=exit=late.csv").exits(3).says(&[
        "1 tuple of `crossed` came after a partner had been dropped under a tightened `lag`, the first at time 100",
        "this build has stream.crossed lag of entry = 3.4 s, in place of the plan's 10 min",
        "this build has source.reads disorder = 40 ms",
        "this build has stream.steps idle = 80 ms",
        "this build has stream.busy max_groups = 8",
    ]);
    assert_eq!(breaches(&folder.json("run.json")).len(), 4);
    let widened = adapt(&folder, "");
    let wide = [
        "source.reads disorder 2 s",
        "stream.crossed entry lag 201 s",
        "stream.crossed core lag 201 s",
        "stream.steps idle 393 s",
        "stream.busy max_groups 32",
    ];
    assert_eq!(named(&widened["changes"], &BOUNDS), wide);
    assert_eq!(widened["notes"], serde_json::json!([]));
    let keys = |report: &Value| Vec::from_iter(report["steps"].list().iter().map(|step| step["key"].clone()));
    assert!(keys(&widened) == keys(&before) && widened["query"] == before["query"]);

    // A cache gives way to a budget that has no room for it, where no other schedule can make any.
    let untimed = format!("{plan}\n[schedule]\nreplay_only = true\n");
    let tighter = |plan: &str| {
        let memory = folder.qsc("check", plan, "--json").exits(0).json()["memory_bytes"].integer() - 1;
        format!("{untimed}[target]\nmemory = '{memory} B'\n")
    };
    // The blocks of its signals are the first to go.
    folder.write("plan.toml", tighter(&tighter(&untimed)));
    let caches = named(&adapt(&folder, "")["changes"], &["cache"]);
    assert_eq!(caches, ["stream.suspect packets cache none"]);

    // An entry that does not fit the plan is never applied.
    for (from, to) in [
        ("value = \"32\"", "value = \"501\""),
        ("value = \"2, 1\"", "value = \"2, 2\""),
        ("\"core\"", "\"kernel\""),
    ] {
        let profile = folder.read(PROFILE);
        assert!(profile.contains(from), "{profile}");
        folder.write(PROFILE, profile.replace(from, to));
        folder.qsc("check", &plan, &[]).exits(0).says(&["so its own figures hold again"]);
        folder.write(PROFILE, profile);
    }
}
