//! One configured server: a task keeps its connection, and its state is there for anyone to read.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use rmcp::model::{CallToolRequestParams, CallToolResult, JsonObject};
use rmcp::{Peer, RoleClient, ServiceError};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::catalog::Catalog;
use super::config::{Launch, Plan};
use super::connection::{Change, Connection, failure};
use crate::base::text::counted;

/// Long enough for a package runner to install the server first.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub enum State {
    Pending,
    Connected(Peer<RoleClient>),
    Failed(String),
    Untrusted,
    Disabled,
}

impl State {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Connected(_) => "connected",
            Self::Failed(_) => "failed",
            Self::Untrusted => "untrusted",
            Self::Disabled => "disabled",
        }
    }
}

pub struct Server {
    pub name: String,
    launch: Option<Launch>,
    state: watch::Sender<State>,
    /// Outlasts a lost connection, so that a restart changes nothing for the model.
    catalog: RefCell<Option<Rc<Catalog>>>,
    /// Dropping the sender tells the task to close the connection.
    task: RefCell<Option<(oneshot::Sender<()>, JoinHandle<()>)>>,
}

impl Server {
    pub fn start(name: String, plan: Plan) -> Rc<Self> {
        let (launch, state) = match plan {
            Plan::Connect(launch) => (Some(launch), State::Pending),
            Plan::Invalid(problem) => (None, State::Failed(problem)),
            Plan::Untrusted => (None, State::Untrusted),
            Plan::Disabled => (None, State::Disabled),
        };
        let (catalog, task) = Default::default();
        let server = Rc::new(Self {
            name,
            launch,
            state: watch::Sender::new(state),
            catalog,
            task,
        });
        server.reconnect();
        server
    }

    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    /// What it offered when last asked; `None` if it has not yet said.
    pub fn catalog(&self) -> Option<Rc<Catalog>> {
        self.catalog.borrow().clone()
    }

    /// Its state, for people.
    pub fn describe(&self) -> String {
        match (
            self.state(),
            self.catalog().map_or(0, |catalog| catalog.tools.len()),
        ) {
            (State::Connected(_), tools) => format!("connected, {}", counted(tools, "tool")),
            (State::Pending, _) => "still starting".to_owned(),
            (State::Failed(reason), _) => format!("failed: {reason}"),
            (State::Untrusted, _) => {
                "not started: this folder is not trusted (see --trust)".to_owned()
            }
            (State::Disabled, _) => "turned off by the setting `disabledMcpjsonServers`".to_owned(),
        }
    }

    /// Waits until it has connected or failed.
    pub async fn settled(&self) -> State {
        let _ = self
            .state
            .subscribe()
            .wait_for(|state| !matches!(state, State::Pending))
            .await;
        self.state()
    }

    /// Starts a new connection, once any old one has closed.
    pub fn reconnect(self: &Rc<Self>) {
        if self.launch.is_none() {
            return;
        }
        let (server, old, (stop, stopped)) =
            (Rc::clone(self), self.task.take(), oneshot::channel());
        let old = old.map(|(_stop, task)| task);
        self.state.send_replace(State::Pending);
        let task = tokio::task::spawn_local(async move {
            if let Some(old) = old {
                let _ = old.await;
            }
            let mut connection = None;
            tokio::select! {
                biased;
                _ = stopped => {}
                Err(error) = server.serve(&mut connection) => {
                    server.state.send_replace(State::Failed(format!("{error:#}")));
                }
            }
            if let Some(connection) = connection {
                connection.close().await;
            }
        });
        self.task.replace(Some((stop, task)));
    }

    pub async fn stop(&self) {
        if let Some((stop, task)) = self.task.take() {
            drop(stop);
            let _ = task.await;
        }
    }

    /// Connects, and follows the server's changes until it is lost.
    async fn serve(&self, slot: &mut Option<Connection>) -> Result<std::convert::Infallible> {
        let silent = |_| {
            anyhow!(
                "it did not answer within {} seconds",
                CONNECT_TIMEOUT.as_secs()
            )
        };
        let transport = &self
            .launch
            .as_ref()
            .context("it cannot be started")?
            .transport;
        let connection = slot.insert(
            timeout(CONNECT_TIMEOUT, Connection::open(transport))
                .await
                .map_err(silent)??,
        );
        loop {
            let catalog = timeout(CONNECT_TIMEOUT, connection.catalog(&self.name))
                .await
                .map_err(silent)??;
            self.catalog.replace(Some(Rc::new(catalog)));
            self.state.send_replace(State::Connected(connection.peer()));
            if let Change::Ended(reason) = connection.next_change().await {
                bail!(reason);
            }
        }
    }

    /// Calls the tool that the model knows as `name`. A lost server is started again first, but a call that may have
    /// reached it is never repeated.
    pub async fn call(
        self: &Rc<Self>,
        name: &str,
        arguments: JsonObject,
    ) -> Result<CallToolResult> {
        match self.state() {
            State::Failed(_) => self.reconnect(),
            State::Connected(peer) if peer.is_transport_closed() => self.reconnect(),
            _ => {}
        }
        let (State::Connected(peer), Some(catalog), Some(launch)) =
            (self.settled().await, self.catalog(), &self.launch)
        else {
            bail!(
                "the MCP server {} is not available; {}",
                self.name,
                self.describe()
            );
        };
        let offer = catalog
            .tools
            .get(name)
            .with_context(|| super::unknown_tool(name))?;
        let request = CallToolRequestParams::new(offer.remote.clone()).with_arguments(arguments);
        let unknown = "The call may or may not have taken effect";
        match timeout(launch.timeout, peer.call_tool(request)).await {
            Ok(Ok(result)) => Ok(result),
            Ok(Err(error @ (ServiceError::TransportClosed | ServiceError::TransportSend(_)))) => {
                let reason = failure(error).to_string();
                self.state.send_if_modified(|state| {
                    matches!(state, State::Connected(_))
                        .then(|| *state = State::Failed(reason.clone()))
                        .is_some()
                });
                bail!(
                    "the MCP server {} was lost: {reason}. {unknown}; the next one reconnects.",
                    self.name
                )
            }
            Ok(Err(error)) => Err(failure(error)),
            Err(_) => bail!(
                "the MCP server {} did not answer within {:?}. {unknown}.",
                self.name,
                launch.timeout
            ),
        }
    }
}
