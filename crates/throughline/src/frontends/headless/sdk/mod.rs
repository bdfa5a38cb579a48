//! `--input-format stream-json`: many turns in one process, driven by a program. It is the protocol
//! of the Claude Agent SDK.
//!
//! The session opens at the first message, since `initialize` brings some of its options.

mod control;
#[cfg(fuzzing)]
pub mod fuzzing;
mod initialize;
mod input;
mod program;

use std::collections::VecDeque;
use std::process::ExitCode;
use std::rc::Rc;

use anyhow::{Result, anyhow};
pub use program::Program;
use serde_json::Value;
use throughline_context::Message;
use tokio::sync::mpsc::UnboundedReceiver;

use self::control::Control;
use self::input::{ControlRequest, ProgramLine};
use super::approval::{Approvals, Approver};
use super::json::JsonOutput;
use super::{HeadlessOptions, PromptTool, RunEnd, print_progress, stop_signals};
use crate::base::dirs::Dirs;
use crate::base::print::print_to_stderr;
use crate::frontends::lines::{self, Incoming};
use crate::frontends::signals::StopSignals;
use crate::frontends::{FrontEndOptions, SessionLink};
use crate::session::protocol::{Command, Notice, Options, Spend, TurnEnd, Update, UserInput};

const INTERRUPTED: &str = "interrupted";
const NOT_INITIALIZED: &str = "`initialize` was refused, so nothing is run until one is accepted";

/// What the program has sent, and the signals that ask us to stop.
struct Inbox {
    program: Rc<Program>,
    incoming: UnboundedReceiver<Incoming>,
    signals: StopSignals,
}

enum Arrived {
    Message(Result<Message>),
    Request(Value, ControlRequest),
    /// There will be no more. What has come is still to be done.
    End,
    /// Stop at once, and exit with this code.
    Stop(u8),
}

struct Exchanges {
    session: SessionLink,
    json: JsonOutput,
    control: Control,
    approvals: Option<Approvals>,
    /// The `initialize` request to respond to once the session is open.
    initializer: Option<Value>,
    /// Each message is owed a result of its own, so they are given to the session one at a time.
    waiting: VecDeque<Result<Message>>,
    phase: Phase,
    has_input_ended: bool,
    spend: Spend,
    exit_code: ExitCode,
}

#[derive(PartialEq)]
enum Phase {
    Opening,
    Idle,
    InTurn,
    Closing,
    /// The session could not be opened as `initialize` asked.
    Refused,
}

pub async fn run(mut options: FrontEndOptions, headless: HeadlessOptions) -> Result<ExitCode> {
    let program = Rc::new(Program::new());
    let mut inbox = Inbox {
        program: Rc::clone(&program),
        signals: StopSignals::listen(&stop_signals())?,
        incoming: lines::listen(),
    };
    options.host.callbacks = Some(program);
    let mut first = inbox.next().await;
    loop {
        if let Some(exit_code) = converse(first, options.clone(), &headless, &mut inbox).await? {
            return Ok(exit_code);
        }
        // To run without the options that were refused could be to run without a restriction.
        let mut json = JsonOutput::new(&headless, &options.host);
        first = loop {
            match inbox.next().await {
                again @ Arrived::Request(_, ControlRequest::Initialize(_)) => break again,
                Arrived::Request(id, _) => program::respond(&id, Err(anyhow!(NOT_INITIALIZED))),
                Arrived::Message(_) => {
                    let end = RunEnd::Failed(NOT_INITIALIZED.to_owned());
                    let _ = json.print_result(&end, &Spend::default());
                }
                Arrived::End => return Ok(ExitCode::FAILURE),
                Arrived::Stop(code) => return Ok(ExitCode::from(code)),
            }
        };
    }
}

/// Opens a session, and serves it to its end. `None` if `first` is an `initialize` that has been
/// refused, and the program may send another.
async fn converse(
    first: Arrived,
    mut options: FrontEndOptions,
    headless: &HeadlessOptions,
    inbox: &mut Inbox,
) -> Result<Option<ExitCode>> {
    let mut initializer = None;
    let first = match first {
        Arrived::Request(id, ControlRequest::Initialize(request)) => {
            if let Err(error) = initialize(request, &mut options.host) {
                print_to_stderr(&format!("error: {error:#}"));
                program::respond(&id, Err(error));
                return Ok(None);
            }
            initializer = Some(id);
            None
        }
        other => Some(other),
    };

    let json = JsonOutput::new(headless, &options.host);
    let session = SessionLink::unattended(Dirs::from_env()?, options.host, options.start);
    let approver = headless.prompt_tool.clone().map(|tool| match tool {
        PromptTool::Stdio => Approver::Program(Rc::clone(&inbox.program)),
        PromptTool::Mcp(name) => Approver::Tool(name),
    });
    let mut exchanges = Exchanges {
        approvals: approver.map(|approver| Approvals::new(approver, session.handle())),
        control: Control::new(session.handle()),
        session,
        json,
        initializer,
        waiting: options
            .prompt
            .map(|text| Ok(Message::new(text)))
            .into_iter()
            .collect(),
        phase: Phase::Opening,
        has_input_ended: false,
        spend: Spend::default(),
        exit_code: ExitCode::SUCCESS,
    };
    if let Some(first) = first {
        exchanges.take_arrived(first);
    }
    loop {
        exchanges.advance();
        tokio::select! {
            arrived = inbox.next() => exchanges.take_arrived(arrived),
            update = exchanges.session.next_update() => match update {
                Some(update) => exchanges.take_update(update),
                None => break,
            },
        }
    }
    if exchanges.phase == Phase::Refused {
        exchanges.refuse_what_waits();
    }
    let may_try_again = exchanges.phase == Phase::Refused && !exchanges.has_input_ended;
    Ok((!may_try_again).then_some(exchanges.exit_code))
}

fn initialize(request: Value, options: &mut Options) -> Result<()> {
    initialize::read(request)?.apply_to(options)
}

impl Inbox {
    /// Deals with responses and faulty lines, until something else comes. It is safe to cancel.
    async fn next(&mut self) -> Arrived {
        loop {
            let incoming = tokio::select! {
                code = self.signals.received() => return Arrived::Stop(code),
                Some(incoming) = self.incoming.recv() => incoming,
            };
            let line = match incoming {
                Incoming::Message(line) => input::parse(line),
                Incoming::Unreadable(line) => input::parse_unreadable(line),
                Incoming::End => {
                    self.program.requests.close();
                    return Arrived::End;
                }
                Incoming::ReaderGone => return Arrived::Stop(1),
            };
            match line {
                ProgramLine::User(message) => return Arrived::Message(message),
                ProgramLine::Request { id, request } => match request {
                    Ok(request) => return Arrived::Request(id, request),
                    Err(error) => program::respond(&id, Err(error)),
                },
                ProgramLine::Response { id, outcome } => self.program.requests.resolve(id, outcome),
                ProgramLine::Invalid(problem) => program::complain(&problem),
                ProgramLine::Ignored => {}
            }
        }
    }
}

impl Exchanges {
    /// Starts the next turn, or closes the session if there will be none.
    fn advance(&mut self) {
        while self.phase == Phase::Idle {
            match self.waiting.pop_front() {
                Some(Ok(message)) => {
                    self.phase = Phase::InTurn;
                    self.json.begin_turn(&self.spend);
                    let input = UserInput::Prompt(message);
                    self.session.send(Command::Submit(input));
                }
                Some(Err(error)) => {
                    self.json.begin_turn(&self.spend);
                    self.report(RunEnd::Failed(format!("{error:#}")));
                }
                None if self.has_input_ended => self.close(),
                None => return,
            }
        }
    }

    fn take_arrived(&mut self, arrived: Arrived) {
        match arrived {
            Arrived::Message(message) => self.waiting.push_back(message),
            Arrived::Request(id, ControlRequest::Interrupt) if self.phase == Phase::Opening => {
                // The turn that the program means to stop has yet to start.
                if let Some(message) = self.waiting.front_mut() {
                    *message = Err(anyhow!(INTERRUPTED));
                }
                self.control.take(id, ControlRequest::Interrupt, false);
            }
            Arrived::Request(id, request) => {
                self.control.take(id, request, self.phase == Phase::InTurn);
            }
            Arrived::End => self.has_input_ended = true,
            Arrived::Stop(code) => {
                if self.phase == Phase::InTurn {
                    self.report(RunEnd::Signalled(code));
                }
                self.exit_code = ExitCode::from(code);
                self.close();
            }
        }
    }

    fn take_update(&mut self, update: Update) {
        self.control.follow(&update);
        match update {
            Update::Opened(opened) => {
                self.json.note_opened(&opened);
                if let Some(id) = self.initializer.take() {
                    program::respond(&id, Ok(initialize::response(&opened)));
                }
                if self.phase == Phase::Opening {
                    self.phase = Phase::Idle;
                }
            }
            // By now the session has dealt with any change of mode or model that came before.
            Update::Started(_) => self.json.print_init(),
            Update::ModelSet(Ok(status)) => self.json.note_model(&status.model),
            Update::Notice(source, notice) => {
                // The program has the rest as messages, and its user's terminal is its own.
                if matches!(notice, Notice::Warning(_)) {
                    print_progress(&source, &notice);
                }
                self.json.print_notice(&source, &notice);
                if let Some(approvals) = &mut self.approvals {
                    approvals.take(notice);
                }
            }
            Update::Finished { end, spend } if self.phase == Phase::InTurn => {
                self.phase = Phase::Idle;
                self.spend = spend;
                self.report(match end {
                    TurnEnd::Cancelled => RunEnd::Failed(INTERRUPTED.to_owned()),
                    other => RunEnd::of_turn(other),
                });
            }
            Update::Closed {
                error: Some(error), ..
            } => {
                print_to_stderr(&format!("error: {error}"));
                self.exit_code = ExitCode::FAILURE;
                if let Some(id) = self.initializer.take() {
                    program::respond(&id, Err(anyhow!(error)));
                    if self.phase == Phase::Opening {
                        self.phase = Phase::Refused;
                    }
                } else if self.phase == Phase::Opening {
                    self.report(RunEnd::Failed(error));
                }
            }
            _ => {}
        }
    }

    /// Answers all that came behind an `initialize` that has been refused.
    fn refuse_what_waits(&mut self) {
        self.control.refuse_early(NOT_INITIALIZED);
        while self.waiting.pop_front().is_some() {
            self.report(RunEnd::Failed(NOT_INITIALIZED.to_owned()));
        }
    }

    fn report(&mut self, end: RunEnd) {
        let _ = self.json.print_result(&end, &self.spend);
        self.exit_code = end.exit_code();
    }

    fn close(&mut self) {
        self.phase = Phase::Closing;
        self.session.send(Command::Close);
    }
}
