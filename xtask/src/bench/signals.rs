//! The bearing plan against real time, and filters on a signal that dies away against a steady one.

use std::fs;

use super::{Bench, ROUNDS, Spread, timed};
use crate::checkout::Result;

const SECONDS: f64 = 120.0;

/// After its first second, the signal is `level` times a sawtooth.
const FADING: &str = r#"
    params.level = 1.0
    source.s = { kind = 'simulate', rate = '32768 Hz', class = 'continuous', columns.x = { type = 'f64', signal = 'if(t < 1, 1, level) * (50 * t - floor(50 * t))' } }
    stream.f = { from = 's', select.y = "notch(bandpass(x, '1 kHz', '3 kHz', 4), '1.9 kHz', '2.1 kHz', 2)", select.z = { initial = 0, next = '0.9 * z + y' } }
    stream.levels = { from = 'f', window = '1 s', aggregate.k = 'kurtosis(z)' }
    stream.bands = { from = 'f', window = '250 ms', spectrum.p = 'band_power(y, 0, 5000)' }
    sink = { levels = { from = 'levels', kind = 'discard' }, bands = { from = 'bands', kind = 'discard' } }
"#;

impl Bench<'_> {
    pub(super) fn signals(&self) -> Result<()> {
        let duration = format!("{SECONDS}s");
        let seconds = |executable: &std::path::Path, flags: &[&str]| {
            timed(self.pinned(executable)?.args(["--replay", "--duration", &duration]).args(flags))
        };
        let bearing = self.build(&self.checkout.root.join("plans/bearing.toml"))?;
        let outputs =
            ["levels", "spectra", "faults", "shots"].map(|sink| format!("--output={sink}=/dev/null"));
        let speed = |_| Ok(SECONDS / seconds(&bearing, &outputs.each_ref().map(String::as_str))?);
        println!(
            "  {:<40}{:.0}",
            "the bearing, times real time",
            Spread::of((0..ROUNDS).map(speed).collect::<Result<Vec<_>>>()?)
        );
        fs::write(self.folder.join("fading.toml"), FADING)?;
        let fading = self.build(&self.folder.join("fading.toml"))?;
        let ratio = |_| Ok(seconds(&fading, &["--param", "level=0"])? / seconds(&fading, &[])?);
        println!(
            "  {:<40}{}",
            "time on silence, over that on a signal",
            Spread::of((0..ROUNDS).map(ratio).collect::<Result<Vec<_>>>()?)
        );
        Ok(())
    }
}
