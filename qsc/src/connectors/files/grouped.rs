//! What a sink of Parquet or MCAP says of its stream.

use crate::connectors::prelude::*;

/// A few copies of a group of rows, and of the longest index.
pub const MEMORY: Bytes = Bytes(32 << 20);

#[derive(Clone, Copy, Debug)]
pub enum Grouped {
    Parquet,
    Mcap,
}

fn units(node: &Node) -> impl Iterator<Item = &str> {
    node.schema.0.iter().map(|column| column.unit.as_deref().unwrap_or_default())
}

impl Grouped {
    pub fn feature(self) -> &'static str {
        match self {
            Self::Parquet => "parquet-sink",
            Self::Mcap => "mcap-sink",
        }
    }

    /// All that two executables have to agree on, for one to go on in the other's file.
    pub fn layout(self, node: &Node) -> String {
        let columns =
            node.schema.0.iter().zip(units(node)).map(|(column, unit)| format!(" {} {unit:?}", column.ty));
        self.feature().trim_end_matches("-sink").to_owned() + &columns.collect::<String>()
    }

    /// The call that opens the sink `node`.
    pub fn code(self, node: &Node, arguments: TokenStream) -> TokenStream {
        let (container, units) =
            (ident(if let Self::Parquet = self { "Parquet" } else { "Mcap" }), units(node));
        quote!(open_grouped::<qsc_formats::grouped::#container, _>(#arguments, &[#(#units),*]))
    }
}
