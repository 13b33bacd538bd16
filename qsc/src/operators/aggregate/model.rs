//! Windows in the simulator.

use crate::operators::prelude::*;

/// An aggregate or a spectrum: a row leaves once the input's progress has reached the end of its window.
/// With `bins`, a window gives so many events instead. With `inner`, it reads the rows of windows that end so far apart.
pub fn window_model(
    [window, every]: [Span; 2],
    bins: Option<u64>,
    has_gaps: bool,
    inner: Option<Span>,
) -> Model {
    // `None` before the first tuple, and during a long gap.
    let mut next_end: Option<Time> = None;
    let (mut defined_since, mut gap_since, mut had_row) = (Time::NEVER, Some(Time::MIN), false);
    Box::new(move |_, inputs, output| {
        let (input, shift) = (&mut inputs[0], Span(inner.is_some().into()));
        output.start = input.start;
        if !has_gaps && input.start != Time::NEVER {
            next_end.get_or_insert(input.start.next_multiple(every));
        }
        loop {
            while let Some(end) = next_end.filter(|&end| end <= input.progress() - shift) {
                let is_unbroken = !has_gaps || gap_since.is_none();
                let has_row = is_unbroken && (!has_gaps || defined_since <= end - window);
                let tuple = Tuple { is_gap: !has_row, ..Tuple::row(end) };
                let rows = bins.map_or(u64::from(has_row || had_row), |bins| if has_row { bins } else { 0 });
                if !(if rows > 0 { (0..rows).all(|_| output.push(tuple)) } else { output.spend() }) {
                    return output.advance(end);
                }
                (had_row, next_end) = (has_row, is_unbroken.then_some(end + every));
            }
            let Some(tuple) = input.pop() else { break };
            if tuple.is_gap {
                gap_since.get_or_insert(tuple.time);
                continue;
            }
            next_end.get_or_insert_with(|| (tuple.time - shift).next_multiple(every));
            if gap_since.take().is_some_and(|since| since < tuple.time) {
                defined_since = tuple.time - inner.unwrap_or_default();
            }
        }
        if input.progress() > Time::MIN {
            output.advance(input.progress().next() - shift);
        }
    })
}
