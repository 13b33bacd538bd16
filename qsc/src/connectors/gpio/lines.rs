//! The keys of a line, and the lines of one request.

use std::collections::HashSet;

use crate::connectors::link::words;
use crate::connectors::prelude::*;
use crate::plan::NUMBER;

/// A column has these, or else its source or sink has them for all.
pub const INPUT_KEYS: &[&str] = &["active_low", "bias", "debounce", "edge"];
pub const OUTPUT_KEYS: &[&str] = &["active_low", "bias", "drive"];

/// Each with its variant in the runtime. The first is the default.
const BIASES: [(&str, &str); 4] =
    [("as-is", "AsIs"), ("pull-up", "PullUp"), ("pull-down", "PullDown"), ("disabled", "Disabled")];
const EDGES: [(&str, &str); 3] = [("both", "Both"), ("rising", "Rising"), ("falling", "Falling")];
const DRIVES: [(&str, &str); 3] =
    [("push-pull", "PushPull"), ("open-drain", "OpenDrain"), ("open-source", "OpenSource")];

/// What the kernel takes in one request: lines, and settings beside those of the first.
const MOST_LINES: usize = 64;
const MOST_ATTRIBUTES: usize = 10;
/// The bytes of a line's name.
const LONGEST_NAME: usize = 31;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Id {
    Offset(u64),
    Name(String),
}

#[derive(Clone, Debug)]
pub struct Line {
    pub id: At<Id>,
    mode: &'static str,
    bias: &'static str,
    is_active_low: bool,
    debounce: Span,
}

fn id(value: &Value) -> Result<Id> {
    match value.as_text().filter(|&text| text != NUMBER || value.member.is_none()) {
        None => value.position().map(Id::Offset),
        Some(_) => match value.filled_text()? {
            name if (1..=LONGEST_NAME).contains(&name.len()) && !name.contains(char::is_control) => {
                Ok(Id::Name(name))
            }
            _ => Err(value
                .expected("the number of a line, or a name of up to 31 bytes")
                .fix("write one that `qsc probe` lists")),
        },
    }
}

fn debounce(value: &Value) -> Result<Span> {
    match value.span()? {
        span if span <= Span::millis(60_000) && span.0 % 1000 == 0 => Ok(span),
        _ => Err(value.expected("whole microseconds, up to a minute").fix("write one such as \"10 ms\"")),
    }
}

/// That of the column, or else that of its owner, which has to be valid either way.
fn inherited<T>(
    [column, owner]: [&Table; 2],
    key: &str,
    read: impl Fn(&Value) -> Result<T>,
) -> Result<Option<T>> {
    Ok(column.optional(key, &read)?.or(owner.optional(key, &read)?))
}

impl Line {
    /// That of `column`, which is in the table `owner`.
    pub fn parse(owner: &Table, column: &Table, is_output: bool) -> Result<Self> {
        let choice = |key, names: &[(&'static str, &'static str)]| {
            inherited([column, owner], key, |value| value.choice(names))
                .map(|chosen| chosen.unwrap_or(names[0].1))
        };
        let line = column.require("line", "17, or its name such as \"GPIO17\"")?;
        Ok(Self {
            id: At { value: id(line)?, at: line.at.clone() },
            mode: if is_output { choice("drive", &DRIVES)? } else { choice("edge", &EDGES)? },
            bias: choice("bias", &BIASES)?,
            is_active_low: inherited([column, owner], "active_low", |value| value.flag())?.unwrap_or(false),
            debounce: inherited([column, owner], "debounce", debounce)?.unwrap_or_default(),
        })
    }

    /// Whether the kernel tells only one of its edges.
    pub fn is_pulse(&self) -> bool {
        self.mode != EDGES[0].1
    }

    /// By which a snapshot knows its column.
    pub fn key(&self) -> String {
        let Self { id, mode, bias, is_active_low, debounce } = self;
        let id = match &id.value {
            Id::Offset(offset) => offset.to_string(),
            Id::Name(name) => format!("{name:?}"),
        };
        format!("{id} {mode} {bias} {is_active_low} {}", debounce.0)
    }

    fn emit(&self) -> TokenStream {
        let id = match &self.id.value {
            Id::Offset(offset) => {
                let offset = number(*offset);
                quote!(Offset(#offset))
            }
            Id::Name(name) => quote!(Name(#name)),
        };
        let ([mode, bias], low, debounce) =
            ([self.mode, self.bias].map(ident), self.is_active_low, span(self.debounce));
        quote!(gpio::Line { id: gpio::Id::#id, mode: gpio::Mode::#mode, bias: gpio::Bias::#bias, is_active_low: #low, debounce: #debounce })
    }
}

#[derive(Clone, Debug)]
pub struct Lines {
    pub chip: String,
    pub all: Vec<Line>,
}

impl Lines {
    /// Those of the source or sink `table`. The first values of outputs take one of the kernel's attributes.
    pub fn new(table: &Table, all: Vec<Line>, are_outputs: bool) -> Result<Self> {
        let chip = words(table.require("chip", "\"gpiochip0\", or its path or label")?)?;
        let (mut flags, mut periods) = (HashSet::new(), HashSet::new());
        for (index, line) in all.iter().enumerate() {
            flags.insert((line.mode, line.bias, line.is_active_low));
            periods.extend((line.debounce > Span::ZERO).then_some(line.debounce.0));
            let beyond = match flags.len() - 1 + periods.len() + usize::from(are_outputs) {
                _ if index == MOST_LINES => format!("{MOST_LINES} lines"),
                ..=MOST_ATTRIBUTES => continue,
                _ => format!("{MOST_ATTRIBUTES} different settings of lines"),
            };
            let owners = if are_outputs { "sinks" } else { "sources" };
            return Err(error!(&line.id.at, "the kernel takes at most {beyond} at once")
                .fix(format!("share the columns among several {owners}")));
        }
        Ok(Self { chip, all })
    }

    /// A label may be that of any chip.
    pub fn needs(&self) -> Needs {
        let is_name = self.chip.strip_prefix("gpiochip").is_some_and(|rest| rest.parse::<u32>().is_ok());
        let path = if is_name { format!("/dev/{}", self.chip) } else { self.chip.clone() };
        Needs::io_thread("gpio", vec![Access::Device { path, class: "gpiochip" }, Access::Group("gpio")])
    }

    pub fn emit(&self) -> TokenStream {
        let (chip, all) = (&self.chip, self.all.iter().map(Line::emit));
        quote!(gpio::Lines { chip: #chip, all: &[#(#all),*] })
    }
}
