//! Holds the routines for f64 of `qsc-bare` to the answers that QEMU has loaded, and prints the first that is wrong.
#![no_std]
#![no_main]

#[path = "../../../runtime/bare/src/soft_float.rs"]
mod soft_float;

use core::fmt::{self, Write};

/// The bits of two operands, of their sum, difference and product, and the answers of six comparisons.
type Example = [u64; 11];

unsafe extern "C" {
    /// The number of examples, which follow it.
    static outside: u64;
    static stack_top: u8;
}

#[repr(C)]
struct Vectors(&'static u8, [extern "C" fn() -> !; 3]);

/// Every fault becomes a hard fault.
#[unsafe(link_section = ".vectors")]
#[used]
// SAFETY: only its address is taken.
static VECTORS: Vectors = Vectors(unsafe { &stack_top }, [reset, stop, stop]);

fn set(register: usize, value: u32) {
    // SAFETY: each caller names a register of the board.
    unsafe { (register as *mut u32).write_volatile(value) }
}

/// The first UART, which QEMU empties at once.
struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes().for_each(|byte| set(0x4000_4000, byte.into()));
        Ok(())
    }
}

fn holds(&[a, b, ref answers @ ..]: &Example) -> bool {
    // Each is a call of its own, which the optimiser cannot derive from another.
    let of = |operation: fn(f64, f64) -> u64| {
        core::hint::black_box(operation)(f64::from_bits(a), f64::from_bits(b))
    };
    let numbers = [of(|a, b| (a + b).to_bits()), of(|a, b| (a - b).to_bits()), of(|a, b| (a * b).to_bits())];
    let comparisons = [
        of(|a, b| (a == b).into()),
        of(|a, b| (a < b).into()),
        of(|a, b| (a <= b).into()),
        of(|a, b| (a > b).into()),
        of(|a, b| (a >= b).into()),
        of(|a, b| (a.is_nan() | b.is_nan()).into()),
    ];
    let known = |&bits: &u64| (bits << 1 <= f64::INFINITY.to_bits() << 1).then_some(bits);
    numbers.iter().chain(&comparisons).map(known).eq(answers.iter().map(known))
}

#[inline(never)]
fn check() {
    // SAFETY: QEMU has loaded so many examples there.
    let examples = unsafe {
        core::slice::from_raw_parts((&raw const outside).wrapping_add(1).cast::<Example>(), outside as usize)
    };
    _ = match examples.iter().find(|example| !holds(example)) {
        Some([a, b, ..]) => write!(Console, "wrong for {a:#x} and {b:#x}"),
        None => write!(Console, "{} hold", examples.len()),
    };
}

#[unsafe(no_mangle)]
extern "C" fn reset() -> ! {
    // Switches on the FPU and the UART.
    set(0xE000_ED88, 0xF << 20);
    // SAFETY: it only waits until that has taken effect.
    unsafe { core::arch::asm!("dsb", "isb") };
    set(0x4000_4010, 16);
    set(0x4000_4008, 1);
    check();
    stop()
}

/// QEMU ends at a reset.
extern "C" fn stop() -> ! {
    loop {
        set(0xE000_ED0C, 0x05FA_0004);
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    stop()
}
