//! The pantograph, live on PREEMPT_RT with no more rights than its systemd unit grants.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use super::vm::Vm;
use super::{QUICK, System};
use crate::checkout::{Result, Words, ensure, output};

const SCRIPT: &str = r#"
test -c /dev/comedi0
cat /sys/module/comedi/parameters/comedi_default_buf_size_kb /sys/module/comedi_test/parameters/period >parameters
qsc check --json /in/pantograph.toml >check.json

ulimit -r "$(sed -n 's/^LimitRTPRIO=//p' /in/unit)"
ulimit -l "$(($(sed -n 's/^LimitMEMLOCK=\(.*\)M$/\1/p' /in/unit) * 1024))"
su qstream -c '/usr/bin/pantograph --require-realtime --duration 2s --report report.json' >live.csv
"#;

/// What the README's `cargo xtask build-plan` prints. Its cache is that of the other builds.
fn built_and_run(system: &System) -> Result<String> {
    // It would renew a stale crate, which the end-to-end tests may not have looked at yet.
    for part in ["src", "Cargo.toml"].map(|part| Path::new("generated/pantograph").join(part)) {
        let mut diff = system.command("diff");
        let is_fresh = output(diff.arg("-r").arg(&part).arg(system.checkout.root.join(&part))).is_ok();
        ensure(
            is_fresh,
            format!("{} is stale; run `cargo xtask build-plan plans/pantograph.toml`", part.display()),
        )?;
    }
    std::os::unix::fs::symlink(&system.plans, system.folder.join("qsc"))?;
    let mut xtask = Command::new(std::env::current_exe()?);
    xtask.words("build-plan plans/pantograph.toml --run").current_dir(&system.checkout.root);
    output(xtask.env("XDG_CACHE_HOME", &*system.folder).envs(QUICK))
}

pub fn runs_live(system: &System) -> Result<()> {
    let plan = system.checkout.root.join("plans/pantograph.toml");
    let executable = system.build(&plan)?;
    let replay = |duration| output(system.command(&executable).args(["--replay", "--duration", duration]));
    ensure(built_and_run(system)? == replay("3s")?, "`build-plan --run` prints other rows than the replay")?;
    let guest = Vm::new(system)
        .modules("comedi_default_buf_size_kb=512", "amplitude=2000000 period=70001")
        .program("pantograph", &executable)
        .program("qsc", system.qsc)
        .file("pantograph.toml", &plan)
        .file("unit", &executable.with_extension("service"))
        .timeout(Duration::from_secs(180))
        .run(SCRIPT)?;

    ensure(guest.read("parameters")? == "512\n70001\n", "the modules did not get their parameters")?;
    let report = guest.json("report.json")?;
    ensure(
        report["realtime"] == true && report["broken_assumptions"].as_array().is_some_and(Vec::is_empty),
        format!("the guest is not what the bounds assume: {report}"),
    )?;
    let replayed = replay("2s")?;
    ensure(replayed.lines().count() > 3, "the replay has too few rows to compare")?;
    ensure(guest.read("live.csv")? == replayed, format!("live.csv differs from the replay:\n{replayed}"))?;
    let manifest: Value = serde_json::from_slice(&fs::read(executable.with_extension("manifest.json"))?)?;
    let bounds = &manifest["bounds"]["sinks"];
    ensure(
        bounds.is_object() && guest.json("check.json")?["sinks"] == *bounds,
        "qsc in the guest finds other bounds than the manifest has",
    )
}
