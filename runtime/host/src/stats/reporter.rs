//! What only some plans have, and so has its share of the report behind a trait.

use qsc_formats::json::Json;

pub trait Reporter: Sync {
    /// Its keys of the report.
    fn write(&self, json: &mut Json);
    /// Its lines of the summary.
    fn summary(&self) -> String;
    /// What makes the exit code 3.
    fn losses(&self) -> Vec<String>;
}
