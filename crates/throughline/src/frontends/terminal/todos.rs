//! How the model's to-do list looks.

use crossterm::style::Stylize;
use serde::Deserialize;
use throughline_context::Call;

use super::line::{MARGIN, StyledLine};
use crate::session::protocol::{Todo, TodoStatus};

/// Of a longer list, the part around the present item is shown.
const MOST_ROWS: usize = 6;

/// The list in a call of TodoWrite.
pub fn written_by(call: &Call) -> Vec<Todo> {
    Vec::deserialize(&call.input["todos"]).unwrap_or_default()
}

pub fn progress(todos: &[Todo]) -> String {
    let open = todos.iter().filter(|todo| is_open(todo)).count();
    format!("{} of {} done", todos.len() - open, todos.len())
}

/// Nothing, once all is done.
pub fn rows(todos: &[Todo]) -> Vec<StyledLine> {
    let Some(present) = todos.iter().position(is_open) else {
        return Vec::new();
    };
    let first = present
        .saturating_sub(1)
        .min(todos.len().saturating_sub(MOST_ROWS));
    let mut rows: Vec<StyledLine> = todos.iter().skip(first).take(MOST_ROWS).map(row).collect();
    if todos.len() > MOST_ROWS {
        rows.push(format!("{MARGIN}… {}", progress(todos)).dim().into());
    }
    rows
}

fn row(todo: &Todo) -> StyledLine {
    let content = todo.content.as_str();
    let (mark, content) = match todo.status {
        TodoStatus::Completed => ("✓ ".dark_green(), content.dim()),
        TodoStatus::Cancelled => ("- ".dim(), content.dim().crossed_out()),
        TodoStatus::InProgress => ("▸ ".dark_cyan(), content.bold()),
        TodoStatus::Pending => ("○ ".dim(), content.stylize()),
    };
    StyledLine::from(MARGIN) + mark + content
}

fn is_open(todo: &Todo) -> bool {
    matches!(todo.status, TodoStatus::Pending | TodoStatus::InProgress)
}
