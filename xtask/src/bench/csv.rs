//! A million rows through a threshold and a sliding mean.

use std::path::{Path, PathBuf};

use super::{Bench, ROUNDS, Spread, best_of, compare, reported, rounds, show, timed};
use crate::checkout::{Result, Words, cargo, ensure, output};
use crate::python;

pub(super) const ROWS: u32 = 1_000_000;

/// The same rows as other programs write them.
struct Export {
    /// `threshold.py` knows how to read each.
    file: &'static str,
    header: &'static str,
    /// With `TIME` in seconds, or `CLOCK` for its minutes and seconds.
    row: &'static str,
    mark: &'static str,
    /// How DuckDB reads it.
    reader: &'static str,
}

const EXPORTS: [Export; 4] = [
    Export {
        file: "iso.csv",
        header: "t,force\n",
        row: "1970-01-01T00:CLOCKZ,FORCE\n",
        mark: ".",
        reader: "read_csv('iso.csv', auto_detect = false, header = true, OPTIONS \
                 columns = {t: 'TIMESTAMP', force: 'DOUBLE'})",
    },
    Export {
        file: "day-first.csv",
        header: "t;force\n",
        row: "01.01.1970 00:CLOCK;FORCE\n",
        mark: ",",
        reader: "read_csv('day-first.csv', auto_detect = false, header = true, OPTIONS delim = ';', \
                 decimal_separator = ',', timestampformat = '%d.%m.%Y %H:%M:%S,%g', \
                 columns = {t: 'TIMESTAMP', force: 'DOUBLE'})",
    },
    Export {
        file: "quoted.csv",
        header: "\"t\",\"force\"\n",
        row: "\"TIME\",\"FORCE\"\n",
        mark: ".",
        reader: "read_csv('quoted.csv', auto_detect = false, header = true, columns = {t: 'DOUBLE', force: 'DOUBLE'})",
    },
    Export {
        file: "rows.jsonl",
        header: "",
        row: "{\"t\":TIME,\"force\":FORCE}\n",
        mark: ".",
        reader: "read_ndjson('rows.jsonl', columns = {t: 'DOUBLE', force: 'DOUBLE'})",
    },
];

/// The time and the mean of each window that has one.
fn means(text: &str) -> Vec<[f64; 2]> {
    let seconds =
        |time: &str| match time.strip_prefix("1970-01-01T00:").and_then(|clock| clock.split_once(':')) {
            Some((minutes, rest)) => {
                Some(60.0 * minutes.parse::<f64>().ok()? + rest.strip_suffix('Z')?.parse::<f64>().ok()?)
            }
            None => time.parse().ok(),
        };
    let row =
        |line: &str| line.split_once(',').and_then(|(time, mean)| Some([seconds(time)?, mean.parse().ok()?]));
    text.lines().filter_map(row).collect()
}

/// 1 kHz of a slow wave under noise, so that the threshold is hard to predict.
fn rows(header: &str, form: &str, mark: &str) -> String {
    let mut text = String::from(header);
    for row in 0..ROWS {
        let noise =
            f64::from(row.wrapping_mul(2_654_435_761).rotate_left(13).wrapping_mul(2_246_822_519) >> 16)
                / 65_536.0;
        let force = 90.0 + 20.0 * (f64::from(row) / 700.0).sin() + 60.0 * noise;
        let (second, millis) = (row / 1000, row % 1000);
        text += &form
            .replace("TIME", &format!("{second}{mark}{millis:03}"))
            .replace("CLOCK", &format!("{:02}:{:02}{mark}{millis:03}", second / 60, second % 60))
            .replace("FORCE", &format!("{force:.3}").replace('.', mark));
    }
    text
}

impl Bench<'_> {
    pub(super) fn write_rows(&self) -> Result<()> {
        self.folder.write("rows.csv", rows("t,force\n", "TIME,FORCE\n", ".")).map(drop)
    }

    fn polars(&self, python: &Path, file: &str) -> Result<(String, f64)> {
        reported(
            self.pinned(python)?.arg(self.source("threshold.py")).arg(file).env("POLARS_MAX_THREADS", "1"),
        )
    }

    /// The job on another kind of file, beside the peers and beside the executable for the `plain` one.
    fn export(&self, export: &Export, plain: &Path, python: &Path) -> Result<()> {
        let Export { file, header, row, mark, reader } = *export;
        let bytes = |file: &str| std::fs::metadata(self.folder.join(file)).map(|about| about.len() as f64);
        self.folder.write(file, rows(header, row, mark))?;
        let mut plan = self.read_source("threshold.toml")?.replace("rows.csv", file);
        let mut query = self.read_source("threshold.sql")?;
        if row.contains("CLOCK") {
            plan = plan.replace("unit = \"s\"", "unit = \"datetime\"");
            query = query.replace("CAST(t * 1000 AS BIGINT)", "epoch_ms(t)");
        }
        let (start, end) =
            query.find("read_csv").zip(query.find("WHERE")).ok_or("the query has no reader")?;
        query.replace_range(start..end, &format!("{reader} "));
        let executable = self.build_text("export", &plan)?;
        let query = self.folder.write("export.sql", query)?;
        let (mut rounds, mut names) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let (plain, ours) = (self.best_replay(plain)?, self.best_replay(&executable)?);
            let peers = [self.polars(python, file)?, self.duckdb(python, &query.to_string_lossy())?];
            rounds.push([peers[0].1, peers[1].1, ours, plain]);
            names = peers.map(|(name, _)| name).into();
        }
        println!("  {file}");
        for (index, answer) in ["polars.csv", "duckdb.csv"].into_iter().enumerate() {
            self.check_means(answer, 0)?;
            compare(
                &names[index],
                "rows",
                ROWS.into(),
                &Vec::from_iter(rounds.iter().map(|round| [round[2], round[index]])),
            );
        }
        let size = bytes(file)? / bytes("rows.csv")?;
        show(
            "time per byte, over that of the plain file",
            Spread::over(&rounds, |[.., ours, plain]| ours / plain / size),
        );
        Ok(())
    }

    /// Returns the executable that `rtlola2rust` and `rustc` make of a job, which reads the stream `result`.
    pub(super) fn build_rtlola(&self, job: &str, result: &str) -> Result<PathBuf> {
        let (home, compiler) = (self.folder.join("rtlola"), self.folder.join("rtlola/bin/rtlola2rust"));
        if !compiler.exists() {
            output(cargo().words("install --locked --debug rtlola2rust@^0.1 --root").arg(&home))?;
        }
        let flags =
            ["--optimize", "--overwrite", &format!("--output-streams={result}"), "--output-dir=rtlola"];
        output(self.command(compiler).arg(self.source(&format!("{job}.lola"))).args(flags))?;
        let mut rustc = self.command("rustc");
        rustc.words("--edition=2021 -Copt-level=3 -Clto -Cpanic=abort --out-dir=rtlola");
        rustc.arg(format!("-Ctarget-cpu={}", self.target_cpu()));
        output(rustc.arg(self.source(&format!("{job}.rs"))).env("MONITOR", home.join("main.rs")))?;
        Ok(home.join(job))
    }

    /// A peer may go on past our last window, or end `lacks` windows before it.
    fn check_means(&self, theirs: &str, lacks: usize) -> Result<()> {
        let read = |name: &str| self.folder.read(name).map(|text| means(&text));
        let (ours, peers) = (read("qstream.csv")?, read(theirs)?);
        let agrees =
            |(a, b): (&[f64; 2], &[f64; 2])| (a[0] - b[0]).abs() < 1e-9 && (a[1] / b[1] - 1.0).abs() < 1e-9;
        let is_whole = ours.len() >= 9000 && peers.len() + lacks >= ours.len();
        ensure(is_whole && ours.iter().zip(&peers).all(agrees), format!("qstream.csv and {theirs} differ"))
    }

    fn best_replay(&self, executable: &Path) -> Result<f64> {
        best_of(|| timed(self.pinned(executable)?.arg("--replay")))
    }

    /// Writes the plain file, and returns the executable for it.
    fn build_threshold(&self) -> Result<PathBuf> {
        self.write_rows()?;
        self.build(&self.source("threshold.toml"))
    }

    fn python_with_peers(&self) -> Result<PathBuf> {
        python::with(python::DUCKDB, &self.folder).and(python::with(python::POLARS, &self.folder))
    }

    pub(super) fn csv(&self) -> Result<()> {
        let (executable, python) = (self.build_threshold()?, self.python_with_peers()?);
        let (mut rounds, mut names) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let ours = self.best_replay(&executable)?;
            let peers = [self.polars(&python, "rows.csv")?, self.duckdb(&python, "threshold.sql")?];
            rounds.push(peers.each_ref().map(|(_, theirs)| [ours, *theirs]));
            names = peers.map(|(name, _)| name).into();
        }
        for (index, answer) in ["polars.csv", "duckdb.csv"].into_iter().enumerate() {
            self.check_means(answer, 0)?;
            let pairs = Vec::from_iter(rounds.iter().map(|round| round[index]));
            compare(&names[index], "rows", ROWS.into(), &pairs);
        }
        Ok(())
    }

    pub(super) fn exports(&self) -> Result<()> {
        let (plain, python) = (self.build_threshold()?, self.python_with_peers()?);
        EXPORTS.iter().try_for_each(|export| self.export(export, &plain, &python))
    }

    pub(super) fn rtlola(&self) -> Result<()> {
        let (executable, peer) = (self.build_threshold()?, self.build_rtlola("threshold", "mean")?);
        let round = || Ok([self.best_replay(&executable)?, best_of(|| timed(&mut self.pinned(&peer)?))?]);
        let rounds = rounds(ROUNDS, round)?;
        // RTLola gives no window that ends after the last row.
        self.check_means("rtlola.csv", 1)?;
        compare("rtlola2rust 0.1", "rows", ROWS.into(), &rounds);
        Ok(())
    }
}
