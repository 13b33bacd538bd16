//! The plants: their formulas, and the calls that put them between a sink and its source.

use proc_macro2::TokenStream;
use quote::quote;

use super::Emitter;
use crate::expr::{Column, Expr, Kind};
use crate::ir::{Code, Connector, Driven, Envelope, Plant, StepId, Wiring};
use crate::operators::select::Select;
use crate::plan::Type;
use crate::rust::{Scope, doc, number, parameters, span};
use crate::units::Span;

/// What the machine gets of a column: within the limits of its output, and its safe value or 0 for NULL.
fn received(index: usize, column: &Column, driven: Option<&Driven>) -> Expr {
    let (value, ty) = (Expr::column(index, column), column.ty);
    let safe = driven.map_or(0.0, |driven| driven.safe);
    let safe = match ty {
        Type::Text(_) => return value,
        Type::Bool => Expr::boolean(safe != 0.0),
        _ => Expr::double(safe).cast(ty),
    };
    let limited = driven.filter(|_| ty.is_number()).map_or(value.clone(), |driven| {
        let limits = ["greatest", "least"].into_iter().zip(driven.limits);
        let limit = |value, (name, limit)| Expr::call(name, 3, vec![value, Expr::double(limit)], Type::F64);
        limits.fold(value.clone().cast(Type::F64), limit).cast(ty)
    });
    Expr::new(Kind::Case(vec![[value.absence(), safe]], Box::new(limited)), ty)
}

impl Emitter<'_> {
    /// The step at which the tuples of a plant's source enter, and that of its sink.
    fn ends_of(&self, plant: &Plant) -> [StepId; 2] {
        let circuit = &self.analysis.circuit;
        let end = |node| circuit.steps_of(node).find(|&id| circuit.steps[id].end.is_some());
        [plant.source, plant.sink].map(|node| end(node).expect("a source and a sink have such a step"))
    }

    /// Adds the formula of the plant that computes the tuples of this step, if one does.
    pub(super) fn plant_formula(&self, code: &mut Code) {
        let Some(plant) = code.query.plants.iter().find(|plant| self.ends_of(plant)[0] == code.id) else {
            return;
        };
        let sink = self.ends_of(plant)[1];
        let select = Select { entries: plant.entries.clone(), columns: plant.columns.clone() }.hoisted();
        let density = code.envelopes[sink].plus(Envelope::new(2.0, code.step().rate.hertz()));
        code.formula_on((code.circuit.steps[sink].row, density), &select, None);
    }

    /// The expression that opens a sink whose tuples its plants get first.
    pub(super) fn open_behind_plants(&self, connector: &dyn Connector, wiring: &mut Wiring) -> TokenStream {
        let reader = quote!(input);
        let mut input = wiring.reader.replace(reader.clone()).expect("a sink has an input");
        let opened = connector.emit(wiring);
        let (row, plants) = (wiring.step().row, self.analysis.query.plants.iter());
        let plants = Vec::from_iter(plants.filter(|plant| plant.sink == wiring.step().node));
        let (driven, timeout) = wiring.driven.take().unwrap_or_default();
        let columns = wiring.row().schema.0.iter().enumerate();
        let values: Vec<Expr> = columns
            .map(|(index, column)| received(index, column, driven.iter().find(|it| it.column == index)))
            .collect();
        let (scope, ty) =
            (Scope { columns: &self.names.fields(row).slots, ..Scope::default() }, self.names.row(row));
        let body =
            self.names.fields(row).whole_row(ty, values.iter().map(|value| scope.value(value)).enumerate());
        let ((time, given), function) = (parameters(&values), self.names.local(wiring.id, "received"));
        let about = doc(format!("What a plant gets of a row of `{}`.", wiring.node().name));
        wiring
            .connections
            .items
            .push(quote!(#about pub fn #function(#time: Time, #given: &#ty) -> #ty { #body }));
        let delay = span(self.analysis.plant_delay(wiring.id));
        let (timeout, queue) = (span(timeout.unwrap_or(Span::UNBOUNDED)), &wiring.queues);
        let taps = plants.into_iter().map(|plant| {
            let (source, is_sampled) = (number(self.numbers[plant.source]), plant.is_sampled);
            let (formula, input) = (self.names.formula(self.ends_of(plant)[0]), std::mem::replace(&mut input, reader.clone()));
            let settings = quote!(qsc_host::Plant { source: #source, delay: #delay, timeout: #timeout, is_sampled: #is_sampled });
            quote!(let #reader = #settings.tap(run, (queries::#formula::new, connectors::#function), #queue, #input);)
        });
        quote!({ #(#taps)* #opened })
    }
}
