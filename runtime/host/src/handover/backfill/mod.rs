//! Gives the queries that a hand-over adds the retained past of their sources.
//!
//! While the run goes on, the replacement replays the histories in a process of its own, the
//! *backfiller*. It runs only what the new sinks need, writes their files, and follows the histories'
//! ends. Once it has caught up, the hand-over begins. The histories then end exactly where the sources
//! have paused, so the backfiller's new steps stand where they would if they had always been there. Their
//! states and files join the snapshot.
//!
//! | The run | The backfiller |
//! | --- | --- |
//! | [`Inventory`] with the last row of each file and the changes of parameters, and then the descriptors that it counts | [`Reply`], once it has caught up |
//! | [`Pause`] | [`Reply`], and then the descriptors that it lists |

mod channel;
mod request;
mod selection;
mod service;

use qsc_core::Time;

pub use request::Backfiller;

use super::offer::Replacement;
use crate::console::Failure;
use crate::options::Options;
use crate::run::Run;

/// Only a plan that has one of these has the code for it.
#[derive(Clone, Copy)]
pub struct Backfill {
    pub sinks: Sinks,
    pub prepare: fn(&Run) -> Start,
    /// Runs this process as a backfiller, and returns its exit code.
    pub serve: fn(Options, Sinks, Wire) -> Result<u8, Failure>,
}

/// The sinks whose sources all retain, each with the key of its step.
pub type Sinks = &'static [(usize, &'static str)];
/// The function of a generated crate that adds its steps and tasks to a run.
pub type Wire = fn(&mut Run) -> Result<(), Failure>;
/// Returns once the backfill has caught up. `None` if the replacement adds nothing that has a history.
pub type Start = Box<dyn FnOnce(&Replacement) -> Result<Option<Box<dyn Backfiller>>, String> + Send>;

impl Backfill {
    pub fn of(sinks: Sinks) -> Self {
        Self { sinks, prepare: request::prepare, serve: service::serve }
    }
}

/// What the run has.
#[derive(Default)]
struct Inventory {
    /// The keys of its steps, and the items of its files.
    steps: Vec<String>,
    files: Vec<String>,
    /// The key of each source that retains, and its folder.
    histories: Vec<(String, String)>,
    /// How many regular files it has open, which no backfill may overwrite.
    open: usize,
}

qsc_core::state!(Inventory: steps, files, histories, open);

/// Where the run has stopped.
#[derive(Default)]
struct Pause {
    /// The keys of the steps that have not worked off their input.
    behind: Vec<String>,
    /// The last row of each sink that has had one, by its name.
    latest: Vec<(String, Time)>,
    /// The last tuple of each source, by its key.
    given: Vec<(String, Time)>,
}

qsc_core::state!(Pause: behind, latest, given);

#[derive(Default)]
struct Reply {
    failure: Option<String>,
    /// The sinks that it backfills.
    sinks: Vec<String>,
    /// The items of the descriptors that follow.
    items: Vec<String>,
}

qsc_core::state!(Reply: failure, sinks, items);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::saved;
    use qsc_core::State;

    /// The run and its backfiller may be of different versions.
    #[test]
    fn format_1_keeps_its_bytes() {
        let (word, names) = (u64::to_le_bytes, |name: &str| vec![name.to_owned()]);
        let text = |letter: u8| [&word(1)[..], &[letter]].concat();
        let [a, b, c] = b"abc".map(|letter| [&word(1)[..], &text(letter)].concat());
        let is = |message: &mut dyn State, wanted: &[&[u8]]| assert_eq!(saved(message), wanted.concat());
        let histories = vec![("c".into(), "d".into())];
        let mut inventory = Inventory { steps: names("a"), files: names("b"), histories, open: 5 };
        is(&mut inventory, &[&a, &b, &c, &text(b'd'), &word(5)]);
        let [latest, given] = [("b", 6), ("c", 7)].map(|(name, time)| vec![(name.into(), Time(time))]);
        is(&mut Pause { behind: names("a"), latest, given }, &[&a, &b, &word(6), &c, &word(7)]);
        let mut reply = Reply { failure: Some("a".into()), sinks: names("b"), items: names("c") };
        is(&mut reply, &[&[1], &text(b'a'), &b, &c]);
        is(
            &mut crate::run::BackfillSummary { process: 9, sinks: names("a"), breaches: vec![] },
            &[&[9, 0, 0, 0], &a, &word(0)],
        );
    }
}
