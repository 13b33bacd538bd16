//! TDMS files of LabVIEW, DAQmx and DIAdem, as NI's "TDMS File Format Internal Structure" describes them.
//!
//! No crate is used. `tedium` refuses DAQmx data, and neither it nor `tdms` nor `tdms-rs` applies NI's scalings.

mod blocks;
mod contents;
mod lanes;
mod layout;
mod scales;
mod segments;
mod types;

use std::fs::File;

use super::{ChannelFile, Group, Rows, Values, batch_rows};
use crate::{counted, quoted};
use blocks::Blocks;
use contents::{Contents, Recipe};
use lanes::{Lanes, Piece};
use segments::Paths;
use types::Type;

pub struct Tdms {
    blocks: Blocks,
    contents: Contents,
    group: usize,
    /// Each with the number of the lane of its first input. Those of the others follow.
    selected: Vec<(usize, usize)>,
    lanes: Lanes,
    /// The rows that are yet to come. The longest channel of the group says how many it has.
    left: u64,
    passed: u64,
}

/// Reads the next `count` rows.
struct Reader<'a> {
    blocks: &'a mut Blocks,
    paths: &'a mut Paths,
    lanes: &'a mut Lanes,
    count: u64,
}

impl Reader<'_> {
    fn pieces(
        &mut self,
        lane: usize,
        visit: &mut dyn FnMut(Piece, &mut Blocks) -> Result<(), String>,
    ) -> Result<(), String> {
        let mut left = self.count;
        while let Some(piece) = self.lanes.take(lane, left, (self.blocks, self.paths))? {
            left -= piece.count;
            visit(piece, self.blocks)?;
        }
        Ok(())
    }

    /// Those that the lane lacks are `missing`.
    fn values<T: Clone>(
        &mut self,
        lane: usize,
        missing: T,
        value: impl Fn(Type, u128) -> T,
    ) -> Result<Vec<T>, String> {
        let mut values = Vec::with_capacity(self.count as usize);
        self.pieces(lane, &mut |piece, blocks| piece.read(blocks, &mut values, &value))?;
        values.resize(self.count as usize, missing);
        Ok(values)
    }

    fn channel(&mut self, recipe: &Recipe, lane: usize) -> Result<Values, String> {
        let plain = (recipe.scaling.steps.len() == 1).then(|| recipe.inputs[0].1);
        Ok(match plain {
            Some(Type::Signed(_) | Type::Unsigned(_) | Type::Timestamp) => {
                Values::of_wide(self.values(lane, None, |ty, bits| Some(ty.whole(bits)))?.iter().copied())
            }
            Some(Type::Bool) => Values::Bool(self.values(lane, None, |_, bits| Some(bits != 0))?),
            Some(Type::Text) => {
                let mut texts = Vec::new();
                self.pieces(lane, &mut |piece, blocks| piece.read_texts(blocks, &mut texts))?;
                texts.resize(self.count as usize, None);
                Values::Text(texts)
            }
            _ => {
                let mut lanes = lane..;
                let mut input = || self.values(lanes.next().unwrap_or(lane), f64::NAN, Type::number);
                Values::Float(recipe.scaling.apply(&mut input)?)
            }
        })
    }
}

impl ChannelFile for Tdms {
    fn open(file: File) -> Result<Self, String> {
        let mut blocks = Blocks::new(file)?;
        let contents = Contents::read(&mut blocks)?;
        Ok(Self {
            blocks,
            contents,
            group: 0,
            selected: Vec::new(),
            lanes: Lanes::default(),
            left: 0,
            passed: 0,
        })
    }

    fn groups(&self) -> &[Group] {
        &self.contents.groups
    }

    fn select(&mut self, group: usize, channels: &[usize]) -> Result<(), String> {
        let Contents { groups, recipes, notes, .. } = &mut self.contents;
        (self.group, self.selected, self.lanes) = (group, Vec::new(), Lanes::default());
        (self.passed, self.left) = (0, recipes[group].iter().map(Recipe::length).max().unwrap_or(0));
        let mut short = Vec::new();
        for &channel in channels {
            let (recipe, described) = (&mut recipes[group][channel], &groups[group].channels[channel]);
            described
                .kind
                .as_ref()
                .map_err(|why| format!("the channel {} {why}", quoted(&described.name)))?;
            let lanes =
                recipe.inputs.iter().map(|&(id, _, length)| self.lanes.add((recipe.object, id), length));
            self.selected.push((channel, lanes.min().unwrap_or(0)));
            notes.extend(recipe.note.take());
            short.extend((recipe.length() < self.left).then(|| (quoted(&described.name), recipe.length())));
        }
        if let [(name, length), others @ ..] = &short[..] {
            let others = if others.is_empty() {
                String::new()
            } else {
                format!(", as with {}", counted(others.len(), "other channel"))
            };
            notes.push(format!(
                "the channel {name} has {length} of its group's {}; the rest is NULL{others}",
                counted(self.left, "value")
            ));
        }
        Ok(())
    }

    fn skip(&mut self, rows: u64) -> Result<u64, String> {
        let Self { blocks, contents, lanes, .. } = self;
        let (count, paths) = (rows.min(self.left), &mut contents.paths);
        let all = self
            .selected
            .iter()
            .map(|&(channel, _)| contents.recipes[self.group][channel].inputs.len())
            .sum();
        // In steps, so that the lanes keep together.
        let step = batch_rows(all);
        for count in (0..count).step_by(step).map(|from| (count - from).min(step as u64)) {
            (0..all).try_for_each(|lane| {
                Reader { blocks, paths, lanes, count }.pieces(lane, &mut |_, _| Ok(()))
            })?;
        }
        (self.passed, self.left) = (count, self.left - count);
        Ok(count)
    }

    fn next(&mut self) -> Result<Option<Rows>, String> {
        let Self { blocks, contents, lanes, .. } = self;
        let count = self.left.min(batch_rows(self.selected.len()) as u64);
        let times = contents.times(self.group, self.passed..self.passed + count);
        (self.passed, self.left) = (self.passed + count, self.left - count);
        let mut reader = Reader { blocks, paths: &mut contents.paths, lanes, count };
        let column =
            |&(channel, lane): &(usize, usize)| reader.channel(&contents.recipes[self.group][channel], lane);
        let columns = self.selected.iter().map(column).collect::<Result<_, _>>()?;
        Ok((count > 0).then_some(Rows { count: count as usize, times, columns }))
    }

    fn take_notes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.contents.notes)
    }
}
