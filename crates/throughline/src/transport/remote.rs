//! A model on a server: the options of its bodies, and the attempts at each request.

use std::cell::{Cell, RefCell};

use anyhow::Result;
use serde_json::json;
use throughline_context::{BodyOptions, Purpose, Refusal, Reply, Request, Wire};

use super::http::Http;
use super::retry::{self, Remedy, Retries};
use super::service::{Delivery, Launch};
use super::{ModelChoice, Observer, Progress};

pub struct Remote {
    pub http: Http,
    /// They keep each concession that got a request through, so that later ones need no refusal.
    options: RefCell<BodyOptions>,
    /// Whether the server has answered a request with those options.
    has_answered: Cell<bool>,
    pub most_retries: u32,
    pub has_fallback: bool,
}

impl Remote {
    pub async fn connect(
        choice: &ModelChoice,
        effort: Option<&str>,
        cache_key: &str,
        launch: &Launch<'_>,
    ) -> Result<Self> {
        choice.service.guard_keys(launch.var, launch.secrets);
        let http = Http::new(choice.wire, choice.service.route(choice, launch)?, launch)?;
        http.fetch_credentials().await?;

        let mut options = BodyOptions::new()
            .with_thinking(choice.thinking)
            .with_cache_key(cache_key);
        if let Some(effort) = choice.effort_to_send(effort) {
            options = options.with_effort(effort);
            if choice.row.budget_and_effort && choice.wire == Wire::Anthropic {
                options = options.with_field("output_config", json!({"effort": effort}));
            }
        }
        if http.route.is_openrouter {
            options = for_openrouter(options, choice, cache_key);
        } else {
            options = options.with_chat_markers(true);
        }
        if let Some(server) = &http.route.own_server {
            for (name, value) in server.sampling_fields(&http).await {
                options = options.with_field(name, value);
            }
        }
        let most_retries = launch.number("CLAUDE_CODE_MAX_RETRIES")?;
        Ok(Self {
            http,
            options: RefCell::new(options),
            has_answered: Cell::new(false),
            most_retries: most_retries.unwrap_or(retry::DEFAULT_RETRIES),
            has_fallback: false,
        })
    }

    pub async fn send(
        &self,
        request: &Request<'_>,
        purpose: &Purpose,
        observer: Observer<'_>,
    ) -> Result<Reply, Refusal> {
        let wire = self.http.wire;
        let announce = |refusal: &Refusal, how: &str| {
            observer(Progress::Retrying(format!("{refusal}; trying again {how}")));
        };
        // Concessions are made on a copy, which is kept only if the request gets through.
        let first_options = self.options.borrow().clone();
        let mut options = first_options.clone();
        // It is lowered for this request alone, when a server has no room for a longer reply.
        let mut output_cap = request.max_output();
        let mut retries = Retries::new(self.most_retries);
        retries.has_fallback = self.has_fallback;
        let mut may_renew_credentials = true;
        // A server that has taken these options before is asked twice before one is given up.
        let mut may_repeat = self.has_answered.get();
        loop {
            let capped = options.clone().with_output_cap(output_cap);
            let body = wire.body(request, &capped);
            let refusal = match self
                .http
                .stream_reply(body, request.sent(), purpose, observer)
                .await
            {
                Ok(reply) => {
                    // A subagent's request may have made concessions of its own meanwhile.
                    if options != first_options {
                        self.options.replace(options);
                    }
                    self.has_answered.set(true);
                    return Ok(reply);
                }
                Err(refusal) => refusal,
            };
            tracing::debug!(kind = ?refusal.kind, "refused: {refusal}");
            if may_renew_credentials && self.renews_credentials_after(&refusal) {
                may_renew_credentials = false;
                announce(&refusal, "with new credentials");
                continue;
            }
            let prompt = request.sent().estimate;
            match retries.remedy(&refusal, prompt, capped.output_cap(request))? {
                Remedy::Wait(wait) => {
                    announce(&refusal, &format!("in {:.1} s", wait.as_secs_f64()));
                    tokio::time::sleep(wait).await;
                }
                Remedy::ShortenReply(cap) => output_cap = cap,
                Remedy::Concede => {
                    let mut conceded = options.clone();
                    let Some(change) = conceded.concede(wire, request, &refusal) else {
                        return Err(refusal);
                    };
                    if may_repeat {
                        may_repeat = false;
                        announce(&refusal, "as it is");
                    } else {
                        options = conceded;
                        announce(&refusal, &change);
                    }
                }
            }
        }
    }

    /// Whether `refusal` is of credentials that can be fetched again, as they then will be.
    pub fn renews_credentials_after(&self, refusal: &Refusal) -> bool {
        refusal.is_about_credentials() && self.http.route.credentials.renew()
    }

    /// `None` if the format or the options allow no request without a reply.
    pub async fn renew(&self, request: &Request<'_>) -> Option<Result<Reply, Refusal>> {
        let wire = self.http.wire;
        let body = wire.renewal_body(request, &self.options.borrow())?;
        let text = self
            .http
            .fetch(body, &Purpose::KeepAlive, Delivery::Whole)
            .await;
        Some(text.and_then(|text| wire.response(request.sent(), 200, &text)))
    }
}

fn for_openrouter(options: BodyOptions, choice: &ModelChoice, cache_key: &str) -> BodyOptions {
    // It otherwise cuts the middle out of a long prompt without a word.
    let plugins = json!([{"id": "context-compression", "enabled": false}]);
    let options = options
        .with_field("plugins", plugins)
        .with_field("session_id", cache_key.into());
    if !choice.is_claude() {
        return options;
    }
    // It places the marker itself.
    options.with_field("cache_control", json!({"type": "ephemeral"}))
}
