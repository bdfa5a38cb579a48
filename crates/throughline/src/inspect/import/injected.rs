//! Tells what an agent added to a message from what the user typed.

use throughline_context::{Kind, Origin};

/// A text that an agent put in a user message, though the user did not type it.
pub struct Injected {
    pub kind: Kind,
    pub origin: Origin,
    pub name: &'static str,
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
