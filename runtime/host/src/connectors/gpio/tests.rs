use std::collections::VecDeque;

use qsc_core::{Span, Time};

use super::edges::{Edge, Edges, QUEUING, Row};
use crate::testing::hand_over;

const HELD: u64 = 0b0111;

/// Releases all that can be, where the lines now have these `levels`.
fn release(edges: &mut Edges, now: Time, levels: u64) -> Vec<Option<Row>> {
    while edges.release(now) {
        edges.align(levels, now);
    }
    let known = |row: Row| Row { levels: row.levels & row.known, ..row };
    edges.rows.drain(..).map(|row| row.map(known)).collect()
}

/// Three lines have levels, and the fourth has pulses. The kernel's queue has room for 16 edges.
#[test]
fn each_row_has_the_true_levels_and_each_lost_edge_is_counted_at_a_gap() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut edges, mut queue, mut rows) = (Edges::new(HELD), VecDeque::new(), Vec::new());
        let (mut levels, mut lost, mut dropped) = (random.u64(..) & HELD, 0, 0);
        let mut truth = vec![Row { time: Time(0), levels, known: HELD }];
        edges.begin(Time(0));
        for number in 1..=400 {
            let (time, line) =
                (Time(i64::from(number) * 1_000_000), 1 << random.u32(..3 + u32::from(seed % 3 == 0)));
            levels ^= line & HELD;
            truth.push(Row { time, levels: levels | line & !HELD, known: HELD | line });
            queue.push_back(Edge { time, number, line, level: (levels | !HELD) & line != 0 });
            dropped += u64::from(queue.len() > 16 && queue.pop_front().is_some());
            if random.u8(..if seed % 2 == 0 { 3 } else { 12 }) == 0 || number == 400 {
                // Those of different lines may change places.
                if queue.len() > 1 && queue[0].line != queue[1].line && random.bool() {
                    queue.swap(0, 1);
                }
                queue.drain(..).for_each(|edge| edges.add(edge));
                rows.extend(release(
                    &mut edges,
                    time + Span(if number == 400 { QUEUING.0 } else { 0 }),
                    levels,
                ));
                assert_eq!(edges.short_pulses, 0, "seed {seed}");
                lost += edges.lost;
                hand_over(&mut std::mem::replace(&mut edges, Edges::new(HELD)), &mut edges);
            }
        }
        assert_eq!(lost, dropped, "seed {seed}");
        assert_eq!(
            rows.iter().flatten().filter(|row| row.time > Time(0)).count() as u64 + lost,
            400,
            "seed {seed}"
        );
        let mut next = Some(0);
        for row in rows {
            let Some(row) = row else {
                next = None;
                continue;
            };
            let index = row.time.0 as usize / 1_000_000;
            assert_eq!(row, truth[index], "seed {seed}");
            assert!(
                next.replace(index + 1).is_none_or(|next| next == index),
                "seed {seed}: no gap before {index}"
            );
        }
    }
}

fn edge(millis: i64, number: u32, line: u64, level: bool) -> Edge {
    Edge { time: Time(millis * 1_000_000), number, line, level }
}

fn row(millis: i64, levels: u64) -> Option<Row> {
    Some(Row { time: Time(millis * 1_000_000), levels, known: HELD })
}

#[test]
fn an_edge_waits_for_an_earlier_one_that_is_still_on_its_way() {
    let mut edges = Edges::new(HELD);
    edges.begin(Time(0));
    assert_eq!(release(&mut edges, Time(0), 0), [row(0, 0)]);
    edges.add(edge(101, 2, 2, true));
    assert_eq!(release(&mut edges, Time(102_000_000), 3), []);
    assert!(edges.horizon(Time(102_000_000)) <= Time(100_000_000));
    edges.add(edge(100, 1, 1, true));
    assert_eq!(release(&mut edges, Time(103_000_000), 3), [row(100, 1), row(101, 3)]);
    assert_eq!(edges.lost, 0);
}

#[test]
fn the_first_row_has_the_edges_before_the_start_and_none_after_it() {
    let mut edges = Edges::new(HELD);
    [edge(1, 7, 1, true), edge(11, 8, 2, true)].into_iter().for_each(|edge| edges.add(edge));
    edges.begin(Time(10_000_000));
    // The third line has just risen, and its edge is yet to be queued.
    assert_eq!(release(&mut edges, Time(12_000_000), 7), [row(10, 5), row(11, 7)]);
    edges.add(edge(12, 9, 4, true));
    assert_eq!(release(&mut edges, Time(13_000_000), 7), []);
    assert_eq!((edges.lost, edges.short_pulses), (0, 0));
    edges.add(edge(50, 10, 4, true));
    assert_eq!(release(&mut edges, Time(51_000_000), 7), [None, row(50, 7)]);
    assert_eq!(edges.short_pulses, 1);
}

#[test]
fn a_level_is_unknown_between_two_losses_unless_its_line_has_an_edge_there() {
    let mut edges = Edges::new(HELD);
    [edge(10, 5, 1, true), edge(20, 9, 2, false)].into_iter().for_each(|edge| edges.add(edge));
    let alone = Row { time: Time(10_000_000), levels: 1, known: 1 };
    assert_eq!(release(&mut edges, Time(99_000_000), 4), [None, Some(alone), None, row(20, 4)]);
    assert_eq!(edges.lost, 7);
}

#[test]
fn an_interrupt_during_the_request_is_no_loss_but_a_later_missing_number_is() {
    let mut edges = Edges::new(HELD);
    edges.begin(Time(0));
    assert_eq!(release(&mut edges, Time(0), 0), [row(0, 0)]);
    edges.add(edge(100, 2, 1, true));
    assert_eq!((release(&mut edges, Time(110_000_000), 1), edges.lost), (vec![row(100, 1)], 0));
    edges.add(edge(200, 4, 2, true));
    assert_eq!((release(&mut edges, Time(210_000_000), 3), edges.lost), (vec![None, row(200, 3)], 1));
}
