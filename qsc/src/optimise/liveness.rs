//! Cuts from one step's work what its needed columns do not depend on.

use super::Trim;
use crate::expr::{Expr, Kind, Memory};
use crate::lower::Work;
use crate::query::{Aggregate, Job, PerKey, Select, Spectrum};

fn visit(expr: &Expr, note: &mut impl FnMut(&Kind)) {
    note(&expr.kind);
    expr.parts().into_iter().for_each(|part| visit(part, note));
}

/// Notes the columns that `exprs` read.
fn read<'a>(exprs: impl IntoIterator<Item = &'a Expr>, columns: &mut [bool]) {
    for expr in exprs {
        visit(expr, &mut |kind| {
            if let &Kind::Column(column) = kind {
                columns[column] = true;
            }
        });
    }
}

fn mark(which: impl Iterator<Item = usize>, columns: &mut [bool]) {
    which.for_each(|column| columns[column] = true);
}

fn include(columns: &mut [bool], more: &[bool]) {
    columns.iter_mut().zip(more).for_each(|(column, more)| *column |= more);
}

fn cut(exprs: &mut [Expr], live: &[bool]) {
    for (expr, _) in exprs.iter_mut().zip(live).filter(|(_, is_live)| !**is_live) {
        *expr = Expr::leaf(Kind::Null, expr.ty);
    }
}

/// The entries that are `needed`, and those that they read.
fn live_entries(entries: &[Expr], needed: &[bool]) -> Vec<bool> {
    let mut live = needed.to_vec();
    for entry in (0..entries.len()).rev() {
        if live[entry] {
            visit(&entries[entry], &mut |kind| {
                if let &Kind::Entry(earlier) = kind {
                    live[earlier] = true;
                }
            });
        }
    }
    live
}

/// Makes the other entries NULL, so that all keep their places.
pub(super) fn cut_entries(entries: &mut [Expr], needed: &[bool]) {
    cut(entries, &live_entries(entries, needed));
}

/// The entry that gives a recurrence which is not `live`, though a live one reads its earlier value.
fn recalled(select: &Select, live: &[bool]) -> Option<usize> {
    let is_recalled = |slot: usize| {
        let recalls =
            |expr: &Expr| matches!(&expr.kind, Kind::Memory(own, _) if **own == Memory::Recall(slot));
        select.entries.iter().zip(live).any(|(expr, &is_live)| is_live && recalls(expr))
    };
    let (recurrence, ..) = select.memories().find(|&(entry, memory, _)| {
        matches!(memory, &Memory::Recurrence { slot, .. } if !live[entry] && is_recalled(slot))
    })?;
    select.entries.iter().position(|expr| expr.contains(|kind| *kind == Kind::Entry(recurrence)))
}

fn select(select: &mut Select, needed: &[bool], input: &mut [bool], trim: &mut Trim) {
    let mut given = vec![false; select.entries.len()];
    select.columns.iter().zip(needed).for_each(|(&entry, is_needed)| given[entry] |= is_needed);
    let mut live = live_entries(&select.entries, &given);
    while let Some(entry) = recalled(select, &live) {
        given[entry] = true;
        live = live_entries(&select.entries, &given);
    }
    let memories = select.memories().enumerate();
    trim.states = memories.filter(|(_, (entry, ..))| !live[*entry]).map(|(place, _)| place).collect();
    cut(&mut select.entries, &live);
    read(&select.entries, input);
}

fn renumber(expr: &mut Expr, places: &[usize]) {
    if let Kind::Reading(measure, _) = &mut expr.kind {
        *measure = places[*measure];
    }
    expr.parts_mut().into_iter().for_each(|part| renumber(part, places));
}

fn aggregate(own: &mut Aggregate, needed: &[bool], input: &mut [bool], trim: &mut Trim) {
    cut_entries(&mut own.entries, needed);
    let (mut live, mut places) = (vec![false; own.measures.len()], Vec::new());
    for entry in &own.entries {
        visit(entry, &mut |kind| {
            if let &Kind::Reading(measure, _) = kind {
                live[measure] = true;
            }
        });
    }
    for (place, measure) in std::mem::take(&mut own.measures).into_iter().enumerate() {
        places.push(own.measures.len());
        if live[place] {
            own.measures.push(measure);
        } else {
            trim.states.push(place);
            trim.measures.push(measure);
        }
    }
    own.entries.iter_mut().for_each(|entry| renumber(entry, &places));
    read(own.measures.iter().map(|measure| &measure.argument).chain(&own.entries), input);
}

/// A signal that is NULL keeps its place in the state, and is not transformed.
fn spectrum(own: &mut Spectrum, needed: &[bool], input: &mut [bool], trim: &mut Trim) {
    cut_entries(&mut own.entries, needed);
    let mut live = vec![false; own.signals.len()];
    for entry in &own.entries {
        visit(entry, &mut |kind| {
            if let &Kind::Spectral(_, Some(signal), _) = kind {
                live[signal] = true;
            }
        });
    }
    trim.states = (0..live.len()).filter(|&signal| !live[signal]).collect();
    cut(&mut own.signals, &live);
    read(&own.signals, input);
}

fn per_key(PerKey { keying, job }: &mut PerKey, needed: &mut [bool], input: &mut [bool], trim: &mut Trim) {
    mark(keying.columns.iter().copied(), input);
    if let Job::Select(own) = job {
        return select(own, needed, input, trim);
    }
    // A key stays open for any time. Totals that a hand-over brought back would be partial for as long.
    needed.fill(true);
    read(job.exprs(), input);
}

fn combine(columns: &[(usize, usize)], needed: &[bool], inputs: &mut [Vec<bool>]) {
    columns.iter().zip(needed).for_each(|(&(port, column), is_needed)| inputs[port][column] |= is_needed);
}

/// Notes in `inputs`, for each port, the columns that the `needed` ones of the result depend on.
/// Work that cannot leave a column out adds that to `needed`.
pub(super) fn trim(work: &mut Work, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
    let mut trim = Trim::default();
    match work {
        Work::Source => {}
        Work::Sink => [needed, &mut inputs[0]].into_iter().for_each(|columns| columns.fill(true)),
        Work::Tap
        | Work::Timeout(_)
        | Work::Watch { .. }
        | Work::Sample { .. }
        | Work::Fir(_)
        | Work::Regrid(_) => {
            include(&mut inputs[0], needed);
        }
        Work::Filter(condition) => {
            include(&mut inputs[0], needed);
            read(&*condition, &mut inputs[0]);
        }
        Work::Capture(_) => {
            include(&mut inputs[0], needed);
            inputs[1].fill(true);
        }
        Work::Select(own) | Work::Track(own) => select(own, needed, &mut inputs[0], &mut trim),
        Work::Alarm(alarm) => {
            needed.fill(true);
            read(alarm.exprs(), &mut inputs[0]);
        }
        Work::Aggregate(own) => aggregate(own, needed, &mut inputs[0], &mut trim),
        Work::Cycles(cycles) => {
            aggregate(&mut cycles.aggregate, needed, &mut inputs[0], &mut trim);
            read([&cycles.condition], &mut inputs[0]);
        }
        Work::Spectrum(own) => spectrum(own, needed, &mut inputs[0], &mut trim),
        Work::Join(merge) => combine(&merge.columns, needed, inputs),
        // A rule that a hand-over brings may read any column, and would find NULL in what is under way.
        Work::Rules(_) => inputs[0].fill(true),
        Work::Union => inputs.iter_mut().for_each(|input| include(input, needed)),
        Work::Groups(own) => {
            aggregate(&mut own.aggregate, needed, &mut inputs[0], &mut trim);
            mark(own.keying.columns.iter().copied(), &mut inputs[0]);
        }
        Work::PerKey(own) => per_key(own, needed, &mut inputs[0], &mut trim),
        Work::Match(own) => {
            // See `per_key`.
            if own.windows.iter().any(|window| window.within.is_none()) {
                needed.fill(true);
            }
            combine(&own.columns, needed, inputs);
            own.windows
                .iter()
                .zip(inputs)
                .for_each(|(window, input)| mark(window.key.iter().copied(), input));
        }
        // Punctuations have no columns to leave out.
        Work::Punctuate(own, _) => {
            needed.fill(true);
            mark(own.template.columns(), &mut inputs[0]);
            read(&own.when, &mut inputs[0]);
        }
        Work::Both(_) => needed.fill(true),
    }
    trim
}
