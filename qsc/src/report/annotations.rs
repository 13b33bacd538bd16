//! Diagnostics as the workflow commands that GitHub, Gitea and Forgejo show beside a plan's lines.

use crate::diagnostic::{Diagnostic, Severity};

fn escaped(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

pub fn github(path: &str, text: &str, diagnostic: &Diagnostic) -> String {
    let level = match diagnostic.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Hint => "notice",
    };
    let (path, text) = diagnostic.source(path, text);
    let file = escaped(&path).replace(':', "%3A").replace(',', "%2C");
    let lines = [&diagnostic.message].into_iter().chain(&diagnostic.notes).chain(&diagnostic.fixes);
    let message = escaped(&lines.map(String::as_str).collect::<Vec<_>>().join("\n"));
    format!("::{level} file={file},line={},title=qsc::{message}\n", diagnostic.line(text))
}
