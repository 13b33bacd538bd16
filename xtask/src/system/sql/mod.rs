//! SQL beside DuckDB: NEXMark, and random queries over random data.
//!
//! Each part of a random query is made in both dialects at once. DuckDB's follows the manual, and
//! uses nothing of the compiler: it has the timestamp as a column `ms`, and the order of rows as `seq`.

mod data;
mod expr;
mod group;
mod join;
mod query;

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;

use super::{System, renew, seeds};
use crate::answers::{Ties, agree};
use crate::checkout::{Result, ensure, output};
use crate::python;

/// In the plan of one seed.
const QUERIES: usize = 40;
/// More than any query needs.
const BOUNDS: &str = "max_groups = 2048\nmax_per_key = 1024";

struct Engines<'a> {
    system: &'a System<'a>,
    python: PathBuf,
}

impl Engines<'_> {
    /// Runs both in `folder`.
    fn run(&self, folder: &Path, plan: &Path, statements: &Path) -> Result<()> {
        let system = self.system;
        let script = system.checkout.root.join("xtask/system/run_sql.py");
        output(system.command(&self.python).current_dir(folder).arg(script).arg(statements))?;
        let built = output(system.builder().arg("--replay-only").arg(plan))?;
        output(system.command(built.trim_end()).current_dir(folder).arg("--replay")).map(drop)
    }

    fn nexmark(&self) -> Result<()> {
        let (root, folder) = (&self.system.checkout.root, &self.system.folder);
        let data = folder.join("target/nexmark");
        output(Command::new(std::env::current_exe()?).arg("nexmark-data").arg(&data).arg("--seconds=95"))?;
        self.run(folder, &root.join("plans/nexmark.toml"), &root.join("xtask/system/nexmark.sql"))?;
        for query in [0, 1, 2, 5, 7, 8] {
            let ties = if query <= 2 { Ties::Ordered } else { Ties::Unordered };
            let theirs = folder.join(format!("q{query}.duckdb.csv"));
            let rows = agree(&data.join(format!("q{query}.csv")), &theirs, ties)?;
            ensure(rows >= 10, format!("NEXMark's query {query} gives only {rows} rows"))?;
        }
        Ok(())
    }

    fn random(&self, seed: u64) -> Result<()> {
        let (folder, mut rng) = (self.system.folder.join(format!("seed-{seed}")), Rng::with_seed(seed));
        renew(&folder)?;
        let (mut plan, mut statements, mut tables) = (String::new(), String::new(), Vec::new());
        for name in ["a", "b", "c"] {
            let source = data::source(&mut rng, name);
            fs::write(folder.join(format!("{name}.csv")), source.csv)?;
            plan += &source.declaration.ours;
            statements += &source.declaration.duck;
            tables.push(source.table);
        }
        let queries: Vec<_> = (0..QUERIES).map(|_| query::random(rng.fork(), &tables)).collect();
        for (index, (sql, _)) in queries.iter().enumerate() {
            let sink = format!("[sink.q{index}]\nfrom = 'q{index}'\nkind = 'csv'\npath = 'q{index}.csv'");
            writeln!(plan, "[stream.q{index}]\nsql = '''\n{}\n'''\n{BOUNDS}\n\n{sink}\n", sql.ours)?;
            writeln!(statements, "COPY (\n{}\n) TO 'q{index}.duckdb.csv';\n", sql.duck)?;
        }
        let paths = ["random.toml", "random.sql"].map(|name| folder.join(name));
        fs::write(&paths[0], plan + "[target]\nmemory = '4 GiB'\n")?;
        fs::write(&paths[1], statements)?;
        self.run(&folder, &paths[0], &paths[1])?;

        let (mut counts, mut differences) = (Vec::new(), String::new());
        for (index, (sql, ties)) in queries.iter().enumerate() {
            let [ours, theirs] =
                ["csv", "duckdb.csv"].map(|ending| folder.join(format!("q{index}.{ending}")));
            match agree(&ours, &theirs, *ties) {
                Ok(rows) => counts.push(rows),
                Err(difference) => write!(differences, "\n{difference}\n{}\n", sql.ours)?,
            }
        }
        ensure(differences.is_empty(), differences)?;
        let (rows, empty) = (counts.iter().sum::<usize>(), counts.iter().filter(|&&rows| rows == 0).count());
        println!("sql: seed {seed}: {QUERIES} queries agree on {rows} rows, and {empty} of them have none");
        ensure(empty <= QUERIES / 4, "too many queries give no rows")
    }
}

pub fn agrees_with_duckdb(system: &System) -> Result<()> {
    let seeds = seeds(0..1)?;
    let engines = Engines { system, python: python::with(python::DUCKDB, &system.tools)? };
    system.leave_random_plans_unoptimised()?;
    let random =
        seeds.map(|seed| engines.random(seed).map_err(|error| format!("seed {seed}: {error}").into()));
    let failures: Vec<String> =
        random.chain([engines.nexmark()]).filter_map(Result::err).map(|error| error.to_string()).collect();
    ensure(failures.is_empty(), failures.join("\n"))
}
