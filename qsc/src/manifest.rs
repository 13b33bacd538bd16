//! `NAME.manifest.json`: which executable this is, and what it promises under which assumptions.
//!
//! It holds no path and no time, so that it is as reproducible as the executable.

use serde_json::{Value, json};

use crate::Compilation;
use crate::admit::peak_load;
use crate::emit::{RUNTIME_HASH, package_name};
use crate::sha256;

/// The version of this file's format.
const FORMAT: u64 = 1;

/// The keys of `check --json` that are about the check, and not about the executable.
const LEFT_OUT: [&str; 7] = ["format", "plan", "admitted", "reasons", "violations", "offers", "published"];
const ASSUMPTIONS: [&str; 6] = ["conditional", "costs", "adapted", "wait", "wakeup_latency_s", "warnings"];

/// `rustc` is that compiler's version, and `executable` the bytes that it built for `target`.
pub fn manifest(
    compilation: &Compilation,
    target: &str,
    rustc: &str,
    is_incremental: bool,
    executable: &[u8],
) -> String {
    let analysis = &compilation.analysis;
    let mut assumptions =
        json!({ "processor": analysis.costs.processor, "peak_load": peak_load(&analysis.schedule) });
    let mut bounds = json!({});
    for (key, value) in compilation.json_value().as_object().into_iter().flatten() {
        if ASSUMPTIONS.contains(&key.as_str()) {
            assumptions[key] = value.clone();
        } else if !LEFT_OUT.contains(&key.as_str()) {
            bounds[key] = value.clone();
        }
    }
    let is_timed = !analysis.options.replay_only;
    let manifest: Value = json!({
        "format": FORMAT,
        "plan": compilation.name(),
        "executable": package_name(compilation.name()),
        "sha256": sha256::of(executable),
        "target": target,
        "qsc": env!("CARGO_PKG_VERSION"),
        "runtime": RUNTIME_HASH,
        "rustc": rustc,
        "incremental": is_incremental,
        "left_out": analysis.plan.target.left_out.names(),
        "replay_only": !is_timed,
        "assumptions": is_timed.then_some(assumptions),
        "bounds": is_timed.then_some(bounds),
    });
    format!("{manifest:#}\n")
}
