//! What the report says of a table.

use std::sync::atomic::Ordering::Relaxed;

use crate::console::Count;
use crate::link::LinkStats;
use crate::stats::{SinkStats, Status};

/// Why the server takes no rows.
pub fn cause(link: &LinkStats) -> String {
    link.last_error.get().filter(|_| !link.is_connected.load(Relaxed)).unwrap_or("it does not answer".into())
}

pub fn describe(name: &str, stats: &SinkStats, link: &LinkStats, status: &mut Status) {
    let (place, spooled, refused) = (&link.name, link.spooled.load(Relaxed), link.refused.count());
    status.counts.extend([("refused", refused), ("outages", link.outages.count())]);
    status.counts.extend([("inherited", link.inherited.count()), ("spooled", spooled)]);
    status.is_connected = Some(link.is_connected.load(Relaxed));
    status.lost += refused;
    if let count @ 1.. = stats.lost.count() {
        status.losses.push(format!(
            "{place}: {} lost while the server was down or slow; to outlast that, raise `spool.max_size` or \
             `queue` of the sink `{name}`",
            Count(count, "row")
        ));
    }
    status.losses.extend(link.unsent_rows(name, link.unsent_reason.get()));
    if let Some(why) = link.first_error.get() {
        status.losses.push(format!(
            "{place}: {} of the sink `{name}` lost, which the server has refused; to keep such rows, change the \
             table. Of the first it said: {why}",
            Count(refused, "row")
        ));
    }
    if spooled > 0 && link.has_given_up.load(Relaxed) {
        let (rows, file) = (Count(spooled, "row"), link.spool.get().unwrap_or_default());
        status.losses.push(format!(
            "{place}: {file} keeps {rows} of the sink `{name}` for the next live run. The server has not taken \
             them, since {}",
            cause(link)
        ));
    } else if !link.has_connected.load(Relaxed) {
        status
            .warnings
            .extend(link.last_error.get().map(|why| format!("{place}: it was never reached: {why}")));
    }
}
