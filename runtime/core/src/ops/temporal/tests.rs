//! The temporal functions against their definitions, instant by instant, on random streams with gaps and NULLs.

use fastrand::Rng;

use super::*;
use crate::margin::{both, certain, either, holds};
use crate::ops::{Gaps, Stage};
use crate::ring::{End, Pace};
use crate::stateful::{Candidate, EverSince, GradedSince, Lapsing, Since};
use crate::testing::{loaded, ring, saved, take};
use crate::{Span, State};

/// a, b, and the value.
type Sample = [f64; 3];

struct One;

impl Calls<1> for One {
    type Input = Sample;
    type Output = Sample;

    fn row(_: Time, row: &Sample) -> Sample {
        *row
    }

    fn operands(&[a, b, _]: &Sample) -> [[f64; 2]; 1] {
        [[a, b]]
    }

    fn set_values(row: &mut Sample, [value]: [f64; 1]) {
        row[2] = value;
    }

    fn repeat(_: &mut Sample) {}
}

const INTERVAL: i64 = 17;

/// Its first tuple has values, and no two share an instant.
fn stream(rng: &mut Rng, is_graded: bool) -> Vec<Tuple<Sample>> {
    let (mut time, longest, bias) = (0, rng.i64(2..30), rng.i32(-8..8));
    let tuple = |index: usize| {
        time += rng.i64(1..longest);
        let [a, b] = [8, bias].map(|shift| match f64::from(rng.i32(-10..10) + shift) {
            _ if index > 0 && rng.u8(..25) == 0 => f64::NAN,
            value if is_graded => {
                if rng.bool() {
                    value
                } else {
                    -(0.0 - value)
                }
            }
            value => certain(holds(value)),
        });
        if index > 0 && rng.u8(..30) == 0 {
            Tuple::gap(Time(time))
        } else {
            Tuple::new(Time(time), [a, b, 0.0])
        }
    };
    (0..120).map(tuple).collect()
}

/// The operands at each nanosecond up to the last tuple. Between tuples that do not hold, they decide nothing.
fn instants(tuples: &[Tuple<Sample>], hold: bool) -> Vec<[f64; 2]> {
    let at = |time| match tuples.iter().rfind(|tuple| tuple.time.0 <= time) {
        Some(tuple) if hold || tuple.time.0 == time || tuple.is_gap() => [tuple.row[0], tuple.row[1]],
        _ => [f64::INFINITY, f64::NEG_INFINITY],
    };
    (0..=tuples[tuples.len() - 1].time.0).map(at).collect()
}

/// Both functions, of the instants from their own outward.
fn defined(operands: impl Iterator<Item = [f64; 2]>) -> f64 {
    let next = |(best, lowest), [a, b]: [f64; 2]| (either(best, both(lowest, b)), both(lowest, a));
    operands.fold((f64::NEG_INFINITY, f64::INFINITY), next).0
}

fn since(instants: &[[f64; 2]], time: i64, interval: i64) -> f64 {
    defined(instants[..=time as usize].iter().rev().take(interval as usize + 1).copied())
}

fn until(instants: &[[f64; 2]], time: i64, interval: i64) -> f64 {
    let unknown = std::iter::repeat([f64::NAN; 2]);
    defined(instants[time as usize..].iter().copied().chain(unknown).take(interval as usize + 1))
}

#[track_caller]
fn assert_same(got: f64, wanted: f64, place: (u64, i64)) {
    assert!(
        got.to_bits() == wanted.to_bits() || got.is_nan() && wanted.is_nan(),
        "{got} for {wanted} at {place:?}"
    );
}

/// Feeds and reads an operator a few tuples at a time, and now and then puts a new one with its state in its place.
fn run<O>(rng: &mut Rng, tuples: &[Tuple<Sample>], make: impl Fn() -> O) -> (Vec<Tuple<Sample>>, u64)
where
    O: Operator<Input = Reader<Sample>, Output = Sample>,
{
    struct Renewed<O, M>(O, M, Rng);
    impl<O: Operator, M: Fn() -> O> Operator for Renewed<O, M> {
        type Input = O::Input;
        type Output = O::Output;

        fn run(&mut self, input: &mut O::Input, output: &mut Writer<O::Output>) {
            if self.2.u8(..8) == 0 {
                self.0 = loaded(self.1(), saved(&mut self.0, 1 << 14)).unwrap();
            }
            self.0.run(input, output);
        }

        fn losses(&mut self) -> Option<&mut crate::ops::Losses> {
            self.0.losses()
        }
    }
    crate::state!([O: State, M] Renewed<O, M>: 0);

    let ((mut feed, [input]), (output, [mut sink])) = (ring::<Sample, 16, 1>(), ring::<Sample, 4, 1>());
    let mut stage = Stage::new(Renewed(make(), make, rng.fork()), input, output);
    let (mut left, mut results, mut lost, last) = (tuples, Vec::new(), 0, tuples[tuples.len() - 1].time);
    while sink.end().is_none() {
        feed.begin(Pace::Free);
        left = &left[left.iter().take(rng.usize(..9)).take_while(|&&tuple| feed.push(tuple)).count()..];
        match left.first() {
            Some(next) => feed.advance(next.time - Span(rng.i64(..20).max(0))),
            None => feed.close(End { last, until: last + Span(9), broken: false }),
        }
        feed.finish();
        stage.turn(Pace::Free);
        stage.losses().unwrap().drain(|_, count, _| lost += count);
        let promised = sink.progress();
        results.extend(
            take(&mut sink, rng.usize(..6)).into_iter().inspect(|tuple| assert!(tuple.time >= promised)),
        );
    }
    (results, lost)
}

fn ahead(interval: i64, repeats: bool, slots: usize) -> impl Fn() -> Until<One, 1> {
    let window = Window { interval: Span(interval), gaps: Gaps::Marked, repeats, is_alone: false };
    move || Until::new(One, window, vec![Waiting::NONE; slots].leak())
}

/// The results hold until the next, and have a tuple wherever the input has one.
fn assert_holds(seed: u64, [tuples, results]: [&[Tuple<Sample>]; 2], wanted: impl Fn(i64) -> f64) {
    assert!(results.is_sorted_by(|a, b| a.time < b.time) && results.len() <= 2 * tuples.len());
    assert!(
        tuples
            .iter()
            .all(|tuple| results.iter().any(|result| (result.time, result.kind) == (tuple.time, tuple.kind)))
    );
    for time in tuples[0].time.0..=tuples[tuples.len() - 1].time.0 {
        let result = results.iter().rfind(|result| result.time.0 <= time).unwrap();
        if !result.is_gap() {
            assert_same(result.row[2], wanted(time), (seed, time));
        }
    }
}

#[test]
fn until_is_its_definition_at_each_tuple_and_among_steps_at_each_instant() {
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let (tuples, interval) = (stream(rng, true), rng.i64(0..70));
        let (results, lost) = run(rng, &tuples, ahead(interval, false, 75));
        assert_eq!((results.len(), lost), (tuples.len(), 0));
        let sampled = instants(&tuples, false);
        for result in results.iter().filter(|result| !result.is_gap()) {
            assert_same(result.row[2], until(&sampled, result.time.0, interval), (seed, result.time.0));
        }
        let ((results, _), held) = (run(rng, &tuples, ahead(interval, true, 75)), instants(&tuples, true));
        assert_holds(seed, [&tuples, &results], |time| until(&held, time, interval));
    }
}

#[test]
fn a_full_queue_is_counted_and_gives_no_wrong_verdict() {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let tuples = stream(rng, true);
        let ((results, lost), held) =
            (run(rng, &tuples, ahead(200, seed % 2 == 0, 5)), instants(&tuples, true));
        assert!(lost > 50 && results.len() >= tuples.len());
        for result in results.iter().filter(|result| holds(result.row[2]).is_some()) {
            assert_eq!(holds(result.row[2]), holds(until(&held, result.time.0, 200)), "{seed}");
        }
    }
}

fn graded<const HOLDS: bool>() -> GradedSince<HOLDS, false> {
    GradedSince::new(vec![Candidate::NONE; INTERVAL as usize + 2].leak(), Span(INTERVAL))
}

#[test]
fn since_is_its_definition_at_each_tuple() {
    for seed in 0..150 {
        let tuples = stream(&mut Rng::with_seed(seed), true);
        let (sampled, mut ever) = (instants(&tuples, false), EverSince::<false>::NEW);
        let (mut plain, mut graded) = (Since::<INTERVAL, false, false>::NEW, graded::<false>());
        for &Tuple { time, kind, row: [a, b, _] } in &tuples {
            if kind == crate::Kind::Gap {
                ever.interrupt();
                plain.interrupt(time);
                graded.interrupt(time);
                continue;
            }
            let (wanted, place) = (since(&sampled, time.0, INTERVAL), (seed, time.0));
            assert_same(graded.next(time, a, b), wanted, place);
            assert_eq!(
                holds(plain.next(time, certain(holds(a)), certain(holds(b)))),
                holds(wanted),
                "{place:?}"
            );
            assert_same(ever.next(a, b), since(&sampled, time.0, time.0), place);
        }
        assert_eq!(graded.take_lost(), 0);
    }
}

#[test]
fn among_steps_since_is_its_definition_at_each_instant() {
    fn check<S: Lapsing>(seed: u64, is_graded: bool, make: fn() -> S) {
        let rng = &mut Rng::with_seed(seed);
        let tuples = stream(rng, is_graded);
        let ((results, lost), held) =
            (run(rng, &tuples, || Lapse::new(One, make())), instants(&tuples, true));
        assert_eq!(lost, 0);
        assert_holds(seed, [&tuples, &results], |time| since(&held, time, INTERVAL));
    }
    for seed in 0..150 {
        check(seed, true, graded::<true>);
        check(seed, false, || Since::<INTERVAL, true, false>::NEW);
    }
}
