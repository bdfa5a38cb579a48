//! The program's control requests, as commands to the session.

use std::collections::VecDeque;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::input::ControlRequest;
use super::program::respond;
use crate::base::print::print_to_stderr;
use crate::session::Handle;
use crate::session::protocol::{Command, Mode, Notice, Status, Update};

pub struct Control {
    session: Handle,
    /// `None` until the session is open.
    state: Option<SessionState>,
    /// The requests that came before it was, oldest first.
    early: Vec<(Value, ControlRequest)>,
    /// For each change of model that is under way, the request that waits for it, if one does.
    switches: VecDeque<Option<Value>>,
}

struct SessionState {
    modes: Vec<Mode>,
    /// The model that the session began with, which stands for "the default".
    first_model: String,
    status: Status,
}

impl Control {
    pub fn new(session: Handle) -> Self {
        Self {
            session,
            state: None,
            early: Vec::new(),
            switches: VecDeque::new(),
        }
    }

    pub fn take(&mut self, id: Value, request: ControlRequest, is_in_turn: bool) {
        let Some(state) = &self.state else {
            return self.early.push((id, request));
        };
        match request {
            ControlRequest::Initialize(_) => {
                respond(
                    &id,
                    Err(anyhow!("`initialize` has to be the first message")),
                );
            }
            ControlRequest::Interrupt => {
                if is_in_turn {
                    self.session.send(Command::Cancel);
                }
                respond(&id, Ok(json!({})));
            }
            ControlRequest::SetPermissionMode { mode } => respond(&id, self.set_mode(&mode, state)),
            ControlRequest::SetModel { model } => {
                let model = model.filter(|name| name != "default");
                let name = model.unwrap_or_else(|| state.first_model.clone());
                // The change waits for the turn, which may be waiting for the code that asks.
                if is_in_turn {
                    respond(&id, Ok(json!({"model": name})));
                    self.switches.push_back(None);
                } else {
                    self.switches.push_back(Some(id));
                }
                self.session.send(Command::SetModel {
                    name: Some(name),
                    effort: None,
                });
            }
            ControlRequest::McpStatus => {
                let session = self.session.clone();
                tokio::task::spawn_local(async move { respond(&id, servers(session).await) });
            }
            ControlRequest::GetContextUsage => respond(&id, Ok(context_usage(&state.status))),
        }
    }

    /// Answers the requests that wait for a session which will not open.
    pub fn refuse_early(&mut self, reason: &str) {
        for (id, _) in self.early.drain(..) {
            respond(&id, Err(anyhow!("{reason}")));
        }
    }

    pub fn follow(&mut self, update: &Update) {
        match (update, &mut self.state) {
            (Update::Opened(opened), None) => {
                self.state = Some(SessionState {
                    modes: opened.modes.clone(),
                    first_model: opened.status.model_name.clone(),
                    status: opened.status.clone(),
                });
                for (id, request) in std::mem::take(&mut self.early) {
                    self.take(id, request, false);
                }
            }
            (Update::Opened(opened), Some(state)) => state.status = opened.status.clone(),
            (Update::Notice(source, Notice::Status(status)), Some(state))
                if source.parent_call.is_none() =>
            {
                state.status = status.clone();
            }
            (Update::ModelSet(outcome), Some(state)) => {
                if let Ok(status) = outcome {
                    state.status = status.clone();
                }
                match (self.switches.pop_front().flatten(), outcome) {
                    (Some(id), Ok(status)) => respond(&id, Ok(json!({"model": status.model}))),
                    (Some(id), Err(problem)) => respond(&id, Err(anyhow!("{problem}"))),
                    (None, Err(problem)) => {
                        print_to_stderr(&format!("warning: the model was not changed: {problem}"));
                    }
                    (None, Ok(_)) => {}
                }
            }
            _ => {}
        }
    }

    fn set_mode(&self, name: &str, state: &SessionState) -> Result<Value> {
        let mode = Mode::named(name).with_context(|| format!("there is no mode {name}"))?;
        ensure!(
            state.modes.contains(&mode),
            "the settings do not allow {name}"
        );
        self.session.send(Command::SetMode(mode));
        Ok(json!({"mode": mode.name()}))
    }
}

async fn servers(session: Handle) -> Result<Value> {
    let (reply, statuses) = oneshot::channel();
    session.send(Command::ListServers(reply));
    let mut servers = Vec::new();
    for server in statuses.await.context("the session has closed")? {
        servers.push(json!({"name": server.name, "status": server.state}));
    }
    Ok(json!({"mcpServers": servers}))
}

fn context_usage(status: &Status) -> Value {
    json!({
        "model": status.model,
        "totalTokens": status.tokens,
        "maxTokens": status.window,
        "rawMaxTokens": status.window,
        "percentage": 100.0 * status.tokens.0 as f64 / status.window.0 as f64,
        "categories": [],
    })
}
