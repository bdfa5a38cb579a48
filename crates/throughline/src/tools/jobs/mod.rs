//! Commands that run in the background, and the tools that look at and stop them.

mod board;
mod started;

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Context, Result};
pub use board::{Job, JobBoard, JobEnd};
use serde::Deserialize;
use serde_json::json;
pub use started::{StartedCommand, Waited};
use throughline_context::Tool;

use super::{Output, define};
use crate::base::text::one_line;

/// Enough of a command's end to say how it went. `TaskOutput` has the rest.
const LINES_IN_NOTICE: usize = 15;
const LINE_CHARS_IN_NOTICE: usize = 200;

#[derive(Deserialize)]
pub struct Input {
    task_id: String,
}

pub fn tools() -> [Tool; 2] {
    let tool = |name, description| {
        define(
            name,
            description,
            &["task_id"],
            json!({"task_id": {"type": "string"}}),
        )
    };
    [
        tool("TaskOutput", "Shows a background command's output so far."),
        tool("TaskStop", "Stops a background command."),
    ]
}

/// One agent's background commands. Dropping it ends them.
pub struct Jobs {
    board: Rc<JobBoard>,
    own: RefCell<Vec<OwnJob>>,
}

struct OwnJob {
    /// The name by which the model refers to it.
    id: String,
    job: Rc<Job>,
    /// Whether the model knows that it has ended.
    is_announced: bool,
    /// Whether its end has had its chance to start a turn.
    has_called: bool,
}

impl Drop for Jobs {
    fn drop(&mut self) {
        for own in self.own.get_mut() {
            self.board.stop(&own.job, JobEnd::Stopped);
        }
    }
}

impl Jobs {
    pub fn new(board: Rc<JobBoard>) -> Self {
        Self {
            board,
            own: RefCell::default(),
        }
    }

    pub fn board(&self) -> &JobBoard {
        &self.board
    }

    /// Moves the commands into a value of their own, and leaves none here.
    pub fn take(&mut self) -> Self {
        Self {
            board: Rc::clone(&self.board),
            own: RefCell::new(self.own.take()),
        }
    }

    /// Takes over a command, and returns the name by which the model can refer to it.
    pub fn start(&self, command: StartedCommand) -> String {
        let job = self.board.follow(command);
        let id = format!("task{}", job.number);
        self.own.borrow_mut().push(OwnJob {
            id: id.clone(),
            job,
            is_announced: false,
            has_called: false,
        });
        id
    }

    pub fn output(&self, input: &Input) -> Result<Output> {
        let mut all = self.own.borrow_mut();
        let own = find(&mut all, &input.task_id)?;
        own.is_announced = own.job.end().is_some();
        let text = own.job.output.borrow().text();
        Ok(Output::text(format!(
            "{}\n({})",
            text.trim_end(),
            state(&own.job)
        )))
    }

    pub fn stop(&self, input: &Input) -> Result<Output> {
        let mut all = self.own.borrow_mut();
        let own = find(&mut all, &input.task_id)?;
        self.board.stop(&own.job, JobEnd::Stopped);
        own.is_announced = true;
        Ok(Output::text(format!("{}: {}", own.id, state(&own.job))))
    }

    /// Whether a command has ended by itself and the model does not know. Each counts only once.
    pub fn take_call_for_attention(&self) -> bool {
        let mut is_wanted = false;
        for own in self.own.borrow_mut().iter_mut() {
            if matches!(own.job.end(), Some(JobEnd::Exited(_) | JobEnd::Lost(_))) {
                is_wanted |= !own.is_announced && !own.has_called;
                own.has_called = true;
            }
        }
        is_wanted
    }

    /// For each command that has ended unnoticed: a sentence on how, and its command line and last
    /// lines.
    pub fn take_ended(&self) -> Vec<(String, String)> {
        let mut notices = Vec::new();
        for own in self
            .own
            .borrow_mut()
            .iter_mut()
            .filter(|own| !own.is_announced)
        {
            let Some(end) = own.job.end() else {
                continue;
            };
            own.is_announced = true;
            let id = &own.id;
            let sentence =
                format!("Background command {id} ended: {end}. TaskOutput has its output.");
            let output = own.job.output.borrow().text();
            notices.push((sentence, last_lines(&own.job.script, &output)));
        }
        notices
    }
}

fn state(job: &Job) -> String {
    match job.end() {
        Some(end) => end.to_string(),
        None => "still running".to_owned(),
    }
}

fn find<'a>(all: &'a mut [OwnJob], id: &str) -> Result<&'a mut OwnJob> {
    let own = all.iter_mut().find(|own| own.id == id);
    own.with_context(|| {
        format!("no background command is named {id}; they end when the agent exits")
    })
}

fn last_lines(command: &str, output: &str) -> String {
    let mut text = format!("$ {}", one_line(command, LINE_CHARS_IN_NOTICE));
    let earlier = output.lines().count().saturating_sub(LINES_IN_NOTICE);
    for line in output.lines().skip(earlier) {
        text.push('\n');
        text.push_str(&one_line(line, LINE_CHARS_IN_NOTICE));
    }
    text
}
