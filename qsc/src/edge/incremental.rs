//! The folders in which `qsc run` keeps what rustc has compiled of a plan, so that an edit compiles only what it changes.
//!
//! rustc knows a crate by its version among other things, and that of a generated crate is a hash of its sources. So each
//! name of a plan has a copy of its latest crate here, with a fixed version. Only a build that holds the lock on Cargo's
//! folder writes it, so the dates of its files tell Cargo what has changed.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Failure, files};
use crate::emit::{File, with_fixed_version};
use crate::sort::Sort;

/// So many plans keep their folders. That of the pantograph has 30 MB.
const PLANS: usize = 8;

pub struct Incremental {
    folder: PathBuf,
    /// A copy of the manifest of the latest crate that was built as a whole.
    whole: PathBuf,
}

/// Removes all but the `kept` latest folders in `parent`. What stays behind only takes room.
pub fn keep_latest(parent: &Path, kept: usize) {
    let entries = parent.read_dir().into_iter().flatten().flatten();
    let dated =
        entries.filter_map(|entry| Some((Reverse(entry.metadata().ok()?.modified().ok()?), entry.path())));
    let mut dated = Vec::from_iter(dated);
    dated.order_by(Ord::cmp);
    dated.iter().skip(kept).for_each(|(_, path)| _ = fs::remove_dir_all(path));
}

impl Incremental {
    /// That of the crate `package`, in Cargo's folder `target`.
    pub fn of(target: &Path, package: &str) -> Self {
        Self { folder: target.join("edits").join(package), whole: target.join("whole").join(package) }
    }

    pub fn manifest(&self) -> PathBuf {
        self.folder.join("crate/Cargo.toml")
    }

    fn cache(&self) -> PathBuf {
        self.folder.join("rustc")
    }

    /// Notes that the crate with this `manifest` has been built as a whole.
    pub fn note_whole(&self, manifest: &[u8]) {
        let _ = files::replace(&self.whole, |draft| fs::write(draft, manifest));
    }

    /// Whether that is so. Cargo then has its executable already.
    pub fn has_whole(&self, manifest: &[u8]) -> bool {
        fs::read(&self.whole).is_ok_and(|noted| noted == manifest)
    }

    /// Writes the copy, and returns the flags for rustc. With several units of code, it inlines across them afterwards.
    pub fn prepare(&self, generated: Vec<File>) -> Result<[String; 2], Failure> {
        files::write_crate(&self.folder.join("crate"), &with_fixed_version(generated))?;
        let _ = fs::File::open(&self.folder).and_then(|folder| folder.set_modified(SystemTime::now()));
        Ok([format!("-Cincremental={}", self.cache().display()), "-Ccodegen-units=256".into()])
    }

    /// For after a build. rustc begins a new folder for another runtime or toolchain, and leaves the old one.
    pub fn tidy(&self) {
        keep_latest(&self.cache(), 1);
        self.folder.parent().into_iter().for_each(|plans| keep_latest(plans, PLANS));
    }
}
