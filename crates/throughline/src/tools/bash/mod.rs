//! `Bash`: runs a command, in the foreground or the background.

pub(super) mod directory;

use std::pin::Pin;
use std::process::Command;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use directory::DirectoryWatch;
use serde::Deserialize;
use serde_json::json;
use throughline_context::{Effect, Tool};

use super::jobs::{Jobs, StartedCommand, Waited};
use super::{Output, Scope, define};
use crate::base::process::{Capture, Running};
use crate::base::secrets::REDACTED;
use crate::guard::Guard;

/// The same limits as Claude Code's, which models have learnt to expect.
const DEFAULT_TIMEOUT_MS: u64 = 120_000;
const LONGEST_TIMEOUT_MS: u64 = 600_000;
/// Linux refuses a single argument of 128 KiB or more.
const MOST_ARGUMENT_BYTES: usize = 120 << 10;

#[derive(Deserialize)]
pub struct Input {
    pub command: String,
    pub timeout: Option<u64>,
    pub run_in_background: Option<bool>,
    /// Other agents' shells take a directory. To ignore it would run the command in the wrong one.
    #[serde(alias = "workdir", alias = "directory", alias = "working_directory")]
    cwd: Option<String>,
}

pub fn tool() -> Tool {
    let properties = json!({
        "command": {"type": "string"},
        "timeout": {"type": "integer", "description": "Milliseconds; default 120000, at most 600000"},
        "description": {"type": "string"},
        "run_in_background": {"type": "boolean"},
    });
    define(
        "Bash",
        include_str!("../../prompts/tools/bash.md"),
        &["command"],
        properties,
    )
}

/// Whoever is waiting for a command.
pub struct Waiter<'a> {
    pub jobs: &'a Jobs,
    /// It is shown the command's last lines whenever they change.
    pub on_tail: &'a dyn Fn(String),
    /// Whether a command that reaches its time limit goes on in the background. Only someone who
    /// can see it there can stop it if it is stuck.
    pub spares_overdue: bool,
    /// It ends when the user interrupts. The command is then ended, and its output so far is kept.
    pub interrupt: Pin<Box<dyn Future<Output = ()> + 'a>>,
}

pub async fn run(input: Input, scope: &Scope<'_>, waiter: Waiter<'_>) -> Result<Output> {
    // Copied into a file it would replace the key, and in a pattern it is a character class.
    ensure!(
        !input.command.contains(REDACTED),
        "Not run: {REDACTED} stands in for a provider key in what you were shown, and is not the \
         real text. Change only the parts around it."
    );
    let dir = directory::current(scope.context(), scope.dirs);
    if let Some(wanted) = &input.cwd {
        ensure!(
            dir.join(wanted) == dir,
            "Not run: Bash has no field for a directory. Start the command with cd."
        );
    }
    if let Some(refusal) = directory::refuse_if_unusable(&dir, scope) {
        return Ok(refusal);
    }
    let is_background = input.run_in_background == Some(true);
    let watch = if is_background {
        None
    } else {
        DirectoryWatch::for_script(&input.command, scope.guard)
    };
    let mut command = match &watch {
        Some(watch) => shell(&watch.wrap(&input.command), scope.guard)?,
        None => shell(&input.command, scope.guard)?,
    };
    command.current_dir(&dir);
    let running = Running::spawn(command).context("cannot start bash")?;
    let mut started = StartedCommand::new(input.command.clone(), running);
    let jobs = waiter.jobs;
    if is_background {
        let id = jobs.start(started);
        return Ok(Output::text(format!(
            "Running in the background as {id}. You will be told when it ends."
        )));
    }
    let limit = input
        .timeout
        .filter(|&ms| ms > 0)
        .unwrap_or(DEFAULT_TIMEOUT_MS)
        .min(LONGEST_TIMEOUT_MS);
    let capture = Rc::clone(&started.output);
    let waiting = started.wait(Duration::from_millis(limit), jobs.board(), waiter.on_tail);
    let waited = tokio::select! {
        biased;
        waited = waiting => waited?,
        () = waiter.interrupt => return Ok(interrupted(input.command, &capture.borrow())),
    };
    let exit = match waited {
        Waited::Exited(code) => Some(code),
        Waited::TimedOut if !waiter.spares_overdue => None,
        Waited::TimedOut | Waited::Released => {
            let id = jobs.start(started.holding(watch));
            return Ok(moved_to_background(&id, waited, &capture.borrow().text()));
        }
    };
    drop(started);
    let capture = capture.borrow();
    let text = capture.text();
    let text = text.trim_end();
    let mut output = match exit {
        Some(0) => Output::text(text),
        // How grep, test and diff say "no".
        Some(1) if text.is_empty() => Output::text("Exit code 1, no output"),
        Some(code) => Output::error(format!("{text}\nExit code {code}")),
        None => Output::error(format!("{text}\nKilled: timed out after {limit} ms")),
    };
    if let Some(watch) = watch {
        watch.finish(&dir, scope, &mut output);
    }
    Ok(output.with_effect(Effect::Ran {
        command: input.command,
        uncaptured: capture.dropped,
    }))
}

fn interrupted(command: String, capture: &Capture) -> Output {
    let text = format!(
        "{}\nInterrupted by the user before it ended. Check what it did before you run it again.",
        capture.text().trim_end()
    );
    Output::error(text.trim_start_matches('\n')).with_effect(Effect::Ran {
        command,
        uncaptured: capture.dropped,
    })
}

fn moved_to_background(id: &str, why: Waited, output: &str) -> Output {
    let cause = if why == Waited::TimedOut {
        "It reached its time limit"
    } else {
        "The user moved it"
    };
    Output::text(format!(
        "Running in the background as {id}. {cause}. You will be told when it ends. Its output so far:\n{}",
        output.trim_end()
    ))
}

/// A script too long for one argument, as with a large here-document, is passed in several, which
/// the shell joins again.
fn shell(script: &str, guard: &Guard) -> Result<Command> {
    if script.len() <= MOST_ARGUMENT_BYTES {
        return guard.shell(script);
    }
    let mut parts = Vec::new();
    let mut joined = String::new();
    let mut rest = script;
    while !rest.is_empty() {
        let (part, after) = rest.split_at(rest.floor_char_boundary(MOST_ARGUMENT_BYTES));
        parts.push(part);
        joined += &format!("${{{}}}", parts.len());
        rest = after;
    }
    let mut command = guard.shell(&format!("eval \"set --; {joined}\""))?;
    command.arg("bash").args(parts);
    Ok(command)
}
