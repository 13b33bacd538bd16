//! `leave_out`: the parts of an executable that a deployment does without.

use super::table::{Table, Value, name_of};
use crate::diagnostic::{At, Result, error};

/// Each has the name of a feature of `qsc-host`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Calibrate,
    HandOver,
    Input,
    Monitor,
    Output,
    Param,
    Record,
    Replay,
    Report,
}

impl Part {
    const NAMES: [(&str, Self); 9] = [
        ("calibrate", Self::Calibrate),
        ("hand-over", Self::HandOver),
        ("input", Self::Input),
        ("monitor", Self::Monitor),
        ("output", Self::Output),
        ("param", Self::Param),
        ("record", Self::Record),
        ("replay", Self::Replay),
        ("report", Self::Report),
    ];

    pub fn name(self) -> &'static str {
        name_of(&Self::NAMES, self)
    }
}

#[derive(Clone, Debug, Default)]
pub struct LeftOut(Vec<At<Part>>);

impl LeftOut {
    pub fn parse(target: &Table) -> Result<Self> {
        let part = |value: &Value| Ok(At { value: value.choice(&Part::NAMES)?, at: value.at.clone() });
        Ok(Self(target.optional("leave_out", |value| value.list("parts", part))?.unwrap_or_default()))
    }

    /// For a plan that the compiler derives.
    pub fn of(parts: &[Part]) -> Self {
        Self(parts.iter().map(|&value| At { value, at: 0..0 }).collect())
    }

    pub fn has(&self, part: Part) -> bool {
        self.0.iter().any(|other| other.value == part)
    }

    /// Has the executable keep `part` after all.
    pub fn remove(&mut self, part: Part) {
        self.0.retain(|other| other.value != part);
    }

    pub fn names(&self) -> Vec<&'static str> {
        Part::NAMES.into_iter().filter(|&(_, part)| self.has(part)).map(|(name, _)| name).collect()
    }

    /// The features of the runtime for the other parts.
    pub fn features(&self) -> Vec<&'static str> {
        let kept = Part::NAMES.into_iter().filter(|&(_, part)| !self.has(part));
        if self.0.is_empty() { vec!["all-parts"] } else { kept.map(|(name, _)| name).collect() }
    }

    /// Fails if it has a `part` that `user` needs.
    pub fn require(&self, part: Part, user: &str) -> Result<()> {
        let Some(At { at, .. }) = self.0.iter().find(|other| other.value == part) else { return Ok(()) };
        let name = part.name();
        Err(error!(at, "{user} needs \"{name}\", which `leave_out` has")
            .fix(format!("take \"{name}\" out of the list")))
    }
}
