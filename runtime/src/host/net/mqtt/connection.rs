//! One connection to a broker, as the library makes it.

use std::time::Duration;

use rumqttc::{
    AsyncClient, ConnectReturnCode, ConnectionError, Event, EventLoop, MqttOptions, Outgoing, Packet, PubRel,
    Publish, QoS, Request, StateError,
};

use super::session::{Session, Stage};
use super::settings::Settings;

/// A connection that has died without a word is noticed within twice this.
const KEEP_ALIVE: Duration = Duration::from_secs(5);
/// The most that MQTT allows. A lower limit would end the connection, and the broker would send
/// the same message again on the next.
const LARGEST_PACKET: usize = 256 << 20;
/// How many numbers packets go through. Far fewer are under way at once.
const NUMBERS: u16 = 1024;

pub fn quality(settings: &Settings) -> QoS {
    if settings.is_exactly_once { QoS::ExactlyOnce } else { QoS::AtLeastOnce }
}

/// Reads the credentials and certificates anew, so that they can be renewed during a run.
pub fn options(settings: &Settings) -> Result<MqttOptions, String> {
    // The library would look for a certificate that has the brackets in its name.
    let host = if settings.has_tls { settings.host.trim_matches(['[', ']']) } else { &settings.host };
    let mut options = MqttOptions::new(&settings.client_id, host, settings.port as u16);
    options.set_keep_alive(KEEP_ALIVE).set_clean_session(!settings.needs_session()).set_inflight(NUMBERS);
    options.set_max_packet_size(LARGEST_PACKET, LARGEST_PACKET);
    if let Some((user, password)) = settings.credentials()? {
        options.set_credentials(user, password);
    }
    #[cfg(feature = "tls")]
    if settings.has_tls {
        options.set_transport(super::tls::transport(settings)?);
    }
    Ok(options)
}

pub fn client(options: MqttOptions) -> (AsyncClient, EventLoop) {
    let (client, mut events) = AsyncClient::new(options, NUMBERS.into());
    events.network_options.set_tcp_nodelay(true);
    (client, events)
}

/// Has the broker drop the session that it keeps under this client's name.
pub async fn forget(settings: &Settings) -> Result<(), String> {
    let mut options = options(settings)?;
    options.set_clean_session(true);
    let (client, mut events) = client(options);
    let _ = client.try_disconnect();
    while events.poll().await.map_err(explain)? != Event::Outgoing(Outgoing::Disconnect) {}
    Ok(())
}

/// Gives a connection that the broker has just accepted what the session has left over.
pub fn resume(events: &mut EventLoop, session: &mut Session, settings: &Settings, is_remembered: bool) {
    events.pending.extend(session.resume(is_remembered).filter_map(|(message, stage)| match *stage {
        Stage::Published(pkid) => {
            let publish = Publish::new(&settings.topic, quality(settings), message.clone());
            Some(Request::Publish(Publish { pkid, dup: true, retain: settings.is_retained, ..publish }))
        }
        Stage::Released(pkid) => Some(Request::PubRel(PubRel::new(pkid))),
        Stage::Queued | Stage::Submitted | Stage::Delivered => None,
    }));
    // The broker may now release any packet of an earlier connection. The library would take that
    // for an error, unless it believes that it has received them.
    if is_remembered && settings.is_source && settings.is_exactly_once {
        let publish = Publish::new("", QoS::ExactlyOnce, []);
        for pkid in 1..=u16::MAX {
            let _ = events.state.handle_incoming_packet(Packet::Publish(Publish { pkid, ..publish.clone() }));
            events.state.events.clear();
        }
    }
}

pub fn explain(error: ConnectionError) -> String {
    match error {
        ConnectionError::ConnectionRefused(
            ConnectReturnCode::NotAuthorized | ConnectReturnCode::BadUserNamePassword,
        ) => "the broker refuses the login; check `credentials`".into(),
        ConnectionError::ConnectionRefused(code) => format!("the broker refuses the connection ({code:?})"),
        ConnectionError::NetworkTimeout
        | ConnectionError::FlushTimeout
        | ConnectionError::MqttState(StateError::AwaitPingResp) => "the broker does not answer".into(),
        ConnectionError::MqttState(StateError::ConnectionAborted) => {
            "the broker has closed the connection".into()
        }
        ConnectionError::Io(error) => error.to_string(),
        // Its words would quote the packet, which may be this client's own, with the password.
        ConnectionError::NotConnAck(_) => "what answers there is no broker".into(),
        ConnectionError::MqttState(StateError::Deserialization(rumqttc::Error::Io(error))) => {
            error.to_string()
        }
        other => other.to_string(),
    }
}
