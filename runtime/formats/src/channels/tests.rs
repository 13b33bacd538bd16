//! Sources on small TDMS files, and both readers on damaged ones. The system test `formats` has the peers.

#![cfg(all(feature = "parquet", feature = "tdms"))]

use std::io::Seek;
use std::sync::Mutex;
use std::time::Duration;

use qsc_core::{Direction, Grid, Row, Span, State, Tape, Time, Tuple};

use super::listing::{listing, mangled};
use super::*;
use crate::testing::{Mixed, NAMES, seeds};
use crate::time::seconds;
use crate::*;

fn text(words: &str) -> Vec<u8> {
    [&(words.len() as u32).to_le_bytes(), words.as_bytes()].concat()
}

/// A segment with one channel of `f64`. A property whose name ends in `time` has seconds since 1970.
fn segment(path: &str, values: &[f64], properties: &[(&str, f64)]) -> Vec<u8> {
    let words = |words: &[usize]| Vec::from_iter(words.iter().flat_map(|&word| (word as u32).to_le_bytes()));
    let path = format!("/'{}'", path.replace('/', "'/'"));
    let mut metadata =
        [words(&[1]), text(&path), words(&[20, 10, 1, values.len(), 0, properties.len()])].concat();
    for &(name, value) in properties {
        let stamp = ((value + 2_082_844_800.0) * 2_f64.powi(64)) as i128;
        let value = match name.ends_with("time") {
            true => [&words(&[0x44])[..], &stamp.to_le_bytes()].concat(),
            false => [&words(&[10])[..], &value.to_le_bytes()].concat(),
        };
        metadata.extend([text(name), value].concat());
    }
    let lead_in = words(&[14, 4713, metadata.len() + 8 * values.len(), 0, metadata.len(), 0]);
    [b"TDSm".into(), lead_in, metadata, values.iter().flat_map(|value| value.to_le_bytes()).collect()]
        .concat()
}

struct Stored(File);

impl ByteSource for Stored {
    fn read(&mut self, buffer: &mut [u8], _timeout: Duration) -> std::io::Result<usize> {
        std::io::Read::read(&mut self.0, buffer)
    }

    fn file(&self) -> Option<&File> {
        Some(&self.0)
    }
}

fn stored(bytes: &[u8]) -> File {
    let mut file = listing::file(bytes);
    file.rewind().map(|()| file).unwrap()
}

struct Keys<const OWN: bool>;

impl<const OWN: bool> Selects for Keys<OWN> {
    const KIND: &str = "tdms";
    const SELECTION: Selection = Selection { group: GroupChoice::Any, has_own_times: OWN };
}

impl Log for Mutex<Vec<String>> {
    fn note(&self, _file: &str, text: &str) {
        self.lock().unwrap().push(format!("note: {text}"));
    }

    fn count_unreadable(&self, _cells: u64) {}
}

/// The first columns of `Mixed` from these channels, at 4 Hz.
fn request(headers: &[&'static str], timing: Timing) -> Request {
    let column =
        |(index, &header): (usize, _)| Wanted::of::<Mixed>(index, NAMES[index], Place::Header(header), true);
    Request {
        source: "rig",
        columns: headers.iter().enumerate().map(column).collect(),
        timing,
        default_unit: TimeUnit::Seconds,
        dialect: Dialect::DETECTED,
        disorder: 0,
        grid: Grid::new(4, 1),
        log: &(),
    }
}

fn timed(unit: TimeUnit) -> Timing {
    Timing::Column(Place::Header("t"), unit)
}

/// Each row, bad row and note. It is handed over after every `stay` calls, and reads batches too.
fn play<const OWN: bool>(bytes: &[u8], request: &Request, stay: usize) -> Vec<String> {
    let log: &Mutex<Vec<String>> = Box::leak(Box::default());
    let (file, request) = (stored(bytes), Request { log, ..request.clone() });
    let input = || Input::new(Stored(file.try_clone().unwrap()));
    let say = |line: String| log.lock().unwrap().push(line);
    let spell = |time: Option<Time>, row: &Mixed| {
        let mut cells = Vec::from_iter(time.map(|time| seconds(Span(time.0))));
        row.encode(&mut cells);
        say(cells[..request.columns.len() + usize::from(time.is_some())].join("|"));
    };
    let run = || {
        let mut source = ChannelSource::<Keys<OWN>>::open(request.clone(), input(), "")?;
        for call in 1.. {
            let (mut row, mut slots) = (Mixed::NULL, [Tuple::new(Time(0), Mixed::NULL); 3]);
            match source.next(&mut row, Span::ZERO) {
                Ok(Next::Row(time)) => spell(time, &row),
                Ok(_) => break,
                Err(why) if source.has_passed_bad_row() => say(format!("bad: {why}")),
                Err(why) => return Err(why),
            }
            let count = source.batch(&mut slots, TimeLimits::ANY);
            slots[..count]
                .iter()
                .for_each(|slot| spell(Some(slot.time).filter(|&time| time != Time::MIN), &slot.row));
            if call % stay == 0 {
                let mut state = [0; 256];
                source.pass(&mut Tape::new(Direction::Save, &mut state, Time(0)));
                source = Format::resume(
                    request.clone(),
                    input(),
                    &mut Tape::new(Direction::Load, &mut state, Time(0)),
                );
            }
        }
        Ok(())
    };
    run().unwrap_or_else(|why| say(format!("fatal: {why}")));
    log.lock().unwrap().clone()
}

/// With a hand-over at every turn too.
#[track_caller]
fn expect<const OWN: bool>(segments: &[Vec<u8>], request: &Request, wanted: &[&str]) {
    for stay in [usize::MAX, 1] {
        crate::tests::expect(play::<OWN>(&segments.concat(), request, stay), wanted);
    }
}

#[test]
fn a_value_that_its_column_cannot_hold_makes_a_bad_row() {
    let file =
        [segment("G/x", &[0.1, f64::NAN, 2.0, 3.0, 4.0], &[]), segment("G/n", &[1.0, 2.5, 3e9, -4.0], &[])];
    let wanted = [
        "note: the channel `n` has 4 of its group's 5 values; the rest is NULL",
        "0.1|1",
        "bad: row 2: `2.5` in the column `n` is not a whole number that fits i32; give the column type = \"f64\"",
        "bad: row 3: …give the column type = \"i64\"",
        "3.0|-4",
        "4.0|",
    ];
    expect::<false>(&file, &request(&["X", "G/n"], Timing::Counted), &wanted);
    let mut pruned = request(&["x", "n"], Timing::Counted);
    (pruned.columns[1].is_read, pruned.dialect.missing) = (false, &["3"]);
    expect::<false>(&file, &pruned, &["0.1|", "|", "2.0|", "|", "4.0|"]);
}

#[test]
fn times_are_exact() {
    let file =
        [segment("G/t", &[0.1, 1_700_000_000.01, f64::NAN], &[]), segment("G/x", &[1.0, 2.0, 3.0], &[])];
    let wanted = ["0.1|1.0", "1700000000.01|2.0", "bad: row 3: the time, `t`, is missing"];
    expect::<false>(&file, &request(&["x"], timed(TimeUnit::Seconds)), &wanted);
    let year = 365 * 86_400;
    assert_eq!(
        Clock::Even { offset: 0.5, increment: 1.0 / 3000.0 }.time_of(3000 * 86_400 + 1),
        Some(86_400_500_333_333)
    );
    assert_eq!(
        Clock::Even { offset: 0.0, increment: 0.001 }.time_of(1000 * year),
        Some(1_000_000_000 * year as i64)
    );
}

#[test]
fn a_counter_that_wraps_goes_on_through_a_hand_over() {
    let file =
        [segment("G/t", &[4.0, 8.0, 2.0, 6.0, 0.0, 4.0, 8.0, 2.0], &[]), segment("G/x", &[1.0; 8], &[])];
    let mut request = request(&["x"], timed(TimeUnit::Seconds));
    request.dialect.wrap = Some(10_000_000_000);
    expect::<false>(
        &file,
        &request,
        &["4|1.0", "8|1.0", "12|1.0", "16|1.0", "20|1.0", "24|1.0", "28|1.0", "32|1.0"],
    );
}

#[test]
fn a_waveform_has_its_start_its_rate_and_its_pauses() {
    let piece = |start, increment| {
        segment("G/x", &[1.0, 2.0], &[("wf_increment", increment), ("wf_start_time", start)])
    };
    let (dated, counted) = (request(&["x"], timed(TimeUnit::DateTime)), request(&["x"], Timing::Counted));
    let even = [piece(1000.0, 0.25), piece(1000.5, 0.25)];
    expect::<true>(&even, &dated, &["1000|1.0", "1000.25|2.0", "1000.5|1.0", "1000.75|2.0"]);
    expect::<true>(&even[..1], &request(&["x"], timed(TimeUnit::Seconds)), &["0|1.0", "0.25|2.0"]);
    expect::<false>(&even, &counted, &["1.0", "2.0", "1.0", "2.0"]);
    let paused = [piece(1000.0, 0.25), piece(1060.0, 0.25)];
    expect::<true>(&paused, &dated, &["1000|1.0", "1000.25|2.0", "1060|1.0", "1060.25|2.0"]);
    expect::<false>(&paused, &counted, &["fatal: its rows are not evenly spaced…time = { unit = \"s\" }"]);
    expect::<false>(&[piece(0.0, 1.0 / 2560.0)], &counted, &["fatal: its rate is not…rate = \"2560 Hz\""]);
    expect::<true>(&[piece(0.0, 60.0)], &dated, &["fatal: its rate is not…rate = \"1 per 60 s\""]);
}

#[test]
fn relative_times_of_a_series_count_from_its_first_file() {
    let open = |start| {
        let file = stored(&segment("G/x", &[1.0], &[("wf_increment", 0.25), ("wf_start_time", start)]));
        let request = request(&["x"], timed(TimeUnit::Seconds));
        ChannelSource::<Keys<true>>::open(request, Input::new(Stored(file)), "").unwrap()
    };
    let [first, mut second, mut third] = [1000.0, 1060.0, 1100.5].map(open);
    second.follow(&first);
    third.follow(&second);
    assert_eq!(third.next(&mut { Mixed::NULL }, Span::ZERO), Ok(Next::Row(Some(Time(100_500_000_000)))));
}

#[test]
fn a_channel_that_is_not_found_gets_advice() {
    let file = ["Rig/Force", "Rig/Speed", "Oven/Speed", "Oven/Heat"].map(|path| segment(path, &[1.0], &[]));
    let says = |headers: &[&'static str], wanted| {
        expect::<false>(&file, &request(headers, Timing::Counted), &[wanted])
    };
    says(&["speed", "heat"], "1.0|1");
    says(&["/'Oven'/'Speed'"], "1.0");
    says(
        &["Forse"],
        "fatal: it has no channel `Forse` (did you mean `Force`?); the group `Rig` has `Force`, `Speed`…",
    );
    says(&["Speed"], "fatal: the groups `Rig`, `Oven` all have…its key `group`");
    says(&["Force", "Heat"], "fatal: the channel `Heat` is in the group `Oven`…`join`");
    expect::<false>(
        &[b"PAR1\x15\0".into()],
        &request(&["x"], Timing::Counted),
        &["fatal: it is no TDMS file…kind = \"parquet\""],
    );
}

#[test]
fn a_file_that_was_cut_short_gives_its_whole_values() {
    let (whole, request) = (segment("G/x", &[1.0, 2.0], &[]), request(&["x"], Timing::Counted));
    for (tail, more) in
        [(&whole[..whole.len() - 3], &["1.0"][..]), (&whole[..40], &[]), (&whole[..9], &[]), (&[0; 99], &[])]
    {
        expect::<false>(
            &[whole.clone(), tail.into()],
            &request,
            &[&["note: it was cut short…", "1.0", "2.0"], more].concat(),
        );
    }
    let damaged = [whole.clone(), vec![7; 30], whole.clone()];
    expect::<false>(
        &damaged,
        &request,
        &[&format!("fatal: the segment at byte {} cannot be read…", whole.len())],
    );
}

#[test]
fn channels_that_lie_far_apart_are_read_side_by_side() {
    let channel = |path: &'static str| (0..20_000).flat_map(move |n| segment(path, &[n.into()], &[]));
    let file = Vec::from_iter(channel("G/n").chain(channel("G/x")));
    let rows = play::<false>(&file, &request(&["x", "n"], Timing::Counted), 3000);
    assert!(rows.into_iter().eq((0..20_000).map(|n| format!("{n}.0|{n}"))));
}

fn survives<F: ChannelFile>(name: &str) {
    let sound =
        std::fs::read(format!("{}/../../tests/fixtures/measurements/{name}", env!("CARGO_MANIFEST_DIR")))
            .unwrap();
    let is_refused = |bytes: &[u8]| listing::<F>(bytes).last().is_some_and(|line| line.starts_with("error"));
    assert!(!is_refused(&sound));
    let refused =
        seeds(500).filter(|&seed| is_refused(&mangled(&sound, &mut fastrand::Rng::with_seed(seed))));
    assert!(refused.count() > 50, "{name}");
}

#[test]
fn damaged_files_cause_no_panic() {
    survives::<tdms::Tdms>("daqmx.tdms");
    survives::<tdms::Tdms>("plain.tdms");
    survives::<super::parquet::Parquet>("types.parquet");
}
