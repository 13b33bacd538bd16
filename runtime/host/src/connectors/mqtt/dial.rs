//! Reaches a broker. Each stage has a time limit of its own, and so has each of the host's addresses.

use std::net::SocketAddr;
use std::time::Duration;

use rumqttc::{Connect, ConnectReturnCode, LastWill, Login, Packet, QoS};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;

use super::connection::{Connection, Stream};
use super::settings::Settings;

/// The resolver asks its next name server after 5 s.
const LOOK_UP: Duration = Duration::from_secs(20);
/// The kernel repeats its request after 1 s and after 3 s.
const CONNECT: Duration = Duration::from_secs(4);
const GREETING: Duration = Duration::from_secs(10);
/// How often the broker is asked for a sign of life. It publishes the will after one and a half times this.
pub const KEEP_ALIVE: Duration = Duration::from_secs(5);

/// `work`, or else that `what` has not happened within `limit`.
pub async fn within<T>(
    limit: Duration,
    what: &str,
    work: impl Future<Output = Result<T, String>>,
) -> Result<T, String> {
    timeout(limit, work).await.unwrap_or_else(|_| Err(format!("{what} within {} s", limit.as_secs())))
}

/// With the credentials and certificates as they are now, so that they can be renewed during a run.
pub struct Dialer {
    pub greeting: Connect,
    #[cfg(feature = "mqtt-tls")]
    tls: Option<super::tls::Connector>,
}

/// A connection that the broker has accepted.
pub struct Accepted {
    pub connection: Connection,
    /// Whether it has kept a session of this client.
    pub is_remembered: bool,
    pub address: SocketAddr,
}

impl Dialer {
    pub fn new(settings: &Settings) -> Result<Self, String> {
        let will = settings
            .will
            .as_ref()
            .map(|[topic, message, _]| LastWill::new(topic, &**message, QoS::AtLeastOnce, true));
        let greeting = Connect {
            keep_alive: KEEP_ALIVE.as_secs() as u16,
            clean_session: !settings.needs_session(),
            last_will: will,
            login: settings.credentials()?.map(|(user, password)| Login::new(user, password)),
            ..Connect::new(&settings.client_id)
        };
        Ok(Self {
            greeting,
            #[cfg(feature = "mqtt-tls")]
            tls: settings.has_tls.then(|| super::tls::Connector::new(settings)).transpose()?,
        })
    }

    async fn secure(&self, stream: TcpStream) -> Result<Box<dyn Stream>, String> {
        #[cfg(feature = "mqtt-tls")]
        if let Some(tls) = &self.tls {
            return tls.connect(stream).await;
        }
        Ok(Box::new(stream))
    }

    /// Also returns whether the broker has kept a session.
    async fn greet(&self, stream: TcpStream) -> Result<(Connection, bool), String> {
        let _ = stream.set_nodelay(true);
        let mut connection = Connection::new(self.secure(stream).await?);
        connection.send(Packet::Connect(self.greeting.clone()));
        let Packet::ConnAck(answer) =
            within(GREETING, "the broker does not answer", connection.next()).await?
        else {
            return Err("what answers there is no broker".into());
        };
        match answer.code {
            ConnectReturnCode::Success => Ok((connection, answer.session_present)),
            ConnectReturnCode::NotAuthorized | ConnectReturnCode::BadUserNamePassword => {
                Err("the broker refuses the login; check `credentials`".into())
            }
            code => Err(format!("the broker refuses the connection ({code:?})")),
        }
    }

    /// Tries each address. The error is that of one which has answered, if any has.
    pub async fn try_each(&self, addresses: &[SocketAddr]) -> Result<Accepted, String> {
        let (mut refusal, mut silence) = (None, None);
        for &address in addresses {
            let connect = async { TcpStream::connect(address).await.map_err(|error| error.to_string()) };
            match within(CONNECT, "its host does not answer", connect).await {
                Ok(stream) => match self.greet(stream).await {
                    Ok((connection, is_remembered)) => {
                        return Ok(Accepted { connection, is_remembered, address });
                    }
                    Err(why) => refusal = refusal.or(Some(why)),
                },
                Err(why) => silence = silence.or(Some(why)),
            }
        }
        Err(refusal.or(silence).unwrap_or("its host has no address".into()))
    }

    /// `host` has its port. The address that was reached `last` goes first.
    pub async fn dial(self, host: String, last: Option<SocketAddr>) -> Result<Accepted, String> {
        let look_up =
            async { lookup_host(host).await.map_err(|error| format!("its host is not found: {error}")) };
        let mut addresses: Vec<SocketAddr> =
            within(LOOK_UP, "no name server answers", look_up).await?.collect();
        addresses.sort_by_key(|&address| Some(address) != last);
        self.try_each(&addresses).await
    }
}
