//! How a channel's raw values become physical ones: the CC block.

use std::collections::HashMap;
use std::sync::Arc;

use super::block::{Block, Blocks, damaged};
use super::formula::Formula;
use crate::{Datum, quoted};

/// Tables within tables.
const DEEPEST: usize = 8;
/// The link of the first text or conversion that a table has.
const REFERENCES: usize = 4;

/// What an entry of a table gives.
enum Outcome {
    Nothing,
    Number(f64),
    Text(String),
    Converted(Arc<Conversion>),
}

enum Rule {
    Identity,
    Linear {
        offset: f64,
        factor: f64,
    },
    Rational([f64; 6]),
    Formula(Formula),
    Points {
        points: Vec<[f64; 2]>,
        is_interpolated: bool,
    },
    /// Each with its lower and its upper end, and then the default.
    Ranges(Vec<([f64; 2], Outcome)>, Outcome),
    Texts(Vec<(String, Outcome)>, Outcome),
    /// Completes "the channel …".
    Unread(String),
}

pub struct Conversion {
    rule: Rule,
    pub unit: String,
    pub gives: Gives,
    /// Of the tables within it.
    depth: usize,
}

#[derive(Clone, Default)]
pub struct Gives {
    pub numbers: bool,
    /// The bytes of its longest text, if it has any.
    pub text: Option<usize>,
    /// Why it cannot be applied.
    pub obstacle: Option<String>,
}

/// A file's conversions by their addresses. Many channels can share one.
#[derive(Default)]
pub struct Conversions(HashMap<u64, Arc<Conversion>>);

impl Conversions {
    pub fn read(
        &mut self,
        blocks: &mut Blocks,
        address: u64,
        depth: usize,
    ) -> Result<Arc<Conversion>, String> {
        let known = self.0.get(&address);
        if depth + known.map_or(0, |known| known.depth) > DEEPEST {
            return Err(damaged(address, "is a conversion within too many others"));
        } else if let Some(known) = known {
            return Ok(known.clone());
        }
        let block = blocks.read(address, &[b"CC"])?;
        let conversion = Conversion::new(self.rule(blocks, &block, depth)?, blocks.text(block.link(1))?);
        Ok(self.0.entry(address).or_insert(conversion.into()).clone())
    }

    fn outcome(&mut self, blocks: &mut Blocks, address: u64, depth: usize) -> Result<Outcome, String> {
        if address != 0 && &blocks.read(address, &[b"TX", b"MD", b"CC"])?.id == b"CC" {
            return self.read(blocks, address, depth + 1).map(Outcome::Converted);
        }
        blocks.text(address).map(|text| if text.is_empty() { Outcome::Nothing } else { Outcome::Text(text) })
    }

    fn rule(&mut self, blocks: &mut Blocks, block: &Block, depth: usize) -> Result<Rule, String> {
        let values = (0..block.number(6, 2)? as usize).map(|index| block.number(24 + 8 * index, 8));
        let values = values.map(|bits| bits.map(f64::from_bits)).collect::<Result<Vec<_>, _>>()?;
        let reference = |index: usize| block.link(REFERENCES + index);
        Ok(match (block.number(0, 1)?, &values[..]) {
            (0, _) | (1, [0.0, 1.0, ..]) => Rule::Identity,
            (1, &[offset, factor, ..]) => Rule::Linear { offset, factor },
            (2, &[a, b, c, d, e, f, ..]) => Rule::Rational([a, b, c, d, e, f]),
            (3, _) => {
                let text = blocks.text(reference(0))?;
                let unread = || Rule::Unread(format!("has the formula {}, which is not read", quoted(&text)));
                Formula::parse(&text).map_or_else(unread, Rule::Formula)
            }
            (kind @ (4 | 5), [_, _, ..]) => {
                let mut points = values.as_chunks().0.to_vec();
                points.sort_by(|[a, _], [b, _]| a.total_cmp(b));
                Rule::Points { points, is_interpolated: kind == 4 }
            }
            (6, &[ref ranges @ .., default]) => {
                let ranges = ranges
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&[low, high, value]| ([low, high], Outcome::Number(value)));
                Rule::Ranges(ranges.collect(), Outcome::Number(default))
            }
            (kind @ (7 | 8), _) => {
                let mut ranges = Vec::new();
                for (index, ends) in values.chunks_exact(kind as usize - 6).enumerate() {
                    ranges.push((
                        [ends[0], ends[ends.len() - 1]],
                        self.outcome(blocks, reference(index), depth)?,
                    ));
                }
                let default = self.outcome(blocks, reference(ranges.len()), depth)?;
                Rule::Ranges(ranges, default)
            }
            (9, &[ref numbers @ .., default]) => {
                let mut texts = Vec::new();
                for (index, &number) in numbers.iter().enumerate() {
                    texts.push((blocks.text(reference(index))?, Outcome::Number(number)));
                }
                Rule::Texts(texts, Outcome::Number(default))
            }
            (10, _) => {
                let mut texts = Vec::new();
                for index in (0..block.number(4, 2)? as usize / 2).map(|pair| 2 * pair) {
                    texts.push((
                        blocks.text(reference(index))?,
                        self.outcome(blocks, reference(index + 1), depth)?,
                    ));
                }
                // Without a default, any other text stays as it is.
                let default = match reference(2 * texts.len()) {
                    0 => Outcome::Converted(Conversion::new(Rule::Identity, String::new()).into()),
                    address => self.outcome(blocks, address, depth)?,
                };
                Rule::Texts(texts, default)
            }
            (11, _) => Rule::Unread("has a table of texts for its bits, which is not read".into()),
            (kind, _) => Rule::Unread(format!("has a conversion of the type {kind} that is not valid")),
        })
    }
}

impl Conversion {
    fn new(rule: Rule, mut unit: String) -> Self {
        let (mut gives, mut depth) = (Gives::default(), 0);
        let outcomes: Vec<&Outcome> = match &rule {
            Rule::Ranges(entries, default) => entries.iter().map(|entry| &entry.1).chain([default]).collect(),
            Rule::Texts(entries, default) => entries.iter().map(|entry| &entry.1).chain([default]).collect(),
            Rule::Unread(why) => {
                gives.obstacle = Some(why.clone());
                Vec::new()
            }
            _ => vec![&Outcome::Number(0.0)],
        };
        for outcome in outcomes {
            match outcome {
                Outcome::Nothing => {}
                Outcome::Number(_) => gives.numbers = true,
                Outcome::Text(text) => gives.text = gives.text.max(Some(text.len())),
                Outcome::Converted(_) if matches!(rule, Rule::Texts(..)) => gives.text = Some(0),
                Outcome::Converted(inner) => {
                    gives.numbers |= inner.gives.numbers;
                    gives.text = gives.text.max(inner.gives.text);
                    gives.obstacle = gives.obstacle.or_else(|| inner.gives.obstacle.clone());
                    depth = depth.max(inner.depth + 1);
                    if unit.is_empty() {
                        unit.clone_from(&inner.unit);
                    }
                }
            }
        }
        Self { rule, unit, gives, depth }
    }

    pub fn is_identity(&self) -> bool {
        matches!(self.rule, Rule::Identity)
    }

    pub fn takes_text(&self) -> bool {
        matches!(self.rule, Rule::Texts(..))
    }

    /// Its offset and its factor.
    pub fn linear(&self) -> Option<(f64, f64)> {
        if let Rule::Linear { offset, factor } = self.rule { Some((offset, factor)) } else { None }
    }

    pub fn apply<'a>(&'a self, raw: Datum<'a>) -> Datum<'a> {
        let x = match raw {
            Datum::Null => return raw,
            Datum::Float(value) if value.is_nan() => return Datum::Null,
            Datum::Float(value) => value,
            Datum::Integer(value) => value as f64,
            _ => f64::NAN,
        };
        let outcome = match &self.rule {
            Rule::Identity => return raw,
            Rule::Linear { offset, factor } => return Datum::Float(x * factor + offset),
            Rule::Rational([a, b, c, d, e, f]) => {
                return Datum::Float((a * x * x + b * x + c) / (d * x * x + e * x + f));
            }
            Rule::Formula(formula) => return Datum::Float(formula.at(x)),
            Rule::Points { points, is_interpolated } => {
                return Datum::Float(look_up(points, *is_interpolated, x));
            }
            Rule::Ranges(ranges, default) => {
                // A range of floats ends below its upper end, unless it is one value.
                let is_whole = matches!(raw, Datum::Integer(_));
                let has =
                    |&[low, high]: &[f64; 2]| x == low || low < x && (x < high || is_whole && x == high);
                ranges.iter().find(|(ends, _)| has(ends)).map_or(default, |(_, outcome)| outcome)
            }
            Rule::Texts(texts, default) => texts
                .iter()
                .find(|(text, _)| raw == Datum::Text(text))
                .map_or(default, |(_, outcome)| outcome),
            Rule::Unread(_) => &Outcome::Nothing,
        };
        match outcome {
            Outcome::Nothing => Datum::Null,
            Outcome::Number(number) => Datum::Float(*number),
            Outcome::Text(text) => Datum::Text(text),
            Outcome::Converted(inner) => inner.apply(raw),
        }
    }
}

/// Beyond the points it gives the value of the outermost. Midway between two, the nearest is the lower.
fn look_up(points: &[[f64; 2]], is_interpolated: bool, x: f64) -> f64 {
    let above = points.partition_point(|&[key, _]| key <= x);
    let ([x0, y0], [x1, y1]) = (points[above.saturating_sub(1)], points[above.min(points.len() - 1)]);
    match is_interpolated {
        _ if x0 == x1 || x0 == x => y0,
        true => y0 + (y1 - y0) / (x1 - x0) * (x - x0),
        false if x - x0 <= x1 - x => y0,
        false => y1,
    }
}
