//! `check-plans` is a gate: it fails on a plan that cannot be scheduled.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

fn check(folder: &Path) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xtask"));
    command.arg("check-plans").arg(folder).env("GITHUB_ACTIONS", "true").output().unwrap()
}

#[test]
fn one_unschedulable_plan_fails_the_job() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(check(folder.path()).status.code(), Some(2), "a folder without plans must not pass");
    let plan = include_str!("../../plans/pantograph.toml");
    fs::write(folder.path().join("good.toml"), plan).unwrap();
    assert_eq!(check(folder.path()).status.code(), Some(0));
    fs::write(
        folder.path().join("bad.toml"),
        plan.replace("keep = true", "keep = true\ncost.per_tuple = \"1 ms\""),
    )
    .unwrap();
    let failed = check(folder.path());
    let annotations = String::from_utf8_lossy(&failed.stdout);
    assert_eq!(failed.status.code(), Some(1));
    assert!(annotations.lines().any(|line| line.starts_with("::error")
        && line.contains("bad.toml")
        && line.contains("max_utilization")));
}
