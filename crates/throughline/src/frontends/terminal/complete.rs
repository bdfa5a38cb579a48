//! The menu of suggestions for `/commands`, `@files` and earlier messages.

use crossterm::style::Stylize;

use super::line::{StyledLine, columns};
use crate::session::protocol::SlashCommand;

/// The menu scrolls within this many rows.
const SHOWN_ROWS: usize = 8;
/// No one scrolls further than this; they type another letter.
pub const MOST_SUGGESTIONS: usize = 200;
/// One long name does not push every description further to the right than this.
const WIDEST_NAME: usize = 24;

struct Suggestion {
    text: String,
    about: String,
}

impl Suggestion {
    fn bare(text: String) -> Self {
        Self {
            text,
            about: String::new(),
        }
    }
}

/// At least one suggestion, of which one is selected.
pub struct Menu {
    /// Where the text that a suggestion replaces begins. It ends at the cursor.
    pub start: usize,
    suggestions: Vec<Suggestion>,
    selected: usize,
}

impl Menu {
    fn new(start: usize, mut suggestions: Vec<Suggestion>) -> Option<Self> {
        if suggestions.is_empty() {
            return None;
        }
        suggestions.truncate(MOST_SUGGESTIONS);
        Some(Self {
            start,
            suggestions,
            selected: 0,
        })
    }

    /// The commands whose names hold `typed`: an exact match first, then those that start with it.
    pub fn of_commands(commands: &[SlashCommand], typed: &str) -> Option<Self> {
        let typed = typed.to_lowercase();
        let mut matching: Vec<_> = commands
            .iter()
            .filter(|command| command.name.to_lowercase().contains(&typed))
            .collect();
        matching.sort_by_key(|command| (command.name != typed, !command.name.starts_with(&typed)));
        let suggestions = matching.into_iter().map(|command| {
            let about = format!("{}  {}", command.arguments, command.summary);
            Suggestion {
                text: format!("/{} ", command.name),
                about: about.trim_start().to_owned(),
            }
        });
        Self::new(0, suggestions.collect())
    }

    /// The earlier messages that hold `typed`, newest first.
    pub fn of_prompts(oldest_first: Vec<String>, typed: &str) -> Option<Self> {
        let typed = typed.to_lowercase();
        let matching = oldest_first
            .into_iter()
            .rev()
            .filter(|entry| entry.to_lowercase().contains(&typed));
        Self::new(0, matching.map(Suggestion::bare).collect())
    }

    /// `paths` as replacements for the mention whose `@` is at `start`.
    pub fn of_paths(paths: &[String], start: usize) -> Option<Self> {
        let suggestions = paths.iter().map(|path| Suggestion::bare(mention(path)));
        Self::new(start, suggestions.collect())
    }

    pub fn selected(&self) -> &str {
        &self.suggestions[self.selected].text
    }

    /// Moves the selection by `step`, going round at either end.
    pub fn select(&mut self, step: isize) {
        let count = self.suggestions.len() as isize;
        self.selected = (self.selected as isize + step).rem_euclid(count) as usize;
    }

    pub fn rows(&self) -> Vec<StyledLine> {
        let widest = self
            .suggestions
            .iter()
            .filter(|suggestion| !suggestion.about.is_empty())
            .map(|suggestion| columns(&suggestion.text))
            .max()
            .unwrap_or(0);
        // The pointer takes two columns before the name, and a space follows it.
        let about_column = widest.min(WIDEST_NAME) + 3;
        let first = (self.selected + 1).saturating_sub(SHOWN_ROWS);
        let end = self.suggestions.len().min(first + SHOWN_ROWS);

        let mut rows = Vec::new();
        for index in first..end {
            let Suggestion { text, about } = &self.suggestions[index];
            if index == self.selected {
                let name = StyledLine::from(format!("❯ {text}").dark_cyan().bold());
                rows.push(name.padded(about_column) + about.as_str());
            } else {
                let name = StyledLine::from("  ") + text.as_str();
                rows.push(name.padded(about_column) + about.as_str().dim());
            }
        }
        rows
    }
}

/// How `path` is written in a message. A directory is left open, to be typed further.
pub fn mention(path: &str) -> String {
    if path.contains(char::is_whitespace) {
        format!("@\"{path}\" ")
    } else if path.ends_with('/') {
        format!("@{path}")
    } else {
        format!("@{path} ")
    }
}
