//! Builds Rust from tokens: literals, expressions and files.

mod expr;
mod identifiers;
mod layout;
mod loops;
mod module;
mod stateful;

pub use {expr::*, identifiers::*, layout::*, loops::*, module::*, stateful::*};

use proc_macro2::{Ident, Literal, TokenStream};
use qsc_core::Zone;
use quote::{ToTokens, quote};

use crate::diagnostic::printable;
use crate::expr::{Expr, Kind};
use crate::units::{Rate, Span};

/// How a struct is handed over. Something stands in each place that is `pruned`, so that its form
/// stays as it is declared.
pub fn state_impl(
    name: &Ident,
    kept: impl IntoIterator<Item = TokenStream>,
    pruned: impl IntoIterator<Item = (usize, TokenStream)>,
) -> TokenStream {
    let mut passes: Vec<TokenStream> = kept.into_iter().collect();
    pruned.into_iter().for_each(|(place, blank)| passes.insert(place, blank));
    let tape = ident(if passes.is_empty() { "_tape" } else { "tape" });
    let passes = block(passes.iter().map(|pass| quote!(#pass;)));
    quote!(impl State for #name { fn pass(&mut self, #tape: &mut Tape) { #passes } })
}

pub fn optional(value: Option<impl ToTokens>) -> TokenStream {
    value.map_or(quote!(None), |value| quote!(Some(#value)))
}

/// A struct whose fields are those of a constant or a constructor, but for the values that are `Some`.
macro_rules! updated {
    ($($path:ident)::+ $(($($arguments:tt)*))?, $($field:ident = $value:expr),+) => {
        $crate::rust::update(
            quote::quote!($($path)::+),
            quote::quote!($(($($arguments)*))?),
            &[$($value.map(|value| quote::quote!($field: #value))),+],
        )
    };
}
pub(crate) use updated;

pub fn update(base: TokenStream, arguments: TokenStream, fields: &[Option<TokenStream>]) -> TokenStream {
    let (mut ty, fields): (Vec<_>, Vec<_>) =
        (base.clone().into_iter().collect(), fields.iter().flatten().collect());
    ty.truncate(ty.len() - 3);
    if fields.is_empty() {
        quote!(#base #arguments)
    } else {
        quote!(#(#ty)* { #(#fields,)* ..#base #arguments })
    }
}

/// Values for `updated!`, each `None` where it is nothing, false or zero.
pub fn some(value: Option<impl ToTokens>) -> Option<TokenStream> {
    value.map(|value| quote!(Some(#value)))
}

pub fn flag(value: bool) -> Option<bool> {
    value.then_some(true)
}

pub fn nonzero(value: Span) -> Option<TokenStream> {
    (value != Span::ZERO).then(|| span(value))
}

pub fn positive(value: u64) -> Option<TokenStream> {
    (value > 0).then(|| number(value))
}

pub fn slice(items: impl IntoIterator<Item = impl ToTokens>) -> Option<TokenStream> {
    let items: Vec<_> = items.into_iter().collect();
    (!items.is_empty()).then(|| quote!(&[#(#items),*]))
}

pub fn ident(name: &str) -> Ident {
    Ident::new(name, proc_macro2::Span::call_site())
}

/// A doc comment. Whatever it quotes of the plan stays on its one line.
pub fn doc(text: impl AsRef<str>) -> TokenStream {
    let text = format!(" {}", printable(text.as_ref()));
    quote!(#[doc = #text])
}

/// A whole number, with its thousands set apart.
pub fn number(value: impl TryInto<i128>) -> TokenStream {
    let value: i128 = value.try_into().unwrap_or(i128::MAX);
    let mut digits = value.unsigned_abs().to_string();
    if digits.len() > 4 {
        (1..digits.len()).rev().skip(2).step_by(3).for_each(|at| digits.insert(at, '_'));
    }
    let digits = syn::LitInt::new(&digits, proc_macro2::Span::call_site());
    if value < 0 { quote!(-#digits) } else { digits.into_token_stream() }
}

/// The shortest spelling that reads back to the same bits.
pub fn float(digits: impl std::fmt::Debug, suffix: &str) -> TokenStream {
    let text = format!("{digits:?}{suffix}");
    let magnitude: Literal = text.trim_start_matches('-').parse().expect("a finite float is a literal");
    if text.starts_with('-') { quote!(-#magnitude) } else { magnitude.into_token_stream() }
}

pub fn span(span: Span) -> TokenStream {
    match span.finite().map(|span| number(span.0)) {
        _ if span == Span::ZERO => quote!(Span::ZERO),
        Some(nanos) => quote!(Span(#nanos)),
        None => quote!(Span::FOREVER),
    }
}

pub fn grid(rate: Rate, origin: Span) -> TokenStream {
    let (tuples, seconds, nanos) = (number(rate.terms().0), number(rate.terms().1), number(origin.0));
    let from = (origin != Span::ZERO).then(|| quote!(.from(Time(#nanos))));
    quote!(Grid::new(#tuples, #seconds) #from)
}

/// A constant expression of the runtime's type, with all its transitions.
pub fn zone(Zone { name, first_offset, transitions }: Zone) -> TokenStream {
    let offset = number(first_offset);
    if transitions.is_empty() {
        return quote!(Zone::fixed(#name, #offset));
    }
    let seconds = transitions.iter().map(|&(second, _)| number(second));
    let offsets = transitions.iter().map(|&(_, offset)| number(offset));
    quote!(Zone { name: #name, first_offset: #offset, transitions: &[#((#seconds, #offsets)),*] })
}

/// Pairs within pairs, as evenly as they divide.
pub fn nested(items: impl IntoIterator<Item = impl ToTokens>) -> TokenStream {
    let mut left: Vec<TokenStream> = items.into_iter().map(ToTokens::into_token_stream).collect();
    if left.len() == 1 {
        return left.remove(0);
    }
    let right = left.split_off(left.len() / 2);
    let (left, right) = (nested(left), nested(right));
    quote!((#left, #right))
}

/// The parameter `name`, with an underscore unless one of `exprs` has a part that `needs` it.
pub fn parameter<'a>(
    name: &str,
    exprs: impl IntoIterator<Item = &'a Expr>,
    needs: fn(&Kind) -> bool,
) -> Ident {
    let is_used = exprs.into_iter().any(|expr| expr.contains(needs));
    ident(&if is_used { name.into() } else { format!("_{name}") })
}

/// Whether its code needs the timestamp, to count an overflow at it or to read a parameter as it was then.
pub fn needs_time(expr: &Expr) -> bool {
    expr.walk().any(|part| part.is_checked() || matches!(part.kind, Kind::Param(..)))
}

/// `time` and `row`.
pub fn parameters<'a>(exprs: impl IntoIterator<Item = &'a Expr> + Clone) -> (Ident, Ident) {
    let time = match exprs.clone().into_iter().any(needs_time) {
        true => ident("time"),
        false => parameter("time", exprs.clone(), |kind| *kind == Kind::Time),
    };
    (time, parameter("row", exprs, |kind| matches!(kind, Kind::Column(_))))
}
