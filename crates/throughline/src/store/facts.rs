//! The agent's own state in the log. The engine keeps each fact as a key and a string, and never
//! sends it to the model; this file alone knows what the keys and strings are.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use throughline_context::{Context, Dollars, Event};

/// Something to record. A later fact of the same kind replaces an earlier one.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    /// The model's full name, with its provider.
    Model(String),
    Effort(Option<String>),
    /// The text of `--append-system-prompt` that the model has been given.
    AppendedSystemPrompt(String),
    /// What the definition that `--agent` named forbids, as JSON.
    AgentLimits(String),
    /// What all subagents have cost so far. A fork starts again from `None`.
    DelegatedCost(Option<Dollars>),
    /// The date that the model was last told.
    Date(String),
    /// The working directory that the model was last told of, if the conversation has moved.
    Directory(String),
    /// Where commands start, if that is not the working directory.
    ShellDirectory(Option<String>),
    /// A digest of the instructions that the model was last shown.
    InstructionsDigest(String),
    /// The number of the user's latest `/pin`.
    UserPins(u16),
    /// How many cuts there had been once `/uncut` was done.
    CutsAfterUncompact(u64),
    /// The skills whose hooks are in force, each with the positions of those that are spent.
    SkillHooks(BTreeMap<String, Vec<usize>>),
    /// One run of a hook. Every one is of interest, so they are read from the records.
    HookRun(Value),
    /// What one write replaced, for `/rewind`. These too are read from the records.
    ReplacedFile(Value),
    /// The same for the files that one command changed.
    CommandChanges(Value),
}

const MODEL: &str = "model";
const EFFORT: &str = "effort";
const APPENDED_SYSTEM_PROMPT: &str = "appended-system-prompt";
const AGENT_LIMITS: &str = "agent-limits";
const DELEGATED_COST: &str = "delegated-cost";
const DATE: &str = "date";
const DIRECTORY: &str = "directory";
const SHELL_DIRECTORY: &str = "shell-directory";
const INSTRUCTIONS_DIGEST: &str = "instructions";
const USER_PINS: &str = "user-pins";
const CUTS_AFTER_UNCOMPACT: &str = "cuts-after-uncompact";
const SKILL_HOOKS: &str = "skill-hooks";
const HOOK_RUN: &str = "hook";
const REPLACED_FILE: &str = "replaced-file";
const COMMAND_CHANGES: &str = "command-changes";

impl Fact {
    /// The key and the value on disk. An empty value unsets the key.
    fn encode(&self) -> (&'static str, String) {
        match self {
            Self::Model(name) => (MODEL, name.clone()),
            Self::Effort(level) => (EFFORT, level.clone().unwrap_or_default()),
            Self::AppendedSystemPrompt(text) => (APPENDED_SYSTEM_PROMPT, text.clone()),
            Self::AgentLimits(limits) => (AGENT_LIMITS, limits.clone()),
            Self::DelegatedCost(Some(cost)) => (DELEGATED_COST, cost.0.to_string()),
            Self::DelegatedCost(None) => (DELEGATED_COST, String::new()),
            Self::Date(date) => (DATE, date.clone()),
            Self::Directory(path) => (DIRECTORY, path.clone()),
            Self::ShellDirectory(name) => (SHELL_DIRECTORY, name.clone().unwrap_or_default()),
            Self::InstructionsDigest(digest) => (INSTRUCTIONS_DIGEST, digest.clone()),
            Self::UserPins(number) => (USER_PINS, number.to_string()),
            Self::CutsAfterUncompact(count) => (CUTS_AFTER_UNCOMPACT, count.to_string()),
            Self::SkillHooks(skills) if skills.is_empty() => (SKILL_HOOKS, String::new()),
            Self::SkillHooks(skills) => (SKILL_HOOKS, json!(skills).to_string()),
            Self::HookRun(run) => (HOOK_RUN, run.to_string()),
            Self::ReplacedFile(file) => (REPLACED_FILE, file.to_string()),
            Self::CommandChanges(files) => (COMMAND_CHANGES, files.to_string()),
        }
    }

    /// The fact in `event`, if it is one of those that are read from the records.
    pub fn in_event(event: &Event) -> Option<Self> {
        let Event::Fact { key, value } = event else {
            return None;
        };
        match key.as_str() {
            HOOK_RUN => serde_json::from_str(value).ok().map(Self::HookRun),
            REPLACED_FILE => serde_json::from_str(value).ok().map(Self::ReplacedFile),
            COMMAND_CHANGES => serde_json::from_str(value).ok().map(Self::CommandChanges),
            _ => None,
        }
    }
}

impl From<Fact> for Event {
    fn from(fact: Fact) -> Self {
        let (key, value) = fact.encode();
        Self::Fact {
            key: key.to_owned(),
            value,
        }
    }
}

/// The latest value of each fact in a conversation.
#[derive(Clone, Copy)]
pub struct Facts<'a>(&'a Context);

impl<'a> Facts<'a> {
    pub fn of(context: &'a Context) -> Self {
        Self(context)
    }

    /// Whether recording `fact` would change nothing.
    pub fn holds(self, fact: &Fact) -> bool {
        let (key, value) = fact.encode();
        self.0.fact(key).unwrap_or_default() == value
    }

    pub fn model(self) -> Option<&'a str> {
        self.0.fact(MODEL)
    }

    pub fn effort(self) -> Option<&'a str> {
        self.0.fact(EFFORT)
    }

    pub fn agent_limits(self) -> Option<&'a str> {
        self.0.fact(AGENT_LIMITS)
    }

    pub fn delegated_cost(self) -> Dollars {
        Dollars(self.number(DELEGATED_COST).unwrap_or_default())
    }

    pub fn date(self) -> Option<&'a str> {
        self.0.fact(DATE)
    }

    pub fn directory(self) -> Option<&'a str> {
        self.0.fact(DIRECTORY)
    }

    pub fn shell_directory(self) -> Option<&'a str> {
        self.0.fact(SHELL_DIRECTORY)
    }

    pub fn user_pins(self) -> u16 {
        self.number(USER_PINS).unwrap_or_default()
    }

    pub fn cuts_after_uncompact(self) -> Option<u64> {
        self.number(CUTS_AFTER_UNCOMPACT)
    }

    pub fn skill_hooks(self) -> BTreeMap<String, Vec<usize>> {
        let written = self.0.fact(SKILL_HOOKS).unwrap_or_default();
        serde_json::from_str(written).unwrap_or_default()
    }

    fn number<T: std::str::FromStr>(self, key: &str) -> Option<T> {
        self.0.fact(key)?.parse().ok()
    }
}
