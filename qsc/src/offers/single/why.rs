//! Why f32 would do, in words.

use crate::diagnostic::list;
use crate::expr::{Expr, Kind, Stateful};
use crate::ir::{Node, SourceColumn};
use crate::plan::Type;
use crate::units::significant;

pub fn of_column(column: &SourceColumn) -> String {
    let name = &column.name.value;
    match column.ty {
        Type::F64 => format!(
            "`{name}` is declared as an f64; the 7 digits of an f32 hold the reading of any converter of up to 24 bits, \
             but no time, total or position"
        ),
        Type::F32 => format!("`{name}` is an f32, and only its `scale` and `offset` are applied in f64"),
        _ => format!(
            "`{name}` is an i16, whose every value an f32 holds, and only its `scale` or `offset` makes it an f64"
        ),
    }
}

/// For the nodes of a stream, each before and after the change.
pub fn of_stream(nodes: &[(&Node, &Node)]) -> Vec<String> {
    let parts = || nodes.iter().flat_map(|(_, node)| node.op.exprs()).flat_map(Expr::walk);
    let (before, after) = nodes[nodes.len() - 1];
    let columns = before.schema.0.iter().zip(&after.schema.0);
    let narrowed: Vec<&str> =
        columns.filter(|(old, new)| old.ty != new.ty).map(|(_, new)| &new.name[..]).collect();
    let mut notes = vec![match narrowed[..] {
        [] => "it has only i16, f32 and constants to compute with there, and a literal or a function widens them to f64".into(),
        _ => format!(
            "for {} it has only i16, f32 and constants to compute with, and a literal or a function widens them to f64",
            list(&narrowed)
        ),
    }];
    let mut staying = Vec::new();
    for part in parts() {
        let note = match (&part.kind, part.as_stateful()) {
            (_, Some(stateful @ Stateful::Filter(filter))) if filter.is_single => format!(
                "the poles of `{}` are far enough from the unit circle: it errs by at most {} % of its input's peak",
                stateful.name(),
                significant(100.0 * filter.rounding(), 1)
            ),
            (_, Some(stateful)) if part.ty == Type::F64 && !matches!(stateful, Stateful::Recall(_)) => {
                staying.extend((!staying.contains(&stateful.name())).then(|| stateful.name()));
                continue;
            }
            (Kind::Reading(_, "mean"), _) if part.ty == Type::F32 => {
                "its means carry what each addition rounds off, so a long window loses no digits".into()
            }
            _ => continue,
        };
        notes.extend((!notes.contains(&note)).then_some(note));
    }
    notes.extend((!staying.is_empty()).then(|| format!("f64 is kept for {}", list(&staying))));
    notes
}
