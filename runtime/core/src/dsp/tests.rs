//! Each filter against the order of its sums, written plainly.

use fastrand::Rng;

use super::*;

const INPUTS: usize = 3000;

fn noise<F: Sample>(rng: &mut Rng) -> F {
    F::narrow(rng.f64() - 0.5)
}

/// Feeds and computes in batches of up to `most`. `expected` has an output's number and the samples from its first tap on.
fn check<F: Sample, const C: usize, R: Fir<Row = [F; C]>>(
    mut filter: R,
    most: usize,
    expected: impl Fn(usize, &[F]) -> F,
) {
    let mut rng = Rng::with_seed(most as u64);
    let mut inputs =
        [(); INPUTS].map(|()| Tuple::new(crate::Time(0), [(); C].map(|()| noise::<F>(&mut rng))));
    for (at, silent) in inputs[..400].iter_mut().enumerate() {
        silent.row = [F::narrow(if at < 200 { 0.0 } else { -0.0 }); C];
    }
    let (mut rest, mut outputs) = (&inputs[..], Vec::new());
    while !rest.is_empty() {
        let wanted = rng.usize(1..=most).min(rest.len());
        let batch = rest.split_off(..wanted.min(filter.room(wanted))).unwrap();
        if rng.bool() {
            filter.feed(batch, |tuple| tuple.row);
        } else {
            filter.feed(&Vec::from_iter(batch.iter().map(|tuple| tuple.row)), |&row| row);
        }
        while filter.ready() > 0 {
            let mut slots = vec![Tuple::default(); rng.usize(1..=most).min(filter.ready())];
            if rng.bool() {
                filter.compute(Outputs::Tuples(&mut slots));
            } else {
                let mut rows = vec![[F::NAN; C]; slots.len()];
                filter.compute(Outputs::Rows(&mut rows));
                slots.iter_mut().zip(rows).for_each(|(slot, row)| slot.row = row);
            }
            outputs.extend(slots);
        }
    }
    assert!(outputs.len() > (INPUTS - 100) * R::UP / R::DOWN);
    for channel in 0..C {
        let samples = inputs.map(|input| input.row[channel]);
        for (number, output) in outputs.iter().enumerate() {
            let expected = expected(number, &samples[number * R::DOWN / R::UP..]);
            assert_eq!(output.row[channel].widen().to_bits(), expected.widen().to_bits(), "output {number}");
        }
    }
}

fn ways() -> impl Iterator<Item = (Simd, usize)> {
    Simd::all().flat_map(|simd| [1, 9, 70, 2000].map(|most| (simd, most)))
}

fn decimator<F: Sample, const C: usize, const DOWN: usize, const TAPS: usize>() {
    let mut rng = Rng::with_seed(1);
    let phases @ [taps] = &*Box::leak(Box::new([[(); TAPS].map(|()| noise::<F>(&mut rng))]));
    let expected =
        |_, samples: &[F]| taps.iter().zip(samples).fold(F::ZERO, |sum, (&tap, &sample)| sum + tap * sample);
    for (simd, most) in ways() {
        let lanes = vec![F::ZERO; C * DOWN * (TAPS / DOWN + 200)].leak();
        check(Decimator::<_, C, DOWN>::new(taps, lanes, simd), most, expected);
        check(
            Compact::<_, C, 1, DOWN, TAPS>::new(phases, vec![F::ZERO; C * (TAPS + most)].leak()),
            most,
            expected,
        );
    }
}

fn polyphase<F: Sample, const C: usize, const UP: usize, const DOWN: usize, const TAPS: usize>() {
    let mut rng = Rng::with_seed(2);
    let phases = Box::leak(Box::new([(); UP].map(|()| [(); TAPS].map(|()| noise::<F>(&mut rng)))));
    // All its products with a zero have one sign.
    phases[0] = [F::narrow(0.25); TAPS];
    let phases = &*phases;
    let expected = |number: usize, samples: &[F]| {
        let add = |sum: F, tap: usize| sum + phases[number * DOWN % UP][tap] * samples[tap];
        let whole = TAPS - TAPS % 8;
        let lane = |first: usize| (first..whole).step_by(8).fold(F::ZERO, add);
        let half = |first: usize| lane(first) + lane(first + 4);
        (whole..TAPS).fold((half(0) + half(2)) + (half(1) + half(3)), add)
    };
    for (simd, most) in ways() {
        let history = vec![F::ZERO; Polyphase::<[F; C], C, UP, DOWN, TAPS>::TABLE + C * (TAPS + 300)].leak();
        check(Polyphase::<_, C, UP, DOWN, TAPS>::new(phases, history, simd), most, expected);
        check(
            Compact::<_, C, UP, DOWN, TAPS>::new(phases, vec![F::ZERO; C * (TAPS + most)].leak()),
            most,
            expected,
        );
    }
}

#[test]
fn a_decimator_has_the_same_bits_at_every_level_and_batch_size() {
    decimator::<f32, 2, 10, 63>();
    decimator::<f32, 1, 10, 63>();
    decimator::<f32, 1, 4, 21>();
    decimator::<f32, 1, 7, 7>();
    decimator::<f32, 1, 2, 9>();
    decimator::<f64, 2, 3, 7>();
}

#[test]
fn a_polyphase_filter_has_the_same_bits_at_every_level_and_batch_size() {
    polyphase::<f32, 1, 160, 147, 28>();
    polyphase::<f32, 2, 147, 160, 32>();
    polyphase::<f32, 1, 2, 3, 42>();
    polyphase::<f32, 1, 5, 8, 10>();
    polyphase::<f32, 2, 3, 1, 2>();
    polyphase::<f64, 2, 2, 7, 32>();
    polyphase::<f64, 1, 1, 5, 14>();
}
