//! The node of each column.

use crate::connectors::prelude::*;

/// A row has to fit a frame from the runtime's client, in which a value takes so much beside its text.
const LONGEST_ROW: usize = 65_000;
const VALUE_BYTES: usize = 9;

#[derive(Debug)]
pub struct Nodes {
    /// Each once.
    ids: Vec<String>,
    /// For each column: its place among those, and its element if it is of an array.
    columns: Vec<(usize, Option<u64>)>,
}

/// Whether `text` is a NodeId as the standard spells it, with its namespace by number or by URI.
fn is_node(text: &str) -> bool {
    let (namespace, identifier) =
        text.split_once(';').filter(|_| text.starts_with("ns")).unwrap_or(("ns=0", text));
    let has_namespace = match namespace.split_once('=') {
        Some(("ns", number)) => number.parse::<u16>().is_ok(),
        Some(("nsu", uri)) => !uri.is_empty(),
        _ => false,
    };
    has_namespace
        && match identifier.split_once('=') {
            Some(("i", number)) => number.parse::<u32>().is_ok(),
            Some(("s", name)) => (1..=4096).contains(&name.len()),
            Some(("g", guid)) => {
                guid.split('-').map(str::len).eq([8, 4, 4, 4, 12])
                    && guid.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
            }
            Some(("b", base64)) => {
                let digits = base64.trim_end_matches('=');
                !digits.is_empty()
                    && base64.len().is_multiple_of(4)
                    && digits.chars().all(|c| c.is_ascii_alphanumeric() || "+/".contains(c))
            }
            _ => false,
        }
}

fn node(ColumnTable { table, value: column, .. }: &ColumnTable) -> Result<String> {
    let Some(value) = table.get("node") else {
        return Err(error!(&column.key_at, "`{}` needs a `node`", column.key)
            .fix("add its NodeId, such as node = \"ns=2;s=Speed\"; `qsc probe` lists them"));
    };
    let text = value.filled_text()?;
    if !is_node(&text) {
        return Err(value.expected("a NodeId").fix("write one such as \"ns=2;s=Speed\"").note(
            "it has `ns=NUMBER;` or `nsu=URI;`, and then `s=NAME`, `i=NUMBER`, `g=GUID` or `b=BASE64`",
        ));
    }
    Ok(text)
}

impl Nodes {
    pub fn parse(source: &SourceTable) -> Result<Self> {
        let (mut nodes, mut bytes) = (Self { ids: Vec::new(), columns: Vec::new() }, 0);
        for column in source.columns {
            bytes += VALUE_BYTES + if let Type::Text(length) = column.ty { length } else { 0 };
            if bytes > LONGEST_ROW {
                return Err(error!(&column.name.at, "with this column, a row has more than 65,000 bytes")
                    .fix("share the columns among several sources"));
            }
            let id = node(column)?;
            let known = nodes.ids.iter().position(|other| *other == id);
            nodes
                .columns
                .push((known.unwrap_or(nodes.ids.len()), column.table.optional("element", Value::position)?));
            nodes.ids.extend(known.is_none().then_some(id));
        }
        Ok(nodes)
    }

    pub fn origins(&self) -> Vec<Origin> {
        let origin = |&(node, element): &(usize, Option<u64>)| {
            let (id, element) = (&self.ids[node], element.map(|element| format!(" {element}")));
            Origin::Device(format!("{}:{id}{}", id.len(), element.unwrap_or_default()))
        };
        self.columns.iter().map(origin).collect()
    }

    /// Those of the runtime's `Subscription`.
    pub fn fields(&self, source: &Source) -> TokenStream {
        let columns = source.columns.iter().zip(&self.columns).map(|(column, &(node, element))| {
            let (name, node, element) = (&column.name.value, number(node), optional(element.map(number)));
            let ty = match column.ty {
                Type::Text(bytes) => (ident("Text"), Some(number(bytes)).map(|bytes| quote!((#bytes)))),
                ty => (ident(&format!("{ty:?}")), None),
            };
            let ((ty, length), class) = (ty, ident(&format!("{:?}", column.class)));
            quote! {
                opcua::Column { name: #name, node: #node, element: #element, ty: opcua::Type::#ty #length, class: opcua::Class::#class }
            }
        });
        let ids = &self.ids;
        quote!(nodes: &[#(#ids),*], columns: &[#(#columns),*])
    }
}

#[cfg(test)]
mod tests {
    use super::is_node;

    #[test]
    fn a_node_is_spelt_as_the_standard_has_it() {
        let guid = "ns=1;g=09087e75-8e5e-499b-954f-f2a9603db28a";
        for right in
            ["i=2258", "s=a;b", "ns=3;s=\"DB1\".\"ns=;\"", "nsu=urn:a=b;i=7", guid, "ns=1;b=M/RbKA=="]
        {
            assert!(is_node(right), "{right}");
        }
        let wrong =
            "Speed 2:Speed ns=2 ns=2;s= ns=65536;i=1 ns=2;i=-1 ns=2;i=x nsu=;i=1 nx=1;i=1 ns=1;g=1 ns=1;b=M";
        wrong.split(' ').for_each(|wrong| assert!(!is_node(wrong), "{wrong}"));
    }
}
