//! What a serial port or a TCP server sends. It only listens.

use std::fmt::Write;
use std::time::{Duration, Instant};

use qsc_formats::FieldType;
use serde_json::Value;

use super::link::Link;
use super::{Request, round_rate};
use crate::edge::Failure;
use crate::plan::table::key;

/// It listens until it has so many lines or bytes, or for so long. A board may restart when its port is opened.
const LINES: usize = 50;
const BYTES: usize = 1 << 20;
const LISTENING: Duration = Duration::from_secs(5);

pub fn probe(request: &Request) -> Option<Result<String, Failure>> {
    let target = request.target.to_str()?;
    let is_port =
        request.link.baud.is_some() || target.starts_with("/dev/tty") || target.starts_with("/dev/serial/");
    let (kind, link) = match target.strip_prefix("tcp://") {
        Some(address) => ("tcp", Link::connect(address, &request.link)),
        None => ("serial", is_port.then(|| Link::open(target, &request.link))?),
    };
    Some(link.and_then(|mut link| {
        let source = describe(&listen(&mut link)).map_err(|why| format!("{target}: {why}"))?;
        Ok(format!("[source.device]\nkind = \"{kind}\"\n{}{source}", link.keys))
    }))
}

/// Each line after the first, which may be half of one, with when it came.
fn listen(link: &mut Link) -> Vec<(Instant, String)> {
    let (deadline, mut bytes, mut lines) = (Instant::now() + LISTENING, Vec::new(), Vec::new());
    while lines.len() <= LINES && bytes.len() < BYTES && link.receive(&mut bytes, deadline).unwrap_or(false) {
        let whole = bytes.iter().rposition(|byte| b"\r\n".contains(byte)).map_or(0, |end| end + 1);
        let text = String::from_utf8_lossy(bytes.drain(..whole).as_slice()).into_owned();
        let found = text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty());
        lines.extend(found.map(|line| (Instant::now(), line.to_owned())));
    }
    lines.into_iter().skip(1).collect()
}

/// The keys that say how a line is written, and its cells by their names.
fn cells(line: &str) -> (&'static str, Vec<(String, String)>) {
    if let Ok(Value::Object(members)) = serde_json::from_str(line) {
        let plain = members.into_iter().filter(|(_, value)| !value.is_object() && !value.is_array());
        let spell = |value: Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        return ("format = \"json\"", plain.map(|(name, value)| (name, spell(value))).collect());
    }
    let words: Vec<&str> = line.split(' ').collect();
    if let [series, fields] | [series, fields, _] = words[..]
        && fields.contains('=')
        && series.split(',').next().is_some_and(|measurement| !measurement.contains('='))
    {
        let pairs = series.split(',').chain(fields.split(',')).filter_map(|pair| pair.split_once('='));
        let spell = |value: &str| {
            value.strip_suffix('i').filter(|whole| whole.parse::<i64>().is_ok()).unwrap_or(value).into()
        };
        return ("format = \"influx\"", pairs.map(|(name, value)| (name.into(), spell(value))).collect());
    }
    let ways = [
        (';', "format = \"csv\"\nseparator = \";\""),
        ('\t', "format = \"csv\"\nseparator = \"\\t\""),
        (',', "format = \"csv\""),
        (' ', "format = \"csv\"\nseparator = \" \""),
    ];
    let (separator, keys) =
        ways.into_iter().find(|&(separator, _)| line.contains(separator)).unwrap_or(ways[2]);
    let cells = line.split(separator).filter(|cell| separator != ' ' || !cell.is_empty());
    (keys, cells.zip(1..).map(|(cell, number)| (format!("value_{number}"), cell.trim().into())).collect())
}

/// The rest of a source for the form that most `lines` have.
fn describe(lines: &[(Instant, String)]) -> Result<String, String> {
    let rows: Vec<_> = lines.iter().map(|(time, line)| (*time, line, cells(line))).collect();
    let form = |(keys, cells): &(&'static str, Vec<(String, String)>)| {
        let is_number = |(_, cell): &(_, String)| cell.parse::<f64>().is_ok();
        (*keys, Vec::from_iter(cells.iter().map(|(name, _)| name.clone())), cells.iter().any(is_number))
    };
    let forms: Vec<_> = rows.iter().map(|(.., cells)| form(cells)).collect();
    let usual = forms.iter().max_by_key(|&form| forms.iter().filter(|&other| other == form).count());
    let usual = usual
        .ok_or("it has sent no whole line; check that it sends by itself, and on a port check --baud")?;
    let rows: Vec<_> =
        rows.iter().zip(&forms).filter(|&(_, form)| form == usual).map(|(row, _)| row).collect();
    let ((first, ..), (last, sample, _)) = (rows[0], rows[rows.len() - 1]);
    if sample.contains(|c: char| c == char::REPLACEMENT_CHARACTER || c.is_control() && c != '\t') {
        return Err("what it sends is no text; on a port, check --baud and --parity".into());
    }
    // Lines that came in a heap show no rate.
    let measured = (rows.len() - 1) as f64 / (*last - *first).as_secs_f64().max(0.05);
    let (keys, names, _) = usual;
    let mut text = format!("{keys}\nrate = \"{}\"\nclass = \"step\"\n", round_rate(measured));
    for (index, name) in names.iter().enumerate() {
        let values = || {
            rows.iter().map(|(.., (_, cells))| &*cells[index].1).filter(|&cell| !["", "null"].contains(&cell))
        };
        let longest = values().map(str::len).max().unwrap_or(0);
        let text_type = FieldType::Text((2 * longest).next_power_of_two().clamp(16, 1024));
        let fits = |ty: &FieldType| values().all(|cell| ty.parse(cell).is_some());
        let ty = [FieldType::F64, FieldType::Bool].into_iter().find(fits).unwrap_or(text_type).name();
        let _ = match &**name {
            "time" | "" => {
                writeln!(text, "columns.device_{name} = {{ type = \"{ty}\", header = \"{name}\" }}")
            }
            name => writeln!(text, "columns.{} = \"{ty}\"", key(name)),
        };
    }
    Ok(format!(
        "{text}# Its latest line: {}\n",
        crate::diagnostic::printable(&sample.chars().take(200).collect::<String>())
    ))
}
