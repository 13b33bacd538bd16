//! `rules`: a row for each rule of a file that a tuple satisfies.

mod book;
mod code;
mod file;
mod index;
mod ranks;
mod shapes;
mod subjects;
mod terms;
#[cfg(test)]
mod tests;

pub use book::Rulebook;

use super::prelude::*;
use crate::sort::Sort;
use subjects::Subject;

pub const SYNTAX: Syntax = Syntax {
    key: "rules",
    companions: &["from", "max_hits", "max_name"],
    parse: file::parse,
    inputs: from,
    schema: include_str!("schema.toml"),
};

const COLUMN: &str = "rule";
/// A step of a binary search, or a group, whose words are likely in no near cache.
const STEP: f64 = 4.0;

impl Declaration for file::Declared {
    fn throughput(&self) -> Throughput {
        Throughput::Share(1.into())
    }

    /// It keeps the rate of its input, on which results and keys depend, whatever its file says. Its
    /// envelope has the hits.
    fn typed(&self, Typing { stream, inputs, binder, .. }: &mut Typing) -> Result<Typed> {
        let input = inputs[0];
        if input.schema.0.iter().any(|column| column.name == COLUMN) {
            let message =
                format!("`{}` already has a column `{COLUMN}`, which this would add", binder.input.name);
            return Err(Diagnostic::error(&stream.operator_at, message)
            .fix(format!("give that another name first, in its source or with a `select` such as {{ earlier = \"{COLUMN}\", … }}")));
        }
        binder.may_look_ahead = false;
        let book = book::compile(self, binder)?;
        if book.names.is_empty() {
            let message =
                format!("`{}` has no rules, so `{}` gives no rows", self.file.name, stream.name.value);
            let warning = Diagnostic::warning(&stream.operator_at, message);
            binder.warnings.push(warning.fix("add a line NAME = \"SQL\" for each"));
        }
        let mut schema = input.schema.clone().reclassified(Class::Event);
        schema.0.push(Column::new(COLUMN, Type::Text(self.max_name), Class::Event));
        Ok(Typed::new(Rules(book), schema, input.rate, Timestamps::Own))
    }
}

/// As a step, its input has a further column for each of the calls of the book.
#[derive(Clone, Debug)]
pub struct Rules(pub Arc<Rulebook>);

impl Operator for Rules {
    fn facts(&self, draft: &Draft) -> Facts {
        let keys = [&draft.inputs[0].facts.keys[..], &[true]].concat();
        Facts { keys, series: self.0.max_hits.unwrap_or(self.0.names.len() as u64), ..draft.picking("rules") }
    }

    fn exprs(&self) -> Vec<&Expr> {
        self.0.exprs().collect()
    }

    fn quality(&self, inputs: &InputQualities) -> Quality {
        inputs.merged()
    }

    fn contracts(&self, offers: &Offers) -> Vec<Contract> {
        offers.passing(0, Some)
    }

    fn lower(&self, builder: &mut Builder) -> Result<StepId> {
        let from = builder.tracked(builder.first(), &mut self.0.calls.clone());
        let step = builder.summarising(from, self.clone());
        Ok(builder.finish(step, None))
    }
}

fn ranking_cost(subject: &Subject) -> f64 {
    let value = exprs_cost([&subject.expr]);
    let comparing = if subject.expr.ty.is_number() { STEP } else { 3.0 * STEP + value };
    10.0 + value + comparing * (subject.constants.len() as f64 + 1.0).log2()
}

/// That of the worst tuple. `writing` is for one row.
fn tuple_cost(book: &Rulebook, writing: f64) -> f64 {
    let (worst, hits) = (book.index.worst, book.planned_hits() as f64);
    let mut rankings: Vec<f64> = book.subjects.iter().map(ranking_cost).collect();
    rankings.order_by(|a, b| b.total_cmp(a));
    let ranking = rankings.iter().take(worst.ranks as usize).sum::<f64>() + 2.0 * worst.ranks as f64;
    let searching = STEP * worst.steps as f64 + 6.0 * worst.terms as f64 + worst.remainders as f64;
    let naming = 15.0 + book.names.iter().map(String::len).max().unwrap_or(0) as f64 / 2.0;
    10.0 + ranking + searching + hits * (3.0 * hits.log2() + naming + writing)
}

impl Work for Rules {
    fn traits(&self, _: &Step) -> Traits {
        Traits::summarising(Pace::Bounded, Span::ZERO)
    }

    fn identity(&self) -> Identity {
        Identity::new("rules", format!("Rules({} {})", self.0.digest, self.0.max_hits.encode()))
    }

    /// A rule that a hand-over brings may read any column, and would find NULL in what is under way.
    fn trim(&mut self, _: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        inputs[0].fill(true);
        Trim::default()
    }

    fn output(&self, site: &Site) -> Output {
        Output::share(site.density(0).times(self.0.planned_hits() as f64))
    }

    fn state(&self, _: &Site) -> State {
        State::of(Bytes(self.0.bytes()))
    }

    fn cost(&self, site: &Site, _: &State) -> Estimate {
        Estimate::per_tuple(tuple_cost(&self.0, site.writing()), Unmeasured::WorstKeys { per_turn: 0.0 })
    }

    fn instructions(&self, site: &Site, _: &State) -> Instructions {
        let (book, worst) = (&self.0, self.0.index.worst);
        let ranking = |subject: &Subject| {
            let levels = (subject.constants.len() as f64 + 1.0).log2() + 2.0;
            computing([&subject.expr]).total()
                + 30.0
                + levels * (expr::instructions::comparing(subject.expr.ty) + 10.0)
        };
        let ranking = book.subjects.iter().map(ranking).sum::<f64>() + 30.0 * worst.ranks as f64;
        let remainder = book.shapes.iter().map(|shape| computing([&shape.expr]).total()).fold(0.0, f64::max);
        let terms = worst.terms as f64;
        let searching = 30.0 * worst.steps as f64 + terms * (70.0 + remainder + 20.0 * (terms + 1.0).log2());
        let naming = 60.0 + 10.0 * book.names.iter().map(String::len).max().unwrap_or(0) as f64;
        let giving = book.planned_hits() as f64 * (naming + site.giving() + site.row().copying());
        Instructions::per_tuple(usual(TAKING + 100.0) + rare(ranking + searching + giving))
    }

    fn footprint(&self, _: &Site) -> Footprint {
        // Its room for the hits of a tuple is no constant.
        let constants =
            Bytes(self.0.bytes() - 4 * (self.0.index.worst.terms + 4 * self.0.subjects.len() as u64));
        Footprint {
            constants,
            ..Footprint::of(7000 + 300 * self.0.subjects.len() as u64).computing(self.0.exprs())
        }
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let (items, operator) = (code.rulebook(&self.0), code.names.local(code.id, "operator"));
        code.items.rules.extend(items);
        code.stage(quote!(rules::#operator()))
    }

    /// A tuple satisfies any number of rules, up to the most that is planned for.
    fn model(&self, setting: &mut Setting) -> Model {
        let (most, mut satisfied) = (self.0.planned_hits(), setting.variable(setting.scenario.passing, 0));
        let model: Model = Box::new(move |_, inputs, output| {
            while let Some(tuple) = inputs[0].pop() {
                let hits = if tuple.is_gap { 0.0 } else { most as f64 * satisfied.share() };
                (0..hits.round() as u64).for_each(|_| _ = output.push(tuple));
            }
            output.follow(&inputs[0]);
        });
        setting.counted(model, true, None)
    }
}
