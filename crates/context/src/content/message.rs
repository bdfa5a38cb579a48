//! What the user says, and the pictures that a message or a result can carry.

use serde::{Deserialize, Serialize};

/// Something the user said. Nothing else may be recorded as one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// Their words.
    pub text: String,
    /// What they attached.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// What the model is shown of a text too long for the window.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) excerpt: Option<String>,
}

impl Message {
    /// A message without attachments.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }

    /// Attaches an image.
    #[must_use]
    pub fn with_image(mut self, image: Image) -> Self {
        self.images.push(image);
        self
    }

    /// Whether recording found it too long for the window, so that the model is shown only its
    /// start and its end.
    pub fn is_excerpted(&self) -> bool {
        self.excerpt.is_some()
    }
}

/// A picture. It is counted by its dimensions, never by its bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Image {
    /// Such as `image/png`.
    pub media_type: String,
    /// The file, in base64.
    pub data: String,
    /// In pixels.
    pub width: u32,
    /// In pixels.
    pub height: u32,
}

impl Image {
    /// An image from its base64 `data`.
    pub fn new(
        media_type: impl Into<String>,
        data: impl Into<String>,
        width: u32,
        height: u32,
    ) -> Self {
        Self {
            media_type: media_type.into(),
            data: data.into(),
            width,
            height,
        }
    }
}
