//! The crate of a plan that is built as a library, and its C header.

mod calibration;
mod exports;
mod header;
mod interface;
mod ports;
mod wiring;

pub use header::render as header;
pub use interface::{Interface, Port};
pub use wiring::turn_type;

use proc_macro2::TokenStream;
use quote::quote;
use serde_json::json;

use super::dependencies::Dependencies;
use super::{Emitter, File, package};
use crate::analysis::Analysis;
use crate::ir::{Connections, Items};

const MANIFEST: &str = include_str!("../../../templates/library/manifest.hbs");
/// The feature of the crate that has the functions of the header.
pub const C_FEATURE: &str = "c";

/// `description` is the admission report with the plan's text.
pub fn generate(name: &str, description: String, analysis: &Analysis) -> Vec<File> {
    let (emitter, interface) = (Emitter::new(analysis), Interface::new(name, analysis));
    let mut files = emitter.library_sources(name, &interface);
    let version = package::version(&files);
    let stacks = analysis.sizes.chip.as_ref().map(|chip| &chip.stacks);
    let header = match analysis.calibrated_chip() {
        Some(chip) => calibration::header(chip, &interface),
        None => {
            files.push(File { path: "description.txt".into(), text: description });
            header(analysis, &interface, stacks)
        }
    };
    files.push(File { path: interface.header_path(), text: header });
    let dependencies = Dependencies::of_library();
    let manifest = (MANIFEST, json!({ "c_feature": C_FEATURE }));
    files.extend(package::bare(&package::package_name(name), &version, manifest, dependencies, (&[], &[])));
    files
}

impl Emitter<'_> {
    /// All under `src/`.
    pub(super) fn library_sources(&self, name: &str, interface: &Interface) -> Vec<File> {
        let mut items = Items::default();
        let steps: Vec<TokenStream> = self.steps(&mut items, &mut Connections::default());
        let (wiring, places) = self.library_wiring(steps, interface);
        items.memory.extend(self.port_memory(interface));
        let modules = self.computing_modules(&mut items);
        let private = Vec::from_iter(modules.iter().map(|(name, _)| *name));
        let root = self.library_root(name, &private, interface);
        let wiring = wiring.into_iter().chain(places).collect();
        let head = quote!(#![doc = " Connects the steps through their rings. A quota is the most tuples in one period."]);
        let wiring = crate::rust::Module::new(head, wiring)
            .importing(quote!(crate::rows), self.names.all_rows())
            .importing(quote!(crate), ["memory", "ports", "queries", "rules", "taps"])
            .importing(quote!(crate), ["Plan", "Sinks", "Sources", "Tasks"]);
        let measuring =
            self.analysis.calibrated_chip().map(|chip| calibration::module(self.analysis, chip, interface));
        let exports = if measuring.is_some() {
            vec![calibration::export(interface)]
        } else {
            exports::functions(interface)
        };
        let own = [
            ("c", exports::module(exports)),
            ("lib", root),
            ("ports", self.ports(interface)),
            ("wiring", wiring),
        ];
        let measuring = measuring.map(|module| ("calibration", module));
        self.sources(modules.into_iter().chain(own).chain(measuring).collect(), items.data)
    }
}
