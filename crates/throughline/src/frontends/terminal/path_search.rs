//! Finds the paths that a half-typed `@mention` may mean.
//!
//! Walking and ranking a large tree takes longer than the gap between two keys, so both happen on a
//! thread that lives as long as the mention is being typed.

use std::path::PathBuf;
use std::sync::mpsc::{self, TryRecvError};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::complete::MOST_SUGGESTIONS;
use crate::base::dirs::Dirs;

/// Bounds the memory that a walk of a whole disk would take. Typing a directory's name starts a new
/// walk there, which reaches what this one did not.
const MOST_PATHS: usize = 1_000_000;
/// The walk stops after this many entries to see whether it is still wanted.
const BATCH: usize = 1_000;

/// Dropping it ends the thread.
pub struct PathSearch {
    queries: mpsc::Sender<String>,
    results: UnboundedReceiver<PathMatches>,
    /// The latest query, until its result has been taken.
    awaited: Option<String>,
}

struct PathMatches {
    query: String,
    best_first: Vec<String>,
}

impl PathSearch {
    pub fn start(dirs: Dirs) -> Self {
        let (queries, query_receiver) = mpsc::channel();
        let (result_sender, results) = unbounded_channel();
        std::thread::spawn(move || answer_queries(&dirs, &query_receiver, &result_sender));
        Self {
            queries,
            results,
            awaited: None,
        }
    }

    /// Looks for `query`, which is what follows the `@`, in place of any earlier one.
    pub fn look_for(&mut self, query: &str) {
        if self.queries.send(query.to_owned()).is_ok() {
            self.awaited = Some(query.to_owned());
        }
    }

    pub fn is_pending(&self) -> bool {
        self.awaited.is_some()
    }

    /// Waits for the paths that match the latest query, best first. It is safe to cancel.
    pub async fn matches(&mut self) -> Vec<String> {
        while let Some(result) = self.results.recv().await {
            if self.awaited.as_ref() == Some(&result.query) {
                self.awaited = None;
                return result.best_first;
            }
        }
        self.awaited = None;
        Vec::new()
    }
}

fn answer_queries(
    dirs: &Dirs,
    queries: &mpsc::Receiver<String>,
    results: &UnboundedSender<PathMatches>,
) {
    let mut listing = PathListing::new(dirs, "");
    while let Ok(mut query) = queries.recv() {
        loop {
            match queries.try_recv() {
                Ok(newer) => {
                    query = newer;
                    continue;
                }
                Err(TryRecvError::Disconnected) => return,
                Err(TryRecvError::Empty) => {}
            }
            let dir = directory_part(dirs, &query);
            if listing.typed_dir != dir {
                listing = PathListing::new(dirs, dir);
            }
            if listing.is_complete() {
                break;
            }
            listing.walk_one_batch();
        }
        let best_first = listing.best_matches(&query[listing.typed_dir.len()..]);
        if results.send(PathMatches { query, best_first }).is_err() {
            return;
        }
    }
}

/// The longest start of `query` that ends in a slash and names a directory.
fn directory_part<'a>(dirs: &Dirs, query: &'a str) -> &'a str {
    for (slash, _) in query.rmatch_indices('/') {
        let start = &query[..=slash];
        if dirs.absolute(start).is_dir() {
            return start;
        }
    }
    ""
}

/// The paths under one directory, as far as they have been walked.
struct PathListing {
    /// The directory as the user typed it.
    typed_dir: String,
    root: PathBuf,
    /// `None` once the walk is over.
    walk: Option<ignore::Walk>,
    /// Relative to `root`. A directory ends in a slash.
    paths: Vec<String>,
}

impl PathListing {
    fn new(dirs: &Dirs, typed_dir: &str) -> Self {
        let root = dirs.absolute(typed_dir);
        let mut walk = ignore::WalkBuilder::new(&root);
        walk.hidden(false)
            .filter_entry(|entry| entry.file_name() != ".git");
        // Outside the project a tree may be of any size, so it is listed one level at a time.
        if typed_dir.starts_with(['/', '~']) || typed_dir.contains("..") {
            walk.max_depth(Some(1));
        }
        Self {
            typed_dir: typed_dir.to_owned(),
            root,
            walk: Some(walk.build()),
            paths: Vec::new(),
        }
    }

    fn is_complete(&self) -> bool {
        self.walk.is_none() || self.paths.len() >= MOST_PATHS
    }

    fn walk_one_batch(&mut self) {
        for _ in 0..BATCH {
            let Some(entry) = self.walk.as_mut().and_then(Iterator::next) else {
                self.walk = None;
                return;
            };
            if let Ok(entry) = entry
                && entry.depth() > 0
                && let Some(path) = self.relative_name(&entry)
            {
                self.paths.push(path);
            }
        }
    }

    fn relative_name(&self, entry: &ignore::DirEntry) -> Option<String> {
        let relative = entry.path().strip_prefix(&self.root).ok()?.to_str()?;
        let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
        Some(format!("{relative}{slash}"))
    }

    fn best_matches(&self, name: &str) -> Vec<String> {
        let name = name.to_lowercase();
        let mut ranked = Vec::new();
        for path in &self.paths {
            if let Some(rank) = PathRank::of(path, &name) {
                ranked.push((rank, path));
            }
        }
        ranked.sort_unstable();
        ranked.truncate(MOST_SUGGESTIONS);
        ranked
            .into_iter()
            .map(|(_, path)| format!("{}{path}", self.typed_dir))
            .collect()
    }
}

/// Lower is better, and the fields count in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PathRank {
    closeness: Closeness,
    is_hidden: bool,
    depth: usize,
}

/// Where in a path the typed text is found, best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Closeness {
    WholeName,
    StartOfName,
    InName,
    InPath,
    ScatteredLetters,
}

impl PathRank {
    /// `typed` is in lower case. Returns `None` if `path` does not match it at all.
    fn of(path: &str, typed: &str) -> Option<Self> {
        let path = path.trim_end_matches('/').to_lowercase();
        let name = path.rsplit('/').next().unwrap_or_default();
        let closeness = if !has_letters_in_order(&path, typed) {
            return None;
        } else if name == typed {
            Closeness::WholeName
        } else if name.starts_with(typed) {
            Closeness::StartOfName
        } else if name.contains(typed) {
            Closeness::InName
        } else if path.contains(typed) {
            Closeness::InPath
        } else {
            Closeness::ScatteredLetters
        };
        Some(Self {
            closeness,
            is_hidden: path.starts_with('.'),
            depth: path.matches('/').count(),
        })
    }
}

fn has_letters_in_order(text: &str, letters: &str) -> bool {
    let mut rest = text.chars();
    letters
        .chars()
        .all(|wanted| rest.any(|letter| letter == wanted))
}
