//! Finds and reads the project's Markdown files, within the limits of trust, and reports whatever it leaves out.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use throughline_context::Origin;

use super::frontmatter::Document;
use super::settings::Settings;
use crate::base::dirs::{Dirs, Stamp, resolve};

const MOST_BYTES: u64 = 4 << 20;

/// A directory laid out like `.claude`.
#[derive(Clone, Debug)]
pub struct Place {
    pub dir: PathBuf,
    pub origin: Origin,
    /// For a repository's files: the directory that their imports and links may not leave without trust.
    pub boundary: Option<PathBuf>,
}

pub struct Loader<'a> {
    pub dirs: &'a Dirs,
    pub settings: &'a Settings,
    pub trusted: bool,
    denies: &'a dyn Fn(&Path) -> bool,
    warn: &'a dyn Fn(String),
    looked_at: RefCell<Stamps>,
}

/// How some paths looked, present or not, to tell cheaply whether what was loaded from them still holds.
#[derive(Default)]
pub struct Stamps(Vec<(PathBuf, Option<Stamp>)>);

impl Stamps {
    pub fn are_current(&self) -> bool {
        self.0.iter().all(|(path, then)| Stamp::at(path) == *then)
    }
}

impl<'a> Loader<'a> {
    /// `denies` says whether a deny rule forbids reading a path.
    pub fn new(
        dirs: &'a Dirs,
        settings: &'a Settings,
        trusted: bool,
        denies: &'a dyn Fn(&Path) -> bool,
        warn: &'a dyn Fn(String),
    ) -> Self {
        Self {
            dirs,
            settings,
            trusted,
            denies,
            warn,
            looked_at: RefCell::default(),
        }
    }

    pub fn managed(&self) -> Place {
        Place {
            dir: self.dirs.managed.join(".claude"),
            origin: Origin::Policy,
            boundary: None,
        }
    }

    pub fn user(&self) -> Place {
        Place {
            dir: self.dirs.claude.clone(),
            origin: Origin::User,
            boundary: None,
        }
    }

    /// The `.claude` in `dir`, which is inside the repository or above it.
    pub fn project(&self, dir: &Path) -> Place {
        let project = &self.dirs.project;
        let boundary = if dir.starts_with(project) {
            project
        } else {
            dir
        };
        Place {
            dir: dir.join(".claude"),
            origin: Origin::Project,
            boundary: Some(boundary.to_owned()),
        }
    }

    /// From the working directory up to the repository's root.
    pub fn projects(&self) -> impl Iterator<Item = Place> {
        let inside = self
            .dirs
            .cwd
            .ancestors()
            .take_while(|dir| dir.starts_with(&self.dirs.root));
        inside
            .map(|dir| self.project(dir))
            .filter(|place| place.dir != self.dirs.claude)
    }

    pub fn warn(&self, path: &Path, problem: impl std::fmt::Display) {
        (self.warn)(format!("{}: {problem}", self.dirs.name(path)));
    }

    pub fn skip<T>(&self, path: &Path, reason: impl std::fmt::Display) -> Option<T> {
        self.warn(path, format_args!("not loaded, because {reason}"));
        None
    }

    pub fn denies(&self, path: &Path) -> bool {
        (self.denies)(path)
    }

    /// Every path looked at since the last call.
    pub fn take_stamps(&self) -> Stamps {
        self.looked_at.take()
    }

    /// What is at `path`, if anything.
    pub fn look(&self, path: &Path) -> Option<fs::Metadata> {
        let metadata = path.metadata().ok();
        self.looked_at
            .borrow_mut()
            .0
            .push((path.to_owned(), metadata.as_ref().and_then(Stamp::of)));
        if metadata.is_none() && path.is_symlink() {
            return self.skip(path, "it is a link that leads nowhere");
        }
        metadata
    }

    /// `None` if there is no such file, or with a warning if it cannot or may not be read.
    pub fn read(&self, path: &Path, place: &Place) -> Option<Document> {
        if path.exists() {
            self.admit(path, place)?;
        }
        let document = Document::parse(&self.text(path)?);
        document
            .problems
            .iter()
            .for_each(|problem| self.warn(path, problem));
        Some(document)
    }

    /// The text of a file that the caller knows may be read.
    pub fn text(&self, path: &Path) -> Option<String> {
        let bytes = match self.look(path)? {
            file if !file.is_file() => return self.skip(path, "it is not a regular file"),
            file if file.len() > MOST_BYTES => return self.skip(path, "it is over 4 MiB"),
            _ => fs::read(path).map_or_else(
                |error| self.skip(path, format_args!("it cannot be read: {error}")),
                Some,
            )?,
        };
        if bytes.contains(&0) {
            return self.skip(path, "it is not UTF-8 text");
        }
        let text = String::from_utf8_lossy(&bytes);
        if let std::borrow::Cow::Owned(_) = text {
            self.warn(path, "it is not UTF-8, so some characters were replaced");
        }
        Some(text.into_owned())
    }

    fn admit(&self, path: &Path, place: &Place) -> Option<()> {
        let target = resolve(path);
        if !self.trusted
            && place
                .boundary
                .as_ref()
                .is_some_and(|boundary| !target.starts_with(boundary))
        {
            return self.skip(
                path,
                "it leads outside the project and this folder is not trusted (see --trust)",
            );
        }
        if target != path && place.boundary.is_some() && self.denies(&target) {
            return self.skip(path, "a deny rule forbids reading what it links to");
        }
        Some(())
    }

    /// What is in `dir`, in order of name.
    pub fn entries(&self, dir: &Path, place: &Place) -> Vec<PathBuf> {
        let listing = self
            .look(dir)
            .and_then(|_| self.admit(dir, place))
            .and_then(|()| {
                dir.read_dir().map_or_else(
                    |error| self.skip(dir, format_args!("it cannot be listed: {error}")),
                    Some,
                )
            });
        let mut paths: Vec<_> = listing
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect();
        paths.retain(|path| {
            path.file_name()
                .is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
        });
        paths.sort();
        paths
    }

    /// The Markdown files at any depth in one of `place`'s directories, such as `rules`.
    pub fn files(&self, place: &Place, kind: &str) -> Vec<PathBuf> {
        let (mut files, mut visited) = (Vec::new(), HashSet::new());
        let mut waiting = self.entries(&place.dir.join(kind), place);
        if !waiting.is_empty() {
            visited.insert(resolve(&place.dir.join(kind)));
        }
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
            } else if self.look(&path).is_some() && kind == "rules" {
                self.skip::<()>(&path, "a rule's name must end in .md");
            }
        }
        files.sort();
        files
    }

    /// A yes or no in the header of the file at `path`.
    pub fn flag(&self, path: &Path, document: &Document, key: &str) -> Option<bool> {
        document
            .flag(key)
            .map_err(|problem| self.warn(path, format_args!("{problem}, so it is ignored")))
            .ok()?
    }
}
