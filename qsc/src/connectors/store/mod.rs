//! A sink that keeps its rows in a bounded archive, or marks on the history of their source.

use super::prelude::*;
use crate::diagnostic::Diagnostic;
use crate::plan::{Store, archive};

pub const KIND: Kind = Kind {
    sink: Some(SinkSyntax { keys: &[&["path", "keep", "max_size", "rows"]], queue: QUEUE, parse }),
    ..Kind::new("store", include_str!("schema.toml"))
};

fn parse(name: &Name, table: &Table, _: &Companions) -> Result<Arc<dyn SinkConnector>> {
    let rows = table.located("rows", |value| value.choice(&[("complete", false), ("marks", true)]))?;
    let marks = rows.filter(|rows| rows.value).map(|rows| rows.at);
    Ok(Arc::new(Store { archive: archive::parse(table, "store", name)?, marks }))
}

impl Connector for Store {
    fn timing(&self, _: &Node) -> IoTiming {
        IoTiming::NO_CALLS
    }

    fn needs(&self) -> Needs {
        Needs::file("store", &self.archive.path)
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let (path, keep, arguments) = (&self.archive.path.value, &wiring.keep, wiring.arguments());
        let marks = some(wiring.query.marked(wiring.node()).map(|source| wiring.number_of(source)));
        let value = updated!(store::Sink::new(#path, #keep), marks = marks);
        let settings = wiring.settings("A store, and its bounds.", quote!(store::Sink), value);
        quote!(#settings.open(#arguments)?)
    }
}

impl SinkConnector for Store {
    fn takes_blocks(&self) -> bool {
        true
    }

    fn check(&self, node: &mut Node, query: &mut Query) -> Result<()> {
        let Some(at) = &self.marks else { return Ok(()) };
        let maker = &query.nodes[query.chosen_from(node.inputs[0])];
        let Some(source) = maker.as_source() else {
            return Err(error!(at, "`{}` makes rows of its own, which no history has", maker.name)
                .note(
                    "a mark stands for a tuple of a source with `retain`, as `where` and `rules` choose them",
                )
                .fix("write rows = \"complete\""));
        };
        let Some(history) = &source.retain else {
            return Err(error!(at, "marks need the history of `{}`, which keeps none", maker.name).fix(
                format!("add retain = \"10 min\" to [source.{}], or write rows = \"complete\"", maker.name),
            ));
        };
        if let Some((stored, kept)) = self.archive.keep.as_ref().zip(history.keep.as_ref())
            && stored.value > kept.value
        {
            let message = format!(
                "these marks outlive their tuples, which `{}` retains for {}",
                maker.name, kept.value
            );
            query.warnings.push(
                Diagnostic::warning(&stored.at, message).fix("retain as much, or write rows = \"complete\""),
            );
        }
        Ok(())
    }
}
