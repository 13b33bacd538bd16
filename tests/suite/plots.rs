//! `qsc plot` and `qsc run --plot`, by the text and the lines of their SVG. The system test `pages` looks at HTML and PNG.

use std::os::unix::fs::symlink;

use crate::harness::{Folder, QSC, assert_has, committed};

const RED: &str = "#cf2e3a";

struct Picture(String);

impl Picture {
    #[track_caller]
    fn of(folder: &Folder, arguments: &str) -> Self {
        let printed = folder.run(QSC, format!("plot {arguments} --out out.svg")).exits(0).stdout;
        assert_eq!(printed, "out.svg\n");
        Self(folder.read("out.svg"))
    }

    /// A line for each of its texts.
    fn text(&self) -> String {
        let bare =
            |line: &str| String::from_iter(line.split('<').filter_map(|part| Some(part.split_once('>')?.1)));
        let lines = self.0.lines().filter(|line| line.starts_with("<text")).map(bare);
        lines.map(|line| Vec::from_iter(line.split_whitespace()).join(" ") + "\n").collect()
    }

    #[track_caller]
    fn shows(&self, parts: &[&str]) -> &Self {
        assert_has(&self.text(), parts);
        self
    }

    /// The unbroken lines of all traces.
    fn lines(&self) -> Vec<Vec<[f64; 2]>> {
        let paths = self.0.lines().filter_map(|line| line.split_once(" d=\"")?.1.strip_suffix("\"/>"));
        let point = |text: &str| {
            text.split_once(',').map(|(x, y)| [x, y].map(|number| number.parse().unwrap())).unwrap()
        };
        let lines = paths.flat_map(|path| path.split('M')).filter(|line| line.contains(' '));
        lines.map(|line| line.split(' ').map(point).collect()).collect()
    }

    fn count(&self, part: &str) -> usize {
        self.0.matches(part).count()
    }
}

/// Longer than the beginning from which a file's form is first guessed.
fn long(heading: &str, row: impl Fn(u32) -> String) -> String {
    let text =
        String::from_iter([heading.into()].into_iter().chain((0..12_000).map(|number| row(number) + "\n")));
    assert!(text.len() > 1 << 19);
    text
}

#[test]
fn one_sample_among_many_is_a_spike_and_a_hole_is_a_gap() {
    let (folder, remark) = (Folder::new(), "as it has been all day, and will be");
    let row = |n: u32| {
        format!("{};{},5;{remark}", n + if n < 9000 { 0 } else { 3001 }, if n == 6000 { 99 } else { n % 3 })
    };
    folder.write("rig.csv", long("Zeit (ms);Kraft [kN];<b>&\n", row) + "15001");
    folder.run(QSC, "plot rig.csv").exits(0).says(&["its last row is cut off"]);
    assert!(folder.read("rig.plot.html").contains("&lt;b&gt;&amp;"));
    let picture = Picture::of(&folder, "rig.csv");
    picture.shows(&["12,000 rows", "Kraft (kN)", "min 0.5 max 99.5", "&lt;b&gt;&amp;", remark, "Time (s)"]);
    let [before, after] = &picture.lines()[..] else { panic!("{}", picture.0) };
    let share = |x: f64| (x - before[0][0]) / (after[after.len() - 1][0] - before[0][0]);
    let spike = before.iter().min_by(|a, b| a[1].total_cmp(&b[1])).unwrap();
    for (x, wanted) in [(spike[0], 0.4), (before[before.len() - 1][0], 0.6), (after[0][0], 0.8)] {
        assert!((share(x) - wanted).abs() < 0.001, "{} against {wanted}", share(x));
    }
    Picture::of(&folder, "rig.csv --columns kraft --from 6.001 --to 7s").shows(&["999 rows", "max 2.5"]);
}

#[test]
fn a_late_row_that_the_beginning_does_not_suggest_is_drawn_too() {
    let (folder, padding) = (Folder::new(), "x".repeat(40));
    let object = |n: u32| {
        format!(r#"{{"t":{n},"a":1,"note":"{padding}"{}}}"#, if n == 11_990 { r#","late":77"# } else { "" })
    };
    folder.write("rig.jsonl", long("", object));
    Picture::of(&folder, "rig.jsonl").shows(&["late\n", "77\n"]);
    let cell = |n: u32| if n == 11_000 { "OVER".into() } else { n.to_string() };
    folder.write("rig.csv", long("millis,a,note\n", |n| format!("{},{},{padding}", n * 6 % 65_536, cell(n))));
    folder.run(QSC, "plot rig.csv").exits(0).says(&["its time wraps at 65536", "is read as no value"]);
    Picture::of(&folder, "rig.csv").shows(&["12,000 rows", "max 11999", "70\n"]);
}

#[test]
fn stores_histories_and_recordings_have_the_values_of_their_rows() {
    let folder = Folder::new();
    folder.fill_from("tests/stored/archives-1");
    Picture::of(&folder, "history/rig --run 1").shows(&["10 rows", "min −0.5 max 0.4", "min −6.75 max 0"]);
    Picture::of(&folder, "history/rig --last 20ms --columns force").shows(&["min −0.2 max −0.1"]);
    Picture::of(&folder, "store/marked --run 1 --to 50ms --plan plan.toml")
        .shows(&["2 rows", "min −0.2 max −0.1"]);
    folder.create("run");
    folder.write("run/rig.csv", committed("tests/recordings/format-1.csv"));
    Picture::of(&folder, "run --zone Asia/Tokyo").shows(&["=1+é", "21:00:00.05", "2024-03-01 (Asia/Tokyo)"]);
}

#[test]
fn a_measurement_file_has_its_channels_with_their_units() {
    let folder = Folder::new();
    folder.fill_from("tests/fixtures/measurements");
    Picture::of(&folder, "daqmx.tdms").shows(&["6 rows", "a (N)\nmin −1.8762 max 4.333", "Third one"]);
    Picture::of(&folder, "types.parquet --by none").shows(&["20 rows"]);
}

#[test]
fn a_can_log_has_the_signals_of_its_dbc() {
    let folder = Folder::new();
    folder.write("bus.dbc", committed("qsc/src/connectors/can/tests.dbc"));
    let frames =
        ["100#401F0064000000FF", "300#C800", "100#803E017D00000001", "100#0000006E00000000", "300#0000"];
    folder.write(
        "bus.log",
        String::from_iter(frames.iter().zip(1..).map(|(frame, n)| format!("({n}.0) can0 {frame}\n"))),
    );
    let picture = Picture::of(&folder, "bus.log");
    picture.shows(&[
        "Speed (rpm) Engine\nmin 0 max 2000",
        "Oil (C) Engine\nmin 60 max 70",
        "Air",
        "min −1 max 1",
        "Duty (%) Fan",
    ]);
    assert!(!Picture::of(&folder, "bus.log --columns Fan").text().contains("Speed"));
}

#[test]
fn a_series_of_compressed_sounds_has_a_spectrogram() {
    let folder = Folder::new();
    let format = hound::WavSpec {
        channels: 1,
        sample_rate: 1024,
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    for name in ["tone-1.wav", "tone-2.wav"] {
        let mut file = hound::WavWriter::create(folder.path(name), format).unwrap();
        (0..1024).for_each(|n| file.write_sample([0_i16, 8192, 0, -8192][n % 4]).unwrap());
        file.finalize().unwrap();
        folder.run("gzip", name).exits(0);
    }
    let picture = Picture::of(&folder, "tone-*.wav.gz --spectrogram --segment 128");
    picture.shows(&["2,048 rows", "spectrum of 31 windows", "0.25 (log)", "256 Hz", "Frequency (Hz)"]);
    folder.write("analyser.txt", "Frequency (Hz),Level (V)\n0,1\n10,5\n20,1\n30,0.5\n");
    Picture::of(&folder, "analyser.txt").shows(&["Level (V) spectrum", "10 Hz"]);
    (1..3).for_each(|n| folder.write(&format!("{n}.csv"), format!("t,x\n{n},{n}\n{n}.5,7\n")));
    Picture::of(&folder, "?.csv").shows(&["4 rows", "min 1 max 7"]);
}

#[test]
fn each_mistake_is_named_and_no_input_is_overwritten() {
    let (folder, rows) = (Folder::new(), "t,x\n0,1\n1,2\n5,3\n5.1,4\n");
    folder.write("rows.svg", rows);
    folder.write("empty.csv", "t,x\n");
    folder.create("folder");
    symlink("rows.svg", folder.path("link.svg")).unwrap();
    for (arguments, message) in [
        ("rows.svg --out rows.svg", "is an input"),
        ("rows.svg --out link.svg", "is an input"),
        ("r*.svg --out rows.svg", "is an input"),
        ("rows.svg --out rows.pdf", "end it with .html, .svg or .png"),
        ("rows.svg --columns y", "it has no column `y`; it has `x`"),
        ("rows.svg --from 9", "its times go from 0 to 5.1"),
        ("rows.svg --from 2024-03-01", "it has no date-times"),
        ("rows.svg --spectrum", "needs samples that come evenly"),
        ("rows.svg --last 1s", "no store or history"),
        ("rows.svg --key 1", "name their column with --by"),
        ("plan.toml", "`qsc run PLAN --plot` draws its sinks"),
        ("empty.csv", "empty.csv: it has no rows"),
        ("none.csv", "none.csv: cannot read it"),
        ("folder", "has no history or store"),
    ] {
        folder.run(QSC, format!("plot {arguments}")).exits(2).says(&[message]);
    }
    assert!(folder.read("rows.svg") == rows && !folder.has("rows.plot.html"));
}

#[test]
fn a_replay_shows_its_sinks_as_the_plan_knows_them() {
    let plan = r#"
        source.rig = { kind = "simulate", rate = "64 Hz", class = "continuous", columns.x = { type = "f64", unit = "bar", signal = "if(t between 2 and 3, 5, 1) * sin(16 * pi() * t)" } }
        stream.tops = { from = "rig", window = "1 s", aggregate.top = "max(x)" }
        stream.bins = { from = "rig", window = "1 s", spectrum = { f = "frequency()", size = "amplitude(x)" } }
        stream.loud = { from = "tops", alarm.set = "top > 2" }
        require.calm = { from = "tops", always = "top < 2" }
        sink.tops = { from = "tops", kind = "csv", path = "tops.csv" }
        sink.bins = { from = "bins", kind = "discard" }
        sink.loud = { from = "loud", kind = "csv", path = "-" }
    "#;
    let folder = Folder::new();
    folder.set_effort();
    folder.qsc("run", plan, "-- --replay --plot").exits(2).says(&["--duration"]);
    folder.qsc("run", plan, "--title rig").exits(2).says(&["--plot"]);
    let run = folder
        .qsc("run", plan, "--plot out.svg --columns loud,calm,tops,bins,rig.x -- --duration 5s")
        .exits(0)
        .says(&["picture: out.svg"]);
    assert_eq!(run.stdout, "time,active\n1,false\n3,true\n4,false\n");
    assert!(folder.lines("tops.csv") == 6 && !run.stderr.contains("(plot)"));
    let picture = Picture(folder.read("out.svg"));
    picture.shows(&[
        "loud alarm",
        "calm 1 violation",
        "x (bar) rig",
        "top (bar) tops\nmin 1 max 5",
        "size (bar) bins · spectrogram",
        "8 Hz",
    ]);
    let steps = picture.lines().swap_remove(0);
    assert!(steps.windows(2).all(|pair| pair[0][0] == pair[1][0] || pair[0][1] == pair[1][1]), "{steps:?}");
    // The band of the alarm, the mark of the violation, and the shades of both behind `top` and `x`.
    assert_eq!(picture.count(RED), 4, "{}", picture.0);
    Picture::of(&folder, "tops.csv --plan plan.toml").shows(&["top (bar)"]);
}
