//! Binds each plant to its source and its sink.

use crate::diagnostic::{Result, error};
use crate::expr::{BinaryOp, Binder, Column, Expr, Input, Kind, Stateful, meeting};
use crate::hash;
use crate::ir::{NodeId, Plan, Plant, Query, SourceColumn, VERDICTS};
use crate::plan::{Class, Name, PlantTable, Scaling, Type};

fn find(query: &Query, section: &str, Name { value: name, at }: &Name) -> Result<NodeId> {
    let nodes = || query.nodes.iter().enumerate().filter(|(_, node)| node.section() == section);
    let names = || nodes().map(|(_, node)| &node.name[..]).filter(|name| !name.starts_with(VERDICTS));
    nodes().find(|(_, node)| node.name == *name).map(|(id, _)| id).ok_or_else(|| {
        error!(at, "there is no {section} `{name}`")
            .note("a plant has the name of the source that it computes, and reads a sink")
            .suggest(name, &format!("the {section}s"), names())
    })
}

/// What the sensor gives, for a `value` in the unit of its column.
fn raw(value: Expr, column: &SourceColumn) -> Expr {
    let Scaling { scale, offset } = column.scaling;
    if column.scaling == Scaling::NONE {
        return value.cast(column.ty);
    }
    let shifted = Expr::binary(BinaryOp::Subtract, [value.cast(Type::F64), Expr::double(offset)], Type::F64);
    Expr::call("div", 10, vec![shifted, Expr::double(scale)], Type::F64).cast(column.ty)
}

fn bind(table: &PlantTable, plan: &Plan, query: &mut Query) -> Result<Plant> {
    let (source, sink) = (find(query, "source", &table.source)?, find(query, "sink", &table.sink)?);
    let (node, given) = (&query.nodes[source], query.nodes[sink].schema.clone().reclassified(Class::Step));
    let input = Input { name: &table.sink.value, schema: &given, rate: node.rate, is_regular: false };
    let mut binder = Binder::new(input, &plan.globals);
    binder.plant = Some(hash::of([&node.name]));
    let (mut entries, schema) = binder.entries(&table.entries, Class::Step)?;
    let mut columns = Vec::new();
    for wanted in &node.as_source().expect("it is a source").columns {
        let name = &wanted.name.value;
        let Some((entry, Column { ty, class, .. })) =
            schema.0.iter().enumerate().find(|(_, column)| column.name == *name)
        else {
            let names = schema
                .0
                .iter()
                .map(|column| &column.name[..])
                .filter(|name| node.schema.0.iter().all(|other| other.name != *name));
            let others = Vec::from_iter(names);
            let error =
                error!(&table.source.at, "this plant does not compute the column `{name}` of its source");
            let note = format!("it computes {}, which the source lacks", crate::diagnostic::list(&others));
            let error = if others.is_empty() { error } else { error.note(note) };
            return Err(error
                .fix(format!("add columns.{} = \"0\", or a formula for it", crate::plan::table::key(name))));
        };
        let is_null = entries[entry].kind == Kind::Null;
        if !is_null && meeting(*ty, wanted.ty).is_none_or(|both| !both.is_number() && both != wanted.ty) {
            let at = table
                .entries
                .iter()
                .find(|entry| entry.name.value == *name)
                .map_or(&table.source.at, |entry| &entry.sql.at);
            return Err(error!(at, "this is {ty}, but the column `{name}` of the source is {}", wanted.ty)
                .fix("change the expression, or the type of the column"));
        }
        columns.push(entries.len());
        let value = Expr { kind: Kind::Entry(entry), ty: *ty, class: Some(*class) };
        entries.push(if is_null { Expr::null(wanted.ty) } else { raw(value, wanted) });
    }
    let counts = |part: &Expr| {
        let call = part.as_stateful();
        call.is_some_and(|call| {
            call.is_edge()
                || matches!(call, Stateful::Previous | Stateful::Derivative | Stateful::Recurrence { .. })
        })
    };
    let is_sampled = entries.iter().flat_map(Expr::walk).any(counts);
    let warnings = binder.warnings;
    query.warnings.extend(warnings);
    Ok(Plant { source, sink, entries, columns, is_sampled })
}

/// Leaves out those whose source the executable does not have.
pub fn add(plan: &Plan, query: &mut Query) -> Result<()> {
    for table in &plan.plants {
        let plant = bind(table, plan, query)?;
        if query.nodes[plant.source].is_used {
            query.plants.push(plant);
        }
    }
    Ok(())
}
