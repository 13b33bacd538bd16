//! The chunks that the server has not confirmed, and the counts of what becomes of their rows.
//!
//! Each goes to the sink's spool. One that cannot is held in memory, behind all that are on disk.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use qsc_core::{State, Tape};

use super::chunk::{Chunk, Column, Line};
use crate::console::{Count, log};
use crate::link::LinkStats;
use crate::link::spool::Spool;
use crate::stats::SinkStats;

/// About the most bytes of a batch, and of what is held before further rows stay in the sink's queue.
const BATCH: usize = 512 << 10;
const DAMAGED: &str = "the spool was damaged, as by a loss of power";

/// Where the spools of a sink are. Runs that share it take `STEM.qsq`, `STEM-1.qsq`, and so on.
pub struct Place {
    pub folder: PathBuf,
    pub stem: String,
    pub max_bytes: u64,
}

impl Place {
    fn existing(&self) -> Vec<PathBuf> {
        let is_own = |name: &str| name.starts_with(&self.stem) && name.ends_with(".qsq");
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        let own = entries.filter(|entry| is_own(&entry.file_name().to_string_lossy()));
        let mut paths: Vec<PathBuf> = own.map(|entry| entry.path()).collect();
        paths.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
        paths
    }

    fn fresh(&self) -> impl Iterator<Item = PathBuf> {
        let numbers = (0..).map(|number| if number == 0 { String::new() } else { format!("-{number}") });
        numbers
            .map(|number| self.folder.join(format!("{}{number}.qsq", self.stem)))
            .filter(|path| !path.exists())
    }
}

struct Stored {
    spool: Spool,
    path: PathBuf,
    rows: u64,
}

impl Stored {
    fn open(path: PathBuf, max_bytes: u64, link: &LinkStats) -> io::Result<Self> {
        let ((mut spool, damaged), mut rows) = (Spool::open(&path, max_bytes)?, 0);
        if damaged > 0 {
            // Each had a row at least.
            lose(link, damaged, format!("{DAMAGED}; they may be more"));
        }
        while let Some(bytes) = spool.read()? {
            let newer =
                || io::Error::new(ErrorKind::InvalidData, "it is in a newer format; build with a newer qsc");
            rows += Chunk::parse(bytes).ok_or_else(newer)?.len();
        }
        Ok(Self { spool, path, rows })
    }

    /// Its chunks from the first on. They end at one that is damaged, which is dropped with all behind it.
    fn chunks(&mut self, link: &LinkStats) -> impl Iterator<Item = Chunk> {
        let mut sound = 0;
        self.spool.rewind();
        std::iter::from_fn(move || match self.spool.read() {
            Ok(bytes) => bytes.and_then(Chunk::parse).inspect(|chunk| sound += chunk.len()),
            Err(_) => {
                self.spool.truncate();
                lose(link, std::mem::replace(&mut self.rows, sound) - sound, DAMAGED.into());
                None
            }
        })
    }
}

fn lose(link: &LinkStats, rows: u64, why: String) {
    link.unsent.add(rows, 0);
    link.unsent_reason.set(why);
}

/// Consecutive rows of one run, for one transaction.
pub struct Batch {
    pub run: i64,
    pub rows: Range<i64>,
    chunks: Vec<Chunk>,
    /// Whether further rows are waiting already.
    pub is_cut: bool,
}

impl Batch {
    /// The first of `chunks`, without the rows that are `settled`.
    fn of(mut chunks: impl Iterator<Item = Chunk>, settled: &Settled, most_rows: i64) -> Option<Self> {
        let first = chunks.next()?;
        let (run, start, mut bytes) = (first.run, first.rows.start + settled.of(&first), first.bytes.len());
        let mut batch = Self { run, rows: start..first.rows.end, chunks: vec![first], is_cut: false };
        for chunk in chunks {
            let is_full = bytes >= BATCH || batch.rows.end - start >= most_rows;
            if is_full || (chunk.run, chunk.rows.start) != (run, batch.rows.end) {
                batch.is_cut = true;
                break;
            }
            (bytes, batch.rows.end) = (bytes + chunk.bytes.len(), chunk.rows.end);
            batch.chunks.push(chunk);
        }
        batch.is_cut |= batch.rows.end - start > most_rows;
        batch.rows.end = batch.rows.end.min(start.saturating_add(most_rows));
        Some(batch)
    }

    pub fn len(&self) -> i64 {
        self.rows.end - self.rows.start
    }

    pub fn columns(&self) -> Vec<Column> {
        self.chunks[0].columns()
    }

    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        self.chunks.iter().flat_map(Chunk::lines).filter(|line| self.rows.contains(&line.number))
    }
}

/// The leading rows that are done with, of the chunk of `run` that begins with the row `first`.
#[derive(Default)]
struct Settled {
    run: i64,
    first: i64,
    rows: i64,
}

qsc_core::state!(Settled: run, first, rows);

impl Settled {
    fn of(&self, chunk: &Chunk) -> i64 {
        if (chunk.run, chunk.rows.start) == (self.run, self.first) { self.rows } else { 0 }
    }

    /// Takes note of a `batch` that is done with. Returns whether that is the end of `chunk`.
    fn note(&mut self, chunk: &Chunk, Batch { run, rows, .. }: &Batch) -> bool {
        let is_in_it = chunk.run == *run && chunk.rows.start < rows.end && rows.start < chunk.rows.end;
        let is_over = chunk.rows.end <= rows.end;
        if is_in_it {
            let rows = if is_over { 0 } else { rows.end - chunk.rows.start };
            *self = Self { run: *run, first: chunk.rows.start, rows };
        }
        is_in_it && is_over
    }
}

pub struct Backlog {
    place: Option<Place>,
    /// The spool that it fills, and one that another run has left behind.
    own: Option<Stored>,
    adopted: Option<Stored>,
    held: VecDeque<Chunk>,
    held_bytes: usize,
    settled: Settled,
    /// Whether the executable before has counted what the spool has.
    is_resumed: bool,
    /// The files that it has warned of.
    unusable: Vec<PathBuf>,
    /// From then on the courier changes nothing, so that what is saved or reported stays true.
    pub is_frozen: bool,
    stats: &'static SinkStats,
    link: &'static LinkStats,
}

impl State for Backlog {
    fn pass(&mut self, tape: &mut Tape) {
        let mut held: Vec<Vec<u8>> = self.held.drain(..).map(|chunk| chunk.bytes).collect();
        qsc_core::pass!(tape, held, self.settled);
        self.held_bytes = held.iter().map(Vec::len).sum();
        self.held = held.into_iter().filter_map(Chunk::parse).collect();
        self.is_resumed = true;
    }
}

impl Backlog {
    pub fn shared(
        place: Option<Place>,
        stats: &'static SinkStats,
        link: &'static LinkStats,
    ) -> &'static Mutex<Self> {
        let (own, adopted, held, held_bytes, settled, is_resumed, unusable, is_frozen) = Default::default();
        let backlog = Self {
            place,
            own,
            adopted,
            held,
            held_bytes,
            settled,
            is_resumed,
            unusable,
            is_frozen,
            stats,
            link,
        };
        Box::leak(Box::new(Mutex::new(backlog)))
    }

    fn warn(&mut self, path: PathBuf, error: &io::Error) {
        if !self.unusable.contains(&path) {
            let then = match error.kind() {
                ErrorKind::InvalidData => "",
                _ => ". Rows wait in memory, and end with the run",
            };
            log(&format!("warning: {}: cannot use {}: {error}{then}", self.link.name, path.display()));
            self.unusable.push(path);
        }
    }

    /// The first of `paths` that no other run has.
    fn take(&mut self, paths: Vec<PathBuf>, max_bytes: u64) -> Option<Stored> {
        let stored =
            paths.into_iter().find_map(|path| match Stored::open(path.clone(), max_bytes, self.link) {
                Ok(stored) => Some(stored),
                Err(error) if error.kind() == ErrorKind::WouldBlock => None,
                Err(error) => {
                    self.warn(path, &error);
                    None
                }
            })?;
        if stored.rows > 0 && !self.is_resumed {
            let (path, rows) = (stored.path.display(), Count(stored.rows, "row"));
            log(&format!("note: {}: {path} has {rows} of an earlier run to send", self.link.name));
            self.link.inherited.add(stored.rows, 0);
        }
        Some(stored)
    }

    /// Gives it a spool if it lacks one: that of an earlier run if it can, so that restarts take no further disk.
    pub fn open(&mut self) {
        if let Some(place) = self.place.as_ref().filter(|_| self.own.is_none()) {
            let paths = place.existing().into_iter().chain(place.fresh().take(1)).collect();
            self.own = self.take(paths, place.max_bytes);
            self.own.iter().for_each(|own| self.link.spool.set(own.path.display().to_string()));
            self.is_resumed = false;
            self.store();
        }
    }

    /// Takes on a further spool that no run has, if it has nothing else to deliver.
    pub fn adopt(&mut self) {
        let (Some(place), Some(own)) = (&self.place, &self.own) else { return };
        if self.is_empty() && !self.is_frozen {
            let paths = place.existing().into_iter().filter(|path| *path != own.path).collect();
            self.adopted = self.take(paths, place.max_bytes);
            self.store();
        }
    }

    pub fn sync_if_due(&mut self) {
        if let Some((Err(error), path)) = self.own.as_mut().map(|own| (own.spool.sync_if_due(), &own.path)) {
            let path = path.clone();
            self.warn(path, &error);
        }
    }

    /// Moves what is held to the spool, as far as that has room.
    fn store(&mut self) {
        while let (Some(own), Some(chunk)) = (&mut self.own, self.held.front()) {
            match own.spool.push(&chunk.bytes) {
                Ok(true) => own.rows += chunk.len(),
                Ok(false) => break,
                Err(error) => {
                    let path = own.path.clone();
                    self.warn(path, &error);
                    break;
                }
            }
            self.release();
        }
        self.adopted
            .take_if(|adopted| adopted.rows == 0)
            .into_iter()
            .for_each(|adopted| adopted.spool.close());
        let is_held = self.held.front().is_some_and(|chunk| self.settled.of(chunk) > 0);
        let settled = if is_held { 0 } else { self.settled.rows as u64 };
        self.link.spooled.store(self.stored_rows().saturating_sub(settled), Relaxed);
    }

    fn release(&mut self) {
        self.held_bytes -= self.held.pop_front().map_or(0, |chunk| chunk.bytes.len());
    }

    fn stored_rows(&self) -> u64 {
        self.own.iter().chain(&self.adopted).map(|stored| stored.rows).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty() && self.stored_rows() == 0
    }

    /// While a spool is full, the sink's queue is the place to wait, since the plan has sized that.
    pub fn has_room(&self) -> bool {
        self.held_bytes < if self.stored_rows() > 0 { 1 } else { BATCH }
    }

    pub fn push(&mut self, chunk: Chunk) {
        self.held_bytes += chunk.bytes.len();
        self.held.push_back(chunk);
        self.store();
    }

    /// The rows that are next. They stay here until they are settled.
    pub fn batch(&mut self, most_rows: i64) -> Option<Batch> {
        let Self { adopted, own, held, settled, link, .. } = self;
        let mut stored = adopted.iter_mut().chain(own);
        let on_disk = stored.find_map(|stored| Batch::of(stored.chunks(link), settled, most_rows));
        on_disk.or_else(|| Batch::of(held.iter().cloned(), settled, most_rows))
    }

    /// The table has the rows of `batch`, unless the server has given a reason for `refusing` them.
    pub fn settle(&mut self, batch: &Batch, refusing: Option<&str>) {
        let Self { adopted, own, settled, link, is_frozen: false, .. } = self else { return };
        for stored in adopted.iter_mut().chain(own) {
            while let Some(chunk) = { stored.chunks(link).next() }
                && settled.note(&chunk, batch)
            {
                // If the head cannot be written, a later run finds these rows in the table.
                let _ = stored.spool.pop(chunk.bytes.len());
                stored.rows -= chunk.len();
            }
        }
        while self.held.front().is_some_and(|chunk| self.settled.note(chunk, batch)) {
            self.release();
        }
        self.store();
        let Some(why) = refusing else { return self.stats.written.add(batch.len() as u64, 0) };
        if self.link.refused.count() == 0 {
            log(&format!(
                "warning: {}: the server has refused a row, and the others go on: {why}",
                self.link.name
            ));
            self.link.first_error.set(why.into());
        }
        self.link.refused.add(batch.len() as u64, 0);
    }

    /// Counts the rows that are not on disk as lost, and returns how many they are.
    pub fn drop_held(&mut self, why: &str) -> u64 {
        let rows = self.held.iter().map(|chunk| chunk.len() - self.settled.of(chunk) as u64).sum();
        if self.held.front().is_some_and(|chunk| self.settled.of(chunk) > 0) {
            self.settled = Settled::default();
        }
        (self.held, self.held_bytes) = Default::default();
        if rows > 0 {
            lose(self.link, rows, why.into());
        }
        rows
    }

    /// Lets go of the spools, for the next run.
    pub fn close(&mut self) {
        (self.place, self.is_frozen) = (None, true);
        self.own.take().into_iter().chain(self.adopted.take()).for_each(|stored| stored.spool.close());
    }
}
