//! The flash, memory and stack that admission estimates for a Cortex-M4F, beside those of what is built.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::cortex::{Cortex, TARGET};
use super::{QUICK, System, all_hold};
use crate::checkout::{Result, Words, ensure, list, output};

/// An estimate is of little use if it is more than so many times the real size.
const LOOSEST: u64 = 3;

const GREEDY: &str = r#"
functions = "greedy.rs"
target = { platform = "cortex-m4f", clock = "25 MHz", memory = "MEMORY" }
source.a = { kind = "port", rate = "10 Hz", class = "event", columns.x = "i32" }
stream.b = { from = "a", select.y = "greedy(x)" }
sink.out = { from = "b", kind = "port" }
"#;

/// It takes 20,000 bytes of stack.
const FUNCTION: &str = "pub fn greedy(x: i32) -> i32 { core::hint::black_box(&mut [x; 5000])[7] }";

fn bytes(value: &Value) -> Result<u64> {
    Ok(value.as_u64().ok_or("a size is missing")?)
}

/// Builds `plan` with the `qsc` of a verb. Fails if a size exceeds its estimate. Returns what was built, and its sizes.
pub(super) fn within_estimates(qsc: impl Fn(&str) -> Result<Command>) -> Result<(PathBuf, Value)> {
    let estimated: Value = serde_json::from_str(&output(qsc("check")?.arg("--json"))?)?;
    let built = PathBuf::from(output(&mut qsc("build")?)?.trim_end());
    let real: Value = serde_json::from_slice(&std::fs::read(built.with_file_name("sizes.json"))?)?;
    let statics = bytes(&estimated["memory_bytes"])? - bytes(&estimated["memory"]["stacks_bytes"])?;
    let mut sizes = vec![("/statics_bytes".to_owned(), Value::from(statics))];
    let tasks = (0..list(&estimated["tasks"]).count()).map(|task| format!("/tasks/{task}/stack_bytes"));
    let others =
        ["/flash_bytes", "/memory_bytes", "/stack/nested_bytes", "/stack/start_bytes"].map(String::from);
    sizes.extend(
        tasks.chain(others).map(|key| (key.clone(), estimated.pointer(&key).cloned().unwrap_or_default())),
    );
    for (key, estimate) in sizes {
        let (real, estimate) = (bytes(real.pointer(&key).unwrap_or(&Value::Null))?, bytes(&estimate)?);
        let is_total = ["/flash_bytes", "/memory_bytes"].contains(&key.as_str());
        let holds = real > 0 && real <= estimate && (!is_total || estimate <= LOOSEST * real);
        ensure(holds, format!("{key} is {real}, but was estimated as {estimate}"))?;
    }
    Ok((built, real))
}

struct Bench<'a> {
    system: &'a System<'a>,
    tools: Cortex,
}

impl Bench<'_> {
    /// With the profile that a user gets.
    fn qsc(&self, verb: &str, plan: &Path) -> Result<Command> {
        let mut qsc = self.system.command(self.system.qsc);
        QUICK.iter().for_each(|(name, _)| _ = qsc.env_remove(name));
        self.tools.lend(&mut qsc)?.arg(verb).arg(plan);
        if verb == "build" {
            qsc.words("--library --target").arg(TARGET);
        }
        Ok(qsc)
    }

    fn bounds_a_library(&self) -> Result<()> {
        let plan = self.system.checkout.root.join("xtask/system/footprint.toml");
        within_estimates(|verb| self.qsc(verb, &plan)).map(drop)
    }

    /// Only the build can know that, and its header has to say so.
    fn finds_the_stack_of_a_function(&self) -> Result<()> {
        self.system.folder.write("greedy.rs", FUNCTION)?;
        let plan = |memory: &str| self.system.folder.write("greedy.toml", GREEDY.replace("MEMORY", memory));
        let refused = self.qsc("build", &plan("16 KiB")?)?.output()?;
        let said = String::from_utf8_lossy(&refused.stderr);
        ensure(refused.status.code() == Some(1) && said.contains("what was built needs"), said.clone())?;
        let advice = said.split_once("it fits with memory = \"").and_then(|(_, rest)| rest.split_once('"'));
        let archive = output(&mut self.qsc("build", &plan(advice.ok_or("no advice")?.0)?)?)?;
        let header = std::fs::read_to_string(Path::new(archive.trim_end()).with_file_name("greedy.h"))?;
        let stack = header
            .lines()
            .find_map(|line| line.strip_prefix("#define GREEDY_OUT_STACK_BYTES ")?.parse().ok());
        ensure(stack.is_some_and(|bytes: u32| (20_000..21_000).contains(&bytes)), header)
    }
}

pub fn is_within_its_estimates(system: &System) -> Result<()> {
    let bench = Bench { system, tools: Cortex::fetch(&system.tools)? };
    all_hold([("a library", bench.bounds_a_library()), ("a function", bench.finds_the_stack_of_a_function())])
}
