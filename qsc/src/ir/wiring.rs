//! What a connector writes its part of the generated crate with.
//!
//! A path into the runtime begins with its crate, or with the module of the connector. The printer imports it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Deref;

use proc_macro2::TokenStream;
use quote::quote;

use super::{Driven, Names, NodeId, Site, StepId};
use crate::rust::{doc, number};
use crate::units::Span;

/// What the connectors have added.
#[derive(Default)]
pub struct Connections {
    /// The items of `connectors.rs`, and the path of the static of each step that has one.
    pub items: Vec<TokenStream>,
    pub settings: BTreeMap<StepId, TokenStream>,
    /// By connector: a statement that comes before any step is opened.
    pub preludes: BTreeMap<&'static str, TokenStream>,
}

pub struct Wiring<'a> {
    pub site: Site<'a>,
    pub names: &'a Names,
    /// By which a snapshot knows the step.
    pub key: &'a str,
    /// For each node, its number among the sources, the sinks or the scans.
    pub numbers: &'a [usize],
    /// The ends of its rings, with their quotas, and the sizes of its queues.
    pub reader: Option<TokenStream>,
    pub writer: Option<TokenStream>,
    pub queues: TokenStream,
    /// The bounds of its archive, if it has one.
    pub keep: Option<TokenStream>,
    /// The step's delay bound, and how long a sink on a beat keeps a value back.
    pub delay: Span,
    pub hold: Span,
    /// Outputs note here what they make of their columns, and their `timeout`, so that a plant gets the same.
    pub driven: Cell<Option<(Vec<Driven>, Option<Span>)>>,
    pub connections: &'a mut Connections,
}

impl<'a> Deref for Wiring<'a> {
    type Target = Site<'a>;

    fn deref(&self) -> &Site<'a> {
        &self.site
    }
}

impl Wiring<'_> {
    pub fn number_of(&self, node: NodeId) -> TokenStream {
        number(self.numbers[node])
    }

    pub fn index(&self) -> TokenStream {
        self.number_of(self.step().node)
    }

    /// The number of the scan whose device keeps its time, if one does.
    pub fn device_clock(&self) -> Option<TokenStream> {
        self.node().device_clock.map(|scan| self.number_of(scan))
    }

    /// What `open` takes in the runtime.
    pub fn arguments(&self) -> TokenStream {
        let (index, queues, ring) =
            (self.index(), &self.queues, self.writer.as_ref().or(self.reader.as_ref()));
        quote!(run, #index, #queues, #ring)
    }

    /// The path of the static that `settings` makes for a step.
    pub fn settings_of(&self, step: StepId) -> TokenStream {
        let name = self.names.global(step, "settings");
        quote!(connectors::#name)
    }

    /// Adds its static to `connectors.rs`, and returns the path. The plan refers to that of a source or sink.
    pub fn settings(&mut self, about: &str, ty: TokenStream, value: TokenStream) -> TokenStream {
        let (about, name) = (doc(about), self.names.global(self.id, "settings"));
        let path = self.settings_of(self.id);
        self.connections.items.push(quote!(#about pub static #name: #ty = #value;));
        self.connections.settings.insert(self.site.id, path.clone());
        path
    }
}
