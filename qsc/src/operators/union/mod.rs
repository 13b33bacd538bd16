//! `union`: the tuples of all inputs, in the order of time.

use super::keyed;
use super::keyed::model::{Effect, Merging};
use super::prelude::*;

pub const SYNTAX: Syntax = Syntax {
    key: "union",
    companions: &["max_groups"],
    parse: |value, _, _| match value.references()?.len() {
        2..=64 => Ok(Arc::new(Declared)),
        _ => Err(value.expected("2 to 64 sources or streams").fix("write union = [\"a\", \"b\"]")),
    },
    inputs: |value, _| value.references(),
    schema: include_str!("schema.toml"),
};

#[derive(Debug)]
pub struct Declared;

impl Declaration for Declared {
    fn throughput(&self) -> Throughput {
        Throughput::Share(1.into())
    }

    fn typed(&self, &mut Typing { stream, inputs, .. }: &mut Typing) -> Result<Typed> {
        let (mut schema, mut owners) = (Schema::default(), Vec::<&str>::new());
        for (input, reference) in inputs.iter().zip(&stream.inputs) {
            for column in &input.schema.0 {
                let Some(index) = schema.0.iter().position(|merged| merged.name == column.name) else {
                    schema.0.push(Column { aliases: Vec::new(), class: Class::Event, ..column.clone() });
                    owners.push(&reference.value);
                    continue;
                };
                let merged = &mut schema.0[index];
                let types = [(merged.ty, owners[index]), (column.ty, &reference.value)];
                let fix = "or give one another name in a `select`; in SQL, with UNION ALL BY NAME";
                merged.ty =
                    keyed::common_type(&merged.name, &reference.at, types).map_err(|error| error.fix(fix))?;
                merged.unit = merged.unit.take().filter(|unit| Some(unit) == column.unit.as_ref());
            }
        }
        let conversion = |input: &&Node| {
            let entry =
                |wanted: &Column| match input.schema.0.iter().position(|given| given.name == wanted.name) {
                    Some(index) => Expr::column(index, &input.schema.0[index]).cast(wanted.ty),
                    None => Expr::null(wanted.ty),
                };
            Select::of(schema.0.iter().map(entry).collect())
        };
        let rate = inputs[1..].iter().map(|input| input.rate).fold(inputs[0].rate, Rate::plus);
        let max_groups = stream.keys.max_groups.as_ref().map(|most| most.value);
        let leading = stream.derivation.as_ref().and_then(|derivation| derivation.leading);
        let union = Union { leading, conversions: inputs.iter().map(conversion).collect(), max_groups };
        Ok(Typed::new(union, schema, rate, Timestamps::Own))
    }
}

#[derive(Clone, Debug)]
struct Union {
    /// In an ASOF JOIN, the input whose tuples give the rows in the end.
    leading: Option<usize>,
    /// What makes a row of the result from one of each input.
    conversions: Vec<Select>,
    /// Keys that one input has closed and another has not yet.
    max_groups: Option<u64>,
}

impl Operator for Union {
    fn facts(&self, draft: &Draft) -> Facts {
        let mut warm_ups = vec![WarmUp::default(); draft.schema.0.len()];
        let mut keys = vec![false; draft.schema.0.len()];
        for (port, select) in self.conversions.iter().enumerate() {
            let (input, given) = (draft.warm_ups(port), select.keys(&draft.inputs[port].facts.keys));
            for (column, warm_up) in select.warm_ups(input).into_iter().enumerate() {
                warm_ups[column] = warm_ups[column].max(warm_up.carried(input.step, Span::ZERO));
                keys[column] |= given[column];
            }
        }
        let calling = self.leading.map_or(0..draft.inputs.len(), |port| port..port + 1);
        Facts {
            name: "union",
            marks: Marks::Ignores,
            // The other inputs go on.
            silence: vec![Shows::AfterFirstRow; draft.inputs.len()],
            leaves_gaps: false,
            yields: Yield::Tuples,
            mean_rate: MeanRate::Sum,
            ends: draft.ends_of(calling).map(Ends::broken),
            start_up: Span::ZERO,
            warm_ups,
            keys,
            series: 1,
            keyed: Some(keyed::merging(draft, self.max_groups)),
        }
    }

    fn exprs(&self) -> Vec<&Expr> {
        Vec::new()
    }

    fn quality(&self, inputs: &InputQualities) -> Quality {
        let inconsistency =
            inputs.inputs.iter().map(|(_, quality)| quality.inconsistency).fold(0.0, f64::max);
        Quality { inconsistency, ..inputs.merged() }
    }

    fn contracts(&self, offers: &Offers) -> Vec<Contract> {
        offers.shared(|port, column| self.conversions[port].copied(column), false)
    }

    /// Every input is converted, since its ring may carry other columns than the result needs.
    fn lower(&self, builder: &mut Builder) -> Result<StepId> {
        let step = builder.summarising(builder.first(), Interleave);
        let inputs = builder.inputs.iter().zip(&self.conversions);
        let inputs = inputs
            .map(|(&(from, _), select)| Port::new(builder.converted(from, select.clone(), step.row), INSTANT))
            .collect();
        Ok(builder.finish(Step { inputs, ..step }, None))
    }
}

#[derive(Debug)]
struct Interleave;

impl Work for Interleave {
    fn traits(&self, _: &Step) -> Traits {
        Traits::summarising(Pace::Bounded, Span::ZERO)
    }

    fn identity(&self) -> Identity {
        Identity::new("union", "Union")
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        inputs.iter_mut().for_each(|input| input.copy_from_slice(needed));
        Trim::default()
    }

    fn output(&self, site: &Site) -> Output {
        Output::share(site.ports().map(|port| site.density(port)).sum())
    }

    fn state(&self, _: &Site) -> State {
        State::NONE
    }

    fn cost(&self, site: &Site, _: &State) -> Estimate {
        Estimate::per_tuple(site.writing() + 6.0 * site.ports().len() as f64, Unmeasured::Nothing)
    }

    fn instructions(&self, site: &Site, _: &State) -> Instructions {
        let choosing = 100.0 * site.ports().len() as f64;
        Instructions {
            per_turn: usual(choosing),
            ..Instructions::per_tuple(usual(choosing + TAKING + site.giving()))
        }
    }

    fn footprint(&self, site: &Site) -> Footprint {
        Footprint::of(500 * site.ports().len() as u64)
    }

    fn emit(&self, Code { readers, .. }: &mut Code) -> Option<Stage> {
        Some(Stage { operator: quote!(ops::Union::NEW), input: quote!([#(#readers),*]) })
    }

    fn model(&self, setting: &mut Setting) -> Model {
        let model = Merging::model(setting, vec![Effect::PASSING; setting.ports().len()], 0, Bias::Most);
        setting.as_declared(model)
    }
}
