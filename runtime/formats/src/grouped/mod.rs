//! Writing the files that keep their rows in compressed groups, and an index of those at their end: Parquet and MCAP.
//!
//! Such a file is whole at every instant, as `change` explains. Rows that cannot wait for a full group go into small
//! ones, which a full one replaces later. So the index stays short, and the finished file does not depend on when rows came.

#[cfg(feature = "parquet-sink")]
mod arrow;
mod change;
#[cfg(feature = "mcap-sink")]
mod mcap;
#[cfg(feature = "parquet-sink")]
mod parquet;
#[cfg(all(test, feature = "mcap-sink", feature = "parquet-sink"))]
mod tests;

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;

use qsc_core::{Tape, Time, Tuple, pass};

#[cfg(feature = "mcap-sink")]
pub use self::mcap::Mcap;
#[cfg(feature = "parquet-sink")]
pub use self::parquet::Parquet;
use crate::{Encode, Epoch, FieldType, FileWriter, Schema};
use change::{Change, Failed, Medium};

/// The index is kept in memory, and so a file takes no more groups once that has so many bytes.
const LONGEST_INDEX: usize = 4 << 20;
/// Parquet numbers its groups in 16 bits.
const MOST_GROUPS: u64 = 32_000;

/// What a file says of its rows.
pub struct Table {
    pub name: &'static str,
    pub epoch: Epoch,
    /// The name, the type and the unit of each. The last may be empty.
    pub columns: Vec<(&'static str, FieldType, &'static str)>,
}

impl Table {
    /// For the rows `T`, with a unit for each column.
    pub fn of<T: Encode>(name: &'static str, schema: Schema, units: &[&'static str]) -> Self {
        let mut kinds = Vec::<FieldType>::new();
        T::NULL.encode(&mut kinds);
        let columns =
            schema.columns.iter().zip(kinds).zip(units).map(|((&name, kind), &unit)| (name, kind, unit));
        Self { name, epoch: schema.epoch, columns: columns.collect() }
    }
}

/// A file up to the end of a group.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    /// Its bytes, and those of its index.
    end: u64,
    index: usize,
    groups: u64,
    rows: u64,
    /// The times of its first and its last row.
    times: [i64; 2],
}

qsc_core::state!(Extent: end, index, groups, rows, times);

/// A group as it stands at one place of a file.
#[derive(Default)]
pub struct Placed {
    bytes: Vec<u8>,
    /// In the index.
    entry: Vec<u8>,
    rows: u64,
    times: [i64; 2],
}

/// The layout of such a file: a head, groups, and an ending.
pub trait Container: Send + 'static {
    const NAME: &str;
    /// Whether it cannot be read without its index.
    const NEEDS_INDEX: bool;
    /// So many bytes at the end of a file tell a reader where to look.
    const TRAILER: usize;
    /// The bytes of rows that make a group full.
    const FULL: usize;
    type Group;

    fn new(table: Table) -> Self;
    /// Why it cannot hold a row of this time.
    fn refusal(&self, time: Time) -> Option<String>;
    /// Spells a row for `encode`, in no fewer bytes than it takes in a group.
    fn row<T: Encode>(&self, tuple: &Tuple<T>, bytes: &mut Vec<u8>);
    fn encode(&self, rows: &[u8]) -> io::Result<Self::Group>;
    /// The most bytes that a last group and the ending add to those of their rows, and of the index before them.
    fn overhead(&self) -> u64;

    fn head(&self) -> Vec<u8>;
    fn place(&self, group: &Self::Group, at: u64) -> io::Result<Placed>;
    /// What follows the groups of `extent`, whose entries are `index`. Unless it `is_last`, that may be the least that readers take.
    fn ending(&self, extent: Extent, index: [&[u8]; 2], is_last: bool, bytes: &mut Vec<u8>);
    /// The trailer at `at` with which a longer file still reads as the one whose ending lies at `old`.
    fn guard(&self, old: Range<u64>, at: u64) -> Vec<u8>;
    /// The short write, and its place, that makes readers take the `copy` at `at` for all that follows `from`.
    fn switch(&self, from: u64, at: u64, copy: &[u8]) -> (u64, Vec<u8>);
}

pub struct Grouped<C> {
    container: C,
    /// As [`Container::FULL`], and the most small groups.
    full: usize,
    most_small: u64,
    /// If not, groups only follow each other, and the ending comes once.
    can_seek: bool,
    /// As far as its groups are full, and with the small ones.
    settled: Extent,
    stored: Extent,
    index: Vec<u8>,
    /// The rows after `settled`.
    open: Vec<u8>,
    /// That of the file. It is 0 until that has its head.
    length: u64,
    /// Whether it has its last ending.
    is_complete: bool,
    /// Set where nothing can be added any more.
    is_closed: bool,
}

impl<C: Container> Grouped<C> {
    pub fn new(table: Table) -> Self {
        let most_small = (4096 / (table.columns.len() as u64 + 1)).clamp(1, 64);
        let (can_seek, settled, stored, index, open, length, is_complete, is_closed) = Default::default();
        let (container, full) = (C::new(table), C::FULL);
        Self {
            container,
            full,
            most_small,
            can_seek,
            settled,
            stored,
            index,
            open,
            length,
            is_complete,
            is_closed,
        }
    }

    /// All that follows `before` in a file that has `group` at `at`. Returns it with the extent and the entry of that.
    fn tail(
        &self,
        before: Extent,
        (group, at): (Option<&C::Group>, u64),
        ending: Option<bool>,
    ) -> io::Result<(Vec<u8>, Extent, Vec<u8>)> {
        let placed = group.map(|group| self.container.place(group, at)).transpose()?;
        let Placed { mut bytes, entry, rows, times } = placed.unwrap_or_default();
        let first = if before.rows == 0 { times[0] } else { before.times[0] };
        let extent = Extent {
            end: at + bytes.len() as u64,
            index: before.index + entry.len(),
            groups: before.groups + u64::from(rows > 0),
            rows: before.rows + rows,
            times: [first, if rows == 0 { before.times[1] } else { times[1] }],
        };
        if let Some(is_last) = ending {
            self.container.ending(extent, [&self.index[..before.index], &entry], is_last, &mut bytes);
        }
        Ok((bytes, extent, entry))
    }

    fn write_head(&mut self, medium: &impl Medium) -> io::Result<()> {
        let mut bytes = self.container.head();
        let extent = Extent { end: bytes.len() as u64, ..Extent::default() };
        self.container.ending(extent, [&[]; 2], false, &mut bytes);
        medium.write_at(&bytes, 0).inspect_err(|_| _ = medium.cut(0))?;
        (self.settled, self.stored, self.length) = (extent, extent, bytes.len() as u64);
        Ok(())
    }

    fn keep(&mut self, before: Extent, extent: Extent, entry: &[u8]) {
        self.index.truncate(before.index);
        self.index.extend_from_slice(entry);
        self.stored = extent;
    }

    /// Adds `rows` to a file that can seek.
    fn update(&mut self, medium: &impl Medium, rows: &[u8], is_last: bool) -> io::Result<()> {
        if self.length == 0 {
            self.write_head(medium)?;
        }
        if rows.is_empty() && !is_last {
            return Ok(());
        }
        let settles = is_last || self.open.len() + rows.len() >= self.full;
        let merges = settles || self.stored.groups - self.settled.groups >= self.most_small;
        let before = if merges { self.settled } else { self.stored };
        let all = [if merges { &self.open[..] } else { &[] }, rows].concat();
        let group = (!all.is_empty()).then(|| self.container.encode(&all)).transpose()?;
        drop(all);
        let (tail, extent, entry) = self.tail(before, (group.as_ref(), before.end), Some(is_last))?;
        let length = before.end + tail.len() as u64;
        let (copy_at, copy) = change::place_copy(length.max(self.length), C::TRAILER, |at| {
            self.tail(before, (group.as_ref(), at), Some(false)).map(|(copy, ..)| copy)
        })?;
        let guard =
            self.container.guard(self.stored.end..self.length, copy_at + (copy.len() - C::TRAILER) as u64);
        let switch = self.container.switch(before.end, copy_at, &copy);
        match (Change { from: before.end, old_end: self.length, tail, copy_at, copy, guard, switch })
            .apply(medium)
        {
            Ok(()) => self.length = length,
            Err(Failed::Before { error, is_undone }) => {
                self.is_closed = !is_undone;
                return Err(error);
            }
            Err(Failed::After) => self.is_closed = true,
        }
        self.keep(before, extent, &entry);
        self.open.extend_from_slice(rows);
        if settles {
            self.settled = extent;
            self.open.clear();
        }
        Ok(())
    }

    /// The same for a pipe or a device. Where no reader can begin before the end, rows wait for a full group.
    fn send(&mut self, mut file: &File, rows: &[u8], is_last: bool) -> io::Result<()> {
        self.open.extend_from_slice(rows);
        if !is_last && (self.open.is_empty() || C::NEEDS_INDEX && self.open.len() < self.full) {
            return Ok(());
        }
        // Half a group cannot be taken back.
        self.is_closed = true;
        let head = if self.length == 0 { self.container.head() } else { Vec::new() };
        let open = std::mem::take(&mut self.open);
        let group = (!open.is_empty()).then(|| self.container.encode(&open)).transpose()?;
        let (before, at) =
            (if C::NEEDS_INDEX { self.stored } else { Extent::default() }, self.length + head.len() as u64);
        let (tail, extent, entry) =
            self.tail(before, (group.as_ref(), at), is_last.then_some(C::NEEDS_INDEX))?;
        file.write_all(&head).and_then(|()| file.write_all(&tail))?;
        self.keep(before, extent, &entry);
        (self.settled, self.length, self.is_closed) = (extent, extent.end, is_last);
        Ok(())
    }
}

impl<C: Container> FileWriter for Grouped<C> {
    const NAME: &str = C::NAME;
    const IS_GROUPED: bool = true;

    fn header(&self, _body: Option<u64>, _bytes: &mut Vec<u8>) {}

    #[inline]
    fn row<T: Encode>(&self, tuple: &Tuple<T>, bytes: &mut Vec<u8>) -> u64 {
        self.container.row(tuple, bytes);
        0
    }

    #[inline]
    fn refusal(&self, time: Time) -> Option<String> {
        self.container.refusal(time)
    }

    fn begin(&mut self, file: &File, can_seek: bool) {
        (self.settled, self.stored, self.index, self.open) = Default::default();
        (self.length, self.is_complete, self.is_closed, self.can_seek) = (0, false, false, can_seek);
        // One that has bytes is of the executable before, whose state follows. What fails here is tried again.
        if can_seek && file.metadata().is_ok_and(|metadata| metadata.len() == 0) {
            _ = self.write_head(file);
        }
    }

    #[inline]
    fn fills_group(&self, waiting: usize) -> bool {
        self.open.len() + waiting >= self.full
    }

    #[inline]
    fn size_with(&self, waiting: usize) -> Option<u64> {
        let Extent { end, index, groups, .. } = self.settled;
        let has_room = index < LONGEST_INDEX && groups < MOST_GROUPS && !(self.is_closed && self.can_seek);
        has_room.then(|| end + (index + self.open.len() + waiting) as u64 + self.container.overhead())
    }

    fn store(&mut self, file: &File, rows: &[u8], is_last: bool) -> io::Result<()> {
        if rows.is_empty() && (self.is_complete || self.is_closed) {
            return Ok(());
        } else if self.is_closed {
            return Err(io::Error::other("nothing can follow what it has"));
        }
        if self.can_seek {
            self.update(file, rows, is_last)?
        } else {
            self.send(file, rows, is_last)?
        }
        self.is_complete = is_last;
        Ok(())
    }

    fn pass(&mut self, tape: &mut Tape) {
        pass!(tape, self.can_seek, self.settled, self.stored, self.length, self.is_complete, self.is_closed);
        for bytes in [&mut self.index, &mut self.open] {
            bytes.resize(tape.count(bytes.len()), 0);
            tape.bytes(bytes);
        }
    }
}
