//! The declared bounds on state that a run has exceeded: what each breach is called, and what it cost.

use qsc_core::ops::Bound;

use crate::console::Count;
use crate::stats::Breach;

pub fn kind(bound: Bound) -> &'static str {
    match bound {
        Bound::History => "history_exceeded",
        Bound::Groups => "groups_exceeded",
        Bound::PerKey => "per_key_exceeded",
        Bound::Window => "window_exceeded",
        Bound::Punctuation => "punctuation_broken",
        Bound::Lag => "lag_exceeded",
        Bound::Idle => "idle_exceeded",
        Bound::Reuse => "key_reused",
        Bound::Values => "values_exceeded",
        Bound::Reversals => "reversals_exceeded",
    }
}

fn of(breach: &Breach) -> Option<Bound> {
    Bound::ALL.into_iter().find(|&bound| kind(bound) == breach.kind)
}

pub fn loss(breach: &Breach) -> Option<String> {
    let Breach { count, at, .. } = breach;
    let [tuples, values] = ["tuple", "value"].map(|noun| Count(*count, noun));
    let lost = format!("{tuples} lost in `{at}`, the first {}", breach.beginning());
    Some(match of(breach)? {
        Bound::History => format!(
            "{values} of a delay or a temporal function in `{at}` were lost, since denser input than declared had pushed \
             them out of its history; to keep them, raise `burst` or `rate` of its source, or its `key_rate`"
        ),
        Bound::Values => format!(
            "{} of `{at}` lacked a median or a quantile, the first {}, since denser input than declared had pushed \
             values out of the window; to keep them, raise `burst` or `rate` of its source",
            Count(*count, "row"),
            breach.beginning()
        ),
        Bound::Reversals => format!(
            "{} of `{at}` found no room, the first {}, so the oldest open range was given as half a cycle each time; \
             to keep them open, raise its `max_open`",
            Count(*count, "reversal"),
            breach.beginning()
        ),
        Bound::Groups => {
            format!("{lost}, since their keys found no room; to keep them, raise its `max_groups`")
        }
        Bound::PerKey => {
            format!(
                "{lost}, since their keys already had as many as declared; to keep them, raise its `max_per_key`"
            )
        }
        Bound::Window => format!(
            "{lost}, since denser input than declared had filled its window; to keep them, raise `burst` or `rate` \
             of its source"
        ),
        Bound::Punctuation => format!(
            "{tuples} of `{at}` came after the punctuation of their key, the first {}, so its result lacked \
             them; correct the `punctuation`, or give it remember = 0 if keys are used again",
            breach.beginning()
        ),
        Bound::Reuse => format!(
            "{} of `{at}` came into use again before all inputs had closed them, the first {}, so their old and \
             new tuples were mixed; add a column that tells the uses apart to the `template` and the key",
            Count(*count, "key"),
            breach.beginning()
        ),
        Bound::Lag => format!(
            "{tuples} of `{at}` came after a partner had been dropped under a tightened `lag`, the first {}, \
             so rows are missing",
            breach.beginning()
        ),
        Bound::Idle => format!(
            "{tuples} of `{at}` came after their key had been dropped under a tightened `idle`, the first {}, \
             so it began anew",
            breach.beginning()
        ),
    })
}
