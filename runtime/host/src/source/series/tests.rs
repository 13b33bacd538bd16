use std::process::Command;

use qsc_core::Direction;
use qsc_formats::text::TextFile;
use qsc_formats::{Place, TimeUnit};
use tempfile::TempDir;

use super::*;
use crate::plan::{SourcePlan, Stamps};
use crate::testing::{leak, source};

type Row = [f64; 1];

/// Every other file is compressed.
fn series_of(texts: &[String]) -> (TempDir, Files) {
    let folder = TempDir::new().unwrap();
    for (text, number) in texts.iter().zip(8..) {
        let path = folder.path().join(format!("{number}.csv"));
        fs::write(&path, text).unwrap();
        assert!(number % 2 == 0 || Command::new("gzip").arg(path).status().unwrap().success());
    }
    let paths = Pattern::of(&folder.path().join("*")).unwrap().files().unwrap().leak();
    (folder, files(paths, sys::memory_file().unwrap()))
}

fn files(paths: &'static [PathBuf], descriptor: File) -> Files {
    let stamps = Stamps::Column(Place::Header("t"), TimeUnit::Seconds);
    let request = SourcePlan { stamps, ..source(&["x"]) }.request::<Row>(&());
    let (opened, current, codec, given) = Default::default();
    let (stats, descriptor) = (leak(SourceStats::default()), descriptor.into());
    Files { stats, request, paths, opened, current, descriptor, codec, given }
}

fn handed_over(mut series: Series<TextFile>) -> Series<TextFile> {
    let mut bytes = vec![0; 1 << 18];
    let mut tape = Tape::new(Direction::Save, &mut bytes, Time::MIN);
    series.pass(&mut tape);
    let length = tape.finish().unwrap();
    let mut tape = Tape::new(Direction::Load, &mut bytes[..length], Time::MIN);
    let next = Series::resume(files(&[], series.files.descriptor.try_clone().unwrap()), &mut tape).unwrap();
    tape.finish().unwrap();
    next
}

fn next(series: &mut Series<TextFile>) -> Result<Option<(i64, f64)>, String> {
    let mut row: Row = [0.0];
    Ok(match series.next(&mut row, Span::ZERO)? {
        Next::Row(Some(time)) => Some((time.0 / 1_000_000_000, row[0])),
        _ => None,
    })
}

#[test]
fn each_row_is_read_once_whatever_the_headers_and_the_hand_overs() {
    let lines = |rows: std::ops::Range<i64>, line: fn(i64) -> String| String::from_iter(rows.map(line));
    let texts = [
        "t,x\n".to_owned() + &lines(0..9_000, |n| format!("{n},{n}.5\n")),
        "x;other;t\n".to_owned() + &lines(9_000..24_000, |n| format!("{n},5;a;{n}\n")),
        String::new(),
        "t,x\n".into(),
        "t,x\n24000,24000.5".into(),
        lines(24_001..24_010, |n| format!("{{\"x\":{n}.5,\"t\":{n}}}\n")),
    ];
    let (_folder, files) = series_of(&texts);
    let (mut series, mut rng) = (Series::<TextFile>::open(files).unwrap(), fastrand::Rng::with_seed(0));
    for n in 0..24_010 {
        if rng.u32(..2000) == 0 || [0, 9_000, 9_001, 24_000, 24_001].contains(&n) {
            series = handed_over(series);
        }
        assert_eq!(next(&mut series), Ok(Some((n, n as f64 + 0.5))));
        let Line { file, number } = Line::unpack(series.place() as i64, series.files.paths);
        assert!(n != 9_005 || file.unwrap().ends_with("9.csv.gz") && number == 7);
    }
    assert_eq!(next(&mut handed_over(series)), Ok(None));
}

#[test]
fn a_time_of_day_goes_on_past_midnight_in_the_next_file() {
    let (_folder, files) = series_of(&["t,x\n23:59:59,1\n", "t,x\n00:00:01,2\n"].map(Into::into));
    let mut series = Series::<TextFile>::open(files).unwrap();
    assert_eq!([(); 2].map(|()| next(&mut series).unwrap()), [Some((86_399, 1.0)), Some((86_401, 2.0))]);
}

#[test]
fn a_fault_names_its_file_and_is_a_bad_row_only_if_that_is_sound() {
    let long = format!("t,x\n1,2\n2,oops\n{}", "3,4\n".repeat(50_000));
    for (cut, words, is_bad_row) in [(0, "line 3: ", true), (3, "cut short", false)] {
        let (_folder, files) = series_of(&["t,x\n0,1\n".into(), long.clone()]);
        let file = File::options().write(true).open(&files.paths[1]).unwrap();
        file.set_len(file.metadata().unwrap().len() - cut).unwrap();
        let mut series = Series::<TextFile>::open(files).unwrap();
        let why = (0..3).find_map(|_| next(&mut series).err()).unwrap();
        assert!(why.contains(words) && series.has_passed_bad_row() == is_bad_row, "{why}");
        assert!(series.files.stats.file.get().unwrap().ends_with("9.csv.gz"));
    }
}
