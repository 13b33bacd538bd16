//! The code that takes a source's signals out of a frame.

use std::collections::BTreeMap;

use proc_macro2::Ident;

use super::dbc::{Encoding, Field, Message, Selector, Signal};
use crate::connectors::prelude::*;

pub fn hex(value: impl Into<u64>) -> TokenStream {
    let literal = syn::LitInt::new(&format!("{:#x}", value.into()), proc_macro2::Span::call_site());
    quote!(#literal)
}

/// The bits of a signal as a `u64`, and whether that expression has no operator at its top.
fn bits(signal: &Signal) -> (TokenStream, bool) {
    let (byte, before) = signal.start();
    let (is_wide, byte) = (before + signal.bits > 64, number(byte));
    let width = if is_wide { 128 } else { 64 };
    let (load, shift) = match signal.field {
        Field::Intel(_) if is_wide => (quote!(frame.wide_little_endian(#byte)), before),
        Field::Intel(_) => (quote!(frame.little_endian(#byte)), before),
        Field::Motorola(_) if is_wide => (quote!(frame.wide_big_endian(#byte)), width - before - signal.bits),
        Field::Motorola(_) => (quote!(frame.big_endian(#byte)), width - before - signal.bits),
        Field::Identifier => (quote!(frame.identifier()), 0),
        Field::IsExtended => return (quote!(u64::from(frame.is_extended())), true),
        Field::Length => return (quote!(u64::from(frame.length)), true),
    };
    let (mask, places) = (hex(u64::MAX >> (64 - signal.bits)), number(shift));
    match (shift, is_wide, shift + signal.bits == width || signal.bits == 64) {
        (_, true, true) => (quote!((#load >> #places) as u64), false),
        (_, true, false) => (quote!((#load >> #places) as u64 & #mask), false),
        (0, _, true) => (load, true),
        (0, _, false) => (quote!(#load & #mask), false),
        (_, _, true) => (quote!(#load >> #places), false),
        (_, _, false) => (quote!((#load >> #places) & #mask), false),
    }
}

/// Its raw value: a `u64`, an `i64` or an `f64`.
fn raw(signal: &Signal) -> TokenStream {
    let ((bits, is_plain), count) = (bits(signal), number(signal.bits));
    match signal.encoding {
        Encoding::Unsigned => bits,
        Encoding::Signed => quote!(qsc_formats::can::signed(#bits, #count)),
        Encoding::Float if signal.bits == 64 => quote!(f64::from_bits(#bits)),
        Encoding::Float if is_plain => quote!(f64::from(f32::from_bits(#bits as u32))),
        Encoding::Float => quote!(f64::from(f32::from_bits((#bits) as u32))),
    }
}

/// The datum of the value of `raw`.
fn value(signal: &Signal, is_whole: bool) -> TokenStream {
    let figure = |figure: f64| if is_whole { number(figure as i64) } else { float(figure, "") };
    let raw = match (signal.encoding, is_whole) {
        (Encoding::Signed, true) | (Encoding::Float, _) => quote!(raw),
        (_, true) => quote!(raw as i64),
        (_, false) => quote!(raw as f64),
    };
    let scale = (signal.scale != 1.0).then(|| figure(signal.scale)).into_iter();
    let size = figure(signal.offset.abs());
    let offset = match signal.offset {
        offset if offset < 0.0 => quote!(- #size),
        // Adding 0 makes −0 a plain one.
        offset if offset > 0.0 || signal.scale < 0.0 && !is_whole => quote!(+ #size),
        _ => quote!(),
    };
    let variant = ident(if is_whole { "Integer" } else { "Float" });
    quote!(qsc_formats::Datum::#variant(#raw #(* #scale)* #offset))
}

/// The raw values that the DBC's range allows, unless those are all. It rounds, as the figures of that range do.
fn valid_raws(signal: &Signal) -> Option<TokenStream> {
    let ends = signal.raw_ends(signal.range.filter(|_| signal.scale != 0.0)?);
    let [low, high] = match signal.encoding {
        Encoding::Float => ends.map(|end| float(end.clamp(f64::MIN, f64::MAX), "")),
        _ => {
            let all = signal.raw_range();
            Some(ends.map(|end| (end.round() as i128).clamp(all[0], all[1])))
                .filter(|ends| *ends != all)?
                .map(number)
        }
    };
    Some(quote!((#low..=#high)))
}

fn put(signal: &Signal, (column, ty): (usize, Type), nulls_outside_range: bool) -> TokenStream {
    let (column, raw) = (number(column), raw(signal));
    let put = match ty {
        Type::Bool => quote!(qsc_formats::can::put(row, #column, qsc_formats::Datum::Bool(raw != 0));),
        Type::Text(_) => {
            let (raws, labels) = (signal.labels.keys().copied().map(number), signal.labels.values());
            let value = value(signal, signal.whole_range().is_some());
            quote! {
                let label = match raw { #(#raws => Some(#labels),)* _ => None };
                qsc_formats::can::put_label(row, #column, label, #value);
            }
        }
        ty => {
            let value = value(signal, ty.is_integer());
            quote!(qsc_formats::can::put(row, #column, #value);)
        }
    };
    match valid_raws(signal).filter(|_| nulls_outside_range && ty.is_number()) {
        Some(valid) => quote!(let raw = #raw; if #valid.contains(&raw) { #put }),
        None => quote!(let raw = #raw; #put),
    }
}

fn condition(Selector { values, .. }: &Selector, multiplexor: &Ident) -> TokenStream {
    let patterns = values.iter().map(|&[first, last]| {
        let [from, to] = [first, last].map(number);
        if first == last { from } else { quote!(#from..=#to) }
    });
    match values[..] {
        [] => quote!(false),
        [[first, last]] if first == last => quote!(#multiplexor == #(#patterns)*),
        _ => quote!(matches!(#multiplexor, #(#patterns)|*)),
    }
}

/// The signals that the same frames have.
struct Page<'a> {
    selectors: Vec<&'a Selector>,
    bytes: u32,
    puts: Vec<TokenStream>,
}

/// That of `signal`, which now needs its bytes.
fn page<'a, 'p>(pages: &'p mut Vec<Page<'a>>, message: &'a Message, signal: &'a Signal) -> &'p mut Page<'a> {
    let selectors = message.selectors(signal);
    let index = pages.iter().position(|page| page.selectors == selectors).unwrap_or_else(|| {
        pages.push(Page { selectors, bytes: 0, puts: Vec::new() });
        pages.len() - 1
    });
    pages[index].bytes = pages[index].bytes.max(signal.end());
    &mut pages[index]
}

/// The body of the runtime's `Message::decode`. Each of `columns` is a signal's number, and a type.
pub fn body(message: &Message, columns: &[(usize, Type)], nulls_outside_range: bool) -> TokenStream {
    let mut pages = vec![Page { selectors: Vec::new(), bytes: 0, puts: Vec::new() }];
    let (mut names, mut multiplexors) =
        (Taken::of(&["frame", "label", "needed", "raw", "row"]), BTreeMap::new());
    for (column, &(signal, ty)) in columns.iter().enumerate() {
        let signal = &message.signals[signal];
        for &Selector { multiplexor: index, .. } in message.selectors(signal) {
            page(&mut pages, message, &message.signals[index]);
            multiplexors
                .entry(index)
                .or_insert_with(|| names.ident(&snake(&message.signals[index].name, "page")));
        }
        page(&mut pages, message, signal).puts.push(put(signal, (column, ty), nulls_outside_range));
    }
    let bindings = multiplexors.iter().map(|(&index, name)| {
        let (bits, _) = bits(&message.signals[index]);
        quote!(let #name = #bits;)
    });
    let (always, least) = (&pages[0].puts, pages[0].bytes);
    let is_longer = |page: &Page| page.bytes > least;
    let selected = pages[1..].iter().filter(|page| is_longer(page) || !page.puts.is_empty()).map(|page| {
        let conditions =
            page.selectors.iter().map(|selector| condition(selector, &multiplexors[&selector.multiplexor]));
        let (bytes, puts) = (is_longer(page).then(|| number(page.bytes)).into_iter(), &page.puts);
        quote!(if #(#conditions)&&* { #(needed = needed.max(#bytes);)* #(#puts)* })
    });
    let least = number(least);
    match pages.iter().any(is_longer) {
        true => quote!(let mut needed: u8 = #least; #(#bindings)* #(#always)* #(#selected)* needed),
        false => quote!(#(#bindings)* #(#always)* #(#selected)* #least),
    }
}

/// The text by which a snapshot knows a column of `signal`.
pub fn key(message: &Message, signal: &Signal) -> String {
    let place = |signal: &Signal| {
        let field = match signal.field {
            Field::Intel(bit) => format!("{bit}@1"),
            Field::Motorola(bit) => format!("{bit}@0"),
            Field::Identifier => "id".into(),
            Field::IsExtended => "extended".into(),
            Field::Length => "length".into(),
        };
        format!("{field}|{}", signal.bits)
    };
    let selectors = message.selectors(signal).into_iter().map(|Selector { multiplexor, values }| {
        let values = values.iter().map(|[first, last]| format!("{first}-{last}"));
        format!("{} {}", place(&message.signals[*multiplexor]), key_list(values))
    });
    let encoding = match signal.encoding {
        Encoding::Unsigned => '+',
        Encoding::Signed => '-',
        Encoding::Float => 'f',
    };
    format!("{}{encoding} {} {} {}", place(signal), signal.scale, signal.offset, key_list(selectors))
}
