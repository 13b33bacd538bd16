//! A sink that keeps the latest row of each key, for the gauges of `qsc monitor`.

mod series;

use std::sync::Mutex;

use qsc_core::ops::Outcome;
use qsc_core::ring::{Pace, Reader};
use qsc_core::{State, Tape};
use qsc_formats::Encode;
use qsc_formats::json::Json;

use crate::options::Mode;
use crate::plan::{Connector, Medium};
use crate::report::file_status;
use crate::run::{Run, writer_record};
use crate::sink::{self, ToQueue, stand_in};
use crate::stats::{ConnectorStats, SinkStats, Status};
use crate::sys::locked;
use crate::task::{Flush, Queue, SinkWriter};
use series::Series;

pub struct Sink {
    /// The columns that tell its series apart.
    pub labels: &'static [usize],
    pub max_series: usize,
}

impl Connector for Sink {
    fn medium(&self) -> Medium {
        Medium::Internal
    }
}

struct Gauges {
    name: &'static str,
    stats: &'static SinkStats,
    series: Mutex<Series>,
}

impl ConnectorStats for Gauges {
    fn status(&self) -> Status {
        let (mut status, series) = (file_status(self.name, self.stats, "row"), locked(&self.series));
        status.counts.extend([("series", series.len() as u64), ("evicted", series.evicted)]);
        status.warnings.extend((series.evicted > 0).then(|| {
            format!(
                "the sink `{}` has dropped the gauges of its oldest key {} ×, to make room for another; to keep \
                 them, raise its `max_series`",
                self.name, series.evicted
            )
        }));
        status
    }

    fn write_latest(&self, json: &mut Json) -> bool {
        locked(&self.series).write(json);
        true
    }
}

struct Keeper<T> {
    queue: Reader<T>,
    gauges: &'static Gauges,
}

impl<T> State for Keeper<T> {
    /// Its queue has to be empty.
    fn pass(&mut self, tape: &mut Tape) {
        locked(&self.gauges.series).pass(tape);
    }
}

impl<T: Encode> SinkWriter for Keeper<T> {
    fn write(&mut self, _: Flush) -> Outcome {
        self.queue.begin(Pace::Free);
        while let tuples @ [.., last] = self.queue.tuples() {
            locked(&self.gauges.series).take(tuples);
            self.gauges.stats.written.add(tuples.len() as u64, last.time.0);
            self.queue.consume(tuples.len());
        }
        let done = self.queue.end().is_some();
        Outcome { moved: self.queue.finish() > 0, done, ..Outcome::default() }
    }
}

impl Sink {
    /// Only a live run can be asked for them.
    pub fn open<T: Encode>(
        &self,
        run: &mut Run,
        index: usize,
        queue: Queue<T>,
        input: Reader<T>,
    ) -> sink::Sink<T> {
        if run.options.mode != Mode::Live || run.options.outputs[index].is_some() {
            return stand_in(run, index, queue, input);
        }
        let (plan, stats) = (&run.shared.plan.sinks[index], &run.shared.sinks[index]);
        stats.file.set("the gauges".into());
        let series = Mutex::new(Series::new(self.labels, self.max_series));
        let gauges = run.attach(&stats.connector, Gauges { name: plan.name, stats, series });
        let item =
            format!("gauges {:?} {} {:?} {:?}", plan.name, plan.epoch as u8, plan.columns, self.labels);
        let (writer, queue) = queue.allocate();
        let mut keeper = Keeper { queue, gauges };
        run.load((&writer_record(&item), plan.name), &mut |tape| keeper.pass(tape));
        run.add_writer(item, None, stats, Box::new(keeper));
        sink::Sink::new(run.shared, index, input, ToQueue::new(Some(writer), true))
    }
}
