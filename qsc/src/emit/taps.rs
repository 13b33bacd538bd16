//! `taps.rs`: the coefficients of the filters.

use proc_macro2::TokenStream;
use quote::quote;

use super::expr::rust_type;
use super::{Emitter, Module, doc, float, number};
use crate::expr::Type;
use crate::lower::{Probe, Work};
use crate::units::significant;

fn array(values: &[f64], ty: Type) -> TokenStream {
    let values =
        values.iter().map(|&value| if ty == Type::F32 { float(value as f32, "") } else { float(value, "") });
    quote!([#(#values),*])
}

/// Its type and its value.
fn table(rows: &[Vec<f64>], ty: Type) -> TokenStream {
    let (sample, width, height) = (rust_type(ty), number(rows[0].len()), number(rows.len()));
    let rows = rows.iter().map(|row| array(row, ty));
    quote!([[#sample; #width]; #height] = [#(#rows),*])
}

impl Emitter<'_> {
    pub(super) fn taps(&self) -> Module {
        let head = quote! {
            //! The coefficients of the filters, for the oldest sample first.
            #![allow(clippy::approx_constant, clippy::excessive_precision, reason = "they are computed")]
        };
        let (circuit, mut items) = (&self.analysis.circuit, Vec::new());
        for (id, step) in circuit.steps.iter().enumerate() {
            let name = &self.analysis.query.nodes[step.node].name;
            if let Work::Fir(fir) = &step.work {
                let (from, decibels) =
                    (circuit.input(step, 0).rate, significant(fir.lowpass.attenuation(), 2));
                let about =
                    doc(format!("For `{name}`: from {from} to {}, designed for {decibels} dB.", step.rate));
                let (ty, phases) = (circuit.rows[step.row].sample_type(), fir.phases());
                let (sample, count, taps) = (rust_type(ty), number(fir.lowpass.taps), array(&phases[0], ty));
                let value =
                    if fir.is_decimator() { quote!([#sample; #count] = #taps) } else { table(&phases, ty) };
                let name = self.names.global(id, "taps");
                items.push(quote!(#about pub static #name: #value;));
            }
            for port in 0..step.inputs.len() {
                let Some(Probe::Interpolate { kernel, .. }) = step.probe(port) else { continue };
                let about = doc(format!(
                    "For `{name}`: each sample's weight, as a polynomial in the fraction of a period."
                ));
                let (name, value) = (
                    self.names.global(id, &format!("kernel{port}")),
                    table(&kernel.polynomials(), Type::F64),
                );
                items.push(quote!(#about pub static #name: #value;));
            }
        }
        Module::new(head, items)
    }
}
