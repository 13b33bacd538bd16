//! Files with channels of their own: a table for each group.

use qsc_core::Time;
use qsc_formats::channels::FileFormat;

use super::{Failure, Request, Tables};
use crate::init::Open;
use crate::init::channels::{self, each_batch};

pub fn read(name: &str, file: (&'static FileFormat, Open), request: &Request) -> Result<Tables, Failure> {
    let (groups, warnings) = channels::readings(file, request.hints)?;
    let mut tables = Tables { all: Vec::new(), warnings };
    for (group, selection, reading) in &groups {
        let is_alone = groups.len() == 1;
        let table = super::table(if is_alone { name } else { group }, reading);
        let (mut collector, mut ticks) =
            (request.collector(table, groups.len())?, reading.request.grid.ticks(0));
        each_batch(file, *selection, &reading.request, &mut |batch, _| {
            for row in 0..batch.count {
                let time = batch.times.get(row).copied().unwrap_or_else(|| ticks.take().0);
                // `init` has warned of the others.
                if !batch.faults.contains_key(&row) && time.unsigned_abs() < Time::LIMIT as u64 {
                    collector.data(time, &|column| batch.columns[column].1.datum(row));
                }
            }
            Ok(())
        })?;
        let about = |text: &String| if is_alone { text.clone() } else { format!("for `{group}`, {text}") };
        tables.warnings.extend(reading.warnings.iter().map(about));
        tables.all.push(collector.finish().map_err(|why| about(&why))?);
    }
    Ok(tables)
}
