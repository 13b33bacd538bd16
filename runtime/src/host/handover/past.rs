//! What the executables before this one leave of a run, for its report.

use crate::Span;
use crate::host::io::json::Json;
use crate::host::report::breaches::Breach;

#[derive(Clone, Default)]
pub struct Past {
    pub breaches: Vec<Breach>,
    pub hand_overs: Vec<HandOver>,
}

#[derive(Clone, Default)]
pub struct HandOver {
    /// How long into the run the tasks stopped, and for how long.
    pub at: i64,
    pub pause: i64,
    pub snapshot_bytes: u64,
    /// The operators that began afresh.
    pub fresh: Vec<String>,
}

impl HandOver {
    pub fn write(&self, json: &mut Json) {
        json.object(|json| {
            json.key("at_s").seconds(Span(self.at));
            json.key("pause_s").seconds(Span(self.pause));
            json.key("snapshot_bytes").count(self.snapshot_bytes);
            json.key("fresh").line(&self.fresh, |json, name| json.text(name));
        });
    }
}
