//! Random conditions with temporal functions, and their spelling.

use std::fmt::{self, Display};

use fastrand::Rng;

use super::trace::{FLAGS, NAMES, NUMBERS};

#[derive(Clone, Debug)]
pub enum Formula {
    Flag(usize),
    Compare(usize, &'static str, f64),
    Between(usize, f64, f64),
    /// `rising`, `falling` or `changed` of a flag.
    Edge(&'static str, usize),
    Not(Box<Self>),
    /// `AND` or `OR`.
    Logic(&'static str, Box<[Self; 2]>),
    /// With its interval in seconds.
    Temporal(&'static str, Vec<Self>, Option<i64>),
}

pub const PAST: [&str; 3] = ["once", "historically", "since"];
const FUTURE: [&str; 3] = ["eventually", "throughout", "until"];

impl Formula {
    /// The longest interval within it, in seconds.
    pub fn longest(&self) -> i64 {
        let (parts, own) = match self {
            Self::Not(part) => return part.longest(),
            Self::Logic(_, sides) => (&sides[..], None),
            Self::Temporal(_, parts, interval) => (&parts[..], *interval),
            _ => return 0,
        };
        parts.iter().map(Self::longest).chain(own).max().unwrap()
    }
}

impl Display for Formula {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Flag(column) => write!(out, "{}", NAMES[*column]),
            Self::Compare(column, sign, limit) => write!(out, "{} {sign} {limit}", NAMES[*column]),
            Self::Between(column, low, high) => write!(out, "{} BETWEEN {low} AND {high}", NAMES[*column]),
            Self::Edge(name, column) => write!(out, "{name}({})", NAMES[*column]),
            Self::Not(part) => write!(out, "NOT ({part})"),
            Self::Logic(word, sides) => write!(out, "({}) {word} ({})", sides[0], sides[1]),
            Self::Temporal(name, parts, interval) => {
                let interval = interval.map(|seconds| format!("'{seconds} s'"));
                let arguments = Vec::from_iter(parts.iter().map(Self::to_string).chain(interval));
                write!(out, "{name}({})", arguments.join(", "))
            }
        }
    }
}

pub struct Generator<'a> {
    pub rng: &'a mut Rng,
    /// Each time is a multiple of so many seconds.
    pub unit: i64,
    pub looks_ahead: bool,
}

impl Generator<'_> {
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn seconds(&mut self) -> i64 {
        self.unit * self.pick(&[1, 1, 2, 2, 3, 4, 7])
    }

    pub fn edge(&mut self) -> Formula {
        Formula::Edge(self.pick(&["rising", "falling", "changed"]), self.pick(&FLAGS))
    }

    pub fn test(&mut self) -> Formula {
        let (number, limit) = (self.pick(&NUMBERS), self.pick(&[-2.0, -0.5, 0.0, 1.0]));
        match self.rng.u32(..8) {
            0..3 => Formula::Flag(self.pick(&FLAGS)),
            3 => Formula::Between(number, limit, limit + 3.0),
            _ => Formula::Compare(number, self.pick(&["<", "<=", ">", ">=", "<>"]), limit),
        }
    }

    /// With temporal functions nested `depth` deep. Only those read edges.
    pub fn formula(&mut self, depth: u32) -> Formula {
        match self.rng.u32(..8) {
            0 => Formula::Not(self.formula(depth).into()),
            1 => {
                let other = self.rng.u32(..=depth.min(1));
                Formula::Logic(self.pick(&["AND", "OR"]), [self.formula(depth), self.formula(other)].into())
            }
            _ if depth == 0 => self.test(),
            _ => self.call(depth),
        }
    }

    pub fn call(&mut self, depth: u32) -> Formula {
        let is_future = self.looks_ahead && self.rng.bool();
        let name = self.pick(if is_future { &FUTURE } else { &PAST });
        let mut parts = vec![self.operand(depth - 1)];
        if matches!(name, "since" | "until") {
            parts.insert(self.rng.usize(..2), self.operand(0));
        }
        let interval = match self.rng.u32(..12) {
            0 => Some(0),
            1 | 2 if !is_future => None,
            _ => Some(self.seconds()),
        };
        Formula::Temporal(name, parts, interval)
    }

    fn operand(&mut self, depth: u32) -> Formula {
        match self.rng.u32(..10) {
            0 | 1 if depth == 0 => self.edge(),
            2 if depth == 0 => Formula::Not(self.edge().into()),
            _ => self.formula(depth),
        }
    }
}
