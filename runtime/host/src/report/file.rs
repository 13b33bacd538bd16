//! A report's file, which is replaced as a whole so that no reader sees half of it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::console::Failure;
use crate::fs::{FileId, Target, check_apart, is_free, is_stream, resolved, unwritable, written_twice};

#[derive(Clone)]
pub struct ReportFile(PathBuf);

impl ReportFile {
    /// `None` for a pipe or a device, which gets the report once, at the end.
    pub fn at(path: &Path) -> Option<Self> {
        (!is_stream(path)).then(|| Self(fs::canonicalize(path).unwrap_or(path.into())))
    }

    /// Makes sure that it can be written, and is none of the run's other files.
    pub fn check(&self, targets: &[&Target], taken: &[FileId]) -> Result<(), Failure> {
        let id = fs::metadata(&self.0).ok().as_ref().and_then(FileId::of);
        if id.is_some_and(|id| taken.contains(&id)) {
            return Err(Failure::Usage(format!("{self} is an input of this run; write to another file")));
        }
        if targets.iter().any(|target| resolved(&target.path) == resolved(&self.0)) {
            return Err(written_twice(&self.to_string()));
        }
        let opened = match id {
            Some(_) => fs::File::options().write(true).open(&self.0).and_then(|_| is_free(&self.0)),
            None => fs::write(self.draft(), "").and_then(|()| fs::remove_file(self.draft())),
        };
        check_apart(&self.0).and(opened).map_err(|error| unwritable(&self.to_string(), &error))
    }

    fn draft(&self) -> PathBuf {
        let mut draft = self.0.clone().into_os_string();
        draft.push(format!(".{}.tmp", std::process::id()));
        draft.into()
    }

    pub fn replace(&self, report: &[u8]) -> io::Result<()> {
        let draft = self.draft();
        fs::write(&draft, report)
            .and_then(|()| fs::rename(&draft, &self.0))
            .inspect_err(|_| _ = fs::remove_file(&draft))
    }

    /// The same, or in place where the folder takes no new file.
    pub fn write_last(&self, report: &[u8]) -> io::Result<()> {
        self.replace(report).or_else(|_| fs::write(&self.0, report))
    }
}

impl std::fmt::Display for ReportFile {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}", self.0.display())
    }
}
