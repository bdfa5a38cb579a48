//! Who serves a model, and the route by which a body reaches them.
//!
//! To add a service, give it a variant of [`Service`], a prefix in the model table and a function
//! that returns its [`Route`]. The wire formats and the retries need no change.

use std::path::Path;

use anyhow::{Context, Result};
use reqwest::Url;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::credentials::Credentials;
use super::own_server::OwnServer;
use super::{ModelChoice, Vars, azure, bedrock, direct, vertex};
use crate::base::network::Network;
use crate::base::secrets::{self, Secrets};

/// Decides a model's address and credentials. It says nothing of the wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// Anthropic, or whatever `ANTHROPIC_BASE_URL` names.
    Anthropic,
    /// OpenAI, or whatever `OPENAI_BASE_URL` names.
    OpenAi,
    Ollama,
    /// Amazon Bedrock's InvokeModel.
    Bedrock,
    /// Amazon Bedrock's own Messages endpoint.
    Mantle,
    /// Google Cloud's Vertex AI.
    Vertex,
    /// Claude on Microsoft Foundry.
    Foundry,
    /// GPT on Azure.
    Azure,
}

impl Service {
    /// The variables in which it looks for a key.
    fn key_variables(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
            Self::OpenAi => &["OPENAI_API_KEY"],
            Self::Ollama => &[],
            Self::Bedrock | Self::Mantle => &[
                "AWS_BEARER_TOKEN_BEDROCK",
                "AWS_ACCESS_KEY_ID",
                "AWS_SECRET_ACCESS_KEY",
                "AWS_SESSION_TOKEN",
            ],
            Self::Vertex => &["CLOUDSDK_AUTH_ACCESS_TOKEN"],
            Self::Foundry => &["ANTHROPIC_FOUNDRY_AUTH_TOKEN", "ANTHROPIC_FOUNDRY_API_KEY"],
            Self::Azure => &["AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_API_KEY"],
        }
    }

    /// Keeps its keys from commands, and adds them to `secrets`.
    pub fn guard_keys(self, var: Vars, secrets: &Secrets) {
        for &name in self.key_variables() {
            secrets::claim(name);
            // A key that settings have replaced is still a secret.
            for key in [var(name), std::env::var(name).ok()].into_iter().flatten() {
                secrets.add(&key);
            }
        }
    }

    pub(super) fn route(self, choice: &ModelChoice, launch: &Launch) -> Result<Route> {
        match self {
            Self::Anthropic | Self::OpenAi | Self::Ollama => direct::route(choice, launch),
            Self::Bedrock => bedrock::invoke_model(choice, launch),
            Self::Mantle => bedrock::messages(choice, launch),
            Self::Vertex => vertex::route(choice, launch),
            Self::Foundry => azure::foundry(choice, launch),
            Self::Azure => azure::openai(launch),
        }
    }
}

/// What a launch says about reaching services.
pub struct Launch<'a> {
    pub var: Vars<'a>,
    /// The variables that settings have set. Commands that fetch credentials are given them.
    pub env: Vec<(String, String)>,
    pub cwd: &'a Path,
    pub network: &'a Network,
    /// Credentials are added to these as they are fetched.
    pub secrets: &'a Secrets,
    /// The `apiKeyHelper` setting.
    pub key_helper: Option<String>,
    /// The `awsCredentialExport` setting.
    pub aws_helper: Option<String>,
}

impl Launch<'_> {
    pub(super) fn text(&self, name: &str) -> Option<String> {
        (self.var)(name).map(|value| value.trim().to_owned())
    }

    pub(super) fn number(&self, name: &str) -> Result<Option<u32>> {
        let number = self.text(name).map(|text| text.parse()).transpose();
        number.with_context(|| format!("{name} must be a number"))
    }

    pub(super) fn is_on(&self, name: &str) -> bool {
        is_on(self.var, name)
    }
}

/// Whether the variable `name` is switched on.
pub(super) fn is_on(var: Vars, name: &str) -> bool {
    let value = var(name).unwrap_or_default().trim().to_ascii_lowercase();
    ["1", "true", "yes", "on"].contains(&value.as_str())
}

/// How a body is to be answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Streamed,
    Whole,
}

/// How the events of a streamed response are told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    ServerSentEvents,
    AwsEventStream,
}

/// How bodies reach one model on one service, and how its replies come back.
pub struct Route {
    pub url: Url,
    /// The address for a reply that is not streamed, if that is another.
    pub whole_url: Option<Url>,
    pub headers: HeaderMap,
    pub credentials: Credentials,
    pub framing: Framing,
    /// Fields that the service does not take in a body, such as a model that the URL names.
    pub removed_fields: &'static [&'static str],
    /// Fields that it demands.
    pub required_fields: Vec<(&'static str, Value)>,
    /// Whether it is OpenRouter, which has options of its own.
    pub is_openrouter: bool,
    /// A server that is not a maker's or a cloud's, and can be asked what it serves.
    pub own_server: Option<OwnServer>,
}

impl Route {
    /// For a service that takes its wire format as it is.
    pub fn new(url: Url, headers: HeaderMap, credentials: Credentials) -> Self {
        Self {
            url,
            whole_url: None,
            headers,
            credentials,
            framing: Framing::ServerSentEvents,
            removed_fields: &[],
            required_fields: Vec::new(),
            is_openrouter: false,
            own_server: None,
        }
    }

    pub fn url_for(&self, delivery: Delivery) -> &Url {
        match (delivery, &self.whole_url) {
            (Delivery::Whole, Some(url)) => url,
            _ => &self.url,
        }
    }

    pub fn adjust_body(&self, body: &mut Value) {
        let Value::Object(fields) = body else { return };
        for name in self.removed_fields {
            fields.shift_remove(*name);
        }
        for (name, value) in &self.required_fields {
            fields.insert((*name).to_owned(), value.clone());
        }
    }
}
