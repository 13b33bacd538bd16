//! Asks the replacement what it can take over, while the run goes on.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use qsc_core::{REVISION, Span};

use crate::fs::display;
use crate::options::{Mode, Options};
use crate::parts;
use crate::plan::{SinkPlan, SourcePlan};
use crate::run::{BACKFILL, command, recording_item};
use crate::snapshot::{FORMAT, FORMATS};
use crate::sys;

const GREETING: &str = "qstream takes over";
const NO_EXECUTABLE: &str = "it is not a whole executable of qsc";
/// The role of an executable that is only asked what it can take over.
pub const OFFER: &str = "offer";
/// How long the replacement may take to answer.
const TIMEOUT: Span = Span(10_000_000_000);

/// An executable that has said that it can take over.
pub struct Replacement {
    /// The very file that was asked, whatever stands at its path by now.
    pub image: File,
    items: Vec<String>,
}

fn files(options: &Options) -> impl Iterator<Item = (&'static SinkPlan, PathBuf)> {
    let sinks = options.plan.sinks.iter().enumerate();
    sinks.filter_map(|(index, sink)| Some((sink, options.output_path(index)?)))
}

/// What this executable can take over, a line each.
pub fn answer(options: &Options, has_backfill: bool) -> String {
    let (plan, mut lines) = (options.plan, vec![GREETING.to_owned()]);
    lines.extend(FORMATS.map(|format| format!("format {format}")));
    lines.extend((1..=REVISION).map(|revision| format!("revision {revision}")));
    lines.extend(has_backfill.then(|| BACKFILL.into()));
    lines.extend(
        plan.sources.iter().flat_map(|source| [format!("source {}", source.key), recording_item(source)]),
    );
    files(options).for_each(|(sink, path)| lines.extend([sink.file_item(&path), format!("path {path:?}")]));
    lines.extend(plan.connectors().filter_map(|(name, connector)| connector.item(plan, name)));
    lines.extend(plan.persisted.iter().map(|persist| persist.item(plan)));
    lines.extend(plan.watchdog.map(|watchdog| watchdog.item()));
    lines.join("\n") + "\n"
}

/// The error with which an executable without hand-overs answers. Any version shows it as the reason of its refusal.
pub fn cannot_take_over() -> String {
    parts::lacks("it", "hand-over") + "; that takes a restart"
}

/// Returns all that `image` prints.
fn ask(image: &File) -> Result<String, String> {
    let (mut reader, writer) = std::io::pipe().map_err(|error| error.to_string())?;
    let copy = writer.try_clone().map_err(|error| error.to_string())?;
    let child = command(image, OFFER).stdin(Stdio::null()).stdout(writer).stderr(copy).spawn();
    let mut child = child.map_err(|error| format!("it cannot be run: {error}"))?;
    let (deadline, mut said, mut block) = (sys::now() + TIMEOUT, Vec::new(), [0; 4096]);
    while said.len() < 16 << 20
        && sys::is_readable(&reader, deadline - sys::now())
        && let Ok(count @ 1..) = reader.read(&mut block)
    {
        said.extend_from_slice(&block[..count]);
    }
    let _ = child.kill();
    let _ = child.wait();
    Ok(String::from_utf8_lossy(&said).into_owned())
}

impl Replacement {
    pub(super) fn asked(image: File) -> Result<Self, String> {
        let said = ask(&image)?;
        let mut lines = said.lines();
        match lines.next() {
            Some(GREETING) => Ok(Self { image, items: lines.map(Into::into).collect() }),
            Some(line) if line.ends_with(&cannot_take_over()) => Err(cannot_take_over()),
            Some(line) if line.starts_with("error: ") => {
                Err(format!("it does not take this run's flags: {}", &line["error: ".len()..]))
            }
            _ => Err(NO_EXECUTABLE.into()),
        }
    }

    /// The executable at `path`, or why it is refused.
    pub fn examine(path: &Path, options: &Options) -> Result<Self, String> {
        let mut image = File::open(path).map_err(|error| format!("it cannot be read: {error}"))?;
        let mut magic = [0; 4];
        let is_program =
            image.metadata().is_ok_and(|metadata| metadata.is_file()) && image.read_exact(&mut magic).is_ok();
        if !is_program || magic != *b"\x7fELF" {
            return Err(NO_EXECUTABLE.into());
        }
        let replacement = Self::asked(image)?;
        if !replacement.has(&format!("format {FORMAT}")) {
            return Err(format!("it cannot read a snapshot of format {FORMAT}"));
        }
        if !replacement.has(&format!("revision {REVISION}")) {
            return Err(
                "an older qsc built it, whose operators cannot go on from these; that takes a restart".into(),
            );
        }
        // Without a clock there is no instant from which another source could go on.
        let lacks = |source: &&SourcePlan| !replacement.has(&format!("source {}", source.key));
        if let Some(source) = options.plan.sources.iter().find(lacks).filter(|_| options.mode != Mode::Live) {
            let name = source.name;
            return Err(format!(
                "it lacks the source `{name}`, or reads it otherwise; begin the replay anew"
            ));
        }
        let is_taken_otherwise = |(sink, path): &(&SinkPlan, PathBuf)| {
            !replacement.has(&sink.file_item(path)) && replacement.has(&format!("path {path:?}"))
        };
        match files(options).find(is_taken_otherwise) {
            Some((sink, path)) => Err(format!(
                "it would go on in {} with other columns than the sink `{}` has, or in another form; give those a sink with a file of its own",
                display(&path, "stdout"),
                sink.name
            )),
            None => Ok(replacement),
        }
    }

    pub fn has(&self, item: &str) -> bool {
        self.items.iter().any(|offered| offered == item)
    }
}
