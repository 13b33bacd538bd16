//! The messages of a DBC file.

use super::Request;
use crate::cli::complain;
use crate::connectors::can::listing;
use crate::edge::{Failure, files};

pub fn probe(Request { target, .. }: &Request) -> Option<Result<String, Failure>> {
    let is_dbc =
        target.is_file() || target.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("dbc"));
    is_dbc.then(|| {
        let (file, database) = files::read_dbc(target)?;
        let faults = database.messages.iter().filter_map(|message| message.fault.as_ref());
        let warnings =
            database.unreadable.iter().chain(faults).take(10).map(|fault| fault.clone().into_warning());
        complain(&file, &warnings.collect::<Vec<_>>());
        Ok(listing::sources(&database, &file.path))
    })
}
