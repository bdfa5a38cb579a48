//! Turns what a server returns into a tool's output.

use anyhow::{Context, Result};
use base64::Engine;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use throughline_context::Image;

use crate::tools::{Output, read};

pub fn output(result: CallToolResult) -> Output {
    let (mut parts, mut images) = (Vec::new(), Vec::new());
    // A server that gives structured content is meant to repeat it as text, but not all do.
    let has_text = result
        .content
        .iter()
        .any(|block| matches!(block, ContentBlock::Text(_)));
    parts.extend(
        result
            .structured_content
            .filter(|_| !has_text)
            .map(|value| value.to_string()),
    );
    let mut show = |name: &str, data: &str| match picture(name, data) {
        Ok(image) => {
            let caption = format!("({name}: {}x{} pixels)", image.width, image.height);
            images.push(image);
            caption
        }
        Err(error) => format!("(left out: {error:#})"),
    };
    for block in result.content {
        parts.push(match block {
            ContentBlock::Text(text) => text.text,
            ContentBlock::Image(image) => show("an image", &image.data),
            ContentBlock::ResourceLink(link) => format!("(a link to {}: {})", link.name, link.uri),
            ContentBlock::Resource(embedded) => match embedded.resource {
                ResourceContents::TextResourceContents { uri, text, .. } => {
                    format!("{uri}:\n{text}")
                }
                ResourceContents::BlobResourceContents { uri, blob, .. } => show(&uri, &blob),
                _ => "(left out: a resource of an unknown kind)".to_owned(),
            },
            _ => "(left out: content that is neither text nor an image)".to_owned(),
        });
    }
    let mut output = Output::text(parts.join("\n"));
    (output.outcome.is_error, output.outcome.images) =
        (result.is_error.unwrap_or_default(), images);
    output
}

/// Goes by the bytes and not by the declared type, since a provider refuses an image that is mislabelled.
fn picture(name: &str, data: &str) -> Result<Image> {
    let bytes = base64::engine::general_purpose::STANDARD.decode(data).ok();
    let bytes = bytes.with_context(|| format!("{name} is not valid base64"))?;
    read::image(name, &bytes)?.with_context(|| format!("{name} is not PNG, JPEG, GIF or WebP"))
}
