//! `memory.rs`: every ring and operator state, with the reason for its size.

use proc_macro2::TokenStream;
use quote::quote;

use super::Emitter;
use crate::ir::{SPARE, Site, StepId};
use crate::plan::DataRate;
use crate::rust::{Module, doc, number, positive};
use crate::units::significant;

impl Emitter<'_> {
    pub(super) fn memory(&self, items: Vec<TokenStream>) -> Module {
        Module::new(quote!(#![doc = " All the memory that tuples pass through."]), items)
            .importing(quote!(qsc_host), ["Queue", "SourceQueues"])
            .importing(quote!(crate), ["ports"])
            .importing(quote!(crate::queries), self.names.all_states())
            .importing(quote!(crate::rows), self.names.all_rows())
    }

    /// The one that a step writes.
    pub(super) fn ring(&self, id: StepId, readers: &[(StepId, usize)]) -> Option<TokenStream> {
        let name = self.names.global(id, "ring");
        let row = self.names.row(self.analysis.circuit.steps[id].row);
        let slots = number(self.analysis.sizes.steps[id].capacity);
        let count = positive(readers.len() as u64)?;
        let about = doc(self.why(id, readers));
        let ring = if self.has_blocks(id) { quote!(ring::SignalRing) } else { quote!(ring::Ring) };
        Some(quote!(#about pub static #name: #ring<#row, #slots, #count> = ring::Ring::new();))
    }

    pub(super) fn has_blocks(&self, id: StepId) -> bool {
        self.analysis.sizes.steps[id].has_blocks
    }

    fn why(&self, id: StepId, readers: &[(StepId, usize)]) -> String {
        let (schedule, sizes) = (&self.analysis.schedule, &self.analysis.sizes.steps[id]);
        let envelope = self.analysis.envelopes[id];
        let lags = readers.iter().map(|&(reader, _)| schedule.delay(reader).total());
        let held = match self.analysis.plan.schedule.data_rate {
            _ if self.analysis.options.replay_only => "What a join can wait for".into(),
            DataRate::Average => "The tuples of the lead time, a batch, and the declared surplus".into(),
            DataRate::Max => {
                let (burst, rate) = (significant(envelope.burst, 4), crate::units::hertz(envelope.rate));
                format!(
                    "{burst} at once + {rate} for the {} until the last reader is done",
                    lags.max().unwrap_or_default()
                )
            }
        };
        let more = if sizes.capacity > sizes.needed { " The rest is for replays." } else { "" };
        format!("{held}, and {SPARE} spare: {}.{more}", sizes.needed)
    }

    /// The sizes of the queues between a source or sink and its I/O threads. A run allocates those that it uses.
    pub(super) fn queues(&self, site: Site) -> Vec<TokenStream> {
        let (sizes, row) = (&self.analysis.sizes.steps[site.id], self.names.row(site.step().row));
        let queue = |suffix: &str, slots: u64, why: &str| {
            let (about, name, slots) = (doc(why), self.names.global(site.id, suffix), positive(slots)?);
            Some(quote!(#about pub const #name: Queue<#row> = Queue::new::<#slots>();))
        };
        if let Some(sink) = site.node().as_sink() {
            let why = format!("Rows for an I/O thread, which may stall for {}.", sink.queue);
            return Vec::from_iter(queue("queue", sizes.file_ring, &why));
        }
        let Some(source) = site.step().source(site.query) else { return Vec::new() };
        let about = doc(format!(
            "Rows read ahead from a file, and rows for `--record`, which may stall for {}.",
            source.queue
        ));
        let name = self.names.global(site.id, "queue");
        let [ahead, recorded] = [sizes.file_ring, sizes.record_ring].map(number);
        let new = if sizes.has_blocks { quote!(with_blocks) } else { quote!(new) };
        let files =
            quote!(#about pub const #name: SourceQueues<#row> = SourceQueues::#new::<#ahead, #recorded>(););
        let inbox = queue("inbox", sizes.inbox, "Rows from the thread that reads them as they arrive.");
        let history = queue("history", sizes.history_ring, "Rows for the thread of the history.");
        [Some(files), inbox, history].into_iter().flatten().collect()
    }
}
