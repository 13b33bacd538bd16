//! Types the commands of the pages into a shell, as a reader does who goes through the manual in one folder.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;

use super::page::{Block, Mark, Page};
use super::{assert_none, manual};
use crate::harness::{Finish, Folder, QSC, repository, unoptimised};

/// `await COMMAND` stands for the time that a reader takes. What a page leaves running ends with it.
const PRELUDE: &str = r#"
PATH=$PWD/.bin:$PATH
trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
await() { for _ in {1..1200}; do "$@" && return; sleep 0.1; done; return 1; }
"#;

struct Step<'a> {
    block: &'a Block,
    command: String,
    shown: Vec<&'a str>,
}

fn steps(block: &Block) -> Vec<Step<'_>> {
    let unseen = |command: &str| Step { block, command: command.into(), shown: Vec::new() };
    match &block.mark {
        Mark::File(name) => vec![unseen(&format!("cat >{name} <<'END'\n{}END", block.text))],
        Mark::Append(name) => vec![unseen(&format!("cat >>{name} <<'END'\n{}END", block.text))],
        Mark::Run(before) => {
            let seen = block.commands().into_iter().map(|(command, shown)| Step { shown, ..unseen(command) });
            before.lines().map(unseen).chain(seen).collect()
        }
        _ => Vec::new(),
    }
}

/// It ends at the first command that fails, unless the page goes on to show its exit code.
fn script(steps: &[Step]) -> String {
    let lines = steps.iter().enumerate().map(|(index, step)| {
        let may_fail = steps.get(index + 1).is_some_and(|next| next.command == "echo $?");
        format!("{{ {}\n}} >.printed/{index} 2>&1{}\n", step.command, if may_fail { "" } else { " || exit" })
    });
    PRELUDE.to_owned() + &lines.collect::<String>()
}

/// `…` stands for any part of a line.
fn line_fits(shown: &str, printed: &str) -> bool {
    let Some((start, rest)) = shown.split_once('…') else { return shown == printed };
    let Some(tail) = printed.strip_prefix(start) else { return false };
    (0..=tail.len()).filter_map(|at| tail.get(at..)).any(|tail| line_fits(rest, tail))
}

/// The widths of a table's columns follow what is left out, so they do not count.
fn squeezed(line: &str) -> String {
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A line of `…` alone stands for any number of lines.
fn fits(shown: &[&str], printed: &[&str]) -> bool {
    match (shown, printed) {
        (["…", rest @ ..], _) => (0..=printed.len()).any(|at| fits(rest, &printed[at..])),
        ([first, shown @ ..], [line, printed @ ..]) => {
            line_fits(&squeezed(first), &squeezed(line)) && fits(shown, printed)
        }
        _ => shown.is_empty() && printed.is_empty(),
    }
}

/// Gives each line that is shown in full the figures of the printed line that has its words.
fn bless(page: &Page, shown: &[&str], printed: &[&str]) {
    let words = |line: &str| line.replace(|letter: char| !letter.is_alphabetic(), "");
    let mut rest = printed.iter();
    let renewed = shown.iter().map(|expected| match expected.contains('…') {
        true => *expected,
        false => *rest.find(|line| words(line) == words(expected)).unwrap_or(expected),
    });
    let renewed = renewed.collect::<Vec<_>>().join("\n");
    let text = fs::read_to_string(&page.path).unwrap();
    fs::write(&page.path, text.replace(&shown.join("\n"), &renewed)).unwrap();
}

fn faults(folder: &Folder, page: &Page) -> Vec<String> {
    let steps: Vec<Step> = page.blocks.iter().flat_map(steps).collect();
    folder.create(".printed");
    let mut shell = folder.command("timeout", &["30m", "bash", "-c", &script(&steps)]);
    let ended = shell.env("CARGO_TERM_QUIET", "true").finish();
    let outputs =
        (0..steps.len()).map_while(|index| fs::read(folder.path(&format!(".printed/{index}"))).ok());
    let outputs: Vec<String> = outputs.map(|bytes| String::from_utf8_lossy(&bytes).into()).collect();
    fs::remove_dir_all(folder.path(".printed")).unwrap();

    let mut faults = Vec::new();
    for (index, (step, output)) in steps.iter().zip(&outputs).enumerate() {
        let (place, printed) = (&step.block.place, output.trim_end().lines().collect::<Vec<_>>());
        if ended.code != 0 && index + 1 == outputs.len() {
            let (command, code) = (&step.command, ended.code);
            faults.push(format!("{place}: the page ends at `{command}`, with {code}:\n{output}"));
        } else if !step.shown.is_empty() && !fits(&step.shown, &printed) {
            faults.push(format!("{place}: `{}` prints something else:\n{output}", step.command));
            if std::env::var_os("QSTREAM_BLESS").is_some() {
                bless(page, &step.shown, &printed);
            }
        }
    }
    faults.extend((!ended.stderr.is_empty()).then(|| format!("{}: {}", page.path.display(), ended.stderr)));
    faults
}

/// Cargo's settings by which each plan that the pages name builds in a second.
fn settings(pages: &[Page]) -> String {
    let text: String = pages.iter().map(|page| fs::read_to_string(&page.path).unwrap()).collect();
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && !"-.".contains(letter));
    let names: BTreeSet<&str> = words.filter_map(|word| word.strip_suffix(".toml")).collect();
    let names = names.into_iter().filter(|name| name.starts_with(char::is_lowercase) && !name.contains('.'));
    unoptimised(names)
}

#[test]
fn every_command_does_what_its_page_shows() {
    let (folder, pages) = (Folder::new(), manual());
    folder.run("cp", &["-r", repository().join("plans").to_str().unwrap(), "."]).exits(0);
    folder.run("mkdir", ".bin .cargo").exits(0);
    folder.write(".cargo/config.toml", settings(&pages));
    symlink(QSC, folder.path(".bin/qsc")).unwrap();
    assert_none(pages.iter().flat_map(|page| faults(&folder, page)));
}

#[test]
fn only_an_ellipsis_leaves_something_out() {
    let printed = ["a: 1 ms", "b", "c"];
    assert!(fits(&["a: … ms", "…", "b", "c"], &printed) && fits(&["…", "b", "…"], &printed));
    for shown in [&["a: 2 ms", "…"][..], &["a: …", "c"], &["a: …", "b"], &["…", "c", "b"], &["a: … s", "…"]]
    {
        assert!(!fits(shown, &printed), "{shown:?}");
    }
}
