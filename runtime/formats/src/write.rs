//! What a format implements to be written by a sink.

use std::fs::File;
use std::io;
use std::marker::PhantomData;

use qsc_core::{Tape, Time, Tuple};

use crate::{Encode, Epoch};

/// What a sink's rows do not say about themselves.
#[derive(Clone, Copy)]
pub struct Schema {
    pub epoch: Epoch,
    pub columns: &'static [&'static str],
}

/// A kind of text with a line for each row.
pub trait Layout: 'static {
    fn header(schema: Schema, text: &mut Vec<u8>);
    fn row<T: Encode>(schema: Schema, tuple: &Tuple<T>, text: &mut Vec<u8>);
}

/// A kind of file that sinks write whole, or as a series. The defaults are for rows that carry their own time.
pub trait FileWriter: Send + 'static {
    /// As messages call a format that is no text.
    const NAME: &str = "";
    /// Whether the place of a row says its time. Such a file has no markers, and only one writer.
    const IS_CLOCKED: bool = false;
    /// Whether its rows do not go to the file as they are spelled, but to `store`. Such a file has only one writer too.
    const IS_GROUPED: bool = false;

    /// `body` is the bytes that follow it, if that can be known.
    fn header(&self, body: Option<u64>, bytes: &mut Vec<u8>);
    /// Returns how many of its values were clipped.
    fn row<T: Encode>(&self, tuple: &Tuple<T>, bytes: &mut Vec<u8>) -> u64;

    /// The most bytes of a file.
    fn limit(&self) -> u64 {
        u64::MAX
    }

    /// What stands for an instant that has no row.
    fn filler(&self) -> &[u8] {
        &[]
    }

    /// The fillers between `body` bytes that began at `first`, and a row at `time`. `None` if the
    /// place of that row is taken.
    fn hole(&mut self, _first: Time, _body: u64, _time: Time) -> Option<u64> {
        Some(0)
    }

    /// Brings the header at `start` up to date, or writes a footer after `body`. It follows each flush.
    fn seal(&self, _file: &File, _start: u64, _body: u64) -> io::Result<()> {
        Ok(())
    }

    /// Why it cannot hold a row of this time.
    #[inline]
    fn refusal(&self, _time: Time) -> Option<String> {
        None
    }

    // The rest is for one that `IS_GROUPED`.

    /// Forgets the file before.
    fn begin(&mut self, _file: &File, _can_seek: bool) {}

    /// Whether so many bytes of rows are to be stored now.
    fn fills_group(&self, _waiting: usize) -> bool {
        false
    }

    /// The most bytes that the complete file would have with so many more of rows. `None` if it takes no more.
    fn size_with(&self, _waiting: usize) -> Option<u64> {
        None
    }

    /// Adds all of these rows, or none. If it `is_last`, it completes the file.
    fn store(&mut self, _file: &File, _rows: &[u8], _is_last: bool) -> io::Result<()> {
        Ok(())
    }

    /// Saves or loads what it knows of the open file.
    fn pass(&mut self, _tape: &mut Tape) {}
}

/// A file of rows in the layout `L`.
pub struct Lines<L>(Schema, PhantomData<fn() -> L>);

impl<L> Lines<L> {
    pub fn new(schema: Schema) -> Self {
        Self(schema, PhantomData)
    }
}

impl<L: Layout> FileWriter for Lines<L> {
    fn header(&self, _body: Option<u64>, bytes: &mut Vec<u8>) {
        L::header(self.0, bytes);
    }

    #[inline]
    fn row<T: Encode>(&self, tuple: &Tuple<T>, bytes: &mut Vec<u8>) -> u64 {
        L::row(self.0, tuple, bytes);
        0
    }
}
