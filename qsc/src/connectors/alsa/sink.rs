//! A sink: its stream has the card's rate, and each row sounds a constant time after its timestamp.

use super::{Card, DELIVERY, KEYS, channel, hertz, wrong_rate};
use crate::connectors::output::{Guard, Outputs};
use crate::connectors::prelude::*;
use crate::diagnostic::Diagnostic;
use crate::plan::DataRate;

pub const SYNTAX: SinkSyntax = SinkSyntax { keys: &[KEYS, &["columns", "timeout"]], queue: QUEUE, parse };

/// The least `buffer`, in periods: one that the card may have fetched, one by which its position is in doubt, one by
/// which it may be early before it slips, and one to spare.
const CUSHION: i64 = 4;
/// The nanoseconds to check a value against its limits.
const GUARDING: f64 = 10.0;

#[derive(Debug)]
struct Playback {
    card: Card,
    /// Each is wired to a channel.
    outputs: Outputs<At<u64>>,
}

fn parse(_: &Name, table: &Table, _: &Companions) -> Result<Arc<dyn SinkConnector>> {
    let (card, example) = (Card::parse(table)?, "{ left = { channel = 0, safe = 0 } }");
    let outputs = Outputs::parse(table, (&["channel", "scale", "offset"], example), |table, column| {
        channel(table, column, None)
    })?;
    for (index, output) in outputs.all.iter().enumerate() {
        let At { value: channel, at } = &output.wired;
        card.check_channel(&output.wired)?;
        if let Some(other) = outputs.all[..index].iter().find(|other| other.wired.value == *channel) {
            return Err(error!(at, "`{}` is played on channel {channel} already", other.column.value)
                .fix("give each column a channel of its own, or add them up in a `select`"));
        }
    }
    let least = card.period() * CUSHION;
    if let Some(At { value, at }) = card.buffer.as_ref().filter(|buffer| buffer.value < least) {
        let period = Span(value.0 / CUSHION).round_down(2);
        return Err(error!(
            at,
            "`buffer` is {value}, which is less than {CUSHION} periods of {}",
            card.period()
        )
        .fix(format!("write buffer = \"{least}\""))
        .fix(format!("or write period = \"{period}\", if the card can do that")));
    }
    Ok(Arc::new(Playback { card, outputs }))
}

impl Playback {
    fn cushion(&self) -> Span {
        self.card.buffer.as_ref().map_or(self.card.period() * CUSHION, |buffer| buffer.value)
    }

    /// By how much the card can be later than it should: until it slips, and by the error of its position.
    fn slack(&self) -> Span {
        self.card.period() * 2 + DELIVERY
    }

    /// In the order of the columns of `input`.
    fn guards(&self, input: &Node, refusals: &mut Vec<Refusal>) -> Result<Vec<Guard>> {
        let ordered = self.outputs.in_order(input)?.into_iter();
        ordered.map(|numbered| self.outputs.guard(input, numbered, [-1.0, 1.0], refusals)).collect()
    }
}

impl Connector for Playback {
    /// It looks for the card before and after it writes.
    fn timing(&self, _: &Node) -> IoTiming {
        let (count, wait) = (self.outputs.all.len(), self.cushion() + self.slack());
        let timing = self.card.timing(3, count, wait);
        let per_input = timing.cost.per_output + GUARDING * (1 + count) as f64;
        IoTiming { cost: Linear { per_input, per_output: 0.0, ..timing.cost }, ..timing }
    }

    fn needs(&self) -> Needs {
        Card::needs()
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let (node, device) = (wiring.node(), &self.card.device.value);
        let guards = self.guards(node, &mut Vec::new()).expect("the sink has been checked");
        let outputs =
            self.outputs.in_order(node).expect("the sink has been checked").into_iter().map(|(_, output)| {
                let (channel, [scale, offset]) = (
                    number(output.wired.value),
                    [output.scaling.scale, output.scaling.offset].map(|value| float(value, "")),
                );
                quote!(alsa::Output { channel: #channel, scale: #scale, offset: #offset })
            });
        let (last, latency) =
            (self.outputs.all.iter().map(|output| output.wired.value).max(), wiring.delay - self.slack());
        // A row can come at once, or on a card's clock even before its time.
        let early = node.device_clock.and_then(|scan| {
            wiring.query.nodes[scan].connector().map(|connector| connector.timing(node).wait)
        });
        let buffer = wiring.delay + self.card.period() * 2 + early.unwrap_or_default() * 2;
        let (request, guards) = (
            self.card.request(node.rate, last.unwrap_or(0), [buffer; 2]),
            self.outputs.emit(wiring, &guards, Span::ZERO),
        );
        let grid = grid(node.rate, if let Clock::Grid(origin) = node.clock { origin } else { Span::ZERO });
        let [latency, cushion] = [latency, self.cushion()].map(span);
        let value = quote! {
            alsa::Sink {
                device: #device, request: #request, outputs: &[#(#outputs),*], guards: #guards, grid: #grid,
                latency: #latency, cushion: #cushion
            }
        };
        let about = format!("What `{}` plays. Its period and its buffer are in frames.", node.name);
        let (settings, arguments) = (wiring.settings(&about, quote!(alsa::Sink), value), wiring.arguments());
        quote!(#settings.open(#arguments)?)
    }
}

impl SinkConnector for Playback {
    fn check(&self, node: &mut Node, query: &mut Query) -> Result<()> {
        let (input, mut refusals) = (&query.nodes[node.inputs[0]], Vec::new());
        let at = &node.as_sink().expect("it is a sink").from.at;
        self.guards(input, &mut refusals)?;
        let mut warnings = Vec::new();
        for (column, output) in self.outputs.in_order(input)? {
            let (At { value: name, at }, silence) = (&output.column, output.scaling.offset);
            if input.schema.0[column].ty == Type::Bool {
                return Err(error!(at, "`{name}` is a `bool`, which a sound card cannot play")
                    .fix("let it switch a tone in a `select`, and play that"));
            } else if output.safe.value != silence && refusals.is_empty() {
                let message = format!("a card that is not fed falls silent, which for `{name}` is {silence}");
                let warning = Diagnostic::warning(&output.safe.at, message)
                    .note("that is so before and after the run, and in an underrun");
                warnings.push(warning.fix(format!("write safe = {silence}")));
            }
        }
        let resample = "put a stream with resample = \"48 kHz\" before the sink";
        if !query.is_clocked(input) {
            return Err(error!(at, "the rows of `{}` come at no fixed rate", input.name)
                .note("a card plays one row in each frame")
                .fix(resample));
        }
        let wrong = hertz(input.rate).is_none().then(|| wrong_rate(at, input.rate).fix(resample).into());
        refusals.extend(wrong.or_else(|| self.card.check_period(input.rate)));
        query.refusals.extend(refusals.into_iter().map(|refusal| (query.nodes.len(), refusal)));
        query.warnings.extend(warnings);
        Ok(())
    }

    fn takes_blocks(&self) -> bool {
        false
    }
}

/// A device plays one stream.
pub fn check_sharing(query: &mut Query, _: DataRate) -> Result<()> {
    let mut devices = std::collections::HashMap::new();
    for (_, node) in query.used() {
        let Some(At { value: device, at }) =
            node.connector().and_then(|connector| Some(&connector.get::<Playback>()?.card.device))
        else {
            continue;
        };
        if let Some(other) = devices.insert(device, &node.name) {
            return Err(error!(at, "`{other}` plays on {device} already")
                .fix("join their streams, and give the result one sink"));
        }
    }
    Ok(())
}
