//! Random admitted plans keep their bounds, and the bounds are not much too high.

use std::collections::BTreeMap;

use super::plans::{self, Shape};
use super::{EFFORT, analysed};
use crate::analysis::Analysis;
use crate::lower::Work;
use crate::plan::RunTime;
use crate::simulate::{report, simulate};

/// How many admitted plans a test takes: `QSTREAM_DAGS`, or else `usual`.
fn count(usual: usize) -> usize {
    std::env::var("QSTREAM_DAGS").map_or(usual, |count| count.parse().expect("QSTREAM_DAGS is a number"))
}

/// What the plans of a test have between them, so that the generator cannot quietly lose a kind.
fn traits(analysis: &Analysis) -> [(&'static str, bool); 9] {
    let (settings, schedule, steps) = (&analysis.plan.schedule, &analysis.schedule, &analysis.circuit.steps);
    let wakeup = analysis.costs.wakeup;
    let sinks = || analysis.circuit.sinks().map(|(id, _)| schedule.delay(id));
    [
        ("Max Throughput", settings.run_time == RunTime::MaxThroughput),
        ("fused", settings.fuse),
        ("fixed microperiods", settings.microperiods.is_some()),
        ("two CPUs", schedule.loads().len() > 1),
        ("a join", steps.iter().any(|step| matches!(step.work, Work::Join(_)))),
        ("a change of rate", steps.iter().any(|step| step.is_clocked())),
        ("a spread burst", sinks().any(|delay| delay.bursts.0 > 1000)),
        ("preemption", schedule.tasks.iter().any(|task| task.response > task.cost * 2 + wakeup)),
        ("a response past its period", schedule.tasks.iter().any(|task| task.response > task.period())),
    ]
}

#[derive(Default)]
struct Campaign {
    /// For each data rate, each sink's bound over its worst delay.
    ratios: BTreeMap<&'static str, Vec<f64>>,
    traits: BTreeMap<&'static str, usize>,
    silent_sinks: usize,
}

fn quantile(ratios: &[f64], share: f64) -> f64 {
    let mut sorted = ratios.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() as f64 * share) as usize]
}

impl Campaign {
    /// Fails on any fault, with the shortest plan that has one.
    fn run(shape: Shape, count: usize) -> Self {
        let draw = |seed: u64| {
            let text = plans::random(&mut fastrand::Rng::with_seed(seed), shape);
            let analysis = analysed(&text);
            analysis.is_admitted().then_some((seed, text, analysis))
        };
        let (mut campaign, mut faults) = (Self::default(), Vec::new());
        for (seed, text, analysis) in (0..20 * count as u64).filter_map(draw).take(count) {
            let findings = simulate(&analysis, seed, EFFORT);
            if findings.has_faults() {
                if let Ok(dir) = std::env::var("DUMP") {
                    std::fs::write(
                        format!("{dir}/{}-{seed}.toml", analysis.plan.schedule.data_rate.name()),
                        format!(
                            "{text}\n{}",
                            report::text(&analysis, &findings)
                                .lines()
                                .map(|l| format!("# {l}\n"))
                                .collect::<String>()
                        ),
                    )
                    .unwrap();
                } // TEMP
                faults.push(format!("seed {seed}:\n{text}\n{}", report::text(&analysis, &findings)));
            }
            for (id, _) in analysis.circuit.sinks() {
                let (bound, seen) = (analysis.schedule.delay(id).total(), findings.steps[id]);
                let ratios = campaign.ratios.entry(analysis.plan.schedule.data_rate.name()).or_default();
                ratios.extend((seen.results > 0).then(|| bound.seconds() / seen.delay.seconds()));
                campaign.silent_sinks += usize::from(seen.results == 0);
                if let Ok(dir) = std::env::var("LOOSE") {
                    std::fs::write(
                        format!(
                            "{dir}/{}-{:.2}-{seed}.toml",
                            analysis.plan.schedule.data_rate.name(),
                            bound.seconds() / seen.delay.seconds()
                        ),
                        &text,
                    )
                    .unwrap();
                } // TEMP
            }
            for (name, has) in traits(&analysis).into_iter().chain([("admitted", true)]) {
                *campaign.traits.entry(name).or_default() += usize::from(has);
            }
        }
        campaign.print();
        if let Some(shortest) = faults.iter().min_by_key(|fault| fault.len()) {
            panic!("{} of {count} plans have faults, such as that of {shortest}", faults.len());
        }
        assert_eq!(campaign.traits["admitted"], count);
        assert!(campaign.silent_sinks * 10 < campaign.all_ratios().len(), "too many sinks had no result");
        campaign
    }

    fn all_ratios(&self) -> Vec<f64> {
        self.ratios.values().flatten().copied().collect()
    }

    fn print(&self) {
        println!("plans: {:?}; sinks without a result: {}", self.traits, self.silent_sinks);
        for (name, ratios) in self.ratios.iter().chain([(&"all", &self.all_ratios())]) {
            let [median, high] = [0.5, 0.9].map(|share| quantile(ratios, share));
            println!(
                "bound / worst delay, {name}: median {median:.3}, 90 % {high:.3}, {} sinks",
                ratios.len()
            );
        }
    }
}

#[test]
fn admitted_dags_keep_their_bounds() {
    let campaign = Campaign::run(Shape::Dag, count(400));
    assert!(campaign.traits.values().all(|&plans| plans > 0), "{:?}", campaign.traits);
    assert_eq!(campaign.ratios.len(), 2, "both data rates");
}

#[test]
fn the_bounds_of_chains_are_tight() {
    let median = quantile(&Campaign::run(Shape::Chain, count(200)).all_ratios(), 0.5);
    assert!(median <= 1.25, "the median bound is {median} times the worst delay");
}
