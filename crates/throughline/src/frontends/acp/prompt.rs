//! Turns the blocks of a prompt into one message.

use agent_client_protocol_schema::v1::{ContentBlock, EmbeddedResourceResource};
use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;
use throughline_context::{Message, quote};

use crate::session::picture_from_base64;

pub fn to_message(blocks: Vec<ContentBlock>) -> Result<Message> {
    let mut message = Message::default();
    // These follow the user's words, so that a command or a title is not buried under a file.
    let mut embedded = String::new();
    for block in blocks {
        match block {
            ContentBlock::Text(block) => add_words(&mut message.text, &block.text, '\n'),
            ContentBlock::ResourceLink(link) => {
                add_file_name(&mut message.text, &mention(&link.uri));
            }
            ContentBlock::Image(image) => message.images.push(picture_from_base64(&image.data)?),
            ContentBlock::Resource(block) => match block.resource {
                EmbeddedResourceResource::TextResourceContents(resource) => {
                    let name = name_of(&resource.uri);
                    add_file_name(&mut message.text, &name);
                    embedded += &quoted(&name, &resource.text);
                }
                EmbeddedResourceResource::BlobResourceContents(resource) => {
                    let picture = picture_from_base64(&resource.blob);
                    message.images.push(picture.context(resource.uri)?);
                }
                _ => bail!("an embedded resource must be text or a picture"),
            },
            _ => bail!("a prompt may hold text, pictures, links and embedded files, and no more"),
        }
    }
    message.text += &embedded;
    ensure!(
        !message.text.trim().is_empty() || !message.images.is_empty(),
        "the prompt is empty"
    );
    Ok(message)
}

/// A message that started with an absolute path would be taken for a slash command.
fn add_file_name(text: &mut String, name: &str) {
    if text.trim().is_empty() && name.starts_with('/') {
        text.push_str("File");
    }
    add_words(text, name, ' ');
}

/// Editors split a sentence around a link and keep its spaces. Other blocks need a `separator`.
fn add_words(text: &mut String, more: &str, separator: char) {
    let is_apart = text.is_empty()
        || text.ends_with(char::is_whitespace)
        || more.starts_with(char::is_whitespace);
    if !is_apart {
        text.push(separator);
    }
    text.push_str(more);
}

/// A link to a file becomes an `@mention`, which attaches it as far as the read rules allow.
fn mention(uri: &str) -> String {
    match local_file(uri) {
        Some(file) if !file.path.contains('"') => format!("@\"{}\"{}", file.path, file.range),
        _ => name_of(uri),
    }
}

fn name_of(uri: &str) -> String {
    match local_file(uri) {
        Some(file) => file.path + &file.range,
        None => uri.to_owned(),
    }
}

struct LocalFile {
    path: String,
    /// Such as ` (L10:20)`, or empty for the whole file.
    range: String,
}

fn local_file(uri: &str) -> Option<LocalFile> {
    let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file")?;
    let range = url.fragment().map(|lines| format!(" ({lines})"));
    Some(LocalFile {
        path: url.to_file_path().ok()?.to_string_lossy().into_owned(),
        range: range.unwrap_or_default(),
    })
}

/// A file's text is data, so it must not pass for the user's words or close its own wrapper.
fn quoted(name: &str, text: &str) -> String {
    let source = name.replace(['"', '<', '>', '\n'], "_");
    let text = quote(text.trim_end());
    format!("\n\n<quoted-context origin=\"tool\" source=\"{source}\">\n{text}\n</quoted-context>")
}
