//! What a run says about itself, at its end and while it goes on.

use std::io::Read;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;

use crate::harness::{Folder, assert_near, breaches};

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
    folder.write(
        "in.csv",
        "t,x\n".to_owned() + &(0..rows).map(|n| format!("{},{n}\n", time(n))).collect::<String>(),
    );
}

fn rehearse(folder: &Folder, executable: &Path) -> Value {
    folder.run(executable, &["--rehearse", "--report", "report.json"]).exits(0);
    folder.json("report.json")
}

/// The sum of a column over a step's basic windows.
fn total(report: &Value, step: usize, column: &str) -> u64 {
    let history = &report["history"];
    let index = history["step_columns"].as_array().unwrap().iter().position(|name| name == column).unwrap();
    history["tasks"][0]["steps"][step]["windows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|window| window[index].as_u64().unwrap())
        .sum()
}

fn volumes_and_densities_are_measured(folder: &Folder, executable: &Path) {
    write(folder, 8001, |n| 1000 * n);
    let report = rehearse(folder, executable);
    assert_eq!(breaches(&report), [""; 0]);
    assert_eq!(report["history"]["tasks"][0]["windows"].as_array().unwrap().len(), 33);
    assert_eq!([total(&report, 1, "taken"), total(&report, 1, "written")], [8001, 2001]);
    assert!(total(&report, 1, "time_ns") > 0);
    let delays = report["sinks"]["out"]["delays"].as_array().unwrap();
    assert_eq!(delays.iter().map(|bucket| bucket[1].as_f64().unwrap()).sum::<f64>(), 161.0);
    assert!(delays.last().unwrap()[0].as_f64() >= report["sinks"]["out"]["max_delay_s"].as_f64());
    assert_near(&report["sources"]["log"]["rate_hz"], 1000.0, 1e-9);

    for (at_once, wanted) in
        [(|n| 1000 * (n - n % 21), &[][..]), (|n| 1000 * (n - n % 23), &["burst_exceeded at log"])]
            as [(fn(u32) -> u32, &[&str]); 2]
    {
        write(folder, 8000, at_once);
        let report = rehearse(folder, executable);
        assert_eq!(
            breaches(&report).into_iter().filter(|breach| breach.ends_with("log")).collect::<Vec<_>>(),
            wanted
        );
        assert_eq!(report["sources"]["log"]["burst"], if wanted.is_empty() { 20 } else { 22 });
    }

    write(folder, 8000, |n| 900 * n);
    let report = rehearse(folder, executable);
    assert!(breaches(&report).contains(&"rate_exceeded at log".into()));
    assert_near(&report["sources"]["log"]["peak_rate_hz"], 1e6 / 900.0, 0.002);
    folder.run(executable, &["--replay", "--report", "report.json"]).exits(0);
    assert_eq!(breaches(&folder.json("report.json")), [""; 0]);
}

struct Live(Child);

impl Drop for Live {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[track_caller]
fn eventually<T>(mut found: impl FnMut() -> Option<T>) -> T {
    (0..60_000)
        .find_map(|_| found().or_else(|| (sleep(Duration::from_millis(2)), None).1))
        .expect("it never happened")
}

fn a_stall_is_reported_while_the_run_goes_on(folder: &Folder, executable: &Path) {
    write(folder, 300_000, |n| 1000 * n);
    let mut command = folder.command(executable, &["--report", "live.json"]);
    let mut live = Live(command.stderr(Stdio::null()).spawn().unwrap());
    let signal = |name: &str| folder.run("sh", &["-c", &format!("kill -{name} {}", live.0.id())]).exits(0);
    // Whenever the file is there, it is whole.
    let report = || folder.path("live.json").exists().then(|| folder.json("live.json"));
    assert_eq!(eventually(report)["running"], true);

    let traced = eventually(|| {
        let (address, mut reply) =
            (SocketAddr::from_abstract_name(format!("qstream/{}", live.0.id())), String::new());
        UnixStream::connect_addr(&address.unwrap()).ok()?.read_to_string(&mut reply).ok()?;
        serde_json::from_str::<Value>(&reply).ok()?["traces"][1]["rows"].get(3).cloned()
    });
    assert_near(&traced[1], 1000.0 * traced[0].as_f64().unwrap(), 1e-9);

    signal("STOP");
    sleep(Duration::from_secs(1));
    signal("CONT");
    let is_stall =
        |breach: &&Value| breach["kind"] == "deadline_missed" && breach["count"].as_u64() >= Some(15);
    let stall = eventually(|| report()?["breaches"].as_array()?.iter().find(is_stall).cloned());
    assert!(stall["at"] == "out" && stall["first_s"].as_f64() < stall["last_s"].as_f64(), "{stall}");
    signal("TERM");
    assert!(live.0.wait().unwrap().success());
    let (report, rows) = (folder.json("live.json"), folder.read("out.csv"));
    assert!(report["running"] == false && report["warnings"].to_string().contains("response_near_bound"));
    let values = rows.lines().skip(1).map(|row| row.split_once(',').unwrap().1.parse::<u64>().unwrap());
    assert!(values.eq((0..report["sources"]["log"]["read"].as_u64().unwrap()).step_by(4)));
}

/// Quotas alone would take six minutes for this burst, which is longer than `eventually` waits.
fn a_backlog_is_worked_off_in_the_slack(folder: &Folder, executable: &Path) {
    write(folder, 500_000, |n| 1000 * n.saturating_sub(300_000));
    let _live = Live(
        folder
            .command(executable, &["--output", "out=/dev/null", "--report", "slack.json"])
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let report = || folder.path("slack.json").exists().then(|| folder.json("slack.json"));
    let report =
        eventually(|| report().filter(|report| report["sources"]["log"]["read"].as_u64() > Some(300_000)));
    assert!(
        report["sinks"]["out"]["lost"] == 0 && breaches(&report).contains(&"burst_exceeded at log".into())
    );
}

#[test]
fn a_run_is_monitored() {
    let folder = Folder::new();
    let executable = folder.build("crate", PLAN, &[]);
    volumes_and_densities_are_measured(&folder, &executable);
    a_stall_is_reported_while_the_run_goes_on(&folder, &executable);
    a_backlog_is_worked_off_in_the_slack(&folder, &executable);
}
