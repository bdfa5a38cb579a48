//! A call's result in the shape that Claude Code gives it to hooks.

use std::time::Duration;

use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};
use throughline_context::{Effect, Outcome};

/// The unchanged lines around each change in a `structuredPatch`.
const PATCH_CONTEXT_LINES: usize = 3;
/// After this long, a coarser patch will do.
const PATCH_TIMEOUT: Duration = Duration::from_millis(200);

/// A file's text around a write.
#[derive(Clone, Copy)]
pub struct FileTexts<'a> {
    /// `None` if the file is new.
    pub before: Option<&'a str>,
    pub after: &'a str,
}

pub fn tool_response(
    tool: &str,
    input: &Value,
    outcome: &Outcome,
    file: Option<FileTexts>,
) -> Value {
    let path = &input["file_path"];
    let text = &outcome.text;
    match (tool, &outcome.effect, file) {
        ("Bash", ..) => {
            json!({"stdout": text, "stderr": "", "interrupted": false, "isImage": false})
        }
        ("Read", Effect::Read(view), _) => {
            let numbered = text.lines().filter_map(|line| line.split_once('\t'));
            let lines: Vec<_> = numbered.map(|(_number, line)| line).collect();
            let file = json!({
                "filePath": path,
                "content": lines.join("\n"),
                "numLines": lines.len(),
                "startLine": view.first,
                "totalLines": view.lines,
            });
            json!({"type": "text", "file": file})
        }
        ("Write", ..) => json!({
            "type": if file.is_some_and(|file| file.before.is_none()) { "create" } else { "update" },
            "filePath": path,
            "content": input["content"],
            "originalFile": file.map(|file| file.before),
            "structuredPatch": structured_patch(file),
            "userModified": false,
        }),
        ("Edit", ..) => json!({
            "filePath": path,
            "oldString": input["old_string"],
            "newString": input["new_string"],
            "replaceAll": input["replace_all"] == true,
            "originalFile": file.map(|file| file.before),
            "structuredPatch": structured_patch(file),
            "userModified": false,
        }),
        ("Skill", ..) => json!({"success": true, "commandName": input["skill"], "content": text}),
        ("Agent", ..) => {
            json!({"status": "completed", "prompt": input["prompt"], "content": blocks(outcome)})
        }
        _ if tool.starts_with("mcp__") => blocks(outcome),
        _ => json!({"content": text}),
    }
}

fn blocks(outcome: &Outcome) -> Value {
    let mut blocks = vec![json!({"type": "text", "text": outcome.text})];
    for image in &outcome.images {
        let source = json!({"type": "base64", "media_type": image.media_type, "data": image.data});
        blocks.push(json!({"type": "image", "source": source}));
    }
    Value::Array(blocks)
}

/// The hunks of a unified diff. A new file has none.
fn structured_patch(file: Option<FileTexts>) -> Vec<Value> {
    let mut hunks = Vec::new();
    let Some(FileTexts {
        before: Some(before),
        after,
    }) = file
    else {
        return hunks;
    };
    let diff = TextDiff::configure()
        .timeout(PATCH_TIMEOUT)
        .diff_lines(before, after);
    for group in diff.grouped_ops(PATCH_CONTEXT_LINES) {
        let (Some(first), Some(last)) = (group.first(), group.last()) else {
            continue;
        };
        let mut lines = Vec::new();
        for change in group
            .iter()
            .flat_map(|operation| diff.iter_changes(operation))
        {
            let sign = match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            lines.push(format!("{sign}{}", change.value().trim_end_matches('\n')));
        }
        hunks.push(json!({
            "oldStart": first.old_range().start + 1,
            "oldLines": last.old_range().end - first.old_range().start,
            "newStart": first.new_range().start + 1,
            "newLines": last.new_range().end - first.new_range().start,
            "lines": lines,
        }));
    }
    hunks
}
