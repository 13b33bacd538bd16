//! The commands of this checkout.

mod answers;
mod bench;
mod checkout;
mod fuzz;
mod gateway;
mod nexmark;
mod plans;
mod python;
mod system;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use checkout::{Checkout, Result};

#[derive(Parser)]
#[command(name = "cargo xtask", bin_name = "cargo xtask")]
enum Task {
    /// Admit a plan, generate its crate in generated/, and build it
    BuildPlan {
        plan: PathBuf,
        /// Also run it: for 3 s, unless there are arguments for it
        #[arg(long)]
        run: bool,
        /// Build for another machine, such as aarch64-unknown-linux-gnu
        #[arg(long, value_name = "TRIPLE", conflicts_with = "run")]
        target: Option<String>,
        /// Passed to the executable
        #[arg(last = true, requires = "run")]
        arguments: Vec<OsString>,
    },
    /// Fail unless every plan is admitted
    CheckPlans {
        /// Plans, or folders of them [default: plans/]
        paths: Vec<PathBuf>,
        /// Also fail where a cost is only estimated
        #[arg(long)]
        require_profile: bool,
    },
    /// Run executables under QEMU, which it unpacks under target/: on Debian's kernel, and for aarch64.
    /// Test the pages in Chromium, the ways of installing, and SQL beside DuckDB
    SystemTest {
        /// [default: all]
        #[arg(value_parser = clap::builder::PossibleValuesParser::new(system::names()))]
        scenarios: Vec<String>,
        /// Compile with this niceness, to leave the processor to other tests
        #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(u8).range(..20))]
        nice: u8,
    },
    /// The part of the scenario `pages` that runs in its network namespace
    #[command(hide = true)]
    TestPages(system::pages::Setting),
    /// Write the persons, auctions and bids that plans/nexmark.toml reads
    NexmarkData {
        folder: PathBuf,
        /// Of 2,000 events each
        #[arg(long, default_value_t = 60)]
        seconds: u32,
        #[arg(long, default_value_t = 0)]
        seed: u64,
    },
    /// Search for inputs that break a parser, guided by coverage
    Fuzz(fuzz::Request),
    /// Measure beside peers, which it installs under target/
    Bench {
        /// [default: all]
        jobs: Vec<bench::Job>,
        /// Measure this compiler, and not a release build of the checkout
        #[arg(long)]
        qsc: Option<PathBuf>,
        /// Leave AVX-512 out, in QStream and in every peer
        #[arg(long)]
        avx2: bool,
    },
}

fn execute(task: Task) -> Result<ExitCode> {
    let checkout = Checkout::find()?;
    match task {
        Task::BuildPlan { plan, run, target, arguments } => {
            plans::build(&checkout, &plan, target, run.then_some(arguments))
        }
        Task::CheckPlans { paths, require_profile } => plans::check(&checkout, paths, require_profile),
        Task::SystemTest { scenarios, nice } => system::run(&checkout, &scenarios, nice),
        Task::TestPages(setting) => system::pages::test(&setting).map(|()| ExitCode::SUCCESS),
        Task::NexmarkData { folder, seconds, seed } => {
            nexmark::write(&folder, seconds, seed).map(|()| ExitCode::SUCCESS)
        }
        Task::Fuzz(request) => fuzz::run(&checkout, &request),
        Task::Bench { jobs, qsc, avx2 } => bench::run(&checkout, jobs, qsc, avx2).map(|()| ExitCode::SUCCESS),
    }
}

fn main() -> ExitCode {
    execute(Task::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(2)
    })
}
