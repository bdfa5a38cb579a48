//! The tools on offer to the model, one file each.

pub mod bash;
pub mod conversation;
pub mod edit;
pub mod files;
pub mod glob;
pub mod grep;
pub mod jobs;
pub mod mcp;
pub mod near_miss;
pub mod read;
pub mod recall;
pub mod skill;
pub mod structured;
pub mod todo;
pub mod walk;
pub mod web_fetch;
pub mod web_search;
pub mod write;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use throughline_context::{Call, Context, Effect, Event, Image, Outcome, Tokens, Tool};

use crate::base::dirs::Dirs;
use crate::base::text::one_line;
use crate::guard::{Access, Guard};
use crate::store::Transcript;

/// Windows up to this size get only the essential tools and a brief prompt.
pub const SMALL_WINDOW: Tokens = Tokens(16_384);

/// Two lines of a terminal.
const SUBJECT_CHARS: usize = 160;

/// The built-in tools for a conversation with this window.
pub fn definitions(window: Tokens) -> Vec<Tool> {
    let mut tools = vec![
        read::tool(),
        write::tool(),
        edit::tool(),
        bash::tool(),
        recall::tool(),
    ];
    if window > SMALL_WINDOW {
        tools.extend([
            grep::tool(),
            glob::tool(),
            todo::tool(),
            skill::tool(),
            web_fetch::tool(),
        ]);
        tools.extend(jobs::tools());
        tools.extend(conversation::tools());
        tools.extend(mcp::tools());
    }
    tools
}

/// A call whose input has been checked.
pub enum Invocation {
    Read(read::Input),
    Write(write::Input),
    Edit(edit::Input),
    Bash(bash::Input),
    Grep(grep::Input),
    Glob(glob::Input),
    Recall(recall::Input),
    Todo(todo::Input),
    Skill(skill::Input),
    WebFetch(web_fetch::Input),
    WebSearch(web_search::Input),
    TaskOutput(jobs::Input),
    TaskStop(jobs::Input),
    Agent(conversation::Delegation),
    Ask(conversation::Questions),
    StructuredAnswer(Value),
    EnterPlanMode,
    ExitPlanMode(conversation::Proposal),
    ToolSearch(mcp::Search),
    Mcp { name: String, arguments: Value },
}

impl Invocation {
    pub fn parse(call: &Call) -> Result<Self> {
        fn input<T: DeserializeOwned>(call: &Call) -> Result<T> {
            // The error then names the field.
            serde_path_to_error::deserialize(&call.input)
                .with_context(|| format!("invalid input for {}", call.name))
        }
        if !call.input.is_object() {
            bail!(
                "the input for {} is not a JSON object. If it was cut off, send less at a time.",
                call.name
            );
        }
        Ok(match call.name.as_str() {
            "Read" => Self::Read(input(call)?),
            "Write" => Self::Write(input(call)?),
            "Edit" => Self::Edit(input(call)?),
            "Bash" => Self::Bash(input(call)?),
            "Grep" => Self::Grep(input(call)?),
            "Glob" => Self::Glob(input(call)?),
            "Recall" => Self::Recall(input(call)?),
            "TodoWrite" => Self::Todo(input(call)?),
            "Skill" => Self::Skill(input(call)?),
            "WebFetch" => Self::WebFetch(input(call)?),
            "WebSearch" => Self::WebSearch(input(call)?),
            "TaskOutput" => Self::TaskOutput(input(call)?),
            "TaskStop" => Self::TaskStop(input(call)?),
            "Agent" => Self::Agent(input(call)?),
            "AskUserQuestion" => Self::Ask(input(call)?),
            "EnterPlanMode" => Self::EnterPlanMode,
            structured::NAME => Self::StructuredAnswer(call.input.clone()),
            "ExitPlanMode" => Self::ExitPlanMode(input(call)?),
            "ToolSearch" => Self::ToolSearch(input(call)?),
            name if name.starts_with("mcp__") => Self::Mcp {
                name: name.to_owned(),
                arguments: call.input.clone(),
            },
            name => bail!("there is no tool named {name}"),
        })
    }

    /// What the guard has to decide on.
    pub fn access(&self, dirs: &Dirs, context: &Context) -> Access {
        let searched =
            |path: &Option<String>| Access::Read(dirs.absolute(path.as_deref().unwrap_or(".")));
        match self {
            Self::Read(input) => Access::Read(dirs.absolute(&input.file_path)),
            Self::Grep(input) => searched(&input.path),
            Self::Glob(input) => Access::Read(input.split(dirs).0),
            Self::Write(input) => Access::Write(dirs.absolute(&input.file_path)),
            Self::Edit(input) => Access::Write(dirs.absolute(&input.file_path)),
            Self::Bash(input) => Access::Shell {
                script: input.command.clone(),
                dir: bash::directory::current(context, dirs),
            },
            Self::WebFetch(input) => Access::Fetch(input.url.clone()),
            Self::WebSearch(_) => Access::WebSearch,
            Self::Skill(input) => Access::Skill {
                name: input.skill.clone(),
                arguments: input.args.clone(),
            },
            Self::Agent(input) => Access::Agent(input.kind().to_owned()),
            Self::Mcp { .. } => Access::Mcp,
            // These are listed so that a new tool cannot pass the guard unnoticed.
            Self::Recall(_)
            | Self::Todo(_)
            | Self::TaskOutput(_)
            | Self::TaskStop(_)
            | Self::Ask(_)
            | Self::StructuredAnswer(_)
            | Self::EnterPlanMode
            | Self::ExitPlanMode(_)
            | Self::ToolSearch(_) => Access::Internal,
        }
    }

    /// Whether it changes nothing outside the conversation.
    pub fn is_read_only(&self) -> bool {
        matches!(
            self,
            Self::Read(_)
                | Self::Grep(_)
                | Self::Glob(_)
                | Self::Recall(_)
                | Self::WebFetch(_)
                | Self::WebSearch(_)
                | Self::ToolSearch(_)
        )
    }

    /// Whether it may run at the same time as others that may.
    pub fn is_concurrent(&self) -> bool {
        self.is_read_only() || matches!(self, Self::Agent(_))
    }
}

/// What a call is about, in a few words, for people.
pub fn subject(call: &Call, dirs: &Dirs) -> String {
    let field = |key| call.input[key].as_str();
    if let Some(path) = field("file_path") {
        return one_line(&dirs.name(&dirs.absolute(path)), SUBJECT_CHARS);
    }
    if call.name == "Recall"
        && let Some(id) = call.input["id"].as_u64().filter(|id| *id > 0)
    {
        return format!("#{id}");
    }
    let telling = [
        "command",
        "pattern",
        "query",
        "url",
        "skill",
        "description",
        "task_id",
    ];
    let text = telling.into_iter().find_map(field);
    one_line(text.unwrap_or_default(), SUBJECT_CHARS)
}

/// What a tool may look at.
pub struct Scope<'a> {
    pub dirs: &'a Dirs,
    pub transcript: &'a Transcript,
    pub guard: &'a Guard,
    pub unsaved: &'a files::UnsavedFiles,
    /// The directories of the conversations that this one's history is in.
    pub history: Vec<PathBuf>,
}

impl Scope<'_> {
    fn context(&self) -> &Context {
        self.transcript.context()
    }
}

/// What a tool gives back.
#[derive(Default)]
pub struct Output {
    pub outcome: Outcome,
    /// To record after the result.
    pub events: Vec<Event>,
    /// A unified diff of the change it made, for people.
    pub diff: Option<String>,
    /// The same change, as whole texts.
    pub edit: Option<files::FileEdit>,
    /// How long it took, for hooks.
    pub duration: Duration,
}

impl Output {
    pub fn text(text: impl Into<String>) -> Self {
        Self {
            outcome: Outcome::new("", text),
            ..Self::default()
        }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self {
            outcome: Outcome::error("", text),
            ..Self::default()
        }
    }

    /// A picture that came from the file or URL `source`.
    fn picture(source: &str, image: Image) -> Self {
        let mut output = Self::text(format!("{source}: {}x{} pixels", image.width, image.height));
        output.outcome.images.push(image);
        output
    }

    pub fn with_effect(mut self, effect: Effect) -> Self {
        self.outcome.effect = effect;
        self
    }

    pub fn with_events(mut self, events: impl IntoIterator<Item = Event>) -> Self {
        self.events.extend(events);
        self
    }
}

/// A definition whose input is an object with these `properties`.
fn define(name: &str, description: &str, required: &[&str], properties: Value) -> Tool {
    Tool::new(
        name,
        description.trim(),
        json!({"type": "object", "properties": properties, "required": required}),
    )
}
