//! A search of the web with the provider's own tool.
//!
//! It is a request apart, with that tool alone, so the conversation's tools and cache stay as they
//! are.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use throughline_context::{
    Aside, BodyOptions, Caching, Context, Dollars, Event, Message, Part, Purpose, Reply, Tokens,
    Wire,
};

use super::ModelChoice;
use super::remote::Remote;
use super::retry::{Remedy, Retries};
use super::service::Delivery;
use crate::base::now;

const PURPOSE: &str = "web-search";
/// Anthropic and OpenAI both list $10 for a thousand searches, besides the tokens.
const PRICE_OF_A_SEARCH: f64 = 0.01;
/// Enough to reword a query a few times.
const MOST_SEARCHES: u32 = 5;
/// Room for some thinking and a report of a page or two.
const LONGEST_REPORT: Tokens = Tokens(8_000);

#[derive(Deserialize)]
pub struct WebQuery {
    query: String,
    allowed_domains: Option<Vec<String>>,
    blocked_domains: Option<Vec<String>>,
}

pub struct SearchResult {
    /// The model's account of what it found.
    pub report: String,
    /// The title and address of each page.
    pub pages: Vec<(String, String)>,
    /// Why searches failed, if any did.
    pub failures: Vec<String>,
    pub bill: Aside,
}

impl WebQuery {
    pub(super) async fn run(&self, remote: &Remote, choice: &ModelChoice) -> Result<SearchResult> {
        ensure!(!self.query.trim().is_empty(), "the query is empty");
        // Nothing will read this prompt again, so it is not marked for the cache.
        let model = choice
            .model
            .clone()
            .with_caching(Caching::Automatic { seconds: 0 });
        let prompt = format!("{}{}", include_str!("../prompts/web_search.md"), self.query);
        let mut context = Context::new();
        let _ = context.record(now(), Event::Model(model.with_breakpoints(false)));
        let _ = context.record(now(), Event::User(Message::new(prompt)));
        let request = context.request(now());
        let options = BodyOptions::new()
            .with_output_cap(LONGEST_REPORT)
            .with_field("tools", json!([self.tool(choice.wire)?]));
        let body = choice.wire.body(&request, &options);

        let purpose = Purpose::Question(PURPOSE.to_owned());
        let mut retries = Retries::new(remote.most_retries);
        loop {
            let refusal = match remote
                .http
                .fetch(body.clone(), &purpose, Delivery::Streamed)
                .await
            {
                Ok(text) => match choice.wire.response(request.sent(), 200, &text) {
                    Ok(reply) => return Ok(result_of(reply, &text, choice)),
                    Err(refusal) => refusal,
                },
                Err(refusal) => refusal,
            };
            match retries.remedy(&refusal, request.sent().estimate, LONGEST_REPORT)? {
                Remedy::Wait(wait) => tokio::time::sleep(wait).await,
                _ => return Err(refusal.into()),
            }
        }
    }

    fn tool(&self, wire: Wire) -> Result<Value> {
        let allowed = self.allowed_domains.as_deref().unwrap_or_default();
        let blocked = self.blocked_domains.as_deref().unwrap_or_default();
        if wire != Wire::Anthropic {
            ensure!(
                blocked.is_empty(),
                "this provider's search takes no blocked_domains"
            );
            let mut tool = json!({"type": "web_search"});
            if !allowed.is_empty() {
                tool["filters"] = json!({"allowed_domains": allowed});
            }
            return Ok(tool);
        }
        // The first version is the one that every service has.
        let mut tool =
            json!({"type": "web_search_20250305", "name": "web_search", "max_uses": MOST_SEARCHES});
        for (field, domains) in [("allowed_domains", allowed), ("blocked_domains", blocked)] {
            if !domains.is_empty() {
                tool[field] = domains.into();
            }
        }
        Ok(tool)
    }
}

/// What a response says of its searches, which a [`Reply`] has no place for.
#[derive(Default)]
struct Traces {
    /// The id of each search.
    searches: Vec<String>,
    pages: Vec<(String, String)>,
    failures: Vec<String>,
}

impl Traces {
    /// Streams repeat an item as it grows, so each is noted once.
    fn collect(&mut self, value: &Value) {
        let text = |field: &str| value[field].as_str().unwrap_or_default().to_owned();
        match value["type"].as_str().unwrap_or_default() {
            "server_tool_use" | "web_search_call" if !self.searches.contains(&text("id")) => {
                self.searches.push(text("id"));
            }
            "web_search_result" | "url_citation"
                if !self.pages.iter().any(|(_, url)| *url == text("url")) =>
            {
                self.pages.push((text("title"), text("url")));
            }
            "web_search_tool_result_error" => self.failures.push(text("error_code")),
            _ => {}
        }
        let fields = value
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.values());
        for inner in fields.chain(value.as_array().into_iter().flatten()) {
            self.collect(inner);
        }
    }
}

/// `response` is the text that `reply` was read from: one JSON body, or a stream of events.
fn result_of(mut reply: Reply, response: &str, choice: &ModelChoice) -> SearchResult {
    let mut traces = Traces::default();
    let events = response
        .lines()
        .filter_map(|line| line.strip_prefix("data:"));
    for json in events.chain([response]) {
        traces.collect(&serde_json::from_str(json).unwrap_or_default());
    }
    if let Some(usage) = &mut reply.usage {
        let fees = Dollars(traces.searches.len() as f64 * PRICE_OF_A_SEARCH);
        usage.billed = Some(choice.model.cost(usage) + fees);
    }
    // A sentence is split into parts wherever it cites a page.
    let mut report = String::new();
    for part in &reply.parts {
        if let Part::Text(text) = part {
            report.push_str(text);
        }
    }
    SearchResult {
        report,
        pages: traces.pages,
        failures: traces.failures,
        bill: Aside::unrelated(PURPOSE, &reply),
    }
}
