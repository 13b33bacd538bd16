//! Logs in. The server chooses the method, so one that would give the password away is refused.

use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use super::connection::{Connection, Error};
use super::dial::{Exposure, Link};

const UNPROVEN: &str = "it has not proved that it knows the password, so it may be another server";
const REMEDY: &str = "use scram-sha-256 in its pg_hba.conf, or give the sink `tls`";

fn scram(connection: &mut Connection, password: &str) -> Result<(), Error> {
    // Behind TLS the certificate has been checked, so binding the channel would add nothing.
    let mut scram = ScramSha256::new(password.as_bytes(), ChannelBinding::unsupported());
    connection.send(|output| frontend::sasl_initial_response(SCRAM_SHA_256, scram.message(), output))?;
    let Message::AuthenticationSaslContinue(challenge) = connection.receive()? else {
        return Err(UNPROVEN.into());
    };
    scram.update(challenge.data()).map_err(|error| format!("its challenge is not valid: {error}"))?;
    connection.send(|output| frontend::sasl_response(scram.message(), output))?;
    match connection.receive()? {
        Message::AuthenticationSaslFinal(proof) if scram.finish(proof.data()).is_ok() => Ok(()),
        _ => Err(UNPROVEN.into()),
    }
}

fn authenticate(connection: &mut Connection, user: &str, password: Option<&str>) -> Result<(), Error> {
    let (request, exposure) = (connection.receive()?, connection.link.exposure);
    let password = password.ok_or("it asks for a password; give the sink `credentials`");
    match request {
        Message::AuthenticationOk => return Ok(()),
        Message::AuthenticationSasl(offer)
            if offer.mechanisms().any(|name| Ok(name == SCRAM_SHA_256)).unwrap_or(false) =>
        {
            scram(connection, password?)?;
        }
        Message::AuthenticationMd5Password(_) if exposure == Exposure::Network => {
            return Err(format!("it asks for the password as MD5, which others could crack; {REMEDY}").into());
        }
        Message::AuthenticationMd5Password(challenge) => {
            let hash = md5_hash(user.as_bytes(), password?.as_bytes(), challenge.salt());
            connection.send(|output| frontend::password_message(hash.as_bytes(), output))?;
        }
        Message::AuthenticationCleartextPassword if exposure > Exposure::Private => {
            return Err(format!("it asks for the password in the clear; {REMEDY}").into());
        }
        Message::AuthenticationCleartextPassword => {
            let password = password?;
            connection.send(|output| frontend::password_message(password.as_bytes(), output))?;
        }
        _ => {
            return Err(
                "it asks for a way to log in that the sink lacks; use scram-sha-256 in its pg_hba.conf"
                    .into(),
            );
        }
    }
    matches!(connection.receive()?, Message::AuthenticationOk).then_some(()).ok_or(UNPROVEN.into())
}

pub fn log_in(
    link: Link,
    database: &str,
    (user, password): (String, Option<String>),
) -> Result<Connection, Error> {
    let mut connection = Connection::new(link);
    let parameters = [
        ("user", &*user),
        ("database", database),
        ("client_encoding", "UTF8"),
        ("application_name", "qstream"),
    ];
    connection.send(|output| frontend::startup_message(parameters, output))?;
    let ready = authenticate(&mut connection, &user, password.as_deref()).and_then(|()| connection.results());
    ready.map(|_| connection).map_err(|error| match error.code.starts_with("28") {
        true => format!("it refuses the login: {}", error.text).into(),
        false => error,
    })
}
