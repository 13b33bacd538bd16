//! Keeps the executables that replay for Python, so that only the first replay of a plan needs Cargo.

use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use super::incremental::keep_latest;
use super::{Failure, cargo, files};
use crate::emit::File;
use crate::hash;

/// So many stay in the cache. Each has a few MB.
const KEPT: usize = 32;

/// The executable of the crate with these files.
pub fn build(generated: Vec<File>) -> Result<PathBuf, Failure> {
    // The manifest has a hash of the crate's sources, and the lock file one of the runtime.
    let versions = generated.iter().filter(|file| file.path.starts_with("Cargo.")).map(|file| &file.text[..]);
    let name = format!("{:016x}", hash::of(versions.chain([std::env::consts::ARCH])));
    let all = cargo::shared_folder()?.join("python");
    let (folder, executable) = (all.join(&name), all.join(&name).join("replay"));
    let lock = || {
        let lock = fs::create_dir_all(&folder).and_then(|()| fs::File::open(&folder))?;
        // A folder of another user's still has its executable.
        let _ = lock.set_modified(SystemTime::now());
        lock.lock().map(|()| lock)
    };
    let _lock = lock().map_err(cargo::unprepared)?;
    if !executable.exists() {
        files::write_crate(&folder, &generated)?;
        cargo::build_incrementally(&folder, generated)?.move_to(&executable)?;
        keep_latest(&all, KEPT);
    }
    Ok(executable)
}
