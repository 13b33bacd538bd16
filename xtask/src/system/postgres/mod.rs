//! The sink `postgres` on a real server, with `psql` as the oracle; and gauges, which would otherwise need a build of their own.

mod gauges;
mod outages;
mod proxy;
mod run;
mod server;
mod tables;

use std::thread;

use super::{System, all_hold};
use crate::checkout::Result;
use run::Rig;
use server::Postgres;

type Check = fn(&Rig) -> Result<()>;

/// They mostly wait, so they run at once.
const CHECKS: &[(&str, Check)] = &[
    ("broken connections", outages::connections_break),
    ("a server that hangs", outages::the_server_hangs),
    ("rows that are left", outages::later_runs_send_what_is_left),
    ("a full spool", outages::the_spool_has_its_bound),
    ("names and values", tables::names_and_values_stay_as_they_are),
    ("a table that differs", tables::a_table_that_differs_is_explained),
    ("refused rows", tables::refused_rows_are_counted),
    ("missing rights", tables::missing_rights_are_named),
    ("gauges", gauges::have_the_latest_values),
    ("TLS", tables::the_password_needs_a_checked_server),
];

pub(super) fn has_each_row_once(system: &System) -> Result<()> {
    let executable = system.build_committed("xtask/system/postgres.toml")?;
    let rig = &Rig { system, server: Postgres::install(system)?, executable };
    rig.server.start().and_then(|_server| rig.server.furnish())?;
    let _server = outages::the_server_comes_and_goes(rig)?;
    let outcomes = thread::scope(|scope| {
        let threads =
            CHECKS.iter().map(|(_, check)| scope.spawn(|| check(rig).map_err(|error| error.to_string())));
        Vec::from_iter(
            Vec::from_iter(threads)
                .into_iter()
                .map(|thread| thread.join().unwrap_or(Err("it has panicked".into()))),
        )
    });
    all_hold(CHECKS.iter().zip(outcomes).map(|((name, _), outcome)| (*name, outcome.map_err(Into::into))))
}
