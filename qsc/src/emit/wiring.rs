//! `main.rs`: connects the operators through their rings, and gives each task its loops.

use std::collections::HashSet;

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::Emitter;
use crate::analysis::Analysis;
use crate::ir::{Connections, Site, StepId, Take};
use crate::rust::{Module, doc, ident, number, span};
use crate::schedule::loops::{self, Loop};

impl Emitter<'_> {
    /// `steps` has the expression that makes each.
    pub(super) fn main(
        &self,
        name: &str,
        modules: &[&str],
        steps: Vec<TokenStream>,
        connections: &Connections,
    ) -> Module {
        let readers = self.analysis.circuit.readers();
        let loops = loops::divide(&self.analysis.circuit, &self.analysis.schedule);
        let shared: HashSet<StepId> =
            loops.iter().filter(|each| each.steps.len() > 1).flat_map(|each| &each.steps).copied().collect();
        let steps = steps.into_iter().enumerate().map(|(id, value)| {
            let (variable, split) = (self.names.local(id, "step"), self.split(id, &readers[id]));
            let mutable = (!shared.contains(&id)).then(|| quote!(mut));
            quote!(#split let #mutable #variable = #value;)
        });
        let params = modules.contains(&"params").then(|| quote!(qsc_host::load_params(run, params::read)?;));
        let user = self.user_module(modules);
        // The watchdog is armed once the outputs are safe.
        let watchdog =
            self.analysis.plan.target.watchdog.as_ref().map(|_| quote!(qsc_host::arm_watchdog(run)?;));
        let steps =
            params.into_iter().chain(connections.preludes.values().cloned()).chain(watchdog).chain(steps);
        let launch = match self.backfilled() {
            Some(sinks) => quote!(launch_with_backfill(&plan::PLAN, wire, #sinks)),
            None => quote!(launch(&plan::PLAN, wire)),
        };
        let tasks = loops.chunk_by(|a, b| a.task == b.task).map(|of_task| {
            let (variables, bindings): (Vec<_>, Vec<_>) = of_task.iter().map(|each| self.bind(each)).unzip();
            quote!(#(#bindings)* run.task(move |turn| { #(turn.run(&mut #variables);)* });)
        });
        let about = format!(" The executable of the plan `{}`.", crate::diagnostic::printable(name));
        let modules = modules.iter().map(|name| ident(name));
        let quotas = doc("A quota is the most tuples in one period, which bounds the time of a turn.");
        let items = vec![
            quote!(#(mod #modules;)* #user),
            quote!(
                #[global_allocator]
                static ALLOCATOR: CountingAllocator = CountingAllocator;
            ),
            quote!(
                fn main() -> ExitCode {
                    qsc_host::#launch
                }
            ),
            quote!(#quotas fn wire(run: &mut Run) -> Result<(), Failure> { #(#steps)* #(#tasks)* Ok(()) }),
        ];
        self.importing_connectors(Module::new(quote!(#![doc = #about]), items))
            .importing(quote!(std::process), ["ExitCode"])
            .importing(quote!(qsc_host), ["CountingAllocator", "Failure", "Run"])
    }

    /// The statement that names the ends of a step's ring, if it has `readers`.
    pub(super) fn split(&self, id: StepId, readers: &[(StepId, usize)]) -> Option<TokenStream> {
        let (ring, writer) = (self.names.global(id, "ring"), self.names.local(id, "out"));
        let ends = readers.iter().map(|&(reader, port)| self.names.local(reader, &format!("in{port}")));
        (!readers.is_empty()).then(|| quote!(let (#writer, [#(#ends),*]) = memory::#ring.split();))
    }

    /// The declaration of the user's functions, if one of `modules` calls them.
    pub(super) fn user_module(&self, modules: &[&str]) -> Option<TokenStream> {
        modules.contains(&"calls").then(|| {
            quote!(
                #[allow(dead_code, reason = "the plan need not call everything")]
                mod user;
            )
        })
    }

    /// The variable of a loop, and the statement that gives it its steps if it has several.
    fn bind(&self, Loop { steps, .. }: &Loop) -> (Ident, Option<TokenStream>) {
        let [first, _, ..] = steps[..] else { return (self.names.local(steps[0], "step"), None) };
        let variable = self.names.local(first, "loop");
        let names = steps.iter().rev().map(|&id| self.names.local(id, "step")).map(|name| quote!(#name));
        let (shares, steps) = (self.shares(steps), names.reduce(|rest, name| quote!((#name, #rest))));
        (variable.clone(), Some(quote!(let mut #variable = qsc_host::fuse(#steps, &[#(#shares),*]);)))
    }

    /// The percent of a loop's time that each of its steps takes, by their estimates.
    fn shares(&self, steps: &[StepId]) -> Vec<TokenStream> {
        let Analysis { query, circuit, envelopes, states, .. } = self.analysis;
        let site = |id| Site { query, circuit, envelopes, id };
        let cost = |&id: &StepId| circuit.steps[id].work.cost(&site(id), &states[id]).per_input;
        let costs: Vec<f64> = steps.iter().map(cost).collect();
        let up_to = |end: usize| {
            (100.0 * costs[..end].iter().sum::<f64>() / costs.iter().sum::<f64>()).round() as u64
        };
        (0..steps.len()).map(|at| number(up_to(at + 1) - up_to(at))).collect()
    }

    pub(super) fn reader(&self, id: StepId, port: usize) -> TokenStream {
        let reader = self.names.local(id, &format!("in{port}"));
        let (method, arguments) = match self.analysis.schedule.quotas[id].takes[port] {
            Take::All => return quote!(#reader),
            Take::UpTo(most) => ("quota", vec![number(most)]),
            Take::Lean(most) => ("lean_quota", vec![number(most)]),
            Take::Steady(batch, first) => {
                ("steady", vec![number(*batch.numer()), number(*batch.denom()), span(first)])
            }
        };
        let method = ident(method);
        quote!(#reader.#method(#(#arguments),*))
    }

    pub(super) fn writer(&self, id: StepId) -> TokenStream {
        let writer = self.names.local(id, "out");
        let quota = self.analysis.schedule.quotas[id].gives.map(number);
        quota.map_or(quote!(#writer), |quota| quote!(#writer.quota(#quota)))
    }
}
