//! A source and a sink on a serial port, with a pseudo-terminal as the device.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use crate::harness::Folder;
use crate::running::Running;

const PLAN: &str = r#"
[source.meter]
kind = "serial"
device = "port"
baud = 250000
stop_bits = 2
format = "csv"
rate = "1 kHz"
class = "step"
columns = { n = "i32", volts = "f64" }

[sink.out]
from = "meter"
kind = "csv"
path = "out.csv"

[sink.heater]
from = "meter"
kind = "serial"
device = "port"
baud = 250000
stop_bits = 2
format = "csv"
columns.volts = { limits = [0, 0.75], safe = 0 }
rate = "200 Hz"
"#;

/// Passes its stdin to a terminal, which begins with the settings of a console. What that is sent goes to `heard`.
const DEVICE: &str = "import os, select
ours, theirs = os.openpty()
heard = open('heard', 'wb', 0)
print(os.ttyname(theirs), flush=True)
while True:
    if ours in select.select([0, ours], [], [])[0]: heard.write(os.read(ours, 4096))
    elif data := os.read(0, 4096): os.write(ours, data)
    else: break";

struct Device(Child);

impl Device {
    fn plug_in(folder: &Folder) -> Self {
        let mut command = folder.command("python3", &["-c", DEVICE]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let terminal = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        folder.run("ln", &["-sf", &terminal, "port"]).exits(0);
        Self(child)
    }

    fn say(&mut self, text: &str) {
        self.0.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    /// Another test may get its terminal's number at once.
    fn unplug(mut self, folder: &Folder) {
        fs::remove_file(folder.path("port")).unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn lines_survive_a_banner_a_hand_over_and_unplugging_and_their_recording_replays() {
    let folder = Folder::new();
    let executable = folder.build("crate", PLAN, &[]);
    folder.lint("crate");
    folder.run(&executable, &[]).exits(1).says(&["port", "does not exist"]);
    folder.write("port", "");
    folder.run(&executable, &[]).exits(1).says(&["no serial port", "--input"]);

    let mut device = Device::plug_in(&folder);
    let mut run = Running::start(&folder, &executable, &["--record=run"]);
    let until = |run: &mut Running, file: &str, text: &str| {
        run.until(|folder| folder.read_so_far(file).contains(text))
    };
    until(&mut run, "report.json", "meter");
    let settings = folder.run("stty", &["-a", "-F", "port"]).exits(0).stdout;
    for wanted in ["cstopb", "parmrk", "-echo", "-icanon", "-icrnl", "-ixon", "clocal"] {
        assert!(settings.split_whitespace().any(|word| word == wanted), "{wanted} in {settings}");
    }
    folder.run(&executable, &["--output=out=second.csv"]).exits(1).says(&["another program has it"]);

    // The first line is the end of "123,0.75".
    device.say("3,0.75\r\nMeter v1.2 ready\r\n1,0.25\r\n2,0");
    until(&mut run, "out.csv", ",1,0.25\n");
    assert!(run.offer(&executable).contains("has taken over"));
    device.say(".5\r\n3,oops\r\n4,1\r\n5,1.2");
    until(&mut run, "out.csv", ",4,1");
    until(&mut run, "heard", ",4,0.75\n");
    device.unplug(&folder);
    until(&mut run, "said", "it has gone");
    assert!(run.offer(&executable).contains("has taken over"));
    let mut device = Device::plug_in(&folder);
    until(&mut run, "said", "it is back");
    device.say("5\r\nMeter v1.2 ready\r\n6,1.5\n");
    until(&mut run, "out.csv", ",6,1.5\n");
    until(&mut run, "heard", ",6,0.75\n");
    run.signal("TERM");
    assert_eq!(run.child.wait().unwrap().code(), Some(3), "{}", folder.read("said"));
    device.unplug(&folder);
    let heard = folder.read("heard");
    let heard: Vec<_> = heard.lines().map(|line| line.split_once(',').unwrap().1).collect();
    assert_eq!(heard, [",0.0", "6,0.75", ",0.0"]);

    let rows = folder.read("out.csv");
    let values: Vec<_> = rows.lines().map(|row| row.split_once(',').unwrap().1).collect();
    assert_eq!(values, ["n,volts", "1,0.25", "2,0.5", "4,1.0", ",", "6,1.5"]);
    let counts = &folder.json("report.json")["sources"]["meter"];
    assert_eq!(["malformed", "preamble", "outages"].map(|key| counts[key].as_u64()), [1, 5, 1].map(Some));
    folder.run(&executable, &["--replay", "--input=meter=run/meter.csv", "--output=out=again.csv"]).exits(0);
    assert_eq!(folder.read("again.csv"), rows);
}
