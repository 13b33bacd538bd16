//! The pages of plans: admitted, rejected, measured and large.

use std::process::Command;
use std::{env, fs};

use serde_json::json;

use super::browser::Browser;
use super::{SINK, SOURCE, STREAM, Setting};
use crate::checkout::{Result, Words, ensure, output};

/// Ten chains of ten operators.
fn large_plan() -> String {
    let chain = |chain: u32| {
        let stage = |stage: u32| match stage {
            0 => format!(
                "[source.s{chain}_0]\nkind = 'simulate'\nrate = '1 kHz'\nclass = 'event'\ncolumns.x = {{ type = 'f64', signal = 'sin(t)' }}\n"
            ),
            9 => format!(
                "[sink.out{chain}]\nfrom = 's{chain}_8'\nkind = 'discard'\nqos.max_delay = '{} ms'\n",
                20 + 30 * chain
            ),
            _ => format!("[stream.s{chain}_{stage}]\nfrom = 's{chain}_{}'\nselect.x = 'x + 1'\n", stage - 1),
        };
        (0..10).map(stage).collect::<String>()
    };
    (0..10).map(chain).collect()
}

/// Writes `NAME.toml`, and opens its page, which has to draw as many operators.
fn open(
    setting: &Setting,
    browser: &mut Browser,
    [name, plan]: [&str; 2],
    flags: &str,
    code: i32,
    operators: usize,
) -> Result<()> {
    let (path, page) = (format!("{name}.toml"), format!("{name}.report.html"));
    fs::write(&path, plan)?;
    setting.qsc(&format!("report {path} {flags}"), code, &format!("{page}\n"))?;
    let url = format!("file://{}", env::current_dir()?.join(page).display());
    browser.open(&url)?;
    browser.expect(&format!(
        "all('#graph .node').filter((node) => node.getBBox().width > 40).length == {operators}"
    ))?;
    browser.expect("all('.lane .slices').some((path) => path.getTotalLength() > 0)")?;
    browser.expect(
        "['#delays', '#memory'].every((id) => all(`${id} .stack i`).some((part) => part.offsetWidth > 20))",
    )?;
    browser.expect(&format!("texts('#plan')[0] == {}", json!(plan)))?;
    browser.inspect(name, "file://")?;
    if ["measured", "rejected", "mould", "sequence"].contains(&name) {
        browser.expect_whole_on_a_phone(name)?;
        browser.expect_whole_on_paper(name)?;
    }
    Ok(())
}

/// Needs `run.json`.
pub fn shows_plans(setting: &Setting, browser: &mut Browser) -> Result<()> {
    let plan = fs::read_to_string(setting.root.join("xtask/system/pages.toml"))?;
    open(setting, browser, ["measured", &plan], "--report run.json", 0, 3)?;
    for name in [SOURCE, STREAM, SINK] {
        browser.expect_text("#graph title", name)?;
    }
    browser.expect_text("#delays h3", SINK)?;
    browser.expect(
        "all('#delays .measured').length == 1 && all('#steps .meter').length == 5 && !all('.notice').length",
    )?;

    open(setting, browser, ["rescheduled", &plan.replace("200 ms", "900 ms")], "--report run.json", 0, 3)?;
    browser.expect_text(".notice", "another schedule")?;
    browser.expect("parseFloat(texts('#delays .total')[0]) <= 200")?;

    output(Command::new(&setting.executable).words("--replay --duration 1s --report replay.json"))?;
    open(setting, browser, ["replayed", &plan], "--report replay.json", 0, 3)?;
    browser
        .expect("texts('#run')[0].includes('of 1,000 tuples read') && !all('.measured, .meter').length")?;

    open(setting, browser, ["rejected", &plan.replace("200 ms", "1 us")], "", 1, 3)?;
    browser.expect_text("header .badge", "Rejected")?;
    browser.expect_text("#messages", "admitted with")?;

    let mould = fs::read_to_string(setting.root.join("plans/casting-mould.toml"))?;
    open(setting, browser, ["mould", &mould], "", 0, 9)?;
    let dissertation = fs::read_to_string(setting.root.join("plans/dissertation.toml"))?;
    open(setting, browser, ["dissertation", &dissertation], "", 0, 9)?;
    let sequence = fs::read_to_string(setting.root.join("plans/fatigue-test.toml"))?;
    open(setting, browser, ["sequence", &sequence], "", 0, 8)?;
    // The abort has a node of its own, which stands for any state.
    browser.expect("all('.machine .state').filter((state) => state.getBBox().width > 30).length == 7")?;
    browser.expect("all('.machine .edge').filter((edge) => edge.getTotalLength() > 20).length == 6")?;
    browser.expect_text(".machine .label title", "force > 1.2 * peak")?;
    open(setting, browser, ["large", &large_plan()], "", 0, 100)?;

    setting.qsc("report large.toml --report run.json --out no.html", 2, "from another query")?;
    setting.qsc("report large.toml --report large.toml --out no.html", 2, "not a run report")?;
    setting.qsc("report run.json --out no.html", 2, "error")?;
    setting.qsc("report measured.toml --out ./measured.toml", 2, "is an input")?;
    setting.qsc("report measured.toml --out -", 0, "<!doctype html>")?;
    ensure(
        !fs::exists("no.html")? && fs::read_to_string("measured.toml")? == plan,
        "a refusal has written a file",
    )
}
