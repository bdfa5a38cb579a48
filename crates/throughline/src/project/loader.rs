//! Finds and reads the project's Markdown files, within the limits of trust, and reports whatever
//! it leaves out.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use throughline_context::Origin;

use super::config::Config;
use super::frontmatter::Document;
use super::settings::SettingsScope;
use crate::base::dirs::{Dirs, Stamp, resolve};

/// No window could hold a larger file.
const MOST_BYTES: u64 = 4 << 20;

/// A directory laid out like `.claude`.
#[derive(Clone, Debug)]
pub struct ConfigPlace {
    pub dir: PathBuf,
    pub origin: Origin,
    /// For a repository's files: the directory that their imports and links may not leave without
    /// trust.
    pub boundary: Option<PathBuf>,
}

/// How some paths looked, present or not, to tell cheaply whether what was loaded from them still
/// holds.
#[derive(Default)]
pub struct Stamps(Vec<(PathBuf, Option<Stamp>)>);

impl Stamps {
    pub fn are_current(&self) -> bool {
        self.0.iter().all(|(path, then)| Stamp::at(path) == *then)
    }
}

pub struct Loader<'a> {
    pub dirs: &'a Dirs,
    pub config: &'a Config,
    trusted: bool,
    denies: Box<dyn Fn(&Path) -> bool + 'a>,
    warn: Box<dyn Fn(String) + 'a>,
    looked_at: RefCell<Stamps>,
    /// The paths that were left out because the folder is not trusted.
    withheld: RefCell<BTreeSet<PathBuf>>,
}

impl<'a> Loader<'a> {
    /// `denies` says whether a deny rule forbids reading a path, and `warn` tells the user.
    pub fn new(
        dirs: &'a Dirs,
        config: &'a Config,
        trusted: bool,
        denies: impl Fn(&Path) -> bool + 'a,
        warn: impl Fn(String) + 'a,
    ) -> Self {
        Self {
            dirs,
            config,
            trusted,
            denies: Box::new(denies),
            warn: Box::new(warn),
            looked_at: RefCell::default(),
            withheld: RefCell::default(),
        }
    }

    pub fn managed_place(&self) -> ConfigPlace {
        ConfigPlace {
            dir: self.dirs.managed.join(".claude"),
            origin: Origin::Policy,
            boundary: None,
        }
    }

    pub fn user_place(&self) -> ConfigPlace {
        ConfigPlace {
            dir: self.dirs.claude.clone(),
            origin: Origin::User,
            boundary: None,
        }
    }

    /// The `.claude` in `dir`, which is inside the repository or above it.
    pub fn project_place(&self, dir: &Path) -> ConfigPlace {
        let project = &self.dirs.project;
        let boundary = if dir.starts_with(project) {
            project
        } else {
            dir
        };
        ConfigPlace {
            dir: dir.join(".claude"),
            origin: Origin::Project,
            boundary: Some(boundary.to_owned()),
        }
    }

    /// The project's places, from the working directory up to the repository's root.
    pub fn project_places(&self) -> Vec<ConfigPlace> {
        let mut places = Vec::new();
        for dir in self.dirs.cwd.ancestors() {
            if !dir.starts_with(&self.dirs.root) {
                break;
            }
            let place = self.project_place(dir);
            if place.dir != self.dirs.claude {
                places.push(place);
            }
        }
        places
    }

    /// The managed place, then the project's, then the user's.
    pub fn places_with_the_user_last(&self) -> Vec<ConfigPlace> {
        let mut places = vec![self.managed_place()];
        places.extend(self.project_places());
        places.push(self.user_place());
        places
    }

    /// The repository's directories that lead to `path` and not to the working directory,
    /// outermost first.
    pub fn nested_directories<'p>(&self, path: &'p Path) -> Vec<&'p Path> {
        let mut nested = Vec::new();
        for dir in path.ancestors().skip(1) {
            if !dir.starts_with(&self.dirs.root) || self.dirs.cwd.starts_with(dir) {
                break;
            }
            nested.push(dir);
        }
        nested.reverse();
        nested
    }

    pub fn warn(&self, path: &Path, problem: impl Display) {
        (self.warn)(format!("{}: {problem}", self.dirs.name(path)));
    }

    pub fn warn_skipped(&self, path: &Path, reason: impl Display) {
        self.warn(path, format_args!("not loaded, because {reason}"));
    }

    pub fn denies(&self, path: &Path) -> bool {
        (self.denies)(path)
    }

    /// The imports and links that were not followed because the folder is not trusted.
    pub fn take_withheld(&self) -> BTreeSet<PathBuf> {
        self.withheld.take()
    }

    /// Every path looked at since the last call.
    pub fn take_stamps(&self) -> Stamps {
        self.looked_at.take()
    }

    /// What is at `path`, if anything. The path joins the stamps either way.
    pub fn look(&self, path: &Path) -> Option<fs::Metadata> {
        let metadata = path.metadata().ok();
        let stamp = metadata.as_ref().map(Stamp::of);
        self.looked_at.borrow_mut().0.push((path.to_owned(), stamp));
        if metadata.is_none() && path.is_symlink() {
            self.warn_skipped(path, "it is a link that leads nowhere");
        }
        metadata
    }

    /// `None` if there is no such file, or with a warning if it cannot or may not be read.
    pub fn read(&self, path: &Path, place: &ConfigPlace) -> Option<Document> {
        if !self.is_wanted(path, place) {
            return None;
        }
        if path.exists()
            && let Some(reason) = self.why_off_limits(path, place)
        {
            self.warn_skipped(path, reason);
            return None;
        }
        let document = Document::parse(&self.text(path)?);
        for problem in &document.problems {
            self.warn(path, problem);
        }
        Some(document)
    }

    /// The text of a file that the caller knows may be read.
    pub fn text(&self, path: &Path) -> Option<String> {
        let metadata = self.look(path)?;
        let bytes = match read_text_file(path, &metadata) {
            Ok(bytes) => bytes,
            Err(reason) => {
                self.warn_skipped(path, reason);
                return None;
            }
        };
        let text = String::from_utf8_lossy(&bytes);
        if let Cow::Owned(_) = text {
            self.warn(path, "it is not UTF-8, so some characters were replaced");
        }
        Some(text.into_owned())
    }

    /// Whether this launch takes files from where `path` is.
    fn is_wanted(&self, path: &Path, place: &ConfigPlace) -> bool {
        let scope = match place.origin {
            Origin::Policy => SettingsScope::Managed,
            Origin::User => SettingsScope::User,
            _ if path.ends_with("CLAUDE.local.md") => SettingsScope::Local,
            _ => SettingsScope::Project,
        };
        self.config.sources.has_files(scope)
    }

    fn why_off_limits(&self, path: &Path, place: &ConfigPlace) -> Option<&'static str> {
        let boundary = place.boundary.as_ref()?;
        let target = resolve(path);
        if !self.trusted && !target.starts_with(boundary) {
            self.withheld.borrow_mut().insert(path.to_owned());
            return Some(
                "it leads outside the project and this folder is not trusted (see --trust)",
            );
        }
        if target != path && self.denies(&target) {
            return Some("a deny rule forbids reading what it links to");
        }
        None
    }

    /// What is in `dir` and not hidden, in order of name.
    pub fn entries(&self, dir: &Path, place: &ConfigPlace) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        if !self.is_wanted(dir, place) || self.look(dir).is_none() {
            return paths;
        }
        if let Some(reason) = self.why_off_limits(dir, place) {
            self.warn_skipped(dir, reason);
            return paths;
        }
        match dir.read_dir() {
            Ok(listing) => {
                for entry in listing.flatten() {
                    if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                        paths.push(entry.path());
                    }
                }
            }
            Err(error) => self.warn_skipped(dir, format_args!("it cannot be listed: {error}")),
        }
        paths.sort();
        paths
    }

    /// The Markdown files at any depth in one of `place`'s folders, such as `rules`.
    pub fn markdown_files(&self, place: &ConfigPlace, folder: &str) -> Vec<PathBuf> {
        let top = place.dir.join(folder);
        let mut files = Vec::new();
        let mut waiting = self.entries(&top, place);
        if waiting.is_empty() {
            return files;
        }
        // Links can lead in a circle.
        let mut visited = HashSet::from([resolve(&top)]);
        while let Some(path) = waiting.pop() {
            if path.is_dir() {
                if visited.insert(resolve(&path)) {
                    waiting.extend(self.entries(&path, place));
                }
            } else if path
                .extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
            {
                files.push(path);
            } else if self.look(&path).is_some() && folder == "rules" {
                self.warn_skipped(&path, "a rule's name must end in .md");
            }
        }
        files.sort();
        files
    }

    /// A yes or no in the header of the file at `path`.
    pub fn flag(&self, path: &Path, document: &Document, key: &str) -> Option<bool> {
        match document.flag(key) {
            Ok(flag) => flag,
            Err(problem) => {
                self.warn(path, format_args!("{problem}, so it is ignored"));
                None
            }
        }
    }
}

/// The bytes of a text file, or why it is not to be loaded.
fn read_text_file(path: &Path, metadata: &fs::Metadata) -> Result<Vec<u8>, String> {
    if !metadata.is_file() {
        return Err("it is not a regular file".to_owned());
    }
    if metadata.len() > MOST_BYTES {
        return Err(format!("it is over {} MiB", MOST_BYTES >> 20));
    }
    let bytes = fs::read(path).map_err(|error| format!("it cannot be read: {error}"))?;
    if bytes.contains(&0) {
        return Err("it is not UTF-8 text".to_owned());
    }
    Ok(bytes)
}
