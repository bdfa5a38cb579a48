//! How an editor is shown a tool call.

use agent_client_protocol_schema::v1::{
    Diff, ToolCall, ToolCallContent, ToolCallId, ToolCallLocation, ToolCallStatus, ToolKind,
};
use throughline_context::Call;

use super::markdown::fenced;
use crate::base::dirs::Dirs;
use crate::session::protocol::{FileEdit, Source};

/// A model numbers its calls by itself, so a subagent's may have the ids of its parent's.
pub fn id_of(source: &Source, call: &str) -> ToolCallId {
    match &source.parent_call {
        Some(parent) => ToolCallId::new(format!("{parent}/{call}")),
        None => ToolCallId::new(call),
    }
}

pub fn describe(id: ToolCallId, call: &Call, subject: &str, dirs: &Dirs) -> ToolCall {
    let title = format!("{} {subject}", call.name);
    ToolCall::new(id, title.trim_end())
        .kind(kind(&call.name))
        .status(ToolCallStatus::InProgress)
        .locations(location(call, dirs).into_iter().collect())
        .raw_input(call.input.clone())
}

pub fn kind(tool: &str) -> ToolKind {
    match tool {
        "Read" => ToolKind::Read,
        "Write" | "Edit" => ToolKind::Edit,
        "Grep" | "Glob" | "Recall" | "ToolSearch" => ToolKind::Search,
        "Bash" | "TaskOutput" | "TaskStop" => ToolKind::Execute,
        "WebFetch" => ToolKind::Fetch,
        "Agent" | "TodoWrite" => ToolKind::Think,
        "EnterPlanMode" | "ExitPlanMode" => ToolKind::SwitchMode,
        _ => ToolKind::Other,
    }
}

fn location(call: &Call, dirs: &Dirs) -> Option<ToolCallLocation> {
    let path = match kind(&call.name) {
        ToolKind::Read | ToolKind::Edit => call.input["file_path"].as_str()?,
        ToolKind::Search => call.input["path"].as_str()?,
        _ => return None,
    };
    let line = call.input["offset"]
        .as_u64()
        .filter(|_| call.name == "Read");
    let line = line.and_then(|line| u32::try_from(line).ok());
    Some(ToolCallLocation::new(dirs.absolute(path)).line(line))
}

pub fn diff(edit: FileEdit) -> ToolCallContent {
    Diff::new(edit.path, edit.new).old_text(edit.old).into()
}

/// The first line that `edit` changes, for an editor that follows the agent.
pub fn changed_place(edit: &FileEdit) -> ToolCallLocation {
    let old_lines = edit.old.as_deref().unwrap_or_default().lines();
    let same = old_lines
        .zip(edit.new.lines())
        .take_while(|(old, new)| old == new);
    ToolCallLocation::new(&edit.path).line(u32::try_from(same.count() + 1).ok())
}

pub fn output(text: &str) -> ToolCallContent {
    fenced(text).into()
}
