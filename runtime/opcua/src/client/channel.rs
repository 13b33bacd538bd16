//! A secure channel: a connection that carries requests.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use opcua_client::transport::{
    Connector, RequestRecv, SecureChannelState, StreamConnection, StreamConnector, StreamTransport,
    TransportConfiguration, TransportPollResult,
};
use opcua_client::{AsyncSecureChannel, SessionRetryPolicy};
use opcua_core::comms::tcp_codec::TcpCodec;
use opcua_core::sync::RwLock;
use opcua_core::{RequestMessage, ResponseMessage};
use opcua_crypto::CertificateStore;
use opcua_types::{
    ChannelSecurityToken, ContextOwned, DateTime, DecodingOptions, EndpointDescription, Error, NamespaceMap,
    NodeId, RequestHeader, StatusCode,
};
use tokio::io::DuplexStream;
use tokio::net::TcpStream;
use tokio::net::tcp::OwnedWriteHalf;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::codec::FramedRead;

use super::Server;
use super::inlet::Inlet;

/// How long a server may take to answer. A small one needs seconds for RSA.
pub const PATIENCE: Duration = Duration::from_secs(20);
/// The kernel repeats its request after 1 s and after 3 s.
const CONNECTING: Duration = Duration::from_secs(4);
pub const LARGEST_MESSAGE: usize = 16 << 20;
pub const CHUNK: usize = 65_535;
/// How long the keys of a channel are to last, in milliseconds.
const LIFETIME: u32 = 3_600_000;

/// Why a request has failed.
pub struct Fault {
    pub status: StatusCode,
    pub text: String,
}

impl From<String> for Fault {
    fn from(text: String) -> Self {
        Self { status: StatusCode::Bad, text }
    }
}

impl From<StatusCode> for Fault {
    fn from(status: StatusCode) -> Self {
        let text = match status {
            StatusCode::BadCommunicationError | StatusCode::BadConnectionClosed => {
                "the connection has ended".into()
            }
            StatusCode::BadTimeout => "the server does not answer in time".into(),
            _ => format!("the answer is {}", status.sub_code().name()),
        };
        Self { status, text }
    }
}

/// Sends a request, and gives the response of the `kind` that it has to have.
macro_rules! ask {
    ($channel:expr, $kind:ident, $request:expr, $patience:expr) => {
        match $channel.send($request.into(), $patience).await {
            Ok(opcua_core::ResponseMessage::$kind(response)) => Ok(*response),
            Ok(_) => Err($crate::client::channel::Fault::from(opcua_types::StatusCode::BadUnknownResponse)),
            Err(fault) => Err(fault),
        }
    };
    ($channel:expr, $kind:ident, $request:expr) => {
        ask!($channel, $kind, $request, $crate::client::channel::PATIENCE)
    };
}
pub(super) use ask;

/// The library's own tries only the first address of a host, and keeps the state of the channel to itself.
struct Dialer {
    url: String,
    halves: std::sync::Mutex<Option<(DuplexStream, OwnedWriteHalf)>>,
    state: OnceLock<Arc<SecureChannelState>>,
}

impl Connector for Dialer {
    type Transport = StreamTransport<DuplexStream, OwnedWriteHalf>;

    async fn connect(
        &self,
        state: Arc<SecureChannelState>,
        requests: RequestRecv,
        limits: TransportConfiguration,
    ) -> Result<Self::Transport, Error> {
        self.state.get_or_init(|| state.clone());
        let connection = |url: String, options: DecodingOptions| {
            let halves = self.halves.lock().ok().and_then(|mut halves| halves.take());
            let connection = halves.map(|(reader, writer)| {
                StreamConnection::new(FramedRead::new(reader, TcpCodec::new(options)), writer, url)
            });
            std::future::ready(
                connection.ok_or_else(|| Error::new(StatusCode::BadConnectionClosed, "it is used up")),
            )
        };
        StreamConnector::new(connection, self.url.clone()).connect(state, requests, limits).await
    }

    fn default_endpoint(&self) -> EndpointDescription {
        self.url.as_str().into()
    }
}

async fn dial(address: &str) -> Result<TcpStream, String> {
    let found =
        tokio::net::lookup_host(address).await.map_err(|error| format!("its host is not found: {error}"))?;
    let mut why = "its host has no address".into();
    for address in found {
        why = match timeout(CONNECTING, TcpStream::connect(address)).await {
            Ok(Ok(stream)) => {
                return stream.set_nodelay(true).map(|()| stream).map_err(|error| error.to_string());
            }
            Ok(Err(error)) => error.to_string(),
            Err(_) => "its host does not answer".into(),
        };
    }
    Err(why)
}

/// Dates new keys by this machine's clock. By the server's, which may be years off, they would never be renewed, or always.
fn redate(state: &SecureChannelState, known: &mut Option<(u32, DateTime)>) {
    let mut channel = state.secure_channel().write();
    if *known != Some((channel.token_id(), channel.token_created_at())) {
        let token = ChannelSecurityToken {
            channel_id: channel.secure_channel_id(),
            token_id: channel.token_id(),
            created_at: DateTime::now(),
            revised_lifetime: channel.token_lifetime().min(LIFETIME),
        };
        *known = Some((token.token_id, token.created_at));
        channel.set_security_token(token);
    }
}

pub struct Channel {
    inner: AsyncSecureChannel,
    transport: JoinHandle<()>,
    inlet: Inlet,
    /// That of the session, once there is one.
    pub token: NodeId,
}

impl Channel {
    /// `pki` has the client's certificate, if the `endpoint` needs one.
    pub async fn open(
        server: &Server,
        endpoint: EndpointDescription,
        pki: Option<&Path>,
    ) -> Result<Self, Fault> {
        let (max_message_size, max_chunk_count) = (LARGEST_MESSAGE, LARGEST_MESSAGE / 8192);
        let options = DecodingOptions {
            max_message_size,
            max_chunk_count,
            max_string_length: LARGEST_MESSAGE,
            max_byte_string_length: LARGEST_MESSAGE,
            max_array_length: 1 << 20,
            ..DecodingOptions::default()
        };
        let (socket, writer) = dial(&server.address).await?.into_split();
        let (inlet, reader) = Inlet::open(socket, &endpoint);
        let inner = AsyncSecureChannel::new(
            Arc::new(RwLock::new(CertificateStore::new(pki.unwrap_or("/dev/null".as_ref())))),
            endpoint.into(),
            SessionRetryPolicy::never(),
            // To ignore the skew of the clocks, it would shift every timestamp.
            false,
            Arc::default(),
            TransportConfiguration {
                send_buffer_size: CHUNK,
                recv_buffer_size: CHUNK,
                max_message_size,
                max_chunk_count,
            },
            LIFETIME,
            Arc::new(RwLock::new(ContextOwned::new_default(NamespaceMap::new(), options))),
        );
        let halves = Some((reader, writer)).into();
        let dialer = Dialer { url: server.url.clone(), halves, state: OnceLock::new() };
        let opened =
            timeout(PATIENCE, inner.connect_no_retry(&dialer)).await.map_err(|_| StatusCode::BadTimeout)?;
        let mut transport = opened.map_err(|error| inlet.explain(error))?;
        let (state, mut known) = (dialer.state.into_inner().ok_or(StatusCode::BadInternalError)?, None);
        redate(&state, &mut known);
        let transport = tokio::spawn(async move {
            while !matches!(transport.poll().await, TransportPollResult::Closed(_)) {
                redate(&state, &mut known);
            }
        });
        Ok(Self { inner, transport, inlet, token: NodeId::null() })
    }

    pub fn header(&self) -> RequestHeader {
        RequestHeader::new(&self.token, &DateTime::now(), self.inner.request_handle())
    }

    pub async fn send(&self, request: RequestMessage, patience: Duration) -> Result<ResponseMessage, Fault> {
        let response = self.inner.send(request, patience).await.map_err(|error| self.inlet.explain(error))?;
        match response.response_header().service_result {
            status if status.is_bad() => Err(status.into()),
            _ => Ok(response),
        }
    }

    pub async fn close(mut self) {
        self.inner.close_channel().await;
        let _ = timeout(Duration::from_secs(1), &mut self.transport).await;
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.transport.abort();
    }
}
