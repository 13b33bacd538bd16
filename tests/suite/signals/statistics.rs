//! Quantiles, moving medians and `rainflow` through hand-overs, and beyond their bounds. The system test `statistics`
//! and the differential tests hold their values to other programs.

use crate::harness::{Folder, assert_no_allocation, assert_same, breaches, each, sinks};
use crate::running::Running;

const STREAMS: [&str; 6] = ["windows", "groups", "spells", "smooth", "cycles", "own"];

/// It has a `corr` of the user's.
const PLAN: &str = r#"
functions = "own.rs"

[source.log]
kind = "csv"
path = "log.csv"
rate = "1 kHz"
class = "event"
time = { column = "t", unit = "us" }
columns = { id = "i32", x = "f64", level = { type = "f32", class = "step" } }

[stream]
windows = { from = "log", window = "250 ms", every = "100 ms", aggregate = { x = "median(x)", level = "quantile_cont(level, 0.9)", n = "count(*)", slope = "regr_slope(x, time)" } }
groups = { from = "log", by = "id", max_groups = 4, window = "250 ms", every = "100 ms", aggregate = { x = "median(x)", level = "median(level)", at = "arg_max(time, x)" } }
spells = { from = "log", window = { while = "level > 2", max = "100 ms" }, aggregate.spread = "quantile_cont(x, 0.75) - quantile_cont(x, 0.25)" }
smooth = { from = "log", by = "id", max_groups = 4, select.x = "moving_median(x, 6)" }
cycles = { from = "log", rainflow = { of = "moving_median(x, 3)", gate = 5, max_open = 40 } }
own.sql = "SELECT corr(x) FROM log"
"#;

fn log(rows: impl Iterator<Item = (u32, f64)>) -> String {
    let mut rng = fastrand::Rng::with_seed(1);
    let row = |(time, x)| format!("{time},{},{x},{}", rng.u8(..4), rng.u8(..20));
    "t,id,x,level\n".to_owned() + &each("{}", rows.map(row))
}

#[test]
fn hand_overs_change_no_bit_and_an_excess_gives_no_wrong_number() {
    let (folder, mut rng) = (Folder::new(), fastrand::Rng::with_seed(2));
    folder.write("own.rs", "pub fn corr(x: f64) -> f64 {\n    x + 1.0\n}\n");
    let plan = PLAN.to_owned() + &sinks(STREAMS);
    // The second has more room, and another schedule.
    let other = plan.replace("[stream]", "burst = 900\n[stream]") + "[schedule]\nfuse = false\n";
    let builds = [("first", &plan), ("second", &other)].map(|(name, plan)| folder.build(name, plan, &[]));
    folder.lint("first");

    let calm = log((0..12_000).map(|row| (1000 * row + rng.u32(..900), rng.u32(..100).into())));
    folder.write("log.csv", &calm);
    folder.run(&builds[0], "--rehearse --report report.json").exits(0);
    assert_no_allocation(&folder.report());
    let unbroken = STREAMS.map(|name| folder.csv(name));
    assert!(unbroken.iter().all(|rows| rows.lines().count() > 100));
    assert_eq!(folder.numbers("own")[0][1], folder.numbers("log")[0][2] + 1.0);
    folder.clear(each("{}.csv", STREAMS));
    let mut running = Running::start(&folder, &builds[0], "--replay --input log=-");
    // The first piece is more than a pipe holds, so the executable has started when it is written.
    let (first, rest) = calm.as_bytes().split_at(100_000);
    for (number, piece) in [first].into_iter().chain(rest.chunks(9999)).enumerate() {
        running.feed(piece);
        assert_eq!(running.offer(&builds[1 - number % 2]), "note: plan has taken over\n");
    }
    running.wait();
    STREAMS.iter().zip(&unbroken).for_each(|(name, unbroken)| assert_same(&folder.csv(name), unbroken));

    // For the second second, five times as many rows come, and their swings die away.
    let dense = (0..5000).map(|row| {
        (1_000_000 + 200 * row, f64::from(5000 - row) * if row / 4 % 2 == 0 { 1.0 } else { -1.0 })
    });
    let steady = |from: u32| (from..from + 1000).map(|row| (1000 * row, 7.0));
    folder.write("log.csv", log(steady(0).chain(dense).chain(steady(2000))));
    folder.run(&builds[1], "--replay --report report.json").exits(3).says(&["raise its `max_open`"]);
    assert_eq!(breaches(&folder.report()), ["reversals_exceeded at cycles"]);
    let whole = ["windows", "groups"].map(|name| folder.numbers(name));
    folder.run(&builds[0], "--replay --report report.json").exits(3).says(&["lacked a median or a quantile"]);
    let wanted = ["values_exceeded at windows", "values_exceeded at groups", "reversals_exceeded at cycles"];
    assert_eq!(breaches(&folder.report()), wanted);
    for ((name, column), whole) in [("windows", 1), ("groups", 2)].into_iter().zip(whole) {
        let rows = folder.numbers(name);
        let lost = rows.iter().zip(&whole).filter(|(row, whole)| row[column] != whole[column]);
        assert!(lost.clone().count() > 5 && rows.len() == whole.len());
        assert!(
            lost.into_iter().all(|(row, _)| row[column].is_nan() && (1.0..2.3).contains(&row[0])),
            "{name}"
        );
    }
}
