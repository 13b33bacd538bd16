//! Looks for a schedule that can be admitted, starting from the plainest.

use crate::ir::StepId;
use crate::schedule::periods::Knobs;
use crate::schedule::{Grouping, Problem, Schedule};
use crate::size;
use crate::sort::Sort;
use crate::units::Span;

/// Steps that one search may analyse before it settles for what it has.
const EFFORT: usize = 60_000;

struct Search<'a> {
    problem: &'a Problem<'a>,
    effort: usize,
}

impl Search<'_> {
    /// Where tasks spin, one that is late may wait for the turn of a slower one, which shorter periods cut up.
    fn fit(&mut self, grouping: &Grouping, knobs: Knobs) -> Schedule {
        let problem = self.problem;
        let mut best = self.fit_once(grouping, knobs);
        if !problem.plan.target.spins() || problem.plan.schedule.microperiods.is_some() {
            return best;
        }
        // The longest periods that are timely, or else the least lateness.
        let rank = |schedule: &Schedule| {
            let excess =
                |(id, _)| Some(schedule.delay(id).total().seconds() / problem.max_delay(id)?.seconds());
            let worst = problem.circuit.sinks().filter_map(excess).fold(0.0, f64::max);
            (problem.is_feasible(schedule), -worst)
        };
        let longest = |schedule: &Schedule| schedule.tasks.iter().map(|task| task.period()).max();
        let mut ceiling = longest(&best).unwrap_or_default();
        let is_blocked = best.tasks.iter().any(|task| task.blocking > Span::ZERO);
        while is_blocked && !self.is_timely(&best) && ceiling > knobs.floor && self.effort <= EFFORT {
            ceiling = Span(ceiling.0 / 4);
            let shorter = self.fit_once(grouping, Knobs { ceiling, ..knobs });
            if problem.is_feasible(&shorter) && rank(&shorter) > rank(&best) {
                best = shorter;
            }
        }
        best
    }

    fn fit_once(&mut self, grouping: &Grouping, knobs: Knobs) -> Schedule {
        let schedule = self.problem.fit(grouping, knobs, &mut self.effort);
        let is_automatic = self.problem.plan.schedule.microperiods.is_none();
        // Below full load, a deadline is missed only because the periods do not divide each other.
        if is_automatic
            && schedule.tasks.len() > 1
            && !self.is_timely(&schedule)
            && !self.problem.is_overloaded(&schedule)
        {
            let harmonic = self.problem.fit(grouping, Knobs { harmonic: true, ..knobs }, &mut self.effort);
            if self.is_timely(&harmonic) {
                return harmonic;
            }
        }
        schedule
    }

    fn is_timely(&self, schedule: &Schedule) -> bool {
        self.problem.is_feasible(schedule) && self.problem.meets_delays(schedule)
    }

    fn fits_memory(&self, schedule: &Schedule) -> bool {
        size::size(self.problem, schedule, true).memory.total() <= size::memory_limit(self.problem.plan)
    }

    /// Shorter periods need smaller rings.
    fn within_memory(&mut self, grouping: &Grouping, mut knobs: Knobs, timely: Schedule) -> Schedule {
        let mut latest = timely.clone();
        while !self.fits_memory(&latest) {
            knobs.stretch /= 2.0;
            latest = self.fit(grouping, knobs);
            if !self.is_timely(&latest) || knobs.stretch < 1e-4 || self.effort > EFFORT {
                return timely;
            }
        }
        latest
    }

    /// Longer periods, and quotas that spread a burst, both lower the load.
    fn with_less_load(&mut self, grouping: &Grouping) -> Option<Schedule> {
        let burst = self.problem.envelopes.0.iter().map(|output| output.envelope.burst).fold(0.0, f64::max);
        let stretches = if self.problem.plan.schedule.microperiods.is_some() { 1 } else { 16 };
        let mut periods_before = Vec::new();
        for stretch in (0..stretches).map(|power| f64::from(1 << power)) {
            let spreads = (0..32).map(|power| 1 << power);
            for spread in spreads.take_while(|&spread| spread == 1 || (spread as f64) < 2.0 * burst) {
                let knobs = Knobs { stretch, spread, ..Knobs::PLAIN };
                let schedule = self.fit(grouping, knobs);
                if self.is_timely(&schedule) {
                    return Some(self.within_memory(grouping, knobs, schedule));
                }
                let periods: Vec<Span> = schedule.tasks.iter().map(|task| task.period()).collect();
                if self.effort > EFFORT || (spread == 1 && periods == periods_before) {
                    return None;
                }
                if spread == 1 {
                    periods_before = periods;
                }
            }
        }
        None
    }

    /// The feasible schedule whose periods come closest to what the delays ask for.
    fn fastest(&mut self, grouping: &Grouping) -> Option<Schedule> {
        if self.problem.plan.schedule.microperiods.is_some() {
            return Some(self.fit(grouping, Knobs::PLAIN)).filter(|only| self.problem.is_feasible(only));
        }
        let target = &self.problem.plan.target;
        let (shortest, count) = if target.spins() || target.chip().is_some() { (5e3, 13) } else { (2e4, 12) };
        let mut at = |floor: f64| {
            let schedule =
                self.fit(grouping, Knobs { floor: Span::of_nanos(floor).round_up(3), ..Knobs::PLAIN });
            self.problem.is_feasible(&schedule).then_some(schedule)
        };
        let mut floors = (0..count).map(|power| shortest * 4.0_f64.powi(power));
        let (mut high, mut best) = floors.find_map(|floor| Some((floor, at(floor)?)))?;
        let mut low = high / 4.0;
        for _ in 0..8 {
            let middle = (low * high).sqrt();
            match at(middle) {
                Some(schedule) => (high, best) = (middle, schedule),
                None => low = middle,
            }
        }
        Some(best)
    }

    /// With periods long enough that no overhead counts, what is left is the true load.
    fn relaxed(&mut self, grouping: &Grouping) -> Schedule {
        self.fit(grouping, Knobs { floor: Span::millis(100), ..Knobs::PLAIN })
    }

    /// What `attempt` finds with the plain tasks, or else with the paced outputs apart, or with tasks that
    /// the CPUs can share.
    fn in_any_tasks(&mut self, attempt: fn(&mut Self, &Grouping) -> Option<Schedule>) -> Option<Schedule> {
        let (problem, allowances) = (self.problem, self.problem.allowances());
        let plain = problem.group(&allowances, None);
        let apart = Some(problem.with_outputs_apart(&plain)).filter(|apart| apart.tasks != plain.tasks);
        attempt(self, &plain).or_else(|| attempt(self, &apart?)).or_else(|| {
            let loads = (problem.plan.target.cpus > 1).then(|| self.relaxed(&plain).node_loads(problem))?;
            let shared = problem.group(&allowances, Some(&loads));
            (shared.tasks != plain.tasks).then(|| attempt(self, &shared))?
        })
    }

    /// Hurries the sinks that are late in `schedule`, the most urgent first. What they then get does not
    /// depend on what they ask for, so a plan that asks for just that comes to the same schedule.
    fn hurried(&mut self, mut schedule: Schedule) -> Schedule {
        let (mut problem, mut sinks) = (self.problem.clone(), self.problem.allowances());
        sinks.order_by_key(|&(_, allowance)| allowance);
        loop {
            let count = problem.hurried.len().max(1);
            let late = sinks.extract_if(.., |(sink, _)| self.problem.is_late(&schedule, *sink));
            let more: Vec<StepId> = late.take(count).map(|(sink, _)| sink).collect();
            if more.is_empty() {
                return schedule;
            }
            problem.hurried.extend(more);
            let mut search = Search { problem: &problem, effort: 0 };
            schedule = search.in_any_tasks(Search::fastest).unwrap_or(schedule);
            self.effort += search.effort;
        }
    }

    fn run(&mut self) -> Schedule {
        let problem = self.problem;
        if let Some(schedule) = self.in_any_tasks(Self::with_less_load) {
            return schedule;
        }
        match self.in_any_tasks(Self::fastest) {
            Some(schedule) => self.hurried(schedule),
            None => self.relaxed(&problem.group(&problem.allowances(), None)),
        }
    }
}

/// The schedule to admit, or else the one that best shows what stands in the way.
pub fn search(problem: &Problem, effort: &mut usize) -> Schedule {
    let mut search = Search { problem, effort: 0 };
    let schedule = search.run();
    *effort += search.effort;
    schedule
}
