//! Short labels that stand in the draft for long pastes and for images.

use tempfile::TempPath;

use super::complete::mention;
use super::editor::with_line_feeds;
use crate::base::text::counted;

/// A paste with more of either would push the conversation off the screen.
const MOST_LINES: usize = 10;
const MOST_CHARACTERS: usize = 1_000;

/// They are kept after their draft is sent or cleared, since undoing can bring a label back.
#[derive(Default)]
pub struct Chips {
    chips: Vec<Chip>,
    /// Each is deleted when it is dropped.
    images: Vec<TempPath>,
}

struct Chip {
    label: String,
    content: String,
}

impl Chips {
    /// What to put in the draft for `text`: a label if it is long, and otherwise itself.
    pub fn for_paste(&mut self, text: &str) -> String {
        let text = with_line_feeds(text);
        let lines = text.lines().count();
        let characters = text.chars().count();
        let size = if lines > MOST_LINES {
            counted(lines, "line")
        } else if characters > MOST_CHARACTERS {
            counted(characters, "character")
        } else {
            return text;
        };
        self.add(format!("[Paste {}: {size}]", self.chips.len() + 1), text)
    }

    pub fn for_image(&mut self, file: TempPath) -> String {
        let content = format!(" {}", mention(&file.to_string_lossy()));
        self.images.push(file);
        self.add(format!("[Image {}]", self.images.len()), content)
    }

    fn add(&mut self, label: String, content: String) -> String {
        self.chips.push(Chip {
            label: label.clone(),
            content,
        });
        label
    }

    /// The length of the label that `text` ends with, if it ends with one.
    pub fn label_ending(&self, text: &str) -> Option<usize> {
        let chip = self.chips.iter().find(|chip| text.ends_with(&chip.label))?;
        Some(chip.label.len())
    }

    /// `draft` with what each label stands for in its place.
    pub fn expand(&self, draft: &str) -> String {
        let mut expanded = String::new();
        let mut rest = draft;
        while let Some(start) = rest.find('[') {
            expanded += &rest[..start];
            rest = &rest[start..];
            match self.chips.iter().find(|chip| rest.starts_with(&chip.label)) {
                Some(chip) => {
                    expanded += &chip.content;
                    rest = &rest[chip.label.len()..];
                }
                None => {
                    expanded.push('[');
                    rest = &rest[1..];
                }
            }
        }
        expanded + rest
    }
}
