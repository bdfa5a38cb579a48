//! Optional parts of a request that a server or proxy has refused, and that are left out from then on.

use serde_json::Value;

use super::errors::OUTPUT_CAPS;

/// Each with the words that name it in a refusal. `ttl` comes first, since its refusal also names the marker.
const OPTIONAL_FIELDS: [(&str, &[&str]); 9] = [
    ("ttl", &["ttl"]),
    ("cache_control", &["cache_control"]),
    ("prompt_cache_key", &["prompt_cache_key"]),
    ("stream_options", &["stream_options", "include_usage"]),
    ("reasoning_effort", &["reasoning_effort"]),
    ("output_config", &["output_config", "effort"]),
    ("thinking", &["thinking"]),
    ("include", &["'include'", "encrypted_content"]),
    ("reasoning", &["reasoning"]),
];

#[derive(Default)]
pub struct Concessions {
    without: Vec<&'static str>,
    renames_output_cap: bool,
    output_cap: Option<u64>,
}

impl Concessions {
    pub fn apply(&self, body: &mut Value) {
        for field in &self.without {
            remove(body, field);
        }
        let Some(fields) = body.as_object_mut() else { return };
        if self.renames_output_cap
            && let Some(cap) = fields.shift_remove("max_tokens")
        {
            fields.insert("max_completion_tokens".to_owned(), cap);
        }
        for key in OUTPUT_CAPS {
            if let (Some(cap), Some(asked)) = (self.output_cap, fields.get_mut(key)) {
                *asked = asked.as_u64().unwrap_or(cap).min(cap).into();
            }
        }
    }

    /// Gives way on what `refusal` names in `body`, and says how. `None` if it names nothing optional.
    pub fn concede(&mut self, refusal: &str, body: &mut Value) -> Option<String> {
        let refusal = refusal.to_lowercase();
        let asked = OUTPUT_CAPS.iter().find_map(|key| body[key].as_u64()).unwrap_or_default();
        let change = if refusal.contains("max_completion_tokens") && body.get("max_tokens").is_some() {
            self.renames_output_cap = true;
            "with max_completion_tokens".to_owned()
        } else if OUTPUT_CAPS.iter().any(|key| refusal.contains(key)) && asked > 1024 {
            let named = refusal.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
            let cap = named.filter(|cap| (1024..asked).contains(cap)).max().unwrap_or(asked / 2);
            self.output_cap = Some(cap);
            format!("with replies of at most {cap} tokens")
        } else {
            let named = |words: &[&str]| words.iter().any(|word| refusal.contains(word));
            let (field, _) = OPTIONAL_FIELDS.iter().find(|(field, words)| named(words) && remove(body, field))?;
            self.without.push(field);
            format!("without `{field}`")
        };
        self.apply(body);
        Some(change)
    }
}

/// Whether `body` had the field.
fn remove(body: &mut Value, field: &str) -> bool {
    let take = |holder: &mut Value| holder.as_object_mut().and_then(|fields| fields.shift_remove(field)).is_some();
    if !["ttl", "cache_control"].contains(&field) {
        return take(body);
    }
    let mut found = false;
    let mut clear = |blocks: Option<&mut Value>| {
        for block in blocks.and_then(Value::as_array_mut).into_iter().flatten() {
            found |= if field == "ttl" { block.get_mut("cache_control").is_some_and(take) } else { take(block) };
        }
    };
    clear(body.get_mut("system"));
    let messages = body.get_mut("messages").and_then(Value::as_array_mut).into_iter().flatten();
    messages.for_each(|message| clear(message.get_mut("content")));
    found
}
