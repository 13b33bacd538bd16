//! The plan that has to give the same bytes on every processor, and what it gives on this one.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use super::System;
use crate::checkout::{Result, ensure, output};

/// Those of the plan.
pub const INPUTS: [&str; 4] = ["bare.csv", "holed.csv", "export.csv", "objects.jsonl"];
pub const SINKS: [&str; 9] =
    ["bare", "export", "objects", "thinned", "raised", "slow", "odd", "both", "level"];
pub const FLAGS: [&str; 5] = ["--replay", "--duration", "4s", "--report", "report.json"];

pub struct Native {
    pub plan: PathBuf,
    pub executable: PathBuf,
    /// Of each sink.
    pub texts: Vec<String>,
}

/// The same rows as a German spreadsheet exports them, and as JSON Lines. Their numbers have up to 21 bytes.
fn exports(random: &mut fastrand::Rng) -> [String; 2] {
    let (mut table, mut objects) = (String::from("t;x;n\r\n"), String::new());
    for row in 0..3000 {
        let (time, digits) = (format!("{}.{:03}", row / 1000, row % 1000), 1 + row / 300);
        let most = 10_i64.pow(random.u32(..=digits));
        let x = format!("{:.*}", random.usize(..digits as usize), (2.0 * random.f64() - 1.0) * most as f64);
        let n = random.i64(-most * most.min(100_000_000)..most);
        let (x, member) = if random.u32(..200) == 0 { ("", "null") } else { (&*x, &*x) };
        table += &format!("29.02.2024 12:00:0{};\"{}\";{n}\r\n", time.replace('.', ","), x.replace('.', ","));
        objects += &format!("{{\"t\": {time}, \"tag\": \"pump {row}\", \"x\": {member}, \"n\": {n}}}\n");
    }
    [table, objects]
}

impl Native {
    /// Writes the plan's inputs to the scenario's folder, and replays them into `native` without wide vectors.
    pub fn replay(system: &System) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut bare, mut holed, mut time) = (String::from("x\n"), String::from("t,x\n"), 0);
        for _ in 0..20_000 {
            let value = format!("{:.*}", random.usize(..7), 200.0 * random.f64() - 100.0);
            time += if random.u32(..1000) == 0 { 200 * random.u32(2..40) } else { 200 };
            bare += &format!("{value}\n");
            holed += &format!("{time},{}\n", if random.u32(..3000) == 0 { "" } else { &value });
        }
        for (name, text) in INPUTS.into_iter().zip([bare, holed].into_iter().chain(exports(&mut random))) {
            system.folder.write(name, text)?;
        }
        let plan = system.checkout.root.join("xtask/system/portable.toml");
        let executable = system.build(&plan)?;
        let (texts, _) = replay(system, "native", Command::new(&executable).env("QSTREAM_SIMD", "portable"))?;
        ensure(texts.iter().all(|text| text.lines().count() > 50), "a sink has too few rows to compare")?;
        Ok(Self { plan, executable, texts })
    }
}

/// Replays into the folder `name`. Returns the text of each sink, and the run report.
pub fn replay(system: &System, name: &str, executable: &mut Command) -> Result<(Vec<String>, Value)> {
    let folder = system.folder.join(name);
    fs::create_dir(&folder)?;
    output(executable.args(FLAGS).current_dir(&folder))?;
    let read = |name: &str| fs::read_to_string(folder.join(name));
    let texts = SINKS.iter().map(|sink| Ok(read(&format!("{sink}.csv"))?)).collect::<Result<_>>()?;
    Ok((texts, serde_json::from_str(&read("report.json")?)?))
}
