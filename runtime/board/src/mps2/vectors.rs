//! The board's 32 interrupts, as RTIC and `cortex-m-rt` want them from the crate of a device.

#![allow(unsafe_code, reason = "the table of vectors is known by its name and section")]

/// So there are eight priorities. QEMU has more bits, and takes the highest three alike.
pub const NVIC_PRIO_BITS: u8 = 3;

macro_rules! interrupts {
    ($($name:ident)*) => {
        #[derive(Clone, Copy)]
        pub enum Interrupt { $($name),* }

        unsafe extern "C" { $(fn $name();)* }

        #[unsafe(link_section = ".vector_table.interrupts")]
        #[unsafe(no_mangle)]
        static __INTERRUPTS: [unsafe extern "C" fn(); 32] = [$($name),*];
    };
}

interrupts! {
    IRQ0 IRQ1 IRQ2 IRQ3 IRQ4 IRQ5 IRQ6 IRQ7 IRQ8 TIMER1 IRQ10 IRQ11 IRQ12 IRQ13 IRQ14 IRQ15
    IRQ16 IRQ17 IRQ18 IRQ19 IRQ20 IRQ21 IRQ22 IRQ23 IRQ24 IRQ25 IRQ26 IRQ27 IRQ28 IRQ29 IRQ30 IRQ31
}

// SAFETY: each has its place in the table as its number.
unsafe impl cortex_m::interrupt::InterruptNumber for Interrupt {
    fn number(self) -> u16 {
        self as u16
    }
}
