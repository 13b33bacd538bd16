//! UART4, on which firmware speaks of itself. Writing waits for it, so no task does that.

use super::registers::Uart;
use crate::Transmitter;

const UART: usize = 4;
/// 115,200 baud at the board's 25 MHz.
const CYCLES_PER_BIT: u32 = 217;

pub struct Console;

impl Extend<u8> for Console {
    fn extend<I: IntoIterator<Item = u8>>(&mut self, bytes: I) {
        bytes.into_iter().for_each(put);
    }
}

#[inline(never)]
fn put(byte: u8) {
    while !Uart::number(UART).put(byte) {}
}

pub(super) fn open() {
    Uart::number(UART).open(CYCLES_PER_BIT);
}

#[inline(never)]
pub fn write(text: &str) {
    Console.extend(text.bytes());
}
