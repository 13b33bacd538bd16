//! Every offer of a rejection, written into the plan's text, has to be admitted.

use serde_json::Value;

use crate::admission::dissertation;
use crate::harness::{Json, check, compile, discarded, example, simulated};

pub fn changed(plan: &str, changes: &[Value]) -> String {
    let mut document: toml::Table = plan.parse().unwrap();
    for change in changes {
        let keys: Vec<&str> = change["key"].list().iter().map(|key| key.text()).collect();
        let (last, path) = keys.split_last().unwrap();
        let table = path.iter().fold(&mut document, |table, key| {
            table.entry(*key).or_insert(toml::Table::new().into()).as_table_mut().unwrap()
        });
        match &change["value"] {
            Value::Null => table.remove(*last),
            value => table.insert((*last).into(), toml::Value::try_from(value).unwrap()),
        };
    }
    document.to_string()
}

/// The changes of each offer.
#[track_caller]
pub fn offers(plan: &str) -> Vec<Vec<Value>> {
    let report = check(plan);
    assert_eq!(report["admitted"], false);
    let offers = Vec::from_iter(report["offers"].list().iter().map(|offer| offer["changes"].list().to_vec()));
    for changes in &offers {
        assert_eq!(check(&changed(plan, changes))["admitted"], true, "{changes:?} in\n{plan}");
    }
    offers
}

/// The change of the offer that changes `key` alone.
#[track_caller]
pub fn only(offers: &[Vec<Value>], key: &str) -> Value {
    let is_it = |changes: &&Vec<Value>| changes.len() == 1 && changes[0]["key"].list().last().unwrap() == key;
    offers.iter().find(is_it).unwrap_or_else(|| panic!("no offer of {key} in {offers:?}"))[0].clone()
}

/// The offered quantity is within 2 % of the best: `factor` times it is rejected.
#[track_caller]
fn assert_best(plan: &str, mut change: Value, factor: f64) {
    let (number, unit) = change["value"].text().split_once(' ').unwrap();
    change["value"] = format!("{:.3} {unit}", number.parse::<f64>().unwrap() * factor).into();
    assert_eq!(check(&changed(plan, &[change]))["admitted"], false);
}

#[test]
fn a_script_can_do_without_offers() {
    let (plan, mut options) =
        (example("pantograph.toml").replace("\"60 ms\"", "\"20 ms\""), qsc::Options::default());
    options.no_offers = true;
    let rejected =
        qsc::compile(qsc::Text::new("plan.toml", &plan), None, options).unwrap_or_else(|why| panic!("{why}"));
    let (quick, full) = (serde_json::from_str::<Value>(&rejected.json()).unwrap(), check(&plan));
    assert!(quick["offers"].list().is_empty() && !full["offers"].list().is_empty());
    assert_eq!(quick["violations"], full["violations"]);
}

#[test]
fn a_delay_is_met_by_waiting_longer_or_for_less() {
    let plan = example("pantograph.toml").replace("\"10 ms\"", "\"100 us\"");
    let tight = plan.replace("\"60 ms\"", "\"20 ms\"");
    let found = offers(&tight);
    assert_best(&tight, only(&found, "max_delay"), 0.98);
    assert!(only(&found, "taps")["value"].as_u64() > Some(100) && only(&found, "align")["value"] == "linear");
    assert!(offers(&plan.replace("\"60 ms\"", "\"8 ms\"")).iter().any(|changes| changes.len() == 2));
}

#[test]
fn the_delay_that_a_rejection_calls_achievable_is_admitted() {
    let other = discarded("other", "a") + "qos.max_delay = '40 ms'";
    for (rate, operator, rest) in [
        ("10 kHz", "select.y = 'a_x'", ""),
        ("100 Hz", "select.y = 'a_x'", ""),
        ("44.1 kHz", "resample = '50 Hz'", ""),
        ("3 kHz", "select.y = 'a_x'", "[schedule]\nfuse = false"),
        ("10 kHz", "resample = '700 Hz'", &other),
        ("10 kHz", "select.y = 'a_x'", &format!("{other}\n[schedule]\nmicroperiods = 50")),
    ] {
        let asking = |delay: &str| {
            let stream = format!("[stream.b]\nfrom = 'a'\n{operator}\n{}", discarded("out", "b"));
            simulated("a", rate, "continuous") + &stream + &format!("qos.max_delay = '{delay}'\n{rest}")
        };
        let rejected = compile(&asking("100 us")).unwrap();
        let (messages, report) = (rejected.messages(), check(&asking("100 us")));
        let shown = messages.split_once("the bound is ").unwrap().1.lines().next().unwrap();
        assert!(rejected.report().contains(shown), "{shown}");
        let exact = format!("{:.9} s", report["violations"][0]["achievable"].number());
        for delay in [shown, &exact] {
            assert_eq!(check(&asking(delay))["admitted"], true, "{}", asking(delay));
        }
    }
}

#[test]
fn an_overload_is_met_by_a_lower_rate_a_cpu_or_another_strategy() {
    let plan = dissertation(1800, "min-delay");
    let found = offers(&plan);
    assert_best(&plan, only(&found, "min_rate"), 1.02);
    assert_eq!(only(&found, "cpus")["value"], 2);
    assert_eq!(only(&found, "run_time")["value"], "max-throughput");
    let fast = simulated("a", "10 kHz", "event")
        + "[stream.b]\nfrom = 'a'\nselect.y = 'a_x'\ncost.per_tuple = '200 us'\n"
        + &discarded("out", "b")
        + "qos.min_rate = '1 kHz'";
    let found = offers(&fast);
    assert_best(&fast, only(&found, "rate"), 1.02);
    only(&found, "compensate");
}

#[test]
fn random_rejections_get_offers_that_hold() {
    let (mut rng, mut offered) = (fastrand::Rng::with_seed(5), 0);
    for _ in 0..120 {
        let mut pick = |choices: &[&'static str]| choices[rng.usize(..choices.len())];
        let operators = [
            "resample = '700 Hz'",
            "select.y = 'a_x'",
            "aggregate.y = 'rms(a_x)'\nwindow = '1 min'\nevery = '2 ms'",
        ];
        let requests = [
            "",
            "qos.min_rate = '2 kHz'",
            "qos.min_frequency = '1.234 kHz'",
            "qos.max_inconsistency = '1 us'",
        ];
        let schedules =
            ["", "fuse = false", "microperiods = 5", "max_microperiods = 3", "data_rate = 'average'"];
        let plan = simulated("a", pick(&["3 Hz", "1 kHz", "44.1 kHz"]), "continuous")
            + &format!("burst = {}\n[stream.b]\nfrom = 'a'\n", pick(&["0", "300"]))
            + pick(&operators)
            + &format!("\ncost.per_tuple = '{}'\n", pick(&["1 us", "30 us", "2 ms"]))
            + &discarded("out", "b")
            + pick(&["", "qos.max_delay = '3 ms'\n", "qos.max_delay = '150 us'\n"])
            + pick(&requests)
            + &format!("\n[schedule]\n{}\n", pick(&schedules))
            + pick(&["", "", "[target]\nmemory = '600 KiB'"]);
        if check(&plan)["admitted"] == false {
            offered += offers(&plan).len();
        }
    }
    assert!(offered > 50, "only {offered} offers");
}
