//! The walk that Glob and Grep share: through hidden files, but not ignored ones or git's own.

use std::path::Path;

use anyhow::Result;
use ignore::{DirEntry, WalkBuilder, WalkState};
use tokio::sync::oneshot;

/// The parallel walker takes over a millisecond to start and stop, which is longer than a tree of
/// this many entries takes on one thread.
const SMALL_TREE_ENTRIES: usize = 200;

/// Tells a search that nobody waits for its result any more.
pub struct SearchWaiter(oneshot::Sender<()>);

/// Runs a search on another thread. If this future is dropped, the search's walk stops.
pub async fn in_background(
    search: impl FnOnce(&SearchWaiter) -> Result<String> + Send + 'static,
) -> Result<String> {
    let (sender, _held_while_waiting) = oneshot::channel();
    tokio::task::spawn_blocking(move || search(&SearchWaiter(sender))).await?
}

pub fn builder(root: &Path) -> WalkBuilder {
    let mut walk = WalkBuilder::new(root);
    // Ignore files count up to the repository's root and no further, since one in the home
    // directory often ignores everything.
    let in_repository = root.ancestors().any(|dir| dir.join(".git").exists());
    walk.require_git(in_repository)
        .parents(in_repository)
        .hidden(false)
        .filter_entry(|entry| entry.file_name() != ".git");
    walk
}

/// Hands each entry, in no particular order, to one of the visitors that `new_visitor` makes.
pub fn visit<V>(walk: &WalkBuilder, caller: &SearchWaiter, mut new_visitor: impl FnMut() -> V)
where
    V: FnMut(Result<DirEntry, ignore::Error>) -> WalkState + Send,
{
    let first: Vec<_> = walk.build().take(SMALL_TREE_ENTRIES + 1).collect();
    if first.len() <= SMALL_TREE_ENTRIES {
        let mut visitor = new_visitor();
        for entry in first {
            if !caller.0.is_closed() {
                visitor(entry);
            }
        }
        return;
    }
    walk.build_parallel().run(|| {
        let mut visitor = new_visitor();
        Box::new(move |entry| {
            if caller.0.is_closed() {
                WalkState::Quit
            } else {
                visitor(entry)
            }
        })
    });
}

/// Whether `entry` is a regular file, or a link to one.
pub fn is_file(entry: &DirEntry) -> bool {
    match entry.file_type() {
        Some(kind) if kind.is_symlink() => entry.path().is_file(),
        Some(kind) => kind.is_file(),
        None => false,
    }
}
