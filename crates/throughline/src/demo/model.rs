//! The scripted model, behind a simulated provider that counts tokens, keeps a cache and enforces a
//! limit.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;
use throughline_context::{
    Call, Part, Purpose, Refusal, RefusalKind, Reply, Request, Stop, Tokens, Usage,
};

use super::story::{ACTS, ActLength, LAST_WORDS, MEMO, ScriptedCall, TASK};

/// Small, so that every layer has to act within a few dozen steps.
pub const WINDOW: Tokens = Tokens(32_000);
/// What the provider takes once it starts to refuse. It is well under what the engine keeps to.
const LOWERED_LIMIT: Tokens = Tokens(22_000);
/// Not the engine's own estimate, so that the engine has to calibrate as it would for a provider.
const BYTES_PER_TOKEN: usize = 3;

#[derive(Default)]
pub struct ScriptedModel {
    act: usize,
    step: usize,
    calls_made: usize,
    limit: Option<Tokens>,
    /// The digests of the prefixes that a request has marked.
    cache: HashSet<u64>,
    pub prompts: AnsweredPrompts,
}

#[derive(Default)]
pub struct AnsweredPrompts {
    pub count: usize,
    pub largest: Tokens,
    /// How many held the user's task word for word.
    pub with_task: usize,
}

/// A prompt as the provider counts it.
#[derive(Default)]
struct MeasuredPrompt {
    size: Tokens,
    /// The longest prefix that is in the cache.
    cached: Tokens,
    /// The longest prefix that the request marks.
    marked: Tokens,
    /// The digest of each prefix that it marks.
    marked_digests: Vec<u64>,
}

impl ScriptedModel {
    /// Tells it that the engine has made a cut, which ends an act that was waiting for one.
    pub fn notice_cut(&mut self) {
        let Some(act) = ACTS.get(self.act) else {
            return;
        };
        if self.step > 0 && !matches!(act.length, ActLength::Steps(_)) {
            self.start_next_act();
        }
    }

    pub fn answer(&mut self, request: &Request, purpose: &Purpose) -> Result<Reply, Refusal> {
        let body = request.anthropic();
        let prompt = self.measure(&body);
        if let Some(limit) = self.limit
            && prompt.size > limit
        {
            return Err(overflow(prompt.size, limit));
        }
        self.cache.extend(prompt.marked_digests);
        self.prompts.count += 1;
        self.prompts.largest = self.prompts.largest.max(prompt.size);
        if body["messages"].to_string().contains(TASK) {
            self.prompts.with_task += 1;
        }

        let parts = if *purpose == Purpose::Summary {
            vec![Part::Text(MEMO.to_owned())]
        } else {
            self.next_step()
        };
        let written = prompt.marked - prompt.cached.min(prompt.marked);
        let output = count_tokens(&serde_json::json!(parts).to_string());
        let usage = Usage::inclusive(prompt.size, Some(prompt.cached), written, output);
        Ok(Reply::new(request.sent(), parts, Stop::Done, Some(usage)))
    }

    fn next_step(&mut self) -> Vec<Part> {
        let Some(act) = ACTS.get(self.act) else {
            return vec![Part::Text(LAST_WORDS.to_owned())];
        };
        let words = if self.step == 0 { act.words } else { "" };
        let mut parts = vec![Part::Text(words.to_owned())];
        for ScriptedCall { tool, input } in (act.calls)(self.step) {
            self.calls_made += 1;
            let id = format!("c{}", self.calls_made);
            parts.push(Part::Call(Call::new(id, tool, input)));
        }
        self.step += 1;
        match act.length {
            ActLength::Steps(steps) if self.step == steps => self.start_next_act(),
            ActLength::UntilRefused => self.limit = Some(LOWERED_LIMIT),
            _ => {}
        }
        parts
    }

    fn start_next_act(&mut self) {
        self.act += 1;
        self.step = 0;
    }

    fn measure(&self, body: &Value) -> MeasuredPrompt {
        let mut prompt = MeasuredPrompt::default();
        let mut hasher = DefaultHasher::new();
        for mut block in blocks_in_order(body) {
            // A marker is not part of what is cached.
            let marker = block
                .as_object_mut()
                .and_then(|fields| fields.shift_remove("cache_control"));
            let text = block.to_string();
            text.hash(&mut hasher);
            prompt.size += count_tokens(&text);
            if self.cache.contains(&hasher.finish()) {
                prompt.cached = prompt.size;
            }
            if marker.is_some() {
                prompt.marked = prompt.size;
                prompt.marked_digests.push(hasher.finish());
            }
        }
        prompt
    }
}

/// The order in which the provider reads a request: tools, system text, then the messages.
fn blocks_in_order(body: &Value) -> Vec<Value> {
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let mut blocks = items(&body["tools"]);
    blocks.extend(items(&body["system"]));
    for message in items(&body["messages"]) {
        blocks.extend(items(&message["content"]));
    }
    blocks
}

fn overflow(prompt: Tokens, limit: Tokens) -> Refusal {
    let kind = RefusalKind::Overflow {
        limit: Some(limit),
        counted: Some(prompt),
    };
    let message = format!(
        "prompt is too long: {} tokens > {} maximum",
        prompt.0, limit.0
    );
    Refusal::new(kind, message)
}

fn count_tokens(text: &str) -> Tokens {
    Tokens((text.len() / BYTES_PER_TOKEN) as u64)
}
