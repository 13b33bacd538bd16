//! `precision = "f32"`, and the hints of `qsc check` that lead to it.

use serde_json::{Value, json};

use crate::harness::{Folder, Json, admitted, check, discarded, sinks};
use crate::negotiation::changed;

/// An i16 of an ADC with an offset, scaled and not, an f32, and two numbers that an f32 does not hold.
const SOURCE: &str = "[source.adc]\nkind = 'simulate'\nrate = '2 kHz'\nclass = 'continuous'\nPRECISION
    columns.raw = { type = 'i16', signal = '9000 + 20000 * sin(700 * t) + 3000 * sin(9e5 * t * t)' }
    columns.volts = { type = 'i16', signal = 'raw', scale = 0.0001, offset = -1.5 }
    columns.amps = { type = 'f32', signal = 'cos(90 * t)', scale = 0.7 }
    columns.ticks = { type = 'i32', signal = '100000001 + 2000 * t', scale = 0.5 }
    columns.exact = { type = 'f64', signal = '1e8 + t' }\n";

const STREAMS: &str = "[stream.rows]\nfrom = 'adc'\nPRECISION
    select.watts = 'volts * amps / 3 + raw * gain / 1000'
    select.choice = 'if(raw / 2 > 100.25, sqrt(abs(raw * 0.5)), -least(raw / 7, 12.5)) - prev(raw / 100)'
    select.band = \"bandpass(raw / 256, '10 Hz', '500 Hz', 3)\"
    select.low = \"lowpass(volts, '5 Hz')\"
    select.outline = \"envelope(amps, '20 Hz')\"
    select.taps = 'fir(raw, [0.1, 0.7, 0.2])'
    select.drift = \"highpass(volts, '0.05 Hz')\"
    select.charge = 'integral(amps)'
    select.later = 'ticks * 0.25 + exact + time'
    [stream.windows]\nfrom = 'adc'\nwindow = '300 ms'\nevery = '100 ms'\nPRECISION
    aggregate = { mean = 'mean(raw)', rms = 'rms(volts)', peak = 'peak(raw)', crest = 'crest(amps)', spread = 'stddev(volts)' }
    [stream.counts]\nfrom = 'adc'\nselect = ['raw']
    [stream.slow]\nfrom = 'counts'\nresample = '500 Hz'\nPRECISION
    [stream.query]\nsql = 'SELECT y * 0.5 AS z FROM (SELECT raw / 3 AS y FROM adc)'\nPRECISION\n";

#[test]
fn results_in_f32_are_those_in_f64_to_one_count_of_an_i16() {
    let names = ["rows", "windows", "slow", "query"];
    let both = |precision: &str| {
        let text = format!("{SOURCE}{STREAMS}").replace("PRECISION", &format!("precision = '{precision}'"));
        let text = text.replace("adc", &format!("adc_{precision}"));
        let rename = |text: String, name: &str| {
            let [old, new] = [name.into(), format!("{name}_{precision}")];
            text.replace(&format!(".{old}]"), &format!(".{new}]"))
                .replace(&format!("= '{old}'"), &format!("= '{new}'"))
        };
        let text = names.into_iter().chain(["counts"]).fold(text, rename);
        text + &sinks(names.map(|name| format!("{name}_{precision}")))
    };
    let (plan, folder) = (format!("params.gain = 0.3\n{}{}", both("f32"), both("f64")), Folder::new());
    let report = check(&plan);
    let doubles = |name: &str| {
        let types = report["streams"][name]["types"].as_object().unwrap();
        Vec::from_iter(types.iter().filter(|(_, ty)| *ty == "f64").map(|(column, _)| column.as_str()))
    };
    let found =
        ["adc_f32", "rows_f32", "windows_f32", "slow_f32", "query_f32"].map(|name| doubles(name).join(" "));
    assert_eq!(found, ["ticks exact", "drift charge later", "spread", "", ""]);
    assert_eq!(doubles("rows_f64").len(), 9);
    folder.run(folder.build("plan", &plan, "--replay-only"), "--replay --duration 2s").exits(0);
    for name in names {
        let table = |precision: &str| -> Vec<Vec<f64>> {
            let row = |line: &str| line.split(',').map(|cell| cell.parse().unwrap_or(f64::NAN)).collect();
            folder.csv(format!("{name}_{precision}")).lines().skip(1).map(row).collect()
        };
        let [single, double] = ["f32", "f64"].map(table);
        assert!(single.len() == double.len() && single.len() > 15, "{name}");
        for column in 0..double[0].len() {
            let peak = double.iter().map(|row| row[column].abs()).fold(0.0, f64::max);
            for (got, wanted) in single.iter().zip(&double).map(|(a, b)| (a[column], b[column])) {
                let is_close = (got - wanted).abs() <= peak / 32768.0 || got.is_nan() && wanted.is_nan();
                assert!(is_close && peak > 0.0, "{name}, column {column}: {got} against {wanted}");
            }
        }
    }
}

fn on_a_chip(source_keys: &str, stream: &str) -> String {
    format!(
        "[target]\nplatform = 'cortex-m4f'\nclock = '168 MHz'
        [source.adc]\nkind = 'port'\nrate = '2 kHz'\nclass = 'continuous'\n{source_keys}
        [stream.result]\n{}{stream}\n{}",
        if stream.starts_with("sql") { "" } else { "from = 'adc'\n" },
        discarded("out", "result")
    )
}

/// The hints of `plan`, each of which saves what it says when it is followed.
#[track_caller]
fn followed(plan: &str) -> Vec<Value> {
    let report = admitted(check(plan));
    for hint in report["hints"].list() {
        let better = admitted(check(&changed(plan, hint["changes"].list())));
        let saved = report["utilization"].number() - better["utilization"].number();
        assert!(saved > 0.0 && (saved - hint["saves_utilization"].number()).abs() < 1e-9, "{saved}: {hint}");
        assert!(better["hints"].list().iter().all(|other| other["at"] != hint["at"]), "{hint}");
    }
    report["hints"].list().to_vec()
}

const SCALED: &str = "columns.x = { type = 'i16', scale = 0.001 }";

#[test]
fn each_hint_saves_what_it_says() {
    let key = |section: &str, name: &str| json!([section, name, "precision"]);
    let (source, stream) = (key("source", "adc"), key("stream", "result"));
    let short = json!(["source", "adc", "columns", "x"]);
    for (columns, operator, keys) in [
        ("columns.x = 'i16'", "select.y = 'x * 0.5 + 1.5'", vec![&stream]),
        ("columns.x = 'i16'", "where = 'x / 3 > 7'", vec![&stream]),
        ("columns.x = 'i16'", "resample = '500 Hz'", vec![&stream]),
        ("columns.x = 'f32'", "select.y = \"lowpass(x, '100 Hz', 4)\"", vec![&stream]),
        ("columns.x = 'f32'", "aggregate.y = 'rms(x)'\nwindow = '1 s'", vec![&stream]),
        ("columns.x = 'f32'", "sql = 'SELECT y + 1 AS z FROM (SELECT sqrt(x) AS y FROM adc)'", vec![&stream]),
        (SCALED, "select.y = 'x * x'", vec![&source]),
        (SCALED, "select.y = 'fir(x, [0.25, 0.5, 0.25])'", vec![&source, &stream]),
        ("columns.x = 'f64'", "select.y = 'x * x + 3'", vec![&short]),
        (
            "columns.'x{1..2}'.type = 'f64'",
            "select.y = 'x1 * x2'",
            vec![&json!(["source", "adc", "columns", "x{1..2}", "type"])],
        ),
    ] {
        let hints = followed(&on_a_chip(columns, operator));
        let last = hints.last().unwrap_or_else(|| panic!("no hint for {operator}"));
        assert_eq!(
            Vec::from_iter(last["changes"].list().iter().map(|change| &change["key"])),
            keys,
            "{operator}"
        );
        assert_eq!(last["conditional"], columns.contains("f64"));
    }
}

#[test]
fn no_hint_leads_to_an_f32_that_would_harm() {
    for (columns, entry) in [
        ("columns.x = 'i32'", "x * 0.5"),
        ("columns.x = { type = 'i64', scale = 0.1 }", "x * x"),
        ("columns.x = 'i16'", "time * 0.5 + x"),
        ("columns.x = 'i16'", "x * 0.001 + 101325"),
        ("columns.x = 'i16'", "x * 1e-12 * x"),
        ("columns.x = 'f32'", "highpass(x, '0.05 Hz')"),
        ("columns.x = 'f32'", "velocity(x, '10 Hz', '500 Hz')"),
        ("columns.x = 'i16'", "derivative(lowpass(x, '20 Hz'))"),
        (SCALED, "integral(x)"),
        (SCALED, "x + 101325"),
        ("columns = { x = { type = 'i16', scale = 0.001 }, n = 'i32' }", "x * n"),
        ("columns.x = { type = 'i16', scale = 0.001, offset = 101325 }", "x * x"),
        ("columns.total_energy = 'f64'", "total_energy * 2 + 1"),
        ("columns.x = { type = 'f64', unit = 's' }", "x * 2 + 1"),
        ("columns.x = 'f64'", "unwrap(x * 2 + 1, 360)"),
        ("columns.x = 'f32'", "x * 0.5 + 1"),
    ] {
        assert_eq!(
            followed(&on_a_chip(columns, &format!("select.y = \"{entry}\""))),
            [(); 0].map(|()| Value::Null),
            "{entry}"
        );
    }
    let total =
        on_a_chip("columns.x = { type = 'f64', class = 'event' }", "aggregate.y = 'sum(x)'\nwindow = '1 h'");
    assert!(followed(&total).is_empty());
}

#[test]
fn check_shows_a_hint_at_its_line_and_offers_it_for_an_overload() {
    let plan = on_a_chip("columns.x = 'i16'", "select.y = \"bandpass(x, '100 Hz', '500 Hz', 8)\"");
    let words = [
        "hint: `result` computes with f64",
        "plan.toml:11:",
        "far enough from the unit circle",
        "% of the processor",
    ];
    Folder::new()
        .qsc("check", &plan, "")
        .exits(0)
        .says(&words)
        .says(&["precision = \"f32\" in [stream.result] saves"]);
    let offers = crate::negotiation::offers(&plan.replace("168 MHz", "8 MHz"));
    assert_eq!(crate::negotiation::only(&offers, "precision")["value"], "f32");
    let on_linux = plan.replace("platform = 'cortex-m4f'\nclock = '168 MHz'", "");
    assert!(check(&on_linux).get("hints").is_none());
}
