//! The columns, classes and rate that each operator gives.

use super::{
    Aggregate, Clock, Cycles, Node, NodeId, Op, Query, Refusal, Select, Tap, Typed, device, dominant_class,
    join, keyed, merging, out_of_range, spectrum, triggers, windows,
};
use crate::diagnostic::{Diagnostic, Result};
use crate::expr::{Binder, Column, Context, Expr, Input, Kind, Schema, Spacing, Type};
use crate::hash;
use crate::plan::{Class, Globals, Name, Operator, Origin, Scaling, Selection, Sink, Source, Stream};
use crate::units::{Fraction, Rate, Span};

/// The rate that the plan gives a source, or else the one that is `needed`.
pub fn rate_of(source: &Source, needed: Option<Rate>) -> Result<Rate> {
    source.rate.as_ref().map(|rate| rate.value).or(needed).ok_or_else(|| {
        Diagnostic::error(&source.name.at, format!("the source `{}` has no rate", source.name.value))
            .fix("add one, such as rate = \"10 kHz\", or give its sink a `min_rate` to derive it from")
    })
}

/// A source on a board has its `scan`, and its share of that.
pub fn source(
    source: &Source,
    rate: Rate,
    scan: Option<(&Node, Tap)>,
    globals: &Globals,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Typed> {
    let name = &source.name.value;
    if let Some((scan, _)) = scan.as_ref().filter(|(scan, _)| scan.rate != rate)
        && let Some(event) = source.columns.iter().find(|column| column.class == Class::Event)
    {
        let message =
            format!("`{name}` is slower than its scan of {}, and events cannot be decimated", scan.rate);
        return Err(Diagnostic::error(&event.name.at, message)
            .fix("make it continuous or a step, and put class = \"event\" on a stream that reads it"));
    }
    if let Some(frequency) =
        source.frequency.as_ref().filter(|frequency| rate.over(frequency.value) < 2.into())
    {
        return Err(Diagnostic::error(
            &frequency.at,
            format!("{rate} cannot carry frequencies above half of that"),
        )
        .fix("lower `frequency`, or leave it out"));
    }
    if let Some(timeout) = source.timeout.as_ref().filter(|timeout| timeout.value < rate.period()) {
        return Err(Diagnostic::error(
            &timeout.at,
            format!("this is shorter than a period of {rate}, so every tuple would come too late"),
        )
        .fix("give a longer `timeout`, or the `rate` at which the source really sends"));
    }
    if let Some(timeout) = source.timeout.as_ref().filter(|timeout| source.max_gap > timeout.value) {
        let message =
            format!("a silence of up to {} is bridged, and so never reaches this `timeout`", source.max_gap);
        warnings.push(Diagnostic::warning(&timeout.at, message).fix("lower `max_gap` to it"));
    }
    let offset = source.offset.map_or(Span::ZERO, |offset| offset.span);
    let nothing = Schema::default();
    let mut binder = Binder::new(Input { name, schema: &nothing, rate, is_regular: true }, globals);
    let mut signals = Vec::new();
    for column in &source.columns {
        if column.name.value == "time" {
            return Err(Diagnostic::error(
                &column.name.at,
                "`time` is the timestamp, and cannot name a column",
            )
            .fix("to stamp rows with it, remove it here and write time = { column = \"time\", unit = \"s\" } in the source")
            .fix("to read it as a value, name the column otherwise and give it header = \"time\""));
        }
        if let Origin::Signal(sql) = &column.origin {
            let key =
                hash::of([&source.seed.to_le_bytes()[..], name.as_bytes(), column.name.value.as_bytes()]);
            binder.context = Context::Signal { key, offset: offset.seconds() };
            signals.push(binder.typed(sql, column.ty)?);
        }
        let unit = column.unit.clone();
        binder.entries.0.push(Column { unit, ..Column::new(&column.name.value, column.ty, column.class) });
    }
    warnings.append(&mut binder.warnings);
    let clock = (!source.is_irregular()).then_some(Clock::Grid(offset));
    let mut schema = binder.entries;
    for (column, own) in schema.0.iter_mut().zip(&source.columns) {
        if own.scaling != Scaling::NONE && own.ty.is_integer() {
            column.ty = Type::F64;
        }
    }
    let tap = scan.map_or(Tap::Signals(signals), |(_, tap)| tap);
    Ok(Typed { op: Op::Source(Box::new(source.clone()), tap), schema, rate, clock })
}

pub fn sink(sink: &Sink, input: &Node, refusals: &mut Vec<Refusal>) -> Result<Typed> {
    let columns = || input.schema.0.iter().map(|column| column.name.as_str());
    let mut tags = sink.socket.iter().flat_map(|socket| socket.tags.iter().flatten());
    if let Some(tag) = tags.find(|tag| columns().all(|name| name != tag.value)) {
        let message = format!("`{}` has no column `{}`", input.name, tag.value);
        return Err(Diagnostic::error(&tag.at, message).suggest(&tag.value, "its columns", columns()));
    }
    let lines = sink.outputs.as_ref().map(|outputs| device::lines(outputs, input, refusals)).transpose()?;
    Ok(like(input, Op::Sink(Box::new(sink.clone()), lines.unwrap_or_default())))
}

pub(super) fn like(input: &Node, op: Op) -> Typed {
    Typed { op, schema: input.schema.clone(), rate: input.rate, clock: Some(input.clock) }
}

/// A resampler counts its instants from the origin of its input's clock, or else from 0.
pub fn resampled_clock(input: &Node) -> Clock {
    if let Clock::Grid(_) = input.clock { input.clock } else { Clock::Grid(Span::ZERO) }
}

/// `query` has all nodes so far, which include those of `ids`.
pub fn stream(
    stream: &Stream,
    ids: &[NodeId],
    (query, globals): (&Query, &Globals),
    warnings: &mut Vec<Diagnostic>,
) -> Result<Typed> {
    let inputs = &ids.iter().map(|&id| &query.nodes[id]).collect::<Vec<_>>()[..];
    let input = inputs[0];
    // Only a capture has expressions on a further input.
    let (read, name) = (inputs[inputs.len() - 1], &stream.inputs[inputs.len() - 1].value);
    let is_regular = read.schema.marks_gaps() && query.is_clocked(read);
    let (rate, is_regular) =
        stream.keys.key_rate.as_ref().map_or((read.rate, is_regular), |own| (own.value, true));
    let mut binder = Binder::new(Input { name, schema: &read.schema, rate, is_regular }, globals);
    let is_keyed = !stream.keys.by.is_empty();
    binder.spacing = match (is_keyed, &stream.keys.key_rate) {
        (_, Some(_)) => Spacing::Declared,
        (true, None) => Spacing::Uneven,
        (false, None) if is_of_one_key(read, &query.nodes) => Spacing::Interleaved,
        (false, None) => binder.spacing,
    };
    let mut typed = match &stream.operator {
        Operator::Where(sql) => like(input, Op::Where(binder.condition(sql)?)),
        Operator::Select { selection, keep } => {
            let (entries, named) = match selection {
                Selection::Names(names) => {
                    let names: Vec<Vec<Name>> =
                        names.iter().map(|name| binder.names(name)).collect::<Result<_>>()?;
                    pick(&names.concat(), &stream.inputs[0].value, &input.schema)?
                }
                Selection::Entries(entries) => binder.entries(entries, dominant_class(&input.schema))?,
            };
            let (select, schema) =
                if *keep { beside(entries, named, &input.schema) } else { (Select::of(entries), named) };
            Typed { schema, ..like(input, Op::Select(select)) }
        }
        Operator::Instants { entries } | Operator::Totals { entries } => {
            keyed::aggregate(stream, entries, (ids[0], query), &mut binder)?
        }
        Operator::Aggregate { entries, .. } if is_keyed => {
            keyed::aggregate(stream, entries, (ids[0], query), &mut binder)?
        }
        Operator::Rules(own) => super::rules::typed(stream, own, input, &mut binder)?,
        Operator::Union => merging::union(stream, inputs)?,
        Operator::Match(own) => merging::matching(stream, own, inputs, globals, warnings)?,
        Operator::Aggregate { entries, window, every } => {
            warnings.extend(after_where(stream, input, &query.nodes));
            let own = windows::empty(stream, [*window, *every], ids[0], query)?;
            let (op, schema) = windows::typed(own, entries, (input, query), &mut binder)?;
            Typed { op, schema, rate: Rate::per(*every), clock: None }
        }
        &Operator::Cycles { ref entries, ref condition, longest } => {
            let condition = binder.condition(condition)?;
            (binder.context, binder.weighs_steps) = (Context::Cycle, !query.is_clocked(input));
            let (entries, schema) = binder.entries(entries, Class::Step)?;
            let measures = std::mem::take(&mut binder.measures);
            let aggregate = Aggregate { measures, entries, ..Aggregate::new(longest, longest) };
            // Each cycle has a tuple within it, and one after.
            let rate = input.rate.times(Fraction::new(1, 2)).unwrap_or(input.rate);
            Typed { op: Op::Cycles(Cycles { aggregate, condition }), schema, rate, clock: None }
        }
        Operator::Spectrum(own) => {
            let fix = |warning: Diagnostic| Diagnostic {
                fixes: vec!["see that what passes is longer than `window`".into()],
                ..warning
            };
            warnings.extend(after_where(stream, input, &query.nodes).map(fix));
            spectrum::typed(stream, own, input, &mut binder)?
        }
        Operator::Alarm { set, clear, debounce } => {
            triggers::alarm(&mut binder, (input, query), (set, clear.as_ref()), *debounce, is_keyed)?
        }
        Operator::Capture { when, shot, .. } => {
            triggers::capture(&mut binder, inputs, when.as_ref(), *shot, &stream.operator_at)?
        }
        Operator::Resample { rate, taps } => {
            if let Some(column) = input.schema.0.iter().find(|column| column.class == Class::Event) {
                let message =
                    format!("`{}` is an event column, which has no value between its tuples", column.name);
                return Err(Diagnostic::error(&stream.operator_at, message)
                    .fix("thin events with `sample` or `aggregate`, or give the column another `class` at its source"));
            }
            let (op, schema) = (Op::Resample { taps: taps.clone() }, input.schema.clone().filtered());
            Typed { op, schema, rate: *rate, clock: Some(resampled_clock(input)) }
        }
        &Operator::Sample { keep, of, seed } => {
            let rate = input.rate.times(Fraction::new(keep.into(), of.into()));
            let rate = rate.ok_or_else(|| out_of_range(&stream.operator_at, &stream.name.value))?;
            let schema = input.schema.clone().reclassified(Class::Event);
            let is_taken = query.nodes.iter().any(|node| matches!(node.op, Op::Sample { seed: 0, .. }));
            let salt = if seed.is_none() && is_taken { hash::of([&stream.name.value]) } else { 0 };
            Typed { op: Op::Sample { keep, of, seed: seed.unwrap_or(0), salt }, schema, rate, clock: None }
        }
        Operator::Join { mode, on, align } => {
            join::typed(stream, inputs, (*mode, *align), on.as_ref(), globals, warnings)?
        }
    };
    if is_keyed && typed.op.keying().is_none() {
        typed = keyed::per_key(stream, typed, input, &binder)?;
    }
    warnings.append(&mut binder.warnings);
    if stream.as_events {
        typed.schema = typed.schema.reclassified(Class::Event);
    }
    Ok(typed)
}

/// The short form of `select`. The timestamp is kept whether it is listed or not.
pub(super) fn pick(names: &[Name], own: &str, input: &Schema) -> Result<(Vec<Expr>, Schema)> {
    let (mut entries, mut schema) = (Vec::new(), Schema::default());
    for Name { value: name, at } in names {
        let qualified = name.split_once('.').map(|(stream, name)| input.find(own, Some(stream), name, at));
        let index = match input.find(own, None, name, at)?.or(qualified.transpose()?.flatten()) {
            Some(index) => index,
            None if name == "time" && names.len() > 1 => continue,
            None => return Err(input.unknown(own, None, name, at, &[])),
        };
        if schema.0.contains(&input.0[index]) {
            return Err(Diagnostic::error(at, format!("`{name}` is selected twice")).fix("list it once"));
        }
        entries.push(Expr::column(index, &input.0[index]));
        schema.0.push(input.0[index].clone());
    }
    if entries.is_empty() {
        return Err(
            Diagnostic::error(&names[0].at, "this selects no column").fix("list at least one beside `time`")
        );
    }
    Ok((entries, schema))
}

/// `keep = true`: the input's columns in their places, replaced where an entry has their name,
/// and then the new ones.
fn beside(mut entries: Vec<Expr>, named: Schema, input: &Schema) -> (Select, Schema) {
    let (mut columns, mut schema) = (Vec::new(), Schema::default());
    for (index, column) in input.0.iter().enumerate() {
        let replacement = named.0.iter().position(|new| new.name == column.name);
        columns.push(replacement.unwrap_or(entries.len()));
        schema.0.push(replacement.map_or(column, |entry| &named.0[entry]).clone());
        entries.extend(replacement.is_none().then(|| Expr::column(index, column)));
    }
    for (entry, column) in named.0.into_iter().enumerate() {
        if !columns.contains(&entry) {
            columns.push(entry);
            schema.0.push(column);
        }
    }
    (Select { entries, columns }, schema)
}

/// Whether `node` is what a `where` has picked of a stream with gap markers by a test such as `id = 3`.
fn is_of_one_key<'a>(mut node: &'a Node, nodes: &'a [Node]) -> bool {
    let is_column = |expr: &Expr| {
        let plain = if let Kind::Cast(inner) = &expr.kind { inner } else { expr };
        matches!(plain.kind, Kind::Column(_)) && plain.ty != Type::Bool
    };
    let picks = |test: &Expr| {
        let (columns, others): (Vec<&Expr>, _) = test.parts().into_iter().partition(|part| is_column(part));
        matches!(test.kind, Kind::Binary(crate::expr::Operator::Equal, _) | Kind::In(_))
            && columns.len() == 1
            && others.iter().all(|other| other.class.is_none())
    };
    while node.schema.marks_gaps() && matches!(node.op, Op::Select(_) | Op::Where(_)) {
        if matches!(&node.op, Op::Where(condition) if condition.total(&|test| picks(test).into()) > 0) {
            return true;
        }
        node = &nodes[node.inputs[0]];
    }
    false
}

/// A window over a signal has no row where a `where` dropped anything, which is rarely meant.
fn after_where<'a>(stream: &Stream, mut input: &'a Node, nodes: &'a [Node]) -> Option<Diagnostic> {
    while matches!(input.op, Op::Select(_) | Op::Resample { .. }) && input.schema.marks_gaps() {
        input = &nodes[input.inputs[0]];
    }
    let drops = matches!(&input.op, Op::Where(_) | Op::Capture(_) | Op::Join(join::Join { on: Some(_), .. }));
    (drops && input.schema.marks_gaps()).then(|| {
        let message = format!("a window from which `{}` drops a tuple gives no row", input.name);
        Diagnostic::warning(&stream.operator_at, message)
            .note("what is dropped from a continuous or step stream leaves a gap, in which the signal is undefined")
            .fix(format!("to aggregate the tuples that pass, put class = \"event\" on `{}`", input.name))
    })
}
