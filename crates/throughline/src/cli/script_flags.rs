//! The flags with which scripts and the Agent SDK shape a run. They have Claude Code's names.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use crate::base::json;
use crate::frontends::headless::{HeadlessOptions, InputFormat, OutputFormat, PromptTool};
use crate::host::Options;
use crate::project::settings::SettingsScope;
use crate::project::{ConfigSources, split_rules};
use crate::tools::structured::OutputSchema;

#[derive(clap::Args)]
#[command(next_help_heading = "Scripts and programs")]
pub struct ScriptFlags {
    /// With stream-json, take messages and control requests on stdin, as the Agent SDK sends them
    #[arg(long, value_enum, default_value_t, value_name = "FORMAT")]
    input_format: InputFormat,
    /// With --output-format stream-json, also print each reply as it is written
    #[arg(long)]
    include_partial_messages: bool,
    /// Have the model answer with JSON that fits this schema
    #[arg(long, value_name = "JSON", value_parser = parse_schema)]
    json_schema: Option<OutputSchema>,
    /// Who approves calls when there is no terminal: an MCP tool, or stdio for the driving program
    #[arg(long, value_name = "TOOL", value_parser = parse_prompt_tool)]
    permission_prompt_tool: Option<PromptTool>,

    /// Replace the system prompt, except for a few lines on markers and quoting
    #[arg(long, value_name = "TEXT", global = true, allow_hyphen_values = true)]
    system_prompt: Option<String>,
    /// The same, from a file
    #[arg(
        long,
        value_name = "FILE",
        global = true,
        value_parser = read_prompt,
        conflicts_with = "system_prompt"
    )]
    system_prompt_file: Option<String>,
    /// Add a file's text to the system prompt
    #[arg(
        long,
        value_name = "FILE",
        global = true,
        value_parser = read_prompt,
        conflicts_with = "append_system_prompt"
    )]
    append_system_prompt_file: Option<String>,
    /// The only built-in tools to offer, such as Read,Grep; "" for none, or default
    #[arg(long, value_name = "NAMES", global = true, value_parser = parse_tools)]
    tools: Option<ToolChoice>,
    /// Work as this agent, with its prompt, tools and model
    #[arg(long, value_name = "NAME", global = true)]
    agent: Option<String>,
    /// Define agents: {"NAME": {"description": "...", "prompt": "..."}}
    #[arg(long, value_name = "JSON", global = true, value_parser = parse_agents)]
    agents: Option<Map<String, Value>>,

    /// The id of the new conversation, a UUID
    #[arg(long, value_name = "UUID")]
    session_id: Option<uuid::Uuid>,
    /// The conversation's title, which --resume also takes
    #[arg(short, long, value_name = "NAME")]
    name: Option<String>,
    /// Keep no transcript once this run has ended
    #[arg(long)]
    no_session_persistence: bool,

    /// Read only these of user, project and local: their settings, instructions, skills and servers
    #[arg(long, value_name = "SOURCES", global = true, value_parser = parse_scopes)]
    setting_sources: Option<Scopes>,
    /// Use only the MCP servers of --mcp-config
    #[arg(long, global = true)]
    strict_mcp_config: bool,
    /// Load no instructions, memory, skills, agents, hooks or MCP servers from disk
    #[arg(long, global = true)]
    bare: bool,

    /// This and the next two are what the Agent SDK may pass. They restrict nothing
    #[arg(long, hide = true, value_parser = ["adaptive"])]
    thinking: Option<String>,
    #[arg(long, hide = true, value_parser = ["summarized"])]
    thinking_display: Option<String>,
    #[arg(long, hide = true)]
    include_hook_events: bool,
}

/// `None` offers them all.
#[derive(Clone)]
struct ToolChoice(Option<Vec<String>>);

#[derive(Clone)]
struct Scopes(Vec<SettingsScope>);

impl ScriptFlags {
    pub fn needs_headless(&self) -> bool {
        self.input_format == InputFormat::StreamJson
            || self.json_schema.is_some()
            || self.permission_prompt_tool.is_some()
    }

    /// What is wrong with giving these flags together with the others, if anything.
    pub fn conflict(&self, output: OutputFormat, resumes_in_place: bool) -> Option<&'static str> {
        let streams_in = self.input_format == InputFormat::StreamJson;
        let streams_out = output == OutputFormat::StreamJson;
        if streams_in && !streams_out {
            Some("--input-format stream-json needs --output-format stream-json")
        } else if self.include_partial_messages && !streams_out {
            Some("--include-partial-messages needs --output-format stream-json")
        } else if self.permission_prompt_tool == Some(PromptTool::Stdio) && !streams_in {
            Some("--permission-prompt-tool stdio needs --input-format stream-json")
        } else if self.session_id.is_some() && resumes_in_place {
            Some("with --continue or --resume, --session-id needs --fork-session")
        } else {
            None
        }
    }

    pub fn headless_options(&self, output: OutputFormat) -> HeadlessOptions {
        HeadlessOptions {
            input: self.input_format,
            output,
            has_partial_messages: self.include_partial_messages,
            prompt_tool: self.permission_prompt_tool.clone(),
        }
    }

    pub fn added_to(&self, options: Options) -> Options {
        let appended = self.append_system_prompt_file.clone();
        Options {
            system_prompt: self
                .system_prompt
                .clone()
                .or(self.system_prompt_file.clone()),
            append_system_prompt: options.append_system_prompt.or(appended),
            output_schema: self.json_schema.clone(),
            approver: self.permission_prompt_tool.as_ref().map(PromptTool::name),
            built_in_tools: self.tools.clone().and_then(|choice| choice.0),
            agent: self.agent.clone(),
            agents: self.agents.clone().unwrap_or_default(),
            session_id: self.session_id,
            title: self.name.clone(),
            keeps_no_transcript: self.no_session_persistence,
            disable_hooks: options.disable_hooks || self.bare,
            sources: ConfigSources {
                only: self.setting_sources.clone().map(|scopes| scopes.0),
                is_bare: self.bare,
                is_strict_about_servers: self.strict_mcp_config,
            },
            ..options
        }
    }
}

fn read_prompt(path: &str) -> Result<String> {
    let text = std::fs::read_to_string(path)?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

fn parse_schema(text: &str) -> Result<OutputSchema> {
    OutputSchema::new(json::parse(text)?)
}

fn parse_agents(text: &str) -> serde_json::Result<Map<String, Value>> {
    json::parse(text)
}

fn parse_prompt_tool(name: &str) -> Result<PromptTool> {
    if name == "stdio" {
        return Ok(PromptTool::Stdio);
    }
    let rest = name
        .strip_prefix("mcp__")
        .filter(|rest| rest.contains("__"));
    rest.context("expected stdio, or a name such as mcp__SERVER__TOOL")?;
    Ok(PromptTool::Mcp(name.to_owned()))
}

fn parse_tools(list: &str) -> Result<ToolChoice> {
    if list.trim().eq_ignore_ascii_case("default") {
        return Ok(ToolChoice(None));
    }
    ensure!(
        !list.contains('('),
        "it takes whole tools; a rule belongs in --allowedTools or --disallowedTools"
    );
    Ok(ToolChoice(Some(split_rules(list))))
}

fn parse_scopes(list: &str) -> Result<Scopes> {
    let mut scopes = Vec::new();
    for name in list.split(',') {
        match name.trim().to_ascii_lowercase().as_str() {
            "user" => scopes.push(SettingsScope::User),
            "project" => scopes.push(SettingsScope::Project),
            "local" => scopes.push(SettingsScope::Local),
            "" => {}
            _ => bail!("`{name}` is not user, project or local"),
        }
    }
    Ok(Scopes(scopes))
}
