//! Stores and histories.

use std::path::Path;

use qsc_core::Zone;
use qsc_formats::archive::Role;
use qsc_formats::{Datum, Epoch};

use super::{Failure, Request, Tables};
use crate::edge::fetch::{self, Instant, Output, Selection, Window};
use crate::plot::{Bound, Clock, Column, Table, View};
use crate::units::Span;

/// As the flags of `qsc fetch`.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Runs {
    pub last: Option<Span>,
    pub run: Option<u64>,
}

pub fn read(folder: &Path, request: &Request) -> Result<Tables, Failure> {
    let Runs { last, run } = request.runs;
    let (entries, start) = fetch::survey(folder, &Window { from: None, to: None, last, run })?;
    let head = &entries.last().ok_or("it has no run")?.head;
    let columns = fetch::columns(&entries)
        .into_iter()
        .map(|column| Column::new(&column.name, column.scaled_kind().into()));
    let clock = if head.epoch == Epoch::Relative { Clock::Seconds } else { Clock::Dates(Zone::UTC) };
    let table = Table::new(&head.name, columns.collect(), clock);
    let view = View { from: start.map(Bound::Exact).or(request.view.from), ..request.view.clone() };
    // A store is read from its start, since its latest change may be long ago. A history may be far too long for that.
    let [from, to] = [view.from.filter(|_| head.role == Role::History), view.to].map(|bound| {
        let nanos = bound?.exactly(view.clock(clock))?;
        Some(Instant { nanos, is_date: false })
    });
    let mut collector = Request { view: &view, ..*request }.collector(table, 1)?;
    let mut take = |time: i64, values: &[Datum]| collector.data(time, &|column| values[column]);
    let selection = Selection::Window(Window { from, to, last: None, run });
    let fetched = fetch::fetch(&fetch::Request { folder, selection, rule: None }, Output::Values(&mut take))?;
    Ok(Tables { all: vec![collector.finish()?], warnings: [fetched.notes, fetched.missing].concat() })
}
