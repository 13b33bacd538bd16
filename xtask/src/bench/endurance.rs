//! Long runs, which have to lose nothing and keep their memory flat.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use super::usage::{memory, under_load, watched};
use super::{Bench, put};
use crate::checkout::{Result, output, signal};

/// The rates of `endurance.toml`'s fast source. A year of the first is more than 2³² tuples.
const REPLAYED: u64 = 140;
const LIVE: u64 = 14_000;
const YEAR: u64 = 365 * 86_400;
const MINUTES: u64 = 20;
/// The seconds between two looks at a run. In the first half of the live one, each is a hand-over.
const LOOK: u64 = 10;

fn resident(sizes: &[f64]) -> String {
    let [first, middle, last] = [0, sizes.len() / 2, sizes.len() - 1].map(|index| sizes[index]);
    format!("{first:.0}, {middle:.0} and {last:.0} KiB resident at its start, middle and end")
}

impl Bench<'_> {
    /// The rows of `tally.csv` have to be windows of `every` seconds with all their tuples. Returns how many tuples that is.
    fn tallied(&self, rate: u64, every: u64) -> Result<u64> {
        let mut windows = 0;
        for line in BufReader::new(File::open(self.folder.join("tally.csv"))?).lines().skip(1) {
            let (line, (first, count)) = (line?, (windows * every * rate, every * rate));
            let wanted = format!("{},{count},{first},{}", (windows + 1) * every, first + count - 1);
            if line != wanted {
                return Err(format!("tally.csv has `{line}` in place of `{wanted}`").into());
            }
            windows += 1;
        }
        Ok(windows * every * rate)
    }

    fn year(&self, plan: &str) -> Result<()> {
        let (executable, mut sizes) = (self.build_text("year", plan)?, Vec::new());
        let mut run = self.command(executable);
        let seconds = watched(
            run.args(["--replay", "--overwrite-live", "--duration", "365d"]),
            Duration::from_secs(LOOK),
            |run| {
                sizes.extend(memory(run, "VmRSS"));
                Ok(())
            },
        )?;
        if self.tallied(REPLAYED, 3600)? != REPLAYED * YEAR {
            return Err("the year is not whole".into());
        }
        println!("  a year: all of {} tuples in {seconds:.0} s; {}", REPLAYED * YEAR, resident(&sizes));
        Ok(())
    }

    /// Writes and syncs a file, again and again.
    fn keep_disk_busy(&self, is_over: &AtomicBool) -> std::io::Result<()> {
        let (mut file, block) = (tempfile::tempfile_in(&self.folder)?, vec![7; 16 << 20]);
        while !is_over.load(Relaxed) {
            file.rewind().and_then(|()| file.write_all(&block)).and_then(|()| file.sync_data())?;
            thread::sleep(Duration::from_millis(200));
        }
        Ok(())
    }

    fn minutes(&self, plan: &str) -> Result<()> {
        let plan = plan.replace(
            &format!("\"{REPLAYED} Hz\""),
            &format!("\"{LIVE} Hz\"\nretain = \"1 min\"\nqueue = \"10 s\""),
        );
        let plan =
            plan.replace(&format!("{REPLAYED} * t"), &format!("{LIVE} * t")).replace("\"1 h\"", "\"1 s\"");
        let builds = [
            self.build_text("fused", &plan)?,
            self.build_text("apart", &(plan.clone() + "\n[schedule]\nfuse = false"))?,
        ];
        let (path, mut sizes, is_over) = (self.folder.join("running"), Vec::new(), AtomicBool::new(false));
        let _ = fs::remove_dir_all(self.folder.join("history"));
        put(&builds[0], &path)?;
        let mut run = self.command(&path);
        run.args(["--require-realtime", "--duration", &format!("{MINUTES}min"), "--report", "live.json"]);
        let look = |run: &_| {
            sizes.extend(memory(run, "VmRSS"));
            if sizes.len() as u64 <= 30 * MINUTES / LOOK {
                put(&builds[sizes.len() % 2], &path).and_then(|()| signal(run, "HUP"))?;
            }
            Ok(())
        };
        thread::scope(|scope| {
            let disk = scope.spawn(|| self.keep_disk_busy(&is_over));
            let result = under_load(1, || watched(&mut run, Duration::from_secs(LOOK), look));
            is_over.store(true, Relaxed);
            disk.join().map_err(|_| "the load on the disk has failed")??;
            result
        })?;
        let report = self.report("live.json")?;
        if self.tallied(LIVE, 1)? != LIVE * 60 * MINUTES {
            return Err("the run is not whole".into());
        }
        let last = output(self.command(&self.qsc).args(["fetch", "history/fast", "--last", "30s"]))?;
        let count = |key: &str| report[key].as_array().map_or(0, Vec::len);
        // The run is of the first build again from the middle on.
        println!(
            "  {MINUTES} minutes live: all of {} tuples; {}",
            LIVE * 60 * MINUTES,
            resident(&[sizes[0], sizes[sizes.len() / 2 + 2], sizes[sizes.len() - 2]])
        );
        println!(
            "  {} hand-overs, {} refused; {} rows in the history's last 30 s",
            count("hand_overs"),
            report["refused_hand_overs"],
            last.lines().count() - 1
        );
        for breach in report["breaches"].as_array().into_iter().flatten() {
            println!("  {} at {}: {} times", breach["kind"], breach["at"], breach["count"]);
        }
        Ok(())
    }

    pub(super) fn endurance(&self) -> Result<()> {
        let plan = fs::read_to_string(self.source("endurance.toml"))?;
        self.minutes(&plan).and_then(|()| self.year(&plan))
    }
}
