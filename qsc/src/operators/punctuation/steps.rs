//! The steps that give punctuations. Those have no columns to leave out.

use crate::operators::keyed::model::{Effect, Merging};
use crate::operators::keyed::tables::{self, AGE};
use crate::operators::prelude::*;
use crate::plan::REMEMBERED;

/// Gives those of a source by one of its templates.
#[derive(Debug)]
pub struct Punctuate(pub Punctuation, pub KeyShape);

/// Gives those that two streams both have given, while so many keys are closed in only one.
#[derive(Debug)]
pub struct Intersect(pub u64);

/// For so many closed keys, of which `bound` says why.
fn state(site: &Site, keys: u64, noun: &str, bound: String) -> State {
    let KeyShape { points, words } = site.row().punctuation.expect("it gives punctuations");
    let keys = if points == 0 { keys.min(1) } else { keys };
    let value = AGE + Bytes(16).times(words as u64 + 1);
    let table = KeyTable { words: points, keys, value, ..KeyTable::default() };
    State { tables: vec![table], ..State::NONE }.because(counted(keys, noun), vec![("distribution", bound)])
}

/// Adds the table, and returns what takes it.
fn closed_keys(code: &mut Code) -> TokenStream {
    let shape = code.row().punctuation.iter().flat_map(|shape| [shape.points, shape.words]).map(number);
    let table = code.table(0, quote!(keys::Aged<ops::keyed::Closed<#(#shape),*>>), "What has been closed.");
    quote!(#table.aged(|| ops::keyed::Closed::NOTHING))
}

impl Punctuate {
    /// Whether it gives the punctuations of keys that may be used again, to be merged with others.
    /// It has to say when that happens, since a key that only some have closed cannot begin anew.
    fn reopens(&self, site: &Site) -> bool {
        let merges =
            |step: &Step| step.work.is::<Intersect>() && step.inputs.iter().any(|port| port.from == site.id);
        self.0.remember == 0 && site.circuit.steps.iter().any(merges)
    }
}

impl Work for Punctuate {
    fn traits(&self, _: &Step) -> Traits {
        Traits::summarising(Pace::Bounded, Span::ZERO)
    }

    fn identity(&self) -> Identity {
        let Template { points, bound } = &self.0.template;
        let state = format!("punctuate {} {}", columns_key(points), columns_key(bound.as_slice()));
        Identity::new(state, tuple("Punctuate", &[&self.0, &self.1]))
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        self.0.template.columns().for_each(|column| inputs[0][column] = true);
        Trim::whole(needed, &self.0.when, &mut inputs[0])
    }

    /// A row can both reopen a key and close one.
    fn output(&self, site: &Site) -> Output {
        Output::share(if self.reopens(site) { site.density(0).times(2.0) } else { site.density(0) })
    }

    fn state(&self, site: &Site) -> State {
        let keys = if self.reopens(site) { REMEMBERED } else { self.0.remember };
        state(site, keys, "closed key", format!("remember = {}", self.0.remember))
    }

    fn cost(&self, site: &Site, state: &State) -> Estimate {
        let [finding, changing, _] = tables::costs(&state.tables);
        Estimate::keyed(site.writing() + exprs_cost(&self.0.when) + 2.0 * (finding + changing), 0.0)
    }

    fn instructions(&self, site: &Site, state: &State) -> Instructions {
        let [finding, changing] = tables::instructions(&state.tables);
        let keeping = (finding + changing).rarely() * 2.0 + rare(site.giving());
        Instructions::per_tuple(computing(&self.0.when) + keeping + (TAKING + 80.0))
    }

    fn footprint(&self, _: &Site) -> Footprint {
        Footprint::of(6000).computing(&self.0.when)
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let Punctuation { template, when, .. } = &self.0;
        let (key, ty) = code.key_of(0, &template.columns().collect::<Vec<_>>());
        let (time, input) = (parameters(when).0, code.input_type(0));
        let is_met = when.as_ref().map_or(quote!(true), |when| code.scope().truth(when));
        let rest = quote!((#time: Time, row: &#input) -> (#ty, bool) { (#key, #is_met) });
        let read = code.function("read", "The key of a row, and whether it can be a punctuation, in", rest);
        let evidence = ident(if when.is_some() { "Condition" } else { "Order" });
        let closed = closed_keys(code);
        let reopening = self.reopens(code).then(|| quote!(.reopening()));
        code.stage(
            quote!(ops::keyed::Punctuate::new(#read, ops::keyed::Evidence::#evidence, #closed) #reopening),
        )
    }

    fn model(&self, setting: &mut Setting) -> Model {
        let model = Merging::model(setting, vec![Effect::PASSING], 0, setting.scenario.passing);
        setting.as_declared(model)
    }
}

impl Work for Intersect {
    fn traits(&self, _: &Step) -> Traits {
        Traits::summarising(Pace::Bounded, Span::ZERO)
    }

    fn identity(&self) -> Identity {
        Identity::new("both", tuple("Both", &[&self.0]))
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        Trim::whole(needed, [], &mut inputs[0])
    }

    fn output(&self, site: &Site) -> Output {
        Output::share(site.density(0).plus(site.density(1)))
    }

    fn state(&self, site: &Site) -> State {
        state(site, self.0, "half-closed key", format!("max_groups = {}", self.0))
    }

    fn cost(&self, site: &Site, state: &State) -> Estimate {
        let [finding, changing, _] = tables::costs(&state.tables);
        Estimate::keyed(20.0 + site.writing() + finding + 2.0 * changing, 0.0)
    }

    fn instructions(&self, site: &Site, state: &State) -> Instructions {
        let [finding, changing] = tables::instructions(&state.tables);
        Instructions::per_tuple(finding + changing.rarely() * 2.0 + (TAKING + 120.0 + site.giving()))
    }

    fn footprint(&self, _: &Site) -> Footprint {
        Footprint::of(6000)
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let (closed, readers) = (closed_keys(code), &code.readers);
        Some(Stage { operator: quote!(ops::keyed::Intersect::new(#closed)), input: quote!([#(#readers),*]) })
    }

    fn model(&self, setting: &mut Setting) -> Model {
        let effects = vec![Effect::PASSING, Effect::closing(false)];
        let model = Merging::model(setting, effects, 0, setting.scenario.passing);
        setting.as_declared(model)
    }
}
