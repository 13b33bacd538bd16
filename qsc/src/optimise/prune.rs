//! Gives each step a row of only the columns that a result depends on.
//!
//! It comes after lowering, and leaves every schema as it is. So the classes and types of all
//! declared columns have decided the steps, and a column keeps its number.

use std::collections::HashMap;

use crate::ir::{Circuit, Query, Row, RowId, Rows, Step};

/// The types of rows that steps have got, by the declared type, what they need of it, and whether they
/// carry more.
#[derive(Default)]
struct Types(HashMap<RowId, HashMap<(Vec<bool>, bool), RowId>>);

impl Types {
    /// The first of each declared type takes its place. One that `is_recorded` carries every column.
    fn get(
        &mut self,
        rows: &mut Vec<Row>,
        declared: RowId,
        (needed, is_recorded): (&[bool], bool),
        name: String,
    ) -> RowId {
        let spare: Vec<usize> = (0..needed.len()).filter(|&column| is_recorded && !needed[column]).collect();
        let carried = needed.iter().map(|&is_needed| is_needed || is_recorded).collect();
        let known = self.0.entry(declared).or_default();
        let is_first = known.is_empty();
        *known.entry((needed.to_vec(), !spare.is_empty())).or_insert_with(|| {
            if is_first {
                (rows[declared].carried, rows[declared].spare) = (carried, spare);
                return declared;
            }
            rows.push(Row { name, schema: rows[declared].schema.clone(), carried, spare, ..rows[declared] });
            rows.len() - 1
        })
    }
}

pub fn prune(query: &Query, mut circuit: Circuit) -> Circuit {
    let Circuit { steps, rows, trims, .. } = &mut circuit;
    let is_retained = query.retained();
    // Any run may be asked to record.
    let is_recorded = |step: &Step| step.source(query).is_some_and(|source| source.prune.is_none());
    let declared: Vec<RowId> = steps.iter().map(|step| step.row).collect();
    let none = |step: usize| vec![false; rows[declared[step]].schema.0.len()];
    let mut needs: Vec<Vec<bool>> = (0..steps.len()).map(none).collect();
    let mut reads: Vec<Vec<Vec<bool>>> =
        steps.iter().map(|step| step.inputs.iter().map(|port| none(port.from)).collect()).collect();
    for (id, step) in steps.iter_mut().enumerate().rev() {
        // A query that is backfilled later goes on from these steps' states, which have to be whole.
        // So has one that is stored.
        let is_whole = is_retained[step.node] || query.nodes[step.node].persist.is_some();
        if is_whole || step.source(query).is_some_and(|source| source.keeps_every_column()) {
            needs[id].fill(true);
        }
        trims.push(step.work.trim(&mut needs[id], &mut reads[id]));
        for (port, read) in step.inputs.iter().zip(&reads[id]) {
            needs[port.from].iter_mut().zip(read).for_each(|(need, is_read)| *need |= is_read);
        }
    }
    trims.reverse();
    let mut types = Types::default();
    for id in 0..steps.len() {
        let (earlier, [step, ..]) = steps.split_at_mut(id) else { unreachable!("it is one of them") };
        let name = |part: &str| format!("{} {part}", query.nodes[step.node].name);
        step.row = match step.traits().rows {
            Rows::Passed => earlier[step.inputs[0].from].row,
            _ => types.get(rows, declared[id], (&needs[id], is_recorded(step)), name(step.part)),
        };
        for (port, read) in step.inputs.iter_mut().zip(&reads[id]) {
            port.window =
                port.window.map(|_| types.get(rows, declared[port.from], (read, false), name("window")));
        }
    }
    circuit
}
