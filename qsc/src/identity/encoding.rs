//! The text that fingerprints are hashes of.
//!
//! Users' profiles and run reports have those hashes, so every word here is part of their format, and
//! stays when a type or a field is renamed. Each type is taken apart in full, so that a new field or
//! variant has to be decided on. A new setting is encoded only where it is not the default.

use crate::expr::{Accumulator, Band, Expr, Filter, Function, Kind, Measure, Memory, Operator, Type};
use crate::lower::fir::{Fir, Kernel, Lowpass};
use crate::lower::{Merge, Part, Probe, Shape, Work};
use crate::plan::{self, Class, Debounce, JoinMode, OnNull, Shot, Taper};
use crate::query::{
    Aggregate, Alarm, Cycles, Groups, Job, Keying, Match, PerKey, Punctuation, Select, Spectrum, Tap,
    Template, Window,
};
use crate::rules;
use crate::units::{Rate, Span};

pub trait Encode {
    fn encode(&self) -> String;
}

fn joined(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(", ")
}

fn tuple(name: &str, parts: &[&dyn Encode]) -> String {
    format!("{name}({})", joined(parts.iter().map(|part| part.encode())))
}

fn record(name: &str, fields: &[(&str, &dyn Encode)]) -> String {
    let fields = fields.iter().map(|(key, value)| format!("{key}: {}", value.encode()));
    format!("{name} {{ {} }}", joined(fields))
}

/// As literals of Rust: a float with the fewest digits that read back, and text in quotes.
macro_rules! literals {
    ($($ty:ty),*) => {$(
        impl Encode for $ty {
            fn encode(&self) -> String {
                format!("{self:?}")
            }
        }
    )*};
}
literals!(bool, u32, u64, usize, i64, i128, f64, &str, String);

impl<T: Encode> Encode for Option<T> {
    fn encode(&self) -> String {
        self.as_ref().map_or("None".into(), |value| tuple("Some", &[value]))
    }
}

impl<T: Encode> Encode for Vec<T> {
    fn encode(&self) -> String {
        format!("[{}]", joined(self.iter().map(T::encode)))
    }
}

impl<T: Encode, const N: usize> Encode for [T; N] {
    fn encode(&self) -> String {
        format!("[{}]", joined(self.iter().map(T::encode)))
    }
}

impl<A: Encode, B: Encode> Encode for (A, B) {
    fn encode(&self) -> String {
        tuple("", &[&self.0, &self.1])
    }
}

impl<A: Encode, B: Encode, C: Encode> Encode for (A, B, C) {
    fn encode(&self) -> String {
        tuple("", &[&self.0, &self.1, &self.2])
    }
}

impl Encode for Span {
    fn encode(&self) -> String {
        tuple("Span", &[&self.0])
    }
}

impl Encode for Rate {
    fn encode(&self) -> String {
        let (tuples, seconds) = self.terms();
        format!("Rate({})", record("Ratio", &[("numer", &tuples), ("denom", &seconds)]))
    }
}

/// For an enum whose variants have no fields.
macro_rules! words {
    ($ty:ty: $($variant:ident => $word:literal),*) => {
        impl Encode for $ty {
            fn encode(&self) -> String {
                match self { $(Self::$variant => $word),* }.into()
            }
        }
    };
}
words!(Class: Step => "Step", Continuous => "Continuous", Event => "Event");
words!(JoinMode: Inner => "Inner", Outer => "Outer");
words!(OnNull: Set => "Set", Clear => "Clear", Hold => "Hold");
words!(Taper:
    Hann => "Hann", Hamming => "Hamming", Blackman => "Blackman", FlatTop => "FlatTop",
    Rectangular => "Rectangular"
);
words!(Operator:
    Add => "Add", Subtract => "Subtract", Multiply => "Multiply", Equal => "Equal", Unequal => "Unequal",
    Less => "Less", AtMost => "AtMost", Greater => "Greater", AtLeast => "AtLeast", And => "And", Or => "Or"
);

/// For a struct. The fields after `but` are left out: they change no cost that a calibration measures.
macro_rules! fields {
    ($ty:ty => $name:literal, $($field:ident => $key:literal),* $(; but $($other:ident),*)?) => {
        impl Encode for $ty {
            fn encode(&self) -> String {
                let Self { $($field,)* $($($other: _),*)? } = self;
                record($name, &[$(($key, $field)),*])
            }
        }
    };
}
fields!(Expr => "Expr", kind => "kind", ty => "ty", class => "class");
fields!(Function => "Function", name => "name", nanos => "nanos");
fields!(Measure => "Measure", accumulator => "accumulator", argument => "argument", holds => "holds");
fields!(Select => "Select", entries => "entries", columns => "columns");
fields!(Aggregate => "Aggregate",
    measures => "measures", entries => "entries", window => "window", every => "every"; but zone, behind
);
fields!(Cycles => "Cycles", aggregate => "aggregate", condition => "condition");
fields!(Spectrum => "Spectrum",
    signals => "signals", entries => "entries", size => "size", window => "window", every => "every",
    taper => "taper", bins => "bins"; but is_behind_windows
);
fields!(Alarm => "Alarm", conditions => "conditions", debounce => "debounce"; but is_timed, warming);
fields!(Debounce => "Debounce", set_after => "set_after", clear_after => "clear_after", on_null => "on_null");
fields!(Shot => "Shot", before => "before", after => "after", holdoff => "holdoff");
fields!(Lowpass => "Lowpass", taps => "taps", is_capped => "is_capped", cutoff => "cutoff", width => "width");
fields!(Fir => "Fir", up => "up", down => "down", lowpass => "lowpass");
fields!(Keying => "Keying", columns => "columns", max_groups => "max_groups", idle => "idle", rate => "rate");
fields!(Groups => "Groups", keying => "keying", aggregate => "aggregate", is_instant => "is_instant"; but holding);
fields!(PerKey => "PerKey", keying => "keying", job => "job");
fields!(Match => "Match",
    windows => "windows", columns => "columns", max_groups => "max_groups", bands => "bands", on => "on"
);
fields!(Window => "Window", key => "key", within => "within", max_per_key => "max_per_key");
fields!(plan::Band => "Band", from => "from", to => "to", least => "least", most => "most");
fields!(Template => "Template", points => "points", bound => "bound");
fields!(Punctuation => "Punctuation", template => "template", when => "when", remember => "remember");
fields!(Shape => "Shape", points => "points", words => "words");
fields!(rules::Subject => "Subject", expr => "expr", constants => "constants");
fields!(rules::Shape => "Shape", expr => "expr", types => "types", members => "members");

impl Encode for Filter {
    fn encode(&self) -> String {
        let Self { band, order, sections, delay, settling: _, timing } = self;
        let name = if timing.is_some() { "TimedFilter" } else { "Filter" };
        record(name, &[("band", band), ("order", order), ("sections", sections), ("delay", delay)])
    }
}

impl Encode for Type {
    fn encode(&self) -> String {
        match self {
            Self::I16 => "I16".into(),
            Self::I32 => "I32".into(),
            Self::I64 => "I64".into(),
            Self::F32 => "F32".into(),
            Self::F64 => "F64".into(),
            Self::Bool => "Bool".into(),
            Self::Text(length) => tuple("Text", &[length]),
        }
    }
}

impl Encode for Kind {
    fn encode(&self) -> String {
        match self {
            Self::Null => "Null".into(),
            Self::Bool(value) => tuple("Bool", &[value]),
            Self::Int(value) => tuple("Int", &[value]),
            Self::Float(value) => tuple("Float", &[value]),
            Self::Text(text) => tuple("Text", &[text]),
            Self::Column(index) => tuple("Column", &[index]),
            Self::Entry(index) => tuple("Entry", &[index]),
            Self::Time => "Time".into(),
            Self::Random(key) => tuple("Random", &[key]),
            Self::Reading(measure, method) => tuple("Reading", &[measure, method]),
            Self::Param(place, name, item) => tuple("Param", &[place, name, item]),
            Self::Memory(memory, arguments) => tuple("Memory", &[&**memory, arguments]),
            Self::User(name, file, arguments) => tuple("User", &[name, file, arguments]),
            Self::Spectral(method, signal, edges) => tuple("Spectral", &[method, signal, edges]),
            Self::List(items) => tuple("List", &[items]),
            Self::Cast(value) => tuple("Cast", &[&**value]),
            Self::Binary(operator, sides) => tuple("Binary", &[operator, &**sides]),
            Self::Negate(value) => tuple("Negate", &[&**value]),
            Self::Call(function, arguments) => tuple("Call", &[function, arguments]),
            Self::In(items) => tuple("In", &[items]),
            Self::Case(branches, rest) => tuple("Case", &[branches, &**rest]),
        }
    }
}

impl Encode for Band {
    fn encode(&self) -> String {
        match self {
            Self::Below(edge) => tuple("Below", &[edge]),
            Self::Above(edge) => tuple("Above", &[edge]),
            Self::Between(low, high) => tuple("Between", &[low, high]),
            Self::Outside(low, high) => tuple("Outside", &[low, high]),
        }
    }
}

impl Encode for Memory {
    fn encode(&self) -> String {
        match self {
            Self::Previous => "Previous".into(),
            Self::Held => "Held".into(),
            Self::Changed => "Changed".into(),
            Self::Edge { to } => record("Edge", &[("to", to)]),
            Self::Interval => "Interval".into(),
            Self::Derivative => "Derivative".into(),
            Self::Integral => "Integral".into(),
            Self::Slew => "Slew".into(),
            Self::Filter(filter) => tuple("Filter", &[filter]),
            Self::Delay { longest, interpolates } => {
                record("Delay", &[("longest", longest), ("interpolates", interpolates)])
            }
            Self::Travel { longest, interpolates, speed_holds } => record(
                "Travel",
                &[("longest", longest), ("interpolates", interpolates), ("speed_holds", speed_holds)],
            ),
            Self::Recall(slot) => tuple("Recall", &[slot]),
            Self::Recurrence { slot, name, outlasts_gaps } => {
                record("Recurrence", &[("slot", slot), ("name", name), ("outlasts_gaps", outlasts_gaps)])
            }
        }
    }
}

impl Encode for Accumulator {
    fn encode(&self) -> String {
        match self {
            Self::Count => "Count".into(),
            Self::Sum => "Sum".into(),
            Self::Total => "Total".into(),
            Self::TimeAverage => "TimeAverage".into(),
            Self::Min => "Min".into(),
            Self::Max => "Max".into(),
            Self::First => "First".into(),
            Self::Last => "Last".into(),
            Self::Moments(order) => tuple("Moments", &[order]),
            Self::Cycle => "Cycle".into(),
        }
    }
}

impl Encode for Tap {
    fn encode(&self) -> String {
        match self {
            Self::Signals(signals) => tuple("Signals", &[signals]),
            Self::Entries(entries) => tuple("Entries", &[entries]),
        }
    }
}

impl Encode for Job {
    fn encode(&self) -> String {
        match self {
            Self::Where(condition) => tuple("Where", &[condition]),
            Self::Select(select) => tuple("Select", &[select]),
            Self::Alarm(alarm) => tuple("Alarm", &[&**alarm]),
            Self::Totals(aggregate) => tuple("Totals", &[aggregate]),
        }
    }
}

impl Encode for Kernel {
    fn encode(&self) -> String {
        match self {
            Self::Linear => "Linear".into(),
            Self::Sinc(lowpass) => tuple("Sinc", &[lowpass]),
        }
    }
}

impl Encode for Probe {
    fn encode(&self) -> String {
        match self {
            Self::Hold { outlasts_input } => record("Hold", &[("outlasts_input", outlasts_input)]),
            Self::Interpolate { kernel, exact_hits } => {
                record("Interpolate", &[("kernel", kernel), ("exact_hits", exact_hits)])
            }
        }
    }
}

impl Encode for Part {
    fn encode(&self) -> String {
        match self {
            Self::Lead => "Lead".into(),
            Self::Events { with_steps } => record("Events", &[("with_steps", with_steps)]),
            Self::Partner { probe, anchors } => record("Partner", &[("probe", probe), ("anchors", anchors)]),
        }
    }
}

impl Encode for Work {
    fn encode(&self) -> String {
        match self {
            Self::Source => "Source".into(),
            Self::Tap => "Tap".into(),
            Self::Filter(condition) => tuple("Filter", &[condition]),
            Self::Select(select) => tuple("Select", &[select]),
            Self::Track(select) => tuple("Track", &[select]),
            Self::Timeout(after) => tuple("Timeout", &[after]),
            Self::Watch { timeout: _, until_first_row: _ } => "Watch".into(),
            Self::Alarm(alarm) => tuple("Alarm", &[alarm]),
            Self::Capture(shot) => tuple("Capture", &[shot]),
            Self::Cycles(cycles) => tuple("Cycles", &[cycles]),
            Self::Spectrum(spectrum) => tuple("Spectrum", &[spectrum]),
            Self::Sample { keep, of, seed } => {
                record("Sample", &[("keep", keep), ("of", of), ("seed", seed)])
            }
            Self::Aggregate(aggregate) => tuple("Aggregate", &[aggregate]),
            Self::Fir(fir) => tuple("Fir", &[fir]),
            Self::Regrid(probe) => tuple("Regrid", &[probe]),
            Self::Join(Merge { mode, parts, rows: _, columns: _, lead_reach: _, pairing: _ }) => {
                format!("{} {}", mode.encode(), parts.encode())
            }
            Self::Groups(groups) => tuple("Groups", &[groups]),
            Self::PerKey(per_key) => tuple("PerKey", &[per_key]),
            Self::Match(matching) => tuple("Match", &[matching]),
            Self::Union => "Union".into(),
            Self::Rules(book) => format!("Rules({} {})", book.digest, book.max_hits.encode()),
            Self::Punctuate(punctuation, shape) => tuple("Punctuate", &[punctuation, shape]),
            Self::Both(most) => tuple("Both", &[most]),
            Self::Sink => "Sink".into(),
        }
    }
}
