//! Random logs, and every instant of them at which anything can change.

use fastrand::Rng;

use crate::table::{Class, Column, Nanos, Row, SECOND, Type, Value};

pub const NAMES: [&str; 5] = ["x", "y", "p", "q", "k"];
pub const NUMBERS: [usize; 2] = [0, 1];
pub const FLAGS: [usize; 2] = [2, 3];
pub const KEY: usize = 4;
pub const PERIOD: Nanos = 2 * SECOND;
const TIMEOUT: Nanos = 5 * SECOND;

#[derive(Clone, Copy)]
pub struct Source {
    pub name: &'static str,
    pub class: Class,
    /// Whether it has a row in each period, and no timestamps of its own.
    pub is_clocked: bool,
}

pub const SOURCES: [Source; 4] = [
    Source { name: "steps", class: Class::Step, is_clocked: false },
    Source { name: "clocked", class: Class::Step, is_clocked: true },
    Source { name: "signal", class: Class::Continuous, is_clocked: false },
    Source { name: "events", class: Class::Event, is_clocked: false },
];

impl Source {
    pub fn columns(&self) -> Vec<Column> {
        let kinds = [Type::F64, Type::F64, Type::Bool, Type::Bool, Type::I32];
        let column = |(name, kind): (&str, Type)| {
            let holds = self.class == Class::Continuous && kind != Type::F64;
            Column { name: name.into(), kind, class: if holds { Class::Step } else { self.class } }
        };
        NAMES.into_iter().zip(kinds).map(column).collect()
    }

    pub fn toml(&self) -> String {
        let Self { name, class, is_clocked } = *self;
        let mut text = format!("[source.{name}]\nkind = 'csv'\npath = '{name}.in'\nrate = '0.5 Hz'\n");
        text += &format!("class = '{}'\n", class.name());
        if !is_clocked {
            text += "time = { column = 't', unit = 'ns' }\nburst = 20\n";
            text += if class == Class::Step { "timeout = '5 s'\n" } else { "" };
        }
        for Column { name, kind, class } in self.columns() {
            text += &format!("columns.{name} = {{ type = '{}', class = '{}' }}\n", kind.name(), class.name());
        }
        text
    }

    /// Its tuples from 0 to `end`. Half of the logs have no NULL, half no hole, and half no two tuples at one time.
    pub fn log(&self, rng: &mut Rng, end: Nanos) -> Vec<Row> {
        let (has_nulls, restless) = (rng.bool(), rng.u32(2..7));
        let (holes, twins) =
            (if rng.bool() { &[4, 5, 6, 9][..] } else { &[] }, &[0, 0][..2 * rng.usize(..2)]);
        let waits = [&[1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3], holes, twins].concat();
        let (mut rows, mut cells, mut time) = (Vec::new(), vec![Value::Null; NAMES.len()], 0);
        loop {
            for (column, cell) in cells.iter_mut().enumerate() {
                *cell = match column {
                    KEY => Value::Integer(rng.i64(0..3)),
                    _ if has_nulls && rng.u32(..12) == 0 => Value::Null,
                    _ if !cell.is_null() && rng.u32(..restless) > 0 => continue,
                    _ if FLAGS.contains(&column) => Value::Bool(rng.bool()),
                    _ => Value::Float(rng.i32(-4..5).into()),
                };
            }
            rows.push(Row::tuple(time, cells.clone()));
            if time == end {
                return rows;
            }
            time = end
                .min(time + if self.is_clocked { PERIOD } else { SECOND * waits[rng.usize(..waits.len())] });
        }
    }

    /// `log` with its gap markers.
    pub fn marked(&self, log: &[Row]) -> Vec<Row> {
        let marker = |before: &Row, after: &Row| match (self.class, after.time - before.time) {
            (Class::Step, wait) if wait > TIMEOUT => Some(Row::marker(before.time + TIMEOUT)),
            (Class::Continuous, wait) if 2 * wait > 3 * PERIOD => Some(Row::marker(before.time + PERIOD)),
            _ => None,
        };
        let later =
            log.windows(2).flat_map(|pair| marker(&pair[0], &pair[1]).into_iter().chain([pair[1].clone()]));
        log[..1].iter().cloned().chain(later).collect()
    }
}

pub struct Instant {
    pub time: Nanos,
    /// The latest tuple or marker.
    pub row: Row,
    /// Whether that is this instant's own.
    pub is_given: bool,
}

/// All times are whole seconds. So the nanosecond after each stands for all the others up to the next.
pub struct Trace {
    /// The last is that after the end, which is as a gap.
    pub instants: Vec<Instant>,
    pub columns: Vec<Column>,
    /// Whether every condition has a value between tuples.
    pub is_dense: bool,
    /// That of the last tuple.
    pub end: Nanos,
}

impl Trace {
    pub fn of(source: &Source, rows: &[Row]) -> Self {
        let mut instants = Vec::new();
        for (index, row) in rows.iter().enumerate() {
            instants.push(Instant { time: row.time, row: row.clone(), is_given: true });
            let next = rows.get(index + 1).map_or(row.time, |next| next.time);
            let between = (row.time..next).step_by(SECOND as usize).flat_map(|time| [time, time + 1]).skip(1);
            instants.extend(between.map(|time| Instant { time, row: row.clone(), is_given: false }));
        }
        let time = rows.last().map_or(0, |row| row.time) + 1;
        instants.push(Instant { time, row: Row::marker(time), is_given: false });
        Self { instants, columns: source.columns(), is_dense: source.class == Class::Step, end: time - 1 }
    }

    /// The same with a gap only a period after the end.
    pub fn prolonged(mut self) -> Self {
        let (row, time) = (self.instants[self.instants.len() - 2].row.clone(), self.end + PERIOD);
        self.instants.last_mut().unwrap().row = row;
        self.instants.push(Instant { time, row: Row::marker(time), is_given: false });
        self
    }

    /// With their numbers, the instants at which an operator looks.
    pub fn seen(&self) -> impl Iterator<Item = (usize, &Instant)> {
        let within = self.instants.iter().take_while(|instant| instant.time <= self.end).enumerate();
        within.filter(|(_, instant)| instant.is_given || self.is_dense)
    }
}
