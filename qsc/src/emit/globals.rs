//! `params.rs` and `calls.rs`: the parameters and the user's functions that expressions use.

use std::collections::HashSet;

use proc_macro2::TokenStream;
use quote::quote;

use super::Emitter;
use crate::expr::Kind;
use crate::ir::Epoch;
use crate::plan::{Param, RustType, Setting, Signature};
use crate::rust::{Holder, Module, doc, float, ident, index, loops, null, number, rust_type, some, updated};

impl Emitter<'_> {
    fn is_used(&self, test: impl Fn(&Kind) -> bool) -> bool {
        self.analysis.query.exprs().any(|expr| expr.contains(&test))
    }

    /// Each with its default, for the plan.
    pub(super) fn defaults(&self) -> impl Iterator<Item = TokenStream> {
        let read: HashSet<usize> = self.names.params().members().collect();
        let params = self.analysis.plan.globals.params.iter().enumerate();
        params.map(move |(index, Param { name, value, limits, named_in })| {
            let (variant, value) = match value {
                Setting::Bool(value) => ("Bool", quote!(#value)),
                Setting::Int(value) => ("Int", number(*value)),
                Setting::Float(value) => ("Float", float(value, "")),
                Setting::Text(value) => ("Text", quote!(#value)),
                Setting::List(values) => {
                    let values = values.iter().map(|value| float(value, ""));
                    ("List", quote!(&[#(#values),*]))
                }
            };
            let (name, variant) = (&name.value, ident(variant));
            let limits = limits.map(|limits| limits.map(|limit| float(limit, "")));
            let fixed = named_in.as_ref().map(|key| format!("{key} names it, which is read at the start"));
            updated!(
                Param::new(#name, Setting::#variant(#value)),
                limits = some(limits.map(|[low, high]| quote!([#low, #high]))),
                fixed = some(fixed.or((!read.contains(&index)).then(|| "no expression reads it".into())))
            )
        })
    }

    pub(super) fn params(&self) -> Module {
        let (layout, params) = (self.names.params(), &self.analysis.plan.globals.params);
        let (mut fields, mut values, mut loads) = (Vec::new(), Vec::new(), Vec::new());
        for holder @ Holder { name, members } in &layout.holders {
            let value = &params[members[0]].value;
            let [ty, blank] = [rust_type(value.ty()), null(value.ty())].map(|item| {
                let length = if let Setting::List(items) = value { Some(number(items.len())) } else { None };
                holder.of_each(length.map_or(item.clone(), |length| quote!([#item; #length])))
            });
            fields.push(quote!(pub #name: #ty));
            let first = number(members[0]);
            values.push(if holder.is_array() {
                quote!(#name: #blank)
            } else {
                quote!(#name: given[#first].read()?)
            });
            loads.extend(members.iter().filter(|_| holder.is_array()).map(|&member| {
                let (slot, member) = (&layout[member], index(member));
                quote!(params.#slot = given[#member].read()?;)
            }));
        }
        let loads = loops(loads);
        let result = quote!(Params { #(#values),* });
        let body = match loads.is_empty() {
            true => quote!(Ok(#result)),
            false => quote!(let mut params = #result; #(#loads)* Ok(params)),
        };
        let mut items = vec![quote!(pub struct Params { #(#fields),* })];
        let is_there = |epoch: &Epoch| self.analysis.query.used().any(|(_, node)| node.epoch == *epoch);
        if self.analysis.query.is_bare {
            items.push(self.constant_params());
        } else {
            items.push(quote!(pub fn read(given: &[Param]) -> Result<Params, String> { #body }));
            items.extend(
                [Epoch::Relative, Epoch::Calendar, Epoch::Unix].into_iter().filter(is_there).map(lookup),
            );
        }
        let head = quote! {
            //! The parameters that expressions read, as they are at each timestamp.
            #![allow(dead_code, reason = "what reads one may be pruned")]
            #![allow(clippy::needless_range_loop, reason = "the members of channel sets go by their numbers")]
        };
        Module::new(head, if fields.is_empty() { Vec::new() } else { items })
            .importing(quote!(qsc_host), ["Param"])
            .importing(quote!(qsc_core), ["Text"])
    }

    /// The lookup of a library, in which each has its default for good.
    fn constant_params(&self) -> TokenStream {
        let constant = |&member: &usize| match &self.analysis.plan.globals.params[member].value {
            Setting::Bool(value) => quote!(Some(#value)),
            Setting::Int(value) => crate::rust::optional(Some(number(*value))),
            Setting::Float(value) => float(value, ""),
            Setting::Text(value) => quote!(Text::constant(#value)),
            Setting::List(values) => {
                let values = values.iter().map(|value| float(value, ""));
                quote!([#(#values),*])
            }
        };
        let fields = self.names.params().holders.iter().map(|holder @ Holder { name, members }| {
            let values = members.iter().map(constant);
            if holder.is_array() { quote!(#name: [#(#values),*]) } else { quote!(#name: #(#values)*) }
        });
        let name = ident(Epoch::Relative.params_at());
        quote! {
            #[inline(always)]
            #[allow(clippy::approx_constant, reason = "the values are the plan's own")]
            pub fn #name(_: Time) -> &'static Params { &const { Params { #(#fields),* } } }
        }
    }

    pub(super) fn calls(&self) -> Module {
        let signatures =
            self.analysis.plan.globals.functions.iter().flat_map(|functions| &functions.signatures);
        let used = signatures.filter(|signature| {
            self.is_used(|kind| matches!(kind, Kind::User(name, ..) if *name == signature.name))
        });
        let head = quote! {
            //! The functions of `user.rs`, on values that may be NULL.
            #![allow(non_snake_case, clippy::question_mark, clippy::too_many_arguments, reason = "they follow the user's own")]
            #![allow(dead_code, reason = "what calls one may be pruned")]
        };
        Module::new(head, used.map(wrapper).collect())
            .importing(quote!(qsc_core), ["sql"])
            .importing(quote!(crate), ["user"])
    }
}

/// The function that has the parameters at a timestamp of `epoch`.
fn lookup(epoch: Epoch) -> TokenStream {
    let (name, epoch) = (ident(epoch.params_at()), ident(&format!("{epoch:?}")));
    quote! {
        #[inline(always)]
        pub fn #name(time: Time) -> &'static Params {
            thread_local!(static CACHE: qsc_host::ParamCache<Params> = const { qsc_host::ParamCache::new() });
            CACHE.with(|cache| cache.at(qsc_formats::Epoch::#epoch, time))
        }
    }
}

fn wrapper(Signature { name, arguments, result }: &Signature) -> TokenStream {
    let variables: Vec<_> = (0..arguments.len()).map(|index| ident(&format!("x{index}"))).collect();
    let (types, nothing) = (arguments.iter().map(|argument| rust_type(argument.ty)), null(result.ty));
    let unwrap = |(RustType { ty, is_optional }, variable): (&RustType, _)| {
        let option = if ty.is_float() { quote!(sql::known(#variable)) } else { quote!(#variable) };
        match is_optional {
            true => ty.is_float().then(|| quote!(let #variable = #option;)),
            false => Some(quote!(let Some(#variable) = #option else { return #nothing };)),
        }
    };
    let (about, name) = (doc(format!("Calls `{name}`.")), ident(name));
    let unwraps = arguments.iter().zip(&variables).map(unwrap);
    let (call, ty) = (quote!(user::#name(#(#variables),*)), rust_type(result.ty));
    let value = match (result.ty.is_float(), result.is_optional) {
        (true, true) => quote!(#call.unwrap_or(#nothing)),
        (false, false) => quote!(Some(#call)),
        _ => call,
    };
    quote!(#about #[inline] pub fn #name(#(#variables: #types),*) -> #ty { #(#unwraps)* #value })
}
