//! Commands that run in the background, and the tools that look at and stop them.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;
use throughline_context::Tool;
use tokio::task::JoinHandle;

use super::{Output, define};
use crate::base::process::{Capture, Running};
use crate::base::text::one_line;

const LINES_IN_NOTICE: usize = 15;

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
#[derive(Default)]
pub struct Jobs(RefCell<Vec<Job>>);

struct Job {
    id: String,
    command: String,
    task: JoinHandle<()>,
    state: Rc<RefCell<State>>,
    announced: bool,
}

#[derive(Default)]
struct State {
    output: Capture,
    end: Option<String>,
}

impl Drop for Job {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Jobs {
    pub fn start(&self, command: String, running: Running) -> String {
        let state = Rc::new(RefCell::new(State::default()));
        let shared = Rc::clone(&state);
        let task = tokio::task::spawn_local(async move {
            let exit = running
                .finish(|bytes| shared.borrow_mut().output.push(bytes))
                .await;
            shared.borrow_mut().end = Some(exit.map_or_else(
                |error| error.to_string(),
                |code| format!("exit code {code}"),
            ));
        });
        let id = format!("task{}", self.0.borrow().len() + 1);
        self.0.borrow_mut().push(Job {
            id: id.clone(),
            command,
            task,
            state,
            announced: false,
        });
        id
    }

    pub fn output(&self, input: &Input) -> Result<Output> {
        self.with(input, |job| {
            let state = job.state.borrow();
            job.announced = state.end.is_some();
            Output::text(format!(
                "{}\n({})",
                state.output.text().trim_end(),
                state.end.as_deref().unwrap_or("still running")
            ))
        })
    }

    pub fn stop(&self, input: &Input) -> Result<Output> {
        self.with(input, |job| {
            job.task.abort();
            job.announced = true;
            Output::text(format!(
                "{}: {}",
                job.id,
                job.state
                    .borrow_mut()
                    .end
                    .get_or_insert("stopped".to_owned())
            ))
        })
    }

    /// For each command that has ended unnoticed: a sentence on how, and its command line and last lines.
    pub fn take_ended(&self) -> Vec<(String, String)> {
        let mut jobs = self.0.borrow_mut();
        let notices = jobs
            .iter_mut()
            .filter(|job| !job.announced)
            .filter_map(|job| {
                let state = job.state.borrow();
                let notice = format!(
                    "Background command {} ended: {}. TaskOutput has its output.",
                    job.id,
                    state.end.as_ref()?
                );
                job.announced = true;
                let text = state.output.text();
                let last = text
                    .lines()
                    .skip(text.lines().count().saturating_sub(LINES_IN_NOTICE));
                let lines: Vec<_> = [job.command.as_str()]
                    .into_iter()
                    .chain(last)
                    .map(|line| one_line(line, 200))
                    .collect();
                Some((notice, format!("$ {}", lines.join("\n"))))
            });
        notices.collect()
    }

    fn with(&self, input: &Input, act: impl FnOnce(&mut Job) -> Output) -> Result<Output> {
        let found = self
            .0
            .borrow_mut()
            .iter_mut()
            .find(|job| job.id == input.task_id)
            .map(act);
        found.with_context(|| {
            format!(
                "no background command is named {}; they end when the agent exits",
                input.task_id
            )
        })
    }
}
