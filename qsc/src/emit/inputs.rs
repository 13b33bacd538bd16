//! What the paths that sources read ask of the runtime: a series of files, gzip or Zstandard.

use std::path::Path;

use qsc_formats::series::{Codec, has_wildcards};

use crate::analysis::Analysis;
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
    let paths = own.map(|path| spell(path.value)).chain(others.iter().cloned());
    paths.flat_map(|path| features_for(&path)).copied().collect()
}
