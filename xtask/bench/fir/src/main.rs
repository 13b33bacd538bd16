//! `fir-bench qstream|peer SAMPLES` prints the seconds that decimating so many f32 takes, after
//! checking that both give the same. Each reads its input from the cache, as a fused step does: the
//! peer from a slice, and ours from a ring of stamped tuples.

use std::hint::black_box;
use std::time::Instant;

use futuredsp::UnaryKernel;
use futuredsp::fir::PolyphaseResamplingFirKernel;
use qsc_runtime::dsp::{Decimator, Simd};
use qsc_runtime::ops::{Resample, Stage};
use qsc_runtime::ring::{Pace, Ring};
use qsc_runtime::{Grid, Time, Tuple};

const TAPS: usize = 64;
const DOWN: usize = 10;
/// The size of the ring between two fused steps, to a multiple of `DOWN`.
const CHUNK: usize = 1020;

fn taps() -> [f32; TAPS] {
    let hann = |tap: usize| (std::f32::consts::PI * (tap as f32 + 0.5) / TAPS as f32).sin().powi(2);
    std::array::from_fn(|tap| hann(tap) / 32.0)
}

/// It repeats with each chunk.
fn sample(index: usize) -> f32 {
    ((index % CHUNK) as f32 * 0.037).sin()
}

/// Returns the outputs of the last chunk.
fn qstream(chunks: usize) -> Vec<f32> {
    static INPUT: Ring<[f32; 1], CHUNK, 1> = Ring::new();
    static OUTPUT: Ring<[f32; 1], CHUNK, 1> = Ring::new();
    let ((mut source, [input]), (output, [mut sink])) = (INPUT.split(), OUTPUT.split());
    let lanes = vec![0.0; DOWN * (TAPS / DOWN + 66 + 256)].leak();
    let filter = Decimator::<_, 1, DOWN>::new(Box::leak(Box::new(taps())), lanes, Simd::detect());
    let mut stage =
        Stage::new(Resample::new(filter, Grid::new(10_000, 1), Grid::new(1000, 1)), input, output);
    for (index, slot) in source.vacant().iter_mut().enumerate() {
        *slot = Tuple::new(Time(index as i64 * 100_000), [sample(index)]);
    }
    let mut last = Vec::new();
    for chunk in 1..=chunks {
        source.begin(Pace::Free);
        source.commit(CHUNK);
        source.finish();
        stage.turn(Pace::Free);
        sink.begin(Pace::Free);
        while chunk == chunks
            && let Some(tuple) = sink.pop_until(Time::NEVER)
        {
            last.push(tuple.row[0]);
        }
        sink.discard();
        sink.finish();
    }
    last
}

/// `first` is where in the chunk the first output's taps begin.
fn peer(chunks: usize, first: usize) -> Vec<f32> {
    let kernel = PolyphaseResamplingFirKernel::<f32, f32, _, f32>::new(1, DOWN, taps());
    let input: Vec<f32> = (first..first + CHUNK + TAPS + DOWN).map(sample).collect();
    let mut output = vec![0.0; CHUNK / DOWN];
    for _ in 0..chunks {
        let (_, produced, _) = kernel.work(black_box(&input), black_box(&mut output));
        assert_eq!(produced, CHUNK / DOWN);
    }
    output
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let chunks = arguments[2].parse::<usize>().expect("a count of samples") / CHUNK;
    let is_ours = arguments[1] == "qstream";
    // Our outputs lie at multiples of `DOWN`, with 32 taps before them and 31 after.
    let first = CHUNK - 62;
    let start = Instant::now();
    let measured = if is_ours { qstream(chunks) } else { peer(chunks, first) };
    let seconds = start.elapsed().as_secs_f64();
    let other = if is_ours { peer(1, first) } else { qstream(2) };
    assert_eq!(measured.len(), other.len());
    assert!(measured.iter().zip(&other).all(|(a, b)| (a - b).abs() < 1e-5), "the filters disagree");
    println!("{seconds}");
}
