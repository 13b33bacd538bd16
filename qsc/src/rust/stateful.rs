//! The calls of functions that remember, and the types of their states.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::{Computed, Holder, Scope, doc, float, ident, number, rust_type, span};
use crate::expr::{Expr, Filter, Instrument, Stateful, System, Timing};
use crate::plan::{Class, Type};
use crate::units::Span;

/// The calls of one filter.
pub struct Bank<'a> {
    pub field: Ident,
    pub filter: &'a Filter,
    /// The entry of each channel, in order. All are computed just before the first.
    pub entries: Vec<usize>,
    pub arguments: Vec<&'a Expr>,
}

/// The bank that has `entry`, and its channel there.
pub fn banked_at<'a>(banks: &'a [Bank<'a>], entry: usize) -> Option<(&'a Bank<'a>, usize)> {
    banks.iter().find_map(|bank| Some((bank, bank.entries.binary_search(&entry).ok()?)))
}

fn floats(values: &[f64]) -> TokenStream {
    let values = values.iter().map(|value| float(value, ""));
    quote!([#(#values),*])
}

fn singles(values: &[f64]) -> TokenStream {
    let values = values.iter().map(|&value| float(value as f32, ""));
    quote!([#(#values),*])
}

impl Filter {
    /// What its constant is called, and the type of that.
    pub fn constant_type(&self) -> (&'static str, TokenStream) {
        let count = number(self.timing.as_ref().map_or(self.sections.len(), |timing| timing.modes.len()));
        match self.timing {
            Some(_) => ("response", quote!(stateful::Response<#count>)),
            None if self.is_single => ("sections", quote!([stateful::DeltaSection; #count])),
            None => ("sections", quote!([stateful::Section; #count])),
        }
    }

    fn coefficients(&self) -> TokenStream {
        if self.is_single {
            let rows = self.delta_sections().map(|row| singles(&row));
            return quote!([#(#rows),*]);
        }
        let Some(Timing { gain, period, modes, .. }) = &self.timing else {
            let rows = self.sections.iter().map(|row| floats(row));
            return quote!([#(#rows),*]);
        };
        let (gain, period) = (float(gain, ""), span(*period));
        let modes = modes.iter().map(|mode| {
            let (pole, weight) = (floats(&mode.pole), floats(&mode.weight));
            let even = mode.even.map(|weights| floats(&weights));
            quote!(stateful::Mode { pole: #pole, weight: #weight, even: [#(#even),*] })
        });
        quote!(stateful::Response { gain: #gain, period: #period, modes: [#(#modes),*] })
    }
}

impl System {
    fn constant(&self) -> TokenStream {
        let [speed, direct] = [self.speed, self.direct].map(|value| float(value, ""));
        let (above, below, period) = (floats(&self.numerator), floats(&self.denominator), span(self.period));
        quote!(const { &stateful::System::new(#speed, [#above, #below], #direct, #period) })
    }
}

impl Instrument {
    /// What its `next` takes before the arguments.
    fn constant(&self, ty: Type) -> Option<TokenStream> {
        Some(match self {
            Self::Fir { taps, .. } => {
                let taps = if ty == Type::F32 { singles(taps) } else { floats(taps) };
                quote!(&#taps)
            }
            Self::Weighting { rising, falling, taps, .. } => {
                let (rising, falling, taps) = (floats(rising), float(falling, ""), floats(taps));
                quote!(&stateful::Curve { rising: #rising, falling: #falling, taps: #taps })
            }
            Self::Level { share, .. } => float(share, ""),
            Self::Settled { hidden, .. } => number(*hidden),
            Self::Unwrap => return None,
        })
    }

    fn rust_type(&self) -> (&'static str, Option<TokenStream>) {
        match self {
            Self::Fir { taps, .. } => ("Fir", Some(number(taps.len()))),
            Self::Weighting { rising, .. } => ("Weighting", Some(number(rising.len()))),
            Self::Level { .. } => ("Level", None),
            Self::Settled { .. } => ("Settled", None),
            Self::Unwrap => ("Unwrap", None),
        }
    }
}

pub fn capitals(name: &Ident) -> Ident {
    ident(&name.to_string().to_uppercase())
}

/// The constant with those of `filters` that `holder` has.
pub fn filter_constant(holder: &Holder, filters: &[&Filter]) -> TokenStream {
    let (name, first) = (capitals(&holder.name), filters[holder.members[0]]);
    let ty = holder.of_each(first.constant_type().1);
    let values = holder.members.iter().map(|&member| filters[member].coefficients());
    let about = match first.name {
        Some(function) => format!("The sections of `{function}`"),
        None => format!("Butterworth of order {}, for what lies {}", first.order, first.band),
    };
    if holder.is_array() {
        let about = doc(format!("{about}; and the other filters of its size."));
        return quote!(#about const #name: &'static #ty = &[#(#values),*];);
    }
    let about = doc(about + ".");
    quote!(#about const #name: #ty = #(#values)*;)
}

pub fn is_step(arguments: &[Expr]) -> bool {
    arguments[0].class == Some(Class::Step)
}

impl Stateful {
    pub fn takes_time(&self) -> bool {
        matches!(self, Self::Tacho | Self::Interval | Self::Derivative | Self::Integral | Self::Slew)
            || matches!(self, Self::Filter(Filter { timing: Some(_), .. }))
            || matches!(self, Self::Pid { .. } | Self::Lti(_))
            || self.history().or(self.interval().and_then(Span::finite)).is_some()
    }

    /// Whether it has to know when a gap begins.
    pub fn times_gaps(&self, arguments: &[Expr]) -> bool {
        *self == Self::Integral && is_step(arguments) || self.interval().and_then(Span::finite).is_some()
    }

    /// The name and the generic arguments of what its history has for each tuple.
    pub fn slot_type(&self, arguments: &[Expr]) -> (Ident, Option<TokenStream>) {
        let value = rust_type(arguments[0].ty);
        if self.interval().is_some() {
            (ident("Candidate"), None)
        } else if let Self::MovingMedian(_) = self {
            (ident("Contender"), None)
        } else {
            (ident("Past"), Some(quote!(<#value>)))
        }
    }

    /// Its type's name and generic arguments.
    pub fn rust_type(&self, arguments: &[Expr]) -> (Ident, Option<TokenStream>) {
        let value = arguments.first().map(|value| rust_type(value.ty));
        let (name, generics) = match self {
            Self::Previous => ("Previous", value),
            Self::Held => ("Held", value),
            Self::Changed => ("Changed", value),
            Self::Edge { to } => ("Edge", Some(quote!(#to))),
            Self::Tacho => ("Tacho", None),
            Self::Interval => ("Interval", None),
            Self::Derivative => ("Derivative", None),
            Self::Integral if is_step(arguments) => ("StepIntegral", None),
            Self::Slew if is_step(arguments) => ("StepSlew", None),
            Self::Filter(Filter { timing: Some(Timing { modes, holds, bridges, .. }), .. }) => {
                let modes = number(modes.len());
                ("TimedFilter", Some(quote!(#modes, #holds, #bridges)))
            }
            Self::Integral => ("Integral", None),
            Self::Slew => ("Slew", None),
            Self::MovingMedian(length) => ("MovingMedian", Some(number(*length))),
            Self::Filter(Filter { is_single: true, sections, .. }) => {
                ("SingleBiquads", Some(number(sections.len())))
            }
            Self::Instrument(Instrument::Fir { taps, .. }) if arguments[0].ty == Type::F32 => {
                ("SingleFir", Some(number(taps.len())))
            }
            Self::Filter(filter) => ("Biquads", Some(number(filter.sections.len()))),
            Self::Instrument(instrument) => instrument.rust_type(),
            Self::Delay { .. } => ("Delay", value),
            Self::Travel { speed_holds, .. } => ("Travel", Some(quote!(#value, #speed_holds))),
            Self::Recurrence { outlasts_gaps, .. } => ("Recurrence", Some(quote!(#value, #outlasts_gaps))),
            Self::Since { interval: Span::UNBOUNDED, is_alone, .. } => ("EverSince", Some(quote!(#is_alone))),
            Self::Since { holds, is_graded: true, is_alone, .. } => {
                ("GradedSince", Some(quote!(#holds, #is_alone)))
            }
            Self::Since { interval, holds, is_alone, .. } => {
                let nanos = number(interval.0);
                ("Since", Some(quote!(#nanos, #holds, #is_alone)))
            }
            Self::Pid { holds } => ("Pid", Some(quote!(#holds))),
            Self::Lti(System { denominator, bridges, .. }) => {
                let order = number(denominator.len());
                ("Lti", Some(quote!(#order, #bridges)))
            }
            Self::Until { .. } => unreachable!("it has a step of its own"),
            Self::Recall(_) => unreachable!("it has the field of its recurrence"),
        };
        (ident(name), generics.map(|generics| quote!(<#generics>)))
    }
}

impl Scope<'_> {
    fn coefficients(&self, entry: usize) -> Option<TokenStream> {
        self.filters[entry].as_ref().map(|constant| quote!(&Self::#constant))
    }

    /// Computes all the entries of `bank`, which share a variable.
    pub fn banked(&self, bank: &Bank) -> TokenStream {
        let (field, first) = (&bank.field, bank.entries[0]);
        let (variable, sections) = (&self.entries[first].name, self.coefficients(first));
        let values = bank.arguments.iter().map(|argument| self.value(argument)).collect();
        let Computed { statements, result } = Computed::array("inputs", values, quote!(0.0));
        let outputs =
            Computed { statements, result: quote!(self.#field.next(#sections, &#result)) }.expression();
        quote!(let #variable = #outputs;)
    }

    /// The call that is the entry of this scope.
    pub fn remembered(&self, stateful: &Stateful, arguments: &[Expr]) -> TokenStream {
        let field = &self.states[self.entry];
        let method = ident(if matches!(stateful, Stateful::Recall(_)) { "recall" } else { "next" });
        let constant = match stateful {
            Stateful::Lti(system) => Some(system.constant()),
            Stateful::Instrument(instrument) => instrument.constant(arguments[0].ty),
            _ => self.coefficients(self.entry),
        };
        let first = constant.into_iter().chain(stateful.takes_time().then(|| quote!(time)));
        let arguments = first.chain(arguments.iter().map(|argument| self.value(argument)));
        let reading = match stateful {
            Stateful::Delay { interpolates, .. } | Stateful::Travel { interpolates, .. } => {
                Some(if *interpolates { quote!(.linear()) } else { quote!(.held()) })
            }
            _ => None,
        };
        quote!(self.#field.#method(#(#arguments),*) #reading)
    }
}
