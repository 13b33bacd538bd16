//! The state machines of a plan, which the browser lays out.

use serde_json::{Value, json};

use super::figures::name;
use crate::ir::Plan;
use crate::operators::machine::{Chart, Declared};
use crate::units::Span;

/// A transition from any state begins at a node of its own, after those of the states.
fn diagram(chart: &Chart) -> Value {
    let (mut edges, any) = (Vec::new(), vec![chart.states.len()]);
    for transition in &chart.transitions {
        let after = (transition.after > Span::ZERO).then(|| format!("after {}", transition.after));
        let when = transition.when.as_ref().map(|sql| Vec::from_iter(sql.text.split_whitespace()).join(" "));
        let label = name(&Vec::from_iter(after.into_iter().chain(when)).join(", "));
        edges.extend(
            transition.from.as_ref().unwrap_or(&any).iter().map(|from| json!([from, transition.to, label])),
        );
    }
    let states =
        chart.states.iter().zip(chart.reachable()).enumerate().map(|(number, (state, is_reached))| {
            let kind = if is_reached { if number == 0 { "initial" } else { "plain" } } else { "unreached" };
            json!({ "name": name(&state.value), "kind": kind })
        });
    let has_any = chart.transitions.iter().any(|transition| transition.from.is_none());
    let states = states.chain(has_any.then(|| json!({ "name": "any state", "kind": "any" })));
    json!({ "states": Vec::from_iter(states), "edges": edges })
}

pub fn view(plan: &Plan) -> Vec<Value> {
    let machines = plan
        .streams
        .iter()
        .filter_map(|stream| Some((&stream.name.value, stream.operator.get::<Declared>()?)));
    machines.map(|(stream, machine)| json!({ "name": name(stream), "diagram": diagram(&machine.chart).to_string() })).collect()
}
