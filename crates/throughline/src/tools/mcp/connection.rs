//! One live connection to a server, over either transport.

use std::process::Stdio;
use std::rc::{Rc, Weak};
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow};
use rmcp::model::{ProtocolVersion, SubscriptionFilter};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService, Subscription,
};
use rmcp::transport::auth::AuthClient;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport};
use rmcp::{RoleClient, ServiceError};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::catalog::Catalog;
use super::client::Client;
use super::config::{Connector, Endpoint, Launch, Program};
use crate::base::process::Group;
use crate::base::text::one_line;

/// How long a server has to leave by itself.
const GRACE: Duration = Duration::from_millis(500);
/// Enough for the error that a server prints as it dies.
const STDERR_BYTES_KEPT: usize = 400;
const MOST_REDIRECTS: usize = 5;

/// What requests are sent through.
pub type Service = RunningService<RoleClient, Client>;

/// Dropping it kills the server's processes.
pub struct Connection {
    service: Rc<Service>,
    process: Option<ServerProcess>,
    /// How a server of the newest protocol tells of changes. Older ones tell unasked.
    subscription: Option<Subscription>,
}

pub enum ServerChange {
    /// Its tools or its prompts.
    Offer,
    /// The server has gone, for this reason.
    Ended(String),
}

/// The server wants the user to sign in.
#[derive(Debug, thiserror::Error)]
#[error("it wants authorization")]
pub struct Unauthorized {
    /// Its `WWW-Authenticate` header.
    pub challenge: Option<String>,
}

/// The server is there, and answered the first request with this error.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct HandshakeRefused(String);

impl Connection {
    /// The older handshake comes first. Nearly every server has it, and some of those hang or exit
    /// on any other first request.
    pub async fn open(launch: &Launch) -> Result<Self> {
        let refusal = match Self::open_with(launch, ClientLifecycleMode::Initialize).await {
            Err(error) if error.is::<HandshakeRefused>() => error,
            outcome => return outcome,
        };
        let newest = ClientLifecycleMode::Discover {
            preferred_versions: vec![ProtocolVersion::LATEST],
        };
        let mut connection = match Self::open_with(launch, newest).await {
            Ok(connection) => connection,
            Err(error) if error.is::<Unauthorized>() => return Err(error),
            Err(_) => return Err(refusal),
        };
        connection.subscription = connection.subscribe().await;
        Ok(connection)
    }

    async fn open_with(launch: &Launch, lifecycle: ClientLifecycleMode) -> Result<Self> {
        let client = Client::new(&launch.roots);
        match &launch.transport {
            Connector::Stdio(program) => Self::open_stdio(program, client, lifecycle).await,
            Connector::Http(endpoint) => Self::open_http(endpoint, client, lifecycle).await,
            Connector::InProgram(server) => {
                let service = client
                    .serve_with_lifecycle(server.connect(), lifecycle)
                    .await?;
                Ok(Self::new(service, None))
            }
        }
    }

    fn new(service: Service, process: Option<ServerProcess>) -> Self {
        Self {
            service: Rc::new(service),
            process,
            subscription: None,
        }
    }

    async fn open_stdio(
        program: &Program,
        client: Client,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Self> {
        let mut process = ServerProcess::spawn(program)?;
        let child = &mut process.group.child;
        let output = child.stdout.take().context("the server has no pipes")?;
        let input = child.stdin.take().context("the server has no pipes")?;
        match client
            .serve_with_lifecycle((output, input), lifecycle)
            .await
        {
            Ok(service) => Ok(Self::new(service, Some(process))),
            Err(
                ClientInitializeError::ConnectionClosed(_)
                | ClientInitializeError::TransportError { .. },
            ) => {
                // How the process ended says more than that its pipe closed.
                let ending = timeout(GRACE, process.ending()).await;
                Err(Error::msg(
                    ending.unwrap_or("it closed its output".to_owned()),
                ))
            }
            Err(error) => Err(HandshakeRefused(error.to_string()).into()),
        }
    }

    async fn open_http(
        endpoint: &Endpoint,
        client: Client,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Self> {
        let http = http_client(endpoint)?;
        let config = StreamableHttpClientTransportConfig::with_uri(endpoint.url.as_str());
        let mut tokens = None;
        if let Some(login) = &endpoint.login {
            tokens = login.signed_in().await?;
        }
        let served = if let Some(tokens) = tokens {
            let transport =
                StreamableHttpClientTransport::with_client(AuthClient::new(http, tokens), config);
            client.serve_with_lifecycle(transport, lifecycle).await
        } else {
            let transport = StreamableHttpClientTransport::with_client(http, config);
            client.serve_with_lifecycle(transport, lifecycle).await
        };
        match served {
            Ok(service) => Ok(Self::new(service, None)),
            Err(error) if error.is_authorization_required() => {
                let challenge = error.auth_challenge().map(str::to_owned);
                Err(Unauthorized { challenge }.into())
            }
            Err(ClientInitializeError::TransportError { error, .. }) => {
                let mut failure = transport_failure(error).to_string();
                let through = crate::base::network::route_to(&endpoint.url);
                if !through.is_empty() {
                    failure += &format!(" (it was tried{through})");
                }
                Err(HandshakeRefused(failure).into())
            }
            Err(error) => Err(HandshakeRefused(error.to_string()).into()),
        }
    }

    /// `None` if the server tells of no changes.
    async fn subscribe(&self) -> Option<Subscription> {
        let info = self.service.peer_info()?;
        let mut filter = SubscriptionFilter::default();
        filter.tools_list_changed = info
            .capabilities
            .tools
            .as_ref()
            .and_then(|tools| tools.list_changed);
        filter.prompts_list_changed = info
            .capabilities
            .prompts
            .as_ref()
            .and_then(|prompts| prompts.list_changed);
        if filter.tools_list_changed != Some(true) && filter.prompts_list_changed != Some(true) {
            return None;
        }
        self.service.listen(filter).await.ok()
    }

    /// It lasts as long as this connection.
    pub fn service(&self) -> Weak<Service> {
        Rc::downgrade(&self.service)
    }

    pub async fn catalog(&self, server: &str) -> Result<Catalog> {
        let info = self
            .service
            .peer_info()
            .context("it did not introduce itself")?;
        let mut tools = Vec::new();
        if info.capabilities.tools.is_some() {
            let listed = self.service.list_all_tools().await;
            tools = listed
                .map_err(failure)
                .context("it did not list its tools")?;
        }
        let mut catalog = Catalog::new(
            server,
            info.instructions.as_deref().unwrap_or_default(),
            tools,
        );
        catalog.has_resources = info.capabilities.resources.is_some();
        if info.capabilities.prompts.is_some() {
            // Some servers claim prompts and cannot list them. Their tools work all the same.
            catalog.add_prompts(
                server,
                self.service.list_all_prompts().await.unwrap_or_default(),
            );
        }
        Ok(catalog)
    }

    pub async fn next_change(&mut self) -> ServerChange {
        let told = self.service.service().offer_changed.notified();
        let published = async { self.subscription.as_mut()?.next().await.ok()? };
        let ended = async { Some(self.process.as_mut()?.ending().await) };
        tokio::select! {
            () = told => ServerChange::Offer,
            Some(_) = published => ServerChange::Offer,
            Some(reason) = ended => ServerChange::Ended(reason),
        }
    }

    /// Ends the session or closes the server's input, and gives it a moment to tidy up.
    pub async fn close(mut self) {
        let closed = async move {
            match Rc::try_unwrap(self.service) {
                Ok(mut service) => drop(service.close().await),
                // A call is still waiting on it.
                Err(service) => service.cancellation_token().cancel(),
            }
            self.process.as_mut()?.group.child.wait().await.ok()
        };
        let _ = timeout(GRACE, closed).await;
    }
}

fn http_client(endpoint: &Endpoint) -> Result<reqwest::Client> {
    // The headers often hold a token, which a redirect must not carry to another host.
    let origin = endpoint.url.origin();
    let redirects = reqwest::redirect::Policy::custom(move |next| {
        if next.url().origin() == origin && next.previous().len() < MOST_REDIRECTS {
            next.follow()
        } else {
            next.stop()
        }
    });
    let builder = crate::base::http_client(&endpoint.url).default_headers(endpoint.headers.clone());
    Ok(builder.redirect(redirects).build()?)
}

struct ServerProcess {
    group: Group,
    last_words: JoinHandle<String>,
}

impl ServerProcess {
    fn spawn(program: &Program) -> Result<Self> {
        let mut command = program.command();
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut group =
            Group::spawn(command).with_context(|| format!("cannot run `{}`", program.name))?;
        let stderr = group
            .child
            .stderr
            .take()
            .context("the server has no pipes")?;
        Ok(Self {
            group,
            last_words: tokio::spawn(last_words(stderr)),
        })
    }

    /// Waits for it to exit, and says how it did.
    async fn ending(&mut self) -> String {
        let status = self
            .group
            .child
            .wait()
            .await
            .map_or_else(|error| error.to_string(), |status| status.to_string());
        match timeout(GRACE / 2, &mut self.last_words).await {
            Ok(Ok(words)) if !words.is_empty() => format!("it ended ({status}): {words}"),
            _ => format!("it ended ({status})"),
        }
    }
}

/// Drains `stderr`, so that a talkative server never blocks, and returns the end of it.
async fn last_words(mut stderr: impl AsyncRead + Unpin) -> String {
    let mut kept = Vec::with_capacity(8192);
    while let Ok(1..) = stderr.read_buf(&mut kept).await {
        kept.drain(..kept.len().saturating_sub(STDERR_BYTES_KEPT));
    }
    one_line(&String::from_utf8_lossy(&kept), STDERR_BYTES_KEPT)
}

/// Why a request failed, without the SDK's type names.
pub fn failure(error: ServiceError) -> Error {
    match error {
        ServiceError::McpError(error) => anyhow!("{} (error {})", error.message, error.code.0),
        ServiceError::TransportSend(error) => transport_failure(error),
        ServiceError::TransportClosed => anyhow!("the connection closed"),
        other => other.into(),
    }
}

/// Leaves out the URL, which may hold a token.
fn transport_failure(error: DynamicTransportError) -> Error {
    match error
        .error
        .downcast::<StreamableHttpError<reqwest::Error>>()
        .map(|error| *error)
    {
        Ok(StreamableHttpError::Client(error)) => {
            anyhow!("{}", Error::from(error.without_url()).root_cause())
        }
        Ok(other) => anyhow!(one_line(&other.to_string(), 300)),
        Err(other) => anyhow!(other),
    }
}
