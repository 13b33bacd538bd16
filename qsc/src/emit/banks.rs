//! Finds the filters and the sums that can be computed side by side, as those of a channel set can.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::ident;
use crate::expr::{Accumulator, Expr, Filter, Kind, Memory};
use crate::lower::{Step, Work};
use crate::query::Select;

/// With fewer channels than these, a bank would fill no vector of AVX2 or gain too little for its code.
const FEWEST_FILTERS: usize = 4;
const FEWEST_SUMS: usize = 16;

/// The calls of one filter.
pub struct Bank<'a> {
    pub field: Ident,
    pub filter: &'a Filter,
    /// The entry of each channel, in order. All are computed just before the first.
    pub entries: Vec<usize>,
    pub arguments: Vec<&'a Expr>,
}

/// The bank that has `entry`, and its channel there.
pub fn place<'a>(banks: &'a [Bank<'a>], entry: usize) -> Option<(&'a Bank<'a>, usize)> {
    banks.iter().find_map(|bank| Some((bank, bank.entries.binary_search(&entry).ok()?)))
}

/// The last entry that has to be computed before `expr` can be.
fn latest(expr: &Expr, banks: &[Bank]) -> Option<usize> {
    match expr.kind {
        Kind::Entry(entry) => Some(place(banks, entry).map_or(entry, |(bank, _)| bank.entries[0])),
        _ => expr.parts().into_iter().filter_map(|part| latest(part, banks)).max(),
    }
}

pub fn banks(select: &Select) -> Vec<Bank<'_>> {
    let calls: Vec<(usize, &Memory, &[Expr])> = select.memories().collect();
    let mut banks = Vec::new();
    for (index, &(first, memory, _)) in calls.iter().enumerate() {
        let (Memory::Filter(filter @ Filter { timing: None, .. }), None) = (memory, place(&banks, first))
        else {
            continue;
        };
        let fits = |&&(entry, other, arguments): &&(usize, &Memory, &[Expr])| {
            other == memory && place(&banks, entry).is_none() && latest(&arguments[0], &banks) < Some(first)
        };
        let (entries, arguments): (Vec<_>, _) =
            calls[index..].iter().filter(fits).map(|&(entry, _, arguments)| (entry, &arguments[0])).unzip();
        if entries.len() >= FEWEST_FILTERS {
            banks.push(Bank { field: ident(&format!("bank_{first}")), filter, entries, arguments });
        }
    }
    banks
}

/// The measures of `step` that form a bank, in order.
pub fn sums(step: &Step) -> Vec<usize> {
    let Work::Aggregate(aggregate) = &step.work else { return Vec::new() };
    let measures = aggregate.measures.iter().enumerate();
    let sums = measures.filter(|(_, measure)| measure.accumulator == Accumulator::Sum && !measure.holds);
    let sums: Vec<usize> = sums.map(|(index, _)| index).collect();
    if sums.len() >= FEWEST_SUMS { sums } else { Vec::new() }
}

/// What stands before the method that takes a tuple. Only inlined does it get wider instructions.
pub fn inline(has_bank: bool) -> TokenStream {
    if has_bank { quote!(const HAS_BANK: bool = true; #[inline(always)]) } else { quote!(#[inline]) }
}

/// What follows the operator's constructor.
pub fn simd(has_bank: bool) -> Option<TokenStream> {
    has_bank.then(|| quote!(.with(run.simd())))
}
