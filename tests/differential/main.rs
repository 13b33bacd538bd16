//! Random plans and data against a naive reference, which is written from the documents and shares no code
//! with the compiler or the runtime.
//!
//! `QSTREAM_SEEDS=10..20` runs those plans instead of the usual ones. A failure names its seed.

mod compare;
mod expression;
mod expressions;
#[allow(dead_code)]
#[path = "../suite/harness.rs"]
mod harness;
mod loops;
mod operators;
mod plan;
mod random;
mod reference;
mod rehearsal;
mod rules;
#[allow(dead_code)]
#[path = "../suite/running.rs"]
mod running;
mod table;
mod temporal;
mod tones;

use std::ops::Range;

fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("QSTREAM_SEEDS") else { return usual };
    let bounds = text.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    bounds.filter(|seeds| !seeds.is_empty()).expect("QSTREAM_SEEDS is FROM..TO, with FROM below TO")
}
