//! One attempt at a request: post the body, and read the response for as long as it gets anywhere.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Result;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Response};
use serde_json::Value;
use throughline_context::{Delta, Purpose, Refusal, RefusalKind, Reply, Sent, Tokens, Wire};
use tokio::time::{Instant, timeout, timeout_at};

use super::service::{Delivery, Transport};
use super::{Observer, Progress, retry};

/// Generous, because a local server says nothing while it reads a long prompt.
const DEFAULT_PATIENCE: Duration = Duration::from_secs(300);
/// After the last event: time enough for the response to end, so that its connection can be used
/// again.
const LINGER: Duration = Duration::from_millis(250);
/// Of a response that is not streamed, which is an error or a reply with no output.
const MOST_BODY_BYTES: usize = 64 << 10;

pub struct Http {
    pub wire: Wire,
    transport: Box<dyn Transport>,
    client: Client,
    /// How long the server may go without bringing the reply any nearer.
    patience: Duration,
    /// Each body is a little longer than the last, so a buffer sized by this is seldom grown.
    last_length: Cell<usize>,
}

impl Http {
    pub fn new(wire: Wire, transport: Box<dyn Transport>, timeout_ms: Option<u32>) -> Result<Self> {
        let client = crate::base::http_client(&transport.url(Delivery::Streamed))
            // A redirect would carry the key to another host.
            .redirect(reqwest::redirect::Policy::none())
            .build()?;
        Ok(Self {
            wire,
            transport,
            client,
            patience: timeout_ms.map_or(DEFAULT_PATIENCE, |ms| Duration::from_millis(ms.into())),
            last_length: Cell::default(),
        })
    }

    pub async fn served_window(&self) -> Option<Tokens> {
        self.transport.served_window(&self.client).await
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
        let mut framing = self.transport.framing();
        let mut deadline = Instant::now() + self.patience;
        let mut is_only_pinging = false;
        while !decoder.has_ended() {
            // A connection that breaks or stalls after the reply is complete has lost nothing.
            let bytes = match timeout_at(deadline, response.chunk()).await {
                Ok(Ok(Some(bytes))) => bytes,
                Ok(Ok(None)) => return decoder.finish(),
                Ok(Err(error)) => return decoder.finish().map_err(|_| connection_failure(error)),
                Err(_) => return decoder.finish().map_err(|_| self.stalled(is_only_pinging)),
            };
            let progress_before = decoder.progress();
            for delta in framing.feed(&bytes, &mut decoder)? {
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

    /// Posts a body that asks for no stream and next to no output.
    pub async fn fetch_reply(
        &self,
        body: Value,
        sent: Sent,
        purpose: &Purpose,
    ) -> Result<Reply, Refusal> {
        let mut response = self.post(body, purpose, Delivery::Whole).await?;
        let text = self.read_start(&mut response).await;
        self.wire.response(sent, response.status().as_u16(), &text)
    }

    /// Returns once the headers of a successful response have come.
    async fn post(
        &self,
        mut body: Value,
        purpose: &Purpose,
        delivery: Delivery,
    ) -> Result<Response, Refusal> {
        self.transport.adjust_body(&mut body);
        let bytes = self.serialize(&body)?;
        let url = self.transport.url(delivery);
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
            .body(bytes)
            .build()
            .map_err(|error| Refusal::fatal(error.without_url().to_string()))?;
        self.transport.authenticate(&mut request).await?;

        let mut response = match timeout(self.patience, self.client.execute(request)).await {
            Ok(response) => response.map_err(connection_failure)?,
            Err(_) => return Err(self.stalled(false)),
        };
        let status = response.status();
        tracing::debug!("response with status {status}");
        if status.is_success() {
            return Ok(response);
        }
        let text = self.read_start(&mut response).await;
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

    /// As much of a short body as arrives in time.
    async fn read_start(&self, response: &mut Response) -> String {
        let deadline = Instant::now() + self.patience;
        let mut body = Vec::new();
        while body.len() < MOST_BODY_BYTES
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

fn connection_failure(error: reqwest::Error) -> Refusal {
    let never_connected = error.is_connect();
    let origin = match error.url() {
        Some(url) => url.origin().ascii_serialization(),
        None => "the provider".to_owned(),
    };
    let error = anyhow::Error::from(error.without_url());
    let cause = error.root_cause();
    if never_connected {
        Refusal::new(
            RefusalKind::Unreachable,
            format!("cannot reach {origin}: {cause}"),
        )
    } else {
        Refusal::transient(format!("the connection to {origin} broke: {cause}"))
    }
}
