//! Where the delay of each sink goes, and where the memory goes.

use serde_json::{Value, json};

use super::figures::{Level, bound, count, name, time, width};
use crate::run_report::{Bounds, Run, SinkBounds};
use crate::schedule::Lag;
use crate::size::Memory;
use crate::units::Bytes;

/// Each sink's bar has a scale of its own. `asked` gives a sink's `max_delay`.
pub fn delays(bounds: &Bounds, run: Option<&Run>, asked: impl Fn(&str) -> Option<f64>) -> Value {
    let kinds = Lag::default().parts();
    let share_of =
        |planned: &SinkBounds, key: &str| planned.delay_parts.get(key).copied()?.filter(|&part| part > 0.0);
    let sink = |(sink, planned): (&str, &SinkBounds)| {
        let (asked, seen) = (asked(sink), run.and_then(|run| run.sinks.get(sink)));
        let worst = seen.and_then(|seen| seen.recent_worst());
        let scale = [asked, planned.delay_s, worst].into_iter().flatten().fold(0.0, f64::max);
        let parts = kinds.iter().enumerate().filter_map(|(colour, (key, words, _))| {
            let part = share_of(planned, key).filter(|_| planned.delay_s.is_some())?;
            let width = width(part / scale);
            Some(json!({ "words": words, "colour": colour, "text": time(part), "width": width }))
        });
        let measured = seen.zip(worst).map(|(seen, worst)| {
            json!({
                "text": time(worst),
                "mean": seen.delay_sum_s.map(|sum| time(sum / seen.batches())),
                "written": count(seen.written),
                "width": width(worst / scale),
                "level": Level::of_delay(planned.delay_s.map_or(0.0, |bound| worst / bound)),
            })
        });
        let is_unmet = asked.is_some_and(|asked| planned.delay_s.is_none_or(|bound| bound > asked));
        json!({
            "name": name(sink),
            "bound": bound(planned.delay_s),
            "level": if is_unmet { Level::Bad } else { Level::Plain },
            "asked": asked.map(|asked| json!({ "text": time(asked), "left": width(asked / scale) })),
            "parts": parts.collect::<Vec<_>>(),
            "measured": measured,
        })
    };
    bounds.sinks_in_order().map(sink).collect()
}

pub fn memory(bounds: &Bounds) -> Value {
    let parts = Memory::default().parts().into_iter().enumerate().filter_map(|(colour, (key, words, _))| {
        let bytes = bounds.memory.get(key).copied().filter(|&bytes| bytes > 0)?;
        let width = width(bytes as f64 / bounds.memory_bytes as f64);
        Some(json!({ "words": words, "colour": colour, "text": Bytes(bytes).to_string(), "width": width }))
    });
    json!({ "total": Bytes(bounds.memory_bytes).to_string(), "parts": parts.collect::<Vec<_>>() })
}
