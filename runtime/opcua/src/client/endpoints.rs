//! Which of a server's endpoints is used, and whether its certificate is trusted.

use opcua_crypto::{SecurityPolicy, X509};
use opcua_types::{ByteString, EndpointDescription, MessageSecurityMode, UserTokenPolicy, UserTokenType};
use x509_cert::der::{Reader, SliceReader};

use super::Server;
use crate::Security;

/// From the weakest. Those with SHA-1, which the standard has withdrawn, are not among them.
const POLICIES: [SecurityPolicy; 4] = [
    SecurityPolicy::None,
    SecurityPolicy::Aes128Sha256RsaOaep,
    SecurityPolicy::Basic256Sha256,
    SecurityPolicy::Aes256Sha256RsaPss,
];

pub struct Choice<'a> {
    pub endpoint: &'a EndpointDescription,
    pub security: Security,
    pub policy: SecurityPolicy,
    /// How the user logs in.
    pub token: &'a UserTokenPolicy,
}

impl Choice<'_> {
    pub fn strength(&self) -> (Security, Option<usize>) {
        (self.security, POLICIES.iter().position(|&other| other == self.policy))
    }

    /// Whether a password would be encrypted: by the channel, or with the server's key.
    pub fn hides_password(&self) -> bool {
        self.security == Security::Encrypt
            || match self.token.security_policy_uri.as_ref() {
                "" => self.security == Security::Sign,
                uri => POLICIES[1..].contains(&SecurityPolicy::from_uri(uri)),
            }
    }
}

fn security(endpoint: &EndpointDescription) -> Option<Security> {
    match endpoint.security_mode {
        MessageSecurityMode::None => Some(Security::None),
        MessageSecurityMode::Sign => Some(Security::Sign),
        MessageSecurityMode::SignAndEncrypt => Some(Security::Encrypt),
        MessageSecurityMode::Invalid => None,
    }
}

/// As messages list them.
pub fn describe(endpoints: &[EndpointDescription]) -> String {
    let name = |endpoint: &EndpointDescription| match security(endpoint)? {
        Security::None => Some("none".to_owned()),
        other => Some(format!(
            "{} with {}",
            other.name(),
            endpoint.security_policy_uri.as_ref().rsplit('#').next()?
        )),
    };
    Vec::from_iter(std::collections::BTreeSet::from_iter(endpoints.iter().filter_map(name))).join(", ")
}

/// The strongest that the plan allows. By default that is one without security only where nothing speaks for more:
/// no other endpoint, no certificate to trust, and no password.
pub fn choose<'a>(server: &Server, endpoints: &'a [EndpointDescription]) -> Result<Choice<'a>, String> {
    let is_open = |endpoint: &EndpointDescription| security(endpoint) == Some(Security::None);
    let may_be_open = server.trust.is_empty() && server.login.is_none() && endpoints.iter().all(is_open);
    let usable = endpoints.iter().filter_map(|endpoint| {
        let (security, policy) =
            (security(endpoint)?, SecurityPolicy::from_uri(endpoint.security_policy_uri.as_ref()));
        let is_sound = POLICIES.contains(&policy) && is_open(endpoint) == (policy == SecurityPolicy::None);
        let is_wanted =
            server.security.map_or(may_be_open || !is_open(endpoint), |wanted| wanted == security);
        (is_sound && is_wanted).then_some((endpoint, security, policy))
    });
    let usable: Vec<_> = usable.collect();
    if usable.is_empty() {
        let fix = match server.security {
            None if endpoints.iter().any(is_open) => {
                "enable Basic256Sha256 there, or accept security = \"none\""
            }
            None => "enable Basic256Sha256 there",
            Some(_) => "change `security`, or the server's settings",
        };
        return Err(format!("for security the server offers only: {}; {fix}", describe(endpoints)));
    }
    let kind = if server.login.is_some() { UserTokenType::UserName } else { UserTokenType::Anonymous };
    let choices = usable.into_iter().flat_map(|(endpoint, security, policy)| {
        let tokens =
            endpoint.user_identity_tokens.iter().flatten().filter(move |token| token.token_type == kind);
        tokens.map(move |token| Choice { endpoint, security, policy, token })
    });
    let best = choices.max_by_key(|choice| (choice.strength(), choice.hides_password()));
    best.ok_or_else(|| match server.login {
        Some(_) => "the server takes no password; remove `credentials`".into(),
        None => "the server takes no anonymous client; add `credentials`".into(),
    })
}

/// The server's own certificate, which those of its authorities may follow.
pub fn certificate(chain: &ByteString) -> Result<X509, String> {
    let first = SliceReader::new(chain.as_ref()).and_then(|mut reader| reader.tlv_bytes()).ok();
    let certificate = first.and_then(|der| X509::from_der(der).ok());
    let is_strong = |certificate: &X509| certificate.key_length().is_ok_and(|bits| bits >= 2048);
    certificate
        .filter(is_strong)
        .ok_or("the server has no certificate with an RSA key of 2048 bits or more".into())
}

pub fn is_trusted(server: &Server, certificate: &X509) -> bool {
    let thumbprint = certificate.thumbprint().as_hex_string();
    server.trust.split(',').any(|trusted| trusted.replace([':', ' '], "").eq_ignore_ascii_case(&thumbprint))
}

/// Why one is not.
pub fn distrust(server: &Server, certificate: &X509) -> String {
    let what = if server.trust.is_empty() { "is not trusted yet" } else { "is not the one in `trust`" };
    format!(
        "the server's certificate {what}. If the server itself shows this thumbprint for {:.200}, write trust = \"{}\"",
        certificate.subject_name(),
        certificate.thumbprint().as_hex_string()
    )
}
