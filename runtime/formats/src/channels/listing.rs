//! For tests: all that a file holds, as text.

use std::fs::File;
use std::io::Write;

use fastrand::Rng;

use super::{ChannelFile, Values};

pub fn file(bytes: &[u8]) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    file
}

fn cell(values: &Values, row: usize) -> String {
    match values {
        Values::Float(values) => {
            Some(values[row]).filter(|value| !value.is_nan()).map(|value| format!("{value:?}"))
        }
        Values::Integer(values) => values[row].map(|value| value.to_string()),
        Values::Bool(values) => values[row].map(|value| value.to_string()),
        Values::Text(values) => values[row].clone(),
    }
    .unwrap_or("-".into())
}

/// For each group a heading, the channels that cannot be read, and its rows. The notes or the fault come last.
pub fn listing<F: ChannelFile>(bytes: &[u8]) -> Vec<String> {
    let mut lines = Vec::new();
    let mut list = || {
        let mut file = F::open(file(bytes))?;
        for (index, group) in file.groups().to_vec().into_iter().enumerate() {
            let (mut heading, mut readable, mut refused) =
                (format!("{}:", group.name), Vec::new(), Vec::new());
            for (index, channel) in group.channels.iter().enumerate() {
                let unit = if channel.is_date_time { "date" } else { &channel.unit };
                match &channel.kind {
                    Ok(kind) => {
                        heading += &format!(" {}={}", channel.name, kind.name());
                        heading.extend((!unit.is_empty()).then(|| format!("[{unit}]")));
                        readable.push(index);
                    }
                    Err(why) => refused.push(format!("{} {why}", channel.name)),
                }
            }
            lines.extend([heading].into_iter().chain(refused));
            file.select(index, &readable)?;
            while let Some(rows) = file.next()? {
                assert!(rows.count > 0);
                for row in 0..rows.count {
                    let time = rows.times.get(row).map(i64::to_string);
                    let cells = time.into_iter().chain(rows.columns.iter().map(|values| cell(values, row)));
                    lines.push(Vec::from_iter(cells).join(" "));
                }
            }
        }
        Ok(file.take_notes())
    };
    let last = list().unwrap_or_else(|why: String| vec![format!("error: {why}")]);
    [lines, last].concat()
}

/// With a few bytes changed, to values that lengths and links have.
pub fn mangled(sound: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = sound.to_vec();
    for _ in 0..rng.usize(1..5) {
        let (at, from) = (rng.usize(..bytes.len() - 8), rng.usize(..bytes.len() - 8));
        match rng.u8(..4) {
            0 => bytes[at] = rng.u8(..),
            1 => bytes[at] = rng.u8(..12),
            2 => bytes[at..][..8].fill(0xff),
            _ => bytes.copy_within(from & !7..(from & !7) + 8, at & !7),
        }
    }
    bytes
}
