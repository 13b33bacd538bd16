//! The step that judges a requirement.

use super::Require;
use crate::operators::alarm::warming::Warming;
use crate::operators::prelude::*;

fields!(Require => "Require", trigger => "trigger", margin => "margin"; but name, within, warming, columns);

impl Require {
    /// Adds the function that reads a tuple, and returns its path.
    fn emit_check(&self, code: &mut Code) -> TokenStream {
        let (scope, parameters) = (code.scope(), code.parameters(self.exprs()));
        let trigger = optional(self.trigger.as_ref().map(|conditions| {
            let [calls, answers] = conditions.each_ref().map(|condition| scope.value(condition));
            quote!([#calls, #answers])
        }));
        let (margin, warming) =
            (scope.value(&self.margin), self.warming.as_ref().map(|warming| warming.call(scope)));
        let rest = quote!((#parameters) -> ops::Check { ops::Check::new(#trigger, #margin) #warming });
        code.function("check", "What is asked and what is met, for", rest)
    }
}

impl Work for Require {
    fn traits(&self, _: &Step) -> Traits {
        Traits::summarising(Pace::Sparse, Span::ZERO)
    }

    /// Its tally is of one condition, so an edit begins another.
    fn identity(&self) -> Identity {
        let conditions = self.trigger.iter().flatten().chain([&self.margin]);
        Identity::new(format!("require {}", key_list(conditions.map(expr_key))), tuple("Require", &[self]))
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        self.columns.iter().for_each(|&column| inputs[0][column] = true);
        Trim::whole(needed, self.exprs(), &mut inputs[0])
    }

    fn output(&self, site: &Site) -> Output {
        Output::share(site.density(0))
    }

    fn state(&self, _: &Site) -> State {
        State::NONE
    }

    fn cost(&self, site: &Site, _: &State) -> Estimate {
        let warming = if self.warming.is_some() { 12.0 } else { 0.0 };
        Estimate::per_tuple(16.0 + warming + site.writing() + exprs_cost(self.exprs()), Unmeasured::WorstCase)
    }

    fn instructions(&self, site: &Site, _: &State) -> Instructions {
        let judging = 4.0 * soft::IS_NAN + if self.warming.is_some() { 260.0 } else { 150.0 };
        let per_input = computing(self.exprs()) + judging + rare(TAKING + 30.0 + site.giving());
        Instructions { per_turn: usual(200.0), per_input, per_output: Count::ZERO }
    }

    fn footprint(&self, _: &Site) -> Footprint {
        Footprint::of(3000).computing(self.exprs())
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let (input, output, read) = (code.input_type(0), code.output_type(), code.scope().columns);
        let values = self.columns.iter().map(|&column| &read[column]).map(|field| quote!(row.#field));
        let body =
            code.names.fields(code.step().row).whole_row(output, values.chain([quote!(margin)]).enumerate());
        let row = ident(if self.columns.is_empty() { "_row" } else { "row" });
        let violation = code.function(
            "result",
            "A violation of",
            quote!((#row: &#input, margin: f64) -> #output { #body }),
        );
        let tally = code.memory(
            "tally",
            "What the report says of a requirement.",
            quote!(ops::Tally = ops::Tally::new()),
        );
        let (check, warm_up) = (self.emit_check(code), optional(self.warming.as_ref().map(Warming::limits)));
        let new = ident(if self.trigger.is_some() { "whenever" } else { "always" });
        code.stage(quote!(ops::Require::#new(#check, #violation, #warm_up, &#tally)))
    }

    fn model(&self, setting: &mut Setting) -> Model {
        let mut failing = setting.condition();
        setting.as_declared(transfer(move |tuple| {
            (!tuple.is_gap && failing.is_high()).then(|| Tuple::row(tuple.time))
        }))
    }
}
