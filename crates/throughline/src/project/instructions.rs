//! `CLAUDE.md`, `AGENTS.md` and rules, with their imports.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use throughline_context::{Kind, Note, Origin};

use super::frontmatter::Document;
use super::loader::{Loader, Place, Stamps};
use super::markdown::{mentions, readings, without_comments};
use super::patterns::{self, Pattern};
use crate::base::digest;
use crate::base::dirs::resolve;

const MOST_HOPS: u32 = 4;

/// What applies from the start of a conversation.
pub struct Instructions {
    /// Most general first.
    pub always: Vec<Note>,
    pub scoped: Vec<ScopedRule>,
    /// Changes whenever the text of any of them does.
    pub digest: String,
    pub(super) stamps: Stamps,
    loaded: HashSet<PathBuf>,
}

/// A rule with `paths:`.
pub struct ScopedRule {
    /// The rule, then its imports.
    pub notes: Vec<Note>,
    pub paths: Vec<String>,
    patterns: Vec<Pattern>,
}

impl Instructions {
    pub fn load(loader: &Loader) -> Result<Self> {
        let (dirs, mut walk) = (loader.dirs, Walk::new(loader, HashSet::new())?);
        walk.file(&dirs.managed.join("CLAUDE.md"), &loader.managed());
        walk.rules(&loader.managed(), &dirs.root);
        walk.file(&dirs.claude.join("CLAUDE.md"), &loader.user());
        walk.rules(&loader.user(), &dirs.root);
        dirs.cwd
            .ancestors()
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
            .for_each(|dir| walk.directory(dir));
        let (always, scoped, loaded) = walk.finish();
        let all = always
            .iter()
            .chain(scoped.iter().flat_map(|rule| &rule.notes));
        let digest = digest(
            all.flat_map(|note| [&*note.source, &*note.text])
                .collect::<String>()
                .as_bytes(),
        );
        Ok(Self {
            always,
            scoped,
            digest,
            loaded,
            stamps: loader.take_stamps(),
        })
    }

    /// What applies to the file at `path` beyond [`always`](Self::always): matching rules, and whatever is in the
    /// directories that lead to it.
    pub fn for_file(&self, loader: &Loader, path: &Path) -> Result<Vec<Note>> {
        let mut walk = Walk::new(loader, self.loaded.clone())?;
        nested_directories(loader, path).for_each(|dir| walk.directory(dir));
        let (nested, scoped, _) = walk.finish();
        let matching = self
            .scoped
            .iter()
            .chain(&scoped)
            .filter(|rule| patterns::select(&rule.patterns, path));
        let notes = matching
            .flat_map(|rule| rule.notes.iter().cloned())
            .chain(nested);
        Ok(notes
            .map(|note| Note::new(Kind::Rule, note.origin, note.source, note.text))
            .collect())
    }
}

/// The repository's directories that lead to `path` and not to the working directory, outermost first.
pub(super) fn nested_directories<'a>(
    loader: &Loader,
    path: &'a Path,
) -> impl Iterator<Item = &'a Path> + use<'a> {
    let nested =
        |dir: &&Path| dir.starts_with(&loader.dirs.root) && !loader.dirs.cwd.starts_with(dir);
    path.ancestors()
        .skip(1)
        .take_while(nested)
        .collect::<Vec<_>>()
        .into_iter()
        .rev()
}

/// `src\**\*.ts` is a Windows path, but `app/\[id\]` has escapes.
fn with_slashes(glob: &str) -> String {
    if glob.contains('/') {
        glob.to_owned()
    } else {
        glob.replace('\\', "/")
    }
}

/// Gathers files in order, each of them once.
struct Walk<'a> {
    loader: &'a Loader<'a>,
    /// Each with whether the settings that exclude it are trusted.
    excluded: Vec<(Pattern, bool)>,
    /// With links resolved.
    loaded: HashSet<PathBuf>,
    notes: Vec<Note>,
    /// Rules with `paths:`, and the directory that those start from.
    scoped: Vec<(PathBuf, Document, Place, PathBuf)>,
    /// Each `AGENTS.md` that has a `CLAUDE.md` beside it.
    displaced: Vec<PathBuf>,
}

impl<'a> Walk<'a> {
    fn new(loader: &'a Loader, loaded: HashSet<PathBuf>) -> Result<Self> {
        let mut excluded = Vec::new();
        for layer in loader.settings.layers() {
            for glob in layer
                .get::<Vec<String>>("claudeMdExcludes")?
                .unwrap_or_default()
            {
                let base = if glob.starts_with("**") {
                    Path::new("/")
                } else {
                    &loader.dirs.root
                };
                let pattern = Pattern::new(base, &glob)
                    .with_context(|| format!("{}: `claudeMdExcludes`", layer.name()));
                excluded.push((pattern?, layer.trusted));
            }
        }
        Ok(Self {
            loader,
            excluded,
            loaded,
            notes: Vec::new(),
            scoped: Vec::new(),
            displaced: Vec::new(),
        })
    }

    fn directory(&mut self, dir: &Path) {
        let (loader, place) = (self.loader, self.loader.project(dir));
        let has_own = place.dir != loader.dirs.claude
            && loader.look(&place.dir).is_some_and(|found| found.is_dir());
        let present = |name| {
            let paths = [dir.join(name)]
                .into_iter()
                .chain(has_own.then(|| place.dir.join(name)));
            paths
                .filter(|path| loader.look(path).is_some())
                .collect::<Vec<_>>()
        };
        let (claude, agents) = (present("CLAUDE.md"), present("AGENTS.md"));
        let (chosen, displaced) = if claude.is_empty() {
            (agents, Vec::new())
        } else {
            (claude, agents)
        };
        chosen.iter().for_each(|path| self.file(path, &place));
        // Deeper down, a `claude.md` is more likely to be a page of documentation.
        if chosen.is_empty() && dir == loader.dirs.root {
            let misspelt = [
                "claude.md",
                "Claude.md",
                "CLAUDE.MD",
                "agents.md",
                "Agents.md",
            ]
            .map(|name| dir.join(name));
            for path in misspelt.iter().filter(|path| path.exists()) {
                loader.skip::<()>(path, "the name must be spelt CLAUDE.md or AGENTS.md");
            }
        }
        self.displaced.extend(displaced);
        if has_own {
            self.rules(&place, dir);
        }
        self.file(&dir.join("CLAUDE.local.md"), &place);
    }

    fn rules(&mut self, place: &Place, base: &Path) {
        for path in self.loader.files(place, "rules") {
            let Some(document) = self.read(&path, place) else {
                continue;
            };
            if !document.list("paths").is_empty() {
                self.scoped
                    .push((path, document, place.clone(), base.to_owned()));
                continue;
            }
            if let Some(key) = ["globs", "path", "applyTo"]
                .into_iter()
                .find(|key| !document.list(key).is_empty())
            {
                self.loader.warn(
                    &path,
                    format_args!("`{key}` is not read, so this rule always applies; use `paths`"),
                );
            }
            self.add(&path, &document, place, 0);
        }
    }

    fn file(&mut self, path: &Path, place: &Place) {
        if let Some(document) = self.read(path, place) {
            self.add(path, &document, place, 0);
        }
    }

    fn read(&self, path: &Path, place: &Place) -> Option<Document> {
        // An untrusted repository may not switch off the user's own instructions, and nobody may switch off policy.
        let binds =
            |trusted| place.origin == Origin::Project || (trusted && place.origin == Origin::User);
        let excluded = self
            .excluded
            .iter()
            .any(|(pattern, trusted)| binds(*trusted) && pattern.matches(path));
        if excluded {
            None
        } else {
            self.loader.read(path, place)
        }
    }

    fn add(&mut self, path: &Path, document: &Document, place: &Place, hops: u32) {
        if !self.loaded.insert(resolve(path)) {
            return;
        }
        let text = without_comments(&document.body);
        let imports: Vec<_> = mentions(&text)
            .iter()
            .filter_map(|mention| self.locate(mention, path))
            .collect();
        if !text.is_empty() {
            self.notes.push(Note::new(
                Kind::Instructions,
                place.origin,
                self.loader.dirs.name(path),
                text,
            ));
        }
        for import in imports {
            let document = match () {
                () if self.loaded.contains(&resolve(&import)) => None,
                () if hops == MOST_HOPS => self
                    .loader
                    .skip(&import, format_args!("imports stop after {MOST_HOPS} hops")),
                () if self.loader.denies(&import) => {
                    self.loader.skip(&import, "a deny rule forbids reading it")
                }
                () => self.read(&import, place),
            };
            document.inspect(|document| self.add(&resolve(&import), document, place, hops + 1));
        }
    }

    /// The file that `mention` names. Prose is full of `@handles` and `@scope/packages`, which name none.
    fn locate(&self, mention: &str, importer: &Path) -> Option<PathBuf> {
        let (loader, target) = (self.loader, resolve(importer));
        let from = |file: &Path, name: &str| match name.strip_prefix("~/") {
            Some(rest) => loader.dirs.home.join(rest),
            None => file.with_file_name(name),
        };
        let names @ [_, bare] = readings(mention);
        let mut candidates = [importer, &target]
            .into_iter()
            .flat_map(|file| names.map(|name| from(file, name)));
        let found = candidates.find(|path| path.exists() && !path.is_dir());
        if found.is_none()
            && (["./", "../", "~/"]
                .iter()
                .any(|start| bare.starts_with(start))
                || bare.ends_with(".md"))
        {
            loader.look(&from(importer, bare));
            loader.warn(
                importer,
                format_args!("the import @{bare} is not loaded, because there is no such file"),
            );
        }
        found.map(|path| path.components().collect())
    }

    /// Scoped rules come last, so that they repeat no file that is always there.
    fn finish(mut self) -> (Vec<Note>, Vec<ScopedRule>, HashSet<PathBuf>) {
        let (loader, loaded, notes) = (
            self.loader,
            self.loaded.clone(),
            std::mem::take(&mut self.notes),
        );
        for path in self
            .displaced
            .iter()
            .filter(|path| !loaded.contains(&resolve(path)))
        {
            let text = self
                .read(path, &loader.project(&loader.dirs.root))
                .map(|file| without_comments(&file.body));
            if text
                .is_some_and(|text| !text.is_empty() && !notes.iter().any(|note| note.text == text))
            {
                loader.skip::<()>(
                    path,
                    "there is a CLAUDE.md beside it; import it there with @AGENTS.md to load both",
                );
            }
        }
        let mut scoped = Vec::new();
        for (path, document, place, base) in std::mem::take(&mut self.scoped) {
            self.loaded.clone_from(&loaded);
            self.add(&path, &document, &place, 0);
            let paths = document.list("paths");
            let pattern = |glob: &String| {
                if glob
                    .split_whitespace()
                    .filter(|word| word.contains('*'))
                    .count()
                    > 1
                {
                    loader.warn(
                        &path,
                        format_args!("`{glob}` is read as one glob; put commas between globs"),
                    );
                }
                let glob = &with_slashes(glob);
                // As in a .gitignore, a leading slash is the directory that the rule belongs to.
                let glob = if Path::new(glob).starts_with(&base) {
                    glob
                } else {
                    glob.trim_start_matches('/')
                };
                Pattern::new(&base, glob).map_err(|error| {
                    loader.warn(
                        &path,
                        format_args!("`{glob}` matches nothing: {}", error.kind()),
                    )
                })
            };
            let patterns = paths.iter().flat_map(pattern).collect();
            scoped.push(ScopedRule {
                notes: std::mem::take(&mut self.notes),
                paths,
                patterns,
            });
        }
        let mut texts = HashSet::new();
        (
            notes
                .into_iter()
                .filter(|note| texts.insert(digest(note.text.as_bytes())))
                .collect(),
            scoped,
            loaded,
        )
    }
}
