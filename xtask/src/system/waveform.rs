//! What the kernel's test driver generates, by the integer arithmetic of its source.

/// Its parameters, in microvolts and microseconds. The period is no multiple of a scan's, so that
/// a lost scan shows.
pub const AMPLITUDE: i64 = 6_000_000;
pub const PERIOD: i64 = 70_321;
const MAXDATA: i64 = 65_535;

/// The volts of a channel in the range ±`range` V, `micros` after the start of a period.
pub fn volts(channel: u32, range: i64, micros: i64) -> f64 {
    let (size, phase) = (MAXDATA * AMPLITUDE / (2_000_000 * range), micros % PERIOD);
    let swing = match channel {
        0 => phase * 2 * size / PERIOD - size,
        1 if phase < PERIOD / 2 => -size,
        1 => size,
        _ => 0,
    };
    let sample = (MAXDATA / 2 + swing).clamp(0, MAXDATA);
    range as f64 * (2.0 * sample as f64 / MAXDATA as f64 - 1.0)
}

/// The sawtooth of channel 0 without its harmonics.
pub fn fundamental(micros: i64) -> f64 {
    use std::f64::consts::{FRAC_2_PI, TAU};
    -FRAC_2_PI * AMPLITUDE as f64 / 1e6 * (TAU * (micros % PERIOD) as f64 / PERIOD as f64).sin()
}
