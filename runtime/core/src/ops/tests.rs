//! Fused loops and blocks beside the same steps from ring to ring, turn by turn.

use fastrand::Rng;

use super::*;
use crate::dsp::{Decimator, Simd};
use crate::omissions::taken;
use crate::ring::{End, Ring};
use crate::testing::{loaded, saved};
use crate::window::{Finish, Sum, Summary, TimeAverage};
use crate::{Grid, Omission, Span, Time, Tuple};

type Sample = [f32; 1];

const GRID: Grid = Grid::new(44_100, 1).from(Time(-1_000_000));
const SLOTS: usize = 97;

fn ring<const ROWS: usize>() -> (Writer<Sample>, Reader<Sample>) {
    let (writer, [reader]) = Box::leak(Box::new(Ring::<Sample, SLOTS, 1, ROWS>::new())).split();
    (writer, reader)
}

struct Integral(f32);
crate::state!(Integral: 0);

impl Formula for Integral {
    type Input = Sample;
    type Output = Sample;

    fn next(&mut self, time: Time, &[x]: &Sample) -> Sample {
        Omission::Overflow.count((x > 0.9).into(), time);
        self.0 = 0.5 * self.0 + x;
        [self.0]
    }

    fn interrupt(&mut self, _: Time) {
        self.0 = 0.0;
    }
}

fn scaled(time: Time, &[x]: &Sample) -> Sample {
    Omission::Overflow.count((x > 1.5).into(), time);
    [x * (time.0 % 7) as f32]
}

#[derive(Clone, Copy)]
struct Mean<const HOLDS: bool>(Sum, TimeAverage);
crate::state!([const HOLDS: bool] Mean<HOLDS>: 0, 1);

impl<const HOLDS: bool> Summary for Mean<HOLDS> {
    type Input = Sample;
    const EMPTY: Self = Self(Sum::EMPTY, TimeAverage::EMPTY);
    const HOLDS: bool = HOLDS;

    fn add(&mut self, time: Time, &[x]: &Sample) {
        Omission::Overflow.count((x > 8.0).into(), time);
        self.0.add(x.into());
    }

    fn hold(&mut self, _: Time, &[x]: &Sample, span: Span) {
        self.1.hold(x.into(), span);
    }

    fn merge(&mut self, later: &Self) {
        self.0.merge(&later.0);
        self.1.merge(&later.1);
    }
}

impl<const HOLDS: bool> Finish for Mean<HOLDS> {
    type Output = Sample;

    fn finish(&self, _: Time) -> Sample {
        [(self.0.mean() + if HOLDS { self.1.value() } else { 0.0 }) as f32]
    }
}

fn mean<const HOLDS: bool>(gaps: Gaps) -> Aggregate<Mean<HOLDS>> {
    Aggregate::new(Windows::new(Span(300_000), Span(300_000)), gaps, &mut [])
}

/// What a turn of a step shows to the monitors.
type Seen = (Outcome, Vec<(Omission, u64, [i64; 2])>);

/// Steps between a ring that is fed and one that is read, each of which may have blocks.
struct Rig {
    feed: Writer<Sample>,
    steps: Box<dyn Steps>,
    sink: Reader<Sample>,
    /// How many samples it has been fed in blocks, and has given in blocks.
    in_blocks: [usize; 2],
}

/// All that can be seen of a run: each turn of each step, the results, and the states.
#[derive(Debug, Default, PartialEq)]
struct Trace {
    turns: Vec<Vec<Seen>>,
    results: Vec<(Time, crate::Kind, u32)>,
    progress: Vec<Time>,
    states: Vec<Vec<u8>>,
}

trait Steps {
    fn turn(&mut self, pace: Pace) -> Vec<Seen>;
    fn states(&mut self) -> Vec<u8>;
    /// How many tuples have gone by its rings.
    fn passed(&self) -> usize {
        0
    }
}

impl<O: Operator> Steps for Stage<O> {
    fn turn(&mut self, pace: Pace) -> Vec<Seen> {
        vec![(Stage::turn(self, pace), taken())]
    }

    fn states(&mut self) -> Vec<u8> {
        saved(self, 1 << 16)
    }
}

impl<A: Steps, B: Steps> Steps for (A, B) {
    fn turn(&mut self, pace: Pace) -> Vec<Seen> {
        [self.0.turn(pace), self.1.turn(pace)].concat()
    }

    fn states(&mut self) -> Vec<u8> {
        [self.0.states(), self.1.states()].concat()
    }
}

struct Counted<M: Head, C>(Fused<M, C>, usize);

impl<M: Head, C: Chain<M::Output> + Steps> Steps for Counted<M, C> {
    fn turn(&mut self, pace: Pace) -> Vec<Seen> {
        let (begun, mut seen) = (self.0.begin(pace), Vec::new());
        self.1 += begun.passed;
        self.0.complete(begun, |outcome, _: Option<&mut Losses>| seen.push((outcome, taken())));
        seen
    }

    fn states(&mut self) -> Vec<u8> {
        self.0.steps().states()
    }

    fn passed(&self) -> usize {
        self.1
    }
}

impl Rig {
    /// Writes up to `count` tuples from the instant `next` on, a few of which are gap markers or bridged.
    fn write(&mut self, next: &mut i64, count: usize, seed: u64) {
        self.feed.begin(Pace::Free);
        self.feed.set_start(GRID.origin());
        for _ in 0..count {
            let (mut ticks, mut rng) = (GRID.ticks(*next), Rng::with_seed(seed << 32 | *next as u64));
            let (sample, oddity) = (Tuple::new(ticks.time(), [rng.f32()]), rng.u16(..300));
            if !self.feed.has_room() {
                break;
            } else if let Some(rows) = self.feed.vacant_rows(&ticks).filter(|_| oddity > 1) {
                rows[0] = sample.row;
                self.feed.commit_rows(&mut ticks, 1);
                self.in_blocks[0] += 1;
            } else {
                let odd = [Tuple::gap(sample.time), Tuple { kind: crate::Kind::Bridged, ..sample }];
                assert!(self.feed.push(odd.get(usize::from(oddity)).copied().unwrap_or(sample)));
            }
            *next += if oddity == 0 { rng.i64(1..40) } else { 1 };
        }
        self.feed.advance(GRID.ticks(*next).time());
    }

    fn read(&mut self, most: usize, trace: &mut Trace) {
        self.sink.begin(Pace::Free);
        for _ in 0..most {
            let bare = self.sink.block().map(|block| block.tuple(0));
            let Some(tuple) = bare.or(self.sink.tuples().first().copied()) else { break };
            self.in_blocks[1] += usize::from(bare.is_some());
            trace.results.push((tuple.time, tuple.kind, tuple.row[0].to_bits()));
            self.sink.consume(1);
        }
        trace.progress.push(self.sink.progress());
        self.sink.finish();
    }

    /// With `stalls`, the sink at times leaves its ring full, and the steps have to wait.
    fn run(&mut self, seed: u64, stalls: bool) -> Trace {
        let (mut rng, mut trace, mut next) = (Rng::with_seed(seed), Trace::default(), 0);
        for turn in 0..400 {
            self.write(&mut next, if turn < 300 { rng.usize(..40) } else { 0 }, seed);
            if turn == 300 {
                self.feed.close(End { last: Time::MIN, until: GRID.ticks(next).time(), broken: false });
            }
            self.feed.finish();
            let pace = rng.choice([Pace::Periodic, Pace::Periodic, Pace::Free]).unwrap();
            trace.turns.push(self.steps.turn(pace));
            if rng.u8(..20) == 0 {
                trace.states.push([saved(&mut self.feed, 1 << 16), self.steps.states()].concat());
            }
            let is_stalled = stalls && turn < 300 && turn % 100 < 70;
            self.read(if is_stalled { 0 } else { SLOTS }, &mut trace);
        }
        assert!(trace.results.len() > 100 && self.sink.end().is_some());
        trace
    }
}

type Ends = (Reader<Sample>, Writer<Sample>);

fn rig<const ROWS: usize>(steps: impl FnOnce(Ends) -> Box<dyn Steps>) -> Rig {
    let ((feed, input), (output, sink)) = (ring::<ROWS>(), ring::<ROWS>());
    Rig { feed, steps: steps((input.quota(25), output)), sink: sink.taking_blocks(), in_blocks: [0; 2] }
}

fn totals(trace: &Trace) -> Vec<(usize, usize, u64)> {
    let of = |step: usize| {
        let turns = trace.turns.iter().map(|turn| &turn[step]);
        turns.fold((0, 0, 0), |(taken, written, omitted), (outcome, omissions)| {
            let omissions: u64 = omissions.iter().map(|omission| omission.1).sum();
            (taken + outcome.taken, written + outcome.written, omitted + omissions)
        })
    };
    (0..trace.turns[0].len()).map(of).collect()
}

/// The fill of a ring that tuples have gone by may differ. So may the turn in which a lost window is counted.
fn assert_same(got: Trace, wanted: Trace, seed: u64) {
    let outcomes = |trace: &Trace| {
        let of_turn =
            |turn: &Vec<Seen>| Vec::from_iter(turn.iter().map(|seen| Outcome { fill: 0, ..seen.0 }));
        Vec::from_iter(trace.turns.iter().map(of_turn))
    };
    assert_eq!(totals(&got), totals(&wanted), "seed {seed}");
    assert!(got.results == wanted.results && got.progress == wanted.progress, "results of seed {seed}");
    assert!(outcomes(&got) == outcomes(&wanted), "turns of seed {seed}");
    assert!(got.states == wanted.states, "states of seed {seed}");
}

/// `head` and a formula before `last`.
fn behind<H: Head<Row = Sample, Output = Sample>, O: Consumer<Row = Sample, Output = Sample>>(
    (head, last): (H, O),
    (input, output): Ends,
) -> (Stage<Blockwise<H>>, impl Chain<Sample> + Steps + use<H, O>) {
    let ((a_out, b_in), (b_out, c_in)) = (ring::<0>(), ring::<0>());
    let a = Stage::blockwise(head, input, a_out);
    (a, (Stage::new(Select::new(scaled, Gaps::Marked), b_in, b_out), Stage::new(last, c_in, output)))
}

fn check_loop<H, O>(head: impl Fn() -> H, last: impl Fn() -> O)
where
    H: Head<Row = Sample, Output = Sample> + 'static,
    O: Consumer<Row = Sample, Output = Sample> + 'static,
{
    for (seed, stalls) in (0..12).map(|seed| (seed, seed % 2 == 1)) {
        let wanted = || rig::<0>(|ends| Box::new(behind((head(), last()), ends))).run(seed, stalls);
        let fused = |ends| Box::new(Counted(Fused::new(behind((head(), last()), ends)), 0)) as Box<dyn Steps>;
        let (mut tuples, mut blocks) = (rig::<0>(fused), rig::<SLOTS>(fused));
        assert_same(tuples.run(seed, stalls), wanted(), seed);
        assert_same(blocks.run(seed, stalls), wanted(), seed);
        assert!(tuples.steps.passed() > 500 && blocks.steps.passed() > 500 && blocks.in_blocks[0] > 500);
    }
}

/// With tuples, and with blocks.
fn alone<O: TakesBlocks<Sample = Sample, Output = Sample> + 'static>(operator: impl Fn() -> O) -> [Rig; 2] {
    let stage = |(from, to)| Box::new(Stage::blockwise(operator(), from, to)) as Box<dyn Steps>;
    [rig::<0>(stage), rig::<SLOTS>(stage)]
}

/// Returns how many results came in blocks.
fn check<O: Consumer<Row = Sample, Output = Sample> + 'static>(operator: impl Fn() -> O) -> usize {
    check_loop(|| Track::new(Integral(0.0), [Gaps::Marked; 2]), &operator);
    let each = |seed: u64| {
        let [mut tuples, mut blocks] = alone(&operator);
        assert_same(blocks.run(seed, seed % 2 == 1), tuples.run(seed, seed % 2 == 1), seed);
        assert!(blocks.in_blocks[0] > 500 && tuples.in_blocks == [0; 2]);
        blocks.in_blocks[1]
    };
    (0..12).map(each).sum()
}

#[test]
fn formulas_give_the_same_in_a_loop_and_pass_blocks_on() {
    assert!(check(|| Select::new(scaled, Gaps::Marked)) > 5000);
    assert!(check(|| Track::new(Integral(0.0), [Gaps::Marked; 2])) > 5000);
}

#[test]
fn a_where_and_a_sample_give_the_same_in_a_loop_and_from_blocks() {
    let filter = || Filter::<_, Sample, _, false>::new(|_, &[x]: &Sample| x > 0.3);
    check(filter);
    check(|| filter().marking_gaps());
    check(|| Sampler::<_, Sample>::new(3, 7, 1));
}

#[test]
fn a_where_and_a_sample_give_the_same_at_the_head_of_a_loop() {
    let filter = || {
        Filter::<_, Sample, _, false>::new(|time, &[x]: &Sample| {
            Omission::Overflow.count((x > 0.9).into(), time);
            x > 0.2 || time.0 % 3 == 0
        })
    };
    check_loop(filter, || mean::<false>(Gaps::Unmarked));
    check_loop(filter, || Select::new(scaled, Gaps::Unmarked));
    check_loop(filter, filter);
    check_loop(|| Sampler::<_, Sample>::new(6, 7, 1), || mean::<false>(Gaps::Unmarked));
}

#[test]
fn windows_give_the_same_in_a_loop_and_from_blocks() {
    check(|| mean::<false>(Gaps::Marked));
    check(|| mean::<false>(Gaps::Unmarked));
    check(|| mean::<true>(Gaps::Marked));
}

#[test]
#[cfg(feature = "fft")]
fn spectra_give_the_same_in_a_loop_and_from_blocks() {
    use spectrum::{Phases, Rows, Spectra, Spectrum, Taper, Welch};
    let samples = |_, &[x]: &Sample| [f64::from(x)];
    let row = |_, spectra: &Spectra, bin| [spectra.amplitude(0, bin) as f32];
    let welch = || Welch::new(1, (Taper::Hann, 44_100.0), [8, 4], Phases::NONE);
    let history = || vec![0.0; 16].leak();
    check(|| Spectrum::new((samples, row), (Span(300_000), Rows::Bins(3)), welch(), history()));
}

#[test]
fn a_decimator_gives_the_same_from_blocks() {
    let to = Grid::new(44_100, 4).from(GRID.origin());
    let filter =
        || Decimator::<Sample, 1, 4>::new(&[0.1, 0.2, 0.3, 0.4, 0.5], vec![0.0; 400].leak(), Simd::detect());
    for seed in 0..12 {
        let [mut tuples, mut blocks] = alone(|| Resample::new(filter(), GRID, to));
        let (got, wanted) = (blocks.run(seed, seed % 2 == 1), tuples.run(seed, seed % 2 == 1));
        assert!(blocks.in_blocks[1] > 100);
        // How far a stalled filter reads ahead depends on its batches, and so does how much of the input gets in.
        let common = got.results.len().min(wanted.results.len()) - 1;
        assert_eq!(got.results[..common], wanted.results[..common]);
        if seed % 2 == 0 {
            assert_same(got, wanted, seed);
        }
    }
}

#[test]
fn a_ring_hands_its_blocks_over_as_tuples() {
    let ((mut feed, unread), (writer, mut reader)) = (ring::<SLOTS>(), ring::<0>());
    let (_unread, mut ticks) = (unread.taking_blocks(), GRID.ticks(5));
    feed.begin(Pace::Free);
    feed.vacant_rows(&ticks).unwrap()[..3].copy_from_slice(&[[1.0], [2.0], [3.0]]);
    feed.commit_rows(&mut ticks, 3);
    loaded(writer, saved(&mut feed, 1 << 10)).unwrap();
    let wanted = [5, 6, 7].map(|instant| Tuple::new(GRID.ticks(instant).time(), [instant as f32 - 4.0]));
    assert_eq!(crate::testing::take(&mut reader, 9), wanted);
}

#[test]
fn no_run_begins_while_a_reader_wants_tuples_or_costs_are_measured() {
    let (mut writer, [one, other]) = Box::leak(Box::new(Ring::<Sample, 4, 2, 4>::new())).split();
    let _one = one.taking_blocks().taking_blocks();
    assert!(writer.vacant_rows(&GRID.ticks(0)).is_none());
    let _other = other.taking_blocks();
    assert!(writer.vacant_rows(&GRID.ticks(0)).is_some());
    writer.begin(Pace::Exhaustive);
    assert!(writer.vacant_rows(&GRID.ticks(0)).is_none());
}
