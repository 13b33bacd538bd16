//! A source on a link, in an executable that only replays for Python. It needs none of that link's libraries.

use qsc_core::ring::Writer;
use qsc_formats::{Decode, Encode};

use crate::console::Failure;
use crate::plan::{Connector, Medium};
use crate::run::Run;
use crate::source::{RingSource, from_stand_in};
use crate::task::{Queue, SourceQueues};

pub struct Source;

impl Connector for Source {
    fn medium(&self) -> Medium {
        Medium::Network
    }
}

impl Source {
    /// Reads what `--input` names, which a replay has to have for a link.
    pub fn open<T: Decode + Encode>(
        &self,
        run: &mut Run,
        index: usize,
        (queues, _inbox): (SourceQueues<T>, Queue<T>),
        output: Writer<T>,
    ) -> Result<RingSource<T>, Failure> {
        from_stand_in(run, index, queues, output)
    }
}
