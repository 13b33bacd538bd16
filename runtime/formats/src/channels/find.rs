//! Finds the channels that a source names, and the one group that has them all.

use std::borrow::Cow;

use super::Group;
use crate::csv::headings::cells_named;
use crate::{Place, quoted};

/// Which groups a source may read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupChoice {
    Any,
    Named(&'static str),
    /// From 0, in the order of the file.
    Numbered(usize),
}

/// The one of `known` that `word` may be a slip for.
pub fn nearest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word: String = word.to_lowercase().chars().take(200).collect();
    let distance = |other: &str| strsim::osa_distance(&word, &other.to_lowercase());
    let near = known.iter().copied().min_by_key(|other| distance(other))?;
    (3 * distance(near) <= word.chars().count().max(near.chars().count())).then_some(near)
}

fn listed(names: impl ExactSizeIterator<Item = String>) -> String {
    let more = names.len().checked_sub(41).map(|more| format!("and {} more", more + 1));
    names.take(40).chain(more).collect::<Vec<_>>().join(", ")
}

fn suggestion(word: &str, known: &[&str]) -> String {
    nearest(word, known).map_or(String::new(), |near| format!(" (did you mean {}?)", quoted(near)))
}

/// The channels that `header` names, alone or after the name of their group: as `Rig/Force`, `/imu.x` or `/'Rig'/'Force'`.
fn named(group: &Group, names: &[Cow<str>], header: &str) -> Vec<usize> {
    let path = header.strip_prefix("/'").and_then(|path| path.strip_suffix('\''));
    let path = path.map_or(header.into(), |path| path.replace("'/'", "/").replace("''", "'"));
    let within = path.strip_prefix(&group.name).and_then(|rest| rest.strip_prefix(['/', '.']));
    let spelled = |name: &str| Vec::from_iter((0..names.len()).filter(|&index| names[index] == name));
    let ways = [Some(header), within].into_iter().flatten();
    let mut found = ways.clone().map(spelled).chain(ways.map(|name| cells_named(names, name)));
    found.find(|found| !found.is_empty()).unwrap_or_default()
}

/// For each place, the channels that it may be.
fn matches(group: &Group, places: &[Place]) -> Vec<Vec<usize>> {
    let names = Vec::from_iter(group.channels.iter().map(|channel| Cow::Borrowed(&*channel.name)));
    let of = |place: &Place| match *place {
        Place::Header(header) => named(group, &names, header),
        Place::Index(index) | Place::Channel(index) => Vec::from_iter((index < names.len()).then_some(index)),
    };
    places.iter().map(of).collect()
}

fn spell(place: Place) -> String {
    match place {
        Place::Header(header) => quoted(header),
        Place::Index(index) | Place::Channel(index) => format!("number {index}"),
    }
}

pub struct Search<'a> {
    pub groups: &'a [Group],
    /// The plan's word for a group.
    pub key: &'a str,
    pub source: &'a str,
}

impl Search<'_> {
    /// As the key would choose it.
    fn label(&self, index: usize) -> String {
        let name = &self.groups[index].name;
        match self.groups.iter().filter(|other| other.name == *name).count() {
            _ if name.is_empty() => index.to_string(),
            1 => quoted(name),
            _ => format!("{index} ({})", quoted(name)),
        }
    }

    fn chosen(&self, choice: GroupChoice) -> Result<Vec<usize>, String> {
        let (all, key) = (0..self.groups.len(), self.key);
        let names = Vec::from_iter(self.groups.iter().map(|group| &*group.name));
        let (found, wanted) = match choice {
            _ if names.is_empty() => return Err("it has no channels".into()),
            GroupChoice::Any => return Ok(all.collect()),
            GroupChoice::Named(name) => {
                let cells = Vec::from_iter(names.iter().copied().map(Cow::Borrowed));
                (cells_named(&cells, name), quoted(name) + &suggestion(name, &names))
            }
            GroupChoice::Numbered(index) => {
                (Vec::from_iter(all.contains(&index).then_some(index)), index.to_string())
            }
        };
        if found.is_empty() {
            return Err(format!(
                "it has no {key} {wanted}; it has {}",
                listed(all.map(|index| self.label(index)))
            ));
        }
        Ok(found)
    }

    /// Why the group that comes nearest does not have `place`.
    fn lack(&self, index: usize, place: Place) -> String {
        let Self { groups, key, source } = *self;
        let has_it = |group: &Group| !matches(group, &[place])[0].is_empty();
        if let Some(other) = groups.iter().position(has_it) {
            let (here, there) = (self.label(index), self.label(other));
            return format!(
                "the channel {} is in the {key} {there}, and the source `{source}` reads the {key} {here}. Each {key} has \
                 times of its own, so give each a source, and `join` those",
                spell(place)
            );
        }
        let all =
            Vec::from_iter(groups.iter().flat_map(|group| &group.channels).map(|channel| &*channel.name));
        let near = if let Place::Header(header) = place { suggestion(header, &all) } else { String::new() };
        let owner = if groups.len() > 1 { format!("the {key} {}", self.label(index)) } else { "it".into() };
        format!(
            "it has no channel {}{near}; {owner} has {}. Give the column its `header` in the source `{source}`; \
             `qsc init` lists all channels",
            spell(place),
            listed(groups[index].channels.iter().map(|channel| quoted(&channel.name)))
        )
    }

    /// The group, and its channel for each of `places`.
    pub fn find(&self, choice: GroupChoice, places: &[Place]) -> Result<(usize, Vec<usize>), String> {
        let Self { groups, key, source } = *self;
        let rank = |index: usize, found: &[Vec<usize>]| {
            let is_exact = |&(place, found): &(&Place, &Vec<usize>)| {
                let is_it = |&channel: &usize| matches!(*place, Place::Header(name) if name == groups[index].channels[channel].name);
                found.iter().any(is_it)
            };
            (
                found.iter().filter(|found| !found.is_empty()).count(),
                places.iter().zip(found).filter(is_exact).count(),
            )
        };
        let (mut best, mut found, mut equals) = (None, Vec::new(), Vec::new());
        for index in self.chosen(choice)? {
            let its = matches(&groups[index], places);
            let rank = Some(rank(index, &its));
            if rank > best {
                (best, found, equals) = (rank, its, vec![index]);
            } else if rank == best {
                equals.push(index);
            }
        }
        if let Some(missing) = found.iter().position(Vec::is_empty) {
            return Err(self.lack(equals[0], places[missing]));
        } else if equals.len() > 1 {
            let labels = listed(equals.iter().map(|&index| self.label(index)));
            return Err(format!(
                "the {key}s {labels} all have the channels of the source `{source}`; choose one with its key `{key}`"
            ));
        }
        let only = |(&place, found): (&Place, &Vec<usize>)| match found[..] {
            [only] => Ok(only),
            _ => Err(format!(
                "the channels {} are all called {}; choose one with `index`",
                listed(found.iter().map(usize::to_string)),
                spell(place)
            )),
        };
        Ok((equals[0], places.iter().zip(&found).map(only).collect::<Result<_, _>>()?))
    }
}
