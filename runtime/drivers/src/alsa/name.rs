//! The name of a device, as in `hw:1,0`, and the cards that a machine has.

use std::fmt::{self, Display};
use std::path::Path;

use super::Direction;
use crate::{entries, list};

const CLASS: &str = "/sys/class/sound";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    /// Its number or its name.
    pub card: String,
    pub device: u32,
    /// `None` is any that is free.
    pub subdevice: Option<u32>,
}

impl Name {
    /// Reads `hw:1`, `hw:1,0`, `hw:USB,0,1` or `hw:CARD=USB,DEV=0,SUBDEV=1`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = [None; 3];
        for (place, part) in text.strip_prefix("hw:")?.split(',').enumerate() {
            let (place, value) = match part.split_once('=') {
                Some((key, value)) => {
                    (["CARD", "DEV", "SUBDEV"].iter().position(|&known| known == key)?, value)
                }
                None => (place, part),
            };
            parts.get_mut(place)?.replace(value).is_none().then_some(())?;
        }
        let is_name = |card: &&str| !card.is_empty() && card.bytes().all(|byte| byte.is_ascii_graphic());
        let [device, subdevice] = [parts[1], parts[2]].map(|part| part.map(str::parse).transpose().ok());
        Some(Self {
            card: parts[0].filter(is_name)?.into(),
            device: device?.unwrap_or(0),
            subdevice: subdevice?,
        })
    }

    /// Its card, or else what the machine has.
    pub fn find(&self) -> Result<Card, String> {
        let cards = Card::all();
        let is_meant = |card: &&Card| card.name == self.card || self.card.parse() == Ok(card.number);
        cards.iter().find(is_meant).cloned().ok_or_else(|| match cards.is_empty() {
            true => "this machine has no sound card; plug it in, and check that `dmesg` names it".into(),
            false => {
                let others = cards.iter().map(|card| format!("`{}` ({})", card.name, card.number));
                format!("there is no card `{}`; this machine has {}", self.card, list(others))
            }
        })
    }
}

impl Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "hw:{},{}", self.card, self.device)?;
        self.subdevice.map_or(Ok(()), |subdevice| write!(formatter, ",{subdevice}"))
    }
}

#[derive(Clone)]
pub struct Card {
    /// It may change when the card is plugged in again, and the name does not.
    pub number: u32,
    pub name: String,
}

impl Card {
    pub fn all() -> Vec<Self> {
        let card = |entry: String| {
            let number = entry.strip_prefix("card")?.parse().ok()?;
            Some(Self {
                number,
                name: std::fs::read_to_string(format!("{CLASS}/{entry}/id")).ok()?.trim().into(),
            })
        };
        entries(Path::new(CLASS)).into_iter().filter_map(card).collect()
    }

    fn letter(direction: Direction) -> char {
        if direction == Direction::Capture { 'c' } else { 'p' }
    }

    /// The numbers of its devices that work in `direction`.
    pub fn devices(&self, direction: Direction) -> Vec<u32> {
        let prefix = format!("pcmC{}D", self.number);
        let number =
            |entry: String| entry.strip_prefix(&prefix)?.strip_suffix(Self::letter(direction))?.parse().ok();
        entries(Path::new(CLASS)).into_iter().filter_map(number).collect()
    }

    pub(super) fn path(&self, device: u32, direction: Direction) -> String {
        format!("/dev/snd/pcmC{}D{device}{}", self.number, Self::letter(direction))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_alsas_tools_write_them() {
        let read = |text| Name::parse(text).map(|name| name.to_string());
        for (text, plain) in [
            ("hw:1", "hw:1,0"),
            ("hw:USB,2", "hw:USB,2"),
            ("hw:0,1,7", "hw:0,1,7"),
            ("hw:CARD=USB,DEV=3", "hw:USB,3"),
            ("hw:USB,SUBDEV=1", "hw:USB,0,1"),
        ] {
            assert_eq!(read(text).as_deref(), Some(plain));
        }
        for text in [
            "default",
            "plughw:1,0",
            "hw:",
            "hw:,0",
            "hw:1,a",
            "hw:1,0,0,0",
            "hw:1,CARD=2",
            "hw:1, 0",
            "hw:DEV=0",
        ] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
