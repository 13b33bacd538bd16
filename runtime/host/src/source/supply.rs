//! Where the step of a source takes its tuples from.

use qsc_core::dsp::Simd;
use qsc_core::ring::Reader;
use qsc_core::{Batch, Grid, Kind, Row, Span, Ticks, Time, Tuple};

use crate::plan::SourcePlan;

/// What writes the ring from which a source takes its tuples.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Producer {
    /// The I/O thread that reads a file.
    Thread,
    /// The part of its own step that stamps what arrives on a link.
    Link,
    /// The steps that read a device, whose clock has paced them.
    Device,
}

#[allow(clippy::large_enum_variant, reason = "each source has one, for the whole run")]
pub enum Supply<T, F> {
    Ring(Reader<T>, Producer),
    /// Computed from the time in seconds since `zero`, and the tuple's number.
    Signal {
        signal: F,
        zero: Time,
        ticks: Ticks,
        count: u64,
    },
}

/// Keeps the compiler from piecing the products of `random()` together from narrower vectors, which takes longer.
#[inline(always)]
fn apart(number: u64, has_vectors: bool) -> u64 {
    if has_vectors { number } else { std::hint::black_box(number) }
}

impl<T: Row, F: FnMut(f64, u64) -> T> Supply<T, F> {
    /// `is_trial` takes the signal from far into a run, where trigonometry is slowest.
    pub fn signal(plan: &SourcePlan, signal: F, is_trial: bool) -> Self {
        let zero = plan.grid.origin() - Span(if is_trial { 1 << 55 } else { 0 });
        Self::Signal { signal, zero, ticks: plan.grid.ticks(0), count: 0 }
    }

    pub(super) fn taking_blocks(self) -> Self {
        match self {
            Self::Ring(ring, producer) => Self::Ring(ring.taking_blocks(), producer),
            signal @ Self::Signal { .. } => signal,
        }
    }

    #[inline]
    pub(super) fn is_device(&self) -> bool {
        matches!(self, Self::Ring(_, Producer::Device))
    }

    /// Whether it has given all that a reader had written before its panic.
    pub(super) fn is_drained(&self) -> bool {
        match self {
            Self::Ring(ring, Producer::Thread) => ring.is_empty(),
            Self::Ring(ring, _) => ring.end().is_some(),
            Self::Signal { .. } => false,
        }
    }

    #[inline]
    pub(super) fn is_due(&self, horizon: Time) -> bool {
        match self {
            Self::Ring(ring, _) => ring.has_more() && ring.progress() < horizon,
            Self::Signal { ticks, .. } => ticks.time() < horizon,
        }
    }

    /// Fills the leading `slots` with tuples from before `horizon`, and says how many.
    #[inline]
    pub(super) fn fill(&mut self, slots: &mut [Tuple<T>], horizon: Time, simd: Simd) -> usize {
        match self {
            Self::Ring(ring, _) => {
                let count = if let Some(block) = ring.block() {
                    let count = block.before(horizon).min(slots.len());
                    block.expand(&mut slots[..count])
                } else {
                    let count = ring.tuples().partition_point(|tuple| tuple.time < horizon).min(slots.len());
                    slots[..count].copy_from_slice(&ring.tuples()[..count]);
                    count
                };
                ring.consume(count);
                count
            }
            Self::Signal { signal, zero, ticks, count } => {
                let (filled, zero) = (ticks.before(horizon).min(slots.len()), *zero);
                ticks.stamp(&mut slots[..filled], simd);
                let numbered = slots[..filled].iter_mut().zip(*count..);
                simd.run_with_long_products(
                    #[inline(always)]
                    |has_vectors| {
                        for (slot, number) in numbered {
                            slot.row = signal((slot.time - zero).seconds(), apart(number, has_vectors));
                        }
                    },
                );
                *count += filled as u64;
                filled
            }
        }
    }

    /// The instants from its next tuple on, if that is data at an instant of `grid`. They are likely to be those `expected`.
    #[inline]
    pub(super) fn ticks(&self, expected: Option<Ticks>, grid: &Grid) -> Option<Ticks> {
        match self {
            Self::Signal { ticks, .. } => Some(*ticks),
            Self::Ring(ring, _) => ring.block().map(|block| block.ticks).or_else(|| {
                let time = ring.peek().filter(|next| next.kind == Kind::Data)?.time;
                let ticks = expected.unwrap_or_else(|| grid.ticks(grid.index_from(time)));
                (ticks.time() == time).then_some(ticks)
            }),
        }
    }

    /// Fills the leading `rows` with data at the instants that `ticks` has given, and says how many. That is at least one.
    #[inline]
    pub(super) fn fill_rows(&mut self, rows: &mut [T], from: Ticks, simd: Simd) -> usize {
        match self {
            Self::Ring(ring, _) => {
                let count = if let Some(block) = ring.block() {
                    let count = rows.len().min(block.rows.len());
                    rows[..count].copy_from_slice(&block.rows[..count]);
                    count
                } else {
                    let (tuples, mut instants) = (ring.tuples().iter(), from);
                    let even = tuples.take_while(|tuple| {
                        tuple.kind == Kind::Data && tuple.time == instants.take_in_range()
                    });
                    rows.iter_mut().zip(even).map(|(row, tuple)| *row = tuple.row).count()
                };
                ring.consume(count);
                count
            }
            Self::Signal { signal, zero, ticks, count } => {
                let (filled, zero) = (rows.len(), *zero);
                let numbered = rows.iter_mut().zip(*count..);
                simd.run_with_long_products(
                    #[inline(always)]
                    move |has_vectors| {
                        // A signal that reads no time then computes none, and may share vectors.
                        let mut instants = from;
                        for (row, number) in numbered {
                            *row = signal(
                                (instants.take_in_range() - zero).seconds(),
                                apart(number, has_vectors),
                            );
                        }
                    },
                );
                (*ticks, *count) = (ticks.skipped(filled as i64), *count + filled as u64);
                filled
            }
        }
    }
}
