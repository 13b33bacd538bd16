//! `tls`: whom the executable trusts, and its own certificate.

use super::prelude::*;

/// Paths of PEM files.
#[derive(Debug, Default)]
pub struct Tls {
    /// `None` trusts the system's authorities.
    ca: Option<String>,
    /// The client's certificate, and its key.
    identity: Option<[String; 2]>,
}

impl Tls {
    pub fn parse(value: &Value) -> Result<Option<Self>> {
        if !value.is_table() {
            let fix = "write tls = true to trust the system's authorities, or tls = { ca = \"ca.pem\" }";
            return Ok(value
                .flag()
                .map_err(|_| value.expected("true, false or a table").fix(fix))?
                .then(Self::default));
        }
        let table = value.table()?;
        table.only(&["ca", "certificate", "key"])?;
        let path = |key: &str| {
            let value = table.require(key, &format!("\"client-{key}.pem\""))?;
            if value.text()?.contains("-----BEGIN") {
                return Err(value
                    .expected("a file's name")
                    .fix("keep certificates and keys in files of their own"));
            }
            value.path()
        };
        let has_identity = table.get("certificate").or(table.get("key")).is_some();
        Ok(Some(Self {
            ca: table.get("ca").map(|_| path("ca")).transpose()?,
            identity: if has_identity { Some([path("certificate")?, path("key")?]) } else { None },
        }))
    }

    /// `module` is the connector's in the runtime.
    pub fn code(&self, module: TokenStream) -> TokenStream {
        let ca = optional(self.ca.as_ref());
        let identity = optional(self.identity.as_ref().map(|paths| quote!([#(#paths),*])));
        quote!(#module::Tls { ca: #ca, identity: #identity })
    }
}
