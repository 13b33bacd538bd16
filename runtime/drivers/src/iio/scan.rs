//! A device's buffer: its trigger, and where the channels lie in a scan.

use super::channel::TOLERANCE;
use super::{Calibration, Channel, Device, Request};
use crate::{Storage, list};

const TIMESTAMP: &str = "timestamp";
const ENABLE: &str = "buffer/enable";
const TRIGGER: &str = "trigger/current_trigger";
pub(super) const POLL: &str = "remove `trigger` and `acquisition` to poll it";
const FREQUENCY: &str = "sampling_frequency";

pub struct Layout {
    /// Of one scan.
    pub bytes: usize,
    /// Each with its first byte.
    timestamp: (usize, Storage),
    channels: Vec<(usize, Storage, Calibration)>,
}

impl Layout {
    /// Nanoseconds of the monotonic clock, where no step passes for lost scans.
    #[inline]
    pub fn time(&self, scan: &[u8]) -> i64 {
        self.timestamp.1.read(&scan[self.timestamp.0..])
    }

    /// In the order of the request's channels.
    pub fn values(&self, scan: &[u8]) -> impl Iterator<Item = f64> {
        let channels = self.channels.iter();
        channels.map(|(place, storage, calibration)| calibration.apply(storage.read(&scan[*place..]) as f64))
    }
}

/// Reads a type such as `le:s12/16>>4`. One that repeats, as in `le:s16/16X4>>0`, is no single sample.
pub(super) fn storage(text: &str) -> Option<Storage> {
    let (order, rest) = text.split_once(':')?;
    let (sign, rest) = rest.split_at_checked(1)?;
    let (bits, rest) = rest.split_once('/')?;
    let (stored, shift) = rest.split_once(">>")?;
    let [bits, stored, shift] = [bits, stored, shift].map(|number| number.parse::<u8>().ok().map(u32::from));
    let (bits, stored, shift) = (bits?, stored?, shift?);
    let is_signed = sign == "s";
    let is_known = ["le", "be"].contains(&order) && (is_signed || sign == "u" && bits < 64);
    (is_known && [8, 16, 32, 64].contains(&stored) && bits > 0 && bits + shift <= stored).then(|| Storage {
        bytes: stored as usize / 8,
        bits,
        shift,
        is_signed,
        is_big_endian: order == "be",
    })
}

impl Device {
    pub fn is_scanning(&self) -> bool {
        self.get(ENABLE).is_ok_and(|state| state == "1")
    }

    /// Switches its buffer off, which closing its file does not.
    pub fn stop(&self) -> Result<(), String> {
        self.set(ENABLE, "0")
    }

    /// The name of the one that it has now.
    pub fn trigger(&self) -> Option<String> {
        self.get(TRIGGER).ok().filter(|name| !name.is_empty())
    }

    /// Whether it cannot scan without one.
    pub fn needs_trigger(&self) -> bool {
        self.has(TRIGGER)
    }

    /// Whether this is a trigger that fires at a rate of its own.
    pub fn is_timer(&self) -> bool {
        self.has(FREQUENCY)
    }

    /// The channels that are enabled lie in the order of their indices, each at a multiple of its own size.
    pub fn layout(&self, names: &[&str]) -> Result<Layout, String> {
        let mut elements = Vec::new();
        for name in self.scanned() {
            let get = |what| self.get(&format!("scan_elements/in_{name}_{what}")).unwrap_or_default();
            if get("en") == "1" {
                let unfit = || {
                    format!("its channel `{name}` has the type {}, which is no single number", get("type"))
                };
                let (index, storage) =
                    get("index").parse::<u32>().ok().zip(storage(&get("type"))).ok_or_else(unfit)?;
                elements.push((name == TIMESTAMP, index, storage, name));
            }
        }
        elements.sort_by_key(|&(is_last, index, ..)| (is_last, index));
        let (mut end, mut largest, mut places) = (0_usize, 1, Vec::new());
        for (.., storage, name) in elements {
            let place = end.next_multiple_of(storage.bytes);
            (end, largest) = (place + storage.bytes, largest.max(storage.bytes));
            places.push((name, (place, storage)));
        }
        let find = |wanted: &str| {
            let found = places.iter().find(|(name, _)| name == wanted);
            found.map(|&(_, place)| place).ok_or(format!("its driver has not enabled the channel `{wanted}`"))
        };
        let channel = |name: &&str| {
            let ((place, storage), channel) = (find(name)?, self.channel(name));
            if channel.processed.is_some() && channel.scale.is_none() {
                return Err(format!(
                    "its driver gives no scale for `{name}` in a scan; write acquisition = \"polled\""
                ));
            }
            let unscaled = |error| format!("the scale of `{name}` cannot be read: {error}");
            Ok((place, storage, channel.calibration(self).map_err(unscaled)?))
        };
        let channels = names.iter().map(channel).collect::<Result<_, String>>()?;
        Ok(Layout { bytes: end.next_multiple_of(largest), timestamp: find(TIMESTAMP)?, channels })
    }

    /// Makes `name` its trigger. A timer is set to `hertz`, unless that would change the rate of another device.
    fn attach(&self, name: &str, hertz: f64) -> Result<Device, String> {
        let triggers = Self::triggers();
        let trigger = triggers.iter().find(|trigger| trigger.name == name).ok_or_else(|| {
            format!(
                "there is no trigger `{name}`; this machine has {}. Root makes a timer with `modprobe iio-trig-hrtimer` \
                 and `mkdir /sys/kernel/config/iio/triggers/hrtimer/{name}`",
                list(triggers.iter().map(|trigger| format!("`{}`", trigger.name)))
            )
        })?;
        let differs = || trigger.number(FREQUENCY).ok().filter(|own| (own / hertz - 1.0).abs() > 1e-3);
        if let Some(own) = differs() {
            let uses_it =
                |other: &&Self| other.is_scanning() && other.trigger().is_some_and(|its| its == name);
            if let Some(other) = Self::all().iter().find(uses_it) {
                return Err(format!(
                    "`{name}` triggers `{}` at {own} Hz; give each a trigger of its own",
                    other.name
                ));
            }
            trigger.set(FREQUENCY, &format!("{}", (hertz * 1e3).round() / 1e3))?;
            differs()
                .map_or(Ok(()), |own| Err(format!("its trigger runs at {own} Hz; write that as `rate`")))?;
        }
        self.set(TRIGGER, name).map(|()| trigger.clone())
    }

    /// For one that scans whenever it has converted.
    fn pace(&self, channels: &[Channel], hertz: f64) -> Result<(), String> {
        for attribute in channels.iter().filter_map(|channel| channel.frequency.as_ref()) {
            let differs = || self.number(attribute).ok().filter(|own| (own / hertz - 1.0).abs() > TOLERANCE);
            if differs().is_some() {
                self.set(attribute, &hertz.to_string())?;
            }
            if let Some(own) = differs() {
                return Err(format!("it scans at {own} Hz, and not at `rate`{}", self.choices(attribute)));
            }
        }
        Ok(())
    }

    /// Starts a buffer of so many `scans`, with `trigger` or else the one that it has. The caller has to have its file.
    pub fn start_scans(
        &self,
        request: &Request,
        trigger: Option<&str>,
        scans: u32,
    ) -> Result<Layout, String> {
        let offered = self.scanned();
        if !offered.contains(TIMESTAMP) {
            return Err(format!(
                "its scans have no timestamps, so nothing would tell of those that are lost; {POLL}"
            ));
        }
        self.stop()?;
        let channels = self.prepare(request, &offered)?;
        let trigger = match (trigger.map(String::from).or_else(|| self.trigger()), self.needs_trigger()) {
            (Some(name), true) => Some(self.attach(&name, request.hertz)?),
            (None, true) => {
                return Err("it scans only when it is triggered; give the source a `trigger`".into());
            }
            (Some(_), false) => {
                return Err("it takes no trigger; write acquisition = \"scan\" instead".into());
            }
            (None, false) => None,
        };
        if trigger.is_none_or(|own| !own.is_timer() && own.folder.parent() == self.folder.parent()) {
            self.pace(&channels, request.hertz)?;
        }
        self.check_frequencies(&channels, request.hertz)?;
        let enable = |name: &str, state| self.set(&format!("scan_elements/in_{name}_en"), state);
        offered.iter().try_for_each(|name| enable(name, "0"))?;
        enable(TIMESTAMP, "1")?;
        for name in request.channels {
            enable(name, "1")
                .map_err(|_| format!("it cannot scan `{name}` beside the other channels; {POLL}"))?;
        }
        self.set("current_timestamp_clock", "monotonic")?;
        self.set("buffer/length", &scans.to_string())?;
        // A device with a FIFO would keep more scans back than the bounds allow for.
        self.set("buffer/watermark", "1")?;
        let layout = self.layout(request.channels)?;
        self.set(ENABLE, "1").map(|()| layout)
    }
}
