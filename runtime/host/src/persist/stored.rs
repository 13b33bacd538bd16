//! The stored state of a stream: what each of its values means, and a row of them for each key.
//!
//! Its file is a [`Snapshot`] with two records: `persist`, which has the version, and `stream`. The rows are as
//! [`qsc_core::ops::Persist`] has them.

use qsc_core::{Direction, State, Tape};

use crate::plan::{Lasting, PersistPlan};
use crate::snapshot::Snapshot;

const FORMAT: u64 = 1;
/// A count of 0.
pub const NO_ROWS: [u8; 8] = [0; 8];
const VERSION: (&str, &str) = ("persist", "its version");
const STREAM: (&str, &str) = ("stream", "its state");

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Value {
    name: String,
    form: String,
    meaning: String,
}

qsc_core::state!(Value: name, form, meaning);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stored {
    plan: String,
    stream: String,
    /// The types of the key's columns, and their meaning.
    key: (String, String),
    values: Vec<Value>,
    pub rows: Vec<u8>,
}

/// The rows are passed at once, and not byte by byte.
impl State for Stored {
    fn pass(&mut self, tape: &mut Tape) {
        qsc_core::pass!(tape, self.plan, self.stream, self.key, self.values);
        self.rows.resize(tape.count(self.rows.len()), 0);
        tape.bytes(&mut self.rows);
    }
}

/// Stored rows in the form that a plan has now.
pub struct Fitted {
    /// `None` if the keys have other types.
    pub rows: Option<Vec<u8>>,
    /// What is not as it was stored. Each would be misread or lost.
    pub differences: Vec<String>,
    /// The values that begin anew.
    pub new: Vec<&'static str>,
}

/// Takes a count, or the length of a part.
fn number(bytes: &mut &[u8]) -> Option<usize> {
    let (word, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    u64::from_le_bytes(*word).try_into().ok()
}

fn part<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = number(bytes)?;
    bytes.split_off(..length)
}

fn push_part(rows: &mut Vec<u8>, part: &[u8], padded: usize) {
    rows.extend((padded as u64).to_le_bytes().iter().chain(part));
    rows.resize(rows.len() + padded - part.len(), 0);
}

fn text_room(form: &str) -> Option<usize> {
    form.strip_prefix("text(")?.strip_suffix(')')?.parse().ok()
}

impl Value {
    /// Whether `wanted` can hold it. A text may have gained room.
    fn fits(&self, wanted: &Lasting) -> bool {
        let rooms = text_room(&self.form).zip(text_room(wanted.form));
        self.form == wanted.form || rooms.is_some_and(|(stored, wanted)| stored <= wanted)
    }
}

impl Stored {
    pub fn new(plan: &str, persist: &PersistPlan, rows: Vec<u8>) -> Self {
        let value = |&Lasting { name, form, meaning }: &Lasting| Value {
            name: name.into(),
            form: form.into(),
            meaning: meaning.into(),
        };
        let (key, values) = ((persist.key.0.into(), persist.key.1.into()), persist.values.iter().map(value));
        Self { plan: plan.into(), stream: persist.name.into(), key, values: values.collect(), rows }
    }

    pub fn bytes(&mut self) -> Vec<u8> {
        let mut snapshot = Snapshot::with_room(0);
        snapshot.pass(VERSION, &mut |tape| { FORMAT }.pass(tape));
        snapshot.pass(STREAM, &mut |tape| self.pass(tape));
        snapshot.seal().to_vec()
    }

    pub fn read(bytes: Vec<u8>) -> Result<Self, String> {
        let damaged = || String::from("it is damaged, or is no stored state");
        let (mut snapshot, mut stored) = (Snapshot::read(bytes).map_err(|_| damaged())?, Self::default());
        match snapshot.content(VERSION.0).and_then(|mut content| number(&mut content)).ok_or_else(damaged)? {
            format if format as u64 == FORMAT => {}
            format => return Err(format!("it has format {format}, which needs a newer qsc")),
        }
        let is_whole = snapshot.pass(STREAM, &mut |tape| stored.pass(tape)) && snapshot.check().is_ok();
        stored.rearranged(&[]).filter(|_| is_whole).map(|_| stored).ok_or_else(damaged)
    }

    /// Its rows with a part for each of `wanted`: the stored value of that number, padded to so many bytes.
    fn rearranged(&self, wanted: &[Option<(usize, usize)>]) -> Option<Vec<u8>> {
        let mut bytes = &self.rows[..];
        let count = number(&mut bytes)?;
        let mut rows = (count as u64).to_le_bytes().to_vec();
        for _ in 0..count {
            let key = part(&mut bytes)?;
            let values: Vec<&[u8]> = self.values.iter().map(|_| part(&mut bytes)).collect::<Option<_>>()?;
            push_part(&mut rows, key, key.len());
            for place in wanted {
                let (value, room) = place.map_or((&[][..], 0), |(place, room)| (values[place], room));
                push_part(&mut rows, value, room.max(value.len()));
            }
        }
        bytes.is_empty().then_some(rows)
    }

    /// A value is found by its meaning, or else by its name if the user `adopts` the state.
    pub fn fit(&self, plan: Option<&str>, persist: &PersistPlan, adopts: bool) -> Fitted {
        let (mut differences, mut new, mut wanted) = (Vec::new(), Vec::new(), Vec::new());
        if plan.is_some_and(|plan| plan != self.plan) || persist.name != self.stream {
            differences.push(format!("it is of the stream `{}` of the plan `{}`", self.stream, self.plan));
        }
        let has_key = self.key.0 == persist.key.0 && (adopts || self.key.1 == persist.key.1);
        if (&self.key.0[..], &self.key.1[..]) != persist.key {
            differences.push("its keys are of other columns".into());
        }
        let is_same =
            |value: &Value, lasting: &Lasting| value.meaning == lasting.meaning && value.fits(lasting);
        for value in
            self.values.iter().filter(|value| !persist.values.iter().any(|lasting| is_same(value, lasting)))
        {
            let (name, form) = (&value.name, &value.form);
            differences.push(match persist.values.iter().find(|lasting| lasting.name == name) {
                None => format!("it has `{name}`, which the stream no longer keeps"),
                Some(lasting) if value.fits(lasting) => format!("its `{name}` was computed otherwise"),
                Some(lasting) => format!("its `{name}` is {form}, and not {}", lasting.form),
            });
        }
        for lasting in persist.values {
            let named =
                self.values.iter().position(|value| value.name == lasting.name && value.fits(lasting));
            let renamed = || self.values.iter().position(|value| is_same(value, lasting));
            let place = named.filter(|&place| is_same(&self.values[place], lasting)).or_else(renamed);
            let place = place.or(named.filter(|_| adopts)).filter(|_| has_key);
            new.extend(place.is_none().then_some(lasting.name));
            wanted.push(place.map(|place| (place, text_room(lasting.form).unwrap_or(0))));
        }
        Fitted { rows: self.rearranged(&wanted).filter(|_| has_key), differences, new }
    }
}

/// Has `load` read `rows`.
pub fn load(rows: &mut [u8], load: impl FnOnce(&mut Tape)) -> Result<(), &'static str> {
    let mut tape = Tape::new(Direction::Load, rows, qsc_core::Time(0));
    load(&mut tape);
    tape.finish().map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUES: [Lasting; 2] = [
        Lasting { name: "n", form: "i64", meaning: "1" },
        Lasting { name: "mode", form: "text(2)", meaning: "2" },
    ];

    fn plan(values: &'static [Lasting]) -> PersistPlan {
        PersistPlan { key: ("i16", "k"), values, ..PersistPlan::new("s", "s.state") }
    }

    fn rows(parts: &[&[u8]]) -> Vec<u8> {
        let mut rows = 1_u64.to_le_bytes().to_vec();
        parts.iter().for_each(|part| push_part(&mut rows, part, part.len()));
        rows
    }

    fn sample() -> Stored {
        Stored::new("p", &plan(&VALUES), rows(&[b"key", b"7", b"on"]))
    }

    #[test]
    fn any_changed_bit_or_missing_byte_is_noticed() {
        let bytes = sample().bytes();
        assert_eq!(Stored::read(bytes.clone()), Ok(sample()));
        for bit in 0..8 * bytes.len() {
            let mut changed = bytes.clone();
            changed[bit / 8] ^= 1 << (bit % 8);
            assert!(Stored::read(changed).is_err() && Stored::read(bytes[..bit / 8].to_vec()).is_err());
        }
        let mut later = Snapshot::with_room(0);
        later.pass(VERSION, &mut |tape| 2_u64.pass(tape));
        assert!(Stored::read(later.seal().to_vec()).unwrap_err().contains("newer qsc"));
    }

    #[test]
    fn values_are_found_by_their_meaning_and_by_name_only_with_consent() {
        const MORE: [Lasting; 3] = [
            Lasting { form: "text(3)", ..VALUES[1] },
            Lasting { name: "new", meaning: "4", ..VALUES[0] },
            Lasting { name: "renamed", ..VALUES[0] },
        ];
        let more = sample().fit(Some("p"), &plan(&MORE), false);
        assert_eq!(more.rows, Some(rows(&[b"key", b"on\0", b"", b"7"])));
        assert_eq!((more.differences.len(), more.new), (0, vec!["new"]));

        const OTHER: [Lasting; 2] =
            [Lasting { meaning: "3", ..VALUES[0] }, Lasting { form: "text(1)", ..VALUES[1] }];
        let [strict, adopted] = [false, true].map(|adopts| sample().fit(Some("q"), &plan(&OTHER), adopts));
        assert_eq!((strict.differences.len(), strict.rows), (3, Some(rows(&[b"key", b"", b""]))));
        assert_eq!((adopted.new, adopted.rows), (vec!["mode"], Some(rows(&[b"key", b"7", b""]))));

        assert_eq!(sample().fit(None, &plan(&VALUES[..1]), false).differences.len(), 1);
        let rekeyed = sample().fit(None, &PersistPlan { key: ("i64", "k"), ..plan(&VALUES) }, true);
        assert_eq!((rekeyed.rows, rekeyed.differences.len()), (None, 1));
    }
}
