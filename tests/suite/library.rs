//! A plan as a library: a C program gets the results of a replay, and every loss is counted.

use std::fmt::Write;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{Finish, Folder, Json, assert_has, committed, compile, simulated};

const SINKS: [&str; 5] = ["drive", "level", "overload", "judged", "by_name"];

/// The logs go on beyond the three seconds that are played. The speed has jitter, a hole and a silence.
fn write_logs(folder: &Folder) {
    let mut rng = fastrand::Rng::with_seed(23);
    let [mut force, mut speed, mut parts] =
        ["raw,unused\n", "time,rpm\n", "time,int,serial,is_good,name\n"].map(String::from);
    for sample in 0..9600 {
        let wave = (f64::from(sample) / 40.0).sin() * (800.0 + f64::from(sample) / 25.0);
        writeln!(force, "{},{sample}", wave as i16 + rng.i16(-50..50)).unwrap();
    }
    for sample in (0..320).filter(|sample| !(100..103).contains(sample) && !(150..180).contains(sample)) {
        let jitter = if sample == 0 { 0 } else { rng.i64(0..2_000_000) };
        writeln!(speed, "{},{}", sample * 10_000_000 + jitter, 900.0 + 200.0 * rng.f32()).unwrap();
    }
    for part in 0..130_i64 {
        let (time, serial) = (part * 25_000_000, rng.i64(-1 << 30..1 << 33));
        let name = rng.choice(["hot", "cold", "groß"]).unwrap();
        writeln!(parts, "{time},{},{serial},{},{name}", rng.i32(-9..99), rng.bool()).unwrap();
    }
    for (name, text) in [("force.csv", force), ("speed.csv", speed), ("parts.csv", parts)] {
        folder.write(name, text);
    }
}

/// The rows after the first line, with each float as its bits.
fn rows(text: &str) -> Vec<Vec<String>> {
    let cell = |cell: &str| match cell.parse::<f64>() {
        Ok(number) if number.abs() < 1e15 => format!("{number:?}"),
        _ => cell.into(),
    };
    text.lines().skip(1).map(|line| line.split(',').map(cell).collect()).collect()
}

/// The sum of the omissions of this `kind` in a run's report.
fn omitted(report: &Value, kind: &str) -> u64 {
    let omissions = report["omissions"].list().iter().filter(|omission| omission["kind"] == kind);
    omissions.map(|omission| omission["count"].as_u64().unwrap()).sum()
}

#[test]
fn a_c_program_gets_the_bits_of_a_replay_within_the_bounds_and_every_loss_is_counted() {
    let (folder, plan) = (Folder::new(), committed("tests/fixtures/library/plan.toml"));
    write_logs(&folder);
    folder.write("program.c", committed("tests/fixtures/library/program.c"));
    let released = Folder::released();
    let flags = format!("--library --out {}", folder.path("crate").display());
    let built = released.qsc("build", &plan, flags).exits(0).says(&["crate/include/plan.h"]);
    let archive = built.stdout.trim_end();
    assert!(Path::new(archive).with_file_name("plan.h").exists());
    let strict = "-Wall -Wextra -Wpedantic -Werror -Icrate/include";
    folder.run("cc", format!("-std=c99 {strict} program.c {archive} -o program")).exits(0);
    let counts = folder.run(folder.path("program"), "").exits(0).json();

    let inputs = ["force", "speed", "parts"].map(|name| format!("--input {name}={name}.csv"));
    let outputs = SINKS.map(|name| format!("--output {name}={name}.csv"));
    let flags =
        format!("--replay --duration 3s --report report.json {} {}", inputs.join(" "), outputs.join(" "));
    folder.set_effort();
    folder.qsc("run", &plan, format!("--out replay -- {flags}")).exits(0);
    for sink in SINKS {
        let [got, wanted] = [".c", ""].map(|infix| rows(&folder.read(&format!("{sink}{infix}.csv"))));
        assert!(wanted.len() > 10, "{sink}");
        assert_eq!(got.iter().zip(&wanted).find(|(got, wanted)| got != wanted), None, "{sink}");
        assert_eq!(got.len(), wanted.len(), "{sink}");
    }
    let report = folder.report();
    let (overflows, violations) =
        (omitted(&report, "overflows"), &report["requirements"]["gentle"]["violations"]);
    assert!(overflows > 0 && violations.as_u64() > Some(0));
    let clean = json!({
        "has_breach": false, "lost_inputs": 0, "mistimed_inputs": 0, "overdue_inputs": 0, "lost_results": 0, "late_results": 0,
        "full_rings": 0, "exceeded_bounds": 0, "violations": violations, "incomplete_windows": 0, "unfit_values": overflows,
    });
    assert_eq!(counts, clean);

    // It pushes before the start, gives wrong times and text, misses three samples, and neglects a sink for half a second.
    let results = folder.read("drive.c.csv");
    let counts = folder.run(folder.path("program"), "carelessly").exits(0).json();
    let counted = ["has_breach", "lost_inputs", "mistimed_inputs", "incomplete_windows", "unfit_values"];
    assert_eq!(json!(counted.map(|name| &counts[name])), json!([true, 1, 2, 1, overflows + 1]));
    assert!(
        !folder.read("level.c.csv").contains("\n0.600000000,0")
            && folder.read("level.c.csv").contains("\n0.700000000,0")
    );
    let data_after_a_second =
        |text: &str| text.lines().filter(|line| *line > "1" && !line.ends_with(',')).count() as u64;
    let lost = counts["lost_results"].as_u64().unwrap();
    assert!(lost > 0);
    assert_eq!(data_after_a_second(&folder.read("drive.c.csv")) + lost, data_after_a_second(&results));

    // Nothing of an operating system or of a C library is left but the functions on memory, and no formatting.
    folder
        .run(
            "cc",
            format!("-r -nostdlib -Wl,--gc-sections,-u,plan_start,-u,plan_run_judged {archive} -o used.o"),
        )
        .exits(0);
    let symbols = folder.run("readelf", "--wide --symbols used.o").exits(0).stdout;
    let is_foreign = |line: &&str| {
        line.contains("GLOBAL DEFAULT  UND") && !line.contains(" mem") && !line.contains(" bcmp")
    };
    assert_eq!(Vec::from_iter(symbols.lines().filter(is_foreign)), [""; 0]);
    assert!(symbols.contains("plan_start") && !symbols.contains("alloc"), "{symbols}");

    let mut clippy = folder.command(env!("CARGO"), "clippy --locked --quiet --all-features -- -Dwarnings");
    clippy.current_dir(folder.path("crate")).finish().exits(0);
}

#[test]
fn no_name_breaks_the_header_or_the_crate() {
    let plan = r#"
        [source."*/ int"]
        kind = "port"
        rate = "1 kHz"
        class = "step"
        columns = { unix = "f32", "a\\" = "bool", "??/" = { type = "i16", unit = "*/\n#error" }, "ch{1..12}" = "i32", "温度" = "text(3)", class = "f64" }
        [stream.start]
        from = "*/ int"
        select = { time_ns = "unix", x = "ch1", x_is_null = "ch2", self = "ch3 > 0" }
        [sink]
        start = { from = "start", kind = "port" }
        Start = { from = "*/ int", kind = "port" }
        type = { from = "*/ int", kind = "port", qos.max_delay = "3 ms" }
    "#;
    let folder = Folder::new();
    folder.qsc("generate", plan, "--library --out crate").exits(0);
    folder.write("empty.c", "#include <stdio.h>\n#include <errno.h>\n#include \"crate/include/plan.h\"\n");
    folder.run("cc", "-std=gnu11 -trigraphs -Wall -Wextra -Werror -fsyntax-only empty.c").exits(0);
    let mut clippy = folder.command(env!("CARGO"), "clippy --locked --quiet --all-features -- -Dwarnings");
    clippy.current_dir(folder.path("crate")).finish().exits(0);
    assert_has(&folder.read("crate/include/plan.h"), &["int32_t ch[12];", "bool ch_is_null[12];"]);
}

#[test]
fn each_command_says_what_a_library_is_for() {
    let (folder, sink) = (Folder::new(), "[sink.out]\nfrom = 'a'\nkind = ");
    let with_port = format!("{}{sink}'port'", simulated("a", "1 kHz", "event"));
    for verb in ["build", "run", "supervise"] {
        folder.qsc(verb, &with_port, "").exits(2).says(&["qsc build PLAN --library", "--replay"]);
    }
    folder
        .qsc("build", &with_port, "--library --target thumbv7em-none-eabihf")
        .exits(2)
        .says(&["costs of a PC"]);
    let on_a_chip = format!("{with_port}\n[target]\nplatform = 'cortex-m4f'\nclock = '168 MHz'");
    folder.qsc("build", &on_a_chip, "--library --target thumbv7m-none-eabi").exits(2).says(&["with its FPU"]);
    let with_file = format!("{}{sink}'csv'\npath = '-'", simulated("a", "1 kHz", "event"));
    let line = with_file.lines().position(|line| line == "kind = 'csv'").unwrap() + 1;
    for verb in ["check", "generate", "build"] {
        folder
            .qsc(verb, &with_file, "--library")
            .exits(2)
            .says(&["the kind `csv` needs Linux", &format!("plan.toml:{line}:")]);
    }
}

#[test]
fn every_period_is_a_whole_number_of_ticks() {
    let plan = committed("tests/fixtures/library/plan.toml") + "[target]\ntick = '2.5 ms'";
    let report: Value = serde_json::from_str(&compile(&plan).unwrap().json()).unwrap();
    assert_eq!(report["admitted"], true, "{report:#}");
    for task in report["tasks"].list() {
        let ticks = task["period_s"].as_f64().unwrap() / 2.5e-3;
        assert!(ticks >= 1.0 && (ticks - ticks.round()).abs() < 1e-9, "{task}");
    }
}
