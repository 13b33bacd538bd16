//! The pass through a file that finds its topics, and what their messages hold.

use std::collections::HashMap;

use super::cdr::Cdr;
use super::json::Json;
use super::order::Extent;
use super::scan::{Record, Scanner};
use super::{Member, ros};
use crate::channels::stored::Stored;
use crate::{Put, quoted};

/// The most values and lists of a topic that are told apart, and of a file.
pub const MOST_OF_A_TOPIC: usize = 16_384;
const MOST_OF_A_FILE: usize = 16 * MOST_OF_A_TOPIC;
/// The most bytes of schemas and names, with a schema counted again for each channel that has it.
const MOST_DESCRIBED: usize = 64 << 20;
/// A message of CDR in which each list is empty, and so shows the fields of a topic that has no message.
static BLANK: [u8; 4096] = [0; 4096];

enum Decoder {
    Cdr(Cdr),
    Json(Json),
    /// Completes "the channel …".
    Lacking(String),
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Schema {
    name: String,
    encoding: String,
    text: String,
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

impl Decoder {
    fn new(encoding: &str, schema: &Schema, room: &mut usize) -> Self {
        match (encoding, &schema.encoding[..]) {
            ("json", _) => Self::Json(Json::new(&schema.text, room)),
            ("cdr", "ros2msg") => match ros::parse(&schema.name, &schema.text) {
                Ok(definitions) => Self::Cdr(Cdr::new(definitions)),
                Err(why) => Self::Lacking(format!("cannot be read, since its schema {why}")),
            },
            ("cdr", other) => Self::Lacking(format!(
                "has a schema in {}, and CDR is read only by one in `ros2msg`",
                quoted(other)
            )),
            _ => Self::Lacking(format!(
                "has messages in {}, and only `json` and `cdr` are read",
                quoted(encoding)
            )),
        }
    }
}

/// The channels of the file that have one name, encoding and schema.
pub struct Topic {
    pub name: String,
    pub extent: Extent,
    decoder: Decoder,
    /// The values and lists that may still be added.
    room: usize,
    /// Why the first message cannot be read, as long as none can.
    fault: Option<String>,
}

impl Topic {
    /// A message that cannot be read fails only a source on its topic, and that when it gets there.
    fn survey(&mut self, bytes: &[u8], of_file: &mut usize) -> Result<(), String> {
        let before = self.room.min(*of_file);
        let mut room = before;
        let result = match &mut self.decoder {
            Decoder::Cdr(cdr) => cdr.read(bytes, Some(&mut room), &mut |_, _| {}),
            Decoder::Json(json) => json.survey(bytes, &mut room),
            Decoder::Lacking(_) => Ok(()),
        };
        (self.room, *of_file) = (self.room - (before - room), *of_file - (before - room));
        result
    }

    pub fn members(&self) -> Vec<Member> {
        let whole = |why| vec![Member::new(0, self.name.clone(), Err(why))];
        match (&self.decoder, &self.fault) {
            (_, Some(why)) => whole(format!("has no message that can be read; as for the first, {why}")),
            (Decoder::Cdr(cdr), _) => cdr.members(),
            (Decoder::Json(json), _) => json.members(),
            (Decoder::Lacking(why), _) => whole(why.clone()),
        }
    }

    /// Gives `put` each value of a message, with the key of its member.
    pub fn read(&mut self, bytes: &[u8], put: Put) -> Result<(), String> {
        match &mut self.decoder {
            Decoder::Cdr(cdr) => cdr.read(bytes, None, put),
            Decoder::Json(json) => json.read(bytes, put),
            Decoder::Lacking(_) => Ok(()),
        }
    }
}

pub struct Survey {
    pub topics: Vec<Topic>,
    /// The latest time of any message.
    pub latest: u64,
    pub is_cut_short: bool,
}

impl Survey {
    pub fn of(file: &Stored) -> Result<Self, String> {
        let (mut scanner, mut topics) = (Scanner::new(file), Vec::<Topic>::new());
        let (mut schemas, mut places, mut channels) = (HashMap::new(), HashMap::new(), HashMap::new());
        let (mut room, mut described, mut latest) = (MOST_OF_A_FILE, 0, 0);
        while let Some(record) = scanner.next(u64::MAX)? {
            match record {
                Record::Schema { id, name, encoding, text: bytes } if !schemas.contains_key(&id) => {
                    described += name.len() + encoding.len() + bytes.len();
                    schemas
                        .insert(id, Schema { name: text(name), encoding: text(encoding), text: text(bytes) });
                }
                Record::Channel { id, schema, topic, encoding } if !channels.contains_key(&id) => {
                    let schema = schemas.get(&schema).cloned().unwrap_or_default();
                    described += topic.len() + encoding.len() + schema.name.len() + schema.text.len();
                    let key = (text(topic), text(encoding), schema);
                    let place = *places.entry(key).or_insert_with_key(|(name, encoding, schema)| {
                        let mut left = room.min(MOST_OF_A_TOPIC);
                        room -= left;
                        let (decoder, extent) =
                            (Decoder::new(encoding, schema, &mut left), Extent::default());
                        room += left;
                        topics.push(Topic { name: name.clone(), extent, decoder, room: left, fault: None });
                        topics.len() - 1
                    });
                    topics[place].extent.channels.push(id);
                    channels.insert(id, place);
                }
                Record::Message { channel, time, bytes } => {
                    let Some(topic) = channels.get(&channel).map(|&place| &mut topics[place]) else {
                        let at = scanner.latest;
                        return Err(format!("a message at byte {at} is of no channel; the file is damaged"));
                    };
                    match topic.survey(bytes, &mut room) {
                        Ok(()) => topic.fault = None,
                        Err(why) if topic.extent.is_empty() => topic.fault = Some(why),
                        Err(_) => {}
                    }
                    topic.extent.add(scanner.latest, time);
                    latest = time.max(latest);
                }
                _ => {}
            }
            if described > MOST_DESCRIBED {
                return Err("its schemas and the names of its topics have more than 64 MiB".into());
            }
        }
        for topic in topics.iter_mut().filter(|topic| topic.extent.is_empty()) {
            if let Decoder::Cdr(_) = topic.decoder {
                let _ = topic.survey(&BLANK, &mut room);
            }
        }
        Ok(Self { topics, latest, is_cut_short: scanner.is_cut_short })
    }
}
