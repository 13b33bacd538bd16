//! Cuts the text of a DBC file into statements, and those into tokens.

use std::str::FromStr;

use crate::diagnostic::{Diagnostic, Place, Result, error};

/// Those that do not end in an underscore, as all others do.
const PLAIN_KEYWORDS: [&str; 2] = ["VERSION", "FILTER"];
const KEYWORDS: [&str; 12] =
    ["BA_", "BO_", "BS_", "BU_", "CAT_", "CM_", "ENVVAR_", "EV_", "NS_", "SG", "SIG", "VAL_"];

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn begins_statement(line: &str) -> bool {
    let word = line.trim_start().split(|c| !is_in_name(c)).next().unwrap_or_default();
    let is_keyword = word.ends_with('_') && KEYWORDS.iter().any(|start| word.starts_with(start));
    is_keyword || PLAIN_KEYWORDS.contains(&word)
}

/// Where the next quote is that no backslash comes before.
fn next_quote(text: &str) -> Option<usize> {
    text.match_indices('"').map(|(at, _)| at).find(|&at| !text[..at].ends_with('\\'))
}

/// Whether `line` ends within quotes, if it begins so or not. Comments often have quotes in them that are not
/// escaped, or a backslash at their end, so `";` at the end of a line always closes one.
fn ends_in_quotes(mut line: &str, mut is_quoted: bool) -> bool {
    if line.trim_end().strip_suffix(';').is_some_and(|rest| rest.trim_end().ends_with('"')) {
        return false;
    }
    while let Some(at) = next_quote(line).filter(|&at| is_quoted || !line[..at].contains("//")) {
        (line, is_quoted) = (&line[at + 1..], !is_quoted);
    }
    is_quoted
}

/// The place of each. One begins with a line whose first word is a keyword, and goes on to the next such line.
pub fn split(text: &str) -> Result<Vec<Place>> {
    let (mut places, mut is_quoted, mut at) = (Vec::<Place>::new(), false, 0);
    for line in text.split_inclusive('\n') {
        if !is_quoted && begins_statement(line) {
            places.push(at..at);
        }
        at += line.len();
        if let Some(last) = places.last_mut() {
            last.end = at;
            is_quoted =
                !text[last.start..].trim_start().starts_with("SG_ ") && ends_in_quotes(line, is_quoted);
        }
    }
    match places.last() {
        Some(last) if is_quoted => Err(error!(
            &Statement::new(text, last.clone()).line(),
            "a quote in this statement is never closed"
        )
        .fix("end its text with \";")),
        _ => Ok(places),
    }
}

/// What is left of a statement.
#[derive(Clone)]
pub struct Statement<'a> {
    rest: &'a str,
    /// Where that ends in the file.
    end: usize,
}

impl<'a> Statement<'a> {
    pub fn new(text: &'a str, place: Place) -> Self {
        let mut statement = Self { rest: &text[place.clone()], end: place.end };
        statement.advance(0);
        statement
    }

    /// Passes so many bytes, and the blanks and comments after them.
    fn advance(&mut self, bytes: usize) -> &'a str {
        let passed = &self.rest[..bytes];
        self.rest = self.rest[bytes..].trim_start_matches(|c: char| c.is_whitespace() || c.is_control());
        while self.rest.starts_with("//") {
            self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest.trim_start());
        }
        passed
    }

    pub fn is_over(&self) -> bool {
        self.rest.is_empty()
    }

    /// The rest of its line.
    pub fn line(&self) -> Place {
        let start = self.end - self.rest.len();
        start..start + self.rest.lines().next().unwrap_or_default().trim_end().len()
    }

    pub fn expected(&self, what: &str) -> Diagnostic {
        let start = self.line().start;
        error!(
            &(start..start + self.rest.find(char::is_whitespace).unwrap_or(self.rest.len())),
            "{what} has to stand here"
        )
    }

    /// Passes `sign` if that is next.
    pub fn has(&mut self, sign: char) -> bool {
        self.rest.starts_with(sign) && !self.advance(1).is_empty()
    }

    pub fn sign(&mut self, sign: char) -> Result<()> {
        if self.has(sign) { Ok(()) } else { Err(self.expected(&format!("`{sign}`"))) }
    }

    pub fn name(&mut self) -> Result<&'a str> {
        match self.rest.find(|c| !is_in_name(c)).unwrap_or(self.rest.len()) {
            0 => Err(self.expected("a name")),
            length => Ok(self.advance(length)),
        }
    }

    fn parsed<T: FromStr>(&mut self, length: usize, what: &str) -> Result<T> {
        let value = self.rest[..length].parse().map_err(|_| self.expected(what))?;
        self.advance(length);
        Ok(value)
    }

    /// One without a sign.
    pub fn count<T: FromStr>(&mut self) -> Result<T> {
        self.parsed(
            self.rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(self.rest.len()),
            "a whole number",
        )
    }

    pub fn number<T: FromStr>(&mut self) -> Result<T> {
        let is_past = |c: char| !c.is_ascii_digit() && !"+-.eE".contains(c);
        self.parsed(self.rest.find(is_past).unwrap_or(self.rest.len()), "a number")
    }

    /// Text in quotes. Where none closes it, one after a backslash does.
    pub fn text(&mut self) -> Result<String> {
        let inner = self.rest.strip_prefix('"');
        let end = inner.and_then(|inner| next_quote(inner).or(inner.rfind('"')));
        let end = end.ok_or_else(|| self.expected("text in quotes"))?;
        Ok(self.advance(end + 2)[1..=end].replace("\\\"", "\""))
    }

    /// Passes all before the first word that has `sign`, and says whether there is one.
    pub fn pass_to(&mut self, sign: char) -> bool {
        while !self.is_over() {
            let word = self.rest.split(char::is_whitespace).next().unwrap_or_default();
            if word.contains(sign) {
                return true;
            }
            self.advance(word.len());
        }
        false
    }

    /// Goes on to a further statement after a semicolon, if there is one.
    pub fn pass_semicolon(&mut self) -> bool {
        while !self.is_over() {
            if self.has(';') && begins_statement(self.rest) {
                return true;
            } else if self.rest.starts_with('"') && self.text().is_ok() {
                continue;
            }
            let first = self.rest.chars().next().map_or(0, char::len_utf8);
            self.advance(self.rest[first..].find([';', '"']).map_or(self.rest.len(), |at| first + at));
        }
        false
    }
}
