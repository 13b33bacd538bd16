//! Semihosting: the calls of firmware on an emulator, during which the board's time stands still.
//!
//! `qsc run` marks the mailbox. Firmware then meets it at the start, and whenever it is idle and `INTERVAL` has passed.
//! It writes its time to stdout, and reads from stdin when its sources are to end. Each is an `i64` of
//! nanoseconds, with its lowest byte first. So `qsc run` can hold it back to the pace of a real clock, and stop it.

#![allow(unsafe_code, reason = "the emulator reads and writes memory that it is given by its address")]

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use qsc_core::{Span, Time};

use super::registers::mailbox;

const MARK: u32 = u32::from_le_bytes(*b"QSC1");
pub const INTERVAL: Span = Span(10_000_000);

pub const SUCCESS: usize = 0;
pub const FAILURE: usize = 1;
pub const BREACH: usize = 3;

const OPEN: u32 = 0x01;
const WRITE: u32 = 0x05;
const READ: u32 = 0x06;
const EXIT_EXTENDED: u32 = 0x20;
const APPLICATION_EXIT: usize = 0x2_0026;

/// Stdin and stdout, once they are open. No handle is 0.
static HANDLES: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

/// # Safety
///
/// The addresses among the `arguments` have to be valid for what the `operation` does.
unsafe fn call(operation: u32, arguments: &[usize]) -> usize {
    // SAFETY: the caller's.
    unsafe {
        cortex_m::asm::semihosting_syscall(operation, arguments.as_ptr().expose_provenance() as u32) as usize
    }
}

/// Without an emulator or a debugger, the processor locks up.
pub fn exit(code: usize) -> ! {
    loop {
        // SAFETY: it takes no address.
        unsafe { call(EXIT_EXTENDED, &[APPLICATION_EXIT, code]) };
    }
}

pub struct Host(());

impl Host {
    pub fn find() -> Option<Self> {
        (mailbox() == MARK).then_some(Self(()))
    }

    fn handle(is_output: bool) -> usize {
        let (handle, name) = (&HANDLES[usize::from(is_output)], c":tt");
        if handle.load(Relaxed) == 0 {
            let arguments =
                [name.as_ptr().expose_provenance(), if is_output { 4 } else { 0 }, name.count_bytes()];
            // SAFETY: it reads the name.
            handle.store(unsafe { call(OPEN, &arguments) }, Relaxed);
        }
        handle.load(Relaxed)
    }

    /// Returns the end. Firmware does not outlive its host.
    pub fn meet(&self, now: Time) -> Time {
        let mut bytes = now.0.to_le_bytes();
        for operation in [WRITE, READ] {
            let arguments =
                [Self::handle(operation == WRITE), bytes.as_mut_ptr().expose_provenance(), bytes.len()];
            // SAFETY: it reads or writes `bytes`, and returns how many it has not.
            if unsafe { call(operation, &arguments) } != 0 {
                exit(FAILURE);
            }
        }
        Time(i64::from_le_bytes(bytes))
    }
}
