//! Runs of `system/postgres.toml`, and what their tables have to hold.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use super::server::{PASSWORD, Postgres};
use crate::checkout::{Folder, Result, Words, ensure};
use crate::system::System;
use crate::system::process::{Process, until};

const SINKS: [&str; 4] = ["plain", "secure", "small", "odd"];
const ODD: &str = "at,single,double,short,long,flag,text
1969-12-31T23:59:59.999999999Z,0.1,0.1,-32768,-9223372036854775808,true,\"a\tb\\N\"
1969-12-31T23:59:59.999999999Z,inf,-inf,32767,9223372036854775807,false,\"'); --\r\n\\.\n\"\"😀\"
1970-01-01T00:00:00.000000001Z,1e-45,5e-324,,,,\\.
1970-01-01T00:00:00.050001999Z,NaN,-0.0,0,0,,
1970-01-01T00:00:00.050001999Z,3.4028235e38,1.7976931348623157e308,1,1,true,x
";

pub struct Rig<'a> {
    pub system: &'a System<'a>,
    pub server: Postgres<'a>,
    pub executable: PathBuf,
}

/// A folder in which runs write one table through one sink.
pub struct Site<'a> {
    rig: &'a Rig<'a>,
    name: &'a str,
    sink: &'a str,
    pub folder: Folder,
    pub table: &'a str,
    pub address: String,
}

pub struct Run<'a> {
    site: &'a Site<'a>,
    attempt: u32,
    pub process: Process,
}

impl Rig<'_> {
    pub fn sql(&self, statement: &str) -> Result<String> {
        self.server.psql("plant", statement)
    }

    pub fn expect(&self, statement: &str, wanted: &str) -> Result<()> {
        let found = self.sql(statement)?;
        ensure(found == wanted, format!("{statement}\ngives\n{found}\nand not\n{wanted}"))
    }

    /// Its table has its `name`.
    pub fn site<'a>(&'a self, name: &'a str, sink: &'a str, user: &str) -> Result<Site<'a>> {
        let folder = Folder(self.system.folder.join(name));
        fs::create_dir(&folder)?;
        folder.write("odd.csv", ODD)?;
        folder.write("ca.pem", self.system.folder.read("ca.pem")?)?;
        folder.write("login.secret", format!("{user}:{PASSWORD}\n"))?;
        Ok(Site {
            rig: self,
            name,
            sink,
            folder,
            table: name,
            address: format!("localhost:{}", self.server.port),
        })
    }
}

impl Site<'_> {
    /// Its rows have the number of the `attempt` as `run`.
    pub fn start(&self, attempt: u32, flags: &str) -> Result<Run<'_>> {
        let mut command = self.rig.system.command(&self.rig.executable);
        command.current_dir(&self.folder).words(flags);
        command
            .words(&format!("--param=attempt={attempt} --report={attempt}.json --output=log={attempt}.csv"));
        command.args([format!("--param=server={}", self.address), format!("--param=table={}", self.table)]);
        command.args(
            SINKS
                .iter()
                .filter(|&&sink| sink != self.sink)
                .map(|sink| format!("--output={sink}={attempt}-{sink}.csv")),
        );
        let process = Process::start(self.rig.system, &format!("{}/{attempt}", self.name), &mut command)?;
        Ok(Run { site: self, attempt, process })
    }

    /// The sizes of its spools.
    pub fn spools(&self) -> Vec<u64> {
        let files = self.folder.join("spool").read_dir().into_iter().flatten().flatten();
        files.filter_map(|file| Some(file.metadata().ok()?.len())).collect()
    }
}

impl Run<'_> {
    pub fn said(&self) -> String {
        self.site.folder.read(&format!("{}.err", self.attempt)).unwrap_or_default()
    }

    /// Of its sink. It is null until there is one.
    pub fn report(&self) -> Value {
        self.site.folder.json(&format!("{}.json", self.attempt)).unwrap_or_default()["sinks"][self.site.sink]
            .take()
    }

    pub fn count(&self, key: &str) -> u64 {
        self.report()[key].as_u64().unwrap_or(0)
    }

    pub fn says(&self, words: &str) -> Result<()> {
        until(words, || self.said().contains(words))
            .map_err(|error| format!("{error}:\n{}", self.said()).into())
    }

    /// Waits until the count `key` has grown.
    pub fn gains(&self, key: &str) -> Result<()> {
        let before = self.count(key);
        until(&format!("it counts more as {key}"), || self.count(key) > before)
    }

    pub fn hand_over(&self) -> Result<()> {
        let count = || self.said().matches("has taken over").count();
        let before = count();
        self.process.signal("HUP").and_then(|()| until("the replacement has taken over", || count() > before))
    }

    pub fn exits(&mut self, code: i32) -> Result<()> {
        let (found, said) = (self.process.exit_code()?, self.said() + &self.report().to_string());
        ensure(found == Some(code) && !said.contains("horse"), format!("it exits with {found:?}:\n{said}"))
    }

    pub fn stop(&mut self, code: i32) -> Result<()> {
        self.process.signal("INT").and_then(|()| self.exits(code))
    }

    pub fn logged(&self) -> Result<u64> {
        Ok(self.site.folder.read(&format!("{}.csv", self.attempt))?.lines().count() as u64 - 1)
    }

    /// How many of its rows the table has. They have to be its first, each once, with their times and values, and in order.
    pub fn stored(&self) -> Result<u64> {
        let rows = format!(
            "SELECT *, row_number() OVER (ORDER BY qstream_run, qstream_row) - 1 AS place FROM {} WHERE run = {}",
            self.site.table, self.attempt
        );
        let found = self.site.rig.sql(&format!(
            "SELECT count(*), count(DISTINCT time - n * interval '2 ms') = 1 \
             AND bool_and(n = place AND time_ns = n * 2000000 AND abs(volts - sin(n / 500.0)) < 1e-6) FROM ({rows}) t"
        ))?;
        Ok(found
            .strip_suffix("|t")
            .ok_or(format!("rows are missing, repeated or wrong: {found}"))?
            .parse()?)
    }

    /// The table has all that it has logged.
    pub fn is_stored(&self) -> Result<()> {
        let (stored, logged) = (self.stored()?, self.logged()?);
        ensure(stored == logged, format!("the table has {stored} of {logged} rows:\n{}", self.said()))
    }

    /// Stops it, and holds the table and the report against its log.
    pub fn finish(&mut self) -> Result<()> {
        self.stop(0).and_then(|()| self.is_stored())?;
        let is_counted = self.count("written") == self.logged()? + self.count("inherited");
        ensure(is_counted && self.count("spooled") + self.count("lost") == 0, self.report().to_string())
    }
}
