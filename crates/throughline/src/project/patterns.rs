//! The globs in a rule's `paths:`.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use globset::{Glob, GlobBuilder, GlobSet};

use crate::base::dirs::resolve;

const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];

pub struct Pattern {
    excludes: bool,
    /// The part before any wildcard, with links resolved as they are in the paths to be matched.
    start: PathBuf,
    /// Empty if there is no wildcard.
    rest: Vec<Glob>,
    /// Compiling is slow, and most conversations never touch a file under `start`.
    compiled: OnceCell<Option<GlobSet>>,
}

impl Pattern {
    /// `written` is relative to `base`, unless it is absolute.
    pub fn new(base: &Path, written: &str) -> Result<Self, globset::Error> {
        let text = written.strip_prefix('!').unwrap_or(written);
        let (start, rest) = split_before_wildcards(text);
        Ok(Self {
            excludes: written.starts_with('!'),
            start: resolve(&base.join(start)),
            rest: globs_for(rest)?,
            compiled: OnceCell::new(),
        })
    }

    pub fn matches(&self, path: &Path) -> bool {
        let Ok(below_start) = path.strip_prefix(&self.start) else {
            return false;
        };
        if self.rest.is_empty() {
            return true;
        }
        let compiled = self.compiled.get_or_init(|| GlobSet::new(&self.rest).ok());
        compiled
            .as_ref()
            .is_some_and(|set| set.is_match(below_start))
    }
}

/// Splits `text` before the first of its components that holds a wildcard.
fn split_before_wildcards(text: &str) -> (&str, &str) {
    let Some(wildcard) = text.find(WILDCARDS) else {
        return (text, "");
    };
    match text[..wildcard].rfind('/') {
        Some(slash) => text.split_at(slash + 1),
        None => ("", text),
    }
}

/// The globs that together match what the author of `written` will have meant.
fn globs_for(written: &str) -> Result<Vec<Glob>, globset::Error> {
    let trimmed = written.trim_end_matches('/');
    if trimmed.is_empty() {
        return Ok(Vec::new());
    }
    let mut forms = vec![trimmed.to_owned()];
    let last_component = trimmed.rsplit('/').next().unwrap_or_default();
    let may_name_a_directory = written.ends_with('/') || !last_component.contains('*');
    if may_name_a_directory {
        forms.push(format!("{trimmed}/**"));
    }
    let mut globs = Vec::new();
    for form in forms {
        globs.push(glob(&form)?);
        // Routers name directories `[id]`, and people write those as they are.
        if form.contains('[')
            && let Ok(literal) = glob(&form.replace('[', "\\["))
        {
            globs.push(literal);
        }
    }
    Ok(globs)
}

fn glob(text: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(text)
        .literal_separator(true)
        .empty_alternates(true)
        .build()
}

/// Whether `path` matches one of `patterns` and none of those that start with `!`. If they all
/// start with `!`, every other path is selected.
pub fn select(patterns: &[Pattern], path: &Path) -> bool {
    let only_excludes = !patterns.is_empty() && patterns.iter().all(|pattern| pattern.excludes);
    let mut selected = only_excludes;
    for pattern in patterns {
        if pattern.matches(path) {
            if pattern.excludes {
                return false;
            }
            selected = true;
        }
    }
    selected
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_select_what_their_authors_mean() {
        let base = Path::new("/nowhere/[a] b");
        for (globs, selected, other) in [
            ("**/*.ts", "a.ts", "a.tsx"),
            ("*.md", "README.md", "docs/a.md"),
            ("./src/*", "src/a.rs", "src/deep/a.rs"),
            ("src", "src/deep/a.rs", "srcs/a.rs"),
            ("**/tests/", "a/tests/b/c.rs", "a/test/c.rs"),
            ("{src,lib}/**/*.ts{,x}", "lib/a/b.ts", "app/b.ts"),
            ("app/[id]/*.tsx", "app/[id]/page.tsx", "app/x/page.tsx"),
            ("v[12].txt", "v2.txt", "v3.txt"),
            ("src/** !**/*.gen.rs", "src/a.rs", "src/a.gen.rs"),
            ("!docs/**", "a.rs", "docs/a.md"),
        ] {
            let patterns: Vec<_> = globs
                .split(' ')
                .map(|glob| Pattern::new(base, glob).unwrap())
                .collect();
            assert_eq!(
                [selected, other].map(|path| select(&patterns, &base.join(path))),
                [true, false],
                "{globs}"
            );
        }
    }
}
