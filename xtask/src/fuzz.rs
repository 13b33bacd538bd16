//! `fuzz`: libFuzzer on the targets in xtask/fuzz, with the stable compiler.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clap::Args;

use crate::checkout::{Checkout, Result, Words, cargo, executable_of};

struct Target {
    name: &'static str,
    /// Of the files that it starts from.
    extensions: &'static [&'static str],
    /// The most bytes of an input. Short ones are tried sooner.
    longest: usize,
    needs_compiler: bool,
}

const fn of_runtime(name: &'static str, extensions: &'static [&'static str], longest: usize) -> Target {
    Target { name, extensions, longest, needs_compiler: false }
}

const fn of_compiler(name: &'static str, extensions: &'static [&'static str], longest: usize) -> Target {
    Target { name, extensions, longest, needs_compiler: true }
}

const TARGETS: &[Target] = &[
    of_runtime("csv", &["csv", "lvm"], 512),
    of_runtime("json", &["jsonl"], 512),
    of_runtime("wav", &["wav"], 512),
    of_runtime("can", &["asc", "blf", "candump"], 2048),
    of_runtime("tdms", &["tdms"], 4096),
    of_runtime("mdf", &["mf4"], 8192),
    of_runtime("mcap", &["mcap"], 4096),
    of_runtime("parquet", &["parquet"], 4096),
    of_runtime("tables", &["qstream-table"], 512),
    of_runtime("messages", &["influx", "jsonl"], 512),
    of_runtime("modbus", &[], 512),
    of_runtime("archive", &["qsa"], 4096),
    of_runtime("snapshot", &["state"], 1024),
    of_runtime("reader-state", &["asc", "csv", "jsonl"], 512),
    of_runtime("changes", &["txt"], 512),
    of_compiler("plan", &["toml"], 8192),
    of_compiler("sql", &["sql"], 1024),
    of_compiler("dbc", &["dbc"], 4096),
    of_compiler("init", &["asc", "candump", "csv", "jsonl", "lvm", "wav"], 2048),
];

/// They make the code tell libFuzzer its edges and comparisons.
const COVERAGE: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

#[derive(Args)]
pub struct Request {
    /// [default: all]
    #[arg(value_parser = clap::builder::PossibleValuesParser::new(TARGETS.iter().map(|target| target.name)))]
    targets: Vec<String>,
    /// For each target
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// A folder with further files to start from; it can be repeated
    #[arg(long, value_name = "FOLDER")]
    seeds: Vec<PathBuf>,
    /// Only run this input, such as one that has failed
    #[arg(long, value_name = "FILE", requires = "targets")]
    input: Option<PathBuf>,
}

fn build(checkout: &Checkout, target: &Target) -> Result<PathBuf> {
    let features = if target.needs_compiler { "libfuzzer,compiler" } else { "libfuzzer" };
    let mut build = cargo();
    build.words("build --package qsc-fuzz --profile fuzz --no-default-features --features").arg(features);
    // With a target, build scripts and macros do not get the flags.
    build.arg(format!("--target={}-unknown-linux-gnu", std::env::consts::ARCH)).env("RUSTFLAGS", COVERAGE);
    executable_of(build.current_dir(&checkout.root))
}

/// Copies the files within `folder` that `target` starts from.
fn gather(folder: &Path, target: &Target, corpus: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let (path, about) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?)))?;
        let is_wanted =
            target.extensions.iter().any(|wanted| path.extension().is_some_and(|own| own == *wanted));
        if about.is_dir() {
            gather(&path, target, corpus)?;
        } else if is_wanted {
            let bytes = fs::read(&path)?;
            let bytes = &bytes[..bytes.len().min(target.longest)];
            let mut hasher = std::hash::DefaultHasher::new();
            std::hash::Hasher::write(&mut hasher, bytes);
            fs::write(corpus.join(format!("{:016x}", std::hash::Hasher::finish(&hasher))), bytes)?;
        }
    }
    Ok(())
}

/// Returns whether nothing was found. The corpus stays, so the next search goes on from it.
fn search(checkout: &Checkout, target: &Target, request: &Request) -> Result<bool> {
    let mut fuzzer = Command::new(build(checkout, target)?);
    fuzzer
        .env("QSTREAM_FUZZ_TARGET", target.name)
        .words("-timeout=10 -malloc_limit_mb=1024 -rss_limit_mb=2048");
    if let Some(input) = &request.input {
        return Ok(fuzzer.arg(input).status()?.success());
    }
    let home = checkout.target.join("fuzzing").join(target.name);
    let (corpus, log) = (home.join("corpus"), home.join("log"));
    fs::create_dir_all(&corpus)?;
    let own = ["xtask/fuzz/seeds", "plans", "tests"].map(|folder| checkout.root.join(folder));
    own.iter().chain(&request.seeds).try_for_each(|folder| gather(folder, target, &corpus))?;
    fuzzer.words(&format!("-max_total_time={} -max_len={}", request.seconds, target.longest)).arg(corpus);
    let is_sound = fuzzer.current_dir(&home).stderr(fs::File::create(&log)?).status()?.success();
    let said = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
    match said.lines().rfind(|line| line.contains("DONE")).filter(|_| is_sound) {
        Some(figures) => println!("{}: nothing found; {figures}", target.name),
        None => println!("{}: FAILED; {} says why, and the input is beside it", target.name, log.display()),
    }
    Ok(is_sound)
}

pub fn run(checkout: &Checkout, request: &Request) -> Result<ExitCode> {
    let is_chosen = |target: &&Target| {
        request.targets.is_empty() || request.targets.iter().any(|name| name == target.name)
    };
    let mut is_sound = true;
    for target in TARGETS.iter().filter(is_chosen) {
        is_sound &= search(checkout, target, request)?;
    }
    Ok(if is_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
