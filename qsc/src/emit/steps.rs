//! The files to which steps add: `queries.rs`, `rules.rs` and `taps.rs`.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::Emitter;
use crate::ir::{Code, Connections, Items, Site, Stage, State, StepId};
use crate::rust::Module;

impl Emitter<'_> {
    /// Has each step add its items, and returns the expression that makes it.
    pub(super) fn steps(&self, items: &mut Items, connections: &mut Connections) -> Vec<TokenStream> {
        let all_readers = self.analysis.circuit.readers();
        let step = |(site, state): (Site, &State)| {
            let readers = site.ports().map(|port| self.reader(site.id, port)).collect();
            let (names, input_keys) = (&self.names, &self.owners[site.id][0].inputs);
            let mut code = Code { site, state, names, readers, input_keys, items };
            let stage = site.step().work.emit(&mut code);
            if !site.query.is_bare {
                self.plant_formula(&mut code);
                items.memory.extend(self.queues(site));
            }
            items.memory.extend(self.ring(site.id, &all_readers[site.id]));
            let Some(Stage { operator, input }) = stage else {
                let opened = if site.query.is_bare {
                    self.open_in_library(site)
                } else {
                    self.open(site, connections)
                };
                return opened.expect("a connector opens a step that has no operator");
            };
            let (operator, output) = (self.persisting(site.id, operator), self.writer(site.id));
            let is_blockwise = site.step().inputs.iter().any(|port| self.has_blocks(port.from));
            let new = if is_blockwise { quote!(blockwise) } else { quote!(new) };
            quote!(ops::Stage::#new(#operator, #input, #output))
        };
        self.analysis.sites().zip(&self.analysis.states).map(step).collect()
    }

    /// A file with formulas.
    fn computing(&self, head: TokenStream, items: Vec<TokenStream>) -> Module {
        Module::new(head, items)
            .importing(quote!(core::f64::consts), ["FRAC_PI_2", "PI"])
            .importing(quote!(crate::rows), self.names.all_rows())
            .importing(quote!(crate), ["calls", "memory", "params"])
    }

    pub(super) fn queries(&self, items: Vec<TokenStream>) -> Module {
        let head = quote! {
            //! What each operator computes.
            #![allow(
                clippy::approx_constant,
                clippy::disallowed_names,
                clippy::double_comparisons,
                clippy::eq_op,
                clippy::excessive_precision,
                clippy::float_equality_without_abs,
                clippy::if_same_then_else,
                clippy::ifs_same_cond,
                clippy::impossible_comparisons,
                clippy::manual_clamp,
                clippy::manual_memcpy,
                clippy::manual_range_contains,
                clippy::needless_range_loop,
                clippy::neg_multiply,
                clippy::nonminimal_bool,
                clippy::overly_complex_bool_expr,
                clippy::redundant_comparisons,
                reason = "names and formulas are the plan's own"
            )]
        };

        self.computing(head, items)
    }

    pub(super) fn rules(&self, items: Vec<TokenStream>) -> Module {
        let head = quote! {
            //! The files of rules, as tables and the code that reads them.
            #![allow(unused_variables, clippy::all, reason = "the formulas are the rules' own, and need not read everything")]
        };
        self.computing(head, items)
    }

    pub(super) fn taps(&self, items: Vec<TokenStream>) -> Module {
        let head = quote! {
            //! The coefficients of the filters, for the oldest sample first.
            #![allow(clippy::approx_constant, clippy::excessive_precision, reason = "they are computed")]
        };
        Module::new(head, items)
    }

    /// Its field in `plan.rs`. `statistics` has the statics in which steps note their data.
    pub(super) fn tuning(&self, statistics: &[(StepId, Ident)]) -> Option<TokenStream> {
        let analysis = self.analysis;
        let watched = statistics.chunk_by(|a, b| a.0 == b.0).map(|of_step| {
            let (id, readings) = (of_step[0].0, of_step.iter().map(|(_, name)| name));
            let name = &analysis.query.nodes[analysis.circuit.steps[id].node].name;
            let key = &self.owners[id][0].key;
            quote!(Watched { name: #name, key: #key, readings: &[#(&memory::#readings),*] })
        });
        let tightened = analysis.overrides.tuned.iter().filter(|knob| knob.is_tight()).map(|knob| {
            let kind = knob.entry.figure.breach();
            let (at, bound) = (&analysis.query.nodes[knob.node].name, knob.entry.sentence());
            quote!(Tightened { kind: #kind, at: #at, bound: #bound })
        });
        let (watched, tightened): (Vec<_>, Vec<_>) = (watched.collect(), tightened.collect());
        let is_any = !(watched.is_empty() && tightened.is_empty());
        is_any.then(|| quote!(&Tuning { watched: &[#(#watched),*], tightened: &[#(#tightened),*] }))
    }
}
