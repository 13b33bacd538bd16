//! How a source's text is written, as far as its plan says.

use proc_macro2::{Literal, TokenStream};
use quote::quote;

use super::description::place;
use super::{ident, number};
use crate::plan::Dialect;

pub(super) fn dialect(dialect: &Dialect) -> TokenStream {
    let Dialect { separator, decimal, dates, zone, date, missing, skip_lines, ragged, skips_bad_rows } =
        dialect;
    let fields = [
        separator.map(Literal::byte_character).map(|byte| quote!(separator: Some(#byte))),
        decimal.map(Literal::byte_character).map(|byte| quote!(decimal: Some(#byte))),
        dates.map(|order| ident(&format!("{order:?}"))).map(|order| quote!(dates: Some(DateOrder::#order))),
        zone.map(number).map(|seconds| quote!(zone: Some(#seconds))),
        date.as_ref().map(place).map(|place| quote!(date: Some(#place))),
        (!missing.is_empty()).then(|| quote!(missing: &[#(#missing),*])),
        (*skip_lines > 0).then(|| number(*skip_lines)).map(|lines| quote!(skip_lines: #lines)),
        ragged.then(|| quote!(ragged: true)),
        skips_bad_rows.then(|| quote!(skips_bad_rows: true)),
    ];
    let rest = fields.iter().any(Option::is_none).then(|| quote!(..Dialect::DETECTED));
    let given: Vec<TokenStream> = fields.into_iter().flatten().collect();
    if given.is_empty() { quote!(Dialect::DETECTED) } else { quote!(Dialect { #(#given,)* #rest }) }
}
