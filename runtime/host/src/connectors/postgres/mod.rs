//! A sink that writes to a table of PostgreSQL, each row once.
//!
//! The sink's I/O thread packs rows into chunks, and puts those in its backlog, which is on disk in a live run. A
//! further thread, the courier, does all that waits for the server. It takes rows off the backlog only once they are
//! committed. Each row has a run and a number, so where the answer to a commit never came, the table itself says which
//! rows it has. That is the one way to go on after a broken connection, a crash and a hand-over alike, so a hand-over
//! passes no connection on and never waits for the server.

mod backlog;
mod chunk;
mod connection;
mod courier;
mod dial;
mod login;
mod report;
mod settings;
mod table;
#[cfg(test)]
mod tests;
mod writer;

use qsc_core::State;
use qsc_core::ring::Reader;
use qsc_formats::{Encode, FieldType};

pub use crate::link::spool::Spooling;
pub use crate::link::{Credentials, Tls};

use crate::console::Failure;
use crate::link::LinkStats;
use crate::options::Mode;
use crate::plan::{Connector, Medium, Plan};
use crate::run::{Run, writer_record};
use crate::sink::{self, ToQueue, stand_in};
use crate::sys;
use crate::task::Queue;
use backlog::Backlog;
use chunk::{Column, Packer};
use courier::Courier;
use settings::Settings;
use writer::{Dispatch, TableWriter};

/// Its texts may name parameters, but for the units.
pub struct Sink {
    /// `HOST`, `HOST:PORT`, or the path of a socket or of its folder.
    pub address: &'static str,
    pub database: &'static str,
    /// `TABLE` or `SCHEMA.TABLE`.
    pub table: &'static str,
    /// One for each column, empty where it has none.
    pub units: &'static [&'static str],
    pub credentials: Option<Credentials<'static>>,
    pub tls: Option<Tls>,
    pub spool: Option<Spooling>,
}

impl Connector for Sink {
    fn medium(&self) -> Medium {
        Medium::Network
    }

    /// A chunk names its columns, so an executable with others can go on with the backlog.
    fn item(&self, plan: &Plan, name: &str) -> Option<String> {
        let place = [self.address, self.database, self.table].map(|text| plan.spell(text));
        Some(format!("table {name:?} {place:?} {:?}", self.spool.map(|spool| plan.spell(spool.folder))))
    }
}

impl Sink {
    #[cold]
    fn dispatch(
        &self,
        run: &mut Run,
        index: usize,
        types: &[FieldType],
    ) -> Result<(String, Dispatch), Failure> {
        let (shared, plan, stats) = (run.shared, &run.shared.plan.sinks[index], &run.shared.sinks[index]);
        let settings = Settings::new(self, shared.plan).map_err(Failure::Usage)?;
        settings.check_files().map_err(|why| Failure::Io(format!("{}: {why}", settings.url)))?;
        sys::socket::use_built_in_resolvers();
        let describe = |link: &_, status: &mut _| report::describe(plan.name, stats, link, status);
        let link = LinkStats::of_sink(run, index, settings.url.clone(), Box::new(describe));
        let is_live = run.options.mode == Mode::Live;
        // What a live run has left is for the next live run alone.
        let place = self.spool.filter(|_| is_live).map(|spool| settings.spool(shared.plan, plan.name, spool));
        let columns: Vec<Column> =
            plan.columns.iter().zip(types).map(|(name, &ty)| Column::new(name, ty)).collect();
        let packer = Packer::new(&columns, place.as_ref().map(|place| place.max_bytes));
        let backlog = Backlog::shared(place, stats, link);
        let courier = Courier::new(settings, (columns, self.units), packer.run, backlog, link);
        let mut dispatch = Dispatch::new((shared, index, is_live), packer, (backlog, link), courier);
        let item = self.item(shared.plan, plan.name).unwrap_or_default();
        run.load((&writer_record(&item), plan.name), &mut |tape| dispatch.pass(tape));
        Ok((item, dispatch))
    }

    /// Writes to the table, unless a file is in its place.
    pub fn open<T: Encode>(
        &self,
        run: &mut Run,
        index: usize,
        queue: Queue<T>,
        input: Reader<T>,
    ) -> Result<sink::Sink<T>, Failure> {
        if !run.options.reaches_out(index) {
            return Ok(stand_in(run, index, queue, input));
        }
        let mut types = Vec::new();
        T::NULL.encode(&mut types);
        let ((item, dispatch), (writer, queue)) = (self.dispatch(run, index, &types)?, queue.allocate());
        run.add_writer(item, None, &run.shared.sinks[index], Box::new(TableWriter { queue, dispatch }));
        // As in a file, a gap marker stands for rows that the queue has lost.
        Ok(sink::Sink::new(run.shared, index, input, ToQueue::new(Some(writer), true)))
    }
}
