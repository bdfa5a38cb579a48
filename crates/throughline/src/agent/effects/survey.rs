//! The files that a command may change, as they were before it ran.
//!
//! Only times and sizes are compared, and only so many of them, so the cost does not grow with the
//! repository. The contents of the likeliest files are held in memory, to be saved if they change.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::blame::Blame;
use super::listing::{ListedDirectory, ListingBudget, is_not_the_projects};
use crate::base::dirs::{Dirs, Stamp};
use crate::base::{Digest, digest};
use crate::guard::ReadFilter;
use crate::store::{Former, RecordedChange, Versions};

/// Listing this many entries takes some tens of milliseconds.
const MOST_ENTRIES: usize = 5_000;
/// A formatter or a checkout may change any file, and in a large repository is slow itself.
const MOST_ENTRIES_FOR_REWRITES: usize = 50_000;
const LARGEST_HELD_BYTES: u64 = 4 << 20;
const MOST_HELD_BYTES: u64 = 32 << 20;
/// Changed files beyond this much are not read, and count as changed again by someone else.
const MOST_DIGESTED_BYTES: u64 = 128 << 20;
/// A file's clock runs a little behind the system's, by up to a second on some file systems.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

/// What a survey needs to know of the conversation. It can be sent to another thread.
pub(super) struct SurveyOrder {
    pub dirs: Dirs,
    /// The files whose text the model has before it.
    pub in_view: Vec<PathBuf>,
    /// All that it has read or changed, in view or not.
    pub known: BTreeSet<PathBuf>,
    pub readable: ReadFilter,
    pub project_is_large: bool,
}

pub(super) struct Survey {
    order: SurveyOrder,
    blame: Blame,
    /// The directories that were listed in full, so that a file which was not found there is new.
    listed: Vec<ListedDirectory>,
    /// `None` for a path that the command names and where there was no file.
    before: BTreeMap<PathBuf, Option<Metadata>>,
    contents: BTreeMap<PathBuf, Vec<u8>>,
    /// A file that takes the place of one of these symbolic links is not new.
    links: BTreeSet<PathBuf>,
    started: Instant,
}

/// What a rename leaves as it was.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FileIdentity {
    device: u64,
    inode: u64,
    bytes: u64,
    modified: Option<SystemTime>,
}

impl FileIdentity {
    fn of(file: &Metadata) -> Self {
        Self {
            device: file.dev(),
            inode: file.ino(),
            bytes: file.len(),
            modified: file.modified().ok(),
        }
    }
}

impl Survey {
    pub fn take(order: SurveyOrder, blame: Blame) -> Self {
        let mut survey = Self {
            order,
            blame,
            listed: Vec::new(),
            before: BTreeMap::new(),
            contents: BTreeMap::new(),
            links: BTreeSet::new(),
            started: Instant::now(),
        };
        let likeliest = survey.likeliest_paths();
        for path in likeliest.iter().filter(|path| !path.is_dir()) {
            survey.before.insert(path.clone(), file_at(path));
        }
        survey.list_directories(&likeliest);
        survey.hold_contents(&likeliest);
        survey.started = Instant::now();
        survey
    }

    pub fn project_is_large(&self) -> bool {
        self.order.project_is_large
    }

    pub fn is_plainly_written(&self, path: &Path) -> bool {
        self.blame.is_plainly_written(path)
    }

    /// The project's paths that the command names. If it may change others, also those in view.
    fn likeliest_paths(&self) -> BTreeSet<PathBuf> {
        let footprint = &self.blame.footprint;
        let mut paths = BTreeSet::from_iter(footprint.written.iter().cloned());
        if !footprint.is_complete {
            paths.extend(footprint.mentioned.iter().cloned());
            paths.extend(self.order.in_view.iter().cloned());
        }
        let dirs = &self.order.dirs;
        paths.retain(|path| {
            let Ok(inside) = path.strip_prefix(&dirs.project) else {
                return self.order.in_view.contains(path);
            };
            let is_cache =
                inside.iter().any(is_not_the_projects) || path.join("CACHEDIR.TAG").exists();
            !is_cache && !path.starts_with(&dirs.data)
        });
        paths
    }

    /// Lists the whole project if the command may change any of it and it is small enough. Otherwise
    /// lists the directories that it names, and those of the `likeliest` files.
    fn list_directories(&mut self, likeliest: &BTreeSet<PathBuf>) {
        let project = self.order.dirs.project.clone();
        let is_complete = self.blame.footprint.is_complete;
        let rewrites = self.blame.footprint.rewrites;
        if !is_complete && (rewrites || !self.order.project_is_large) {
            let mut budget = ListingBudget::new(self.most_entries());
            if self.list(&project, None, &mut budget) {
                return;
            }
            self.order.project_is_large = true;
        }

        let mut budget = ListingBudget::new(MOST_ENTRIES);
        if !is_complete {
            let files = likeliest.iter().filter(|path| !path.is_dir());
            let parents: BTreeSet<&Path> = files.filter_map(|path| path.parent()).collect();
            for parent in parents.into_iter().filter(|dir| dir.starts_with(&project)) {
                self.list(parent, Some(1), &mut budget);
            }
        }
        // A path where there is nothing yet may be a directory afterwards.
        for path in likeliest.iter().filter(|path| !path.is_file()) {
            if is_complete || *path != project {
                self.list(path, None, &mut budget);
            }
        }
    }

    fn most_entries(&self) -> usize {
        if self.blame.footprint.rewrites {
            MOST_ENTRIES_FOR_REWRITES
        } else {
            MOST_ENTRIES
        }
    }

    /// Adds the files below `root`, and says whether `budget` was enough for all of them.
    fn list(&mut self, root: &Path, depth: Option<usize>, budget: &mut ListingBudget) -> bool {
        let root = root.to_owned();
        let directory = ListedDirectory { root, depth };
        let Some(files) = directory.files(&self.order.dirs, budget) else {
            return false;
        };
        for (path, metadata) in files {
            if metadata.is_symlink() {
                self.links.insert(path);
            } else {
                self.before.insert(path, Some(metadata));
            }
        }
        self.listed.push(directory);
        true
    }

    fn hold_contents(&mut self, likeliest: &BTreeSet<PathBuf>) {
        let blame = &self.blame;
        let (first, others): (Vec<_>, Vec<_>) = self
            .before
            .iter()
            .partition(|(path, _)| likeliest.contains(*path) || blame.names(path));
        // Only its former content can show that a file was merely touched.
        let (known, others): (Vec<_>, Vec<_>) = others
            .into_iter()
            .partition(|(path, _)| self.order.known.contains(*path));
        let others = others
            .into_iter()
            .filter(|(path, _)| blame.footprint.rewrites || blame.is_plainly_written(path));

        let mut left = MOST_HELD_BYTES;
        for (path, metadata) in first.into_iter().chain(known).chain(others) {
            if let Some(metadata) = metadata
                && metadata.len() <= LARGEST_HELD_BYTES.min(left)
                && self.order.readable.allows(path)
                && let Ok(bytes) = fs::read(path)
            {
                left -= metadata.len();
                self.contents.insert(path.clone(), bytes);
            }
        }
    }

    /// What is different by now. The former contents are kept in `versions`, where they were held.
    pub fn changes(&self, versions: &Versions) -> Vec<RecordedChange> {
        let duration = self.started.elapsed();
        let mut found = BTreeMap::new();
        // The command may have added as many files again.
        let mut budget = ListingBudget::new(2 * self.most_entries());
        for directory in &self.listed {
            found.extend(
                directory
                    .files(&self.order.dirs, &mut budget)
                    .unwrap_or_default(),
            );
        }
        found.retain(|_, metadata| metadata.is_file());

        let mut different = Vec::new();
        let mut removed_inodes = BTreeSet::new();
        for (path, before) in &self.before {
            let now = found.remove(path).or_else(|| file_at(path));
            if let (Some(before), None) = (before, &now) {
                removed_inodes.insert(before.ino());
            }
            if !self.is_unchanged(path, before.as_ref(), now.as_ref()) {
                different.push((path.clone(), now));
            }
        }
        // A file that was only ignored before is not new, and a rewind must not remove it.
        let started_at = SystemTime::now() - duration - CLOCK_SLACK;
        for (path, now) in found {
            let born = now.created().or(now.modified());
            if born.is_ok_and(|born| born >= started_at) || removed_inodes.contains(&now.ino()) {
                different.push((path, Some(now)));
            }
        }

        let mut changes = Vec::new();
        let mut left_to_digest = MOST_DIGESTED_BYTES;
        let mut digests = BTreeMap::new();
        for (path, now) in different {
            let is_doubtful =
                !self.blame.is_certain(&path, duration) && !self.is_spelled_out(&path);
            if is_doubtful && self.may_be_only_touched(&path, now.as_ref()) {
                continue;
            }
            let mut after = None;
            if let Some(now) = now {
                let digest = digest_within(&path, now.len(), &mut left_to_digest);
                digests.insert(FileIdentity::of(&now), digest.clone());
                after = Some(digest);
                self.keep_if_in_view(&path, &now, versions);
            }
            changes.push(RecordedChange {
                before: self.former(&path, versions),
                after,
                is_doubtful,
                path,
            });
        }
        for change in &mut changes {
            if change.before == Former::Unknown {
                change.before = self.former_if_renamed(&change.path, &digests);
            }
        }
        changes
    }

    /// What `path` held, if that same file is among those whose `digests` are known.
    fn former_if_renamed(&self, path: &Path, digests: &BTreeMap<FileIdentity, String>) -> Former {
        let Some(Some(before)) = self.before.get(path) else {
            return Former::Unknown;
        };
        match digests.get(&FileIdentity::of(before)) {
            Some(digest) if !digest.is_empty() => kept(digest.clone(), before),
            _ => Former::Unknown,
        }
    }

    /// Tests often renew the time of a fixture, and a new time is then all that is known of it.
    fn may_be_only_touched(&self, path: &Path, now: Option<&Metadata>) -> bool {
        let (Some(Some(before)), Some(now)) = (self.before.get(path), now) else {
            return false;
        };
        before.len() == now.len() && !self.contents.contains_key(path)
    }

    /// A script that edits a file has the new text in it, even if it never has the file's name.
    fn is_spelled_out(&self, path: &Path) -> bool {
        let Some(before) = self.contents.get(path) else {
            return false;
        };
        let is_small = file_at(path).is_some_and(|now| now.len() <= LARGEST_HELD_BYTES);
        is_small
            && fs::read_to_string(path).is_ok_and(|after| {
                let before = String::from_utf8_lossy(before);
                self.blame.spells_out_new_line(&before, &after)
            })
    }

    fn is_unchanged(&self, path: &Path, before: Option<&Metadata>, now: Option<&Metadata>) -> bool {
        let (Some(before), Some(now)) = (before, now) else {
            return before.is_none() && now.is_none();
        };
        if before.len() != now.len() {
            return false;
        }
        let has_same_stamp = Stamp::of(before) == Stamp::of(now);
        // Two writes within one tick of the clock get the same time, and a formatter may write
        // back the very same bytes.
        let is_suspect = !has_same_stamp || self.blame.is_plainly_written(path);
        match self.contents.get(path) {
            Some(held) if is_suspect => fs::read(path).is_ok_and(|bytes| bytes == *held),
            _ => has_same_stamp,
        }
    }

    /// A copy lets the model be shown a diff if someone else changes the file next.
    fn keep_if_in_view(&self, path: &Path, now: &Metadata, versions: &Versions) {
        if self.contents.contains_key(path)
            && self.order.in_view.iter().any(|shown| shown == path)
            && now.len() <= LARGEST_HELD_BYTES
            && let Ok(bytes) = fs::read(path)
        {
            let _ = versions.keep(&bytes);
        }
    }

    fn former(&self, path: &Path, versions: &Versions) -> Former {
        if self.links.contains(path) {
            return Former::Unknown;
        }
        let Some(Some(metadata)) = self.before.get(path) else {
            return Former::Absent;
        };
        let Some(bytes) = self.contents.get(path) else {
            return Former::Unknown;
        };
        // If the copy cannot be written, a rewind says so. The command's result matters more.
        let digest = versions.keep(bytes).unwrap_or_else(|_| digest(bytes));
        kept(digest, metadata)
    }
}

fn kept(digest: String, file: &Metadata) -> Former {
    Former::Kept {
        digest,
        mode: Some(file.mode()),
        inode: Some(file.ino()),
    }
}

fn file_at(path: &Path) -> Option<Metadata> {
    path.symlink_metadata().ok().filter(Metadata::is_file)
}

/// The digest of the file, or an empty one if it cannot be read or `budget` has too few bytes left.
fn digest_within(path: &Path, size: u64, budget: &mut u64) -> String {
    let Some(left) = budget.checked_sub(size) else {
        return String::new();
    };
    *budget = left;
    let mut digest = Digest::default();
    match File::open(path).and_then(|mut file| io::copy(&mut file, &mut digest)) {
        Ok(_) => digest.finish(),
        Err(_) => String::new(),
    }
}
