//! The step that takes a machine's transitions.

use crate::operators::prelude::*;

/// A transition, with its condition bound.
#[derive(Clone, Debug)]
pub struct Rule {
    /// `None` is any state but `to`.
    pub from: Option<Vec<usize>>,
    pub to: usize,
    pub when: Option<Expr>,
    pub after: Span,
}

fields!(Rule => "Rule", from => "from", to => "to", when => "when", after => "after");

impl Rule {
    /// Whether its condition changes with time alone. `elapsed` is the column of the time in a state.
    pub fn polls(&self, elapsed: usize) -> bool {
        self.when.iter().any(|when| when.contains(|kind| [Kind::Time, Kind::Column(elapsed)].contains(kind)))
    }

    fn leaves(&self, state: usize) -> bool {
        self.from.as_ref().map_or(state != self.to, |from| from.contains(&state))
    }

    fn test(&self, scope: Scope) -> TokenStream {
        let state = match &self.from {
            Some(from) => {
                let from = from.iter().map(|&state| number(state));
                quote!(matches!(status.state, #(#from)|*))
            }
            None => {
                let to = number(self.to);
                quote!(status.state != #to)
            }
        };
        let after = nonzero(self.after).map(|after| quote!(&& status.elapsed >= #after));
        let when =
            self.when.as_ref().map(|when| scope.value(when)).map(|when| quote!(&& sql::is_true(#when)));
        quote!(#state #after #when)
    }
}

/// Its conditions are over its own row, which has the columns of its input and from `first` on those of the status.
#[derive(Debug)]
pub struct Stepping {
    pub states: Vec<String>,
    pub rules: Vec<Rule>,
    pub select: Select,
    pub first: usize,
    /// As in `Tracked`.
    pub edges: Vec<usize>,
    pub given: Option<usize>,
    /// Set if it also looks between tuples: that of its input.
    pub period: Option<Span>,
}

impl Stepping {
    fn conditions(&self) -> impl Iterator<Item = &Expr> + Clone {
        self.rules.iter().flat_map(|rule| &rule.when)
    }

    fn leaving(&self, state: usize) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(move |rule| rule.leaves(state))
    }

    /// The times in `state` at which a transition falls due, in order.
    fn timers(&self, state: usize) -> Vec<Span> {
        let afters = self.leaving(state).map(|rule| rule.after).filter(|&after| after > Span::ZERO);
        Vec::from_iter(std::collections::BTreeSet::from_iter(afters))
    }

    /// The least time from a transition to one that no tuple causes.
    fn shortest(&self) -> Option<Span> {
        Some((0..self.states.len()).flat_map(|state| self.timers(state)).fold(self.period?, Span::min))
    }

    fn show(&self, code: &Code) -> TokenStream {
        let (fields, ty) = (code.names.fields(code.step().row), code.row().schema.0[self.first].ty);
        let (text, names) = (rust_type(ty), &self.states);
        let value = |place: usize| match place.checked_sub(2).map(index) {
            Some(state) => quote!(Some(status.entries[#state])),
            None if place == 1 => quote!(status.elapsed.seconds()),
            None => quote!(const { [#(<#text>::constant(#names)),*] }[status.state]),
        };
        let shown = code.row().columns().filter(|&column| column >= self.first);
        let (fields, values): (Vec<_>, Vec<_>) =
            shown.map(|column| (&fields[column], value(column - self.first))).unzip();
        quote!(#(row.#fields = #values;)*)
    }

    /// The items by which it looks between tuples, if it does.
    fn timing(&self, code: &Code) -> Option<TokenStream> {
        let (period, count, states) = (span(self.period?), number(self.states.len()), 0..self.states.len());
        let timers = states
            .clone()
            .map(|state| self.timers(state).into_iter().map(span))
            .map(|timers| quote!(&[#(#timers),*]));
        let polls = states.map(|state| self.leaving(state).any(|rule| rule.polls(self.first + 1)));
        let (repeat, output) = (code.clearing(&self.edges), code.output_type());
        let given = self.given.map(|column| &code.names.fields(code.step().row)[column]);
        let given = given
            .map(|field| quote!(#[inline] fn is_given(row: &#output) -> bool { sql::is_true(row.#field) }));
        Some(quote! {
            const TIMERS: [&'static [Span]; #count] = [#(#timers),*];
            const POLLS: [bool; #count] = [#(#polls),*];
            const PERIOD: Option<Span> = Some(#period);
            #repeat
            #given
        })
    }
}

impl Work for Stepping {
    fn traits(&self, _: &Step) -> Traits {
        self.shortest().map_or(Traits::row_by_row(Rows::Made), |shortest| {
            Traits::summarising(Pace::Ticking(shortest), Span::ZERO)
        })
    }

    /// Its transitions can be edited while it stays in its state.
    fn identity(&self) -> Identity {
        let states = key_list(self.states.iter().map(|name| format!("{}:{name}", name.len())));
        Identity::new(format!("machine {states}"), tuple("Machine", &[&self.rules, &self.period]))
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        note_reads(self.conditions(), needed);
        self.given.into_iter().chain([self.first]).for_each(|column| needed[column] = true);
        self.select.trim(needed, &mut inputs[0])
    }

    /// It looks once for each timer of a state that it enters, and once in each period.
    fn output(&self, site: &Site) -> Output {
        let Some(shortest) = self.shortest() else { return Output::share(site.density(0)) };
        let timed = Envelope::new(1.0, 1.0 / shortest.seconds());
        let (rows, timers) =
            (site.density(0).plus(timed), (0..self.states.len()).map(|state| self.timers(state).len()).max());
        Output {
            effort: Some(rows.times(1.0 + timers.unwrap_or(0) as f64).plus(timed)),
            ..Output::share(rows)
        }
    }

    fn state(&self, site: &Site) -> State {
        State::of(Bytes(8).times(4 + self.states.len() as u64) + site.row().bytes())
    }

    fn cost(&self, site: &Site, _: &State) -> Estimate {
        let looking =
            16.0 + 3.0 * site.writing() + 3.0 * self.rules.len() as f64 + exprs_cost(self.conditions());
        let (per_input, per_output) =
            if self.period.is_some() { (site.writing(), looking) } else { (looking, 0.0) };
        Estimate { fixed: 0.0, per_input, per_output, unmeasured: Unmeasured::WorstCase }
    }

    fn instructions(&self, site: &Site, _: &State) -> Instructions {
        let timers = 20.0 * self.rules.len() as f64;
        let looking = computing(self.conditions()).rarely()
            + (110.0 + timers + 3.0 * site.row().copying() + site.giving());
        let per_output = if self.period.is_some() { looking.rarely() } else { Count::ZERO };
        Instructions { per_turn: usual(40.0 + timers), per_input: looking + TAKING, per_output }
    }

    fn footprint(&self, _: &Site) -> Footprint {
        Footprint::of(2500 + 200 * self.rules.len() as u64)
            .computing(self.conditions())
            .computing(&self.select.entries)
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let (name, input, output) =
            (code.names.type_of(code.id, "Chart"), code.input_type(0), code.output_type());
        let (count, scope) = (number(self.states.len()), code.scope_of(code.step().row));
        let (tests, targets): (Vec<_>, Vec<_>) =
            self.rules.iter().map(|rule| (rule.test(scope), number(rule.to))).unzip();
        let ((time, row), status) =
            (parameters(self.conditions()), ident(if tests.is_empty() { "_status" } else { "status" }));
        let (copy, show, timing) = (code.widening(&self.select), self.show(code), self.timing(code));
        let numbered = self.states.iter().enumerate().map(|(number, name)| format!("{number} is `{name}`"));
        let about = doc(format!(
            "The machine `{}`, whose state {}.",
            code.node().name,
            Vec::from_iter(numbered).join(", ")
        ));
        code.items.queries.extend([
            quote!(#about pub struct #name;),
            quote! {
                impl ops::Chart<#count> for #name {
                    type Input = #input;
                    type Output = #output;
                    #timing
                    #copy
                    #[inline]
                    fn show(row: &mut #output, status: &ops::Status<#count>) { #show }
                    #[inline]
                    fn transition(#time: Time, #row: &#output, #status: &ops::Status<#count>) -> Option<usize> {
                        #(if #tests { return Some(#targets); })*
                        None
                    }
                }
            },
        ]);
        code.stage(quote!(ops::Machine::new(queries::#name)))
    }

    /// Among steps it can move on as soon as it may after each row.
    fn model(&self, setting: &mut Setting) -> Model {
        let Some(shortest) = self.shortest().filter(|_| setting.is_free()) else {
            return setting.as_declared(forward(true));
        };
        let (mut moving, mut due) = (setting.condition(), Time::NEVER);
        Box::new(move |_, inputs, output| {
            let input = &mut inputs[0];
            output.start = input.start;
            while let Some(tuple) = (due < input.progress()).then(|| Tuple::row(due)).or(input.offer()) {
                if !output.push(Tuple { is_repeated: false, ..tuple }) {
                    break;
                } else if due >= input.progress() {
                    input.pop();
                }
                due = if !tuple.is_gap && moving.is_high() { tuple.time + shortest } else { Time::NEVER };
            }
            output.advance(due.min(input.progress()));
        })
    }
}
