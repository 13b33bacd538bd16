//! This executable as the relay of a source, or as `qsc probe`. It has the settings baked in, but for the parameters.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;
use std::time::Duration;

use qsc_opcua::client;
use qsc_opcua::frames::Frame;

use super::{Credentials, Server, Source};
use crate::console::{Failure, log};
use crate::link::{host_and_port, relay};
use crate::sys;

/// Set for a relay, to the name of its source.
const RELAY: &str = "QSTREAM_OPCUA_RELAY";
/// Set by `qsc probe`, to the node at which it begins.
const PROBE: &str = "QSTREAM_OPCUA_PROBE";
const SCHEME: &str = "opc.tcp://";
const PORT: u16 = 4840;

/// The URL, `trust`, `pki`, and the file of the credentials.
pub type Texts = [String; 4];

/// The `HOST:PORT` of a URL, and its path.
fn split(url: &str) -> Result<(String, &str), String> {
    let address = url.trim_start_matches(SCHEME);
    // All of it is looked at for a password, which may have a slash.
    let (place, path) =
        address.split_at(address.find('/').filter(|_| !url.contains('@')).unwrap_or(address.len()));
    host_and_port(place, Some(PORT)).map(|(host, port)| (format!("{host}:{port}"), path))
}

impl Server {
    pub(super) fn texts(&self, spell: impl Fn(&str) -> String) -> Texts {
        let file = if let Some(Credentials::File(path)) = self.credentials { path } else { "" };
        let [address, trust, pki, file] = [self.address, self.trust, self.pki, file].map(spell);
        [format!("{SCHEME}{}", address.trim_start_matches(SCHEME)), trust, pki, file]
    }

    /// Fails if the credentials cannot be read now.
    fn resolved(&self, [url, trust, pki, file]: Texts) -> Result<client::Server, String> {
        let (address, path) = split(&url)?;
        let credentials = self.credentials.map(|credentials| match credentials {
            Credentials::File(_) => Credentials::File(file.leak()),
            variable => variable,
        });
        credentials.map(Credentials::read).transpose()?;
        Ok(client::Server {
            url: format!("{SCHEME}{address}{path}"),
            address,
            security: self.security,
            trust,
            pki: Some(pki).filter(|folder| !folder.is_empty()),
            login: credentials.map(|credentials| Box::new(move || credentials.read()) as _),
            allows_plain_password: self.allows_plain_password,
        })
    }
}

/// A server can make the library panic. That is an outage like another, after which the relay begins anew.
fn outlast_panics(socket: File) {
    std::panic::set_hook(Box::new(move |panic| {
        let why = format!("the client has failed on what the server sent: {panic}");
        let _ = (&socket).write(&Frame::Down(&why).bytes());
        std::thread::sleep(Duration::from_secs(1));
        let _ = relay::command().args(std::env::args_os().skip(1)).exec();
    }));
}

impl Source {
    /// Returns the socket to a new relay.
    pub(super) fn spawn(&self, texts: &Texts) -> Result<File, Failure> {
        split(&texts[0]).map_err(Failure::Usage)?;
        let mut command = relay::command();
        command.args(texts).env(RELAY, self.name);
        relay::spawn(&texts[0], command, &[])
    }

    pub(super) fn run_relay(&self) -> Option<ExitCode> {
        std::env::var_os(RELAY).filter(|name| name == self.name)?;
        Some(relay::run(|mut socket| {
            let texts =
                Vec::from_iter(std::env::args().skip(1)).try_into().map_err(|_| "it lacks its settings")?;
            let server = self.server.resolved(texts)?;
            outlast_panics(socket.try_clone().map_err(|error| error.to_string())?);
            let _ = socket.write(&[relay::READY]);
            client::relay(&server, self.subscription, socket)
        }))
    }

    pub(super) fn run_probe(&self) -> Option<ExitCode> {
        let root = std::env::var(PROBE).ok()?;
        sys::socket::use_built_in_resolvers();
        let keys = self
            .server
            .resolved(self.server.texts(str::to_owned))
            .and_then(|server| client::probe(&server, &root));
        let printed = keys
            .and_then(|keys| std::io::stdout().write_all(keys.as_bytes()).map_err(|error| error.to_string()));
        Some(printed.inspect_err(|why| log(why)).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
    }
}
