//! The definition of a ROS 2 message, as a schema with the encoding `ros2msg` has it.

use std::collections::HashMap;

use crate::quoted;

/// Messages within each other.
const DEEPEST: usize = 32;
/// Of a field's name.
const LONGEST_NAME: usize = 128;
const TIME: &str = "builtin_interfaces/Time";
/// Some recorders leave these out.
const BUILT_IN: [(&str, &str); 2] =
    [(TIME, "int32 sec\nuint32 nanosec"), ("builtin_interfaces/Duration", "int32 sec\nuint32 nanosec")];

/// Numbers have their size in bytes.
#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Bool,
    Signed(usize),
    Unsigned(usize),
    Float(usize),
    Text,
    /// By its place among the definitions.
    Message(usize),
}

#[derive(Clone, Copy)]
pub enum Count {
    One,
    Array(usize),
    /// Each message says.
    Sequence,
}

pub struct Field {
    pub name: String,
    pub element: Type,
    pub count: Count,
}

pub struct Definition {
    pub fields: Vec<Field>,
    /// Whether it is seconds and nanoseconds since 1970.
    pub is_time: bool,
    depth: usize,
}

struct Parser<'a> {
    texts: HashMap<String, &'a str>,
    known: HashMap<String, usize>,
    definitions: Vec<Definition>,
}

/// `pkg/msg/Name` is `pkg/Name`.
fn canonical(name: &str) -> String {
    name.trim().replace("/msg/", "/")
}

/// Those that the message `name` needs, and then its own. The error completes "its schema …".
pub fn parse(name: &str, text: &str) -> Result<Vec<Definition>, String> {
    let mut texts = HashMap::from(BUILT_IN.map(|(name, text)| (name.to_owned(), text)));
    for (index, section) in text.split("\nMSG: ").enumerate() {
        let (name, text) =
            if index == 0 { (name, section) } else { section.split_once('\n').unwrap_or((section, "")) };
        texts.insert(canonical(name), text);
    }
    let mut parser = Parser { texts, known: HashMap::new(), definitions: Vec::new() };
    parser.message(&canonical(name), 0)?;
    Ok(parser.definitions)
}

impl Parser<'_> {
    fn message(&mut self, name: &str, depth: usize) -> Result<usize, String> {
        let known = self.known.get(name).copied();
        if depth + known.map_or(0, |index| self.definitions[index].depth) > DEEPEST {
            return Err(format!("is nested more than {DEEPEST} deep"));
        } else if let Some(index) = known {
            return Ok(index);
        }
        let text = *self.texts.get(name).ok_or_else(|| format!("does not define {}", quoted(name)))?;
        let (package, mut fields, mut inner) = (name.split('/').next().unwrap_or_default(), Vec::new(), 0);
        for line in text.lines().map(|line| line.split('#').next().unwrap_or_default().trim()) {
            let invalid = || format!("has the line {}, which is no field", quoted(line));
            if line.bytes().all(|byte| byte == b'=') {
                continue;
            }
            let (spelled, rest) = line.split_once(char::is_whitespace).ok_or_else(invalid)?;
            let rest = rest.trim_start();
            let (name, rest) = rest.split_at(rest.find([' ', '\t', '=']).unwrap_or(rest.len()));
            // A constant is not in the messages.
            if rest.trim_start().starts_with('=') {
                continue;
            }
            let (element, count) = match spelled.strip_suffix(']').and_then(|array| array.split_once('[')) {
                None => (spelled, Some(Count::One)),
                Some((element, size)) if size.is_empty() || size.starts_with("<=") => {
                    (element, Some(Count::Sequence))
                }
                Some((element, size)) => {
                    (element, size.parse().ok().filter(|&size| size > 0).map(Count::Array))
                }
            };
            let count = count.filter(|_| name.len() <= LONGEST_NAME).ok_or_else(invalid)?;
            let element = self.element(element, package, depth)?;
            if let Type::Message(index) = element {
                inner = inner.max(self.definitions[index].depth + 1);
            }
            fields.push(Field { name: name.into(), element, count });
        }
        let is_time = name == TIME
            && matches!(
                fields[..],
                [
                    Field { element: Type::Signed(4), count: Count::One, .. },
                    Field { element: Type::Unsigned(4), count: Count::One, .. },
                ]
            );
        self.known.insert(name.into(), self.definitions.len());
        self.definitions.push(Definition { fields, is_time, depth: inner });
        Ok(self.definitions.len() - 1)
    }

    fn element(&mut self, spelled: &str, package: &str, depth: usize) -> Result<Type, String> {
        let name = match spelled.split("<=").next().unwrap_or_default() {
            "bool" => return Ok(Type::Bool),
            "byte" | "char" | "uint8" => return Ok(Type::Unsigned(1)),
            "uint16" => return Ok(Type::Unsigned(2)),
            "uint32" => return Ok(Type::Unsigned(4)),
            "uint64" => return Ok(Type::Unsigned(8)),
            "int8" => return Ok(Type::Signed(1)),
            "int16" => return Ok(Type::Signed(2)),
            "int32" => return Ok(Type::Signed(4)),
            "int64" => return Ok(Type::Signed(8)),
            "float32" => return Ok(Type::Float(4)),
            "float64" => return Ok(Type::Float(8)),
            "string" => return Ok(Type::Text),
            "wstring" => return Err("has a `wstring`, which each middleware stores in its own way".into()),
            "time" => TIME.into(),
            "duration" => BUILT_IN[1].0.into(),
            name if name.contains('/') => canonical(name),
            "Header" if !self.texts.contains_key(&format!("{package}/Header")) => "std_msgs/Header".into(),
            name if self.texts.contains_key(name) => name.into(),
            name => format!("{package}/{name}"),
        };
        self.message(&name, depth + 1).map(Type::Message)
    }
}
