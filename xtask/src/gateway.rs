//! Runs firmware together with the Linux plan that reads its UART. A pseudo-terminal is the cable.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, tcgetattr};

use crate::checkout::{Result, ensure};
use crate::system::process::{Process, eventually};

/// The plan that reads what the firmware of `plan` sends, if there is one. It has a parameter `port`.
pub fn beside(plan: &Path) -> Option<PathBuf> {
    let mut name = plan.file_stem()?.to_owned();
    name.push("-gateway.toml");
    Some(plan.with_file_name(name)).filter(|path| path.is_file())
}

/// `firmware` prints the lines of its UART, and `gateway` is an executable. Returns the first exit code that is not 0.
pub fn run(firmware: &mut Command, gateway: &Path) -> Result<ExitCode> {
    let mut uart = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?);
    grantpt(&uart).and_then(|()| unlockpt(&uart))?;
    let name = ptsname(&uart, Vec::new())?;
    let port = rustix::fs::open(&name, OFlags::RDONLY | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
    let assignment = [b"port=", name.as_bytes()].concat();
    let mut gateway =
        Process(Command::new(gateway).arg("--param").arg(OsStr::from_bytes(&assignment)).spawn()?);
    let mut wait_until = |what: &str, holds: &dyn Fn() -> Result<bool>| {
        eventually(what, || {
            ensure(gateway.0.try_wait()?.is_none(), "the gateway has ended early").and_then(|()| holds())
        })
    };
    let is_drained = || Ok(poll(&mut [PollFd::new(&port, PollFlags::IN)], Some(&Timespec::default()))? == 0);
    wait_until("the gateway has opened its port", &|| {
        Ok(!tcgetattr(&port)?.local_modes.contains(LocalModes::ICANON))
    })?;
    // A source then empties its port, and passes over its first line, whose beginning it may have missed.
    for _ in 0..2 {
        uart.write_all(b"\n")?;
        wait_until("the gateway reads", &is_drained)?;
    }
    let first = firmware.stdout(uart.try_clone()?).status()?.code();
    wait_until("the gateway has read all", &is_drained)?;
    gateway.signal("TERM")?;
    let failure = [first, gateway.exit_code()?].into_iter().find(|&code| code != Some(0));
    Ok(failure.map_or(ExitCode::SUCCESS, |code| ExitCode::from(code.unwrap_or(1) as u8)))
}
