//! Asks a local server for the window that it really serves, which is often less than the model
//! was trained for.

use std::time::Duration;

use reqwest::Client;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use throughline_context::Tokens;

/// The launch waits for the answer, and can do without one.
const TIME_TO_ANSWER: Duration = Duration::from_secs(2);
/// A large model has to be read from disk.
const TIME_TO_LOAD: Duration = Duration::from_secs(120);

pub struct Probe<'a> {
    pub client: &'a Client,
    pub headers: &'a HeaderMap,
    /// Ends in the API's version, with no slash.
    pub base: &'a str,
    pub model: &'a str,
}

impl Probe<'_> {
    pub async fn ask_ollama(&self) -> Option<Tokens> {
        // Only a loaded model is listed, and a request with no prompt loads it.
        let load = self.client.post(format!("{}/api/generate", self.root()));
        let _ = load
            .json(&json!({"model": self.model}))
            .timeout(TIME_TO_LOAD)
            .send()
            .await;
        let loaded = self.get(format!("{}/api/ps", self.root())).await?;
        window(&self.find_in(&loaded["models"])?["context_length"])
    }

    /// llama.cpp states its window among its properties, and other servers in their list of models.
    pub async fn ask_any_server(&self) -> Option<Tokens> {
        if let Some(properties) = self.get(format!("{}/props", self.root())).await
            && let Some(window) = window(&properties["default_generation_settings"]["n_ctx"])
        {
            return Some(window);
        }
        let models = self.get(format!("{}/models", self.base)).await?;
        let entry = self.find_in(&models["data"])?;
        ["max_model_len", "context_length", "max_input_tokens"]
            .into_iter()
            .find_map(|field| window(&entry[field]))
    }

    fn root(&self) -> &str {
        self.base.trim_end_matches("/v1")
    }

    async fn get(&self, url: String) -> Option<Value> {
        let request = self.client.get(url).headers(self.headers.clone());
        let response = request.timeout(TIME_TO_ANSWER).send().await.ok()?;
        response.json().await.ok()
    }

    fn find_in<'v>(&self, models: &'v Value) -> Option<&'v Value> {
        // Ollama adds this tag to a name that has none.
        let wanted = self.model.trim_end_matches(":latest");
        models.as_array()?.iter().find(|entry| {
            let name = entry["id"].as_str().or(entry["name"].as_str());
            name.is_some_and(|name| name.trim_end_matches(":latest") == wanted)
        })
    }
}

fn window(value: &Value) -> Option<Tokens> {
    value.as_u64().filter(|&tokens| tokens > 0).map(Tokens)
}
