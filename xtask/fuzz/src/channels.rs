//! Files with channels, in the format that their first bytes name.

use std::io::Write;

use qsc_formats::channels::{Clock, FORMATS, Values};

/// A few bytes can stand for any number of rows, as those of a virtual channel do.
const MOST_BATCHES: usize = 4;
const MOST_GROUPS: usize = 8;

fn length(values: &Values) -> usize {
    match values {
        Values::Float(values) => values.len(),
        Values::Integer(values) => values.len(),
        Values::Bool(values) => values.len(),
        Values::Text(values) => values.len(),
    }
}

/// Each batch has to have as many values as rows in each column.
pub fn read(bytes: &[u8]) {
    let Some(format) = FORMATS.iter().find(|format| format.marks.iter().any(|mark| bytes.starts_with(mark)))
    else {
        return;
    };
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    let Ok(mut file) = (format.open)(file) else { return };
    for (index, group) in file.groups().to_vec().iter().enumerate().take(MOST_GROUPS) {
        let readable =
            Vec::from_iter((0..group.channels.len()).filter(|&at| group.channels[at].kind.is_ok()));
        if file.select(index, &readable).and_then(|()| file.skip(bytes.len() as u64 % 3)).is_err() {
            continue;
        }
        for rows in std::iter::from_fn(|| file.next().ok()?).take(MOST_BATCHES) {
            assert!(rows.count > 0);
            assert_eq!(Vec::from_iter(rows.columns.iter().map(length)), vec![rows.count; readable.len()]);
            assert!(group.clock != Clock::Stamped || rows.times.len() == rows.count);
        }
    }
    file.take_notes();
}
