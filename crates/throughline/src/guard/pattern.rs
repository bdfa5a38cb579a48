//! The patterns inside rules: gitignore's for paths, and `*` for everything else.

use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;
use globset::{Glob, GlobBuilder, GlobMatcher};

use crate::base::dirs::{Dirs, resolve};

/// Whether `pattern` matches all of `text`. `*` stands for anything, and `\*` for a star.
pub fn wildcard(pattern: &str, text: &str) -> bool {
    let literals = literals_between_stars(pattern);
    let [first, middle @ .., last] = &literals[..] else {
        return literals[0] == text;
    };
    let Some(mut rest) = text
        .strip_prefix(first)
        .and_then(|rest| rest.strip_suffix(last))
    else {
        return false;
    };
    for literal in middle {
        match rest.split_once(literal) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    true
}

/// There is always one more of them than there are stars.
fn literals_between_stars(pattern: &str) -> Vec<String> {
    let mut literals = Vec::new();
    let mut current = String::new();
    for character in pattern.chars() {
        if character != '*' {
            current.push(character);
        } else if current.ends_with('\\') {
            current.pop();
            current.push('*');
        } else {
            literals.push(std::mem::take(&mut current));
        }
    }
    literals.push(current);
    literals
}

/// What a rule's paths are relative to.
pub struct Anchors<'a> {
    pub dirs: &'a Dirs,
    /// Where a leading `/` starts from, which depends on the file that holds the rule.
    pub source: &'a Path,
}

/// Matches some paths, and everything below them.
#[derive(Clone, Debug)]
pub struct PathPattern(Vec<Below>);

#[derive(Clone, Debug)]
struct Below {
    dir: PathBuf,
    /// `None` matches the directory itself.
    glob: Option<Glob>,
    /// Nothing in here matches.
    except: Option<PathBuf>,
    /// Compiled on first use: most launches never consult most rules.
    matcher: OnceLock<GlobMatcher>,
}

impl PathPattern {
    /// A pattern that `restricts` is read in the widest of its senses, and one that allows in the
    /// narrowest.
    pub fn new(text: &str, restricts: bool, anchors: &Anchors) -> Result<Self> {
        let dirs = anchors.dirs;
        let top = Path::new("/");
        let (base, rest) = split_base(text, anchors);
        let is_relative = !text.starts_with('/') && !text.starts_with("~/");
        let rest = rest.trim_end_matches('/');
        let is_bare_name = is_relative && !rest.contains('/');
        let rest = rest.trim_end_matches("/**");
        let (literal_dir, glob) = split_at_glob(rest);

        let mut starts = vec![
            tidy(&base.join(literal_dir)),
            tidy(&resolve(base).join(literal_dir)),
        ];
        // A link in a repository must not widen what is allowed.
        if restricts || base == top {
            starts.push(resolve(&base.join(literal_dir)));
        }
        // `/etc/passwd` is often meant as the absolute path that it looks like.
        if restricts && text.starts_with('/') {
            let absolute = resolve(&top.join(literal_dir));
            if absolute != top {
                starts.push(absolute);
            }
        }
        starts.dedup();
        let mut places = Vec::new();
        for dir in starts {
            places.push(Below::new(dir, glob, restricts)?);
        }

        let at_any_depth = format!("**/{rest}");
        if restricts && is_relative {
            places.push(Below::new(dirs.root.clone(), &at_any_depth, restricts)?);
        } else if is_bare_name && !text.starts_with("./") {
            places.push(Below::new(dirs.cwd.clone(), &at_any_depth, restricts)?);
        }
        // A restricted name, such as `.env`, is restricted outside the project too.
        let matches_everything = rest.trim_matches(['*', '/']).is_empty();
        if restricts && (is_bare_name || text.starts_with("**/")) && !matches_everything {
            let mut outside = Below::new(top.to_owned(), &at_any_depth, restricts)?;
            outside.except = Some(dirs.root.clone());
            places.push(outside);
        }
        Ok(Self(places))
    }

    pub fn matches(&self, path: &Path) -> bool {
        self.0.iter().any(|place| place.matches(path))
    }
}

/// The directory that a pattern starts from, and the rest of the pattern.
fn split_base<'a>(text: &'a str, anchors: &Anchors<'a>) -> (&'a Path, &'a str) {
    if let Some(rest) = text.strip_prefix("//") {
        (Path::new("/"), rest)
    } else if let Some(rest) = text.strip_prefix('/') {
        (anchors.source, rest)
    } else if let Some(rest) = text.strip_prefix("~/") {
        (&anchors.dirs.home, rest)
    } else {
        (&anchors.dirs.cwd, text.trim_start_matches("./"))
    }
}

/// The leading parts of `pattern` that have no wildcard, and the rest.
fn split_at_glob(pattern: &str) -> (&str, &str) {
    let end = match pattern.find(['*', '?', '[', '{', '\\']) {
        Some(wildcard) => pattern[..wildcard].rfind('/').unwrap_or(0),
        None => pattern.len(),
    };
    let (literal, glob) = pattern.split_at(end);
    (
        literal.trim_start_matches('/'),
        glob.trim_start_matches('/'),
    )
}

impl Below {
    fn new(dir: PathBuf, glob: &str, restricts: bool) -> Result<Self> {
        let glob = if glob.is_empty() || glob == "**" {
            None
        } else {
            // The usual file system of macOS ignores case.
            let ignores_case = restricts && cfg!(target_os = "macos");
            Some(
                GlobBuilder::new(glob)
                    .literal_separator(true)
                    .case_insensitive(ignores_case)
                    .build()?,
            )
        };
        Ok(Self {
            dir,
            glob,
            except: None,
            matcher: OnceLock::new(),
        })
    }

    fn matches(&self, path: &Path) -> bool {
        if self
            .except
            .as_ref()
            .is_some_and(|dir| path.starts_with(dir))
        {
            return false;
        }
        let Ok(inside) = path.strip_prefix(&self.dir) else {
            return false;
        };
        let Some(glob) = &self.glob else {
            return true;
        };
        let matcher = self.matcher.get_or_init(|| glob.compile_matcher());
        inside
            .ancestors()
            .any(|part| !part.as_os_str().is_empty() && matcher.is_match(part))
    }
}

/// `path` without `.` and `..`, whatever is on disk.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            tidied.pop();
        } else {
            tidied.push(component);
        }
    }
    tidied
}
