//! The profile of a microcontroller's board: the cycles that its own counter gave for each step.

use std::collections::HashMap;

use super::{is_current, margin, steps};
use crate::diagnostic::Result;
use crate::identity::fingerprint;
use crate::ir::Site;
use crate::plan::table::{Table, Value};
use crate::units::{Rate, to_f64};

/// Every figure in it includes the margin.
#[derive(Clone, Debug)]
pub struct Board {
    /// The wait states of flash follow from it, so the cycles hold at no other.
    pub clock: Rate,
    /// What a task takes beside its steps.
    pub turn: f64,
    pub is_current: bool,
    /// By fingerprint.
    steps: HashMap<String, Cycles>,
}

#[derive(Clone, Copy, Debug)]
pub struct Cycles {
    pub per_turn: f64,
    /// `None` if the step read no tuple, or wrote none.
    pub per_input: Option<f64>,
    pub per_output: Option<f64>,
}

impl Board {
    pub(super) const KEYS: [&str; 8] =
        ["format", "platform", "clock", "margin", "runtime", "turn_cycles", "step", "adapted"];

    pub(super) fn parse(root: &Table) -> Result<Self> {
        root.require("platform", "\"cortex-m4f\"")?.choice(&[("cortex-m4f", ())])?;
        let margin = margin(root)?;
        let cycles = |value: &Value| Ok(margin * to_f64(value.number(1 << 40)?));
        let step = |step: &Value| {
            let table = step.table()?;
            table.only(&[
                "operator",
                "fingerprint",
                "fixed_cycles",
                "per_input_cycles",
                "per_output_cycles",
            ])?;
            let measured = Cycles {
                per_turn: cycles(table.require("fixed_cycles", "500")?)?,
                per_input: table.optional("per_input_cycles", cycles)?,
                per_output: table.optional("per_output_cycles", cycles)?,
            };
            Ok((table.require("fingerprint", "\"its hash\"")?.text()?.into(), measured))
        };
        Ok(Self {
            clock: root.require("clock", "\"168 MHz\"")?.rate()?,
            turn: cycles(root.require("turn_cycles", "100")?)?,
            is_current: is_current(root)?,
            steps: steps(root)?.iter().map(step).collect::<Result<_>>()?,
        })
    }

    pub fn cycles(&self, site: &Site) -> Option<Cycles> {
        self.steps.get(&fingerprint(site.query, site.circuit, site.id)).copied().filter(|_| self.is_current)
    }
}
