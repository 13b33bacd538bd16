//! The plans that the pages show, whole or in part.

use toml::{Table, toml};

use super::page::{Block, Mark};
use super::{assert_none, manual};
use crate::harness::{Folder, QSC, committed};

/// What a fragment may read without declaring it.
const SURROUNDINGS: &str = include_str!("../../fixtures/surroundings.toml");

/// Gives each source and stream of a fragment a sink, so that none is left out, and adds the surroundings.
fn whole(before: &str, block: &Block) -> String {
    let text = match block.language.as_str() {
        "sql" => format!("[stream.query]\n{before}\nsql = '''\n{}'''", block.text),
        _ => format!("{before}\n{}", block.text),
    };
    let mut plan: Table = text.parse().unwrap_or_else(|error| panic!("{}: {error}", block.place));
    let sections = ["source", "stream"].into_iter().filter_map(|section| plan.get(section)?.as_table());
    let names: Vec<String> = sections.flat_map(Table::keys).cloned().collect();
    let mut add = |section: &str, name: String, table: Table| {
        plan.entry(section).or_insert(Table::new().into()).as_table_mut().unwrap().insert(name, table.into());
    };
    for (name, source) in SURROUNDINGS.parse::<Table>().unwrap()["source"].as_table().unwrap() {
        if !names.contains(name) {
            add("source", name.clone(), source.as_table().unwrap().clone());
        }
    }
    // A fragment of settings has nothing of its own to run.
    for name in if names.is_empty() { vec!["rig".into()] } else { names } {
        add("sink", format!("all of {name}"), toml! { from = name kind = "discard" });
    }
    plan.to_string()
}

#[test]
fn every_plan_is_admitted() {
    let folder = Folder::new();
    folder.fill_from("plans");
    let pages = manual();
    let blocks = || pages.iter().flat_map(|page| &page.blocks);
    for block in blocks().filter(|block| block.language == "rust") {
        let Mark::File(name) = &block.mark else { continue };
        folder.write(name, &block.text);
        folder.run("rustc", &["--edition=2024", "--crate-type=lib", "--emit=metadata", name]).exits(0);
    }
    assert_none(blocks().filter_map(|block| {
        let (name, plan) = match &block.mark {
            Mark::Plan => ("plan.toml", block.text.clone()),
            Mark::Fragment(before) => ("plan.toml", whole(before, block)),
            Mark::File(name) if block.language == "toml" => (name.as_str(), block.text.clone()),
            Mark::File(name) => {
                folder.write(name, &block.text);
                return None;
            }
            Mark::Append(name) => (name.as_str(), folder.read(name) + &block.text),
            _ => return None,
        };
        folder.write(name, plan);
        let checked = folder.run(QSC, &["check", name]);
        // The surroundings that a fragment does not read are warned of.
        let is_clean = checked.stderr.is_empty() || matches!(block.mark, Mark::Fragment(_));
        // A page may have a plan for the sake of its hint, which it then shows.
        let is_shown =
            |line: &str| line.starts_with("hint: ") && blocks().any(|other| other.text.contains(line));
        let mut headlines = checked.stderr.lines().filter(|line| line.starts_with(char::is_alphabetic));
        let is_clean = is_clean || checked.stderr.starts_with("hint: ") && headlines.all(is_shown);
        (checked.code != 0 || !is_clean).then(|| format!("{}:\n{}", block.place, checked.stderr))
    }));
}

#[test]
fn every_excerpt_is_in_its_file() {
    assert_none(manual().iter().flat_map(|page| &page.blocks).filter_map(|block| {
        let Mark::PartOf(name) = &block.mark else { return None };
        let file = committed(name);
        let mut lines = file.lines();
        let missing = block.text.lines().find(|shown| !lines.any(|line| line == *shown))?;
        Some(format!("{}: {name} does not go on with {missing}", block.place))
    }));
}
