//! `TodoWrite`: the model's to-do list, kept as a pin.

use serde::Deserialize;
use serde_json::json;
use throughline_context::{Event, Kind, Note, Origin, Tool};

use super::{Output, define};

#[derive(Deserialize)]
pub struct Input {
    pub todos: Vec<Todo>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Todo {
    pub content: String,
    pub status: TodoStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    Pending,
    InProgress,
    Completed,
    Cancelled,
}

pub fn tool() -> Tool {
    let status =
        json!({"type": "string", "enum": ["pending", "in_progress", "completed", "cancelled"]});
    let fields =
        json!({"content": {"type": "string"}, "status": status, "activeForm": {"type": "string"}});
    let todo = json!({"type": "object", "properties": fields, "required": ["content", "status"]});
    let properties = json!({"todos": {"type": "array", "items": todo}});
    define(
        "TodoWrite",
        include_str!("../prompts/tools/todo.md"),
        &["todos"],
        properties,
    )
}

pub fn run(input: &Input) -> Output {
    let line = |Todo { content, status }: &Todo| {
        let status = match status {
            TodoStatus::Pending => "pending",
            TodoStatus::InProgress => "in progress",
            TodoStatus::Completed => "completed",
            TodoStatus::Cancelled => "cancelled",
        };
        format!("[{status}] {content}\n")
    };
    let list = Note::new(
        Kind::Pin,
        Origin::Assistant,
        "your to-do list",
        input.todos.iter().map(line).collect::<String>(),
    );
    Output::text("Saved").with_events([Event::Pin(list)])
}
