//! A session: a channel on which the server has proven who it is, and the user has logged in.

use std::time::Duration;

use opcua_crypto::{
    SecurityPolicy, X509, create_signature_data, legacy_encrypt_secret, random, verify_signature_data,
};
use opcua_types::{
    ActivateSessionRequest, AnonymousIdentityToken, ApplicationDescription, ApplicationType, ByteString,
    CloseSessionRequest, CreateSessionRequest, CreateSessionResponse, DateTime, EndpointDescription,
    ExtensionObject, GetEndpointsRequest, SignatureData, StatusCode, UserNameIdentityToken,
};

use super::Server;
use super::channel::{Channel, Fault, ask};
use super::endpoints::{self, Choice};
use super::identity::Identity;
use crate::Security;

/// How long the server keeps a session whose client has gone, in milliseconds. A PLC has only a few.
const TIMEOUT: f64 = 30_000.0;

/// What a server says to one whose certificate it does not take.
const DISTRUST: [StatusCode; 8] = [
    StatusCode::BadSecurityChecksFailed,
    StatusCode::BadCertificateUntrusted,
    StatusCode::BadCertificateInvalid,
    StatusCode::BadCertificateTimeInvalid,
    StatusCode::BadCertificateUriInvalid,
    StatusCode::BadCertificateUseNotAllowed,
    StatusCode::BadCertificateRevocationUnknown,
    StatusCode::BadCertificateChainIncomplete,
];
/// And to one whose login it does not.
pub const DENIAL: [StatusCode; 3] = [
    StatusCode::BadUserAccessDenied,
    StatusCode::BadIdentityTokenRejected,
    StatusCode::BadIdentityTokenInvalid,
];

pub struct Session {
    pub channel: Channel,
    pub security: Security,
    /// The server's, if the session rests on it.
    pub certificate: Option<X509>,
    /// What the server offers, in words.
    pub offers: String,
}

/// The endpoints that a server names to anyone.
async fn discover(server: &Server) -> Result<Vec<EndpointDescription>, Fault> {
    let opened = Channel::open(server, server.url.as_str().into(), None).await;
    let channel = opened.map_err(|fault| match fault.status {
        StatusCode::Bad => fault,
        _ => Fault { text: format!("no OPC UA server has greeted: {}", fault.text), ..fault },
    })?;
    let request = GetEndpointsRequest {
        request_header: channel.header(),
        endpoint_url: server.url.as_str().into(),
        ..Default::default()
    };
    let response = ask!(channel, GetEndpoints, request);
    channel.close().await;
    Ok(over_tcp(response?.endpoints))
}

fn over_tcp(endpoints: Option<Vec<EndpointDescription>>) -> Vec<EndpointDescription> {
    let is_other = |url: &str| ["http", "opc.https", "opc.ws"].iter().any(|scheme| url.starts_with(scheme));
    endpoints.into_iter().flatten().filter(|endpoint| !is_other(endpoint.endpoint_url.as_ref())).collect()
}

/// What both ends know while a session is being made.
struct Handshake<'a> {
    server: &'a Server,
    choice: Choice<'a>,
    certificate: Option<X509>,
    identity: Option<Identity>,
}

impl Handshake<'_> {
    /// Adds what to do, where the server may have refused the client's certificate. Some just hang up.
    fn explain(&self, fault: Fault) -> Fault {
        let hangs_up =
            [StatusCode::BadCommunicationError, StatusCode::BadConnectionClosed].contains(&fault.status);
        match &self.identity {
            Some(identity) if hangs_up || DISTRUST.contains(&fault.status) => {
                let text = format!("the server refuses this client ({}); {}", fault.text, identity.advice());
                Fault { text, ..fault }
            }
            _ => fault,
        }
    }

    async fn create(&self, channel: &Channel, nonce: &ByteString) -> Result<CreateSessionResponse, Fault> {
        let identity = self.identity.as_ref();
        let request = CreateSessionRequest {
            request_header: channel.header(),
            client_description: ApplicationDescription {
                application_uri: identity.map_or("urn:QStream", |identity| &identity.uri).into(),
                product_uri: "urn:QStream".into(),
                application_name: "QStream".into(),
                application_type: ApplicationType::Client,
                ..Default::default()
            },
            endpoint_url: self.server.url.as_str().into(),
            session_name: format!("QStream {}", std::process::id()).into(),
            client_nonce: nonce.clone(),
            client_certificate: identity
                .map(|identity| identity.certificate.as_byte_string())
                .unwrap_or_default(),
            requested_session_timeout: TIMEOUT,
            ..Default::default()
        };
        ask!(channel, CreateSession, request)
    }

    /// Checks that the server has the key of its certificate, and returns the client's proof of the same.
    fn prove(&self, created: &mut CreateSessionResponse, nonce: &ByteString) -> Result<SignatureData, Fault> {
        let (Some(identity), Some(certificate)) = (&self.identity, &self.certificate) else {
            return Ok(SignatureData::null());
        };
        let policy = self.choice.policy;
        verify_signature_data(
            &created.server_signature,
            policy,
            certificate,
            &identity.certificate,
            nonce.as_ref(),
        )
        .map_err(|_| "the server's signature is not that of its certificate".to_owned())?;
        // Anyone on the way could have shortened the first list, but not this one.
        let signed = over_tcp(created.server_endpoints.take());
        if endpoints::choose(self.server, &signed).is_ok_and(|best| best.strength() > self.choice.strength())
        {
            return Err("the server has stronger security than was offered in its name".to_owned().into());
        }
        let proof = create_signature_data(
            &identity.key,
            policy,
            &certificate.as_byte_string(),
            &created.server_nonce,
        );
        Ok(proof.map_err(|error| error.status())?)
    }

    fn token(&self, nonce: &ByteString) -> Result<ExtensionObject, Fault> {
        let Choice { endpoint, policy, token, .. } = self.choice;
        let policy_id = token.policy_id.clone();
        let Some(login) = &self.server.login else {
            return Ok(ExtensionObject::from_message(AnonymousIdentityToken { policy_id }));
        };
        let (user, password) = login()?;
        let (password, encryption_algorithm) = match self.choice.hides_password() {
            false => (password.as_bytes().into(), Default::default()),
            true => {
                let (mode, certificate) = (endpoint.security_mode, &self.certificate);
                let secret = legacy_encrypt_secret(
                    policy,
                    mode,
                    token,
                    nonce.as_ref(),
                    certificate,
                    password.as_bytes(),
                );
                secret
                    .map(|secret| (secret.secret, secret.encryption_algorithm))
                    .map_err(|error| error.status())?
            }
        };
        let token =
            UserNameIdentityToken { policy_id, user_name: user.into(), password, encryption_algorithm };
        Ok(ExtensionObject::from_message(token))
    }

    async fn log_in(&self, channel: &mut Channel) -> Result<(), Fault> {
        let nonce = random::byte_string(32);
        let mut created = self.create(channel, &nonce).await.map_err(|fault| self.explain(fault))?;
        channel.token = created.authentication_token.clone();
        let request = ActivateSessionRequest {
            request_header: channel.header(),
            client_signature: self.prove(&mut created, &nonce)?,
            user_identity_token: self.token(&created.server_nonce)?,
            ..Default::default()
        };
        ask!(channel, ActivateSession, request).map(drop).map_err(|fault| {
            match DENIAL.contains(&fault.status) {
                true => Fault {
                    text: format!("the login is refused ({}); check `credentials`", fault.text),
                    ..fault
                },
                false => self.explain(fault),
            }
        })
    }
}

impl Session {
    /// With `takes_any`, any certificate is trusted.
    pub async fn open(server: &Server, takes_any: bool) -> Result<Self, Fault> {
        let offered = discover(server).await?;
        let choice = endpoints::choose(server, &offered)?;
        let (security, is_secure) = (choice.security, choice.policy != SecurityPolicy::None);
        if server.login.is_some() && !choice.hides_password() && !server.allows_plain_password {
            let fix =
                "enable encryption there, or accept that with security = \"none\" and plain_password = true";
            return Err(format!("the server would take the password only unprotected; {fix}").into());
        }
        let needs_certificate = is_secure || server.login.is_some() && choice.hides_password();
        let certificate = needs_certificate
            .then(|| endpoints::certificate(&choice.endpoint.server_certificate))
            .transpose()?;
        if let Some(stranger) =
            certificate.as_ref().filter(|own| !takes_any && !endpoints::is_trusted(server, own))
        {
            return Err(endpoints::distrust(server, stranger).into());
        }
        let identity = is_secure.then(|| Identity::load(server.pki.as_deref())).transpose()?;
        let server_certificate = certificate.as_ref().map(X509::as_byte_string).unwrap_or_default();
        let endpoint = EndpointDescription { server_certificate, ..choice.endpoint.clone() };
        let handshake = Handshake { server, choice, certificate, identity };
        let pki = handshake.identity.as_ref().map(|identity| &*identity.folder);
        let mut channel =
            Channel::open(server, endpoint, pki).await.map_err(|fault| handshake.explain(fault))?;
        let outcome = handshake.log_in(&mut channel).await;
        let session = Self {
            channel,
            security,
            certificate: handshake.certificate,
            offers: endpoints::describe(&offered),
        };
        match outcome {
            Ok(()) => Ok(session),
            Err(fault) => {
                session.close().await;
                Err(fault)
            }
        }
    }

    /// Where it is less safe than the plan may suggest.
    pub fn weakness(&self, server: &Server) -> Option<String> {
        let now = DateTime::now().as_chrono();
        let is_out_of_date = self.certificate.as_ref().is_some_and(|own| own.is_time_valid(&now).is_err());
        let lack = match self.security {
            Security::None if server.security.is_none() => "is neither signed nor encrypted",
            Security::Sign if server.security.is_none() => "is signed but not encrypted",
            _ => return is_out_of_date.then(|| "the server's certificate is out of date; renew it".into()),
        };
        let name = self.security.name();
        Some(format!(
            "the connection {lack}, since the server offers no more; to accept that, write security = \"{name}\""
        ))
    }

    /// Frees what the server keeps for it.
    pub async fn close(self) {
        if !self.channel.token.is_null() {
            let request =
                CloseSessionRequest { request_header: self.channel.header(), delete_subscriptions: true };
            let _ = self.channel.send(request.into(), Duration::from_secs(1)).await;
        }
        self.channel.close().await;
    }
}
