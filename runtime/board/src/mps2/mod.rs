//! Arm's MPS2 board with the Cortex-M4F of AN386, which QEMU has as `mps2-an386`. RTIC takes this for its device.
//!
//! TIMER0 counts cycles, TIMER1 releases the tasks, and SysTick feeds the UARTs. All three run on the processor's
//! clock. No other device may interrupt, so each other interrupt is free for a task.

pub mod console;
mod fault;
mod host;
mod registers;
mod stack;
mod vectors;

use cortex_m::interrupt::free;
use qsc_core::{Span, Time};

use crate::{Firmware, Releases, Turns, busy, end_at};
use host::Host;
use registers::{ALARM, COUNTER, SysTick, Uart};
pub use vectors::{Interrupt, Interrupt as interrupt, NVIC_PRIO_BITS};

/// A run that has had a breach reports this often.
const REPORTING: Span = Span(1_000_000_000);

/// The cycles for which it waits where it cannot sleep.
const BUSY_WAIT: u32 = 2000;

/// Since the start. It wraps.
#[inline]
pub fn cycles() -> u32 {
    COUNTER.count()
}

#[inline(never)]
pub fn now(firmware: &Firmware) -> Time {
    firmware.clock.now(cycles)
}

/// Prepares what can report a fault. It comes first.
pub fn prepare() {
    console::open();
    stack::guard();
}

/// Gives `calibrate` the counter and the console, in place of any task. On a real board it then rests for ever.
pub fn measure(calibrate: impl FnOnce(fn() -> u32, fn(&str)) -> bool) -> ! {
    prepare();
    COUNTER.run_freely();
    let is_measured = calibrate(cycles, console::write);
    if Host::find().is_some() {
        host::exit(if is_measured { host::SUCCESS } else { host::FAILURE });
    }
    loop {
        cortex_m::asm::wfi();
    }
}

/// Starts the clock, and has the first releases come as soon as interrupts may. A `tick` of the UARTs has so many cycles.
pub fn start(firmware: &Firmware, tick: Option<u32>) {
    firmware.outboxes.iter().for_each(|&(_, uart, cycles_per_bit)| Uart::number(uart).open(cycles_per_bit));
    tick.into_iter().for_each(SysTick::prepare);
    Host::find().into_iter().for_each(|host| end_at(host.meet(Time(0))));
    COUNTER.run_freely();
    registers::pend(1 << Interrupt::TIMER1 as u32);
}

/// For the interrupt of TIMER1.
#[inline]
pub fn release<const N: usize>(firmware: &Firmware, releases: &mut Releases<N>) {
    ALARM.cancel();
    let (due, next) = releases.take(firmware.clock.advance(cycles));
    registers::pend(due);
    // An interrupt between reading the clock and setting the alarm would make that late.
    free(|_| ALARM.ring_after(firmware.clock.cycles_in(next - now(firmware))));
}

/// For the interrupt of a task. `send` passes the rows of its sinks on, and returns whether it has taken all.
#[inline(never)]
pub fn run(firmware: &Firmware, turns: &mut Turns, send: &mut dyn FnMut() -> bool) {
    turns.take(&|| now(firmware), send);
}

/// Has lines sent that were just written.
#[inline]
pub fn wake_uarts() {
    SysTick::run(true);
}

/// For SysTick. It paces the bytes, since an emulated UART is infinitely fast, and would interrupt without a pause.
#[inline]
pub fn send(firmware: &Firmware) {
    let mut is_busy = false;
    for &(outbox, uart, _) in firmware.outboxes {
        is_busy |= outbox.tick(&Uart::number(uart), || now(firmware));
    }
    if !is_busy {
        SysTick::run(false);
    }
}

#[inline(never)]
fn report(firmware: &Firmware, has_ended: bool) {
    firmware.report(
        console::Console,
        &qsc_bare::counts(),
        (now(firmware), has_ended),
        busy(),
        stack::usage(),
    );
}

/// What runs below all tasks. Only a host can end it.
pub fn idle(firmware: &Firmware) -> ! {
    let (mut next_meeting, mut next_report, mut had_lines) = (Time(0), Time(0), false);
    let has_breach = || firmware.has_breach(&qsc_bare::counts());
    loop {
        let (time, has_lines) = (now(firmware), firmware.has_lines());
        if firmware.has_ended() {
            report(firmware, true);
            host::exit(if has_breach() { host::BREACH } else { host::SUCCESS });
        }
        if time >= next_report {
            next_report = time + REPORTING;
            if has_breach() {
                report(firmware, false);
            }
        }
        if let Some(host) = Host::find().filter(|_| time >= next_meeting || had_lines && !has_lines) {
            (next_meeting, had_lines) = (time + host::INTERVAL, has_lines);
            // No source may pass the end before it is set.
            free(|_| end_at(host.meet(now(firmware))));
        }
        rest();
    }
}

/// Sleeps until an interrupt comes, but not while SysTick runs: QEMU would then let two ticks pass for one.
fn rest() {
    let has_slept = free(|_| (!SysTick::is_running()).then(cortex_m::asm::wfi).is_some());
    if !has_slept {
        cortex_m::asm::delay(BUSY_WAIT);
    }
}
