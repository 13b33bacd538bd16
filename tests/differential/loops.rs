//! Random chains that run as fused loops and in blocks, against the same steps from ring to ring.
//!
//! Those are held to the reference by `operators`, whose sink on every stream keeps its steps apart.

use std::fmt::Write;
use std::path::Path;

use fastrand::Rng;
use serde_json::Value;

use crate::harness::Folder;
use crate::plan::{sink, take_output};
use crate::seeds;

/// The name, the class, and whether the file has timestamps. A period of 3 kHz is no whole number of nanoseconds.
const SOURCES: [(&str, &str, bool); 4] = [
    ("even", "continuous", false),
    ("holed", "continuous", true),
    ("ticks", "event", false),
    ("random", "event", true),
];
const CHAINS: usize = 4;

/// A stream with the column `x`. `is_signal` says whether its input is continuous, and then whether it is.
fn stage(rng: &mut Rng, is_signal: &mut bool, is_last: bool) -> String {
    let gain = rng.u8(1..100);
    match rng.u8(..if is_last { 11 } else { 8 }) {
        0 => format!("select.x = 'x * 1.{gain} + time'"),
        1 => format!("select.x = 'x - 0.{gain} * prev(x)'"),
        2 => format!("select.x = 'x + CAST(CAST(x * 4{gain:02}00 AS SMALLINT) AS FLOAT) / 1e5'"),
        3 if *is_signal => format!("select.x = \"lowpass(x, '1{gain:02} Hz')\""),
        3 | 4 => format!("where = 'x > -0.{gain}'"),
        5 => format!("where = 'x > -0.{gain} AND x < 0.9'"),
        6 => {
            *is_signal = false;
            format!("where = 'x < 0.{gain}'\nclass = 'event'")
        }
        7 => {
            *is_signal = false;
            format!("sample = {{ keep = 3, of = 4, seed = {gain} }}")
        }
        8 if *is_signal => format!("resample = '{} Hz'", rng.choice([500, 2700, 3300]).unwrap()),
        _ => format!(
            "window = '{} ms'\nevery = '{} ms'\naggregate = {{ x = 'mean(x)', n = 'count(*)', top = 'max(x + time)' }}",
            rng.u8(1..30),
            rng.u8(1..9)
        ),
    }
}

/// The plan, and its sinks.
fn plan(rng: &mut Rng) -> (String, Vec<String>) {
    let (mut text, mut sinks) = (String::new(), Vec::new());
    for (source, class, has_times) in SOURCES {
        let time = if has_times { "time = { column = 't', unit = 'us' }\nburst = 50\n" } else { "" };
        text += &format!("[source.{source}]\nkind = 'csv'\npath = '{source}.in'\nrate = '3 kHz'\n");
        text += &format!("class = '{class}'\n{time}columns.x = 'f32'\n");
        for chain in 0..CHAINS {
            let (mut from, mut is_signal, length) =
                (source.to_owned(), class == "continuous", rng.usize(2..6));
            for link in 1..=length {
                let (name, keys) =
                    (format!("{source}_{chain}_{link}"), stage(rng, &mut is_signal, link == length));
                writeln!(text, "[stream.{name}]\nfrom = '{from}'\n{keys}").unwrap();
                from = name;
            }
            text += &sink(&from);
            sinks.push(from);
        }
    }
    (text, sinks)
}

fn recording(rng: &mut Rng, has_times: bool) -> String {
    let (mut text, mut tick) = (String::from(if has_times { "t,x\n" } else { "x\n" }), 0);
    for row in 0..rng.u32(3000..9000) {
        tick += if rng.u16(..700) == 0 { rng.u64(3..40) } else { 1 };
        let value = 0.9 * (f64::from(row) / 40.0).sin() + 0.1 * rng.f64();
        let value = if rng.u16(..900) == 0 { "\"\"".into() } else { format!("{value:.4}") };
        text += &if has_times { format!("{},{value}\n", tick * 1000 / 3) } else { format!("{value}\n") };
    }
    text
}

/// The file of each sink, and what the report counts for each operator.
fn run(folder: &Folder, executable: &Path, mode: &str, sinks: &[String]) -> (Vec<String>, Value) {
    folder.run(executable, &[mode, "--report", "report.json"]).exits(0);
    (sinks.iter().map(|name| take_output(folder, name)).collect(), folder.report()["omissions"].take())
}

#[test]
fn chains_give_the_same_fused_and_in_blocks_as_from_ring_to_ring() {
    for seed in seeds(0..1) {
        let mut rng = Rng::with_seed(seed);
        let ((text, sinks), folder, plain) = (plan(&mut rng), Folder::optimised(), Folder::new());
        let fused = folder.build("fused", &text, &[]);
        let apart = plain.build("apart", &format!("schedule.fuse = false\n{text}"), &[]);
        folder.lint("fused");
        let uses = |folder: &Folder, name: &str, call| {
            folder.read(&format!("{name}/src/main.rs")).matches(call).count()
        };
        assert!(
            uses(&folder, "fused", "fuse(") >= 8 && uses(&folder, "fused", "blockwise(") >= 8,
            "seed {seed}"
        );
        assert_eq!(uses(&plain, "apart", "fuse(") + uses(&plain, "apart", "blockwise("), 0);
        for _ in 0..4 {
            for (name, _, has_times) in SOURCES {
                folder.write(&format!("{name}.in"), recording(&mut rng, has_times));
            }
            let (wanted, omitted) = run(&folder, &apart, "--replay", &sinks);
            assert!(wanted.iter().filter(|file| file.lines().count() > 50).count() >= sinks.len() / 2);
            assert!(omitted.to_string().contains("overflows"), "seed {seed}: {omitted}");
            for mode in ["--replay", "--rehearse"] {
                let (got, omissions) = run(&folder, &fused, mode, &sinks);
                let differing =
                    sinks.iter().zip(got.iter().zip(&wanted)).find(|(_, (got, wanted))| got != wanted);
                assert_eq!(differing.map(|(name, _)| name), None, "seed {seed}, {mode}:\n{text}");
                assert_eq!(omissions, omitted, "seed {seed}, {mode}");
            }
        }
    }
}
