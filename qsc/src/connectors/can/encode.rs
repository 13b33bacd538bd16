//! What a sink's frames have beside its columns, and the code that puts those in.

use std::collections::BTreeMap;

use qsc_formats::can::Frame;

use super::dbc::{Encoding, Field, Message, Signal};
use super::decode::hex;
use crate::connectors::prelude::*;
use crate::diagnostic::Place;

/// The bytes from the signal's first on, if its bits are `raw` and all others 0.
fn placed(signal: &Signal, raw: u64) -> [u8; 16] {
    let (raw, (_, before)) = (u128::from(raw & (u64::MAX >> (64 - signal.bits))), signal.start());
    match signal.field {
        Field::Motorola(_) => (raw << (128 - before - signal.bits)).to_be_bytes(),
        _ => (raw << before).to_le_bytes(),
    }
}

fn frame_with(signal: &Signal, raw: u64) -> Frame {
    let mut frame = Frame::new(0, 0);
    frame.set(signal.start().0 as usize, placed(signal, raw));
    frame
}

/// A frame without the signals of the columns. Those decide the page of each multiplexor.
pub struct Blank<'a> {
    message: &'a Message,
    /// J1939 has ones for what is not available.
    is_j1939: bool,
    reserved: Vec<usize>,
    /// For each multiplexor that matters, the ranges of values that have all of those.
    pages: BTreeMap<usize, Vec<[u64; 2]>>,
}

impl<'a> Blank<'a> {
    pub fn new(message: &'a Message, is_j1939: bool) -> Self {
        Self { message, is_j1939, reserved: Vec::new(), pages: BTreeMap::new() }
    }

    /// Leaves the signal `index` to the column that names it `at` this place.
    pub fn reserve(&mut self, index: usize, at: &Place) -> Result<()> {
        let (message, signals) = (self.message, &self.message.signals);
        let (signal, name) = (&signals[index], &signals[index].name);
        let overlaps = |other: &&usize| {
            let [ours, theirs] = [signal, &signals[**other]].map(|signal| frame_with(signal, u64::MAX).data);
            ours.iter().zip(theirs).any(|(ours, theirs)| ours & theirs != 0)
        };
        if signals
            .iter()
            .any(|other| other.selector.as_ref().is_some_and(|selector| selector.multiplexor == index))
        {
            return Err(error!(
                at,
                "`{name}` is a multiplexor, whose value follows from the signals that are sent"
            )
            .fix("leave it out, and give each of its pages a sink"));
        } else if u64::from(signal.end()) > message.length || signal.scale == 0.0 {
            return Err(error!(
                at,
                "`{name}` lies beyond the length of `{}`, or has the factor 0", message.name
            )
            .fix("correct the DBC"));
        }
        for selector in message.selectors(signal) {
            let most = u64::MAX >> (64 - signals[selector.multiplexor].bits);
            let page = self.pages.entry(selector.multiplexor).or_insert(vec![[0, most]]);
            let shared = |&[first, last]: &[u64; 2]| {
                selector.values.iter().map(move |other| [first.max(other[0]), last.min(other[1])])
            };
            *page = page.iter().flat_map(shared).filter(|[first, last]| first <= last).collect();
            if page.is_empty() {
                return Err(error!(at, "no frame has `{name}` together with the signals before it")
                    .fix(format!("give each page of `{}` a sink", signals[selector.multiplexor].name)));
            }
        }
        if let Some(&other) = self.reserved.iter().chain(self.pages.keys()).find(overlaps) {
            return Err(error!(at, "`{name}` has bits that `{}` is sent in", signals[other].name)
                .fix("send only one of them"));
        }
        self.reserved.push(index);
        Ok(())
    }

    /// Each multiplexor that matters, with its value.
    pub fn pages(&self) -> Vec<(usize, u64)> {
        self.pages.iter().map(|(&index, page)| (index, page[0][0])).collect()
    }

    fn initial(&self, index: usize) -> Option<u64> {
        let signal = &self.message.signals[index];
        let initial = signal.initial.map(|raw| match signal.encoding {
            Encoding::Float if signal.bits == 32 => (raw as f32).to_bits().into(),
            Encoding::Float => raw.to_bits(),
            _ => raw as i128 as u64,
        });
        let is_multiplexor = || {
            self.message
                .signals
                .iter()
                .flat_map(|other| &other.selector)
                .any(|selector| selector.multiplexor == index)
        };
        self.pages.get(&index).map(|page| page[0][0]).or(initial).or_else(|| is_multiplexor().then_some(0))
    }

    /// Its first so many bytes. A signal that no column has is at the DBC's start value, if there is one.
    pub fn finish(self, bytes: usize) -> Vec<u8> {
        let (message, mut data) = (self.message, vec![if self.is_j1939 { 0xff } else { 0 }; bytes]);
        let is_sent = |&index: &usize| {
            let signal = &message.signals[index];
            message.check_signal(signal).is_ok()
                && message.selectors(signal).iter().all(|selector| {
                    let page = self.initial(selector.multiplexor).unwrap_or(0);
                    selector.values.iter().any(|&[first, last]| (first..=last).contains(&page))
                })
        };
        // The multiplexors and the columns come last, in case another signal shares their bits.
        let fixed = (0..message.signals.len()).filter(is_sent).chain(self.pages.keys().copied());
        let fixed = fixed.filter_map(|index| Some((index, self.initial(index)?)));
        for (index, raw) in fixed.chain(self.reserved.iter().map(|&index| (index, 0))) {
            let [mask, bits] = [u64::MAX, raw].map(|raw| frame_with(&message.signals[index], raw).data);
            data.iter_mut().enumerate().for_each(|(at, byte)| *byte = *byte & !mask[at] | bits[at]);
        }
        data
    }
}

/// The bits of the value number `index`, as a `u64`. A conversion to an integer saturates.
fn raw(signal: &Signal, index: usize) -> TokenStream {
    let ([scale, offset], index) =
        ([signal.scale, signal.offset.abs()].map(|figure| float(figure, "")), number(index));
    let moved = match signal.offset {
        0.0 => quote!(values[#index]),
        ..0.0 => quote!((values[#index] + #offset)),
        _ => quote!((values[#index] - #offset)),
    };
    let exact = if signal.scale == 1.0 { moved } else { quote!((#moved / #scale)) };
    let ([low, high], mask) = (signal.raw_range().map(number), hex(u64::MAX >> (64 - signal.bits)));
    match (signal.encoding, signal.bits) {
        (Encoding::Float, 32) => quote!(u64::from((#exact as f32).to_bits())),
        (Encoding::Float, _) => quote!(#exact.to_bits()),
        (Encoding::Unsigned, 64) => quote!(#exact.round_ties_even() as u64),
        (Encoding::Signed, 64) => quote!(#exact.round_ties_even() as i64 as u64),
        (Encoding::Unsigned, _) => quote!((#exact.round_ties_even() as u64).min(#mask)),
        (Encoding::Signed, _) => quote!((#exact.round_ties_even() as i64).clamp(#low, #high) as u64 & #mask),
    }
}

/// The body of the function that adds `values`, one for each of `signals`, to `frame`.
pub fn body(signals: &[&Signal]) -> TokenStream {
    let set = |(index, signal): (usize, &&Signal)| {
        let (raw, (byte, before)) = (raw(signal, index), signal.start());
        let (shift, order) = match signal.field {
            Field::Motorola(_) => (128 - before - signal.bits, quote!(to_be_bytes)),
            _ => (before, quote!(to_le_bytes)),
        };
        let (byte, places) = (number(byte), number(shift));
        let bits = if shift == 0 { quote!(u128::from(raw)) } else { quote!((u128::from(raw) << #places)) };
        quote!(let raw = #raw; frame.set(#byte, #bits.#order());)
    };
    signals.iter().enumerate().map(set).collect()
}
