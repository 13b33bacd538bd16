//! Reaches the server, and secures the stream if the plan asks for TLS.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::net::sockopt::{self, Timeout};

use super::settings::{Address, Settings};

/// For each address of the host. The kernel repeats its request after 1 s and after 3 s.
const CONNECTING: Duration = Duration::from_secs(4);
/// For each answer until the login is over.
const GREETING: Duration = Duration::from_secs(10);
/// A silent connection is tested so often, and one whose peer confirms nothing is given up after so long.
const KEEPALIVE: Duration = Duration::from_secs(5);
const SILENCE: Duration = Duration::from_secs(30);

pub trait Stream: Read + Write {}

impl<S: Read + Write> Stream for S {}

/// Who could read what is sent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exposure {
    /// Only the server: behind TLS, or on a socket in the file system.
    Private,
    /// Whatever listens on that port of this machine.
    Loopback,
    Network,
}

pub struct Link {
    pub stream: Box<dyn Stream>,
    pub exposure: Exposure,
    socket: OwnedFd,
}

impl Link {
    pub fn new<S: Stream + Into<OwnedFd> + 'static>(
        [stream, copy]: [S; 2],
        exposure: Exposure,
    ) -> io::Result<Self> {
        let link = Self { stream: Box::new(stream), exposure, socket: copy.into() };
        link.set_timeout(GREETING).map(|()| link)
    }

    pub fn set_timeout(&self, timeout: Duration) -> io::Result<()> {
        sockopt::set_socket_timeout(&self.socket, Timeout::Recv, Some(timeout))?;
        Ok(sockopt::set_socket_timeout(&self.socket, Timeout::Send, Some(timeout))?)
    }

    fn to(address: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect_timeout(&address, CONNECTING)?;
        // A port of this machine on which nothing listens may be the very one that the kernel connects from.
        if stream.local_addr()? == address {
            return Err(ErrorKind::ConnectionRefused.into());
        }
        stream.set_nodelay(true)?;
        sockopt::set_socket_keepalive(&stream, true)?;
        sockopt::set_tcp_keepidle(&stream, KEEPALIVE)?;
        sockopt::set_tcp_keepintvl(&stream, KEEPALIVE)?;
        sockopt::set_tcp_user_timeout(&stream, SILENCE.as_millis() as u32)?;
        let exposure = if address.ip().is_loopback() { Exposure::Loopback } else { Exposure::Network };
        Self::new([stream.try_clone()?, stream], exposure)
    }

    /// It never goes on without TLS.
    #[cfg(feature = "tls")]
    fn secured(mut self, host: &str, files: super::Tls) -> Result<Self, String> {
        use crate::link::tls;

        let config = tls::config("server", files.ca, files.identity)?.into();
        let (mut request, mut answer) = (bytes::BytesMut::new(), [0]);
        postgres_protocol::message::frontend::ssl_request(&mut request);
        let asked = self.stream.write_all(&request).and_then(|()| self.stream.read_exact(&mut answer));
        asked.map_err(|error| broken(&error))?;
        if answer != *b"S" {
            return Err("it offers no TLS; set `ssl = on` on the server".into());
        }
        let client = rustls::ClientConnection::new(config, tls::name_of(host)?);
        let mut client = client.map_err(|error| tls::explain("server", error))?;
        while client.is_handshaking() {
            client.complete_io(&mut self.stream).map_err(|error| match error.kind() {
                ErrorKind::InvalidData => tls::explain("server", error),
                _ => broken(&error),
            })?;
        }
        let stream = Box::new(rustls::StreamOwned::new(client, self.stream));
        Ok(Self { stream, exposure: Exposure::Private, ..self })
    }
}

/// What a failed read or write means.
pub fn broken(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => "it does not answer".into(),
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
            "it has closed the connection".into()
        }
        _ => format!("the connection has failed: {error}"),
    }
}

fn unreached(error: io::Error) -> String {
    match error.kind() {
        ErrorKind::ConnectionRefused | ErrorKind::NotFound => "nothing listens there".into(),
        _ => format!("it cannot be reached: {error}"),
    }
}

pub fn dial(settings: &Settings) -> Result<Link, String> {
    let (host, port) = match &settings.address {
        Address::Host(host, port) => (host, port),
        Address::Socket(path) => {
            let link = |stream: UnixStream| Link::new([stream.try_clone()?, stream], Exposure::Private);
            return UnixStream::connect(path).and_then(link).map_err(unreached);
        }
    };
    let found = format!("{host}:{port}").to_socket_addrs();
    let mut addresses = found.map_err(|error| format!("it cannot be found: {error}"))?;
    let first = Link::to(addresses.next().ok_or("its host has no address")?);
    let link = addresses.fold(first, |link, next| link.or_else(|_| Link::to(next))).map_err(unreached)?;
    match settings.tls {
        #[cfg(feature = "tls")]
        Some(files) => link.secured(host, files),
        #[cfg(not(feature = "tls"))]
        Some(_) => Err("this executable was built without TLS".into()),
        None => Ok(link),
    }
}
