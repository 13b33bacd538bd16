//! TLS, by rustls. The broker's certificate is always checked.

use std::fmt::Display;
use std::sync::Arc;

use rumqttc::{TlsConfiguration, Transport};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

use super::settings::Settings;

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

/// With the files as they are now.
pub fn transport(settings: &Settings) -> Result<Transport, String> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match &settings.ca {
        Some(path) => certificates(path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    if roots.is_empty() {
        return Err(unusable(
            "no authority is trusted; name that of the broker, as in tls = { ca = \"ca.pem\" }",
        ));
    }
    #[allow(deprecated, reason = "the provider with post-quantum key exchange takes minutes to build")]
    let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let builder =
        builder.with_safe_default_protocol_versions().map_err(unusable)?.with_root_certificates(roots);
    let config = match &settings.identity {
        Some((certificate, path)) => {
            // The parser's own words could quote the key.
            let key = PrivateKeyDer::from_pem_file(path)
                .map_err(|_| format!("cannot read {path} as a private key in PEM, without a passphrase"))?;
            builder.with_client_auth_cert(certificates(certificate)?, key).map_err(unusable)?
        }
        None => builder.with_no_client_auth(),
    };
    Ok(Transport::Tls(TlsConfiguration::Rustls(Arc::new(config))))
}
