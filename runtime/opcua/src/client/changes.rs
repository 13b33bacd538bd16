//! What the notifications of a subscription mean for the columns: their values, their times, and what is amiss.

use std::time::{Duration, Instant};

use opcua_types::{DataValue, MonitoredItemNotification, StatusCode, Variant};

use super::nodes::{pick, unix_time};
use crate::frames::Trouble;
use crate::rows::{Change, Merger};
use crate::{Class, Column, Subscription, Value};

/// The troubles that the plan has not been told of: of each kind how many, and the latest.
#[derive(Default)]
pub struct Tally(Vec<(Trouble, u64, String)>);

impl Tally {
    pub fn add(&mut self, kind: Trouble, text: String) {
        // The few of these kinds each call for another change to the plan.
        let stands_alone = matches!(kind, Trouble::Revised | Trouble::Refused) && self.0.len() < 8;
        match self.0.iter_mut().rfind(|(other, ..)| *other == kind && !stands_alone) {
            Some((_, count, latest)) => (*count, *latest) = (*count + 1, text),
            None => self.0.push((kind, 1, text)),
        }
    }

    pub fn drain(&mut self) -> impl Iterator<Item = (Trouble, u64, String)> {
        self.0.drain(..)
    }
}

#[derive(Default)]
struct Node {
    columns: Vec<(usize, &'static Column)>,
    /// As the server has granted it.
    queue_size: u32,
    /// The time and the status of its latest change.
    latest: Option<(i64, StatusCode)>,
}

pub struct Changes {
    subscription: &'static Subscription,
    nodes: Vec<Node>,
    pub merger: Merger,
    /// By the server's clock: when it last emptied its queues, and the time of the first row.
    published: i64,
    start: Option<i64>,
}

fn timestamp(value: &DataValue) -> Option<i64> {
    value.source_timestamp.and_then(unix_time).or(value.server_timestamp.and_then(unix_time))
}

fn convert(column: &Column, variant: &Variant) -> Result<Value, String> {
    pick(variant, column.element)?.into_type(column.ty).map_err(|value| match value {
        Value::Text(text) => format!("its node has {} bytes of text; change the column's `type`", text.len()),
        Value::Integer(whole) => format!("its node has {whole}; change the column's `type`"),
        Value::Float(float) => format!("its node has {float:?}; change the column's `type`"),
        Value::Bool(_) | Value::Null => "its node is a flag; change the column's `type`".into(),
    })
}

impl Changes {
    pub fn new(subscription: &'static Subscription) -> Self {
        let mut nodes: Vec<Node> = subscription.nodes.iter().map(|_| Node::default()).collect();
        subscription.columns.iter().enumerate().for_each(|each| nodes[each.1.node].columns.push(each));
        Self { subscription, nodes, merger: Merger::new(subscription), published: 0, start: None }
    }

    /// The subscription was made at this `time` of the server's clock.
    pub fn begin(&mut self, time: i64) {
        self.published = time;
    }

    pub fn set_queue_size(&mut self, node: usize, size: u32) {
        self.nodes[node].queue_size = size;
    }

    /// That of the first column of a node.
    pub fn name(&self, node: usize) -> &'static str {
        self.nodes[node].columns.first().map_or("", |(_, column)| column.name)
    }

    pub fn hold(&self) -> Duration {
        Duration::from_nanos(self.subscription.hold as u64)
    }

    /// When a value came to hold, in a message that was sent at `now`.
    fn time(&self, node: usize, value: &DataValue, now: i64) -> i64 {
        let (own, status) = (timestamp(value).unwrap_or(now), value.status());
        match self.nodes[node].latest {
            // A first value may have held for days.
            None => own.max(self.published),
            // A value that turns bad, or good again, may keep the timestamp that it had.
            Some((before, was)) if own <= before && was.sub_code() != status.sub_code() => {
                value.server_timestamp.and_then(unix_time).filter(|&time| time > before).unwrap_or(now)
            }
            Some(_) => own,
        }
    }

    /// The value of each of these `columns`.
    fn values(
        &self,
        columns: &[(usize, &Column)],
        value: &DataValue,
        tally: &mut Tally,
    ) -> Vec<(usize, Value)> {
        let status = value.status();
        let is_doubted = status.is_uncertain() && !self.subscription.keeps_uncertain;
        let mut of = |column: &Column| {
            let (kind, why) = match convert(column, value.value.as_ref().unwrap_or(&Variant::Empty)) {
                _ if is_doubted => {
                    let name = status.sub_code().name();
                    (
                        Trouble::Uncertain,
                        format!("its status is {name}; to keep such values, write uncertain = \"keep\""),
                    )
                }
                _ if !status.is_good() && !status.is_uncertain() => {
                    (Trouble::Bad, format!("its status is {}", status.sub_code().name()))
                }
                Ok(value) => return value,
                Err(why) => (Trouble::Unfit, why),
            };
            tally.add(kind, format!("`{}` is NULL, since {why}", column.name));
            Value::Null
        };
        columns.iter().map(|&(index, column)| (index, of(column))).collect()
    }

    /// Takes the `changes` of one node that a message has, which was sent at `now`.
    fn take_node(&mut self, node: usize, changes: &[DataValue], now: i64, tally: &mut Tally) {
        let (due, Node { columns, queue_size, .. }) = (Instant::now() + self.hold(), &self.nodes[node]);
        let (size, all) = (*queue_size as usize, columns.clone());
        let held: Vec<_> = all.iter().copied().filter(|(_, column)| column.class != Class::Event).collect();
        // Not every server marks an overflow. A queue that is longer than its samples need is full only then.
        let needed = (self.subscription.publish_interval / self.subscription.sampling_interval) as usize + 1;
        let is_full = size > needed && changes.len() == size;
        for (place, value) in changes.iter().enumerate() {
            let time = self.time(node, value, now).max(self.start.unwrap_or(0));
            let latest = self.nodes[node].latest.replace((time, value.status()));
            if value.status().overflow() || is_full && place == 0 {
                let (name, fix) = (self.name(node), "raise `queue_size`, or lower `publish_interval`");
                tally.add(
                    Trouble::Overflow,
                    format!("changes of `{name}` have overrun the server's queue of {size}; {fix}"),
                );
                // Since the message before, its value is not known.
                let since = latest.map(|(before, _)| before.max(self.published));
                if let Some(time) = since.filter(|&since| since < time && !held.is_empty()) {
                    let values = held.iter().map(|&(index, _)| (index, Value::Null)).collect();
                    self.merger.push(node, Change { time, values, due });
                }
            }
            // What a node has at first is no event.
            let values = self.values(if latest.is_some() { &all } else { &held }, value, tally);
            if !values.is_empty() {
                self.merger.push(node, Change { time, values, due });
            }
        }
    }

    /// Takes the `items` of a message, which has the time at which it was `sent`.
    pub fn take(&mut self, items: Vec<MonitoredItemNotification>, sent: Option<i64>, tally: &mut Tally) {
        let now = sent.or(unix_time(opcua_types::DateTime::now())).unwrap_or_default();
        let mut by_node = vec![Vec::new(); self.nodes.len()];
        for MonitoredItemNotification { client_handle, value } in items {
            if let Some(changes) = by_node.get_mut(client_handle.wrapping_sub(1) as usize) {
                changes.push(value);
            }
        }
        // The first row has the first value of every node.
        let is_first = self.nodes.iter().all(|node| node.latest.is_none());
        let firsts = by_node.iter().filter(|_| is_first).filter_map(|changes| timestamp(changes.first()?));
        self.start = firsts.max().map(|latest| latest.min(now).max(self.published));
        for (node, changes) in by_node.iter().enumerate().filter(|(_, changes)| !changes.is_empty()) {
            self.take_node(node, changes, now, tally);
        }
        self.published = now;
    }
}
