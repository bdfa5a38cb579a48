//! Sends requests to a model, streaming, with retries.
//!
//! A [`Provider`] is a wire format and a route. The format, from the library, says what a body
//! holds and what the events of a reply mean. The [`Route`](service::Route) says where the body
//! goes, who is asking and how the events are framed.

mod address;
mod azure;
mod bedrock;
mod credentials;
mod direct;
mod helper;
mod http;
mod models;
mod names;
mod own_server;
mod remote;
mod retry;
mod search;
mod service;
mod vertex;

use std::rc::Rc;

use anyhow::{Result, bail};
#[cfg(fuzzing)]
pub use bedrock::EventStream;
pub use models::{ModelChoice, ModelTable};
use remote::Remote;
pub use retry::is_out;
pub use search::{SearchResult, WebQuery};
pub use service::Launch;
use throughline_context::{Caching, Purpose, Refusal, Reply, Request, Tokens};

/// How long OpenRouter keeps the entry that it writes for Claude.
const OPENROUTER_CACHE_SECONDS: u64 = 300;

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
    /// The name that the user chose, if this model only stands in for it.
    pub stands_for: Option<String>,
    backend: Backend,
}

enum Backend {
    Remote(Box<Remote>),
    Scripted(Script),
}

impl Provider {
    /// `window` overrides the model's. Requests with the same `cache_key` are routed to the same
    /// cache.
    pub async fn connect(
        mut choice: ModelChoice,
        effort: Option<String>,
        window: Option<Tokens>,
        cache_key: String,
        launch: &Launch<'_>,
    ) -> Result<Self> {
        let remote = Remote::connect(&choice, effort.as_deref(), &cache_key, launch).await?;
        let route = &remote.http.route;
        // A gateway may carry the request on to the Responses API. OpenAI itself does not.
        if choice.lacks_tools() && route.own_server.is_none() {
            bail!(choice.cautions().join("; "));
        }
        if route.is_openrouter && choice.model.caching == Caching::Markers {
            let seconds = OPENROUTER_CACHE_SECONDS;
            choice.model.caching = Caching::Automatic { seconds };
        }
        let window = match (window, &route.own_server) {
            (None, Some(server)) if !choice.window_known => server.window(&remote.http).await,
            _ => window,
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
            stands_for: None,
            backend: Backend::Remote(Box::new(remote)),
        })
    }

    pub fn scripted(choice: ModelChoice, script: Script) -> Self {
        Self {
            choice,
            effort: None,
            stands_for: None,
            backend: Backend::Scripted(script),
        }
    }

    /// The name under which the user asked for it.
    pub fn chosen_name(&self) -> &str {
        self.stands_for.as_deref().unwrap_or(&self.choice.name)
    }

    /// Where its credentials come from, for people. `None` if it sends none.
    pub fn key_source(&self) -> Option<String> {
        self.remote()?.http.route.credentials.source()
    }

    /// Has it report an outage soon, since there is another model to turn to.
    pub fn give_up_early(&mut self) {
        if let Backend::Remote(remote) = &mut self.backend {
            remote.has_fallback = true;
        }
    }

    fn remote(&self) -> Option<&Remote> {
        match &self.backend {
            Backend::Remote(remote) => Some(remote),
            Backend::Scripted(_) => None,
        }
    }

    /// Has the model search the web with its provider's own tool, in a request of its own.
    pub async fn search(&self, search: &WebQuery) -> Result<SearchResult> {
        match self.remote() {
            Some(remote) if self.choice.can_search() => search.run(remote, &self.choice).await,
            _ => bail!("{} has no web search", self.choice.name),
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
        let remote = self.remote().ok_or_else(impossible)?;
        remote.renew(request).await.ok_or_else(impossible)?
    }
}
