//! Merges neighbouring registers into the fewest requests.

use qsc_formats::modbus::Table;

use super::Location;
use crate::sort::Sort;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Request {
    pub table: Table,
    pub first: u16,
    pub count: u16,
}

impl Request {
    fn end(&self) -> u32 {
        u32::from(self.first) + u32::from(self.count)
    }

    pub fn has(&self, location: &Location) -> bool {
        self.table == location.table && self.first <= location.first && location.end() <= self.end()
    }
}

/// A request takes at most `most` of a table, with holes of at most `hole` registers, or of as many bits as those have.
/// No value is cut in two, since its halves could be of different instants.
///
/// Each request begins at the first value that is left, and takes all that fit, which no other choice improves on.
pub fn merge(locations: &[Location], hole: u16, most: fn(Table) -> u16) -> Vec<Request> {
    let (mut sorted, mut requests) = (locations.to_vec(), Vec::<Request>::new());
    sorted.order_by_key(|location| (location.table, location.first, location.end()));
    for location in sorted {
        let (table, first) = (location.table, location.first);
        let hole = u32::from(hole) * if table.has_bits() { 16 } else { 1 };
        // One that overlaps a long value may belong to the request before the latest.
        let fits = |request: &&mut Request| {
            request.table == table
                && u32::from(first) <= request.end() + hole
                && location.end() - u32::from(request.first) <= most(table).into()
        };
        match requests.iter_mut().rev().take(2).filter(fits).last() {
            Some(request) => {
                request.count = request.count.max((location.end() - u32::from(request.first)) as u16)
            }
            None => requests.push(Request { table, first, count: location.raw.registers() }),
        }
    }
    requests
}

/// The reads of a poll, each with those that leave its holes out, if it has any.
pub fn reads(locations: &[Location], hole: u16) -> Vec<(Request, Vec<Request>)> {
    let with_parts = |read: Request| {
        let within: Vec<Location> = locations.iter().copied().filter(|location| read.has(location)).collect();
        (read, Some(merge(&within, 0, Table::most_read)).filter(|parts| parts.len() > 1).unwrap_or_default())
    };
    merge(locations, hole, Table::most_read).into_iter().map(with_parts).collect()
}

/// The place of `location` among the registers and bits of all `requests`, one after the other.
pub fn place(requests: &[Request], location: &Location) -> usize {
    let before = requests.iter().take_while(|request| !request.has(location));
    let (index, place) =
        before.fold((0, 0), |(index, place), request| (index + 1, place + usize::from(request.count)));
    place + usize::from(location.first - requests[index].first)
}
