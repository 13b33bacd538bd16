//! What is left of the keys that a table has dropped early: eight bytes each, until their declared time.
//!
//! It never denies a key that it has been told of. It takes another key for one of those about once in
//! 5 · 10¹⁰ questions, and remembers up to 0.2 % too long.
//!
//! A key has two buckets, and its witness goes to the emptier. So they fill evenly, and at two thirds
//! of all places no pair is full in practice.

use super::Key;
use crate::{Span, State, Tape, Time, pass, random};

const BUCKET: usize = 16;
/// A witness is 0, or has 40 bits of its key's hash above these bits of its time in ticks.
const TICKS: u64 = (1 << 24) - 1;
/// In a snapshot's count of tuples or keys, this bit says that witnesses follow.
const FOLLOW: u64 = 1 << 62;

const UNWATCHED: &str = "it has dropped state early, which this build would not watch for; raise the `lag` or `idle` \
                         in the profile to the plan's figure, and remove that entry only when so long has passed";

pub struct Witnesses {
    places: &'static mut [u64],
    /// Those in use. After a hand-over they are as many as before, until no witness is left.
    buckets: usize,
    life: Span,
    /// A tick is two to the power of so many nanoseconds.
    shift: u32,
    /// From when it has none. `Time::MIN` once it knows that this has come.
    until: Time,
}

impl Witnesses {
    /// `places` are zeros, and a multiple of 16.
    pub fn new(places: &'static mut [u64], life: Span) -> Self {
        assert!(!places.is_empty() && places.len().is_multiple_of(BUCKET), "the storage does not fit");
        let (buckets, shift) = (places.len() / BUCKET, (life.0 / 1024).max(1).ilog2());
        Self { places, buckets, life, shift, until: Time::MIN }
    }

    /// The mark of a key, and where its buckets begin.
    #[inline]
    fn locate<const N: usize>(&self, key: &Key<N>) -> (u64, [usize; 2]) {
        let hash = key.0.iter().fold(0, |hash, &word| random::bits(hash, word));
        let (more, buckets) = (random::bits(hash, 0), self.buckets as u64);
        let bucket = |half: u64| ((half * buckets) >> 32) as usize * BUCKET;
        ((hash & !TICKS).max(TICKS + 1), [more >> 32, more & u64::from(u32::MAX)].map(bucket))
    }

    /// In ticks, unless it is too old or none.
    #[inline]
    fn age_of(&self, witness: u64, now: Time) -> Option<u64> {
        let ticks = ((now.0 >> self.shift) as u64).wrapping_sub(witness) & TICKS;
        (witness != 0 && ticks <= (self.life.0 >> self.shift) as u64 + 1).then_some(ticks)
    }

    /// Tells it that no earlier time will come. Returns whether it has any witness left.
    #[inline]
    pub(crate) fn advance(&mut self, now: Time) -> bool {
        if now >= self.until && self.until != Time::MIN {
            (self.until, self.buckets) = (Time::MIN, self.places.len() / BUCKET);
        }
        self.until != Time::MIN
    }

    /// At most how long ago the latest dropped tuple of `key` came, if that still counts.
    #[inline]
    pub(crate) fn age<const N: usize>(&mut self, key: &Key<N>, now: Time) -> Option<Span> {
        if !self.advance(now) {
            return None;
        }
        let (mark, buckets) = self.locate(key);
        let mut all = buckets.into_iter().flat_map(|start| &self.places[start..start + BUCKET]);
        let ticks =
            all.find_map(|&witness| (witness & !TICKS == mark).then(|| self.age_of(witness, now))?)?;
        Some(Span((ticks as i64 + 1).saturating_mul(1 << self.shift)).min(self.life))
    }

    /// A tuple from `time`, and none earlier than the last, is to be dropped. Returns false if there is no room.
    pub(crate) fn note<const N: usize>(&mut self, key: &Key<N>, time: Time, now: Time) -> bool {
        self.advance(now);
        let (mark, buckets) = self.locate(key);
        let (mut free, mut known) = ([(0, 0); 2], None);
        for (start, (count, last)) in buckets.into_iter().zip(&mut free) {
            for place in start..start + BUCKET {
                let witness = self.places[place];
                if self.age_of(witness, now).is_none() {
                    (self.places[place], *count, *last) = (0, *count + 1, place);
                } else if witness & !TICKS == mark {
                    known = known.or(Some(place));
                }
            }
        }
        // One with the same mark stays in its place, since it may be another key's.
        let (count, emptier) = free[usize::from(free[1].0 > free[0].0)];
        let Some(place) = known.or((count > 0).then_some(emptier)) else { return false };
        self.places[place] = mark | (time.0 >> self.shift) as u64 & TICKS;
        self.until = self.until.max(time + self.life);
        true
    }

    /// Passes the `count` of a table's items, with the table's witnesses if it has any. Returns the count.
    pub(crate) fn pass_with(set: &mut Option<Self>, count: usize, tape: &mut Tape) -> usize {
        let has_any = set.as_ref().is_some_and(|set| set.until != Time::MIN);
        let mut word = count as u64 | if has_any { FOLLOW } else { 0 };
        word.pass(tape);
        if word & FOLLOW != 0 {
            let Some(set) = set else { return usize::from(tape.require(false, UNWATCHED)) };
            let (mut buckets, mut life) = (set.buckets, set.life);
            pass!(tape, buckets, life, set.until);
            if !tape
                .require(life == set.life && (1..=set.places.len() / BUCKET).contains(&buckets), UNWATCHED)
            {
                return 0;
            }
            set.buckets = buckets;
            set.places[..buckets * BUCKET].pass(tape);
        }
        tape.plausible((word & !FOLLOW) as usize)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::Direction;

    fn witnesses(places: usize, life: i64) -> Witnesses {
        Witnesses::new(vec![0; places].leak(), Span(life))
    }

    #[test]
    fn it_knows_each_key_for_its_life_and_hardly_longer() {
        for (seed, life) in [(0, 900), (1, 5000), (2, 3_000_000_000), (3, i64::MAX)] {
            let (mut random, mut set) = (fastrand::Rng::with_seed(seed), witnesses(1536, life));
            let (mut told, mut now, step) = (HashMap::new(), -7000, (life / 500).min(1 << 40));
            let keys = if life == i64::MAX { 1000 } else { 4000 };
            for _ in 0..60_000 {
                now += random.i64(1..=step) + if random.u16(..9000) == 0 { 700 * step } else { 0 };
                let key = Key([random.u64(..keys)]);
                let (age, said) = (told.get(&key.0).map(|time| now - time), set.age(&key, Time(now)));
                match age.filter(|&age| age < life) {
                    Some(age) => {
                        assert!(said.is_some_and(|said| (0..=life / 500 + 1).contains(&(said.0 - age))))
                    }
                    None => assert!(said.is_none() || age.is_some_and(|age| age <= life + life / 500 + 1)),
                }
                assert!(set.note(&key, Time(now), Time(now)));
                told.insert(key.0, now);
            }
        }
    }

    #[test]
    fn it_refuses_a_key_rather_than_forget_one() {
        let mut set = witnesses(64, 1000);
        let noted: Vec<u64> = (0..200).filter(|&key| set.note(&Key([key]), Time(0), Time(0))).collect();
        assert_eq!(noted.len(), 64);
        assert_eq!(Vec::from_iter((0..200).filter(|&key| set.age(&Key([key]), Time(999)).is_some())), noted);
    }

    #[test]
    fn its_snapshot_keeps_its_bytes_and_needs_a_successor_that_watches() {
        let (mut set, mut bytes) = (Some(witnesses(32, 4096)), [0; 36 * 8]);
        set.as_mut().unwrap().note(&Key([7]), Time(20), Time(30));
        Witnesses::pass_with(&mut set, 0, &mut Tape::new(Direction::Save, &mut bytes, Time::MIN));
        let words = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).enumerate();
        let words: Vec<_> = words.filter(|word| word.1 != 0).collect();
        assert_eq!(words, [(0, 1 << 62), (1, 2), (2, 4096), (3, 4116), (35, 0xc584_133a_c900_0005)]);
        let mut load = |mut new: Option<Witnesses>| {
            let mut tape = Tape::new(Direction::Load, &mut bytes, Time::MIN);
            Witnesses::pass_with(&mut new, 0, &mut tape);
            tape.finish().map(|_| new.and_then(|mut new| new.age(&Key([7]), Time(40))))
        };
        assert_eq!(load(Some(witnesses(160, 4096))), Ok(Some(Span(24))));
        for unfit in [None, Some(witnesses(16, 4096)), Some(witnesses(32, 8192))] {
            assert_eq!(load(unfit), Err(UNWATCHED));
        }
    }
}
