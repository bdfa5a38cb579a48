//! From a Chat Completions response, streamed or whole, to a reply.

use serde_json::{Map, Value, json};

use super::reasoning::Reasoning;
use super::tags::TagReader;
use crate::wire::content::{argument_text, parse_input};
use crate::wire::decoder::{Decoded, StreamFormat, left_out, not_a_reply};
use crate::wire::json::{count, list, text};
use crate::{Call, Delta, Dollars, Part, Refusal, Stop, Usage};

#[derive(Debug, Default)]
pub(in crate::wire) struct Stream {
    content: TagReader,
    reasoning: Reasoning,
    calls: Vec<PartialCall>,
    declined: bool,
    stop: Option<Stop>,
    usage: Option<Usage>,
    remarks: Vec<String>,
}

impl Stream {
    /// Takes in all but the calls of a chunk's delta, or of a whole message, which is shaped alike.
    fn add_words(&mut self, delta: &Value) -> Vec<Delta> {
        let mut shown = Vec::new();
        self.reasoning.add_fields(delta, &mut shown);
        self.content.push(text(&delta["content"]), &mut shown);
        self.add_refusal(&delta["refusal"], &mut shown);
        for part in list(&delta["content"]) {
            match text(&part["type"]) {
                "text" | "output_text" => self.content.push(text(&part["text"]), &mut shown),
                "thinking" => self.reasoning.add_part(part, &mut shown),
                "refusal" => self.add_refusal(&part["refusal"], &mut shown),
                _ => self.remark(left_out(&part["type"])),
            }
        }
        shown
    }

    fn add_refusal(&mut self, refusal: &Value, shown: &mut Vec<Delta>) {
        self.declined |= !text(refusal).is_empty();
        self.content.push(text(refusal), shown);
    }

    fn remark(&mut self, remark: String) {
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    fn add_message(&mut self, message: &Value) {
        self.add_words(message);
        for call in list(&message["tool_calls"]) {
            self.calls.push(PartialCall::new(call));
        }
    }

    /// A fragment belongs to the latest call with its index, unless it plainly starts another.
    fn add_call_fragment(&mut self, fragment: &Value) {
        let index = fragment["index"].as_u64();
        let latest = self
            .calls
            .iter_mut()
            .rfind(|call| index.is_none() || call.index == index);
        match latest {
            Some(call) if call.is_continued_by(fragment) => call.extend(fragment),
            _ => self.calls.push(PartialCall::new(fragment)),
        }
    }

    /// Takes in what a chunk or a whole response says of the reply's end.
    fn add_ending(&mut self, response: &Value) -> Result<(), Refusal> {
        if let Some(mut usage) = usage(&response["usage"]) {
            // llama.cpp reports what it read from its cache apart from the rest.
            if usage.read.is_none() {
                usage.read = count(&response["timings"]["cache_n"]);
                usage.fresh = usage.fresh - usage.read.unwrap_or_default();
            }
            self.usage = Some(usage);
        }
        let reason = text(&response["choices"][0]["finish_reason"]).to_lowercase();
        let stop = match reason.as_str() {
            "" => return Ok(()),
            "stop" | "tool_calls" | "function_call" | "tool_use" | "end_turn" | "stop_sequence"
            | "eos" | "eos_token" => Stop::Done,
            "length" | "max_tokens" | "model_length" => Stop::CutOff,
            "content_filter" | "refusal" | "safety" | "sensitive" => Stop::Refused,
            "error" => {
                return Err(Refusal::transient(
                    "the provider ended the reply with an error",
                ));
            }
            "abort"
            | "aborted"
            | "cancelled"
            | "insufficient_system_resource"
            | "network_error"
            | "malformed_function_call" => {
                return Err(Refusal::transient(format!(
                    "the provider broke the reply off ({reason})"
                )));
            }
            _ => {
                self.remark(format!(
                    "the reply may be unfinished: the provider ended it with `{reason}`"
                ));
                Stop::Done
            }
        };
        self.stop = Some(stop);
        Ok(())
    }

    fn into_decoded(mut self, stop: Stop) -> Decoded {
        let content = self.content.finish(stop == Stop::Done);
        if let Some((tag, thinking)) = &content.tagged {
            self.reasoning.add_tagged(tag, thinking);
        }
        let mut parts = Vec::new();
        parts.extend(self.reasoning.finish().map(Part::Thinking));
        parts.push(Part::Text(content.prose));
        parts.extend(self.calls.into_iter().map(PartialCall::into_part));
        Decoded {
            parts,
            stop: if self.declined { Stop::Refused } else { stop },
            usage: self.usage,
            remarks: self.remarks,
        }
    }
}

impl StreamFormat for Stream {
    fn event(&mut self, chunk: &Value) -> Result<Vec<Delta>, Refusal> {
        check_for_error(chunk)?;
        self.add_ending(chunk)?;
        let choice = &chunk["choices"][0];
        let mut shown = self.add_words(&choice["delta"]);
        for fragment in list(&choice["delta"]["tool_calls"]) {
            let calls_before = self.calls.len();
            self.add_call_fragment(fragment);
            let function = &fragment["function"];
            if self.calls.len() > calls_before {
                shown.push(Delta::Call(text(&function["name"]).to_owned()));
            }
            if let Some(more) = function["arguments"].as_str() {
                shown.push(Delta::Input(more.to_owned()));
            }
        }
        Ok(shown)
    }

    /// This format has no event for that, so servers send empty chunks.
    fn is_ping(&self, chunk: &Value) -> bool {
        let choice = &chunk["choices"][0];
        let mut fields = choice["delta"].as_object().into_iter().flatten();
        let adds_nothing = fields.all(|(key, value)| key == "role" || is_blank(value));
        adds_nothing && is_blank(&choice["finish_reason"])
    }

    /// The usage follows the reason for stopping, so only `[DONE]` says that nothing more will.
    fn is_last(&self, _chunk: &Value) -> bool {
        false
    }

    /// `[DONE]` ends a reply even on servers that give no reason.
    fn done(&mut self) {
        self.stop.get_or_insert(Stop::Done);
    }

    fn finish(self: Box<Self>) -> Option<Decoded> {
        let stop = self.stop?;
        Some(self.into_decoded(stop))
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || *value == "" || *value == json!([])
}

fn check_for_error(response: &Value) -> Result<(), Refusal> {
    for holder in [response, &response["choices"][0]] {
        if !holder["error"].is_null() {
            return Err(Refusal::in_stream(holder));
        }
    }
    Ok(())
}

pub(in crate::wire) fn whole(response: &Value) -> Result<Decoded, Refusal> {
    check_for_error(response)?;
    let message = &response["choices"][0]["message"];
    if !message.is_object() {
        return Err(not_a_reply(response, "choices[0].message"));
    }
    let mut stream = Stream::default();
    stream.add_message(message);
    stream.add_ending(response)?;
    let stop = stream.stop.unwrap_or(Stop::Done);
    Ok(stream.into_decoded(stop))
}

pub(in crate::wire) fn parts(message: &Value) -> Vec<Part> {
    let mut stream = Stream::default();
    stream.add_message(message);
    stream.into_decoded(Stop::Done).parts
}

pub(in crate::wire) fn usage(counts: &Value) -> Option<Usage> {
    let details = &counts["prompt_tokens_details"];
    // DeepSeek has a name of its own for what was read.
    let read = count(&details["cached_tokens"]).or(count(&counts["prompt_cache_hit_tokens"]));
    // LiteLLM has one for what was written, and counts what was written for an hour in it too.
    let written =
        count(&details["cache_write_tokens"]).or(count(&details["cache_creation_tokens"]));
    let long = count(&details["cache_creation_token_details"]["ephemeral_1h_input_tokens"]);
    let mut usage = Usage::inclusive(
        count(&counts["prompt_tokens"])?,
        read,
        written.unwrap_or_default(),
        count(&counts["completion_tokens"]).unwrap_or_default(),
    );
    usage.written_long = long.unwrap_or_default().min(usage.written);
    usage.written = usage.written - usage.written_long;
    usage.billed = reported_cost(counts);
    Some(usage)
}

/// OpenRouter says what it charged. With a key of the user's own, the model's maker charges too.
fn reported_cost(counts: &Value) -> Option<Dollars> {
    let mut cost = counts["cost"].as_f64()?;
    if counts["is_byok"] == true {
        cost += counts["cost_details"]["upstream_inference_cost"].as_f64()?;
    }
    // A gateway that does not know a model's prices reports nothing owed.
    (cost > 0.0).then_some(Dollars(cost))
}

/// A tool call whose fragments are still arriving.
#[derive(Debug, Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    opaque: Map<String, Value>,
}

impl PartialCall {
    fn new(fragment: &Value) -> Self {
        let mut call = Self {
            index: fragment["index"].as_u64(),
            ..Self::default()
        };
        call.extend(fragment);
        call
    }

    /// Servers number parallel calls alike, leave out indexes and ids, and repeat both. So only a
    /// fragment with a name can start another call, and it does if the name or the id is new, or
    /// if this call is complete.
    fn is_continued_by(&self, fragment: &Value) -> bool {
        let id = text(&fragment["id"]);
        let name = text(&fragment["function"]["name"]);
        if name.is_empty() || self.name.is_empty() {
            return true;
        }
        let has_new_id = !id.is_empty() && !self.id.is_empty() && id != self.id;
        if has_new_id || name != self.name {
            return false;
        }
        let arguments = argument_text(&fragment["function"]["arguments"]);
        let only_repeats = !id.is_empty() && arguments.trim().is_empty();
        only_repeats || !self.is_complete()
    }

    fn is_complete(&self) -> bool {
        // The cheap test spares most fragments a parse of all that came before.
        self.arguments.trim_end().ends_with('}')
            && serde_json::from_str::<Value>(&self.arguments).is_ok()
    }

    fn extend(&mut self, fragment: &Value) {
        if self.id.is_empty() {
            self.id = text(&fragment["id"]).to_owned();
        }
        if self.name.is_empty() {
            self.name = text(&fragment["function"]["name"]).to_owned();
        }
        self.arguments += &argument_text(&fragment["function"]["arguments"]);
        // Gemini puts the signature of its thinking here.
        if let Some(extra) = fragment.get("extra_content") {
            self.opaque
                .insert("extra_content".to_owned(), extra.clone());
        }
    }

    fn into_part(self) -> Part {
        let mut call = Call::new(self.id, self.name, parse_input(&self.arguments));
        call.opaque = self.opaque;
        Part::Call(call)
    }
}
