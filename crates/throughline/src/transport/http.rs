//! One attempt at a request: post the body, and read the response for as long as it gets anywhere.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Result;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Client, Response, Url};
use serde_json::Value;
use throughline_context::{Delta, Purpose, Refusal, RefusalKind, Reply, Sent, Wire};
use tokio::time::{Instant, timeout, timeout_at};

use super::bedrock::EventStream;
use super::service::{Delivery, Framing, Launch, Route};
use super::{Observer, Progress, retry};
use crate::base::network::certificate_advice;
use crate::base::secrets::Secrets;

/// Generous, because a local server says nothing while it reads a long prompt.
const DEFAULT_PATIENCE: Duration = Duration::from_secs(300);
/// After the last event: time enough for the response to end, so that its connection can be used
/// again.
const LINGER: Duration = Duration::from_millis(250);
/// Of an error.
const MOST_ERROR_BYTES: usize = 64 << 10;
/// Of a response that is read whole. That of a search holds every page that was found.
const MOST_BODY_BYTES: usize = 16 << 20;

pub struct Http {
    pub wire: Wire,
    pub route: Route,
    client: Client,
    /// For errors: the proxy that requests go through, in words. Empty if there is none.
    through: String,
    secrets: Secrets,
    /// How long the server may go without bringing the reply any nearer.
    patience: Duration,
    /// Each body is a little longer than the last, so a buffer sized by this is seldom grown.
    last_length: Cell<usize>,
}

impl Http {
    pub fn new(wire: Wire, route: Route, launch: &Launch) -> Result<Self> {
        let client = launch
            .network
            .client(&route.url)
            // A redirect would carry the key to another host.
            .redirect(reqwest::redirect::Policy::none())
            .build()?;
        let timeout_ms = launch.number("API_TIMEOUT_MS")?;
        Ok(Self {
            through: launch.network.route_to(&route.url),
            wire,
            route,
            client,
            secrets: launch.secrets.clone(),
            patience: timeout_ms.map_or(DEFAULT_PATIENCE, |ms| Duration::from_millis(ms.into())),
            last_length: Cell::default(),
        })
    }

    /// Fetches the credentials and sends nothing. A failure then shows at the launch, and they are
    /// known as secrets before anything is recorded.
    pub async fn fetch_credentials(&self) -> Result<()> {
        let mut request = self.client.post(self.route.url.clone()).build()?;
        self.route
            .credentials
            .apply(&mut request, &self.secrets)
            .await
    }

    /// The server's JSON at `url`, got or, with a `question`, posted for. `None` for any failure.
    pub async fn ask(&self, url: Url, question: Option<Value>, limit: Duration) -> Option<Value> {
        let builder = match question {
            Some(question) => self.client.post(url).json(&question),
            None => self.client.get(url),
        };
        let builder = builder.headers(self.route.headers.clone()).timeout(limit);
        let mut request = builder.build().ok()?;
        self.route
            .credentials
            .apply(&mut request, &self.secrets)
            .await
            .ok()?;
        self.client.execute(request).await.ok()?.json().await.ok()
    }

    /// Posts a body that asks for a stream, and shows the reply to `observer` as it arrives.
    pub async fn stream_reply(
        &self,
        body: Value,
        sent: Sent,
        purpose: &Purpose,
        observer: Observer<'_>,
    ) -> Result<Reply, Refusal> {
        let mut response = self.post(body, purpose, Delivery::Streamed).await?;
        let mut decoder = self.wire.decoder(sent);
        let mut frames = self.frames_of(&response);
        let mut deadline = Instant::now() + self.patience;
        let mut is_only_pinging = false;
        while !decoder.has_ended() {
            // A connection that breaks or stalls after the reply is complete has lost nothing.
            let bytes = match timeout_at(deadline, response.chunk()).await {
                Ok(Ok(Some(bytes))) => bytes,
                Ok(Ok(None)) => return decoder.finish(),
                Ok(Err(error)) => {
                    return decoder
                        .finish()
                        .map_err(|_| connection_failure(error, &self.through));
                }
                Err(_) => return decoder.finish().map_err(|_| self.stalled(is_only_pinging)),
            };
            let progress_before = decoder.progress();
            let deltas = match &mut frames {
                Some(frames) => frames.feed(&bytes, &mut decoder)?,
                None => decoder.feed(&bytes)?,
            };
            for delta in deltas {
                match delta {
                    Delta::Text(more) => observer(Progress::Text(more)),
                    Delta::Thinking(more) => observer(Progress::Thinking(more)),
                    Delta::Call(tool) => observer(Progress::Call(tool)),
                    Delta::Input(more) => observer(Progress::Input(more)),
                    _ => {}
                }
            }
            is_only_pinging = decoder.progress() == progress_before;
            if !is_only_pinging {
                deadline = Instant::now() + self.patience;
            }
        }
        let _ = timeout(LINGER, response.chunk()).await;
        decoder.finish()
    }

    /// `None` for server-sent events, which the decoder reads itself.
    fn frames_of(&self, response: &Response) -> Option<EventStream> {
        // Some gateways in front of Bedrock turn its frames into those, or answer with a page.
        let media_type = response.headers().get(CONTENT_TYPE);
        let is_text = media_type.is_some_and(|name| name.as_bytes().starts_with(b"text/"));
        let is_framed = self.route.framing == Framing::AwsEventStream && !is_text;
        is_framed.then(EventStream::new)
    }

    /// Posts a body, and returns the whole text of a successful response.
    pub async fn fetch(
        &self,
        body: Value,
        purpose: &Purpose,
        delivery: Delivery,
    ) -> Result<String, Refusal> {
        let mut response = self.post(body, purpose, delivery).await?;
        Ok(self.read_start(&mut response, MOST_BODY_BYTES).await)
    }

    /// Returns once the headers of a successful response have come.
    async fn post(
        &self,
        mut body: Value,
        purpose: &Purpose,
        delivery: Delivery,
    ) -> Result<Response, Refusal> {
        self.route.adjust_body(&mut body);
        let bytes = self.serialize(&body)?;
        let url = self.route.url_for(delivery).clone();
        // Headers are never logged, nor the parts of a URL that can hold a password or a token.
        tracing::debug!(
            "request for {} to {}{}: {}",
            purpose.as_str(),
            url.origin().ascii_serialization(),
            url.path(),
            String::from_utf8_lossy(&bytes),
        );
        let mut request = self
            .client
            .post(url)
            .header("x-agent-purpose", purpose.as_str())
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json")
            .headers(self.route.headers.clone())
            .body(bytes)
            .build()
            .map_err(|error| Refusal::fatal(error.without_url().to_string()))?;
        let signing = self.route.credentials.apply(&mut request, &self.secrets);
        signing
            .await
            .map_err(|error| Refusal::fatal(format!("{error:#}")))?;

        let mut response = match timeout(self.patience, self.client.execute(request)).await {
            Ok(response) => response.map_err(|error| connection_failure(error, &self.through))?,
            Err(_) => return Err(self.stalled(false)),
        };
        let status = response.status();
        tracing::debug!("response with status {status}");
        if status.is_success() {
            return Ok(response);
        }
        let text = self.read_start(&mut response, MOST_ERROR_BYTES).await;
        Err(retry::classify(status.as_u16(), response.headers(), &text))
    }

    fn serialize(&self, body: &Value) -> Result<Vec<u8>, Refusal> {
        let last_length = self.last_length.get();
        let mut bytes = Vec::with_capacity(last_length + last_length / 4);
        serde_json::to_writer(&mut bytes, body)
            .map_err(|error| Refusal::fatal(error.to_string()))?;
        self.last_length.set(bytes.len());
        Ok(bytes)
    }

    /// As much of a body as arrives in time.
    async fn read_start(&self, response: &mut Response, most_bytes: usize) -> String {
        let deadline = Instant::now() + self.patience;
        let mut body = Vec::new();
        while body.len() < most_bytes
            && let Ok(Ok(Some(bytes))) = timeout_at(deadline, response.chunk()).await
        {
            body.extend(bytes);
        }
        String::from_utf8_lossy(&body).into_owned()
    }

    fn stalled(&self, is_only_pinging: bool) -> Refusal {
        let exception = if is_only_pinging { " except pings" } else { "" };
        Refusal::transient(format!(
            "the provider sent nothing for {:.0?}{exception}",
            self.patience
        ))
    }
}

fn connection_failure(error: reqwest::Error, through: &str) -> Refusal {
    let never_connected = error.is_connect();
    let origin = match error.url() {
        Some(url) => url.origin().ascii_serialization(),
        None => "the provider".to_owned(),
    };
    let error = anyhow::Error::from(error.without_url());
    let cause = error.root_cause();
    if let Some(advice) = certificate_advice(&cause.to_string()) {
        Refusal::fatal(format!(
            "cannot reach {origin}{through}: {cause} ({advice})"
        ))
    } else if never_connected {
        Refusal::new(
            RefusalKind::Unreachable,
            format!("cannot reach {origin}{through}: {cause}"),
        )
    } else {
        Refusal::transient(format!(
            "the connection to {origin}{through} broke: {cause}"
        ))
    }
}
