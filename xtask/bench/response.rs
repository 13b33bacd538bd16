//! Counts the violations that the monitor of `response.lola` finds, which is at the path in `MONITOR`.
#![allow(warnings)]

use std::io::{BufRead, BufReader};
use std::time::Duration;

include!(env!("MONITOR"));

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut rows = BufReader::with_capacity(1 << 16, std::fs::File::open("rows.csv")?);
    let (mut monitor, mut line) = (Monitor::new(Default::default()), String::new());
    let (mut violations, mut failed) = (0, false);
    rows.read_line(&mut line)?;
    line.clear();
    while rows.read_line(&mut line)? > 0 {
        let (time, force) = line.trim_end().split_once(',').ok_or("a row has one cell")?;
        let time = Duration::from_nanos((time.parse::<f64>()? * 1e9) as u64);
        let verdicts = monitor.accept_event(Event { force: Some(force.parse()?) }, time);
        for fails in verdicts.map_err(|error| format!("{error:?}"))?.into_iter().filter_map(|it| it.fails) {
            violations += u32::from(fails && !failed);
            failed = fails;
        }
        line.clear();
    }
    Ok(println!("{violations}"))
}
