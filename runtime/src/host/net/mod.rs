//! Sources and sinks on UDP and MQTT.
//!
//! An ordinary thread decodes what a socket has ([`listener`]), and the source's real-time step lets
//! it into the plan ([`intake`]). A UDP sink sends from its own step ([`sender`]). A broker is
//! behind a socket too, at whose other end a process keeps the connection (`mqtt`).

mod address;
mod formats;
mod intake;
mod listener;
#[cfg(any(feature = "mqtt", test))]
pub(super) mod mqtt;
mod report;
mod sender;
mod sys;
#[cfg(test)]
mod tests;
mod wiring;

pub use formats::{BigEndian, CsvMessages, JsonMessages, LineProtocol, LittleEndian, Packed};
pub(super) use report::{SocketStats, remarks, sink_losses, source_losses};

use super::options::{Mode, Options};
use super::params::spell;
use super::{Plan, SinkPlan, SourcePlan};
use crate::Span;

/// The longest message. No datagram is longer.
const LONGEST: usize = 65_535;

/// Any of its texts may name parameters.
#[derive(Clone, Copy)]
pub struct Endpoint {
    pub address: &'static str,
    /// In line protocol.
    pub measurement: Option<&'static str>,
    /// `None` for UDP.
    pub broker: Option<Broker>,
}

#[derive(Clone, Copy)]
pub struct Broker {
    pub topic: &'static str,
    /// MQTT's quality of service 2, rather than 1.
    pub is_exactly_once: bool,
    pub is_retained: bool,
    pub client_id: Option<&'static str>,
    pub credentials: Option<Credentials>,
    pub tls: Option<Tls>,
}

/// Where the user's name and password are.
#[derive(Clone, Copy)]
pub enum Credentials {
    File(&'static str),
    Variable(&'static str),
}

/// Paths of PEM files.
#[derive(Clone, Copy)]
pub struct Tls {
    /// `None` trusts the system's authorities.
    pub ca: Option<&'static str>,
    /// The client's certificate, and its key.
    pub identity: Option<[&'static str; 2]>,
}

/// Where a source listens.
pub struct Inlet {
    pub endpoint: Endpoint,
    /// How long after its own timestamp a tuple may arrive.
    pub link_delay: Span,
    pub has_events: bool,
    /// What the kernel is asked to keep of datagrams.
    pub buffer_bytes: usize,
    /// The scan whose board keeps its time, if one does.
    pub clock: Option<usize>,
}

/// Where a sink sends.
pub struct Destination {
    pub endpoint: Endpoint,
    /// The columns that are tags in line protocol.
    pub tags: &'static [usize],
}

impl Endpoint {
    /// As it is with the parameters of `plan`.
    fn spelled(self, plan: &Plan) -> Self {
        let spell = |text| spell(plan.params, text);
        let broker = self.broker.map(|broker| Broker {
            topic: spell(broker.topic),
            client_id: broker.client_id.map(spell),
            credentials: broker.credentials.map(|credentials| match credentials {
                Credentials::File(path) => Credentials::File(spell(path)),
                variable => variable,
            }),
            tls: (broker.tls).map(|tls| Tls {
                ca: tls.ca.map(spell),
                identity: tls.identity.map(|paths| paths.map(spell)),
            }),
            ..broker
        });
        Self { address: spell(self.address), measurement: self.measurement.map(spell), broker }
    }

    /// As messages and reports call it.
    fn name(&self) -> String {
        match self.broker {
            None => format!("udp://{}", self.address),
            Some(Broker { topic, tls, .. }) => {
                format!("mqtt{}://{}/{topic}", if tls.is_some() { "s" } else { "" }, self.address)
            }
        }
    }

    /// By which two executables know a socket that they would open alike. The number is the version
    /// of what passes between an executable and its relays.
    fn item(&self, section: &str, name: &str) -> String {
        let broker = self.broker.map(|broker| {
            let credentials = broker.credentials.map(|credentials| match credentials {
                Credentials::File(path) => ("file", path),
                Credentials::Variable(name) => ("env", name),
            });
            let tls = broker.tls.map(|tls| (tls.ca, tls.identity));
            (1, broker.is_exactly_once, broker.is_retained, broker.client_id, credentials, tls)
        });
        format!("socket {section} {name:?} {:?} {broker:?}", self.name())
    }
}

/// The sources for which the command line has no file.
fn listening<'a>(plan: &'a Plan, options: &'a Options) -> impl Iterator<Item = (&'a SourcePlan, &'a Inlet)> {
    let sources = plan.sources.iter().zip(&options.inputs).filter(|(_, input)| input.is_none());
    sources.filter_map(|(source, _)| Some((source, source.socket?)))
}

/// The name and the item of each source that listens.
pub(super) fn source_items(plan: &Plan, options: &Options) -> Vec<(&'static str, String)> {
    let item = |source: &SourcePlan, inlet: &Inlet| inlet.endpoint.spelled(plan).item("source", source.name);
    listening(plan, options).map(|(source, inlet)| (source.name, item(source, inlet))).collect()
}

pub(super) fn sink_item(plan: &Plan, sink: &SinkPlan) -> Option<String> {
    Some(sink.socket?.endpoint.spelled(plan).item("sink", sink.name))
}

/// For each epoch, whether a socket ties it to the present.
pub(super) fn present_epochs(plan: &Plan, options: &Options) -> [bool; 3] {
    let is_present = |epoch| listening(plan, options).any(|(source, _)| source.epoch as usize == epoch);
    std::array::from_fn(|epoch| options.mode == Mode::Live && is_present(epoch))
}
