//! `Write`: creates a file, or replaces one that is wholly in view.

use serde::Deserialize;
use serde_json::json;
use throughline_context::Tool;

use super::files::change::{Change, OnDisk, Rewritten, Target};
use super::files::endings::{self, Ending};
use super::files::escapes;
use super::files::seen::Seen;
use super::{Scope, define};

const BYTE_ORDER_MARK: char = '\u{feff}';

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

pub fn plan(input: Input, scope: &Scope<'_>) -> Change {
    let target = Target::new(&input.file_path, scope);
    let name = target.name.clone();
    let seen = Seen::of(&name, scope.context());
    let copied_lines = escapes::copied_lines(&input.content, scope.context());
    let rewrite = move |file: Option<OnDisk>| {
        let mut whole = "";
        if let Some(file) = file {
            file.ensure_known(&name)?;
            whole = file.text;
        }
        let old = whole.strip_prefix(BYTE_ORDER_MARK).unwrap_or(whole);
        let new = escapes::remove_copied(old, &input.content, &copied_lines);
        seen.check_replacing(&name, old, &new)?;

        let mut content = endings::carry_over(old, &new, Ending::usual_in(old));
        // Read does not show the mark, so the model cannot be expected to keep it.
        if whole.starts_with(BYTE_ORDER_MARK) && !content.starts_with(BYTE_ORDER_MARK) {
            content.insert(0, BYTE_ORDER_MARK);
        }
        let verb = if file.is_some() {
            "Replaced"
        } else {
            "Created"
        };
        let report = format!("{verb} {name}{}", escapes::remark(&input.content, &new));
        Ok(Rewritten { content, report })
    };
    Change {
        target,
        rewrite: Box::new(rewrite),
    }
}
