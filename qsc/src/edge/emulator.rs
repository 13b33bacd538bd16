//! Runs firmware on QEMU's `mps2-an386`. `runtime/board/src/mps2/host.rs` has the firmware's side of their meetings.

use std::fs::{self, File};
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::Failure;
use super::process::Child;

const QEMU: &str = "qemu-system-arm";
/// Puts the mark into the mailbox.
const MARK: &str = "loader,addr=0x21000000,data=0x31435351,data-len=4";
/// The number of the UART on which firmware speaks of itself. It is the last.
pub const CONSOLE: usize = 4;

pub struct Emulator {
    // QEMU heeds no signal while the firmware waits for an answer, so these are closed first.
    answers: PipeWriter,
    questions: PipeReader,
    child: Child,
    /// It has a file for each UART. A pipe that is full would hold up the UART, but not the board's time.
    folder: TempDir,
    /// For each UART, the beginning of a line.
    unfinished: [Vec<u8>; CONSOLE + 1],
}

impl Emulator {
    /// An instruction takes 2 to the power of `shift` nanoseconds, and a cycle of the board 40.
    pub fn start(firmware: &Path, shift: u8) -> Result<Self, Failure> {
        Self::spawn(firmware, shift).map_err(|error| match error.kind() {
            ErrorKind::NotFound => format!(
                "running firmware needs QEMU, but `{QEMU}` is not on the PATH; `apt install {QEMU}` brings it on Debian. \
                 `-- --replay` runs the plan on Linux."
            ),
            _ => format!("cannot start {QEMU}: {error}"),
        })
    }

    fn spawn(firmware: &Path, shift: u8) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("qsc-board-").tempdir().map_err(io::Error::other)?;
        let ((stdin, answers), (questions, stdout)) = (io::pipe()?, io::pipe()?);
        let mut qemu = Command::new(QEMU);
        qemu.args([
            "-machine",
            "mps2-an386",
            "-nodefaults",
            "-display",
            "none",
            "-no-reboot",
            "-device",
            MARK,
        ]);
        qemu.args([
            "-semihosting-config",
            "enable=on,target=native",
            "-icount",
            &format!("shift={shift},sleep=off"),
        ]);
        for uart in 0..=CONSOLE {
            qemu.args(["-chardev", &format!("file,id=uart{uart},path={uart},append=on")]);
            qemu.args(["-serial", &format!("chardev:uart{uart}")]);
        }
        qemu.arg("-kernel").arg(std::path::absolute(firmware)?).current_dir(&folder);
        qemu.stdin(stdin).stdout(stdout).stderr(File::create(folder.path().join("stderr"))?);
        // In a group of its own, it does not get the user's Ctrl-C.
        Ok(Self {
            answers,
            questions,
            child: Child::spawn_group(&mut qemu)?,
            folder,
            unfinished: Default::default(),
        })
    }

    /// Waits until the firmware stands still, and returns its time in nanoseconds. `None` once it has ended.
    pub fn meet(&mut self) -> Option<i64> {
        let mut bytes = [0; 8];
        self.questions.read_exact(&mut bytes).ok().map(|()| i64::from_le_bytes(bytes))
    }

    /// Lets it go on, and has its sources stop at `end`. The next meeting tells if it is gone.
    pub fn resume(&mut self, end: Option<i64>) {
        let _ = self.answers.write_all(&end.unwrap_or(i64::MAX).to_le_bytes());
    }

    /// The whole lines that a `uart` has sent since the last call. Only while the firmware stands still.
    pub fn lines(&mut self, uart: usize) -> Result<Vec<u8>, Failure> {
        let (path, bytes) = (self.folder.path().join(uart.to_string()), &mut self.unfinished[uart]);
        let mut take = || {
            let mut file = File::options().read(true).append(true).create(true).open(&path)?;
            if file.read_to_end(bytes)? > 0 { file.set_len(0) } else { Ok(()) }
        };
        take().map_err(|error: io::Error| format!("cannot read {}: {error}", path.display()))?;
        let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        Ok(bytes.drain(..whole).collect())
    }

    /// Waits for its end. Returns its exit code, and what QEMU itself has said.
    pub fn finish(&mut self) -> (u8, String) {
        let code = self.child.wait();
        let said = fs::read_to_string(self.folder.path().join("stderr")).unwrap_or_default();
        // The board has an Ethernet chip, which QEMU wants to be connected.
        (
            code,
            said.lines()
                .filter(|line| !line.ends_with("has no peer"))
                .map(|line| format!("{line}\n"))
                .collect(),
        )
    }
}
