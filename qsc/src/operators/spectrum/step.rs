//! The step that transforms each window.

use super::{Spectrum, Taper};
use crate::operators::aggregate::window_model;
use crate::operators::prelude::*;

variants!(Taper:
    Hann => "Hann", Hamming => "Hamming", Blackman => "Blackman", FlatTop => "FlatTop",
    Rectangular => "Rectangular"
);
fields!(Spectrum => "Spectrum",
    signals => "signals", entries => "entries", size => "size", window => "window", every => "every",
    taper => "taper", bins => "bins"; but is_behind_windows
);

/// The transforms and the rows of one window. A large prime factor takes a longer algorithm.
fn window_cost(spectrum: &Spectrum, writing: f64) -> f64 {
    let rough = (2..32).fold(spectrum.size, |mut rest, factor| {
        while rest % factor == 0 {
            rest /= factor;
        }
        rest
    });
    let size = spectrum.size as f64;
    let slowness = if rough > 1 { 8.0 } else { 1.0 } * (1 + spectrum.size % 2) as f64;
    let is_band = |part: &&Expr| matches!(&part.kind, Kind::Spectral(_, _, edges) if !edges.is_empty());
    let bands = spectrum.entries.iter().flat_map(Expr::walk).filter(is_band).count();
    let transforms = spectrum.signals.len() as f64 * size * (8.0 + 2.0 * slowness * size.log2());
    let rows = spectrum.rows() as f64 * (writing + 10.0 + exprs_cost(&spectrum.entries));
    transforms + 3.0 * size * bands as f64 + rows
}

impl Work for Spectrum {
    fn traits(&self, _: &Step) -> Traits {
        let intake = Intake::Consumer.if_short(&self.signals, false);
        Traits { intake, ..Traits::summarising(Pace::Bounded, self.window) }
    }

    fn identity(&self) -> Identity {
        let signals = key_list(self.signals.iter().map(expr_key));
        let state = format!("spectrum {} {} {signals}", self.size, self.every.0);
        Identity::new(state, tuple("Spectrum", &[self])).behind_windows(self.is_behind_windows)
    }

    /// A signal that is NULL keeps its place in the state, and is not transformed.
    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        cut_entries(&mut self.entries, needed);
        let signal = |kind: &Kind| if let &Kind::Spectral(_, signal, _) = kind { signal } else { None };
        let live = named(&self.entries, self.signals.len(), signal);
        cut(&mut self.signals, &live);
        note_reads(&self.signals, &mut inputs[0]);
        Trim { states: (0..live.len()).filter(|&signal| !live[signal]).collect(), ..Trim::default() }
    }

    /// All rows of a window come at once, and samples with times of their own may fill it late.
    fn output(&self, site: &Site) -> Output {
        let latest = (site.input(0).longest_step() * self.size as i64).max(self.window).seconds();
        let flow = FlowModel::Clock { earliest: 0.0, latest, rows: Some(self.rows()), stutters: false };
        Output::new(Envelope::new(self.rows() as f64, site.step().rate.hertz()), flow)
    }

    /// Half as much again for the spectra. The library's tables and buffers are largest for a prime size.
    fn state(&self, _: &Site) -> State {
        State::of(Bytes(12).times(self.size * self.signals.len() as u64) + Bytes(256).times(self.size))
    }

    /// Any turn can end one window, and a further one for each `every` of samples that it takes.
    fn cost(&self, site: &Site, _: &State) -> Estimate {
        let fixed = window_cost(self, site.writing());
        let share = (site.input(0).longest_step().seconds() / self.every.seconds()).min(1.0);
        let each = 4.0 + 4.0 * self.signals.len() as f64 + exprs_cost(&self.signals) + fixed * share;
        Estimate { fixed, ..Estimate::per_tuple(each, Unmeasured::WorstCase) }
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        code.items.features.insert("fft");
        let (scope, output, time) = (code.scope(), code.output_type(), parameters(&self.entries).0);
        let spectra = parameter("spectra", &self.entries, |kind| matches!(kind, Kind::Spectral(..)));
        let bin = ident(if self.bins.is_some() && spectra == "spectra" { "bin" } else { "_bin" });
        let body = code.construct(&Select::of(self.entries.clone()), scope, &[]);
        let rest = quote!((#time: Time, #spectra: &ops::spectrum::Spectra, #bin: usize) -> #output { #body });
        let row = code.function("result", "What is read off the spectra for", rest);
        let (parameters, count) = (code.parameters(&self.signals), number(self.signals.len()));
        let signals = self.signals.iter().map(|signal| scope.value(signal)).collect();
        let signals = Computed::array("signals", signals, quote!(0.0));
        let rest = quote!((#parameters) -> [f64; #count] { #signals });
        let samples = code.function("samples", "The signals of", rest);
        let why = format!("For each signal, the {} samples of a window.", self.size);
        let state = code.slab("state", quote!(f64), self.size * self.signals.len() as u64, &why);
        let every = span(self.every);
        let rows = self.bins.map(number).map_or(quote!(One), |bins| quote!(Bins(#bins)));
        let (taper, hertz) = (ident(&format!("{:?}", self.taper)), float(code.input(0).rate.hertz(), ""));
        let behind = self.is_behind_windows.then(|| quote!(.behind_windows()));
        code.stage(quote!(ops::spectrum::Spectrum::new(
            (#samples, #row), (#every, ops::spectrum::Rows::#rows), (ops::spectrum::Taper::#taper, #hertz), #state.take(0.0)
        ) #behind))
    }

    fn model(&self, setting: &mut Setting) -> Model {
        let inner = self.is_behind_windows.then(|| setting.input(0).rate.period());
        setting.as_declared(window_model([self.window, self.every], self.bins, true, inner))
    }
}
