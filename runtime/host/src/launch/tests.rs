//! Live runs whose decoders and writers panic. Each has a process of its own, since it sets hooks and locks memory.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use qsc_core::{Grid, Span};
use qsc_formats::csv::Csv;
use qsc_formats::text::{CsvMessages, TextFile};
use qsc_formats::{Decode, Encode, Epoch, FieldReader, FieldWriter};

use crate::connectors::{files, simulate, tcp};
use crate::console::Failure;
use crate::link::Encoding;
use crate::options::Options;
use crate::output::{Guard, Guards};
use crate::plan::{Plan, SinkPlan, SourcePlan, StepPlan, TaskPlan};
use crate::run::Run;
use crate::sys;
use crate::task::{Queue, SourceQueues};
use crate::testing::{MS, leak, ring, source};

/// It cannot be decoded if it is -1, nor written if it is -2.
#[derive(Clone, Copy)]
struct Faulty([f64; 1]);

impl qsc_core::Row for Faulty {
    const NULL: Self = Self([f64::NAN]);
}

qsc_core::state!(Faulty: 0);

impl Decode for Faulty {
    fn decode(&mut self, column: usize, reader: &mut impl FieldReader) {
        self.0.decode(column, reader);
        assert!(self.0 != [-1.0], "in a decoder");
    }
}

impl Encode for Faulty {
    fn encode(&self, writer: &mut impl FieldWriter) {
        if self.0 == [-2.0] && std::thread::current().name() == Some("write") {
            IS_IO_STACK_LOCKED.get_or_init(is_stack_locked);
            panic!("in a writer");
        }
        self.0.encode(writer);
    }
}

static IS_IO_STACK_LOCKED: OnceLock<bool> = OnceLock::new();
static ARE_OUTPUTS_SAFE: AtomicBool = AtomicBool::new(false);
static RAN_WITH_SAFE_OUTPUTS: AtomicBool = AtomicBool::new(false);

fn is_stack_locked() -> bool {
    let maps = fs::read_to_string("/proc/self/smaps").unwrap();
    let (here, address) = (&raw const maps as usize, |hex| usize::from_str_radix(hex, 16).ok());
    let range = |line| {
        str::split_once(line, '-')
            .and_then(|(from, rest)| Some(address(from)?..address(rest.split(' ').next()?)?))
    };
    let mut mapping = maps.lines().skip_while(|line| range(line).is_none_or(|range| !range.contains(&here)));
    mapping.find(|line| line.starts_with("VmFlags:")).unwrap().contains(" lo ")
}

const NAMES: [&str; 3] = ["decoded", "written", "sound"];
const INPUT: files::Source = files::Source { path: "in.csv" };
const OUTPUTS: [files::Sink; 3] = [
    files::Sink::new("decoded.csv", "csv"),
    files::Sink::new("written.csv", "csv"),
    files::Sink::new("sound.csv", "csv"),
];

/// Each source has a sink of its name.
fn wire(run: &mut Run) -> Result<(), Failure> {
    sys::before_any_exit(|| ARE_OUTPUTS_SAFE.store(true, Relaxed));
    let ([a, b, c], queues) = ([(); 3].map(|()| ring::<Faulty, 256>()), SourceQueues::new::<16, 2>);
    let mut file = INPUT.open::<TextFile, _>(run, 0, queues(), a.0)?;
    let signal = |bad| move |_, number| Faulty([if number == 50 { bad } else { 0.0 }]);
    let mut signals = [
        simulate::open(run, 1, queues(), b.0, signal(-2.0))?,
        simulate::open(run, 2, queues(), c.0, signal(0.0))?,
    ];
    let sink =
        |(index, input): (usize, _)| OUTPUTS[index].open::<Csv, _>(run, index, Queue::new::<256>(), input);
    let mut sinks = [(0, a.1), (1, b.1), (2, c.1)].map(sink);
    run.task(move |turn| {
        RAN_WITH_SAFE_OUTPUTS.fetch_or(ARE_OUTPUTS_SAFE.load(Relaxed), Relaxed);
        turn.run(&mut file);
        signals.iter_mut().for_each(|signal| turn.run(signal));
        sinks.iter_mut().for_each(|sink| turn.run(sink));
    });
    Ok(())
}

fn run_here() {
    fs::write("in.csv", format!("x\n{}-1\n", "0\n".repeat(40))).unwrap();
    let mut sources = NAMES.map(|name| SourcePlan { name, epoch: Epoch::Relative, ..source(&["x"]) });
    sources[0].connector = &INPUT;
    let sinks =
        [0, 1, 2].map(|index| SinkPlan { connector: &OUTPUTS[index], ..SinkPlan::new(NAMES[index], &["x"]) });
    let steps = leak([const { StepPlan::new("", "", "", "") }; 6]);
    let tasks = leak([TaskPlan { steps, journal: 8, ..TaskPlan::new("task", Grid::new(100, 1)) }]);
    let (sources, sinks) = (leak(sources), leak(sinks));
    let plan = leak(Plan { sources, sinks, tasks, bounds: "{}", stack_bytes: 1 << 18, ..Plan::DEFAULT });
    let options =
        Options { duration: Some(Span(2000 * MS)), report: Some("report.json".into()), ..Options::new(plan) };
    assert_eq!(super::execute(options, wire, None).unwrap(), 1);
    assert!(ARE_OUTPUTS_SAFE.load(Relaxed) && !RAN_WITH_SAFE_OUTPUTS.load(Relaxed));
    assert_eq!(IS_IO_STACK_LOCKED.get(), Some(&false));
}

/// Runs the present test again in `folder`, with `word` in the variable `QSTREAM_TEST_CHILD`.
fn child(folder: &tempfile::TempDir, word: &str) -> Command {
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", std::thread::current().name().unwrap()]).env("QSTREAM_TEST_CHILD", word);
    child.current_dir(folder);
    child
}

#[test]
fn a_panic_in_a_decoder_or_a_writer_costs_only_its_source_or_sink() {
    if std::env::var_os("QSTREAM_TEST_CHILD").is_some() {
        run_here();
        // The harness would set a hook, and so wait for the threads that sleep in this one.
        std::process::exit(0);
    }
    let folder = tempfile::tempdir().unwrap();
    let output = child(&folder, "1").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    let read = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    let report: serde_json::Value = serde_json::from_str(&read("report.json")).unwrap();
    let count = |sink: &str, key: &str| report["sinks"][sink][key].as_u64().unwrap();
    for name in NAMES {
        assert_eq!(read(&format!("{name}.csv")).lines().count() as u64, 1 + count(name, "written"));
    }
    assert!((16..=40).contains(&count("decoded", "written")) && count("written", "written") <= 50);
    assert_eq!(
        (count("written", "written") + count("written", "lost"), count("sound", "written")),
        (200, 200)
    );
    let errors: Vec<String> = serde_json::from_value(report["errors"].clone()).unwrap();
    let [decoder, writer] = &errors[..] else { panic!("{errors:?}") };
    assert!(decoder.starts_with("in.csv: nothing more was read") && decoder.ends_with("in a decoder"));
    let lost = format!("written.csv: {} rows lost", count("written", "lost"));
    assert!(writer.starts_with(&lost) && writer.ends_with("in a writer"), "{writer}");
}

static VALVE: OnceLock<tcp::Sink> = OnceLock::new();

fn wire_valve(run: &mut Run) -> Result<(), Failure> {
    let (writer, reader) = ring::<Faulty, 256>();
    let signal = |_, _| Faulty([if fs::exists("moved").unwrap() { -2.0 } else { 1.0 }]);
    let mut source = simulate::open(run, 0, SourceQueues::new::<16, 2>(), writer, signal)?;
    let mut sink = VALVE.get().unwrap().open::<CsvMessages, _>(run, 0, Queue::new::<256>(), reader)?;
    run.task(move |turn| {
        turn.run(&mut source);
        turn.run(&mut sink);
    });
    Ok(())
}

/// It has no end and its values do not expire, so nothing but the panic makes them safe.
fn drive_valve(address: &'static str) {
    let outputs = &[Guard { column: 0, limits: [0.0, 5.0], safe: 9.0, holds: true }];
    let connector = VALVE.get_or_init(|| tcp::Sink {
        endpoint: leak(tcp::Server { address, usual_port: None }),
        pacing: tcp::Pacing { queue: Span(60_000 * MS), interval: Span::ZERO },
        guards: Some(Guards { outputs, hold: Span::ZERO, expiry: Span(60_000 * MS) }),
        format: "csv",
        encoding: Encoding::DEFAULT,
    });
    let sources = leak([SourcePlan { epoch: Epoch::Relative, ..source(&["x"]) }]);
    let sinks = leak([SinkPlan { connector, ..SinkPlan::new("valve", &["x"]) }]);
    let steps = leak([const { StepPlan::new("", "", "", "") }; 2]);
    let tasks = leak([TaskPlan { steps, journal: 8, ..TaskPlan::new("task", Grid::new(100, 1)) }]);
    let plan = leak(Plan { sources, sinks, tasks, bounds: "{}", stack_bytes: 1 << 18, ..Plan::DEFAULT });
    super::execute(Options::new(plan), wire_valve, None).unwrap();
}

#[test]
fn a_panic_in_the_thread_that_writes_outputs_makes_them_safe() {
    if let Ok(address) = std::env::var("QSTREAM_TEST_CHILD") {
        return drive_valve(address.leak());
    }
    let (folder, server) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = server.local_addr().unwrap().to_string();
    let mut child = child(&folder, &address).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let (stream, _) = server.accept().unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    let has_moved = lines.any(|line| line.ends_with(",1.0"));
    fs::write(folder.path().join("moved"), "").unwrap();
    let is_safe = lines.any(|line| line.ends_with(",9.0"));
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(has_moved && is_safe);
}
