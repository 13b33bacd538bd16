//! Sources. All that read one device share one scan of it, at the rate of the fastest.

use super::{Card, DELIVERY, KEYS, channel, hertz, wrong_rate};
use crate::connectors::board::{self, Scanned};
use crate::connectors::prelude::*;
use crate::diagnostic::Diagnostic;
use crate::operators::source::{Share, SharedScan, Tap, Wanted, rate_of};
use crate::sort::Sort;

pub const SYNTAX: SourceSyntax =
    SourceSyntax { keys: &[KEYS, &["clock"]], column_keys: &[&["channel"]], parse };

/// How long a stall the kernel's buffer outlasts, if the card has that much and the plan does not say.
const BUFFER: Span = Span::millis(500);

#[derive(Debug)]
struct Inputs {
    card: Card,
    /// One for each column.
    channels: Vec<u64>,
    /// Whether its timestamps may drift with the card's oscillator.
    drifts: bool,
}

#[derive(Debug)]
struct Scan {
    /// What its sources ask for together.
    card: Card,
    channels: Vec<u64>,
    slips: bool,
}

fn parse(&SourceTable { table, columns, .. }: &SourceTable) -> Result<Reading> {
    let card = Card::parse(table)?;
    let channel = |(position, column): (usize, &ColumnTable)| {
        column.check_holds_audio()?;
        let channel = channel(&column.table, column.value, Some(position))?;
        card.check_channel(&channel).map(|()| channel.value)
    };
    let channels: Vec<u64> = columns.iter().enumerate().map(channel).collect::<Result<_>>()?;
    let origins = channels.iter().map(|channel| Origin::Device(format!("channel {channel}"))).collect();
    let drifts = table.choice("clock", &board::CLOCKS)?.unwrap_or(false);
    Ok(Reading {
        connector: Arc::new(Inputs { card, channels, drifts }),
        traits: board::source_traits(),
        time: None,
        origins,
    })
}

type Member<'a> = (&'a Wanted<'a>, &'a Inputs, Rate);

pub fn merge(sources: &[Wanted], _: &mut Vec<Diagnostic>) -> Result<Vec<SharedScan>> {
    let mut groups: Vec<Vec<Member>> = Vec::new();
    for wanted in sources {
        let Some(inputs) = wanted.source.connector.get::<Inputs>() else { continue };
        // A card has only some rates, so the sinks cannot choose one.
        let member = (wanted, inputs, rate_of(wanted.source, None).map_err(|_| no_rate(wanted))?);
        let is_beside = |(other, theirs, _): &Member| {
            wanted.is_used && other.is_used && theirs.card.device.value == inputs.card.device.value
        };
        match groups.iter_mut().find(|members| is_beside(&members[0])) {
            Some(members) => members.push(member),
            None => groups.push(vec![member]),
        }
    }
    groups.iter().map(|members| scan(members)).collect()
}

fn no_rate(Wanted { source, .. }: &Wanted) -> Diagnostic {
    error!(&source.name.at, "the source `{}` has no rate", source.name.value)
        .fix("give it that of its card, such as rate = \"48 kHz\"")
}

/// The value of a key that those of `members` which give it agree on.
fn agreed<T: Clone + PartialEq>(
    members: &[Member],
    key: &str,
    of: fn(&Card) -> &Option<At<T>>,
) -> Result<Option<At<T>>> {
    let mut given = members
        .iter()
        .filter_map(|(wanted, inputs, _)| Some((&wanted.source.name.value, of(&inputs.card).as_ref()?)));
    let Some((name, first)) = given.next() else { return Ok(None) };
    match given.find(|(_, other)| other.value != first.value) {
        Some((_, other)) => {
            Err(error!(&other.at, "`{name}` reads the same device with another `{key}`").fix("remove it"))
        }
        None => Ok(Some(first.clone())),
    }
}

fn scan(members: &[Member]) -> Result<SharedScan> {
    let &(fastest, inputs, rate) =
        members.iter().rev().max_by_key(|&&(.., rate)| rate).expect("a scan has a source");
    let all = || members.iter().map(|&(_, inputs, _)| inputs);
    let card = Card {
        device: inputs.card.device.clone(),
        channels: agreed(members, "channels", |card| &card.channels)?,
        format: agreed(members, "sample_format", |card| &card.format)?,
        period: all().filter_map(|inputs| inputs.card.period.clone()).min_by_key(|period| period.value),
        buffer: all().filter_map(|inputs| inputs.card.buffer.clone()).max_by_key(|buffer| buffer.value),
    };
    let mut channels: Vec<u64> = all().flat_map(|inputs| &inputs.channels).copied().collect();
    channels.order_by(Ord::cmp);
    channels.dedup();
    let (name, last) = (&fastest.source.name, channels[channels.len() - 1]);
    card.channels
        .iter()
        .try_for_each(|count| card.check_channel(&At { value: last, at: count.at.clone() }))?;
    let refusal = match hertz(rate) {
        Some(_) => card.check_period(rate),
        None => {
            let error = wrong_rate(fastest.source.rate.as_ref().map_or(&name.at, |rate| &rate.at), rate);
            Some(error.fix("write rate = \"48 kHz\", and `resample` that in a stream").into())
        }
    };
    let share = |&(wanted, inputs, rate): &Member| {
        let entries = inputs.channels.iter().map(|channel| channels.partition_point(|other| other < channel));
        Share { entry: wanted.entry, rate, tap: Tap::Entries(entries.collect(), Span::ZERO) }
    };
    let (shares, place) = (members.iter().map(share).collect(), card.device.value.clone());
    let scanned = Scanned {
        state_key: key_list(["alsa".into(), place.clone(), key_list(channels.iter().map(u64::to_string))]),
        place,
        channels: channels.clone(),
        paced: Some((Span::ZERO, card.period() + DELIVERY)),
        one_clock: "wire them to one device, or read them in streams that do not meet",
    };
    let node = scanned.node(
        Arc::new(Scan { card, channels, slips: !all().any(|inputs| inputs.drifts) }),
        fastest,
        rate,
    );
    Ok(SharedScan { node, refusals: refusal.into_iter().collect(), shares })
}

impl Connector for Scan {
    /// It looks for the card before and after it reads.
    fn timing(&self, _: &Node) -> IoTiming {
        self.card.timing(3, self.channels.len(), self.card.period() + DELIVERY)
    }

    fn needs(&self) -> Needs {
        Card::needs()
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let (Self { card, channels, slips }, node) = (self, wiring.node());
        // Two periods of the buffer are in doubt, and a frame stays there for as long as its step's delay.
        let least = card.period() * 4 + wiring.delay.finite().unwrap_or_default();
        let buffer = card.buffer.as_ref().map_or([least, least + BUFFER], |buffer| [least + buffer.value; 2]);
        let (device, request) =
            (&card.device.value, card.request(node.rate, channels[channels.len() - 1], buffer));
        let (channels, grid, clock) =
            (channels.iter().copied().map(number), grid(node.rate, Span::ZERO), wiring.index());
        let wait = span(self.timing(node).wait);
        let value = quote! {
            alsa::Scan {
                device: #device, request: #request, channels: &[#(#channels),*], grid: #grid, clock: #clock, wait: #wait,
                slips: #slips, counts: alsa::Counts::new()
            }
        };
        let about = format!("Captures from {device}. Its period and its buffer are in frames.");
        let (settings, name, writer) =
            (wiring.settings(&about, quote!(alsa::Scan), value), &node.name, &wiring.writer);
        quote!(#settings.open(run, #name, #writer)?)
    }
}

impl Connector for Inputs {
    /// Its scan makes the calls.
    fn timing(&self, _: &Node) -> IoTiming {
        IoTiming::NO_CALLS
    }

    fn needs(&self) -> Needs {
        Needs { threads: 0, memory: Bytes(0), ..Card::needs() }
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let is_its_scan = |step: &Step| step.node == wiring.node().inputs[0];
        let scan = wiring.circuit.steps.iter().position(is_its_scan).expect("it has a scan");
        let scan = wiring.names.global(scan, "settings");
        let settings = board::emit_share(wiring, quote!(alsa::Source), quote!(&#scan));
        let (arguments, reader) = (wiring.arguments(), &wiring.reader);
        quote!(#settings.open(#arguments, #reader)?)
    }
}
