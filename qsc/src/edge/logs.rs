//! Finds the files of a log, plays them to the executable of `qsc test`, and reads what that has written.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use qsc_formats::Input;
use qsc_formats::csv::Recording;
use qsc_formats::series::{Pattern, plain_name};

use super::{Failure, files, recording, stand_in};
use crate::diagnostic::list;
use crate::plan::expected::{Expected, LOG};
use crate::run_report;
use crate::sort::Sort;
use crate::testing::compare::compare;
use crate::testing::outcome::{Compared, Judged, Run, SHOWN, instant};
use crate::testing::rows::Rows;
use crate::testing::signals::Excerpt;
use crate::testing::suite::{Output, Requirement, Suite};

/// What all runs have in common.
pub struct Player<'a> {
    pub suite: &'a Suite,
    pub plan: &'a Path,
    pub executable: PathBuf,
    pub arguments: Vec<OsString>,
    /// Whether to keep the signals around violations.
    pub draws: bool,
    pub renews: bool,
}

pub fn flag(flag: &str, name: &str, path: &Path) -> OsString {
    [format!("--{flag}={name}=").as_ref(), path.as_os_str()].join(OsStr::new(""))
}

/// The file in `folder` that has the name of `source`.
fn file_of(source: &str, folder: &Path) -> Result<PathBuf, Failure> {
    let recorded = Recording::file_name(source);
    if folder.join(&recorded).exists() {
        return Ok(folder.join(recorded));
    }
    let entries = fs::read_dir(folder).map_err(|error| format!("cannot read the folder: {error}"))?;
    let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let mut names =
        Vec::from_iter(names.filter(|name| plain_name(name.as_ref()).file_stem() == Some(source.as_ref())));
    names.order_by(Ord::cmp);
    match &names[..] {
        [name] => Ok(folder.join(name)),
        [] => Err(format!("the folder has no file for the source `{source}`, such as {recorded}")),
        _ => Err(format!(
            "the folder has several files for the source `{source}`: {}; keep one",
            names.join(", ")
        )),
    }
}

/// That of a log or a plan, as `{log}` stands for it.
pub fn name_of(log: &Path) -> String {
    let whole = fs::canonicalize(log).ok().filter(|whole| whole.is_dir());
    let plain = plain_name(log);
    let name =
        whole.as_deref().map_or(plain.file_stem(), Path::file_name).unwrap_or_default().to_string_lossy();
    if Pattern::of(log).is_some() { name.replace(['*', '?', '[', ']'], "_") } else { name.into() }
}

/// What the executable may have to read for `log`.
pub fn paths_of(log: &Path) -> Vec<String> {
    let names = fs::read_dir(log).map(|entries| entries.flatten().map(|entry| entry.file_name()).collect());
    let names: Vec<OsString> = names.unwrap_or_else(|_| vec![log.into()]);
    names.iter().map(|name| name.to_string_lossy().into()).collect()
}

fn open(path: &Path) -> Result<Input, Failure> {
    recording::Recording::single(path)
        .map(|file| file.input())
        .map_err(|error| format!("cannot read {}: {error}", path.display()))
}

/// The folder that takes what one run writes.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Result<Self, Failure> {
        let folder = tempfile::tempdir();
        folder.map(Self).map_err(|error| format!("cannot make a folder for the results: {error}; set TMPDIR"))
    }

    pub fn path(&self, output: &Output) -> PathBuf {
        self.0.path().join(format!("{:016x}.csv", crate::hash::of([&output.sink])))
    }

    fn rows(&self, output: &Output) -> Result<Rows, Failure> {
        Rows::written(output, open(&self.path(output))?)
    }
}

impl Player<'_> {
    fn inputs(
        &self,
        log: &Path,
        scratch: &Scratch,
        remarks: &mut Vec<String>,
    ) -> Result<Vec<OsString>, Failure> {
        let mut input = |source: &str, log: &Path| {
            let copy = scratch.0.path().join(format!("input-{:016x}.csv", crate::hash::of([source])));
            let request = self.suite.stand_ins.iter().find(|request| request.source == source);
            let is_on_can = self.suite.on_can.iter().any(|name| name == source);
            let request = request.filter(|_| !(is_on_can && stand_in::has_frames(log)));
            let notes = request.map_or(Ok(None), |request| stand_in::copy(log, request, &copy))?;
            remarks.extend(notes.iter().flatten().map(|note| format!("note: {note}")));
            Ok(flag("input", source, if notes.is_some() { &copy } else { log }))
        };
        let sources = Vec::from_iter(self.suite.sources.iter().map(|(name, _)| &name[..]));
        let is_folder = Pattern::of(log).is_none()
            && fs::metadata(log).map_err(|error| format!("cannot read it: {error}"))?.is_dir();
        match sources[..] {
            _ if is_folder => sources.iter().map(|name| input(name, &file_of(name, log)?)).collect(),
            [only] => Ok(vec![input(only, log)?]),
            _ => Err(format!(
                "the plan has the sources {}, so a log is a folder with a file for each, as --record writes it",
                list(&sources)
            )),
        }
    }

    /// Returns the executable's report. Its warnings go to `remarks`.
    fn execute(
        &self,
        log: Option<&Path>,
        scratch: &Scratch,
        remarks: &mut Vec<String>,
    ) -> Result<run_report::Run, Failure> {
        let (suite, report) = (self.suite, scratch.0.path().join("report.json"));
        let signals =
            suite.requirements.iter().filter(|_| self.draws).map(|requirement| &requirement.signals);
        let violations = suite.requirements.iter().map(|requirement| &requirement.violations);
        let outputs = violations.chain(signals).chain(suite.expected.iter().map(|(output, _)| output));
        let mut command = Command::new(&self.executable);
        command.args(["--replay", "--no-monitor", "--report"]).arg(&report).args(&self.arguments);
        command.args(log.map(|log| self.inputs(log, scratch, remarks)).transpose()?.unwrap_or_default());
        command.args(outputs.map(|output| flag("output", &output.sink, &scratch.path(output))));
        let ended = command.stdin(Stdio::null()).output();
        let ended = ended.map_err(|error| format!("cannot run {}: {error}", self.executable.display()))?;
        let messages = String::from_utf8_lossy(&ended.stderr);
        let lines = |label| messages.lines().filter_map(move |line| line.trim_start().strip_prefix(label));
        remarks.extend(lines("warning: ").map(|warning| format!("warning: {warning}")));
        let errors = Vec::from_iter(lines("error: "));
        match ended.status.code() {
            Some(0 | 3) => remarks.extend(errors.iter().map(|loss| format!("warning: {loss}"))),
            _ if errors.is_empty() => {
                return Err(format!("the executable ended with {}: {}", ended.status, messages.trim()));
            }
            _ => return Err(errors.join("; ")),
        }
        run_report::Run::parse(
            &fs::read(report).map_err(|error| format!("the run has left no report: {error}"))?,
        )
    }

    fn judge<'s>(
        &self,
        requirement: &'s Requirement,
        report: &mut run_report::Run,
        scratch: &Scratch,
    ) -> Result<Judged<'s>, Failure> {
        let findings =
            report.requirements.remove(&requirement.name).ok_or("the report lacks a requirement")?;
        let violations = scratch.rows(&requirement.violations)?.collect::<Result<Vec<_>, _>>()?;
        let times =
            violations.iter().take(SHOWN).map(|row| row.time).chain(findings.first_undecided_s.map(instant));
        let mut excerpts =
            Vec::from_iter(times.filter(|_| self.draws).map(|time| Excerpt::around(time, requirement)));
        let mut signals = (!excerpts.is_empty())
            .then(|| scratch.rows(&requirement.signals))
            .transpose()?
            .into_iter()
            .flatten();
        while !excerpts.iter().all(Excerpt::is_complete)
            && let Some(row) = signals.next().transpose()?
        {
            excerpts.iter_mut().for_each(|excerpt| excerpt.add(&row));
        }
        Ok(Judged { requirement, findings, is_incomplete: report.exit_code != 0, violations, excerpts })
    }

    /// A run that `is_incomplete` renews nothing.
    fn compare<'s>(
        &self,
        (output, Expected { path, tolerance }): &'s (Output, Expected),
        (log, is_incomplete): (&Path, bool),
        scratch: &Scratch,
    ) -> Result<Compared<'s>, Failure> {
        let path = self.plan.with_file_name(path.value.replace(LOG, &name_of(log)));
        let shown = path.display().to_string();
        let found = open(&path).map_err(|why| why + "; --renew writes it").and_then(|input| {
            let compared = Rows::kept(output, input)
                .and_then(|kept| compare(output, [scratch.rows(output)?, kept], *tolerance));
            compared.map_err(|why| format!("{shown}: {why}; --renew writes it anew"))
        });
        // A file that holds within its tolerance stays, so that it does not drift.
        let differences = match found {
            found if !self.renews || found.as_ref().is_ok_and(|found| found.count == 0) => Some(found?),
            _ if is_incomplete => {
                return Err(format!("{shown} is not renewed, since the run has lost tuples"));
            }
            _ if recording::is_part_of(&path, log) => {
                return Err(format!("{shown} is an input, and is not renewed; give `expected` another path"));
            }
            _ => files::copy(&scratch.path(output), &path).map(|()| None)?,
        };
        Ok(Compared { sink: &output.sink, path: shown, differences, is_incomplete })
    }
}

impl<'a> Player<'a> {
    fn fill(&self, run: &mut Run<'a>, log: Option<&Path>) -> Result<(), Failure> {
        let scratch = Scratch::new()?;
        let mut report = self.execute(log, &scratch, &mut run.remarks)?;
        let judged =
            self.suite.requirements.iter().map(|requirement| self.judge(requirement, &mut report, &scratch));
        run.requirements = judged.collect::<Result<_, _>>()?;
        let played = (log.unwrap_or(self.plan), report.exit_code != 0);
        self.suite.expected.iter().try_for_each(|expected| {
            self.compare(expected, played, &scratch).map(|compared| run.expected.push(compared))
        })
    }

    /// Without a `log`, the sources are the plan's own, or its plants.
    pub fn play(&self, log: Option<&Path>) -> Run<'a> {
        let (input, start) = (log.unwrap_or(self.plan).display().to_string(), Instant::now());
        let (requirements, expected, remarks) = Default::default();
        let mut run = Run { input, seconds: 0.0, requirements, expected, remarks, error: None };
        let error = self.fill(&mut run, log).err();
        Run { error, seconds: start.elapsed().as_secs_f64(), ..run }
    }
}
