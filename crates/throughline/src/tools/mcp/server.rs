//! One configured server: a task keeps its connection, and its state is there for anyone to read.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rmcp::model::{CallToolRequestParams, CallToolResult, JsonObject};
use rmcp::{Peer, RoleClient, ServiceError};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::catalog::Catalog;
use super::config::{Launch, ServerPlan};
use super::connection::{Connection, ServerChange, failure};
use crate::base::text::counted;

/// Long enough for a package runner to install the server first.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub enum ServerState {
    Pending,
    Connected(Peer<RoleClient>),
    Failed(String),
    Untrusted,
    Disabled,
}

impl ServerState {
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
    state: watch::Sender<ServerState>,
    /// Outlasts a lost connection, so that a restart changes nothing for the model.
    catalog: RefCell<Option<Rc<Catalog>>>,
    task: RefCell<Option<ConnectionTask>>,
}

struct ConnectionTask {
    /// Dropping this tells the task to close the connection.
    stop: oneshot::Sender<()>,
    handle: JoinHandle<()>,
}

impl ConnectionTask {
    /// Tells the task to close the connection, and returns what to await for that.
    fn stop(self) -> JoinHandle<()> {
        drop(self.stop);
        self.handle
    }
}

impl Server {
    pub fn start(name: String, plan: ServerPlan) -> Rc<Self> {
        let (launch, state) = match plan {
            ServerPlan::Connect(launch) => (Some(launch), ServerState::Pending),
            ServerPlan::Invalid(problem) => (None, ServerState::Failed(problem)),
            ServerPlan::Untrusted => (None, ServerState::Untrusted),
            ServerPlan::Disabled => (None, ServerState::Disabled),
        };
        let server = Rc::new(Self {
            name,
            launch,
            state: watch::Sender::new(state),
            catalog: RefCell::default(),
            task: RefCell::default(),
        });
        server.reconnect();
        server
    }

    pub fn state(&self) -> ServerState {
        self.state.borrow().clone()
    }

    /// What it offered when last asked; `None` if it has not yet said.
    pub fn catalog(&self) -> Option<Rc<Catalog>> {
        self.catalog.borrow().clone()
    }

    /// Its state, for people.
    pub fn describe(&self) -> String {
        match self.state() {
            ServerState::Connected(_) => {
                let tools = self.catalog().map_or(0, |catalog| catalog.tools.len());
                format!("connected, {}", counted(tools, "tool"))
            }
            ServerState::Pending => "still starting".to_owned(),
            ServerState::Failed(reason) => format!("failed: {reason}"),
            ServerState::Untrusted => {
                "not started: this folder is not trusted (see --trust)".to_owned()
            }
            ServerState::Disabled => {
                "turned off by the setting `disabledMcpjsonServers`".to_owned()
            }
        }
    }

    /// Its name and state, for people.
    pub fn status_line(&self) -> String {
        format!("{}: {}", self.name, self.describe())
    }

    /// Waits until it has connected or failed.
    pub async fn wait_until_started(&self) -> ServerState {
        let _ = self
            .state
            .subscribe()
            .wait_for(|state| !matches!(state, ServerState::Pending))
            .await;
        self.state()
    }

    /// Starts a new connection, once any old one has closed.
    pub fn reconnect(self: &Rc<Self>) {
        if self.launch.is_none() {
            return;
        }
        let server = Rc::clone(self);
        let old = self.task.take().map(ConnectionTask::stop);
        let (stop, stopped) = oneshot::channel();
        self.state.send_replace(ServerState::Pending);
        let handle = tokio::task::spawn_local(async move {
            if let Some(old) = old {
                let _ = old.await;
            }
            let mut connection = None;
            tokio::select! {
                biased;
                _ = stopped => {}
                Err(error) = server.serve(&mut connection) => {
                    server.state.send_replace(ServerState::Failed(format!("{error:#}")));
                }
            }
            if let Some(connection) = connection {
                connection.close().await;
            }
        });
        self.task.replace(Some(ConnectionTask { stop, handle }));
    }

    pub async fn stop(&self) {
        if let Some(task) = self.task.take() {
            let _ = task.stop().await;
        }
    }

    /// Connects, and follows the server's changes until it is lost.
    async fn serve(&self, slot: &mut Option<Connection>) -> Result<std::convert::Infallible> {
        let launch = self.launch.as_ref().context("it cannot be started")?;
        let connection = slot.insert(in_time(Connection::open(&launch.transport)).await?);
        loop {
            let catalog = in_time(connection.catalog(&self.name)).await?;
            self.catalog.replace(Some(Rc::new(catalog)));
            self.state
                .send_replace(ServerState::Connected(connection.peer()));
            if let ServerChange::Ended(reason) = connection.next_change().await {
                bail!(reason);
            }
        }
    }

    /// Calls the tool that the model knows as `name`. A lost server is started again first, but a
    /// call that may have reached it is never repeated.
    pub async fn call(
        self: &Rc<Self>,
        name: &str,
        arguments: JsonObject,
    ) -> Result<CallToolResult> {
        match self.state() {
            ServerState::Failed(_) => self.reconnect(),
            ServerState::Connected(peer) if peer.is_transport_closed() => self.reconnect(),
            _ => {}
        }
        let state = self.wait_until_started().await;
        let (ServerState::Connected(peer), Some(catalog), Some(launch)) =
            (state, self.catalog(), &self.launch)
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
                // If the task has seen the server end, its reason is the better one.
                if matches!(self.state(), ServerState::Connected(_)) {
                    self.state.send_replace(ServerState::Failed(reason.clone()));
                }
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

/// The result of one step of connecting, unless the server takes too long over it.
async fn in_time<T>(step: impl Future<Output = Result<T>>) -> Result<T> {
    match timeout(CONNECT_TIMEOUT, step).await {
        Ok(result) => result,
        Err(_) => bail!(
            "it did not answer within {} seconds",
            CONNECT_TIMEOUT.as_secs()
        ),
    }
}
