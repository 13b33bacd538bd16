//! What an operator lacks to give every result and to bound its state, and the declaration that mends it.

use super::Terms;
use crate::diagnostic::{Diagnostic, list};
use crate::query::{Job, Keying, Match, Node, Op, PerKey, Query};

fn names<'a>(node: &'a Node, columns: &[usize]) -> Vec<&'a str> {
    columns.iter().map(|&column| node.schema.0[column].name.as_str()).collect()
}

fn error(node: &Node, problem: &str) -> Diagnostic {
    Diagnostic::error(&node.operator_at, format!("`{}` {problem}", node.name))
}

fn without_max_groups(node: &Node, keys: &str) -> Diagnostic {
    error(node, "has no `max_groups`, so its state has no bound")
        .note(format!("its size follows from the distribution: how many {keys}"))
        .fix("declare that, such as max_groups = 1000")
}

/// How a punctuation could close a column of `key`, which are columns of `node`'s inputs.
fn punctuate(query: &Query, node: &Node, key: &[&str], error: Diagnostic) -> Diagnostic {
    let upstream: std::collections::BTreeSet<_> =
        node.inputs.iter().flat_map(|&input| query.upstream(input)).collect();
    let sources = upstream.iter().map(|&id| &query.nodes[id]).filter(|node| node.as_source().is_some());
    let (declaring, silent): (Vec<&Node>, Vec<&Node>) = sources.partition(|source| !source.scheme.is_empty());
    let offer = |source: &&Node| {
        let templates = source.scheme.iter().map(|own| own.template.spelled(&source.schema));
        format!("`{}` offers {}", source.name, templates.collect::<Vec<_>>().join(" and "))
    };
    let error = match declaring.iter().map(offer).collect::<Vec<_>>().join("; ") {
        offers if offers.is_empty() => error,
        offers => error
            .note(format!("{offers}, but no template over its key reaches it through every input"))
            .note("a template passes where its columns are copied with their types, and passes no window"),
    };
    let Some(column) = key.first() else { return error };
    let sources: Vec<&str> =
        (if silent.is_empty() { declaring } else { silent }).iter().map(|source| &source.name[..]).collect();
    let column = if column.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        (*column).into()
    } else {
        format!("{column:?}")
    };
    error.fix(format!(
        "or say in {} which row is the last of its key: punctuation = [{{ template = {{ {column} = \"point\" }}, when = \"…\" }}]",
        list(&sources)
    ))
}

fn of_keying(node: &Node, keying: &Keying, key: &[&str], when: &str) -> Option<Diagnostic> {
    keying
        .max_groups
        .is_none()
        .then(|| without_max_groups(node, &format!("values of {} there are {when}", list(key))))
}

fn of_match(query: &Query, node: &Node, own: &Match, is_closed: bool) -> Vec<Diagnostic> {
    let lacking = |lacks: fn(&crate::query::Window) -> bool| -> Vec<&str> {
        let ports = (0..own.windows.len()).filter(|&port| lacks(&own.windows[port]));
        ports.map(|port| &query.nodes[node.inputs[port]].name[..]).collect()
    };
    let (endless, mut objections) = (lacking(|window| window.within.is_none()), Vec::new());
    if !endless.is_empty() && !is_closed {
        let error = error(node, &format!("would keep every tuple of {} for ever", list(&endless)))
            .note("a partner could come at any later time")
            .fix("bound the time between partners with `within`, such as within = \"10 min\"; in SQL, with b.time BETWEEN a.time AND a.time + INTERVAL '10' MINUTE");
        let key = names(&query.nodes[node.inputs[0]], &own.windows[0].key);
        objections.push(punctuate(query, node, &key, error));
    }
    // Without a key, the density says how many tuples there are.
    if let crowded @ [_, ..] = &lacking(|window| window.max_per_key.is_none() && !window.key.is_empty())[..] {
        objections.push(
            error(
                node,
                &format!(
                    "has no `max_per_key` for {}, so the rows of one tuple have no bound",
                    list(crowded)
                ),
            )
            .note("its output follows from the distribution: how many tuples of one key a window holds")
            .fix("declare that, such as max_per_key = 1"),
        );
    }
    objections
}

pub(super) fn objections(query: &Query, node: &Node, terms: &Terms) -> Vec<Diagnostic> {
    let key = |keying: &Keying| names(&query.nodes[node.inputs[0]], &keying.columns);
    let is_closed = terms.frees_by().is_some();
    let unmerged = |max_groups: Option<u64>| {
        let keys = "keys are open at once, from their first tuple until every input has closed them";
        (max_groups.is_none() && !terms.chosen.is_empty()).then(|| without_max_groups(node, keys))
    };
    match &node.op {
        Op::Groups(own) => {
            let scope = if own.holding.is_some() { "at once" } else { "in one window" };
            Vec::from_iter(of_keying(node, &own.keying, &key(&own.keying), scope))
        }
        Op::PerKey(PerKey { keying, job }) => {
            let blocks = matches!(job, Job::Totals(_)) && !is_closed && keying.idle.is_none();
            let blocking = blocks.then(|| {
                let error = error(
                    node,
                    "would block: nothing says when a group is complete, so it would never give a row",
                )
                .fix("give it a `window`; in SQL, add TUMBLE(time, INTERVAL '1' SECOND) to GROUP BY")
                .fix("or end a group that falls silent, such as with idle = \"5 min\"");
                punctuate(query, node, &key(keying), error)
            });
            blocking.into_iter().chain(of_keying(node, keying, &key(keying), "at once")).collect()
        }
        Op::Match(own) => {
            of_match(query, node, own, is_closed).into_iter().chain(unmerged(own.max_groups)).collect()
        }
        Op::Union(own) => Vec::from_iter(unmerged(own.max_groups)),
        _ => Vec::new(),
    }
}
