//! What the steps of a run have left out without a breach, each with the change that would keep it.

use qsc_core::Omission;
use qsc_formats::json::Json;

use crate::console::Count;
use crate::shared::Shared;
use crate::stats::{Breach, BreachList, Scale};

fn name(omission: Omission) -> &'static str {
    match omission {
        Omission::UnpairedEvent => "unpaired_events",
        Omission::IncompleteWindow => "incomplete_windows",
        Omission::Overflow => "overflows",
        Omission::InfiniteValue => "infinite_values",
        Omission::OutOfRange => "values_out_of_range",
        Omission::IrregularPulse => "irregular_pulses",
        Omission::UnfitWindow => "unfit_windows",
    }
}

/// `None` for a kind that only a later version knows.
pub fn message(counted: &Breach) -> Option<String> {
    let (noun, outcome, advice) = match Omission::ALL
        .into_iter()
        .find(|&omission| name(omission) == counted.kind)?
    {
        Omission::UnpairedEvent => (
            "unpaired event",
            "gave no row",
            "another input had no event within reach, or was undefined; to keep them, give the join \
             mode = \"outer\"",
        ),
        Omission::IncompleteWindow => (
            "window",
            "gave no row",
            "the input had a gap; to keep them, give a `where` before an `aggregate` class = \"event\", or \
             bridge holes with `max_gap` on the source; a `where` belongs behind a `spectrum`",
        ),
        Omission::Overflow => (
            "overflow",
            "gave NULL",
            "a value did not fit in 64 bits, or in the type that it was converted to; to keep them, compute \
             with CAST(… AS DOUBLE), or convert to a larger type",
        ),
        Omission::InfiniteValue => (
            "value",
            "came out infinite",
            "a float overflowed or the input was infinite; to keep them finite, compute with \
             CAST(… AS DOUBLE), or in a larger unit",
        ),
        Omission::OutOfRange => (
            "value",
            "came in infinite",
            "the column cannot hold that much; to keep them, give it type = \"f64\" or a smaller `scale`, or \
             list them in `missing` if they stand for no value",
        ),
        Omission::IrregularPulse => (
            "pulse",
            "came too early or too late, and gave no speed or window",
            "one was missed or added, or the machine started or stopped; if it ran evenly, move the threshold of \
             the pulse away from the noise",
        ),
        Omission::UnfitWindow => (
            "window",
            "gave no row",
            "the turns took longer than `max`, as at a standstill, or less than `min`; to keep them, raise \
             the one or lower the other",
        ),
    };
    let (count, at, first) = (Count(counted.count, noun), &counted.at, counted.beginning());
    Some(format!("{count} in `{at}` {outcome}, the first {first}, since {advice}"))
}

/// Those since the last hand-over.
pub fn current(shared: &Shared) -> Vec<Breach> {
    let mut list = BreachList::default();
    for (plan, step) in shared.steps() {
        for (omission, counter) in Omission::ALL.into_iter().zip(&step.omitted) {
            list.note(name(omission), plan.name, counter, Scale::Timestamps(plan.epoch));
        }
    }
    list.0
}

/// Those of the whole run.
pub fn all(shared: &Shared) -> Vec<Breach> {
    BreachList::since(&shared.earlier.omissions, current(shared))
}

pub fn write(json: &mut Json, counted: &Breach) {
    counted.write(json);
    json.key("message").text(&message(counted).unwrap_or_default());
}
