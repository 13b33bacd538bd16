//! The `[[adapted]]` tables of a profile.

use serde_json::json;

use super::Figure;
use crate::diagnostic::Result;
use crate::plan::table::{Table, Value};
use crate::units::Fraction;

const HEADING: &str = "[[adapted]]";

/// A figure that stands in for the plan's, because a run has proven that one false.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// Such as `stream.hard`, or `target`.
    pub at: String,
    /// Of what the operator computes.
    pub fingerprint: String,
    pub figure: Figure,
    pub value: Fraction,
    /// What the plan declared then, if anything.
    pub replaces: Option<String>,
    pub why: String,
}

impl Entry {
    pub fn parse(table: &Table) -> Result<Self> {
        table.only(&["at", "fingerprint", "figure", "value", "replaces", "why"], &[])?;
        let (figure, value) = (
            table.require("figure", "\"output\"")?.choice(&Figure::NAMES)?,
            table.require("value", "\"0.8\"")?,
        );
        let example = figure.spell(figure.round_up(2.0));
        let invalid = || value.expected(&format!("a valid `{}`", figure.name()));
        Ok(Self {
            at: table.require("at", "\"stream.name\"")?.text()?.into(),
            fingerprint: table.optional("fingerprint", Value::text)?.unwrap_or_default().into(),
            figure,
            value: (value.as_text().and_then(|text| figure.read(text))).ok_or_else(|| {
                invalid().fix(format!("write one such as \"{example}\", or remove this table"))
            })?,
            replaces: table.optional("replaces", Value::text)?.map(Into::into),
            why: table.optional("why", Value::text)?.unwrap_or_default().into(),
        })
    }

    /// Such as `stream.hard output`.
    pub fn name(&self) -> String {
        format!("{} {}", self.at, self.figure.name())
    }

    pub fn spelled(&self) -> String {
        self.figure.spell(self.value)
    }

    /// It leaves out `why`, so that only what an executable assumes is built into it.
    pub fn json(&self) -> serde_json::Value {
        json!({
            "at": self.at,
            "fingerprint": self.fingerprint,
            "figure": self.figure.name(),
            "value": self.spelled(),
            "replaces": self.replaces,
        })
    }

    fn toml(&self) -> String {
        let pairs = [
            ("at", Some(&self.at)),
            ("fingerprint", Some(&self.fingerprint).filter(|text| !text.is_empty())),
            ("figure", Some(&self.figure.name().into())),
            ("value", Some(&self.spelled())),
            ("replaces", self.replaces.as_ref()),
            ("why", Some(&self.why)),
        ]
        // JSON's strings are TOML's too, but for one character.
        .map(|(key, text)| text.map(|text| format!("{key} = {}\n", json!(text)).replace('\x7f', "\\u007f")));
        format!("\n{HEADING}\n{}", pairs.into_iter().flatten().collect::<String>())
    }
}

/// The text of a profile with `entries` in place of its own. All else stays as it is written.
pub fn rewrite(profile: &str, entries: &[Entry]) -> String {
    let mut is_ours = false;
    let others = profile.split_inclusive('\n').filter(|line| {
        let bare: String = line.chars().filter(|letter| !letter.is_whitespace()).collect();
        is_ours = if bare.starts_with('[') { bare.starts_with(HEADING) } else { is_ours };
        !is_ours
    });
    format!(
        "{}\n{}",
        others.collect::<String>().trim_end(),
        entries.iter().map(Entry::toml).collect::<String>()
    )
}
