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
        let (excludes, text) = written
            .strip_prefix('!')
            .map_or((false, written), |text| (true, text));
        let fixed = text.find(WILDCARDS).map_or(text.len(), |at| {
            text[..at].rfind('/').map_or(0, |slash| slash + 1)
        });
        let (start, rest) = (&text[..fixed], text[fixed..].trim_end_matches('/'));
        let mut forms = Vec::from_iter((!rest.is_empty()).then(|| rest.to_owned()));
        if text.ends_with('/') || !rest.rsplit('/').next().unwrap_or_default().contains('*') {
            forms.extend(forms.first().map(|directory| format!("{directory}/**")));
        }
        let glob = |form: &String| {
            GlobBuilder::new(form)
                .literal_separator(true)
                .empty_alternates(true)
                .build()
        };
        let mut rest = forms.iter().map(glob).collect::<Result<Vec<_>, _>>()?;
        // Routers name directories `[id]`, and people write those as they are.
        let literal = forms
            .iter()
            .filter(|form| form.contains('['))
            .map(|form| form.replace('[', "\\["));
        rest.extend(literal.filter_map(|form| glob(&form).ok()));
        Ok(Self {
            excludes,
            start: resolve(&base.join(start)),
            rest,
            compiled: OnceCell::new(),
        })
    }

    pub fn matches(&self, path: &Path) -> bool {
        let compiled = || {
            self.compiled
                .get_or_init(|| GlobSet::new(&self.rest).ok())
                .as_ref()
        };
        let under = path.strip_prefix(&self.start);
        under.is_ok_and(|rest| {
            self.rest.is_empty() || compiled().is_some_and(|set| set.is_match(rest))
        })
    }
}

/// Whether `path` matches one of `patterns` and none of those that start with `!`.
pub fn select(patterns: &[Pattern], path: &Path) -> bool {
    let any = |excludes| {
        patterns
            .iter()
            .any(|pattern| pattern.excludes == excludes && pattern.matches(path))
    };
    (any(false) || (!patterns.is_empty() && patterns.iter().all(|pattern| pattern.excludes)))
        && !any(true)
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
