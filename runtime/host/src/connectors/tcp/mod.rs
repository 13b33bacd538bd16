//! A connection to a TCP server, as a wire.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::os::fd::OwnedFd;
use std::time::Duration;

use qsc_core::Span;
use rustix::net::sockopt;

pub use crate::wire::{Framing, Pacing, Sink, Source};

use crate::link::host_and_port;
use crate::plan::Plan;
use crate::sys;
use crate::wire::Endpoint;

const SCHEME: &str = "tcp://";
/// For each address of the host.
const CONNECTING: Duration = Duration::from_secs(2);
/// A silent connection is tested so often, and one whose peer confirms nothing is given up after so long.
const KEEPALIVE: Duration = Duration::from_secs(1);
const SILENCE: Duration = Duration::from_secs(5);

pub struct Server {
    /// It may name parameters.
    pub address: &'static str,
    /// The port of its protocol, if that has one.
    pub usual_port: Option<u16>,
}

fn connect(address: SocketAddr) -> io::Result<File> {
    let stream = TcpStream::connect_timeout(&address, CONNECTING)?;
    // A port of this machine on which nothing listens may be the very one that the kernel connects from.
    if stream.local_addr()? == address {
        return Err(ErrorKind::ConnectionRefused.into());
    }
    stream.set_nodelay(true)?;
    stream.set_nonblocking(true)?;
    sockopt::set_socket_keepalive(&stream, true)?;
    sockopt::set_tcp_keepidle(&stream, KEEPALIVE)?;
    sockopt::set_tcp_keepintvl(&stream, KEEPALIVE)?;
    sockopt::set_tcp_user_timeout(&stream, SILENCE.as_millis() as u32)?;
    Ok(OwnedFd::from(stream).into())
}

impl Endpoint for Server {
    /// It is asked while the run is wired, before any thread looks a name up.
    fn name(&self, plan: &Plan) -> Result<String, String> {
        static RESOLVERS: std::sync::Once = std::sync::Once::new();
        RESOLVERS.call_once(sys::socket::use_built_in_resolvers);
        let address = plan.spell(self.address);
        let (host, port) = host_and_port(address.strip_prefix(SCHEME).unwrap_or(&address), self.usual_port)?;
        Ok(format!("{SCHEME}{host}:{port}"))
    }

    fn open(&self, name: &str) -> Result<File, String> {
        let found =
            name[SCHEME.len()..].to_socket_addrs().map_err(|error| format!("it cannot be found: {error}"))?;
        let mut why = "its host has no address".into();
        for address in found {
            why = match connect(address) {
                Ok(file) => return Ok(file),
                Err(error) if error.kind() == ErrorKind::ConnectionRefused => "nothing listens there".into(),
                Err(error) => format!("it cannot be reached: {error}"),
            };
        }
        Err(why)
    }

    fn adopt(&self, _: &File) -> Result<bool, String> {
        Ok(true)
    }

    fn byte_time(&self) -> Option<Span> {
        None
    }

    fn overruns(&self, _: &File) -> Option<u32> {
        None
    }
}
