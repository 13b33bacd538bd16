//! Everything since a client last asked.

use std::fmt::{self, Display};
use std::str::FromStr;

use qsc_formats::archive::{EARLIEST, Entry, Head, NEVER};

use super::{Failure, Fetch, Part, open};
use crate::diagnostic::counted;

/// The place of the next record. Its spelling begins with a version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    run: u64,
    sequence: u64,
    /// Tells the run from that of the same number in another folder.
    tag: u32,
}

impl Display for Cursor {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "1-{}-{}-{:08x}", self.run, self.sequence, self.tag)
    }
}

impl FromStr for Cursor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let version = text.trim().split_once('-').and_then(|(version, _)| version.parse::<u32>().ok());
        // A date begins with a larger number.
        if let Some(2..1000) = version {
            return Err("it is a cursor of a newer format, which needs a newer qsc");
        }
        let parsed = || {
            let parts: Vec<&str> = text.trim().split('-').collect();
            let ["1", run, sequence, tag] = parts[..] else {
                return None;
            };
            let tag = u32::from_str_radix(tag, 16).ok().filter(|_| tag.len() == 8)?;
            Some(Self { run: run.parse().ok()?, sequence: sequence.parse().ok()?, tag })
        };
        parsed().ok_or("it is no cursor of `qsc fetch`")
    }
}

impl Cursor {
    fn at(head: &Head, sequence: u64) -> Self {
        Self { run: head.run, sequence, tag: crc32fast::hash(&head.began.to_le_bytes()) }
    }

    /// Whether it can have come from the folder that has `entries`.
    fn fits(&self, entries: &[Entry]) -> bool {
        let later = entries.iter().find(|entry| entry.head.run >= self.run);
        // A run that is gone had the number of its first segment, which no earlier run can have had too.
        let is_taken = entries.iter().any(|entry| entry.head.run < self.run && entry.number >= self.run);
        later.is_some_and(|entry| {
            entry.head.run > self.run && !is_taken || Self::at(&entry.head, self.sequence) == *self
        })
    }

    /// The segments from that of the cursor on.
    pub(super) fn remainder(cursor: Option<&Self>, entries: &[Entry]) -> Vec<Entry> {
        let first = cursor.filter(|cursor| cursor.fits(entries)).and_then(|cursor| {
            let is_before =
                |entry: &Entry| entry.head.run == cursor.run && entry.head.sequence <= cursor.sequence;
            let last_before = entries.iter().rposition(is_before);
            last_before.or(entries.iter().position(|entry| entry.head.run >= cursor.run))
        });
        entries[first.unwrap_or(0)..].into()
    }
}

impl Fetch<'_, '_> {
    pub(super) fn since(&mut self, wanted: &[Entry], given: Option<&Cursor>) -> Result<(), Failure> {
        let cursor = given.copied().filter(|cursor| cursor.fits(self.entries));
        if given.is_some() && cursor.is_none() {
            let remark =
                "the cursor is of another folder, or of one that was emptied; these are all its rows";
            self.fetched.missing.push(remark.into());
        }
        let mut reader =
            open(&self.folder, wanted)?.ok_or("it was overwritten while it was read; try again")?;
        let head = &reader.segment.head;
        // After a loss of power, a run may have used the numbers of lost records again.
        let is_later = |cursor: Cursor| head.run > cursor.run && head.from != EARLIEST;
        match cursor.map(|cursor| (head.sequence.checked_sub(cursor.sequence), is_later(cursor))) {
            Some((Some(count @ 1..), _)) => {
                let (records, have) = (counted(count, "record"), if count == 1 { "has" } else { "have" });
                self.fetched.missing.push(format!("{records} since the cursor {have} been overwritten"));
            }
            Some((None, true)) => {
                self.fetched.missing.push("records since the cursor have been overwritten".into())
            }
            _ => {}
        }
        loop {
            let head = reader.segment.head.clone();
            let first = cursor.filter(|cursor| cursor.run == head.run).map_or(0, |cursor| cursor.sequence);
            let (next, _, goes_on) =
                self.walk(&mut reader, &Part { times: EARLIEST..NEVER, sequence: first })?;
            self.fetched.cursor = Some(Cursor::at(&head, next.max(first)));
            if !goes_on {
                return Ok(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use qsc_formats::Epoch;
    use qsc_formats::archive::Role;

    fn entry((run, number): (u64, u64)) -> Entry {
        let (role, epoch) = (Role::Store, Epoch::Relative);
        let (began, sequence, lost, from, age, name, history, marked, columns) = Default::default();
        let (is_replayed, place) = Default::default();
        let head = Head {
            role,
            epoch,
            run,
            began,
            sequence,
            lost,
            from,
            age,
            name,
            history,
            marked,
            columns,
            is_replayed,
        };
        Entry { number, place, head, has_begun: true }
    }

    #[test]
    fn a_cursor_whose_run_is_not_there_passes_over_only_what_came_before_that() {
        let cursor = Cursor { run: 3, sequence: 900, tag: 0 };
        let remainder = |segments: [(u64, u64); 3]| {
            let entries = segments.map(entry);
            (cursor.fits(&entries), Cursor::remainder(Some(&cursor), &entries).len())
        };
        // Its run had written nothing, or has been overwritten.
        assert_eq!(remainder([(1, 1), (1, 2), (4, 4)]), (true, 1));
        assert_eq!(remainder([(4, 4), (4, 5), (6, 6)]), (true, 3));
        // This folder has never had a run 3.
        assert_eq!(remainder([(1, 2), (1, 3), (4, 4)]), (false, 3));
    }
}
