//! Ways in which requests give way to a server or proxy that has refused one. Each holds for the rest of the launch.

use std::fmt;

use serde_json::{Value, json};

use super::stream::text;

const OUTPUT_CAPS: [&str; 3] = ["max_tokens", "max_output_tokens", "max_completion_tokens"];
const LEAST_OUTPUT_CAP: u64 = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Concession {
    Without(&'static str),
    /// Some of OpenAI's models take tools on Chat Completions only with reasoning off.
    NoEffort,
    RenamedOutputCap,
    OutputCap(u64),
    /// DeepSeek wants the field even on replies that another model wrote.
    BlankReasoning,
    NoPastReasoning,
    /// Some chat templates allow no user message straight after a tool's.
    AlternatingRoles,
    NoDeferredTools,
}

/// Each with the words that call for it in a refusal. The narrower come first.
const OFFERS: [(Concession, &[&str]); 15] = [
    (Concession::RenamedOutputCap, &["max_completion_tokens"]),
    (Concession::Without("ttl"), &["ttl"]),
    (Concession::Without("cache_control"), &["cache_control"]),
    (
        Concession::Without("prompt_cache_key"),
        &["prompt_cache_key"],
    ),
    (
        Concession::Without("stream_options"),
        &["stream_options", "include_usage"],
    ),
    (Concession::NoEffort, &["tools with reasoning_effort"]),
    (
        Concession::Without("reasoning_effort"),
        &["reasoning_effort"],
    ),
    (
        Concession::Without("output_config"),
        &["output_config", "effort"],
    ),
    (
        Concession::BlankReasoning,
        &["must be passed back", "reasoning_content is missing"],
    ),
    (Concession::Without("thinking"), &["thinking"]),
    (
        Concession::Without("include"),
        &["'include'", "encrypted_content"],
    ),
    (Concession::Without("reasoning"), &["reasoning"]),
    (Concession::NoPastReasoning, &["reasoning"]),
    (
        Concession::AlternatingRoles,
        &["must alternate", "after role 'tool'"],
    ),
    (
        Concession::NoDeferredTools,
        &["defer_loading", "tool_reference"],
    ),
];

#[derive(Default)]
pub struct Concessions(Vec<Concession>);

impl Concessions {
    pub fn apply(&self, body: &mut Value) {
        self.0.iter().for_each(|concession| concession.apply(body));
    }

    /// Gives way on what `refusal` names in `body`, and says how. `None` if there is nothing to give.
    pub fn concede(&mut self, refusal: &str, body: &mut Value) -> Option<String> {
        let refusal = refusal.to_lowercase();
        let named = OFFERS
            .into_iter()
            .filter(|(_, words)| words.iter().any(|word| refusal.contains(word)));
        let offers = named
            .map(|(offer, _)| offer)
            .chain(lower_cap(&refusal, body));
        let refused = body.clone();
        let made = offers
            .filter(|offer| !self.0.contains(offer))
            .find(|offer| {
                offer.apply(body);
                *body != refused
            })?;
        self.0.push(made);
        Some(made.to_string())
    }
}

/// The longest reply that `body` asks for.
pub fn output_cap(body: &Value) -> u64 {
    OUTPUT_CAPS
        .iter()
        .find_map(|key| body[key].as_u64())
        .unwrap_or_default()
}

pub fn cap_output(body: &mut Value, most: u64) {
    let cap = output_cap(body).min(most);
    for key in OUTPUT_CAPS {
        body.get_mut(key)
            .into_iter()
            .for_each(|asked| *asked = cap.into());
    }
}

/// The cap that `refusal` names, or else half of the one refused.
fn lower_cap(refusal: &str, body: &Value) -> Option<Concession> {
    let asked = output_cap(body);
    let numbers = refusal
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok());
    let cap = numbers
        .filter(|cap| (LEAST_OUTPUT_CAP..asked).contains(cap))
        .max()
        .unwrap_or(asked / 2);
    (OUTPUT_CAPS.iter().any(|key| refusal.contains(key)) && asked > LEAST_OUTPUT_CAP)
        .then_some(Concession::OutputCap(cap))
}

impl Concession {
    fn apply(self, body: &mut Value) {
        let is_reply = |message: &&mut Value| message["role"] == "assistant";
        match self {
            Self::Without(field @ ("ttl" | "cache_control")) => {
                let clear = |block: &mut Value| match block.get_mut("cache_control") {
                    Some(marker) if field == "ttl" => remove(marker, field),
                    _ => remove(block, field),
                };
                clear(body);
                each(body, "system").for_each(clear);
                blocks(body).for_each(clear);
            }
            Self::Without(field) => remove(body, field),
            Self::NoEffort => body["reasoning_effort"] = "none".into(),
            Self::RenamedOutputCap => {
                if let Some(cap) = body
                    .as_object_mut()
                    .and_then(|fields| fields.shift_remove("max_tokens"))
                {
                    body["max_completion_tokens"] = cap;
                }
            }
            Self::OutputCap(most) => cap_output(body, most),
            Self::BlankReasoning => each(body, "messages").filter(is_reply).for_each(|reply| {
                reply["reasoning_content"] = text(&reply["reasoning_content"]).into()
            }),
            Self::NoPastReasoning => each(body, "messages").filter(is_reply).for_each(|reply| {
                ["reasoning", "reasoning_content", "reasoning_details"]
                    .iter()
                    .for_each(|field| remove(reply, field));
            }),
            Self::AlternatingRoles => {
                if let Some(Value::Array(messages)) = body.get_mut("messages") {
                    messages.dedup_by(join_to_earlier);
                }
            }
            Self::NoDeferredTools => {
                each(body, "tools").for_each(|tool| remove(tool, "defer_loading"));
                let parts = blocks(body).flat_map(|block| each(block, "content"));
                for part in parts.filter(|part| part["type"] == "tool_reference") {
                    *part = json!({"type": "text", "text": format!("{} is available.", text(&part["tool_name"]))});
                }
            }
        }
    }
}

impl fmt::Display for Concession {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Without(field) => write!(f, "without `{field}`"),
            Self::NoEffort => f.write_str("with reasoning off (--model openai/NAME keeps it on)"),
            Self::RenamedOutputCap => f.write_str("with `max_completion_tokens`"),
            Self::OutputCap(most) => write!(f, "with replies of at most {most} tokens"),
            Self::BlankReasoning => f.write_str("with `reasoning_content` on every reply"),
            Self::NoPastReasoning => f.write_str("without the reasoning of earlier replies"),
            Self::AlternatingRoles => f.write_str("with what follows a tool's result joined to it"),
            Self::NoDeferredTools => f.write_str("with every loaded tool sent in full"),
        }
    }
}

/// Adds a user message's text to the tool's message before it. Returns whether it did.
fn join_to_earlier(message: &mut Value, earlier: &mut Value) -> bool {
    let follows = message["role"] == "user" && earlier["role"] == "tool";
    let texts: Option<Vec<_>> = each(message, "content")
        .map(|part| part["text"].as_str())
        .collect();
    let Some(texts) = texts.filter(|_| follows) else {
        return false;
    };
    earlier["content"] = format!("{}\n\n{}", text(&earlier["content"]), texts.join("\n\n")).into();
    true
}

fn remove(holder: &mut Value, field: &str) {
    holder
        .as_object_mut()
        .and_then(|fields| fields.shift_remove(field));
}

fn each<'a>(holder: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    holder
        .get_mut(list)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}

fn blocks(body: &mut Value) -> impl Iterator<Item = &mut Value> {
    each(body, "messages").flat_map(|message| each(message, "content"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body(marker: Value, tool: Value, part: Value) -> Value {
        let result = json!({"type": "tool_result", "content": [part], "cache_control": marker});
        json!({"tools": [tool], "messages": [{"role": "user", "content": [result]}]})
    }

    #[test]
    fn only_what_is_refused_is_given_up_and_only_once() {
        let reference = json!({"type": "tool_reference", "tool_name": "t"});
        let original = body(
            json!({"type": "ephemeral", "ttl": "1h"}),
            json!({"defer_loading": true}),
            reference,
        );
        let (mut concessions, mut sent, mut next) =
            (Concessions::default(), original.clone(), original);
        assert_eq!(
            concessions
                .concede("cache_control.ttl: not permitted", &mut sent)
                .unwrap(),
            "without `ttl`"
        );
        assert!(
            concessions
                .concede("unknown block: tool_reference", &mut sent)
                .is_some()
        );
        assert_eq!(
            concessions.concede("unknown block: tool_reference", &mut sent),
            None
        );
        concessions.apply(&mut next);
        let plain = body(
            json!({"type": "ephemeral"}),
            json!({}),
            json!({"type": "text", "text": "t is available."}),
        );
        assert_eq!([&sent, &next], [&plain; 2]);
    }
}
