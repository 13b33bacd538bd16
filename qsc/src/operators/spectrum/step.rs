//! The step that transforms each window.

use std::collections::BTreeSet;

use super::{Spectrum, Taper};
use crate::operators::aggregate::window_model;
use crate::operators::prelude::*;

variants!(Taper:
    Hann => "Hann", Hamming => "Hamming", Blackman => "Blackman", FlatTop => "FlatTop",
    Rectangular => "Rectangular"
);
fields!(Spectrum => "Spectrum",
    signals => "signals", entries => "entries", size => "size", window => "window", every => "every",
    taper => "taper", bins => "bins"; but segments, is_behind_windows
);

impl Spectrum {
    /// The samples of a transform, and those from its start to that of the next.
    fn segment(&self) -> [u64; 2] {
        self.segments.unwrap_or([self.size; 2])
    }

    /// Each call of a function of the spectrum: its name, its signal, and its further arguments.
    fn calls(&self) -> impl Iterator<Item = (&str, Option<usize>, &[Expr])> {
        self.entries.iter().flat_map(Expr::walk).filter_map(|part| match &part.kind {
            Kind::Spectral(name, signal, further) => Some((*name, *signal, &further[..])),
            _ => None,
        })
    }

    /// Whether it keeps the phases of each signal, and the signals that it sets against each other.
    fn phases(&self) -> (bool, BTreeSet<[usize; 2]>) {
        let pair = |(name, first, further): (&str, Option<usize>, &[Expr])| match further.first()?.kind {
            Kind::Spectral(_, second, _) if expr::is_of_bin(name) => Some([first?, second?]),
            _ => None,
        };
        let of_each = self.calls().any(|(name, ..)| matches!(name, "phase" | "order_phase"));
        (of_each, self.calls().filter_map(pair).collect())
    }

    /// How many lists of complex bins that takes.
    fn phase_lists(&self) -> u64 {
        let ((of_each, pairs), signals) = (self.phases(), self.signals.len());
        (pairs.len() + if of_each { 2 * signals + 2 } else { signals * usize::from(!pairs.is_empty()) })
            as u64
    }

    pub fn phase_bytes(&self, bins: u64) -> Bytes {
        Bytes(16).times(bins * self.phase_lists())
    }

    /// The transforms of one window to so many `bins`, and its rows. A large prime factor takes a longer algorithm.
    pub fn window_cost(&self, bins: u64, writing: f64) -> f64 {
        let [size, hop] = self.segment();
        let rough = (2..32).fold(size, |mut rest, factor| {
            while rest % factor == 0 {
                rest /= factor;
            }
            rest
        });
        let slowness = if rough > 1 { 8.0 } else { 1.0 } * (1 + size % 2) as f64;
        let transform = size as f64 * (8.0 + 2.0 * slowness * (size as f64).log2());
        let segment = self.signals.len() as f64 * transform + (6 * bins * self.phase_lists()) as f64;
        let bands = self.calls().filter(|(name, ..)| expr::is_of_band(name) && !name.starts_with("order"));
        let rows = self.rows() as f64 * (writing + 10.0 + exprs_cost(&self.entries));
        ((self.size - size) / hop + 1) as f64 * segment
            + (6 * (bins - 1)) as f64 * bands.count() as f64
            + rows
    }

    /// Adds its two functions. Returns those, its rows, its taper and its phases, as the runtime takes them.
    pub fn parts(&self, code: &mut Code) -> [TokenStream; 4] {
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
        let rows = self.bins.map(number).map_or(quote!(One), |bins| quote!(Bins(#bins)));
        let (taper, (of_each, pairs)) = (ident(&format!("{:?}", self.taper)), self.phases());
        let pairs = pairs.into_iter().map(|pair| pair.map(number)).map(|[x, y]| quote!([#x, #y]));
        [
            quote!((#samples, #row)),
            quote!(ops::spectrum::Rows::#rows),
            quote!(ops::spectrum::Taper::#taper),
            quote!(ops::spectrum::Phases { of_each: #of_each, of_pairs: &[#(#pairs),*] }),
        ]
    }
}

impl Work for Spectrum {
    fn traits(&self, _: &Step) -> Traits {
        let intake = Intake::Consumer.if_short(&self.signals, false);
        Traits { intake, ..Traits::summarising(Pace::Bounded, self.window) }
    }

    fn identity(&self) -> Identity {
        let signals = key_list(self.signals.iter().map(expr_key));
        let state = format!("spectrum {} {} {signals}", self.size, self.every.0);
        let segments =
            self.segments.map(|sizes| format!(" in segments {}", sizes.encode())).unwrap_or_default();
        Identity::new(state, tuple("Spectrum", &[self]) + &segments).behind_windows(self.is_behind_windows)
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
        let (history, [size, _]) = (Bytes(12).times(self.size * self.signals.len() as u64), self.segment());
        State::of(history + Bytes(256).times(size) + self.phase_bytes(size / 2 + 1))
    }

    /// Any turn can end one window, and a further one for each `every` of samples that it takes.
    fn cost(&self, site: &Site, _: &State) -> Estimate {
        let fixed = self.window_cost(self.segment()[0] / 2 + 1, site.writing());
        let share = (site.input(0).longest_step().seconds() / self.every.seconds()).min(1.0);
        let each = 4.0 + 4.0 * self.signals.len() as f64 + exprs_cost(&self.signals) + fixed * share;
        Estimate { fixed, ..Estimate::per_tuple(each, Unmeasured::WorstCase) }
    }

    /// A plan for such a processor is refused at its spectrum, before any cost counts.
    fn instructions(&self, _: &Site, _: &State) -> Instructions {
        Instructions::per_tuple(Count::ZERO)
    }

    fn footprint(&self, _: &Site) -> Footprint {
        // No bare plan has a spectrum.
        Footprint::default()
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let [functions, rows, taper, phases] = self.parts(code);
        let why = format!("For each signal, the {} samples of a window.", self.size);
        let state = code.slab("state", quote!(f64), self.size * self.signals.len() as u64, &why);
        let (every, hertz) = (span(self.every), float(code.input(0).rate.hertz(), ""));
        let (signals, [size, hop]) = (number(self.signals.len()), self.segment().map(number));
        let welch = quote!(ops::spectrum::Welch::new(#signals, (#taper, #hertz), [#size, #hop], #phases));
        let behind = self.is_behind_windows.then(|| quote!(.behind_windows()));
        code.stage(quote!(ops::spectrum::Spectrum::new(#functions, (#every, #rows), #welch, #state.take(0.0)) #behind))
    }

    fn model(&self, setting: &mut Setting) -> Model {
        let inner = self.is_behind_windows.then(|| setting.input(0).rate.period());
        setting.as_declared(window_model([self.window, self.every], self.bins, true, inner))
    }
}
