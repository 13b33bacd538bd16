//! Tapers, and the Fourier transform with its buffers.

use std::f64::consts::TAU;
use std::sync::Arc;

use realfft::num_complex::Complex;
use realfft::{RealFftPlanner, RealToComplex};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Taper {
    Hann,
    Hamming,
    Blackman,
    FlatTop,
    Rectangular,
}

impl Taper {
    /// It is a sum of cosines with these amplitudes.
    pub(super) fn terms(self) -> &'static [f64] {
        match self {
            Self::Hann => &[0.5, -0.5],
            Self::Hamming => &[0.54, -0.46],
            Self::Blackman => &[0.42, -0.5, 0.08],
            Self::FlatTop => &[0.215_578_95, -0.416_631_58, 0.277_263_158, -0.083_578_947, 0.006_947_368],
            Self::Rectangular => &[1.0],
        }
    }

    /// Its weight at a share of its period.
    pub(super) fn weight(self, share: f64) -> f64 {
        let terms = self.terms().iter().zip(0..);
        terms.map(|(term, order)| term * libm::cos(TAU * f64::from(order) * share)).sum()
    }
}

pub(super) struct Transform {
    pub samples: Vec<f64>,
    plan: Arc<dyn RealToComplex<f64>>,
    bins: Vec<Complex<f64>>,
    scratch: Vec<Complex<f64>>,
}

impl Transform {
    pub fn new(size: usize) -> Self {
        let plan = RealFftPlanner::new().plan_fft_forward(size);
        let (samples, bins, scratch) =
            (plan.make_input_vec(), plan.make_output_vec(), plan.make_scratch_vec());
        Self { samples, plan, bins, scratch }
    }

    /// The bins of `samples`, which it uses up. All are NULL unless those `are_known`.
    pub fn run(&mut self, are_known: bool) -> &mut [Complex<f64>] {
        let Self { samples, plan, bins, scratch } = self;
        if !(are_known && plan.process_with_scratch(samples, bins, scratch).is_ok()) {
            bins.fill(Complex::new(f64::NAN, f64::NAN));
        }
        bins
    }
}
