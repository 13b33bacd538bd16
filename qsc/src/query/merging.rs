//! `union` and `match`: the columns of the result, and the types in which their inputs meet.

use super::{Node, Op, Select, Typed};
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::expr::{Binder, Column, Expr, Input, Kind, Schema, Type};
use crate::plan::{self, Band, Class, Globals, Stream};
use crate::units::{Rate, Span};

#[derive(Clone, Debug)]
pub struct Union {
    /// In an ASOF JOIN, the input whose tuples give the rows in the end.
    pub leading: Option<usize>,
    /// What makes a row of the result from one of each input.
    pub conversions: Vec<Select>,
    /// Keys that one input has closed and another has not yet.
    pub max_groups: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Match {
    pub windows: Vec<Window>,
    /// For each column of the result, an input and one of its columns. The key comes first.
    pub columns: Vec<(usize, usize)>,
    pub max_groups: Option<u64>,
    pub bands: Vec<Band>,
    pub on: Option<Expr>,
}

/// What a `match` keeps of an input. A bound is `None` if the plan fails to give it.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    /// Its columns that make the key.
    pub key: Vec<usize>,
    pub within: Option<Span>,
    pub max_per_key: Option<u64>,
}

/// The type that holds the values of `name` in two inputs.
fn common(name: &str, at: &Place, [(a, first), (b, second)]: [(Type, &str); 2]) -> Result<Type> {
    match (a, b) {
        (Type::Text(_), Type::Text(_)) | (Type::Bool, Type::Bool) => Ok(a.max(b)),
        _ if a.is_number() && b.is_number() => Ok(a.max(b)),
        _ => Err(Diagnostic::error(at, format!("`{name}` is {a} in `{first}`, but {b} in `{second}`"))
            .fix("give both columns one type at their sources")),
    }
}

pub(super) fn union(stream: &Stream, inputs: &[&Node]) -> Result<Typed> {
    let (mut schema, mut owners) = (Schema::default(), Vec::<&str>::new());
    for (input, reference) in inputs.iter().zip(&stream.inputs) {
        for column in &input.schema.0 {
            let Some(index) = schema.0.iter().position(|own| own.name == column.name) else {
                schema.0.push(Column { aliases: Vec::new(), class: Class::Event, ..column.clone() });
                owners.push(&reference.value);
                continue;
            };
            let own = &mut schema.0[index];
            own.ty =
                common(&own.name, &reference.at, [(own.ty, owners[index]), (column.ty, &reference.value)])
                    .map_err(|error| {
                        error.fix("or give one another name in a `select`; in SQL, with UNION ALL BY NAME")
                    })?;
            own.unit = own.unit.take().filter(|unit| Some(unit) == column.unit.as_ref());
        }
    }
    let conversion = |input: &&Node| {
        let entry = |wanted: &Column| match input.schema.0.iter().position(|own| own.name == wanted.name) {
            Some(index) => Expr::column(index, &input.schema.0[index]).cast(wanted.ty),
            None => Expr::leaf(Kind::Null, wanted.ty),
        };
        Select::of(schema.0.iter().map(entry).collect())
    };
    let rate = inputs[1..].iter().map(|input| input.rate).fold(inputs[0].rate, Rate::plus);
    let max_groups = stream.keys.max_groups.as_ref().map(|most| most.value);
    let op = Op::Union(Union {
        leading: stream.derivation.as_ref().and_then(|own| own.leading),
        conversions: inputs.iter().map(conversion).collect(),
        max_groups,
    });
    Ok(Typed { op, schema, rate, clock: None })
}

/// The key columns of the result, and those of each input.
fn key(stream: &Stream, own: &plan::Match, inputs: &[&Node]) -> Result<(Schema, Vec<Vec<usize>>)> {
    let (mut schema, mut keys) = (Schema::default(), vec![Vec::new(); inputs.len()]);
    for plan::Name { value: name, at } in &own.key {
        let mut merged: Option<Column> = None;
        for ((input, reference), key) in inputs.iter().zip(&stream.inputs).zip(&mut keys) {
            let unknown = || input.schema.unknown(&reference.value, None, name, at, &[]);
            let index = input.schema.find(&reference.value, None, name, at)?.ok_or_else(unknown)?;
            if key.contains(&index) {
                return Err(
                    Diagnostic::error(at, format!("`{name}` is in the key twice")).fix("list it once")
                );
            }
            let column = &input.schema.0[index];
            let merged = merged.get_or_insert_with(|| Column { aliases: Vec::new(), ..column.clone() });
            merged.ty =
                common(name, at, [(merged.ty, &stream.inputs[0].value), (column.ty, &reference.value)])?;
            merged.aliases.push((reference.value.clone(), column.name.clone()));
            key.push(index);
        }
        schema.0.extend(merged);
    }
    Ok((schema, keys))
}

pub(super) fn matching(
    stream: &Stream,
    own: &plan::Match,
    inputs: &[&Node],
    globals: &Globals,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Typed> {
    let (keyed, keys) = key(stream, own, inputs)?;
    let mut columns: Vec<(usize, usize)> = keys[0].iter().map(|&index| (0, index)).collect();
    let mut rests = Vec::new();
    for (port, (input, key)) in inputs.iter().zip(&keys).enumerate() {
        let rest = (0..input.schema.0.len()).filter(|index| !key.contains(index));
        columns.extend(rest.clone().map(|index| (port, index)));
        rests.push(Schema(rest.map(|index| input.schema.0[index].clone()).collect()));
    }
    let schema = super::join::side_by_side(keyed, &rests, &stream.inputs)?.reclassified(Class::Event);
    let rate = inputs.iter().map(|input| input.rate).fold(inputs[0].rate, Rate::min);
    let mut binder =
        Binder::new(Input { name: &stream.name.value, schema: &schema, rate, is_regular: false }, globals);
    let on = own.on.as_ref().map(|sql| binder.condition(sql)).transpose()?;
    warnings.append(&mut binder.warnings);
    let window = |(port, key): (usize, Vec<usize>)| Window {
        key,
        within: own.within[port],
        max_per_key: own.max_per_key[port].as_ref().map(|most| most.value),
    };
    let windows = keys.into_iter().enumerate().map(window).collect();
    let max_groups = stream.keys.max_groups.as_ref().map(|most| most.value);
    let op = Op::Match(Match { windows, columns, max_groups, bands: own.bands.clone(), on });
    Ok(Typed { op, schema, rate, clock: None })
}
