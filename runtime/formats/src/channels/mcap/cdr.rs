//! ROS 2 messages in plain CDR. Each number is aligned to its size, counted from the end of a header of four bytes.

use super::ros::{Count, Definition, Type};
use super::{LONGEST_LIST, Member, too_many};
use crate::channels::stored::number;
use crate::{Datum, FieldType, Put};

const TOO_SHORT: &str = "it is shorter than its schema says";

/// A message, a list or a value that some message has had.
#[derive(Default)]
struct Node {
    /// Its fields or its elements.
    children: Vec<usize>,
    /// Whether it has had more of them.
    is_cut: bool,
    /// Whether it has been too large for an `i64`.
    is_wide: bool,
}

pub struct Cdr {
    /// The last is that of the whole message.
    definitions: Vec<Definition>,
    /// The first is the whole message.
    nodes: Vec<Node>,
}

struct Walk<'a> {
    definitions: &'a [Definition],
    nodes: &'a mut Vec<Node>,
    /// The nodes that may be added. `None` once the channels are listed.
    room: Option<&'a mut usize>,
    put: Put<'a>,
    body: &'a [u8],
    at: usize,
    is_big_endian: bool,
}

impl<'a> Walk<'a> {
    fn take(&mut self, size: usize, count: usize) -> Option<&'a [u8]> {
        let start = self.at.next_multiple_of(size);
        self.at = start.checked_add(size.checked_mul(count)?)?;
        self.body.get(start..self.at)
    }

    fn bits(&mut self, size: usize) -> Option<u64> {
        let bits = number(self.take(size, 1)?);
        Some(if self.is_big_endian { bits.swap_bytes() >> (64 - 8 * size) } else { bits })
    }

    /// The node of a field or an element, which is one of `count`.
    fn child(&mut self, parent: Option<usize>, index: usize, count: usize) -> Option<usize> {
        let (new, parent) = (self.nodes.len(), &mut self.nodes[parent?]);
        if let Some(&known) = parent.children.get(index) {
            return Some(known);
        }
        let room = self.room.as_mut()?;
        if **room == 0 || count > LONGEST_LIST {
            parent.is_cut = true;
            return None;
        }
        **room -= 1;
        parent.children.push(new);
        self.nodes.push(Node::default());
        Some(new)
    }

    fn list(&mut self, element: Type, count: usize, node: Option<usize>) -> Option<()> {
        for index in 0..count {
            match (self.child(node, index, count), element) {
                (None, Type::Signed(size) | Type::Unsigned(size) | Type::Float(size)) => {
                    return self.take(size, count - index).map(drop);
                }
                (child, _) => self.value(element, child)?,
            }
        }
        Some(())
    }

    fn message(&mut self, definition: &Definition, node: Option<usize>) -> Option<()> {
        // ROS gives a message without fields a byte, so that each value takes at least one.
        if definition.fields.is_empty() {
            self.take(1, 1)?;
        }
        if let Some(node) = node.filter(|_| definition.is_time) {
            let at = self.at;
            let time = i64::from(self.bits(4)? as i32) * 1_000_000_000 + self.bits(4)? as i64;
            (self.put)(node, Datum::Integer(time));
            self.at = at;
        }
        for (index, field) in definition.fields.iter().enumerate() {
            let child = self.child(node, index, 0);
            match field.count {
                Count::One => self.value(field.element, child)?,
                Count::Array(count) => self.list(field.element, count, child)?,
                Count::Sequence => {
                    self.bits(4).and_then(|count| self.list(field.element, count as usize, child))?
                }
            }
        }
        Some(())
    }

    fn value(&mut self, kind: Type, node: Option<usize>) -> Option<()> {
        let text;
        let value = match kind {
            Type::Message(index) => return self.message(&self.definitions[index], node),
            Type::Bool => Datum::Bool(self.bits(1)? != 0),
            Type::Signed(size) => {
                Datum::Integer((self.bits(size)? << (64 - 8 * size)) as i64 >> (64 - 8 * size))
            }
            Type::Unsigned(size) => {
                let bits = self.bits(size)?;
                node.inspect(|&node| self.nodes[node].is_wide |= bits >> 63 != 0);
                i64::try_from(bits).map_or(Datum::Float(bits as f64), Datum::Integer)
            }
            Type::Float(4) => Datum::Float(f32::from_bits(self.bits(4)? as u32).into()),
            Type::Float(_) => Datum::Float(f64::from_bits(self.bits(8)?)),
            Type::Text => {
                let length = self.bits(4)? as usize;
                text = String::from_utf8_lossy(self.take(1, length)?);
                Datum::Text(text.trim_end_matches('\0'))
            }
        };
        node.inspect(|&node| (self.put)(node, value));
        Some(())
    }
}

impl Cdr {
    pub fn new(definitions: Vec<Definition>) -> Self {
        Self { definitions, nodes: vec![Node::default()] }
    }

    /// Gives `put` the values that have a key. With `room`, so many further ones get theirs.
    pub fn read(&mut self, bytes: &[u8], room: Option<&mut usize>, put: Put) -> Result<(), String> {
        let (is_big_endian, body) = match bytes {
            [0, order @ (0 | 1), _, _, body @ ..] => (*order == 0, body),
            [_, _, _, _, ..] => return Err("it is not in plain CDR of version 1".into()),
            _ => return Err(TOO_SHORT.into()),
        };
        let Self { definitions, nodes } = self;
        let mut walk = Walk { definitions, nodes, room, put, body, at: 0, is_big_endian };
        walk.value(Type::Message(definitions.len() - 1), Some(0)).ok_or_else(|| TOO_SHORT.into())
    }

    pub fn members(&self) -> Vec<Member> {
        let mut members = Vec::new();
        self.list(String::new(), Type::Message(self.definitions.len() - 1), 0, &mut members);
        members
    }

    fn list(&self, name: String, kind: Type, key: usize, members: &mut Vec<Member>) {
        let node = &self.nodes[key];
        let kind = match kind {
            Type::Bool => FieldType::Bool,
            _ if node.is_wide => FieldType::F64,
            Type::Signed(size) => FieldType::Integer((8 * size as u32).max(16)),
            Type::Unsigned(size) => FieldType::Integer((16 * size as u32).min(64)),
            Type::Float(4) => FieldType::F32,
            Type::Float(_) => FieldType::F64,
            Type::Text => FieldType::Text(0),
            Type::Message(index) => return self.list_fields(&name, &self.definitions[index], key, members),
        };
        members.push(Member::new(key, name, Ok(kind)));
    }

    fn list_fields(&self, name: &str, definition: &Definition, key: usize, members: &mut Vec<Member>) {
        if definition.is_time {
            let name = if name.is_empty() { "stamp" } else { name };
            let mut time = Member::new(key, name.into(), Ok(FieldType::Integer(64)));
            time.channel.is_date_time = true;
            members.push(time);
        }
        for (field, &key) in definition.fields.iter().zip(&self.nodes[key].children) {
            let name = format!("{name}{}{}", if name.is_empty() { "" } else { "." }, field.name);
            if let Count::One = field.count {
                self.list(name, field.element, key, members);
                continue;
            }
            for (index, &key) in self.nodes[key].children.iter().enumerate() {
                self.list(format!("{name}[{index}]"), field.element, key, members);
            }
            members.extend(self.nodes[key].is_cut.then(|| too_many(name)));
        }
        members.extend((self.nodes[key].is_cut && !definition.is_time).then(|| too_many(name.into())));
    }
}
