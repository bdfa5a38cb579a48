//! What the harness puts before the model.

use serde::{Deserialize, Serialize};

use crate::{ChangedFile, FileView, Kind, Origin};

/// Text that the harness puts before the model, labelled with where it comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Note {
    /// What it is for.
    pub kind: Kind,
    /// Whose words these are.
    pub origin: Origin,
    /// A path or a short name. A later pin, rule or skill replaces an earlier one of the same
    /// source.
    pub source: String,
    /// The content.
    pub text: String,
    /// The lines it shows, if it is a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<FileView>,
    /// The files that the work which it reports has changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<ChangedFile>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) reports_change: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lasting: Option<Lasting>,
    /// What the model is shown of a text that is over its budget. Empty if there was no room at
    /// all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) excerpt: Option<String>,
}

/// Why a note outlasts the fold that drops other notices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Lasting {
    Report,
    Objection,
}

impl Note {
    /// A note that shows no file.
    pub fn new(
        kind: Kind,
        origin: Origin,
        source: impl Into<String>,
        text: impl Into<String>,
    ) -> Self {
        Self {
            kind,
            origin,
            source: source.into(),
            text: text.into(),
            file: None,
            changed: Vec::new(),
            reports_change: false,
            lasting: None,
            excerpt: None,
        }
    }

    /// The text that the model is shown.
    pub(crate) fn shown(&self) -> &str {
        self.excerpt.as_deref().unwrap_or(&self.text)
    }

    /// Says which lines of a file the note shows.
    #[must_use]
    pub fn with_file(mut self, file: FileView) -> Self {
        self.file = Some(file);
        self
    }

    /// Says that the note tells of a change to a file, as a diff does. Once the model has replied
    /// to it, any cut removes it.
    #[must_use]
    pub fn reporting_change(mut self) -> Self {
        self.reports_change = true;
        self
    }

    /// Words of the user's to restate after every fold. Record it as an
    /// [`Event::Pin`](crate::Event::Pin).
    pub fn pin(source: impl Into<String>, text: impl Into<String>) -> Self {
        Self::new(Kind::Pin, Origin::User, source, text)
    }

    /// The result of work done elsewhere, such as by another agent. Cuts keep it as they keep a
    /// result with [`Effect::Report`](crate::Effect::Report).
    pub fn report(source: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            lasting: Some(Lasting::Report),
            ..Self::new(Kind::Reminder, Origin::Tool, source, text)
        }
    }

    /// A hook's reason why the turn must not end yet. It reopens the user's message, and cuts keep
    /// it until the turn has ended.
    pub fn objection(source: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            lasting: Some(Lasting::Objection),
            ..Self::new(Kind::Reminder, Origin::Hook, source, text)
        }
    }

    /// A passing notice from the harness, sent as a `<system-reminder>`.
    pub fn reminder(source: impl Into<String>, text: impl Into<String>) -> Self {
        Self::new(Kind::Reminder, Origin::Engine, source, text)
    }
}
