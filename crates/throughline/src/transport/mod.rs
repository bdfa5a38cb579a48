//! Sends requests to a model, streaming, with retries.

mod anthropic;
mod chat;
mod concessions;
mod endpoint;
mod models;
mod purpose;
mod responses;
mod stream;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use concessions::{Concessions, cap_output, output_cap};
use endpoint::Endpoint;
pub use endpoint::Vars;
pub use models::{Choice, ModelTable, Vendor};
pub use purpose::Purpose;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use serde_json::Value;
use stream::{Assembled, Assembler, Decoder};
pub use stream::{Observer, Progress};
pub use throughline_context::{Refusal as Failure, RefusalKind as FailureKind};
use throughline_context::{Reply, Request, Stop, Tokens};

const RETRIES: u32 = 8;
/// A wrong address should be reported soon.
const RETRIES_UNREACHABLE: u32 = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// Generous, because a local server says nothing while it reads a long prompt.
const STALL_MILLISECONDS: u32 = 300_000;
/// After the last event: time enough for the response to end, so that its connection can be used again.
const LINGER: Duration = Duration::from_millis(250);
const MOST_ERROR_BYTES: usize = 64 << 10;

/// A model that lives in this process. It is given each request and its purpose.
pub type Script = Rc<dyn Fn(&Request, Purpose) -> Result<Reply, Failure>>;

pub struct Provider {
    pub choice: Choice,
    pub effort: Option<String>,
    backend: Backend,
}

enum Backend {
    Http(Http),
    Scripted(Script),
}

struct Http {
    endpoint: Endpoint,
    concessions: RefCell<Concessions>,
    cache_key: String,
    retries: u32,
    stall: Duration,
    /// Each body is a little longer than the last, so its buffer need not be grown and copied on the way.
    last_length: Cell<usize>,
}

impl Provider {
    /// `window` overrides the model's. Requests with the same `cache_key` are routed to the same cache.
    pub async fn connect(
        mut choice: Choice,
        effort: Option<String>,
        window: Option<Tokens>,
        cache_key: String,
        var: Vars<'_>,
    ) -> Result<Self> {
        let endpoint = Endpoint::new(&choice, var)?;
        let window = match window {
            None if !choice.window_known => endpoint.served_window(&choice.model.id).await,
            given => given,
        };
        choice.window_known |= window.is_some();
        choice.model.window = window.unwrap_or(choice.model.window);
        choice.model.settings = effort
            .iter()
            .map(|effort| format!("effort={effort}"))
            .collect();
        let number = |name, default| {
            var(name).map_or(Ok(default), |value| {
                value
                    .trim()
                    .parse()
                    .with_context(|| format!("{name} must be a number"))
            })
        };
        let http = Http {
            endpoint,
            concessions: RefCell::default(),
            cache_key,
            retries: number("CLAUDE_CODE_MAX_RETRIES", RETRIES)?,
            stall: Duration::from_millis(number("API_TIMEOUT_MS", STALL_MILLISECONDS)?.into()),
            last_length: Cell::default(),
        };
        Ok(Self {
            choice,
            effort,
            backend: Backend::Http(http),
        })
    }

    pub fn scripted(choice: Choice, script: Script) -> Self {
        Self {
            choice,
            effort: None,
            backend: Backend::Scripted(script),
        }
    }

    /// Retries whatever may pass by itself. What is left is for the caller to mend or report.
    pub async fn send(
        &self,
        request: &Request<'_>,
        purpose: Purpose,
        observer: Observer<'_>,
    ) -> Result<Reply, Failure> {
        let http = match &self.backend {
            Backend::Http(http) => http,
            Backend::Scripted(script) => {
                let reply = script(request, purpose)?;
                observer(Progress::Text(reply.text()));
                return Ok(reply);
            }
        };
        let mut body = self.body(http, request);
        let mut failures = 0;
        loop {
            let failure = match http
                .attempt(&body, purpose, self.assembler(), observer)
                .await
            {
                Ok(Assembled { parts, stop, usage }) => {
                    return Ok(Reply::new(request.sent(), parts, stop, usage));
                }
                Err(failure) => failure,
            };
            let backoff =
                Duration::from_millis(500 << failures.min(6)).mul_f64(0.75 + fastrand::f64() / 4.0);
            let wait = match failure.kind {
                FailureKind::Invalid => {
                    let Some(change) = http
                        .concessions
                        .borrow_mut()
                        .concede(&failure.message, &mut body)
                    else {
                        return Err(failure);
                    };
                    observer(Progress::Retrying(format!(
                        "{failure}; trying again {change}"
                    )));
                    continue;
                }
                FailureKind::Overflow {
                    limit: Some(limit),
                    counted,
                } => {
                    let asked = Tokens(output_cap(&body));
                    let Some(room) = room_for_reply(request.sent().estimate, asked, limit, counted)
                    else {
                        return Err(failure);
                    };
                    cap_output(&mut body, room.0);
                    continue;
                }
                FailureKind::Transient { retry_after } if failures < http.retries => {
                    retry_after.unwrap_or(backoff)
                }
                FailureKind::Unreachable if failures < http.retries.min(RETRIES_UNREACHABLE) => {
                    backoff
                }
                _ => return Err(failure),
            };
            if wait > LONGEST_WAIT {
                return Err(Failure::fatal(format!(
                    "{failure} (try again in {} minutes)",
                    wait.as_secs() / 60
                )));
            }
            failures += 1;
            observer(Progress::Retrying(format!(
                "{failure}; trying again in {:.1} s",
                wait.as_secs_f64()
            )));
            tokio::time::sleep(wait).await;
        }
    }

    /// Has the provider read `request` without answering it, which renews its cache entries. Tried once.
    pub async fn renew(&self, request: &Request<'_>) -> Option<Reply> {
        let Backend::Http(http) = &self.backend else {
            return None;
        };
        let mut body = self.body(http, request);
        if body["thinking"]["type"] == "enabled" {
            return None;
        }
        (body["max_tokens"], body["stream"]) = (0.into(), false.into());
        let message: Value = http
            .post(&body, Purpose::KeepAlive)
            .await
            .ok()?
            .json()
            .await
            .ok()?;
        Some(Reply::new(
            request.sent(),
            Vec::new(),
            Stop::CutOff,
            Some(anthropic::usage(&message["usage"])?),
        ))
    }

    fn body(&self, http: &Http, request: &Request) -> Value {
        let (
            Choice {
                thinking, model, ..
            },
            effort,
        ) = (&self.choice, self.effort.as_deref());
        let mut body = match self.choice.vendor {
            Vendor::Anthropic => anthropic::body(request, *thinking, effort, model.window.0),
            Vendor::OpenAi => responses::body(request, *thinking, effort, &http.cache_key),
            Vendor::Chat | Vendor::Ollama => {
                chat::body(request, effort, &http.endpoint.base, &http.cache_key)
            }
        };
        http.concessions.borrow().apply(&mut body);
        body
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        match self.choice.vendor {
            Vendor::Anthropic => Box::<anthropic::Messages>::default(),
            Vendor::OpenAi => Box::<responses::Responses>::default(),
            Vendor::Chat | Vendor::Ollama => Box::<chat::Chat>::default(),
        }
    }
}

impl Http {
    async fn attempt(
        &self,
        body: &Value,
        purpose: Purpose,
        assembler: Box<dyn Assembler>,
        observer: Observer<'_>,
    ) -> Result<Assembled, Failure> {
        let mut response = self.post(body, purpose).await?;
        let mut decoder = Decoder::new(assembler);
        loop {
            if decoder.ended {
                let _ = tokio::time::timeout(LINGER, response.chunk()).await;
                return decoder.finish(observer);
            }
            match self.within_patience(response.chunk()).await {
                Ok(Some(bytes)) => decoder.feed(&bytes, observer)?,
                Ok(None) => return decoder.finish(observer),
                // A connection that breaks after the last event has lost nothing.
                Err(failure) => return decoder.finish(observer).map_err(|_| failure),
            }
        }
    }

    async fn post(&self, body: &Value, purpose: Purpose) -> Result<reqwest::Response, Failure> {
        let request = self
            .endpoint
            .post()
            .header("x-agent-purpose", purpose.as_str())
            .header(CONTENT_TYPE, "application/json");
        let mut bytes = Vec::with_capacity(self.last_length.get() * 5 / 4);
        serde_json::to_writer(&mut bytes, body)
            .map_err(|error| Failure::fatal(error.to_string()))?;
        self.last_length.set(bytes.len());
        let mut response = self.within_patience(request.body(bytes).send()).await?;
        if response.status().is_success() {
            return Ok(response);
        }
        let mut text = Vec::new();
        while text.len() < MOST_ERROR_BYTES
            && let Ok(Some(bytes)) = self.within_patience(response.chunk()).await
        {
            text.extend(bytes);
        }
        let headers = response.headers();
        let failure = Failure::classify(
            response.status().as_u16(),
            &String::from_utf8_lossy(&text),
            retry_after(headers),
        );
        let told_not_to_retry = headers
            .get("x-should-retry")
            .is_some_and(|value| value == "false");
        Err(match failure.kind {
            FailureKind::Transient { .. } if told_not_to_retry => Failure::fatal(failure.message),
            _ => failure,
        })
    }

    async fn within_patience<T>(
        &self,
        step: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, Failure> {
        let stalled =
            |_| Failure::transient(format!("the provider sent nothing for {:.0?}", self.stall));
        tokio::time::timeout(self.stall, step)
            .await
            .map_err(stalled)?
            .map_err(|error| {
                let unreachable = error.is_connect();
                let origin = error.url().map_or("the provider".to_owned(), |url| {
                    url.origin().ascii_serialization()
                });
                let cause = anyhow::Error::from(error.without_url())
                    .root_cause()
                    .to_string();
                match unreachable {
                    true => Failure::new(
                        FailureKind::Unreachable,
                        format!("cannot reach {origin}: {cause}"),
                    ),
                    false => {
                        Failure::transient(format!("the connection to {origin} broke: {cause}"))
                    }
                }
            })
    }
}

/// Some servers count the longest allowed reply against the window. When that alone can be what overflowed, this is a
/// shorter one to ask for, and the history can stay.
fn room_for_reply(
    estimate: Tokens,
    asked: Tokens,
    limit: Tokens,
    counted: Option<Tokens>,
) -> Option<Tokens> {
    let room = counted.map_or(asked.times(0.5), |counted| limit - counted - Tokens(1));
    let least = limit.times(0.1).clamp(Tokens(256), Tokens(8_000));
    (estimate + asked <= limit && (least..asked).contains(&room)).then_some(room)
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name| header(name)?.parse::<f64>().ok();
    let until_date = || {
        let date = chrono::DateTime::parse_from_rfc2822(header("retry-after")?).ok()?;
        Some(
            date.signed_duration_since(chrono::Utc::now())
                .as_seconds_f64(),
        )
    };
    let seconds = number("retry-after-ms")
        .map(|ms| ms / 1000.0)
        .or(number("retry-after"))
        .or_else(until_date)?;
    Duration::try_from_secs_f64(seconds).ok()
}
