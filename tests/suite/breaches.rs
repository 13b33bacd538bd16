//! When declarations fail, the guarantee is void and the data is not.

use std::io::Read;
use std::process::Stdio;

use crate::harness::{Finished, Folder, breaches, discarded, simulated};

fn plan(settings: &str) -> String {
    "[source.log]\nkind = 'csv'\npath = 'in.csv'\nrate = '1 kHz'\nburst = 0\nclass = 'event'
     time = { column = 't', unit = 'us' }\ncolumns.x = 'i32'
     [stream.even]\nfrom = 'log'\nwhere = 'x % 2 = 0'\ncost = { output = 0.5, deficit = 2, surplus = 2 }
     [sink.out]\nfrom = 'even'\nkind = 'csv'\npath = '-'
     [schedule]\nfuse = false\nmicroperiods = 10\n"
        .to_owned()
        + settings
}

/// 3,000 rows, with the microseconds and the value of each.
fn write(folder: &Folder, row: fn(u32) -> (u32, u32)) {
    folder.write(
        "in.csv",
        "t,x\n".to_owned() + &(0..3000).map(row).map(|(t, x)| format!("{t},{x}\n")).collect::<String>(),
    );
}

/// The breaches of a rehearsal, whose results have to be those of a replay.
fn rehearse(folder: &Folder, executable: &std::path::Path) -> Vec<String> {
    let rehearsed = folder.run(executable, &["--rehearse", "--report", "report.json"]).exits(0).stdout;
    assert!(
        rehearsed.lines().count() > 500 && rehearsed == folder.run(executable, &["--replay"]).exits(0).stdout
    );
    breaches(&folder.json("report.json"))
}

#[test]
fn under_the_average_rate_an_empty_ring_is_a_breach() {
    let folder = Folder::new();
    let executable = folder.build("crate", &plan("data_rate = 'average'"), &[]);
    write(&folder, |n| (1000 * n, n));
    assert_eq!(rehearse(&folder, &executable), [""; 0]);
    write(&folder, |n| (1000 * n, if n < 2000 { n } else { 1 }));
    assert_eq!(rehearse(&folder, &executable), ["ring_empty at out"]);
    write(&folder, |n| (1000 * n, 2 * n));
    assert!(rehearse(&folder, &executable).contains(&"ring_full at even".into()));
    // A consumer without headroom catches up too, instead of falling further and further behind.
    assert!(folder.json("report.json")["sinks"]["out"]["max_delay_s"].as_f64() < Some(0.2));
}

#[test]
fn under_the_maximum_rate_only_denser_input_is_one() {
    let folder = Folder::new();
    let executable = folder.build("crate", &plan(""), &[]);
    write(&folder, |n| (1000 * n, if n < 2000 { 2 * n } else { 1 }));
    assert_eq!(rehearse(&folder, &executable), [""; 0]);
    write(&folder, |n| (1000 * n.max(1000), 2 * n));
    assert!(rehearse(&folder, &executable).contains(&"delay_exceeded at out".into()));

    let stopping = folder.build("stopping", &plan("on_breach = 'stop'"), &[]);
    write(&folder, |n| (1000 * if (1500..1900).contains(&n) { 1500 } else { n }, 2 * n));
    let stopped = folder.run(&stopping, &["--rehearse"]).exits(3).says(&["on_breach", "breach at"]).stdout;
    // The burst is seen when it is read, which is ahead of its time.
    let whole = folder.run(&stopping, &["--replay"]).exits(0).stdout;
    assert!(
        stopped.lines().count() > 500 && stopped.len() < whole.len() && whole.starts_with(&stopped),
        "{} of {} rows",
        stopped.lines().count(),
        whole.lines().count()
    );
}

/// The periods of a stall are made up for far faster than a file's queue is sized for.
#[test]
fn catching_up_after_a_stall_loses_no_row() {
    let folder = Folder::new();
    let plan = simulated("a", "200 kHz", "event")
        + "[sink.out]\nfrom = 'a'\nkind = 'csv'\npath = 'out.csv'\n[target]\nmemory = '1 GiB'";
    let executable = folder.build("crate", &plan, &[]);
    let flags = ["--duration", "5s", "--record", ".", "--report", "report.json"];
    let running = folder.command(&executable, &flags).stderr(Stdio::piped()).spawn().unwrap();
    while std::fs::metadata(folder.path("out.csv")).map_or(0, |file| file.len()) < 100 {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    folder.run("sh", &["-c", &format!("kill -STOP {0}; sleep 4; kill -CONT {0}", running.id())]).exits(0);
    Finished::of(running.wait_with_output().unwrap()).exits(0);
    assert!(breaches(&folder.json("report.json")).contains(&"deadline_missed at out".into()));
    let rows =
        |file| folder.read(file).lines().filter(|line| line.starts_with(['0', '1', '2', '3', '4'])).count();
    assert_eq!(["out.csv", "a.csv"].map(rows), [1_000_000; 2]);
}

#[test]
fn a_stalled_file_loses_counted_rows_and_holds_up_no_other() {
    let folder = Folder::new();
    let plan = simulated("a", "50 kHz", "event")
        + "[sink.stalled]\nfrom = 'a'\nkind = 'csv'\npath = '-'\nqueue = '1 ms'\n";
    let executable = folder.build(
        "crate",
        &(plan + &discarded("other", "a") + "queue = '20 s'\n[target]\nmemory = '1 GiB'"),
        &[],
    );
    let mut command = folder
        .command(executable, &["--duration", "1s", "--output", "other=other.csv", "--report", "report.json"]);
    let mut running = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // Nobody reads the pipe until the other sink has most of its rows.
    while std::fs::read_to_string(folder.path("other.csv")).map_or(0, |text| text.lines().count()) < 40_000 {
        std::thread::sleep(std::time::Duration::from_millis(50));
        assert!(running.try_wait().unwrap().is_none());
    }
    let mut text = String::new();
    running.stdout.take().unwrap().read_to_string(&mut text).unwrap();
    Finished::of(running.wait_with_output().unwrap())
        .exits(3)
        .says(&["lost while writing stalled", "`queue`"]);
    let sinks = &folder.json("report.json")["sinks"];
    let (written, lost) =
        (sinks["stalled"]["written"].as_u64().unwrap(), sinks["stalled"]["lost"].as_u64().unwrap());
    assert_eq!(
        (written + lost, text.lines().count() as u64, &sinks["other"]["written"]),
        (50_000, written + 1, &50_000.into())
    );
}
