//! A plan for a file that describes its own channels: a source for each of its groups.

use std::collections::HashSet;

use qsc_core::Time;
use qsc_formats::channels::{
    Batch, Batches, Channel, ChannelFile, Clock, FileFormat, Group, GroupChoice, Search, Selection, Values,
};
use qsc_formats::{FieldType, Input, Next, Place, Request, TimeUnit, quoted};

use super::columns::too_many;
use super::draft::{Column, Draft, string};
use super::dry_run::Outcome;
use super::headings::{self, Names};
use super::line::{Line, about};
use super::rates::round_rate;
use super::reading::Reading;
use super::rows::Rows;
use super::time::{self, SAMPLE, Stamp};
use super::{Hints, Inferred, Open, instruments, spelling};
use crate::connectors::can::listing::source_name;
use crate::diagnostic::counted;
use crate::plan::{Class, Type, limits};
use crate::sort::Sort;

/// Each source adds to the time of a build.
const MOST_SOURCES: usize = 16;

/// What a pass over the rows of a group shows.
struct Survey {
    rows: u64,
    /// The channels that can be read, by their numbers, each with the type that holds its values.
    kinds: Vec<(usize, Result<FieldType, String>)>,
    /// The first rows of those, as text.
    sample: Vec<Vec<String>>,
}

/// `kind`, or what it takes for these `values` too.
fn widen(kind: FieldType, values: &Values) -> Result<FieldType, String> {
    let Values::Text(texts) = values else { return Ok(kind) };
    let FieldType::Text(stated) = kind else { return Ok(FieldType::F64) };
    match texts.iter().flatten().map(String::len).max().unwrap_or(0) {
        _ if texts.iter().flatten().any(|text| text.contains('\0')) => Err("has binary data".into()),
        longest if longest > Type::LONGEST_TEXT => {
            Err(format!("has text of more than {} bytes", Type::LONGEST_TEXT))
        }
        longest if longest > stated || stated == 0 => {
            Ok(FieldType::Text(longest.next_power_of_two().max(16)))
        }
        _ => Ok(FieldType::Text(stated.min(Type::LONGEST_TEXT))),
    }
}

/// Opens each file of a series, or the only one, and gives `visit` its name too.
fn each_file(
    (format, open): (&FileFormat, Open),
    visit: &mut dyn FnMut(Box<dyn ChannelFile>, Option<&'static str>) -> Result<(), String>,
) -> Result<(), String> {
    let mut next = Some(open()?);
    while let Some(input) = next {
        read(format, &input)
            .and_then(|file| visit(file, input.name()))
            .map_err(|why| about(input.name(), why))?;
        next = input.following();
    }
    Ok(())
}

fn read(format: &FileFormat, input: &Input) -> Result<Box<dyn ChannelFile>, String> {
    let file =
        input.file().filter(|file| FileFormat::of(file).is_some_and(|found| found.kind == format.kind));
    format.read(file.ok_or_else(|| format!("it is no {} file, as the first is", format.title))?)
}

/// Takes a batch, and the name of its file in a series.
type Visit<'a> = &'a mut dyn FnMut(Batch, Option<&'static str>) -> Result<(), String>;

/// Reads all rows as the executable will.
pub fn each_batch(
    (format, open): (&'static FileFormat, Open),
    selection: Selection,
    request: &Request,
    visit: Visit,
) -> Result<(), String> {
    let mut last = None::<Batches>;
    each_file((format, open), &mut |opened, file| {
        let mut batches = Batches::new((format, opened), selection, request.clone())?;
        last.iter().for_each(|before| batches.follow(before.settled()));
        while let Some(batch) = batches.read()? {
            visit(batch, file)?;
        }
        last = Some(batches);
        Ok(())
    })?;
    last.map_or(Ok(()), |last| last.finish()).map_err(|why| why + ", as --repeated-hour does")
}

/// One group of a file.
struct Subject<'a> {
    format: &'static FileFormat,
    open: Open<'a>,
    /// The first file of a series, which says what the plan has.
    first: &'a dyn ChannelFile,
    choice: GroupChoice,
    group: &'a Group,
    number: usize,
    hints: &'a Hints,
}

impl Subject<'_> {
    /// By its name, unless another has that too.
    fn place(&self, index: usize) -> Place {
        let name = &self.group.channels[index].name;
        let is_unique = self.group.channels.iter().filter(|other| other.name == *name).count() == 1;
        if is_unique && !name.trim().is_empty() {
            Place::Header(name.clone().leak())
        } else {
            Place::Index(index)
        }
    }

    /// The channels with the time, as a text file's are found. LabVIEW gives an increment of 1 to what is no waveform.
    fn stamp(&self, survey: &Survey) -> Result<Option<Stamp>, String> {
        let is_timed = !matches!(self.group.clock, Clock::Unknown | Clock::Even { increment: 1.0, .. });
        if is_timed && self.hints.time.is_none() {
            return Ok(None);
        }
        let channels = Vec::from_iter(survey.kinds.iter().map(|&(index, _)| &self.group.channels[index]));
        let heading = |Channel { name, unit, .. }: &&Channel| {
            // What pandas calls an index without a name.
            let is_index = name == "__index_level_0__"
                && headings::time_unit(unit).is_some()
                && self.hints.time.is_none();
            (if is_index { "time".into() } else { name.clone() }, unit.clone())
        };
        match time::choose(&mut Rows::of_sample(channels.iter().map(heading), &survey.sample), self.hints)? {
            Some(Stamp { cell, ref parts, .. })
                if parts.iter().chain([&cell]).any(|&cell| cell >= channels.len()) =>
            {
                Err("--time names a channel that it does not have".into())
            }
            stamp => Ok(stamp),
        }
    }

    fn columns(&self, survey: &Survey, stamp: Option<&Stamp>, draft: &mut Draft) -> Result<(), String> {
        let left_out = |channel: &Channel, why: &String| {
            format!("{} is left out, since it {why}", quoted(&channel.name))
        };
        let unreadable = self
            .group
            .channels
            .iter()
            .filter_map(|channel| Some(left_out(channel, channel.kind.as_ref().err()?)));
        draft.warnings.extend(unreadable);
        let mut names = Names::default();
        for (cell, (index, kind)) in survey.kinds.iter().enumerate() {
            let channel = &self.group.channels[*index];
            let kind = match *kind {
                _ if stamp.is_some_and(|stamp| stamp.has(cell)) => continue,
                // As RFC 3339.
                Ok(FieldType::Integer(_)) if channel.is_date_time => FieldType::Text(32),
                Ok(kind) => kind,
                Err(ref why) => {
                    draft.warn(left_out(channel, why));
                    continue;
                }
            };
            let name = names.of(&channel.name, *index);
            if kind == FieldType::F64 && matches!(channel.kind, Ok(FieldType::Integer(_))) {
                draft.warn(format!("`{name}` has integers beyond i64, so it is an f64, which rounds them"));
            }
            let unit = Some(&channel.unit[..])
                .filter(|unit| !unit.trim().is_empty())
                .or(headings::split_unit(&channel.name).1);
            let is_number = !matches!(kind, FieldType::Bool | FieldType::Text(_));
            let unit = unit.filter(|unit| is_number && unit.len() <= 32 && !unit.contains(char::is_control));
            draft
                .columns
                .push(Column { unit: unit.map(Into::into), ..Column::new(name, self.place(*index), kind) });
        }
        if draft.columns.is_empty() {
            return Err(draft.warnings.pop().unwrap_or("it has no channel beside its time".into()));
        }
        Ok(())
    }

    /// Adds what the files have to say to `notes`.
    fn survey(&self, notes: &mut Vec<String>) -> Result<Survey, String> {
        let channels = &self.group.channels;
        let readable = Vec::from_iter((0..channels.len()).filter(|&index| channels[index].kind.is_ok()));
        if readable.len() > limits::COLUMNS {
            return Err(too_many(readable.len()));
        }
        let kinds = readable.iter().map(|&index| (index, channels[index].kind.clone())).collect();
        let mut survey = Survey { rows: 0, kinds, sample: Vec::new() };
        let places = Vec::from_iter(readable.iter().map(|&index| self.place(index)));
        each_file((self.format, self.open), &mut |mut file, name| {
            let search = Search { groups: file.groups(), key: self.format.group_key, source: "input" };
            let (number, found) = search.find(self.choice, &places)?;
            file.select(number, &found)?;
            while let Some(rows) = file.next()? {
                for row in 0..rows.count.min(SAMPLE as usize - survey.sample.len()) {
                    let cell = |(&index, values): (&usize, &Values)| {
                        channels[index].spell(values.datum(row)).chars().take(99).collect()
                    };
                    survey.sample.push(readable.iter().zip(&rows.columns).map(cell).collect());
                }
                for ((_, kind), values) in survey.kinds.iter_mut().zip(&rows.columns) {
                    *kind = kind.clone().and_then(|kind| widen(kind, values));
                }
                survey.rows += rows.count as u64;
            }
            notes.extend(file.take_notes().into_iter().map(|note| about(name, note)));
            Ok(())
        })?;
        if survey.rows == 0 { Err("it has no rows".into()) } else { Ok(survey) }
    }

    /// Reads the times as the executable will.
    fn pass(
        &self,
        mut request: Request,
        has_own_times: bool,
        visit: &mut dyn FnMut(i64, Line),
    ) -> Result<Outcome, String> {
        request.columns.iter_mut().for_each(|column| column.is_read = false);
        let selection = Selection { group: self.choice, has_own_times };
        let mut outcome = Outcome::default();
        each_batch((self.format, self.open), selection, &request, &mut |mut batch, file| {
            for (row, &time) in batch.times.iter().enumerate() {
                let item = batch.faults.remove(&row).map_or(Ok(Next::Row(Some(Time(time)))), Err);
                outcome.add(item, ("row", Line { file, number: batch.first + row as u64 + 1 }), visit)?;
            }
            Ok(())
        })?;
        Ok(outcome)
    }

    fn even_clock(&self, (offset, increment): (f64, f64), draft: &mut Draft) -> Result<(), String> {
        if increment < 0.999e-9 {
            return Err("its rows are less than 1 ns apart, which is the limit of a timestamp".into());
        } else if self.hints.rate.is_some_and(|rate| (rate.hertz() * increment - 1.0).abs() > 1e-7) {
            return Err("it states its rate, so --rate does not apply".into());
        }
        // An `f32` may have rounded it.
        let tolerance = if f64::from(increment as f32) == increment { 9e-8 } else { 0.0 };
        draft.set_rate(round_rate(increment * 1e9, tolerance)?, "from the file");
        draft.set_class(Class::Continuous, "a sampled signal; \"step\" holds each value until the next");
        if self.hints.time.is_none() && (self.group.start.is_some() || offset != 0.0) {
            self.own_times("the file's own; without it, row n is at n / rate", draft);
        }
        Ok(())
    }

    fn own_times(&self, comment: &str, draft: &mut Draft) -> TimeUnit {
        let (unit, name) = if self.group.start.is_some() {
            (TimeUnit::DateTime, "datetime")
        } else {
            (TimeUnit::Seconds, "s")
        };
        draft.set("time", format!("{{ unit = \"{name}\" }}"), comment);
        unit
    }

    fn draft(&self, survey: &Survey, draft: &mut Draft) -> Result<(), String> {
        let (hints, stamp) = (self.hints, self.stamp(survey)?);
        self.columns(survey, stamp.as_ref(), draft)?;
        match (&stamp, self.group.clock) {
            (Some(stamp), _) => {
                super::columns::set_time(stamp, &|cell| self.place(survey.kinds[cell].0), hints, draft)?;
                if let Some(order) = hints.dates.filter(|_| stamp.unit == TimeUnit::DateTime) {
                    draft.dialect.dates = Some(order);
                    draft.set("dates", string(order.name()), "as --dates says");
                }
                if stamp.unit == TimeUnit::DateTime {
                    spelling::zone("", &Default::default(), hints, draft)?;
                }
            }
            (None, Clock::Unknown) => return instruments::draft_clock(None, hints, draft),
            (None, Clock::Even { offset, increment }) => return self.even_clock((offset, increment), draft),
            (None, Clock::Stamped) if hints.time.is_some() => {
                return Err("each of its rows has a time of its own, so --time none does not apply".into());
            }
            (None, Clock::Stamped) => {
                let unit = self.own_times("the file's own", draft);
                draft.time = Some((Place::Header("time"), unit));
            }
        }
        let read = |request, visit: &mut dyn FnMut(i64, Line)| self.pass(request, stamp.is_none(), visit);
        let is_local =
            stamp.as_ref().is_some_and(|stamp| self.first.is_local(self.number, survey.kinds[stamp.cell].0));
        super::timed(&read, is_local, hints, draft)?;
        draft.time = draft.time.filter(|_| stamp.is_some());
        Ok(())
    }
}

/// The numbers of the groups that are to be read.
fn wanted(groups: &[Group], key: &str, hints: &Hints) -> Result<Vec<usize>, String> {
    let is_it = |number: usize, name: &String| groups[number].name == *name || number.to_string() == *name;
    if let Some(unknown) =
        hints.groups.iter().find(|name| !(0..groups.len()).any(|number| is_it(number, name)))
    {
        let names = Vec::from_iter(
            groups.iter().zip(0..40).map(|(group, number)| format!("{number} ({})", quoted(&group.name))),
        );
        return Err(format!(
            "it has no {key} {}, which --group names; it has {}",
            quoted(unknown),
            names.join(", ")
        ));
    }
    let is_wanted =
        |&number: &usize| hints.groups.is_empty() || hints.groups.iter().any(|name| is_it(number, name));
    Ok((0..groups.len()).filter(is_wanted).collect())
}

/// The group with the most values goes to stdout, and each other to a file.
fn name(drafts: &mut [(usize, Draft)], groups: &[Group]) {
    drafts.order_by_key(|(_, draft)| std::cmp::Reverse(draft.rows * draft.columns.len() as u64));
    let (mut names, mut taken) = (Names::default(), HashSet::from(["output".to_owned()]));
    for (rank, (number, draft)) in drafts.iter_mut().enumerate() {
        let name = &groups[*number].name;
        let name = if name.chars().any(char::is_alphanumeric) {
            names.of(name, *number)
        } else {
            format!("group{number}")
        };
        draft.name = source_name(&name, &mut taken);
        draft.sink = (rank > 0).then(|| source_name(&format!("{}_file", draft.name), &mut taken));
        draft.warnings.iter_mut().for_each(|warning| *warning = format!("for `{}`, {warning}", draft.name));
    }
}

/// The sources for the groups of a file.
struct Drafted {
    groups: Vec<Group>,
    /// Each with the number of its group.
    drafts: Vec<(usize, Draft)>,
    choices: Vec<GroupChoice>,
    warnings: Vec<String>,
    /// The groups beyond the most.
    unseen: usize,
}

/// For up to `most` groups, unless the `hints` name them.
fn draft_groups(
    path: &str,
    (format, open): (&'static FileFormat, Open),
    hints: &Hints,
    most: usize,
) -> Result<Drafted, String> {
    let (input, key) = (open()?, format.group_key);
    let first = read(format, &input).map_err(|why| about(input.name(), why))?;
    let (groups, mut warnings, mut choices) = (first.groups(), Vec::new(), Vec::new());
    let (mut drafts, mut failures, mut numbers) =
        (Vec::new(), Vec::new(), wanted(groups, key, hints)?.into_iter());
    while let Some(number) = numbers.next().filter(|_| drafts.len() < most || !hints.groups.is_empty()) {
        let (group, mut draft) = (&groups[number], Draft::new(path));
        let is_named = !group.name.trim().is_empty()
            && groups.iter().filter(|other| other.name == group.name).count() == 1;
        (draft.kind, draft.line) = (format.kind, "row");
        if groups.len() > 1 {
            draft.set(
                key,
                if is_named { string(&group.name) } else { number.to_string() },
                if is_named { "" } else { &group.name },
            );
        }
        let choice = match groups.len() {
            1 => GroupChoice::Any,
            _ if is_named => GroupChoice::Named(group.name.clone().leak()),
            _ => GroupChoice::Numbered(number),
        };
        let subject = Subject { format, open, first: &*first, group, number, choice, hints };
        let drafted = subject.survey(&mut warnings).and_then(|survey| {
            draft.rows = survey.rows;
            subject.draft(&survey, &mut draft)
        });
        match drafted {
            Ok(()) => {
                drafts.push((number, draft));
                choices.push(choice);
            }
            Err(why) if groups.len() == 1 => return Err(why),
            Err(why) => failures.push((if is_named { quoted(&group.name) } else { number.to_string() }, why)),
        }
    }
    if drafts.is_empty() {
        return Err(failures
            .first()
            .map_or("it has no channels".into(), |(label, why)| format!("in the {key} {label}, {why}")));
    }
    let mut told = HashSet::new();
    warnings.retain(|note| told.insert(note.clone()));
    warnings.extend(failures.iter().map(|(label, why)| format!("the {key} {label} is left out: {why}")));
    let unseen = if hints.groups.is_empty() { groups.len() - drafts.len() - failures.len() } else { 0 };
    Ok(Drafted { groups: groups.to_vec(), drafts, choices, warnings, unseen })
}

/// A group's name, and how it is read.
pub type GroupReading = (String, Selection, Reading);

/// Also returns the warnings about the whole file. An error completes "PATH: ".
pub fn readings(
    file: (&'static FileFormat, Open),
    hints: &Hints,
) -> Result<(Vec<GroupReading>, Vec<String>), String> {
    let Drafted { groups, drafts, choices, mut warnings, unseen } =
        draft_groups("", file, hints, 4 * MOST_SOURCES)?;
    let key = file.0.group_key;
    warnings.extend(
        (unseen > 0)
            .then(|| format!("it has {} more than are read; --group chooses others", counted(unseen, key))),
    );
    let reading = |((number, mut draft), choice): ((usize, Draft), _)| {
        let (group, has_own_times) = (&groups[number], draft.has_key("time"));
        if has_own_times {
            let unit = if group.start.is_some() { TimeUnit::DateTime } else { TimeUnit::Seconds };
            draft.time = Some((Place::Header("time"), unit));
        }
        let name = if let GroupChoice::Numbered(_) = choice {
            &format!("{} {number}", group.name)
        } else {
            &group.name
        };
        let name = if group.name.trim().is_empty() { format!("{key} {number}") } else { name.clone() };
        Ok((name, Selection { group: choice, has_own_times }, Reading::of(&draft)?))
    };
    Ok((drafts.into_iter().zip(choices).map(reading).collect::<Result<_, String>>()?, warnings))
}

/// An error completes "PATH: ".
pub fn infer(path: &str, file: (&'static FileFormat, Open), hints: &Hints) -> Result<Inferred, String> {
    let Drafted { groups, mut drafts, mut warnings, unseen, .. } =
        draft_groups(path, file, hints, MOST_SOURCES)?;
    if unseen > 0 {
        warnings.push(format!(
            "the plan has {MOST_SOURCES} sources, and leaves out {} more; --group chooses others",
            counted(unseen, file.0.group_key)
        ));
    }
    if drafts.len() > 1 {
        name(&mut drafts, &groups);
    }
    let mut drafts = Vec::from_iter(drafts.into_iter().map(|(_, draft)| draft));
    drafts[0].warnings.splice(..0, warnings);
    super::admitted(drafts)
}
