//! A plan's text, compiled: what the library gives its callers.

use std::fmt::{self, Display};
use std::path::Path;

use crate::admit::Options;
use crate::analysis::{Analysis, analyse};
use crate::diagnostic::Diagnostic;
use crate::emit::{self, File};
use crate::offers::{self, Hint, Offer};
use crate::{parse, plan, profile, report};

/// The content of a file, and the path by which messages call it.
#[derive(Clone, Debug)]
pub struct Text {
    pub(crate) path: String,
    pub(crate) text: String,
    pub(crate) companions: plan::Companions,
}

/// TOML knows no line that ends with CR alone.
fn with_line_feeds(text: &str) -> String {
    text.split("\r\n").map(|part| part.replace('\r', "\n")).collect::<Vec<_>>().join("\r\n")
}

impl Text {
    pub fn new(path: &str, text: &str) -> Self {
        Self {
            path: path.into(),
            text: with_line_feeds(text.trim_start_matches('\u{feff}')),
            companions: Default::default(),
        }
    }

    /// Gives a plan the `text` of a file that it calls `name`: rules, a board or functions.
    pub fn with_file(mut self, name: &str, text: &str) -> Self {
        self.companions.0.push((name.into(), Ok(Self::new(name, text).text)));
        self
    }

    pub(crate) fn render(&self, diagnostics: &[Diagnostic], coloured: bool) -> String {
        diagnostics
            .iter()
            .map(|diagnostic| diagnostic.render(&self.path, &self.text, coloured) + "\n")
            .collect()
    }

    pub(crate) fn annotations(&self, diagnostics: &[Diagnostic]) -> String {
        diagnostics
            .iter()
            .map(|diagnostic| report::annotations::github(&self.path, &self.text, diagnostic))
            .collect()
    }
}

/// A plan or profile with mistakes. It displays each with its line and a fix.
#[derive(Debug)]
pub struct Invalid {
    pub(crate) file: Text,
    pub(crate) errors: Vec<Diagnostic>,
}

impl Display for Invalid {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.file.render(&self.errors, false))
    }
}

impl std::error::Error for Invalid {}

/// A valid plan, admitted or rejected.
pub struct Compilation {
    pub(crate) file: Text,
    pub(crate) analysis: Analysis,
    /// Paths that a run is known to read in place of the plan's.
    pub(crate) other_inputs: Vec<String>,
    offers: Vec<Offer>,
    hints: Vec<Hint>,
    warnings: Vec<Diagnostic>,
}

/// Admits or rejects `plan`, with the costs of `profile` if there is one.
pub fn compile(plan: Text, profile: Option<Text>, options: Options) -> Result<Compilation, Invalid> {
    let read = |file: Text| profile::parse(&file.text).map_err(|error| Invalid { file, errors: vec![error] });
    let profile = profile.map(read).transpose()?;
    let analysed = parse::parse(&plan.text, &plan.companions)
        .and_then(|parsed| analyse(parsed, profile.as_ref(), options).map_err(|error| vec![error]));
    match analysed {
        Err(errors) => Err(Invalid { file: plan, errors }),
        Ok(analysis) => Ok(Compilation::of(plan, analysis, profile.as_ref())),
    }
}

impl Compilation {
    pub(crate) fn of(file: Text, analysis: Analysis, profile: Option<&profile::Profile>) -> Self {
        let is_wanted = !analysis.options.no_offers;
        let has_offers = is_wanted && !analysis.is_admitted() && analysis.accordance.objections.is_empty();
        let mut offers = if has_offers { offers::offers(&analysis, profile) } else { Vec::new() };
        let hints = if is_wanted { offers::hints(&analysis, profile) } else { Vec::new() };
        let remedy = hints.iter().find(|hint| has_offers && hint.is_admitted && !hint.is_conditional);
        offers.splice(..0, remedy.map(|hint| hint.offer.clone()));
        Self { file, warnings: analysis.warnings(profile), analysis, other_inputs: Vec::new(), offers, hints }
    }

    pub fn is_admitted(&self) -> bool {
        self.analysis.is_admitted()
    }

    /// The table that `qsc check` prints.
    pub fn report(&self) -> String {
        self.report_with(false)
    }

    pub(crate) fn report_with(&self, graph: bool) -> String {
        report::text::render(self.name(), &self.analysis, graph)
    }

    /// The hints and warnings, and the reasons for a rejection with what would be admitted.
    pub fn messages(&self) -> String {
        self.file.render(&[self.hints(), self.diagnostics()].concat(), false)
    }

    /// What `qsc check --json` prints.
    pub fn json(&self) -> String {
        format!("{:#}", self.json_value())
    }

    pub(crate) fn json_value(&self) -> serde_json::Value {
        let Self { file: Text { path, text, .. }, analysis, .. } = self;
        let mut report = report::json::render(path, text, analysis, &self.offers, &self.warnings);
        if analysis.plan.target.chip().is_some() {
            report["hints"] =
                self.hints.iter().map(|hint| report::json::hint(text, analysis, hint)).collect();
        }
        report
    }

    pub(crate) fn hints(&self) -> Vec<Diagnostic> {
        self.hints.iter().map(|hint| hint.diagnostic.clone()).collect()
    }

    pub(crate) fn name(&self) -> &str {
        Path::new(&self.file.path).file_stem().and_then(|stem| stem.to_str()).unwrap_or("plan")
    }

    pub(crate) fn diagnostics(&self) -> Vec<Diagnostic> {
        let mut reasons: Vec<Diagnostic> =
            self.analysis.reasons.iter().map(|reason| reason.diagnostic.clone()).collect();
        if let Some(last) = reasons.last_mut() {
            last.fixes.extend(self.offers.iter().map(|offer| format!("admitted with {offer}")));
            if last.fixes.is_empty() && !self.analysis.options.no_offers {
                last.fixes.push(
                    "no single change was found that is admitted; relax several requests or limits".into(),
                );
            }
        }
        self.warnings.iter().cloned().chain(reasons).collect()
    }

    /// The files of its crate. A rejected plan has none.
    pub(crate) fn files(&self) -> Option<Vec<File>> {
        self.files_reading(&self.other_inputs)
    }

    pub(crate) fn files_reading(&self, other_inputs: &[String]) -> Option<Vec<File>> {
        let description =
            format!("{}\n{}{}", self.report(), self.file.text, report::rules::files(&self.analysis));
        let bounds = || {
            format!(
                "{}\n",
                report::json::render(self.name(), &self.file.text, &self.analysis, &[], &self.warnings)
            )
        };
        self.is_admitted()
            .then(|| emit::generate(self.name(), [description, bounds()], &self.analysis, other_inputs))
    }
}
