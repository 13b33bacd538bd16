//! An `aggregate` by key over windows, or over the tuples of each timestamp. It gives events.

mod step;

use super::aggregate::{self, Aggregate};
use super::keyed;
use super::prelude::*;

/// Its first entries are the key columns.
#[derive(Clone, Debug)]
pub struct Groups {
    pub keying: Keying,
    pub aggregate: Aggregate,
    /// Whether its windows are single instants, and stamped as those.
    pub is_instant: bool,
    /// Set if a key holds its steps, and so has rows without tuples.
    pub holding: Option<Holding>,
}

#[derive(Clone, Copy, Debug)]
pub struct Holding {
    /// Set if each gap marker is a silence of the whole input: the least `timeout` that can cause one.
    pub timeout: Option<Span>,
}

/// The least `timeout` before `input`, if nothing else can leave a gap there.
fn timeout(input: NodeId, query: &Query) -> Option<Span> {
    let nodes = query.upstream(input).into_iter().map(|id| &query.nodes[id]);
    let silences = nodes.clone().filter_map(|node| node.as_source()?.longest_silence(node.rate));
    silences.min().filter(|_| !nodes.clone().any(|node| node.facts.leaves_gaps))
}

/// Without the length of its windows and the time between them, those are single instants.
pub fn typed(typing: &mut Typing, entries: &[Entry], window: Option<[Span; 2]>) -> Result<Typed> {
    let (mut keying, keys, schema) = keyed::keying(typing)?;
    let (input, bounds) = (typing.inputs[0], &typing.stream.keys);
    let windows = window
        .map_or(Ok(Aggregate::new(Span(1), Span(1))), |window| aggregate::empty_windows(typing, window))?;
    (typing.binder.context, typing.binder.weighs_steps) =
        (Context::Window, !keyed::is_even(input) && window.is_some());
    typing.binder.may_keep_values = true;
    let (aggregate, schema) = keyed::summary(entries, (keys, schema), windows, &mut typing.binder)?;
    let holding = (window.is_some() && aggregate.holds())
        .then(|| Holding { timeout: timeout(typing.ids[0], typing.query) });
    keying.idle = keying.idle.or(holding.and(bounds.idle_if_held));
    let groups = Groups { keying, aggregate, is_instant: window.is_none(), holding };
    if let Some(idle) = bounds.idle.as_ref().filter(|_| holding.is_none() && !groups.remembers()) {
        let message = "`idle` does not apply to windows, which forget a key with its last tuple";
        return Err(Diagnostic::error(&idle.at, message)
            .fix("remove it; or remove `window`, for a row each time that a key falls idle"));
    }
    Ok(Typed::new(groups, schema, window.map_or(input.rate, |[_, every]| Rate::per(every)), Timestamps::Own))
}

impl Groups {
    fn remembers(&self) -> bool {
        self.exprs().into_iter().any(Expr::remembers)
    }
}

impl Operator for Groups {
    fn facts(&self, draft: &Draft) -> Facts {
        let Aggregate { window, every, zone, .. } = self.aggregate;
        let ends = Ends { every, zone, is_unbroken: false };
        let by_keys = draft.rate.times(i128::from(self.keying.groups()).into()).filter(|_| !self.is_instant);
        let by_tuples = self.holding.is_none().then(|| Fraction::new(window.0.into(), every.0.into()).ceil());
        let (when, by) = match self.holding {
            Some(_) => ("at once", self.keying.idle_release()),
            None => ("in one window", Some("the end of a key's last window".into())),
        };
        let release = Release { by, is_optional: self.keying.max_groups.is_some() };
        Facts {
            name: "aggregate",
            marks: Marks::Ignores,
            silence: vec![Shows::Never],
            leaves_gaps: false,
            yields: Yield::Values,
            mean_rate: MeanRate::AtMost(by_tuples, by_keys),
            ends: if self.is_instant { draft.inputs[0].facts.ends.map(Ends::broken) } else { Some(ends) },
            start_up: Span::ZERO,
            warm_ups: self.aggregate.warm_ups(draft.warm_ups(0), !self.is_instant),
            keys: vec![true; self.keying.columns.len()],
            series: self.keying.groups(),
            keyed: Some(self.keying.facts(draft, when, release)),
        }
    }

    fn exprs(&self) -> Vec<&Expr> {
        self.aggregate.exprs()
    }

    fn quality(&self, inputs: &InputQualities) -> Quality {
        self.aggregate.quality(inputs)
    }

    fn contracts(&self, offers: &Offers) -> Vec<Contract> {
        let key = &self.keying.columns;
        let passing = self.is_instant.then(|| offers.passing(0, |column| place(key, column)));
        passing.into_iter().chain(self.remembers().then(|| offers.freeing(key, false))).flatten().collect()
    }

    fn lower(&self, builder: &mut Builder) -> Result<StepId> {
        let mut work = self.clone();
        let from = builder.tracked(builder.first(), work.aggregate.arguments_mut());
        let inputs = vec![Port::windowed(from, self.is_instant || self.aggregate.behind.is_some())];
        let step = Step { inputs, ..builder.summarising(from, work) };
        Ok(builder.finish(step, None))
    }
}
