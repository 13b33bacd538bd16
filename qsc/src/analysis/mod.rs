//! The passes from a plan to a verdict, in order.

mod pause;

use crate::admit::{self, Options, Reason};
use crate::contract::{self, Accordance};
use crate::cost::{self, Costs};
use crate::diagnostic::{Diagnostic, Result};
use crate::identity::{self, Owner};
use crate::ir::{Circuit, Connector, Envelopes, INSTANT, Needs, Plan, Quality, Query, Site, State, StepId};
use crate::operators::persist;
use crate::optimise::{self, Sharing};
use crate::overrides::Overrides;
use crate::profile::Profile;
use crate::schedule::{Problem, Schedule};
use crate::size::{self, Sizes};
use crate::units::Span;
use crate::{bare, envelope, lower, parse, plan, quality, sql, typing};

/// All that the compiler knows about a valid plan, admitted or not.
pub struct Analysis {
    pub plan: Plan,
    /// Whether some of its streams were written as queries.
    pub has_sql: bool,
    /// Whether its executable takes the tables of the Python package.
    pub has_tables: bool,
    pub options: Options,
    pub query: Query,
    /// The adapted figures, which `query` and `costs` have in place of the plan's.
    pub overrides: Overrides,
    pub qualities: Vec<Quality>,
    pub accordance: Accordance,
    pub sharing: Sharing,
    /// The steps as the plan is written, with nothing shared or pruned.
    pub written: Circuit,
    pub circuit: Circuit,
    pub envelopes: Envelopes,
    pub states: Vec<State>,
    pub costs: Costs,
    pub schedule: Schedule,
    pub sizes: Sizes,
    /// Why it is rejected.
    pub reasons: Vec<Reason>,
    /// Steps that were analysed on the way, which keeps searches short without reading a clock.
    pub effort: usize,
}

pub fn analyse(plan: Plan, profile: Option<&Profile>, options: Options) -> Result<Analysis> {
    let options =
        Options { replay_only: options.replay_only || plan.schedule.replay_only.is_some(), ..options };
    let plan = bare::settle(plan, options.library, options.replay_only)?;
    let has_sql = !plan.statements.is_empty();
    let plan = parse::keep_running(sql::expand(plan)?);
    let mut query = typing::build(&plan).map_err(|error| sql::as_written(&plan, error))?;
    bare::check(&query).map_err(|error| sql::as_written(&plan, error))?;
    let mut accordance = contract::accord(&query);
    let written = lower::lower(&query, &accordance)?;
    persist::check(&query, &written)?;
    // Without fusion, each operator is a task that the dissertation's formulas count.
    let sharing = optimise::share(&mut query, &mut accordance, plan.schedule.fuse);
    let mut circuit = optimise::prune(&query, lower::lower(&query, &accordance)?);
    let overrides =
        Overrides::new(&plan, &query, [&written, &circuit], profile.map_or(&[], |profile| &profile.adapted));
    if overrides.revise(&mut query.nodes) {
        query.replan(plan.schedule.data_rate)?;
        circuit = optimise::prune(&query, lower::lower(&query, &accordance)?);
    }
    overrides.tune(&mut circuit);
    let envelopes = envelope::propagate(&query, &circuit);
    let sites = || Site::all(&query, &circuit, &envelopes);
    let state = |site: Site| {
        site.persisted().iter().fold(site.step().work.state(&site), |state, kept| kept.with_copies(state))
    };
    let states: Vec<State> = sites().map(state).collect();
    let mut costs = cost::assign(&plan, sites().zip(&states), profile);
    overrides.retime(&circuit, &mut costs);
    if options.calibrates && plan.target.chip().is_some() {
        costs.waive();
    }
    let problem = Problem::new(&plan, &query, &circuit, &envelopes, &states, &costs);
    let mut effort = 8 * circuit.steps.len();
    let schedule = if options.replay_only { problem.untimed() } else { admit::search(&problem, &mut effort) };
    let mut responses = vec![Span::ZERO; query.nodes.len()];
    circuit.steps.iter().enumerate().for_each(|(id, step)| responses[step.node] = schedule.task(id).response);
    let qualities = quality::propagate(&query, &responses);
    let sizes = size::size(&problem, &schedule, !options.replay_only);
    size::check_disks(&query, &circuit, &sizes)?;
    let mut reasons = admit::judge(&problem, &accordance, &qualities, &schedule, &sizes, options);
    for Reason { diagnostic, .. } in &mut reasons {
        *diagnostic = sql::as_written(&plan, diagnostic.clone());
    }
    Ok(Analysis {
        plan,
        has_sql,
        has_tables: false,
        options,
        query,
        overrides,
        qualities,
        accordance,
        sharing,
        written,
        circuit,
        envelopes,
        states,
        costs,
        schedule,
        sizes,
        reasons,
        effort,
    })
}

impl Analysis {
    /// The most that its executable adds to the pause of a hand-over, to it or from it.
    pub fn pause(&self) -> Span {
        pause::of(self)
    }

    /// How long after its timestamp a value of the step `sink` reaches a plant. Without a schedule, that is what the sink
    /// asks for.
    pub fn plant_delay(&self, sink: StepId) -> Span {
        let qos = self.query.nodes[self.circuit.steps[sink].node].as_sink().map(|sink| &sink.qos);
        let (asked, bound) = (qos.and_then(|qos| qos.max_delay.as_ref()), self.schedule.delay(sink).total());
        match self.options.replay_only {
            // With no more than what its operators wait, the loop would wait for itself.
            true => (bound + INSTANT).max(asked.map_or(Span::ZERO, |asked| asked.value)),
            false => bound.max(INSTANT),
        }
    }

    pub fn sites(&self) -> impl Iterator<Item = Site<'_>> {
        Site::all(&self.query, &self.circuit, &self.envelopes)
    }

    pub fn owners(&self) -> Vec<Vec<Owner>> {
        identity::owners(&self.query, [&self.written, &self.circuit], &self.sharing)
    }

    /// For each step, the key under which it is saved and reported.
    pub fn keys(&self) -> Vec<String> {
        self.owners().into_iter().map(|mut owners| owners.swap_remove(0).key).collect()
    }

    pub fn query_key(&self) -> String {
        identity::of_query(&self.plan, &self.query, &self.written)
    }

    pub fn problem(&self) -> Problem<'_> {
        Problem::new(&self.plan, &self.query, &self.circuit, &self.envelopes, &self.states, &self.costs)
    }

    /// What each connector of the executable needs.
    pub fn needs(&self) -> impl Iterator<Item = Needs> {
        self.circuit.steps.iter().filter_map(|step| step.connector(&self.query)).map(Connector::needs)
    }

    /// The histories and stores, each with its step.
    pub fn archives(&self) -> impl Iterator<Item = (usize, &plan::Archive, &size::Disk)> {
        self.circuit.steps.iter().zip(&self.sizes.steps).enumerate().filter_map(|(id, (step, sizes))| {
            Some((id, self.query.nodes[step.node].archive()?, sizes.disk.as_ref()?))
        })
    }

    /// Set if its library only measures it on that processor.
    pub fn calibrated_chip(&self) -> Option<&plan::Chip> {
        self.plan.target.chip().filter(|_| self.options.calibrates)
    }

    pub fn is_admitted(&self) -> bool {
        self.reasons.is_empty()
    }

    pub fn warnings(&self, profile: Option<&Profile>) -> Vec<Diagnostic> {
        let mut warnings = self.query.warnings.clone();
        let histories =
            self.archives().filter(|&(id, ..)| self.circuit.steps[id].source(&self.query).is_some());
        warnings.extend(histories.filter_map(|(_, archive, disk)| disk.warning(archive)));
        if !self.options.replay_only && !self.options.calibrates {
            warnings.extend(profile.and_then(|profile| {
                cost::staleness(profile, &self.plan.target, &self.query, &self.circuit, &self.costs)
            }));
            warnings.extend(self.overrides.warning(&self.query));
            warnings.extend(cost::unmeasured_call(
                &self.plan.target,
                &self.query,
                &self.circuit,
                &self.costs,
            ));
            warnings
                .extend(admit::throttling(&self.problem(), &self.schedule).filter(|_| self.is_admitted()));
        }
        warnings.into_iter().map(|warning| sql::as_written(&self.plan, warning)).collect()
    }
}
