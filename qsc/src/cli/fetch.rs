//! `qsc fetch`.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::{Flags, Stop, load, print, tell};
use crate::diagnostic::{list, printable};
use crate::edge::fetch::{self, Cursor, Instant, Output, Selection, Window};
use crate::edge::{Failure, files};
use crate::report::table::aligned;
use crate::units::{self, Span};

/// The exit code when some of what was asked for is not there.
const INCOMPLETE: u8 = 3;
/// So many holes are named on stderr.
const NAMED: usize = 20;

#[derive(Args)]
#[command(
    after_help = "Exit: 0 all rows were there, 2 usage or an error, 3 some were overwritten, lost or damaged."
)]
pub struct Request {
    /// The folder of a history or a store, or a plan that has one
    #[arg(value_name = "FOLDER|PLAN")]
    place: PathBuf,
    /// In a plan: the store or the retained source [default: the only one]
    name: Option<String>,
    /// The first time: seconds, or a date-time [default: the oldest that is kept]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, group = "window")]
    from: Option<Instant>,
    /// The end, which is left out [default: now]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, conflicts_with_all = ["last", "since", "cursor", "list"])]
    to: Option<Instant>,
    /// The latest stretch of the stream's time, such as 5s
    #[arg(long, value_name = "SPAN", value_parser = span, group = "window")]
    last: Option<Span>,
    /// Only this run [default: the latest where time is relative, and else all]
    #[arg(long, value_name = "N", conflicts_with_all = ["since", "cursor", "list"])]
    run: Option<u64>,
    /// All after this cursor, or `start`; the next cursor is the last line of stderr
    #[arg(long, value_name = "CURSOR", group = "window")]
    since: Option<String>,
    /// The same with the cursor in this file, which is made or renewed once the rows are written
    #[arg(long, value_name = "FILE", group = "window")]
    cursor: Option<PathBuf>,
    /// Only the rows of this rule, in a store of `rules`
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    rule: Option<String>,
    /// How the rows are written
    #[arg(long, default_value = "csv")]
    format: Format,
    /// Print the runs that it has, and no rows
    #[arg(long, group = "window", conflicts_with_all = ["rule", "format"])]
    list: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Csv,
    Jsonl,
}

pub(super) fn span(text: &str) -> Result<Span, String> {
    Some(units::span(text)?).filter(|&span| span > Span::ZERO).ok_or("it has to be above zero".into())
}

/// The folder of the archive that `name` names in a plan.
fn folder_in(plan: &Path, name: Option<&str>) -> Result<PathBuf, Stop> {
    let analysis = load(plan, Flags::REPLAY_ONLY)?.analysis;
    let all = analysis.query.nodes.iter().filter_map(|node| Some((node, &node.archive()?.path.value)));
    let all: Vec<_> =
        all.map(|(node, path)| (format!("{}.{}", node.section(), node.name), &node.name, path)).collect();
    let is_wanted = |full: &str, short: &str| name.is_none_or(|name| name == full || name == short);
    let found: Vec<_> = all.iter().filter(|(full, short, _)| is_wanted(full, short)).collect();
    let plan = plan.display();
    let names = list(&all.iter().map(|(full, ..)| full.as_str()).collect::<Vec<_>>());
    Err(match found[..] {
        [(_, _, path)] if analysis.plan.globals.params.iter().any(|param| path.contains(&format!("{{{}}}", param.name.value))) => {
            format!("the folder `{path}` depends on a parameter; name that of the run in place of the plan")
        }
        [(_, _, path)] if !Path::new(path).exists() => format!(
            "there is no folder `{path}` here; run this where the executable runs, or name the folder in place of the plan"
        ),
        [(_, _, path)] => return Ok(path.into()),
        [] if all.is_empty() => format!("{plan} keeps nothing; give a source `retain`, or add a sink with kind = \"store\""),
        [] => format!("{plan} has no such store or retained source; it has {names}"),
        _ => format!("say which to fetch, after the plan: {names}"),
    }
    .into())
}

fn selection(request: &Request) -> Result<Selection, Failure> {
    let (text, place) = match (&request.since, &request.cursor) {
        (Some(text), _) => (text.clone(), format!("--since {text}")),
        (_, Some(path)) if path.exists() => (files::read(path)?.text, path.display().to_string()),
        (_, Some(_)) => return Ok(Selection::Since(None)),
        (None, None) => {
            let &Request { from, to, last, run, .. } = request;
            return Ok(Selection::Window(Window { from, to, last, run }));
        }
    };
    let cursor = (!matches!(text.trim(), "start" | "")).then(|| text.parse::<Cursor>()).transpose();
    let invalid = |why| format!("{}: {why}; `start` stands for all that is kept", printable(&place));
    cursor.map(Selection::Since).map_err(invalid)
}

/// Remembers that its reader has gone away.
struct Stdout {
    is_closed: bool,
}

impl Stdout {
    fn noting<T>(&mut self, result: io::Result<T>) -> io::Result<T> {
        result.inspect_err(|error| self.is_closed = error.kind() == ErrorKind::BrokenPipe)
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.noting(io::stdout().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.noting(io::stdout().flush())
    }
}

/// Returns the exit code.
pub(super) fn run(request: &Request) -> Result<u8, Stop> {
    let folder = &match (request.place.is_file(), request.name.as_deref()) {
        (true, _) if qsc_formats::archive::number_of(&request.place).is_some() => {
            return Err(format!("{} is one segment; name its folder", request.place.display()).into());
        }
        (false, None) => request.place.clone(),
        (_, name) => folder_in(&request.place, name)?,
    };
    if request.list {
        return print(&aligned(&fetch::list(folder)?)).map(|()| 0);
    }
    let (selection, rule) = (selection(request)?, request.rule.as_deref());
    let is_json = request.format == Format::Jsonl;
    let (has_cursor, mut stdout) = (matches!(selection, Selection::Since(_)), Stdout { is_closed: false });
    let fetched =
        match fetch::fetch(&fetch::Request { folder, selection, rule }, Output::Text(&mut stdout, is_json)) {
            // As `head` does. With a cursor, the client has to know that it has not moved.
            Err(_) if stdout.is_closed && !has_cursor => return Ok(0),
            other => other?,
        };
    for (level, remarks) in [("note", &fetched.notes), ("warning", &fetched.missing)] {
        let more = (remarks.len() > NAMED)
            .then(|| format!("and {} more; a shorter window names them", remarks.len() - NAMED));
        let named = remarks.iter().take(NAMED).chain(&more);
        named.for_each(|remark| tell(&format!("{level}: {}: {remark}\n", folder.display())));
    }
    match (fetched.cursor, &request.cursor) {
        (Some(cursor), Some(path)) => files::replace(path, |draft| {
            let mut file = std::fs::File::create(draft)?;
            writeln!(file, "{cursor}").and_then(|()| file.sync_all())
        })?,
        (Some(cursor), None) => tell(&format!("cursor: {cursor}\n")),
        (None, _) => {}
    }
    Ok(if fetched.missing.is_empty() { 0 } else { INCOMPLETE })
}
