//! `queries.rs`: a function or a struct for what each operator computes.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::expr::{Scope, rust_type};
use super::names::Names;
use super::wiring::nested;
use super::{Emitter, Module, doc, ident, number};
use crate::expr::{Accumulator, Expr, Kind, Measure};
use crate::lower::{Merge, Step, StepId, Work};
use crate::query::{Aggregate, Op, Select, Tap};

/// The parameter `name`, with an underscore unless one of `exprs` has a part that `needs` it.
fn parameter<'a>(name: &str, exprs: impl IntoIterator<Item = &'a Expr>, needs: fn(&Kind) -> bool) -> Ident {
    let is_used = exprs.into_iter().any(|expr| expr.contains(needs));
    ident(&if is_used { name.into() } else { format!("_{name}") })
}

/// `time` and `row`.
fn parameters<'a>(exprs: impl IntoIterator<Item = &'a Expr> + Clone) -> (Ident, Ident) {
    let time = parameter("time", exprs.clone(), |kind| *kind == Kind::Time);
    (time, parameter("row", exprs, |kind| matches!(kind, Kind::Column(_))))
}

impl Measure {
    fn name(&self) -> String {
        format!("{:?}", self.accumulator).split('(').next().unwrap_or_default().into()
    }

    fn rust_type(&self) -> TokenStream {
        let name = ident(&self.name());
        let argument = match self.accumulator {
            Accumulator::Count | Accumulator::Sum | Accumulator::Total | Accumulator::TimeAverage => {
                return quote!(#name);
            }
            Accumulator::Min | Accumulator::Max | Accumulator::First | Accumulator::Last => {
                rust_type(self.argument.ty)
            }
            Accumulator::Moments(order) => number(order),
        };
        quote!(#name<#argument>)
    }
}

impl Emitter<'_> {
    pub(super) fn queries(&self) -> Module {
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
                clippy::manual_range_contains,
                clippy::neg_multiply,
                clippy::nonminimal_bool,
                clippy::overly_complex_bool_expr,
                clippy::redundant_comparisons,
                reason = "names and formulas are the plan's own"
            )]
        };
        let accumulators =
            ["Count", "First", "Last", "Max", "Min", "Moments", "Sum", "Summary", "TimeAverage", "Total"];
        let items =
            self.analysis.circuit.steps.iter().enumerate().flat_map(|(id, step)| self.query(id, step));
        Module::new(head, items.collect())
            .importing(quote!(std::f64::consts), ["PI"])
            .importing(quote!(qsc_runtime::window), accumulators)
            .importing(quote!(qsc_runtime), ["Span", "State", "Tape", "Text", "Time", "random", "sql"])
            .importing(quote!(crate::rows), self.names.all_rows())
    }

    fn query(&self, id: StepId, step: &Step) -> Vec<TokenStream> {
        let node = &self.analysis.query.nodes[step.node];
        let about = |what: &str| doc(format!("{what} `{}`.", node.name));
        let output = self.names.row(step.row);
        let input_row =
            step.inputs.first().map_or(step.row, |port| self.analysis.circuit.steps[port.from].row);
        let (input, scope) =
            (self.names.row(input_row), Scope { columns: self.names.fields(input_row), ..Scope::default() });
        let (about, signature, body) = match (&step.work, &node.op) {
            (Work::Source, Op::Source(_, Tap::Signals(signals))) if !signals.is_empty() => {
                let (name, t) =
                    (self.names.local(id, "signal"), parameter("t", signals, |kind| *kind == Kind::Time));
                let count = parameter("number", signals, |kind| matches!(kind, Kind::Random(_)));
                let body =
                    self.construct(step, &Select::of(signals.clone()), Scope { is_signal: true, ..scope });
                (about("The signals of"), quote!(#name(#t: f64, #count: u64) -> #output), body)
            }
            (Work::Filter(Some(condition)), _) => {
                let (name, (time, row)) = (self.names.local(id, "passes"), parameters([condition]));
                (
                    about("The condition of"),
                    quote!(#name(#time: Time, #row: &#input) -> bool),
                    scope.truth(condition),
                )
            }
            (Work::Select(select), _) => {
                let (name, (time, row)) = (self.names.local(id, "select"), parameters(&select.entries));
                let signature = quote!(#name(#time: Time, #row: &#input) -> #output);
                (about("The columns of"), signature, self.construct(step, select, scope))
            }
            (Work::Join(merge), _) => {
                let (signature, body) = self.combination(id, step, merge);
                (about("The row that the inputs make for"), signature, body)
            }
            (Work::Aggregate(aggregate), _) => {
                let (about, [declaration, methods, state]) =
                    (about("What a pane keeps for"), self.summary(id, step, aggregate, scope));
                return vec![quote!(#about #declaration), methods, state];
            }
            _ => return Vec::new(),
        };
        vec![quote!(#about #[inline] pub fn #signature { #body })]
    }

    /// The step's row, after a variable for each entry that a later one reads.
    fn construct(&self, step: &Step, select: &Select, scope: Scope) -> TokenStream {
        let (row, fields) = (self.names.row(step.row), self.names.fields(step.row));
        let mut entry_fields: Vec<(usize, &Ident)> = select.columns.iter().copied().zip(fields).collect();
        entry_fields.sort_unstable();
        let variables = Names::variables(entry_fields.into_iter().map(|(_, field)| field));
        let scope = Scope { entries: &variables, ..scope };
        let mut is_read = vec![false; variables.len()];
        let mut parts: Vec<&Expr> = select.entries.iter().collect();
        while let Some(part) = parts.pop() {
            if let Kind::Entry(entry) = part.kind {
                is_read[entry] = true;
            }
            parts.extend(part.parts());
        }
        let lets = (0..variables.len()).filter(|&entry| is_read[entry]).map(|entry| {
            let (variable, ty) = (&variables[entry], rust_type(select.entries[entry].ty));
            let value = scope.value(&select.entries[entry]);
            quote!(let #variable: #ty = #value;)
        });
        let columns = select.columns.iter().zip(fields).map(|(&entry, field)| {
            let variable = &variables[entry];
            let value = if is_read[entry] { quote!(#variable) } else { scope.value(&select.entries[entry]) };
            if *field == value.to_string() { value } else { quote!(#field: #value) }
        });
        quote!(#(#lets)* #row { #(#columns),* })
    }

    fn combination(&self, id: StepId, step: &Step, merge: &Merge) -> (TokenStream, TokenStream) {
        let input_row = |port: usize| self.analysis.circuit.input(step, port).row;
        let variable = |port: usize| self.names.local(step.inputs[port].from, &format!("row{port}"));
        let ports = 0..step.inputs.len();
        let pattern = nested(&ports.clone().map(variable).map(|name| quote!(#name)).collect::<Vec<_>>());
        let types = nested(
            &ports.map(|port| self.names.row(input_row(port))).map(|row| quote!(#row)).collect::<Vec<_>>(),
        );
        let columns =
            merge.columns.iter().zip(self.names.fields(step.row)).map(|(&(port, column), field)| {
                let (input, own) = (variable(port), &self.names.fields(input_row(port))[column]);
                quote!(#field: #input.#own)
            });
        let (name, output) = (self.names.local(id, "combine"), self.names.row(step.row));
        (quote!(#name(#pattern: #types) -> #output), quote!(#output { #(#columns),* }))
    }

    fn summary(&self, id: StepId, step: &Step, aggregate: &Aggregate, scope: Scope) -> [TokenStream; 3] {
        let (name, output) = (self.names.summary(id), self.names.row(step.row));
        let (input, measures) =
            (self.names.row(self.analysis.circuit.input(step, 0).row), &aggregate.measures);
        let field = |(index, measure): (usize, &Measure)| {
            ident(&format!("{}_{index}", measure.name().to_lowercase()))
        };
        let fields: Vec<Ident> = measures.iter().enumerate().map(field).collect();
        let (types, kinds) =
            (measures.iter().map(Measure::rust_type), measures.iter().map(|measure| ident(&measure.name())));
        let added = || {
            measures
                .iter()
                .zip(&fields)
                .filter(|(measure, _)| measure.accumulator != Accumulator::TimeAverage)
        };
        let held = || measures.iter().zip(&fields).filter(|(measure, _)| measure.holds);
        let update = |(measure, field): (&Measure, &Ident)| {
            let value = match measure.accumulator {
                Accumulator::Count => scope.truth(&measure.argument),
                _ => scope.value(&measure.argument),
            };
            match measure.accumulator {
                Accumulator::TimeAverage => quote!(self.#field.hold(#value, span);),
                _ => quote!(self.#field.add(#value);),
            }
        };
        let ((time, row), adds) =
            (parameters(added().map(|(measure, _)| &measure.argument)), added().map(update));
        let hold = held().next().map(|_| {
            let ((time, row), holds) =
                (parameters(held().map(|(measure, _)| &measure.argument)), held().map(update));
            let span = ident(if added().count() < measures.len() { "span" } else { "_span" });
            quote! {
                const HOLDS: bool = true;
                #[inline]
                fn hold(&mut self, #time: Time, #row: &#input, #span: Span) { #(#holds)* }
            }
        });
        let (later, end) =
            (ident(if fields.is_empty() { "_later" } else { "later" }), parameters(&aggregate.entries).0);
        let result = self.construct(
            step,
            &Select::of(aggregate.entries.clone()),
            Scope { measures: &fields, ..scope },
        );
        let methods = quote! {
            impl Summary for #name {
                type Input = #input;
                type Output = #output;
                const EMPTY: Self = Self { #(#fields: #kinds::EMPTY),* };
                #hold
                #[inline]
                fn add(&mut self, #time: Time, #row: &#input) { #(#adds)* }
                #[inline]
                fn merge(&mut self, #later: &Self) { #(self.#fields.merge(&later.#fields);)* }
                fn finish(&self, #end: Time) -> #output { #result }
            }
        };
        [
            quote!(#[derive(Clone, Copy)] pub struct #name { #(#fields: #types),* }),
            methods,
            super::state(name, &fields),
        ]
    }
}
