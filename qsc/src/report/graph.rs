//! The graph that runs: each operator with what it reads, carries and leaves out, and whom it serves.

use serde_json::{Value, json};

use super::table::titled;
use crate::analysis::Analysis;
use crate::ir::{Node, NodeId};
use crate::operators::spectrum::Spectrum;
use crate::plan::Class;

/// The most names in one cell of the table.
const NAMED: usize = 8;

struct Vertex<'a> {
    node: &'a Node,
    inputs: Vec<&'a str>,
    carried: Vec<&'a str>,
    pruned: Vec<&'a str>,
    /// The equal streams that it runs for.
    shared: Vec<&'a str>,
}

fn vertices(analysis: &Analysis) -> Vec<Vertex<'_>> {
    let (nodes, circuit) = (&analysis.query.nodes, &analysis.circuit);
    let mut is_carried: Vec<Vec<bool>> = nodes.iter().map(|node| vec![false; node.schema.0.len()]).collect();
    // The steps that others read, and the one at which a source's cells are parsed.
    for step in circuit.steps.iter().filter(|step| step.is_result() || matches!(step.part, "scan" | "raw")) {
        circuit.rows[step.row].needed().for_each(|column| is_carried[step.node][column] = true);
    }
    let names = |ids: &[NodeId]| ids.iter().map(|&id| nodes[id].name.as_str()).collect();
    let vertices = analysis.query.used().map(|(id, node)| {
        let columns = |wanted: bool| {
            let all = node.schema.0.iter().zip(&is_carried[id]);
            all.filter(|(_, is_carried)| **is_carried == wanted)
                .map(|(column, _)| column.name.as_str())
                .collect()
        };
        let (inputs, shared) = (names(&node.inputs), names(&analysis.sharing.twins[id]));
        Vertex { node, inputs, carried: columns(true), pruned: columns(false), shared }
    });
    vertices.collect()
}

pub(super) fn json(analysis: &Analysis) -> Vec<Value> {
    let describe = |Vertex { node, inputs, carried, pruned, shared }| {
        let mut vertex = json!({
            "name": node.name,
            "section": node.section(),
            "operator": node.facts.name,
            "inputs": inputs,
            "columns": carried,
            "pruned": pruned,
            "shared": shared,
        });
        let keys = node.schema.0.iter().zip(&node.facts.keys).filter(|(_, is_key)| **is_key);
        let keys = Vec::from_iter(keys.map(|(column, _)| &column.name));
        if !keys.is_empty() && node.as_sink().is_none() {
            vertex["keys"] = json!(keys);
        }
        if node.facts.name == "spectrum" && node.schema.has(Class::Event) {
            vertex["bins"] = if node.op.get::<Spectrum>().is_some() { "Hz" } else { "orders" }.into();
        }
        vertex
    };
    vertices(analysis).into_iter().map(describe).collect()
}

fn listed(names: &[&str]) -> String {
    match names.split_at_checked(NAMED) {
        Some((named, rest @ [_, _, ..])) => format!("{} and {} more", named.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// `None` if it is not `asked` for, and the plan itself says as much.
pub(super) fn text(analysis: &Analysis, is_asked: bool) -> Option<String> {
    let vertices = vertices(analysis);
    let differs = vertices.iter().any(|vertex| !vertex.pruned.is_empty() || !vertex.shared.is_empty());
    let row = |Vertex { node, inputs, carried, pruned, shared }: &Vertex| {
        let remarks = [("pruned", pruned), ("also runs for", shared)].into_iter();
        let remarks = remarks.filter(|(_, names)| !names.is_empty());
        let remarks: Vec<String> = remarks.map(|(what, names)| format!("{what} {}", listed(names))).collect();
        let carried = if carried.is_empty() { "only time".into() } else { listed(carried) };
        vec![node.name.clone(), node.facts.name.into(), listed(inputs), carried, remarks.join("; ")]
    };
    let heading = ["operator", "kind", "reads", "carries", ""];
    (is_asked || differs || analysis.has_sql).then(|| titled(heading, vertices.iter().map(row)))
}
