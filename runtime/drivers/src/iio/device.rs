//! A device or a trigger: a folder of attributes.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::scan::POLL;
use crate::{entries, list};

const BUS: &str = "/sys/bus/iio/devices";

#[derive(Clone)]
pub struct Device {
    /// Below its parent, so that another which gets its number is not taken for it.
    pub(super) folder: PathBuf,
    /// The inode of that folder, which is another when the device is back.
    pub(super) inode: u64,
    pub name: String,
}

fn last_part(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

impl Device {
    fn on_bus(prefix: &str) -> Vec<Self> {
        let device = |entry: String| {
            let folder = Path::new(BUS).join(entry).canonicalize().ok()?;
            let device = Self { inode: folder.metadata().ok()?.ino(), folder, name: String::new() };
            Some(Self { name: device.get("name").unwrap_or_default(), ..device })
        };
        entries(Path::new(BUS))
            .into_iter()
            .filter(|entry| entry.starts_with(prefix))
            .filter_map(device)
            .collect()
    }

    pub fn all() -> Vec<Self> {
        Self::on_bus("iio:device")
    }

    pub fn triggers() -> Vec<Self> {
        Self::on_bus("trigger")
    }

    /// What a plan can call it, the most lasting first: its label, its name, its address on its bus, and its number.
    fn aliases(&self) -> Vec<String> {
        let address = self.folder.parent().map(last_part);
        let all = [self.get("label").ok(), Some(self.name.clone()), address, Some(last_part(&self.folder))];
        all.into_iter().flatten().filter(|alias| !alias.is_empty()).collect()
    }

    /// The first of those that no other among `all` has.
    pub fn unique_name(&self, all: &[Self]) -> String {
        let is_own = |alias: &String| all.iter().filter(|other| other.aliases().contains(alias)).count() == 1;
        self.aliases().into_iter().find(is_own).unwrap_or_default()
    }

    /// The one that is called so, or else what the machine has.
    pub fn find(alias: &str) -> Result<Self, String> {
        let (all, alias) = (Self::all(), alias.trim_start_matches("/dev/").to_owned());
        let found: Vec<Self> =
            all.iter().filter(|device| device.aliases().contains(&alias)).cloned().collect();
        let names = |some: &[Self]| list(some.iter().map(|device| format!("`{}`", device.unique_name(&all))));
        match &found[..] {
            [only] => Ok(only.clone()),
            [] if all.is_empty() => {
                Err("this machine has no IIO device; check that `dmesg` names its driver".into())
            }
            [] => Err(format!("there is no such device; this machine has {}", names(&all))),
            several => Err(format!("several devices are called so; write one of {}", names(several))),
        }
    }

    /// Whether it has not gone since it was found.
    pub fn is_there(&self) -> bool {
        self.folder.metadata().is_ok_and(|folder| folder.ino() == self.inode)
    }

    pub fn has(&self, attribute: &str) -> bool {
        self.folder.join(attribute).exists()
    }

    pub fn get(&self, attribute: &str) -> io::Result<String> {
        fs::read_to_string(self.folder.join(attribute)).map(|text| text.trim().into())
    }

    pub fn number(&self, attribute: &str) -> io::Result<f64> {
        let text = self.get(attribute)?;
        let number = text.parse().ok().filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| io::Error::new(ErrorKind::InvalidData, format!("{text:?} is no number")))
    }

    /// The values that the driver lists for `attribute`, to end a message with.
    pub fn choices(&self, attribute: &str) -> String {
        let lists = entries(&self.folder).into_iter().filter_map(|entry| {
            let listed = entry.strip_suffix("_available")?;
            let of_kind = listed.strip_prefix("in_").and_then(|rest| rest.split_once('_'));
            let is_shared = of_kind.is_some_and(|(kind, what)| {
                attribute.starts_with(&format!("in_{kind}")) && attribute.ends_with(what)
            });
            (attribute.ends_with(listed) || is_shared).then_some(entry)
        });
        let own = lists.max_by_key(String::len).and_then(|list| self.get(&list).ok());
        own.map(|values| format!("; it can be {values}")).unwrap_or_default()
    }

    /// Writes only what differs.
    pub(super) fn set(&self, attribute: &str, value: &str) -> Result<(), String> {
        let is_same =
            |old: String| old == value || old.parse().is_ok_and(|old: f64| value.parse() == Ok(old));
        let path = self.folder.join(attribute);
        let write = || File::options().write(true).truncate(true).open(&path)?.write_all(value.as_bytes());
        if self.get(attribute).is_ok_and(is_same) {
            return Ok(());
        }
        write().map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                format!("it has no attribute `{attribute}`; they are the files in {}", self.folder.display())
            }
            ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => forbidden(&path),
            _ => format!("its driver refuses {attribute} = {value}: {error}{}", self.choices(attribute)),
        })
    }

    /// The file that gives its scans, and never blocks. Only one program can have it.
    pub fn open(&self) -> Result<File, String> {
        if self.scanned().is_empty() {
            return Err(format!("it has no buffer; {POLL}"));
        }
        let path = Path::new("/dev").join(last_part(&self.folder));
        File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&path).map_err(|error| {
            match error.kind() {
                ErrorKind::PermissionDenied => forbidden(&path),
                ErrorKind::ResourceBusy => {
                    format!("another program scans it; `fuser -v {}` names that", path.display())
                }
                _ => format!("{}: {error}", path.display()),
            }
        })
    }
}

fn forbidden(path: &Path) -> String {
    format!(
        "{} is forbidden to this user, who needs the group `iio`, and a udev rule that gives it that",
        path.display()
    )
}
