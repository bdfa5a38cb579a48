//! The transport for a server that speaks a wire format as it is, behind a base URL and a key.

use anyhow::{Context, Result, bail};
use futures_util::future::LocalBoxFuture;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Url};
use serde_json::{Value, json};
use throughline_context::{Refusal, Tokens, Wire};

use super::served_window::Probe;
use super::service::{Delivery, Service, Transport};
use super::{ModelChoice, Vars};

const ANTHROPIC_VERSION: &str = "2023-06-01";
const OLLAMA_PORT: u16 = 11434;

pub struct Direct {
    service: Service,
    wire: Wire,
    model: String,
    /// Ends in the API's version.
    base: Url,
    url: Url,
    headers: HeaderMap,
    /// Whether the server is another than Anthropic's or OpenAI's own.
    is_custom: bool,
}

impl Direct {
    pub fn new(choice: &ModelChoice, var: Vars) -> Result<Self> {
        let service = choice.service;
        let (variable, default) = match service {
            Service::Anthropic => ("ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
            Service::OpenAi => ("OPENAI_BASE_URL", "https://api.openai.com/v1"),
            Service::Ollama => ("OLLAMA_HOST", "127.0.0.1"),
        };
        let given = var(variable);
        let is_custom = given.is_some() || service == Service::Ollama;
        let base = base_url(given.as_deref().unwrap_or(default), service)
            .with_context(|| format!("{variable} is not an http or https URL"))?;

        let mut headers = key_headers(service, var)?;
        // A server of one's own often needs no key, unless it is a gateway to a Claude model.
        let is_listed_claude = service == Service::Anthropic && choice.model.prices.is_some();
        if headers.is_empty() && (!is_custom || is_listed_claude) {
            bail!(no_key_message(service));
        }
        if choice.wire == Wire::Anthropic {
            headers.insert(
                "anthropic-version",
                HeaderValue::from_static(ANTHROPIC_VERSION),
            );
        }

        let endpoint = match choice.wire {
            Wire::Anthropic => "messages",
            Wire::Responses => "responses",
            Wire::Chat => "chat/completions",
            other => bail!("no address is known for the format {other:?}"),
        };
        let mut url = base.clone();
        url.set_path(&format!("{}/{endpoint}", base.path().trim_end_matches('/')));
        Ok(Self {
            service,
            wire: choice.wire,
            model: choice.model.id.clone(),
            base,
            url,
            headers,
            is_custom,
        })
    }
}

impl Transport for Direct {
    fn url(&self, _delivery: Delivery) -> Url {
        self.url.clone()
    }

    fn extra_fields(&self, cache_key: &str) -> Vec<(&'static str, Value)> {
        let mut fields = Vec::new();
        if self.wire == Wire::Chat && self.base.as_str().contains("openrouter.ai") {
            // It otherwise cuts the middle out of a long prompt without a word.
            fields.push((
                "plugins",
                json!([{"id": "context-compression", "enabled": false}]),
            ));
            fields.push(("session_id", cache_key.into()));
            if self.model.contains("claude") {
                fields.push(("cache_control", json!({"type": "ephemeral"})));
            }
        }
        fields
    }

    fn authenticate<'a>(
        &'a self,
        request: &'a mut reqwest::Request,
    ) -> LocalBoxFuture<'a, Result<(), Refusal>> {
        for (name, value) in &self.headers {
            // A user and password in the base URL have made their own header, and it wins.
            request.headers_mut().entry(name).or_insert(value.clone());
        }
        Box::pin(async { Ok(()) })
    }

    fn served_window<'a>(&'a self, client: &'a Client) -> LocalBoxFuture<'a, Option<Tokens>> {
        let probe = Probe {
            client,
            headers: &self.headers,
            base: self.base.as_str().trim_end_matches('/'),
            model: &self.model,
        };
        Box::pin(async move {
            if self.service == Service::Ollama {
                probe.ask_ollama().await
            } else if self.is_custom {
                probe.ask_any_server().await
            } else {
                None
            }
        })
    }
}

/// Reads an address as people write it for `service`, with or without a scheme and a version.
fn base_url(text: &str, service: Service) -> Option<Url> {
    let text = text.trim().trim_end_matches('/');
    let whole = if text.contains("://") {
        text.to_owned()
    } else if service == Service::Ollama && !text.contains(':') {
        format!("http://{text}:{OLLAMA_PORT}")
    } else {
        format!("http://{text}")
    };
    let mut url = Url::parse(&whole).ok()?;
    // OpenAI's convention puts the version in the base URL; the others leave it out.
    if url.path() == "/" || (service == Service::Anthropic && !url.path().ends_with("/v1")) {
        url.set_path(&format!("{}/v1", url.path().trim_end_matches('/')));
    }
    matches!(url.scheme(), "http" | "https").then_some(url)
}

/// A header for each of the service's keys that is set.
fn key_headers(service: Service, var: Vars) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for &variable in service.key_variables() {
        let Some(key) = var(variable) else { continue };
        let key = key.trim();
        let (name, text) = if variable == "ANTHROPIC_API_KEY" {
            (HeaderName::from_static("x-api-key"), key.to_owned())
        } else {
            (AUTHORIZATION, format!("Bearer {key}"))
        };
        let mut value = HeaderValue::from_str(&text)
            .with_context(|| format!("{variable} holds a character that a key cannot have"))?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

fn no_key_message(service: Service) -> &'static str {
    // A Claude model is the default, so this is the first thing that a new user may read.
    if service == Service::Anthropic {
        "no API key. Set ANTHROPIC_API_KEY (or ANTHROPIC_AUTH_TOKEN) for Claude, or OPENAI_API_KEY \
         for GPT. For a local model pass --model ollama/NAME, or set OPENAI_BASE_URL and pass \
         --model chat/NAME. `throughline demo` needs no key."
    } else {
        "no API key for this model. Set OPENAI_API_KEY, or OPENAI_BASE_URL for a server that needs \
         none."
    }
}
