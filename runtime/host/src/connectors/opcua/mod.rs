//! A subscription to an OPC UA server. A relay keeps it, as one does an MQTT connection, so a hand-over only passes a
//! socket on. All that the relay does is in the crate `qsc-opcua`.

mod relay;
mod report;
mod source;

use std::process::ExitCode;

pub use crate::link::Credentials;
pub use qsc_opcua::{Class, Column, Security, Subscription, Type};

use crate::link::{Decoding, socket_item};
use crate::plan::{Connector, Medium, Plan};

/// Its texts may name parameters.
pub struct Server {
    /// `HOST`, perhaps with a port and a path.
    pub address: &'static str,
    /// `None` takes the strongest that it has.
    pub security: Option<Security>,
    /// The thumbprints of the certificates that it may have, with commas between them.
    pub trust: &'static str,
    /// The folder of the client's certificate. It is empty for the usual one.
    pub pki: &'static str,
    pub credentials: Option<Credentials<'static>>,
    pub allows_plain_password: bool,
}

pub struct Source {
    pub name: &'static str,
    pub server: Server,
    pub subscription: &'static Subscription,
    pub decoding: Decoding,
}

impl Connector for Source {
    fn medium(&self) -> Medium {
        Medium::Network
    }

    fn item(&self, plan: &Plan, name: &str) -> Option<String> {
        let (Self { server, subscription, .. }, texts) = (self, self.server.texts(|text| plan.spell(text)));
        let settings =
            (&texts, server.security, server.credentials, server.allows_plain_password, subscription);
        let (version, hash) =
            (qsc_opcua::frames::VERSION, crc32fast::hash(format!("{settings:?}").as_bytes()));
        Some(socket_item(true, name, &texts[0], &format!("opcua {version} {hash:08x}")))
    }

    fn run_helper(&self) -> Option<ExitCode> {
        self.run_relay().or_else(|| self.run_probe())
    }
}
