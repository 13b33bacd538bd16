//! A line of units that misbehave, on a pair of sockets. One thread plays both ends.

use std::fs::File;
use std::io::{Read as _, Write as _};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use qsc_core::{Grid, Time};
use qsc_formats::modbus::{Exchange, LONGEST};

use super::bus::Bus;
use super::poll::{Columns, Poller};
use super::report::UnitStats;
use super::*;
use crate::link::{Decoder, LinkStats, Received, Transport};
use crate::plan::SourcePlan;
use crate::stats::Status;
use crate::sys;
use crate::testing::{MS, leak, run_from, source};
use crate::wire::{Use, Wire};

const TIMEOUT: Span = Span(20 * MS);

struct Line;

impl Endpoint for Line {
    fn name(&self, _: &Plan) -> Result<String, String> {
        Ok("line".into())
    }

    fn open(&self, _: &str) -> Result<File, String> {
        Err("it is opened once".into())
    }

    fn adopt(&self, _: &File) -> Result<bool, String> {
        Ok(true)
    }

    fn byte_time(&self) -> Option<Span> {
        Some(Span(1000))
    }

    fn overruns(&self, _: &File) -> Option<u32> {
        None
    }
}

/// Sources of two registers at 100 Hz, for the units from 1 on.
struct Rig {
    units: UnixStream,
    sources: Vec<(&'static Source, Poller, &'static UnitStats)>,
    /// Of each source. A gap is `gap`.
    rows: Vec<Vec<String>>,
}

impl Rig {
    fn new(sources: usize, reads: &'static [Read], second: usize) -> Self {
        let (ours, units) = UnixStream::pair().unwrap();
        [&ours, &units].into_iter().for_each(|end| end.set_nonblocking(true).unwrap());
        let taken = (Use { reads: true, writes: true }, false);
        let bus = Bus::new(Wire::new("line".into(), &Line, taken, Ok(OwnedFd::from(ours).into())).unwrap());
        let plans = (0..sources).map(|_| SourcePlan { grid: Grid::new(100, 1), ..source(&["x", "y"]) });
        let shared = run_from(Time(0), Plan { sources: Vec::from_iter(plans).leak(), ..Plan::DEFAULT });
        shared.set_zero(sys::now());
        let columns = leak([0, second].map(|place| Column { place, raw: Raw::U16, order: Order::Abcd }));
        let open = |index: usize| {
            let unit = Unit { endpoint: &Line, id: index as u8 + 1, response_timeout: Some(TIMEOUT) };
            let (source, stats) =
                (leak(Source { unit, reads, columns, decoding: Decoding::DEFAULT }), UnitStats::new(unit.id));
            stats.link.get_or_init(|| leak(LinkStats::default()));
            (source, Poller::new(source, (shared, index), bus, stats), stats)
        };
        Self { units, sources: (0..sources).map(open).collect(), rows: vec![Vec::new(); sources] }
    }

    /// Goes on until the first source has so many rows. `answer` is given each request's unit, first register and count,
    /// and says which registers it gets the numbers of, or else its exception.
    fn run(&mut self, rows: usize, mut answer: impl FnMut(u8, u8, u8) -> Option<Result<(u8, u8), u8>>) {
        let mut buffer = [0; 1024];
        while self.rows[0].len() < rows {
            for ((source, poller, _), rows) in self.sources.iter_mut().zip(&mut self.rows) {
                match poller.receive(&mut buffer).unwrap() {
                    Received::Frame(length, _) => Columns(source.columns)
                        .decode::<[f64; 2]>(&buffer[..length], &mut |row| {
                            rows.push(format!("{:?}", row.unwrap().1))
                        }),
                    Received::Gap => rows.push("gap".into()),
                    Received::More | Received::Nothing => {}
                }
                let Ok(8) = self.units.read(&mut buffer[..8]) else { continue };
                let request = match answer(buffer[0], buffer[3], buffer[5]) {
                    Some(Ok((first, count))) => [3, 2 * count]
                        .into_iter()
                        .chain((first..first + count).flat_map(|number| [0, number]))
                        .collect(),
                    Some(Err(code)) => vec![0x83, code],
                    None => continue,
                };
                let frame = Exchange { unit: buffer[0], transaction: None, request: &request };
                self.units.write_all(frame.frame(&mut [0; LONGEST])).unwrap();
            }
            self.sources[0].1.wait(Span(MS));
        }
    }

    fn status(&self, source: usize) -> Status {
        let mut status = Status::default();
        self.sources[source].2.describe("meter", "timeouts", &mut status);
        status
    }
}

const fn read(first: u16, count: u16, parts: &'static [(u16, u16)]) -> Read {
    Read { table: Table::Holding, first, count, parts }
}

#[test]
fn dead_units_get_a_tenth_of_the_line_and_come_back() {
    let (mut rig, began) = (Rig::new(3, &const { [read(4, 2, &[])] }, 1), sys::now());
    let mut to_dead = 0;
    rig.run(100, |unit, first, count| {
        to_dead += i64::from(unit > 1);
        (unit == 1).then_some(Ok((first, count)))
    });
    // Each has two chances before it counts as dead, and the first to die is spared the rest for the other once.
    assert!((to_dead - 5) * TIMEOUT.0 <= (sys::now() - began).0 / 9, "{to_dead} requests");
    assert!(rig.rows[0].iter().all(|row| row == "[4.0, 5.0]") && rig.rows[1] == ["gap"], "{:?}", rig.rows);
    assert!(rig.status(1).losses[0].contains("no answer in time from unit 2 to the read of holding 4 to 5"));
    rig.run(200, |_, first, count| Some(Ok((first, count))));
    assert_eq!(rig.rows[2][..3], ["gap", "[4.0, 5.0]", "[4.0, 5.0]"]);
    assert!(rig.status(2).losses.is_empty() && rig.status(2).warnings.len() == 1);
}

#[test]
fn a_late_answer_passes_for_that_to_no_other_request() {
    let mut rig = Rig::new(1, &const { [read(4, 1, &[]), read(90, 1, &[])] }, 1);
    let (mut requests, mut owed) = (0, None);
    // The unit sleeps through the fourth request, and answers that one when the next has come.
    rig.run(4, |_, first, count| {
        requests += 1;
        if requests == 4 {
            owed.replace((first, count)).map(Ok)
        } else {
            Some(Ok(owed.take().unwrap_or((first, count))))
        }
    });
    assert_eq!(rig.rows[0], ["[4.0, 90.0]", "gap", "[4.0, 90.0]", "[4.0, 90.0]"]);
}

#[test]
fn a_hole_that_is_refused_is_left_out_and_an_exception_spoils_only_its_columns() {
    let (mut rig, mut asked) = (Rig::new(1, &const { [read(4, 4, &[(4, 1), (7, 1)])] }, 3), Vec::new());
    rig.run(3, |_, first, count| {
        asked.push((first, count));
        Some(if count > 1 {
            Err(2)
        } else if asked.len() == 5 {
            Err(6)
        } else {
            Ok((first, count))
        })
    });
    assert_eq!(asked[..7], [(4, 4), (4, 1), (7, 1), (4, 1), (7, 1), (4, 1), (7, 1)]);
    assert_eq!(rig.rows[0], ["[4.0, 7.0]", "[4.0, NaN]", "[4.0, 7.0]"]);
    let status = rig.status(0);
    assert!(status.counts.ends_with(&[("exceptions", 1), ("server_device_busy", 1)]), "{:?}", status.counts);
    assert!(
        status.warnings[0].contains("exception 6 (server device busy) from unit 1 to the read of holding 7")
    );
}
