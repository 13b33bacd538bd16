//! What a test needs of QEMU's mps2-an386: a start, a count of instructions, a console and an end.

use core::fmt::{self, Write};

const FPU_ACCESS: *mut u32 = 0xe000_ed88_usize as _;
const TIMER_CONTROL: *mut u32 = 0x4000_0000 as _;
const TIMER_VALUE: *mut u32 = 0x4000_0004 as _;
const TIMER_RELOAD: *mut u32 = 0x4000_0008 as _;
/// Operations of semihosting, and its reasons to end.
const WRITE_TEXT: u32 = 4;
const EXIT: u32 = 0x18;
const SUCCESS: usize = 0x2_0026;
const FAILURE: usize = 0x2_0023;

fn ask_host(operation: u32, argument: usize) {
    // SAFETY: QEMU only reads the text that `argument` may point at.
    unsafe { core::arch::asm!("bkpt 0xab", inout("r0") operation => _, in("r1") argument) };
}

/// It counts up, and wraps.
#[inline(always)]
pub fn ticks() -> u32 {
    // SAFETY: the board has this register.
    !unsafe { TIMER_VALUE.read_volatile() }
}

/// A tick is 40 ns, and under `-icount shift=7` an instruction is 128 ns.
pub fn instructions(ticks: u32) -> u32 {
    ((u64::from(ticks) * 40 + 64) / 128) as u32
}

pub struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for piece in text.as_bytes().chunks(255) {
            let mut terminated = [0; 256];
            terminated[..piece.len()].copy_from_slice(piece);
            ask_host(WRITE_TEXT, terminated.as_ptr().expose_provenance());
        }
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn reset() {
    // SAFETY: the board has these registers, and nothing has used the FPU yet.
    unsafe {
        FPU_ACCESS.write_volatile(0xf << 20);
        TIMER_RELOAD.write_volatile(u32::MAX);
        TIMER_CONTROL.write_volatile(1);
    }
    core::hint::black_box(crate::main as fn())();
    ask_host(EXIT, SUCCESS);
}

#[panic_handler]
fn panic(panic: &core::panic::PanicInfo) -> ! {
    _ = writeln!(Console, "{panic}");
    loop {
        ask_host(EXIT, FAILURE);
    }
}
