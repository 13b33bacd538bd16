//! What a run says about itself, at its end and while it goes on.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;

use crate::harness::{Folder, Json, assert_breach, assert_near, breaches, timed_rows};
use crate::running::Running;

const PLAN: &str = "
    [source.log]
    kind = 'csv'
    path = 'in.csv'
    rate = '1 kHz'
    burst = 20
    class = 'event'
    time = { column = 't', unit = 'us' }
    columns.x = 'i32'
    [stream.some]
    from = 'log'
    where = 'x % 4 = 0'
    [sink.out]
    from = 'some'
    kind = 'csv'
    path = 'out.csv'
    overwrite = true
    queue = '30 s'
    [schedule]
    microperiods = 50
";

/// Row n has the value n, at so many microseconds.
fn write(folder: &Folder, rows: u32, time: fn(u32) -> u32) {
    folder.write("in.csv", timed_rows(rows, |n| (time(n), n)));
}

fn rehearse(folder: &Folder, executable: &Path) -> Value {
    folder.run(executable, "--rehearse --report report.json").exits(0);
    folder.report()
}

/// The sum of a column over a step's basic windows.
fn total(report: &Value, step: usize, column: &str) -> u64 {
    let history = &report["history"];
    let index = history["step_columns"].list().iter().position(|name| name == column).unwrap();
    let windows = history["tasks"][0]["steps"][step]["windows"].list();
    windows.iter().map(|window| window[index].integer()).sum()
}

fn volumes_and_densities_are_measured(folder: &Folder, executable: &Path) {
    write(folder, 8001, |n| 1000 * n);
    let report = rehearse(folder, executable);
    assert_eq!(breaches(&report), [""; 0]);
    assert_eq!(report["history"]["tasks"][0]["windows"].list().len(), 33);
    assert_eq!([total(&report, 1, "taken"), total(&report, 1, "written")], [8001, 2001]);
    assert!(total(&report, 1, "time_ns") > 0);
    let delays = report["sinks"]["out"]["delays"].list();
    assert_eq!(delays.iter().map(|bucket| bucket[1].number()).sum::<f64>(), 161.0);
    assert!(delays.last().unwrap()[0].as_f64() >= report["sinks"]["out"]["max_delay_s"].as_f64());
    assert_near(&report["sources"]["log"]["rate_hz"], 1000.0, 1e-9);

    for (at_once, wanted) in
        [(|n| 1000 * (n - n % 21), &[][..]), (|n| 1000 * (n - n % 23), &["burst_exceeded at log"])]
            as [(fn(u32) -> u32, &[&str]); 2]
    {
        write(folder, 8000, at_once);
        let report = rehearse(folder, executable);
        let of_source = breaches(&report).into_iter().filter(|breach| breach.ends_with("log"));
        assert_eq!(Vec::from_iter(of_source), wanted);
        assert_eq!(report["sources"]["log"]["burst"], if wanted.is_empty() { 20 } else { 22 });
    }

    write(folder, 8000, |n| 900 * n);
    let report = rehearse(folder, executable);
    assert_breach(&report, "rate_exceeded at log");
    assert_near(&report["sources"]["log"]["peak_rate_hz"], 1e6 / 900.0, 0.002);
    folder.run(executable, "--replay --report report.json").exits(0);
    assert_eq!(breaches(&folder.report()), [""; 0]);
}

fn a_stall_is_reported_while_the_run_goes_on(folder: &Folder, executable: &Path) {
    write(folder, 300_000, |n| 1000 * n);
    let mut live = Running::start(folder, executable, "");
    assert_eq!(live.until_report(|_| true)["running"], true);

    let address = SocketAddr::from_abstract_name(format!("qstream/{}", live.child.id())).unwrap();
    let traced = live.find(|_| {
        let reply = std::io::read_to_string(UnixStream::connect_addr(&address).ok()?).ok()?;
        serde_json::from_str::<Value>(&reply).ok()?["traces"][1]["rows"].get(3).cloned()
    });
    assert_near(&traced[1], 1000.0 * traced[0].number(), 1e-9);

    live.signal("STOP");
    sleep(Duration::from_secs(1));
    live.signal("CONT");
    let is_stall =
        |breach: &&Value| breach["kind"] == "deadline_missed" && breach["count"].as_u64() >= Some(15);
    let stall = live.find(|folder| folder.report()["breaches"].list().iter().find(is_stall).cloned());
    assert!(stall["at"] == "out" && stall["first_s"].as_f64() < stall["last_s"].as_f64(), "{stall}");
    let (report, rows) = (live.stop(), folder.read("out.csv"));
    assert!(report["running"] == false && report["warnings"].to_string().contains("response_overrun"));
    let values = rows.lines().skip(1).map(|row| row.split_once(',').unwrap().1.parse::<u64>().unwrap());
    assert!(values.eq((0..report["sources"]["log"]["read"].integer()).step_by(4)));
}

/// Quotas alone would take six minutes for this burst, which is longer than `Running` waits.
fn a_backlog_is_worked_off_in_the_slack(folder: &Folder, executable: &Path) {
    write(folder, 500_000, |n| 1000 * n.saturating_sub(300_000));
    let mut live = Running::start(folder, executable, "--output out=/dev/null");
    let report = live.until_report(|report| report["sources"]["log"]["read"].as_u64() > Some(300_000));
    assert_eq!(report["sinks"]["out"]["lost"], 0);
    assert_breach(&report, "burst_exceeded at log");
}

#[test]
fn a_run_is_monitored() {
    let folder = Folder::new();
    let executable = folder.build("crate", PLAN, &[]);
    volumes_and_densities_are_measured(&folder, &executable);
    a_stall_is_reported_while_the_run_goes_on(&folder, &executable);
    a_backlog_is_worked_off_in_the_slack(&folder, &executable);
}
