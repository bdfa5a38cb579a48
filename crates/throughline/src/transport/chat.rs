//! Chat Completions, as OpenAI and the many servers that imitate it speak it.

use serde_json::{Map, Value, json};
use throughline_context::{Call, Part, Request, Stop, Usage};

use super::Failure;
use super::stream::{
    Assembled, Assembler, Observer, Progress, append, argument_text, arguments, count, text,
};

pub fn body(request: &Request, effort: Option<&str>, base_url: &str, cache_key: &str) -> Value {
    let mut body = request.openai_chat();
    if let Some(effort) = effort {
        body["reasoning_effort"] = effort.into();
    }
    if base_url.contains("openrouter.ai") {
        // It otherwise cuts the middle out of a long prompt without a word.
        body["plugins"] = json!([{"id": "context-compression", "enabled": false}]);
        body["session_id"] = cache_key.into();
        if text(&body["model"]).contains("claude") {
            body["cache_control"] = json!({"type": "ephemeral"});
        }
    }
    body
}

#[derive(Default)]
pub struct Chat {
    text: String,
    reasoning: Map<String, Value>,
    calls: Vec<PartialCall>,
    refused: bool,
    stop: Option<Stop>,
    usage: Option<Usage>,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    opaque: Map<String, Value>,
}

impl PartialCall {
    fn is_complete(&self) -> bool {
        self.arguments.trim_end().ends_with('}')
            && serde_json::from_str::<Value>(&self.arguments).is_ok()
    }
}

impl Chat {
    /// Servers number parallel calls alike, leave out indexes and ids, and repeat both. So a fragment starts a new
    /// call if it has a new index, a new id, or a name when the call before is complete.
    fn call_fragment(&mut self, fragment: &Value) {
        let (index, id, name) = (
            fragment["index"].as_u64(),
            text(&fragment["id"]),
            text(&fragment["function"]["name"]),
        );
        let piece = argument_text(&fragment["function"]["arguments"]);
        let continues = |call: &PartialCall| {
            let new_id = !id.is_empty() && !call.id.is_empty() && id != call.id;
            let restarts = !name.is_empty() && !call.name.is_empty();
            let only_repeats = !id.is_empty() && piece.trim().is_empty();
            !(restarts && (new_id || name != call.name || (!only_repeats && call.is_complete())))
        };
        let latest = self
            .calls
            .iter()
            .rposition(|call| index.is_none() || call.index == index);
        let position = latest
            .filter(|&position| continues(&self.calls[position]))
            .unwrap_or_else(|| {
                self.calls.push(PartialCall {
                    index,
                    ..PartialCall::default()
                });
                self.calls.len() - 1
            });
        let call = &mut self.calls[position];
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                field.push_str(value);
            }
        }
        call.arguments += &piece;
        if let Some(extra) = fragment.get("extra_content") {
            call.opaque
                .insert("extra_content".to_owned(), extra.clone());
        }
    }
}

impl Assembler for Chat {
    fn event(&mut self, event: Value, observer: Observer) -> Result<(), Failure> {
        if event.is_null() {
            // `[DONE]` ends a reply even on servers that give no reason.
            self.stop.get_or_insert(Stop::Done);
        }
        let (choice, delta) = (&event["choices"][0], &event["choices"][0]["delta"]);
        if let Some(failed) = [&event, choice]
            .into_iter()
            .find(|value| !value["error"].is_null())
        {
            return Err(Failure::in_stream(failed));
        }
        self.usage = usage(&event).or(self.usage);
        for more in [&delta["content"], &delta["refusal"]]
            .map(text)
            .into_iter()
            .filter(|more| !more.is_empty())
        {
            self.text += more;
            observer(Progress::Text(more.to_owned()));
        }
        self.refused |= !text(&delta["refusal"]).is_empty();
        // Some servers send the same words under both names.
        if let Some(key) = ["reasoning_content", "reasoning"]
            .into_iter()
            .find(|key| !text(&delta[key]).is_empty())
        {
            append(&mut self.reasoning, key, text(&delta[key]));
            observer(Progress::Thinking(text(&delta[key]).to_owned()));
        }
        if let Some(details) = delta["reasoning_details"]
            .as_array()
            .filter(|details| !details.is_empty())
            && let Value::Array(all) = self
                .reasoning
                .entry("reasoning_details")
                .or_insert(json!([]))
        {
            all.extend(details.iter().cloned());
        }
        delta["tool_calls"]
            .as_array()
            .into_iter()
            .flatten()
            .for_each(|fragment| self.call_fragment(fragment));
        self.stop = match text(&choice["finish_reason"]) {
            "" => self.stop,
            "length" => Some(Stop::CutOff),
            "content_filter" => Some(Stop::Refused),
            "error" => {
                return Err(Failure::transient(
                    "the provider ended the reply with an error",
                ));
            }
            _ => Some(Stop::Done),
        };
        Ok(())
    }

    fn finish(self: Box<Self>) -> Option<Assembled> {
        let thinking = Some(self.reasoning)
            .filter(|fields| !fields.is_empty())
            .map(|fields| Part::Thinking(fields.into()));
        let calls = self.calls.into_iter().map(|partial| {
            let mut call = Call::new(partial.id, partial.name, arguments(&partial.arguments));
            call.opaque = partial.opaque;
            Part::Call(call)
        });
        let parts = thinking
            .into_iter()
            .chain([Part::Text(self.text)])
            .chain(calls)
            .collect();
        Some(Assembled {
            parts,
            stop: self
                .stop
                .map(|stop| if self.refused { Stop::Refused } else { stop })?,
            usage: self.usage,
        })
    }
}

fn usage(event: &Value) -> Option<Usage> {
    let (counts, details) = (&event["usage"], &event["usage"]["prompt_tokens_details"]);
    let read = [
        &details["cached_tokens"],
        &counts["prompt_cache_hit_tokens"],
        &event["timings"]["cache_n"],
    ];
    Some(Usage::inclusive(
        count(&counts["prompt_tokens"])?,
        read.into_iter().find_map(count),
        count(&details["cache_write_tokens"]).unwrap_or_default(),
        count(&counts["completion_tokens"]).unwrap_or_default(),
    ))
}
