//! The plans of `plans/`, against answers that follow from their signals.

use std::fs;

use crate::harness::{Folder, QSC, breaches, example, repository};

fn numbers(text: &str) -> Vec<Vec<f64>> {
    text.lines()
        .skip(1)
        .map(|line| line.split(',').map(|cell| cell.parse().unwrap_or(f64::NAN)).collect())
        .collect()
}

#[test]
fn the_committed_pantograph_is_what_its_plan_generates() {
    let folder = Folder::new();
    folder.write("pantograph.toml", example("pantograph.toml"));
    folder.run(QSC, &["generate", "pantograph.toml"]).exits(0);
    let sources = |root: &std::path::Path| {
        let mut paths: Vec<_> =
            root.join("src").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths
            .into_iter()
            .chain([root.join("Cargo.toml")])
            .map(|path| fs::read_to_string(path).unwrap())
            .collect::<Vec<_>>()
    };
    let is_fresh =
        sources(&folder.path("generated/pantograph")) == sources(&repository().join("generated/pantograph"));
    assert!(is_fresh, "run `cargo xtask build-plan plans/pantograph.toml`, and commit generated/pantograph");
}

#[test]
fn the_pantograph_follows_its_signals_within_the_bound() {
    let folder = Folder::new();
    let executable = folder.build("crate", &example("pantograph.toml"), &[]);
    folder.lint("crate");
    assert!(fs::metadata(&executable).unwrap().len() <= 2 << 20);
    assert!(!folder.run("readelf", &["-d", executable.to_str().unwrap()]).exits(0).stdout.contains("NEEDED"));
    folder
        .run(
            &executable,
            &["--rehearse", "--duration", "5s", "--output", "valve=valve.csv", "--report", "report.json"],
        )
        .exits(0);
    let rows = numbers(&folder.read("valve.csv"));
    assert!(rows.len() > 9800 && rows.windows(2).all(|pair| (pair[1][0] - pair[0][0] - 5e-4).abs() < 1e-9));
    for row in rows {
        let &[t, height, force, pressure] = &row[..] else { panic!("{row:?}") };
        // The vibration of 15 N is gone, and of the noise a tenth of its power is left.
        assert!((force - 110.0 - 45.0 * (std::f64::consts::TAU * t / 0.936).sin()).abs() < 3.5, "{row:?}");
        assert!((pressure - 3.4 - 1.5 * (height - 5.42) - 0.01 * (110.0 - force)).abs() < 1e-5, "{row:?}");
    }
    let report = folder.json("report.json");
    assert!(
        breaches(&report).is_empty()
            && (0.055..=0.06).contains(&report["sinks"]["valve"]["max_delay_s"].as_f64().unwrap()),
        "{report}"
    );
}

#[test]
fn the_mould_is_recorded_only_while_it_is_closed() {
    let folder = Folder::new();
    let executable = folder.build("crate", &example("casting-mould.toml"), &[]);
    let rows = numbers(&folder.run(executable, &["--replay", "--duration", "2min"]).exits(0).stdout);
    // The switch is read ten times a second, so it opens at 40.1 s.
    assert_eq!(
        rows.iter().map(|row| row[1]).collect::<Vec<_>>(),
        [9.0, 10.0, 10.0, 10.0, 0.1, 0.0].repeat(2)
    );
    assert!(
        (rows[0][2] - 84.2).abs() < 0.11 && (rows[0][3] - 180.5 - 1100.0 / std::f64::consts::E).abs() < 1.0
    );
}

#[test]
fn the_pump_is_too_hot_for_one_spell() {
    let folder = Folder::new();
    let executable = folder.build("crate", &example("pump.toml"), &[]);
    folder.write("pump.csv", example("pump.csv"));
    let run = folder.run(executable, &["--replay", "--input", "pump=pump.csv"]).exits(0).says(&["36 read"]);
    let rows: Vec<Vec<&str>> = run.stdout.lines().skip(1).map(|line| line.split(',').collect()).collect();
    assert_eq!(
        rows.iter().map(|row| row[4]).collect::<Vec<_>>(),
        ["fine", "fine", "too hot", "too hot", "too hot"]
    );
    assert_eq!(
        (rows[0][0], rows[4][0], rows[4][3]),
        ("2025-03-04T07:00:00Z", "2025-03-04T09:00:00Z", "0.75")
    );
}
