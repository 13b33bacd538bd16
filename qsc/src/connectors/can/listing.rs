//! The messages of a DBC file as sources, ready to paste.

use std::collections::HashSet;

use super::dbc::{Database, Encoding, Message, Signal};
use crate::diagnostic::{counted, printable};
use crate::plan::table::{key, string};

/// So many words of a value table are shown.
const SHOWN_LABELS: usize = 8;

fn remarks(message: &Message, signal: &Signal) -> String {
    let figure = |value: f64| if value.abs() < 1e12 { value.to_string() } else { format!("{value:e}") };
    let range =
        signal.range.map(|[low, high]| format!("{} to {} ", figure(low), figure(high))).unwrap_or_default();
    let mut parts = vec![format!("{range}{}", signal.unit).trim().to_owned()];
    parts.extend((signal.encoding == Encoding::Float).then(|| "a float".into()));
    parts.extend(signal.selector.iter().map(|selector| {
        let spell = |&[first, last]: &[u64; 2]| {
            if first == last { first.to_string() } else { format!("{first} to {last}") }
        };
        let values: Vec<String> = selector.values.iter().map(spell).collect();
        format!("where {} is {}", message.signals[selector.multiplexor].name, values.join(", "))
    }));
    let labels = signal.labels.iter().take(SHOWN_LABELS).map(|(raw, label)| format!("{raw} = {label}"));
    let more = (signal.labels.len() > SHOWN_LABELS).then(|| "…".into());
    parts.push(labels.chain(more).collect::<Vec<_>>().join(", "));
    parts.retain(|part| !part.is_empty());
    printable(&parts.join("; ")).into()
}

/// The key `columns`, with a line for each signal.
pub fn columns(message: &Message) -> String {
    let line = |signal: &Signal| {
        let name = format!("{},", string(&signal.name));
        match message.check_signal(signal) {
            Ok(()) => {
                format!("    {name:<23} # {}", remarks(message, signal))
                    .trim_end_matches([' ', '#'])
                    .to_owned()
                    + "\n"
            }
            Err(fault) => format!("    # {}\n", printable(&fault.message)),
        }
    };
    format!("columns = [\n{}]\n", message.signals.iter().map(line).collect::<String>())
}

/// The same for a source without a DBC file, whose frames have up to so many bytes.
pub fn plain_columns(longest: u8) -> String {
    let bytes: String = (0..longest.max(1)).map(|byte| format!(", \"byte{byte}\"")).collect();
    format!("columns = [\"id\", \"extended\", \"length\"{bytes}]\n")
}

/// Why `message` makes no source.
pub fn obstacle(message: &Message) -> Option<String> {
    let has_signal = message.signals.iter().any(|signal| message.check_signal(signal).is_ok());
    message.check().err().map(|fault| fault.message).or((!has_signal).then(|| "it has no signal".into()))
}

/// The value of the key `message` that finds it.
pub fn reference(database: &Database, message: &Message) -> String {
    let is_alone = database.messages.iter().filter(|other| other.name == message.name).count() == 1;
    if is_alone { string(&message.name) } else { message.spelled_id() }
}

/// A name for a source, which differs from those that are `taken`.
pub fn source_name(name: &str, taken: &mut HashSet<String>) -> String {
    let mut names = [name.to_owned()].into_iter().chain((2..).map(|number| format!("{name}_{number}")));
    names.find(|name| taken.insert(name.to_lowercase())).unwrap_or_default()
}

pub fn summary(message: &Message) -> String {
    let mut parts = vec![message.spelled_id()];
    parts.extend(message.is_j1939.then(|| format!("PGN {}", message.pgn())));
    parts.extend(message.is_fd.then(|| "CAN FD".into()));
    parts.push(counted(message.length, "byte"));
    parts.extend(message.cycle.map(|cycle| format!("every {cycle}")));
    parts.join(", ")
}

/// That of `message` of the file at `path`, or else why it makes none. `rate` is that key's line, or empty.
pub fn source(
    (database, path): (&Database, &str),
    message: &Message,
    (interface, rate): (&str, &str),
    taken: &mut HashSet<String>,
) -> String {
    let summary = summary(message);
    if let Some(why) = obstacle(message) {
        return format!("\n# {}\n", printable(&format!("{} ({summary}) is left out: {why}", message.name)));
    }
    let (name, reference) = (key(&source_name(&message.name, taken)), reference(database, message));
    let [interface, path] = [interface, path].map(string);
    format!(
        "\n# {summary}\n[source.{name}]\nkind = \"can\"\ninterface = {interface}\ndbc = {path}\nmessage = {reference}\n\
         {rate}class = \"step\"\n{}",
        columns(message)
    )
}

/// `path` is that of the file.
pub fn sources(database: &Database, path: &str) -> String {
    let mut text = format!(
        "# The {} of {}. Paste those that you need into a plan, and give them your interface.\n",
        counted(database.messages.len(), "message"),
        printable(path)
    );
    let mut taken = HashSet::new();
    for message in &database.messages {
        let guess = "rate = \"100 Hz\"             # a guess, since the file has no cycle time\n";
        text += &source((database, path), message, ("can0", message.cycle.map_or(guess, |_| "")), &mut taken);
    }
    text
}
