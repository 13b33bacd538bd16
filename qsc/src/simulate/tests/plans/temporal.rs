//! Temporal functions, requirements and machines in random plans.

use super::{Class, Draft, Stream, nanos};

impl Draft<'_> {
    /// In whole microseconds, so that some are whole periods.
    fn interval(&mut self, hertz: f64) -> String {
        format!("'{} us'", (self.pick(&[0.3, 1.0, 2.5, 8.0, 30.0]) / hertz * 1e6).ceil())
    }

    /// A condition with temporal functions nested `depth` deep.
    fn formula(&mut self, hertz: f64, depth: u32) -> String {
        if depth == 0 {
            return self.pick(&["x > 0", "x > 0", "x < 1", "rising(x > 2)"]).into();
        }
        let call = self.pick(&["once(", "since(x < 5, ", "eventually(", "throughout(", "until(x < 5, "]);
        format!("{call}{}, {})", self.formula(hertz, depth - 1), self.interval(hertz))
    }

    /// An operator that reads such a condition, and a `select` that leaves only its `x`.
    pub(super) fn temporal(&mut self, from: usize) {
        let (input, kind, depth) = (self.read(from), self.rng.u32(..6), self.pick(&[1, 1, 2]));
        let name = self.open(if kind < 2 { "require" } else { "stream" });
        let Stream { mut class, mut has_events, mut hertz, .. } = input;
        let (formula, mut x) = (self.formula(hertz, depth), "x");
        self.line(format!("from = '{}'", input.name));
        match kind {
            0 => self.line(format!("always = \"{formula}\"")),
            1 => {
                let (within, hold) = (self.interval(hertz), nanos(self.pick(&[0.0, 1.5]) / hertz));
                self.line(format!("whenever = 'x > 3'\nthen = 'x < 1'\nwithin = {within}\nhold = {hold}"));
            }
            2 => self.line(format!("select.x = \"if({formula}, x, -x)\"\nkeep = true")),
            3 => {
                self.line(format!("alarm.set = \"NOT {formula}\""));
                (class, has_events, x) = (Class::Step, false, "active::f64");
            }
            _ => {
                let (when, after) = (if kind == 4 { &formula } else { "x > 0" }, self.interval(hertz));
                self.line(format!(
                    "machine.initial = 'a'\nmachine.transitions = [\
                     {{ from = 'a', to = 'b', when = \"{when}\" }}, {{ from = 'b', to = 'a', after = {after} }}]"
                ));
            }
        }
        if kind < 2 {
            class = Class::Event;
        } else {
            hertz *= if kind == 3 { self.volume(&[0.1, 0.37]).unwrap_or(1.0) } else { 1.0 };
            self.cost(input.hertz, 1);
        }
        // Its other columns stay with a `select`, since they decide what can read it.
        let keep = if kind == 2 { "\nkeep = true" } else { "" };
        self.line(format!("\n[stream.{name}_named]\nfrom = '{name}'\nselect.x = '{x}'{keep}"));
        self.add(format!("{name}_named"), class, has_events, hertz);
    }
}
