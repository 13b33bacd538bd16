//! The rates that the average rate plans for, by the declared volumes.

use super::{Node, Op, Query, out_of_range};
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::{DataRate, limits};
use crate::units::{Fraction, Rate};

impl Query {
    pub(super) fn push(&mut self, mut node: Node, data_rate: DataRate) -> Result<()> {
        limits::check_columns(&node.at, node.schema.0.len())?;
        (node.ends, node.start_up) = (self.ends_of(&node), self.start_up_of(&node));
        node.warm_ups = self.warm_ups_of(&node);
        if data_rate == DataRate::Average {
            node.planned_rate = self.mean_rate(&node).ok_or_else(|| out_of_range(&node.at, &node.name))?;
            self.warnings.extend(undeclared_volume(&node));
        }
        self.nodes.push(node);
        Ok(())
    }

    /// Carries volumes that have been changed downstream. No source's rate follows them.
    pub fn replan(&mut self, data_rate: DataRate) -> Result<()> {
        self.warnings.retain(|warning| !warning.message.starts_with(ASSUMED_VOLUME));
        for id in (0..self.nodes.len()).filter(|_| data_rate == DataRate::Average) {
            let node = &self.nodes[id];
            self.nodes[id].planned_rate =
                self.mean_rate(node).ok_or_else(|| out_of_range(&node.at, &node.name))?;
            self.warnings.extend(undeclared_volume(&self.nodes[id]));
        }
        Ok(())
    }

    fn mean_rate(&self, node: &Node) -> Option<Rate> {
        let input = self.input_rate(node);
        match (&node.op, node.declared_output()) {
            (Op::Source(..) | Op::Scan(_), _) => Some(node.rate),
            (_, Some(output)) => input.times(output / node.run_size()),
            (Op::Aggregate(_) | Op::Spectrum(_) | Op::Resample { .. }, None) => Some(node.rate),
            (Op::Groups(own), None) if !own.is_instant => {
                let by_keys = node.rate.times(i128::from(own.keying.groups()).into());
                let by_tuples = input
                    .times(Fraction::new(own.aggregate.window.0.into(), own.aggregate.every.0.into()).ceil());
                by_keys.into_iter().chain(by_tuples.filter(|_| own.holding.is_none())).min()
            }
            (Op::Union(_) | Op::Match(_), None) => {
                node.inputs.iter().map(|&id| self.nodes[id].planned_rate).reduce(Rate::plus)
            }
            (Op::Groups(_) | Op::PerKey(_) | Op::Rules(_), None) => Some(input),
            (Op::Cycles(_), None) => input.times(Fraction::new(1, 2)),
            (Op::Capture(_), None) => Some(self.nodes[node.inputs[0]].planned_rate),
            (Op::Sample { keep, of, .. }, None) => input.times(Fraction::new((*keep).into(), (*of).into())),
            (Op::Join(join), None) => Some(join.rate(|side| self.nodes[node.inputs[side]].planned_rate)),
            (Op::Where(_) | Op::Select(_) | Op::Alarm(_) | Op::Sink(..), None) => Some(input),
        }
    }
}

const ASSUMED_VOLUME: &str = "the average rate assumes that";

/// The average rate rests on statistics, which only the plan can give where they depend on data.
fn undeclared_volume(node: &Node) -> Option<Diagnostic> {
    let depends_on_data = match &node.op {
        Op::Where(_) | Op::Cycles(_) | Op::Alarm(_) | Op::Capture(_) => true,
        Op::Groups(_) | Op::Match(_) | Op::Rules(_) => true,
        Op::PerKey(own) => !matches!(own.job, super::Job::Select(_)),
        Op::Join(join) => join.on.is_some() || !join.follows_its_lead(),
        _ => false,
    };
    (depends_on_data && node.is_used && node.cost.volume.is_none()).then(|| {
        let message = format!("{ASSUMED_VOLUME} `{}` gives exactly {}", node.name, node.planned_rate);
        Diagnostic::warning(&node.at, message)
            .note("any other volume is a breach, though results stay right")
            .fix("declare its statistics, as in cost = { output = 0.5, deficit = 100, surplus = 100 }")
    })
}
