//! What a step writes its part of the generated crate with.
//!
//! Paths into the runtime's core begin with one of its modules, as in `ops::Filter`. The printer imports them.

use std::collections::BTreeSet;
use std::ops::Deref;

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::{Clock, Names, RowId, Site, State, Step, StepId};
use crate::expr::Expr;
use crate::plan::Type;
use crate::rust::{Scope, doc, grid, ident, nested, number, parameters, rust_type};
use crate::units::Span;

/// What the steps have added to each file.
#[derive(Default)]
pub struct Items {
    pub queries: Vec<TokenStream>,
    pub memory: Vec<TokenStream>,
    pub taps: Vec<TokenStream>,
    pub rules: Vec<TokenStream>,
    /// Files of numbers, by their paths within `src/`.
    pub data: Vec<(String, String)>,
    /// The statics in which steps note their data for `qsc adapt`.
    pub statistics: Vec<(StepId, Ident)>,
    /// The features of the runtime that they need.
    pub features: BTreeSet<&'static str>,
}

/// The runtime's operator of a step, and what that reads.
pub struct Stage {
    pub operator: TokenStream,
    pub input: TokenStream,
}

pub struct Code<'a> {
    pub site: Site<'a>,
    pub state: &'a State,
    pub names: &'a Names,
    /// For each input: the end of its ring with its quota, and the key of the step that writes it.
    pub readers: Vec<TokenStream>,
    pub input_keys: &'a [String],
    pub items: &'a mut Items,
}

impl<'a> Deref for Code<'a> {
    type Target = Site<'a>;

    fn deref(&self) -> &Site<'a> {
        &self.site
    }
}

impl<'a> Code<'a> {
    /// `operator` on the first input.
    pub fn stage(&self, operator: TokenStream) -> Option<Stage> {
        Some(Stage { operator, input: self.readers[0].clone() })
    }

    /// The vector instructions that its operator may use.
    pub fn simd(&self) -> TokenStream {
        if self.query.is_bare { quote!(dsp::Simd::PORTABLE) } else { quote!(run.simd()) }
    }

    pub fn input_type(&self, port: usize) -> &'a Ident {
        self.names.row(self.input(port).row)
    }

    pub fn output_type(&self) -> &'a Ident {
        self.names.row(self.step().row)
    }

    /// For expressions over its first input.
    pub fn scope(&self) -> Scope<'a> {
        self.scope_of(self.ports().next().map_or(self.step(), |port| self.input(port)).row)
    }

    /// For those over any `row`.
    pub fn scope_of(&self, row: RowId) -> Scope<'a> {
        Scope {
            columns: &self.names.fields(row).slots,
            params: &self.names.params().slots,
            params_at: self.node().epoch.params_at(),
            ..Scope::default()
        }
    }

    /// A doc comment that ends in the node's name.
    pub fn about(&self, what: &str) -> TokenStream {
        doc(format!("{what} `{}`.", self.node().name))
    }

    /// Adds a function to `queries.rs`, and returns its path. `rest` is all that follows its name.
    pub fn function(&mut self, suffix: &str, what: &str, rest: TokenStream) -> TokenStream {
        let (about, name) = (self.about(what), self.names.local(self.id, suffix));
        self.items.queries.push(quote!(#about #[inline] pub fn #name #rest));
        quote!(queries::#name)
    }

    /// `time` and `row`, for a function that computes `exprs` of a tuple of its first input.
    pub fn parameters<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr> + Clone) -> TokenStream {
        let ((time, row), input) = (parameters(exprs), self.input_type(0));
        quote!(#time: Time, #row: &#input)
    }

    /// Adds a static to `memory.rs`, and returns its path. `rest` is its type and its value.
    pub fn memory(&mut self, suffix: &str, why: &str, rest: TokenStream) -> TokenStream {
        let (about, name) = (doc(why), self.names.global(self.id, suffix));
        self.items.memory.push(quote!(#about pub static #name: #rest;));
        quote!(memory::#name)
    }

    pub fn slab(&mut self, suffix: &str, element: TokenStream, count: u64, why: &str) -> TokenStream {
        let count = number(count);
        self.memory(suffix, why, quote!(Slab<#element, #count> = Slab::new()))
    }

    /// The same for an array that `qsc adapt` is given.
    pub fn statistics(&mut self, suffix: &str, element: TokenStream, count: usize, why: &str) -> TokenStream {
        let count = number(count);
        self.items.statistics.push((self.id, self.names.global(self.id, suffix)));
        self.memory(suffix, why, quote!([#element; #count] = [const { #element::new() }; #count]))
    }

    /// Adds coefficients to `taps.rs`: a table, or with `is_flat` its only row. The numbers get a file of their own.
    pub fn taps(
        &mut self,
        suffix: &str,
        about: &str,
        rows: &[Vec<f64>],
        ty: Type,
        is_flat: bool,
    ) -> TokenStream {
        let spell =
            |&value: &f64| if ty == Type::F32 { format!("{:?}", value as f32) } else { format!("{value:?}") };
        let line = |values: &[f64]| values.iter().map(spell).collect::<Vec<_>>().join(", ");
        let row = |row: &Vec<f64>| format!("[{}]", row.chunks(8).map(line).collect::<Vec<_>>().join(",\n "));
        let numbers = rows.iter().map(row).collect::<Vec<_>>().join(",\n");
        let (sample, [width, height]) = (rust_type(ty), [rows[0].len(), rows.len()].map(number));
        let (ty, numbers) = match is_flat {
            true => (quote!([#sample; #width]), numbers),
            false => (quote!([[#sample; #width]; #height]), format!("[{numbers}]")),
        };
        let about = doc(format!("For `{}`: {about}.", self.node().name));
        let name = self.names.global(self.id, suffix);
        let path = format!("taps/{}.txt", self.names.local(self.id, suffix));
        self.items.taps.push(quote!(#about pub static #name: #ty = include!(#path);));
        self.items.data.push((path, numbers + "\n"));
        quote!(&taps::#name)
    }

    /// The function that makes `columns` of a row of each of its first `inputs`.
    pub fn combination(&mut self, inputs: usize, columns: &[(usize, usize)]) -> TokenStream {
        let (step, row, names) = (self.step(), self.row(), self.names);
        let given = |port: usize| self.circuit.given_row(step, port);
        let variable = |port: usize| {
            let name = names.local(step.inputs[port].from, &format!("row{port}"));
            let is_read = row.columns().any(|column| columns[column].0 == port);
            if is_read { name } else { ident(&format!("_{name}")) }
        };
        let pattern = nested((0..inputs).map(variable));
        let (types, output) = (nested((0..inputs).map(|port| names.row(given(port)))), self.output_type());
        let values = row.columns().map(|index| {
            let (port, column) = columns[index];
            let (input, source) = (variable(port), &names.fields(given(port))[column]);
            (index, quote!(#input.#source))
        });
        let body = names.fields(step.row).whole_row(output, values);
        let rest = quote!((#pattern: #types) -> #output { #body });
        self.function("combine", "The row that the inputs make for", rest)
    }
}

/// The clock of what `step` writes.
pub fn grid_of(step: &Step) -> TokenStream {
    grid(step.rate, if let Clock::Grid(origin) = step.clock { origin } else { Span::ZERO })
}

pub fn gaps(are_marked: bool) -> TokenStream {
    if are_marked { quote!(ops::Gaps::Marked) } else { quote!(ops::Gaps::Unmarked) }
}
