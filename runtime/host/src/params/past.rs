//! The changes that a run begins with: those beside a recording, or those of the executable before.

use std::path::{Path, PathBuf};

use qsc_core::Time;

use super::EXTENSION;
use super::changes::{Changes, EPOCHS, Make, instant, listed, named};
use super::journal::{Change, Journal, Named, value_of};
use super::timeline::{CAPACITY, TIMELINE, Timeline};
use crate::console::{Count, Failure, log};
use crate::options::{Options, Played};
use crate::plan::Param;
use crate::shared::Shared;
use crate::sidecar;

const HAND_OVER: &str = "hand-over";
const LARGEST: u64 = 32 << 20;

/// What one executable tells the next.
#[derive(Default)]
pub struct Record {
    pub journal: String,
    /// A journal that has only the values which its plan and its flags gave.
    pub declared: String,
    pub settled: [Time; 3],
    /// The changes before it took over.
    pub inherited: usize,
}

qsc_core::state!(Record: journal, declared, settled, inherited);

/// A run that has had no change yet.
pub fn fresh(make: Make, params: Vec<Param>) -> Result<Changes, String> {
    let (values, mut journal) = (make(&params)?, Journal::new());
    journal.begin(named(&params));
    Ok(Changes::new(make, TIMELINE.get_or_init(|| Timeline::new(values)), params, journal))
}

fn read(path: &Path) -> Result<Journal, Failure> {
    let bytes = sidecar::read(path, LARGEST).map_err(|error| error.to_string());
    let journal = bytes.and_then(|bytes| Journal::parse(&String::from_utf8_lossy(&bytes)));
    journal.map_err(|why| Failure::Io(format!("cannot play the changes in {}: {why}", path.display())))
}

/// The journal that a run has to play, with its file.
pub fn recorded(options: &Options) -> Result<Option<(PathBuf, Journal)>, Failure> {
    let paths = match &options.changes {
        Played::File(path) => vec![path.clone()],
        Played::Beside => {
            sidecar::of_inputs(options, EXTENSION).into_iter().map(|found| found.path).collect()
        }
        Played::Nothing | Played::Inherited(_) => Vec::new(),
    };
    let mut longest: Option<(PathBuf, Journal)> = None;
    for path in paths {
        let journal = read(&path)?;
        match &longest {
            // A kill may have come between the two files.
            Some((_, other)) if other.text().starts_with(journal.text()) => {}
            Some((other_path, other)) if !journal.text().starts_with(other.text()) => {
                return Err(Failure::Usage(format!(
                    "{} and {} are of different runs; choose one with --changes FILE, or pass --no-changes",
                    other_path.display(),
                    path.display()
                )));
            }
            _ => longest = Some((path, journal)),
        }
    }
    Ok(longest)
}

/// `params` with those of `values` that it has.
fn with(params: &[Param], values: &Named) -> Result<Vec<Param>, String> {
    let mut params = params.to_vec();
    for (name, value) in values {
        let mut named = params.iter_mut().filter(|param| param.name == name);
        named.try_for_each(|param| param.set(Some(*value), &value.to_string()))?;
    }
    Ok(params)
}

/// A parameter that `recorded` changes has its recorded values throughout, unless `--param` gives it another than it
/// began with.
pub fn play(make: Make, options: &Options, (path, recorded): (&Path, &Journal)) -> Result<Changes, String> {
    let (plan, file) = (options.plan, path.display());
    let is_changed =
        |name: &str| recorded.changes.iter().any(|change| value_of(&change.values, name).is_some());
    let is_followed = |param: &&Param| {
        let is_pinned = options.flagged_params.contains(&param.name)
            && value_of(&recorded.start, param.name).is_some_and(|start| start != param.value);
        param.fixed.is_none() && is_changed(param.name) && !is_pinned
    };
    let followed: Vec<&str> = plan.params.iter().filter(is_followed).map(|param| param.name).collect();
    let chosen = |values: &Named| -> Named {
        values.iter().filter(|(name, _)| followed.contains(&name.as_str())).cloned().collect()
    };
    let unfit =
        |why: String| format!("cannot play the changes in {file}: {why}; --no-changes does without them");
    let mut changes =
        with(plan.params, &chosen(&recorded.start)).and_then(|start| fresh(make, start)).map_err(unfit)?;
    let epochs = EPOCHS.map(|epoch| plan.sources.iter().any(|source| source.epoch == epoch));
    for Change { times, by, values } in &recorded.changes {
        let (values, mut times) = (chosen(values), *times);
        // Another plan may take the same timestamps for those of another epoch.
        if epochs.iter().filter(|&&is_used| is_used).count() == 1 && times.iter().flatten().count() == 1 {
            times = epochs.map(|is_used| times.into_iter().flatten().next().filter(|_| is_used));
        }
        if !values.is_empty() {
            with(&changes.params, &values)
                .and_then(|params| changes.advance(params, times))
                .map_err(unfit)?;
            changes.journal.push(Change { times, by: by.clone(), values });
        }
    }
    if !followed.is_empty() {
        let (names, count) = (followed.join("`, `"), Count(changes.journal.changes.len() as u64, "change"));
        log(&format!("note: `{names}` follows the {count} in {file}; --no-changes does without them"));
        changes.refusal = Some(format!("the run plays the changes in {file}; start it with --no-changes"));
    }
    for param in plan.params.iter().filter(|param| is_changed(param.name) && !followed.contains(&param.name))
    {
        log(&format!("note: `{}` stays at {}, though {file} changes it", param.name, param.value));
    }
    Ok(changes)
}

/// Gives past timestamps the values that they had in the run of `text`, as far as `declared` has such parameters.
pub fn inherit(make: Make, declared: &[Param], text: &str) -> Result<Changes, String> {
    let mut journal = Journal::parse(text).map_err(|why| format!("the changes of parameters: {why}"))?;
    if journal.changes.len() >= CAPACITY {
        return Err("the run has had too many changes of parameters; that takes a restart".into());
    }
    make(declared)?;
    // Only a live value has to be within the new limits.
    let with = |params: &[Param], values: &Named| {
        let mut params = params.to_vec();
        for param in params.iter_mut().filter(|param| param.fixed.is_none()) {
            let Some(value) = value_of(values, param.name) else { continue };
            let mut unlimited = Param { limits: None, ..*param };
            let _ = unlimited.set(Some(value), "");
            param.value = unlimited.value;
        }
        params
    };
    // A text may have had more room.
    let start = Some(with(declared, &journal.start)).filter(|start| make(start).is_ok());
    let mut changes = fresh(make, start.unwrap_or(declared.to_vec()))?;
    for change in &journal.changes {
        let _ = changes.advance(with(&changes.params, &change.values), change.times);
    }
    journal.begin(named(declared));
    changes.journal = journal;
    Ok(changes)
}

/// Goes on from a live run. What `qsc set` has changed stays so, unless the plan or a file now says something new of it.
pub fn take_over(make: Make, shared: &Shared, record: &Record, is_rollback: bool) -> Result<Changes, String> {
    let mut changes = inherit(make, shared.plan.params, &record.journal)?;
    changes.timeline.settle(record.settled);
    let (before, journal) = (Journal::parse(&record.declared)?.start, &changes.journal);
    let earlier = &journal.changes[..record.inherited.min(journal.changes.len())];
    let (mut params, mut values) = (shared.plan.params.to_vec(), Named::new());
    for (param, now) in params.iter_mut().zip(&changes.params).filter(|(param, _)| param.fixed.is_none()) {
        let wanted = match value_of(&before, param.name) {
            Some(declared) if declared == param.value => Some(now.value),
            // What the replacement has brought goes with it.
            _ if is_rollback => earlier.iter().rev().find_map(|change| value_of(&change.values, param.name)),
            _ => None,
        };
        if let Some(wanted) = wanted {
            let is_kept = param.set(Some(wanted), &wanted.to_string());
            is_kept.or_else(|why| {
                if is_rollback { Ok(()) } else { Err(why + "; change it with `qsc set` first") }
            })?;
        }
        values.extend((param.value != now.value).then(|| (param.name.into(), param.value)));
    }
    if !values.is_empty() {
        let paused = instant(shared, shared.resumed.unwrap_or_default());
        changes.change((params, values), paused, HAND_OVER.into())?;
    }
    Ok(changes)
}

/// What to say of the changes that a hand-over has made, which follow so many others.
pub fn notes(journal: &Journal, inherited: usize) -> Vec<String> {
    let note = |change: &Change| {
        format!("note: the hand-over sets {} from {} on", listed(&change.values), change.when())
    };
    journal.changes.iter().skip(inherited).map(note).collect()
}
