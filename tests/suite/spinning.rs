//! `wait = "spin"`. The system test `spin` has an isolated CPU, in a guest.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{
    Finish, Folder, Json, admitted, assert_has, assert_near, assert_no_allocation, assert_same, check,
};
use crate::negotiation::{offers, only};
use crate::running::Running;

const LOOP: &str = "
source.sensor = { kind = 'simulate', rate = '20 kHz', class = 'continuous', columns.x = { type = 'f64', signal = 'sin(314 * t)' } }
stream.demand = { from = 'sensor', select.u = '2 * (0.5 - x) + 40 * integral(0.5 - x)' }
sink.valve = { from = 'demand', kind = 'csv', path = 'valve.csv', overwrite = true, qos.max_delay = 'DELAY' }
";
/// A second task, which reads the first.
const LOG: &str = "
stream.level = { from = 'sensor', window = '10 ms', aggregate.rms = 'rms(x)' }
sink.log = { from = 'level', kind = 'csv', path = 'log.csv', overwrite = true }
";
const SPIN: &str = "target.wait = 'spin'\n";

fn plan(delay: &str, rest: &[&str]) -> String {
    LOOP.replace("DELAY", delay) + &rest.concat()
}

#[test]
fn a_loop_of_20_khz_is_admitted_at_25_us_and_is_offered_to_spin() {
    let latency = "target.wakeup_latency = '5 us'\n";
    let spinning = admitted(check(&plan("25 us", &[SPIN, latency])));
    assert!(spinning["sinks"]["valve"]["delay_s"].number() <= 25e-6);
    assert_eq!((&spinning["wait"], &spinning["warnings"]), (&json!("spin"), &json!([])));
    for sleeping in [plan("25 us", &[latency]), plan("100 us", &[]), plan("100 us", &[LOG])] {
        assert_eq!(only(&offers(&sleeping), "wait")["value"], "spin");
    }
    assert_eq!(check(&plan("25 us", &[]))["query"], spinning["query"]);
    assert!(!json!(offers(&plan("10 us", &[latency]))).to_string().contains("spin"));
    assert_eq!(check(&plan("1 ms", &["target.wait = 'sleep'"])), check(&plan("1 ms", &[])));
}

#[test]
fn a_turn_that_cannot_be_cut_short_needs_another_cpu_or_preemption() {
    let heavy = "source.slow = { kind = 'simulate', rate = '10 Hz', class = 'event', columns.x = { type = 'f64', signal = 't' } }
                 sink.heavy = { from = 'slow', kind = 'discard', cost.per_tuple = '5 ms' }\n";
    let found = offers(&plan("1 ms", &[SPIN, heavy]));
    assert_eq!(
        [&only(&found, "cpus")["value"], &only(&found, "wait")["value"]],
        [&json!(2), &json!("sleep")]
    );
    let both =
        json!([{ "key": ["target", "wait"], "value": "spin" }, { "key": ["target", "cpus"], "value": 2 }]);
    assert!(offers(&plan("100 us", &[heavy])).iter().any(|changes| json!(changes) == both));
}

/// The executable as an ordinary thread, whoever runs the tests.
fn without_rights(folder: &Folder, executable: &Path, flags: &str) -> Command {
    let mut command = folder.command("prlimit", "--rtprio=0");
    if fs::metadata("/proc/self").unwrap().uid() == 0 {
        command.args(["setpriv", "--bounding-set=-sys_nice", "--inh-caps=-sys_nice"]);
    }
    command.arg(executable).args(flags.split_whitespace());
    command
}

/// The CPUs of a thread, from its `status` in `/proc`.
fn cpus(status: &str) -> Vec<u32> {
    let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    let range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        first.parse().unwrap()..=last.parse().unwrap()
    };
    list.trim().split(',').flat_map(range).collect()
}

/// The thread of the task `valve` has the last of `allowed`, and each other thread has `others`.
#[track_caller]
fn assert_placed(running: &mut Running, allowed: &[u32], others: &[u32]) {
    running.until_grown("log.csv", 10);
    let threads = fs::read_dir(format!("/proc/{}/task", running.child.id())).unwrap();
    let statuses =
        threads.filter_map(|thread| fs::read_to_string(thread.unwrap().path().join("status")).ok());
    let (tasks, rest): (Vec<String>, _) = statuses.partition(|status| status.starts_with("Name:\tvalve\n"));
    assert_eq!(Vec::from_iter(tasks.iter().map(|status| cpus(status))), [&allowed[allowed.len() - 1..]]);
    let rest = Vec::from_iter(rest.iter().filter(|status| !status.starts_with("Name:\tlog\n")));
    assert!(rest.len() >= 4 && rest.iter().all(|status| cpus(status) == others), "{rest:?}");
}

fn the_last_cpu_is_refused(folder: &Folder, spinning: &Path, cpu: u32) {
    let pinned = |flags: &str| {
        let flags = format!("-c {cpu} {} {flags}", spinning.display());
        without_rights(folder, Path::new("taskset"), &flags).finish()
    };
    for flags in ["--duration 10ms", "--calibrate"] {
        pinned(flags).exits(1).says(&["would take the last CPU", "may use only 1", "wait = \"sleep\""]);
    }
    assert!(!folder.has("valve.csv"));
    pinned("--rehearse --duration 100ms --report report.json").exits(0);
    assert_eq!(folder.report()["breaches"], json!([]));
}

fn hand_overs_between_both_change_no_row(folder: &Folder, [spinning, sleeping]: [&Path; 2], allowed: &[u32]) {
    folder.clear("log.csv");
    fs::hard_link(spinning, folder.path("running")).unwrap();
    let mut command = without_rights(folder, &folder.path("running"), "--report report.json");
    let (mut running, spared) = (Running::spawn(folder, &mut command), &allowed[..allowed.len() - 1]);
    assert_placed(&mut running, allowed, spared);
    for (next, others) in [(spinning, spared), (sleeping, allowed), (spinning, spared)] {
        running.hand_over(next);
        assert_placed(&mut running, allowed, others);
    }
    let (report, live) = (running.stop(), ["valve", "log"].map(|name| folder.csv(name)));
    assert_no_allocation(&report);
    assert_eq!((report["tasks"].list().len(), &report["realtime"]), (2, &json!(false)));
    let duration = 50 * (live[0].lines().count() - 1);
    folder.run(sleeping, format!("--replay --overwrite-live --duration {duration}us")).exits(0);
    assert_same(&live[0], &folder.csv("valve"));
    assert_same(&live[1], &folder.csv("log"));
}

fn each_way_of_waiting_has_its_own_figures(folder: &Folder, spinning: &Path) {
    let measured = without_rights(folder, spinning, "--calibrate").finish().exits(0).stdout;
    let mut profile: toml::Table = measured.parse().unwrap();
    assert_eq!(profile["spin"]["realtime"], false.into());
    let set = |table: &mut toml::Value, keys: &str| {
        for (key, value) in keys.parse::<toml::Table>().unwrap() {
            table[&key] = value;
        }
    };
    for step in profile["step"].as_array_mut().unwrap() {
        set(step, "fixed_ns = 4000\nslower_ns = 0\nper_tuple_ns = 0");
        set(&mut step["spin"], "fixed_ns = 1000\nslower_ns = 0");
    }
    set(&mut profile["spin"], "wakeup_latency = '4 us'\nturn = '2 us'\nrealtime = true");
    let mut profile = toml::Value::from(profile);
    set(&mut profile, "margin = 1\nwakeup_latency = '70 us'\nturn = '30 us'\nreference = '5 us'");
    set(&mut profile["machine"], "realtime = true");
    let checked = |profile: &str, wait: &str| {
        folder.write("plan.profile.toml", profile);
        folder
            .qsc("check", &plan("5 ms", &[LOG, wait, "schedule.microperiods = 10"]), "--json")
            .exits(0)
            .json()
    };
    let has = |report: &Value, wakeup: f64, turn: f64, fixed: f64| {
        assert_near(&report["wakeup_latency_s"], wakeup, 1e-6);
        let (task, steps) = (report["tasks"].item("name", "valve"), 3.0);
        assert_near(&task["cost_s"], turn + steps * fixed, 0.02);
    };
    let whole = toml::to_string(&profile).unwrap();
    has(&checked(&whole, SPIN), 4e-6, 2e-6, 1e-6);
    has(&checked(&whole, ""), 70e-6, 30e-6, 4e-6);

    let adapted = whole + "[[adapted]]\nat = 'target'\nfigure = 'wakeup_latency'\nvalue = '90 us'\n";
    for (fingerprint, wakeups) in [("", [4e-6, 90e-6]), ("fingerprint = 'spin'", [90e-6, 70e-6])] {
        for (wait, wakeup) in [SPIN, ""].into_iter().zip(wakeups) {
            assert_near(&checked(&(adapted.clone() + fingerprint), wait)["wakeup_latency_s"], wakeup, 1e-6);
        }
    }

    let without_spin = |table: &mut toml::Value| _ = table.as_table_mut().unwrap().remove("spin");
    without_spin(&mut profile);
    profile["step"].as_array_mut().unwrap().iter_mut().for_each(without_spin);
    let estimated = checked(&toml::to_string(&profile).unwrap(), SPIN);
    has(&estimated, 20e-6, 1e-6, 4e-6);
    assert_has(&estimated["warnings"].to_string(), &["measured without wait"]);
    folder.qsc("check", &plan("5 ms", &[LOG, SPIN]), "--require-profile").exits(1).says(&["wakeup_latency"]);
}

#[test]
fn an_executable_spins_on_its_own_cpu() {
    let (folder, allowed) = (Folder::new(), cpus(&fs::read_to_string("/proc/self/status").unwrap()));
    assert!(allowed.len() >= 2, "this test needs two CPUs");
    let spinning = folder.build("spinning", &plan("500 us", &[LOG, SPIN]), &[]);
    let sleeping = folder.build("sleeping", &plan("5 ms", &[LOG]), &[]);
    the_last_cpu_is_refused(&folder, &spinning, allowed[0]);
    hand_overs_between_both_change_no_row(&folder, [&spinning, &sleeping], &allowed);
    each_way_of_waiting_has_its_own_figures(&folder, &spinning);
}
