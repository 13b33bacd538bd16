//! Sources and sinks under random pushes and turns, against what their timestamps have to be.

use qsc_core::ring::{Pace, Reader, Ring, SignalRing, Writer};
use qsc_core::{Grid, Span, Time, Tuple};

use crate::*;

type Value = [f64; 1];

/// What a program pushes or takes. Its value is the number of its tuple.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Number(Option<i64>, Time);

impl From<&Number> for Value {
    fn from(number: &Number) -> Self {
        [number.0.unwrap() as f64]
    }
}

impl From<&Tuple<Value>> for Number {
    fn from(tuple: &Tuple<Value>) -> Self {
        Self((!tuple.is_gap()).then_some(tuple.row[0] as i64), tuple.time)
    }
}

fn number(number: i64) -> Number {
    Number(Some(number), Time(0))
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

fn ring(has_blocks: bool) -> (Writer<Value>, Reader<Value>) {
    let (writer, [reader]) = match has_blocks {
        true => leak(SignalRing::<Value, 13, 1>::new()).split(),
        false => leak(Ring::<Value, 13, 1>::new()).split(),
    };
    (writer.quota(7), reader.taking_blocks())
}

fn run(step: &mut impl Loop, now: Time, stop: Time) {
    step.run(&mut Turn::new(now, stop, Pace::Periodic, None));
}

/// Adds all that `reader` has to `seen`. None of it may be earlier than what was `promised`.
fn read(reader: &mut Reader<Value>, seen: &mut Vec<Number>, promised: &mut Time) {
    reader.begin(Pace::Free);
    while reader.has_more() {
        let tuple = reader.block().map_or_else(|| reader.tuples()[0], |block| block.tuple(0));
        assert!(tuple.time >= *promised);
        seen.push(Number::from(&tuple));
        reader.consume(1);
    }
    *promised = reader.progress();
    reader.finish();
}

/// The data of `taken`, with a marker one `period` into each hole.
fn with_markers(taken: &[Number], period: Span) -> Vec<Number> {
    let mut all = Vec::new();
    for (index, tuple) in taken.iter().enumerate() {
        let before = index.checked_sub(1).map(|index| taken[index].1);
        all.extend(
            before
                .filter(|&before| 2 * (tuple.1 - before).0 > 3 * period.0)
                .map(|before| Number(None, before + period)),
        );
        all.push(*tuple);
    }
    all
}

#[test]
fn a_tuple_keeps_its_timestamp_whatever_is_lost_before_it() {
    let grid = Grid::new(3000, 1);
    for seed in 0..200 {
        let (mut rng, (writer, mut reader)) = (fastrand::Rng::with_seed(seed), ring(seed % 2 == 0));
        let (mut input, inbox) = leak(SourcePort::<Number, 11>::new()).split();
        let mut source = Counted::new(grid, Span::ZERO, true, inbox, writer);
        let (mut next, mut taken, mut seen, mut promised) = (0, Vec::new(), Vec::new(), Time::MIN);
        for round in 0..220 {
            let offered = Vec::from_iter((next..).take(rng.usize(1..6)).map(number));
            let (count, passed) = match if round < 200 { rng.u8(0..8) } else { 7 } {
                0..3 => (input.push(offered[0]).into(), 1),
                3 | 4 => (input.push_all(&offered), offered.len() as u32),
                choice => {
                    run(&mut source, grid.ticks(next).time(), Time::NEVER);
                    if choice > 5 {
                        read(&mut reader, &mut seen, &mut promised);
                    }
                    continue;
                }
            };
            taken.extend((next..).take(count).map(|index| Number(Some(index), grid.ticks(index).time())));
            next += i64::from(passed);
            if rng.u8(0..8) == 0 {
                input.skip(2);
                next += 2;
            }
        }
        assert!(taken.len() > 50 && taken.len() < next as usize);
        assert_eq!(seen, with_markers(&taken, grid.period()), "{seed}");
    }
}

#[test]
fn only_tuples_in_order_and_in_time_pass_and_each_silence_is_marked() {
    const PERIOD: Span = Span(1000);
    static PLAN: Stamped = Stamped {
        grid: Grid::new(1_000_000, 1),
        link_delay: Span(2500),
        furthest_ahead: Span(50_000),
        has_holes: true,
    };
    for seed in 0..200 {
        let (mut rng, (writer, mut reader)) = (fastrand::Rng::with_seed(seed), ring(false));
        let (mut input, inbox) = leak(TimedPort::<Number, 16>::new()).split();
        let mut source = Timed::new(&PLAN, inbox, writer);
        let (mut now, mut floor, mut taken, mut seen, mut promised) =
            (Time(0), Time(0), Vec::new(), Vec::new(), Time::MIN);
        for index in 0..300 {
            now = now + Span(rng.i64(0..2000));
            let time = if rng.u8(0..20) == 0 { Time::NEVER } else { now - Span(rng.i64(0..3000)) };
            assert!(input.push(time.0, number(index)));
            if (floor..=now).contains(&time) {
                floor = time;
                taken.push(Number(Some(index), time));
            }
            if index % 3 == 2 {
                run(&mut source, now, Time::NEVER);
                read(&mut reader, &mut seen, &mut promised);
                floor = floor.max(now - PLAN.link_delay);
                assert!(promised + Span(PERIOD.0 / 2) >= floor);
            }
        }
        run(&mut source, now + Span(10_000), Time::NEVER);
        read(&mut reader, &mut seen, &mut promised);
        let last = Number(None, taken[taken.len() - 1].1 + PERIOD);
        assert_eq!(seen, [with_markers(&taken, PERIOD), vec![last]].concat(), "{seed}");
    }
}

#[test]
fn a_source_ends_before_the_stop_or_with_its_last_tuple() {
    let grid = Grid::new(1_000_000, 1);
    for (pushed, given) in [(9, 5), (3, 3)] {
        let ((writer, mut reader), mut seen) = (ring(true), Vec::new());
        let (mut input, inbox) = leak(SourcePort::<Number, 11>::new()).split();
        let mut source = Counted::new(grid, Span(500), true, inbox, writer);
        input.push_all(&Vec::from_iter((0..pushed).map(number)));
        for (now, has_ended) in [(4000, false), (5500, true)] {
            run(&mut source, Time(now), Time(5000));
            read(&mut reader, &mut seen, &mut { Time::MIN });
            assert_eq!(reader.end().is_some_and(|end| !end.broken), has_ended);
        }
        assert_eq!(seen.len(), given);
    }
}

#[test]
fn a_full_port_gets_a_marker_where_its_first_lost_row_was() {
    let ((mut writer, reader), (mut output, outbox)) =
        (leak(Ring::<Value, 9, 1>::new()).split(), leak(SinkPort::<Number, 2>::new()).split());
    let [reader] = reader;
    let (mut sink, mut taken) = (ToPort::new(reader, outbox, Span::FOREVER, true), Vec::new());
    for (times, is_taken) in [(0..4, false), (4..5, true), (5..6, true), (6..7, true)] {
        writer.begin(Pace::Free);
        times.for_each(|time| assert!(writer.push(Tuple::new(Time(time), [time as f64]))));
        writer.finish();
        run(&mut sink, Time(0), Time::NEVER);
        taken.extend(core::iter::from_fn(|| is_taken.then(|| output.take())?));
    }
    let wanted = [(Some(0), 0), (Some(1), 1), (None, 2), (Some(5), 5), (Some(6), 6)];
    assert_eq!(taken, wanted.map(|(value, time)| Number(value, Time(time))));
    assert_eq!(counts().lost_results, 3);
}
