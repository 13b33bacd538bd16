//! What a library has lost, left out or delivered late.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use qsc_core::{Omission, omissions};

/// Declares the counts once, for their statics, for Rust programs and for the C header.
macro_rules! counts {
    ($(#[doc = $about:literal] $name:ident,)*) => {
        /// Since the start. Each count stops at its greatest value.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[repr(C)]
        pub struct Counts {
            $(#[doc = $about] pub $name: u32,)*
        }

        impl Counts {
            /// The name of each field, and what it counts.
            pub const FIELDS: &[[&str; 2]] = &[$([stringify!($name), $about]),*];

            /// In the order of `FIELDS`.
            pub fn values(&self) -> [u32; Self::FIELDS.len()] {
                [$(self.$name),*]
            }
        }

        pub(crate) struct Counters {
            $(pub $name: Counter,)*
        }

        pub(crate) static COUNTERS: Counters = Counters { $($name: Counter(AtomicU32::new(0)),)* };

        impl Counters {
            fn read(&self) -> Counts {
                Counts { $($name: self.$name.0.load(Relaxed),)* }
            }
        }
    };
}

counts! {
    /// Tuples that found a source's port full. Its task ran late, or `rate`, `burst` or `link_delay` is too low.
    lost_inputs,
    /// Tuples that were dropped for their time: out of order, later than `link_delay`, or far ahead of the task's.
    mistimed_inputs,
    /// Turns at which a source without `time` was behind its rate by more than `link_delay`.
    overdue_inputs,
    /// Rows that found a sink's port full. Take them sooner, or raise the sink's `queue`.
    lost_results,
    /// Turns that delivered a row after its sink's delay bound.
    late_results,
    /// Turns in which a step found its ring full, and held up its input.
    full_rings,
    /// Tuples that exceeded a bound on an operator's state, such as `max_groups`.
    exceeded_bounds,
    /// Violations of the plan's requirements.
    violations,
    /// Events that gave no row in an inner join.
    unpaired_events,
    /// Windows that gave no row, since their input had a gap.
    incomplete_windows,
    /// Values that became NULL, since their type cannot hold them.
    unfit_values,
    /// Pulses that came too early or too late to say how far a shaft has turned.
    irregular_pulses,
    /// Windows of turns that gave no row, since they were longer than `max` or shorter than `min`.
    unfit_windows,
}

impl Counts {
    /// So many of the first `FIELDS` are breaches. The other counts follow from the data and the queries.
    pub const BREACHES: usize = 7;

    /// Whether a tuple was lost or a bound was broken.
    pub fn has_breach(&self) -> bool {
        self.values()[..Self::BREACHES].iter().any(|&count| count > 0)
    }
}

pub(crate) struct Counter(AtomicU32);

impl Counter {
    #[cold]
    pub fn add(&self, count: impl TryInto<u32>) {
        let count = count.try_into().unwrap_or(u32::MAX);
        _ = self.0.fetch_update(Relaxed, Relaxed, |total| Some(total.saturating_add(count)));
    }
}

/// The counts of all sources, streams and sinks together.
pub fn counts() -> Counts {
    omissions::drain(|kind, count, _| {
        let counter = match kind {
            Omission::UnpairedEvent => &COUNTERS.unpaired_events,
            Omission::IncompleteWindow => &COUNTERS.incomplete_windows,
            Omission::Overflow | Omission::InfiniteValue | Omission::OutOfRange => &COUNTERS.unfit_values,
            Omission::IrregularPulse => &COUNTERS.irregular_pulses,
            Omission::UnfitWindow => &COUNTERS.unfit_windows,
        };
        counter.add(count);
    });
    COUNTERS.read()
}
