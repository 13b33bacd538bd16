//! What several passes need to know about a DAG.

/// For each node, the first node of its connected component. `inputs` has each node's inputs,
/// which come before it.
pub fn components<'a>(inputs: impl Iterator<Item = &'a [usize]>) -> Vec<usize> {
    let mut parents: Vec<usize> = Vec::new();
    let root = |parents: &[usize], mut node: usize| {
        while parents[node] != node {
            node = parents[node];
        }
        node
    };
    for (node, inputs) in inputs.enumerate() {
        parents.push(node);
        for &input in inputs {
            let (a, b) = (root(&parents, node), root(&parents, input));
            parents[a.max(b)] = a.min(b);
        }
    }
    (0..parents.len()).map(|node| root(&parents, node)).collect()
}
