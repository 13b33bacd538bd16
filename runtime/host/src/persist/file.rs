//! The file of a stream's state, and those beside it.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::stored::Stored;
use crate::fs::{folder_of, resolved};
use crate::sidecar::{self, beside};

const LARGEST: u64 = 2 << 30;

pub struct StateFile {
    /// Behind any links, so that all names of one file share its lock.
    pub path: PathBuf,
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Stored>, String> {
    match sidecar::read(path, LARGEST) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => bytes.map_err(|error| error.to_string()).and_then(Stored::read).map(Some),
    }
}

/// Some file systems cannot sync a folder.
fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all().or_else(|error| match error.kind() {
        ErrorKind::InvalidInput | ErrorKind::Unsupported => Ok(()),
        _ => Err(error),
    })
}

impl StateFile {
    pub fn at(path: &Path) -> Self {
        let is_link = path.is_symlink();
        Self { path: if is_link { resolved(path) } else { path.into() } }
    }

    /// The next copy is written here. Afterwards it has the one before.
    pub fn spare(&self) -> PathBuf {
        beside(&self.path, "spare")
    }

    /// By making this file, the user says that the stored values count although the plan has changed.
    pub fn consent(&self) -> PathBuf {
        beside(&self.path, "adopt")
    }

    /// Makes its folder too. The lock lasts while any copy of the descriptor does.
    pub fn lock(&self) -> Result<File, String> {
        let folder = folder_of(&self.path);
        let open = || {
            if !folder.is_dir() {
                fs::create_dir_all(folder).and_then(|()| sync_folder(folder_of(folder)))?;
            }
            File::options().write(true).create(true).truncate(false).open(beside(&self.path, "lock"))
        };
        let file = open().map_err(|error: io::Error| error.to_string())?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => {
                Err("another run or stream keeps its state there; stop that one, or give `persist` another `path`".into())
            }
            Err(TryLockError::Error(error)) => Err(format!("it cannot be locked: {error}")),
        }
    }

    /// At every instant, and after a loss of power, the file is the whole old copy or the whole new one.
    pub fn replace(&self, bytes: &[u8]) -> io::Result<()> {
        let spare = self.spare();
        // Its blocks are kept, so a disk that has filled up since still takes it.
        let mut file = File::options().write(true).create(true).truncate(false).open(&spare)?;
        file.write_all(bytes)
            .and_then(|()| file.set_len(bytes.len() as u64))
            .and_then(|()| file.sync_data())?;
        if renameat_with(CWD, &spare, CWD, &self.path, RenameFlags::EXCHANGE).is_err() {
            fs::rename(&spare, &self.path)?;
        }
        sync_folder(folder_of(&self.path))
    }

    /// Copies what was stored under the old meaning, and says where to.
    pub fn keep_old(&self) -> io::Result<Option<PathBuf>> {
        let copy = beside(&self.path, "old");
        if copy.exists() {
            sidecar::set_aside(&copy)?;
        }
        let kept = self.path.exists().then(|| fs::read(&self.path).and_then(|old| fs::write(&copy, old)));
        kept.transpose().map(|kept| kept.map(|()| copy))
    }
}
