//! Sources and sinks as connectors: what each declares, and its constants in the generated crate.

use qsc_formats::modbus::{Raw, Table as Registers};

use super::requests::{self, Request};
use super::{Location, ModbusSink, ModbusSource, Unit, keys};
use crate::connectors::output::{Guard, Output};
use crate::connectors::prelude::*;
use crate::connectors::wire::WRITING;

fn unit(unit: &Unit) -> TokenStream {
    let (endpoint, id) = (unit.endpoint.emit(false), number(unit.id));
    let timeout = optional(unit.response_timeout.map(span));
    quote!(modbus::Unit { endpoint: #endpoint, id: #id, response_timeout: #timeout })
}

/// The fields that a read and a write have.
fn request(Request { table, first, count }: Request) -> TokenStream {
    let (table, [first, count]) = (ident(&format!("{table:?}")), [first, count].map(number));
    quote!(table: modbus::Table::#table, first: #first, count: #count)
}

fn column(requests: &[Request], location: &Location) -> TokenStream {
    let (raw, detail) = match location.raw {
        Raw::Bit(bit) => (ident("Bit"), Some(number(bit))),
        Raw::Text(bytes) => (ident("Text"), Some(number(bytes))),
        raw => (ident(&format!("{raw:?}")), None),
    };
    let detail = detail.map(|detail| quote!((#detail)));
    let (place, order) =
        (number(requests::place(requests, location)), ident(&format!("{:?}", location.order)));
    quote!(modbus::Column { place: #place, raw: modbus::Raw::#raw #detail, order: modbus::Order::#order })
}

impl Connector for ModbusSource {
    fn timing(&self, _: &Node) -> IoTiming {
        IoTiming::NO_CALLS
    }

    fn needs(&self) -> Needs {
        self.unit.endpoint.needs(Some("modbus"))
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let requests: Vec<Request> = self.reads.iter().map(|&(read, _)| read).collect();
        let reads = self.reads.iter().map(|(read, parts)| {
            let parts = parts.iter().map(|part| [part.first, part.count].map(number));
            let (read, parts) = (request(*read), parts.map(|[first, count]| quote!((#first, #count))));
            quote!(modbus::Read { #read, parts: &[#(#parts),*] })
        });
        let (unit, columns) =
            (unit(&self.unit), self.locations.iter().map(|location| column(&requests, location)));
        let decoding = updated!(qsc_host::link::Decoding::DEFAULT, clock = some(wiring.device_clock()));
        let value = quote! {
            modbus::Source { unit: #unit, reads: &[#(#reads),*], columns: &[#(#columns),*], decoding: #decoding }
        };
        let about =
            format!("What `{}` reads in each poll, and where each column lies in that.", wiring.node().name);
        let (settings, arguments) =
            (wiring.settings(&about, quote!(modbus::Source), value), wiring.arguments());
        quote!(#settings.open(#arguments)?)
    }
}

/// What a sink writes, in the order of its columns.
#[derive(Default)]
pub struct Layout<'a> {
    pub outputs: Vec<&'a Output<keys::Target>>,
    pub locations: Vec<Location>,
    guards: Vec<Guard>,
    pub writes: Vec<Request>,
    refusals: Vec<Refusal>,
}

impl ModbusSink {
    pub(super) fn layout(&self, input: &Node) -> Result<Layout<'_>> {
        let mut layout = Layout::default();
        for (column, output) in self.outputs.in_order(input)? {
            let (location, range) = keys::written(output, input.schema.0[column].ty)?;
            if let Some(At { at, .. }) =
                self.is_single.as_ref().filter(|only| only.value && location.raw.registers() > 1)
            {
                return Err(error!(
                    at,
                    "`{}` has several registers, which have to be written at once", output.column.value
                )
                .fix("remove it"));
            }
            layout.guards.push(self.outputs.guard(input, (column, output), range, &mut layout.refusals)?);
            layout.outputs.push(output);
            layout.locations.push(location);
        }
        let is_single = self.is_single.as_ref().is_some_and(|only| only.value);
        layout.writes =
            requests::merge(&layout.locations, 0, if is_single { |_| 1 } else { Registers::most_written });
        Ok(layout)
    }

    /// Whether `write` takes the function for one coil or register.
    pub(super) fn is_single(&self, write: &Request) -> bool {
        self.is_single.as_ref().map_or(write.count == 1, |only| only.value)
    }
}

impl Connector for ModbusSink {
    fn timing(&self, _: &Node) -> IoTiming {
        IoTiming::NO_CALLS
    }

    fn needs(&self) -> Needs {
        self.unit.endpoint.needs(Some("modbus"))
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let (node, layout) = (wiring.node(), self.layout(wiring.node()).expect("the sink has been checked"));
        let writes = layout.writes.iter().map(|write| {
            let (is_single, write) = (self.is_single(write), request(*write));
            quote!(modbus::Write { #write, is_single: #is_single })
        });
        let outputs = layout.outputs.iter().zip(&layout.locations).map(|(output, location)| {
            let [scale, offset] = [output.scaling.scale, output.scaling.offset].map(|value| float(value, ""));
            let column = column(&layout.writes, location);
            quote!(modbus::Output { column: #column, scale: #scale, offset: #offset })
        });
        let (unit, guards) = (unit(&self.unit), self.outputs.emit(wiring, &layout.guards, WRITING));
        let (pacing, period) = (self.pacing.emit(node), span(self.pacing.rate(node).period()));
        let value = quote! {
            modbus::Sink { unit: #unit, writes: &[#(#writes),*], outputs: &[#(#outputs),*], guards: #guards, pacing: #pacing, period: #period }
        };
        let about = format!("What `{}` writes for each row, and where each column lies in that.", node.name);
        let (settings, arguments) =
            (wiring.settings(&about, quote!(modbus::Sink), value), wiring.arguments());
        quote!(#settings.open(#arguments)?)
    }
}

impl SinkConnector for ModbusSink {
    fn takes_blocks(&self) -> bool {
        false
    }

    fn check(&self, node: &mut Node, query: &mut Query) -> Result<()> {
        let Layout { guards, refusals, .. } = self.layout(&query.nodes[node.inputs[0]])?;
        node.beat = self.outputs.beat_within(node, &guards, self.pacing.rate(node));
        query.refusals.extend(refusals.into_iter().map(|refusal| (query.nodes.len(), refusal)));
        Ok(())
    }
}
