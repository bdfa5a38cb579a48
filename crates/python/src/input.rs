//! What the user adds to a history, as the library's events.

use base64::prelude::{BASE64_STANDARD, Engine};
use imagesize::ImageType;
use pyo3::prelude::*;
use serde::Deserialize;
use throughline_context::{
    Context, Effect, FileView, Image, Kind, Message, Note, Origin, Outcome, Recall, Setup,
    TextFile, Tool,
};

use crate::errors::usage;
use crate::sources::Files;

#[derive(Deserialize)]
pub struct SetupInput {
    system: String,
    tools: Vec<Tool>,
    /// Each one's source and text.
    instructions: Vec<(String, String)>,
}

impl SetupInput {
    pub fn into_setup(self) -> PyResult<Setup> {
        let mut setup = Setup::default()
            .with_system(self.system)
            .with_tools([Recall::tool()]);
        for tool in self.tools {
            if setup.tools.iter().any(|known| known.name == tool.name) {
                return Err(usage(format!(
                    "there is already a tool named `{}`",
                    tool.name
                )));
            }
            setup.tools.push(tool);
        }
        for (source, text) in self.instructions {
            setup = setup.with_note(Note::new(Kind::Instructions, Origin::Project, source, text));
        }
        Ok(setup)
    }
}

/// Whether a part of `given` differs from `stored`. A part that the user left out does not, and
/// nor does a new version's wording of `Recall`.
pub fn contradicts(given: &Setup, stored: &Setup) -> bool {
    let users_tools = |setup: &Setup| {
        let mut tools = setup.tools.clone();
        tools.retain(|tool| tool.name != Recall::NAME);
        tools
    };
    let tools = users_tools(given);
    let has_system = given.system.iter().any(|text| !text.is_empty());
    (has_system && given.system != stored.system)
        || (!tools.is_empty() && tools != users_tools(stored))
        || (!given.preamble.is_empty() && given.preamble != stored.preamble)
}

#[derive(Deserialize)]
pub struct MessageInput {
    text: String,
    images: Vec<String>,
}

impl MessageInput {
    pub fn into_message(self) -> PyResult<Message> {
        if self.text.trim().is_empty() && self.images.is_empty() {
            return Err(usage("the message is empty"));
        }
        let mut message = Message::new(self.text);
        for data in self.images {
            message = message.with_image(image(data)?);
        }
        Ok(message)
    }
}

#[derive(Deserialize)]
pub struct ResultInput {
    call: String,
    text: String,
    is_error: bool,
    effect: Option<EffectInput>,
    images: Vec<String>,
}

#[derive(Deserialize)]
enum EffectInput {
    Read {
        path: String,
        first: u32,
        last: Option<u32>,
    },
    Wrote {
        path: String,
    },
    Ran {
        command: String,
    },
}

impl ResultInput {
    pub fn into_outcome(self, context: &Context, files: &mut Files) -> PyResult<Outcome> {
        let effect = match self.effect {
            Some(EffectInput::Ran { command }) => Effect::ran(command),
            // A read or a write that failed has shown and changed nothing.
            _ if self.is_error => Effect::None,
            Some(EffectInput::Read { path, first, last }) => {
                let first = u64::from(first.max(1));
                let last_shown = first + self.text.lines().count() as u64 - 1;
                let last = last.map_or(last_shown, u64::from);
                Effect::Read(view(context, files, &path, first, last))
            }
            Some(EffectInput::Wrote { path }) => {
                let digest = match files.text(&path) {
                    Some(text) => TextFile::new(&path, &text).digest(),
                    None => stand_in_digest(context),
                };
                Effect::wrote(path, digest)
            }
            None => Effect::None,
        };
        let mut outcome = Outcome::new(self.call, self.text).with_effect(effect);
        outcome.is_error = self.is_error;
        for data in self.images {
            outcome = outcome.with_image(image(data)?);
        }
        Ok(outcome)
    }
}

fn view(context: &Context, files: &mut Files, path: &str, first: u64, last: u64) -> FileView {
    if let Some(text) = files.text(path) {
        return TextFile::new(path, &text).view(first, last);
    }
    // With no way to look, the file is taken to change only when a result says that it wrote it.
    let digest = match context.known_digest(path) {
        Some(known) => known.to_owned(),
        None => stand_in_digest(context),
    };
    FileView::new(path, digest, first..=last, last)
}

/// Names a version of a file whose text cannot be had.
fn stand_in_digest(context: &Context) -> String {
    format!("record-{}", context.next_id())
}

/// The image whose file is `data`, in base64.
fn image(data: String) -> PyResult<Image> {
    let bytes = BASE64_STANDARD.decode(&data).map_err(usage)?;
    let media_type = match imagesize::image_type(&bytes) {
        Ok(ImageType::Png) => "image/png",
        Ok(ImageType::Jpeg) => "image/jpeg",
        Ok(ImageType::Gif) => "image/gif",
        Ok(ImageType::Webp) => "image/webp",
        _ => return Err(usage("an image is not a PNG, JPEG, GIF or WebP file")),
    };
    let damaged = || usage("an image is damaged");
    let size = imagesize::blob_size(&bytes).map_err(|_| damaged())?;
    let width = u32::try_from(size.width).map_err(|_| damaged())?;
    let height = u32::try_from(size.height).map_err(|_| damaged())?;
    Ok(Image::new(media_type, data, width, height))
}
