//! What one device can carry: one scan, or as many polls as it has time for.

use std::collections::BTreeMap;

use super::source::IioSource;
use crate::connectors::prelude::*;
use crate::plan::DataRate;
use crate::units::significant;

type Reader<'a> = (NodeId, &'a Node, &'a IioSource);

fn share(&(_, node, source): &Reader) -> f64 {
    node.rate.hertz() * source.reading().seconds()
}

fn refusal(readers: &[Reader]) -> Option<(NodeId, Refusal)> {
    let total: f64 = readers.iter().map(share).sum();
    let worst @ &(id, node, source) =
        readers.iter().max_by(|one, other| share(one).total_cmp(&share(other)))?;
    let at = node.as_source()?.rate.as_ref().map_or(&node.at, |rate| &rate.at);
    let mut error =
        error!(at, "`{}` is read at {}, which {} cannot carry", node.name, node.rate, source.device.value);
    for reader @ (_, node, source) in readers.iter().take(8) {
        let (time, percent) = (source.reading(), significant(100.0 * share(reader), 3));
        error =
            error.note(format!("`{}` takes {time} for a row, which is {percent} % of its time", node.name));
    }
    let diagnostic = error.note("that is `convert` for each column; `qsc probe iio` measures it");
    let most = (1.0 - total + share(worst)) / source.reading().seconds();
    (total > 1.0 + 1e-9)
        .then(|| (id, Refusal { diagnostic, figures: (node.rate.hertz(), (most > 0.0).then_some(most)) }))
}

pub fn check(query: &mut Query, _: DataRate) -> Result<()> {
    let mut devices = BTreeMap::<&str, Vec<Reader>>::new();
    for (id, node) in query.used() {
        let Some(source) = node.connector().and_then(|connector| connector.get::<IioSource>()) else {
            continue;
        };
        let readers = devices.entry(&source.device.value).or_default();
        if let Some((_, other, _)) =
            readers.first().filter(|(.., first)| first.is_scanned || source.is_scanned)
        {
            return Err(error!(
                &source.device.at,
                "`{}` reads this device too, and a scan needs it alone", other.name
            )
            .fix("give one source all the columns; several streams can read it"));
        }
        readers.push((id, node, source));
    }
    let refusals: Vec<_> = devices.values().filter_map(|readers| refusal(readers)).collect();
    query.refusals.extend(refusals);
    Ok(())
}
