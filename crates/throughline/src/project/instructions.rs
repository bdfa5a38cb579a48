//! `CLAUDE.md`, `AGENTS.md` and rules, with their imports.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use throughline_context::{Kind, Note, Origin};

use super::frontmatter::Document;
use super::loader::{ConfigPlace, Loader, Stamps};
use super::markdown::{mentions, readings, without_comments};
use super::patterns::{self, Pattern};
use crate::base::digest;
use crate::base::dirs::{resolve, worktree_around};

/// How far a chain of imports is followed. Claude Code stops at the same depth.
const MOST_HOPS: u32 = 4;
const MISSPELT_NAMES: [&str; 5] = [
    "claude.md",
    "Claude.md",
    "CLAUDE.MD",
    "agents.md",
    "Agents.md",
];
/// What other tools call a rule's `paths`.
const FOREIGN_PATH_KEYS: [&str; 3] = ["globs", "path", "applyTo"];

/// What applies from the start of a conversation.
pub struct Instructions {
    /// Most general first.
    pub always: Vec<Note>,
    pub scoped: Vec<ScopedRule>,
    /// Changes whenever the text of any of them does.
    pub digest: String,
    pub(super) stamps: Stamps,
    /// The files behind `always`, with links resolved.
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
        let dirs = loader.dirs;
        let mut collector = Collector::new(loader, HashSet::new())?;
        collector.add_file(&dirs.managed.join("CLAUDE.md"), &loader.managed_place());
        collector.add_rules(&loader.managed_place(), &dirs.root);
        collector.add_file(&dirs.claude.join("CLAUDE.md"), &loader.user_place());
        collector.add_rules(&loader.user_place(), &dirs.root);
        let ancestors: Vec<&Path> = dirs.cwd.ancestors().collect();
        let checkout = dirs.repository();
        for dir in ancestors.into_iter().rev() {
            // A worktree inside its checkout has its own version of the checkout's files.
            let is_checkouts = dir.starts_with(&checkout) && !dir.starts_with(&dirs.root);
            if !is_checkouts {
                collector.add_directory(dir);
            }
        }
        let Collected {
            always,
            scoped,
            loaded,
        } = collector.finish();

        let mut all_text = String::new();
        let scoped_notes = scoped.iter().flat_map(|rule| &rule.notes);
        for note in always.iter().chain(scoped_notes) {
            all_text += &note.source;
            all_text += &note.text;
        }
        Ok(Self {
            always,
            scoped,
            digest: digest(all_text.as_bytes()),
            loaded,
            stamps: loader.take_stamps(),
        })
    }

    /// What applies to the file at `path` beyond [`always`](Self::always): matching rules, and
    /// whatever is in the directories that lead to it.
    pub fn for_file(&self, loader: &Loader, path: &Path) -> Result<Vec<Note>> {
        let mut collector = Collector::new(loader, self.loaded.clone())?;
        let mut directories = loader.nested_directories(path);
        // A worktree inside this checkout is a project of its own.
        let worktree = worktree_around(path).filter(|root| directories.contains(root));
        if let Some(root) = worktree {
            directories.retain(|dir| dir.starts_with(root));
        }
        for dir in directories {
            collector.add_directory(dir);
        }
        let mut nested = collector.finish();

        let mut rules: Vec<&ScopedRule> = self.scoped.iter().collect();
        if worktree.is_some() {
            rules.retain(|rule| rule.notes.iter().all(|note| note.origin != Origin::Project));
            nested
                .always
                .retain(|note| !self.always.iter().any(|shown| shown.text == note.text));
        }
        rules.extend(&nested.scoped);
        let mut notes = Vec::new();
        for rule in rules {
            if patterns::select(&rule.patterns, path) {
                notes.extend(rule.notes.iter().cloned());
            }
        }
        notes.extend(nested.always);
        for note in &mut notes {
            note.kind = Kind::Rule;
        }
        Ok(notes)
    }
}

/// Gathers files in order, each of them once.
struct Collector<'a> {
    loader: &'a Loader<'a>,
    excluded: Vec<Excluded>,
    /// The files gathered so far, with links resolved.
    loaded: HashSet<PathBuf>,
    notes: Vec<Note>,
    /// Rules with `paths:`. They are added last, so that they repeat no file that is always there.
    deferred: Vec<DeferredRule>,
    /// Each `AGENTS.md` that has a `CLAUDE.md` beside it.
    displaced: Vec<PathBuf>,
}

struct Excluded {
    pattern: Pattern,
    by_trusted_settings: bool,
}

struct DeferredRule {
    path: PathBuf,
    document: Document,
    place: ConfigPlace,
    /// The directory that its `paths` start from.
    base: PathBuf,
}

struct Collected {
    always: Vec<Note>,
    scoped: Vec<ScopedRule>,
    loaded: HashSet<PathBuf>,
}

impl<'a> Collector<'a> {
    fn new(loader: &'a Loader, loaded: HashSet<PathBuf>) -> Result<Self> {
        let mut excluded = Vec::new();
        for exclusion in &loader.config.excluded_instructions {
            let base = if exclusion.glob.starts_with("**") {
                Path::new("/")
            } else {
                &loader.dirs.root
            };
            let pattern = Pattern::new(base, &exclusion.glob)
                .with_context(|| format!("{}: `claudeMdExcludes`", exclusion.source))?;
            excluded.push(Excluded {
                pattern,
                by_trusted_settings: exclusion.trusted,
            });
        }
        Ok(Self {
            loader,
            excluded,
            loaded,
            notes: Vec::new(),
            deferred: Vec::new(),
            displaced: Vec::new(),
        })
    }

    fn add_directory(&mut self, dir: &Path) {
        let loader = self.loader;
        let place = loader.project_place(dir);
        let has_claude_folder = place.dir != loader.dirs.claude
            && loader.look(&place.dir).is_some_and(|found| found.is_dir());
        let files_named = |name: &str| {
            let mut paths = vec![dir.join(name)];
            if has_claude_folder {
                paths.push(place.dir.join(name));
            }
            paths.retain(|path| loader.look(path).is_some());
            paths
        };
        let claude_files = files_named("CLAUDE.md");
        let agents_files = files_named("AGENTS.md");
        let chosen = if claude_files.is_empty() {
            agents_files
        } else {
            self.displaced.extend(agents_files);
            claude_files
        };
        for path in &chosen {
            self.add_file(path, &place);
        }
        // Deeper down, a `claude.md` is more likely to be a page of documentation.
        if chosen.is_empty() && dir == loader.dirs.root {
            for name in MISSPELT_NAMES {
                let path = dir.join(name);
                if path.exists() {
                    loader.warn_skipped(&path, "the name must be spelt CLAUDE.md or AGENTS.md");
                }
            }
        }
        if has_claude_folder {
            self.add_rules(&place, dir);
        }
        self.add_file(&dir.join("CLAUDE.local.md"), &place);
    }

    fn add_rules(&mut self, place: &ConfigPlace, base: &Path) {
        for path in self.loader.markdown_files(place, "rules") {
            let Some(document) = self.read(&path, place) else {
                continue;
            };
            if !document.list("paths").is_empty() {
                self.deferred.push(DeferredRule {
                    path,
                    document,
                    place: place.clone(),
                    base: base.to_owned(),
                });
                continue;
            }
            let foreign_key = FOREIGN_PATH_KEYS
                .into_iter()
                .find(|key| !document.list(key).is_empty());
            if let Some(key) = foreign_key {
                self.loader.warn(
                    &path,
                    format_args!("`{key}` is not read, so this rule always applies; use `paths`"),
                );
            }
            self.add_with_imports(&path, &document, place, 0);
        }
    }

    fn add_file(&mut self, path: &Path, place: &ConfigPlace) {
        if let Some(document) = self.read(path, place) {
            self.add_with_imports(path, &document, place, 0);
        }
    }

    fn read(&self, path: &Path, place: &ConfigPlace) -> Option<Document> {
        for excluded in &self.excluded {
            // An untrusted repository may not switch off the user's own instructions, and nobody
            // may switch off policy.
            let applies = place.origin == Origin::Project
                || (place.origin == Origin::User && excluded.by_trusted_settings);
            if applies && excluded.pattern.matches(path) {
                return None;
            }
        }
        self.loader.read(path, place)
    }

    /// `hops` is the number of imports that led to this file.
    fn add_with_imports(
        &mut self,
        path: &Path,
        document: &Document,
        place: &ConfigPlace,
        hops: u32,
    ) {
        if !self.loaded.insert(resolve(path)) {
            return;
        }
        let text = without_comments(&document.body);
        let mut imports = Vec::new();
        for mention in mentions(&text) {
            imports.extend(self.locate_import(&mention, path));
        }
        if !text.is_empty() {
            let name = self.loader.dirs.name(path);
            self.notes
                .push(Note::new(Kind::Instructions, place.origin, name, text));
        }
        for import in imports {
            let target = resolve(&import);
            if self.loaded.contains(&target) {
                continue;
            }
            if hops == MOST_HOPS {
                self.loader
                    .warn_skipped(&import, format_args!("imports stop after {MOST_HOPS} hops"));
            } else if self.loader.denies(&import) {
                self.loader
                    .warn_skipped(&import, "a deny rule forbids reading it");
            } else if let Some(document) = self.read(&import, place) {
                self.add_with_imports(&target, &document, place, hops + 1);
            }
        }
    }

    /// The file that `mention` names. Prose is full of `@handles` and `@scope/packages`, which
    /// name none.
    fn locate_import(&self, mention: &str, importer: &Path) -> Option<PathBuf> {
        let loader = self.loader;
        let beside = |file: &Path, name: &str| match name.strip_prefix("~/") {
            Some(rest) => loader.dirs.home.join(rest),
            None => file.with_file_name(name),
        };
        let [as_written, bare] = readings(mention);
        // If the importer is a link, the import may be beside the link or beside its target.
        for file in [importer, &resolve(importer)] {
            for name in [as_written, bare] {
                let candidate = beside(file, name);
                if candidate.exists() && !candidate.is_dir() {
                    return Some(candidate.components().collect());
                }
            }
        }
        let looks_like_a_path = bare.ends_with(".md")
            || ["./", "../", "~/"]
                .iter()
                .any(|start| bare.starts_with(start));
        if looks_like_a_path {
            // Having looked, the loader will notice if the file appears later.
            loader.look(&beside(importer, bare));
            loader.warn(
                importer,
                format_args!("the import @{bare} is not loaded, because there is no such file"),
            );
        }
        None
    }

    fn finish(mut self) -> Collected {
        self.warn_of_displaced_files();
        let loaded = self.loaded.clone();
        let mut always = std::mem::take(&mut self.notes);
        let mut texts = HashSet::new();
        always.retain(|note| texts.insert(digest(note.text.as_bytes())));

        let mut scoped = Vec::new();
        for rule in std::mem::take(&mut self.deferred) {
            // Each scoped rule may be shown without the others, so each has all of its imports.
            self.loaded.clone_from(&loaded);
            self.add_with_imports(&rule.path, &rule.document, &rule.place, 0);
            let paths = rule.document.list("paths");
            let mut patterns = Vec::new();
            for glob in &paths {
                patterns.extend(compile(self.loader, &rule, glob));
            }
            scoped.push(ScopedRule {
                notes: std::mem::take(&mut self.notes),
                paths,
                patterns,
            });
        }
        Collected {
            always,
            scoped,
            loaded,
        }
    }

    /// An `AGENTS.md` that says something of its own must not be left out silently.
    fn warn_of_displaced_files(&self) {
        let place = self.loader.project_place(&self.loader.dirs.root);
        for path in &self.displaced {
            if self.loaded.contains(&resolve(path)) {
                continue;
            }
            let Some(document) = self.read(path, &place) else {
                continue;
            };
            let text = without_comments(&document.body);
            let is_copy = self.notes.iter().any(|note| note.text == text);
            if !text.is_empty() && !is_copy {
                self.loader.warn_skipped(
                    path,
                    "there is a CLAUDE.md beside it; import it there with @AGENTS.md to load both",
                );
            }
        }
    }
}

/// The pattern for one of a rule's `paths`, or `None` with a warning.
fn compile(loader: &Loader, rule: &DeferredRule, written: &str) -> Option<Pattern> {
    let starred_words = written.split_whitespace().filter(|word| word.contains('*'));
    if starred_words.count() > 1 {
        loader.warn(
            &rule.path,
            format_args!("`{written}` is read as one glob; put commas between globs"),
        );
    }
    // `src\**\*.ts` is a Windows path, but `app/\[id\]` has escapes.
    let with_slashes = if written.contains('/') {
        written.to_owned()
    } else {
        written.replace('\\', "/")
    };
    // As in a .gitignore, a leading slash is the directory that the rule belongs to.
    let glob = if Path::new(&with_slashes).starts_with(&rule.base) {
        &with_slashes
    } else {
        with_slashes.trim_start_matches('/')
    };
    match Pattern::new(&rule.base, glob) {
        Ok(pattern) => Some(pattern),
        Err(error) => {
            loader.warn(
                &rule.path,
                format_args!("`{glob}` matches nothing: {}", error.kind()),
            );
            None
        }
    }
}
