//! Finds the connector of a source or sink, and refuses the keys that it does not have.

use crate::connectors::{KINDS, Kind, refuse_secrets};
use crate::diagnostic::{At, Result, error, list};
use crate::plan::table::Table;

pub type KeyLists = &'static [&'static [&'static str]];

/// Sources, their columns, or sinks.
pub struct Role<S: 'static> {
    /// Those that all kinds have.
    pub keys: KeyLists,
    pub syntax: fn(&'static Kind) -> Option<&'static S>,
    pub keys_of: fn(&S) -> KeyLists,
}

impl<S> Role<S> {
    fn kinds(&self) -> impl Iterator<Item = (&'static str, &'static S)> {
        KINDS.iter().filter_map(|kind| Some((kind.name, (self.syntax)(kind)?)))
    }
}

/// While the `kind` is not known, any kind's keys pass.
pub fn check_keys<S>(table: &Table, role: &Role<S>, kind: Option<&str>) -> Result<()> {
    let kinds = role.kinds().filter(|&(name, _)| kind.is_none_or(|kind| kind == name));
    let known = role.keys.iter().chain(kinds.flat_map(|(_, syntax)| (role.keys_of)(syntax)));
    let known: Vec<&str> = known.copied().flatten().copied().collect();
    if let Some((kind, value)) = kind.zip(table.values().iter().find(|value| !known.contains(&value.key))) {
        let others = role.kinds().filter(|(_, syntax)| (role.keys_of)(syntax).concat().contains(&value.key));
        if let others @ [_, ..] = &others.map(|(name, _)| name).collect::<Vec<_>>()[..] {
            return Err(error!(&value.key_at, "`{}` does not apply to the kind `{kind}`", value.key)
                .note(format!("it applies to {}", list(others)))
                .fix("remove it"));
        }
    }
    table.only(&known)
}

/// The name and the syntax of the table's `kind`.
pub fn choose<S>(table: &Table, role: &Role<S>) -> Result<(At<&'static str>, &'static S)> {
    refuse_secrets(table)?;
    if table.get("kind").is_none() {
        check_keys(table, role, None)?;
    }
    let kinds: Vec<_> = role.kinds().map(|kind| (kind.0, kind)).collect();
    let value = table.require("kind", "\"csv\"")?;
    let (name, syntax) = value.choice(&kinds)?;
    check_keys(table, role, Some(name))?;
    Ok((At { value: name, at: value.at.clone() }, syntax))
}
