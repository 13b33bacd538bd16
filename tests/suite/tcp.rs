//! Sources and sinks that connect to TCP servers of the test's own.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use crate::harness::{Folder, QSC, assert_has, assert_no_allocation, check, discarded};
use crate::running::Running;

const PLAN: &str = r#"
[params]
device = "127.0.0.1:1"
logger = "127.0.0.1:1"

[source.meter]
kind = "tcp"
address = "{device}"
format = "csv"
first_line = "skip"
rate = "100 Hz"
class = "step"
columns = { n = "i64", volts = "f64" }

[sink.valve]
from = "meter"
kind = "tcp"
address = "{device}"
format = "csv"
columns.volts = { limits = [0, 5], safe = -1 }
timeout = "3 s"

[source.records]
kind = "tcp"
address = "{logger}"
format = "binary"
byte_order = "big"
rate = "100 Hz"
class = "event"
columns = { code = "i16" }

[sink.log]
from = "records"
kind = "tcp"
address = "{logger}"
format = "json"
queue = "30 s"
"#;

struct Peer(BufReader<TcpStream>);

impl Peer {
    fn accept(server: &TcpListener) -> Self {
        let (stream, _) = server.accept().unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        Self(BufReader::new(stream))
    }

    fn say(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    /// The next lines, without their times.
    #[track_caller]
    fn hears(&mut self, wanted: &[&str]) {
        let lines = self.0.by_ref().lines().take(wanted.len()).map(Result::unwrap);
        assert_eq!(Vec::from_iter(lines.map(|line| line.split_once(',').unwrap().1.to_owned())), wanted);
    }

    #[track_caller]
    fn hears_no_more(self) {
        assert_eq!(io::read_to_string(self.0).unwrap(), "");
    }
}

#[test]
fn rows_and_safe_values_outlast_a_banner_a_hand_over_a_silence_and_an_outage() {
    let folder = Folder::new();
    let executable = folder.build("crate", PLAN, &[]);
    folder.lint("crate");
    let [device, logger] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [at_device, at_logger] = [&device, &logger].map(|server| server.local_addr().unwrap());
    let params = format!("--param=device={at_device} --param=logger={at_logger}");

    let mut run = Running::start(&folder, &executable, format!("{params} --record=run"));
    let (mut valve, mut log) = (Peer::accept(&device), Peer::accept(&logger));
    valve.hears(&[",-1.0"]);
    valve.say("3,0.75\r\nMeter v1.2 ready\r\n9007199254740993,7\r\n2,\r\n3,2");
    valve.hears(&["9007199254740993,5.0", "2,-1.0"]);
    log.say([0, 1, 1]);
    log.hears(&["\"code\":1}"]);
    run.hand_over(&executable);
    log.say([2]);
    log.hears(&["\"code\":258}"]);
    valve.say(".5\r\n");
    valve.hears(&["3,2.5", ",-1.0"]);
    valve.say("4,1\n5,1.2");
    valve.hears(&["4,1.0"]);

    // The gap in the source makes the output safe, and that is the first that the next connection hears.
    drop((valve, device));
    run.until_report(|report| report["sources"]["meter"]["gaps"] == 1);
    run.hand_over(&executable);
    let device = TcpListener::bind(at_device).unwrap();
    let mut valve = Peer::accept(&device);
    valve.hears(&[",-1.0"]);
    valve.say("5\n6,1.5\n");
    valve.hears(&["6,1.5"]);
    let report = run.stop();
    valve.hears(&[",-1.0"]);
    [valve, log].into_iter().for_each(Peer::hears_no_more);
    assert_no_allocation(&report);
    let counts =
        ["written", "lost", "clamped", "timeouts", "outages"].map(|key| &report["sinks"]["valve"][key]);
    assert_eq!(counts, [6, 0, 1, 1, 1]);
    assert_eq!(["preamble", "malformed", "outages"].map(|key| &report["sources"]["meter"][key]), [4, 0, 1]);

    // In virtual time, only a sink without outputs can be asked to send.
    let replay = format!("{params} --replay --input=meter=run/meter.csv --input=records=run/records.csv");
    folder.run(&executable, format!("{replay} --send=valve")).exits(2).says(&["(log)"]);
    folder.run(&executable, format!("{replay} --send=log")).exits(0).says(&["`valve` drives nothing"]);
    Peer::accept(&logger).hears(&["\"code\":1}", "\"code\":258}"]);
    device.set_nonblocking(true).unwrap();
    assert!(device.accept().is_err());
    device.set_nonblocking(false).unwrap();

    let mut run = Running::start(&folder, &executable, &*params);
    let mut valve = Peer::accept(&device);
    valve.say("\n7,3\n");
    valve.hears(&[",-1.0", "7,3.0"]);
    run.signal("USR1");
    assert_eq!(run.child.wait().unwrap().signal(), Some(10));
    valve.hears(&[",-1.0"]);
    valve.hears_no_more();
}

#[test]
fn a_probe_only_listens_and_gives_a_source() {
    let cases = [
        (
            "5\nready\n1;on;a\n2.5;off;b\n",
            ["\";\"", "value_1 = \"f64\"", "value_2 = \"bool\"", "value_3 = \"text(16)\""],
        ),
        (
            "\n{}\n{\"time\":1,\"a b\":null}\n{\"time\":2,\"a b\":3}\n",
            ["json", "header = \"time\"", "\"a b\" = \"f64\"", "step"],
        ),
        ("x\nair,room=a t=1,n=2i\n", ["influx", "room = \"text(16)\"", "t = \"f64\"", "n = \"f64\""]),
    ];
    for (lines, wanted) in cases {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let target = format!("probe tcp://{}", server.local_addr().unwrap());
        let probe = std::thread::spawn(move || Folder::new().run(QSC, target).exits(0).stdout);
        let mut peer = Peer::accept(&server);
        peer.say(lines);
        peer.0.get_ref().shutdown(std::net::Shutdown::Write).unwrap();
        let source = probe.join().unwrap();
        peer.hears_no_more();
        assert_has(&source, &wanted);
        assert_eq!(check(&(source + &discarded("out", "device")))["admitted"], true);
    }
}
