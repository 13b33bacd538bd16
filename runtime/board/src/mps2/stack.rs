//! The one stack of all tasks. It lies at the bottom of RAM, so it overflows into nothing, where the MPU sees it.

#![allow(unsafe_code, reason = "the stack is read by the addresses that the linker gives")]

use super::registers::forbid;

const RAM: u32 = 0x2000_0000;
/// No frame can step over 256 MiB.
const GUARD_BITS: u32 = 28;

unsafe extern "C" {
    static _stack_end: u32;
    static _stack_start: u32;
}

/// It makes the section writable, so that tools count the stack as RAM and not as code.
#[used]
#[unsafe(link_section = ".stack")]
static mut SECTION: [u32; 0] = [];

pub fn guard() {
    forbid(RAM - (1 << GUARD_BITS), GUARD_BITS);
}

/// The most bytes that were used, by the paint that is left from the reset, and all its bytes.
pub fn usage() -> [usize; 2] {
    let [bottom, top] = [&raw const _stack_end, &raw const _stack_start].map(|end| end.expose_provenance());
    // SAFETY: it reads aligned words of RAM, and ends at the first that a frame has written.
    let word = |address| unsafe { core::ptr::with_exposed_provenance::<u32>(address).read_volatile() };
    let lowest = (bottom..top).step_by(4).find(|&address| word(address) != cortex_m_rt::STACK_PAINT_VALUE);
    [top - lowest.unwrap_or(top), top - bottom]
}
