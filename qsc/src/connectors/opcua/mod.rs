//! Sources that subscribe to the nodes of an OPC UA server.

mod nodes;
mod server;
mod timing;

use qsc_formats::TimeUnit;

use super::prelude::*;
use crate::plan::{Cell, TimeColumn, dialect};
use nodes::Nodes;
use server::Server;
use timing::Timing;

pub const KIND: Kind = Kind {
    source: Some(SourceSyntax {
        keys: &[server::KEYS, timing::KEYS, &["uncertain"]],
        column_keys: &[&["node", "element"]],
        parse: source,
    }),
    keys_with_params: &["address", "trust", "pki"],
    burst: |table| Timing::parse(table).ok()?.burst(),
    ..Kind::new("opcua", include_str!("schema.toml"))
};

#[derive(Debug)]
struct OpcuaSource {
    server: Server,
    nodes: Nodes,
    timing: Timing,
    keeps_uncertain: bool,
}

fn source(source: &SourceTable) -> Result<Reading> {
    let table = source.table;
    let (server, timing, nodes) = (Server::parse(table)?, Timing::parse(table)?, Nodes::parse(source)?);
    table.refuse(&dialect::KEYS, "values that are not text")?;
    let keeps_uncertain = table.choice("uncertain", &[("null", false), ("keep", true)])?.unwrap_or(false);
    let traits = SourceTraits {
        time_base: TimeBase::Link(timing.link_delay.unwrap_or_default()),
        rate_setter: RateSetter::Plan,
        state_key: "opcua".into(),
    };
    // That of a file in its place is as a sink writes it.
    let time =
        timing.link_delay.map(|_| TimeColumn { cell: Cell::Header("time".into()), unit: TimeUnit::Seconds });
    let origins = nodes.origins();
    Ok(Reading {
        connector: Arc::new(OpcuaSource { server, nodes, timing, keeps_uncertain }),
        traits,
        time,
        origins,
    })
}

impl Connector for OpcuaSource {
    fn timing(&self, _: &Node) -> IoTiming {
        IoTiming::NO_CALLS
    }

    fn needs(&self) -> Needs {
        Needs::io_thread("opcua", self.server.access())
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let (node, keeps_uncertain) = (wiring.node(), self.keeps_uncertain);
        let (name, source) = (&node.name, node.as_source().expect("the kind has no sinks"));
        let (server, nodes, timing) = (self.server.code(), self.nodes.fields(source), self.timing.fields());
        let decoding = updated!(
            qsc_host::link::Decoding::DEFAULT,
            link_delay = self.timing.link_delay.map(span),
            clock = some(wiring.device_clock())
        );
        let value = quote! {
            opcua::Source {
                name: #name,
                server: #server,
                subscription: &opcua::Subscription { #nodes, #timing, keeps_uncertain: #keeps_uncertain },
                decoding: #decoding
            }
        };
        let about = format!("The subscription of `{name}`. Its times are in nanoseconds.");
        let (settings, arguments) =
            (wiring.settings(&about, quote!(opcua::Source), value), wiring.arguments());
        quote!(#settings.open(#arguments)?)
    }
}
