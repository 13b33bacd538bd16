//! Random recordings.

use fastrand::Rng;

use crate::plan::{Source, Stream};
use crate::table::{MILLISECOND, Nanos, Row, Type, Value};

/// A small value, so that ties are common and sums exact.
pub fn value(rng: &mut Rng, kind: Type) -> Value {
    match kind {
        _ if rng.u8(..12) == 0 => Value::Null,
        Type::I16 | Type::I32 | Type::I64 => Value::Integer(rng.i64(-4..=9)),
        Type::F32 | Type::F64 => Value::Float(f64::from(rng.i32(-16..=36)) / 4.0),
        Type::Bool => Value::Bool(rng.bool()),
        Type::Text => Value::Text(["a", "ab", "B", "é", "abcdefgh"][rng.usize(..5)].into()),
    }
}

/// Often a value at the edge of its type.
pub fn extreme(rng: &mut Rng, kind: Type) -> Value {
    match kind {
        _ if !kind.is_number() || rng.u8(..4) > 0 => value(rng, kind),
        Type::F32 | Type::F64 => {
            let largest = if kind == Type::F32 { f32::MAX.into() } else { f64::MAX };
            let edges = [0.0, 0.1, 5.6, 32767.5, 2147483647.5, 2_f64.powi(63), 1e-40, largest, f64::INFINITY];
            kind.float(edges[rng.usize(..edges.len())] * if rng.bool() { 1.0 } else { -1.0 })
        }
        _ => {
            let limit = 1_i128 << [15, 31, 63][kind as usize];
            kind.integer([-limit, limit - 1, 1 - limit, -1, rng.i128(-limit..limit)][rng.usize(..5)])
        }
    }
}

/// A source's rows in their order of arrival. Unless `dense`, they keep to its rate and burst.
pub fn recording(rng: &mut Rng, stream: &Stream, source: &Source, origin: Nanos, dense: bool) -> Vec<Row> {
    let length = match rng.u8(..16) {
        0 => rng.i64(0..=2),
        1 => rng.i64(3..12),
        _ => rng.i64(400..900) * MILLISECOND / stream.period,
    };
    let times = match source.timestamped {
        true => timestamps(rng, length, stream.period, source, origin, dense),
        false => (0..length).map(|index| index * stream.period).collect(),
    };
    let row = |time| Row::tuple(time, stream.columns.iter().map(|column| value(rng, column.kind)).collect());
    times.into_iter().map(row).collect()
}

fn timestamps(
    rng: &mut Rng,
    length: i64,
    period: Nanos,
    source: &Source,
    origin: Nanos,
    dense: bool,
) -> Vec<Nanos> {
    let (jitters, has_holes, has_bursts) = (rng.bool(), rng.u8(..3) > 0, rng.bool());
    // The most that a source may run fast.
    let period = if rng.u8(..4) == 0 { period * 100 / 105 + 1 } else { period };
    let mut slot = origin + rng.i64(0..8) * rng.i64(0..8) * 5 * MILLISECOND;
    let mut times: Vec<Nanos> = Vec::new();
    while (times.len() as i64) < length {
        if has_holes && rng.u8(..15) == 0 {
            slot += rng.i64(1..20) * period / 2;
        }
        let together = if has_bursts && rng.u8(..10) == 0 { rng.usize(1..=source.burst) } else { 1 };
        slot += if dense { rng.i64(0..=2) * period / 2 } else { together as i64 * period };
        let jitter = if jitters { rng.i64(0..period * 2 / 5) } else { 0 };
        times.extend(vec![(slot + jitter).max(times.last().copied().unwrap_or(Nanos::MIN)); together]);
    }
    if rng.u8(..if source.disorder > 0 { 2 } else { 8 }) == 0 {
        for index in (3..times.len()).step_by(9) {
            times.swap(index, index - rng.usize(..4));
        }
    }
    times
}
