//! The templates, style sheets and scripts of the pages. Handlebars escapes every value but those files.

use std::sync::LazyLock;

use handlebars::Handlebars;
use serde_json::{Value, json};

macro_rules! asset {
    ($($path:literal),+) => { include_str!(concat!("../../templates/pages/", $($path),+)) };
}

/// A vendored script, behind the licence that has to go wherever it goes.
macro_rules! library {
    ($folder:literal, $script:literal) => {
        concat!(
            "/*\n",
            asset!("vendor/", $folder, "/LICENSE"),
            "*/\n",
            asset!("vendor/", $folder, "/", $script)
        )
    };
}

const DAGRE: &str = library!("dagre", "dagre.min.js");
const UPLOT: &str = library!("uplot", "uPlot.iife.min.js");

static TEMPLATES: LazyLock<Handlebars> = LazyLock::new(|| {
    let mut handlebars = Handlebars::new();
    // An indented partial would indent the text of a plan.
    handlebars.set_prevent_indent(true);
    for (name, text) in [
        ("layout", asset!("layout.hbs")),
        ("report", asset!("report.hbs")),
        ("monitor", asset!("monitor.hbs")),
        ("verdicts", asset!("verdicts.hbs")),
        ("plot", asset!("plot.hbs")),
        ("junit", asset!("junit.hbs")),
        ("badge", asset!("badge.hbs")),
        ("events", asset!("events.hbs")),
        ("found", asset!("found.hbs")),
        ("happening", asset!("happening.hbs")),
        ("happenings", asset!("happenings.hbs")),
        ("health", asset!("health.hbs")),
        ("notice", asset!("notice.hbs")),
        ("graph", asset!("graph.hbs")),
        ("meter", asset!("meter.hbs")),
        ("status", asset!("status.hbs")),
        ("steps", asset!("steps.hbs")),
        ("tiles", asset!("tiles.hbs")),
    ] {
        handlebars.register_template_string(name, text).expect("the templates are tested");
    }
    handlebars
});

pub enum Page {
    Report,
    Monitor,
    Verdicts,
    Plot,
}

pub fn fragment(template: &str, values: &Value) -> String {
    TEMPLATES.render(template, values).expect("the templates are tested")
}

/// A document that needs no other file.
pub fn page(page: Page, mut values: Value) -> String {
    let (style, graph) = (asset!("style.css"), asset!("graph.js"));
    let (template, styles, scripts) = match page {
        Page::Report => {
            ("report", json!([style]), json!([DAGRE, graph, asset!("machines.js"), asset!("report.js")]))
        }
        Page::Verdicts => ("verdicts", json!([style, asset!("verdicts.css")]), json!([])),
        Page::Plot => (
            "plot",
            json!([asset!("vendor/uplot/uPlot.min.css"), style, asset!("plot.css")]),
            json!([UPLOT, asset!("zoom.js"), asset!("plot-panels.js"), asset!("plot.js")]),
        ),
        Page::Monitor => (
            "monitor",
            json!([asset!("vendor/uplot/uPlot.min.css"), style, asset!("monitor.css")]),
            json!([
                DAGRE,
                UPLOT,
                graph,
                asset!("zoom.js"),
                asset!("lines.js"),
                asset!("charts.js"),
                asset!("signals.js"),
                asset!("monitor.js")
            ]),
        ),
    };
    (values["styles"], values["scripts"]) = (styles, scripts);
    fragment(template, &values)
}
