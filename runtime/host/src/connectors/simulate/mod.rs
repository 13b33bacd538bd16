//! A source that computes its signal.

use qsc_core::ring::Writer;
use qsc_formats::{Decode, Encode};

use crate::console::Failure;
use crate::options::Mode;
use crate::parts;
use crate::run::Run;
use crate::source::{Producer, Source, Supply, read_stand_in, with_supply};
use crate::task::SourceQueues;

/// `signal` gets the time in seconds and the tuple's number. The command line may put a file in its place.
#[cold]
pub fn open<T: Decode + Encode, S: FnMut(f64, u64) -> T>(
    run: &mut Run,
    index: usize,
    queues: SourceQueues<T>,
    output: Writer<T>,
    signal: S,
) -> Result<Source<T, S>, Failure> {
    let plan = &run.shared.plan.sources[index];
    let supply = if (parts::INPUT || parts::HAND_OVER || T::HAS_PLANT) && run.options.inputs[index].is_some()
    {
        Supply::Ring(read_stand_in(run, index, queues.read_ahead)?, Producer::Thread)
    } else {
        run.shared.begins(plan.epoch, plan.grid.origin());
        Supply::signal(plan, signal, run.options.mode == Mode::Calibrate)
    };
    with_supply(run, index, supply, queues.recording, output)
}
