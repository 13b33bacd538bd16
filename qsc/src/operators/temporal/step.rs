//! The step of one temporal function that looks back, or of several that look equally far ahead.

use std::collections::VecDeque;

use crate::expr::Stateful;
use crate::operators::prelude::*;
use crate::operators::select::history_length;

#[derive(Debug)]
pub struct Temporal {
    /// Its last columns are the two operands of each call, and then the value of each.
    pub select: Select,
    pub call: Stateful,
    pub calls: usize,
    /// The columns that a repeated row has false.
    pub edges: Vec<usize>,
    /// If it repeats rows: the most tuples that it gives for each.
    pub growth: Option<f64>,
}

impl Code<'_> {
    /// The method that makes those of `edges` false which the step's row has.
    pub fn clearing(&self, edges: &[usize]) -> TokenStream {
        let (fields, output) = (self.names.fields(self.step().row), self.output_type());
        let fields: Vec<_> = edges
            .iter()
            .filter(|&&column| self.row().carried[column])
            .map(|&column| &fields[column])
            .collect();
        let row = ident(if fields.is_empty() { "_row" } else { "row" });
        quote!(#[inline] fn repeat(#row: &mut #output) { #(row.#fields = Some(false);)* })
    }

    /// The method that makes the step's row of a tuple of its input.
    pub fn widening(&self, select: &Select) -> TokenStream {
        let (parameters, output) = (self.parameters(&select.entries), self.output_type());
        let body = self.construct(select, self.scope(), &[]);
        quote!(#[inline] fn row(#parameters) -> #output { #body })
    }
}

impl Temporal {
    fn interval(&self) -> Span {
        self.call.interval().unwrap_or_default()
    }

    fn looks_ahead(&self) -> bool {
        matches!(self.call, Stateful::Until { .. })
    }

    /// The last instant of an interval has to be over.
    pub fn wait(&self) -> Span {
        if self.looks_ahead() { self.interval() + INSTANT } else { Span::ZERO }
    }

    fn first_operand(&self) -> usize {
        self.select.columns.len() - 3 * self.calls
    }

    /// How many tuples it keeps something of, and how much.
    fn slots(&self, site: &Site) -> (u64, Bytes) {
        let count = history_length(site, site.density(0), self.interval());
        match self.looks_ahead() {
            true => (count, site.row().bytes() + Bytes(16).times(self.calls as u64)),
            false => (self.call.history().map_or(0, |_| count), Bytes(16)),
        }
    }

    /// Adds the type that lays out its rows, and returns the path of that.
    fn emit_calls(&self, code: &mut Code) -> TokenStream {
        let (name, input, output) =
            (code.names.type_of(code.id, "Calls"), code.input_type(0), code.output_type());
        let (fields, first, count) =
            (code.names.fields(code.step().row), self.first_operand(), number(self.calls));
        let operands = (0..self.calls).map(|call| {
            let [a, b] = [0, 1].map(|side| &fields[first + 2 * call + side]);
            quote!([row.#a, row.#b])
        });
        let values = (0..self.calls).map(|call| {
            let (field, call) = (&fields[first + 2 * self.calls + call], index(call));
            quote!(row.#field = values[#call];)
        });
        let (about, row, repeat) = (
            code.about("The temporal functions of"),
            code.widening(&self.select),
            code.clearing(&self.edges),
        );
        let values = block(values);
        code.items.queries.extend([
            quote!(#about pub struct #name;),
            quote! {
                impl ops::temporal::Calls<#count> for #name {
                    type Input = #input;
                    type Output = #output;
                    #row
                    #[inline]
                    fn operands(row: &#output) -> [[f64; 2]; #count] { [#(#operands),*] }
                    #[inline]
                    fn set_values(row: &mut #output, values: [f64; #count]) { #values }
                    #repeat
                }
            },
        ]);
        quote!(queries::#name)
    }
}

impl Work for Temporal {
    fn traits(&self, _: &Step) -> Traits {
        let hindsight = self.interval();
        Traits { pace: Pace::Clocked, reads_ahead: false, hindsight, ..Traits::row_by_row(Rows::Made) }
    }

    fn identity(&self) -> Identity {
        let operands = self.select.columns[self.first_operand()..]
            .iter()
            .map(|&entry| expr_key(&self.select.entries[entry]));
        let state = format!("{} {} {}", self.call.encode(), self.growth.is_some(), key_list(operands));
        Identity::new(state, tuple("Temporal", &[&self.call, &self.select, &self.growth]))
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        needed[self.first_operand()..].fill(true);
        self.select.trim(needed, &mut inputs[0])
    }

    /// A row is repeated a fixed time before or after a tuple at which an operand has changed, or before the end.
    fn output(&self, site: &Site) -> Output {
        Output::share(site.density(0).times(self.growth.unwrap_or(1.0)))
    }

    fn state(&self, site: &Site) -> State {
        let (count, each) = self.slots(site);
        let state = State::of(Bytes(128) + each.times(count + 2));
        let holds =
            if self.looks_ahead() { "the tuples of its look-ahead" } else { "the margins of its interval" };
        if count == 0 {
            state
        } else {
            state.because(holds.into(), vec![density(site.density(0), self.interval())])
        }
    }

    fn cost(&self, site: &Site, _: &State) -> Estimate {
        let of_calls = self.calls as f64 * expr_cost(&self.call.clone().of(Vec::new(), Type::F64));
        let per_input = 12.0 + of_calls + 2.0 * site.writing() + exprs_cost(&self.select.entries);
        let per_output = 12.0 + of_calls + 2.0 * site.writing();
        let searching = if self.call.history().is_some() { 2.0 * of_calls } else { 0.0 };
        let per_tuple = searching + branches_cost(&self.select.entries);
        Estimate {
            fixed: 0.0,
            per_input,
            per_output,
            unmeasured: Unmeasured::Work { per_tuple, per_turn: 0.0 },
        }
    }

    fn instructions(&self, site: &Site, _: &State) -> Instructions {
        let calls = self.call.instructions() * self.calls as f64;
        let per_input = calls
            + computing(&self.select.entries)
            + (TAKING + 130.0 + site.giving() + 2.0 * site.row().copying());
        let per_output = calls + (130.0 + site.giving() + 2.0 * site.row().copying());
        Instructions { per_turn: usual(130.0), per_input, per_output }
    }

    fn footprint(&self, _: &Site) -> Footprint {
        Footprint::of(5000).computing(&self.select.entries)
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let (calls, interval, count) = (self.emit_calls(code), span(self.interval()), self.slots(code).0);
        if let Stateful::Until { is_alone, .. } = self.call {
            let (row, width) = (code.output_type(), number(self.calls));
            // Without an interval nothing changes between tuples, and the end must not get a row.
            let repeats = self.growth.is_some() && self.interval() > Span::ZERO;
            let why = format!("The tuples that wait for {}.", self.interval());
            let slots = code.slab("waiting", quote!(ops::temporal::Waiting<#row, #width>), count, &why);
            let gaps =
                gaps(code.input_row(0).schema.marks_gaps() || code.node().facts.marks == Marks::Watches);
            let window = quote!(ops::temporal::Window { interval: #interval, gaps: #gaps, repeats: #repeats, is_alone: #is_alone });
            return code.stage(
                quote!(ops::temporal::Until::new(#calls, #window, #slots.take(ops::temporal::Waiting::NONE))),
            );
        }
        let (ty, generics) = self.call.rust_type(&[]);
        let since = if count == 0 {
            quote!(stateful::#ty::#generics::NEW)
        } else {
            let why = format!("The margins of the latest {}.", self.interval());
            let slots = code.slab("past", quote!(stateful::Candidate), count, &why);
            quote!(stateful::#ty::#generics::new(#slots.take(stateful::Candidate::NONE), #interval))
        };
        code.stage(quote!(ops::temporal::Lapse::new(#calls, #since)))
    }

    fn model(&self, setting: &mut Setting) -> Model {
        // The statistics of the average rate count the repeated rows among the tuples.
        let share = self.growth.filter(|_| setting.is_free()).map(|growth| growth - 1.0);
        let model = model(self.looks_ahead(), self.interval(), share, setting.condition());
        setting.as_declared(model)
    }
}

/// Any given tuple can have a row repeated an interval before or after it, and so can a repeated one if the `share` of
/// those that do is all.
fn model(looks_ahead: bool, interval: Span, share: Option<f64>, mut changing: RandomVariable) -> Model {
    let (mut waiting, mut repeated, mut has_begun) =
        (VecDeque::<Tuple>::new(), VecDeque::<Time>::new(), false);
    let (wait, shift) =
        if looks_ahead { (interval, Span::ZERO - interval) } else { (Span::ZERO - INSTANT, interval) };
    Box::new(move |_, inputs, output| {
        let input = &mut inputs[0];
        output.start = input.start;
        loop {
            let [oldest, due] = [waiting.front().map(|tuple| tuple.time), repeated.front().copied()]
                .map(|time| time.unwrap_or(Time::NEVER));
            let next = oldest.min(due);
            if next != Time::NEVER
                && next + if next < oldest { wait.max(Span::ZERO) } else { wait } < input.progress()
            {
                let tuple =
                    if next < oldest { Tuple { is_repeated: true, ..Tuple::row(due) } } else { waiting[0] };
                if !output.push(tuple) {
                    return output.advance(next);
                }
                (has_begun, _) = (
                    true,
                    if next < oldest { repeated.pop_front() } else { waiting.pop_front().map(|_| next) },
                );
            } else if let Some(tuple) = input.pop() {
                waiting.push_back(tuple);
                let may_change = share.is_some_and(|share| share >= 1.0 || !tuple.is_repeated) && has_begun;
                repeated.extend((may_change && changing.is_high()).then(|| tuple.time + shift));
            } else {
                let earliest = if looks_ahead && share.is_some() {
                    input.progress() - interval
                } else {
                    input.progress()
                };
                return output.advance(next.min(earliest));
            }
        }
    })
}
