//! Asks a server of the user's own what it really serves. Its window is often less than the model
//! was trained for.

use std::time::Duration;

use reqwest::Url;
use serde_json::{Value, json};
use throughline_context::Tokens;

use super::address;
use super::http::Http;

/// The launch waits for the answer, and can do without one.
const TIME_TO_ANSWER: Duration = Duration::from_secs(2);
/// A large model has to be read from disk.
const TIME_TO_LOAD: Duration = Duration::from_secs(120);
/// Ollama's Chat endpoint sets these to 1 if a request leaves them out, whatever the model's are.
const SAMPLING_FIELDS: [&str; 2] = ["temperature", "top_p"];

pub struct OwnServer {
    /// Ends in the API's version.
    pub base: Url,
    pub is_ollama: bool,
    pub model: String,
}

impl OwnServer {
    pub async fn window(&self, http: &Http) -> Option<Tokens> {
        if self.is_ollama {
            return self.ollamas_window(http).await;
        }
        // llama.cpp states it among its properties, and other servers in their list of models.
        if let Some(properties) = http.ask(self.at_root("props"), None, TIME_TO_ANSWER).await
            && let Some(window) = tokens(&properties["default_generation_settings"]["n_ctx"])
        {
            return Some(window);
        }
        let list = address::join(&self.base, "models");
        let models = http.ask(list, None, TIME_TO_ANSWER).await?;
        let entry = self.find_in(&models["data"])?;
        ["max_model_len", "context_length", "max_input_tokens"]
            .into_iter()
            .find_map(|field| tokens(&entry[field]))
    }

    async fn ollamas_window(&self, http: &Http) -> Option<Tokens> {
        // Only a loaded model is listed, and a request with no prompt loads it.
        let load = json!({"model": self.model});
        http.ask(self.at_root("api/generate"), Some(load), TIME_TO_LOAD)
            .await;
        let loaded = http
            .ask(self.at_root("api/ps"), None, TIME_TO_ANSWER)
            .await?;
        tokens(&self.find_in(&loaded["models"])?["context_length"])
    }

    /// The fields that a body needs for the model to sample as its makers meant it to.
    pub async fn sampling_fields(&self, http: &Http) -> Vec<(&'static str, Value)> {
        let mut fields = Vec::new();
        if !self.is_ollama {
            return fields;
        }
        let question = json!({"model": self.model});
        let shown = http
            .ask(self.at_root("api/show"), Some(question), TIME_TO_ANSWER)
            .await;
        let shown = shown.unwrap_or_default();
        for line in shown["parameters"].as_str().unwrap_or_default().lines() {
            if let Some((name, value)) = line.trim().split_once(' ')
                && let Some(name) = SAMPLING_FIELDS.into_iter().find(|known| *known == name)
                && let Ok(value) = value.trim().parse::<f64>()
            {
                fields.push((name, value.into()));
            }
        }
        fields
    }

    fn at_root(&self, path: &str) -> Url {
        let mut root = self.base.clone();
        root.set_path(
            self.base
                .path()
                .trim_end_matches('/')
                .trim_end_matches("/v1"),
        );
        address::join(&root, path)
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

fn tokens(value: &Value) -> Option<Tokens> {
    value.as_u64().filter(|&tokens| tokens > 0).map(Tokens)
}
