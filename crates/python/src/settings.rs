//! The arguments of a `History`, as the library's model, body options and policy.

use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::{Map, Value};
use throughline_context::{
    BodyOptions, KnownModels, Model, Policy, ThinkingMode, Tokens, Truncation, Wire,
};

use crate::errors::{from_json, usage};

/// No model's window is outside this range, so a number that is was meant as something else.
const WINDOWS: std::ops::RangeInclusive<u64> = 1_000..=100_000_000;
/// With another value in one of these, the provider would not see what the log says that it saw.
const OWN_FIELDS: [&str; 7] = [
    "model",
    "stream",
    "system",
    "instructions",
    "tools",
    "messages",
    "input",
];

#[derive(Deserialize)]
struct Arguments {
    model: String,
    api: Api,
    /// Fields to lay over the model's row in the library's table.
    row: Map<String, Value>,
    thinking: bool,
    effort: Option<String>,
    economy: bool,
    compact_at: Option<Tokens>,
    extra_body: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Api {
    Anthropic,
    Responses,
    Chat,
}

pub struct Settings {
    pub model: Model,
    pub wire: Wire,
    pub options: BodyOptions,
    pub policy: Policy,
    pub truncation: Truncation,
}

impl Settings {
    pub fn parse(json: &str) -> PyResult<Self> {
        let arguments: Arguments = from_json("the settings", json)?;
        let id = arguments.model.trim();
        if id.is_empty() {
            return Err(usage("the model has no name"));
        }
        let wire = match arguments.api {
            Api::Anthropic => Wire::Anthropic,
            Api::Responses => Wire::Responses,
            Api::Chat => Wire::Chat,
        };
        let row = describe(id, arguments.row)?;
        let thinking = if arguments.thinking {
            row.thinking
        } else {
            ThinkingMode::None
        };
        let effort = arguments.effort.as_deref().unwrap_or_default();
        let model = row
            .model(id, wire)
            .with_provider(format!("{:?}", arguments.api).to_lowercase())
            .with_settings(format!("{thinking:?} {effort}"));
        if !WINDOWS.contains(&model.window.0) {
            return Err(usage(format!(
                "window is {}, but it counts tokens and must be from {} to {}",
                model.window.0,
                WINDOWS.start(),
                WINDOWS.end()
            )));
        }

        let mut options = BodyOptions::new().with_thinking(thinking);
        if !effort.is_empty() {
            options = options.with_effort(effort);
        }
        for (name, value) in arguments.extra_body {
            if OWN_FIELDS.contains(&name.as_str()) {
                return Err(usage(format!(
                    "extra_body cannot set `{name}`, which the engine fills in"
                )));
            }
            options = options.with_field(name, value);
        }
        let mut policy = Policy::default().with_economy(arguments.economy);
        policy.auto_compact_window = arguments.compact_at;
        let truncation = match (wire, row.window) {
            (Wire::Chat, None) => Truncation::Possible,
            (Wire::Chat, Some(_)) => Truncation::Unlikely,
            _ => Truncation::Never,
        };
        Ok(Self {
            model,
            wire,
            options,
            policy,
            truncation,
        })
    }
}

/// What the table says of `id`, with the user's `fields` laid over it.
fn describe(id: &str, fields: Map<String, Value>) -> PyResult<throughline_context::ModelRow> {
    let mut known = KnownModels::built_in();
    // A name with a date has no row of its own, and an amendment under it would hide the real one.
    let listed = known.listed_name(id).unwrap_or(id).to_owned();
    known.amend(listed, fields);
    Ok(known.row(id).map_err(usage)?.unwrap_or_default())
}
