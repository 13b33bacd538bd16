//! Keeps a run in virtual time away from what a live run has stored, and from the peers of the plan.
//!
//! Only what a run in virtual time has written bears a mark. All else may be a live run's.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::Run;
use super::records::writer_record;
use crate::console::{Failure, log};
use crate::fs::{numbered, unwritable};
use crate::parts;
use crate::plan::Medium;
use crate::snapshot::Snapshot;

/// The folder for what cannot go where the plan says.
const ELSEWHERE: &str = "replay";

/// An output that goes elsewhere.
pub struct Redirect {
    item: String,
    path: PathBuf,
    /// Unless the executable before has told of it.
    note: Option<String>,
}

fn place_record(item: &str) -> String {
    format!("place {item}")
}

impl Redirect {
    pub(super) fn save(&self, snapshot: &mut Snapshot) {
        let mut bytes = self.path.as_os_str().as_bytes().to_vec();
        snapshot.pass((&place_record(&self.item), &self.item), &mut |tape| tape.bytes(&mut bytes));
    }
}

/// `path` as it lies within `folder`, even if it is absolute or leads upward.
fn within(folder: &Path, path: &Path) -> PathBuf {
    let parts = path.components().filter_map(|part| match part {
        Component::Normal(name) => Some(name),
        Component::ParentDir => Some("__".as_ref()),
        _ => None,
    });
    folder.join(parts.collect::<PathBuf>())
}

impl Run {
    /// Where the output `item` goes, which the plan puts at `path` and messages call `what`. `is_live`
    /// tells whether a live run may have stored something at a path.
    pub(crate) fn place(
        &mut self,
        (path, item): (&Path, &str),
        what: &str,
        is_live: &dyn Fn(&Path) -> bool,
    ) -> PathBuf {
        let snapshot = self.takeover().map(|takeover| &takeover.snapshot);
        if let Some(snapshot) = snapshot.filter(|snapshot| snapshot.content(&writer_record(item)).is_some()) {
            let other =
                snapshot.content(&place_record(item)).map(|bytes| PathBuf::from(OsStr::from_bytes(bytes)));
            self.redirects.extend(other.clone().map(|path| Redirect { item: item.into(), path, note: None }));
            return other.unwrap_or(path.into());
        } else if !parts::REPLAY || !self.options.is_virtual || self.options.overwrites_live || !is_live(path)
        {
            return path.into();
        }
        let folders =
            (0..).map(|number| numbered(ELSEWHERE.as_ref(), number)).filter(|folder| !folder.is_file());
        let other =
            folders.map(|folder| within(&folder, path)).find(|other| !is_live(other)).unwrap_or_default();
        let note = Some(format!(
            "note: {what} goes to {}, since {} may be of a live run; --overwrite-live writes there",
            other.display(),
            path.display()
        ));
        self.redirects.push(Redirect { item: item.into(), path: other.clone(), note });
        other
    }

    /// The same for a sink. The command line may name any place.
    pub(crate) fn place_sink(
        &mut self,
        index: usize,
        (path, item): (&Path, &str),
        is_live: &dyn Fn(&Path) -> bool,
    ) -> PathBuf {
        let (name, is_named) = (self.shared.plan.sinks[index].name, self.options.outputs[index].is_some());
        self.place((path, item), &format!("the sink `{name}`"), &|path| !is_named && is_live(path))
    }

    /// Makes the folders of what goes elsewhere, and tells of that and of what is held back.
    pub(super) fn announce_redirects(&self) -> Result<(), Failure> {
        for Redirect { path, .. } in &self.redirects {
            let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
            made.map_err(|error| unwritable(&path.display().to_string(), &error))?;
        }
        self.redirects.iter().flat_map(|redirect| &redirect.note).for_each(|note| log(note));
        let sinks = self.shared.plan.sinks.iter().enumerate().filter(|_| self.shared.resumed.is_none());
        for (_, sink) in sinks.filter(|&(index, _)| self.options.holds_back(index)) {
            let name = sink.name;
            let (what, flag) = match sink.connector.medium() {
                Medium::Network => ("sends nothing", format!("--send {name} lets it, and ")),
                _ => ("drives nothing", String::new()),
            };
            log(&format!(
                "note: the sink `{name}` {what} in virtual time; {flag}--output {name}=PATH writes its rows"
            ));
        }
        Ok(())
    }
}
