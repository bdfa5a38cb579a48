//! `WebSearch`: what the provider's own search finds, with the pages that it came from.

use anyhow::Result;
use serde_json::json;
use throughline_context::{Event, Tool};

use super::{Output, define};
use crate::transport::Provider;
pub use crate::transport::WebQuery as Input;

/// Models that know Claude Code's tool also send `allowed_domains` and `blocked_domains`, which
/// work. They are not listed, since every request pays for this definition.
pub fn tool() -> Tool {
    let properties = json!({"query": {"type": "string"}});
    define(
        "WebSearch",
        include_str!("../prompts/tools/web_search.md"),
        &["query"],
        properties,
    )
}

/// The output's one event is the search's bill.
pub async fn run(input: Input, provider: &Provider) -> Result<Output> {
    let findings = provider.search(&input).await?;
    let mut text = findings.report.trim().to_owned();
    if findings.pages.is_empty() {
        text += "\n\nNo page was found, so none of this comes from the web.";
    } else {
        text += "\n\nSources:";
    }
    for (title, url) in &findings.pages {
        text += &format!("\n- {title}: {url}");
    }
    for failure in &findings.failures {
        text += &format!("\nA search failed: {failure}");
    }
    let mut output = Output::text(text.trim_start());
    output.outcome.is_error = findings.pages.is_empty() && !findings.failures.is_empty();
    Ok(output.with_events([Event::Aside(findings.bill)]))
}
