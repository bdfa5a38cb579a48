//! Where a vendor is reached and with what key.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, RequestBuilder, Url};
use serde_json::{Value, json};
use throughline_context::Tokens;

use super::models::{Choice, Vendor};

/// Looks up an environment variable, as settings may have changed it.
pub type Vars<'a> = &'a dyn Fn(&str) -> Option<String>;

pub struct Endpoint {
    client: Client,
    /// Ends in the API's version, with no slash.
    pub base: String,
    vendor: Vendor,
    is_custom: bool,
}

impl Endpoint {
    pub fn new(choice: &Choice, var: Vars) -> Result<Self> {
        let (variable, default) = match choice.vendor {
            Vendor::Anthropic => ("ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
            Vendor::OpenAi | Vendor::Chat => ("OPENAI_BASE_URL", "https://api.openai.com/v1"),
            Vendor::Ollama => ("OLLAMA_HOST", "http://127.0.0.1:11434"),
        };
        let custom = var(variable);
        let is_custom = custom.is_some() || choice.vendor == Vendor::Ollama;
        let url = base_url(custom.as_deref().unwrap_or(default), choice.vendor)
            .with_context(|| format!("{variable} is not an http or https URL"))?;
        // A server of one's own, serving a model of one's own, often needs no key.
        let key_optional =
            is_custom && (choice.model.prices.is_none() || choice.vendor != Vendor::Anthropic);
        let client = crate::base::http_client(&url)
            .default_headers(headers(choice.vendor, key_optional, var)?)
            // A redirect would carry the key to another host.
            .redirect(reqwest::redirect::Policy::none())
            .build()?;
        Ok(Self {
            client,
            base: url.as_str().trim_end_matches('/').to_owned(),
            vendor: choice.vendor,
            is_custom,
        })
    }

    pub fn post(&self) -> RequestBuilder {
        let path = match self.vendor {
            Vendor::Anthropic => "messages",
            Vendor::OpenAi => "responses",
            Vendor::Chat | Vendor::Ollama => "chat/completions",
        };
        self.client.post(format!("{}/{path}", self.base))
    }

    /// The window that a local server really serves, which is often less than the model was trained for.
    pub async fn served_window(&self, model: &str) -> Option<Tokens> {
        let root = self.base.trim_end_matches("/v1");
        let get = async |url: String| -> Option<Value> {
            self.client
                .get(url)
                .timeout(Duration::from_secs(2))
                .send()
                .await
                .ok()?
                .json()
                .await
                .ok()
        };
        let listed = |list: &Value, keys: &[&str]| {
            let is_it = |entry: &&Value| {
                let name = entry["id"].as_str().or(entry["name"].as_str());
                name.is_some_and(|name| {
                    name.trim_end_matches(":latest") == model.trim_end_matches(":latest")
                })
            };
            let entry = list.as_array()?.iter().find(is_it)?;
            keys.iter().find_map(|key| entry[key].as_u64())
        };
        let window = match self.vendor {
            _ if !self.is_custom => None,
            Vendor::Ollama => {
                // Only a loaded model is listed, and a request with no prompt loads it.
                let load = self
                    .client
                    .post(format!("{root}/api/generate"))
                    .json(&json!({"model": model}));
                let _ = load.timeout(Duration::from_secs(120)).send().await;
                listed(
                    &get(format!("{root}/api/ps")).await?["models"],
                    &["context_length"],
                )
            }
            _ => match get(format!("{root}/props"))
                .await
                .and_then(|p| p["default_generation_settings"]["n_ctx"].as_u64())
            {
                Some(window) => Some(window),
                None => {
                    let keys = ["max_model_len", "context_length", "max_input_tokens"];
                    listed(&get(format!("{}/models", self.base)).await?["data"], &keys)
                }
            },
        };
        window.filter(|&window| window > 0).map(Tokens)
    }
}

fn base_url(text: &str, vendor: Vendor) -> Option<Url> {
    let text = text.trim().trim_end_matches('/');
    let mut url = match (text.contains("://"), vendor) {
        (true, _) => Url::parse(text).ok()?,
        (false, Vendor::Ollama) if !text.contains(':') => {
            Url::parse(&format!("http://{text}:11434")).ok()?
        }
        (false, _) => Url::parse(&format!("http://{text}")).ok()?,
    };
    // OpenAI's convention puts the version in the base URL; the others leave it out.
    if url.path() == "/" || (vendor == Vendor::Anthropic && !url.path().ends_with("/v1")) {
        url.set_path(&format!("{}/v1", url.path().trim_end_matches('/')));
    }
    matches!(url.scheme(), "http" | "https").then_some(url)
}

fn headers(vendor: Vendor, key_optional: bool, var: Vars) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    let keys: &[(&str, HeaderName, &str)] = match vendor {
        Vendor::Anthropic => &[
            (
                "ANTHROPIC_API_KEY",
                HeaderName::from_static("x-api-key"),
                "",
            ),
            ("ANTHROPIC_AUTH_TOKEN", AUTHORIZATION, "Bearer "),
        ],
        Vendor::OpenAi | Vendor::Chat => &[("OPENAI_API_KEY", AUTHORIZATION, "Bearer ")],
        Vendor::Ollama => return Ok(headers),
    };
    for (variable, header, prefix) in keys {
        let Some(key) = var(variable) else { continue };
        let mut value = HeaderValue::from_str(&format!("{prefix}{}", key.trim()))
            .with_context(|| format!("{variable} holds a character that a key cannot have"))?;
        value.set_sensitive(true);
        headers.insert(header, value);
    }
    if headers.is_empty() && !key_optional {
        match vendor {
            Vendor::Anthropic => bail!(
                "no API key. Set ANTHROPIC_API_KEY (or ANTHROPIC_AUTH_TOKEN) for Claude, or OPENAI_API_KEY for GPT. \
                 For a local model pass --model ollama/NAME, or set OPENAI_BASE_URL and pass --model chat/NAME. \
                 `throughline demo` needs no key."
            ),
            _ => {
                bail!(
                    "no API key for this model. Set OPENAI_API_KEY, or OPENAI_BASE_URL for a server that needs none."
                )
            }
        }
    }
    if vendor == Vendor::Anthropic {
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
    }
    Ok(headers)
}
