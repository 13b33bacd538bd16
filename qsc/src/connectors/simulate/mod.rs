//! A source that computes its signals.

use super::prelude::*;

pub const KIND: Kind = Kind {
    source: Some(SourceSyntax { keys: &[TIMING_KEYS, &["seed"]], column_keys: &[&["signal"]], parse }),
    ..Kind::new("simulate", include_str!("schema.toml"))
};

#[derive(Debug)]
struct Simulate;

fn parse(source: &SourceTable) -> Result<Reading> {
    let seed = source.table.optional("seed", |value| value.count(0..=u64::MAX))?.unwrap_or(0);
    let signal = |column: &ColumnTable| {
        let sql = column.table.require("signal", "\"sin(2 * pi() * 50 * t)\", beside its `type`")?.sql()?;
        Ok(Origin::Signal(sql, seed))
    };
    let origins = source.columns.iter().map(signal).collect::<Result<_>>()?;
    let traits =
        SourceTraits { time_base: TimeBase::Data, rate_setter: RateSetter::Plan, state_key: String::new() };
    Ok(Reading { connector: Arc::new(Simulate), traits, time: None, origins })
}

impl Connector for Simulate {
    fn timing(&self, _: &Node) -> IoTiming {
        IoTiming::NO_CALLS
    }

    fn needs(&self) -> Needs {
        Needs::no_thread("simulate", Vec::new())
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let (arguments, signal) = (wiring.arguments(), wiring.names.local(wiring.id, "signal"));
        quote!(simulate::open(#arguments, queries::#signal)?)
    }

    fn in_library(&self) -> Option<InLibrary> {
        Some(InLibrary::Computed)
    }
}
