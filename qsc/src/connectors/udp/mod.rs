//! Sources and sinks on UDP. Each datagram is a message.

use super::link::{self, Decoding, Encoding};
use super::prelude::*;
use crate::expr::Column;

const KEYS: &[&str] = &["address", "byte_order"];

pub const KIND: Kind = Kind {
    source: Some(SourceSyntax {
        keys: &[KEYS, link::SOURCE_KEYS, TIMING_KEYS],
        column_keys: link::COLUMN_KEYS,
        parse: |source| {
            Decoding::source(source, "", None, |decoding| {
                Ok(UdpSource { address: address(source.table)?, decoding })
            })
        },
    }),
    sink: Some(SinkSyntax {
        keys: &[KEYS, link::SINK_KEYS],
        queue: QUEUE,
        parse: |_, table, _| {
            Ok(Arc::new(UdpSink { encoding: Encoding::parse(table, None)?, address: address(table)? }))
        },
    }),
    keys_with_params: &["address", "measurement"],
    ..Kind::new("udp", include_str!("schema.toml"))
};

/// What the kernel takes to keep a small datagram.
const DATAGRAM_BYTES: f64 = 1024.0;
/// The nanoseconds to send a datagram, and to spell one of its fields.
const SEND: f64 = 15_000.0;
const SPELLING: f64 = 100.0;

fn address(table: &Table) -> Result<String> {
    let fix =
        "write one such as \"127.0.0.1:9000\" or \"[::1]:9000\"; \"0.0.0.0:9000\" listens on every interface";
    link::address(table.require("address", "\"127.0.0.1:9000\"")?, &["udp://"], true, fix)
}

#[derive(Debug)]
struct UdpSource {
    address: String,
    decoding: Decoding,
}

impl Connector for UdpSource {
    fn timing(&self, _: &Node) -> IoTiming {
        IoTiming::NO_CALLS
    }

    fn needs(&self) -> Needs {
        let port = self.address.rsplit(':').next().and_then(|port| port.parse::<u16>().ok());
        let low_port = port.filter(|&port| port < 1024).map(|_| Access::LowPort);
        Needs::io_thread("udp", low_port.into_iter().chain([Access::Network]).collect())
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let (source, address) = (wiring.node().as_source().expect("it is a source"), &self.address);
        let tuples = rows_of(source, wiring.step()).within(source.queue);
        let buffer = number((tuples * DATAGRAM_BYTES).clamp(1e6, 64e6) as u64);
        let about = format!("The kernel's buffer lets reading stall for {}.", source.queue);
        self.decoding.emit(
            wiring,
            &about,
            quote!(udp::Source),
            quote!(address: #address, buffer_bytes: #buffer),
        )
    }
}

#[derive(Debug)]
struct UdpSink {
    address: String,
    encoding: Encoding,
}

impl Connector for UdpSink {
    /// Its step sends, so that its delay ends at the socket.
    fn timing(&self, node: &Node) -> IoTiming {
        let of_column =
            |column: &Column| SPELLING + 4.0 * (column.name.len() as u64 + column.ty.layout().0) as f64;
        let per_input = SEND + node.schema.0.iter().map(of_column).sum::<f64>();
        IoTiming { cost: Linear { fixed: 4.0 * SEND, per_input, ..Linear::ZERO }, ..IoTiming::NO_CALLS }
    }

    fn needs(&self) -> Needs {
        Needs::io_thread("udp", vec![Access::Network])
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let (address, about) = (&self.address, format!("Where `{}` sends.", wiring.node().name));
        self.encoding.emit(wiring, &about, quote!(udp::Sink), quote!(address: #address))
    }
}

impl SinkConnector for UdpSink {
    fn takes_blocks(&self) -> bool {
        false
    }

    fn check(&self, node: &mut Node, query: &mut Query) -> Result<()> {
        self.encoding.check(&query.nodes[node.inputs[0]])
    }
}
