//! `calibration.rs`, in the library that `qsc profile` builds for a board: its steps, and made-up input for its ports.

use proc_macro2::TokenStream;
use quote::quote;
use serde_json::json;

use super::interface::{Interface, Port};
use crate::analysis::Analysis;
use crate::cost::chip;
use crate::emit::package;
use crate::identity::fingerprint;
use crate::ir::Site;
use crate::plan::{Chip, Type, table};
use crate::profile::board;
use crate::rust::{MARKER, Module, grid, ident, number, primitive, span};
use crate::units::Span;

/// For so many seconds, each of two rounds waits for the sake of a step that tuples rarely reach.
const PATIENCE: f64 = 2.0;

fn step(site: Site, analysis: &Analysis) -> TokenStream {
    let (node, counts) = (site.node(), chip::instructions(&site, &analysis.states[site.id]));
    let operator = table::string(&format!("{}.{}", node.section(), node.name));
    let fingerprint = fingerprint(site.query, site.circuit, site.id);
    let name = format!("\n[[step]]\noperator = {operator}\nfingerprint = \"{fingerprint}\"\n");
    let weights = [counts.per_input, counts.per_output].map(|count| number(count.usual.ceil() as u32));
    quote!(Step::new(#name, [#(#weights),*]))
}

/// The statement that pushes a port's tuples up to `now`.
fn feeding(port: &Port, feed: TokenStream) -> TokenStream {
    let fields = port.fields.holders.iter().zip(port.types()).map(|(holder, ty)| {
        let (name, first) = (&holder.name, number(holder.members[0]));
        let column = if holder.is_array() { quote!(member as u64 + #first) } else { quote!(#first) };
        let digit = quote!(calibration::digit(time, #column));
        let value = match ty {
            Type::Bool => quote!(#digit > 4),
            Type::Text(_) => quote!(core::array::from_fn(|at| if at == 0 { b'0' + #digit } else { 0 })),
            _ => {
                let (name, share) = (primitive(ty), ty.is_float().then(|| quote!(/ 10.0)));
                quote!(#name::from(#digit) #share)
            }
        };
        if holder.is_array() {
            quote!(#name: core::array::from_fn(|member| #value))
        } else {
            quote!(#name: #value)
        }
    });
    let (name, ty, time) = (&port.name, &port.ty, port.is_timed.then(|| quote!(time.0,)));
    quote!(while let Some(time) = #feed.until(now) { plan.sources.#name.push(#time ports::#ty { #(#fields),* }); })
}

pub fn module(analysis: &Analysis, chip: &Chip, interface: &Interface) -> Module {
    let (schedule, query) = (&analysis.schedule, &analysis.query);
    let (tables, jobs): (Vec<_>, Vec<_>) = (interface.tasks.iter().zip(&schedule.tasks).enumerate())
        .map(|(index, (task, timing))| {
            let sites = analysis.sites().filter(|site| schedule.grouping.task_of[site.id] == index);
            let (steps, table) = (sites.map(|site| step(site, analysis)), ident(&format!("steps{index}")));
            let (name, period) = (&task.name, span(timing.releases.least_period()));
            (
                quote!(let mut #table = [#(#steps),*];),
                quote!(Job::new(plan.tasks.#name, #period, &mut #table)),
            )
        })
        .unzip();
    let (feeds, pushes): (Vec<_>, Vec<_>) = (interface.sources.iter().enumerate())
        .map(|(index, port)| {
            let (node, feed) =
                (&query.nodes[analysis.circuit.steps[port.step].node], ident(&format!("feed{index}")));
            let offset = node.as_source().and_then(|source| source.offset);
            let grid = grid(node.rate, offset.map_or(Span::ZERO, |offset| offset.span));
            (quote!(let mut #feed = Feed::new(#grid);), feeding(port, quote!(#feed)))
        })
        .unzip();
    let sinks = interface.sinks.iter().map(|port| &port.name);
    let sources = || query.used().filter_map(|(_, node)| Some((node, node.as_source()?)));
    let period = span(sources().map(|(node, _)| node.rate.period()).min().unwrap_or(Span::millis(1)));
    let offsets = sources().map(|(_, source)| source.offset.map_or(Span::ZERO, |offset| offset.span));
    let (start, heading) = (span(offsets.min().unwrap_or_default()), board::heading(chip));
    let patience = number((PATIENCE * chip.clock.value.hertz()) as u64);
    let function = quote! {
        /// Runs the plan on made-up input for a few seconds, and gives its profile to `write` in pieces, for
        /// `qsc profile PLAN --from FILE`. `cycles` counts the processor's cycles, and wraps. The time of any interrupt
        /// counts as a step's. Returns false if the counter stands still, and on a second call.
        #[allow(unused_mut, unused_variables, reason = "a plan may have no port")]
        pub fn calibrate(mut cycles: impl FnMut() -> u32, mut write: impl FnMut(&str)) -> bool {
            let Some(mut plan) = crate::start() else { return false };
            #(#tables)*
            #(#feeds)*
            let mut serve = |now: Time| { #(#pushes)* #(while plan.sinks.#sinks.take().is_some() {})* };
            calibration::run(&SUBJECT, &mut [#(#jobs),*], &mut serve, &mut cycles, &mut write)
        }
    };
    let subject = quote! {
        const SUBJECT: Subject = Subject { heading: #heading, start: #start, period: #period, patience: #patience };
    };
    Module::new(quote!(#![doc = " Measures each step on the board."]), vec![subject, function])
        .importing(quote!(qsc_bare), ["calibration"])
        .importing(quote!(qsc_bare::calibration), ["Feed", "Job", "Step", "Subject"])
        .importing(quote!(crate), ["ports"])
}

/// The one function that C is given.
pub fn export(interface: &Interface) -> TokenStream {
    let name = ident(&format!("{}_calibrate", interface.prefix));
    quote! {
        #[unsafe(no_mangle)]
        extern "C" fn #name(cycles: extern "C" fn() -> u32, write: extern "C" fn(*const u8, usize)) -> bool {
            crate::calibrate(|| cycles(), |text| write(text.as_ptr(), text.len()))
        }
    }
}

pub fn header(chip: &Chip, Interface { prefix, .. }: &Interface) -> String {
    let (guard, clock) = (format!("QSC_{prefix}_H").to_uppercase(), chip.clock.value.to_string());
    let values = json!({ "marker": MARKER, "prefix": prefix, "guard": guard, "clock": clock });
    package::render(include_str!("../../../templates/library/calibration.hbs"), &values)
}
