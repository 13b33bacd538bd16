//! A measurement file as the log of a source that has no reader for it, such as a board. It is copied to CSV, which all take.

use std::io::Write;
use std::path::Path;

use qsc_formats::can::LogReader;
use qsc_formats::channels::{
    Batches, Channel, ChannelFile, Clock, FileFormat, GroupChoice, Search, Selection,
};
use qsc_formats::{Datum, Epoch, Fault, FieldType, Input, Place, Request, TimeUnit, Timing};

use super::Failure;
use super::recording::Recording;
use crate::plan::TIME_UNITS;

/// The file's own times, or else those of a channel `time`, as in a file that a sink wrote. Without either, rows are counted.
fn timing(format: &FileFormat, file: &dyn ChannelFile, request: &Request) -> Result<(Timing, bool), Failure> {
    let search = Search { groups: file.groups(), key: format.group_key, source: request.source };
    let places = Vec::from_iter(request.columns.iter().map(|column| column.place));
    let group = &file.groups()[search.find(GroupChoice::Any, &places)?.0];
    let unit =
        |channel: &Channel| TIME_UNITS.iter().find(|(name, _)| *name == channel.unit).map(|&(_, unit)| unit);
    let time = Place::Header("time");
    Ok(match group.channels.iter().find(|channel| channel.name.eq_ignore_ascii_case("time")) {
        Some(channel) if matches!(group.clock, Clock::Unknown | Clock::Even { increment: 1.0, .. }) => {
            (Timing::Column(time, unit(channel).unwrap_or(request.default_unit)), false)
        }
        _ if group.clock == Clock::Unknown => (Timing::Counted, false),
        _ => (Timing::Column(time, request.default_unit), true),
    })
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}

fn copy_rows(
    batches: &mut Batches,
    epoch: Epoch,
    write: &mut dyn FnMut(Vec<String>) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let plain =
        Channel { name: String::new(), unit: String::new(), kind: Ok(FieldType::F64), is_date_time: false };
    while let Some(mut batch) = batches.read()? {
        batch.faults.pop_first().map_or(Ok(()), |(_, fault)| Err(Fault::message(fault)))?;
        for row in 0..batch.count {
            let cells = batch.columns.iter().map(|(_, values)| match values.datum(row) {
                datum @ (Datum::Null | Datum::Text(_)) => quoted(&plain.spell(datum)),
                datum => plain.spell(datum),
            });
            write(batch.times.get(row).map(|&time| epoch.spell(time)).into_iter().chain(cells).collect())?;
        }
    }
    Ok(())
}

/// The first file of `log`, if that is a measurement file.
fn first_of(log: &Path) -> Option<Input> {
    // A pipe can be read only once.
    let is_stored = log.is_file() || !log.exists() && log.as_os_str() != "-";
    let first = is_stored.then(|| Recording::open(log).ok()).flatten().map(|recording| recording.input());
    first.filter(|input| format_of(input).is_some())
}

fn format_of(input: &Input) -> Option<&'static FileFormat> {
    input.file().and_then(FileFormat::of)
}

/// Whether `log` is a measurement file with the frames of a CAN bus.
pub fn has_frames(log: &Path) -> bool {
    first_of(log).is_some_and(|input| matches!(LogReader::open(input), Ok(Ok(_))))
}

/// Writes what `request` asks of `log` to `path`, and returns its notes. `None` if the log is no measurement file.
pub fn copy(log: &Path, request: &Request, path: &Path) -> Result<Option<Vec<String>>, Failure> {
    let mut next = first_of(log);
    if next.is_none() {
        return Ok(None);
    }
    let unwritable =
        |error: std::io::Error| format!("cannot copy it to {}: {error}; set TMPDIR", path.display());
    let mut copy = std::io::BufWriter::new(std::fs::File::create(path).map_err(unwritable)?);
    let mut write = |cells: Vec<String>| writeln!(copy, "{}", cells.join(",")).map_err(unwritable);
    let epoch = if request.default_unit == TimeUnit::DateTime { Epoch::Calendar } else { Epoch::Relative };
    let (mut notes, mut before) = (Vec::new(), None);
    while let Some(input) = next {
        let (format, file) =
            format_of(&input).zip(input.file()).ok_or("only some of its files are measurement files")?;
        let file = format.read(file)?;
        let (timing, has_own_times) = timing(format, &*file, request)?;
        let selection = Selection { group: GroupChoice::Any, has_own_times };
        let mut batches = Batches::new((format, file), selection, Request { timing, ..request.clone() })?;
        match before {
            Some((settled, is_counted)) if is_counted == (timing == Timing::Counted) => {
                batches.follow(settled)
            }
            Some(_) => return Err("only some of its files have times".into()),
            None => {
                let heading =
                    |place| if let Place::Header(heading) = place { quoted(heading) } else { String::new() };
                let time = (timing != Timing::Counted).then(|| "time".into());
                write(
                    time.into_iter()
                        .chain(request.columns.iter().map(|column| heading(column.place)))
                        .collect(),
                )?;
            }
        }
        copy_rows(&mut batches, epoch, &mut write)?;
        notes.extend(batches.take_notes());
        (before, next) = (Some((batches.settled(), timing == Timing::Counted)), input.following());
    }
    copy.flush().map_err(unwritable).map(|()| Some(notes))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::suite::Suite;

    fn copied(rate: &str) -> Result<String, Failure> {
        let plan = format!(
            "[source.rig]\nkind = 'simulate'\nrate = '{rate}'\nclass = 'event'\ncolumns.A = {{ type = 'i16', signal = '1' }}\n\
             [sink.out]\nfrom = 'rig'\nkind = 'discard'"
        );
        let plan = crate::parse::parse(&plan, &Default::default()).unwrap();
        let suite = Suite::of(&crate::analysis::analyse(plan, None, Default::default()).unwrap());
        let log = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/measurements/plain.tdms");
        let file = tempfile::NamedTempFile::new().unwrap();
        copy(&log, &suite.stand_ins[0], file.path()).map(|_| std::fs::read_to_string(file).unwrap())
    }

    #[test]
    fn a_log_keeps_its_times_and_has_to_have_the_rate_of_its_source() {
        let text = copied("2560 Hz").unwrap();
        assert!(
            text.starts_with("time,\"A\"\n0.5,0\n0.500390625,1\n") && text.lines().count() == 10,
            "{text}"
        );
        assert!(copied("1 kHz").unwrap_err().contains("rate = \"2560 Hz\""));
    }
}
