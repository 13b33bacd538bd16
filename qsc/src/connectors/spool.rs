//! `spool`: where a sink's rows wait on disk until its peer has confirmed them.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq)]
pub struct Spool {
    folder: String,
    max_size: Bytes,
}

impl Default for Spool {
    fn default() -> Self {
        Self { folder: "spool".into(), max_size: Bytes(64 << 20) }
    }
}

impl Spool {
    /// That of a sink. `None` if its queue is in memory alone.
    pub fn of(sink: &Table) -> Result<Option<Self>> {
        Ok(sink.optional("spool", Self::parse)?.unwrap_or(Some(Self::default())))
    }

    fn parse(value: &Value) -> Result<Option<Self>> {
        if !value.is_table() {
            return Ok(value.flag()?.then(Self::default));
        }
        let (table, usual) = (value.table()?, Self::default());
        table.only(&["path", "max_size"])?;
        Ok(Some(Self {
            folder: table.optional("path", Value::path)?.unwrap_or(usual.folder),
            max_size: table.optional("max_size", Value::bytes)?.unwrap_or(usual.max_size),
        }))
    }

    pub fn access(&self) -> Access {
        Access::Folder(self.folder.clone())
    }

    /// `module` is the connector's in the runtime.
    pub fn code(&self, module: TokenStream) -> TokenStream {
        let (folder, bytes, is_default) = (&self.folder, number(self.max_size.0), *self == Self::default());
        quote!(#module::Spooling { folder: #folder, max_bytes: #bytes, is_default: #is_default })
    }
}
