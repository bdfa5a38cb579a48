//! Keeps provider keys out of everything that is sent, stored or shown.

use std::borrow::Cow;

pub const KEY_VARIABLES: [&str; 3] = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY"];
pub const REDACTED: &str = concat!("[redacted", " key]");
/// Local servers take placeholders such as `none` or `ollama`, and redacting those would corrupt ordinary text.
const SHORTEST_KEY: usize = 10;

#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn new(keys: impl IntoIterator<Item = String>) -> Self {
        Self(keys.into_iter().map(|key| key.trim().to_owned()).filter(|key| key.len() >= SHORTEST_KEY).collect())
    }

    pub fn scrub<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.0
            .iter()
            .fold(text.into(), |text, key| if text.contains(key) { text.replace(key, REDACTED).into() } else { text })
    }
}
