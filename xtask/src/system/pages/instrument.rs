//! The live page as an operator uses it, on the executable of `system/instrument.toml`.

use std::fs;

use serde_json::json;

use super::Setting;
use super::browser::Browser;
use super::client::Monitor;
use super::monitor::start;
use crate::checkout::{Result, ensure};
use crate::system::process::Process;

const ALARM: &str = "<u>overload</u>";

/// The first chart of signals, the stretch of its x axis, and where its line comes within a quarter of the top.
const CHART: &str = "const figure = [...charts.signals.values()].find((it) => it.element == all('#signals figure')[0]);
    const { min: from, max: to } = figure.plot.scales.x;
    const peaks = () => {
        const { bbox, ctx } = figure.plot, copy = new OffscreenCanvas(ctx.canvas.width, ctx.canvas.height).getContext('2d');
        copy.drawImage(ctx.canvas, 0, 0);
        const { data, width } = copy.getImageData(bbox.left, bbox.top, bbox.width, bbox.height / 4);
        const isLine = (at) => data[4 * at + 3] > 100 && data[4 * at + 2] - data[4 * at] > 100;
        return [...Array(data.length / 4).keys()].filter(isLine).map((at) => from + ((at % width + 0.5) / width) * (to - from));
    };";

fn expect_chart(browser: &mut Browser, condition: &str) -> Result<()> {
    browser.expect(&format!("(() => {{ {CHART} return {condition}; }})()"))
}

fn expect_lamp(browser: &mut Browser, name: &str, word: &str, level: &str) -> Result<()> {
    browser.expect_text(&format!(".lamp.{level}"), &format!("{name} {word} "))
}

/// Draws what a search finds first.
fn draw(browser: &mut Browser, search: &str, first: &str) -> Result<()> {
    browser.type_into("#search", search)?;
    browser.expect(&format!("texts('.signals button')[0].startsWith({})", json!(first)))?;
    browser.click(".signals button")
}

fn health_is_told_in_words(setting: &Setting, browser: &mut Browser, pid: u32) -> Result<()> {
    browser.expect_text(".summary.good", "No alarm is on, and no requirement is violated")?;
    expect_lamp(browser, ALARM, "Off", "good")?;
    expect_lamp(browser, "press", "idle", "plain")?;
    expect_lamp(browser, "is_gentle", "Met", "good")?;

    setting.qsc(&format!("set {pid} level=10"), 0, "")?;
    browser.expect_text(".summary.bad", "1 alarm is on, and 1 requirement is violated")?;
    expect_lamp(browser, ALARM, "On", "bad")?;
    expect_lamp(browser, "press", "<img src=x>", "plain")?;
    for line in ["level = 10", "is_gentle was violated strain0 = 10", "press entered <img src=x> from idle"] {
        browser.expect_text("#happenings li", line)?;
    }
    browser.expect("document.title.startsWith('⚠')")?;

    setting.qsc(&format!("set {pid} level=0"), 0, "")?;
    expect_lamp(browser, ALARM, "Off", "good")?;
    expect_lamp(browser, "is_gentle", "Violated", "bad")?;
    browser.expect("texts('#happenings li').flatMap((line) => line.match(/came on|went off/) ?? []).join() == 'went off,came on'")
}

fn any_column_is_found(browser: &mut Browser) -> Result<()> {
    browser.type_into("#search", "37")?;
    browser.expect(
        "texts('.signals button').join() == 'raw37 bridges 37 mV/V,strain37 strain 74,peak37 peaks 74,strain37 press 74'",
    )?;
    browser.type_into("#search", "strain{i}")?;
    browser.expect(
        "all('.signals button').length > 64 && texts('.signals button').slice(0, 64).every((text, i) => text == `strain${i} strain ${2 * i}`)",
    )?;
    browser.click("#found [data-choice]")?;
    expect_chart(browser, "figure.key.children.length == 64 && peaks().length > 20")?;
    browser.expect_whole()?;
    browser.click("#signals .close")?;
    browser.expect("all('#signals figure').length == 6")
}

fn a_spectrum_has_its_peak(browser: &mut Browser) -> Result<()> {
    browser.expect_text("#signals figure:first-child .key", "hum 0.5 g at 107 Hz")?;
    expect_chart(
        browser,
        "from == 0 && to == 500 && peaks().length && peaks().every((hertz) => Math.abs(hertz - 107) < 2)",
    )
}

/// A pixel has some 160 samples. The monitor may miss some on a busy machine, but then it says so.
fn no_spike_is_hidden(browser: &mut Browser) -> Result<()> {
    draw(browser, "twice", "twice doubled")?;
    expect_chart(browser, "figure.chart.title == 'twice' && new Set(peaks().map(Math.floor)).size >= 3")?;
    browser.click("#pause")?;
    expect_chart(
        browser,
        "!figure.request && peaks().every((time) => Math.abs(time % 1 - 0.7777) < 0.04) &&
            [...Array(Math.floor(charts.view.now - 1)).keys()].map((second) => second + 0.7777).every((spike) =>
                spike < from + 0.1 || peaks().some((time) => Math.abs(time - spike) < 0.04) ||
                figure.chart.missed.some(([first, last]) => first < spike && spike < last))",
    )?;
    browser.click("#pause")
}

fn a_drag_or_the_wheel_pauses_and_zooms(browser: &mut Browser) -> Result<()> {
    let plot = "#signals .u-over";
    browser.expect("texts('#pause')[0] == 'Pause'")?;
    browser.drag(plot, [0.1, 0.6])?;
    browser.expect_text("#pause", "Paused")?;
    expect_chart(
        browser,
        "Math.abs(to - from - 5) < 0.1 && (window.before = [from, to, charts.newest.now])",
    )?;
    // The run and its alarms go on, and the charts stay.
    expect_chart(browser, "charts.newest.now > before[2] + 1 && from == before[0] && to == before[1]")?;
    browser.wheel(plot, 0.5, -600.0)?;
    expect_chart(
        browser,
        "Math.abs(to - from - 1.25) < 0.05 && Math.abs(from + to - before[0] - before[1]) < 0.1",
    )?;
    // Far enough in, the one sample shows between its neighbours.
    expect_chart(
        browser,
        "!figure.request && (({ times, values }, at = values.lastIndexOf(100)) =>
            Math.abs(times[at + 1] - times[at - 1] - 2e-4) < 1e-8 && values[at - 1] + values[at + 1] == 0)(figure.chart.lines[0])",
    )?;
    browser.click("#pause")?;
    expect_chart(browser, "Math.abs(to - from - 10) < 0.01 && charts.view.now > before[2] + 1")?;
    browser.wheel(plot, 0.5, -300.0)?;
    browser.expect_text("#pause", "Paused")?;
    browser.click("#happenings button")?;
    expect_chart(
        browser,
        "all('#happenings button').some(({ dataset }) => from <= dataset.at && dataset.at <= to)",
    )?;
    browser.click("#pause")
}

fn a_monitor_that_stands_still_is_noticed(browser: &mut Browser, monitor: &Monitor) -> Result<()> {
    monitor.process.signal("STOP")?;
    browser.expect_text("#lost:not([hidden])", "The monitor does not answer")?;
    browser.expect("texts('#status .badge').join() == 'No contact' && all('.stale').length == 1")?;
    monitor.process.signal("CONT")?;
    browser
        .expect("texts('#contact')[0] == 'Live' && all('#lost[hidden]').length == 1 && !all('.stale').length")
}

fn stall(browser: &mut Browser, run: &Process) -> Result<()> {
    run.signal("STOP")?;
    browser.expect_text("#notice", "The executable does not answer")?;
    run.signal("CONT")
}

fn tiles_agree_through_a_hand_over(browser: &mut Browser, run: &Process) -> Result<()> {
    stall(browser, run)?;
    browser.expect_text("#events li", "response overrun at")?;
    browser.expect_text("#happenings li", "deadline missed at")?;
    browser.expect_text(".tile.bad", "Breaches")?;
    browser.expect_text(".tile.bad", "Worst delay")?;
    browser.expect("(window.stalled = parseFloat(texts('.tile b')[0]))")?;
    run.signal("HUP")?;
    browser.expect_text("#happenings li", "another executable took over")?;
    // A busy machine may cause new breaches.
    browser.expect(
        "(([delay, , , breaches]) => /hand-over; [1-9][0-9,]* before/.test(breaches.textContent) &&
            parseFloat(delay.children[1].textContent) < stalled &&
            breaches.matches('.good') == (breaches.children[1].textContent == '0') &&
            breaches.matches('.bad') == texts('#status')[0].includes('Breached') &&
            (delay.matches('.good') || breaches.matches('.bad')))(all('.tile'))",
    )
}

pub fn serves_an_operator(setting: &Setting, browser: &mut Browser) -> Result<()> {
    let mut run = start(&setting.instrument, &[])?;
    let pid = run.0.id();
    let monitor = Monitor::start(setting, &[&pid.to_string()])?;
    browser.open(&monitor.url)?;
    health_is_told_in_words(setting, browser, pid)?;
    a_spectrum_has_its_peak(browser)?;
    any_column_is_found(browser)?;
    no_spike_is_hidden(browser)?;
    a_drag_or_the_wheel_pauses_and_zooms(browser)?;
    browser.inspect("instrument", &format!("http://{}/", monitor.address))?;
    browser.expect_whole_on_a_phone("instrument")?;
    a_monitor_that_stands_still_is_noticed(browser, &monitor)?;

    // The alarm gives no tuple after the hand-over, and a monitor that starts then still knows that it is on.
    setting.qsc(&format!("set {pid} level=10"), 0, "")?;
    expect_lamp(browser, ALARM, "On", "bad")?;
    tiles_agree_through_a_hand_over(browser, &run)?;
    let later = Monitor::start(setting, &[&pid.to_string()])?;
    browser.open(&later.url)?;
    expect_lamp(browser, ALARM, "On", "bad")?;

    run.0.kill()?;
    browser.expect_text("#notice .bad", "The run was killed by SIGKILL")?;
    browser.expect("all('.stale').length == 1 && !all('#status .good').length")?;
    // Watching has taken a loop apart, and has changed no result.
    let rows = fs::read_to_string("loudest.csv")?;
    let values = Vec::from_iter(rows.lines().skip(1).filter_map(|row| row.split_once(',')));
    ensure(values.len() > 3 && values.iter().all(|(_, most)| most.parse() == Ok(100.0)), &rows)
}

/// The breach comes too shortly before the end for any reading to have it.
pub fn a_stop_has_its_reason(setting: &Setting, browser: &mut Browser) -> Result<()> {
    let mut run = start(&setting.strict, &[])?;
    let monitor = Monitor::start(setting, &[&run.0.id().to_string()])?;
    browser.open(&monitor.url)?;
    browser.expect_text(".summary", "The plan has no alarms")?;
    run.signal("STOP")?;
    browser.expect_text("#notice", "The executable does not answer")?;
    run.signal("CONT")?;
    ensure(run.exit_code()? == Some(3), "the breach has not stopped the run")?;
    browser.expect_text(
        "#notice .bad",
        "stopped by a breach, as on_breach = \"stop\" asks: deadline missed at",
    )?;
    browser.expect_text(".tile.bad", "Breaches")?;
    browser.inspect("stopped", &format!("http://{}/", monitor.address))
}
