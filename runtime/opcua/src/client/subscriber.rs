//! One subscription, from its making to its end. A single request for its next message is under way at a time.

use std::convert::Infallible;
use std::fs::File;
use std::time::{Duration, Instant};

use opcua_types::{
    CreateMonitoredItemsRequest, CreateSubscriptionRequest, DataChangeFilter, DataChangeNotification,
    DataChangeTrigger, DateTime, ExtensionObject, MonitoredItemCreateRequest, MonitoredItemCreateResult,
    MonitoringMode, MonitoringParameters, NodeId, NotificationMessage, PublishRequest, PublishResponse,
    ReadValueId, RepublishRequest, StatusChangeNotification, StatusCode, SubscriptionAcknowledgement,
    TimestampsToReturn,
};

use super::changes::{Changes, Tally};
use super::channel::{Channel, Fault, ask};
use super::nodes::{BATCH, Namespaces, unix_time};
use super::relay::tell;
use crate::frames::{Frame, LONGEST, Trouble, put_row};
use crate::{Class, Subscription};

/// How often a server without news gives a sign of life, and how long the subscription outlasts its client; in milliseconds.
const KEEP_ALIVE: f64 = 500.0;
const LIFETIME: f64 = 30_000.0;
/// The least by which a sign of life may be late.
const LEAST_GRACE: Duration = Duration::from_secs(2);
/// How often refused nodes are asked for again. A PLC that has just started may lack them.
const RETRY: Duration = Duration::from_secs(5);
/// The most messages in a row that are asked for again.
const MOST_REPUBLISHED: u32 = 100;

fn millis(nanos: i64) -> f64 {
    nanos as f64 / 1e6
}

/// Sequence numbers go on from their greatest with 1.
fn after(number: u32) -> u32 {
    number.checked_add(1).unwrap_or(1)
}

pub struct Subscriber<'a> {
    subscription: &'static Subscription,
    socket: &'a File,
    changes: Changes,
    tally: Tally,
    id: u32,
    /// The publishing interval that the server has granted, in milliseconds.
    interval: f64,
    /// The nodes that the server has not given, and when they were last asked for.
    refused: Vec<usize>,
    asked_at: Option<Instant>,
    /// The sequence number of the next message, and those that the server is yet to be thanked for.
    expected: Option<u32>,
    unconfirmed: Vec<u32>,
}

impl<'a> Subscriber<'a> {
    pub fn new(subscription: &'static Subscription, socket: &'a File) -> Self {
        Self {
            subscription,
            socket,
            changes: Changes::new(subscription),
            tally: Tally::default(),
            id: 0,
            interval: 0.0,
            refused: (0..subscription.nodes.len()).collect(),
            asked_at: None,
            expected: None,
            unconfirmed: Vec::new(),
        }
    }

    /// Sends the plan what has been counted, and the rows that are complete by `now`.
    fn deliver(&mut self, now: Instant) {
        self.tally
            .drain()
            .for_each(|(kind, count, text)| tell(self.socket, Frame::Trouble(kind, count, &text)));
        let mut rows = Vec::new();
        while let Some((time, values)) = self.changes.merger.pop(now) {
            let whole = rows.len();
            put_row(time, values, &mut rows);
            if rows.len() >= LONGEST {
                tell(self.socket, Frame::Rows(rows.drain(..whole).as_slice()));
            }
        }
        if !rows.is_empty() {
            tell(self.socket, Frame::Rows(&rows));
        }
    }

    /// Sends all that waits.
    pub fn flush(&mut self) {
        self.deliver(Instant::now() + self.changes.hold());
    }

    /// Returns the longest that the server may be silent.
    async fn create(&mut self, channel: &Channel) -> Result<Duration, Fault> {
        let interval = millis(self.subscription.publish_interval);
        let count = |span: f64| (span / interval).ceil() as u32;
        let request = CreateSubscriptionRequest {
            request_header: channel.header(),
            requested_publishing_interval: interval,
            requested_lifetime_count: count(LIFETIME).max(3 * count(KEEP_ALIVE)),
            requested_max_keep_alive_count: count(KEEP_ALIVE),
            publishing_enabled: true,
            ..Default::default()
        };
        let created = ask!(channel, CreateSubscription, request)?;
        let (granted, now) =
            (created.revised_publishing_interval, unix_time(DateTime::now()).unwrap_or_default());
        if (granted - interval).abs() > interval / 100.0 {
            let fix = format!("so that the bounds hold, write publish_interval = \"{granted} ms\"");
            self.tally.add(
                Trouble::Revised,
                format!("the server publishes every {granted} ms, not {interval} ms; {fix}"),
            );
        }
        let there = unix_time(created.response_header.timestamp).unwrap_or(now);
        if self.subscription.link_delay.is_some_and(|delay| (there - now).abs() > delay / 3) {
            let (way, seconds) =
                (if there > now { "ahead of" } else { "behind" }, millis(there - now).abs() / 1e3);
            let fix = "set both by NTP, or write time = \"arrival\"";
            self.tally.add(
                Trouble::Skewed,
                format!("the server's clock is {seconds:.1} s {way} this machine's; {fix}"),
            );
        }
        (self.id, self.interval) = (created.subscription_id, granted);
        self.changes.begin(there);
        let silence = granted * f64::from(created.revised_max_keep_alive_count.max(1)) / 1e3;
        let grace = LEAST_GRACE.max(Duration::from_nanos(self.subscription.link_delay.unwrap_or(0) as u64));
        Ok(Duration::try_from_secs_f64(silence.min(86_400.0)).unwrap_or_default() + grace)
    }

    fn item(&self, node: usize, id: NodeId) -> MonitoredItemCreateRequest {
        let Subscription { columns, sampling_interval, queue_size, .. } = *self.subscription;
        let is_sampled =
            columns.iter().any(|column| column.node == node && column.class == Class::Continuous);
        let every_sample =
            DataChangeFilter { trigger: DataChangeTrigger::StatusValueTimestamp, ..Default::default() };
        MonitoredItemCreateRequest {
            item_to_monitor: ReadValueId::new_value(id),
            monitoring_mode: MonitoringMode::Reporting,
            requested_parameters: MonitoringParameters {
                client_handle: node as u32 + 1,
                sampling_interval: millis(sampling_interval),
                filter: if is_sampled {
                    ExtensionObject::from_message(every_sample)
                } else {
                    ExtensionObject::null()
                },
                queue_size,
                discard_oldest: true,
            },
        }
    }

    fn refuse(&mut self, node: usize, why: &str) {
        self.refused.push(node);
        if self.asked_at.is_none() {
            let (node, column) = (self.subscription.nodes[node], self.changes.name(node));
            let text =
                format!("`{column}` is NULL, since the server does not give {node}: {why}; see `qsc probe`");
            self.tally.add(Trouble::Refused, text);
        }
    }

    fn accept(&mut self, node: usize, granted: &MonitoredItemCreateResult) {
        let (asked, queue) = (millis(self.subscription.sampling_interval), self.subscription.queue_size);
        let (interval, size) = (granted.revised_sampling_interval, granted.revised_queue_size);
        let name = self.changes.name(node);
        // With 0, it reports each change as it happens.
        if interval > 0.0 && (interval - asked).abs() > asked / 100.0 {
            let fix = format!("write rate = \"1 per {interval} ms\", or change the server's limits");
            self.tally.add(
                Trouble::Revised,
                format!("the server samples `{name}` every {interval} ms, not {asked} ms; {fix}"),
            );
        }
        if size != queue {
            let fix = format!("write queue_size = {size}, or change the server's limits");
            self.tally.add(
                Trouble::Revised,
                format!("the server queues {size} changes of `{name}`, not {queue}; {fix}"),
            );
        }
        if f64::from(size) * interval.max(asked) < self.interval * 0.99 {
            let fix = "lower `publish_interval` or `rate`";
            self.tally.add(
                Trouble::Overflow,
                format!("the server's queue of {size} cannot hold each sample of `{name}`; {fix}"),
            );
        }
        self.changes.set_queue_size(node, size);
    }

    /// Asks for the nodes that are not monitored yet.
    async fn monitor(&mut self, channel: &Channel) -> Result<(), Fault> {
        let (namespaces, mut found) = (Namespaces::of(channel).await?, Vec::new());
        for node in std::mem::take(&mut self.refused) {
            match namespaces.find(self.subscription.nodes[node]) {
                Ok(id) => found.push((node, id)),
                Err(why) => self.refuse(node, &why),
            }
        }
        for batch in found.chunks(BATCH) {
            let request = CreateMonitoredItemsRequest {
                request_header: channel.header(),
                subscription_id: self.id,
                timestamps_to_return: TimestampsToReturn::Both,
                items_to_create: Some(batch.iter().map(|(node, id)| self.item(*node, id.clone())).collect()),
            };
            let results = ask!(channel, CreateMonitoredItems, request)?.results;
            let results =
                results.filter(|all| all.len() == batch.len()).ok_or(StatusCode::BadUnknownResponse)?;
            for (&(node, _), result) in batch.iter().zip(&results) {
                match result.status_code.is_bad() {
                    true => self.refuse(node, result.status_code.sub_code().name()),
                    false => self.accept(node, result),
                }
            }
        }
        self.asked_at = Some(Instant::now());
        Ok(())
    }

    /// The next message. Meanwhile the rows go out whose wait is over.
    async fn publish(&mut self, channel: &Channel, patience: Duration) -> Result<PublishResponse, Fault> {
        let thanks =
            |sequence_number| SubscriptionAcknowledgement { subscription_id: self.id, sequence_number };
        let subscription_acknowledgements = Some(self.unconfirmed.drain(..).map(thanks).collect());
        let request = PublishRequest { request_header: channel.header(), subscription_acknowledgements };
        let mut answer = std::pin::pin!(async { ask!(channel, Publish, request, patience) });
        loop {
            self.deliver(Instant::now());
            let Some(due) = self.changes.merger.due() else { return answer.await };
            if let Ok(response) = tokio::time::timeout_at(due.into(), &mut answer).await {
                return response;
            }
        }
    }

    /// Asks for the messages before that with this `number`. Without them, no value is known to hold.
    async fn catch_up(&mut self, channel: &Channel, number: u32) -> Result<(), Fault> {
        while let Some(expected) = self.expected.filter(|&expected| expected != number) {
            let lacking = number.wrapping_sub(expected);
            let request = RepublishRequest {
                request_header: channel.header(),
                subscription_id: self.id,
                retransmit_sequence_number: expected,
            };
            let again =
                if lacking <= MOST_REPUBLISHED { ask!(channel, Republish, request).ok() } else { None };
            let again = again.map(|again| again.notification_message);
            let Some(message) =
                again.filter(|message| message.sequence_number == expected && has_news(message))
            else {
                let text = format!(
                    "the server sent message {number} where {expected} was due, and does not have that"
                );
                self.tally.add(Trouble::Missed, text.clone());
                return Err(text.into());
            };
            self.tally.add(
                Trouble::Republished,
                format!("message {expected} came only when it was asked for again"),
            );
            self.take(message)?;
        }
        Ok(())
    }

    fn take(&mut self, message: NotificationMessage) -> Result<(), Fault> {
        // A sign of life has the number of the next message.
        let (number, has_news) = (message.sequence_number, has_news(&message));
        self.expected = Some(if has_news { after(number) } else { number });
        self.unconfirmed.extend(has_news.then_some(number));
        let mut items = Vec::new();
        for data in message.notification_data.into_iter().flatten() {
            if let Some(change) = data.inner_as::<StatusChangeNotification>() {
                return Err(format!("the server has ended the subscription with {}", change.status).into());
            }
            items
                .extend(data.into_inner_as::<DataChangeNotification>().and_then(|data| data.monitored_items));
        }
        self.changes.take(
            items.into_iter().flatten().collect(),
            unix_time(message.publish_time),
            &mut self.tally,
        );
        Ok(())
    }

    /// Goes on until something breaks.
    pub async fn follow(&mut self, channel: &Channel) -> Result<Infallible, Fault> {
        let patience = self.create(channel).await?;
        self.monitor(channel).await?;
        tell(self.socket, Frame::Up);
        loop {
            let message = self.publish(channel, patience).await?.notification_message;
            self.catch_up(channel, message.sequence_number).await?;
            self.take(message)?;
            if !self.refused.is_empty() && self.asked_at.is_some_and(|then| then.elapsed() > RETRY) {
                self.deliver(Instant::now());
                self.monitor(channel).await?;
            }
        }
    }
}

fn has_news(message: &NotificationMessage) -> bool {
    message.notification_data.as_ref().is_some_and(|data| !data.is_empty())
}
