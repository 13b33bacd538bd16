//! Reads any file, store or history as tables, for a picture.

mod archive;
mod can;
mod channels;
mod sound;
mod text;

use std::path::Path;

use qsc_core::Zone;
use qsc_formats::wav::frames;
use qsc_formats::{TimeUnit, Timing, Wanted};

pub use archive::Runs;
pub use text::read_sink;

use super::recording::Recording;
use super::{Failure, files};
use crate::init::reading::Reading;
use crate::init::{Content, Hints};
use crate::ir::Query;
use crate::plot::{self, Clock, Collected, Collector, Column, Table, View};

pub struct Request<'a> {
    pub view: &'a View,
    pub hints: &'a Hints,
    pub dbc: Option<&'a Path>,
    pub runs: Runs,
    /// That of a plan which knows the columns.
    pub query: Option<&'a Query>,
    /// How many files share the picture.
    pub files: usize,
}

/// What has been read.
#[derive(Default)]
pub struct Tables {
    pub all: Vec<Collected>,
    pub warnings: Vec<String>,
}

impl<'a> Request<'a> {
    /// For one of so many `tables` of a file.
    fn collector(&self, mut table: Table, tables: usize) -> Result<Collector<'a>, Failure> {
        if self.query.is_some_and(|query| !plot::plan::describe(&mut table, query)) {
            return Err("no source or sink of the plan has all its columns; leave out --plan".into());
        }
        Ok(Collector::new(table, self.view, tables * self.files))
    }
}

fn table(name: &str, Reading { request, headings, has_rate, .. }: &Reading) -> Table {
    let column = |(wanted, (label, unit)): (&Wanted, _)| Column {
        label,
        unit,
        ..Column::new(wanted.name, wanted.kind.into())
    };
    let clock = match request.timing {
        Timing::Column(_, TimeUnit::DateTime) => Clock::Dates(request.dialect.zone.unwrap_or(Zone::UTC)),
        Timing::Counted if !has_rate => Clock::Rows,
        _ => Clock::Seconds,
    };
    Table::new(name, request.columns.iter().zip(headings.clone()).map(column).collect(), clock)
}

/// What a picture calls the table of a file.
pub fn name_of(path: &Path) -> String {
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    name.split_once('.').filter(|(stem, _)| !stem.is_empty()).map_or(&*name, |(stem, _)| stem).into()
}

pub fn is_archive(path: &Path) -> bool {
    path.is_dir() && qsc_formats::archive::entries(path).is_ok_and(|entries| !entries.is_empty())
}

/// Whether it is a file as `--record` writes it.
pub fn is_recording(path: &Path) -> bool {
    let mut input = Recording::single(path).map(|file| file.input());
    let line = input.as_mut().ok().and_then(|input| input.await_line(0).ok()?);
    line.is_some_and(|(line, _)| String::from_utf8_lossy(line).contains(qsc_formats::csv::recording::HEADING))
}

/// An error completes "PATH: ".
pub fn read(path: &Path, request: &Request) -> Result<Tables, Failure> {
    if path.is_dir() {
        return archive::read(path, request);
    } else if qsc_formats::archive::number_of(path).is_some() {
        return Err("it is one segment; name its folder".into());
    } else if path.extension().is_some_and(|extension| extension == "toml") {
        return Err("it is a plan; `qsc run PLAN --plot` draws its sinks".into());
    } else if request.runs != Runs::default() {
        return Err(
            "it is no store or history, so --last and --run do not apply; give --from and --to".into()
        );
    }
    let recording = Recording::open(path).map_err(|error| format!("cannot read it: {error}"))?;
    let (open, name) = (&|| Ok(recording.input()), &name_of(path));
    match Content::of(open, request.dbc.is_some(), request.hints)? {
        Content::Frames => {
            let beside = files::dbcs_beside(path);
            can::read(open, if let [only] = &beside[..] { Some(only) } else { None }, request)
        }
        Content::Channels(format) => channels::read(name, (format, open), request),
        Content::Other if frames::is_wav(&mut recording.input())? => {
            sound::read(name, recording.input(), request)
        }
        Content::Other => text::read(name, open, request),
    }
}
