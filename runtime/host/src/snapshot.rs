//! The bytes that pass between two executables: a head, and then named records.
//!
//! The head is eight bytes of magic, the format, and a checksum of the rest. A record is its name
//! and its content, each after its length. All numbers have 64 bits, and are little-endian.

use std::ops::Range;

use qsc_core::{Direction, Tape, Time, random};

const MAGIC: &[u8; 8] = b"QSTREAM\n";
/// The version that this executable writes, and all that it reads.
pub const FORMAT: u64 = 1;
pub const FORMATS: [u64; 1] = [1];
pub const HEAD: usize = 24;

pub struct Snapshot {
    /// While it is written, those beyond `length` are room.
    bytes: Vec<u8>,
    length: usize,
    /// Of one that is read: each name and content, in the order of the names.
    records: Option<Vec<(Range<usize>, Range<usize>)>>,
    /// The first record that could not be loaded, and why.
    fault: Option<String>,
}

/// Any change of one word changes it. Four lanes make it quicker than copying.
fn checksum(bytes: &[u8]) -> u64 {
    let (blocks, rest) = bytes.as_chunks::<32>();
    let (mut lanes, mut last) = ([1_u64, 2, 3, 4], [0; 32]);
    last[..rest.len()].copy_from_slice(rest);
    for block in blocks.iter().chain([&last]) {
        for (lane, &word) in lanes.iter_mut().zip(block.as_chunks().0) {
            *lane = (*lane ^ u64::from_le_bytes(word)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
        }
    }
    lanes.into_iter().fold(bytes.len() as u64, random::bits)
}

/// Into the head of a whole snapshot.
pub fn put_checksum(bytes: &mut [u8]) {
    let sum = checksum(&bytes[HEAD..]);
    bytes[16..HEAD].copy_from_slice(&sum.to_le_bytes());
}

fn number(bytes: &[u8], at: usize) -> Option<u64> {
    bytes.get(at..)?.first_chunk().map(|&word| u64::from_le_bytes(word))
}

impl Snapshot {
    /// One to be written, with `room` bytes that are faulted in already.
    pub fn with_room(room: usize) -> Self {
        Self { bytes: vec![1; HEAD + room], length: HEAD, records: None, fault: None }
    }

    /// The same for operators whose states have about `state_bytes`.
    pub fn for_states(state_bytes: usize) -> Self {
        Self::with_room(state_bytes + (256 << 10))
    }

    pub fn read(bytes: Vec<u8>) -> Result<Self, String> {
        let head = bytes.starts_with(MAGIC).then(|| number(&bytes, 8).zip(number(&bytes, 16))).flatten();
        let (format, sum) = head.ok_or("what was handed over is no snapshot")?;
        if !FORMATS.contains(&format) {
            return Err(format!("it cannot read a snapshot of format {format}"));
        }
        let field = |at: usize| {
            let end = (at + 8).checked_add(number(&bytes, at)?.try_into().ok()?)?;
            (end <= bytes.len()).then_some(at + 8..end)
        };
        let (mut records, mut at) = (Vec::new(), HEAD);
        while let Some((name, content)) = field(at).and_then(|name| Some((name.clone(), field(name.end)?))) {
            at = content.end;
            records.push((name, content));
        }
        if at != bytes.len() || checksum(&bytes[HEAD..]) != sum {
            return Err("the snapshot is damaged".into());
        }
        let mut snapshot = Self { length: bytes.len(), bytes, records: Some(records), fault: None };
        snapshot.sort();
        Ok(snapshot)
    }

    /// Adds the records of `other` that it lacks. Both are being read.
    pub fn adopt(&mut self, other: Self) {
        let moved = |range: Range<usize>| range.start + self.length..range.end + self.length;
        let is_new = |name: &Range<usize>| self.find(&other.bytes[name.clone()]).is_none();
        let new = other.records.iter().flatten().filter(|(name, _)| is_new(name)).cloned();
        let new: Vec<_> = new.map(|(name, content)| (moved(name), moved(content))).collect();
        self.bytes.extend(other.bytes);
        self.length = self.bytes.len();
        self.records.iter_mut().for_each(|records| records.extend(new.iter().cloned()));
        self.sort();
    }

    fn sort(&mut self) {
        let name = |(name, _): &(Range<usize>, _)| &self.bytes[name.clone()];
        self.records.iter_mut().for_each(|records| records.sort_unstable_by(|a, b| name(a).cmp(name(b))));
    }

    pub fn len(&self) -> usize {
        self.length
    }

    fn find(&self, name: &[u8]) -> Option<Range<usize>> {
        let records = self.records.as_ref()?;
        let found = records.binary_search_by(|(other, _)| self.bytes[other.clone()].cmp(name));
        Some(records[found.ok()?].1.clone())
    }

    pub fn is_read(&self) -> bool {
        self.records.is_some()
    }

    pub fn content(&self, name: &str) -> Option<&[u8]> {
        self.find(name.as_bytes()).map(|content| &self.bytes[content])
    }

    /// Saves or loads the record `name`. `what` is how a message calls it. Returns false if there is
    /// none to load, and `state` has begun afresh.
    pub fn pass(&mut self, (name, what): (&str, &str), state: &mut dyn FnMut(&mut Tape)) -> bool {
        self.pass_at((name, what), Time::MIN, state)
    }

    /// The same for a step, among whose timestamps the hand-over is at `now`.
    pub fn pass_at(
        &mut self,
        (name, what): (&str, &str),
        now: Time,
        state: &mut dyn FnMut(&mut Tape),
    ) -> bool {
        if self.records.is_none() {
            self.save(name, now, state);
            return true;
        }
        let found = self.find(name.as_bytes());
        let direction = if found.is_some() { Direction::Load } else { Direction::Fresh };
        let mut tape = Tape::new(direction, &mut self.bytes[found.clone().unwrap_or_default()], now);
        state(&mut tape);
        if let Err(why) = tape.finish() {
            self.fault.get_or_insert(format!("`{what}` cannot go on: {why}"));
        }
        found.is_some()
    }

    fn save(&mut self, name: &str, now: Time, state: &mut dyn FnMut(&mut Tape)) {
        let start = self.length + 16 + name.len();
        let mut end = start;
        while end > self.length {
            self.bytes.resize(self.bytes.len().max(end), 0);
            let mut tape = Tape::new(Direction::Save, &mut self.bytes[start..], now);
            state(&mut tape);
            end = start + tape.finish().unwrap_or(0);
            if end <= self.bytes.len() {
                let [before, after] = [name.len(), end - start].map(|length| (length as u64).to_le_bytes());
                self.bytes[self.length..start].copy_from_slice(&[&before, name.as_bytes(), &after].concat());
                self.length = end;
            }
        }
    }

    pub fn check(&mut self) -> Result<(), String> {
        self.fault.take().map_or(Ok(()), Err)
    }

    pub fn seal(&mut self) -> &[u8] {
        self.bytes[..16].copy_from_slice([*MAGIC, FORMAT.to_le_bytes()].as_flattened());
        put_checksum(&mut self.bytes[..self.length]);
        &self.bytes[..self.length]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use qsc_core::pass;
    use qsc_core::{State, Tuple};

    type Sample = (Option<Tuple<[f32; 1]>>, Vec<String>);

    fn sample() -> Sample {
        (Some(Tuple::new(Time(-2), [1.5])), vec!["é".into()])
    }

    fn sealed() -> Vec<u8> {
        let mut snapshot = Snapshot::with_room(0);
        snapshot.pass(("b", ""), &mut |tape| sample().pass(tape));
        snapshot.pass(("a", ""), &mut |tape| pass!(tape, true, 7_u32));
        snapshot.seal().to_vec()
    }

    #[test]
    fn format_1_keeps_its_bytes() {
        let word = |number: u64| number.to_le_bytes();
        let tuple = [&[1, 0][..], &word(-2_i64 as u64), &1.5_f32.to_le_bytes()].concat();
        let first = [&word(1)[..], b"b", &word(32), &tuple, &word(1), &word(2), "é".as_bytes()].concat();
        let records = [&first[..], &word(1), b"a", &word(5), &[1, 7, 0, 0, 0]].concat();
        assert_eq!(sealed(), [&b"QSTREAM\n"[..], &word(1), &word(0xc074_259a_fd14_2428), &records].concat());
    }

    #[test]
    fn records_are_found_by_name_and_have_to_fit() {
        let (mut snapshot, mut loaded) = (Snapshot::read(sealed()).unwrap(), Sample::default());
        assert!(snapshot.pass(("b", "x"), &mut |tape| loaded.pass(tape)));
        assert!(!snapshot.pass(("c", "x"), &mut |tape| loaded.pass(tape)));
        assert_eq!((snapshot.check(), &loaded), (Ok(()), &sample()));
        snapshot.pass(("a", "x"), &mut |tape| 0_u64.pass(tape));
        assert_eq!(snapshot.check(), Err("`x` cannot go on: its state has another form".into()));
    }

    #[test]
    fn no_damage_behind_a_right_checksum_causes_a_panic() {
        let mut accepted = 0;
        for seed in qsc_formats::testing::seeds(20_000) {
            let (mut rng, mut bytes) = (fastrand::Rng::with_seed(seed), sealed());
            for _ in 0..rng.usize(1..4) {
                let at = rng.usize(HEAD..bytes.len());
                bytes[at] = rng.choice([0, 1, 0xff, rng.clone().u8(..)]).unwrap();
            }
            put_checksum(&mut bytes);
            if let Ok(mut snapshot) = Snapshot::read(bytes) {
                snapshot.pass(("b", "x"), &mut |tape| Sample::default().pass(tape));
                accepted += usize::from(snapshot.check().is_ok());
            }
        }
        assert!(accepted > 1000);
    }

    #[test]
    fn any_changed_bit_or_missing_byte_is_noticed() {
        let bytes = sealed();
        for bit in 0..8 * bytes.len() {
            let mut changed = bytes.clone();
            changed[bit / 8] ^= 1 << (bit % 8);
            assert!(Snapshot::read(changed).is_err() && Snapshot::read(bytes[..bit / 8].to_vec()).is_err());
        }
    }
}
