//! Certificates for a server on loopback.

use std::process::Command;

use crate::checkout::{Result, Words, output};

/// Leaves `server.pem` for `localhost`, its authority `ca.pem`, and `other.pem`, which has signed nothing. Each has its `.key`.
pub fn issue(openssl: impl Fn() -> Result<Command>) -> Result<()> {
    let signed =
        "-CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
    for (name, how) in [("ca", ""), ("other", ""), ("server", signed)] {
        output(openssl()?.words(&format!(
            "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 2 -subj /CN={name} \
             -keyout {name}.key -out {name}.pem {how}"
        )))?;
    }
    Ok(())
}
