//! The private formats, for `cargo xtask fuzz`. Each function takes any bytes.

use crate::params::journal::Journal;
use crate::persist::stored::Stored;
use crate::snapshot::{self, Snapshot};

/// A snapshot, which may hold a stored state. Its checksum is made right first.
pub fn snapshot(bytes: &[u8]) {
    let mut bytes = bytes.to_vec();
    if bytes.len() >= snapshot::HEAD {
        snapshot::put_checksum(&mut bytes);
    }
    if let (Ok(mut first), Ok(second)) = (Snapshot::read(bytes.clone()), Snapshot::read(bytes.clone())) {
        first.adopt(second);
    }
    if let Ok(mut stored) = Stored::read(bytes) {
        let written = stored.bytes();
        assert_eq!(Stored::read(written.clone()).map(|mut again| again.bytes()), Ok(written));
    }
}

/// The changes of parameters beside a recording.
pub fn changes(bytes: &[u8]) {
    let _ = Journal::parse(&String::from_utf8_lossy(bytes));
}
