//! From text to `sqlparser`'s tree, with DuckDB's precedences.

use std::any::TypeId;

use sqlparser::ast::{Expr, UnaryOperator};
use sqlparser::dialect::{Dialect, DuckDbDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer, TokenizerError};

use crate::diagnostic::{Diagnostic, Place, Result, error};
use crate::plan::Sql;

pub const MOST_TOKENS: usize = 8000;
pub const DEEPEST: usize = 400;

/// The words that expressions are built with. Any other can name a column, also where some
/// dialect reserves it.
const STRUCTURE: [Keyword; 26] = {
    use Keyword::*;
    [
        AND, AS, BETWEEN, CASE, CAST, DISTINCT, DOUBLE, ELSE, END, FALSE, FILTER, FROM, IN, IS, LIKE, NOT,
        NULL, OR, OVER, PRECISION, SELECT, THEN, TRUE, TRY_CAST, WHEN, WHERE,
    ]
};

/// `sqlparser` takes `^` for a loosely binding xor. In DuckDB it is a power, a sign binds tighter
/// still, and the bitwise operators are all on one level.
#[derive(Debug)]
struct Precedences;

const BITWISE: u8 = 22;
const POWER: u8 = 45;

impl Dialect for Precedences {
    fn dialect(&self) -> TypeId {
        TypeId::of::<DuckDbDialect>()
    }

    fn is_identifier_start(&self, character: char) -> bool {
        DuckDbDialect.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        DuckDbDialect.is_identifier_part(character)
    }

    fn supports_filter_during_aggregation(&self) -> bool {
        true
    }

    fn supports_named_fn_args_with_assignment_operator(&self) -> bool {
        true
    }

    fn supports_bitwise_shift_operators(&self) -> bool {
        true
    }

    fn supports_numeric_literal_underscores(&self) -> bool {
        true
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<std::result::Result<u8, ParserError>> {
        match parser.peek_token_ref().token {
            Token::Caret => Some(Ok(POWER)),
            Token::Ampersand | Token::Pipe | Token::ShiftLeft | Token::ShiftRight => Some(Ok(BITWISE)),
            _ => None,
        }
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<std::result::Result<Expr, ParserError>> {
        let (op, precedence) = match parser.peek_token_ref().token {
            Token::Minus => (UnaryOperator::Minus, POWER),
            Token::Plus => (UnaryOperator::Plus, POWER),
            Token::Tilde => (UnaryOperator::BitwiseNot, BITWISE),
            // `sqlparser` would take a CASE with a mistake in it for a column.
            Token::Word(ref word) if word.keyword == Keyword::CASE => {
                parser.advance_token();
                return Some(parser.parse_case_expr());
            }
            _ => return None,
        };
        parser.advance_token();
        Some(parser.parse_subexpr(precedence).map(|expr| Expr::UnaryOp { op, expr: Box::new(expr) }))
    }
}

pub fn offset(text: &str, location: Location) -> usize {
    let before: usize =
        text.split_inclusive('\n').take(location.line.saturating_sub(1) as usize).map(str::len).sum();
    let line = text[before..].chars().take(location.column.saturating_sub(1) as usize);
    before + line.map(char::len_utf8).sum::<usize>()
}

/// Where a part of the expression stands in the plan.
pub fn place(sql: &Sql, span: Span) -> Place {
    if span.start.line == 0 {
        return sql.at.clone();
    }
    if sql.resolved.is_some() {
        return place_of(span);
    }
    sql.place(offset(&sql.text, span.start)..offset(&sql.text, span.end))
}

/// The span by which a part of a query carries its place in the plan.
pub fn span_of(at: &Place) -> Span {
    Span::new(Location::new(1, at.start as u64 + 1), Location::new(1, at.end as u64 + 1))
}

pub fn place_of(span: Span) -> Place {
    span.start.column.saturating_sub(1) as usize..span.end.column.saturating_sub(1) as usize
}

fn hexadecimal(digits: &str) -> Option<Token> {
    let value = i64::from_str_radix(&digits.replace('_', ""), 16).ok()?;
    Some(Token::Number(value.to_string(), false))
}

/// Joins `**` into a power, reads `0x21A`, and frees the words that are keywords only elsewhere.
fn adapt(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut adapted: Vec<TokenWithSpan> = Vec::new();
    let mut is_type = false;
    for mut next in tokens {
        match (&mut next.token, adapted.last_mut()) {
            (Token::Whitespace(_), _) => continue,
            (Token::Mul, Some(last)) if last.token == Token::Mul && last.span.end == next.span.start => {
                last.token = Token::Caret;
                continue;
            }
            // `X'1F'` is the same token, but one character longer.
            (Token::HexStringLiteral(digits), _)
                if next.span.end.column == next.span.start.column + digits.len() as u64 + 2 =>
            {
                next.token = hexadecimal(digits).unwrap_or(next.token.clone());
            }
            (Token::Word(word), Some(last))
                if word.value.starts_with('X')
                    && last.token == Token::Number("0".into(), false)
                    && last.span.end == next.span.start =>
            {
                if let Some(number) = hexadecimal(&word.value[1..]) {
                    (last.token, last.span.end) = (number, next.span.end);
                    continue;
                }
            }
            (Token::Word(word), _) if !is_type && !STRUCTURE.contains(&word.keyword) => {
                word.keyword = Keyword::NoKeyword;
            }
            _ => {}
        }
        is_type = matches!(&next.token, Token::Word(word) if word.keyword == Keyword::AS)
            || next.token == Token::DoubleColon;
        adapted.push(next);
    }
    adapted
}

pub fn too_large(at: &Place) -> Diagnostic {
    error!(at, "this expression is too long or too deeply nested")
        .note(format!("the limits are {MOST_TOKENS} tokens and a depth of {DEEPEST}"))
        .fix("split it into several entries of a `select`")
}

/// Where some text fails to be SQL, and why.
pub struct Fault(pub Span, pub String);

pub fn tokenize(text: &str) -> std::result::Result<Vec<TokenWithSpan>, Fault> {
    let tokens = Tokenizer::new(&Precedences, text).tokenize_with_location();
    let fault =
        |TokenizerError { location, message }| Fault(Span::new(location, location), message.to_lowercase());
    tokens.map(adapt).map_err(fault)
}

/// The expression with which `tokens` begin, and how many it takes. `Err(None)` if it is too large.
pub fn leading(tokens: Vec<TokenWithSpan>) -> std::result::Result<(Expr, usize), Option<Fault>> {
    if tokens.len() > MOST_TOKENS {
        return Err(None);
    }
    let spans: Vec<Span> = tokens.iter().map(|token| token.span).collect();
    let mut parser =
        Parser::new(&Precedences).with_recursion_limit(DEEPEST).with_tokens_with_locations(tokens);
    match parser.parse_expr() {
        Ok(expr) => Ok((expr, parser.index().min(spans.len()))),
        Err(ParserError::RecursionLimitExceeded) => Err(None),
        Err(ParserError::ParserError(why) | ParserError::TokenizerError(why)) => {
            // The parser names the place only in its message.
            let found =
                spans.iter().find_map(|span| Some((*span, why.strip_suffix(&span.start.to_string())?)));
            let (span, why) = found.unwrap_or((spans.last().copied().unwrap_or(Span::empty()), &why));
            let why = why.replace("Expected:", "expected").replace("found: EOF", "found the end");
            let why = if why.starts_with("No infix parser") { "this is no operator of SQL" } else { &why };
            Err(Some(Fault(span, why.replace("found:", "found"))))
        }
    }
}

pub fn invalid(text: &str, at: &Place, why: &str) -> Diagnostic {
    let fix = if text.contains("&&") || text.contains('!') && !text.contains("!=") {
        "SQL has AND, OR and NOT"
    } else if why.starts_with("expected END") {
        "close the CASE with END"
    } else if why.starts_with("expected an expression, found the end") {
        "add what is missing at its end, or remove its last operator or comma"
    } else if why.starts_with("expected an operator") {
        "put an operator such as * before this; a name with a space goes in double quotes"
    } else if why.starts_with("unterminated string") {
        "close the text with ', and write a ' within it twice"
    } else {
        "expressions are SQL, with 'text' in single quotes and \"odd names\" in double quotes"
    };
    error!(at, "invalid expression: {why}").fix(fix)
}

pub fn parse(sql: &Sql) -> Result<Expr> {
    let invalid = |Fault(span, why)| invalid(&sql.text, &place(sql, span), &why);
    let tokens = tokenize(&sql.text).map_err(invalid)?;
    let (expr, count) =
        leading(tokens.clone()).map_err(|fault| fault.map_or_else(|| too_large(&sql.at), invalid))?;
    match tokens.get(count) {
        None => Ok(expr),
        Some(TokenWithSpan { token, span }) => {
            Err(invalid(Fault(*span, format!("expected an operator, found `{token}`"))))
        }
    }
}
