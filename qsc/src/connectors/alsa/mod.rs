//! Sources and sinks on a sound card. What a card can do is known only on the target, so the executable is given
//! what the bounds rest on, and refuses a card that cannot keep to that.

mod sink;
mod source;

use qsc_drivers::alsa::Name as DeviceName;

use super::prelude::*;
use crate::diagnostic::{Diagnostic, Place};

pub const KIND: Kind = Kind {
    source: Some(source::SYNTAX),
    sink: Some(sink::SYNTAX),
    keys_with_params: &["device"],
    scans: source::merge,
    check: sink::check_sharing,
    ..Kind::new("alsa", include_str!("schema.toml"))
};

const KEYS: &[&str] = &["device", "channels", "sample_format", "period", "buffer"];
const FORMATS: [(&str, &str); 4] = [("i16", "i16"), ("i24", "i24"), ("i32", "i32"), ("f32", "f32")];
const PERIOD: Span = Span::millis(10);
/// From the end of a period until the kernel has heard of it, which on USB takes a frame or two.
const DELIVERY: Span = Span::millis(2);
/// What is assumed of a call on the driver, of the card's interrupt, and in nanoseconds of a sample.
const CALL: Span = Span::micros(10);
const INTERRUPT: Span = Span::micros(20);
const SAMPLE: f64 = 8.0;
/// No card is slower or faster, has more channels, or a longer period or buffer.
const HERTZ: [u64; 2] = [1000, 1_536_000];
const MOST_CHANNELS: u64 = 1024;
const LONGEST: Span = Span::millis(60_000);

/// What sources and sinks ask of their device alike.
#[derive(Clone, Debug)]
struct Card {
    /// In its plain spelling, unless it names parameters.
    device: At<String>,
    channels: Option<At<u64>>,
    format: Option<At<&'static str>>,
    period: Option<At<Span>>,
    buffer: Option<At<Span>>,
}

fn device(value: &Value) -> Result<String> {
    let text = value.text()?;
    let plain = DeviceName::parse(text).map(|name| name.to_string());
    plain.or(text.contains('{').then(|| text.into())).ok_or_else(|| {
        let direct = text.split_once(':').and_then(|(_, rest)| DeviceName::parse(&format!("hw:{rest}")));
        error!(&value.at, "`{text}` names no device of a sound card")
            .note("a plan uses the card itself, without a sound server or a conversion; `qsc probe alsa` lists the cards")
            .fix(format!("write device = \"{}\"", direct.map_or("hw:1,0".into(), |name| name.to_string())))
    })
}

fn length(value: &Value) -> Result<Span> {
    let span = Some(value.positive_span()?).filter(|&span| span <= LONGEST);
    span.ok_or_else(|| value.expected("at most 60 s").fix("write a time such as \"100 ms\""))
}

/// `table` is that of `column`, which is at `position` among the others.
fn channel(table: &Table, column: &Value, position: Option<usize>) -> Result<At<u64>> {
    let (channel, at) = match (table.get("channel"), column.member, position) {
        (None, Some(member), _) => (member.number, &column.key_at),
        (None, None, Some(position)) => (position as u64, &column.key_at),
        _ => table.require("channel", "0").and_then(|channel| Ok((channel.position()?, &channel.at)))?,
    };
    let beyond = || {
        error!(at, "no card has a channel {channel}")
            .fix("write channel = 0 for the left one, or 1 for the right")
    };
    (channel < MOST_CHANNELS).then(|| At { value: channel, at: at.clone() }).ok_or_else(beyond)
}

/// The rate in hertz, if a card can have it.
fn hertz(rate: Rate) -> Option<u64> {
    let (tuples, seconds) = rate.terms();
    (seconds == 1 && (HERTZ[0]..=HERTZ[1]).contains(&tuples)).then_some(tuples)
}

fn wrong_rate(at: &Place, rate: Rate) -> Diagnostic {
    error!(at, "no sound card runs at {rate}")
        .note("a card's rate is a whole number of hertz, such as 8, 16, 44.1, 48 or 96 kHz")
}

impl Card {
    fn parse(table: &Table) -> Result<Self> {
        let named = table.require("device", "\"hw:1,0\"")?;
        Ok(Self {
            device: At { value: device(named)?, at: named.at.clone() },
            channels: table.located("channels", |value| value.count(1..=MOST_CHANNELS))?,
            format: table.located("sample_format", |value| value.choice(&FORMATS))?,
            period: table.located("period", length)?,
            buffer: table.located("buffer", length)?,
        })
    }

    fn check_channel(&self, At { value: channel, at }: &At<u64>) -> Result<()> {
        match &self.channels {
            Some(At { value: count, .. }) if channel >= count => {
                Err(error!(at, "channel {channel} is not among the {count} of `channels`")
                    .note("they are counted from 0")
                    .fix(format!("write channels = {}", channel + 1)))
            }
            _ => Ok(()),
        }
    }

    /// The longest between its interrupts.
    fn period(&self) -> Span {
        self.period.as_ref().map_or(PERIOD, |period| period.value)
    }

    fn check_period(&self, rate: Rate) -> Option<Refusal> {
        let least = rate.span_of(16).round_up(1);
        let At { value, at } = self.period.as_ref().filter(|period| period.value < rate.span_of(16))?;
        let error = error!(at, "`period` is {value}, which is less than 16 frames at {rate}");
        Some(Refusal {
            diagnostic: error.fix(format!("write period = \"{least}\"")),
            figures: (value.seconds(), Some(least.seconds())),
        })
    }

    /// Each turn makes so many `calls`, and each frame has so many `samples`.
    fn timing(&self, calls: i64, samples: usize, wait: Span) -> IoTiming {
        let cost =
            Linear { fixed: (CALL * calls).0 as f64, per_output: SAMPLE * samples as f64, ..Linear::ZERO };
        IoTiming { cost, wait, interrupt: Some((self.period(), INTERRUPT)), locking: None }
    }

    fn needs() -> Needs {
        Needs::io_thread(
            "alsa",
            vec![Access::Driver { class: "alsa", module: "snd" }, Access::Group("audio")],
        )
    }

    /// The runtime's `Request`, for the channels up to `last`, and a buffer of at least and at best so long.
    fn request(&self, rate: Rate, last: u64, buffer: [Span; 2]) -> TokenStream {
        let frames = |span: Span| {
            span.finite().map_or(0, |span| i128::from(span.0) * i128::from(rate.terms().0) / 1_000_000_000)
        };
        let [least, most] =
            self.channels.as_ref().map_or([last + 1, MOST_CHANNELS], |count| [count.value; 2]).map(number);
        let (hertz, period) = (number(rate.terms().0), number(frames(self.period())));
        let [needed, wanted] = buffer.map(|span| number(frames(span).min(1 << 30)));
        let format = optional(self.format.as_ref().map(|format| format.value));
        quote!(alsa::Request { rate: #hertz, channels: [#least, #most], format: #format, period: #period, buffer: [#needed, #wanted] })
    }
}
