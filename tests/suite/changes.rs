//! `qsc set`: every step changes at one timestamp, and a replay gives the same bits.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;

use serde_json::json;

use crate::harness::{
    Finish, Finished, Folder, Json, QSC, assert_has, assert_no_allocation, assert_same, sinks,
};
use crate::running::Running;

/// Each stream has the parameter as it finds it in `seen`. They are a signal, a loop on blocks, a step that lags far
/// behind, both ends of a window, and a source of another epoch.
const PLAN: &str = r#"
[params]
limit = { default = 120.0, limits = [0, 200] }
"gain{0..3}" = { default = 1.0, limits = [0, 10] }
gain2 = 2
mode = "auto"
folder = "history"
spare = 1

[source.rig]
kind = "simulate"
rate = "2 kHz"
class = "continuous"
retain = { keep = "10 min", path = "{folder}/rig" }
queue = "30 s"
columns = { x = { type = "f64", signal = "t" }, seen = { type = "f64", signal = "limit" } }

[source.keys]
kind = "csv"
path = "-"
time = "arrival"
rate = "100 Hz"
class = "event"
columns.n = "i64"

[stream]
scaled = { from = "rig", select.y = "x * greatest(gain{i})" }
fused = { from = "scaled", select = { seen = "limit", y = "y", area = "integral(limit)", how = "mode" } }
slow = { from = "rig", resample = "50 Hz" }
late = { from = "slow", select = { seen = "limit", x = "x" } }
ends = { from = "rig", window = "10 ms", aggregate = { seen = "limit", least = "min(limit + 0 * x)" } }
typed = { from = "keys", select = { seen = "limit", n = "n" } }
"#;

const STREAMS: [&str; 5] = ["fused", "late", "ends", "typed", "rig"];

fn plan() -> String {
    PLAN.to_owned() + &sinks(STREAMS).replace("overwrite = true", "overwrite = true\nqueue = '30 s'")
}

fn set(running: &Running, assignments: &str) -> Finished {
    running.folder.run(QSC, format!("set {} {assignments}", running.child.id()))
}

/// Returns the timestamps that `qsc set` names: the relative one, and that of Unix time.
fn change(running: &mut Running, assignments: &str) -> [f64; 2] {
    running.feed("1\n");
    let said = set(running, assignments).exits(0).stdout;
    running.feed("2\n");
    let times = said.split_once("from the timestamp ").unwrap().1.trim_end().trim_end_matches(" on");
    <[&str; 2]>::try_from(Vec::from_iter(times.split(" and "))).unwrap().map(|time| time.parse().unwrap())
}

/// The time and a column of each row.
fn column(folder: &Folder, stream: &str, name: &str) -> Vec<(f64, f64)> {
    let text = folder.csv(stream);
    let mut rows = text.lines().map(|line| Vec::from_iter(line.split(',')));
    let place = rows.next().unwrap().iter().position(|heading| *heading == name).unwrap();
    rows.filter_map(|row| Some((row[0].parse().unwrap(), row[place].parse().ok()?))).collect()
}

/// Each row has the value of the latest of `changes` that is not after it, and some row has the last.
#[track_caller]
fn assert_follows(folder: &Folder, stream: &str, changes: &[([f64; 2], f64)]) {
    let (rows, epoch) = (column(folder, stream, "seen"), usize::from(stream == "typed"));
    for &(time, seen) in &rows {
        let wanted = changes.iter().rfind(|(from, _)| from[epoch] <= time).map_or(120.0, |change| change.1);
        assert_eq!(seen, wanted, "`{stream}` at {time}, after {changes:?}");
    }
    assert_eq!(rows.last().map(|row| row.1), changes.last().map(|change| change.1), "{stream}");
}

/// `qsc` refuses by itself, so this client speaks to the run directly. It prints the answer.
const CLIENT: &str = r#"
import socket, sys
run = socket.socket(socket.AF_UNIX)
run.connect("\0qstream-set/" + sys.argv[1])
try:
    run.sendall(b"limit=250\0\0")
    print(run.makefile().read(), end="")
except ConnectionError:
    pass
"#;

fn another_user_is_not_heard(running: &Running) {
    let ask = |user: u32| {
        let mut client =
            running.folder.command("/usr/bin/python3", &["-c", CLIENT, &running.child.id().to_string()]);
        client.current_dir("/").uid(user).finish().exits(0).stdout
    };
    let own = std::fs::metadata("/proc/self").unwrap().uid();
    assert_has(&ask(own), &["from 0 to 200"]);
    match own {
        0 => assert_eq!(ask(65534), ""),
        _ => eprintln!("not tested: only root can act as another user"),
    }
}

fn refusals_change_nothing(running: &Running) {
    for (assignments, why) in [
        ("gain0=3 limit=200.5", "`limit` has to be from 0 to 200, not `200.5`"),
        ("gain2=11", "from 0 to 10"),
        ("limit=high", "has to be a number"),
        ("limit=1 limit=2", "given twice"),
        ("Limit=1", "did you mean `limit`?"),
        ("folder=other", "the `path` of the source `rig` names it"),
        ("spare=2", "no expression reads it"),
        (&format!("mode={}", "x".repeat(65)), "room for 64 bytes"),
        ("limit 130", "such as limit=130"),
    ] {
        set(running, assignments).exits(2).says(&[why]);
    }
    assert_has(
        &set(running, "").exits(0).stdout,
        &["limit = 120 (from 0 to 200)\ngain0 = 1 (", "spare = 1 (fixed, "],
    );
    assert!(!running.folder.has("recorded/rig.csv.changes"));
}

fn replays_follow_the_recording(folder: &Folder, executable: &Path) {
    let live = STREAMS.map(|stream| folder.csv(stream));
    let replay = |rig: &str, flags: &str| {
        let inputs = format!("--input rig={rig} --input keys=recorded/keys.csv");
        folder.run(executable, format!("--replay --overwrite-live {inputs} {flags}"))
    };
    let is_as_live =
        || STREAMS.iter().zip(&live).for_each(|(stream, live)| assert_same(&folder.csv(stream), live));
    let is_constant = |value: f64| assert!(column(folder, "late", "seen").iter().all(|row| row.1 == value));
    replay("history/rig", "").exits(0).says(&["follows the 43 changes"]);
    is_as_live();
    folder.clear("history");
    // With the flags of the live run, and into a recording that has the changes too.
    replay("recorded/rig.csv", "--param limit=120 --params rig.toml --record again").exits(0);
    is_as_live();
    assert_eq!(folder.lines("again/keys.csv.changes"), folder.lines("recorded/keys.csv.changes"));
    replay("recorded/rig.csv", "--param limit=7").exits(0).says(&["`limit` stays at 7"]);
    is_constant(7.0);
    replay("recorded/rig.csv", "--no-changes").exits(0);
    is_constant(120.0);

    folder.write("script", "qstream changes 1\nrelative 0.25\tme\tlimit=5\n");
    replay("recorded/rig.csv", "--changes script").exits(0);
    assert_follows(folder, "fused", &[([0.25; 2], 5.0)]);
    folder.write("script", "qstream changes 1\nrelative 0.25\tme\tlimit=500\n");
    replay("recorded/rig.csv", "--changes script").exits(1).says(&["from 0 to 200"]);
    folder.run("cp", "script recorded/keys.csv.changes").exits(0);
    replay("recorded/rig.csv", "").exits(2).says(&["are of different runs"]);
    // What lies beside the name of a deleted recording is not taken for the next one's.
    folder.clear("again/rig.csv again/keys.csv");
    replay("recorded/rig.csv", "--no-changes --record again").exits(0);
    assert!(!folder.has("again/rig.csv.changes") && folder.has("again/rig.csv-1.changes"));
}

#[test]
fn all_steps_change_at_one_timestamp_through_hand_overs_and_in_replays() {
    let folder = Folder::new();
    let first = folder.build("first", &plan(), &[]);
    let added = "[stream.added]\nfrom = 'slow'\nselect.seen = 'limit'\n[schedule]\nfuse = false\n";
    let second = plan().replace("[0, 200]", "[0, 150]") + &sinks(["added"]) + added;
    let second = folder.build("second", &second, &[]);
    folder.run(&first, "--param limit=-1").exits(2).says(&["from 0 to 200"]);

    folder.write("rig.toml", "");
    let mut running = Running::start(&folder, &first, "--record recorded --params rig.toml");
    running.feed("n\n");
    running.until_grown("fused.csv", 100);
    another_user_is_not_heard(&running);
    refusals_change_nothing(&running);
    let mut changes = Vec::new();
    for value in (0..40).map(|n| 160.5 + f64::from(n % 7)) {
        changes.push((
            change(&mut running, &format!("limit={value} gain1={} mode=m{value}", value / 20.0)),
            value,
        ));
    }
    assert_has(&running.offer(&second), &["is refused", "from 0 to 150", "with `qsc set` first"]);
    changes.push((change(&mut running, "limit=130"), 130.0));
    assert_has(&running.offer(&second), &["has taken over; `added` went on from the retained history"]);
    assert_has(&set(&running, "").exits(0).stdout, &["limit = 130 (from 0 to 150)"]);
    // An edit of the file is newer than what was set, and changes nothing else.
    folder.write("rig.toml", "gain1 = 4\n");
    running.hand_over(&second);
    changes.push((change(&mut running, "limit=0.1"), 0.1));
    running.until(|folder| folder.read_so_far("added.csv").contains(",0.1\n"));
    let report = running.stop();

    STREAMS.iter().chain(&["added"]).for_each(|stream| assert_follows(&folder, stream, &changes));
    assert_no_allocation(&report);
    assert_eq!((&report["params"]["limit"], &report["params"]["mode"]), (&json!(0.1), &json!("m164.5")));
    let listed = report["changes"].list();
    assert_eq!((listed.len(), listed[42]["time_s"].number()), (43, changes[41].0[0]));
    assert_eq!((&listed[41]["by"], &listed[41]["params"]), (&json!("hand-over"), &json!({ "gain1": 4 })));
    let page = folder.run(QSC, "report plan.toml --report report.json --out -").exits(0).stdout;
    assert_has(&page, &["m164.5", "by hand-over"]);
    replays_follow_the_recording(&folder, &first);
    folder.lint("first");
}

/// `K` stands for the parameter in one copy of each stream, and for a function of time in the other.
const READERS: [(&str, &str); 14] = [
    ("gains", "select.u = 'pid(1, x, kp := K, ki := 2 * K, kd := 0.01 * K, high := 4 * K)'"),
    ("totals", "select.n = { initial = 'K', next = 'n + K' }, select.lag = 'lti(K * x, [1], [0.1, 1])'"),
    ("bank", "select.\"y{i}\" = \"lowpass(K * c{i}, '5 Hz')\""),
    ("passed", "where = '4 * x > K'"),
    ("ahead", "select.soon = \"eventually(4 * x > K, '50 ms')\", select.was = \"once(4 * x > K, '50 ms')\""),
    ("sums", "window = '300 ms', aggregate.top = 'max(K * x)'"),
    ("cycles", "window = { while = '4 * x > K', max = '1 s' }, aggregate.top = 'max(K * x)'"),
    ("tones", "window = '320 ms', spectrum.power = \"band_power(K * x, '2 Hz', '20 Hz')\""),
    ("high", "alarm = { set = '4 * x > K', clear = '4 * x < -K' }"),
    ("shots", "capture = { when = '4 * x > K', after = '30 ms' }"),
    ("keyed", "by = 'side', max_groups = 2, select.side = 'side', select.area = 'integral(K * x)'"),
    ("groups", "by = 'side', max_groups = 2, window = '300 ms', aggregate.top = 'max(K * x)'"),
    (
        "sequence",
        "persist = true, machine = { initial = 'low', select.n = \"K * entries('high')\", transitions = [\
         { from = 'low', to = 'high', when = '4 * x > K' }, { from = 'high', to = 'low', when = '4 * x < -K' }] }",
    ),
    ("judged", "whenever = '4 * x > K', then = '4 * x < -K', within = '50 ms'"),
];

#[test]
fn every_kind_of_expression_follows_a_change_as_it_would_the_time() {
    let mut plan = "params.k = 1.0
        [source.rig]
        kind = 'simulate'
        rate = '100 Hz'
        class = 'continuous'
        columns.x = { type = 'f64', signal = 'sin(20 * t)' }
        columns.side = { type = 'bool', signal = 'sin(3 * t) > 0', class = 'step' }
        columns.\"c{0..3}\" = { type = 'f64', signal = 'sin({i} * t)' }\n"
        .to_owned();
    for (copy, k) in [("set", "k"), ("timed", "if(time < 1.004, 1.0, 3.0)")] {
        for (name, keys) in READERS {
            let (section, keys) = (if name == "judged" { "require" } else { "stream" }, keys.replace('K', k));
            plan = format!("{section}.{name}_{copy} = {{ from = 'rig', {keys} }}\n{plan}")
                + &sinks([format!("{name}_{copy}")]);
        }
    }
    let folder = Folder::new();
    let executable = folder.build("crate", &plan, &[]);
    folder.write("script", "qstream changes 1\nrelative 1.004\tme\tk=3\n");
    let run = |flags: &str| folder.run(&executable, format!("--replay --duration 3s {flags}")).exits(0);
    run("--no-changes");
    let unchanged = READERS.map(|(name, _)| folder.csv(format!("{name}_set")));
    run("--changes script --state update");
    for ((name, _), unchanged) in READERS.iter().zip(unchanged) {
        assert_same(&folder.csv(format!("{name}_set")), &folder.csv(format!("{name}_timed")));
        assert_ne!(folder.csv(format!("{name}_set")), unchanged, "{name}");
    }

    // The machine has ended in `high`, which it entered once in each of the 10 periods. It goes on counting from `low`.
    assert!(folder.csv("sequence_set").ends_with(",high,30.0\n"));
    run("--state read");
    let rows = folder.csv("sequence_set");
    assert!(rows.lines().nth(1).unwrap().ends_with(",low,10.0") && rows.ends_with(",high,20.0\n"), "{rows}");
}
