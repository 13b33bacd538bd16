//! `platform`, `clock` and `flash`: what a plan runs on.

use super::table::{Table, Value};
use crate::diagnostic::{At, Result, error};
use crate::units::{Bytes, Rate, Span};

#[derive(Clone, Debug)]
pub enum Platform {
    /// An executable of its own.
    Linux,
    /// A library in a program on a processor of a PC's class. No plan names it: a `port` or `--library` asks for it.
    Library,
    /// A library in firmware.
    CortexM4f(Chip),
}

/// A microcontroller. Its RAM is the target's `memory`.
#[derive(Clone, Debug)]
pub struct Chip {
    pub clock: At<Rate>,
    pub flash: Option<At<Bytes>>,
}

impl Chip {
    /// The margin between an emulator and silicon. An instruction takes one cycle, a load two, and a branch that is taken
    /// up to four, before any wait state of the flash.
    pub const CYCLES_PER_INSTRUCTION: f64 = 2.0;

    pub fn time_of(&self, instructions: f64) -> Span {
        Span::of_seconds(instructions * Self::CYCLES_PER_INSTRUCTION / self.clock.value.hertz())
    }
}

impl Platform {
    pub fn parse(target: &Table) -> Result<Self> {
        let is_chip = |value: &Value| value.choice(&[("linux", false), ("cortex-m4f", true)]);
        if target.optional("platform", is_chip)? != Some(true) {
            return match ["clock", "flash"].into_iter().find_map(|key| target.get(key)) {
                Some(value) => Err(error!(&value.key_at, "`{}` describes a microcontroller", value.key)
                    .fix("add platform = \"cortex-m4f\", or remove it")),
                None => Ok(Self::Linux),
            };
        }
        let clock = target.require("clock", "\"168 MHz\"")?;
        let rate = Some(clock.rate()?).filter(|rate| rate.hertz() >= 1e5);
        let rate =
            rate.ok_or_else(|| clock.expected("at least 100 kHz").fix("write one such as \"168 MHz\""))?;
        let clock = At { value: rate, at: clock.at.clone() };
        Ok(Self::CortexM4f(Chip { clock, flash: target.located("flash", Value::bytes)? }))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Linux => "linux",
            Self::Library => "library",
            Self::CortexM4f(_) => "cortex-m4f",
        }
    }
}
