//! The application of RTIC: a hardware task for each task of the plan, and two for the timers.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;

use super::statics::sender;
use super::{ALARM, Program, vector};
use crate::emit::library::Port;
use crate::rust::{doc, grid, ident, number, optional};
use crate::schedule::board::{LEVELS, tasks_per_vector};
use crate::sort::Sort;
use crate::units::Span;

fn resource_of(port: &Port) -> Ident {
    ident(&format!("port_of_{}", port.name))
}

impl Program<'_> {
    /// The number of each interrupt, with its tasks. Of one priority, the lowest number runs first.
    fn vectors(&self) -> Vec<(usize, Vec<usize>)> {
        let tasks = &self.analysis.schedule.tasks;
        let mut order = Vec::from_iter(0..tasks.len());
        order.order_by_key(|&task| Reverse(tasks[task].releases));
        let levels = order.chunk_by(|&a, &b| tasks[a].priority == tasks[b].priority);
        let groups = levels.flat_map(|level| level.chunks(tasks_per_vector(tasks.len())));
        (0..).filter(|&number| number != ALARM).zip(groups.map(Vec::from)).collect()
    }

    fn turns_of(&self, task: usize) -> Ident {
        ident(&format!("turns_of_{}", self.interface.tasks[task].name))
    }

    fn ports_of(&self, task: usize) -> impl Iterator<Item = &Port> {
        self.interface
            .sinks
            .iter()
            .filter(move |port| self.analysis.schedule.grouping.task_of[port.step] == task)
    }

    fn handler(&self, (vector_number, tasks): &(usize, Vec<usize>)) -> TokenStream {
        let (timings, first) = (&self.analysis.schedule.tasks, tasks[0]);
        let resources = tasks
            .iter()
            .flat_map(|&task| [self.turns_of(task)].into_iter().chain(self.ports_of(task).map(resource_of)));
        let calls = tasks.iter().map(|&task| {
            let sends = self.ports_of(task).map(|port| {
                let (send, port) = (sender(port), resource_of(port));
                quote!(#send(cx.local.#port))
            });
            let (turns, sends) =
                (self.turns_of(task), sends.reduce(|a, b| quote!(#a & #b)).unwrap_or(quote!(true)));
            quote!(mps2::run(&FIRMWARE, cx.local.#turns, &mut || #sends);)
        });
        let periods = tasks
            .iter()
            .map(|&task| format!("`{}`, every {}", self.interface.tasks[task].title, timings[task].period()));
        let (about, name) = (
            doc(Vec::from_iter(periods).join("; ") + "."),
            ident(&format!("task_{}", self.interface.tasks[first].name)),
        );
        let (vector, priority) = (ident(&vector(*vector_number)), number(timings[first].priority));
        quote! {
            #about
            #[task(binds = #vector, priority = #priority, local = [#(#resources),*])]
            fn #name(cx: #name::Context) { #(#calls)* }
        }
    }

    /// The tasks of the two timers.
    fn timers(&self, vectors: &[(usize, Vec<usize>)]) -> [TokenStream; 2] {
        let mut periods = BTreeMap::new();
        for (number, tasks) in vectors {
            tasks.iter().for_each(|&task| {
                *periods.entry(self.analysis.schedule.tasks[task].releases).or_insert(0_u32) |= 1 << number
            });
        }
        let count = number(periods.len());
        let periods = periods.into_iter().rev().map(|(rate, bits)| {
            let (grid, bits) =
                (grid(rate, Span::ZERO), format!("{bits:#b}").parse::<Literal>().expect("it is a number"));
            quote!((#grid.first(), #bits))
        });
        let (alarm, [releasing, ticking]) = (ident(&vector(ALARM)), [LEVELS + 1, LEVELS + 2].map(number));
        let tick = self.board.tick.map(|_| {
            quote! {
                #[task(binds = SysTick, priority = #ticking)]
                fn tick(_: tick::Context) { mps2::send(&FIRMWARE); }
            }
        });
        [
            quote! {
                /// Each period, with a bit for the interrupt of each task that has it.
                const RELEASES: Releases<#count> = Releases::new([#(#periods),*]);
            },
            quote! {
                #tick
                #[task(binds = #alarm, priority = #releasing, local = [releases: Releases<#count> = RELEASES])]
                fn release(cx: release::Context) { mps2::release(&FIRMWARE, cx.local.releases); }
            },
        ]
    }

    pub(super) fn app(&self) -> TokenStream {
        let turns = self.analysis.schedule.tasks.iter().enumerate().map(|(index, task)| {
            let (resource, name, whole) =
                (self.turns_of(index), &self.interface.tasks[index].name, self.of_task(index, "TASK"));
            let grid = grid(task.releases, Span::ZERO);
            (
                quote!(#resource: Turns),
                quote!(#resource: Turns::new(plan.tasks.#name, const { #grid }, &#whole)),
            )
        });
        let ports = self.interface.sinks.iter().map(|port| {
            let (resource, name, ty) = (resource_of(port), &port.name, &port.ty);
            (quote!(#resource: Output<plan::ports::#ty>), quote!(#resource: plan.sinks.#name))
        });
        let (fields, values): (Vec<_>, Vec<_>) = turns.chain(ports).unzip();
        let (vectors, tick) = (self.vectors(), optional(self.board.tick.map(number)));
        let (handlers, [releases, timers]) =
            (vectors.iter().map(|vector| self.handler(vector)), self.timers(&vectors));
        quote! {
            #releases
            #[rtic::app(device = qsc_board::mps2, peripherals = false)]
            mod app {
                use super::*;
                #[shared]
                struct Shared {}
                #[local]
                struct Local { #(#fields),* }
                #[init]
                fn init(_: init::Context) -> (Shared, Local) {
                    mps2::prepare();
                    let plan = plan::start().unwrap();
                    let local = Local { #(#values),* };
                    mps2::start(&FIRMWARE, #tick);
                    (Shared {}, local)
                }
                #[idle]
                fn idle(_: idle::Context) -> ! { mps2::idle(&FIRMWARE) }
                #timers
                #(#handlers)*
            }
        }
    }
}
