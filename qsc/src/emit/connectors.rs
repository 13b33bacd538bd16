//! `connectors.rs`: the settings of the sources, sinks and scans, and the calls that open them.

use proc_macro2::TokenStream;
use quote::quote;

use super::Emitter;
use crate::ir::{Connections, Site, Source, StepId, Wiring};
use crate::plan::{Archive, Scaling, Type};
use crate::rust::{Module, doc, float, number, slice, span};
use crate::units::Span;

impl Emitter<'_> {
    /// The expression that opens a step, if a connector does that.
    pub(super) fn open(&self, site: Site, connections: &mut Connections) -> Option<TokenStream> {
        let (id, step, schedule) = (site.id, site.step(), &self.analysis.schedule);
        let (connector, source) = (step.connector(site.query)?, step.source(site.query));
        let [queues, inbox] = ["queue", "inbox"].map(|suffix| self.names.global(id, suffix));
        let mut wiring = Wiring {
            site,
            names: &self.names,
            key: &self.owners[id][0].key,
            numbers: &self.numbers,
            reader: site.ports().next().map(|port| self.reader(id, port)),
            writer: (!step.is_sink()).then(|| self.writer(id)),
            queues: match source.is_some_and(Source::is_live) {
                true => quote!((memory::#queues, memory::#inbox)),
                false => quote!(memory::#queues),
            },
            keep: site.node().archive().map(|archive| self.keep(id, archive)),
            delay: schedule.delay(id).total(),
            hold: schedule.hold(site.query, site.circuit, id),
            driven: Default::default(),
            connections,
        };
        let opened = match site.query.plants.iter().any(|plant| plant.sink == step.node) {
            true => self.open_behind_plants(connector, &mut wiring),
            false => connector.emit(&mut wiring),
        };
        let history = source.and_then(|source| self.history(source, &mut wiring));
        Some(quote!(#opened #history))
    }

    fn keep(&self, id: StepId, archive: &Archive) -> TokenStream {
        let span = span(archive.keep.as_ref().map_or(Span::UNBOUNDED, |keep| keep.value));
        let bytes = number(self.analysis.sizes.steps[id].disk.as_ref().map_or(0, |disk| disk.bound.0));
        quote!(qsc_host::Keep { span: #span, bytes: #bytes })
    }

    /// The call that gives a source its history, if it retains.
    fn history(&self, source: &Source, wiring: &mut Wiring) -> Option<TokenStream> {
        let (path, keep, index) = (&source.retain.as_ref()?.path.value, &wiring.keep, wiring.index());
        let [name, queue] = ["retain", "history"].map(|suffix| self.names.global(wiring.id, suffix));
        let scaled = scalings(source, |_, scaling| scaling != Scaling::NONE).unwrap_or(quote!(&[]));
        let about = doc(format!("The history of `{}`.", source.name.value));
        let value = quote!(qsc_host::Retain { path: #path, keep: #keep, scaled: #scaled });
        wiring.connections.items.push(quote!(#about pub const #name: Retain = #value;));
        Some(quote!(.retaining(connectors::#name.open(run, #index, memory::#queue)?)))
    }

    pub(super) fn connectors(&self, items: Vec<TokenStream>) -> Module {
        let head = quote! {
            //! The settings of the sources and sinks.
            #![allow(clippy::approx_constant, clippy::needless_update, reason = "they are the plan's own")]
        };
        self.importing_connectors(Module::new(head, items))
            .importing(quote!(crate::rows), self.names.all_rows())
    }

    pub(super) fn importing_connectors(&self, module: Module) -> Module {
        module.importing(quote!(qsc_host::connectors), self.analysis.needs().map(|needs| needs.features[0]))
    }

    /// The sinks whose sources all retain, and that ask for their past. `None` if nothing retains.
    pub(super) fn backfilled(&self) -> Option<TokenStream> {
        let (query, is_retained) = (&self.analysis.query, self.analysis.query.retained());
        let sinks = self.analysis.circuit.sinks().filter_map(|(id, step)| {
            let (index, key) = (number(self.numbers[step.node]), &self.owners[id][0].key);
            (is_retained[step.node] && query.nodes[step.node].as_sink()?.backfill)
                .then(|| quote!((#index, #key)))
        });
        is_retained.contains(&true).then(|| quote!(&[#(#sinks),*]))
    }
}

/// The number, the `scale` and the `offset` of each column that `is_meant`.
pub(super) fn scalings(source: &Source, is_meant: fn(Type, Scaling) -> bool) -> Option<TokenStream> {
    let columns = source.columns.iter().enumerate().filter(|(_, column)| is_meant(column.ty, column.scaling));
    slice(columns.map(|(index, column)| {
        let (index, scale) = (number(index), float(column.scaling.scale, ""));
        let offset = float(column.scaling.offset, "");
        quote!((#index, #scale, #offset))
    }))
}
