//! The routines for f64 that a library brings to a Cortex-M4F, beside this machine's processor.

use fastrand::Rng;

use super::cortex::{Cortex, TARGET};
use super::{System, seeds};
use crate::checkout::{Result, Words, ensure, output};

/// As many as the board's memory holds.
const EXAMPLES: usize = 180_000;

pub fn have_the_bits_of_a_pc(system: &System) -> Result<()> {
    let (cortex, xtask) = (Cortex::fetch(&system.tools)?, system.checkout.root.join("xtask"));
    let mut rustc = system.command(cortex.rustc());
    rustc
        .words("--edition 2024 -O -o doubles.elf --target")
        .arg(TARGET)
        .arg(xtask.join("system/doubles/main.rs"));
    output(rustc.arg(format!("-Clink-arg=-T{}", xtask.join("bench/firmware/board.ld").display())))?;
    seeds(0..5)?.try_for_each(|seed| {
        let mut rng = Rng::with_seed(seed);
        let examples = std::iter::repeat_with(|| example(&mut rng)).take(EXAMPLES).flatten();
        let words = [EXAMPLES as u64].into_iter().chain(examples);
        system.folder.write("examples.bin", Vec::from_iter(words.flat_map(u64::to_le_bytes)))?;
        let load = "-kernel doubles.elf -device loader,file=examples.bin,addr=0x21000000";
        let said = output(cortex.emulator()?.current_dir(&system.folder).words(load))?;
        ensure(said == format!("{EXAMPLES} hold"), format!("with the seed {seed}, the board said `{said}`"))
    })
}

/// Two operands and their answers, as the program has them. Their exponents lie near each other, or at the edges of the
/// normal numbers, or make a product that does.
fn example(rng: &mut Rng) -> [u64; 11] {
    let near = |rng: &mut Rng, exponents: &[i32]| {
        let exponent = exponents.get(rng.usize(..=exponents.len())).copied().unwrap_or(rng.i32(0..2047));
        (exponent + (rng.i32(-60..60) >> rng.u32(..7))).clamp(0, 2047)
    };
    let first = near(rng, &[0, 0, 1023, 2047]);
    let second = near(rng, &[first, first, 1023 - first, 3069 - first, 0, 2047]);
    let [a, b] = [first, second].map(|exponent| {
        // Ties, carries and cancellation need long runs of equal bits, which uniform bits never have.
        let [run, other] = [(); 2].map(|()| (1_u64 << rng.u32(..53)) - 1);
        let any = rng.u64(..);
        let fraction = [any, any & !run, run ^ other, !(run ^ other), run + 1 + any % 2, 0][rng.usize(..6)];
        f64::from_bits(any & 1 << 63 | (exponent as u64) << 52 | fraction & ((1 << 52) - 1))
    });
    let numbers = [a, b, a + b, a - b, a * b].map(f64::to_bits);
    let answers = [a == b, a < b, a <= b, a > b, a >= b, a.partial_cmp(&b).is_none()].map(u64::from);
    std::array::from_fn(|place| if place < 5 { numbers[place] } else { answers[place - 5] })
}
