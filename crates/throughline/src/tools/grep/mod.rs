//! `Grep`: searches files with a regular expression.

mod findings;
mod lines;

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder};
use ignore::overrides::OverrideBuilder;
use ignore::types::TypesBuilder;
use ignore::{DirEntry, WalkBuilder, WalkState};
use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::json;
use throughline_context::Tool;

use super::walk::{self, SearchWaiter};
use super::{Output, Scope, define};
use crate::base::dirs::Dirs;
use crate::guard::ReadFilter;
use findings::GrepFindings;
use lines::FileMatches;

/// About as many short lines as a result has room for.
const DEFAULT_ENTRIES: usize = 250;
/// These bound the memory that a search takes.
const MOST_ENTRIES: usize = 20_000;
const MOST_CONTEXT_LINES: usize = 1000;
const MOST_BUFFER_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
pub struct Input {
    pattern: String,
    pub path: Option<String>,
    glob: Option<String>,
    #[serde(rename = "type")]
    file_type: Option<String>,
    output_mode: Option<OutputMode>,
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
enum OutputMode {
    FilesWithMatches,
    Content,
    Count,
}

pub fn tool() -> Tool {
    let string = json!({"type": "string"});
    let integer = json!({"type": "integer"});
    let boolean = json!({"type": "boolean"});
    let properties = json!({
        "pattern": string, "path": string, "glob": string, "type": string,
        "output_mode": {"type": "string", "enum": ["files_with_matches", "content", "count"]},
        "-A": integer, "-B": integer, "-C": integer, "-i": boolean,
        "head_limit": integer, "offset": integer, "multiline": boolean,
    });
    define(
        "Grep",
        include_str!("../../prompts/tools/grep.md"),
        &["pattern"],
        properties,
    )
}

pub async fn run(input: Input, scope: &Scope<'_>) -> Result<Output> {
    let dirs = scope.dirs.clone();
    let filter = scope.guard.read_filter();
    let text = walk::in_background(move |caller| search(&input, &dirs, &filter, caller)).await?;
    Ok(Output::text(text))
}

fn search(
    input: &Input,
    dirs: &Dirs,
    filter: &ReadFilter,
    caller: &SearchWaiter,
) -> Result<String> {
    let root = dirs.absolute(input.path.as_deref().unwrap_or("."));
    let name = dirs.name(&root);
    ensure!(root.exists(), "{name} does not exist");
    let is_one_file = !root.is_dir();
    ensure!(
        !is_one_file || root.is_file(),
        "{name} is not a regular file"
    );

    let query = Query::new(input, is_one_file)?;
    let search = SharedSearch {
        query: &query,
        dirs,
        filter,
        findings: Mutex::new(GrepFindings::new(query.needed)),
    };
    walk::visit(&narrowed_walk(input, &root)?, caller, || {
        let mut searcher = query.searcher.build();
        // Threads that share a matcher contend for its scratch space.
        let matcher = query.matcher.clone();
        let search = &search;
        move |entry| search.visit(entry, &mut searcher, &matcher)
    });
    let findings = search.findings.into_inner();
    let lines = findings
        .unwrap_or_else(PoisonError::into_inner)
        .into_lines(query.skipped);
    Ok(if !lines.is_empty() {
        lines.join("\n")
    } else if is_one_file {
        "No matches".to_owned()
    } else {
        "No matches (ignored files, and any that you may not read, are left out)".to_owned()
    })
}

fn narrowed_walk(input: &Input, root: &Path) -> Result<WalkBuilder> {
    let mut walk = walk::builder(root);
    // Some models fill in every parameter, with an empty string for those that they do not mean.
    let is_given = |text: &&String| !text.trim().is_empty();
    if let Some(glob) = input.glob.as_ref().filter(is_given) {
        let mut overrides = OverrideBuilder::new(root);
        for reading in super::near_miss::glob_readings(glob) {
            overrides.add(&reading)?;
        }
        walk.overrides(overrides.build()?);
    }
    if let Some(file_type) = input.file_type.as_ref().filter(is_given) {
        walk.types(
            TypesBuilder::new()
                .add_defaults()
                .select(file_type)
                .build()?,
        );
    }
    Ok(walk)
}

/// The input, checked and compiled.
struct Query {
    matcher: RegexMatcher,
    /// Finds the matches within a line that `matcher` has picked.
    locator: Regex,
    searcher: SearcherBuilder,
    mode: OutputMode,
    only_matching: bool,
    /// How many entries come before the first to show.
    skipped: usize,
    /// Those, and the entries to show.
    needed: usize,
}

impl Query {
    fn new(input: &Input, is_one_file: bool) -> Result<Self> {
        let ignore_case = input.ignore_case == Some(true);
        let multiline = input.multiline == Some(true);
        let mut matcher = RegexMatcherBuilder::new();
        matcher
            .case_insensitive(ignore_case)
            .multi_line(true)
            .crlf(true);
        let matcher = if multiline {
            let pattern = with_either_line_ending(&input.pattern);
            matcher
                .dot_matches_new_line(true)
                .line_terminator(None)
                .build(&pattern)
        } else {
            matcher.line_terminator(Some(b'\n')).build(&input.pattern)
        };
        let matcher = matcher.context("invalid pattern")?;
        let locator = RegexBuilder::new(&input.pattern)
            .case_insensitive(ignore_case)
            .multi_line(true)
            .build()?;

        let mode = input.output_mode.unwrap_or(OutputMode::FilesWithMatches);
        let mut searcher = SearcherBuilder::new();
        searcher
            .heap_limit(Some(MOST_BUFFER_BYTES))
            .multi_line(multiline)
            .line_number(mode == OutputMode::Content && input.numbered != Some(false));
        if mode == OutputMode::Content {
            let lines =
                |side: Option<usize>| side.or(input.around).unwrap_or(0).min(MOST_CONTEXT_LINES);
            searcher
                .before_context(lines(input.before))
                .after_context(lines(input.after));
        }
        // A file that is asked for by name is searched as text, whatever it holds.
        if !is_one_file {
            searcher.binary_detection(BinaryDetection::convert(0));
        }

        let skipped = input.offset.unwrap_or(0).min(MOST_ENTRIES);
        let wanted = match input.head_limit {
            None => DEFAULT_ENTRIES,
            Some(0) => MOST_ENTRIES,
            Some(limit) => limit.min(MOST_ENTRIES),
        };
        Ok(Self {
            matcher,
            locator,
            searcher,
            mode,
            only_matching: input.only_matching == Some(true),
            skipped,
            needed: skipped + wanted,
        })
    }
}

/// `pattern`, in which each line feed outside brackets also matches CRLF. Read does not show which
/// of the two a file has.
fn with_either_line_ending(pattern: &str) -> String {
    const EITHER: &str = r"(?:\r?\n)";
    let mut widened = String::new();
    let mut open_brackets = 0_usize;
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        let mut token = character.to_string();
        match character {
            '\\' => token.extend(characters.next()),
            '[' => open_brackets += 1,
            ']' => open_brackets = open_brackets.saturating_sub(1),
            _ => {}
        }
        if open_brackets == 0 && (token == r"\n" || token == "\n") {
            widened.push_str(EITHER);
        } else {
            widened.push_str(&token);
        }
    }
    widened
}

/// What the walker's threads share.
struct SharedSearch<'a> {
    query: &'a Query,
    dirs: &'a Dirs,
    filter: &'a ReadFilter,
    findings: Mutex<GrepFindings>,
}

impl SharedSearch<'_> {
    fn visit(
        &self,
        entry: Result<DirEntry, ignore::Error>,
        searcher: &mut Searcher,
        matcher: &RegexMatcher,
    ) -> WalkState {
        match entry {
            Ok(entry) if self.findings().is_past_the_end(entry.path()) => return WalkState::Skip,
            Ok(entry) if walk::is_file(&entry) => self.search_file(&entry, searcher, matcher),
            Ok(_) => {}
            Err(error) => self.note_unwalked(&error),
        }
        WalkState::Continue
    }

    fn search_file(&self, entry: &DirEntry, searcher: &mut Searcher, matcher: &RegexMatcher) {
        let path = entry.path();
        // A link may lead anywhere, so it is not even opened without leave.
        if entry.path_is_symlink() && !self.filter.allows(path) {
            return;
        }
        let mut matches = FileMatches::new(self.query);
        let searched = searcher.search_path(matcher, path, &mut matches);
        // Asking the guard costs more than searching a small file, so it is asked only when there
        // is something to tell.
        if (searched.is_ok() && matches.count == 0) || !self.filter.allows(path) {
            return;
        }
        if let Err(error) = searched {
            let failure = format!("{}: {error}", self.dirs.name(path));
            self.findings().failures.insert(failure);
        } else if matches.is_binary {
            self.findings().binary.insert(self.dirs.name(path));
        } else {
            let entries = matches.into_entries(path, self.dirs);
            self.findings().add(path, entries);
        }
    }

    /// Takes note of a directory that could not be listed.
    fn note_unwalked(&self, error: &ignore::Error) {
        match error {
            ignore::Error::WithDepth { err, .. } => self.note_unwalked(err),
            ignore::Error::WithPath { path, err } if self.filter.allows(path) => {
                if let Some(cause) = err.io_error() {
                    let failure = format!("{}: {}", self.dirs.name(path), cause.kind());
                    self.findings().failures.insert(failure);
                }
            }
            _ => {}
        }
    }

    fn findings(&self) -> MutexGuard<'_, GrepFindings> {
        self.findings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
