//! The registers that firmware uses: those of the Cortex-M System Design Kit's timer and UART, and of ARMv7-M.

#![allow(unsafe_code, reason = "a register is reached by its address")]

use crate::Transmitter;

/// Only this module makes one, so its address is that of a register.
#[derive(Clone, Copy)]
struct Register(usize);

impl Register {
    #[inline(always)]
    fn read(self) -> u32 {
        // SAFETY: the address is aligned, and lies outside all memory that Rust manages.
        unsafe { core::ptr::with_exposed_provenance::<u32>(self.0).read_volatile() }
    }

    #[inline(always)]
    fn write(self, value: u32) {
        // SAFETY: the same. None of these devices reaches memory itself.
        unsafe { core::ptr::with_exposed_provenance_mut::<u32>(self.0).write_volatile(value) }
    }

    /// Of the device whose first this is.
    const fn at(self, offset: usize) -> Self {
        Self(self.0 + offset)
    }
}

/// It counts down, interrupts on reaching 0, and then goes on from its reload value.
pub struct Timer(Register);

pub const COUNTER: Timer = Timer(Register(0x4000_0000));
pub const ALARM: Timer = Timer(Register(0x4000_1000));

impl Timer {
    const CONTROL: usize = 0x0;
    const VALUE: usize = 0x4;
    /// Writing it also sets the value.
    const RELOAD: usize = 0x8;
    const CLEAR_INTERRUPT: usize = 0xc;
    const RUNS: u32 = 1 << 0;
    const INTERRUPTS: u32 = 1 << 3;

    pub fn run_freely(&self) {
        self.0.at(Self::RELOAD).write(u32::MAX);
        self.0.at(Self::CONTROL).write(Self::RUNS);
    }

    /// Of one that runs freely.
    #[inline(always)]
    pub fn count(&self) -> u32 {
        !self.0.at(Self::VALUE).read()
    }

    #[inline(always)]
    pub fn cancel(&self) {
        self.0.at(Self::CONTROL).write(0);
        self.0.at(Self::CLEAR_INTERRUPT).write(1);
    }

    #[inline(always)]
    pub fn ring_after(&self, cycles: u32) {
        self.0.at(Self::RELOAD).write(u32::MAX);
        self.0.at(Self::VALUE).write(cycles);
        self.0.at(Self::CONTROL).write(Self::RUNS | Self::INTERRUPTS);
    }
}

/// It has eight data bits, no parity and one stop bit, and holds one byte beside that which it is sending.
pub struct Uart(Register);

impl Uart {
    const DATA: usize = 0x0;
    const STATE: usize = 0x4;
    const CONTROL: usize = 0x8;
    const DIVIDER: usize = 0x10;
    const IS_FULL: u32 = 1 << 0;
    const TRANSMITS: u32 = 1 << 0;

    #[inline(always)]
    pub fn number(number: usize) -> Self {
        Self(Register([0x4000_4000, 0x4000_5000, 0x4000_6000, 0x4000_7000, 0x4000_9000][number]))
    }

    pub fn open(&self, cycles_per_bit: u32) {
        self.0.at(Self::DIVIDER).write(cycles_per_bit);
        self.0.at(Self::CONTROL).write(Self::TRANSMITS);
    }
}

impl Transmitter for Uart {
    #[inline(always)]
    fn put(&self, byte: u8) -> bool {
        let has_room = self.0.at(Self::STATE).read() & Self::IS_FULL == 0;
        if has_room {
            self.0.at(Self::DATA).write(byte.into());
        }
        has_room
    }
}

pub struct SysTick;

impl SysTick {
    const CONTROL: Register = Register(0xe000_e010);
    const RELOAD: Register = Register(0xe000_e014);
    const VALUE: Register = Register(0xe000_e018);
    /// It interrupts, and counts the processor's cycles.
    const MODE: u32 = 0b110;

    pub fn prepare(cycles: u32) {
        Self::run(false);
        Self::RELOAD.write(cycles - 1);
        Self::VALUE.write(0);
    }

    #[inline(always)]
    pub fn is_running() -> bool {
        Self::CONTROL.read() & 1 == 1
    }

    /// It keeps its count while it stands, so no two ticks are closer than its period.
    #[inline(always)]
    pub fn run(runs: bool) {
        Self::CONTROL.write(Self::MODE | u32::from(runs));
    }
}

/// Raises the interrupts whose bits are set.
#[inline(always)]
pub fn pend(interrupts: u32) {
    Register(0xe000_e200).write(interrupts);
}

/// Has the MPU refuse each access to the 2 to the power of `bits` bytes at `start`, and no other.
pub fn forbid(start: u32, bits: u32) {
    let [control, region, base, attributes] =
        [0x4, 0x8, 0xc, 0x10].map(|offset| Register(0xe000_ed90).at(offset));
    let (is_on, keeps_the_default_map, never_executes) = (1, 1 << 2, 1 << 28);
    region.write(0);
    base.write(start);
    attributes.write(never_executes | (bits - 1) << 1 | is_on);
    control.write(keeps_the_default_map | is_on);
    cortex_m::asm::dsb();
    cortex_m::asm::isb();
}

/// The Configurable Fault Status Register.
#[cfg(target_os = "none")]
pub fn fault_status() -> u32 {
    Register(0xe000_ed28).read()
}

/// The first word of the board's PSRAM, which firmware does not use otherwise.
pub fn mailbox() -> u32 {
    Register(0x2100_0000).read()
}
