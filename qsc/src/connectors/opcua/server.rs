//! The keys of a connection to a server.

use crate::connectors::credentials::Credentials;
use crate::connectors::link;
use crate::connectors::prelude::*;

pub const KEYS: &[&str] = &["address", "security", "trust", "pki", "credentials", "plain_password"];
const SCHEME: &str = "opc.tcp://";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Security {
    Encrypt,
    Sign,
    None,
}

#[derive(Debug)]
pub struct Server {
    /// Without the scheme.
    address: String,
    /// By default it is the strongest that the server has.
    security: Option<Security>,
    /// Thumbprints.
    trust: Vec<String>,
    pki: Option<String>,
    credentials: Option<Credentials>,
    allows_plain_password: bool,
}

fn address(value: &Value) -> Result<String> {
    let text = link::words(value)?;
    if text.contains('@') {
        return Err(secret(&value.at));
    }
    let address = text.strip_prefix(SCHEME).unwrap_or(&text);
    if !link::may_be_address(address.split('/').next().unwrap_or(address), false) {
        return Err(value
            .expected("an OPC UA server on TCP")
            .fix("write one such as \"opc.tcp://192.168.0.1:4840\""));
    }
    Ok(address.into())
}

fn thumbprint(value: &Value) -> Result<String> {
    let digits = value.text()?.replace([':', ' '], "");
    if !digits.contains('{') && (digits.len() != 40 || !digits.chars().all(|c| c.is_ascii_hexdigit())) {
        return Err(value
            .expected("the thumbprint of the server's certificate")
            .fix("write the 40 digits of its SHA-1, which the server shows and `qsc probe` prints"));
    }
    Ok(digits)
}

impl Server {
    pub fn parse(table: &Table) -> Result<Self> {
        let choices = [("encrypt", Security::Encrypt), ("sign", Security::Sign), ("none", Security::None)];
        let thumbprints = |value: &Value| match value.items() {
            Some(items) => items.iter().map(thumbprint).collect(),
            None => Ok(vec![thumbprint(value)?]),
        };
        let server = Self {
            address: address(table.require("address", "\"opc.tcp://192.168.0.1:4840\"")?)?,
            security: table.choice("security", &choices)?,
            trust: table.optional("trust", thumbprints)?.unwrap_or_default(),
            pki: table.optional("pki", Value::path)?,
            credentials: table.optional("credentials", Credentials::parse)?,
            allows_plain_password: table.optional("plain_password", Value::flag)?.unwrap_or(false),
        };
        if server.security != Some(Security::None) {
            table.refuse(&["plain_password"], "a connection that may be signed or encrypted")?;
        } else if server.credentials.is_none() {
            table.refuse(
                &["trust", "plain_password"],
                "a connection with neither security nor `credentials`",
            )?;
        }
        Ok(server)
    }

    pub fn access(&self) -> Vec<Access> {
        let others =
            [self.credentials.as_ref().and_then(Credentials::access), self.pki.clone().map(Access::Folder)];
        others.into_iter().flatten().chain([Access::Network]).collect()
    }

    pub fn code(&self) -> TokenStream {
        let Self { address, allows_plain_password, .. } = self;
        let security = self.security.map(|security| ident(&format!("{security:?}")));
        let security = optional(security.map(|name| quote!(opcua::Security::#name)));
        let credentials =
            optional(self.credentials.as_ref().map(|credentials| credentials.code(quote!(opcua))));
        let (trust, pki) = (self.trust.join(","), self.pki.as_deref().unwrap_or_default());
        quote! {
            opcua::Server {
                address: #address,
                security: #security,
                trust: #trust,
                pki: #pki,
                credentials: #credentials,
                allows_plain_password: #allows_plain_password
            }
        }
    }
}
