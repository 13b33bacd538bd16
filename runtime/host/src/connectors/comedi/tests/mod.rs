//! What the kernel's test driver cannot show, against the model of a board.

mod calibration;
mod clock;
mod lines;
mod outputs;

use qsc_comedi::model::{self, Model};
use qsc_comedi::probe;
use qsc_core::ring::{Pace, Reader};
use qsc_core::{Grid, Span, Time, Tuple};
use qsc_formats::Epoch;

use super::acquisition::Acquisition;
use super::lines::OutputLines;
use super::{Board, Channel, Command, Kind, Line, Outputs, Reference, Scan, Stream, Trigger};
use crate::board::ScanStats;
use crate::output::{Guard, Guards};
use crate::plan::{Plan, SinkPlan};
use crate::shared::Shared;
use crate::task::{Moment, Step};
use crate::testing::{MS, leak, ring, run_from};

const ORIGIN: Time = Time(100 * MS + 300_000);
const BOARD: Board = Board { device: "/dev/model", driver: "model", name: "model" };
const COMMAND: Command = Command {
    subdevice: 0,
    scan: Trigger::Timer(1_000_000),
    convert: Trigger::Timer(2000),
    wakes_each_scan: true,
};

type Pair = [f64; 2];

fn analog(subdevice: u32, number: u32, maxdata: u32) -> Channel {
    let kind = if subdevice == 0 { Kind::AnalogInput } else { Kind::AnalogOutput };
    Channel { range: (0, [-10_000_000, 10_000_000]), maxdata, ..Channel::digital(subdevice, kind, number) }
}

fn line(channel: Channel, safe: f64) -> (Line, Guard) {
    (
        Line { channel, scale: 1.0, offset: 0.0 },
        Guard { column: 0, limits: [-10.0, 10.0], safe, holds: false },
    )
}

fn outputs(lines: Vec<(Line, Guard)>) -> Outputs {
    let (lines, guards): (Vec<_>, Vec<_>) = lines.into_iter().unzip();
    let guards = Guards { outputs: guards.leak(), hold: Span::ZERO, expiry: Span(20 * MS) };
    Outputs { board: BOARD, lines: lines.leak(), guards }
}

/// Claims `lines`, and makes them safe.
fn secure(model: &Model, lines: Vec<(Line, Guard)>) -> Result<OutputLines<Model>, String> {
    let claimed = OutputLines::claim(model.clone(), leak(outputs(lines)));
    claimed.and_then(|lines| lines.secure().map(|()| lines)).map_err(|error| error.explain(BOARD.device))
}

/// A scan at 1 kHz.
fn plan_of(channels: [Channel; 2], stream: Option<Stream>) -> Scan {
    let (clock, channels) = (stream.as_ref().map(|_| 0), channels.to_vec().leak());
    Scan { key: "", board: BOARD, channels, grid: Grid::new(1000, 1), clock, settling: Span::ZERO, stream }
}

/// A run with one board and one sink.
fn run() -> &'static Shared {
    let (epoch, delay_bound) = (Epoch::Unix, Span(10 * MS));
    let sink = SinkPlan { epoch, delay_bound, delay_warning: delay_bound, ..SinkPlan::new("", &[]) };
    run_from(ORIGIN, Plan { device_clocks: 1, sinks: leak([sink]), ..Plan::DEFAULT })
}

fn stream(model: &Model) -> Stream {
    let sample_bytes = if model.state().is_wide { 4 } else { 2 };
    let (skew, wait) = (Span(2000), Span(MS));
    Stream { command: COMMAND, sample_bytes, buffer_bytes: 0, skew, wait, overwrites: false, slips: true }
}

/// An acquisition, with the task that releases it.
struct Rig {
    model: Model,
    shared: &'static Shared,
    stats: &'static ScanStats,
    step: Acquisition<Pair, Model>,
    reader: Reader<Pair>,
    period: i64,
    turns: i64,
    /// From a release to its turn.
    latency: i64,
}

impl Rig {
    fn new(model: &Model, scan: Scan, period: i64) -> Result<Self, String> {
        let ((writer, reader), shared, scan) = (ring::<_, 64>(), run(), leak(scan));
        let stats = leak(ScanStats::new(scan.channels.len(), &shared.clock_offsets[0]));
        let step = Acquisition::unused(shared, scan, stats, writer.quota(14)).on(model.clone());
        let step = step.map_err(|error| error.explain(BOARD.device))?;
        Ok(Self { model: model.clone(), shared, stats, step, reader, period, turns: 0, latency: 0 })
    }

    /// Channels 0 and 2, in turns of 10 ms.
    fn scanning(model: &Model, stream: Stream) -> Result<Self, String> {
        let maxdata = model.state().maxdata();
        Self::new(model, plan_of([0, 2].map(|number| analog(0, number, maxdata)), Some(stream)), 10 * MS)
    }

    /// Gives it `count` turns, each as soon as it is released. Returns its tuples, with the host's time.
    fn turns(&mut self, count: usize) -> Vec<(Tuple<Pair>, i64)> {
        let mut tuples = Vec::new();
        for _ in 0..count {
            let release = Time(101 * MS) - ORIGIN;
            let release = Span(release.0 + self.turns * self.period);
            let now =
                self.model.state().now.max((ORIGIN + release + self.shared.offset(Some(0))).0 + self.latency);
            (self.model.state().now, self.turns) = (now, self.turns + 1);
            self.step.step(Moment::Release(release));
            self.reader.begin(Pace::Free);
            tuples
                .extend(std::iter::from_fn(|| self.reader.pop_until(Time::NEVER)).map(|tuple| (tuple, now)));
            self.reader.finish();
        }
        tuples
    }
}

fn volts(sample: u32, maxdata: u32) -> f64 {
    -10.0 + 20.0 * f64::from(sample) / f64::from(maxdata)
}

fn scan(number: i64, maxdata: u32) -> Pair {
    [0, 1].map(|position| volts(model::sample(number, position, maxdata), maxdata))
}

#[test]
fn samples_of_both_widths_survive_reads_that_end_anywhere() {
    for is_wide in [false, true] {
        let model = Model::new();
        model.state().is_wide = is_wide;
        let (mut rig, maxdata) = (Rig::scanning(&model, stream(&model)).unwrap(), model.state().maxdata());
        let tuples = rig.turns(8000);
        assert!(tuples.len() > 79_000);
        for (number, (tuple, _)) in (101..).zip(&tuples) {
            assert_eq!(*tuple, Tuple::new(Time(number * MS), scan(number, maxdata)));
        }
        let at_an_end = tuples.iter().filter(|(tuple, _)| tuple.row[1].abs() == 10.0).count() as u64;
        assert!(at_an_end > 0 && rig.stats.clipped[1].count() == at_an_end);
    }
}

#[test]
fn a_drifting_board_builds_no_backlog() {
    for drift in [-300e-6, -100e-6, 100e-6, 300e-6] {
        let model = Model::new();
        model.state().drift = drift;
        let mut rig = Rig::scanning(&model, Stream { slips: false, ..stream(&model) }).unwrap();
        let tuples = rig.turns(60_000);
        let first = (100..104).find(|&number| tuples[0].0.row == scan(number, 0xffff)).unwrap();
        for (index, (tuple, read_at)) in (0..).zip(&tuples) {
            assert_eq!(*tuple, Tuple::new(Time((101 + index) * MS), scan(first + index, 0xffff)));
            let age = read_at - ((first + index) as f64 * 1e6 * (1.0 + drift)) as i64;
            assert!(
                index < 200 || age <= 10 * MS + 50_000,
                "scan {index} waited {age} ns at a drift of {drift}"
            );
        }
        // In ten minutes, the clocks have parted by as much as they should.
        let error = rig.shared.offset(Some(0)).0 as f64 - drift * 600e9;
        assert!(tuples.len() > 599_000 && (-1.1e6..2.1e6).contains(&error), "{error}");
    }
}

#[test]
fn the_boards_time_is_known_to_within_a_scan_and_its_delivery() {
    for drift in [-100e-6, 0.0, 100e-6] {
        let model = Model::new();
        model.state().drift = drift;
        let mut rig = Rig::scanning(&model, stream(&model)).unwrap();
        rig.latency = 50_000;
        let first = rig.turns(2)[0].0.row;
        let ahead = (100..104).find(|&number| first == scan(number, 0xffff)).unwrap() - 101;
        let mut error = |_| {
            rig.turns(1);
            let now = model.state().now;
            let truth = (now as f64 / (1.0 + drift)) as i64 - ahead * MS;
            truth - (now - rig.shared.offset(Some(0)).0)
        };
        let errors: Vec<i64> = (0..3000).map(&mut error).collect();
        let (least, most) = (errors.iter().min().unwrap(), errors.iter().max().unwrap());
        // The model delivers a scan 10 µs after it began.
        assert!(*least >= 0 && *most <= MS + 10_000, "{least} to {most} ns behind at a drift of {drift}");
    }
}

#[test]
fn an_overrun_is_a_gap_of_just_the_scans_that_were_lost() {
    let model = Model::new();
    model.state().capacity = 200;
    let mut rig = Rig::scanning(&model, stream(&model)).unwrap();
    let mut tuples = rig.turns(10);
    model.state().now += 1000 * MS;
    tuples.extend(rig.turns(200));
    let (gaps, rows): (Vec<Tuple<Pair>>, Vec<Tuple<Pair>>) =
        tuples.iter().map(|(tuple, _)| *tuple).partition(|tuple| tuple.is_gap());
    assert!(rows.iter().all(|tuple| tuple.row == scan(tuple.time.0 / MS, 0xffff)));
    let hole = rows.windows(2).find(|pair| pair[1].time - pair[0].time > Span(MS)).unwrap();
    assert_eq!(gaps.iter().map(|gap| gap.time).collect::<Vec<_>>(), [hole[0].time + Span(MS)]);
    let (stats, all) = (rig.stats, (rows[rows.len() - 1].time - rows[0].time).0 / MS + 1);
    assert_eq!((stats.overruns.count(), stats.lost.count()), (1, all as u64 - rows.len() as u64));
    assert!(stats.lost.count() >= 800 && all > 2000);
}

#[test]
fn what_dma_has_overwritten_never_passes_as_data() {
    // The buffer holds 200 ms. `overwrites` is what the plan knows of the board.
    let run = |stall: i64, overwrites: bool| {
        let model = Model::new();
        model.state().capacity = 200;
        model.state().overwrites = true;
        let mut rig = Rig::scanning(&model, Stream { overwrites, ..stream(&model) }).unwrap();
        let mut tuples = rig.turns(10);
        model.state().now += stall * MS;
        tuples.extend(rig.turns(200));
        let rows = || tuples.iter().map(|(tuple, _)| tuple).filter(|tuple| !tuple.is_gap());
        let wrong = rows().filter(|tuple| tuple.row != scan(tuple.time.0 / MS, 0xffff)).count();
        let all = (tuples[tuples.len() - 1].0.time - tuples[0].0.time).0 / MS + 1;
        assert_eq!(rig.stats.lost.count(), all as u64 - rows().count() as u64);
        (wrong, tuples.len() - rows().count())
    };
    assert_eq!(run(1000, false), (30, 1));
    for stall in (150..260).chain([1000]) {
        let (wrong, gaps) = run(stall, true);
        assert!(wrong == 0 && (stall >= 190 || gaps == 0) && (stall <= 200 || gaps == 1), "{stall} ms");
    }
}

#[test]
fn a_polled_input_settles_before_it_is_converted() {
    for (settling, is_right) in [(0, false), (10_000, true)] {
        let model = Model::new();
        model.state().settling = 5000;
        let channels = [0, 1].map(|number| analog(0, number, 0xffff));
        let plan = Scan { settling: Span(settling), ..plan_of(channels, None) };
        let tuples = Rig::new(&model, plan, MS).unwrap().turns(20);
        assert_eq!(tuples.len(), 20);
        assert!(tuples.iter().all(|(tuple, _)| (tuple.row == scan(tuple.time.0 / MS, 0xffff)) == is_right));
    }
}

#[test]
fn a_board_that_fails_or_falls_silent_breaks_the_stream_off() {
    for (fault, starts) in [(Some(libc::ENODEV), 1), (None, 4)] {
        let model = Model::new();
        let mut rig = Rig::scanning(&model, stream(&model)).unwrap();
        rig.turns(10);
        model.state().fault = fault;
        model.state().is_silent = true;
        rig.turns(1000);
        assert!(rig.reader.end().is_some_and(|end| end.broken));
        assert_eq!(rig.stats.fault.get().unwrap().raw_os_error(), fault.or(Some(libc::ETIMEDOUT)));
        assert_eq!(model.state().starts, starts);
    }
}

#[test]
fn another_board_or_command_is_refused_at_the_start() {
    type Change = fn(&mut model::State, &mut Stream);
    let cases: [(Change, &str); 8] = [
        (|board, _| board.name = "other", "is the board `other`"),
        (|board, _| board.tick = 300, "grants a scan every 999900 ns"),
        (|board, _| board.needs_consecutive = true, "refuses the plan's list"),
        (|board, _| board.is_wide = true, "samples of 2 bytes"),
        (|board, _| board.fault = Some(libc::EBUSY), "busy"),
        (|board, _| board.is_silent = true, "gives no scans"),
        (|_, stream| stream.command.convert = Trigger::Now, "cannot pace"),
        (|_, stream| stream.buffer_bytes = 1 << 30, "max_read_buffer_kb"),
    ];
    for (change, words) in cases {
        let model = Model::new();
        let mut stream = stream(&model);
        change(&mut model.state(), &mut stream);
        let message = Rig::scanning(&model, stream).err().unwrap();
        assert!(message.starts_with("/dev/model ") && message.contains(words), "{message}");
    }
    let current = Channel { range: (1, [0, 5_000_000]), ..analog(0, 0, 0xffff) };
    let common = Channel { reference: Reference::Common, ..analog(0, 0, 0xffff) };
    for (channel, words) in [
        (analog(0, 8, 0xffff), "no analog-input 8"),
        (current, "for 4..20 mA"),
        (common, "no reference `common`"),
    ] {
        let message = Rig::new(&Model::new(), plan_of([channel; 2], None), MS).err().unwrap();
        assert!(message.contains(words) && message.contains("--probe"), "{message}");
    }
}

#[test]
fn synchronous_reads_keep_to_their_instants_and_never_make_one_up() {
    let model = Model::new();
    let mut rig =
        Rig::new(&model, plan_of([0, 1].map(|number| analog(0, number, 0xffff)), None), MS / 2).unwrap();
    let mut tuples = rig.turns(20);
    model.state().now += 5 * MS;
    tuples.extend(rig.turns(20));
    let times: Vec<i64> = tuples.iter().map(|(tuple, _)| tuple.time.0 / MS).collect();
    assert_eq!(times, (101..=111).chain(115..=120).collect::<Vec<_>>());
    assert!(tuples.iter().all(|(tuple, _)| {
        if tuple.time == Time(111 * MS) {
            tuple.is_gap()
        } else {
            tuple.row == scan(tuple.time.0 / MS, 0xffff)
        }
    }));
    assert_eq!(rig.stats.lost.count(), 4);
}

#[test]
fn digital_lines_are_made_inputs_and_read_beyond_the_first_32() {
    let model = Model::new();
    model.state().outputs = u64::MAX;
    let lines = [3, 35].map(|number| Channel::digital(2, Kind::DigitalIo, number));
    let mut rig = Rig::new(&model, plan_of(lines, None), MS).unwrap();
    assert_eq!(model.state().outputs, !(1 << 3 | 1 << 35));
    for (levels, row) in [(1 << 3, [1.0, 0.0]), (1 << 35, [0.0, 1.0]), (!(1 << 3 | 1 << 35), [0.0, 0.0])] {
        model.state().lines = levels;
        assert_eq!(rig.turns(1)[0].0.row, row);
    }
    assert_eq!(rig.stats.clipped[0].count(), 0);
}

#[test]
fn a_probe_finds_the_limits_of_the_model() {
    let model = Model::new();
    model.state().is_wide = true;
    model.state().needs_consecutive = true;
    let text = probe::describe(&model).unwrap();
    let lines = [
        "maxdata = 262143\nranges = [\"-10..10 V\", \"4..20 mA\"]\nreferences = [\"ground\", \"differential\"]",
        "timers = \"both\"\ntick = \"50 ns\"\nconversion = \"2000 ns\"\nshortest = \"2000 ns\"\nlongest = \"500000000 ns\"",
        "entries = 64\nconsecutive = true\none_range = false\nsample_bytes = 4",
        "index = 2\nkind = \"digital-io\"\nchannels = 40",
    ];
    assert!(lines.iter().all(|line| text.contains(line)), "{text}");
    assert!(model.state().writes.is_empty());
}
