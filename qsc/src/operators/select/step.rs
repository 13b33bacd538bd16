//! The step that computes columns.

use super::banks;
use crate::expr::{Band, Filter, Instrument, Stateful};
use crate::operators::prelude::*;

#[derive(Debug)]
pub struct Compute {
    pub select: Select,
    /// Set if it has functions that remember, each call of which is an entry of its own.
    pub is_stateful: bool,
    pub persists: bool,
}

/// The tuples that `delay` keeps to reach back so far, with room for a replay that is denser than declared.
pub fn history_length(site: &Site, input: Envelope, longest: Span) -> u64 {
    (slots(DENSER * input.within(longest)) + SPARE).max(site.least_history())
}

fn function_bytes(function: &Stateful, arguments: &[Expr], history: impl Fn(Span) -> u64) -> Bytes {
    let value = Bytes(arguments.first().map_or(0, |value| value.ty.layout().0.next_multiple_of(8)));
    match (function, function.history()) {
        (Stateful::Filter(Filter { timing: Some(timing), .. }), _) => {
            Bytes(16).times(1 + timing.modes.len() as u64)
        }
        (Stateful::Filter(filter), _) => {
            Bytes(if filter.is_single { 8 } else { 16 }).times(filter.sections.len() as u64)
        }
        (Stateful::Instrument(Instrument::Fir { taps, .. }), _) if arguments[0].ty == Type::F32 => {
            Bytes(16) + Bytes(4).times(taps.len() as u64)
        }
        (&Stateful::MovingMedian(length), _) => Bytes(16).times(2 + expr::median_nodes(length)),
        (Stateful::Tacho, _) => Bytes(192),
        (Stateful::Instrument(instrument), _) => Bytes(instrument.bytes()),
        (Stateful::Pid { .. }, _) => Bytes(64),
        // With its matrices.
        (Stateful::Lti(system), _) => Bytes(8).times(66 * (1 + system.denominator.len() as u64).pow(2)),
        (_, longest) => Bytes(48) + (Bytes(16) + value).times(longest.map_or(1, history)),
    }
}

impl Select {
    /// The key of its state. A recurrence is known by its name, so that its formula can be edited.
    pub fn state_key(&self) -> String {
        let calls = key_list(self.stateful_calls().map(|(entry, stateful, arguments)| match stateful {
            Stateful::Recurrence { name, .. } => format!("{}:{name} {}", name.len(), self.entries[entry].ty),
            Stateful::Filter(Filter { name: Some(_), .. }) | Stateful::Instrument(_) => {
                format!("{} {}", stateful.encode(), key_list(arguments.iter().map(expr_key)))
            }
            Stateful::Filter(filter) => {
                let timed =
                    filter.timing.as_ref().map_or(String::new(), |timing| format!("timed {} ", timing.holds));
                format!("{timed}{} {} {}", band(filter.band), filter.order, expr_key(&arguments[0]))
            }
            Stateful::MovingMedian(_) => expr_key(&self.entries[entry]),
            Stateful::Travel { .. } => key_list(arguments[..2].iter().map(expr_key)),
            // Its set point and its gains can be edited without a bump.
            Stateful::Pid { .. } => format!("pid {}", expr_key(&arguments[1])),
            Stateful::Since { .. } => {
                format!("{} {}", stateful.encode(), key_list(arguments.iter().map(expr_key)))
            }
            Stateful::Lti(_) => format!("{} {}", stateful.encode(), expr_key(&arguments[0])),
            _ => format!("{} {}", stateful.name(), key_list(arguments.first().map(expr_key))),
        }));
        format!("track {calls}")
    }

    /// The size of what its functions remember. `history` gives the tuples that reach back so far.
    pub fn state_bytes(&self, history: impl Fn(Span) -> u64) -> Bytes {
        self.stateful_calls().map(|(_, call, arguments)| function_bytes(call, arguments, &history)).sum()
    }

    /// That of an operator with so much `code` of its own. Histories and medians have statics, and the matrices of `lti` are
    /// constants.
    pub fn footprint(&self, code: u64) -> Footprint {
        let mut footprint = Footprint::of(code).computing(&self.entries);
        for (_, call, arguments) in self.stateful_calls() {
            let all = function_bytes(call, arguments, |_| 1);
            let (inline, constants) = match call {
                Stateful::MovingMedian(_) => (Bytes(32), Bytes(0)),
                Stateful::Lti(system) => {
                    let inline = Bytes(8).times(6 + system.denominator.len() as u64);
                    (inline, Bytes(all.0 - inline.0))
                }
                _ => (all, Bytes(0)),
            };
            footprint.inline_state = footprint.inline_state + inline;
            footprint.constants = footprint.constants + constants;
        }
        footprint
    }

    /// Why its delays keep what they do.
    pub fn delays(&self, input: Envelope) -> Vec<Term> {
        self.stateful_calls().filter_map(|(_, call, _)| Some(density(input, call.history()?))).collect()
    }

    /// The entry that gives a recurrence which is not `live`, though a live one reads its earlier value.
    fn recalled(&self, live: &[bool]) -> Option<usize> {
        let is_recalled = |slot: usize| {
            let recalls = |expr: &Expr| matches!(&expr.kind, Kind::Stateful(function, _) if **function == Stateful::Recall(slot));
            self.entries.iter().zip(live).any(|(expr, &is_live)| is_live && recalls(expr))
        };
        let (recurrence, ..) = self.stateful_calls().find(|&(entry, stateful, _)| {
            matches!(stateful, &Stateful::Recurrence { slot, .. } if !live[entry] && is_recalled(slot))
        })?;
        self.entries.iter().position(|expr| expr.contains(|kind| *kind == Kind::Entry(recurrence)))
    }

    pub fn trim(&mut self, needed: &[bool], input: &mut [bool]) -> Trim {
        let mut given = vec![false; self.entries.len()];
        self.columns.iter().zip(needed).for_each(|(&entry, is_needed)| given[entry] |= is_needed);
        let mut live = live_entries(&self.entries, &given);
        while let Some(entry) = self.recalled(&live) {
            given[entry] = true;
            live = live_entries(&self.entries, &given);
        }
        let stateful_calls = self.stateful_calls().enumerate();
        let states =
            stateful_calls.filter(|(_, (entry, ..))| !live[*entry]).map(|(place, _)| place).collect();
        cut(&mut self.entries, &live);
        note_reads(&self.entries, input);
        Trim { states, ..Trim::default() }
    }
}

fn band(band: Band) -> String {
    match band {
        Band::Below(edge) => format!("below {edge} Hz"),
        Band::Above(edge) => format!("above {edge} Hz"),
        Band::Between(low, high) => format!("between {low} and {high} Hz"),
        Band::Outside(low, high) => format!("outside {low} to {high} Hz"),
    }
}

impl Work for Compute {
    fn traits(&self, _: &Step) -> Traits {
        let intake = Intake::Map.if_short(&self.select.entries, !banks::banks(&self.select).is_empty());
        // A copy of its state is made once in a turn, and between two tuples.
        let intake = if self.persists { Intake::Tuples } else { intake };
        Traits { intake, ..Traits::row_by_row(Rows::Made) }
    }

    fn identity(&self) -> Identity {
        match self.is_stateful {
            true => Identity::new(self.select.state_key(), tuple("Track", &[&self.select])),
            false => Identity::new("select", tuple("Select", &[&self.select])),
        }
    }

    fn trim(&mut self, needed: &mut [bool], inputs: &mut [Vec<bool>]) -> Trim {
        self.select.trim(needed, &mut inputs[0])
    }

    fn output(&self, site: &Site) -> Output {
        Output::share(site.density(0))
    }

    fn state(&self, site: &Site) -> State {
        let state =
            State::of(self.select.state_bytes(|longest| history_length(site, site.density(0), longest)));
        let delays = self.select.delays(site.density(0));
        if delays.is_empty() { state } else { state.because("the history of its delays".into(), delays) }
    }

    fn cost(&self, site: &Site, _: &State) -> Estimate {
        let each = site.writing() + exprs_cost(&self.select.entries);
        // Made-up events come evenly, which spares such a filter its work.
        let is_timed = |(_, call, _): (_, &Stateful, _)| matches!(call, Stateful::Filter(filter) if filter.timing.is_some());
        // So they do an uneven `lti`, and they leave a history of margins nothing to search. A quarter of those estimates is spare.
        let is_spared = |call: &&Stateful| match call {
            Stateful::Lti(system) => !system.is_even,
            _ => call.interval().and(call.history()).is_some(),
        };
        let spared = self.select.stateful_calls().map(|(_, call, _)| call).filter(is_spared);
        let spared: f64 = spared.map(|call| 0.75 * expr_cost(&call.clone().of(Vec::new(), Type::F64))).sum();
        let has_timed = self.select.stateful_calls().any(is_timed);
        let per_tuple = if has_timed { each } else { spared + branches_cost(&self.select.entries) };
        Estimate::per_tuple(each, Unmeasured::Work { per_tuple, per_turn: 0.0 })
    }

    fn instructions(&self, site: &Site, _: &State) -> Instructions {
        let entries = &self.select.entries;
        Instructions {
            per_turn: starting(entries) + SLICES,
            ..Instructions::per_tuple(computing(entries) + site.passing())
        }
    }

    fn footprint(&self, _: &Site) -> Footprint {
        self.select.footprint(300)
    }

    fn emit(&self, code: &mut Code) -> Option<Stage> {
        let (given, input) = (gaps(code.step().marks_gaps), code.input(0));
        if !self.is_stateful {
            let (parameters, output) = (code.parameters(&self.select.entries), code.output_type());
            let body = code.construct(&self.select, code.scope(), &[]);
            let select =
                code.function("select", "The columns of", quote!((#parameters) -> #output { #body }));
            return code.stage(quote!(ops::Select::new(#select, #given)));
        }
        let is_inner = input.node == code.step().node;
        let read = gaps(input.marks_gaps && (is_inner || code.query.nodes[input.node].schema.marks_gaps()));
        let formula = code.formula(&self.select, None);
        let simd = banks::simd(code, !banks::banks(&self.select).is_empty());
        code.stage(quote!(ops::Track::new(queries::#formula::new(), [#read, #given]) #simd))
    }

    fn model(&self, setting: &mut Setting) -> Model {
        setting.as_declared(forward(setting.step().marks_gaps))
    }
}
