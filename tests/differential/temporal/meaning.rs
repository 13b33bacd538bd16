//! The value of a formula at each instant, by a search of its whole interval.

use super::formula::{Formula, PAST};
use super::trace::Trace;
use crate::table::{Class, SECOND, Value};

/// A truth value with its margin, in the order that makes AND the lower of two and OR the higher.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Truth {
    False(f64),
    Unknown,
    True(f64),
}

const TRUE: Truth = Truth::True(f64::INFINITY);
const FALSE: Truth = Truth::False(f64::NEG_INFINITY);

impl Truth {
    fn of(is_true: bool, distance: f64) -> Self {
        if is_true { Self::True(distance.abs()) } else { Self::False(-distance.abs()) }
    }

    fn not(self) -> Self {
        self.known().map_or(self, |(is_true, margin)| Self::of(!is_true, margin))
    }

    fn and(self, other: Self) -> Self {
        if other < self { other } else { self }
    }

    fn or(self, other: Self) -> Self {
        if other > self { other } else { self }
    }

    pub fn known(self) -> Option<(bool, f64)> {
        match self {
            Self::False(margin) => Some((false, margin)),
            Self::Unknown => None,
            Self::True(margin) => Some((true, margin)),
        }
    }

    pub fn holds(self) -> Option<bool> {
        self.known().map(|(is_true, _)| is_true)
    }
}

/// `None` where a condition has no value, as between events.
pub type Values = Vec<Option<Truth>>;

impl Trace {
    pub fn values(&self, formula: &Formula) -> Values {
        let mut values = match *formula {
            Formula::Flag(column) => self.of_column(column, |flag| Truth::of(flag > 0.0, f64::INFINITY)),
            Formula::Compare(column, sign, limit) => self.of_column(column, |x| match sign {
                "<" => Truth::of(x < limit, x - limit),
                "<=" => Truth::of(x <= limit, x - limit),
                ">" => Truth::of(x > limit, x - limit),
                ">=" => Truth::of(x >= limit, x - limit),
                _ => Truth::of(x != limit, f64::INFINITY),
            }),
            Formula::Between(column, low, high) => self.of_column(column, |x| {
                Truth::of((low..=high).contains(&x), (x - low).abs().min((x - high).abs()))
            }),
            Formula::Edge(name, column) => self.edges(name, column),
            Formula::Not(ref part) => {
                self.values(part).into_iter().map(|value| value.map(Truth::not)).collect()
            }
            Formula::Logic(word, ref sides) => {
                let pairs = self.values(&sides[0]).into_iter().zip(self.values(&sides[1]));
                let join = if word == "AND" { Truth::and } else { Truth::or };
                pairs.map(|(a, b)| Some(join(a?, b?))).collect()
            }
            Formula::Temporal(name, ref parts, interval) => {
                let parts = Vec::from_iter(parts.iter().map(|part| self.values(part)));
                let reach = interval.map_or(i64::MAX, |seconds| seconds * SECOND);
                self.where_seen(|now| self.temporal(name, &parts, reach, now))
            }
        };
        for (value, instant) in values.iter_mut().zip(&self.instants) {
            *value = if instant.row.is_tuple() { *value } else { Some(Truth::Unknown) };
        }
        values
    }

    fn of_column(&self, column: usize, test: impl Fn(f64) -> Truth) -> Values {
        let holds = self.columns[column].class == Class::Step;
        let value = |cell: &Value| cell.number().map_or(Truth::Unknown, &test);
        self.instants.iter().map(|at| (at.is_given || holds).then(|| value(at.row.cell(column)))).collect()
    }

    fn where_seen(&self, mut value: impl FnMut(usize) -> Truth) -> Values {
        let instants = self.instants.iter().enumerate();
        instants.map(|(now, instant)| (instant.is_given || self.is_dense).then(|| value(now))).collect()
    }

    fn edges(&self, name: &str, column: usize) -> Values {
        let mut before: Option<&Value> = None;
        self.where_seen(|now| {
            let (row, was) = (&self.instants[now].row, before);
            let cell = row.cell(column);
            if !row.is_tuple() {
                before = None;
            } else if name == "changed" || !cell.is_null() {
                before = Some(cell);
            }
            let wanted = name == "changed" || *cell == Value::Bool(name == "rising");
            Truth::of(wanted && was.is_some_and(|was| was != cell), f64::INFINITY)
        })
    }

    fn temporal(&self, name: &str, parts: &[Values], reach: i64, now: usize) -> Truth {
        let b = parts.last().unwrap();
        let order: Vec<usize> = if PAST.contains(&name) {
            let begin = b.iter().position(|value| value.and_then(Truth::holds).is_some());
            (begin.unwrap_or(b.len())..=now).rev().collect()
        } else {
            (now..b.len()).collect()
        };
        if order.is_empty() {
            return Truth::Unknown;
        }
        let is_within = |at: &usize| (self.instants[*at].time - self.instants[now].time).abs() <= reach;
        let within = order.into_iter().take_while(is_within).filter_map(|at| Some((at, b[at]?)));
        match name {
            "once" | "eventually" => within.map(|(_, b)| b).fold(FALSE, Truth::or),
            "historically" | "throughout" => within.map(|(_, b)| b).fold(TRUE, Truth::and),
            _ => {
                let (mut best, mut so_far) = (FALSE, TRUE);
                for (at, b) in within {
                    best = best.or(b.and(so_far));
                    so_far = so_far.and(parts[0][at].unwrap_or(TRUE));
                }
                best
            }
        }
    }
}
