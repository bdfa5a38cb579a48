//! Turns what a server returns into a tool's output.

use anyhow::{Context, Result};
use base64::Engine;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;
use throughline_context::Image;

use crate::tools::{Output, read};

pub fn output(result: CallToolResult) -> Output {
    let mut output = from_blocks(result.content);
    // A server that gives structured content is meant to repeat it as text, but not all do.
    if let Some(structured) = result.structured_content
        && !repeats(&output.outcome.text, &structured)
    {
        let text = format!("{}\n{structured}", output.outcome.text);
        output.outcome.text = text.trim_start().to_owned();
    }
    output.outcome.is_error = result.is_error.unwrap_or_default();
    output
}

/// Whether `text` says all that `structured` does. Servers wrap a plain result in one field.
fn repeats(text: &str, structured: &Value) -> bool {
    let parsed: Option<Value> = serde_json::from_str(text).ok();
    let is_the_text = |value: &Value| value == text || parsed.as_ref() == Some(value);
    let only_field = structured.as_object().filter(|fields| fields.len() == 1);
    is_the_text(structured) || only_field.is_some_and(|fields| fields.values().any(is_the_text))
}

pub fn from_blocks(blocks: Vec<ContentBlock>) -> Output {
    let mut parts = Vec::new();
    let mut images = Vec::new();
    for block in blocks {
        let part = match block {
            ContentBlock::Text(text) => text.text,
            ContentBlock::Image(image) => add_picture(&mut images, "an image", &image.data),
            ContentBlock::ResourceLink(link) => format!("(a link to {}: {})", link.name, link.uri),
            ContentBlock::Resource(embedded) => match embedded.resource {
                ResourceContents::TextResourceContents { uri, text, .. } => {
                    format!("{uri}:\n{text}")
                }
                ResourceContents::BlobResourceContents { uri, blob, .. } => {
                    add_picture(&mut images, &uri, &blob)
                }
                _ => "(left out: a resource of an unknown kind)".to_owned(),
            },
            _ => "(left out: content that is neither text nor an image)".to_owned(),
        };
        parts.push(part);
    }
    let mut output = Output::text(parts.join("\n"));
    output.outcome.images = images;
    output
}

/// Adds a picture to `images`, and returns the text that stands in its place.
fn add_picture(images: &mut Vec<Image>, name: &str, data: &str) -> String {
    match picture(name, data) {
        Ok(image) => {
            let caption = format!("({name}: {}x{} pixels)", image.width, image.height);
            images.push(image);
            caption
        }
        Err(error) => format!("(left out: {error:#})"),
    }
}

/// Goes by the bytes and not by the declared type, since a provider refuses an image that is
/// mislabelled.
fn picture(name: &str, data: &str) -> Result<Image> {
    let bytes = base64::engine::general_purpose::STANDARD.decode(data).ok();
    let bytes = bytes.with_context(|| format!("{name} is not valid base64"))?;
    read::image(name, &bytes)?.with_context(|| format!("{name} is not PNG, JPEG, GIF or WebP"))
}
