//! Messages that point into a plan.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

pub use qsc_formats::counted;

/// Bytes of a file's text.
pub type Place = Range<usize>;

pub type Result<T> = std::result::Result<T, Diagnostic>;

/// A value, and where the plan says it.
#[derive(Clone, Debug)]
pub struct At<T> {
    pub value: T,
    pub at: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
    /// Nothing is wrong, but something could be better.
    Hint,
}

/// A file beside the plan, by the name that the plan gives it.
#[derive(Debug)]
pub struct Companion {
    pub name: String,
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub at: Place,
    pub notes: Vec<String>,
    pub fixes: Vec<String>,
    /// Set if its place is not in the plan.
    pub file: Option<Arc<Companion>>,
}

/// An error at a place, with its message as for `format!`.
macro_rules! error {
    ($at:expr, $($message:tt)+) => {
        $crate::diagnostic::Diagnostic::error($at, format!($($message)+))
    };
}
pub(crate) use error;

impl Diagnostic {
    pub fn error(at: &Place, message: impl Into<String>) -> Self {
        let (notes, fixes, file) = Default::default();
        Self { severity: Severity::Error, message: message.into(), at: at.clone(), notes, fixes, file }
    }

    pub fn warning(at: &Place, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(at, message) }
    }

    pub fn hint(at: &Place, message: impl Into<String>) -> Self {
        Self { severity: Severity::Hint, ..Self::error(at, message) }
    }

    pub fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.fixes.push(fix.into());
        self
    }

    pub fn within(self, file: &Arc<Companion>) -> Self {
        Self { file: Some(file.clone()), ..self }
    }

    /// The path and the text of the file that it points into, given those of the plan.
    pub fn source<'a>(&'a self, path: &'a str, text: &'a str) -> (Cow<'a, str>, &'a str) {
        let Some(file) = &self.file else { return (path.into(), text) };
        let beside = Path::new(path).parent().unwrap_or(Path::new("")).join(&file.name);
        (printable(&beside.to_string_lossy()).into_owned().into(), &file.text)
    }

    /// Suggests the nearest of `known` for `word`, or else lists them as `what`.
    pub fn suggest<'a>(self, word: &str, what: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<&str> = known.into_iter().collect();
        match qsc_formats::channels::nearest(word, &known) {
            Some(near) => self.fix(format!("did you mean `{near}`?")),
            None if known.is_empty() => self,
            None => self.fix(format!("{what} are {}", list(&known))),
        }
    }

    /// The line of its place, from 1.
    pub fn line(&self, text: &str) -> usize {
        1 + text.bytes().take(self.at.start).filter(|&byte| byte == b'\n').count()
    }

    pub fn render(&self, path: &str, text: &str, coloured: bool) -> String {
        let (path, text) = self.source(path, text);
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Hint => Level::INFO.with_name("hint"),
        };
        let boundary =
            |at: usize| (0..=at.min(text.len())).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0);
        let place = AnnotationKind::Primary.span(boundary(self.at.start)..boundary(self.at.end));
        let report = level
            .primary_title(printable(&self.message))
            .element(Snippet::source(text).path(path).annotation(place))
            .elements(self.notes.iter().map(|note| Level::NOTE.message(printable(note))))
            .elements(self.fixes.iter().map(|fix| Level::HELP.message(printable(fix))));
        let renderer = if coloured { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[report]) + "\n"
    }
}

/// "`a`, `b` and `c`", cut short where that would be long.
pub fn list(names: &[&str]) -> String {
    match names {
        [] => String::new(),
        [name] => format!("`{name}`"),
        [first @ .., last] if names.len() <= 60 => format!("`{}` and `{last}`", first.join("`, `")),
        _ => format!("`{}` and {} more", names[..30].join("`, `"), names.len() - 30),
    }
}

/// Users' text on one line, unable to steer a terminal or to reorder what stands around it.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.into() }).collect()
}
