//! The changes of a run's parameters as text, which is only ever appended to. It lies beside each
//! recording, and passes to the next executable.
//!
//! After the heading, a line has cells between tabs: when, by whom, and any number of `NAME=VALUE` as TOML
//! spells it. The first cell is `start` for the values before any change, or else the name of each epoch
//! with the timestamp in seconds.

use qsc_core::Time;
use qsc_formats::cell::decimal::decimal;
use qsc_formats::json;
use qsc_formats::time::seconds;

use crate::options::toml;
use crate::plan::Setting;

const HEADING: &str = "qstream changes ";
const FORMAT: &str = "1";
const START: &str = "start";
const EPOCHS: [&str; 3] = ["relative", "calendar", "unix"];

pub type Named = Vec<(String, Setting)>;

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// For each epoch that the run has.
    pub times: [Option<Time>; 3],
    pub by: String,
    pub values: Named,
}

#[derive(Debug, PartialEq)]
pub struct Journal {
    pub start: Named,
    pub changes: Vec<Change>,
    text: String,
}

pub fn value_of(values: &Named, name: &str) -> Option<Setting> {
    values.iter().rfind(|(other, _)| other == name).map(|&(_, value)| value)
}

/// So that it reads back with the same type and bits.
fn spelled(value: Setting) -> String {
    let digits = |float: &f64| zmij::Buffer::new().format(*float).to_owned();
    match value {
        Setting::Float(float) => digits(&float),
        Setting::List(items) => format!("[{}]", items.iter().map(digits).collect::<Vec<_>>().join(", ")),
        Setting::Text(text) => json::string(text),
        Setting::Bool(_) | Setting::Int(_) => value.to_string(),
    }
}

fn times(cell: &str) -> Option<[Option<Time>; 3]> {
    let (mut times, mut words) = ([None; 3], cell.split_whitespace());
    while let Some(epoch) = words.next() {
        let time = decimal(words.next()?, 9).filter(|nanos| nanos.unsigned_abs() <= Time::LIMIT as u64)?;
        times[EPOCHS.iter().position(|&name| name == epoch)?] = Some(Time(time));
    }
    Some(times)
}

impl Journal {
    pub fn new() -> Self {
        Self { start: Vec::new(), changes: Vec::new(), text: format!("{HEADING}{FORMAT}\n") }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    fn write(&mut self, when: &str, by: &str, values: &Named) {
        self.text += &format!("{when}\t{by}");
        values.iter().for_each(|(name, value)| self.text += &format!("\t{name}={}", spelled(*value)));
        self.text.push('\n');
    }

    /// Notes those of `values` that it does not know yet.
    pub fn begin(&mut self, mut values: Named) {
        values.retain(|(name, _)| value_of(&self.start, name).is_none());
        if !values.is_empty() {
            self.write(START, "plan", &values);
            self.start.append(&mut values);
        }
    }

    pub fn push(&mut self, change: Change) {
        let time =
            |(epoch, time): (&&str, Option<Time>)| Some(format!("{epoch} {}", seconds(time? - Time(0))));
        let when: Vec<String> = EPOCHS.iter().zip(change.times).filter_map(time).collect();
        self.write(&when.join(" "), &change.by, &change.values);
        self.changes.push(change);
    }

    fn read(&mut self, line: &str, latest: &mut [Option<Time>; 3]) -> Result<(), String> {
        let cut = "it is cut short; delete it, or end it with a line break if it is whole";
        let mut cells = line.strip_suffix('\n').ok_or(cut)?.trim_end_matches('\r').split('\t');
        let (when, by) =
            cells.next().zip(cells.next()).ok_or("write a time, a name and values, with tabs")?;
        let value = |cell: &str| {
            let pair =
                cell.split_once('=').and_then(|(name, value)| Some((name.into(), toml::value(value)?)));
            pair.ok_or_else(|| format!("`{cell}` is not NAME=VALUE"))
        };
        let mut values = cells.map(value).collect::<Result<Named, _>>()?;
        if when == START {
            self.start.append(&mut values);
            return Ok(());
        }
        let times = times(when).ok_or_else(|| format!("`{when}` is no time such as `relative 12.5`"))?;
        for (latest, time) in latest.iter_mut().zip(times).filter(|(_, time)| time.is_some()) {
            if std::mem::replace(latest, time) > time {
                return Err("its time is earlier than that of the line before".into());
            }
        }
        self.changes.push(Change { times, by: by.into(), values });
        Ok(())
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let mut lines = text.split_inclusive('\n');
        match lines.next().and_then(|line| line.trim_end().strip_prefix(HEADING)) {
            Some(FORMAT) => {}
            Some(other) => return Err(format!("it has format {other}, which needs a newer qsc")),
            None => return Err(format!("it does not begin with `{HEADING}{FORMAT}`")),
        }
        let (mut journal, mut latest) = (Self { text: text.into(), ..Self::new() }, [None; 3]);
        for (line, number) in lines.zip(2..).filter(|(line, _)| !line.trim().is_empty()) {
            journal.read(line, &mut latest).map_err(|why| format!("line {number}: {why}"))?;
        }
        Ok(journal)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = include_str!("../../../../tests/stored/changes-1.txt");

    fn sample() -> Journal {
        use Setting::*;
        let named =
            |values: &[(&str, Setting)]| values.iter().map(|&(name, value)| (name.into(), value)).collect();
        let mut journal = Journal::new();
        journal.begin(named(&[
            ("limit", Float(120.0)),
            ("n", Int(-3)),
            ("on", Bool(true)),
            ("mode", Text("")),
        ]));
        let values = named(&[("limit", Float(-0.0)), ("mode", Text("a\t\"é\"=\n\u{7f}"))]);
        journal.push(Change {
            times: [Some(Time(12_345_000_000)), None, None],
            by: "user 1000".into(),
            values,
        });
        journal.begin(named(&[("limit", Float(1.0)), ("curve", List(&[1.0, 1e-300]))]));
        let times = [Some(Time(20_000_000_000)), None, Some(Time(1_700_000_000_500_000_001))];
        journal.push(Change { times, by: "hand-over".into(), values: named(&[("limit", Float(0.1 + 0.2))]) });
        journal
    }

    #[test]
    fn format_1_keeps_its_text_and_every_bit() {
        assert_eq!(sample().text(), STORED);
        assert_eq!(format!("{:?}", Journal::parse(STORED).unwrap()), format!("{:?}", sample()));
        assert!(Journal::parse(&STORED.replacen('1', "2", 1)).unwrap_err().contains("newer qsc"));
    }

    #[test]
    fn a_line_that_is_cut_short_or_out_of_order_is_refused() {
        for end in (STORED.find('\n').unwrap() + 1..STORED.len()).filter(|&end| STORED.is_char_boundary(end))
        {
            assert_eq!(Journal::parse(&STORED[..end]).is_ok(), STORED[..end].ends_with('\n'), "{end}");
        }
        assert!(Journal::parse(&STORED.replace("relative 20", "relative 2")).unwrap_err().contains("line 5"));
    }
}
