//! `throughline -p`: one prompt, run to its end.

use std::io::{self, IsTerminal, Read, Write};
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use throughline_context::Message;
use tokio::signal::unix::{SignalKind, signal};

use super::json_output::JsonOutput;
use super::{remark, say};
use crate::agent::{Agent, End, Finish, Notice, Source};
use crate::base::dirs::Dirs;
use crate::base::text::one_line;
use crate::cli::{Cli, OutputFormat};
use crate::transport::Progress;

const MOST_PIPED_BYTES: u64 = 32 << 20;
/// Scripts often leave an unused pipe open. With a prompt in hand, input that has not begun by then is not waited for.
const PIPE_PATIENCE: Duration = Duration::from_secs(10);

pub async fn run(cli: &Cli) -> Result<ExitCode> {
    let json = Rc::new(JsonOutput::new(cli.output_format));
    let mut opened = None;
    let outcome = match prompt(cli.prompt.as_deref()) {
        Ok(prompt) => tokio::select! {
            biased;
            signal = terminated() => Err(signal?),
            finish = work(cli, prompt, &json, &mut opened) => Ok(finish),
        },
        Err(error) => Ok(Err(error)),
    };
    let (mut finish, signal) = match outcome {
        Ok(finish) => (finish, None),
        Err(signal) => (
            Err(anyhow!("interrupted; --continue resumes the conversation")),
            Some(signal),
        ),
    };
    if let Some(agent) = &mut opened {
        let closed = agent.close("other").await;
        finish = finish
            .and_then(|finish| closed.map(|()| finish))
            .map_err(|error| agent.host().scrubbed(&error));
        agent.host().shut_down().await;
    }
    json.result(&finish, opened.as_ref())?;
    match &finish {
        Ok(Finish {
            end: End::Done,
            text,
        }) if cli.output_format == OutputFormat::Text => answer(text)?,
        Ok(Finish { end: End::Done, .. }) => {}
        Ok(Finish { end, .. }) => remark(&format!("error: {end}")),
        Err(error) => remark(&format!("error: {error:#}")),
    }
    let failed = !matches!(finish, Ok(Finish { end: End::Done, .. }));
    Ok(ExitCode::from(
        signal.map_or(u8::from(failed), |number| 128 + number),
    ))
}

async fn work(
    cli: &Cli,
    prompt: String,
    json: &Rc<JsonOutput>,
    opened: &mut Option<Agent>,
) -> Result<Finish> {
    let stream = Rc::clone(json);
    let listener = move |source: &Source, notice: Notice| {
        progress(source, &notice);
        stream.notice(source, &notice);
    };
    let shared =
        super::load_unattended(Dirs::from_env()?, cli.options(), Rc::new(listener)).await?;
    let agent = opened.insert(Agent::open(shared, cli.start()).await?);
    json.init(agent);
    agent.submit(Message::new(prompt)).await
}

/// Waits for a signal to stop, and returns its number.
async fn terminated() -> Result<u8> {
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    // Listening for a hang-up would undo `nohup`, which also takes stderr away from the terminal.
    let mut hangup = io::stderr()
        .is_terminal()
        .then(|| signal(SignalKind::hangup()))
        .transpose()?;
    Ok(tokio::select! {
        Some(()) = async { hangup.as_mut()?.recv().await } => 1,
        _ = interrupt.recv() => 2,
        _ = terminate.recv() => 15,
    })
}

fn prompt(argument: Option<&str>) -> Result<String> {
    let mut piped = Vec::new();
    if !io::stdin().is_terminal() && (argument.is_none() || input_begins()) {
        io::stdin()
            .take(MOST_PIPED_BYTES + 1)
            .read_to_end(&mut piped)
            .context("cannot read the piped input")?;
        ensure!(
            piped.len() as u64 <= MOST_PIPED_BYTES,
            "the piped input is over the limit of 32 MiB; name a file instead"
        );
    }
    let piped = String::from_utf8_lossy(&piped);
    let parts = [
        argument.unwrap_or_default(),
        piped.trim_start_matches('\u{feff}').trim_end(),
    ];
    let prompt = parts
        .into_iter()
        .filter(|part| !part.trim().is_empty())
        .collect::<Vec<_>>()
        .join("\n\n");
    ensure!(
        !prompt.is_empty(),
        "there is no prompt: give one as an argument, or pipe one in"
    );
    Ok(prompt)
}

fn input_begins() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let (stdin, patience) = (io::stdin(), Timespec::try_from(PIPE_PATIENCE).ok());
    let silent = poll(&mut [PollFd::new(&stdin, PollFlags::IN)], patience.as_ref()) == Ok(0);
    if silent {
        remark(
            "warning: nothing was piped in within 10 seconds, so the prompt goes alone; </dev/null skips the wait",
        );
    }
    !silent
}

/// A file or a pipe gets the answer exactly; a terminal gets it without control characters.
fn answer(text: &str) -> io::Result<()> {
    if io::stdout().is_terminal() {
        say(text)
    } else {
        writeln!(io::stdout(), "{text}")
    }
}

/// Reports on stderr what the agent is doing.
pub fn progress(source: &Source, notice: &Notice) {
    let line = match notice {
        Notice::Calling { call, subject } => format!("{} {subject}", call.name),
        Notice::Returned { outcome, .. } if outcome.is_error => {
            format!(
                "  failed: {}",
                one_line(outcome.text.lines().last().unwrap_or_default(), 300)
            )
        }
        Notice::Cut(decision) => format!("cut, {decision}"),
        Notice::Miss(miss) if !miss.cause.is_planned() => format!("warning: {miss}"),
        Notice::LowHitRate(low) => format!("warning: {low}"),
        Notice::Warning(text) | Notice::Progress(Progress::Retrying(text)) => {
            format!("warning: {text}")
        }
        Notice::Info(text) => text.clone(),
        _ => return,
    };
    remark(&format!(
        "{}{line}",
        if source.parent_call.is_some() {
            "  > "
        } else {
            ""
        }
    ));
}
