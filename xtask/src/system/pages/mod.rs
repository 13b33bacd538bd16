//! `qsc monitor`, `qsc report` and `qsc plot` in Chromium, and the metrics under `promtool`.
//!
//! It runs in a network namespace of its own, where no other executable is found and no host is reached.

mod browser;
mod client;
mod instrument;
mod monitor;
mod plot;
mod report;
mod stand_in;

use std::env;
use std::path::PathBuf;
use std::process::Command;

use clap::Args;

use super::{System, promtool};
use crate::checkout::{Result, Words, ensure, output};
use browser::Browser;

/// The names of `system/pages.toml`, as the pages show them.
const SOURCE: &str = "<img src=x onerror=alert(1)>";
const COLUMN: &str = "</script><script>alert(2)</script>";
const STREAM: &str = "{{this}} <!--";
const SINK: &str = r#""><u>'\\n&amp;"#;

/// What is handed into the namespace.
#[derive(Args)]
pub struct Setting {
    qsc: PathBuf,
    executable: PathBuf,
    /// The same with `on_breach = "stop"`.
    strict: PathBuf,
    instrument: PathBuf,
    promtool: PathBuf,
    /// Of the checkout.
    root: PathBuf,
}

impl Setting {
    /// Returns the stdout and then the stderr of a `qsc` that has to exit with `code` and to say `words`.
    fn qsc(&self, arguments: &str, code: i32, words: &str) -> Result<String> {
        let output = Command::new(&self.qsc).words(arguments).output()?;
        let text = String::from_utf8([output.stdout, output.stderr].concat())?;
        let holds = output.status.code() == Some(code) && text.contains(words);
        ensure(holds, format!("qsc {arguments} did not exit {code} with `{words}`:\n{text}"))?;
        Ok(text)
    }
}

pub(super) fn are_drawn(system: &System) -> Result<()> {
    let promtool = promtool::fetch(system)?;
    let executable = system.build_committed("xtask/system/pages.toml")?;
    let instrument = system.build_committed("xtask/system/instrument.toml")?;
    // With most of a second to spare, only the test causes a breach.
    let strict = system.checkout.root.read("xtask/system/pages.toml")?.replace("200 ms", "2 s");
    let strict = system.folder.write(
        "strict.toml",
        format!("schedule.on_breach = 'stop'\ntarget.wakeup_latency = '800 ms'\n{strict}"),
    )?;
    let executables = [executable, system.build(&strict)?, instrument];
    let mut inside = system.command("unshare");
    inside.args(["--map-root-user", "--net"]).arg(env::current_exe()?).arg("test-pages");
    inside.arg(system.qsc).args(executables).arg(promtool).arg(&*system.checkout.root);
    output(&mut inside).map(drop)
}

/// The part within the namespace.
pub fn test(setting: &Setting) -> Result<()> {
    output(Command::new("ip").words("link set lo up"))?;
    let mut browser = Browser::start(&env::current_dir()?)?;
    monitor::watches_a_run(setting, &mut browser)?;
    instrument::serves_an_operator(setting, &mut browser)?;
    instrument::a_stop_has_its_reason(setting, &mut browser)?;
    stand_in::troubles_are_shown(setting, &mut browser)?;
    plot::draws_files(setting, &mut browser)?;
    report::shows_plans(setting, &mut browser)
}
