//! The gauges of the same executable, by `promtool` and by value.

use std::collections::BTreeMap;
use std::fs::File;
use std::time::Instant;

use super::run::{Rig, Run};
use crate::checkout::{Result, Words, ensure, output};
use crate::system::process::{eventually, until};
use crate::system::promtool;

/// Oven 2 has spoken only in the first half second, `odd` has ended, and `cut` is in a gap.
const SETTLED: &str = r#"qstream_value{sink="hot",oven_id="0",column="active"} 0
qstream_value{sink="hot",oven_id="1",column="active"} 0
qstream_value{sink="hot",oven_id="2",column="active"} 1
qstream_value{sink="means",oven_id="0",column="celsius",unit="°C"} 100
qstream_value{sink="means",oven_id="1",column="celsius",unit="°C"} 110
qstream_value{sink="few",key_job="a\"\\\nb",column="celsius",unit="°C"} 100
qstream_value{sink="few",key_job="",column="celsius",unit="°C"} 110
qstream_value{sink="press",column="tenth"} 0.1
qstream_value{sink="press",column="huge"} -Inf
qstream_value{sink="press",column="is_on"} 1
qstream_state{sink="press",column="state",state="run"} 1
qstream_state{sink="press",column="state",state="idle"} 0"#;

/// Each gauge by its name and its labels, without that of the plan.
type Samples = BTreeMap<String, String>;

fn samples(text: &str) -> Samples {
    let lines =
        text.lines().filter(|line| line.starts_with("qstream_value") || line.starts_with("qstream_state"));
    let pairs = lines.filter_map(|line| line.rsplit_once(' '));
    pairs.map(|(series, value)| (series.replace(r#"plan="postgres","#, ""), value.into())).collect()
}

/// Scrapes until the gauges that do not change are all there, and no others. Returns all.
fn settled(rig: &Rig, run: &Run) -> Result<String> {
    let (mut text, wanted) = (String::new(), samples(SETTLED));
    let moves = |series: &str| {
        series.contains("_age_")
            || ["n", "volts", "run"].iter().any(|name| series.contains(&format!("column=\"{name}\"")))
    };
    let outcome = eventually("the gauges have settled", || {
        text = output(
            rig.system.command(rig.system.qsc).words(&format!("monitor {} --metrics", run.process.0.id())),
        )?;
        let found = samples(&text);
        Ok(found.contains_key(r#"qstream_value{sink="log",column="n"}"#)
            && found.iter().filter(|(series, _)| !moves(series)).eq(&wanted))
    });
    outcome.map(|()| text.clone()).map_err(|error| format!("{error}: {:#?}", samples(&text)).into())
}

pub fn have_the_latest_values(rig: &Rig) -> Result<()> {
    let site = rig.site("gauges", "none", "rig")?;
    let (began, mut run) = (Instant::now(), site.start(1, "")?);
    until("it runs", || site.folder.join("1.json").exists())
        .and_then(|()| settled(rig, &run))
        .and_then(|_| run.hand_over())?;
    let text = settled(rig, &run)?;
    let mut check = rig.system.command(promtool::fetch(rig.system)?);
    let checked =
        check.words("check metrics").stdin(File::open(site.folder.write("metrics", &text)?)?).output()?;
    ensure(checked.status.success(), String::from_utf8(checked.stderr)?)?;

    let (found, elapsed) = (
        samples(&text),
        text.lines().find_map(|line| line.strip_prefix("qstream_elapsed_seconds")?.split_once(' ')),
    );
    let value = |series: &str| {
        Result::Ok(found.get(&format!("qstream_value{series}")).ok_or(series)?.parse::<f64>()?)
    };
    let (elapsed, time) = (
        elapsed.ok_or("no time has elapsed")?.1.parse::<f64>()?,
        value(r#"{sink="log",column="n"}"#)? / 500.0,
    );
    // The report reads the clock after `elapsed`. The last window of oven 2 has ended at 0.6 s.
    let [age, old] = [r#"_age_seconds{sink="log"}"#, r#"_age_seconds{sink="means",oven_id="2"}"#].map(value);
    let is_timely = [time + age?, 0.6 + old?]
        .iter()
        .all(|now| (elapsed - 1e-5..=began.elapsed().as_secs_f64()).contains(now));
    let is_right = (value(r#"{sink="log",column="volts",unit="V"}"#)? - time.sin()).abs() < 1e-6;
    ensure(is_timely && is_right && text.contains("# The sink \"each\" has keys"), text.clone())?;
    ensure(found.keys().all(|series| !series.contains("\"cut\"") && !series.contains("\"odd\"")), text)?;
    run.stop(0).and_then(|()| run.says("raise its `max_series`"))
}
