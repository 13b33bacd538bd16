//! The thread that keeps the connection, and commits the backlog in batches.
//!
//! Each transaction takes an advisory lock on its run before anything else, and `COMMIT` is sent only after the server has
//! granted that. So once a later transaction has the lock, an earlier one is either visible or will never commit, however
//! long its last message is under way.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use qsc_formats::Epoch;

use super::backlog::{Backlog, Batch};
use super::chunk::Column;
use super::connection::{Connection, Error};
use super::dial::dial;
use super::login::log_in;
use super::settings::Settings;
use super::table::Table;
use crate::console::log;
use crate::link::LinkStats;
use crate::sys::locked;

/// How long rows gather for a batch, while the server keeps up.
const GATHERING: Duration = Duration::from_millis(200);
/// How often it makes sure of an idle connection, and looks for spools that other runs have left.
const IDLE: Duration = Duration::from_secs(2);
/// The least and the most time between attempts to connect, and to wait for an answer. Both double with each failure.
const RETRY: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(1)];
const PATIENCE: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(640)];
const MOST_ROWS: i64 = 1 << 15;
const EARLIER: &str = "the spool begins with rows that have the columns of an earlier plan";

/// Notices of a trigger would fill the socket, which nobody reads during a `COPY`. A commit that the server confirms before
/// it is on disk could be lost after its rows have left the spool.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL client_min_messages = error; \
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';";

/// Whether the server objects to the values of a row, so that trying it again is of no use. A partition can still be made.
fn is_about_a_row(error: &Error) -> bool {
    ["22", "23", "54000", "P0001"].iter().any(|class| error.code.starts_with(class))
        && error.routine != "ExecFindPartition"
}

pub struct Courier {
    settings: Settings,
    columns: Vec<Column>,
    units: &'static [&'static str],
    /// That of this executable, and the first of its rows that no `COMMIT` has been sent for.
    run: i64,
    untried: i64,
    /// It halves with each batch that fails, which finds a row that the server refuses.
    most_rows: i64,
    retry: Duration,
    patience: Duration,
    /// What stderr has been told: of the table, and of the present outage.
    remarks: Vec<String>,
    complaints: Vec<String>,
    backlog: &'static Mutex<Backlog>,
    link: &'static LinkStats,
}

impl Courier {
    pub fn new(
        settings: Settings,
        (columns, units): (Vec<Column>, &'static [&'static str]),
        run: i64,
        backlog: &'static Mutex<Backlog>,
        link: &'static LinkStats,
    ) -> Self {
        let (untried, remarks, complaints) = Default::default();
        let (most_rows, retry, patience) = (MOST_ROWS, RETRY[0], PATIENCE[0]);
        Self {
            settings,
            columns,
            units,
            run,
            untried,
            most_rows,
            retry,
            patience,
            remarks,
            complaints,
            backlog,
            link,
        }
    }

    /// It ends once the backlog is frozen.
    pub fn work(mut self) {
        while let Err(error) = self.serve()
            && self.note_failure(&error)
        {
            thread::sleep(self.retry);
            self.retry = (2 * self.retry).min(RETRY[1]);
            if error.is_timeout {
                self.patience = (2 * self.patience).min(PATIENCE[1]);
            }
        }
    }

    /// Returns whether it is to go on.
    fn note_failure(&mut self, Error { text, .. }: &Error) -> bool {
        let (link, backlog) = (self.link, locked(self.backlog));
        if backlog.is_frozen {
            return false;
        }
        link.outages.add(link.is_connected.swap(false, Relaxed).into(), 0);
        link.last_error.set(text.clone());
        drop(backlog);
        if !self.complaints.contains(text) && self.complaints.len() < 10 {
            log(&format!("warning: {}: rows wait, and the sink tries again, since {text}", link.name));
            self.complaints.push(text.clone());
        }
        true
    }

    fn note_success(&mut self) {
        (self.retry, self.patience) = (RETRY[0], PATIENCE[0]);
        [&self.link.is_connected, &self.link.has_connected]
            .into_iter()
            .for_each(|flag| flag.store(true, Relaxed));
        if !std::mem::take(&mut self.complaints).is_empty() {
            log(&format!("note: {}: the server takes rows now", self.link.name));
        }
    }

    /// Connects, and delivers for as long as that lasts.
    fn serve(&mut self) -> Result<(), Error> {
        let login = self.settings.login()?;
        let mut connection = log_in(dial(&self.settings)?, &self.settings.database, login)?;
        connection.link.set_timeout(self.patience)?;
        for remark in Table(&self.settings.table).prepare(&mut connection, &self.columns, self.units)? {
            if !self.remarks.contains(&remark) {
                log(&format!("warning: {}: {remark}", self.link.name));
                self.remarks.push(remark);
            }
        }
        let (mut checked, mut idle_since) = (self.columns.clone(), None::<Instant>);
        while !locked(self.backlog).is_frozen {
            let batch = locked(self.backlog).batch(self.most_rows);
            if let Some(batch) = &batch {
                if batch.columns() != checked {
                    checked = batch.columns();
                    let prepared = Table(&self.settings.table).prepare(&mut connection, &checked, &[]);
                    prepared
                        .map_err(|error| Error { text: format!("{EARLIER}: {}", error.text), ..error })?;
                }
                if !self.deliver(&mut connection, batch)? {
                    continue;
                }
            }
            if idle_since.is_none_or(|since| since.elapsed() >= IDLE) {
                connection.query("")?;
                locked(self.backlog).adopt();
                idle_since = Some(Instant::now());
            }
            self.note_success();
            thread::park_timeout(GATHERING);
        }
        connection.close();
        Ok(())
    }

    /// Settles `batch`, or makes the next one smaller. Returns whether the backlog has been worked off.
    fn deliver(&mut self, connection: &mut Connection, batch: &Batch) -> Result<bool, Error> {
        let present = self.begin(connection, batch)?;
        let Err(error) = self.commit(connection, batch, &present) else {
            locked(self.backlog).settle(batch, None);
            self.most_rows = (2 * self.most_rows).min(MOST_ROWS);
            self.note_success();
            return Ok(!batch.is_cut);
        };
        self.most_rows = (batch.len() / 2).max(1);
        if !is_about_a_row(&error) {
            return Err(Table(&self.settings.table).explain(error));
        }
        connection.query("ROLLBACK")?;
        if batch.len() == 1 {
            locked(self.backlog).settle(batch, Some(&error.text));
            self.note_success();
        }
        Ok(false)
    }

    /// Begins the transaction of `batch`, and returns the numbers of those of its rows that the table has.
    fn begin(&self, connection: &mut Connection, batch: &Batch) -> Result<HashSet<i64>, Error> {
        let (run, lock) = (batch.run, format!("SELECT pg_advisory_xact_lock({});", batch.run));
        if run == self.run && batch.rows.start >= self.untried {
            return connection.query(&format!("{BEGIN} {lock}")).map(|_| HashSet::new());
        }
        // A server may take hours to notice that an earlier connection of this sink has gone.
        let eviction = format!(
            "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid) \
             WHERE locktype = 'advisory' AND classid = {} AND objid = {} AND objsubid = 1 \
             AND usename = session_user AND application_name = 'qstream' AND pid <> pg_backend_pid();",
            (run >> 32) as u32,
            run as u32
        );
        let times = || batch.lines().map(|line| line.time);
        let [earliest, latest] =
            [times().min(), times().max()].map(|time| Epoch::Calendar.spell(time.unwrap_or(0)));
        let rows = connection.query(&format!(
            "{BEGIN} {eviction} {lock} SELECT qstream_row FROM {} WHERE \"time\" BETWEEN '{earliest}' AND '{latest}' \
             AND qstream_run = {run} AND qstream_row >= {} AND qstream_row < {}",
            self.settings.table, batch.rows.start, batch.rows.end
        ))?;
        Ok(rows.iter().filter_map(|row| row.first()?.parse().ok()).collect())
    }

    fn commit(
        &mut self,
        connection: &mut Connection,
        batch: &Batch,
        present: &HashSet<i64>,
    ) -> Result<(), Error> {
        let mut lines = batch.lines().filter(|line| !present.contains(&line.number));
        let statement = Table(&self.settings.table).copy(&batch.columns());
        connection.copy(&statement, |text| lines.next().map(|line| line.write(text)).is_some())?;
        if batch.run == self.run {
            self.untried = self.untried.max(batch.rows.end);
        }
        connection.query("COMMIT").map(drop)
    }
}
