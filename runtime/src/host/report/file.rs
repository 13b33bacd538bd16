//! A report's file, which is replaced as a whole so that no reader sees half of it.

use std::path::{Path, PathBuf};
use std::{fs, io};

#[derive(Clone)]
pub struct ReportFile(PathBuf);

impl ReportFile {
    /// `None` for a pipe or a device, which gets the report once, at the end.
    pub fn at(path: &Path) -> Option<Self> {
        let is_stream = path.as_os_str() == "-" || path.starts_with("/dev") || path.starts_with("/proc");
        fs::canonicalize(path).ok().filter(|path| !is_stream && path.is_file()).map(Self)
    }

    pub fn replace(&self, report: &[u8]) -> io::Result<()> {
        let mut draft = self.0.clone().into_os_string();
        draft.push(format!(".{}.tmp", std::process::id()));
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
