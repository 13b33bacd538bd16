//! The intervals and the queues of a subscription, and what admission has to allow for them.
//!
//! A change waits a period for its sample, an interval for its message, and in the client for the other nodes of its
//! row. `link_delay` has the period, and of the rest a third each for the message, the other nodes and the network.

use crate::connectors::prelude::*;
use crate::plan::columns::is_on_arrival;

pub const KEYS: &[&str] =
    &["publish_interval", "queue_size", "time", "link_delay", "burst", "max_gap", "offset"];

const PUBLISH_INTERVAL: Span = Span::millis(100);
/// What `link_delay` has by default, above the least.
const SPARE: Span = Span::millis(600);
const LONGEST_QUEUE: u64 = 1_000_000;
const LONGEST_INTERVAL: Span = Span::millis(86_400_000);

#[derive(Debug)]
pub struct Timing {
    period: Span,
    publish_interval: Span,
    queue_size: u64,
    /// `None` if it stamps on arrival.
    pub link_delay: Option<Span>,
}

impl Timing {
    pub fn parse(table: &Table) -> Result<Self> {
        let is_on_arrival = is_on_arrival(table);
        if let Some(time) = table.get("time").filter(|_| !is_on_arrival) {
            return Err(error!(&time.key_at, "the values of an OPC UA server have timestamps of their own")
                .fix("remove it")
                .note("where the server's clock is wrong, time = \"arrival\" takes this machine's"));
        } else if is_on_arrival {
            table.refuse(&["link_delay"], "a source that stamps on arrival")?;
        }
        let rate = table.require("rate", "\"10 Hz\", at which the server samples")?;
        let (period, at) = (rate.rate()?.period(), &rate.at);
        let within_a_day = |value: &Value, span: Span| match span <= LONGEST_INTERVAL {
            true => Ok(span),
            false => {
                Err(error!(&value.at, "this makes the server wait for more than a day").fix("shorten that"))
            }
        };
        within_a_day(rate, period)?;
        let interval =
            table.optional("publish_interval", |value| within_a_day(value, value.positive_span()?))?;
        let publish_interval = interval.unwrap_or(PUBLISH_INTERVAL);
        let least = period + publish_interval * 3;
        let given = table.located("link_delay", |value| within_a_day(value, value.positive_span()?))?;
        if let Some(At { at, .. }) = given.as_ref().filter(|given| given.value < least) {
            return Err(error!(at, "a change may take {least} to be sampled, published and made a row")
                .fix(format!("write link_delay = \"{}\"", least.round_up(3)))
                .note("that is a period of `rate`, and three times `publish_interval`"));
        }
        let link_delay = (!is_on_arrival).then(|| given.map_or(least + SPARE, |given| given.value));
        // A time has a sample at each end.
        let samples = |span: Span| (span.0 as u64).div_ceil(period.0.max(1) as u64) + 1;
        let usual = samples(link_delay.unwrap_or(publish_interval * 4));
        let (needed, given) =
            (samples(publish_interval), table.located("queue_size", |value| value.count(1..=LONGEST_QUEUE))?);
        // A node that is sampled no more often than it is published can do with its latest value alone.
        let needed = if period >= publish_interval { 1 } else { needed };
        if needed > LONGEST_QUEUE {
            return Err(error!(at, "the server would have to queue more than a million changes of a node")
                .fix("lower `rate` or `publish_interval`"));
        } else if let Some(At { at, .. }) = given.as_ref().filter(|given| given.value < needed) {
            return Err(error!(
                at,
                "a node can change {needed} times in a `publish_interval` of {publish_interval}"
            )
            .fix(format!("write queue_size = {needed}")));
        }
        let queue_size = given.map_or(usual.min(LONGEST_QUEUE), |given| given.value);
        Ok(Self { period, publish_interval, queue_size, link_delay })
    }

    /// On arrival, the rows of whole queues have one timestamp.
    pub fn burst(&self) -> Option<u64> {
        self.link_delay.is_none().then_some(self.queue_size + DEFAULT_BURST)
    }

    /// Those of the runtime's `Subscription`.
    pub fn fields(&self) -> TokenStream {
        let hold = self.link_delay.map_or(0, |delay| (delay.0 - self.period.0) / 3);
        let [sampling, publishing, hold] = [self.period.0.max(1), self.publish_interval.0, hold].map(number);
        let (queue_size, link_delay) =
            (number(self.queue_size), optional(self.link_delay.map(|delay| number(delay.0))));
        quote! {
            sampling_interval: #sampling,
            publish_interval: #publishing,
            queue_size: #queue_size,
            hold: #hold,
            link_delay: #link_delay
        }
    }
}
