//! All that speaks the protocol. async-opcua gives the encoding, the secure channel and the cryptography.
//!
//! Sessions and subscriptions are made here from its requests, since its own hide sequence numbers and mend a broken
//! link without a word.

mod changes;
mod channel;
mod endpoints;
mod identity;
mod inlet;
mod nodes;
mod probe;
mod relay;
mod session;
mod subscriber;

pub use probe::probe;
pub use relay::relay;

use crate::Security;

/// Gives the user's name and the password as they are now.
pub type Login = Box<dyn Fn() -> Result<(String, String), String>>;

/// A server, and the terms on which it is spoken to.
pub struct Server {
    pub url: String,
    /// `HOST:PORT`.
    pub address: String,
    /// `None` takes the strongest that it has.
    pub security: Option<Security>,
    /// The thumbprints of the certificates that it may have, with commas between them.
    pub trust: String,
    /// The folder of the client's certificate, unless it is the usual one.
    pub pki: Option<String>,
    pub login: Option<Login>,
    pub allows_plain_password: bool,
}

/// Runs `work` on this thread.
fn block_on<T>(work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| error.to_string())?;
    let outcome = runtime.block_on(work);
    // The search for a name cannot be cancelled.
    runtime.shutdown_background();
    outcome
}
