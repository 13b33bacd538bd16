//! The plans of `plans/` with turns and with Welch's average, against answers that follow from their signals.

use std::path::PathBuf;

use super::{assert_rows, numbers};
use crate::harness::{Folder, Json, assert_no_allocation, breaches, example, sinks};
use crate::running::Running;

/// Rehearses it, and returns its stdout. A replay has to write the same bytes to that and to the `files`.
fn run(folder: &Folder, plan: &str, duration: &str, files: &[&str]) -> (Vec<Vec<f64>>, PathBuf) {
    let executable = folder.build("crate", plan, &[]);
    let written = ["--replay", "--rehearse"].map(|mode| {
        folder.clear(files.iter().map(|name| format!("{name}.csv ")).collect::<String>());
        let run =
            folder.run(&executable, format!("{mode} --report report.json --duration {duration}")).exits(0);
        assert_eq!(breaches(&folder.report()), [""; 0]);
        (run.stdout, Vec::from_iter(files.iter().map(|name| folder.csv(name))))
    });
    assert!(written[0] == written[1]);
    (numbers(&written[0].0), executable)
}

fn omissions(folder: &Folder) -> Vec<String> {
    let line =
        |of: &serde_json::Value| format!("{} {} at {}", of["count"], of["kind"].text(), of["at"].text());
    let mut lines: Vec<String> = folder.report()["omissions"].list().iter().map(line).collect();
    lines.sort();
    lines
}

#[test]
fn a_gearbox_keeps_its_orders_through_a_run_up_and_a_missed_pulse() {
    let folder = Folder::new();
    let (alarms, _) = run(&folder, &example("gearbox.toml"), "10s", &["orders", "spectra", "speeds"]);
    assert_eq!(
        omissions(&folder),
        ["orders", "spectra", "speed"].map(|at| format!("1 irregular_pulses at {at}"))
    );
    assert!(matches!(&alarms[..], [off, on] if off[1] == 0.0 && (6.0..6.7).contains(&on[0])), "{alarms:?}");
    let orders = folder.numbers("orders");
    let (gaps, orders): (Vec<_>, Vec<_>) = orders.iter().partition(|row| row[1].is_nan());
    assert_eq!((gaps.len(), orders.len()), (1, 17));
    for row in orders.iter().filter(|row| !(6.0..6.5).contains(&row[0])) {
        // The square of the speed grows by 8 with each turn.
        let speed = 10.0 + 4.0 * row[0];
        let rpm = 30.0 * (speed + (speed * speed - 8.0 * 16.0).sqrt());
        let wanted = [row[0], rpm, 0.5, -1_f64.to_degrees(), if row[0] < 6.0 { 1.0 } else { 2.0 }];
        assert_rows("orders", &[row.to_vec()], &[wanted], 0.01);
    }
    let spectra = folder.numbers("spectra");
    assert_eq!(spectra.len(), 17 * 801);
    let lines = spectra[..801].iter().filter(|row| row[2] > 0.01).map(|row| 16.0 * row[1]);
    assert_eq!(Vec::from_iter(lines), [15.0, 16.0, 17.0, 367.0, 368.0, 369.0]);
    let speeds = Vec::from_iter((1..=10).map(f64::from).map(|t| [t, 600.0 + 240.0 * t]));
    assert_rows("speeds", &folder.numbers("speeds"), &speeds, 0.035);
}

#[test]
fn three_phases_are_measured_off_their_frequency_and_a_sag_is_seen() {
    let more = r#"[stream.timed]
        from = "mains"
        window = { turns = 2, per_turn = 3, pulse = "lowpass(-u1, '2 kHz') < 0", max = "1 s" }
        aggregate = { high = "avg((u1 > 0)::f64)", s = "duration()", n = "count(*)", unread = "rms(u2)" }
        [stream.steps]
        from = "timed"
        select = ["high", "s", "n"]
    "#;
    let (folder, plan) = (Folder::new(), example("three-phase.toml") + more + &sinks(["steps"]));
    let (sags, executable) = run(&folder, &plan, "3s", &["power", "harmonics", "steps"]);
    folder.lint("crate");
    assert_eq!(omissions(&folder), [""; 0]);
    assert_rows("sags", &sags, &[[0.047, 0.0], [2.015, 1.0], [2.115, 0.0]], 0.011);
    let (volts, watts) = (230.0 * 1.0016_f64.sqrt(), 2300.0 * 0.75_f64.sqrt());
    let of_phases = |values: &[f64]| Vec::from_iter(values.iter().flat_map(|&value| [value; 3]));
    let power = [vec![49.8], of_phases(&[volts, 10.0, watts, watts / volts / 10.0])].concat();
    for (name, wanted) in [("power", power), ("harmonics", of_phases(&[1150.0, 9.2, 0.04]))] {
        let rows = folder.numbers(name);
        let steady = rows.iter().filter(|row| !(2.0..2.3).contains(&row[0])).map(|row| row[1..].to_vec());
        assert_rows(name, &Vec::from_iter(steady), &vec![wanted; 12], 1e-5);
    }
    let steps = Vec::from_iter(folder.numbers("steps").iter().map(|row| row[1..].to_vec()));
    assert_rows("steps", &steps, &[[0.5, 6.0 / 49.8, 6e4 / 49.8]; 24], 0.003);

    let mut running = Running::start(&folder, &executable, "--output sags=sags.csv");
    for rows in 2..5 {
        running.until(|folder| folder.lines("steps.csv") >= 2 * rows && folder.lines("sags.csv") > 1);
        running.hand_over(&executable);
    }
    let report = running.stop();
    assert_no_allocation(&report);
    assert!(
        report["omissions"].list().is_empty() && report["hand_overs"][2]["fresh"].list().is_empty(),
        "{report}"
    );
}

#[test]
fn a_shaker_finds_the_mode_of_its_structure_and_windows_can_be_counted_in_samples() {
    let more = "[source.odd]\nkind = 'simulate'\nrate = '411.56 Hz'\nclass = 'continuous'
        columns.x = { type = 'f64', signal = '3 * cos(2 * pi() * 411.56 * t * 5 / 64 + 0.4)' }
        [stream.bins]\nfrom = 'odd'\nwindow = '256 samples'\nevery = '128 samples'\nsegment = '64 samples'\noverlap = 0.7
        spectrum = { hertz = 'frequency()', size = 'amplitude(x)', angle = 'phase(x)' }
        [stream.tone]\nfrom = 'bins'\nwhere = 'size > 2'\n";
    let folder = Folder::new();
    let (rows, _) = run(&folder, &(example("shaker.toml") + more + &sinks(["tone"])), "60s", &["tone"]);
    assert_eq!(rows.len(), 2 * 401);
    for row in rows.iter().filter(|row| [20.0, 60.0, 80.0, 120.0].contains(&row[1])) {
        let (real, imaginary) = (1.0 - (row[1] / 80.0).powi(2), 0.1 * row[1] / 80.0);
        // The force is held for a sample, which lags by half of one.
        let degrees = -imaginary.atan2(real).to_degrees() - 180.0 * row[1] / 2048.0;
        let off = (row[4] - degrees + 180.0).rem_euclid(360.0) - 180.0;
        let is_right = (row[3] * real.hypot(imaginary) - 1.0).abs() < 0.06 && off.abs() < 4.0;
        assert!(is_right && row[5] > 0.95, "{row:?}");
    }
    assert!(rows[400][5] < 0.95, "{:?}", rows[400]);
    let tones = (2..=192).map(|end| [f64::from(end) * 128.0 / 411.56, 411.56 * 5.0 / 64.0, 3.0, 0.4]);
    assert_rows("tone", &folder.numbers("tone"), &Vec::from_iter(tones), 1e-6);
}
