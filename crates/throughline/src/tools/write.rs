use anyhow::Result;
use serde::Deserialize;
use serde_json::json;
use throughline_context::{Tool, unquote};

use super::files::{Loaded, with_endings_of};
use super::{Output, Scope, define};

#[derive(Deserialize)]
pub struct Input {
    pub file_path: String,
    content: String,
}

pub fn tool() -> Tool {
    let properties = json!({"file_path": {"type": "string"}, "content": {"type": "string"}});
    define(
        "Write",
        include_str!("../prompts/tools/write.md"),
        &["file_path", "content"],
        properties,
    )
}

pub fn run(input: &Input, scope: &Scope) -> Result<Output> {
    let file = Loaded::new(scope.dirs, &input.file_path)?;
    file.check_seen(scope, None)?;
    let old = String::from_utf8_lossy(file.bytes.as_deref().unwrap_or_default());
    // Read shows neither the byte order mark nor the line endings, so the model cannot be expected to keep them.
    let mark = if old.starts_with('\u{feff}') && !input.content.starts_with('\u{feff}') {
        "\u{feff}"
    } else {
        ""
    };
    let content = format!("{mark}{}", with_endings_of(&old, &unquote(&input.content)));
    let verb = if file.bytes.is_some() {
        "Replaced"
    } else {
        "Created"
    };
    file.replace(scope, &content, format!("{verb} {}", file.name))
}
