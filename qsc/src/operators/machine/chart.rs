//! The states and the transitions of a machine, as the plan declares them.

use crate::operators::prelude::*;

const ANY: &str = "*";
const MOST_STATES: usize = 256;
const MOST_TRANSITIONS: usize = 1024;

#[derive(Clone, Debug)]
pub struct Chart {
    /// The initial one first.
    pub states: Vec<Name>,
    pub transitions: Vec<Transition>,
}

#[derive(Clone, Debug)]
pub struct Transition {
    /// `None` is any state but `to`.
    pub from: Option<Vec<usize>>,
    pub to: usize,
    pub when: Option<Sql>,
    pub after: Span,
    pub at: Place,
}

impl Transition {
    pub fn leaves(&self, state: usize) -> bool {
        self.from.as_ref().map_or(state != self.to, |from| from.contains(&state))
    }
}

fn state(value: &Value) -> Result<Name> {
    let name = value.reference()?;
    if name.value.is_empty()
        || name.value == ANY
        || name.value.len() > 64
        || name.value.contains(['\0', '\''])
    {
        return Err(value
            .expected("the name of one state")
            .fix("write up to 64 bytes without a ', such as \"idle\""));
    }
    Ok(name)
}

impl Chart {
    pub fn parse(table: &Table) -> Result<Self> {
        let example = "[{ from = \"idle\", to = \"run\", when = \"start\" }]";
        let list = table.require("transitions", example)?;
        let tables = list.list("tables", Value::item_table)?;
        let (initial, declared) = (
            state(table.require("initial", "\"idle\"")?)?,
            table.optional("states", |value| value.list("names", state))?,
        );
        let target = |transition: &Table| {
            transition.only(&["from", "to", "when", "after"])?;
            state(transition.require("to", "\"run\"")?)
        };
        if tables.len() > MOST_TRANSITIONS {
            return Err(list
                .expected(&format!("at most {MOST_TRANSITIONS} transitions"))
                .fix("split it into several machines"));
        }
        let targets = tables.iter().map(target).collect::<Result<Vec<_>>>()?;
        let mut chart = Self { states: Vec::new(), transitions: Vec::new() };
        let known = declared.as_ref().unwrap_or(&targets);
        let first =
            known.iter().find(|name| name.value == initial.value).or(declared.is_none().then_some(&initial));
        for name in first.into_iter().chain(known) {
            if chart.states.len() == MOST_STATES && chart.find(name).is_err() {
                return Err(error!(&name.at, "a machine has at most {MOST_STATES} states")
                    .fix("split it into several"));
            }
            chart.states.extend(chart.find(name).is_err().then(|| name.clone()));
        }
        chart.find(&initial)?;
        let is_named = |table: &Table| {
            let from =
                table.get("from").into_iter().flat_map(|from| from.items().unwrap_or(vec![from.clone()]));
            from.chain(table.get("to").cloned()).any(|name| name.as_text() == Some(&initial.value))
        };
        let has_names =
            tables.iter().any(|table| table.get("from").is_some_and(|from| from.as_text() != Some(ANY)));
        if declared.is_none() && has_names && !tables.iter().any(is_named) {
            let sources =
                tables.iter().filter_map(|table| table.get("from")?.as_text()).filter(|&name| name != ANY);
            let mut names: Vec<&str> =
                sources.chain(chart.states[1..].iter().map(|name| &name.value[..])).collect();
            names.sort_unstable();
            names.dedup();
            let error = error!(&initial.at, "no transition names the state `{}`", initial.value);
            return Err(error.suggest(&initial.value, "the states", names));
        }
        for (table, to) in tables.iter().zip(&targets) {
            let transition = chart.transition(table, to, declared.is_some())?;
            chart.transitions.push(transition);
        }
        Ok(chart)
    }

    fn find(&self, name: &Name) -> Result<usize> {
        let names = || self.states.iter().map(|state| &state.value[..]);
        let unknown = || {
            error!(&name.at, "there is no state `{}`", name.value).suggest(&name.value, "the states", names())
        };
        names().position(|state| state == name.value).ok_or_else(unknown)
    }

    fn transition(&self, table: &Table, to: &Name, are_declared: bool) -> Result<Transition> {
        let find = |value: &Value| {
            let why = "a state is `initial`, or the `to` of a transition";
            self.find(&state(value)?).map_err(|error| if are_declared { error } else { error.note(why) })
        };
        let from = match table.require("from", "\"idle\"")? {
            from if from.as_text() == Some(ANY) => None,
            from if from.as_text().is_some() => Some(vec![find(from)?]),
            from if from.items().is_some_and(|items| !items.is_empty()) => Some(from.list("states", find)?),
            from => {
                return Err(from
                    .expected("a state, a list of states or \"*\"")
                    .fix("write one such as \"idle\""));
            }
        };
        let (when, after) = (table.optional("when", Value::sql_or_constant)?, table.span_or_zero("after")?);
        Ok(Transition { from, to: self.find(to)?, when, after, at: table.at.clone() })
    }

    /// Whether an earlier transition is always taken in place of the one at `place`, in `state`.
    fn is_hidden(&self, place: usize, state: usize) -> bool {
        let hides = |other: &Transition| {
            other.leaves(state) && other.when.is_none() && other.after <= self.transitions[place].after
        };
        self.transitions[..place].iter().any(hides)
    }

    /// Whether the machine can enter each state, as far as that follows without knowing its conditions.
    pub fn reachable(&self) -> Vec<bool> {
        let (mut found, mut open) = (vec![false; self.states.len()], vec![0]);
        found[0] = true;
        while let Some(state) = open.pop() {
            let ways = self
                .transitions
                .iter()
                .enumerate()
                .filter(|&(place, way)| way.leaves(state) && !self.is_hidden(place, state));
            open.extend(ways.map(|(_, way)| way.to).filter(|&to| !std::mem::replace(&mut found[to], true)));
        }
        found
    }

    /// Of the states that cannot be reached, and the transitions that are never taken.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let unreached = self.states.iter().zip(self.reachable()).filter(|(_, is_reached)| !is_reached).map(
            |(name, _)| {
                let message =
                    format!("the state `{}` cannot be reached from `{}`", name.value, self.states[0].value);
                Diagnostic::warning(&name.at, message)
                    .fix("add a transition that leads there, or remove the state")
            },
        );
        let is_idle = |&(place, way): &(usize, &Transition)| {
            (0..self.states.len())
                .filter(|&state| way.leaves(state))
                .all(|state| self.is_hidden(place, state))
        };
        let hidden = self.transitions.iter().enumerate().filter(is_idle).map(|(_, way)| {
            Diagnostic::warning(
                &way.at,
                "this transition is never taken, since an earlier one without `when` always is",
            )
            .fix("move it up, or give that one a `when` or a longer `after`")
        });
        hidden.chain(unreached).collect()
    }
}
