//! A panic, a fault or a stack overflow ends the firmware, with a line on its console.

#![cfg(target_os = "none")]
#![allow(unsafe_code, reason = "a fault needs a new stack before any Rust can run")]

use super::{console, host, registers};

/// A data access, or stacking for an exception or the FPU, was refused. The MPU guards only the stack.
const REFUSED: u32 = 1 << 1 | 1 << 4 | 1 << 5;

fn fail(parts: &[&str]) -> ! {
    cortex_m::interrupt::disable();
    console::write("\nerror: ");
    parts.iter().for_each(|part| console::write(part));
    console::write("\n");
    host::exit(host::FAILURE)
}

/// Its message would need `core::fmt`.
#[panic_handler]
fn panic(panic: &core::panic::PanicInfo) -> ! {
    let (file, line) = panic.location().map_or(("", 0), |place| (place.file(), place.line()));
    fail(&["the firmware has panicked at ", file, ":", itoa::Buffer::new().format(u64::from(line))])
}

extern "C" fn explain() -> ! {
    match registers::fault_status() {
        status if status & REFUSED != 0 => fail(&["the stack has overflowed; give the target more `memory`"]),
        status => fail(&[
            "the processor has faulted, with a CFSR of ",
            itoa::Buffer::new().format(u64::from(status)),
        ]),
    }
}

/// Each fault comes here, since none has a handler of its own. It never returns, so it can have the whole stack.
#[unsafe(naked)]
#[unsafe(export_name = "HardFault")]
extern "C" fn hard_fault() -> ! {
    core::arch::naked_asm!("ldr r0, =_stack_start", "mov sp, r0", "b {}", ".ltorg", sym explain)
}

#[unsafe(export_name = "DefaultHandler")]
extern "C" fn unexpected() -> ! {
    fail(&["an interrupt has come that no task is bound to"])
}
