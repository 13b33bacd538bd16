//! Makes rows of the changes of several nodes.
//!
//! A server stamps the nodes of one cycle a little apart, and may send them in different messages. So changes
//! within half a period share a row, which has the time of the latest. Where nodes are not sampled together,
//! that grows to a whole period, so that there are no more rows than the rate allows. Two changes of one node never
//! share a row.

use std::collections::VecDeque;
use std::time::Instant;

use crate::{Class, Subscription, Value};

pub struct Change {
    /// Unix time, in nanoseconds.
    pub time: i64,
    /// Each with the number of its column.
    pub values: Vec<(usize, Value)>,
    /// Until when it waits for other nodes.
    pub due: Instant,
}

pub struct Merger {
    subscription: &'static Subscription,
    /// For each node, in the order in which they came.
    waiting: Vec<VecDeque<Change>>,
    row: Vec<Value>,
    /// When the next row would begin at the source's rate.
    next: i64,
}

impl Merger {
    pub fn new(subscription: &'static Subscription) -> Self {
        let waiting = subscription.nodes.iter().map(|_| VecDeque::new()).collect();
        Self { subscription, waiting, row: vec![Value::Null; subscription.columns.len()], next: i64::MIN }
    }

    pub fn push(&mut self, node: usize, change: Change) {
        self.waiting[node].push_back(change);
    }

    fn firsts(&self) -> impl Iterator<Item = &Change> {
        self.waiting.iter().filter_map(VecDeque::front)
    }

    /// When a change has waited long enough, if any waits.
    pub fn due(&self) -> Option<Instant> {
        self.firsts().map(|change| change.due).min()
    }

    /// The next row and its time, if no node can add to it, or a change is due by `now`.
    pub fn pop(&mut self, now: Instant) -> Option<(i64, &[Value])> {
        if self.due()? > now && self.waiting.iter().any(VecDeque::is_empty) {
            return None;
        }
        let (period, first) =
            (self.subscription.sampling_interval, self.firsts().map(|change| change.time).min()?);
        self.next = self.next.clamp(first, first + period / 2) + period;
        let seconds = self.waiting.iter().filter_map(|changes| Some(changes.get(1)?.time));
        let end = seconds.fold(self.next - period / 2, i64::min);
        for (value, column) in self.row.iter_mut().zip(self.subscription.columns) {
            if column.class == Class::Event {
                *value = Value::Null;
            }
        }
        let mut time = first;
        for changes in &mut self.waiting {
            if changes.front().is_some_and(|change| change.time < end || change.time == first)
                && let Some(change) = changes.pop_front()
            {
                time = time.max(change.time);
                change.values.into_iter().for_each(|(column, value)| self.row[column] = value);
            }
        }
        Some((time, &self.row))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{Column, Type};

    const PERIOD: i64 = 100;

    /// A node for each class, whose values are its own timestamps.
    fn merger(classes: &[Class]) -> Merger {
        let column = |(node, &class)| Column { name: "", node, element: None, ty: Type::I64, class };
        Merger::new(Box::leak(Box::new(Subscription {
            nodes: vec![""; classes.len()].leak(),
            columns: classes.iter().enumerate().map(column).collect::<Vec<_>>().leak(),
            sampling_interval: PERIOD,
            publish_interval: PERIOD,
            queue_size: 2,
            hold: 0,
            link_delay: None,
            keeps_uncertain: false,
        })))
    }

    fn push(merger: &mut Merger, due: Instant, changes: &[(usize, i64)]) {
        for &(node, time) in changes {
            merger.push(node, Change { time, values: vec![(node, Value::Integer(time.into()))], due });
        }
    }

    /// NULL is -1.
    fn rows(merger: &mut Merger, now: Instant) -> Vec<(i64, Vec<i64>)> {
        let plain = |value: &Value| if let Value::Integer(whole) = value { *whole as i64 } else { -1 };
        std::iter::from_fn(|| merger.pop(now).map(|(time, row)| (time, row.iter().map(plain).collect())))
            .collect()
    }

    #[test]
    fn a_cycle_is_one_row_in_which_steps_hold_and_events_do_not() {
        let (mut merger, now) = (merger(&[Class::Step, Class::Step, Class::Event]), Instant::now());
        push(&mut merger, now, &[(0, 3), (0, 199), (1, 1), (1, 100), (2, 2), (2, 204)]);
        assert_eq!(
            rows(&mut merger, now),
            [(3, vec![3, 1, 2]), (100, vec![3, 100, -1]), (204, vec![199, 100, 204])]
        );
    }

    #[test]
    fn a_row_waits_only_for_nodes_that_may_still_add_to_it() {
        let (mut merger, now) = (merger(&[Class::Step; 2]), Instant::now());
        let due = now + Duration::from_secs(1);
        push(&mut merger, due, &[(0, 5), (0, 105)]);
        assert_eq!(rows(&mut merger, now), []);
        push(&mut merger, due, &[(1, 4)]);
        assert_eq!((rows(&mut merger, now), merger.due()), (vec![(5, vec![5, 4])], Some(due)));
        assert_eq!((rows(&mut merger, due), merger.due()), (vec![(105, vec![105, 4])], None));
    }

    #[test]
    fn every_change_is_in_a_row_less_than_a_period_later_and_sampled_nodes_keep_the_rate() {
        for seed in 0..400 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (nodes, is_sampled) = (random.usize(1..6), seed % 2 == 0);
            let (mut merger, now) = (merger(&vec![Class::Event; nodes]), Instant::now());
            let mut given = Vec::new();
            for node in 0..nodes {
                let (mut time, most) = (random.i64(0..PERIOD), random.i64(1..4));
                while time < 200 * PERIOD {
                    given.push((node, time));
                    time +=
                        if is_sampled { PERIOD * random.i64(1..=most) } else { random.i64(0..2 * PERIOD) };
                }
            }
            push(&mut merger, now, &given);
            let (rows, mut found) = (rows(&mut merger, now), Vec::new());
            assert!(rows.is_sorted_by_key(|row| row.0) && (!is_sampled || rows.len() <= 201), "seed {seed}");
            for (time, row) in rows {
                assert_eq!(row.iter().max(), Some(&time), "seed {seed}");
                found.extend(
                    row.iter().copied().enumerate().filter(|&(_, own)| own > time - PERIOD && own >= 0),
                );
            }
            found.sort_by_key(|&(node, _)| node);
            assert_eq!(found, given, "seed {seed}");
        }
    }
}
