//! TLS, by rustls. The peer's certificate is always checked.

use std::fmt::{Debug, Display};
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore};

/// The library tells this only in the words of the one beneath it.
fn is_of_version_1(error: &impl Debug) -> bool {
    format!("{error:?}").contains("UnsupportedCertVersion")
}

fn certificates(path: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let why = match read {
        Ok(found) if !found.is_empty() => return Ok(found),
        Err(rustls::pki_types::pem::Error::Io(error)) => error.to_string(),
        _ => "it has no certificate in PEM".into(),
    };
    Err(format!("cannot read {path}: {why}"))
}

fn unusable(error: impl Display) -> String {
    format!("cannot set up TLS: {error}")
}

/// With the files as they are now. `identity` is the client's certificate and its key, and `peer` a word for messages.
pub fn config(peer: &str, ca: Option<&str>, identity: Option<[&str; 2]>) -> Result<ClientConfig, String> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match ca {
        Some(path) => certificates(path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    if roots.is_empty() {
        return Err(unusable(format!(
            "no authority is trusted; name that of the {peer}, as in tls = {{ ca = \"ca.pem\" }}"
        )));
    }
    #[allow(deprecated, reason = "the provider with post-quantum key exchange takes minutes to build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone());
    let builder =
        builder.with_safe_default_protocol_versions().map_err(unusable)?.with_root_certificates(roots);
    Ok(match identity {
        Some([certificate, path]) => {
            // The parser's own words could quote the key.
            let key = PrivateKeyDer::from_pem_file(path)
                .map_err(|_| format!("cannot read {path} as a private key in PEM, without a passphrase"))?;
            let key = provider.key_provider.load_private_key(key).map_err(unusable)?;
            let identity = CertifiedKey::new(certificates(certificate)?, key);
            // Peers take a client's certificate of version 1. Only this check cannot read one.
            identity
                .keys_match()
                .or_else(|error| if is_of_version_1(&error) { Ok(()) } else { Err(unusable(error)) })?;
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
        }
        None => builder.with_no_client_auth(),
    })
}

/// The name that the certificate of `host` has to have.
pub fn name_of(host: &str) -> Result<ServerName<'static>, String> {
    ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).map_err(unusable)
}

/// Why the handshake with the `peer` has failed.
pub fn explain(peer: &str, error: impl Debug + Display) -> String {
    match is_of_version_1(&error) {
        true => format!(
            "the {peer}'s certificate is of X.509 version 1, which cannot name its host; issue it again with a \
             subjectAltName, as `openssl x509 -req -extfile FILE` does"
        ),
        false => format!("TLS: {error}"),
    }
}
