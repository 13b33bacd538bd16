//! A channel: the attributes that hold its value, and that turn it into the kernel's unit.

use std::collections::BTreeSet;
use std::io;

use super::{Device, Request};
use crate::{entries, list};

/// A device's oscillator may be this much off, as a share of its rate.
pub(super) const TOLERANCE: f64 = 0.05;

#[derive(Clone)]
pub struct Channel {
    /// As in `voltage0` or `accel_x`.
    pub name: String,
    /// The attribute that has its value in its unit, if the driver computes that.
    pub(super) processed: Option<String>,
    pub(super) scale: Option<String>,
    offset: Option<String>,
    /// That of the rate at which it is converted.
    pub frequency: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Calibration {
    offset: f64,
    scale: f64,
}

impl Calibration {
    #[inline]
    pub fn apply(&self, raw: f64) -> f64 {
        (raw + self.offset) * self.scale
    }
}

impl Channel {
    /// What it measures, as in `voltage` or `accel`.
    pub fn kind(&self) -> &str {
        self.name.split(|letter: char| !letter.is_ascii_alphabetic()).next().unwrap_or_default()
    }

    /// Otherwise its values are the converter's counts.
    pub fn has_unit(&self) -> bool {
        self.processed.is_some() || self.scale.is_some()
    }

    pub(super) fn calibration(&self, device: &Device) -> io::Result<Calibration> {
        let number = |attribute: &Option<String>, none| {
            attribute.as_ref().map_or(Ok(none), |name| device.number(name))
        };
        Ok(Calibration { offset: number(&self.offset, 0.0)?, scale: number(&self.scale, 1.0)? })
    }

    /// Has the driver convert it, which may take long.
    pub fn read(&self, device: &Device) -> io::Result<f64> {
        match &self.processed {
            Some(attribute) => device.number(attribute),
            None => {
                let raw = device.number(&format!("in_{}_raw", self.name))?;
                Ok(self.calibration(device)?.apply(raw))
            }
        }
    }
}

impl Device {
    fn names_in(&self, folder: &str, endings: &[&str]) -> BTreeSet<String> {
        let name = |entry: String| {
            Some(endings.iter().find_map(|ending| entry.strip_prefix("in_")?.strip_suffix(ending))?.into())
        };
        entries(&self.folder.join(folder)).into_iter().filter_map(name).collect()
    }

    /// The channels that can be read one by one.
    pub fn polled(&self) -> BTreeSet<String> {
        self.names_in("", &["_raw", "_input"])
    }

    /// Those that its buffer can have, with the timestamp.
    pub fn scanned(&self) -> BTreeSet<String> {
        self.names_in("scan_elements", &["_en"])
    }

    /// An attribute is a channel's own, or is shared by those of its kind, by all inputs, or by all channels.
    pub fn channel(&self, name: &str) -> Channel {
        let processed = Some(format!("in_{name}_input")).filter(|attribute| self.has(attribute));
        let channel = Channel { name: name.into(), processed, scale: None, offset: None, frequency: None };
        let kind = if name.contains('-') { [channel.kind(); 2].join("-") } else { channel.kind().into() };
        let find = |what: &str| {
            let all =
                [format!("in_{name}_{what}"), format!("in_{kind}_{what}"), format!("in_{what}"), what.into()];
            all.into_iter().find(|attribute| self.has(attribute))
        };
        Channel {
            scale: find("scale"),
            offset: find("offset"),
            frequency: find("sampling_frequency"),
            ..channel
        }
    }

    /// Writes the attributes of `request`, and finds its channels among those that are `offered`.
    pub(super) fn prepare(
        &self,
        request: &Request,
        offered: &BTreeSet<String>,
    ) -> Result<Vec<Channel>, String> {
        if let Some(missing) = request.channels.iter().find(|&&name| !offered.contains(name)) {
            return Err(format!("it has no channel `{missing}` that is read so; it has {}", list(offered)));
        }
        request.attributes.iter().try_for_each(|(attribute, value)| self.set(attribute, value))?;
        Ok(request.channels.iter().map(|name| self.channel(name)).collect())
    }

    /// A converter that is slower than its reader gives each value several times.
    pub(super) fn check_frequencies(&self, channels: &[Channel], hertz: f64) -> Result<(), String> {
        for attribute in channels.iter().filter_map(|channel| channel.frequency.as_ref()) {
            if let Some(own) =
                self.number(attribute).ok().filter(|&own| own > 0.0 && own < hertz * (1.0 - TOLERANCE))
            {
                return Err(format!(
                    "it converts at {own} Hz, and so would repeat its values at {hertz} Hz. Lower `rate`, or give the \
                     source attributes.{attribute}{}",
                    self.choices(attribute)
                ));
            }
        }
        Ok(())
    }

    /// Sets it up to be polled.
    pub fn start_polling(&self, request: &Request) -> Result<Vec<Channel>, String> {
        if self.is_scanning() {
            // The buffer outlasts a program that was killed, and most drivers then refuse single reads.
            let _ = self.open().and_then(|_own| self.stop());
        }
        let channels = self.prepare(request, &self.polled())?;
        self.check_frequencies(&channels, request.hertz)?;
        Ok(channels)
    }
}
