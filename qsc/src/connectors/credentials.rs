//! `credentials`: where the executable finds a user's name and password.

use super::prelude::*;

#[derive(Debug)]
pub enum Credentials {
    File(String),
    Variable(String),
}

impl Credentials {
    pub fn parse(value: &Value) -> Result<Self> {
        let table = value.table().map_err(|_| secret(&value.at))?;
        refuse_secrets(&table)?;
        table.only(&["file", "env"])?;
        if let Some(file) = table.optional("file", Value::path)? {
            table.refuse(&["env"], "credentials that are in a file")?;
            return Ok(Self::File(file));
        }
        let variable = table.require("env", "\"LOGIN\", or file = \"login.secret\"")?;
        let name = variable.text()?;
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(variable.expected("the name of a variable").fix("use letters, digits and `_`"));
        }
        Ok(Self::Variable(name.into()))
    }

    pub fn access(&self) -> Option<Access> {
        matches!(self, Self::Variable(_)).then_some(Access::Environment)
    }

    /// `module` is the connector's in the runtime.
    pub fn code(&self, module: TokenStream) -> TokenStream {
        match self {
            Self::File(path) => quote!(#module::Credentials::File(#path)),
            Self::Variable(name) => quote!(#module::Credentials::Variable(#name)),
        }
    }
}
