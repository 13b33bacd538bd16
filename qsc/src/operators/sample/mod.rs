//! `sample`.

use super::prelude::*;

pub const SYNTAX: Syntax =
    Syntax { key: "sample", companions: &["from"], parse, inputs: from, schema: include_str!("schema.toml") };

#[derive(Debug)]
pub struct Declared {
    pub keep: u32,
    pub of: u32,
    pub seed: Option<u64>,
}

fn parse(value: &Value, _: &Table, _: &Companions) -> Result<Arc<dyn Declaration>> {
    let table =
        value.table().map_err(|_| value.expected("a table").fix("write sample = { keep = 1, of = 10 }"))?;
    table.only(&["keep", "of", "seed"])?;
    let of = table.require("of", "10")?.count(1..=1_000_000_000)?;
    let keep = table.require("keep", "1")?.count(1..=of)?;
    let seed = table.optional("seed", |value| value.count(0..=u64::MAX))?;
    Ok(Arc::new(Declared { keep: keep as u32, of: of as u32, seed }))
}

impl Declaration for Declared {
    fn throughput(&self) -> Throughput {
        Throughput::Independent { keep: self.keep, of: self.of }
    }

    fn typed(&self, typing: &mut Typing) -> Result<Typed> {
        let is_taken =
            typing.query.nodes.iter().any(|node| matches!(node.op.get(), Some(Sample { seed: 0, .. })));
        let salt =
            if self.seed.is_none() && is_taken { crate::hash::of([&typing.stream.name.value]) } else { 0 };
        let sample = Sample { keep: self.keep, of: self.of, seed: self.seed.unwrap_or(0), salt };
        Ok(sample.typed(typing.inputs[0], typing.scaled(typing.inputs[0].rate, sample.share())?))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub keep: u32,
    pub of: u32,
    pub seed: u64,
    /// Stands in for a seed that is not given, so that its choices are its own. It is no part of a key.
    pub salt: u64,
}

fields!(Sample => "Sample", keep => "keep", of => "of", seed => "seed"; but salt);

impl Sample {
    pub fn share(&self) -> Fraction {
        Fraction::new(self.keep.into(), self.of.into())
    }

    pub fn typed(self, input: &Node, rate: Rate) -> Typed {
        Typed::new(self, input.schema.clone().reclassified(Class::Event), rate, Timestamps::Own)
    }
}

impl Operator for Sample {
    fn facts(&self, draft: &Draft) -> Facts {
        let mean_rate = MeanRate::AtMost(Some(self.share()), None);
        Facts { yields: Yield::Runs(self.of), mean_rate, ..draft.picking("sample") }
    }

    fn exprs(&self) -> Vec<&Expr> {
        Vec::new()
    }

    fn quality(&self, inputs: &InputQualities) -> Quality {
        inputs.merged()
    }

    fn contracts(&self, offers: &Offers) -> Vec<Contract> {
        offers.passing(0, Some)
    }

    fn lower(&self, builder: &mut Builder) -> Result<StepId> {
        let (&Node { rate, planned_rate, clock, .. }, marks_gaps) = (builder.node, builder.marks_gaps);
        let step =
            Step { marks_gaps, rate, planned_rate, clock, ..builder.after(builder.first(), "", *self) };
        Ok(builder.finish(step, None))
    }
}

impl Work for Sample {
    fn traits(&self, _: &Step) -> Traits {
        Traits {
            pace: Pace::Bounded,
            keeps_clock: None,
            intake: Intake::Selection,
            ..Traits::row_by_row(Rows::Copied)
        }
    }

    fn identity(&self) -> Identity {
        Identity::new(format!("sample {} {} {}", self.keep, self.of, self.seed), self.encode())
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        Trim::copying(needed, [], &mut inputs[0])
    }

    /// An interval can begin and end within strata whose kept tuples all lie inside it.
    fn output(&self, site: &Site) -> Output {
        let (&Self { keep, of, .. }, input) = (self, site.density(0));
        let share = f64::from(keep) / f64::from(of);
        let burst = input.burst * share + 2.0 * f64::from(keep) * (1.0 - share);
        Output::new(input.or(Envelope::new(burst, input.rate * share)), FlowModel::Strata { keep, of })
    }

    fn state(&self, _: &Site) -> State {
        State::NONE
    }

    fn cost(&self, site: &Site, _: &State) -> Estimate {
        Estimate::per_tuple(site.writing() + 8.0, Unmeasured::Nothing)
    }

    fn instructions(&self, site: &Site, _: &State) -> Instructions {
        Instructions::in_slices(usual(site.passing() + 70.0 + site.row().copying()))
    }

    fn footprint(&self, _: &Site) -> Footprint {
        Footprint::of(600)
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let [keep, of, seed] = [self.keep.into(), self.of.into(), self.seed ^ self.salt].map(number);
        code.stage(quote!(ops::Sampler::new(#keep, #of, #seed)))
    }

    /// Keeps `keep` neighbours of each stratum: its first, its last, or some between.
    fn model(&self, setting: &mut Setting) -> Model {
        let bias = if setting.is_free() { setting.scenario.passing } else { setting.scenario.volume };
        let (&Self { keep, of, .. }, mut earliness) = (self, RandomVariable::new(bias, 1, &mut setting.rng));
        // The place in the stratum of the next tuple, and of the first that is kept.
        let (mut place, mut first_kept) = (0, 0);
        let model = transfer(move |tuple| {
            if tuple.is_gap {
                return None;
            }
            if place == 0 {
                first_kept = ((1.0 - earliness.share()) * f64::from(of - keep)).round() as u32;
            }
            let is_kept = (first_kept..first_kept + keep).contains(&place);
            place = (place + 1) % of;
            is_kept.then_some(tuple)
        });
        let output = setting.volume().and_then(|volume| volume.output);
        setting.counted(model, output.is_some_and(|output| output != i128::from(self.keep).into()), None)
    }
}
