//! What firmware measures, and the lines that it sends.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::Program;
use crate::emit::library::Port;
use crate::ir::StepId;
use crate::plan::Type;
use crate::report::name_of;
use crate::rust::{Slot, doc, ident, number, span};
use crate::schedule::board::Line;

/// The value of a `column` in the `row` that was taken from `port`.
fn value(port: &Port, column: usize) -> TokenStream {
    let field = &port.fields[column];
    let holder = port.fields.holders.iter().position(|holder| holder.name == field.name);
    let value = match port.columns[column].ty {
        Type::F32 => quote!(Value::F32(row.#field)),
        Type::F64 => quote!(Value::F64(row.#field)),
        Type::I64 => quote!(Value::Integer(row.#field)),
        Type::I16 | Type::I32 => quote!(Value::Integer(row.#field.into())),
        Type::Bool => quote!(Value::Bool(row.#field)),
        Type::Text(_) => quote!(Value::Text(&row.#field)),
    };
    match holder
        .and_then(|holder| port.null_flags[holder].clone())
        .map(|name| Slot { name, element: field.element })
    {
        Some(is_null) => quote!(if row.#is_null { Value::Null } else { #value }),
        None => value,
    }
}

/// The function that sends the rows of a `port`.
pub(super) fn sender(port: &Port) -> Ident {
    ident(&format!("send_{}", port.name))
}

impl Program<'_> {
    fn of_step(&self, step: StepId, suffix: &str) -> Ident {
        self.emitter.names.global(step, suffix)
    }

    /// The statics of a task and of its steps.
    fn measurements(&self, task: usize) -> TokenStream {
        let (analysis, mut statics) = (self.analysis, Vec::new());
        let steps = Vec::from_iter(self.steps[task].iter().map(|&id| {
            let name = name_of(analysis, id);
            if !analysis.circuit.steps[id].is_sink() {
                let (fill, capacity) = (self.of_step(id, "fill"), number(analysis.sizes.steps[id].capacity));
                statics.push(quote!(static #fill: Fill = Fill::new(#name, #capacity);));
                return quote!(Step::Ring(&#fill));
            }
            let (delays, bound) = (self.of_step(id, "delays"), span(analysis.schedule.delay(id).total()));
            statics.push(quote!(static #delays: Timing = Timing::new(#name, #bound);));
            self.board.line(id).map_or(quote!(Step::Discard(&#delays)), |_| quote!(Step::Other))
        }));
        let [responses, whole] = ["RESPONSES", "TASK"].map(|suffix| self.of_task(task, suffix));
        let (name, bound) = (&self.interface.tasks[task].title, span(analysis.schedule.tasks[task].response));
        quote! {
            #(#statics)*
            static #responses: Timing = Timing::new(#name, #bound);
            static #whole: Task = Task { responses: &#responses, steps: &[#(#steps),*] };
        }
    }

    fn outbox(&self, line: &Line) -> TokenStream {
        let [bytes, outbox, delays] =
            ["bytes", "outbox", "delays"].map(|suffix| self.of_step(line.step, suffix));
        let waiting = self.board.waiting(line, &self.analysis.schedule);
        let [lines, longest, ticks] = [waiting, line.bytes[1], line.ticks_per_byte].map(number);
        let about =
            doc(format!("The lines of a delay of {}.", self.analysis.schedule.delay(line.step).total()));
        quote! {
            #about
            static #bytes: [AtomicU8; Outbox::size(#lines, #longest)] = [const { AtomicU8::new(0) }; _];
            static #outbox: Outbox = Outbox::new(&#bytes, #longest, #ticks, &#delays);
        }
    }

    pub(super) fn statics(&self) -> Vec<TokenStream> {
        let hertz = number(self.board.chip.clock.value.hertz().round() as u64);
        let tasks = (0..self.steps.len()).map(|task| self.of_task(task, "TASK"));
        let sinks = self.analysis.circuit.sinks().map(|(id, _)| self.of_step(id, "delays"));
        let outboxes = self.board.lines.iter().map(|Line { step, uart, .. }| {
            let (outbox, number, cycles) =
                (self.of_step(*step, "outbox"), number(uart.number), number(uart.cycles_per_bit));
            quote!((&#outbox, #number, #cycles))
        });
        let firmware = quote! {
            static CLOCK: Clock = Clock::new(#hertz);
            static FIRMWARE: Firmware =
                Firmware { clock: &CLOCK, tasks: &[#(&#tasks),*], sinks: &[#(&#sinks),*], outboxes: &[#(#outboxes),*] };
        };
        let measurements = (0..self.steps.len()).map(|task| self.measurements(task));
        [firmware]
            .into_iter()
            .chain(measurements)
            .chain(self.board.lines.iter().map(|line| self.outbox(line)))
            .collect()
    }

    pub(super) fn senders(&self) -> impl Iterator<Item = TokenStream> {
        self.interface.sinks.iter().filter_map(|port| {
            let uart = self.board.line(port.step)?.uart;
            let columns = port.columns.iter().enumerate().map(|(index, column)| {
                let (separator, value) = (uart.separator(&column.name), value(port, index));
                quote!(line.column(#separator, #value);)
            });
            let (name, ty, outbox, is_json) =
                (sender(port), &port.ty, self.of_step(port.step, "outbox"), uart.is_json);
            let about = doc(format!(
                "Spells the rows of `{}` for {}. Returns whether none is left.",
                port.title, uart.port.device.value
            ));
            Some(quote! {
                #about
                fn #name(port: &mut Output<plan::ports::#ty>) -> bool {
                    while #outbox.has_room() {
                        let Some(row) = port.take() else { return true };
                        #outbox.write(Time(row.time_ns), #is_json, |line| { #(#columns)* });
                        mps2::wake_uarts();
                    }
                    false
                }
            })
        })
    }
}
