//! The steps with keys: the functions that make and read their keys, their tables, and their wiring.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::expr::Scope;
use super::queries::parameters;
use super::wiring::{nested, policy, windows};
use super::{Emitter, doc, ident, number, span};
use crate::lower::{RowId, Shape, Step, StepId, Work, words};
use crate::query::{Job, Keying, Match, PerKey};
use crate::size::{self, Table};
use crate::units::Span;

pub const OPERATORS: [&str; 21] = [
    "Alarms",
    "Band",
    "Both",
    "Cache",
    "Closed",
    "Evidence",
    "Expiry",
    "Group",
    "Groups",
    "Limits",
    "Link",
    "List",
    "Match",
    "PerKey",
    "Probes",
    "Punctuate",
    "Stamp",
    "Tally",
    "Timer",
    "Totals",
    "Tracking",
];

fn shape(Shape { points, words }: Shape) -> TokenStream {
    let [points, words] = [points, words].map(number);
    quote!(#points, #words)
}

impl Emitter<'_> {
    fn input_of(&self, step: &Step, port: usize) -> RowId {
        self.analysis.circuit.input(step, port).row
    }

    /// Each of the `key` columns of `row`, with the word at which it begins; and the type of the key.
    fn layout(&self, row: RowId, key: &[usize]) -> (Vec<(&Ident, TokenStream)>, TokenStream) {
        let (schema, fields) = (&self.analysis.circuit.rows[row].schema, self.names.fields(row));
        let before = |count: usize| number(words(schema, key[..count].iter().copied()));
        let all = before(key.len());
        ((0..key.len()).map(|place| (&fields[key[place]], before(place))).collect(), quote!(Key<#all>))
    }

    /// The key of `row`, and its type.
    fn key_of(&self, row: RowId, key: &[usize]) -> (TokenStream, TokenStream) {
        let (parts, ty) = self.layout(row, key);
        let parts = parts.iter().map(|(field, at)| quote!(.with(#at, row.#field)));
        (quote!(Key::LEAST #(#parts)*), ty)
    }

    fn key_function(&self, id: StepId, port: usize, key: &[usize]) -> TokenStream {
        let (step, circuit) = (&self.analysis.circuit.steps[id], &self.analysis.circuit);
        let nodes = &self.analysis.query.nodes;
        let about = doc(format!(
            "The key of a tuple of `{}` in `{}`.",
            nodes[circuit.input(step, port).node].name,
            nodes[step.node].name
        ));
        let (name, input) =
            (self.names.local(id, &format!("key{port}")), self.names.row(self.input_of(step, port)));
        let ((value, ty), row) =
            (self.key_of(self.input_of(step, port), key), ident(if key.is_empty() { "_row" } else { "row" }));
        quote!(#about #[inline] pub fn #name(#row: &#input) -> #ty { #value })
    }

    /// The parameter `key`, and a statement that makes of it a `row` of the input, with the key columns alone.
    pub(super) fn key_as_row(&self, step: &Step, key: &[usize], is_read: bool) -> (TokenStream, TokenStream) {
        let (row, (parts, ty)) = (self.input_of(step, 0), self.layout(self.input_of(step, 0), key));
        if key.is_empty() || !is_read {
            return (quote!(_key: &#ty), quote!());
        }
        let (name, parts) =
            (self.names.row(row), parts.iter().map(|(field, at)| quote!(#field: key.get(#at))));
        let rest =
            (key.len() < self.analysis.circuit.rows[row].columns().count()).then(|| quote!(..Row::NULL));
        (quote!(key: &#ty), quote!(let row = #name { #(#parts,)* #rest };))
    }

    /// Its items in `queries.rs`.
    pub(super) fn keyed_query(&self, id: StepId, step: &Step, scope: Scope) -> Vec<TokenStream> {
        let (node, output) = (&self.analysis.query.nodes[step.node], self.names.row(step.row));
        let about = |what: &str| doc(format!("{what} `{}`.", node.name));
        let summary = |aggregate, key: &[usize]| {
            let (about, [declaration, methods, row, state]) =
                (about("What a group keeps for"), self.summary(id, step, aggregate, Some(key), scope));
            vec![self.key_function(id, 0, key), quote!(#about #declaration), methods, row, state]
        };
        match &step.work {
            Work::Groups(own) => summary(&own.aggregate, &own.keying.columns),
            Work::PerKey(PerKey { keying, job: Job::Totals(aggregate) }) => {
                summary(aggregate, &keying.columns)
            }
            Work::PerKey(PerKey { keying, job: Job::Select(select) }) => [
                vec![self.key_function(id, 0, &keying.columns)],
                self.formula(id, step, select, Some(keying), scope),
            ]
            .concat(),
            Work::PerKey(PerKey { keying, job: Job::Alarm(alarm) }) => {
                let crate::query::Op::PerKey(PerKey { keying: declared, .. }) = &node.op else {
                    unreachable!("it is that node's step")
                };
                let (fields, own) = (self.names.fields(step.row), self.names.fields(self.input_of(step, 0)));
                let (keys, state) =
                    (declared.columns.iter().map(|&column| &own[column]), &fields[fields.len() - 1]);
                let (name, (key, row), about) = (
                    self.names.local(id, "result"),
                    self.key_as_row(step, &keying.columns, true),
                    about("The row for a state of"),
                );
                let result = quote!(#about pub fn #name(#key, active: bool) -> #output { #row #output { #(#fields: row.#keys,)* #state: Some(active) } });
                vec![
                    self.key_function(id, 0, &keying.columns),
                    self.conditions(id, step, alarm, scope),
                    result,
                ]
            }
            Work::Match(own) => {
                let keys = own
                    .windows
                    .iter()
                    .enumerate()
                    .map(|(port, window)| self.key_function(id, port, &window.key));
                let ((signature, body), about) = (
                    self.combination(id, step, own.windows.len(), &own.columns),
                    about("The row that the inputs make for"),
                );
                keys.chain([quote!(#about #[inline] pub fn #signature { #body })]).collect()
            }
            Work::Punctuate(own, _) => {
                let (name, input, time) =
                    (self.names.local(id, "read"), self.input_of(step, 0), parameters(&own.when).0);
                let (key, ty) = self.key_of(input, &own.template.columns().collect::<Vec<_>>());
                let (input, is_met) =
                    (self.names.row(input), own.when.as_ref().map_or(quote!(true), |when| scope.truth(when)));
                let about = about("The key of a row, and whether it can be a punctuation, in");
                vec![
                    quote!(#about #[inline] pub fn #name(#time: Time, row: &#input) -> (#ty, bool) { (#key, #is_met) }),
                ]
            }
            _ => Vec::new(),
        }
    }

    /// Its item in `rows.rs`, if `row` is a punctuation.
    pub(super) fn closing(&self, row: RowId) -> Option<TokenStream> {
        let circuit = &self.analysis.circuit;
        let own =
            shape(circuit.steps.iter().filter(|step| step.row == row).find_map(|step| circuit.shape(step))?);
        let (name, about) =
            (self.names.row(row), doc("A punctuation: the words of its points, and of all its key."));
        Some(quote!(#about pub type #name = Closing<#own>;))
    }

    /// Its items in `memory.rs`.
    pub(super) fn keyed_states(&self, id: StepId, step: &Step) -> Vec<TokenStream> {
        let (circuit, tables) = (&self.analysis.circuit, &self.analysis.sizes.steps[id].tables);
        let (summary, formula) = (self.names.summary(id), self.names.formula(id));
        let table = |port: usize, value: TokenStream, why: &str| {
            let (own, name, about) = (&tables[port], self.names.global(id, &format!("keys{port}")), doc(why));
            let [words, keys, buckets] = [own.words as u64, own.keys, own.buckets()].map(number);
            quote!(#about pub static #name: Storage<#words, #value, #keys, #buckets> = Storage::new();)
        };
        let slab = |suffix: &str, element: TokenStream, count: u64, why: &str| {
            self.slab(id, suffix, element, count, why)
        };
        match &step.work {
            Work::Groups(own) => vec![
                table(
                    0,
                    {
                        let held = number(u8::from(own.holding.is_some()));
                        quote!(Group<#summary, #held>)
                    },
                    "The open pane of each of `max_groups` keys.",
                ),
                slab(
                    "order",
                    quote!(u32),
                    2 * tables[0].keys,
                    "The keys that a window has yet to give, and those that stay.",
                ),
                slab(
                    "state",
                    quote!(#summary),
                    size::earlier_summaries(own) * tables[0].keys,
                    "Their earlier panes, if windows overlap.",
                ),
            ],
            Work::PerKey(own) => {
                let (value, histories) = match &own.job {
                    Job::Select(select) => {
                        let keying = Keying { max_groups: Some(tables[0].keys), ..own.keying.clone() };
                        (quote!(#formula), self.histories(id, step, select, Some(&keying)))
                    }
                    Job::Alarm(alarm) if alarm.timers().next().is_some() => {
                        let why = "The keys whose change is due without a tuple.";
                        (quote!(Latch), vec![slab("timers", quote!(Timer), tables[0].keys, why)])
                    }
                    Job::Where(_) | Job::Alarm(_) => (quote!(Latch), Vec::new()),
                    Job::Totals(aggregate) => {
                        let held = number(u8::from(aggregate.holds()));
                        (quote!(Tally<#summary, #held>), Vec::new())
                    }
                };
                [vec![table(0, quote!(Aged<#value>), "The state of each of `max_groups` keys.")], histories]
                    .concat()
            }
            Work::Match(own) => {
                let window = |(port, Table { tuples, .. }): (usize, &Table)| {
                    let (input, row) = (
                        &self.analysis.query.nodes[circuit.input(step, port).node].name,
                        self.names.row(self.input_of(step, port)),
                    );
                    let why = match circuit.tunings[id].table(port).reach.or(own.windows[port].within) {
                        Some(within) => format!("The tuples of `{input}` within {within}."),
                        None => format!(
                            "The tuples of `{input}` whose keys are open: `max_per_key` for each of `max_groups`."
                        ),
                    };
                    [
                        slab(&format!("rows{port}"), quote!(#row), *tuples, &why),
                        slab(&format!("links{port}"), quote!(Link), *tuples, "Their times, and their order."),
                        table(port, quote!(List), "Their index."),
                    ]
                };
                tables.iter().enumerate().flat_map(window).collect()
            }
            _ => Vec::from_iter(
                circuit
                    .shape(step)
                    .map(shape)
                    .map(|own| table(0, quote!(Aged<Closed<#own>>), "What has been closed.")),
            ),
        }
    }

    fn matching(&self, id: StepId, own: &Match) -> (TokenStream, TokenStream) {
        let window = |(port, window): (usize, &crate::query::Window)| {
            let (reader, key) = (self.reader(id, port), self.names.local(id, &format!("key{port}")));
            let [index, rows, links] =
                ["keys", "rows", "links"].map(|what| self.names.global(id, &format!("{what}{port}")));
            let within = span(window.within.unwrap_or(Span::UNBOUNDED));
            let (keys, per_key) = (
                own.max_groups.map_or(quote!(usize::MAX), number),
                window.max_per_key.map_or(quote!(u32::MAX), number),
            );
            let (gauges, witnessed) = (self.gauges(id, port), self.witnessed(id, port));
            quote!(keyed::Window::new(
                (#reader, queries::#key),
                Limits { within: #within, keys: #keys, per_key: #per_key },
                (memory::#index.table(|| List::EMPTY), #gauges),
                (memory::#rows.take(Row::NULL), memory::#links.take(Link::FREE))
            ) #witnessed)
        };
        let bands = own.bands.iter().map(|band| {
            let ([from, to], [least, most]) =
                ([band.from, band.to].map(number), [band.least, band.most].map(|end| number(end.0)));
            quote!(Band { from: #from, to: #to, least: Span(#least), most: Span(#most) })
        });
        let (combine, probes) =
            (self.names.local(id, "combine"), (0..own.windows.len()).map(|port| self.probes(id, port)));
        (
            quote!(Match::new(queries::#combine, &[#(#bands),*], [#(#probes),*])),
            nested(&own.windows.iter().enumerate().map(window).collect::<Vec<_>>()),
        )
    }

    /// Its operator and its input, for `main.rs`.
    pub(super) fn keyed_stage(&self, id: StepId, step: &Step) -> (TokenStream, TokenStream) {
        let function = |suffix: &str| {
            let name = self.names.local(id, suffix);
            quote!(queries::#name)
        };
        let [keys, order, state] = ["keys0", "order", "state"].map(|suffix| self.names.global(id, suffix));
        let (key, summary, first) = (function("key0"), self.names.summary(id), self.reader(id, 0));
        let gauges = self.gauges(id, 0);
        let readers: Vec<TokenStream> = (0..step.inputs.len()).map(|port| self.reader(id, port)).collect();
        let closings =
            self.analysis.circuit.closings(step).map_or(quote!(()), |_| readers[readers.len() - 1].clone());
        match &step.work {
            Work::Groups(own) => {
                let ((windows, behind), stamp) =
                    (windows(&own.aggregate), ident(if own.is_instant { "Start" } else { "End" }));
                let expiry = own.holding.map(|holding| {
                    let (idle, at_gaps) =
                        (span(own.keying.idle.unwrap_or(Span::UNBOUNDED)), holding.timeout.is_some());
                    quote!(.with(Expiry { idle: #idle, at_gaps: #at_gaps }))
                });
                let operator = quote!(Groups::new(
                    (#key, queries::#summary::row),
                    (#windows, Stamp::#stamp),
                    (memory::#keys.table(|| Group::EMPTY), #gauges),
                    memory::#order.take(0),
                    memory::#state.take(Summary::EMPTY)
                ) #behind #expiry);
                (operator, first)
            }
            Work::PerKey(PerKey { keying, job }) => {
                let (behaviour, memory) = match job {
                    Job::Where(_) | Job::Select(_) => {
                        let formula = self.names.formula(id);
                        (quote!(Tracking::NEW), quote!(queries::#formula::maker()))
                    }
                    Job::Alarm(alarm) => {
                        let ([conditions, row], policy) =
                            (["conditions", "result"].map(function), policy(alarm));
                        (quote!(Alarms::new(#conditions, #row, #policy)), quote!(|| Latch::NEW))
                    }
                    Job::Totals(_) => (quote!(Totals::new(queries::#summary::row)), quote!(|| Tally::EMPTY)),
                };
                let timers = self.names.global(id, "timers");
                let timed = matches!(job, Job::Alarm(alarm) if alarm.timers().next().is_some())
                    .then(|| quote!(.timed(memory::#timers.take(Timer::FREE))));
                let (idle, witnessed) = (span(keying.idle.unwrap_or(Span::UNBOUNDED)), self.witnessed(id, 0));
                (
                    quote!(PerKey::new(#behaviour, #key, #idle, (memory::#keys.aged(#memory), #gauges)) #witnessed #timed),
                    quote!((#first, #closings)),
                )
            }
            Work::Match(own) => {
                let (operator, windows) = self.matching(id, own);
                (operator, quote!((#windows, #closings)))
            }
            Work::Punctuate(own, _) => {
                let (read, evidence) =
                    (function("read"), ident(if own.when.is_some() { "Condition" } else { "Order" }));
                let reopening = self.analysis.circuit.reopens(id).then(|| quote!(.reopening()));
                (
                    quote!(Punctuate::new(#read, Evidence::#evidence, memory::#keys.aged(|| Closed::NOTHING)) #reopening),
                    first,
                )
            }
            Work::Both(_) => {
                (quote!(Both::new(memory::#keys.aged(|| Closed::NOTHING))), quote!([#(#readers),*]))
            }
            _ => (quote!(Union::NEW), quote!([#(#readers),*])),
        }
    }
}
