//! Suggestions for `/commands`, `@files` and earlier prompts.

use std::path::Path;

use crossterm::style::Stylize;

use super::line::{Line, columns};
use crate::base::dirs::Dirs;

const SHOWN: usize = 8;
const MOST_MATCHES: usize = 200;
/// The walk happens between two keys. Typing a directory's name starts a new one there.
const MOST_PATHS: usize = 20_000;

pub struct Suggestion {
    pub text: String,
    pub about: String,
}

pub struct Menu {
    /// Where the text that a suggestion replaces begins. It ends at the cursor.
    pub start: usize,
    suggestions: Vec<Suggestion>,
    selected: usize,
}

impl Menu {
    fn new(start: usize, suggestions: impl Iterator<Item = Suggestion>) -> Option<Self> {
        let suggestions: Vec<_> = suggestions.take(MOST_MATCHES).collect();
        (!suggestions.is_empty()).then_some(Self {
            start,
            suggestions,
            selected: 0,
        })
    }

    pub fn of_commands(commands: &[(String, String)], typed: &str) -> Option<Self> {
        let typed = typed.to_lowercase();
        let mut matching: Vec<_> = commands
            .iter()
            .filter(|(name, _)| name.to_lowercase().contains(&typed))
            .collect();
        matching.sort_by_key(|(name, _)| (*name != typed, !name.starts_with(&typed)));
        let suggest = |(name, about): &(String, String)| Suggestion {
            text: format!("/{name} "),
            about: about.clone(),
        };
        Self::new(0, matching.into_iter().map(suggest))
    }

    pub fn of_prompts(oldest_first: Vec<String>, typed: &str) -> Option<Self> {
        let typed = typed.to_lowercase();
        let matching = oldest_first
            .into_iter()
            .rev()
            .filter(|entry| entry.to_lowercase().contains(&typed));
        Self::new(
            0,
            matching.map(|text| Suggestion {
                text,
                about: String::new(),
            }),
        )
    }

    pub fn selected(&self) -> &str {
        &self.suggestions[self.selected].text
    }

    pub fn select(&mut self, step: isize) {
        self.selected =
            (self.selected as isize + step).rem_euclid(self.suggestions.len() as isize) as usize;
    }

    pub fn rows(&self) -> Vec<Line> {
        let described = self
            .suggestions
            .iter()
            .filter(|suggestion| !suggestion.about.is_empty());
        let column = described
            .map(|suggestion| columns(&suggestion.text))
            .max()
            .unwrap_or(0)
            .min(24);
        let row = |(n, Suggestion { text, about }): (usize, &Suggestion)| match n == self.selected {
            true => {
                Line::from(format!("❯ {text}").dark_cyan().bold()).padded(column + 3)
                    + about.as_str()
            }
            false => (Line::from("  ") + text.as_str()).padded(column + 3) + about.as_str().dim(),
        };
        self.suggestions
            .iter()
            .enumerate()
            .skip((self.selected + 1).saturating_sub(SHOWN))
            .take(SHOWN)
            .map(row)
            .collect()
    }
}

/// The paths under the directory that a mention names so far, kept while it is being typed.
#[derive(Default)]
pub struct Paths(Option<(String, Vec<String>)>);

impl Paths {
    /// `typed` follows an `@` at `start`.
    pub fn menu(&mut self, dirs: &Dirs, start: usize, typed: &str) -> Option<Menu> {
        let ends = typed.rmatch_indices('/').map(|(at, _)| at + 1);
        let (dir, name) = typed.split_at(
            ends.into_iter()
                .find(|&end| dirs.absolute(&typed[..end]).is_dir())
                .unwrap_or(0),
        );
        self.0.take_if(|(listed, _)| listed != dir);
        let (_, paths) = self.0.get_or_insert_with(|| {
            let outside = dir.starts_with(['/', '~']) || dir.contains("..");
            (dir.to_owned(), list(&dirs.absolute(dir), outside))
        });
        let name = name.to_lowercase();
        let mut ranked: Vec<_> = paths
            .iter()
            .filter_map(|path| Some((rank(path, &name)?, path)))
            .collect();
        ranked.sort_unstable();
        let suggest = |(_, path)| Suggestion {
            text: mention(&format!("{dir}{path}")),
            about: String::new(),
        };
        Menu::new(start, ranked.into_iter().map(suggest))
    }
}

/// How `path` is written in a message. A directory is left open, to be typed further.
pub fn mention(path: &str) -> String {
    match path {
        _ if path.contains(char::is_whitespace) => format!("@\"{path}\" "),
        _ if path.ends_with('/') => format!("@{path}"),
        _ => format!("@{path} "),
    }
}

fn list(dir: &Path, shallow: bool) -> Vec<String> {
    let mut walk = ignore::WalkBuilder::new(dir);
    walk.hidden(false)
        .max_depth(shallow.then_some(1))
        .filter_entry(|entry| entry.file_name() != ".git");
    let named = walk.build().flatten().skip(1).filter_map(|entry| {
        let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
        Some(format!(
            "{}{slash}",
            entry.path().strip_prefix(dir).ok()?.to_str()?
        ))
    });
    named.take(MOST_PATHS).collect()
}

/// Lower is better: by where `typed` is found, then hidden files last, then the shallowest.
fn rank(path: &str, typed: &str) -> Option<(usize, bool, usize)> {
    let path = path.trim_end_matches('/').to_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    let mut letters = path.chars();
    let scattered = typed
        .chars()
        .all(|wanted| letters.any(|letter| letter == wanted));
    let found = [
        name == typed,
        name.starts_with(typed),
        name.contains(typed),
        path.contains(typed),
        scattered,
    ];
    Some((
        found.iter().position(|&found| found)?,
        path.starts_with('.'),
        path.matches('/').count(),
    ))
}
