//! Waiting for descriptors, locking them, and passing them through `exec`.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::mem::zeroed;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::sync::{LazyLock, Mutex, MutexGuard};

use qsc_core::Span;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{MemfdFlags, OFlags, fcntl_getfl, memfd_create};
use rustix::io::{FdFlags, fcntl_setfd};

use super::clock::timespec;
use super::{check, locked};

fn is_ready(file: impl AsFd, events: PollFlags, timeout: Span) -> bool {
    poll(&mut [PollFd::new(&file, events)], Some(&timespec(timeout.0.max(0)))).is_ok_and(|ready| ready > 0)
}

/// Waits up to `timeout` until reading `file` would not block.
pub fn is_readable(file: &impl AsFd, timeout: Span) -> bool {
    is_ready(file.as_fd(), PollFlags::IN, timeout)
}

/// The same for a device that may be away. Without a `file`, it waits for all of `timeout`.
pub fn wait_to_read(file: Option<&File>, timeout: Span) {
    match file {
        Some(file) => _ = is_readable(file, timeout),
        None => std::thread::sleep(std::time::Duration::from_nanos(timeout.0.max(0) as u64)),
    }
}

pub fn is_writable(file: &impl AsFd, timeout: Span) -> bool {
    is_ready(file.as_fd(), PollFlags::OUT, timeout)
}

/// A file without a name, in memory.
pub fn memory_file() -> io::Result<File> {
    Ok(memfd_create(c"snapshot", MemfdFlags::CLOEXEC)?.into())
}

/// Closes what `file` has open, and gives its number what `other` has.
pub fn replace(file: &File, other: &File) -> io::Result<()> {
    // SAFETY: the call takes no pointer, and both descriptors stay open and keep their owners.
    check(unsafe { libc::dup3(other.as_raw_fd(), file.as_raw_fd(), libc::O_CLOEXEC) }).map(drop)
}

/// Whether every write goes to the end, whatever place it asks for.
pub fn appends(file: &File) -> bool {
    fcntl_getfl(file).is_ok_and(|flags| flags.contains(OFlags::APPEND))
}

/// Takes a shared lock on one byte of `file`, which may be a folder. Returns whether no other has one there.
pub fn share_byte(file: &File, byte: i64) -> io::Result<bool> {
    let call = |command: libc::c_int, kind: libc::c_int| {
        // SAFETY: zeros are a valid `flock`.
        let mut lock: libc::flock = unsafe { zeroed() };
        (lock.l_type, lock.l_start, lock.l_len) = (kind as _, byte, 1);
        // SAFETY: `lock` is valid for the read and the write.
        check(unsafe { libc::fcntl(file.as_raw_fd(), command, &mut lock) }).map(|_| lock.l_type.into())
    };
    call(libc::F_OFD_SETLK, libc::F_RDLCK)?;
    call(libc::F_OFD_GETLK, libc::F_WRLCK).map(|other: libc::c_int| other == libc::F_UNLCK)
}

/// What this process was started with, beside stdin, stdout and stderr. It is first asked for before
/// anything is passed on.
fn inherited() -> MutexGuard<'static, Vec<OwnedFd>> {
    static ALL: LazyLock<Mutex<Vec<OwnedFd>>> = LazyLock::new(|| {
        let open = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
        let numbers = open.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        // SAFETY: `fcntl` takes no pointer. All that this process opens is closed on `exec`, so a
        // descriptor without that flag has no owner here, and this runs once.
        let adopt = |number| unsafe {
            (number > 2 && libc::fcntl(number, libc::F_GETFD) == 0).then(|| OwnedFd::from_raw_fd(number))
        };
        Mutex::new(numbers.filter_map(adopt).collect())
    });
    locked(&ALL)
}

/// By which the executable after an `exec` finds a descriptor. It reaches only those that this process was
/// started with.
#[derive(Clone, Copy, Default)]
pub struct Inherited(pub i32);

impl Inherited {
    /// Keeps `file` open through `exec`.
    pub fn pass_on(file: &File) -> Self {
        drop(inherited());
        let _ = fcntl_setfd(file, FdFlags::empty());
        Self(file.as_raw_fd())
    }

    pub fn duplicate(self) -> io::Result<File> {
        let all = inherited();
        let found = all.iter().find(|descriptor| descriptor.as_raw_fd() == self.0);
        Ok(found.ok_or(rustix::io::Errno::BADF)?.try_clone()?.into())
    }

    pub fn close(self) {
        inherited().retain(|descriptor| descriptor.as_raw_fd() != self.0);
    }

    #[cfg(any(feature = "mqtt", feature = "opcua", test))]
    pub fn close_all() {
        inherited().clear();
    }
}

qsc_core::state!(Inherited: 0);
