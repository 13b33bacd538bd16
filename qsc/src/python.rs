//! What the Python package needs of the compiler: the plan of the executable that replays tables, and what that takes and gives.

use std::sync::Arc;

use qsc_formats::TimeUnit;
use serde_json::{Map, Value, json};

use crate::Text;
use crate::analysis::Analysis;
use crate::connectors::tables::Unlinked;
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::expr::Column;
use crate::ir::{Epoch, Node, NodeId, Origin, Sink, SourceColumn, TimeBase};
use crate::plan::{Cell, LeftOut, Part};
use crate::testing::suite::{self, Suite, Supply};

/// The `deployed` plan, but one that only replays, and takes a table in place of any source and sink. Unless it
/// `has_plants`, it has no code for a peer or for an output.
pub fn for_tables(deployed: &Analysis, has_plants: bool) -> Result<Analysis> {
    let mut plan = suite::detached(deployed, has_plants);
    for source in plan.sources.iter_mut().filter(|_| !has_plants) {
        // A log in place of a CAN bus needs that connector's decoder.
        if matches!(source.traits.time_base, TimeBase::Link(_))
            && source.connector.needs().features[0] != "can"
        {
            source.connector = Arc::new(Unlinked);
        }
    }
    let mut analysis = Analysis { has_tables: true, ..suite::for_replay(plan)? };
    analysis.plan.target.left_out =
        LeftOut::of(&[Part::Calibrate, Part::HandOver, Part::Monitor, Part::Record]);
    Ok(analysis)
}

pub fn diagnostics(file: &Text, diagnostics: &[Diagnostic]) -> Vec<Value> {
    let describe = |diagnostic: &Diagnostic| {
        let (path, text) = diagnostic.source(&file.path, &file.text);
        json!({
            "severity": if diagnostic.severity == Severity::Error { "error" } else { "warning" },
            "message": diagnostic.message,
            "file": path,
            "line": diagnostic.line(text),
            "notes": diagnostic.notes,
            "fixes": diagnostic.fixes,
            "text": diagnostic.render(&file.path, &file.text, false).trim_end(),
        })
    };
    diagnostics.iter().map(describe).collect()
}

/// A heading, or a position.
fn place(cell: &Cell) -> Value {
    match cell {
        Cell::Header(header) => header[..].into(),
        &Cell::Index(index) => index.into(),
    }
}

fn source_column(column: &SourceColumn) -> Value {
    let place = match &column.origin {
        Origin::Cell(cell) => place(cell),
        &Origin::Channel(channel) => channel.into(),
        Origin::Signal(..) | Origin::Device(_) => column.name.value[..].into(),
    };
    let is_sound = matches!(column.origin, Origin::Channel(_));
    json!({ "name": column.name.value, "type": column.ty.to_string(), "place": place, "is_sound": is_sound })
}

fn source(node: &Node, supply: Supply) -> Option<Value> {
    let source = node.as_source()?;
    let (time, dialect) = (source.time.as_ref(), &source.dialect);
    let has_cells = source.columns.iter().all(|column| !matches!(column.origin, Origin::Channel(_)));
    Some(json!({
        "name": node.name,
        "supply": match supply {
            Supply::Plant => "plant",
            Supply::Signal => "signal",
            Supply::File => "file",
            Supply::Nothing => "nothing",
        },
        "columns": Vec::from_iter(source.columns.iter().map(source_column)),
        "time": Vec::from_iter(dialect.time_parts.iter().chain(time.map(|time| &time.cell)).map(place)),
        "has_time_format": dialect.time_format.is_some(),
        "has_date_times": time.map_or(node.epoch == Epoch::Calendar, |time| time.unit == TimeUnit::DateTime),
        "has_seconds": time.is_none_or(|time| time.unit == TimeUnit::Seconds),
        "counts_rows": !source.is_irregular() && source.connector.needs().path.is_some() && has_cells,
        "is_placed": time.is_some() && source.offset.is_some() && node.epoch != Epoch::Relative,
    }))
}

/// The sources and sinks of a plan, as `qstream._interface` has them.
pub fn interface(deployed: &Analysis) -> Map<String, Value> {
    let (query, suite) = (&deployed.query, Suite::of(deployed));
    let sources = query.nodes.iter().filter(|node| node.as_source().is_some());
    let supply = |node: &Node| suite.sources.iter().find(|(name, _)| *name == node.name).map(|found| found.1);
    let column =
        |column: &Column| json!({ "name": column.name, "type": column.ty.to_string(), "unit": column.unit });
    let sink = |(id, node): (NodeId, &Node)| {
        // The compiler gives a sink to a source that has only a history.
        let is_written = |sink: &&Sink| sink.is_of_verdicts() || sink.name.at != sink.from.at;
        let sink = node.as_sink().filter(is_written)?;
        let upstream = query.upstream(id).into_iter().map(|id| &query.nodes[id]);
        Some(json!({
            "name": node.name,
            "requirement": sink.is_of_verdicts().then_some(&sink.from.value),
            "epoch": format!("{:?}", node.epoch).to_lowercase(),
            "sources": Vec::from_iter(upstream.filter(|node| node.as_source().is_some()).map(|node| &node.name)),
            "columns": Vec::from_iter(node.schema.0.iter().map(column)),
        }))
    };
    let idle = sources.clone().filter(|node| !node.is_used).map(|node| &node.name[..]);
    Map::from_iter([
        ("sources".into(), sources.filter_map(|node| source(node, supply(node)?)).collect()),
        ("idle_sources".into(), idle.collect()),
        ("sinks".into(), query.used().filter_map(sink).collect()),
        ("plant_duration_ns".into(), suite.duration.map(|duration| duration.0).into()),
    ])
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;
    use crate::{Compilation, Options, compile};

    #[test]
    fn every_example_replays_tables_with_the_same_sources_and_sinks_and_without_its_peers() {
        let paths = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../plans")).unwrap();
        let paths = paths.map(|entry| entry.unwrap().path());
        let is_plan = |path: &Path| {
            let stem = path.file_stem().unwrap().to_string_lossy();
            let text = fs::read_to_string(path).unwrap_or_default();
            path.extension() == Some("toml".as_ref()) && !stem.contains('.') && text.contains("[source.")
        };
        let mut count = 0;
        for path in paths.filter(|path| is_plan(path)) {
            let options = Options { replay_only: true, ..Options::default() };
            let deployed = compile(crate::edge::files::read_plan(&path).unwrap(), None, options).unwrap();
            let analysis = for_tables(&deployed.analysis, false).unwrap();
            assert_eq!(interface(&analysis)["sinks"], interface(&deployed.analysis)["sinks"], "{path:?}");
            let features = Vec::from_iter(analysis.needs().flat_map(|needs| needs.features));
            assert!(
                ["mqtt", "opcua", "udp", "store"].iter().all(|peer| !features.contains(peer)),
                "{path:?}"
            );
            assert!(Compilation::of(deployed.file, analysis, None).is_admitted(), "{path:?}");
            count += 1;
        }
        assert!(count > 30, "{count}");
    }
}
