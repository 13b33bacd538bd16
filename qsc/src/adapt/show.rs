//! What `adapt` prints.

use serde_json::{Value, json};

use super::{Adaptation, Change};
use crate::diagnostic::printable;
use crate::report::table::aligned;

impl Adaptation {
    /// What changed and why.
    pub fn text(&self) -> String {
        let row = |Change { entry, from }: &Change| {
            vec![entry.name(), from.clone(), entry.spelled(), entry.why.clone()]
        };
        let heading =
            ["figure", "was", if self.compilation.is_admitted() { "is" } else { "would be" }, "because"];
        let rows: Vec<_> =
            [heading.map(Into::into).into()].into_iter().chain(self.changes.iter().map(row)).collect();
        let changes =
            if self.changes.is_empty() { "no figure has to change\n".into() } else { aligned(&rows) };
        changes + &self.notes.iter().map(|note| format!("note: {}\n", printable(note))).collect::<String>()
    }

    /// The keys of `check --json`, and these.
    pub fn json(&self) -> Value {
        let change = |Change { entry, from }: &Change| json!({ "at": entry.at, "figure": entry.figure.name(), "from": from, "to": entry.spelled(), "why": entry.why });
        let mut json = self.compilation.json_value();
        json["changes"] = self.changes.iter().map(change).collect();
        json["notes"] = self.notes.clone().into();
        json
    }
}
