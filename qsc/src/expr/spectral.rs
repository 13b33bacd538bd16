//! The functions of a `spectrum`.

use super::bind::{Binder, Context};
use super::functions::Call;
use super::{Expr, Kind, constant, stateful};
use crate::diagnostic::{Result, counted, error};
use crate::plan::{Class, Type};
use crate::units;

/// These give a value for each bin.
pub const OF_BINS: [&str; 3] = ["frequency", "amplitude", "density"];
/// These give one for a band.
pub const OF_BANDS: [&str; 3] = ["band_power", "peak_frequency", "peak_amplitude"];
/// These set two signals against each other, for each bin. `phase` also takes one alone.
const OF_PAIRS: [&str; 3] = ["gain", "phase", "coherence"];
/// These give one for a window of turns.
const OF_ORDERS: [&str; 3] = ["order_amplitude", "order_phase", "thd"];
const TURN_RATE: &str = "turn_rate";
/// What stands for the second signal of a pair.
pub const SECOND_SIGNAL: &str = "signal";
/// Of `thd`, unless it is given another.
const HIGHEST_HARMONIC: f64 = 40.0;

/// Those that give way to a function of the user's.
pub fn yielding() -> impl Iterator<Item = &'static str> {
    OF_PAIRS.into_iter().chain(OF_ORDERS).chain([TURN_RATE])
}

pub fn is_of_bin(method: &str) -> bool {
    OF_BINS.contains(&method) || OF_PAIRS.contains(&method) || method == "cross_phase"
}

pub fn is_of_band(method: &str) -> bool {
    OF_BANDS.contains(&method) || OF_ORDERS.contains(&method)
}

fn reading(method: &'static str, signal: Option<usize>, further: Vec<Expr>) -> Expr {
    Expr { class: Some(Class::Step), ..Expr::leaf(Kind::Spectral(method, signal, further), Type::F64) }
}

impl Binder<'_> {
    /// A frequency with its unit, or a number of hertz; over turns, an order.
    fn hertz(&mut self, call: &Call, position: usize) -> Result<Expr> {
        let part = call.arguments[position];
        let value = match stateful::text(part) {
            None => return Ok(self.number(part, &call.name)?.to(Type::F64)),
            Some(_) if self.turns.is_some() => {
                let error = self.error(part, "over turns, a frequency is an order, which has no unit");
                return Err(error.fix("write how often it comes in a turn, as a number"));
            }
            Some(text) if text.trim().strip_suffix("Hz").is_some_and(|number| number.trim() == "0") => 0.0,
            Some(_) => self.quantity(part, "100 Hz", units::rate)?.hertz(),
        };
        Ok(Expr::double(value))
    }

    /// The place of an argument among the signals that are transformed.
    fn signal(&mut self, call: &Call, position: usize) -> Result<Option<usize>> {
        self.inside_aggregate = true;
        let signal = call.arguments.get(position).map(|part| self.number(part, &call.name)).transpose();
        self.inside_aggregate = false;
        Ok(signal?.map(|signal| self.signals.intern(signal.to(Type::F64))))
    }

    fn of_band(&mut self, call: &Call, name: &'static str, signal: Option<usize>) -> Result<Expr> {
        let edges = vec![self.hertz(call, 1)?, self.hertz(call, 2)?];
        let (rate, lower) = (self.input.rate, call.arguments[1]);
        match (&edges[0].kind, &edges[1].kind, self.turns) {
            (Kind::Float(low), Kind::Float(high), Some(_)) if low >= high => {
                Err(self.error(lower, "this band has no order").fix("give the lower edge first"))
            }
            (Kind::Float(low), Kind::Float(high), None) if low >= high || 2.0 * low > rate.hertz() => {
                Err(self
                    .error(lower, format!("this band has nothing of a stream of {rate}"))
                    .fix("give the lower edge first, below half of that rate"))
            }
            _ => Ok(reading(name, signal, edges)),
        }
    }

    /// The order that `call` reads, in a window of so many `turns`.
    fn order(&mut self, call: &Call, turns: u64) -> Result<Expr> {
        let Some(&part) = call.arguments.get(1) else { return Ok(Expr::double(HIGHEST_HARMONIC)) };
        let order = self.hertz(call, 1)?;
        match constant(&order).map(|order| (order, order * turns as f64)) {
            Some((..2.0, _)) if call.name == "thd" => {
                Err(self.error(part, "the lowest harmonic is the second").fix("give the highest that counts"))
            }
            Some((_, bin)) if bin < 0.0 || (bin - bin.round()).abs() >= 1e-6 => Err(self
                .error(part, format!("this order is no whole number of cycles in {}", counted(turns, "turn")))
                .fix("change `turns` so that it is, or read a band around it with `peak_amplitude`")),
            _ => Ok(order),
        }
    }

    pub(super) fn spectral(&mut self, call: &Call, name: &'static str) -> Result<Expr> {
        let at = self.place_of(call.ident);
        let (is_of_turns, is_outside) =
            (name == TURN_RATE || OF_ORDERS.contains(&name), !self.sees_columns());
        if name != TURN_RATE && (self.context != Context::Spectrum || self.inside_aggregate) {
            return Err(error!(&at, "`{name}` reads a spectrum, and there is none here").fix(
                "use it in a stream with the keys `spectrum` and `window`, outside any other such function",
            ));
        } else if is_of_turns && !(is_outside && self.turns.is_some()) {
            return Err(error!(&at, "`{name}` is of a whole window of turns, and there is none here")
                .fix("use it with window = { turns = 10, pulse = \"x > 0\", max = \"1 s\" }"));
        }
        let (least, example): (usize, &[&str]) = match name {
            "frequency" | TURN_RATE => (0, &[]),
            "amplitude" | "density" => (1, &["x"]),
            "phase" => (1, &["x", "y"]),
            "gain" | "coherence" => (2, &["x", "y"]),
            "thd" => (1, &["x", "40"]),
            "order_amplitude" | "order_phase" => (2, &["x", "1"]),
            _ if self.turns.is_some() => (3, &["x", "1", "50"]),
            _ => (3, &["x", "'100 Hz'", "'200 Hz'"]),
        };
        if !(least..=example.len()).contains(&call.arguments.len()) {
            let count = if least < example.len() { format!("{least} or 2") } else { least.to_string() };
            return Err(self.miscounted(call, count, &example.join(", ")));
        }
        let signal = self.signal(call, 0)?;
        match (name, self.turns) {
            (TURN_RATE, _) if self.context == Context::Cycle => self.of_cycle(call, name, Type::F64),
            ("coherence", _) if !self.averages => {
                Err(error!(&at, "the coherence of a single transform is 1, whatever the signals are")
                    .fix("average several: give a window over time a `segment` that is much shorter"))
            }
            _ if OF_BANDS.contains(&name) => self.of_band(call, name, signal),
            (_, Some(turns)) if OF_ORDERS.contains(&name) => {
                Ok(reading(name, signal, vec![self.order(call, turns)?]))
            }
            _ if call.arguments.len() < 2 => Ok(reading(name, signal, Vec::new())),
            _ => {
                let second = reading(SECOND_SIGNAL, self.signal(call, 1)?, Vec::new());
                if matches!(second.kind, Kind::Spectral(_, Some(y), _) if self.signals.items[y].class.is_none())
                {
                    return Err(self
                        .error(
                            call.arguments[1],
                            format!("`{name}` takes a second signal here, and this is a constant"),
                        )
                        .fix("give a column; the phase of one order is order_phase(x, 1)"));
                }
                Ok(reading(if name == "phase" { "cross_phase" } else { name }, signal, vec![second]))
            }
        }
    }
}
