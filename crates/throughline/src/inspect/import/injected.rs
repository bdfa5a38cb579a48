//! Tells what an agent added to a message from what the user typed.

use throughline_context::{Kind, Origin};

/// A text that an agent put in a user message, though the user did not type it.
pub struct Injected {
    pub kind: Kind,
    pub origin: Origin,
    pub name: &'static str,
}

/// How the additions end that can stand before the user's words in one text.
const END_TAGS: [&str; 3] = [
    "</system-reminder>",
    "</ide_opened_file>",
    "</ide_selection>",
];

/// Splits `text` into what an agent put first and what the user typed after it, if it has both. The
/// last end tag counts, so that a file quoted in a reminder cannot pass for the user's words.
pub fn split_off_typed(text: &str) -> Vec<&str> {
    let start = text.trim_start();
    if !start.starts_with("<system-reminder>") && !start.starts_with("<ide_") {
        return vec![text];
    }
    let end_of = |tag: &&str| Some(text.rfind(*tag)? + tag.len());
    let end = END_TAGS.iter().filter_map(end_of).max();
    let (added, typed) = text.split_at(end.unwrap_or(text.len()));
    if typed.trim().is_empty() {
        return vec![text];
    }
    vec![added, typed.trim_start()]
}

impl Injected {
    pub fn recognise(text: &str) -> Option<Self> {
        let starts = |start| text.trim_start().starts_with(start);
        let reminder = |name| Self {
            kind: Kind::Reminder,
            origin: Origin::Engine,
            name,
        };
        if starts("<system-reminder>") {
            Some(reminder("reminder"))
        } else if starts("<command-") {
            Some(reminder("command"))
        } else if starts("<local-command-") {
            Some(reminder("command output"))
        } else if starts("<task-notification>") || starts("<subagent_notification>") {
            Some(reminder("notification"))
        } else if starts("<bash-stdout>") || starts("<bash-stderr>") {
            Some(reminder("command output"))
        } else if starts("<ide_") {
            Some(reminder("editor state"))
        } else if starts("[Request interrupted") || starts("<turn_aborted>") {
            Some(reminder("interruption"))
        } else if starts("<environment_context>") {
            Some(Self {
                kind: Kind::Facts,
                origin: Origin::Engine,
                name: "environment",
            })
        } else if starts("<user_instructions>") || starts("# AGENTS.md instructions") {
            Some(Self {
                kind: Kind::Instructions,
                origin: Origin::Project,
                name: "AGENTS.md",
            })
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_after_a_reminder_are_the_users() {
        assert_eq!(
            split_off_typed("<system-reminder>a</system-reminder>\n\nUse tabs."),
            ["<system-reminder>a</system-reminder>", "Use tabs."]
        );
    }

    #[test]
    fn other_texts_stay_whole() {
        for text in [
            "<system-reminder>a</system-reminder> quoted </system-reminder>\n",
            "<system-reminder>never closed",
            "What does </system-reminder> mean?",
        ] {
            assert_eq!(split_off_typed(text), [text]);
        }
    }
}
