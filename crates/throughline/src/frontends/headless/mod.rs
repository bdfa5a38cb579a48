//! `throughline -p`: one prompt, run to its end. `sdk` does the same for a stream of them.

mod approval;
mod json;
mod partial;
mod piped;
mod producer;
mod progress;
mod sdk;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;
use throughline_context::Message;
use tokio::signal::unix::SignalKind;

use self::approval::{Approvals, Approver};
use self::json::JsonOutput;
pub use self::progress::print_progress;
#[cfg(fuzzing)]
pub use self::sdk::fuzzing;
use super::signals::StopSignals;
use super::{FrontEndOptions, SessionLink};
use crate::base::dirs::Dirs;
use crate::base::print::{print_line, print_to_stderr};
use crate::session::protocol::{Command, End, Spend, TurnEnd, Update, UserInput};

const INTERRUPTED: &str = "interrupted; --continue resumes the conversation";
/// It also keeps input that starts with a slash from being taken for a command.
const LATE_INPUT: &str = "This belongs to my last message, and came late. Answer again with it:";

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum OutputFormat {
    #[default]
    Text,
    Json,
    StreamJson,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum InputFormat {
    #[default]
    Text,
    StreamJson,
}

/// Who is asked in place of a person.
#[derive(Clone, PartialEq)]
pub enum PromptTool {
    /// The program that drives the agent.
    Stdio,
    /// The MCP tool with this name.
    Mcp(String),
}

impl PromptTool {
    pub fn name(&self) -> String {
        match self {
            Self::Stdio => "stdio".to_owned(),
            Self::Mcp(name) => name.clone(),
        }
    }
}

pub struct HeadlessOptions {
    pub input: InputFormat,
    pub output: OutputFormat,
    pub has_partial_messages: bool,
    pub prompt_tool: Option<PromptTool>,
}

/// How the run ended.
enum RunEnd {
    /// With the model's last words, or a command's report.
    Success(String),
    /// A limit, a hook or the model stopped the work early.
    Stopped(End),
    Failed(String),
    /// A signal stopped it, which calls for this exit code.
    Signalled(u8),
}

/// What comes after a turn.
enum Sequel {
    Message(String),
    End(RunEnd),
}

impl RunEnd {
    fn of_turn(end: TurnEnd) -> Self {
        match end {
            TurnEnd::Answered(text) => Self::Success(text),
            TurnEnd::Reported(report) => Self::Success(report.to_string()),
            TurnEnd::Stopped(reason) => Self::Stopped(reason),
            TurnEnd::Cancelled => Self::Failed(INTERRUPTED.to_owned()),
            TurnEnd::Failed(error) => Self::Failed(error),
        }
    }

    /// The answer, or else what went wrong.
    fn text(&self) -> String {
        match self {
            Self::Success(text) | Self::Failed(text) => text.clone(),
            Self::Stopped(reason) => reason.to_string(),
            Self::Signalled(_) => INTERRUPTED.to_owned(),
        }
    }

    fn exit_code(&self) -> ExitCode {
        match self {
            Self::Success(_) => ExitCode::SUCCESS,
            Self::Stopped(_) | Self::Failed(_) => ExitCode::FAILURE,
            Self::Signalled(code) => ExitCode::from(*code),
        }
    }
}

pub async fn run(options: FrontEndOptions, headless: HeadlessOptions) -> Result<ExitCode> {
    if headless.input == InputFormat::StreamJson {
        return sdk::run(options, headless).await;
    }
    let format = headless.output;
    let mut json = JsonOutput::new(&headless, &options.host);
    let mut spend = Spend::default();
    let end = match run_prompt(options, headless.prompt_tool, &mut json, &mut spend).await {
        Ok(end) => end,
        Err(error) => RunEnd::Failed(format!("{error:#}")),
    };
    json.print_result(&end, &spend)?;
    match &end {
        RunEnd::Success(answer) if format == OutputFormat::Text => print_answer(answer)?,
        RunEnd::Success(_) => {}
        _ => print_to_stderr(&format!("error: {}", end.text())),
    }
    Ok(end.exit_code())
}

/// Opens a session, gives it the prompt and closes it. `spend` is set to what that used.
async fn run_prompt(
    options: FrontEndOptions,
    prompt_tool: Option<PromptTool>,
    json: &mut JsonOutput,
    spend: &mut Spend,
) -> Result<RunEnd> {
    let prompt = piped::whole_prompt(options.prompt.as_deref())?;
    let mut signals = StopSignals::listen(&stop_signals())?;
    let mut session = SessionLink::unattended(Dirs::from_env()?, options.host, options.start);
    session.send(submit(prompt.text));
    let mut may_get_more = prompt.may_get_more;

    let mut approvals = None;
    if let Some(PromptTool::Mcp(name)) = prompt_tool {
        approvals = Some(Approvals::new(Approver::Tool(name), session.handle()));
    }

    // Whatever ends the run first is what gets reported.
    let mut run_end = None;
    loop {
        let update = tokio::select! {
            biased;
            exit_code = signals.received() => {
                run_end.get_or_insert(RunEnd::Signalled(exit_code));
                session.send(Command::Close);
                continue;
            }
            update = session.next_update() => update,
        };
        match update {
            Some(Update::Opened(opened)) => json.print_opened(&opened),
            Some(Update::Notice(source, notice)) => {
                print_progress(&source, &notice);
                json.print_notice(&source, &notice);
                if let Some(approvals) = &mut approvals {
                    approvals.take(notice);
                }
            }
            Some(Update::Finished { end, spend: used }) => {
                *spend = used;
                let looks_for_more = run_end.is_none() && std::mem::take(&mut may_get_more);
                let sequel = if looks_for_more {
                    with_late_input(end, &mut signals).await
                } else {
                    Sequel::End(RunEnd::of_turn(end))
                };
                match sequel {
                    Sequel::Message(text) => session.send(submit(text)),
                    Sequel::End(end) => {
                        run_end.get_or_insert(end);
                        session.send(Command::Close);
                    }
                }
            }
            Some(Update::Closed {
                error: Some(error), ..
            }) => {
                if matches!(run_end, None | Some(RunEnd::Success(_))) {
                    run_end = Some(RunEnd::Failed(error));
                }
            }
            Some(_) => {}
            None => break,
        }
    }
    Ok(run_end.unwrap_or(RunEnd::Failed(
        "the conversation ended unexpectedly".to_owned(),
    )))
}

fn submit(text: String) -> Command {
    Command::Submit(UserInput::Prompt(Message::new(text)))
}

/// What follows the turn for a prompt that went without the piped input.
async fn with_late_input(end: TurnEnd, signals: &mut StopSignals) -> Sequel {
    if !matches!(end, TurnEnd::Answered(_) | TurnEnd::Reported(_)) {
        return Sequel::End(RunEnd::of_turn(end));
    }
    let late = tokio::select! {
        code = signals.received() => return Sequel::End(RunEnd::Signalled(code)),
        late = piped::late_input() => late,
    };
    match late {
        Ok(None) => Sequel::End(RunEnd::of_turn(end)),
        Ok(Some(text)) if matches!(end, TurnEnd::Answered(_)) => {
            print_to_stderr("the piped input has come, and is sent as a further message");
            Sequel::Message(format!("{LATE_INPUT}\n\n{text}"))
        }
        Ok(Some(_)) => Sequel::End(RunEnd::Failed(
            "the piped input came after the command had run without it".to_owned(),
        )),
        Err(error) => Sequel::End(RunEnd::Failed(format!("{error:#}"))),
    }
}

fn stop_signals() -> Vec<SignalKind> {
    let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate()];
    // Listening for a hang-up would undo `nohup`, which also takes stderr away from the terminal.
    if io::stderr().is_terminal() {
        kinds.push(SignalKind::hangup());
    }
    kinds
}

/// A file or a pipe gets the answer exactly. A terminal gets it without control characters.
fn print_answer(text: &str) -> io::Result<()> {
    if io::stdout().is_terminal() {
        print_line(text)
    } else {
        writeln!(io::stdout(), "{text}")
    }
}
