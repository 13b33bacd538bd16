//! The profiles in `tests/stored/`, which every later version has to read alike.

use std::fs;
use std::path::{Path, PathBuf};

use super::overrides::{blank, is_free_source};
use super::{Entry, Figure, rewrite};
use crate::analysis::Analysis;
use crate::overrides::knobs;
use crate::profile::{self, Profile};
use crate::units::Span;
use crate::{Options, Text, compile};

/// What `plan-1.toml` lacks of all that can be tuned.
const MORE: &str = "
    [stream.picked]
    from = 'log'
    where = \"y > 1 and mode <> 'm1'\"
    class = 'event'
    [stream.moved]
    from = 'picked'
    by = 'mode'
    max_groups = 10
    idle = '1 s'
    select = { mode = 'mode', step = 'y - prev(y)' }
    [stream.three]
    match = ['moved', 'modes', 'batches']
    key = 'mode'
    within = '100 ms'
    max_per_key = 4
    [sink.three]
    from = 'three'
    kind = 'discard'
";

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/stored").join(name)
}

fn analysed(profile: &str) -> Analysis {
    let plan = Text::new("plan.toml", &(fs::read_to_string(path("plan-1.toml")).unwrap() + MORE));
    let compiled = compile(plan, Some(Text::new("plan.profile.toml", profile)), Options::default());
    compiled.unwrap_or_else(|invalid| panic!("{invalid}")).analysis
}

/// A cost for each stream, each other correction once, and all that can be tuned.
fn entries() -> Vec<Entry> {
    use Figure::*;
    let Analysis { plan, query, written, circuit, .. } = &analysed(Profile::EMPTY);
    let streams = || query.used().filter(|(_, node)| node.section() == "stream").map(|(id, _)| Some(id));
    let source = query.used().find(|(_, node)| is_free_source(node)).map(|(id, _)| id);
    let corrections = (streams().map(|stream| (stream, Cost)))
        .chain([Output, Deficit, Surplus, Slower, Backlog].map(|figure| (streams().next().unwrap(), figure)))
        .chain([(source, Burst), (source, Drift), (None, WakeupLatency)])
        .map(|(owner, figure)| Entry { value: 2.into(), ..blank(plan, query, circuit, owner, figure) });
    let knobs = knobs(plan, query, [written, circuit]).into_iter().filter(|knob| !knob.is_advice);
    let tuned =
        knobs.map(|knob| Entry { value: knob.declared.map_or(64.into(), |most| most / 2), ..knob.entry });
    corrections.chain(tuned).collect()
}

#[test]
fn every_adapted_figure_of_format_1_still_applies() {
    if !path("profile-1.toml").exists() && std::env::var_os("QSTREAM_BLESS").is_some() {
        fs::write(path("profile-1.toml"), rewrite(Profile::EMPTY, &entries())).unwrap();
    }
    let text = fs::read_to_string(path("profile-1.toml")).unwrap();
    let (stored, overrides) = (profile::parse(&text).unwrap().adapted, analysed(&text).overrides);
    assert_eq!(rewrite(Profile::EMPTY, &stored), text);
    for entry in &stored {
        let applies = overrides.entries().chain(&overrides.dormant).any(|adapted| adapted == entry);
        assert!(applies, "{}", entry.name());
    }
    assert!(Figure::NAMES[..16].iter().all(|(_, figure)| stored.iter().any(|entry| entry.figure == *figure)));
}

#[test]
fn a_calibration_of_format_1_is_read() {
    let text = fs::read_to_string(path("calibration-1.toml")).unwrap();
    let profile = profile::parse(&text).unwrap();
    let sleeping = profile.calibration.as_ref().unwrap().waiting(crate::plan::Wait::Sleep).unwrap();
    assert_eq!((sleeping.wakeup_latency, sleeping.turn), (Span(60_000), Span(3000)));
    let Analysis { plan, query, circuit, costs, .. } = analysed(&text);
    let stale = crate::cost::staleness(&profile, &plan.target, &query, &circuit, &costs).unwrap();
    assert!(stale.message.contains("another version of qsc made it"), "{}", stale.message);
}
