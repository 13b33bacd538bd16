//! Replaces the tail of a file so that readers find a whole one at every instant, whenever the process is killed.
//!
//! A kill cuts a write short only where a page ends. So a write within one page happens or does not, and so does a
//! truncation. Each step below is one of those, or touches only bytes that no reader looks at.
//!
//! ```text
//!                  from          old_end            copy_at
//!   at first     ──┼── old tail ──┤
//!   1. guard     ──┼── old tail ──┤                               G   Readers are led to the old tail.
//!   2. fill      ──┼── old tail ──┼─ rest of new ─┤ ├── new tail ─G   This takes all the room that is needed.
//!   3. switch    ──┼──────────────┼─ rest of new ─┤ ├── new tail ──┤  Readers are led to the copy.
//!   4. overwrite ──┼────────── new tail ──────────┤ ├── new tail ──┤
//!   5. truncate  ──┼────────── new tail ──────────┤
//! ```

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

pub const PAGE: u64 = 4096;
/// A switch may lie on so many bytes at the start of the tail, so those are written last.
pub const SWITCH: usize = 9;

pub trait Medium {
    fn write_at(&self, bytes: &[u8], at: u64) -> io::Result<()>;
    fn cut(&self, length: u64) -> io::Result<()>;
}

impl Medium for File {
    fn write_at(&self, bytes: &[u8], at: u64) -> io::Result<()> {
        self.write_all_at(bytes, at)
    }

    fn cut(&self, length: u64) -> io::Result<()> {
        self.set_len(length)
    }
}

pub fn is_in_one_page(at: u64, length: usize) -> bool {
    at % PAGE + length as u64 <= PAGE
}

/// A place from `least` on, and the copy that `make` gives for it, whose `trailer` lies in one page.
pub fn place_copy(
    least: u64,
    trailer: usize,
    make: impl Fn(u64) -> io::Result<Vec<u8>>,
) -> io::Result<(u64, Vec<u8>)> {
    let mut at = least;
    loop {
        let copy = make(at)?;
        if is_in_one_page(at + (copy.len() - trailer) as u64, trailer) {
            return Ok((at, copy));
        }
        at += trailer as u64;
    }
}

pub struct Change {
    pub from: u64,
    pub old_end: u64,
    pub tail: Vec<u8>,
    pub copy_at: u64,
    pub copy: Vec<u8>,
    pub guard: Vec<u8>,
    pub switch: (u64, Vec<u8>),
}

/// Either way the file is whole.
pub enum Failed {
    /// It reads as before. Unless the change `is_undone`, it is longer.
    Before { error: io::Error, is_undone: bool },
    /// It reads as it should, through the copy.
    After,
}

impl Change {
    pub fn apply(&self, medium: &impl Medium) -> Result<(), Failed> {
        let Self { from, old_end, ref tail, copy_at, ref copy, ref guard, ref switch } = *self;
        let (over, beyond) = tail.split_at(tail.len().min((old_end - from) as usize));
        let body = &copy[..copy.len() - guard.len()];
        let write =
            |writes: &[(&[u8], u64)]| writes.iter().try_for_each(|&(bytes, at)| medium.write_at(bytes, at));
        write(&[
            (guard, copy_at + body.len() as u64),
            (beyond, old_end),
            (body, copy_at),
            (&switch.1, switch.0),
        ])
        .map_err(|error| Failed::Before { error, is_undone: medium.cut(old_end).is_ok() })?;
        write(&[(&over[SWITCH..], from + SWITCH as u64), (&over[..SWITCH], from)])
            .and_then(|()| medium.cut(from + tail.len() as u64))
            .map_err(|_| Failed::After)
    }
}
