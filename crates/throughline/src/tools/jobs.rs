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
#[derive(Default)]
pub struct Jobs(RefCell<Vec<Job>>);

struct Job {
    id: String,
    command: String,
    task: JoinHandle<()>,
    progress: Rc<RefCell<JobProgress>>,
    /// Whether the model knows that it has ended.
    announced: bool,
}

#[derive(Default)]
struct JobProgress {
    output: Capture,
    /// How it ended, in words.
    end: Option<String>,
}

impl Drop for Job {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Jobs {
    /// Takes over a command, and returns the name by which the model can refer to it.
    pub fn start(&self, command: String, running: Running) -> String {
        let progress = Rc::new(RefCell::new(JobProgress::default()));
        let task = tokio::task::spawn_local(follow(running, Rc::clone(&progress)));
        let mut jobs = self.0.borrow_mut();
        let id = format!("task{}", jobs.len() + 1);
        jobs.push(Job {
            id: id.clone(),
            command,
            task,
            progress,
            announced: false,
        });
        id
    }

    pub fn output(&self, input: &Input) -> Result<Output> {
        let mut jobs = self.0.borrow_mut();
        let job = find(&mut jobs, &input.task_id)?;
        let progress = job.progress.borrow();
        job.announced = progress.end.is_some();
        let text = progress.output.text();
        let status = progress.end.as_deref().unwrap_or("still running");
        Ok(Output::text(format!("{}\n({status})", text.trim_end())))
    }

    pub fn stop(&self, input: &Input) -> Result<Output> {
        let mut jobs = self.0.borrow_mut();
        let job = find(&mut jobs, &input.task_id)?;
        job.task.abort();
        job.announced = true;
        let mut progress = job.progress.borrow_mut();
        let end = progress.end.get_or_insert("stopped".to_owned());
        Ok(Output::text(format!("{}: {end}", job.id)))
    }

    /// For each command that has ended unnoticed: a sentence on how, and its command line and last
    /// lines.
    pub fn take_ended(&self) -> Vec<(String, String)> {
        let mut notices = Vec::new();
        for job in self.0.borrow_mut().iter_mut().filter(|job| !job.announced) {
            let progress = job.progress.borrow();
            let Some(end) = &progress.end else {
                continue;
            };
            job.announced = true;
            let id = &job.id;
            let sentence =
                format!("Background command {id} ended: {end}. TaskOutput has its output.");
            notices.push((sentence, last_lines(&job.command, &progress.output.text())));
        }
        notices
    }
}

async fn follow(running: Running, progress: Rc<RefCell<JobProgress>>) {
    let exit = running
        .finish(|bytes| progress.borrow_mut().output.push(bytes))
        .await;
    progress.borrow_mut().end = Some(match exit {
        Ok(code) => format!("exit code {code}"),
        Err(error) => error.to_string(),
    });
}

fn find<'a>(jobs: &'a mut [Job], id: &str) -> Result<&'a mut Job> {
    let job = jobs.iter_mut().find(|job| job.id == id);
    job.with_context(|| {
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
