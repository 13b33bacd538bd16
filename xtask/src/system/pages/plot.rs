//! The pictures of `qsc plot`: the page zooms down to its samples, and Chromium reads the PNG and the SVG.

use std::fmt::Write;
use std::{env, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::browser::Browser;
use super::{COLUMN, SOURCE, Setting};
use crate::checkout::{Result, ensure};

/// More than a page keeps of a column, if it has three.
const ROWS: u32 = 240_000;
const SPIKE: u32 = 60_001;

/// A function that gives where the highest blue pixel of a picture is, as a share of those from the first blue one to the last.
const SPIKE_IN: &str = "((picture) => {
    const copy = new OffscreenCanvas(picture.width, picture.height).getContext('2d');
    copy.drawImage(picture, 0, 0);
    const { data, width } = copy.getImageData(0, 0, picture.width, picture.height);
    const blue = [];
    for (let at = 0; at < data.length; at += 4) if (data[at + 3] > 60 && data[at + 2] > 200 && data[at] < 170) blue.push((at / 4) % width);
    const [first, last] = [blue.reduce((a, b) => Math.min(a, b)), blue.reduce((a, b) => Math.max(a, b))];
    return (blue[0] - first) / (last - first);
})";

fn write_log() -> Result<()> {
    let mut text = format!("time,{COLUMN},b,c,state\n");
    for row in 0..ROWS {
        let (noise, state) =
            (fastrand::Rng::with_seed(row.into()).u32(..1000), if row < ROWS / 2 { "idle" } else { SOURCE });
        let value = if row == SPIKE { 9000 } else { noise };
        writeln!(text, "{}.{:03},{value}.5,{noise}.5,{noise}.25,{state}", row / 1000, row % 1000)?;
    }
    Ok(fs::write("long.csv", text)?)
}

fn the_page_zooms(setting: &Setting, browser: &mut Browser, folder: &str) -> Result<()> {
    setting.qsc("plot long.csv", 0, "long.plot.html")?;
    let bytes = fs::metadata("long.plot.html")?.len();
    ensure(bytes < 5_000_000, format!("the page has {bytes} bytes"))?;
    browser.open(&format!("{folder}long.plot.html"))?;
    browser.expect_text("figcaption", COLUMN)?;
    browser.expect_text(".legend", SOURCE)?;
    let spike_is_at = |share: f64| format!("Math.abs({SPIKE_IN}(all('canvas')[0]) - {share}) < 0.01");
    browser.expect(&spike_is_at(0.25))?;
    browser.drag(".u-over", [0.2, 0.3])?;
    browser.expect(&format!("{} && all('.thinned')[0].hidden", spike_is_at(0.5)))?;
    // The other panels follow.
    browser.expect("[...drawings[0].zoom.plots].every(({ scales: { x } }) => Math.abs(x.min - 48) + Math.abs(x.max - 72) < 1)")?;
    browser.inspect("plot", folder)?;
    browser.wheel(".u-over", 0.5, -300.0)?;
    browser.expect("Math.abs(drawings[0].zoom.shown[1] - drawings[0].zoom.shown[0] - 12) < 0.5")?;
    browser.expect("!drawings[0].zoom.choose([59.951, 60.051])")?;
    browser.expect_text(".thinned:not([hidden])", "--from 59.951s --to 60.051s")?;
    browser.drag(".u-over", [0.5, 0.5])?;
    browser.expect(
        "texts('output').includes('9000.5') && texts('.reading').some((text) => text.includes('idle'))",
    )?;
    browser.click("footer button")?;
    browser.expect(&spike_is_at(0.25))?;
    browser.expect_whole()
}

/// Chromium decodes both, and finds the spike where it belongs.
fn the_drawings_are_sound(setting: &Setting, browser: &mut Browser) -> Result<()> {
    for (name, kind) in [("long.png", "png"), ("long.svg", "svg+xml")] {
        setting.qsc(&format!("plot long.csv --columns *script* --out {name}"), 0, name)?;
        let url = json!(format!("data:image/{kind};base64,{}", BASE64_STANDARD.encode(fs::read(name)?)));
        browser.expect(&format!("window.picture = Object.assign(new Image(), {{ src: {url} }})"))?;
        browser.expect("picture.complete && picture.naturalWidth >= 1000")?;
        browser.expect(&format!("Math.abs({SPIKE_IN}(picture) - 0.25) < 0.005"))?;
    }
    Ok(())
}

pub(super) fn draws_files(setting: &Setting, browser: &mut Browser) -> Result<()> {
    let folder = format!("file://{}/", env::current_dir()?.display());
    write_log()?;
    the_page_zooms(setting, browser, &folder)?;
    the_drawings_are_sound(setting, browser)?;
    let row =
        |row: u32| format!("2024-03-01T23:59:{:02}.{:02}Z,{},{}\n", row / 100, row % 100, row % 4, row > 999);
    fs::write(
        "dated.csv",
        String::from_iter(["time,x,alarm\n".into()].into_iter().chain((0..2000).map(row))),
    )?;
    setting.qsc("plot dated.csv --spectrogram --zone Asia/Tokyo", 0, "dated.plot.html")?;
    browser.open(&format!("{folder}dated.plot.html"))?;
    browser.expect("all('canvas').length == 4")?;
    browser.drag(".u-over", [0.75, 0.75])?;
    browser.expect(
        "/^2024-03-02T08:59:1[45]/.test(texts('.place')[0]) && texts('.reading')[0].trim() == 'on'",
    )?;
    browser.inspect("plot-dated", &folder)
}
