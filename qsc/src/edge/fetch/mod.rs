//! Reads rows from a history or a store, while it is written or afterwards.

mod cursor;
mod marks;
mod rows;
mod runs;
mod window;

use std::path::{Path, PathBuf};

pub use cursor::Cursor;
pub use rows::{Output, columns};
pub use runs::list;
pub use window::{Instant, Window};

use super::Failure;
use marks::{Histories, Resolved};
use qsc_core::Kind;
use qsc_formats::Datum;
use qsc_formats::archive::{Entry, Event, Head, Missing, NEVER, PENDING, Reader, Records, entries};
use rows::Rows;

pub enum Selection {
    Window(Window),
    /// Without a cursor, all that there is.
    Since(Option<Cursor>),
}

pub struct Request<'a> {
    pub folder: &'a Path,
    pub selection: Selection,
    pub rule: Option<&'a str>,
}

#[derive(Default)]
pub struct Fetched {
    /// What was asked for and is not there.
    pub missing: Vec<String>,
    pub notes: Vec<String>,
    pub cursor: Option<Cursor>,
}

/// The marks without a tuple: how many, and the first and the last as they are spelled.
type Unresolved = Option<(u64, String, String)>;

fn remark((count, first, last): (u64, String, String)) -> String {
    match count {
        1 => format!("1 marked row is missing at {first}: its history no longer has it"),
        _ => format!(
            "{count} marked rows are missing from {first} to {last}: their history no longer has them"
        ),
    }
}

struct Fetch<'a, 'r> {
    folder: PathBuf,
    /// As they were at the start. It reads no later segment, so a fast writer cannot keep it going.
    entries: &'a [Entry],
    rule: Option<&'a str>,
    rows: Rows<'r>,
    histories: Histories,
    unresolved: Unresolved,
    /// It is asked for what is kept, which begins with the first mark that has a tuple, and has not met that.
    is_at_start: bool,
    /// It has met a mark whose tuple has yet to be written.
    is_waiting: bool,
    fetched: Fetched,
}

/// The part of one run that is wanted.
struct Part {
    times: std::ops::Range<i64>,
    /// That of its first record.
    sequence: u64,
}

fn rule_of(head: &Head) -> Option<usize> {
    head.columns.iter().position(|column| column.name == "rule")
}

fn all_entries(folder: &Path) -> Result<Vec<Entry>, Failure> {
    let (all, name) = (entries(folder)?, folder.display());
    Some(all).filter(|all| !all.is_empty()).ok_or_else(|| match folder.join(PENDING).exists() {
        true => format!("{name} has only a backfill that no hand-over has followed; fetch again after one"),
        false => format!("{name} has no history or store; name the folder that has the files *.qsa"),
    })
}

/// The reader of the first of `entries` that is still there.
fn open(folder: &Path, entries: &[Entry]) -> Result<Option<Reader>, Failure> {
    entries.iter().find_map(|entry| Reader::open(folder, entry.place).transpose()).transpose()
}

impl Fetch<'_, '_> {
    fn report(&mut self, missing: &Missing, part: &Part) {
        let is_wanted = missing.times.start < part.times.end && missing.times.end > part.times.start;
        if missing.records.is_empty() && missing.times.end != NEVER {
            self.fetched.notes.extend(is_wanted.then(|| missing.to_string()));
        } else if is_wanted && (missing.records.end > part.sequence || missing.records.is_empty()) {
            self.fetched.missing.push(missing.to_string());
            self.rows.hole(missing.times.start);
        }
    }

    /// Gives the wanted rows of the reader's block. Returns the number of the first that has to wait, if one does.
    fn block(&mut self, reader: &Reader, first: u64, part: &Part) -> Result<Option<u64>, Failure> {
        let (head, mut records, mut values) = (&reader.segment.head, Records::new(&reader.body), Vec::new());
        let rule = rule_of(head);
        let is_last_run = self.entries.last().is_some_and(|last| last.head.run == head.run);
        let places = self.rows.places(head);
        for sequence in first..reader.sequence {
            let (kind, time) = records.begin().ok_or_else(|| reader.malformed())?;
            let is_mark = kind != Kind::Gap && head.marked > 0;
            let digest = is_mark.then(|| records.digest().ok_or_else(|| reader.malformed())).transpose()?;
            values.clear();
            values.resize(if kind == Kind::Gap { head.columns.len() } else { head.marked }, Datum::Null);
            for column in &head.columns[values.len()..] {
                values.push(column.scaled(records.value(column).ok_or_else(|| reader.malformed())?));
            }
            let is_other = self.rule.is_some_and(|name| {
                rule.is_none_or(|rule| rule >= head.marked && values[rule] != Datum::Text(name))
            });
            if is_other || sequence < part.sequence || !part.times.contains(&time) {
                continue;
            }
            let mut whole: Vec<Datum>;
            let resolved =
                digest.map(|digest| self.histories.resolve(&self.folder, &reader.segment, time, digest));
            let row = match resolved.transpose()? {
                None => &values,
                Some(Resolved::Tuple(bytes)) => {
                    let outlived = self.unresolved.take_if(|_| self.is_at_start);
                    self.fetched.notes.extend(outlived.map(remark));
                    self.is_at_start = false;
                    let mut tuple = Records::new(bytes);
                    whole = values.clone();
                    for (value, column) in whole.iter_mut().zip(&head.columns[..head.marked]) {
                        *value = tuple.value(column).ok_or_else(|| reader.malformed())?;
                    }
                    &whole
                }
                Some(Resolved::Coming) if is_last_run => return Ok(Some(sequence)),
                Some(Resolved::Coming | Resolved::Gone) => {
                    let spelled = head.epoch.spell(time);
                    let (count, _, last) = self.unresolved.get_or_insert((0, spelled.clone(), String::new()));
                    (*count, *last) = (*count + 1, spelled);
                    continue;
                }
            };
            if self.rule.zip(rule).is_none_or(|(name, rule)| row[rule] == Datum::Text(name)) {
                self.rows.write(head, &places, time, row)?;
            }
        }
        Ok(None)
    }

    /// Gives `part` of the reader's run. Returns the number of the first record that it has not come to,
    /// the progress there, and whether the reader has gone on to another run.
    fn walk(&mut self, reader: &mut Reader, part: &Part) -> Result<(u64, i64, bool), Failure> {
        let (run, last) = (reader.segment.head.run, self.entries.last().map_or(0, |last| last.number));
        reader.skip(|block| {
            block.next() <= part.sequence && part.sequence > 0 || block.progress < part.times.start
        });
        while reader.progress < part.times.end {
            let (sequence, progress) = (reader.sequence, reader.progress);
            match reader.next_event()? {
                Event::Block(block) => {
                    if let Some(waiting) = self.block(reader, block.sequence, part)? {
                        self.is_waiting = true;
                        return Ok((waiting, progress, false));
                    }
                }
                Event::Missing(missing) => self.report(&missing, part),
                Event::Segment if reader.segment.number > last => return Ok((sequence, progress, false)),
                Event::Segment if reader.segment.head.run != run => return Ok((sequence, progress, true)),
                Event::Segment => {}
                Event::Tail => break,
            }
        }
        Ok((reader.sequence, reader.progress, false))
    }
}

/// The segments that `window` lies in, and its beginning if it has one.
pub fn survey(folder: &Path, window: &Window) -> Result<(Vec<Entry>, Option<i64>), Failure> {
    window.resolve(folder, &all_entries(folder)?).map(|(entries, (from, _))| (entries, from))
}

pub fn fetch(request: &Request, output: Output) -> Result<Fetched, Failure> {
    let (folder, entries) = (request.folder, &all_entries(request.folder)?);
    let (wanted, times) = match &request.selection {
        Selection::Window(window) => window.resolve(folder, entries)?,
        Selection::Since(cursor) => (Cursor::remainder(cursor.as_ref(), entries), (None, NEVER)),
    };
    if request.rule.is_some() && wanted.iter().all(|entry| rule_of(&entry.head).is_none()) {
        let title = entries[entries.len() - 1].head.title();
        return Err(format!("{title} has no column `rule`; --rule is for a store of `rules`"));
    }
    let (histories, unresolved, fetched) = Default::default();
    let rows = Rows::new(output, &wanted);
    let mut fetch = Fetch {
        folder: folder.into(),
        entries,
        rule: request.rule,
        rows,
        histories,
        unresolved,
        is_at_start: times.0.is_none() && !matches!(request.selection, Selection::Since(Some(_))),
        is_waiting: false,
        fetched,
    };
    match &request.selection {
        Selection::Window(_) => fetch.window(&wanted, times)?,
        Selection::Since(cursor) => fetch.since(&wanted, cursor.as_ref())?,
    }
    let Fetch { rows, unresolved, is_waiting, mut fetched, .. } = fetch;
    fetched.missing.extend(unresolved.map(remark));
    let waiting = "the newest marks are left out, until their history has their tuples";
    fetched.notes.extend(is_waiting.then(|| waiting.into()));
    rows.finish().map(|()| fetched)
}
