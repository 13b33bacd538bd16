//! The processes that a scenario starts, and waiting for them.

use std::fs::File;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::System;
use crate::checkout::{Result, ensure, signal};

/// After this long, what is awaited is taken never to come.
pub const TIMEOUT: Duration = Duration::from_secs(60);

/// Waits until `holds` does, or fails.
pub fn eventually(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !holds()? {
        ensure(start.elapsed() < TIMEOUT, format!("it never held that {what}"))?;
        sleep(Duration::from_millis(10));
    }
    Ok(())
}

/// The same for a condition that cannot fail.
pub fn until(what: &str, mut holds: impl FnMut() -> bool) -> Result<()> {
    eventually(what, || Ok(holds()))
}

/// A process that does not outlive its scenario.
pub struct Process(pub Child);

impl Process {
    /// Its stdout and stderr go to `NAME.out` and `NAME.err`.
    pub(super) fn start(system: &System, name: &str, command: &mut Command) -> Result<Self> {
        let file = |ending| {
            File::options().create(true).append(true).open(system.folder.join(format!("{name}.{ending}")))
        };
        Ok(Self(command.stdin(Stdio::null()).stdout(file("out")?).stderr(file("err")?).spawn()?))
    }

    pub fn signal(&self, name: &str) -> Result<()> {
        signal(&self.0, name)
    }

    pub fn exit_code(&mut self) -> Result<Option<i32>> {
        until("a process has ended", || !matches!(self.0.try_wait(), Ok(None)))?;
        Ok(self.0.wait()?.code())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
