//! The step that runs a job for each key.

use super::{Job, PerKey};
use crate::operators::filter::Where;
use crate::operators::keyed::model::{Effect, Merging};
use crate::operators::keyed::tables::{self, AGE, BUCKET};
use crate::operators::prelude::*;

/// The state of a key's alarm, and its place among those whose change is due.
const LATCH: Bytes = Bytes(48);
const TIMER: Bytes = Bytes(24);

fields!(PerKey => "PerKey", keying => "keying", job => "job");

variants!(Job:
    Where(condition) => "Where", Select(select) => "Select", Alarm(alarm) => "Alarm", Totals(totals) => "Totals"
);

impl Encode for Where {
    fn write(&self, text: &mut String) {
        self.0.write(text)
    }
}

impl PerKey {
    /// The time after which its first kind of change is due without a tuple, if it has any.
    fn timer(&self) -> Option<Span> {
        if let Job::Alarm(alarm) = &self.job { alarm.timers().next() } else { None }
    }

    /// The keys that leave. One that falls idle does so a fixed time after a tuple. Any other was there
    /// before, or has come with a tuple since.
    fn partings(&self, site: &Site) -> Envelope {
        match self.keying.idle {
            _ if site.punctuation().is_some() || matches!(self.job, Job::Totals(_)) => {
                site.density(0).plus(Envelope::at_once(self.keying.groups() as f64))
            }
            Some(_) => site.density(0),
            None => Envelope::at_once(u8::from(self.job.gives_at_parting()).into()),
        }
    }
}

impl Work for PerKey {
    fn traits(&self, _: &Step) -> Traits {
        Traits::summarising(Pace::Clocked, Span::ZERO)
    }

    fn identity(&self) -> Identity {
        let job = match &self.job {
            Job::Select(select) => select.state_key(),
            Job::Where(_) | Job::Alarm(_) => "alarm".into(),
            Job::Totals(aggregate) => format!("totals {}", aggregate.state_key()),
        };
        let state = format!("for each {} {job}", columns_key(&self.keying.columns));
        Identity::new(state, tuple("PerKey", &[self]))
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        self.keying.columns.iter().for_each(|&column| inputs[0][column] = true);
        match &mut self.job {
            Job::Select(select) => select.trim(needed, &mut inputs[0]),
            // A key stays open for any time. Totals that a hand-over brought back would be partial for as long.
            job => Trim::whole(needed, job.plain().exprs(), &mut inputs[0]),
        }
    }

    fn output(&self, site: &Site) -> Output {
        let (tuples, partings) = (site.density(0), self.partings(site));
        let falls_idle = self.keying.idle.is_some();
        let (rows, effort) = match &self.job {
            Job::Totals(_) => (partings, partings),
            // Each change that is due comes a fixed time after a tuple.
            Job::Alarm(alarm) if self.timer().is_some() => {
                let changes = tuples.times(1.0 + alarm.timers().count() as f64);
                (if falls_idle { changes.plus(tuples) } else { changes }, changes.plus(partings))
            }
            Job::Alarm(_) if falls_idle => (tuples.times(2.0), tuples.plus(partings)),
            Job::Where(_) | Job::Select(_) | Job::Alarm(_) => (tuples, tuples.plus(partings)),
        };
        Output { effort: Some(effort), ..Output::share(rows) }
    }

    fn state(&self, site: &Site) -> State {
        let (input, keying, reach) = (site.density(0), &self.keying, site.tuning().table(0).reach);
        let (mut terms, mut widest) = (vec![keying.distribution()], Bytes(0));
        terms.extend(reach.map(|idle| density(input, idle)));
        let value = match &self.job {
            Job::Select(select) => {
                terms.extend(select.delays(input));
                select.state_bytes(|longest| keying.history_length(input, longest))
            }
            Job::Where(_) => Bytes(0),
            Job::Alarm(_) => LATCH + TIMER.times(self.timer().is_some().into()),
            Job::Totals(aggregate) => {
                widest = aggregate.pane_bytes();
                widest + Bytes(16) + site.input_row(0).bytes().times(aggregate.holds().into())
            }
        };
        let within_reach = reach.map_or(u64::MAX, |idle| slots(DENSER * input.within(idle)).max(BUCKET));
        let keys = within_reach.min(keying.groups());
        let witnesses =
            reach.map_or(0, |_| tables::witnesses(input, keying.idle, site.declared(self).keying.max_groups));
        let table = KeyTable { witnesses, ..KeyTable::new(site, 0, &keying.columns, keys, AGE + value) };
        State { tables: vec![table], widest, ..State::NONE }
            .because(counted(keys, "key") + &table.aids(), terms)
    }

    fn cost(&self, site: &Site, state: &State) -> Estimate {
        let ([finding, changing, watching], table) = (tables::costs(&state.tables), &state.tables[0]);
        // Each level of the heap of timers compares three.
        let timing = self.timer().map_or(0.0, |_| 3.0 * table.depth() * table.level_cost());
        let (taking, giving) = match &self.job {
            Job::Totals(aggregate) => (aggregate.costs().0, exprs_cost(&aggregate.entries)),
            Job::Alarm(alarm) => (20.0 + alarm.conditions_cost() + timing, timing),
            Job::Where(_) | Job::Select(_) => (20.0 + exprs_cost(self.exprs()), 0.0),
        };
        let taking = taking + finding + changing + watching + site.writing();
        Estimate::keyed(taking, giving + finding + changing + site.writing())
    }

    fn instructions(&self, site: &Site, state: &State) -> Instructions {
        let ([finding, changing], table) = (tables::instructions(&state.tables), &state.tables[0]);
        // Each level of the heap of timers compares three.
        let timing =
            rare(self.timer().map_or(0.0, |_| 3.0 * table.depth() * (table.level_instructions() + 20.0)));
        let (taking, giving) = match &self.job {
            Job::Totals(aggregate) => {
                let summing = aggregate.summing();
                (summing.add + summing.centre + summing.copy, computing(&aggregate.entries))
            }
            Job::Alarm(alarm) => (alarm.judging() + timing, timing),
            Job::Where(_) | Job::Select(_) => (computing(self.exprs()) + starting(self.exprs()), Count::ZERO),
        };
        // A new key starts its state afresh.
        let opening = (changing + table.value.0 as f64).rarely();
        let per_input = taking + finding + opening + (TAKING + 260.0 + site.giving());
        let per_output = (giving + changing + (200.0 + site.giving())).rarely();
        Instructions { per_turn: usual(200.0), per_input, per_output }
    }

    fn footprint(&self, _: &Site) -> Footprint {
        match &self.job {
            Job::Totals(aggregate) => aggregate.footprint(10_500),
            Job::Select(select) => select.footprint(10_000),
            Job::Where(_) | Job::Alarm(_) => Footprint::of(11_000).computing(self.exprs()),
        }
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let (columns, keys) = (&self.keying.columns, code.state.tables[0].keys);
        let key = code.key_function(0, columns);
        let (behaviour, value, maker) = match &self.job {
            Job::Where(_) => unreachable!("it is lowered to a `select` by key, and a filter"),
            Job::Select(select) => {
                let formula = code.formula(select, Some((keys, &self.keying)));
                (quote!(Tracking::NEW), quote!(#formula), quote!(queries::#formula::maker()))
            }
            Job::Alarm(alarm) => {
                let conditions = alarm.emit_conditions(code);
                let (row, policy) = (alarm_row(code, columns), alarm.policy());
                let alarms = quote!(Alarms::new(#conditions, #row, #policy));
                (alarms, quote!(ops::Latch), quote!(|| ops::Latch::NEW))
            }
            Job::Totals(aggregate) => {
                let summary = code.summary(aggregate, "group", Some(columns), &[]);
                let held = number(u8::from(aggregate.holds()));
                let totals = quote!(Totals::new(queries::#summary::row));
                (totals, quote!(ops::keyed::Tally<#summary, #held>), quote!(|| ops::keyed::Tally::EMPTY))
            }
        };
        let table = code.table(0, quote!(keys::Aged<#value>), "The state of each of `max_groups` keys.");
        let why = "The keys whose change is due without a tuple.";
        let timers =
            self.timer().map(|_| code.slab("timers", quote!(ops::keyed::Timer), keys, why)).into_iter();
        let idle = span(self.keying.idle.unwrap_or(Span::UNBOUNDED));
        let (gauges, witnessed) = (code.gauges(), code.witnessed(0));
        let operator = quote!(ops::keyed::PerKey::new(ops::keyed::#behaviour, #key, #idle, (#table.aged(#maker), &#gauges[0]))
            #witnessed #(.timed(#timers.take(ops::keyed::Timer::FREE)))*);
        Some(Stage { operator, input: code.with_punctuations(code.readers[0].clone()) })
    }

    fn model(&self, setting: &mut Setting) -> Model {
        let (is_total, punctuation) = (matches!(self.job, Job::Totals(_)), setting.punctuation());
        let leaves = self
            .keying
            .idle
            .filter(|_| punctuation.is_none())
            .map(|idle| (idle, self.job.gives_at_parting()));
        let tuples =
            Effect { rows: u64::from(!is_total), leaves, changes: self.timer(), opens: true, closes: None };
        let effects = [tuples].into_iter().chain(punctuation.map(|_| Effect::closing(is_total))).collect();
        let model = Merging::model(setting, effects, self.keying.groups(), setting.scenario.passing);
        setting.counted(model, true, None)
    }
}

/// Adds the function that makes an alarm's row. That has the `key` in the plan's order, and then the state.
fn alarm_row(code: &mut Code, key: &[usize]) -> TokenStream {
    let (fields, read) = (code.names.fields(code.step().row), code.names.fields(code.input(0).row));
    let keys =
        code.node().keying().into_iter().flat_map(|declared| &declared.columns).map(|&column| &read[column]);
    let (key, row) = code.key_as_row(key, true);
    let (output, values) =
        (code.output_type(), keys.map(|key| quote!(row.#key)).chain([quote!(Some(active))]));
    let result = fields.whole_row(output, values.enumerate());
    let rest = quote!((#key, active: bool) -> #output { #row #result });
    code.function("result", "The row for a state of", rest)
}
