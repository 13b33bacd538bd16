//! The texts that keys and fingerprints are hashes of.
//!
//! Users' snapshots, profiles and run reports have those hashes, so every word is part of their format, and
//! stays when a type or a field is renamed. Each type is taken apart in full, so that a new field or
//! variant has to be decided on. A new setting is encoded only where it is not the default.

use std::fmt::Write;

use super::{KeyShape, Keying, Punctuation, Template};
use crate::expr::{
    Accumulator, Band, BinaryOp, Expr, Filter, Function, Instrument, Kind, Measure, Stateful, System,
};
use crate::plan::{Class, Type};
use crate::units::{Rate, Span};

/// How stored files know a step's work.
pub struct Identity {
    /// All that gives its state a meaning. It leaves out what is computed without state, so that a condition
    /// or a formula can be edited without any window starting anew.
    pub state: String,
    /// All that changes what it costs.
    pub cost: String,
    /// The oldest revision of the runtime from whose state it can go on.
    pub oldest_revision: u8,
}

impl Identity {
    pub fn new(state: impl Into<String>, cost: impl Into<String>) -> Self {
        Self { state: state.into(), cost: cost.into(), oldest_revision: 1 }
    }

    /// In the first revision, a window of windows had the row at its start in place of the one at its end.
    pub fn behind_windows(self, is_behind: bool) -> Self {
        Self { oldest_revision: 1 + u8::from(is_behind), ..self }
    }
}

pub fn key_list(items: impl IntoIterator<Item = String>) -> String {
    format!("({})", items.into_iter().collect::<Vec<_>>().join(" "))
}

pub fn expr_key(of: &Expr) -> String {
    let word = match &of.kind {
        Kind::Null => "null".into(),
        Kind::Bool(value) => value.to_string(),
        Kind::Int(value) => value.to_string(),
        Kind::Float(value) => format!("{:x}", value.to_bits()),
        Kind::Text(text) => format!("{}:{text}", text.len()),
        Kind::Column(index) => format!("column {index}"),
        Kind::Entry(index) => format!("entry {index}"),
        Kind::Time => "time".into(),
        Kind::Random(key) => format!("random {key}"),
        Kind::Reading(index, method) => format!("{method} {index}"),
        Kind::Param(_, name, item) => format!("param {name} {}", item.unwrap_or(0)),
        Kind::Stateful(word, _) => match **word {
            Stateful::MovingMedian(length) => format!("moving_median {length}"),
            _ => word.name().into(),
        },
        Kind::User(name, ..) => format!("user {name}"),
        Kind::Spectral(name, ..) => (*name).into(),
        Kind::List(_) => "list".into(),
        Kind::Cast(_) => "cast".into(),
        Kind::Negate(_) => "negate".into(),
        Kind::Call(function, _) => function.name.into(),
        Kind::In(_) => "in".into(),
        Kind::Case(..) => "case".into(),
        Kind::Binary(operator, _) => match operator {
            BinaryOp::Add => "+",
            BinaryOp::Subtract => "-",
            BinaryOp::Multiply => "*",
            BinaryOp::Equal => "=",
            BinaryOp::Unequal => "<>",
            BinaryOp::Less => "<",
            BinaryOp::AtMost => "<=",
            BinaryOp::Greater => ">",
            BinaryOp::AtLeast => ">=",
            BinaryOp::And => "and",
            BinaryOp::Or => "or",
        }
        .into(),
    };
    key_list([word, of.ty.to_string()].into_iter().chain(of.parts().into_iter().map(expr_key)))
}

pub fn columns_key(columns: &[usize]) -> String {
    key_list(columns.iter().map(usize::to_string))
}

pub trait Encode {
    fn write(&self, text: &mut String);

    fn encode(&self) -> String {
        let mut text = String::new();
        self.write(&mut text);
        text
    }
}

/// `parts` between two `brackets`, each after its key unless that is empty.
fn enclose(text: &mut String, brackets: [&str; 2], parts: &mut dyn Iterator<Item = (&str, &dyn Encode)>) {
    *text += brackets[0];
    for (index, (key, part)) in parts.enumerate() {
        text.extend([if index > 0 { ", " } else { "" }, key, if key.is_empty() { "" } else { ": " }]);
        part.write(text);
    }
    *text += brackets[1];
}

/// A word with `parts` in brackets, with `fields` in braces, or alone.
pub fn write_variant(text: &mut String, word: &str, parts: &[&dyn Encode], fields: &[(&str, &dyn Encode)]) {
    *text += word;
    match (parts, fields) {
        ([], []) => {}
        (_, []) => enclose(text, ["(", ")"], &mut parts.iter().map(|&part| ("", part))),
        _ => enclose(text, [" { ", " }"], &mut fields.iter().copied()),
    }
}

pub fn tuple(name: &str, parts: &[&dyn Encode]) -> String {
    let mut text = String::new();
    write_variant(&mut text, name, parts, &[]);
    text
}

/// As literals of Rust: a float with the fewest digits that read back, and text in quotes.
macro_rules! literals {
    ($($ty:ty),*) => {$(
        impl Encode for $ty {
            fn write(&self, text: &mut String) {
                let _ = write!(text, "{self:?}");
            }
        }
    )*};
}
literals!(bool, u32, u64, usize, i64, i128, f64, &str, String);

impl<T: Encode> Encode for Option<T> {
    fn write(&self, text: &mut String) {
        match self {
            Some(value) => write_variant(text, "Some", &[value], &[]),
            None => *text += "None",
        }
    }
}

impl<T: Encode> Encode for Box<T> {
    fn write(&self, text: &mut String) {
        T::write(self, text)
    }
}

impl<T: Encode> Encode for [T] {
    fn write(&self, text: &mut String) {
        enclose(text, ["[", "]"], &mut self.iter().map(|item| ("", item as &dyn Encode)))
    }
}

impl<T: Encode> Encode for Vec<T> {
    fn write(&self, text: &mut String) {
        self[..].write(text)
    }
}

impl<T: Encode, const N: usize> Encode for [T; N] {
    fn write(&self, text: &mut String) {
        self[..].write(text)
    }
}

impl<A: Encode, B: Encode> Encode for (A, B) {
    fn write(&self, text: &mut String) {
        write_variant(text, "", &[&self.0, &self.1], &[])
    }
}

impl<A: Encode, B: Encode, C: Encode> Encode for (A, B, C) {
    fn write(&self, text: &mut String) {
        write_variant(text, "", &[&self.0, &self.1, &self.2], &[])
    }
}

impl Encode for Span {
    fn write(&self, text: &mut String) {
        write_variant(text, "Span", &[&self.0], &[])
    }
}

impl Encode for Rate {
    fn write(&self, text: &mut String) {
        let (tuples, seconds) = self.terms();
        let _ = write!(text, "Rate(Ratio {{ numer: {tuples}, denom: {seconds} }})");
    }
}

/// For an enum. Each variant has its word, and each of its named fields a key.
macro_rules! variants {
    ($ty:ty: $($variant:ident $(($($part:ident),*))? $({ $($field:ident => $key:literal),* })? => $word:literal),*) => {
        impl $crate::ir::Encode for $ty {
            fn write(&self, text: &mut String) {
                match self {$(
                    Self::$variant $(($($part),*))? $({ $($field),* })? => $crate::ir::write_variant(
                        text,
                        $word,
                        &[$($($part),*)?],
                        &[$($(($key, $field)),*)?],
                    ),
                )*}
            }
        }
    };
}

variants!(Class: Step => "Step", Continuous => "Continuous", Event => "Event");
variants!(BinaryOp:
    Add => "Add", Subtract => "Subtract", Multiply => "Multiply", Equal => "Equal", Unequal => "Unequal",
    Less => "Less", AtMost => "AtMost", Greater => "Greater", AtLeast => "AtLeast", And => "And", Or => "Or"
);
variants!(Type:
    I16 => "I16", I32 => "I32", I64 => "I64", F32 => "F32", F64 => "F64", Bool => "Bool", Text(length) => "Text"
);
variants!(Kind:
    Null => "Null", Bool(value) => "Bool", Int(value) => "Int", Float(value) => "Float", Text(text) => "Text",
    Column(index) => "Column", Entry(index) => "Entry", Time => "Time", Random(key) => "Random",
    Reading(measure, method) => "Reading", Param(place, name, item) => "Param",
    Stateful(stateful, arguments) => "Memory", User(name, file, arguments) => "User",
    Spectral(method, signal, edges) => "Spectral", List(items) => "List", Cast(value) => "Cast",
    Binary(operator, sides) => "Binary", Negate(value) => "Negate", Call(function, arguments) => "Call",
    In(items) => "In", Case(branches, rest) => "Case"
);
variants!(Band:
    Below(edge) => "Below", Above(edge) => "Above", Between(low, high) => "Between", Outside(low, high) => "Outside"
);
variants!(Stateful:
    Tacho => "Tacho",
    Previous => "Previous", Held => "Held", Changed => "Changed", Edge { to => "to" } => "Edge",
    Interval => "Interval", Derivative => "Derivative", Integral => "Integral", Slew => "Slew",
    MovingMedian(length) => "MovingMedian", Instrument(instrument) => "Instrument",
    Filter(filter) => "Filter", Recall(slot) => "Recall",
    Delay { longest => "longest", interpolates => "interpolates" } => "Delay",
    Travel { longest => "longest", interpolates => "interpolates", speed_holds => "speed_holds" } => "Travel",
    Recurrence { slot => "slot", name => "name", outlasts_gaps => "outlasts_gaps" } => "Recurrence",
    Since { interval => "interval", holds => "holds", is_graded => "is_graded", is_alone => "is_alone" } => "Since",
    Until { interval => "interval", is_alone => "is_alone" } => "Until", Pid { holds => "holds" } => "Pid", Lti(system) => "Lti"
);
variants!(Accumulator:
    Count => "Count", Sum => "Sum", Total => "Total", TimeAverage => "TimeAverage", Min => "Min", Max => "Max",
    First => "First", Last => "Last", Moments(order) => "Moments", Cycle => "Cycle",
    Extreme { is_max => "is_max" } => "Extreme", Comoments => "Comoments", Quantile(share) => "Quantile"
);

/// For a struct. The fields after `but` are left out: they change no cost that a calibration measures.
macro_rules! fields {
    ($ty:ty => $name:literal, $($field:ident => $key:literal),* $(; but $($other:ident),*)?) => {
        impl $crate::ir::Encode for $ty {
            fn write(&self, text: &mut String) {
                let Self { $($field,)* $($($other: _),*)? } = self;
                $crate::ir::write_variant(text, $name, &[], &[$(($key, $field)),*])
            }
        }
    };
}
fields!(Expr => "Expr", kind => "kind", ty => "ty", class => "class");
fields!(System => "System", speed => "speed", numerator => "numerator", denominator => "denominator",
    direct => "direct"; but period, is_even, bridges);
fields!(Function => "Function", name => "name", nanos => "nanos");
fields!(Measure => "Measure", accumulator => "accumulator", argument => "argument", holds => "holds");
fields!(Keying => "Keying", columns => "columns", max_groups => "max_groups", idle => "idle", rate => "rate");
fields!(Template => "Template", points => "points", bound => "bound");
fields!(Punctuation => "Punctuation", template => "template", when => "when", remember => "remember");
fields!(KeyShape => "Shape", points => "points", words => "words");
pub(crate) use {fields, variants};

impl Encode for Instrument {
    fn write(&self, text: &mut String) {
        match self {
            Self::Fir { taps, .. } => write_variant(text, "Fir", &[taps], &[]),
            Self::Weighting { rising, falling, taps, .. } => {
                write_variant(text, "Weighting", &[rising, falling, taps], &[])
            }
            Self::Level { share, .. } => write_variant(text, "Level", &[share], &[]),
            Self::Settled { hidden, .. } => write_variant(text, "Settled", &[hidden], &[]),
            Self::Unwrap => write_variant(text, "Unwrap", &[], &[]),
        }
    }
}

impl Encode for Filter {
    fn write(&self, text: &mut String) {
        let Self { name: _, band, order, sections, delay, settling: _, timing, is_single } = self;
        let name = if timing.is_some() {
            "TimedFilter"
        } else if *is_single {
            "SingleFilter"
        } else {
            "Filter"
        };
        write_variant(
            text,
            name,
            &[],
            &[("band", band), ("order", order), ("sections", sections), ("delay", delay)],
        )
    }
}
