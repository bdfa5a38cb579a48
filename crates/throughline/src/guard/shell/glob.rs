//! Bash's filename expansion.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::location::ShellLocation;

/// Each match is checked against the rules, so a glob with more than this counts as unknown.
const MOST_MATCHES: usize = 5000;

/// The names that `pattern` matches at present. `None` if they cannot all be known.
pub fn matches(pattern: &str, location: &ShellLocation) -> Option<Vec<String>> {
    let is_absolute = pattern.starts_with('/');
    let mut names = Vec::new();
    for dir in &location.dirs {
        let dir = if is_absolute {
            Path::new("/")
        } else {
            dir.as_deref()?
        };
        let mut found = vec![PathBuf::from(if is_absolute { "/" } else { "" })];
        for part in pattern.split('/').filter(|part| !part.is_empty()) {
            found = matches_below(dir, &found, part)?;
        }
        for name in found {
            if dir.join(&name).symlink_metadata().is_ok() {
                names.push(name.to_str()?.to_owned());
            }
        }
    }
    names.sort();
    names.dedup();
    Some(names)
}

/// The entries of `parents`, which are relative to `dir`, that match one `part` of a pattern.
fn matches_below(dir: &Path, parents: &[PathBuf], part: &str) -> Option<Vec<PathBuf>> {
    if !part.contains(['*', '?', '[', '\\']) {
        return Some(parents.iter().map(|parent| parent.join(part)).collect());
    }
    // The glob library knows no character classes, nor escapes inside brackets.
    if part.contains('[') && (part.contains('\\') || part.matches('[').count() > 1) {
        return None;
    }
    let glob = GlobBuilder::new(part).build().ok()?.compile_matcher();
    let matches_hidden = part.starts_with('.');
    // Before bash 5.2, `.*` matches the parent directory too.
    if matches_hidden && glob.is_match("..") {
        return None;
    }
    let mut found = Vec::new();
    for parent in parents {
        let Ok(entries) = dir.join(parent).read_dir() else {
            continue;
        };
        for name in entries.flatten().map(|entry| entry.file_name()) {
            if !matches_hidden && name.as_encoded_bytes().starts_with(b".") {
                continue;
            }
            // To the library `?` is one byte, where to bash it is one character.
            let may_differ = !name.is_ascii() && part.contains(['?', '[']);
            if glob.is_match(&name) || may_differ {
                found.push(parent.join(name));
            }
        }
        if found.len() > MOST_MATCHES {
            return None;
        }
    }
    Some(found)
}
