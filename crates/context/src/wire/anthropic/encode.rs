//! From a request to a Messages body.

use serde_json::{Value, json};

use crate::view::{Block, Entry};
use crate::wire::call_ids;
use crate::wire::concessions::Concession;
use crate::wire::content::{cache_marker, input_object, result_text};
use crate::wire::json::object;
use crate::{BodyOptions, Image, Outcome, Part, Request, ThinkingMode, Tokens, Tool};

/// Thinking budgets by effort, for the models that take a number of tokens.
const LOW_BUDGET: u64 = 2_000;
const MEDIUM_BUDGET: u64 = 8_000;
const HIGH_BUDGET: u64 = 16_000;
/// The API takes no smaller budget.
const LEAST_BUDGET: u64 = 1_024;
/// Thoughts stay in the history, so one may take no more than this fraction of the window.
const BUDGETS_IN_A_WINDOW: u64 = 16;

pub(in crate::wire) fn body(request: &Request<'_>, options: &BodyOptions) -> Value {
    let mut body = json!({
        "model": request.model.id,
        "max_tokens": options.output_cap(request),
        "stream": options.stream,
    });
    if !request.tools.is_empty() {
        body["tools"] = tools(request, options).into();
    }
    if !request.system.is_empty() {
        body["system"] = system(request, options).into();
    }
    body["messages"] = messages(request, options).into();

    if options.thinking == ThinkingMode::Adaptive {
        let mut thinking = json!({"type": "adaptive"});
        // Newer models otherwise send their thinking, and their notes between calls, with no text.
        options.set_unless_refused(&mut thinking, "display", "summarized".into());
        options.set_unless_refused(&mut body, "thinking", thinking);
    }
    if let Some(budget) = thinking_budget(request, options) {
        body["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
    }
    // A model that takes a budget has had its effort turned into one.
    if let Some(effort) = &options.effort
        && options.thinking != ThinkingMode::Budget
    {
        options.set_unless_refused(&mut body, "output_config", json!({"effort": effort}));
    }
    body
}

/// The options for a request with no output. There is none with a thinking budget: the output cap
/// has to exceed the budget, and leaving the budget out would change the cache key.
pub(in crate::wire) fn renewal_options(
    request: &Request<'_>,
    options: &BodyOptions,
) -> Option<BodyOptions> {
    if thinking_budget(request, options).is_some() {
        return None;
    }
    Some(
        options
            .clone()
            .with_output_cap(Tokens(0))
            .with_stream(false),
    )
}

fn thinking_budget(request: &Request<'_>, options: &BodyOptions) -> Option<u64> {
    if options.thinking != ThinkingMode::Budget || options.is_refused("thinking") {
        return None;
    }
    let wanted = match options.effort.as_deref() {
        Some("low") => LOW_BUDGET,
        None | Some("medium") => MEDIUM_BUDGET,
        Some(_) => HIGH_BUDGET,
    };
    // The budget is part of the cache key, so it depends on the window and not on the room left in
    // this request.
    let budget = wanted.min(request.model.window.0 / BUDGETS_IN_A_WINDOW);
    (LEAST_BUDGET..request.max_output().0)
        .contains(&budget)
        .then_some(budget)
}

fn tools(request: &Request<'_>, options: &BodyOptions) -> Vec<Value> {
    let mut definitions: Vec<Value> = request.tools.iter().map(definition).collect();
    for tool in tools_loaded_later(request) {
        let mut definition = definition(tool);
        if !options.has_conceded(Concession::NoDeferredTools) {
            definition["defer_loading"] = true.into();
        }
        definitions.push(definition);
    }
    definitions
}

/// The tools that results in this request refer to. They stay out of the cached prefix.
fn tools_loaded_later<'a>(request: &'a Request<'_>) -> Vec<&'a Tool> {
    let mut loaded: Vec<&Tool> = Vec::new();
    if !request.model.defers_tools {
        return loaded;
    }
    let answers = request.entries.iter().flat_map(|entry| entry.answers());
    for tool in answers.flat_map(|answer| &answer.outcome.tools) {
        let is_fixed = request.tools.iter().any(|known| known.name == tool.name);
        let is_loaded = loaded.iter().any(|known| known.name == tool.name);
        if !is_fixed && !is_loaded {
            loaded.push(tool);
        }
    }
    loaded
}

fn definition(tool: &Tool) -> Value {
    object([
        ("name", tool.name.as_str().into()),
        ("description", tool.description.as_str().into()),
        ("input_schema", tool.schema.clone()),
    ])
}

fn system(request: &Request<'_>, options: &BodyOptions) -> Vec<Value> {
    let mut blocks: Vec<Value> = request.system.iter().map(|text| text_block(text)).collect();
    // Only the first block is the same for every conversation, so the first marker follows it.
    if let Some(shared) = blocks.first_mut()
        && let Some(marker) = cache_marker(request, options, 0)
    {
        shared["cache_control"] = marker;
    }
    blocks
}

/// One message for each run of blocks in the same role.
fn messages(request: &Request<'_>, options: &BodyOptions) -> Vec<Value> {
    let mut runs: Vec<(&str, Vec<Value>)> = Vec::new();
    for (index, entry) in request.all_entries().enumerate() {
        for block in entry.blocks() {
            let role = if matches!(block, Block::Part(_)) {
                "assistant"
            } else {
                "user"
            };
            let encoded = content_block(block, entry, request, options);
            match runs.last_mut() {
                Some((last_role, content)) if *last_role == role => content.push(encoded),
                _ => runs.push((role, vec![encoded])),
            }
        }
        if let Some(("user", content)) = runs.last_mut()
            && let Some(last_block) = content.last_mut()
            && let Some(marker) = cache_marker(request, options, index + 1)
        {
            last_block["cache_control"] = marker;
        }
    }
    runs.into_iter()
        .map(|(role, content)| object([("role", role.into()), ("content", content.into())]))
        .collect()
}

fn content_block(
    block: Block<'_>,
    entry: &Entry,
    request: &Request<'_>,
    options: &BodyOptions,
) -> Value {
    match block {
        Block::Text(text) => text_block(text),
        Block::Image(image) => image_block(image),
        Block::Result(outcome) => result_block(outcome, entry, request, options),
        Block::Part(Part::Text(text)) => text_block(text),
        Block::Part(Part::Thinking(block)) => block.clone(),
        Block::Part(Part::Call(call)) => object([
            ("type", "tool_use".into()),
            ("id", call_ids::as_sent(entry, &call.id, options).into()),
            ("name", call.name.as_str().into()),
            ("input", input_object(call)),
        ]),
    }
}

fn result_block(
    outcome: &Outcome,
    entry: &Entry,
    request: &Request<'_>,
    options: &BodyOptions,
) -> Value {
    let content: Value = if request.model.defers_tools && !outcome.tools.is_empty() {
        outcome
            .tools
            .iter()
            .map(|tool| tool_reference(tool, options))
            .collect()
    } else if outcome.images.is_empty() {
        result_text(outcome).into()
    } else {
        let mut blocks = Vec::new();
        if outcome.is_error {
            blocks.push(text_block("The call failed."));
        }
        blocks.push(text_block(result_text(outcome)));
        blocks.extend(outcome.images.iter().map(image_block));
        blocks.into()
    };
    let mut block = object([
        ("type", "tool_result".into()),
        (
            "tool_use_id",
            call_ids::as_sent(entry, &outcome.call, options).into(),
        ),
        ("content", content),
    ]);
    // The API refuses an error that holds anything but text.
    if outcome.is_error && outcome.images.is_empty() {
        block["is_error"] = true.into();
    }
    block
}

fn tool_reference(tool: &Tool, options: &BodyOptions) -> Value {
    if options.has_conceded(Concession::NoDeferredTools) {
        text_block(&format!("{} is available.", tool.name))
    } else {
        json!({"type": "tool_reference", "tool_name": tool.name})
    }
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn image_block(image: &Image) -> Value {
    let source = object([
        ("type", "base64".into()),
        ("media_type", image.media_type.as_str().into()),
        ("data", image.data.as_str().into()),
    ]);
    object([("type", "image".into()), ("source", source)])
}
