//! The moments at which hooks run, and what a hook can do at each.

use std::fmt;

/// When a hook runs. Claude Code calls these events, and they have its names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    PostToolUseFailure,
    Notification,
    PreCompact,
    PostCompact,
    Stop,
    SubagentStart,
    SubagentStop,
    SessionEnd,
}

impl Moment {
    const ALL: [Self; 13] = [
        Self::SessionStart,
        Self::UserPromptSubmit,
        Self::PreToolUse,
        Self::PermissionRequest,
        Self::PostToolUse,
        Self::PostToolUseFailure,
        Self::Notification,
        Self::PreCompact,
        Self::PostCompact,
        Self::Stop,
        Self::SubagentStart,
        Self::SubagentStop,
        Self::SessionEnd,
    ];

    pub fn named(name: &str) -> Option<Self> {
        let mut all = Self::ALL.into_iter();
        all.find(|moment| moment.to_string().eq_ignore_ascii_case(name))
    }

    /// Whether output that is not JSON goes to the model.
    pub fn takes_prose(self) -> bool {
        matches!(self, Self::SessionStart | Self::UserPromptSubmit)
    }

    pub fn can_add_context(self) -> bool {
        !matches!(
            self,
            Self::PreCompact | Self::PostCompact | Self::Notification
        )
    }

    pub fn can_block(self) -> bool {
        !matches!(
            self,
            Self::SessionStart
                | Self::SubagentStart
                | Self::Notification
                | Self::PostCompact
                | Self::SessionEnd
        )
    }

    pub fn is_about_a_call(self) -> bool {
        matches!(
            self,
            Self::PreToolUse
                | Self::PermissionRequest
                | Self::PostToolUse
                | Self::PostToolUseFailure
        )
    }

    pub fn is_a_stop(self) -> bool {
        matches!(self, Self::Stop | Self::SubagentStop)
    }

    /// Whether it is about a tool, source, trigger or kind of agent that a matcher could name.
    pub fn has_subject(self) -> bool {
        !matches!(self, Self::UserPromptSubmit | Self::Stop)
    }

    /// All that a matcher could be compared with, where that is a short and fixed list.
    pub fn fixed_subjects(self) -> Option<&'static [&'static str]> {
        match self {
            Self::SessionStart => Some(&["startup", "resume", "clear", "compact"]),
            Self::Notification => Some(&["permission_prompt", "idle_prompt"]),
            Self::PreCompact | Self::PostCompact => Some(&["manual", "auto"]),
            _ => None,
        }
    }

    /// Claude Code's default timeouts, which are short where the user is kept waiting.
    pub fn default_timeout_seconds(self) -> f64 {
        match self {
            Self::UserPromptSubmit => 30.0,
            Self::SessionEnd => 1.5,
            _ => 600.0,
        }
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
