//! What sound cards can do. It only asks, and neither records nor plays.

use std::fmt::Write;

use qsc_drivers::alsa::{Card, Direction, Name, Offer, Pcm};

use super::Request;
use crate::edge::Failure;
use crate::plan::table::{key, string};

pub fn probe(request: &Request) -> Option<Result<String, Failure>> {
    let target = request.target.to_str()?;
    if target == "alsa" {
        return Some(all());
    }
    let name = target.starts_with("hw:").then(|| Name::parse(target))?;
    let found =
        name.ok_or("write a device such as hw:1,0".into()).and_then(|name| device(&name.find()?, &name));
    Some(found.map_err(|why| format!("{target}: {why}")))
}

fn all() -> Result<String, Failure> {
    let mut texts = Vec::new();
    for card in Card::all() {
        let devices = [Direction::Capture, Direction::Playback].into_iter().flat_map(|way| card.devices(way));
        for number in devices.collect::<std::collections::BTreeSet<_>>() {
            let name = Name { card: card.name.clone(), device: number, subdevice: None };
            texts.push(device(&card, &name).unwrap_or_else(|why| format!("# {name}: {why}\n")));
        }
    }
    let none = "this machine has no sound card; plug it in, and check that `dmesg` names it";
    if texts.is_empty() { Err(none.into()) } else { Ok(texts.join("\n")) }
}

/// A source, and in comments what it can play.
fn device(card: &Card, name: &Name) -> Result<String, String> {
    let offer = |direction| Pcm::open(card, name, direction)?.offer();
    let plays = card.devices(Direction::Playback).contains(&name.device);
    let captures = card.devices(Direction::Capture).contains(&name.device) || !plays;
    // The card's number may be another after the next boot.
    let (name, mut text) = (Name { card: card.name.clone(), ..name.clone() }, String::new());
    if captures {
        text += &source(&name, &offer(Direction::Capture)?);
    }
    if plays {
        let what =
            offer(Direction::Playback).map_or_else(|why| format!(", but {why}"), |offer| format!(" {offer}"));
        let _ = writeln!(text, "# For a sink, {name} plays{what}");
    }
    Ok(text)
}

fn source(name: &Name, offer: &Offer) -> String {
    let rate = offer.rates.iter().min_by_key(|rate| rate.abs_diff(48_000)).unwrap_or(&48_000);
    let channels = offer.channels.iter().find(|&&count| count >= 2).or(offer.channels.last()).unwrap_or(&1);
    let (title, device) =
        (key(&format!("{}_{}", name.card.to_lowercase(), name.device)), string(&name.to_string()));
    let mut text = format!(
        "# {name} captures {offer}\n[source.{title}]\nkind = \"alsa\"\ndevice = {device}\nrate = \"{rate} Hz\"\nclass = \"continuous\"\n"
    );
    for channel in 0..*channels {
        let _ = writeln!(text, "columns.channel_{channel} = {{ type = \"f32\", channel = {channel} }}");
    }
    text
}
