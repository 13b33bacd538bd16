//! The handshake of TLS with a broker.

use std::sync::Arc;
use std::time::Duration;

use rumqttc::tokio_rustls::TlsConnector;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;

use super::connection::Stream;
use super::dial::within;
use super::settings::Settings;
use crate::link::tls;

const HANDSHAKE: Duration = Duration::from_secs(15);

pub struct Connector {
    connector: TlsConnector,
    host: ServerName<'static>,
}

impl Connector {
    /// With the files as they are now.
    pub fn new(settings: &Settings) -> Result<Self, String> {
        let identity = settings.identity.as_ref().map(|(certificate, key)| [&**certificate, key]);
        let host = tls::name_of(&settings.host)?;
        Ok(Self {
            connector: Arc::new(tls::config("broker", settings.ca.as_deref(), identity)?).into(),
            host,
        })
    }

    pub async fn connect(&self, stream: TcpStream) -> Result<Box<dyn Stream>, String> {
        let explain = |error| tls::explain("broker", error);
        let handshake = async { self.connector.connect(self.host.clone(), stream).await.map_err(explain) };
        Ok(Box::new(within(HANDSHAKE, "the handshake of TLS does not end", handshake).await?))
    }
}
