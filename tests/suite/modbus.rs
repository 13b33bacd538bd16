//! Modbus TCP through one executable, against a server of the test's own. The system test has other servers, and RTU.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use crate::harness::{Folder, QSC, assert_has, assert_no_allocation, check, discarded};
use crate::running::Running;

const SOURCE: &str = r#"
[params]
server = "127.0.0.1:1"

[source.meter]
kind = "modbus"
address = "{server}"
unit_id = 7
rate = "20 Hz"
class = "step"
response_timeout = "30 s"
retain = "1 min"
columns.polls = { type = "i32", holding = 0, raw = "u16" }
columns."level{1..2}" = { type = "f64", holding = 2, raw = "i32", order = "CDAB", scale = 0.5 }
columns.ready = { type = "bool", holding = 6, bit = 15 }
columns.model = { type = "text(3)", input = 50 }

[sink.out]
from = "meter"
kind = "csv"
path = "out.csv"
"#;

const SINK: &str = r#"
[sink.drive]
from = "meter"
kind = "modbus"
address = "{server}"
unit_id = 7
response_timeout = "30 s"
queue = "30 s"
columns.polls = { holding = 100, raw = "u16", safe = 9999 }
columns.level1 = { holding = 101, raw = "i16", scale = 0.1, limits = [-4, 4], safe = 0 }
columns.ready = { coil = 3, safe = false }
"#;

const SAFE: [u16; 2] = [9999, 0];

/// Register 0 counts the times that it is read.
#[derive(Default)]
struct Unit {
    registers: BTreeMap<u16, u16>,
    /// Each request's function, first register and count or value.
    requests: Vec<(u8, u16, u16)>,
    written: Vec<[u16; 2]>,
    coil: bool,
    /// What the next request gets in place of an answer: this exception, or for 0 a closed connection.
    trouble: Option<u8>,
}

impl Unit {
    fn answer(&mut self, request: &[u8]) -> Option<Vec<u8>> {
        let word = |at: usize| u16::from_be_bytes([request[at], request[at + 1]]);
        let (function, first, count) = (request[0], word(1), word(3));
        self.requests.push((function, first, count));
        if let Some(code) = self.trouble.take_if(|_| function == 4) {
            return (code > 0).then(|| vec![function | 0x80, code]);
        }
        match function {
            5 => self.coil = count == 0xff00,
            16 => self.written.push([word(6), word(8)]),
            3 | 4 => {
                *self.registers.get_mut(&0).unwrap() += u16::from(first == 0);
                let words: Option<Vec<_>> =
                    (first..first + count).map(|number| self.registers.get(&number)).collect();
                let Some(words) = words else { return Some(vec![function | 0x80, 2]) };
                let bytes = words.into_iter().flat_map(|word| word.to_be_bytes());
                return Some([function, 2 * count as u8].into_iter().chain(bytes).collect());
            }
            _ => return Some(vec![function | 0x80, 1]),
        }
        Some(request[..5].into())
    }
}

#[derive(Clone)]
struct Server(Arc<Mutex<Unit>>, SocketAddr);

impl Server {
    fn start() -> Self {
        let registers =
            [(0, 0), (2, 0xfff6), (3, 0xffff), (4, 0), (5, 1), (6, 0x8000), (50, 0x4d31), (51, 0x3258)];
        let (listener, unit) = (
            TcpListener::bind("127.0.0.1:0").unwrap(),
            Unit { registers: registers.into(), ..Unit::default() },
        );
        let server = Self(Arc::new(Mutex::new(unit)), listener.local_addr().unwrap());
        let serving = server.clone();
        thread::spawn(move || listener.incoming().for_each(|stream| _ = serving.serve(stream.unwrap())));
        server
    }

    fn unit(&self) -> MutexGuard<'_, Unit> {
        self.0.lock().unwrap()
    }

    /// It is slow, so that a hand-over is likely to find a request under way.
    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        loop {
            let mut header = [0; 7];
            stream.read_exact(&mut header)?;
            let mut request = vec![0; usize::from(header[5]) - 1];
            stream.read_exact(&mut request)?;
            assert_eq!(header[6], 7);
            let Some(answer) = self.unit().answer(&request) else { return Ok(()) };
            header[5] = answer.len() as u8 + 1;
            thread::sleep(Duration::from_millis(7));
            stream.write_all(&[&header[..], &answer].concat())?;
        }
    }
}

#[test]
fn polls_and_writes_outlast_hand_overs_exceptions_and_an_outage_and_replay_exactly() {
    let (folder, server) = (Folder::new(), Server::start());
    let executable = folder.build("crate", &[SOURCE, SINK].concat(), &[]);
    folder.lint("crate");
    let param = format!("--param=server={}", server.1);
    let mut run = Running::start(&folder, &executable, format!("{param} --record=run"));
    for _ in 0..6 {
        run.until_grown("out.csv", 1);
        run.hand_over(&executable);
    }
    run.until_grown("out.csv", 1);
    let steady = folder.lines("out.csv") - 1;
    server.unit().trouble = Some(4);
    run.until_said("exception 4 (server device failure) from unit 7 to the read of input 50 to 51", 1);
    run.until_grown("out.csv", 2);
    server.unit().trouble = Some(0);
    run.until_said("it is back", 1);
    run.until_grown("out.csv", 3);
    run.until(|_| server.unit().coil);
    run.signal("TERM");
    let (finished, report) = (run.finish(), folder.report());
    // The outage may have kept a row from the unit.
    let lost = report["sinks"]["drive"]["lost"].as_u64().unwrap();
    finished.exits(if lost > 0 { 3 } else { 0 });
    assert_eq!(report["sinks"]["drive"]["written"], folder.lines("out.csv") as u64 - 1 - lost);

    let rows = folder.read("out.csv");
    let values: Vec<&str> = rows.lines().skip(1).map(|row| row.split_once(',').unwrap().1).collect();
    let wanted = |poll| format!("{poll},-5.0,32768.0,true,M12");
    // The first read has counted too, though it was refused for its hole.
    assert_eq!(values[..steady], Vec::from_iter((2..steady + 2).map(wanted)));
    let odd: Vec<_> = values.iter().filter(|row| !row.ends_with("M12")).collect();
    assert!(matches!(odd[..], [refused, &",,,,"] if refused.ends_with("true,")), "{odd:?}");
    let counts = ["exceptions", "server_device_failure", "timeouts", "outages", "gaps"];
    assert_eq!(counts.map(|key| &report["sources"]["meter"][key]), [1, 1, 0, 1, 1]);
    assert_no_allocation(&report);
    {
        let unit = server.unit();
        let kinds = std::collections::BTreeSet::from_iter(unit.requests.iter().copied());
        let wanted = [(3, 0, 1), (3, 0, 7), (3, 2, 5), (4, 50, 2), (5, 3, 0), (5, 3, 0xff00), (16, 100, 2)];
        assert_eq!(Vec::from_iter(kinds), wanted);
        assert_eq!(unit.requests.iter().filter(|&&request| request == (3, 0, 7)).count(), 1);
        let written = [SAFE].into_iter().chain((2..steady as u16).map(|poll| [poll, -40_i16 as u16]));
        assert_eq!(unit.written[..steady - 1], Vec::from_iter(written));
        assert_eq!((unit.written.last(), unit.coil), (Some(&SAFE), false));
    }

    let before = server.unit().requests.len();
    folder.run("mv", "history kept").exits(0);
    for input in ["run/meter.csv", "kept/meter"] {
        folder
            .run(&executable, format!("{param} --replay --input=meter={input} --output=out=again.csv"))
            .exits(0);
        assert_eq!(folder.read("again.csv"), rows, "{input}");
        folder.run("rm", "-rf history").exits(0);
    }
    assert_eq!(server.unit().requests.len(), before);

    // A hand-over that removes the sink leaves its outputs safe, and a rollback drives them again. A fatal signal makes
    // them safe, also in an executable that has got the run back.
    let without_sink = folder.build("other", SOURCE, &[]);
    let mut run = Running::start(&folder, &executable, format!("{param} --output=out=second.csv"));
    run.until(|_| server.unit().coil);
    run.hand_over(&without_sink);
    assert!(matches!(&*server.unit(), unit if unit.written.last() == Some(&SAFE) && !unit.coil));
    run.signal("SEGV");
    run.until_said("it crashed with", 1);
    run.until(|_| server.unit().coil);
    run.hand_over(&without_sink);
    assert!(matches!(&*server.unit(), unit if unit.written.last() == Some(&SAFE) && !unit.coil));
    run.hand_over(&executable);
    run.until(|_| server.unit().coil);
    run.hand_over(&executable);
    run.signal("SEGV");
    run.until_said("it crashed with", 2);
    let written = server.unit().written.len();
    run.until(|_| matches!(&*server.unit(), unit if unit.written.len() > written + 1 && unit.coil));
    run.signal("USR1");
    run.child.wait().unwrap();
    assert!(matches!(&*server.unit(), unit if unit.written.last() == Some(&SAFE) && !unit.coil));
}

#[test]
fn a_probe_only_reads_and_gives_a_source() {
    let (folder, server) = (Folder::new(), Server::start());
    let source = folder.run(QSC, format!("probe modbus://{} --unit-id 7", server.1)).exits(0).stdout;
    let columns = source.lines().filter_map(|line| line.strip_prefix("columns.holding_")?.split(' ').next());
    assert_eq!(Vec::from_iter(columns), ["0", "2", "3", "4", "5", "6"]);
    assert_has(
        &source,
        &["holding = 2 }  # 65526; as i16 -10", "`coil` 0 to 15: exception 1 (illegal function)"],
    );
    assert_eq!(check(&(source + &discarded("out", "unit_7")))["admitted"], true);
    let nothing =
        folder.run(QSC, format!("probe modbus://{} --unit-id 7 --registers 65530..65534", server.1));
    nothing.exits(2).says(&["has given nothing", "illegal data address"]);
    assert!(server.unit().requests.iter().all(|&(function, ..)| function <= 4));
}
