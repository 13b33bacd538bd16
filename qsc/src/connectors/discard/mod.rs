//! A sink that only counts and times its rows.

use super::prelude::*;

pub const KIND: Kind = Kind {
    sink: Some(SinkSyntax { keys: &[], queue: QUEUE, parse: |_, _, _| Ok(Arc::new(Discard)) }),
    ..Kind::new("discard", "")
};

#[derive(Debug)]
pub(super) struct Discard;

pub fn sink(name: Name, from: Name) -> Sink {
    let (qos, cost) = Default::default();
    Sink {
        kind: At { value: KIND.name, at: name.at.clone() },
        name,
        from,
        connector: Arc::new(Discard),
        queue: QUEUE,
        backfill: false,
        qos,
        cost,
        expected: None,
    }
}

impl Connector for Discard {
    fn timing(&self, _: &Node) -> IoTiming {
        IoTiming::NO_CALLS
    }

    fn needs(&self) -> Needs {
        Needs::no_thread("discard", Vec::new())
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let arguments = wiring.arguments();
        quote!(discard::open(#arguments))
    }

    fn in_library(&self) -> Option<InLibrary> {
        Some(InLibrary::Computed)
    }
}

impl SinkConnector for Discard {
    fn takes_blocks(&self) -> bool {
        true
    }

    fn check(&self, _: &mut Node, _: &mut Query) -> Result<()> {
        Ok(())
    }
}
