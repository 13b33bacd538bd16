//! The state that a stream begins with: that of its file, of a recording, or of the executable before.

use std::path::Path;

use super::file::{self, StateFile};
use super::stored::{Fitted, NO_ROWS, Stored};
use crate::console::Failure;
use crate::plan::PersistPlan;
use crate::run::Run;
use crate::sidecar::Found;

#[derive(Default)]
pub struct Beginning {
    pub rows: Option<Vec<u8>>,
    /// The file that it came from.
    pub origin: Option<String>,
    /// Whether the user's consent has let it differ from what was stored.
    pub is_adopted: bool,
    pub notes: Vec<String>,
}

impl Beginning {
    pub fn of(plan: &PersistPlan, Fitted { rows, new, .. }: Fitted, origin: Option<&Path>) -> Self {
        let (name, origin) = (plan.name, origin.map(|origin| origin.display().to_string()));
        let mut notes =
            Vec::from_iter(origin.iter().map(|origin| format!("note: `{name}` goes on from {origin}")));
        notes.extend(
            (!new.is_empty()).then(|| format!("note: in `{name}`, `{}` begins anew", new.join("`, `"))),
        );
        Self { rows, origin, is_adopted: false, notes }
    }

    /// The state of a recording's run. An edited plan takes what still has its meaning.
    pub fn recorded(plan: &PersistPlan, found: &[Found]) -> Result<Self, Failure> {
        let (name, mut all) = (plan.name, Vec::new());
        for Found { path, .. } in found {
            let unreadable = |why| {
                Failure::Io(format!("cannot read {}: {why}; --state ignore does without it", path.display()))
            };
            all.push(file::read(path).map_err(unreadable)?.unwrap_or_default());
        }
        if let Some(other) = all.iter().position(|other| *other != all[0]) {
            let [first, other] = [0, other].map(|place| found[place].path.display());
            return Err(Failure::Usage(format!(
                "{first} and {other} are of different runs; delete one, or pass --state ignore"
            )));
        }
        if found.iter().any(|found| !found.is_whole) {
            let note =
                format!("note: `{name}` begins anew, since the history no longer has the start of its run");
            return Ok(Self { notes: vec![note], ..Self::default() });
        }
        // A run that began with nothing has stored no rows.
        let stored = Some(&all[0]).filter(|stored| stored.rows != NO_ROWS);
        Ok(stored.map_or_else(Self::default, |stored| {
            Self::of(plan, stored.fit(None, plan, false), Some(&found[0].path))
        }))
    }
}

/// Refuses a state of another meaning, unless the user has consented.
pub fn fit(
    run: &Run,
    plan: &PersistPlan,
    file: &StateFile,
    stored: &Stored,
    origin: Option<&Path>,
) -> Result<Beginning, Failure> {
    let adopts = file.consent().exists();
    // The executable before is of this very run, whatever its plan is called.
    let fitted = stored.fit(origin.map(|_| run.shared.plan.name), plan, adopts);
    if !fitted.differences.is_empty() && !adopts {
        return Err(Failure::Io(format!(
            "`{}` cannot go on from the state in {}: {}. To go on with the values whose names and types are the \
             same, run `touch {}`; to begin anew, move that state away while the plan is stopped",
            plan.name,
            file.path.display(),
            fitted.differences.join("; "),
            file.consent().display()
        )));
    }
    Ok(Beginning { is_adopted: !fitted.differences.is_empty(), ..Beginning::of(plan, fitted, origin) })
}

pub fn from_file(run: &Run, plan: &PersistPlan, file: &StateFile) -> Result<Beginning, Failure> {
    let (name, path) = (plan.name, file.path.display());
    let unreadable = |why| {
        let spare = match file::read(&file.spare()) {
            Ok(Some(_)) => {
                format!("to go on from the copy before it, move {} in its place; ", file.spare().display())
            }
            _ => String::new(),
        };
        Failure::Io(format!("`{name}` cannot go on from {path}: {why}; {spare}to begin anew, move it away"))
    };
    match file::read(&file.path).map_err(unreadable)? {
        Some(stored) => fit(run, plan, file, &stored, Some(&file.path)),
        None => {
            let note = format!("note: `{name}` begins anew, since there is no {path}");
            Ok(Beginning { notes: vec![note], ..Beginning::default() })
        }
    }
}
