//! One live connection to a server, over either transport.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow};
use reqwest::Url;
use reqwest::header::HeaderMap;
use rmcp::model::{ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, NotificationContext, RunningService};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport};
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError, ServiceExt};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::catalog::Catalog;
use super::config::{Connector, Program};
use crate::base::process::Group;
use crate::base::text::one_line;

/// How long a server has to leave by itself.
const GRACE: Duration = Duration::from_millis(500);
/// Enough for the error that a server prints as it dies.
const STDERR_BYTES_KEPT: usize = 400;
const MOST_REDIRECTS: usize = 5;

/// Dropping it kills the server's processes.
pub struct Connection {
    service: RunningService<RoleClient, Client>,
    process: Option<ServerProcess>,
}

pub enum ServerChange {
    Tools,
    /// The server has gone, for this reason.
    Ended(String),
}

#[derive(Default)]
struct Client {
    tools_changed: Arc<Notify>,
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(
            Default::default(),
            Implementation::new("throughline", env!("CARGO_PKG_VERSION")),
        )
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.notify_one();
    }
}

impl Connection {
    pub async fn open(transport: &Connector) -> Result<Self> {
        match transport {
            Connector::Stdio(program) => Self::open_stdio(program).await,
            Connector::Http { url, headers } => Self::open_http(url, headers).await,
        }
    }

    async fn open_stdio(program: &Program) -> Result<Self> {
        let mut process = ServerProcess::spawn(program)?;
        let child = &mut process.group.child;
        let output = child.stdout.take().context("the server has no pipes")?;
        let input = child.stdin.take().context("the server has no pipes")?;
        match Client::default().serve((output, input)).await {
            Ok(service) => Ok(Self {
                service,
                process: Some(process),
            }),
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
            Err(error) => Err(error.into()),
        }
    }

    async fn open_http(url: &Url, headers: &HeaderMap) -> Result<Self> {
        // The headers often hold a token, which a redirect must not carry to another host.
        let origin = url.origin();
        let redirects = reqwest::redirect::Policy::custom(move |next| {
            if next.url().origin() == origin && next.previous().len() < MOST_REDIRECTS {
                next.follow()
            } else {
                next.stop()
            }
        });
        let client = crate::base::http_client(url)
            .default_headers(headers.clone())
            .redirect(redirects);
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
        let transport = StreamableHttpClientTransport::with_client(client.build()?, config);
        match Client::default().serve(transport).await {
            Ok(service) => Ok(Self {
                service,
                process: None,
            }),
            Err(error) if error.is_authorization_required() => Err(anyhow!(
                "it wants authorization: put a token in its `headers` (OAuth is not supported)"
            )),
            Err(ClientInitializeError::TransportError { error, .. }) => {
                Err(transport_failure(error))
            }
            Err(error) => Err(error.into()),
        }
    }

    pub fn peer(&self) -> Peer<RoleClient> {
        self.service.peer().clone()
    }

    pub async fn catalog(&self, server: &str) -> Result<Catalog> {
        let info = self
            .service
            .peer_info()
            .context("it did not introduce itself")?;
        let tools = match info.capabilities.tools {
            Some(_) => self
                .service
                .list_all_tools()
                .await
                .map_err(failure)
                .context("it did not list its tools")?,
            None => Vec::new(),
        };
        Ok(Catalog::new(
            server,
            info.instructions.as_deref().unwrap_or_default(),
            tools,
        ))
    }

    pub async fn next_change(&mut self) -> ServerChange {
        let tools_changed = self.service.service().tools_changed.notified();
        tokio::select! {
            () = tools_changed => ServerChange::Tools,
            Some(reason) = async { Some(self.process.as_mut()?.ending().await) } => ServerChange::Ended(reason),
        }
    }

    /// Ends the session or closes the server's input, and gives it a moment to tidy up.
    pub async fn close(mut self) {
        let closed = async {
            let _ = self.service.close().await;
            self.process.as_mut()?.group.child.wait().await.ok()
        };
        let _ = timeout(GRACE, closed).await;
    }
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
