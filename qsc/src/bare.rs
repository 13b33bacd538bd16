//! Decides whether a plan becomes a library, and refuses what a library cannot have.

use crate::connectors::uart;
use crate::diagnostic::{Diagnostic, Place, Result, error};
use crate::ir::{Connector, InLibrary, Node, Plan, Query};
use crate::plan::Platform;

/// `plan` with the platform that it is built for. Whatever that is, an executable that only replays runs on Linux.
pub fn settle(mut plan: Plan, is_asked_for: bool, replay_only: bool) -> Result<Plan> {
    let sinks = plan.sinks.iter().map(|sink| &*sink.connector as &dyn Connector);
    let mut connectors = plan.sources.iter().map(|source| &*source.connector).chain(sinks);
    let has_port = connectors.any(|connector| connector.in_library() == Some(InLibrary::Port));
    if let Some(at) = plan.schedule.replay_only.as_ref().filter(|_| is_asked_for) {
        return Err(needs_linux(at, "a replay").fix("remove `replay_only`"));
    }
    let target = &mut plan.target;
    if !(target.is_bare() || has_port || is_asked_for) {
        let tick = target.tick.as_ref().map(|tick| error!(&tick.at, "only a library has a `tick`"));
        let interrupts =
            target.interrupts.as_ref().map(|all| error!(&all.at, "only a library has `interrupts`"));
        let unused = tick.or(interrupts).filter(|_| !replay_only);
        return unused.map_or(Ok(plan), |error| Err(error.fix("remove it")));
    }
    if replay_only {
        (target.platform, target.memory, target.tick) = (Platform::Linux, None, None);
        (target.is_firmware, target.interrupts) = (false, None);
        return Ok(plan);
    }
    if let Some(key) = &target.linux_key {
        return Err(needs_linux(&key.at, &format!("`{}`", key.value)).fix("remove it"));
    }
    if let Some(at) = &plan.schedule.average_at {
        return Err(error!(at, "a library is admitted for the maximum rate only").fix("remove `data_rate`"));
    }
    if !target.is_bare() {
        target.platform = Platform::Library;
    }
    if let Some(chip) = target.chip().cloned() {
        // The UARTs of a plan that has been here before are ports.
        target.is_firmware |= !is_asked_for && !has_port;
        if target.is_firmware && chip.clock.value.hertz() > 1e9 {
            return Err(
                error!(&chip.clock.at, "firmware counts at most 1 GHz").fix("write one such as \"168 MHz\"")
            );
        }
        uart::attach(&mut plan.sinks, Some(&chip).filter(|_| target.is_firmware))?;
    }
    // Nothing is recorded, so a column that no sink needs has no use.
    plan.sources.iter_mut().for_each(|source| source.prune = Some(true));
    Ok(plan)
}

fn needs_linux(at: &Place, what: &str) -> Diagnostic {
    error!(at, "{what} needs Linux, but this plan is built as a library").note(
        "a library has no files, sockets, threads or allocator; its program gives it tuples through ports",
    )
}

fn check_node(node: &Node) -> Result<()> {
    let (source, sink) = (node.as_source(), node.as_sink());
    if let Some(kind) = source.map(|source| &source.kind).or(sink.map(|sink| &sink.kind))
        && node.connector().is_none_or(|connector| connector.in_library().is_none())
    {
        let fix = match source {
            Some(_) => "make it a source of the kind `port`, to which the program pushes the tuples",
            None => "make it a sink of the kind `port`, from which the program takes the rows",
        };
        return Err(needs_linux(&kind.at, &format!("the kind `{}`", kind.value)).fix(fix));
    }
    if let Some(history) = source.and_then(|source| source.retain.as_ref()) {
        return Err(needs_linux(&history.path.at, "a history").fix("remove `retain`"));
    }
    if let Some(source) =
        source.filter(|source| source.offset.is_some_and(|offset| offset.is_date || offset.span.0 < 0))
    {
        return Err(error!(
            &source.name.at,
            "the time of a library begins at 0, which this `offset` does not"
        )
        .fix("remove `offset`, or give one such as \"5 ms\""));
    }
    if let Some(persist) = &node.persist {
        return Err(needs_linux(&persist.at, "a total that outlasts a restart").fix("remove `persist`"));
    }
    if node.facts.name == "spectrum" {
        return Err(needs_linux(&node.operator_at, "a spectrum")
            .fix("take the `rms` of a `bandpass` over a window for each band that matters"));
    }
    Ok(())
}

/// Fails at the first line that needs Linux, if `query` is that of a library.
pub fn check(query: &Query) -> Result<()> {
    let nodes = query.used().filter(|(_, node)| query.is_bare && node.section() != "scan");
    nodes
        .filter_map(|(_, node)| check_node(node).err())
        .min_by_key(|error| error.at.start)
        .map_or(Ok(()), Err)
}
