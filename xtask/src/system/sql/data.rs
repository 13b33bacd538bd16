//! Random sources: NULLs, ties in time, silences, and times on both sides of zero.

use std::fmt::Write;

use fastrand::Rng;

use super::expr::{Sql, Type, WORDS, pick};
use super::query::Relation;
use crate::answers::Ties;

const ROWS: usize = 160;

pub struct Source {
    pub csv: String,
    pub declaration: Sql,
    pub table: Relation,
}

pub fn source(rng: &mut Rng, name: &str) -> Source {
    // Keys of different widths have to meet in joins and unions.
    let ((key, duck_key), width) = (pick(rng, &[("i32", "INTEGER"), ("i64", "BIGINT")]), rng.u32(10..20));
    let mut times = vec![-10 * rng.i64(50..150)];
    while times.len() < ROWS {
        let step = if rng.u32(..60) == 0 { 450 } else { pick(rng, &[0, 0, 0, 1, 9, 10, 10, 20, 30, 50]) };
        // Most are round, so that they meet each other and the ends of windows and bands.
        let last = times[times.len() - 1];
        times.push(if step < 10 { last + step } else { (last + step).div_euclid(10) * 10 });
    }
    let mut csv = String::from("ms,k,n,f,x,word,flag\n");
    for ms in &times {
        let cells = [
            rng.i32(-1..4).to_string(),
            rng.i32(-20..50).to_string(),
            pick(rng, &["-1.5", "-0.0", "0", "0.25", "1", "2"]).into(),
            (f64::from(rng.i32(-40..120)) / 4.0).to_string(),
            pick(rng, &WORDS).into(),
            rng.bool().to_string(),
        ];
        let cells = cells.map(|cell| if rng.u32(..10) == 0 { String::new() } else { cell });
        let _ = writeln!(csv, "{ms},{}", cells.join(","));
    }
    let ours = format!(
        "[source.{name}]\nkind = 'csv'\npath = '{name}.csv'\nrate = '200 Hz'\nburst = 20\nclass = 'event'\n\
         time = {{ column = 'ms', unit = 'ms' }}\n\
         columns = {{ k = '{key}', n = 'i64', f = 'f64', x = 'f64', word = 'text({width})', flag = 'bool' }}\n\n"
    );
    let duck = format!(
        "CREATE TABLE {name} AS SELECT *, row_number() OVER () AS seq FROM read_csv('{name}.csv', header = true,\n\
         types = ['BIGINT', '{duck_key}', 'BIGINT', 'DOUBLE', 'DOUBLE', 'VARCHAR', 'BOOLEAN']);\n\n"
    );
    let types = [Type::Int, Type::Int, Type::Float, Type::Float, Type::Text, Type::Bool];
    let table = Relation {
        sql: Sql::same(name),
        columns: ["k", "n", "f", "x", "word", "flag"].map(String::from).into_iter().zip(types).collect(),
        ties: Ties::Ordered,
        extent: [times[0], times[ROWS - 1]],
        is_step: false,
        has_ends: false,
    };
    Source { csv, declaration: Sql { ours, duck }, table }
}
