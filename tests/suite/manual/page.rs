//! Reads a page: its blocks of code with their marks, its headings, links and tables.

use std::fs;
use std::mem::take;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

/// What the comment before a block says of it.
pub enum Mark {
    /// A block of TOML without a comment.
    Plan,
    /// With the text that goes before it.
    Fragment(String),
    File(String),
    Append(String),
    PartOf(String),
    /// With the commands that go before it.
    Run(String),
    NotRun,
    Formula,
}

impl Mark {
    fn of(comment: &str, language: &str) -> Option<Self> {
        let comment = comment.trim().trim_start_matches("<!--").trim_end_matches("-->").trim();
        let (verb, rest) = comment.split_once(':').unwrap_or((comment, ""));
        let rest = rest.trim().to_owned();
        Some(match (verb, language) {
            ("", "toml") => Self::Plan,
            ("fragment", "toml" | "sql") => Self::Fragment(rest),
            ("file", "toml" | "rust" | "c" | "text") => Self::File(rest),
            ("append", "toml") => Self::Append(rest),
            ("part of", _) => Self::PartOf(rest),
            ("run", "sh" | "console") => Self::Run(rest),
            ("not run", _) => Self::NotRun,
            ("formula", "text") => Self::Formula,
            _ => return None,
        })
    }
}

pub struct Block {
    /// Its file and line.
    pub place: String,
    pub language: String,
    pub mark: Mark,
    pub text: String,
}

impl Block {
    /// Each with the lines that it is shown to print.
    pub fn commands(&self) -> Vec<(&str, Vec<&str>)> {
        let mut commands: Vec<(&str, Vec<&str>)> = Vec::new();
        for line in self.text.lines() {
            match (self.language.as_str(), line.strip_prefix("$ "), commands.last_mut()) {
                ("console", Some(command), _) => commands.push((command, Vec::new())),
                ("console", None, None) => panic!("{}: output comes before any `$ COMMAND`", self.place),
                ("sh", ..) | (_, _, None) => commands.push((line, Vec::new())),
                (_, _, Some((_, shown))) => shown.push(line),
            }
        }
        commands
    }
}

#[derive(Default)]
pub struct Page {
    pub path: PathBuf,
    pub blocks: Vec<Block>,
    pub anchors: Vec<String>,
    pub links: Vec<String>,
    /// The code within its sentences and tables.
    pub codes: Vec<String>,
    /// The links in its tables, each after the anchor that it stands under.
    pub table_links: Vec<(String, String)>,
}

impl Page {
    pub fn read(path: &Path) -> Self {
        let source = fs::read_to_string(path).unwrap();
        let mut page = Self { path: fs::canonicalize(path).unwrap(), ..Self::default() };
        let (mut text, mut comment, mut language) = (String::new(), String::new(), String::new());
        let mut is_in_table = false;
        for (event, range) in Parser::new_ext(&source, Options::ENABLE_TABLES).into_offset_iter() {
            let place = || format!("{}:{}", path.display(), 1 + source[..range.start].matches('\n').count());
            match event {
                Event::Html(html) => comment += &html,
                Event::Text(words) => text += &words,
                Event::Code(code) => {
                    text += &code;
                    page.codes.push(code.to_string());
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                    let anchor = page.anchors.last().filter(|_| is_in_table);
                    page.table_links.extend(anchor.map(|anchor| (anchor.clone(), dest_url.into_string())));
                }
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    language =
                        if let CodeBlockKind::Fenced(name) = kind { name.to_string() } else { "".into() };
                }
                Event::End(TagEnd::CodeBlock) => {
                    let mark = Mark::of(&take(&mut comment), &language).unwrap_or_else(|| {
                        panic!("{}: this block needs one of the marks in docs/architecture.md", place())
                    });
                    let (language, text) = (take(&mut language), take(&mut text));
                    page.blocks.push(Block { place: place(), language, mark, text });
                }
                Event::Start(_) => {
                    assert!(comment.is_empty(), "{}: no block follows {comment}", place());
                    is_in_table |= matches!(event, Event::Start(Tag::Table(_)));
                    if matches!(event, Event::Start(Tag::Heading { .. })) {
                        text.clear();
                    }
                }
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&text),
                Event::End(TagEnd::Table) => is_in_table = false,
                _ => {}
            }
        }
        page
    }

    /// As GitHub names a heading, and numbers one that comes again.
    fn add_anchor(&mut self, heading: &str) {
        let mut name = heading.to_lowercase().replace(' ', "-");
        name.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
        let mut names = [name.clone()].into_iter().chain((1..).map(|number| format!("{name}-{number}")));
        let free = names.find(|name| !self.anchors.contains(name));
        self.anchors.extend(free);
    }

    /// The file that a link leads to, if there is one.
    pub fn follow(&self, link: &str) -> Option<PathBuf> {
        match link.split('#').next()? {
            "" => Some(self.path.clone()),
            file => fs::canonicalize(self.path.parent()?.join(file)).ok(),
        }
    }
}
