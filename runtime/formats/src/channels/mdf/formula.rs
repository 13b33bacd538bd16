//! The formula of an algebraic conversion, such as `2 * X + sin(X)`, in the notation of C.

use crate::value::parse_float;

/// Parentheses and signs within each other.
const DEEPEST: usize = 32;

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

const FUNCTIONS: [(&str, Unary); 18] = [
    ("abs", f64::abs),
    ("acos", f64::acos),
    ("arccos", f64::acos),
    ("arcsin", f64::asin),
    ("arctan", f64::atan),
    ("asin", f64::asin),
    ("atan", f64::atan),
    ("cos", f64::cos),
    ("cosh", f64::cosh),
    ("exp", f64::exp),
    ("ln", f64::ln),
    ("log", f64::ln),
    ("log10", f64::log10),
    ("sin", f64::sin),
    ("sinh", f64::sinh),
    ("sqrt", f64::sqrt),
    ("tan", f64::tan),
    ("tanh", f64::tanh),
];

/// Each with how tightly it binds. `^` is not among them, since some tools mean a power by it and others an exclusive or.
const OPERATORS: [(&str, u8, Binary); 9] = [
    ("**", POWER, f64::powf),
    ("*", 5, |a, b| a * b),
    ("/", 5, |a, b| a / b),
    ("+", 4, |a, b| a + b),
    ("-", 4, |a, b| a - b),
    ("<<", 3, |a, b| a.trunc() * b.trunc().exp2()),
    (">>", 3, |a, b| (a.trunc() / b.trunc().exp2()).floor()),
    ("&", 2, |a, b| (a as i64 & b as i64) as f64),
    ("|", 1, |a, b| (a as i64 | b as i64) as f64),
];
const POWER: u8 = 6;

pub enum Formula {
    Raw,
    Number(f64),
    Unary(Unary, Box<Self>),
    /// Applied from left to right.
    Chain(Box<Self>, Vec<(Binary, Self)>),
}

impl Formula {
    pub fn parse(text: &str) -> Option<Self> {
        let mut parser = Parser(text);
        parser.chain(0, 0).filter(|_| parser.0.trim().is_empty())
    }

    pub fn at(&self, raw: f64) -> f64 {
        match self {
            Self::Raw => raw,
            Self::Number(number) => *number,
            Self::Unary(function, argument) => function(argument.at(raw)),
            Self::Chain(first, rest) => {
                rest.iter().fold(first.at(raw), |left, (operator, right)| operator(left, right.at(raw)))
            }
        }
    }
}

struct Parser<'a>(&'a str);

impl Parser<'_> {
    fn eat(&mut self, mark: &str) -> bool {
        self.0.trim_start().strip_prefix(mark).map(|rest| self.0 = rest).is_some()
    }

    /// Takes the operators that bind at least as tightly as `least`.
    fn chain(&mut self, least: u8, depth: usize) -> Option<Formula> {
        let (first, mut rest) = (self.operand(depth)?, Vec::new());
        while let Some(&(_, binding, operator)) =
            OPERATORS.iter().find(|&&(mark, binding, _)| binding >= least && self.eat(mark))
        {
            rest.push((operator, self.chain(POWER.min(binding + 1), depth + 1)?));
        }
        Some(if rest.is_empty() { first } else { Formula::Chain(first.into(), rest) })
    }

    fn before(&mut self, mark: &str, depth: usize) -> Option<Formula> {
        self.chain(0, depth + 1).filter(|_| self.eat(mark))
    }

    fn operand(&mut self, depth: usize) -> Option<Formula> {
        if depth > DEEPEST {
            return None;
        } else if self.eat("(") {
            return self.before(")", depth);
        } else if self.eat("-") {
            return Some(Formula::Unary(|value| -value, self.chain(POWER, depth + 1)?.into()));
        } else if self.eat("+") {
            return self.chain(POWER, depth + 1);
        }
        let text = self.0.trim_start();
        let (is_decimal, mut previous) =
            (!text.starts_with(char::is_alphabetic) && !text.starts_with("0x"), ' ');
        let end = text.find(|next: char| {
            let is_in_exponent = matches!(std::mem::replace(&mut previous, next), 'e' | 'E') && is_decimal;
            !(next.is_ascii_alphanumeric() || next == '.' || is_in_exponent && matches!(next, '-' | '+'))
        });
        let word;
        (word, self.0) = text.split_at(end.unwrap_or(text.len()));
        let word = word.to_ascii_lowercase();
        Some(match &word[..] {
            "x" | "x1" => Formula::Raw,
            "pow" if self.eat("(") => {
                Formula::Chain(self.before(",", depth)?.into(), vec![(f64::powf, self.before(")", depth)?)])
            }
            _ if self.eat("(") => {
                let &(_, function) = FUNCTIONS.iter().find(|(name, _)| *name == word)?;
                Formula::Unary(function, self.before(")", depth)?.into())
            }
            _ => Formula::Number(match word.strip_prefix("0x") {
                Some(digits) => u64::from_str_radix(digits, 16).ok()? as f64,
                None => parse_float(&word)?,
            }),
        })
    }
}
