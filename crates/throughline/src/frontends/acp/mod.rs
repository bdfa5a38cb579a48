//! `throughline acp`: version 1 of the Agent Client Protocol, on standard input and output.
//!
//! This file takes the editor's requests. Each session is a task of its own, a `Conversation`,
//! which is handed the requests that concern it and responds to them itself.

mod calls;
mod conversation;
mod editor;
mod feed;
#[cfg(fuzzing)]
pub mod fuzzing;
mod markdown;
mod opening;
mod prompt;
mod questions;
mod rpc;
mod selectors;

use std::collections::HashMap;
use std::process::ExitCode;
use std::rc::Rc;

use agent_client_protocol_schema::v1::{
    CancelNotification, ClientCapabilities, CloseSessionRequest, Error, InitializeRequest,
    ListSessionsRequest, PromptRequest, SessionId, SetSessionConfigOptionRequest,
    SetSessionModeRequest,
};
use anyhow::Result;
use serde_json::{Value, json};
use tokio::signal::unix::SignalKind;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;

use self::conversation::{Conversation, Order};
use self::editor::Editor;
use self::opening::{OpenMethod, OpenRequest};
use self::rpc::{EditorLine, RpcMessage, explained, invalid_params, read_params};
use self::selectors::Selection;
use super::lines::{self, Incoming};
use super::signals::StopSignals;
use crate::base::dirs::Dirs;
use crate::session;
use crate::session::protocol::Options;

const PROTOCOL_VERSION: u16 = 1;
const SESSIONS_PER_PAGE: usize = 100;
const KEY_METHOD: &str = "api-key";
const HOW_TO_SET_A_KEY: &str = "Set ANTHROPIC_API_KEY or OPENAI_API_KEY under `env` in the \
    editor's entry for this agent, and restart it. `throughline doctor` checks the set-up.";

struct Connection {
    /// What the command line has chosen for every session.
    options: Options,
    line: Rc<EditorLine>,
    /// `None` until the editor has introduced itself.
    capabilities: Option<Rc<ClientCapabilities>>,
    sessions: HashMap<SessionId, RunningSession>,
}

struct RunningSession {
    orders: UnboundedSender<Order>,
    task: JoinHandle<()>,
}

pub async fn run(options: Options) -> Result<ExitCode> {
    let stops = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ];
    let mut signals = StopSignals::listen(&stops)?;
    let mut incoming = lines::listen();
    let mut connection = Connection {
        options,
        line: Rc::new(EditorLine::new()),
        capabilities: None,
        sessions: HashMap::new(),
    };
    let exit_code = loop {
        tokio::select! {
            code = signals.received() => break code,
            next = incoming.recv() => match next {
                Some(Incoming::Message(message)) => connection.receive(rpc::parse(message)),
                Some(Incoming::Unreadable(line)) => connection.receive(rpc::parse_unreadable(line)),
                Some(Incoming::End | Incoming::ReaderGone) | None => break 0,
            },
        }
    };
    connection.close().await;
    Ok(ExitCode::from(exit_code))
}

impl Connection {
    fn receive(&mut self, message: RpcMessage) {
        match message {
            RpcMessage::Request { id, method, params } => {
                if let Err(error) = self.take_request(id.clone(), &method, &params) {
                    rpc::refuse(&id, error);
                }
            }
            RpcMessage::Notification { method, params } => {
                // A notification has no response, so one that cannot be acted on is dropped.
                if method == "session/cancel"
                    && let Ok(cancel) = read_params::<CancelNotification>(&params)
                {
                    let _ = self.order(&cancel.session_id, Order::Cancel);
                }
            }
            RpcMessage::Response { id, outcome } => {
                if let Some(id) = id.as_u64() {
                    self.line.requests.resolve(id, outcome);
                }
            }
            RpcMessage::Invalid { id, error } => rpc::refuse(&id, error),
        }
    }

    /// Unless it fails, the request has been responded to or will be.
    fn take_request(&mut self, id: Value, method: &str, params: &Value) -> Result<(), Error> {
        match method {
            "initialize" => {
                let request: InitializeRequest = read_params(params)?;
                self.capabilities = Some(Rc::new(request.client_capabilities));
                rpc::respond(&id, introduction());
            }
            // There is nothing to log in to. Opening a session looks for the key again.
            "authenticate" if params["methodId"] == KEY_METHOD => rpc::respond(&id, json!({})),
            "authenticate" => return Err(invalid_params(HOW_TO_SET_A_KEY)),
            "session/new" => self.open(id, OpenMethod::New, params)?,
            "session/load" => self.open(id, OpenMethod::Load, params)?,
            "session/resume" => self.open(id, OpenMethod::Resume, params)?,
            "session/list" => rpc::respond(&id, list(read_params(params)?)?),
            "session/close" => {
                let request: CloseSessionRequest = read_params(params)?;
                self.order(&request.session_id, Order::Close(Some(id)))?;
            }
            "session/prompt" => {
                let request: PromptRequest = read_params(params)?;
                let message = prompt::to_message(request.prompt).map_err(invalid_params)?;
                self.order(&request.session_id, Order::Prompt(id, message))?;
            }
            "session/set_mode" => {
                let request: SetSessionModeRequest = read_params(params)?;
                let selection = Selection::mode(&request.mode_id.0)?;
                self.order(&request.session_id, Order::Select(id, selection))?;
            }
            "session/set_config_option" => {
                let request: SetSessionConfigOptionRequest = read_params(params)?;
                let selection = Selection::of(&request)?;
                self.order(&request.session_id, Order::Select(id, selection))?;
            }
            _ => {
                let problem = format!("there is no method {method}");
                return Err(explained(Error::method_not_found(), problem));
            }
        }
        Ok(())
    }

    fn open(&mut self, id: Value, method: OpenMethod, params: &Value) -> Result<(), Error> {
        let Some(capabilities) = self.capabilities.clone() else {
            let problem = "`initialize` has to come first";
            return Err(explained(Error::invalid_request(), problem));
        };
        let request = OpenRequest::read(id, method, params, self.options.clone())?;
        let editor = Editor {
            line: Rc::clone(&self.line),
            capabilities,
            session: request.session.clone(),
        };
        self.sessions.retain(|_, known| !known.task.is_finished());
        let earlier = self.sessions.remove(&request.session);
        let session = request.session.clone();
        let (orders, receiver) = unbounded_channel();
        let task = tokio::task::spawn_local(async move {
            // An editor may load a session that is open, whose log has to be let go of first.
            if let Some(earlier) = earlier {
                let _ = earlier.orders.send(Order::Close(None));
                let _ = earlier.task.await;
            }
            Conversation::run(editor, request, receiver).await;
        });
        self.sessions
            .insert(session, RunningSession { orders, task });
        Ok(())
    }

    fn order(&self, session: &SessionId, order: Order) -> Result<(), Error> {
        let running = self.sessions.get(session);
        if running.is_none_or(|running| running.orders.send(order).is_err()) {
            return Err(not_open(session));
        }
        Ok(())
    }

    async fn close(self) {
        for session in self.sessions.values() {
            let _ = session.orders.send(Order::Close(None));
        }
        for session in self.sessions.into_values() {
            let _ = session.task.await;
        }
    }
}

fn not_open(session: &SessionId) -> Error {
    let problem = format!("the session {session} is not open");
    explained(Error::resource_not_found(None), problem)
}

fn introduction() -> Value {
    json!({
        "protocolVersion": PROTOCOL_VERSION,
        "agentInfo": {
            "name": "throughline",
            "title": "Throughline",
            "version": env!("CARGO_PKG_VERSION"),
        },
        "agentCapabilities": {
            "loadSession": true,
            "promptCapabilities": {"image": true, "embeddedContext": true},
            "mcpCapabilities": {"http": true},
            "sessionCapabilities": {
                "list": {},
                "resume": {},
                "close": {},
                "additionalDirectories": {},
            },
        },
        "authMethods": [
            {"id": KEY_METHOD, "name": "Use an API key", "description": HOW_TO_SET_A_KEY},
        ],
    })
}

/// One page of the stored conversations, newest first. A cursor is the number of those before it.
fn list(request: ListSessionsRequest) -> Result<Value, Error> {
    let skipped: usize = match &request.cursor {
        Some(cursor) => cursor
            .parse()
            .map_err(|_| invalid_params("the cursor is not one that session/list gave"))?,
        None => 0,
    };
    let stored = match &request.cwd {
        Some(cwd) => session::stored::in_directory(&opening::dirs_at(cwd)?),
        None => session::stored::everywhere(&Dirs::from_env().map_err(invalid_params)?),
    };
    let mut sessions = Vec::new();
    for conversation in stored.iter().skip(skipped).take(SESSIONS_PER_PAGE) {
        // The editor knows the directory by the name that it gave, which may hold a link.
        let Some(cwd) = request.cwd.clone().or_else(|| conversation.cwd()) else {
            continue;
        };
        let modified = chrono::DateTime::<chrono::Utc>::from(conversation.modified);
        sessions.push(json!({
            "sessionId": conversation.id,
            "cwd": cwd.to_string_lossy(),
            "title": conversation.title,
            "updatedAt": modified.to_rfc3339(),
        }));
    }
    let mut page = json!({"sessions": sessions});
    let next = skipped.saturating_add(SESSIONS_PER_PAGE);
    if next < stored.len() {
        page["nextCursor"] = json!(next.to_string());
    }
    Ok(page)
}
