//! The ring's protocol under `loom`, which tries every interleaving and every allowed reordering.
#![allow(dead_code, clippy::duplicate_mod, reason = "each module compiles the crate's files anew")]

use loom::sync::atomic::{AtomicU32, Ordering};
use qsc_core::{Grid, Ticks, Time};

#[path = "../../src/atomic/split.rs"]
mod split;

#[path = "."]
mod with_64_bit_atomics {
    const PREEMPTIONS: usize = 3;
    mod atomic {
        pub use loom::sync::atomic::{AtomicI64 as SharedI64, *};
    }
    #[path = "../../src/ring/cursor.rs"]
    mod cursor;
    mod model;
    #[path = "../../src/ring/run.rs"]
    mod run;
    mod runs;
}

#[path = "."]
mod without_them {
    const PREEMPTIONS: usize = 1;
    mod atomic {
        pub use loom::sync::atomic::*;

        pub use crate::split::SplitI64 as SharedI64;
    }
    #[path = "../../src/ring/cursor.rs"]
    mod cursor;
    mod model;
}

#[test]
fn a_split_number_is_never_torn_and_never_goes_back() {
    const BOTH_HALVES: i64 = 1 << 32 | 1;
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(|| {
        let number = loom::sync::Arc::new(split::SplitI64::default());
        let shared = number.clone();
        loom::thread::spawn(move || (1..=3).for_each(|n| shared.store(n * BOTH_HALVES, Ordering::Release)));
        let loaded = [(); 2].map(|()| number.load(Ordering::Acquire));
        assert!(loaded.is_sorted() && loaded.iter().all(|value| value % BOTH_HALVES == 0), "{loaded:x?}");
    });
}
