//! Reads the raw values of several channels side by side, wherever in the file each has them.
//!
//! All lanes share a walk through the segments. Those that it leaves far behind go on with a walk of their own, so no
//! list grows with the file, even where it has all of one channel before the next.

use std::collections::{HashMap, VecDeque};

use super::blocks::Blocks;
use super::layout::{Extent, Lane};
use super::segments::{Paths, Walker};
use super::types::Type;
use crate::channels::LONGEST_TEXT;
use crate::encoding::decode_cell;

/// The extents that may wait, in all lanes together.
const WAITING: usize = 1 << 14;

#[derive(Default)]
struct Queue {
    walk: usize,
    extents: VecDeque<Extent>,
    /// The values that have been taken of the first.
    taken: u64,
    /// Those that are yet to be taken, in all the file.
    left: u64,
}

#[derive(Default)]
pub struct Lanes {
    numbers: HashMap<Lane, usize>,
    queues: Vec<Queue>,
    walks: Vec<Walker>,
}

/// Some values of one run.
pub struct Piece {
    extent: Extent,
    /// Where the run begins, and the first value in it.
    run: u64,
    first: u64,
    pub count: u64,
}

impl Piece {
    #[inline]
    fn bits(&self, blocks: &mut Blocks, index: u64) -> Result<u128, String> {
        let Extent { ty, bit, is_big_endian, stride, .. } = self.extent;
        let bits = ty.bits(blocks.at(self.run + index * stride)?, is_big_endian);
        Ok(bit.map_or(bits, |bit| bits >> bit & 1))
    }

    #[inline]
    pub fn read<T>(
        &self,
        blocks: &mut Blocks,
        values: &mut Vec<T>,
        value: impl Fn(Type, u128) -> T,
    ) -> Result<(), String> {
        for index in self.first..self.first + self.count {
            values.push(value(self.extent.ty, self.bits(blocks, index)?));
        }
        Ok(())
    }

    /// Each offset is that of the end of a text.
    pub fn read_texts(&self, blocks: &mut Blocks, values: &mut Vec<Option<String>>) -> Result<(), String> {
        let offsets = 4 * self.extent.length;
        let mut start = self.first.checked_sub(1).map_or(Ok(0), |before| self.bits(blocks, before))? as u64;
        for index in self.first..self.first + self.count {
            let end = self.bits(blocks, index)? as u64;
            if end < start || offsets + end > self.extent.bytes {
                return Err(format!(
                    "it is damaged at byte {}: a text lies outside its channel",
                    self.run + 4 * index
                ));
            }
            let bytes =
                blocks.read(self.run + offsets + start, ((end - start) as usize).min(LONGEST_TEXT))?;
            values.push(Some(decode_cell(&bytes).into()));
            start = end;
        }
        Ok(())
    }
}

impl Lanes {
    /// Adds a lane that has so many `values`, and returns its number.
    pub fn add(&mut self, lane: Lane, values: u64) -> usize {
        self.walks.resize_with(1, Walker::default);
        self.queues.push(Queue { left: values, ..Queue::default() });
        self.numbers.insert(lane, self.queues.len() - 1);
        self.queues.len() - 1
    }

    /// Takes a walk one segment further.
    fn step(&mut self, walk: usize, blocks: &mut Blocks, paths: &mut Paths) -> Result<(), String> {
        let Self { numbers, queues, walks } = self;
        let segment =
            walks[walk].next(blocks, paths, &mut |_, _, _| {})?.ok_or("it has changed while it was read")?;
        let (most, fork, mut is_forked) =
            ((WAITING / queues.len()).max(super::batch_rows(queues.len())) + 2, walks.len(), false);
        walks[walk].layout.extents(&segment, &mut |lane, extent| {
            if let Some(queue) =
                numbers.get(&lane).map(|&number| &mut queues[number]).filter(|queue| queue.walk == walk)
            {
                queue.extents.push_back(extent);
                is_forked |= queue.extents.len() > 2 * most;
            }
        })?;
        if is_forked {
            let behind = queues.iter_mut().filter(|queue| queue.walk == walk && queue.extents.len() > most);
            behind.for_each(|queue| queue.walk = fork);
            walks.push(walks[walk].clone());
        }
        Ok(())
    }

    /// The next values of a lane, up to `most`. `None` if it has no more.
    pub fn take(
        &mut self,
        number: usize,
        most: u64,
        (blocks, paths): (&mut Blocks, &mut Paths),
    ) -> Result<Option<Piece>, String> {
        if most == 0 || self.queues[number].left == 0 {
            return Ok(None);
        }
        while self.queues[number].extents.is_empty() {
            self.step(self.queues[number].walk, blocks, paths)?;
        }
        let Queue { extents, taken, left, .. } = &mut self.queues[number];
        let extent = extents[0];
        let (run, first) = (extent.start + *taken / extent.length * extent.leap, *taken % extent.length);
        let count = most.min(extent.length - first).min(*left);
        (*taken, *left) = (*taken + count, *left - count);
        if *taken == extent.length * extent.runs {
            (*taken, _) = (0, extents.pop_front());
        }
        Ok(Some(Piece { extent, run, first, count }))
    }
}
