//! Where a sink's rows go and as whom, once the parameters are known.

use std::path::PathBuf;

use postgres_protocol::escape::escape_identifier;

use super::backlog::Place;
use super::{Credentials, Sink, Spooling, Tls};
use crate::link::{host_and_port, spool};
use crate::plan::Plan;

const PORT: u16 = 5432;
const SOCKET: &str = ".s.PGSQL.";
/// The server cuts a longer name short without an error.
const LONGEST_NAME: usize = 63;

pub enum Address {
    Host(String, u16),
    Socket(PathBuf),
}

pub struct Settings {
    /// As messages call the table.
    pub url: String,
    pub address: Address,
    pub database: String,
    /// As SQL spells it.
    pub table: String,
    pub credentials: Option<Credentials<'static>>,
    pub tls: Option<Tls>,
}

fn is_name(name: &str) -> bool {
    (1..=LONGEST_NAME).contains(&name.len()) && !name.contains(char::is_control)
}

/// The one that `psql` would log in as.
fn own_user() -> Option<String> {
    let (users, id) = (std::fs::read_to_string("/etc/passwd").ok()?, rustix::process::geteuid().as_raw());
    let own = users.lines().find(|line| line.split(':').nth(2) == Some(&id.to_string()))?;
    own.split(':').next().map(Into::into)
}

impl Settings {
    pub fn new(sink: &Sink, plan: &Plan) -> Result<Self, String> {
        let [address, database, table] =
            [sink.address, sink.database, sink.table].map(|text| plan.spell(text));
        let (place, address) = if !address.starts_with('/') {
            let (host, port) = host_and_port(&address, Some(PORT))?;
            (format!("{host}:{port}"), Address::Host(host.into(), port))
        } else if address.contains(SOCKET) {
            (address.clone(), Address::Socket(address.into()))
        } else {
            (address.clone(), Address::Socket(format!("{address}/{SOCKET}{PORT}").into()))
        };
        let parts: Vec<&str> = table.split('.').collect();
        if !is_name(&database) {
            return Err(format!("{database:?} is no valid `database`: it has 1 to {LONGEST_NAME} bytes"));
        } else if parts.len() > 2 || !parts.iter().all(|part| is_name(part)) {
            let fix = format!("it is TABLE or SCHEMA.TABLE, each of 1 to {LONGEST_NAME} bytes");
            return Err(format!("{table:?} is no valid `table`: {fix}"));
        }
        Ok(Self {
            url: format!("postgres://{place}/{database}/{table}"),
            address,
            table: Vec::from_iter(parts.into_iter().map(escape_identifier)).join("."),
            database,
            credentials: sink.credentials.map(|credentials| credentials.spelled(plan)),
            tls: sink.tls.map(|tls| tls.spelled(plan)),
        })
    }

    /// The user's name and any password, as they are now. No error quotes them.
    pub fn login(&self) -> Result<(String, Option<String>), String> {
        match self.credentials {
            Some(credentials) => credentials.read().map(|(user, password)| (user, Some(password))),
            None => Ok((own_user().ok_or("this user has no name; give the sink `credentials`")?, None)),
        }
    }

    /// Fails if a file or a variable that the plan names cannot be used.
    pub fn check_files(&self) -> Result<(), String> {
        // The system's authorities take longer to read than a hand-over should pause.
        #[cfg(feature = "tls")]
        if let Some(Tls { ca: ca @ Some(_), identity }) = self.tls {
            crate::link::tls::config("server", ca, identity)?;
        }
        self.login().map(drop)
    }

    pub fn spool(&self, plan: &Plan, sink: &str, spool: Spooling) -> Place {
        let (folder, stem) = (plan.spell(spool.folder).into(), spool::stem(sink, &self.url));
        Place { folder, stem, max_bytes: spool.max_bytes }
    }
}
