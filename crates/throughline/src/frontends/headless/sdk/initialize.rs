//! The `initialize` request: the options that an SDK does not pass as flags, and our response.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::session::protocol::{Opened, Options, OutputSchema};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Initialize {
    hooks: Option<BTreeMap<String, Vec<HookGroup>>>,
    agents: Option<Map<String, Value>>,
    skills: Option<Value>,
    system_prompt: Option<SystemPrompt>,
    append_system_prompt: Option<String>,
    json_schema: Option<Value>,
    sdk_mcp_servers: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HookGroup {
    matcher: Option<String>,
    hook_callback_ids: Vec<String>,
    timeout: Option<f64>,
    on_failure: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum SystemPrompt {
    Whole(String),
    Parts(Vec<String>),
}

pub fn read(request: Value) -> Result<Initialize> {
    serde_json::from_value(request).context("`initialize` is not valid")
}

impl Initialize {
    pub fn apply_to(self, options: &mut Options) -> Result<()> {
        ensure!(
            !self.skills.is_some_and(|skills| skills.is_array()),
            "a list of the only skills to offer is not supported; deny the others with rules such \
             as Skill(NAME)"
        );
        for (event, groups) in self.hooks.unwrap_or_default() {
            let groups = groups.into_iter().map(HookGroup::into_setting).collect();
            options.callback_hooks.insert(event, groups);
        }
        options.agents.extend(self.agents.unwrap_or_default());
        match self.system_prompt {
            Some(SystemPrompt::Whole(text)) => options.system_prompt = Some(text),
            Some(SystemPrompt::Parts(parts)) => options.system_prompt = Some(parts.join("\n\n")),
            None => {}
        }
        if self.append_system_prompt.is_some() {
            options.append_system_prompt = self.append_system_prompt;
        }
        if let Some(schema) = self.json_schema {
            options.output_schema = Some(OutputSchema::new(schema)?);
        }
        for name in self.sdk_mcp_servers.unwrap_or_default() {
            let config = json!({"mcpServers": {&name: {"type": "sdk", "name": name}}});
            options.mcp_config.push(config.to_string().into());
        }
        Ok(())
    }
}

impl HookGroup {
    /// The group as a settings file would have it.
    fn into_setting(self) -> Value {
        let mut hooks = Vec::new();
        for id in self.hook_callback_ids {
            hooks.push(json!({
                "type": "callback",
                "id": id,
                "timeout": self.timeout,
                "onFailure": self.on_failure,
            }));
        }
        json!({"matcher": self.matcher, "hooks": hooks})
    }
}

pub fn response(opened: &Opened) -> Value {
    let mut commands = Vec::new();
    for command in &opened.commands {
        commands.push(json!({
            "name": command.name,
            "description": command.summary,
            "argumentHint": command.arguments,
        }));
    }
    let mut models = Vec::new();
    for offered in &opened.models {
        models.push(json!({
            "value": offered.alias,
            "displayName": offered.alias,
            "description": offered.model.id,
        }));
    }
    json!({
        "commands": commands,
        "models": models,
        "account": {},
        "output_style": opened.output_style.as_deref().unwrap_or("default"),
        "hook_on_failure_supported": true,
    })
}
