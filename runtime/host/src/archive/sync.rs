//! Has the kernel put an archive on the disk. That can take long, so the writer leaves it to another thread.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use qsc_core::ops::Outcome;
use qsc_core::{Span, Time};
use qsc_formats::archive::path_of;

use crate::stats::SinkStats;
use crate::sys::{self, locked};
use crate::task::{Flush, SinkWriter};

const EVERY: Span = Span(1_000_000_000);
/// The time from the answer of a replacement to the pause, with room to spare.
const HAND_OVER: Span = Span(500_000_000);

/// When syncs may go on. It is locked during each.
static NEXT_SYNC: Mutex<Time> = Mutex::new(Time::MIN);

/// Waits for a sync that is under way, and lets none begin for a moment. `exec` would wait for one.
pub fn pause_syncs() {
    let mut next_sync = locked(&NEXT_SYNC);
    *next_sync = sys::now() + HAND_OVER;
}

/// Runs `sync`, unless another is under way or a hand-over is near.
pub fn unless_syncs_are_paused(sync: impl FnOnce()) {
    if let Ok(next_sync) = NEXT_SYNC.try_lock()
        && sys::now() >= *next_sync
    {
        sync();
    }
}

/// What a writer has changed since the last sync.
pub struct DirtyFiles {
    pub folder: PathBuf,
    stats: &'static SinkStats,
    /// The first and the last file, and whether one of them is new.
    segments: Mutex<Option<(u64, u64, bool)>>,
    pub is_over: AtomicBool,
}

impl DirtyFiles {
    pub fn new(folder: PathBuf, stats: &'static SinkStats) -> Arc<Self> {
        Arc::new(Self { folder, stats, segments: Mutex::new(None), is_over: AtomicBool::new(false) })
    }

    pub fn add(&self, number: u64, is_new: bool) {
        let mut segments = locked(&self.segments);
        let (first, last, had_new) = segments.unwrap_or((number, number, false));
        *segments = Some((first.min(number), last.max(number), had_new || is_new));
    }

    pub fn sync(&self) {
        let Some((first, last, has_new)) = locked(&self.segments).take() else { return };
        let files = (first..=last).map(|number| File::open(path_of(&self.folder, number))?.sync_data());
        let folders = self.folder.ancestors().take(if has_new { 2 } else { 0 });
        // Some file systems cannot sync a folder.
        let folders = folders.map(|folder| File::open(folder.join(".")).map(|folder| _ = folder.sync_all()));
        let failures = files.chain(folders).filter_map(io::Result::err);
        if let Some(error) = failures.filter(|error| error.kind() != ErrorKind::NotFound).last() {
            self.stats.last_error.set(format!("it may not have reached the disk: {error}"));
        }
    }
}

/// It runs as a writer, which gives it a thread, and pauses it for a hand-over.
pub struct Syncer {
    dirty: Arc<DirtyFiles>,
    due: Time,
}

impl Syncer {
    /// One that `resumes` has work at once.
    pub fn new(dirty: Arc<DirtyFiles>, resumes: bool) -> Self {
        Self { dirty, due: if resumes { Time::MIN } else { sys::now() + EVERY } }
    }
}

qsc_core::state!(Syncer:);

impl SinkWriter for Syncer {
    fn write(&mut self, flush: Flush) -> Outcome {
        let now = sys::now();
        if matches!(flush, Flush::WhenFull | Flush::Always) && now >= self.due {
            unless_syncs_are_paused(|| {
                self.due = now + EVERY;
                self.dirty.sync();
            });
        }
        Outcome { done: self.dirty.is_over.load(Relaxed), ..Outcome::default() }
    }
}
