//! The size, the rows and the columns of a `spectrum`.

use super::{Node, Op, Typed, out_of_range};
use crate::diagnostic::{Diagnostic, Result};
use crate::expr::{Binder, Context, Expr, Kind, OF_BANDS, OF_BINS};
use crate::plan::{self, Class, Stream, Taper};
use crate::units::{Rate, Span};

const SIZES: std::ops::RangeInclusive<i128> = 4..=1 << 22;

#[derive(Clone, Debug)]
pub struct Spectrum {
    /// What is transformed.
    pub signals: Vec<Expr>,
    pub entries: Vec<Expr>,
    /// The samples of a window.
    pub size: u64,
    pub window: Span,
    pub every: Span,
    pub taper: Taper,
    /// Set if it gives a row for each of so many bins, and not one for the window.
    pub bins: Option<u64>,
    /// Whether its samples are the rows of windows.
    pub is_behind_windows: bool,
}

impl Spectrum {
    /// Those of one window.
    pub fn rows(&self) -> u64 {
        self.bins.unwrap_or(1)
    }
}

fn size(spectrum: &plan::Spectrum, input: &Node) -> Result<u64> {
    let samples = input.rate.over(Rate::per(spectrum.window.value));
    if samples.is_integer() && SIZES.contains(samples.numer()) {
        return Ok(samples.to_integer() as u64);
    }
    let count = crate::units::significant(crate::units::to_f64(samples), 9);
    let message = format!(
        "a window needs a whole number of samples from 4 to 4,194,304, but has {count} at {}",
        input.rate
    );
    Err(Diagnostic::error(&spectrum.window.at, message).fix("change `window`, or `resample` first"))
}

pub(super) fn typed(
    stream: &Stream,
    spectrum: &plan::Spectrum,
    input: &Node,
    binder: &mut Binder,
) -> Result<Typed> {
    let error = |message: String| Diagnostic::error(&stream.operator_at, message);
    let is_even = binder.input.is_regular || input.schema.has(Class::Continuous);
    if !is_even || input.schema.has(Class::Event) {
        return Err(error(format!(
            "a spectrum needs samples that come evenly, and those of `{}` need not",
            input.name
        ))
        .fix("make its columns continuous, `resample` its steps, or leave its events out with a `select`"));
    }
    if spectrum.every < input.rate.least_period() {
        return Err(
            error(format!("`every` is shorter than a period of {}", input.rate)).fix("give a longer one")
        );
    }
    binder.context = Context::Spectrum;
    let (size, (entries, schema)) = (size(spectrum, input)?, binder.entries(&spectrum.entries, Class::Step)?);
    let calls = |names: [&str; 3]| {
        entries.iter().any(|entry| {
            entry.contains(|kind| matches!(kind, Kind::Spectral(name, ..) if names.contains(name)))
        })
    };
    let bins = match (calls(OF_BINS), calls(OF_BANDS), &spectrum.up_to) {
        _ if binder.signals.is_empty() => {
            return Err(error("this spectrum is of no column".into())
                .fix("add an entry such as level = \"amplitude(x)\""));
        }
        (true, true, _) => {
            return Err(error(
                "a spectrum gives either a row for each bin, or one of bands for each window".into(),
            )
            .fix("move `frequency`, `amplitude` and `density` to a stream of their own"));
        }
        (false, _, Some(up_to)) => {
            return Err(Diagnostic::error(
                &up_to.at,
                "`up_to` does not apply to bands, which have their own edges",
            )
            .fix("remove it"));
        }
        (false, _, None) => None,
        (true, _, up_to) => {
            let highest =
                up_to.as_ref().map(|up_to| up_to.value.over(Rate::per(spectrum.window.value)).to_integer());
            Some(highest.unwrap_or(i128::MAX).min(i128::from(size / 2)) as u64 + 1)
        }
    };
    let (signals, window, every) =
        (std::mem::take(&mut binder.signals), spectrum.window.value, spectrum.every);
    let is_behind_windows = input.ends.is_some();
    let own =
        Spectrum { signals, entries, size, window, every, taper: spectrum.taper, bins, is_behind_windows };
    let rate = Rate::per(every)
        .times(i128::from(own.rows()).into())
        .ok_or_else(|| out_of_range(&stream.operator_at, &stream.name.value))?;
    let schema = if bins.is_some() { schema.reclassified(Class::Event) } else { schema };
    Ok(Typed { op: Op::Spectrum(own), schema, rate, clock: None })
}
