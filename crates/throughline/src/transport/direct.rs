//! The route to a server that speaks a wire format as it is, behind a base URL and a key.

use anyhow::{Context, Result, bail};
use reqwest::Url;
use reqwest::header::HeaderMap;
use throughline_context::Wire;

use super::ModelChoice;
use super::address::{self, FIRST_VERSION};
use super::credentials::{BEARER, Credentials};
use super::own_server::OwnServer;
use super::service::{Launch, Route, Service};

const OLLAMA_PORT: u16 = 11434;

pub fn route(choice: &ModelChoice, launch: &Launch) -> Result<Route> {
    let service = choice.service;
    let (variable, default) = match service {
        Service::Anthropic => ("ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
        Service::Ollama => ("OLLAMA_HOST", "127.0.0.1"),
        _ => ("OPENAI_BASE_URL", "https://api.openai.com/v1"),
    };
    let given = launch.text(variable);
    let is_custom = given.is_some() || service == Service::Ollama;
    let base = base_url(given.as_deref().unwrap_or(default), service)
        .with_context(|| format!("{variable} is not an http or https URL"))?;

    let mut headers = HeaderMap::new();
    let mut credentials = Credentials::None;
    if service == Service::Anthropic {
        headers = address::claude_headers(choice, launch, Some(FIRST_VERSION))?;
        credentials = Credentials::for_anthropic(launch)?;
    } else if service == Service::OpenAi
        && let Some(key) = Credentials::from_variables(&[("OPENAI_API_KEY", &[BEARER])], launch)?
    {
        credentials = key;
    }
    // A server of one's own often needs no key, unless it is a gateway to a Claude model. That may
    // take its key in a custom header.
    let is_listed_claude = service == Service::Anthropic && choice.model.prices.is_some();
    let is_shut_gateway = is_listed_claude && launch.text("ANTHROPIC_CUSTOM_HEADERS").is_none();
    if matches!(credentials, Credentials::None) && (!is_custom || is_shut_gateway) {
        bail!(no_key_message(service));
    }

    let endpoint = match choice.wire {
        Wire::Anthropic => "messages",
        Wire::Responses => "responses",
        Wire::Chat => "chat/completions",
        other => bail!("no address is known for the format {other:?}"),
    };
    let mut route = Route::new(address::join(&base, endpoint), headers, credentials);
    route.is_openrouter = choice.wire == Wire::Chat && base.as_str().contains("openrouter.ai");
    if is_custom {
        route.own_server = Some(OwnServer {
            base,
            is_ollama: service == Service::Ollama,
            model: choice.model.id.clone(),
        });
    }
    Ok(route)
}

/// Reads an address as people write it for `service`, with or without a scheme and a version.
fn base_url(text: &str, service: Service) -> Option<Url> {
    let text = text.trim_end_matches('/');
    let whole = if text.contains("://") {
        text.to_owned()
    } else if service == Service::Ollama && !text.contains(':') {
        format!("http://{text}:{OLLAMA_PORT}")
    } else {
        format!("http://{text}")
    };
    let mut url = Url::parse(&whole).ok()?;
    let path = url.path().trim_end_matches('/');
    // OpenAI's convention puts the version in the base URL; the others leave it out.
    if path.is_empty() || (service == Service::Anthropic && !path.ends_with("/v1")) {
        url = address::join(&url, "v1");
    }
    matches!(url.scheme(), "http" | "https").then_some(url)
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
