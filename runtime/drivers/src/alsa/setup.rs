//! Finds the settings of a card that meet what a plan was compiled for.

use std::fmt::{self, Display};
use std::io;

use super::abi::{self, HwParams, Interval};
use super::{Format, Pcm};
use crate::list;

/// The rates that a card is asked for, to say which it has.
const RATES: [u32; 14] = [
    8000, 11_025, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000, 88_200, 96_000, 176_400, 192_000, 384_000,
    768_000,
];
/// The same for numbers of channels, beyond the least that it has.
const MOST_CHANNELS: u32 = 256;

/// What a plan asks of a card. Its lengths are in frames.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub rate: u32,
    /// The least and the most. The card is given the fewest that it can do.
    pub channels: [u32; 2],
    /// The name of a format, or else the finest.
    pub format: Option<&'static str>,
    /// The longest that the bounds allow for.
    pub period: u32,
    /// The least that will do, and how much is wanted.
    pub buffer: [u32; 2],
}

/// What a card is set to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Setup {
    pub rate: u32,
    pub channels: u32,
    /// The kernel's number for it.
    pub format: u32,
    pub period: u32,
    pub buffer: u32,
}

impl Setup {
    pub fn format(&self) -> Format {
        Format::ALL.into_iter().find(|format| format.number == self.format).unwrap_or(Format::ALL[0])
    }

    pub fn frame_bytes(&self) -> usize {
        self.channels as usize * self.format().storage.bytes
    }

    pub fn meets(&self, request: &Request) -> bool {
        self.rate == request.rate
            && (request.channels[0]..=request.channels[1]).contains(&self.channels)
            && request.format.is_none_or(|name| name == self.format().name)
            && self.period <= request.period
            && self.buffer >= request.buffer[0]
    }
}

/// What a card can do, though perhaps not in every combination.
pub struct Offer {
    pub rates: Vec<u32>,
    pub channels: Vec<u32>,
    pub formats: Vec<&'static str>,
}

impl Display for Offer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let channels = match self.channels[..] {
            [first, _, .., last] if (last - first) as usize + 1 == self.channels.len() => {
                format!("{first} to {last}")
            }
            _ => list(&self.channels),
        };
        write!(
            formatter,
            "rates of {} Hz; channels: {channels}; formats: {}",
            list(&self.rates),
            list(&self.formats)
        )
    }
}

impl HwParams {
    /// All that has the channels of a frame side by side.
    fn any() -> Self {
        let intervals = [Interval { min: 0, max: u32::MAX, flags: 0 }; 12];
        Self { masks: [[!0; 8]; 3], intervals, ..Self::default() }
            .only(abi::PARAM_ACCESS, abi::ACCESS_RW_INTERLEAVED)
    }

    fn only(mut self, mask: usize, choice: u32) -> Self {
        self.masks[mask] = [0; 8];
        self.masks[mask][choice as usize / 32] = 1 << (choice % 32);
        self
    }

    fn within(mut self, interval: usize, [min, max]: [u32; 2]) -> Self {
        self.intervals[interval - abi::PARAM_FIRST_INTERVAL] = Interval { min, max, flags: abi::INTEGER };
        self
    }

    fn at(self, interval: usize, value: u32) -> Self {
        self.within(interval, [value; 2])
    }

    fn range(&self, interval: usize) -> [u32; 2] {
        let Interval { min, max, .. } = self.intervals[interval - abi::PARAM_FIRST_INTERVAL];
        [min, max]
    }

    /// Its period and its buffer are still open.
    fn of_frames(rate: u32, channels: u32, format: u32) -> Self {
        let params = Self::any().only(abi::PARAM_FORMAT, format).at(abi::PARAM_RATE, rate);
        params.at(abi::PARAM_CHANNELS, channels).within(abi::PARAM_PERIODS, [2, u32::MAX])
    }

    fn of(setup: &Setup) -> Self {
        let params = Self::of_frames(setup.rate, setup.channels, setup.format);
        params.at(abi::PARAM_PERIOD_SIZE, setup.period).at(abi::PARAM_BUFFER_SIZE, setup.buffer)
    }
}

impl Pcm {
    fn has(&self, params: HwParams) -> bool {
        self.refine(params).is_some()
    }

    pub fn offer(&self) -> Result<Offer, String> {
        let any = HwParams::any();
        let all = self.refine(any).ok_or("it does not take the channels of a frame side by side")?;
        let ([slowest, fastest], [fewest, most]) =
            (all.range(abi::PARAM_RATE), all.range(abi::PARAM_CHANNELS));
        let between = RATES.into_iter().filter(|&rate| slowest < rate && rate < fastest);
        let mut rates: Vec<u32> = [slowest].into_iter().chain(between).chain([fastest]).collect();
        rates.dedup();
        rates.retain(|&rate| self.has(any.at(abi::PARAM_RATE, rate)));
        let channels = (fewest..=most.min(fewest + MOST_CHANNELS))
            .filter(|&count| self.has(any.at(abi::PARAM_CHANNELS, count)));
        let formats =
            Format::ALL.iter().filter(|format| self.has(any.only(abi::PARAM_FORMAT, format.number)));
        let mut formats: Vec<_> = formats.map(|format| format.name).collect();
        formats.dedup();
        Ok(Offer { rates, channels: channels.collect(), formats })
    }

    /// Says what it lacks for frames such as `request` asks for, and what it has.
    fn lack(&self, request: &Request, offer: &Offer) -> String {
        let Request { rate, channels: [least, most], format, .. } = *request;
        let what = match format {
            _ if !self.has(HwParams::any().at(abi::PARAM_RATE, rate)) => format!("a rate of {rate} Hz"),
            _ if !offer.channels.iter().any(|count| (least..=most).contains(count)) => match least == most {
                true => format!("channels = {least}"),
                false => format!("a channel {}, counted from 0", least - 1),
            },
            Some(name) if !offer.formats.contains(&name) => format!("the format {name}"),
            _ => format!("a format for that many channels at {rate} Hz"),
        };
        format!("it lacks {what}. It has {offer}")
    }

    /// The longest period that `request` allows, with the buffer that is nearest to the one that it wants.
    fn lengths(&self, frames: Setup, request: &Request) -> Result<Setup, String> {
        let (params, [least, wanted]) =
            (HwParams::of_frames(frames.rate, frames.channels, frames.format), request.buffer);
        let millis = |length: u32| f64::from(length) * 1e3 / f64::from(frames.rate);
        let Some(short) = self.refine(params.within(abi::PARAM_PERIOD_SIZE, [1, request.period])) else {
            let shortest = self.refine(params).map_or(0, |all| all.range(abi::PARAM_PERIOD_SIZE)[0]);
            return Err(format!(
                "its periods are longer than the plan's; write period = \"{} ms\"",
                millis(shortest).ceil()
            ));
        };
        let [shortest, longest] = short.range(abi::PARAM_PERIOD_SIZE);
        let with_buffer = |period: u32| {
            let fitting = self.refine(
                params.at(abi::PARAM_PERIOD_SIZE, period).within(abi::PARAM_BUFFER_SIZE, [least, u32::MAX]),
            )?;
            let [fewest, most] = fitting.range(abi::PARAM_PERIODS);
            let nearest = wanted.div_ceil(period).clamp(fewest, most);
            let counts = (nearest..=most).take(1024).chain((fewest..nearest).rev());
            let mut setups = counts.map(|count| Setup { period, buffer: period * count, ..frames });
            setups.find(|setup| self.has(HwParams::of(setup)))
        };
        (shortest..=longest).rev().find_map(with_buffer).ok_or_else(|| {
            let (most, least) = (millis(short.range(abi::PARAM_BUFFER_SIZE)[1]).floor(), millis(least).ceil());
            format!(
                "its buffer holds {most} ms at most, and the plan needs {least} ms; lower `buffer` or the sinks' \
                 `max_delay`, or raise `period`"
            )
        })
    }

    /// Settings that meet `request`, or else why it has none. It changes nothing.
    pub fn negotiate(&self, request: &Request) -> Result<Setup, String> {
        let (offer, rate, [least, most]) = (self.offer()?, request.rate, request.channels);
        let formats =
            Format::ALL.iter().filter(|format| request.format.is_none_or(|name| name == format.name));
        let with_format = |&channels: &u32| {
            let format = formats
                .clone()
                .find(|format| self.has(HwParams::of_frames(rate, channels, format.number)))?;
            Some(Setup { rate, channels, format: format.number, ..Setup::default() })
        };
        let frames =
            offer.channels.iter().filter(|count| (least..=most).contains(count)).find_map(with_format);
        self.lengths(frames.ok_or_else(|| self.lack(request, &offer))?, request)
    }

    /// Starts a stream with just these settings.
    pub fn start(&self, setup: &Setup) -> io::Result<()> {
        self.run(HwParams::of(setup))
    }
}
