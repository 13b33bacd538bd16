//! What the paths that sources read ask of the runtime: a series of files, gzip, Zstandard, or CAN frames from MDF.

use std::path::Path;

use qsc_formats::series::{Codec, has_wildcards};

use crate::analysis::Analysis;
use crate::connectors::can::is_named_mdf;
use crate::plan::params::Setting;

fn features_for(path: &str) -> &'static [&'static str] {
    match Codec::by_extension(path.as_ref()) {
        Some(Codec::Gzip) => &["series-gzip"],
        Some(Codec::Zstd) => &["series-zstd"],
        // The files can have any extension.
        None if path.ends_with(['*', '?', ']']) => &["series-gzip", "series-zstd"],
        None if has_wildcards(Path::new(path)) => &["series"],
        None => &[],
    }
}

/// For the plan's own paths, and for `others` that a run is known to get.
pub fn features(analysis: &Analysis, others: &[String]) -> Vec<&'static str> {
    let spell = |path: String| {
        analysis.plan.globals.params.iter().fold(path, |path, param| match &param.value {
            Setting::Text(text) => path.replace(&format!("{{{}}}", param.name.value), text),
            _ => path,
        })
    };
    let own = analysis.query.used().filter_map(|(_, node)| node.as_source()?.connector.needs().path);
    let paths = Vec::from_iter(own.map(|path| spell(path.value)).chain(others.iter().cloned()));
    let has_can = analysis.needs().any(|needs| needs.features.contains(&"can"));
    let mdf = (has_can && paths.iter().any(|path| is_named_mdf(path))).then_some("mdf");
    paths.iter().flat_map(|path| features_for(path)).copied().chain(mdf).collect()
}
