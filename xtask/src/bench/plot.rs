//! Pictures of ten million rows.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::process::Command;
use std::time::Duration;

use fastrand::Rng;

use super::usage::{memory, watched};
use super::{Bench, Spread};
use crate::checkout::{Result, Words};

const ROWS: u32 = 10_000_000;

impl Bench<'_> {
    pub(super) fn plot(&self) -> Result<()> {
        let (mut file, mut rng) =
            (BufWriter::new(File::create(self.folder.0.join("rig.csv"))?), Rng::with_seed(0));
        writeln!(file, "time,force,stroke,oil")?;
        for row in 0..ROWS {
            let (time, noise) = (f64::from(row) / 1e4, rng.f64());
            writeln!(file, "{time:.4},{:.3},{:.3},{:.2}", 80.0 * noise, 125.0 * time.sin(), 180.0 - noise)?;
        }
        file.flush()?;
        for (picture, flags) in [("rig.png", ""), ("rig.html", ""), ("spectra.png", "--spectrogram")] {
            let (mut command, mut peak) = (Command::new(&self.qsc), 0.0_f64);
            command.current_dir(&self.folder.0).words(&format!("plot rig.csv --out {picture} {flags}"));
            let mut look = |run: &_| {
                peak = peak.max(memory(run, "VmHWM").unwrap_or(0.0));
                Ok(())
            };
            let seconds = Spread::measure(|| watched(&mut command, Duration::from_millis(10), &mut look))?;
            let megabytes = fs::metadata(self.folder.0.join(picture))?.len() as f64 / 1e6;
            println!(
                "  {picture} {flags}: {seconds} s, {:.0} MiB of memory, a file of {megabytes:.1} MB",
                peak / 1024.0
            );
        }
        Ok(fs::remove_file(self.folder.0.join("rig.csv"))?)
    }
}
