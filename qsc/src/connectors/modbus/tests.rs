//! Merged requests against a search through every choice.

use qsc_formats::modbus::{Order, Raw, Table};

use super::Location;
use super::requests::{self, Request};

/// The fewest requests of at most `most` registers that have each of `left`, with no hole longer than `hole`.
fn fewest(all: &[Location], left: &[Location], hole: u16, most: u16) -> usize {
    let Some(needed) = left.first() else { return 0 };
    let choices = all.iter().flat_map(|from| {
        let to = all.iter().filter(|to| to.end() > from.first.into());
        to.map(|to| Request { table: Table::Input, first: from.first, count: to.end() as u16 - from.first })
    });
    let allowed = choices
        .filter(|request| request.count <= most && request.has(needed) && longest_hole(all, request) <= hole);
    let rest =
        |request: Request| Vec::from_iter(left.iter().copied().filter(|location| !request.has(location)));
    1 + allowed.map(|request| fewest(all, &rest(request), hole, most)).min().unwrap()
}

fn longest_hole(all: &[Location], request: &Request) -> u16 {
    let is_used = |number: u16| {
        all.iter().any(|one| request.has(one) && one.first <= number && one.end() > number.into())
    };
    let used: Vec<bool> = (request.first..request.first + request.count).map(is_used).collect();
    used.split(|&is_used| is_used).map(<[bool]>::len).max().unwrap() as u16
}

#[test]
fn no_choice_has_fewer_requests_and_none_cuts_a_value() {
    for seed in 0..400 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (hole, mut first) = (rng.u16(..4), 0);
        let mut location = |_| {
            let raw = rng.choice([Raw::U16, Raw::F32, Raw::F64]).unwrap();
            let location = Location { table: Table::Input, first, raw, order: Order::Abcd };
            first += rng
                .choice([0, raw.registers(), raw.registers(), raw.registers() + rng.clone().u16(..6)])
                .unwrap();
            location
        };
        let mut all: Vec<Location> = (0..7).map(&mut location).collect();
        rng.shuffle(&mut all);
        let merged = requests::merge(&all, hole, |_| 9);
        assert_eq!(merged.len(), fewest(&all, &all, hole, 9), "seed {seed}");
        assert!(
            merged.iter().all(|request| request.count <= 9 && longest_hole(&all, request) <= hole),
            "seed {seed}"
        );
        let registers: Vec<u16> =
            merged.iter().flat_map(|read| read.first..read.first + read.count).collect();
        for location in &all {
            let found = &registers[requests::place(&merged, location)..][..location.raw.registers().into()];
            assert!(found.iter().copied().eq(location.first..location.end() as u16), "seed {seed}");
        }
    }
}

#[test]
fn tables_stay_apart_and_each_has_its_own_limit() {
    let at = |table, first, raw| Location { table, first, raw, order: Order::Abcd };
    let floats = (0..64).map(|index| at(Table::Holding, 65_408 + 2 * index, Raw::F32));
    let bits = [0, 129, 300].map(|first| at(Table::Coil, first, Raw::Bit(0)));
    let all: Vec<_> = floats.chain(bits).chain([at(Table::Input, 65_408, Raw::U16)]).collect();
    let spans = |requests: &[Request]| Vec::from_iter(requests.iter().map(|read| (read.first, read.count)));
    let (reads, parts): (Vec<_>, Vec<_>) = requests::reads(&all, 8).into_iter().unzip();
    assert_eq!(spans(&reads), [(0, 130), (300, 1), (65_408, 124), (65_532, 4), (65_408, 1)]);
    assert_eq!(spans(&parts.concat()), [(0, 1), (129, 1)]);
}
