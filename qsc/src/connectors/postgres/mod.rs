//! A sink that writes to a table of PostgreSQL.

mod columns;

use super::credentials::Credentials;
use super::link;
use super::prelude::*;
use super::spool::Spool;
use super::tls::Tls;
use columns::LONGEST_NAME;

pub const KIND: Kind = Kind {
    // A server takes a while to restart.
    sink: Some(SinkSyntax {
        keys: &[&["address", "database", "table", "credentials", "tls", "spool"]],
        queue: Span::millis(30_000),
        parse,
    }),
    keys_with_params: &["address", "database", "table"],
    ..Kind::new("postgres", include_str!("schema.toml"))
};

/// The rows that wait in memory, a batch of them, and the buffers of the connection.
const MEMORY: Bytes = Bytes(2 << 20);

#[derive(Debug)]
struct Postgres {
    address: String,
    database: String,
    table: String,
    credentials: Option<Credentials>,
    tls: Option<Tls>,
    spool: Option<Spool>,
}

fn address(value: &Value) -> Result<String> {
    let text = link::words(value)?;
    if text.starts_with('/') {
        return Ok(text);
    } else if text.contains("password=") {
        return Err(secret(&value.at));
    }
    let fix = "write one such as \"db.example:5432\" or \"/run/postgresql\", and name the `database` apart";
    link::address(value, &["postgres://", "postgresql://"], false, fix)
}

/// A name of up to so many `parts`, between dots. The executable checks the length of one that has parameters.
fn name(value: &Value, parts: usize) -> Result<String> {
    let text = link::words(value)?;
    if parts > 1 && text.split('.').count() > parts {
        return Err(value.expected("TABLE or SCHEMA.TABLE").fix("leave the database out, and any other dot"));
    }
    let is_valid = |part: &str| part.contains('{') || (1..=LONGEST_NAME).contains(&part.len());
    if !text.splitn(parts, '.').all(is_valid) {
        return Err(value
            .expected(&format!("a name of 1 to {LONGEST_NAME} bytes, as PostgreSQL has them"))
            .fix("use another name"));
    }
    Ok(text)
}

fn parse(_: &Name, table: &Table, _: &Companions) -> Result<Arc<dyn SinkConnector>> {
    let address = address(table.require("address", "\"localhost:5432\"")?)?;
    if address.starts_with('/') {
        table.refuse(&["tls"], "a socket in the file system")?;
    }
    Ok(Arc::new(Postgres {
        address,
        database: name(table.require("database", "\"plant\"")?, 1)?,
        table: name(table.require("table", "\"readings\"")?, 2)?,
        credentials: table.optional("credentials", Credentials::parse)?,
        tls: table.optional("tls", Tls::parse)?.flatten(),
        spool: Spool::of(table)?,
    }))
}

impl Connector for Postgres {
    fn timing(&self, _: &Node) -> IoTiming {
        IoTiming::NO_CALLS
    }

    /// One thread empties its queue, and another waits for the server.
    fn needs(&self) -> Needs {
        let mut needs =
            Needs { threads: 2, memory: MEMORY, ..Needs::io_thread("postgres", vec![Access::Network]) };
        needs.features.extend(self.tls.as_ref().map(|_| "tls"));
        needs.access.extend(self.credentials.as_ref().and_then(Credentials::access));
        needs.access.extend(self.spool.as_ref().map(Spool::access));
        needs
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let Self { address, database, table, .. } = self;
        let units = wiring.node().schema.0.iter().map(|column| column.unit.as_deref().unwrap_or_default());
        let credentials =
            optional(self.credentials.as_ref().map(|credentials| credentials.code(quote!(postgres))));
        let tls = optional(self.tls.as_ref().map(|tls| tls.code(quote!(postgres))));
        let spool = optional(self.spool.as_ref().map(|spool| spool.code(quote!(postgres))));
        let value = quote! {
            postgres::Sink {
                address: #address,
                database: #database,
                table: #table,
                units: &[#(#units),*],
                credentials: #credentials,
                tls: #tls,
                spool: #spool
            }
        };
        let about = "A table of PostgreSQL. Credentials are read for each connection.";
        let (arguments, settings) =
            (wiring.arguments(), wiring.settings(about, quote!(postgres::Sink), value));
        quote!(#settings.open(#arguments)?)
    }
}

impl SinkConnector for Postgres {
    fn takes_blocks(&self) -> bool {
        true
    }

    fn check(&self, node: &mut Node, query: &mut Query) -> Result<()> {
        columns::check(node, &query.nodes[node.inputs[0]].name)
    }
}
