//! `!command`.

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use throughline_context::{Kind, Note, Origin};

use super::Done;
use crate::agent::Agent;
use crate::base::process::Running;
use crate::base::text::one_line;
use crate::session::Outlet;
use crate::session::protocol::{Report, Update};
use crate::tools::jobs::{StartedCommand, Waited};

/// The model is shown the start of a long output, and rather more of its end, which is where a
/// command gives its verdict.
const HEAD_BYTES: usize = 4_000;
const TAIL_BYTES: usize = 16_000;
/// Enough of the command to tell which it was.
const LABEL_CHARS: usize = 200;

/// Runs a command that the user typed, and sends its output to `outlet` as it comes.
///
/// The model is shown the output with its next request, as quoted text: only the command is the
/// user's own.
pub async fn run(agent: &mut Agent, script: &str, outlet: &Outlet) -> Result<Done> {
    let script = script.trim();
    ensure!(!script.is_empty(), "usage: !COMMAND");
    let command = agent.shared().guard.shell(script)?;
    let running = Running::spawn(command).context("cannot start bash")?;

    let mut started = StartedCommand::new(script.to_owned(), running);

    let shared = Rc::clone(agent.shared());
    let secrets = &shared.host.secrets;
    let on_tail = |tail: String| outlet(Update::ShellOutput(secrets.scrub(&tail).into_owned()));
    let Waited::Exited(code) = started.wait(Duration::MAX, &shared.jobs, on_tail).await? else {
        agent.jobs_mut().start(started);
        return Ok(Done::text("Running in the background."));
    };
    let capture = started.output.borrow();
    let output = match (secrets.scrub(&capture.text()).trim_end(), code) {
        ("", 0) => "(no output)".to_owned(),
        ("", code) => format!("Exit code {code}"),
        (text, 0) => text.to_owned(),
        (text, code) => format!("{}\nExit code {code}", text.trim_start_matches('\n')),
    };

    let source = format!(
        "a command that the user ran: {}",
        one_line(script, LABEL_CHARS)
    );
    agent.note(Note::new(
        Kind::Reminder,
        Origin::Tool,
        source,
        head_and_tail(&output),
    ))?;
    Ok(Done::Report(Report::ShellOutput(output)))
}

fn head_and_tail(output: &str) -> String {
    let head_end = output.floor_char_boundary(HEAD_BYTES);
    let tail_start = output.ceil_char_boundary(output.len().saturating_sub(TAIL_BYTES));
    if tail_start <= head_end {
        return output.to_owned();
    }
    format!(
        "{}\n({} bytes are left out)\n{}",
        &output[..head_end],
        tail_start - head_end,
        &output[tail_start..]
    )
}
