//! Finds the filters that can be computed side by side, as those of a channel set can.

use crate::expr::{Filter, Stateful};
use crate::operators::prelude::*;

/// With fewer channels, a bank would fill no vector of AVX2 or gain too little for its code.
const FEWEST_FILTERS: usize = 4;

/// The last entry that has to be computed before `expr` can be.
fn latest(expr: &Expr, banks: &[Bank]) -> Option<usize> {
    match expr.kind {
        Kind::Entry(entry) => Some(banked_at(banks, entry).map_or(entry, |(bank, _)| bank.entries[0])),
        _ => expr.parts().into_iter().filter_map(|part| latest(part, banks)).max(),
    }
}

pub fn banks(select: &Select) -> Vec<Bank<'_>> {
    let calls: Vec<(usize, &Stateful, &[Expr])> = select.stateful_calls().collect();
    let mut banks = Vec::new();
    for (index, &(first, stateful, _)) in calls.iter().enumerate() {
        let (Stateful::Filter(filter @ Filter { timing: None, is_single: false, .. }), None) =
            (stateful, banked_at(&banks, first))
        else {
            continue;
        };
        let fits = |&&(entry, other, arguments): &&(usize, &Stateful, &[Expr])| {
            other == stateful
                && banked_at(&banks, entry).is_none()
                && latest(&arguments[0], &banks) < Some(first)
        };
        let (entries, arguments): (Vec<_>, _) =
            calls[index..].iter().filter(fits).map(|&(entry, _, arguments)| (entry, &arguments[0])).unzip();
        if entries.len() >= FEWEST_FILTERS {
            banks.push(Bank { field: ident(&format!("bank_{first}")), filter, entries, arguments });
        }
    }
    banks
}

/// What stands before the method that takes a tuple. Only inlined does it get wider instructions.
pub fn inline(has_bank: bool) -> TokenStream {
    if has_bank { quote!(const HAS_BANK: bool = true; #[inline(always)]) } else { quote!(#[inline]) }
}

/// What follows the operator's constructor.
pub fn simd(code: &Code, has_bank: bool) -> Option<TokenStream> {
    let simd = code.simd();
    has_bank.then(|| quote!(.with(#simd)))
}
