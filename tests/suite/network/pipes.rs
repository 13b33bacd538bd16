//! Live pipes, through one executable.

use std::fs::{self, File};
use std::io::Write;
use std::process::Stdio;

use super::{unix_millis, until};
use crate::harness::Folder;

const PLAN: &str = r#"
[source.own]
kind = "csv"
path = "-"
time = { column = "t", unit = "ms" }
on_bad_row = "skip"
rate = "100 Hz"
class = "event"
columns = { x = "i32" }

[source.live]
kind = "csv"
path = "fifo"
time = "arrival"
timeout = "100 ms"
rate = "100 Hz"
class = "step"
columns = { x = "i32" }

[sink]
own = { from = "own", kind = "csv", path = "own.csv", overwrite = true }
live = { from = "live", kind = "csv", path = "live.csv", overwrite = true }
"#;

#[test]
fn rows_pass_one_by_one_through_hand_overs_and_their_recording_replays() {
    let folder = Folder::new();
    let executable = folder.build("crate", PLAN, &[]);
    folder.run("mkfifo", &["fifo"]).exits(0);
    let (began, mut command) = (unix_millis(), folder.command(&executable, &["--record=run"]));
    let mut child =
        command.stdin(Stdio::piped()).stderr(File::create(folder.path("said")).unwrap()).spawn().unwrap();
    let (mut own, process) = (child.stdin.take().unwrap(), child.id().to_string());
    let read = |name: &str| fs::read_to_string(folder.path(name)).unwrap_or_default();
    let hand_over = |count: usize| {
        folder.run("kill", &["-HUP", &process]).exits(0);
        until(|| read("said").matches("has taken over").count() == count);
    };
    // The timeout expires before the FIFO has a writer.
    own.write_all(b"t,x\n0,0\n").unwrap();
    until(|| read("own.csv").ends_with("0,0\n") && read("live.csv").ends_with(",\n"));
    let mut live = File::options().write(true).open(folder.path("fifo")).unwrap();
    live.write_all(b"y,").unwrap();
    hand_over(1);
    live.write_all(b"x\r").unwrap();
    for row in 1..=4 {
        writeln!(own, "{row}0,{row}").and(write!(live, "0,{row}\r")).unwrap();
        until(|| ["own.csv", "live.csv"].iter().all(|file| read(file).contains(&format!(",{row}\n"))));
        (row == 2).then(|| hand_over(2));
    }
    until(|| read("live.csv").ends_with(",\n"));
    drop((own, live));
    assert_eq!(child.wait().unwrap().code(), Some(0), "{}", read("said"));

    let results = ["own.csv", "live.csv"].map(read);
    let rows = results[1].lines().skip(1).filter_map(|line| line.split_once(','));
    let (times, values): (Vec<f64>, String) =
        rows.map(|(time, value)| (time.parse::<f64>().unwrap() * 1e3, value)).unzip();
    assert!(
        values == "1234" && times.iter().all(|time| (began..=unix_millis()).contains(&(*time as i64))),
        "{results:?}"
    );
    let replay = |own: &str| {
        folder.run(&executable, &["--replay", "--overwrite-live", own, "--input=live=run/live.csv"])
    };
    replay("--input=own=run/own.csv").exits(0);
    assert_eq!(["own.csv", "live.csv"].map(read), results);

    folder.write("bad.csv", "t,x\n0,1.5\n10,2.5\n");
    replay("--input=own=bad.csv").exits(3).says(&["bad.csv: no row could be read, of 2"]);
}
