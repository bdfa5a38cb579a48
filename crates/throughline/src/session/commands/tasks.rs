//! `/tasks`, and the question before a command ends the background tasks.

use anyhow::{Context, Result, bail};

use super::Done;
use crate::agent::{Agent, ChoiceAnswer, ChoiceQuestion, Shared};
use crate::base::secrets::Secrets;
use crate::base::text::{counted, minutes_and_seconds, one_line};
use crate::session::history::Destination;
use crate::session::protocol::EndedTask;
use crate::tools::jobs::{Job, JobEnd};

const USAGE: &str =
    "`/tasks N` shows the last lines of one, and `/tasks stop N` or `/tasks stop all` stops it.";
/// About one row.
const LISTED_CHARS: usize = 100;

pub fn run(shared: &Shared, arguments: &str) -> Result<String> {
    let running = shared.jobs.running();
    let numbered = |word: &str| {
        let number = word
            .trim_start_matches("task")
            .parse::<usize>()
            .ok()
            .context(USAGE)?;
        let job = running.iter().find(|job| job.number == number);
        job.with_context(|| format!("there is no task {number} running; /tasks lists them"))
    };
    let arguments = arguments.to_lowercase();
    let text = match arguments.split_whitespace().collect::<Vec<_>>()[..] {
        [] if running.is_empty() => "No task is running in the background.".to_owned(),
        [] => running.iter().map(|job| entry(job)).collect::<String>() + USAGE,
        ["stop", "all"] => {
            for job in &running {
                shared.jobs.stop(job, JobEnd::StoppedByUser);
            }
            format!("Stopped {}.", counted(running.len(), "task"))
        }
        ["stop", number] => {
            let job = numbered(number)?;
            shared.jobs.stop(job, JobEnd::StoppedByUser);
            format!("Stopped {}.", one_line(&job.script, LISTED_CHARS))
        }
        [number] => {
            let job = numbered(number)?;
            heading(job) + &job.output.borrow().last_lines()
        }
        _ => bail!(USAGE),
    };
    Ok(shared.host.secrets.scrub(&text).into_owned())
}

fn heading(job: &Job) -> String {
    let script = one_line(&job.script, LISTED_CHARS);
    format!(
        "{}. {script} · {}\n",
        job.number,
        minutes_and_seconds(job.started.elapsed())
    )
}

fn entry(job: &Job) -> String {
    let output = job.output.borrow().last_lines();
    match output.trim_end().lines().next_back() {
        Some(line) => format!("{}   {}\n", heading(job), one_line(line, LISTED_CHARS)),
        None => heading(job),
    }
}

pub fn ended(job: &Job, secrets: &Secrets) -> EndedTask {
    EndedTask {
        command: secrets.scrub(&job.script).into_owned(),
        exit_code: match job.end() {
            Some(JobEnd::Exited(code)) => Some(*code),
            _ => None,
        },
        tail: secrets
            .scrub(&job.output.borrow().last_lines())
            .into_owned(),
    }
}

/// `done`, unless it would end background tasks that the user would rather keep.
pub async fn confirm_stopping(agent: &Agent, done: Done) -> Done {
    let going = match &done {
        Done::Exit => "leave",
        Done::Move(Destination::Uncompacted(_)) => return done,
        Done::Move(_) => "go on",
        _ => return done,
    };
    let running = agent.shared().jobs.running();
    if running.is_empty() || !agent.host().options.interactive {
        return done;
    }
    let listed: String = running.iter().map(|job| heading(job)).collect();
    let question = ChoiceQuestion {
        title: format!(
            "Stop {} and {going}?",
            counted(running.len(), "background task")
        ),
        detail: agent.host().secrets.scrub(&listed).into_owned(),
        options: vec!["Yes".to_owned(), "No, stay here".to_owned()],
    };
    match agent.ask(question).await {
        Some(ChoiceAnswer::Chose(0)) => done,
        _ => Done::text("Nothing was stopped."),
    }
}
