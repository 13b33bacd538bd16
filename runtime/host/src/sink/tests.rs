//! WAV files are read back by the `hound` crate.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::AsRawFd;

use qsc_core::{Grid, Span, Time, Tuple};
use qsc_formats::csv::Csv;
use qsc_formats::wav::{SampleFormat, WavFormat, WavWriter};
use qsc_formats::{Epoch, FileWriter, Lines, Schema};
use tempfile::TempDir;

use super::{Outage, Rotation, RowFile, Split};
use crate::fs::{FileId, Output, Target, create_all};
use crate::stats::SinkStats;
use crate::testing::{hand_over, leak};

const SECOND: i64 = 1_000_000_000;

type One = [f64; 1];

fn row(nanos: i64, value: f64) -> Tuple<One> {
    Tuple::new(Time(nanos), [value])
}

struct Rig {
    folder: TempDir,
    schema: Schema,
    stats: &'static SinkStats,
}

impl Rig {
    fn new(epoch: Epoch) -> Self {
        let schema = Schema { epoch, columns: &["x"] };
        Self { folder: TempDir::new().unwrap(), schema, stats: leak(SinkStats::default()) }
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.folder.path().join(name)
    }

    fn wave(&self, hertz: u32, samples: SampleFormat) -> WavWriter {
        WavWriter::new(WavFormat { hertz, samples, full_scale: 1.0 }, 1)
    }

    fn open<C: FileWriter>(&self, name: &str, content: C, rotation: Option<Rotation>) -> RowFile<C, true> {
        let target = Target { path: self.path(name), overwrite: false };
        let row_file = RowFile::new::<One>("out", self.schema, content, Outage::new(self.stats, None));
        let mut row_file = row_file.rotating(&target.path, rotation, false);
        row_file.prepare(&[&target], &[]).unwrap();
        if !row_file.is_series() {
            row_file.start(create_all(&[&target], &[], false).unwrap().remove(0));
        }
        row_file
    }

    fn csv(&self, split: Split, max_files: Option<usize>) -> RowFile<Lines<Csv>, true> {
        self.open("log.csv", Lines::new(self.schema), Some(Rotation { split, max_files }))
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.folder.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn texts(&self) -> Vec<String> {
        self.names().iter().map(|name| fs::read_to_string(self.path(name)).unwrap()).collect()
    }

    fn samples<S: hound::Sample>(&self, name: &str) -> Vec<S> {
        let bytes = fs::read(self.path(name)).unwrap();
        assert_eq!(bytes[4..8], (bytes.len() as u32 - 8).to_le_bytes());
        assert_eq!(bytes.len() % 2, 0);
        hound::WavReader::new(&bytes[..]).unwrap().into_samples().map(Result::unwrap).collect()
    }
}

fn write<C: FileWriter>(row_file: &mut RowFile<C, true>, tuples: impl IntoIterator<Item = Tuple<One>>) {
    tuples.into_iter().for_each(|tuple| _ = row_file.put(&tuple));
    row_file.flush();
}

#[test]
fn time_splits_at_its_multiples_and_names_sort_in_order() {
    let rig = Rig::new(Epoch::Relative);
    let times = [-3 * SECOND / 2, -1, 0, 2 * SECOND - 1, 2 * SECOND, 2 * SECOND, 11 * SECOND];
    write(&mut rig.csv(Split::Time(Span(2 * SECOND)), None), times.map(|time| row(time, 1.0)));
    let names = ["1_-1.5s", "2_0s", "3_2s", "4_11s"].map(|middle| format!("log-00000000{middle}.csv"));
    assert_eq!(rig.names(), names);
    let rows = ["-1.5,1.0\n-0.000000001,1.0\n", "0,1.0\n1.999999999,1.0\n", "2,1.0\n2,1.0\n", "11,1.0\n"];
    assert_eq!(rig.texts(), rows.map(|rows| format!("time,x\n{rows}")));
}

#[test]
fn a_size_is_passed_only_by_a_single_row() {
    let mut rng = fastrand::Rng::with_seed(1);
    for most in [1, 30, 31, 200] {
        let rig = Rig::new(Epoch::Relative);
        let values: Vec<f64> = (0..60).map(|_| f64::from(rng.u32(..) >> rng.u32(..32))).collect();
        let rows = || (0..).zip(&values);
        write(&mut rig.csv(Split::Size(most), None), rows().map(|(n, &x)| row(n * SECOND, x)));
        let mut wanted: Vec<String> = Vec::new();
        for line in rows().map(|(n, x)| format!("{n},{x:?}\n")) {
            match wanted.last_mut().filter(|text| text.len() + line.len() <= most as usize) {
                Some(text) => *text += &line,
                None => wanted.push(format!("time,x\n{line}")),
            }
        }
        assert_eq!(rig.texts(), wanted);
    }
}

#[test]
fn a_capture_has_no_marker_and_is_never_empty() {
    let (rig, gap) = (Rig::new(Epoch::Relative), |nanos| Tuple::gap(Time(nanos)));
    let tuples = [gap(0), row(SECOND, 1.0), row(2 * SECOND, f64::NAN), gap(3 * SECOND), gap(4 * SECOND)];
    write(
        &mut rig.csv(Split::Capture, None),
        tuples.into_iter().chain([row(5 * SECOND, 2.0), gap(6 * SECOND)]),
    );
    assert_eq!(rig.texts(), ["time,x\n1,1.0\n2,\n", "time,x\n5,2.0\n"]);
    assert_eq!((rig.stats.written.count(), rig.stats.filed.files.count()), (3, 2));
}

#[test]
fn the_cap_counts_earlier_runs_and_spares_all_else() {
    let rig = Rig::new(Epoch::Calendar);
    let others = [
        "log.csv",
        "log-1.csv",
        "log-20240301.csv",
        "log-000000001.csv",
        "log-000000001_notes.csv",
        "log-000000001_0s-keep.csv",
        "log-000000001_0s.csv.gz",
        "log-000000001_0s.wav",
        "log-00000001_0s.csv",
        "log-b-000000001_0s.csv",
        "blog-000000001_0s.csv",
    ];
    let [input, link, folder, earlier] = [1, 2, 3, 4].map(|number| format!("log-00000000{number}_-0.5s.csv"));
    others.iter().chain([&&*input, &&*earlier]).for_each(|name| fs::write(rig.path(name), "mine").unwrap());
    std::os::unix::fs::symlink("log.csv", rig.path(&link)).unwrap();
    fs::create_dir(rig.path(&folder)).unwrap();
    let input_id = FileId::of(&fs::metadata(rig.path(&input)).unwrap()).unwrap();
    for run in 0..2 {
        let mut row_file = rig.csv(Split::Time(Span(SECOND)), Some(2));
        row_file.prepare(&[], &[input_id]).unwrap();
        write(&mut row_file, (0..3 - 2 * run).map(|n| row(n * SECOND + SECOND / 4, 0.0)));
    }
    let series = ["log-000000007_19700101T000002.25Z.csv", "log-000000008_19700101T000000.25Z.csv"];
    let mut wanted = [&others[..], &series, &[&input, &link, &folder]].concat();
    wanted.sort();
    assert_eq!(rig.names(), wanted);
    assert_eq!(rig.stats.filed.deleted.count(), 3);
}

#[test]
fn a_series_that_cannot_go_on_counts_what_it_loses() {
    let rig = Rig::new(Epoch::Relative);
    fs::write(rig.path("log-999999998_0s.csv"), "").unwrap();
    write(&mut rig.csv(Split::Time(Span(SECOND)), None), (0..4).map(|n| row(n * SECOND, 0.0)));
    assert_eq!((rig.stats.written.count(), rig.stats.unwritten.count()), (1, 3));
    assert!(rig.stats.failure.get().unwrap().contains("used up"));
}

#[test]
fn integers_are_rounded_and_clipping_is_counted() {
    for (samples, bits) in [(SampleFormat::I16, 16), (SampleFormat::I24, 24), (SampleFormat::I32, 32)] {
        let (rig, one) = (Rig::new(Epoch::Relative), 1_i64 << (bits - 1));
        let step = 1.0 / one as f64;
        let values = [0.5, -0.7 * step, 1.4 * step, 1.0, -1.0, 1.001, f64::NEG_INFINITY, f64::NAN, -0.25];
        let wanted = [one / 2, -1, 1, one - 1, -one, one - 1, -one, 0, -one / 4].map(|whole| whole as i32);
        let mut row_file = rig.open("a.wav", rig.wave(1, samples), None);
        // The file is valid after every write, as a kill would leave it.
        for (count, value) in values.into_iter().enumerate() {
            write(&mut row_file, [row(count as i64 * SECOND, value)]);
            assert_eq!(rig.samples::<i32>("a.wav"), wanted[..=count]);
        }
        assert_eq!(rig.stats.filed.clipped.count(), 2);
    }
}

#[test]
fn every_row_keeps_its_time_through_gaps_and_hand_overs() {
    for seed in 0..20 {
        let (mut rng, rig) = (fastrand::Rng::with_seed(seed), Rig::new(Epoch::Relative));
        let hertz = [3, 44_100, 25_600, 300_000_000][seed as usize % 4];
        let mut ticks =
            Grid::new(hertz.into(), 1).from(Time(rng.i64(-SECOND..SECOND))).ticks(rng.i64(0..999));
        let open = |name| rig.open(name, rig.wave(hertz, SampleFormat::F32), None);
        let (mut row_file, mut wanted) = (open("a.wav"), Vec::new());
        for index in 0..500 {
            let (time, is_missing) = (ticks.take(), index % 499 != 0 && rng.u8(..3) == 0);
            wanted.push((!is_missing).then(|| rng.f32() * 9.0));
            match wanted[index] {
                Some(value) => _ = row_file.put(&row(time.0, value.into())),
                None if rng.bool() => _ = row_file.put(&Tuple::<One>::gap(time)),
                None => {}
            }
            if rng.u8(..100) == 0 {
                let mut next = open("unused.wav");
                next.start(Output::of(row_file.current().unwrap().try_clone().unwrap(), String::new()));
                hand_over(&mut row_file, &mut next);
                row_file = next;
            } else if rng.u8(..50) == 0 {
                row_file.flush();
            }
        }
        row_file.flush();
        let got = rig.samples::<f32>("a.wav").into_iter().map(|x| (!x.is_nan()).then_some(x));
        assert_eq!(got.collect::<Vec<_>>(), wanted);
        assert_eq!(rig.stats.filed.filled.count(), wanted.iter().filter(|x| x.is_none()).count() as u64);
    }
}

#[test]
fn a_full_file_or_a_long_gap_begins_another() {
    let rig = Rig::new(Epoch::Relative);
    let mut wave = rig.wave(1, SampleFormat::I24);
    assert_eq!(wave.limit, (1 << 32) - 1);
    // Three frames would fit, but not with the byte that makes them even.
    wave.limit = 44 + 9;
    write(&mut rig.open("a.wav", wave, None), (0..3).map(|n| row(n * SECOND, 0.0)));
    let mut row_file = rig.open("b.wav", rig.wave(1, SampleFormat::I16), None);
    write(&mut row_file, [0, 2, 999_999_999].map(|n| row(n * SECOND, 0.0)));
    let files = rig.names().into_iter().map(|name| format!("{name} {}", rig.samples::<i32>(&name).len()));
    let wanted = ["a-000000001_2s.wav 1", "a.wav 2", "b-000000001_999999999s.wav 1", "b.wav 3"];
    assert_eq!(files.collect::<Vec<_>>(), wanted);
}

#[test]
fn two_rows_never_share_a_frame() {
    let rig = Rig::new(Epoch::Relative);
    let times = [0, 1400, 1600, 3000, 3400, 5000].map(|millis| row(millis * 1_000_000, 0.5));
    write(&mut rig.open("a.wav", rig.wave(1, SampleFormat::I16), None), times);
    assert_eq!((rig.samples::<i16>("a.wav").len(), rig.stats.unwritten.count()), (4, 2));
    assert!(rig.stats.failure.get().unwrap().starts_with("the row at 3.4 "));
}

#[test]
fn where_it_cannot_go_back_the_sizes_are_unknown() {
    let (rig, (mut reader, writer)) = (Rig::new(Epoch::Relative), std::io::pipe().unwrap());
    let rotation = Rotation { split: Split::Size(1), max_files: Some(1) };
    let pipe = format!("/proc/self/fd/{}", writer.as_raw_fd());
    let mut row_file = rig.open(&pipe, rig.wave(1, SampleFormat::I16), Some(rotation));
    write(&mut row_file, [0, 2, 999_999_999].map(|n| row(n * SECOND, 0.5)));
    assert!(rig.stats.failure.get().unwrap().contains("too long to fill"));
    let mut piped = Vec::new();
    drop(writer);
    reader.read_to_end(&mut piped).unwrap();
    assert_eq!((&piped[4..8], &piped[40..]), (&[255; 4][..], &[255, 255, 255, 255, 0, 64, 0, 0, 0, 64][..]));

    let mut appended = File::options().create(true).append(true).open(rig.path("a")).unwrap();
    appended.write_all(b"before").unwrap();
    let mut row_file = rig.open("/dev/null", rig.wave(1, SampleFormat::I16), None);
    row_file.start(Output::of(appended, String::new()));
    write(&mut row_file, [row(0, 0.5), row(2 * SECOND, 0.5)]);
    assert_eq!(fs::read(rig.path("a")).unwrap(), [&b"before"[..], &piped].concat());
}

#[cfg(feature = "series")]
#[test]
fn the_name_of_a_file_gives_the_time_of_its_first_row() {
    for epoch in [Epoch::Relative, Epoch::Calendar] {
        let (rig, times) = (Rig::new(epoch), [-3 * SECOND / 2, 0, 1_709_301_600 * SECOND + 20_833]);
        write(&mut rig.csv(Split::Size(1), None), times.map(|time| row(time, 1.0)));
        let found = Vec::from_iter(rig.names().iter().map(|name| super::time_in_name(name.as_ref())));
        assert_eq!(found, times.map(|time| Some(Time(time))));
    }
    assert_eq!(super::time_in_name("take-1_30s.wav".as_ref()), None);
}

#[cfg(feature = "mcap-sink")]
mod grouped {
    use qsc_formats::grouped::{Grouped, Mcap, Table};

    use super::*;
    use crate::task::Flush;

    fn open(rig: &Rig, split: Option<Split>) -> RowFile<Grouped<Mcap>, true> {
        let content = Grouped::new(Table::of::<One>("out", rig.schema, &[""]));
        rig.open("log.mcap", content, split.map(|split| Rotation { split, max_files: None }))
    }

    #[test]
    fn a_file_of_a_series_gets_its_name_with_its_first_rows_and_keeps_to_its_size() {
        let rig = Rig::new(Epoch::Relative);
        let mut file = open(&rig, Some(Split::Size(3000)));
        file.put(&row(0, 1.0));
        assert_eq!(rig.names(), [".log.mcap.draft"]);
        file.end_turn(Flush::Always, None, Time(0));
        assert_eq!((rig.names(), rig.stats.written.count()), (vec!["log-000000001_0s.mcap".into()], 1));
        assert!(crate::fs::may_be_live(&rig.path("log-000000001_0s.mcap")));
        (1..200).for_each(|time| _ = file.put(&row(time, fastrand::Rng::with_seed(time as u64).f64())));
        file.complete();
        let sizes =
            Vec::from_iter(rig.names().iter().map(|name| fs::metadata(rig.path(name)).unwrap().len()));
        assert!(sizes.len() > 2 && sizes.iter().all(|&size| size <= 3000), "{sizes:?}");
        assert_eq!(rig.stats.written.count(), 200);
    }

    #[test]
    fn a_time_that_mcap_cannot_hold_ends_a_replay() {
        let rig = Rig::new(Epoch::Relative);
        write(&mut open(&rig, None), [row(-SECOND, 1.0)]);
        assert!(rig.stats.failure.get().unwrap().contains("before 0, such as -1;"));
    }
}
