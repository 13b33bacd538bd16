//! How a source's text is written, as far as its plan says.

use proc_macro2::{Literal, TokenStream};
use quote::quote;

use super::description::place;
use super::{ident, number};
use crate::plan::Dialect;
use crate::zone::Zone;

/// A constant expression of the runtime's type, with all its transitions.
pub(super) fn zone(Zone { name, first_offset, transitions }: Zone) -> TokenStream {
    let offset = number(first_offset);
    if transitions.is_empty() {
        return quote!(qsc_runtime::Zone::fixed(#name, #offset));
    }
    let seconds = transitions.iter().map(|&(second, _)| number(second));
    let offsets = transitions.iter().map(|&(_, offset)| number(offset));
    quote!(qsc_runtime::Zone { name: #name, first_offset: #offset, transitions: &[#((#seconds, #offsets)),*] })
}

pub(super) fn dialect(dialect: &Dialect) -> TokenStream {
    let Dialect {
        separator,
        decimal,
        dates,
        zone,
        repeated_hour,
        date,
        missing,
        skip_lines,
        ragged,
        skips_bad_rows,
    } = dialect;
    let fields = [
        separator.map(Literal::byte_character).map(|byte| quote!(separator: Some(#byte))),
        decimal.map(Literal::byte_character).map(|byte| quote!(decimal: Some(#byte))),
        dates.map(|order| ident(&format!("{order:?}"))).map(|order| quote!(dates: Some(DateOrder::#order))),
        zone.map(self::zone).map(|zone| quote!(zone: Some(#zone))),
        repeated_hour
            .map(|pass| ident(&format!("{pass:?}")))
            .map(|pass| quote!(repeated_hour: Some(qsc_runtime::host::Pass::#pass))),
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
