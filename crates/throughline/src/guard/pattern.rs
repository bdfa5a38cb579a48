//! The patterns inside rules: gitignore's for paths, and `*` for everything else.

use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;
use globset::{Glob, GlobBuilder, GlobMatcher};

use crate::base::dirs::{Dirs, resolve};

/// Whether `pattern` matches all of `text`. `*` stands for anything, and `\*` for a star.
pub fn wildcard(pattern: &str, text: &str) -> bool {
    let mut parts = vec![String::new()];
    let mut pieces = pattern.split('*').peekable();
    while let (Some(piece), Some(part)) = (pieces.next(), parts.last_mut()) {
        match (piece.strip_suffix('\\'), pieces.peek()) {
            (_, None) => *part += piece,
            (Some(start), _) => part.extend([start, "*"]),
            (None, _) => {
                *part += piece;
                parts.push(String::new());
            }
        }
    }
    let [first, middle @ .., last] = &parts[..] else {
        return parts[0] == text;
    };
    let between = text
        .strip_prefix(first)
        .and_then(|rest| rest.strip_suffix(last));
    between
        .and_then(|rest| {
            middle
                .iter()
                .try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))
        })
        .is_some()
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
    /// A pattern that `restricts` is read in the widest of its senses, and one that allows in the narrowest.
    pub fn new(text: &str, restricts: bool, Anchors { dirs, source }: &Anchors) -> Result<Self> {
        let top = Path::new("/");
        let (base, rest, is_relative) = match text.split_once('/') {
            Some(("", rest)) => rest
                .strip_prefix('/')
                .map_or((*source, rest, false), |rest| (top, rest, false)),
            Some(("~", rest)) => (dirs.home.as_path(), rest, false),
            _ => (dirs.cwd.as_path(), text.trim_start_matches("./"), true),
        };
        let rest = rest.trim_end_matches('/');
        let is_name = is_relative && !rest.contains('/');
        let rest = rest.trim_end_matches("/**");
        let literal = rest
            .find(['*', '?', '[', '{', '\\'])
            .map_or(rest.len(), |at| rest[..at].rfind('/').unwrap_or(0));
        let (leading, glob) = (
            rest[..literal].trim_start_matches('/'),
            rest[literal..].trim_start_matches('/'),
        );

        let below = |dir: PathBuf, glob: &str| -> Result<Below> {
            let mut builder = GlobBuilder::new(glob);
            builder
                .literal_separator(true)
                .case_insensitive(restricts && cfg!(target_os = "macos"));
            let glob = (!["", "**"].contains(&glob))
                .then(|| builder.build())
                .transpose()?;
            Ok(Below {
                dir,
                glob,
                except: None,
                matcher: OnceLock::new(),
            })
        };
        let mut starts = vec![
            tidy(&base.join(leading)),
            tidy(&resolve(base).join(leading)),
        ];
        // A link in a repository must not widen what is allowed.
        starts.extend((restricts || base == top).then(|| resolve(&base.join(leading))));
        // `/etc/passwd` is often meant as the absolute path that it looks like.
        starts.extend(
            (restricts && text.starts_with('/'))
                .then(|| resolve(&top.join(leading)))
                .filter(|d| d != top),
        );
        starts.dedup();
        let mut places = starts
            .into_iter()
            .map(|dir| below(dir, glob))
            .collect::<Result<Vec<_>>>()?;

        let anywhere = format!("**/{rest}");
        if restricts && is_relative {
            places.push(below(dirs.root.clone(), &anywhere)?);
        } else if is_name && !text.starts_with("./") {
            places.push(below(dirs.cwd.clone(), &anywhere)?);
        }
        if restricts
            && (is_name || text.starts_with("**/"))
            && !rest.trim_matches(['*', '/']).is_empty()
        {
            places.push(Below {
                except: Some(dirs.root.clone()),
                ..below(top.to_owned(), &anywhere)?
            });
        }
        Ok(Self(places))
    }

    pub fn matches(&self, path: &Path) -> bool {
        let considered = |place: &&Below| {
            place
                .except
                .as_ref()
                .is_none_or(|dir| !path.starts_with(dir))
        };
        self.0.iter().filter(considered).any(|place| {
            match (path.strip_prefix(&place.dir), &place.glob) {
                (Ok(rest), Some(glob)) => {
                    let matcher = place.matcher.get_or_init(|| glob.compile_matcher());
                    rest.ancestors()
                        .any(|part| !part.as_os_str().is_empty() && matcher.is_match(part))
                }
                (rest, _) => rest.is_ok(),
            }
        })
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
