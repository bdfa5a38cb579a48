use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::json;
use throughline_context::Tool;

use super::{Output, Scope, define};

#[derive(Deserialize)]
pub struct Input {
    pub url: String,
}

pub fn tool() -> Tool {
    let properties = json!({"url": {"type": "string"}, "prompt": {"type": "string"}, "offset": {"type": "integer"}});
    define("WebFetch", include_str!("../prompts/tools/web_fetch.md"), &["url"], properties)
}

pub async fn run(_input: Input, _scope: &Scope<'_>) -> Result<Output> {
    bail!("this build cannot fetch pages")
}
