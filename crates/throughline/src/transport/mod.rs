//! Sends requests to a model, streaming, with retries.
//!
//! A [`Provider`] is a wire format and a transport. The format, from the library, says what a body
//! holds and what the events of a reply mean. The [`Transport`](service::Transport) says where the
//! body goes, who is asking and how the events are framed.

mod direct;
mod http;
mod models;
mod retry;
mod served_window;
mod service;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Context, Result};
use http::Http;
pub use models::{ModelChoice, ModelTable};
use retry::{Remedy, Retries};
use service::Transport;
use throughline_context::{BodyOptions, Purpose, Refusal, Reply, Request, Tokens};

/// Looks up an environment variable, as settings may have changed it.
pub type Vars<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A model that lives in this process.
pub type Script = Rc<dyn Fn(&Request, &Purpose) -> Result<Reply, Refusal>>;

/// What arrives while a reply is being written.
#[derive(Clone, Debug)]
pub enum Progress {
    Text(String),
    Thinking(String),
    /// The model has begun a call of this tool.
    Call(String),
    /// More of the JSON input of that call.
    Input(String),
    /// The attempt failed: discard what it wrote.
    Retrying(String),
}

pub type Observer<'a> = &'a dyn Fn(Progress);

/// A model, and the way to reach it.
pub struct Provider {
    pub choice: ModelChoice,
    pub effort: Option<String>,
    backend: Backend,
}

enum Backend {
    Remote(Box<Remote>),
    Scripted(Script),
}

/// A model on a server.
struct Remote {
    http: Http,
    /// They keep what the server has refused, so that later requests do not repeat it.
    options: RefCell<BodyOptions>,
    most_retries: u32,
}

impl Provider {
    /// `window` overrides the model's. Requests with the same `cache_key` are routed to the same
    /// cache.
    pub async fn connect(
        mut choice: ModelChoice,
        effort: Option<String>,
        window: Option<Tokens>,
        cache_key: String,
        var: Vars<'_>,
    ) -> Result<Self> {
        let transport = choice.service.transport(&choice, var)?;
        let remote = Remote::new(transport, &choice, effort.as_deref(), &cache_key, var)?;
        let window = match window {
            None if !choice.window_known => remote.http.served_window().await,
            given => given,
        };
        if let Some(window) = window {
            choice.model.window = window;
            choice.window_known = true;
        }
        if let Some(effort) = &effort {
            choice.model.settings = format!("effort={effort}");
        }
        Ok(Self {
            choice,
            effort,
            backend: Backend::Remote(Box::new(remote)),
        })
    }

    pub fn scripted(choice: ModelChoice, script: Script) -> Self {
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
    ) -> Result<Reply, Refusal> {
        match &self.backend {
            Backend::Remote(remote) => remote.send(request, &purpose, observer).await,
            Backend::Scripted(script) => {
                let reply = script(request, &purpose)?;
                observer(Progress::Text(reply.text()));
                Ok(reply)
            }
        }
    }

    /// Has the provider read `request` without answering it, which renews its cache entries. It is
    /// tried once.
    pub async fn renew(&self, request: &Request<'_>) -> Result<Reply, Refusal> {
        let impossible = || Refusal::fatal("this model's cache cannot be renewed");
        let Backend::Remote(remote) = &self.backend else {
            return Err(impossible());
        };
        let body = self
            .choice
            .wire
            .renewal_body(request, &remote.options.borrow());
        let body = body.ok_or_else(impossible)?;
        remote
            .http
            .fetch_reply(body, request.sent(), &Purpose::KeepAlive)
            .await
    }
}

impl Remote {
    fn new(
        transport: Box<dyn Transport>,
        choice: &ModelChoice,
        effort: Option<&str>,
        cache_key: &str,
        var: Vars,
    ) -> Result<Self> {
        let mut options = BodyOptions::new()
            .with_thinking(choice.thinking)
            .with_cache_key(cache_key);
        if let Some(effort) = effort {
            options = options.with_effort(effort);
        }
        for (name, value) in transport.extra_fields(cache_key) {
            options = options.with_field(name, value);
        }
        let timeout = number(var, "API_TIMEOUT_MS")?;
        let most_retries = number(var, "CLAUDE_CODE_MAX_RETRIES")?;
        Ok(Self {
            http: Http::new(choice.wire, transport, timeout)?,
            options: RefCell::new(options),
            most_retries: most_retries.unwrap_or(retry::DEFAULT_RETRIES),
        })
    }

    async fn send(
        &self,
        request: &Request<'_>,
        purpose: &Purpose,
        observer: Observer<'_>,
    ) -> Result<Reply, Refusal> {
        let wire = self.http.wire;
        let mut retries = Retries::new(self.most_retries);
        // It is lowered for this request alone, when a server has no room for a longer reply.
        let mut output_cap = request.max_output();
        loop {
            let options = self.options.borrow().clone().with_output_cap(output_cap);
            let body = wire.body(request, &options);
            let attempt = self
                .http
                .stream_reply(body, request.sent(), purpose, observer);
            let refusal = match attempt.await {
                Ok(reply) => return Ok(reply),
                Err(refusal) => refusal,
            };
            tracing::debug!(kind = ?refusal.kind, "refused: {refusal}");
            match retries.remedy(
                &refusal,
                request.sent().estimate,
                options.output_cap(request),
            )? {
                Remedy::Wait(wait) => {
                    let seconds = wait.as_secs_f64();
                    observer(Progress::Retrying(format!(
                        "{refusal}; trying again in {seconds:.1} s"
                    )));
                    tokio::time::sleep(wait).await;
                }
                Remedy::ShortenReply(cap) => output_cap = cap,
                Remedy::Concede => {
                    let mut latest = self.options.borrow_mut();
                    // A subagent's request may have met the same refusal in the meantime.
                    if latest.clone().with_output_cap(output_cap) != options {
                        continue;
                    }
                    let Some(change) = latest.concede(wire, request, &refusal) else {
                        return Err(refusal);
                    };
                    observer(Progress::Retrying(format!(
                        "{refusal}; trying again {change}"
                    )));
                }
            }
        }
    }
}

/// The number in the variable `name`, if it is set.
fn number(var: Vars, name: &str) -> Result<Option<u32>> {
    let Some(value) = var(name) else {
        return Ok(None);
    };
    let number = value
        .trim()
        .parse()
        .with_context(|| format!("{name} must be a number"))?;
    Ok(Some(number))
}
