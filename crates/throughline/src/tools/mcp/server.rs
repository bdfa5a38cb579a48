//! One configured server: a task keeps its connection, and its state is there for anyone to read.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, CallToolResult, JsonObject};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::catalog::Catalog;
use super::config::{Connector, Launch, ServerPlan};
use super::connection::{Connection, ServerChange, Service, Unauthorized, failure};
use super::oauth::Login;
use super::sources::ServerScope;
use crate::base::text::counted;

/// Long enough for a package runner to install the server first.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub enum ServerState {
    Pending,
    Connected(Weak<Service>),
    /// With the server's `WWW-Authenticate` header.
    NeedsLogin(Option<String>),
    Failed(String),
    Untrusted,
    Disabled,
}

impl ServerState {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Connected(_) => "connected",
            Self::NeedsLogin(_) => "needs-auth",
            Self::Failed(_) => "failed",
            Self::Untrusted => "untrusted",
            Self::Disabled => "disabled",
        }
    }
}

pub struct Server {
    pub name: String,
    pub scope: ServerScope,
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
    pub fn start(name: String, scope: ServerScope, plan: ServerPlan) -> Rc<Self> {
        let (launch, state) = match plan {
            ServerPlan::Connect(launch) => (Some(launch), ServerState::Pending),
            ServerPlan::Invalid(problem) => (None, ServerState::Failed(problem)),
            ServerPlan::Untrusted => (None, ServerState::Untrusted),
            ServerPlan::Disabled => (None, ServerState::Disabled),
        };
        let server = Rc::new(Self {
            name,
            scope,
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
                let catalog = self.catalog().unwrap_or_default();
                let mut text = format!("connected, {}", counted(catalog.tools.len(), "tool"));
                if !catalog.prompts.is_empty() {
                    text += &format!(", {}", counted(catalog.prompts.len(), "prompt"));
                }
                text
            }
            ServerState::NeedsLogin(_) => {
                format!(
                    "wants authorization: sign in with `throughline mcp login {0}` or `/mcp login {0}`",
                    self.name
                )
            }
            ServerState::Pending => "still starting".to_owned(),
            ServerState::Failed(reason) => format!("failed: {reason}"),
            ServerState::Untrusted => {
                "not started: this folder is not trusted (see --trust)".to_owned()
            }
            ServerState::Disabled => {
                "turned off by `disabledMcpjsonServers`, or in Claude Code".to_owned()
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
                    server.state.send_replace(server.state_after(&error));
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

    fn state_after(&self, error: &anyhow::Error) -> ServerState {
        match error.downcast_ref::<Unauthorized>() {
            Some(refusal) if self.login().is_ok() => {
                ServerState::NeedsLogin(refusal.challenge.clone())
            }
            Some(refusal) => {
                ServerState::Failed(format!("{refusal}, and refuses the one in its `headers`"))
            }
            None => ServerState::Failed(format!("{error:#}")),
        }
    }

    pub fn login(&self) -> Result<&Login> {
        let launch = self.launch.as_ref().with_context(|| self.status_line())?;
        if let Connector::Http(endpoint) = &launch.transport
            && let Some(login) = &endpoint.login
        {
            return Ok(login);
        }
        bail!(
            "there is no signing in to {}: that is for an HTTP server without an Authorization header",
            self.name
        )
    }

    /// Takes the user through the browser, and connects again. `show` tells them where to go.
    pub async fn sign_in(self: &Rc<Self>, show: &dyn Fn(String)) -> Result<()> {
        let login = self.login()?;
        let challenge = match self.wait_until_started().await {
            ServerState::NeedsLogin(challenge) => challenge,
            _ => None,
        };
        let signing_in = login.sign_in(challenge, show);
        signing_in
            .await
            .with_context(|| format!("cannot sign in to {}", self.name))?;
        self.reconnect();
        self.wait_until_started().await;
        Ok(())
    }

    /// Connects, and follows the server's changes until it is lost.
    async fn serve(&self, slot: &mut Option<Connection>) -> Result<std::convert::Infallible> {
        let launch = self.launch.as_ref().context("it cannot be started")?;
        let connection = slot.insert(in_time(Connection::open(launch)).await?);
        loop {
            let catalog = in_time(connection.catalog(&self.name)).await?;
            self.catalog.replace(Some(Rc::new(catalog)));
            self.state
                .send_replace(ServerState::Connected(connection.service()));
            if let ServerChange::Ended(reason) = connection.next_change().await {
                bail!(reason);
            }
        }
    }

    /// Calls the tool that the model knows as `name`.
    pub async fn call(
        self: &Rc<Self>,
        name: &str,
        arguments: JsonObject,
    ) -> Result<CallToolResult> {
        let service = self.service().await?;
        let catalog = self.catalog().unwrap_or_default();
        let offer = catalog
            .tools
            .get(name)
            .with_context(|| super::unknown_tool(name))?;
        let request = CallToolRequestParams::new(offer.remote.clone()).with_arguments(arguments);
        self.answer_to(service.call_tool(request)).await
    }

    /// What to send a request through. A lost server is started again first, and so is one that
    /// the user may have signed in to meanwhile.
    pub async fn service(self: &Rc<Self>) -> Result<Rc<Service>> {
        let is_lost = match self.state() {
            ServerState::Failed(_) | ServerState::NeedsLogin(_) => true,
            ServerState::Connected(service) => service
                .upgrade()
                .is_none_or(|service| service.is_transport_closed()),
            _ => false,
        };
        if is_lost {
            self.reconnect();
        }
        if let ServerState::Connected(service) = self.wait_until_started().await
            && let Some(service) = service.upgrade()
        {
            return Ok(service);
        }
        bail!(
            "the MCP server {} is not available; {}",
            self.name,
            self.describe()
        )
    }

    /// Waits for the answer to `request`. One that may have reached the server is never repeated.
    pub async fn answer_to<T>(
        &self,
        request: impl Future<Output = Result<T, ServiceError>>,
    ) -> Result<T> {
        let launch = self.launch.as_ref().with_context(|| self.status_line())?;
        let unknown = "The call may or may not have taken effect";
        match timeout(launch.timeout, request).await {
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
