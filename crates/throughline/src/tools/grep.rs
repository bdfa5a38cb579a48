use std::io;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::overrides::OverrideBuilder;
use ignore::types::TypesBuilder;
use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::json;
use throughline_context::Tool;

use super::glob::walker;
use super::{Output, Scope, define};
use crate::base::dirs::Dirs;
use crate::guard::ReadFilter;

const DEFAULT_ENTRIES: usize = 250;
const MOST_ENTRIES: usize = 20_000;
/// A longer line is shown only around its match.
const LINE_BYTES: usize = 400;
const MOST_BUFFER_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
pub struct Input {
    pattern: String,
    pub path: Option<String>,
    glob: Option<String>,
    #[serde(rename = "type")]
    file_type: Option<String>,
    output_mode: Option<Mode>,
    #[serde(rename = "-A")]
    after: Option<usize>,
    #[serde(rename = "-B")]
    before: Option<usize>,
    #[serde(rename = "-C", alias = "context")]
    around: Option<usize>,
    #[serde(rename = "-i")]
    ignore_case: Option<bool>,
    #[serde(rename = "-n")]
    numbered: Option<bool>,
    #[serde(rename = "-o")]
    only_matching: Option<bool>,
    head_limit: Option<usize>,
    offset: Option<usize>,
    multiline: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    FilesWithMatches,
    Content,
    Count,
}

pub fn tool() -> Tool {
    let (string, integer, boolean) = (
        json!({"type": "string"}),
        json!({"type": "integer"}),
        json!({"type": "boolean"}),
    );
    let properties = json!({
        "pattern": string, "path": string, "glob": string, "type": string,
        "output_mode": {"type": "string", "enum": ["files_with_matches", "content", "count"]},
        "-A": integer, "-B": integer, "-C": integer, "-i": boolean,
        "head_limit": integer, "offset": integer, "multiline": boolean,
    });
    define(
        "Grep",
        include_str!("../prompts/tools/grep.md"),
        &["pattern"],
        properties,
    )
}

pub async fn run(input: Input, scope: &Scope<'_>) -> Result<Output> {
    let (dirs, filter) = (scope.dirs.clone(), scope.guard.read_filter());
    tokio::task::spawn_blocking(move || search(&input, &dirs, filter))
        .await?
        .map(Output::text)
}

fn search(input: &Input, dirs: &Dirs, filter: ReadFilter) -> Result<String> {
    let root = dirs.absolute(input.path.as_deref().unwrap_or("."));
    ensure!(root.exists(), "{} does not exist", dirs.name(&root));
    let (ignore_case, multiline) = (
        input.ignore_case == Some(true),
        input.multiline == Some(true),
    );
    let matcher = RegexMatcherBuilder::new()
        .case_insensitive(ignore_case)
        .multi_line(true)
        .crlf(true)
        .dot_matches_new_line(multiline)
        .line_terminator((!multiline).then_some(b'\n'))
        .build(&input.pattern)
        .context("invalid pattern")?;
    let mode = input.output_mode.unwrap_or(Mode::FilesWithMatches);
    let context = |side: Option<usize>| {
        side.or(input.around)
            .filter(|_| mode == Mode::Content)
            .unwrap_or(0)
            .min(1000)
    };
    let mut searcher = SearcherBuilder::new()
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(MOST_BUFFER_BYTES))
        .multi_line(multiline)
        .before_context(context(input.before))
        .after_context(context(input.after))
        .build();

    let mut walk = walker(&root);
    // Some models fill in every parameter, with an empty string for those they do not mean.
    let given = |text: &&String| !text.trim().is_empty();
    if let Some(glob) = input.glob.as_ref().filter(given) {
        walk.overrides(OverrideBuilder::new(&root).add(glob)?.build()?);
    }
    if let Some(file_type) = input.file_type.as_ref().filter(given) {
        walk.types(
            TypesBuilder::new()
                .add_defaults()
                .select(file_type)
                .build()?,
        );
    }
    let skipped = input.offset.unwrap_or(0).min(MOST_ENTRIES);
    let wanted = input.head_limit.map_or(DEFAULT_ENTRIES, |limit| {
        if limit == 0 {
            MOST_ENTRIES
        } else {
            limit.min(MOST_ENTRIES)
        }
    });
    let locator = RegexBuilder::new(&input.pattern)
        .case_insensitive(ignore_case)
        .multi_line(true)
        .build()?;
    let mut found = Found {
        input,
        mode,
        locator,
        name: String::new(),
        matches: 0,
        entries: Vec::new(),
        most: skipped + wanted,
    };
    for file in walk
        .build()
        .flatten()
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
    {
        if found.entries.len() > found.most {
            break;
        } else if filter.allows(file.path()) {
            found.search(&mut searcher, &matcher, file.path(), dirs);
        }
    }
    let more = found.entries.len() > found.most;
    let mut shown: Vec<_> = found
        .entries
        .into_iter()
        .skip(skipped)
        .take(wanted)
        .collect();
    shown.extend(more.then(|| {
        format!(
            "(There are more. Continue with offset={}.)",
            skipped + wanted
        )
    }));
    Ok(if shown.is_empty() {
        "No matches".to_owned()
    } else {
        shown.join("\n")
    })
}

struct Found<'a> {
    input: &'a Input,
    mode: Mode,
    locator: Regex,
    name: String,
    matches: u64,
    entries: Vec<String>,
    most: usize,
}

impl Found<'_> {
    fn search(
        &mut self,
        searcher: &mut Searcher,
        matcher: &RegexMatcher,
        path: &Path,
        dirs: &Dirs,
    ) {
        (self.name, self.matches) = (dirs.name(path), 0);
        match (searcher.search_path(matcher, path, &mut *self), self.mode) {
            (Err(error), _) => self
                .entries
                .push(format!("{}: not searched: {error}", self.name)),
            (Ok(()), Mode::FilesWithMatches) if self.matches > 0 => {
                self.entries.push(self.name.clone())
            }
            (Ok(()), Mode::Count) if self.matches > 0 => {
                self.entries.push(format!("{}:{}", self.name, self.matches))
            }
            _ => {}
        }
    }

    fn line(&mut self, separator: char, number: Option<u64>, bytes: &[u8]) -> bool {
        let line = String::from_utf8_lossy(bytes);
        let line = line.trim_end_matches(['\r', '\n']);
        let window =
            |start: usize, end: usize| start..end.min(line.ceil_char_boundary(start + LINE_BYTES));
        let mut places = self.locator.find_iter(line);
        let shown: Vec<_> = match self.input.only_matching {
            Some(true) => places
                .take(self.most + 1)
                .map(|place| window(place.start(), place.end()))
                .collect(),
            _ => {
                let at = places
                    .next()
                    .filter(|_| line.len() > LINE_BYTES)
                    .map_or(0, |place| place.start());
                [window(
                    line.floor_char_boundary(at.saturating_sub(LINE_BYTES / 2)),
                    line.len(),
                )]
                .into()
            }
        };
        let number = number.filter(|_| self.input.numbered != Some(false));
        let label = format!(
            "{}{separator}{}",
            self.name,
            number
                .map(|n| format!("{n}{separator}"))
                .unwrap_or_default()
        );
        for Range { start, end } in shown {
            let note = (line.len() > LINE_BYTES)
                .then(|| format!(" (bytes {start}-{end} of {})", line.len()));
            self.entries.push(format!(
                "{label}{}{}",
                &line[start..end],
                note.unwrap_or_default()
            ));
        }
        self.entries.len() <= self.most
    }
}

impl Sink for Found<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        self.matches += 1;
        Ok(match self.mode {
            Mode::FilesWithMatches => false,
            Mode::Count => true,
            Mode::Content => (0..)
                .zip(found.lines())
                .all(|(n, line)| self.line(':', found.line_number().map(|at| at + n), line)),
        })
    }

    fn context(&mut self, _: &Searcher, near: &SinkContext) -> io::Result<bool> {
        Ok(self.line('-', near.line_number(), near.bytes()))
    }
}
