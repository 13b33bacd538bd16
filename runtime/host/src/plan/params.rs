//! `[params]`: the values that the command line may override, so that one build serves many rigs.

use std::fmt::{self, Display};

use qsc_core::Text;
use qsc_formats::json::Json;

use super::Plan;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setting {
    Bool(bool),
    Int(i64),
    /// Finite.
    Float(f64),
    Text(&'static str),
    List(&'static [f64]),
}

#[derive(Clone, Copy, Debug)]
pub struct Param {
    pub name: &'static str,
    pub value: Setting,
    /// The least and the greatest value of a number, or of each in a list.
    pub limits: Option<[f64; 2]>,
    /// Why it cannot change while the plan runs, if it cannot.
    pub fixed: Option<&'static str>,
}

impl Param {
    pub const fn new(name: &'static str, value: Setting) -> Self {
        Self { name, value, limits: None, fixed: None }
    }

    /// Its value as an expression reads it. Only text can fail to fit.
    pub fn read<T: FromSetting>(&self) -> Result<T, String> {
        let Self { name, value, .. } = self;
        T::from_setting(*value).ok_or_else(|| {
            format!(
                "the parameter `{name}` has room for {} bytes, and `{value}` is longer; give it a value as long in the plan",
                size_of::<T>()
            )
        })
    }

    /// `from 0 to 200`.
    pub(crate) fn range(&self) -> Option<String> {
        self.limits
            .map(|limits| limits.map(Setting::Float))
            .map(|[low, high]| format!("from {low} to {high}"))
    }
}

impl Display for Param {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} = {}", self.name, self.value)?;
        self.range().map_or(Ok(()), |range| write!(formatter, " ({range})"))
    }
}

impl Setting {
    pub(crate) fn write(&self, json: &mut Json) {
        match self {
            Self::Text(text) => json.text(text),
            other => json.raw(&other.to_string()),
        }
    }
}

impl Display for Setting {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let digits = |float: &f64| zmij::Buffer::new().format(*float).trim_end_matches(".0").to_owned();
        match self {
            Self::Bool(value) => value.fmt(formatter),
            Self::Int(value) => value.fmt(formatter),
            Self::Float(value) => digits(value).fmt(formatter),
            Self::Text(value) => value.fmt(formatter),
            Self::List(values) => {
                write!(formatter, "[{}]", values.iter().map(digits).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

impl Plan {
    /// `text` with each `{NAME}` replaced by the value of that parameter.
    pub(crate) fn spell(&self, text: &str) -> String {
        let mut pieces = text.split('{');
        let mut spelled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let named =
                |(name, rest)| Some((self.params.iter().find(|param| param.name == name)?.value, rest));
            spelled += &match piece.split_once('}').and_then(named) {
                Some((value, rest)) => format!("{value}{rest}"),
                None => format!("{{{piece}"),
            };
        }
        spelled
    }
}

/// The keys of an object.
pub fn write_params(json: &mut Json, params: &[Param]) {
    params.iter().for_each(|param| param.value.write(json.key(param.name)));
}

/// The type in which expressions read a parameter.
pub trait FromSetting: Sized {
    fn from_setting(setting: Setting) -> Option<Self>;
}

macro_rules! from_setting {
    ($([$($generics:tt)*] $type:ty, $variant:ident => $convert:expr;)*) => {$(
        impl<$($generics)*> FromSetting for $type {
            fn from_setting(setting: Setting) -> Option<Self> {
                if let Setting::$variant(value) = setting { $convert(value) } else { None }
            }
        }
    )*};
}
from_setting! {
    [] f64, Float => Some;
    [] Option<i64>, Int => |value| Some(Some(value));
    [] Option<bool>, Bool => |value| Some(Some(value));
    [const N: usize] Text<N>, Text => Text::new;
    [const N: usize] [f64; N], List => |values: &[f64]| values.try_into().ok();
}
