//! The columns that tell a stream's rows of one instant apart. In line protocol they are its tags.

use crate::expr::{Expr, Kind};
use crate::query::{Job, Node, Op, Query, Select};

/// For a stream whose series the plan does not bound, and the most that are worth a table.
const SERIES: std::ops::RangeInclusive<u64> = 256..=1 << 18;

/// Whether `expr` is a key as it is, or of another type.
fn is_key(expr: &Expr, entries: &[Expr], keys: &[bool]) -> bool {
    match &expr.kind {
        &Kind::Column(column) => keys.get(column) == Some(&true),
        &Kind::Entry(entry) => is_key(&entries[entry], entries, keys),
        Kind::Cast(inner) => is_key(inner, entries, keys),
        Kind::Spectral(name, ..) => *name == "frequency",
        _ => false,
    }
}

fn selected(select: &Select, keys: &[bool]) -> Vec<bool> {
    select.columns.iter().map(|&entry| is_key(&select.entries[entry], &select.entries, keys)).collect()
}

/// For each column of `node`, whether it is a key. `inputs` has the same of each input.
fn keys(node: &Node, inputs: &[&[bool]]) -> Vec<bool> {
    let leading = |count: usize| (0..node.schema.0.len()).map(|column| column < count).collect();
    match &node.op {
        Op::Scan(_) | Op::Source(..) | Op::Aggregate(_) | Op::Cycles(_) | Op::Alarm(_) => leading(0),
        Op::Where(_) | Op::Capture(_) | Op::Resample { .. } | Op::Sample { .. } | Op::Sink(..) => {
            inputs[0].into()
        }
        Op::Select(select) => selected(select, inputs[0]),
        Op::Spectrum(own) => own.entries.iter().map(|entry| is_key(entry, &own.entries, &[])).collect(),
        Op::Groups(own) => leading(own.keying.columns.len()),
        Op::PerKey(own) => {
            let keys = inputs[0]
                .iter()
                .enumerate()
                .map(|(column, &is_key)| is_key || own.keying.columns.contains(&column));
            match &own.job {
                Job::Where(_) => keys.collect(),
                Job::Select(select) => selected(select, &keys.collect::<Vec<_>>()),
                Job::Alarm(_) | Job::Totals(_) => leading(own.keying.columns.len()),
            }
        }
        Op::Rules(_) => [inputs[0], &[true]].concat(),
        Op::Join(_) => inputs.concat(),
        Op::Union(own) => {
            let each: Vec<_> =
                own.conversions.iter().zip(inputs).map(|(own, keys)| selected(own, keys)).collect();
            (0..node.schema.0.len())
                .map(|column| each.iter().any(|keys| keys.get(column) == Some(&true)))
                .collect()
        }
        Op::Match(own) => {
            let is_shared = |place: usize| {
                own.windows
                    .iter()
                    .zip(inputs)
                    .any(|(own, keys)| own.key.get(place).is_some_and(|&column| keys[column]))
            };
            own.columns
                .iter()
                .enumerate()
                .map(|(place, &(port, column))| inputs[port][column] || is_shared(place))
                .collect()
        }
    }
}

/// For each node and each of its columns, whether that is a key.
pub fn of(query: &Query) -> Vec<Vec<bool>> {
    query.nodes.iter().fold(Vec::new(), |mut all: Vec<Vec<bool>>, node| {
        let inputs: Vec<&[bool]> = node.inputs.iter().map(|&input| &all[input][..]).collect();
        all.push(keys(node, &inputs));
        all
    })
}

/// How many series the node `id` is expected to have at one instant.
pub fn series(query: &Query, id: usize) -> u64 {
    let own = |node: &Node| match &node.op {
        Op::Spectrum(spectrum) => spectrum.rows(),
        Op::Rules(book) => book.max_hits.unwrap_or(book.names.len() as u64),
        op => op.keying().map_or(1, |keying| keying.groups()),
    };
    let all = query.upstream(id).into_iter().map(|node| own(&query.nodes[node]));
    all.fold(0, u64::saturating_add).clamp(*SERIES.start(), *SERIES.end())
}
