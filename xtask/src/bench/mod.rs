//! Benchmarks. Rivals take turns on one CPU, so that their ratio holds on a noisy machine too.

mod biquads;
mod can;
mod columns;
mod compiler;
mod costs;
mod csv;
mod delay;
mod endurance;
mod fir;
mod firmware;
mod handover;
mod install;
mod keyed;
mod live;
mod loops;
mod monitors;
mod plot;
mod ring;
mod rules;
mod scaling;
mod signals;
mod statistics;
mod steps;
mod temporal;
mod tones;
mod tuning;
mod usage;
mod weighting;
mod welch;
mod windows;

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use clap::ValueEnum;

use crate::checkout::{Checkout, Folder, Result, ensure, output};

/// Turns that each rival gets.
const ROUNDS: usize = 9;

/// Keeps AVX-512 from each program that picks its instructions at run time. The rest of Polars is built
/// for AVX2, and DuckDB and SciPy use AVX-512 only through the libraries below.
const WITHOUT_AVX512: [(&str, &str); 5] = [
    ("QSTREAM_SIMD", "avx2"),
    ("POLARS_DISABLE_AVX512", "1"),
    ("NPY_DISABLE_CPU_FEATURES", "X86_V4 AVX512_ICL AVX512_SPR"),
    ("OPENBLAS_CORETYPE", "Haswell"),
    ("GLIBC_TUNABLES", "glibc.cpu.hwcaps=-AVX512F,-AVX512CD,-AVX512BW,-AVX512DQ,-AVX512VL"),
];

#[derive(Clone, Copy, ValueEnum)]
pub enum Job {
    /// CSV in, threshold, sliding mean, CSV out, beside Polars and DuckDB
    Csv,
    /// That job with date-times, decimal commas, quotes and JSON Lines, beside the same
    Exports,
    /// That job beside rtlola2rust, which takes minutes to build
    Rtlola,
    /// A requirement that looks back, beside rtlola2rust and Reelay
    Temporal,
    /// That query in memory, and the pantograph, beside loops written for them
    Loops,
    /// Time and memory at ten times the rows, channels, operators and keys
    Scaling,
    /// Live delay at 1 kHz with batches of one, beside cyclictest
    WakeUp,
    /// The least admitted and the live delay of a 20 kHz loop that spins, beside one that sleeps
    Spin,
    /// The processor time and the memory of live runs
    Footprint,
    /// A year in replay, and 20 minutes live under load with hand-overs; it runs only if it is named
    Endurance,
    /// CSV in, tumbling windows by key, CSV out, beside DuckDB
    Keyed,
    /// CAN logs of candump, ASC and BLF to CSV, beside cantools
    Can,
    /// The instructions that a saturated CAN bus of 1 Mbit/s takes, under QEMU
    CanBus,
    /// The time and the memory of `qsc plot` for ten million rows
    Plot,
    /// 10,000 rules beside 100, and the time of their build
    Rules,
    /// A FIR of 64 taps that decimates by 10, beside futuredsp, liquid-dsp, rubato and SciPy
    Fir,
    /// 44.1 to 48 kHz, beside the same
    Audio,
    /// A band-pass and the RMS of 64 channels, beside SciPy
    Biquads,
    /// Moving medians of 9 to 1,001 values, beside the fastest of bottleneck, SciPy and Polars
    Median,
    /// Rainflow counting of noise, beside the faster of rainflow and fatpack
    Rainflow,
    /// Welch's density, beside SciPy
    Welch,
    /// The A-weighted level of one microphone, beside SciPy and PyOctaveBand
    Weighting,
    /// A sliding window of a million tuples, beside one of ten
    Windows,
    /// A ring between two threads, beside rtrb
    Ring,
    /// The sensor node on an emulated Cortex-M4F, beside the same job in C with CMSIS-DSP
    Firmware,
    /// The time of `qsc check` and of builds, and the size of an executable
    Compiler,
    /// The time of a build with 640 filtered columns, beside that with 64
    Columns,
    /// The processor time of `cargo install`, beside that of the first release; it runs only if it is named
    Install,
    /// The built-in cost estimates, beside a calibration
    Costs,
    /// Live delay under load, with and without real-time priority, beside its bound
    Delay,
    /// The time of a replay with the monitors, over that without
    Monitors,
    /// The pause of a hand-over with 1 MiB of state, beside that with next to none
    HandOver,
    /// The bearing plan beside real time, and filters on silence beside a signal
    Signals,
    /// The three-link example with tightened bounds, beside the declared ones
    Bounds,
    /// Correlated conjuncts in the adapted order, beside the written and the best
    Order,
    /// A `match` with skewed rates, with and without caches
    Cache,
}

struct Bench<'a> {
    checkout: &'a Checkout,
    qsc: PathBuf,
    /// For data, peers and builds.
    folder: Folder,
    /// No rival may use wider vectors than those of AVX2.
    is_avx2: bool,
}

/// Measurements of one thing.
struct Spread(Vec<f64>);

impl Spread {
    fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        Self(values)
    }

    /// Of a figure of each round.
    fn over<T>(rounds: &[T], figure: impl Fn(&T) -> f64) -> Self {
        Self::of(rounds.iter().map(figure))
    }

    fn measure(round: impl FnMut() -> Result<f64>) -> Result<Self> {
        rounds(ROUNDS, round).map(Self::of)
    }

    fn median(&self) -> Option<f64> {
        self.0.get(self.0.len() / 2).copied()
    }
}

/// The median, and the range.
impl Display for Spread {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (values, digits) = (&self.0, formatter.precision().unwrap_or(2));
        let [least, median, most] = [0, values.len() / 2, values.len() - 1].map(|index| values[index]);
        write!(formatter, "{median:.digits$} ({least:.digits$} to {most:.digits$})")
    }
}

fn rounds<T>(count: usize, round: impl FnMut() -> Result<T>) -> Result<Vec<T>> {
    std::iter::repeat_with(round).take(count).collect()
}

fn has_avx2() -> Result<bool> {
    Ok(std::fs::read_to_string("/proc/cpuinfo")?.contains(" avx2"))
}

/// Prints a line of a job's results.
fn show(what: &str, figures: impl Display) {
    println!("  {what:<44}{figures}");
}

/// The seconds that a program takes from start to exit.
fn timed(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    output(command)?;
    Ok(start.elapsed().as_secs_f64())
}

/// The least of four times, as the peers in Python give theirs.
fn best_of(mut time: impl FnMut() -> Result<f64>) -> Result<f64> {
    (0..4).try_fold(f64::INFINITY, |best, _| Ok(best.min(time()?)))
}

/// Puts an executable where a run looks for its replacement.
fn put(executable: &Path, path: &Path) -> Result<()> {
    let draft = path.with_extension("new");
    let _ = std::fs::remove_file(&draft);
    Ok(std::fs::hard_link(executable, &draft).and_then(|()| std::fs::rename(draft, path))?)
}

/// The name and the seconds that a peer prints.
fn reported(command: &mut Command) -> Result<(String, f64)> {
    let said = output(command)?;
    let (name, seconds) = said.trim().rsplit_once(' ').ok_or("the peer gave no time")?;
    Ok((name.into(), seconds.parse()?))
}

/// `rounds` has our seconds and the peer's for `items`.
fn compare(peer: &str, unit: &str, items: f64, rounds: &[[f64; 2]]) {
    for (index, name) in ["QStream", peer].into_iter().enumerate() {
        let rate = Spread::over(rounds, |round| items / round[index] / 1e6);
        show(name, format!("{rate:.1} M {unit}/s"));
    }
    show("ratio", Spread::over(rounds, |[ours, theirs]| theirs / ours));
}

impl Bench<'_> {
    fn source(&self, name: &str) -> PathBuf {
        self.checkout.root.join("xtask/bench").join(name)
    }

    fn read_source(&self, name: &str) -> Result<String> {
        self.checkout.root.read(&format!("xtask/bench/{name}"))
    }

    fn example(&self, name: &str) -> Result<String> {
        self.checkout.root.read(&format!("plans/{name}.toml"))
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.folder).env("CARGO_TARGET_DIR", self.folder.join("build"));
        if self.is_avx2 {
            command.envs(WITHOUT_AVX512);
        }
        command
    }

    /// The best `target-cpu` that a peer in Rust may be built for.
    fn target_cpu(&self) -> &'static str {
        if self.is_avx2 { "x86-64-v3" } else { "native" }
    }

    /// The same on the last CPU that this process may use.
    fn pinned(&self, program: impl AsRef<Path>) -> Result<Command> {
        let status = std::fs::read_to_string("/proc/self/status")?;
        let cpus = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap_or("0");
        let mut command = self.command("taskset");
        command.args(["-c", cpus.rsplit([',', '-']).next().unwrap_or("0").trim()]).arg(program.as_ref());
        Ok(command)
    }

    /// Returns the executable of a plan.
    fn build(&self, plan: &Path) -> Result<PathBuf> {
        Ok(output(self.command(&self.qsc).arg("build").arg(plan))?.trim_end().into())
    }

    fn build_text(&self, name: &str, plan: &str) -> Result<PathBuf> {
        self.build(&self.folder.write(&format!("{name}.toml"), plan)?)
    }

    fn build_example(&self, name: &str) -> Result<PathBuf> {
        self.build(&self.checkout.root.join(format!("plans/{name}.toml")))
    }

    /// The version and the seconds of DuckDB for the statements in `file`.
    fn duckdb(&self, python: &Path, file: &str) -> Result<(String, f64)> {
        reported(self.pinned(python)?.args(["time_sql.py", file].map(|name| self.source(name))))
    }
}

/// `qsc` is a compiler to use in place of the checkout's.
pub fn run(checkout: &Checkout, jobs: Vec<Job>, qsc: Option<PathBuf>, is_avx2: bool) -> Result<()> {
    ensure(!is_avx2 || has_avx2()?, "--avx2 needs a processor with AVX2")?;
    let qsc = qsc.map_or_else(|| checkout.qsc("release"), |qsc| Ok(std::path::absolute(qsc)?))?;
    let bench = Bench { checkout, qsc, folder: Folder(checkout.target.join("bench")), is_avx2 };
    std::fs::create_dir_all(&bench.folder)?;
    println!("Figures are the median of the rounds, with their range.");
    if is_avx2 {
        println!("No rival uses AVX-512.");
    }
    let usual =
        Job::value_variants().iter().copied().filter(|job| !matches!(job, Job::Endurance | Job::Install));
    for job in if jobs.is_empty() { usual.collect() } else { jobs } {
        let help = job.to_possible_value().and_then(|value| value.get_help().cloned());
        println!("\n{}", help.unwrap_or_default());
        match job {
            Job::Csv => bench.csv(),
            Job::Exports => bench.exports(),
            Job::Rtlola => bench.rtlola(),
            Job::Temporal => bench.temporal(),
            Job::Loops => bench.loops(),
            Job::Scaling => bench.scaling(),
            Job::WakeUp => bench.wake_up(),
            Job::Spin => bench.spin(),
            Job::Footprint => bench.footprint(),
            Job::Endurance => bench.endurance(),
            Job::Keyed => bench.keyed(),
            Job::Can => bench.can_logs(),
            Job::CanBus => bench.can_bus(),
            Job::Plot => bench.plot(),
            Job::Rules => bench.rules(),
            Job::Fir => bench.fir("fir", 1, 10),
            Job::Audio => bench.fir("audio", 160, 147),
            Job::Biquads => bench.biquads(),
            Job::Median => bench.median(),
            Job::Rainflow => bench.rainflow(),
            Job::Welch => bench.welch(),
            Job::Weighting => bench.weighting(),
            Job::Windows => bench.windows(),
            Job::Ring => bench.ring(),
            Job::Firmware => bench.firmware(),
            Job::Compiler => bench.compiler(),
            Job::Columns => bench.columns(),
            Job::Install => bench.install(),
            Job::Costs => bench.costs(),
            Job::Delay => bench.delay(),
            Job::Monitors => bench.monitors(),
            Job::HandOver => bench.hand_over(),
            Job::Signals => bench.signals(),
            Job::Bounds => bench.bounds(),
            Job::Order => bench.order(),
            Job::Cache => bench.cache(),
        }?;
    }
    Ok(())
}
