//! `lib.rs` and `wiring.rs` of a library: what its program is given, and the functions that make it.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::C_FEATURE;
use super::interface::{Interface, Port};
use crate::diagnostic::printable;
use crate::emit::Emitter;
use crate::ir::{InLibrary, Site, StepId};
use crate::rust::{Module, doc, grid, ident, number, span};
use crate::schedule::loops::{self, Loop};
use crate::units::Span;

/// The type that gives a task its turn. No such name lies within another.
pub fn turn_type(task: usize) -> String {
    format!("Task{task}Turn")
}

impl Emitter<'_> {
    /// The expression that makes the step of a source or sink.
    pub(in crate::emit) fn open_in_library(&self, site: Site) -> Option<TokenStream> {
        let (id, step, node) = (site.id, site.step(), site.node());
        let (kind, port) = (step.connector(site.query)?.in_library()?, self.names.local(id, "port"));
        let Some(source) = node.as_source() else {
            let (input, bound) = (self.reader(id, 0), span(self.analysis.schedule.delay(id).total()));
            let (has_gaps, are_violations) =
                (site.row().schema.marks_gaps(), node.as_sink()?.is_of_verdicts());
            return Some(match kind {
                InLibrary::Port => quote!(qsc_bare::ToPort::new(#input, #port, #bound, #has_gaps)),
                InLibrary::Computed => quote!(qsc_bare::Discard::new(#input, #bound, #are_violations)),
            });
        };
        let (output, link_delay, has_holes) =
            (self.writer(id), span(source.link_delay()), source.has_holes());
        let grid = grid(node.rate, source.offset.map_or(Span::ZERO, |offset| offset.span));
        Some(match kind {
            InLibrary::Computed => {
                let signal = self.names.local(id, "signal");
                quote!(qsc_bare::Simulated::new(#grid, queries::#signal, #output))
            }
            InLibrary::Port if source.time.is_some() => {
                // A tuple can be pushed while the turn that will find it is under way.
                let ahead = span(Span::millis(1000) + self.analysis.schedule.task(id).response);
                let plan = quote!(qsc_bare::Stamped { grid: #grid, link_delay: #link_delay, furthest_ahead: #ahead, has_holes: #has_holes });
                quote!(qsc_bare::Timed::new(&const { #plan }, #port, #output))
            }
            InLibrary::Port => {
                quote!(qsc_bare::Counted::new(const { #grid }, #link_delay, #has_holes, #port, #output))
            }
        })
    }

    /// The ends of rings and ports that a step is made of, each with its type.
    fn ends(&self, id: StepId, interface: &Interface) -> Vec<(Ident, TokenStream)> {
        let (circuit, step) = (&self.analysis.circuit, &self.analysis.circuit.steps[id]);
        let readers = step.inputs.iter().enumerate().map(|(number, port)| {
            let row = self.names.row(circuit.steps[port.from].row);
            (self.names.local(id, &format!("in{number}")), quote!(ring::Reader<#row>))
        });
        let port = interface.port_of(id).map(|Port { ty, is_timed, .. }| {
            let end = ident(if step.is_sink() {
                "Outbox"
            } else if *is_timed {
                "TimedInbox"
            } else {
                "Inbox"
            });
            (self.names.local(id, "port"), quote!(qsc_bare::#end<ports::#ty>))
        });
        let row = self.names.row(step.row);
        let writer = (!step.is_sink()).then(|| (self.names.local(id, "out"), quote!(ring::Writer<#row>)));
        readers.chain(port).chain(writer).collect()
    }

    /// The function that makes a loop, the static that keeps it, and the statement that puts it there.
    fn placed(
        &self,
        Loop { steps, .. }: &Loop,
        values: &[TokenStream],
        interface: &Interface,
    ) -> [TokenStream; 3] {
        let (first, query) = (steps[0], &self.analysis.query);
        let (ends, types): (Vec<_>, Vec<_>) = steps.iter().flat_map(|&id| self.ends(id, interface)).unzip();
        let chain =
            steps.iter().rev().map(|&id| values[id].clone()).reduce(|rest, step| quote!((#step, #rest)));
        let value = if steps.len() > 1 { quote!(qsc_bare::fuse(#chain)) } else { quote!(#chain) };
        let mut names = Vec::from_iter(
            steps.iter().map(|&id| &query.nodes[self.analysis.circuit.steps[id].node].name[..]),
        );
        names.dedup();
        let (make, variable) = (self.names.local(first, "steps"), self.names.local(first, "loop"));
        let (place, about) =
            (self.names.global(first, "place"), doc(format!("For `{}`.", names.join("`, `"))));
        [
            quote!(#about fn #make((#(#ends,)*): (#(#types,)*)) -> impl qsc_bare::Loop { #value }),
            quote!(static #place: qsc_bare::Place<{ qsc_bare::room_for(#make) }> = qsc_bare::Place::new();),
            quote!(let #variable = #place.put(#make, (#(#ends,)*));),
        ]
    }

    /// The items of `wiring.rs`: its functions, and its statics. `values` has the expression that makes each step.
    pub(super) fn library_wiring(
        &self,
        values: Vec<TokenStream>,
        interface: &Interface,
    ) -> (Vec<TokenStream>, Vec<TokenStream>) {
        let (readers, mut loops) =
            (self.analysis.circuit.readers(), loops::divide(&self.analysis.circuit, &self.analysis.schedule));
        let of_tasks = loops.chunk_by(|a, b| a.task == b.task).zip(&interface.tasks).map(|(loops, task)| {
            let (name, place) = (&task.name, self.names.global(loops[0].steps[0], "task"));
            let (count, all) = (
                number(loops.len()),
                crate::rust::nested(loops.iter().map(|each| self.names.local(each.steps[0], "loop"))),
            );
            let (turn, index) = (ident(&turn_type(loops[0].task)), number(loops[0].task));
            let items = quote! {
                static #place: qsc_bare::Place<#count> = qsc_bare::Place::new();
                /// By this name, `qsc build` finds the task's code, and so its stack. The number keeps equal tasks apart.
                struct #turn<L>(L);
                impl<L: qsc_bare::Loop> qsc_bare::Loop for #turn<L> {
                    #[inline(never)]
                    fn run(&mut self, turn: &mut qsc_bare::Turn) { core::hint::black_box(#index); self.0.run(turn); }
                }
            };
            (items, quote!(#name: qsc_bare::Task::new(#place.put(#turn, #all))))
        });
        let (mut places, tasks): (Vec<_>, Vec<_>) = of_tasks.unzip();
        // Each loop is made once the rings before it have been split.
        loops.sort_by_key(|each| each.steps[each.steps.len() - 1]);
        let (mut functions, mut statements) = (Vec::new(), Vec::new());
        for each in &loops {
            for &id in &each.steps {
                statements.push(self.split(id, &readers[id]));
                statements.push(interface.port_of(id).map(|_| {
                    let ([outer, inner], port) = (
                        ["end", "port"].map(|suffix| self.names.local(id, suffix)),
                        self.names.global(id, "port"),
                    );
                    quote!(let (#outer, #inner) = memory::#port.split();)
                }));
            }
            let [function, place, statement] = self.placed(each, &values, interface);
            functions.push(function);
            places.push(place);
            statements.push(Some(statement));
        }
        let [sources, sinks] = [&interface.sources, &interface.sinks].map(|ports| {
            let (names, ends) = (
                ports.iter().map(|port| &port.name),
                ports.iter().map(|port| self.names.local(port.step, "end")),
            );
            quote!(#(#names: #ends),*)
        });
        let wire = quote! {
            pub fn wire() -> Plan {
                #(#statements)*
                Plan { sources: Sources { #sources }, tasks: Tasks { #(#tasks),* }, sinks: Sinks { #sinks } }
            }
        };
        ([vec![wire], functions].concat(), vec![quote!(#(#places)*)])
    }

    /// `lib.rs`, which has these `modules` beside those of every library.
    pub(super) fn library_root(&self, name: &str, modules: &[&str], interface: &Interface) -> Module {
        let schedule = &self.analysis.schedule;
        let sources = interface.sources.iter().map(|Port { name, ty, is_timed, .. }| {
            let end = ident(if *is_timed { "TimedInput" } else { "Input" });
            quote!(pub #name: qsc_bare::#end<ports::#ty>)
        });
        let sinks = interface
            .sinks
            .iter()
            .map(|Port { name, ty, .. }| quote!(pub #name: qsc_bare::Output<ports::#ty>));
        let tasks = interface.tasks.iter().zip(&schedule.tasks).map(|(task, timing)| {
            let (about, name) = (
                doc(format!("Run it every {}, at priority {}.", timing.period(), task.priority)),
                &task.name,
            );
            quote!(#about pub #name: qsc_bare::Task)
        });
        let figures = interface.tasks.iter().zip(&schedule.tasks).map(|(task, timing)| {
            let stem = task.name.to_string().to_uppercase();
            let [period, priority] =
                ["PERIOD_NS", "PRIORITY"].map(|suffix| ident(&format!("{stem}_{suffix}")));
            let (nanos, level) = (number(timing.releases.least_period().0), number(task.priority));
            quote!(pub const #period: i64 = #nanos; pub const #priority: u8 = #level;)
        });
        let about = format!(" The library of the plan `{}`.", printable(name));
        let (user, modules) = (self.user_module(modules), modules.iter().map(|name| ident(name)));
        // What is built to be measured has not been admitted, and so cannot be started.
        let (measuring, public) = match self.analysis.calibrated_chip() {
            Some(_) => (
                quote!(
                    mod calibration;
                    pub use calibration::calibrate;
                ),
                quote!(),
            ),
            None => (quote!(), quote!(pub)),
        };
        let items = vec![
            quote!(#[cfg(feature = #C_FEATURE)] mod c; #(mod #modules;)* pub mod ports; #user mod wiring; #measuring),
            quote!(
                pub use qsc_bare::{Counts, counts, stop};
            ),
            quote! {
                /// Each part may go to a thread or an interrupt of its own.
                pub struct Plan { pub sources: Sources, pub tasks: Tasks, pub sinks: Sinks }
            },
            quote!(pub struct Sources { #(#sources),* }),
            quote! {
                /// A task has to interrupt those of a lower priority.
                pub struct Tasks { #(#tasks),* }
            },
            quote!(impl Tasks { #(#figures)* }),
            quote!(pub struct Sinks { #(#sinks),* }),
            quote! {
                /// Makes the plan ready. Its time begins at 0. A second call returns `None`.
                #public fn start() -> Option<Plan> {
                    static IS_STARTED: AtomicBool = AtomicBool::new(false);
                    (!IS_STARTED.swap(true, Ordering::Relaxed)).then(wiring::wire)
                }
            },
        ];
        Module::new(quote!(#![doc = #about] #![no_std]), items)
            .importing(quote!(core::sync::atomic), ["AtomicBool", "Ordering"])
    }
}
