//! Random state machines, and the rows that they give.

use super::formula::{Formula, Generator};
use super::meaning::Truth;
use super::trace::{PERIOD, Trace};
use crate::table::{Row, SECOND, Value};

struct Transition {
    /// `None` is any state but `to`.
    from: Option<usize>,
    to: usize,
    when: Option<Formula>,
    /// In seconds.
    after: i64,
}

pub struct Machine(Vec<Transition>);

impl Machine {
    /// It follows a formula.
    pub fn toggling(generator: &mut Generator) -> Self {
        let formula = generator.formula(2);
        let ways = [(0, formula.clone()), (1, Formula::Not(formula.into()))];
        Self(
            ways.map(|(from, when)| Transition {
                from: Some(from),
                to: 1 - from,
                when: Some(when),
                after: 0,
            })
            .into(),
        )
    }

    /// An abort, and a ring of three states. Unless it `is_temporal`, a transition can follow another at once.
    pub fn cycling(generator: &mut Generator, is_temporal: bool) -> Self {
        let transition = |(from, to): (Option<usize>, usize)| {
            let when = match generator.rng.u32(..4) {
                0 if from.is_some() => None,
                0 | 1 => Some(generator.edge()),
                _ => Some(generator.formula(is_temporal.into())),
            };
            let waits = is_temporal || when.is_none() || generator.rng.bool();
            Transition { from, to, when, after: if waits { generator.seconds() } else { 0 } }
        };
        Self([(None, 0), (Some(0), 1), (Some(1), 2), (Some(2), 0), (Some(2), 2)].map(transition).into())
    }

    pub fn toml(&self) -> String {
        let transition = |Transition { from, to, when, after }: &Transition| {
            let from = from.map_or("*".into(), |from| format!("s{from}"));
            let when = when.as_ref().map_or(String::new(), |when| format!(", when = \"{when}\""));
            format!("  {{ from = '{from}', to = 's{to}', after = '{after} s'{when} }},\n")
        };
        let transitions: String = self.0.iter().map(transition).collect();
        format!(
            "machine.initial = 's0'\nmachine.transitions = [\n{transitions}]\n\
             machine.select = {{ age = 'elapsed()', rounds = \"entries('s0')\" }}\n"
        )
    }

    pub fn rows(&self, trace: &Trace) -> Vec<Row> {
        let truths = |transition: &Transition| -> Vec<bool> {
            let Some(when) = &transition.when else { return vec![true; trace.instants.len()] };
            trace.values(when).iter().map(|value| value.and_then(Truth::holds) == Some(true)).collect()
        };
        let truths = Vec::from_iter(self.0.iter().map(truths));
        let (mut rows, mut state, mut entered, mut rounds, mut poll) = (Vec::new(), 0, 0, 1, None);
        for (now, instant) in trace.seen() {
            if !instant.row.is_tuple() {
                rows.extend(instant.is_given.then(|| instant.row.clone()));
                continue;
            }
            let (time, age) = (instant.time, instant.time - entered);
            let leaves = |(way, _): &(&Transition, _)| way.from.map_or(state != way.to, |from| from == state);
            let ways = Vec::from_iter(self.0.iter().zip(&truths).filter(leaves));
            let is_new = |(way, truth): &(&Transition, &Vec<bool>)| {
                age == way.after * SECOND || truth[now] && !truth[now - 1]
            };
            let looks = instant.is_given || poll == Some(time) || ways.iter().any(is_new);
            let taken = ways.iter().find(|(way, truth)| looks && truth[now] && age >= way.after * SECOND);
            if let Some((way, _)) = taken {
                (state, entered, poll) = (way.to, time, (!instant.is_given).then_some(time + PERIOD));
                rounds += i64::from(state == 0);
            } else if !instant.is_given {
                continue;
            }
            poll = poll.filter(|_| !instant.is_given);
            let age = Value::Float((time - entered) as f64 / SECOND as f64);
            let status = [Value::Text(format!("s{state}")), age, Value::Integer(rounds)];
            rows.push(Row::tuple(time, [instant.row.cells.as_deref().unwrap(), &status].concat()));
        }
        rows
    }
}
