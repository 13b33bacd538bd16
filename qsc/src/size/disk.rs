//! The room that a history or a store takes on disk.

use qsc_formats::archive::{
    Block, FULL_BLOCK, INNER_HEADS, INTERVAL, LARGEST_SEGMENT, PAGE, SHARED_FILE, SHARES, longest_record,
};

use super::Sizes;
use crate::diagnostic::{Diagnostic, Result, error};
use crate::ir::{Circuit, Envelope, Node, Query, Row};
use crate::plan::{Archive, Type};
use crate::units::{Bytes, Span};

/// What the writer remembers of a file.
const KEPT: Bytes = Bytes(64);
/// The restarts and hand-overs within `keep` that the bound has room for.
const RESTARTS: u64 = 10_000;

#[derive(Clone, Debug)]
pub struct Disk {
    /// The writer holds the folder to this, whatever comes.
    pub bound: Bytes,
    /// What `keep` takes at the declared rate, if there is one.
    pub needed: Option<Bytes>,
    /// The time that `bound` holds at least, at the declared rate.
    pub span: Span,
    pub record: Bytes,
    /// No lower bound can be kept.
    least: Bytes,
}

impl Disk {
    pub(super) fn of(archive: &Archive, query: &Query, node: &Node, row: &Row, envelope: Envelope) -> Self {
        let columns = &row.schema.0;
        // A mark's digest takes as much as a float.
        let marked = query.marked(node).map(|source| query.nodes[source].schema.0.len());
        let values = columns[marked.unwrap_or(0)..].iter().map(|column| column.ty.field_type());
        let record = longest_record(values.chain(marked.map(|_| Type::F64.field_type())));
        let head = 512 + node.name.len() + columns.iter().map(|column| 25 + column.name.len()).sum::<usize>();
        // A segment has its head twice, and half-empty pages. One may end by time, and one by size, in each share.
        let empty = 2 * head as u64 + PAGE;
        let least = Bytes(SHARES * (empty + record));
        let idle = ((2 * SHARES + 4) * empty + 2 * record) as f64;
        let takes = |span: Span| {
            let (records, header) = (envelope.within(span), Block::HEADER as f64);
            let full = records * record as f64 / FULL_BLOCK as f64 + (8 * SHARES) as f64;
            let blocks = records.min(span.0 as f64 / INTERVAL as f64 + full);
            // Deleting a segment takes a share away at once.
            Bytes(
                ((records * record as f64 + blocks * header + idle) * (1.0 + 1.0 / (SHARES - 2) as f64))
                    as u64,
            )
        };
        let needed = archive.keep.as_ref().map(|keep| takes(keep.value).max(least));
        let with_restarts = needed.map(|needed| {
            // A run that is killed has two heads, three blocks that are not full, and a record ahead of its rate.
            let runs = RESTARTS * (2 * INNER_HEADS + 3 * Block::HEADER as u64 + record);
            let files = SHARES + (needed.0.saturating_add(runs) / SHARED_FILE).min(RESTARTS);
            let room = runs + files * empty;
            needed + Bytes(room + room / (SHARES - 2))
        });
        let bound =
            archive.max_size.iter().map(|most| most.value).chain(with_restarts).min().unwrap_or(least);
        let longest = archive.keep.as_ref().map_or(Span::UNBOUNDED, |keep| keep.value);
        let grow = |span: Span, bit: u32| {
            Some(Span(span.0 | 1 << bit)).filter(|&more| takes(more) <= bound).unwrap_or(span)
        };
        let span = if needed.is_some_and(|needed| needed <= bound) {
            longest
        } else {
            (0..62).rev().fold(Span::ZERO, grow).round_down(2)
        };
        Self { bound, needed, span, record: Bytes(record), least }
    }

    /// The writer's block, and its list of files.
    pub(super) fn memory(&self) -> Bytes {
        let files = 4 * SHARES + self.bound.0 / LARGEST_SEGMENT + (self.bound.0 / SHARED_FILE).min(RESTARTS);
        Bytes(2 * FULL_BLOCK) + self.record + KEPT.times(files)
    }

    /// For a history whose size is too small for its time. A store's rows are often far rarer than planned for.
    pub fn warning(&self, archive: &Archive) -> Option<Diagnostic> {
        let (keep, most) = archive.keep.as_ref().zip(archive.max_size.as_ref())?;
        let needed = self.needed.filter(|&needed| needed > most.value)?;
        let message = format!("{} may hold only {} of the {} to keep", most.value, self.span, keep.value);
        Some(Diagnostic::warning(&most.at, message).fix(format!(
            "to keep it all at the declared rate, write max_size = \"{} MiB\"",
            needed.0.div_ceil(1 << 20)
        )))
    }
}

pub fn check_disks(query: &Query, circuit: &Circuit, sizes: &Sizes) -> Result<()> {
    for (step, disk) in
        circuit.steps.iter().zip(&sizes.steps).filter_map(|(step, sized)| Some((step, sized.disk.as_ref()?)))
    {
        if let Some(most) = query.nodes[step.node].archive().and_then(|archive| archive.max_size.as_ref())
            && most.value < disk.least
        {
            return Err(error!(&most.at, "{} is too little for the segments of these rows", most.value)
                .fix(format!("write at least \"{} KiB\"", disk.least.0.div_ceil(1024))));
        }
    }
    Ok(())
}
